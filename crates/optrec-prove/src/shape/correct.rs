//! The most probable change of a fit that makes some stencils hold: the mode of a constrained Gaussian process.
//!
//! Given the data, the process has a covariance C. The change is Σ λₛ·C(·, s) over the stencils s, with the λ ≥ 0 that
//! minimise λᵀCλ/2 − λ·(what each lacks). It is zero at exact data.

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::simd::add_scaled;
use optrec_core::{Monitor, Result};
use optrec_dense::{Matrix, nonnegative};
use optrec_gp::dense::System;

use super::Stencils;
use crate::kernel::residuals::Residuals;

/// Each round adds the stencils that are broken most. Whatever is left is mended by [`super::enforce`].
const MOST_ROUNDS: usize = 15;
/// No more stencils than this are held at once, since their program costs their cube.
const MOST_HELD: usize = 900;
/// Added to each variance, relative to the kernel's size, since a difference of kernel values keeps no more digits.
const LEAST_VARIANCE: f64 = 1e-13;

/// None if no stencil lacks more than the tolerance.
pub fn correction(
    fit: &Function,
    stencils: &Stencils,
    system: &System,
    tolerance: f64,
    monitor: Monitor,
) -> Result<Option<KernelSum>> {
    let (demands, mut held, mut lambda, mut change) = (stencils.lacking(fit), Vec::new(), Vec::new(), None);
    let (mut lacking, scale) = (demands.clone(), system.kernel.largest(&system.sites.extent()));
    for round in 0..MOST_ROUNDS {
        monitor.report("fitting the shape", round, None)?;
        let new = Vec::from_iter(Stencils::worst(&lacking, tolerance).into_iter().filter(|k| !held.contains(k)));
        if new.is_empty() || held.len() > MOST_HELD {
            break;
        }
        held.extend(new);
        lambda.resize(held.len(), 0.0);
        let sites = stencils.select(&held).sites;
        let Residuals { mut covariance, weights, .. } = Residuals::new(system, &system.noise, &sites);
        for (j, weights) in weights.columns().enumerate() {
            let size = 4.0 + weights.iter().map(|a| a.abs()).sum::<f64>();
            covariance[(j, j)] = covariance[(j, j)].max(0.0) + LEAST_VARIANCE * scale * size.powi(2);
        }
        let wanted = Vec::from_iter(held.iter().map(|&k| demands[k]));
        lambda = nonnegative::minimise(&covariance, &wanted, lambda, tolerance / 2.0);
        let sum = combination(system, &sites, &weights, &lambda);
        lacking.clone_from(&demands);
        add_scaled(&mut lacking, -1.0, &sum.values(&stencils.sites));
        (held, lambda) = held.into_iter().zip(lambda).filter(|(_, lambda)| *lambda > 0.0).unzip();
        change = Some(sum);
    }
    let change = change.filter(|sum| sum.weights.iter().all(|weight| weight.is_finite()));
    Ok(change.map(|sum| sum.of_values().unwrap_or(sum).pruned()))
}

/// Σ λₛ·C(·, s): the kernel at the stencils less their weights on the data, and the trend that leaves D·A·λ there.
fn combination(system: &System, sites: &Sites, weights: &Matrix, lambda: &[f64]) -> KernelSum {
    let on_data = weights.times(&Matrix::from_column(lambda));
    let mut weights = Vec::from_iter(on_data.column(0).iter().map(|a| -a).chain(lambda.iter().copied()));
    let sum = KernelSum {
        kernel: system.kernel.clone(),
        centres: system.sites.joined(sites),
        weights: weights.clone().into(),
        polynomial: system.monomials.polynomial(&[], 0.0),
    };
    let rows = sum.values(&system.sites).into_iter().zip(on_data.column(0)).zip(&system.noise);
    let rest = system.fit(&Vec::from_iter(rows.map(|((value, a), noise)| noise * a - value)));
    add_scaled(&mut weights[..rest.weights.len()], 1.0, &rest.weights);
    KernelSum { weights: weights.into(), polynomial: rest.polynomial, ..sum }
}
