//! Two functions of a discrete space that fit the data and lie far apart.
//!
//! Their L_q distance is convex, so it is raised by linearising it: push the pair apart along the gradient of their
//! present distance, and repeat.

use optrec_core::function::Function;
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::{dot, largest};
use optrec_core::spatial::grid::Cubature;
use optrec_core::{Monitor, Result};

use super::{Discrete, Goal, OnDomain, WitnessSpace};
use crate::evidence::Evidence;
use crate::prover::Metric;
use crate::witness::{gaps, pulls};

/// Witnesses keep this share inside the radius, which is far more than the rounding of their norms.
const MARGIN: f64 = 1e-6;
/// Pairs that are tried from each start. Each further one gains less, for the same cost.
const ROUNDS: usize = 4;
/// With more coefficients than this, only the more promising start is tried, which halves the time.
const SMALL: usize = 3000;

/// The point nearest to `far`, on the way from `near`, whose norm is within the radius. `near` must be.
pub fn blend(space: &dyn Discrete, near: &[f64], far: &[f64], radius: f64) -> Vec<f64> {
    let at = |share: f64| Vec::from_iter(near.iter().zip(far).map(|(near, far)| near + share * (far - near)));
    if space.norm(far) <= radius {
        return far.to_vec();
    }
    let halve = |share: f64, step: f64| if space.norm(&at(share + step)) <= radius { share + step } else { share };
    at((1..=24).map(|k| 0.5_f64.powi(k)).fold(0.0, halve))
}

pub fn witnesses(class: &dyn OnDomain, data: &Evidence, radius: f64, metric: &Metric) -> Result<Option<[Function; 2]>> {
    let WitnessSpace { space, rule: Cubature { sites: probes, volumes } } = class.witness_space(data, metric)?;
    let (radius, monitor) = (radius * (1.0 - MARGIN), Monitor::default());
    let base = space.solve(data, Goal::Least, None, monitor)?;
    let Some(base) = base.filter(|base| base.report.norm <= radius) else { return Ok(None) };
    let push_apart = |rows: &mut dyn Iterator<Item = (&[f64], f64)>| -> Result<Vec<Function>> {
        let mut pull = vec![0.0; space.size()];
        rows.for_each(|(site, weight)| space.row(site).terms.iter().for_each(|&(j, value)| pull[j] += weight * value));
        parallel::try_map([-1.0, 1.0], |side| {
            let pull = Vec::from_iter(pull.iter().map(|x| side * x));
            let found = space.solve(data, Goal::Extreme { pull: &pull, radius }, Some(&base.coefficients), monitor)?;
            let found = found.filter(|found| data.is_fitted(&found.errors)).unwrap_or_else(|| base.clone());
            Ok(space.function(&blend(&*space, &base.coefficients, &found.coefficients, radius)))
        })
    };
    let at_widest = || push_apart(&mut std::iter::once((metric.widest, 1.0)));
    if metric.exponent == f64::INFINITY {
        return Ok(at_widest()?.try_into().ok());
    }
    // A small p favours one peak, and a large one a rise everywhere.
    let prefers_peak = class.exponent() < metric.exponent;
    let mut best = (-1.0, Vec::new());
    for is_peak in [prefers_peak, !prefers_peak].into_iter().take(if space.size() <= SMALL { 2 } else { 1 }) {
        let mut pair =
            if is_peak { at_widest()? } else { push_apart(&mut probes.iter().zip(volumes.iter().copied()))? };
        for round in 1..=ROUNDS {
            let gaps = gaps([0, 1].map(|k| pair[k].values(&probes)));
            let widest = largest(&gaps).max(f64::MIN_POSITIVE);
            let weights =
                Vec::from_iter(pulls(&gaps, metric.exponent).iter().zip(&volumes).map(|(pull, volume)| volume * pull));
            let distance = widest * (dot(&weights, &gaps) / widest).powf(metric.exponent.recip());
            best = if distance > best.0 { (distance, pair.clone()) } else { best };
            if round < ROUNDS && distance > 0.0 {
                pair = push_apart(&mut probes.iter().zip(weights))?;
            }
        }
    }
    Ok(best.1.try_into().ok())
}
