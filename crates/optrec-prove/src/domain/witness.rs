//! Two functions of a discrete space that fit the data and lie far apart.

use optrec_core::function::Function;
use optrec_core::numeric::parallel;
use optrec_core::spatial::grid::Cubature;
use optrec_core::{Monitor, Result};

use super::{Discrete, Goal, OnDomain, WitnessSpace};
use crate::evidence::Evidence;
use crate::prover::Metric;
use crate::witness::furthest;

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
    let push_apart = |rows: &mut dyn Iterator<Item = (&[f64], f64)>| -> Result<Option<[Function; 2]>> {
        let mut pull = vec![0.0; space.size()];
        rows.for_each(|(site, weight)| space.row(site).terms.iter().for_each(|&(j, value)| pull[j] += weight * value));
        let pair = parallel::try_map([-1.0, 1.0], |side| {
            let pull = Vec::from_iter(pull.iter().map(|x| side * x));
            let found = space.solve(data, Goal::Extreme { pull: &pull, radius }, Some(&base.coefficients), monitor)?;
            let found = found.filter(|found| data.is_fitted(&found.errors)).unwrap_or_else(|| base.clone());
            Ok(space.function(&blend(&*space, &base.coefficients, &found.coefficients, radius)))
        })?;
        Ok(pair.try_into().ok())
    };
    let at_widest = || push_apart(&mut std::iter::once((metric.widest, 1.0)));
    if metric.exponent == f64::INFINITY {
        return at_widest();
    }
    // A small p favours one peak, and a large one a rise everywhere.
    let prefers_peak = class.exponent() < metric.exponent;
    let along = |weights: &[f64]| push_apart(&mut probes.iter().zip(weights.iter().copied()));
    let kinds = [prefers_peak, !prefers_peak].into_iter().take(if space.size() <= SMALL { 2 } else { 1 });
    let starts = kinds.map(|is_peak| if is_peak { at_widest() } else { along(&volumes) });
    furthest(starts, ROUNDS, metric.exponent, &volumes, |pair| pair.each_ref().map(|own| own.values(&probes)), along)
}
