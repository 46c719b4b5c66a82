//! The likeliest change of a fit that makes some stencils hold.
//!
//! Given the data, a Gaussian process has a covariance C. The change is Σ λₛ·C(·, s) over the stencils s, with the λ ≥ 0
//! that minimise λᵀCλ/2 − λ·(what each lacks). It is zero at exact data.

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::simd::add_scaled;
use optrec_core::{Monitor, Result};
use optrec_dense::{Matrix, nonnegative};
use optrec_gp::dense::System;

use super::Stencils;

const MOST_ROUNDS: usize = 15;
/// No more stencils than this are held at once.
const MOST_HELD: usize = 900;
/// Added to each variance, relative to the kernel's size, since a difference of kernel values keeps no more digits.
const LEAST_VARIANCE: f64 = 1e-13;

/// `system` has the diagonal `noise`. None if no stencil lacks more than the tolerance.
pub fn correction(
    fit: &Function,
    stencils: &Stencils,
    system: &System,
    tolerance: f64,
    monitor: Monitor,
) -> Result<Option<KernelSum>> {
    let (demands, mut held, mut lambda, mut change) = (stencils.lacking(fit), Vec::new(), Vec::new(), None);
    let (mut lacking, noise) = (demands.clone(), &system.noise);
    for round in 0..MOST_ROUNDS {
        monitor.report("fitting the shape", round, None)?;
        let new = Vec::from_iter(Stencils::worst(&lacking, tolerance).into_iter().filter(|k| !held.contains(k)));
        if new.is_empty() || held.len() > MOST_HELD {
            break;
        }
        held.extend(new);
        lambda.resize(held.len(), 0.0);
        let sites = stencils.select(&held).0;
        let (covariance, weights) = posterior(system, noise, &sites);
        lambda = nonnegative::minimise(
            &covariance,
            &Vec::from_iter(held.iter().map(|&k| demands[k])),
            lambda,
            tolerance / 2.0,
        );
        let sum = spread(system, noise, &sites, &weights, &lambda);
        lacking.clone_from(&demands);
        add_scaled(&mut lacking, -1.0, &sum.values(stencils.sites()));
        (held, lambda) = held.into_iter().zip(lambda).filter(|(_, lambda)| *lambda > 0.0).unzip();
        change = Some(sum);
    }
    Ok(change
        .filter(|sum| sum.weights.iter().all(|weight| weight.is_finite()))
        .map(|sum| sum.of_values().unwrap_or(sum).pruned()))
}

/// C = K − AᵀH − HᵀA, with H = X − (G + D)·A/2; and the weights A.
fn posterior(system: &System, noise: &[f64], sites: &Sites) -> (Matrix, Matrix) {
    let cross = system.translates.cross(sites);
    let weights = system.weights(sites, cross.clone());
    let pulled = system.translates.gram().symmetric_times(&weights);
    let half = Matrix::from_fn(cross.height(), cross.width(), |i, j| {
        cross[(i, j)] - (pulled[(i, j)] + noise[i] * weights[(i, j)]) / 2.0
    });
    let (mixed, own) = (weights.transposed_times(&half), system.kernel.at(sites).gram());
    let least = |j: usize| {
        LEAST_VARIANCE
            * system.kernel.largest(&system.sites.extent())
            * (4.0 + weights.column(j).iter().map(|a| a.abs()).sum::<f64>()).powi(2)
    };
    let mut covariance =
        Matrix::from_fn(sites.len(), sites.len(), |i, j| own[(i.max(j), i.min(j))] - mixed[(i, j)] - mixed[(j, i)]);
    (0..sites.len()).for_each(|j| covariance[(j, j)] = covariance[(j, j)].max(0.0) + least(j));
    (covariance, weights)
}

/// Σ λₛ·C(·, s): the kernel at the stencils less their weights on the data, and the trend that leaves D·A·λ there.
fn spread(system: &System, noise: &[f64], sites: &Sites, weights: &Matrix, lambda: &[f64]) -> KernelSum {
    let (on_data, count) = (weights.times(&Matrix::from_column(lambda)), noise.len());
    let mut sum = KernelSum {
        kernel: system.kernel.clone(),
        centres: system.sites.joined(sites),
        weights: on_data.column(0).iter().map(|a| -a).chain(lambda.iter().copied()).collect(),
        polynomial: system.monomials.polynomial(&[], 0.0),
    };
    let wanted = sum
        .values(&system.sites)
        .into_iter()
        .zip(on_data.column(0))
        .zip(noise)
        .map(|((value, a), noise)| noise * a - value);
    let rest = system.fit(&Vec::from_iter(wanted));
    sum.weights = sum
        .weights
        .iter()
        .enumerate()
        .map(|(i, weight)| weight + if i < count { rest.weights[i] } else { 0.0 })
        .collect();
    KernelSum { polynomial: rest.polynomial, ..sum }
}
