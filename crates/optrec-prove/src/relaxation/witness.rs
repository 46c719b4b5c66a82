//! Witnesses by the general method.

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::numeric::parallel;
use optrec_core::{Monitor, Result};

use super::{Goal, Separator, Subspace, solve};
use crate::evidence::Evidence;
use crate::prover::Metric;
use crate::witness::furthest;

/// Witnesses keep this far inside the radius, which is far more than the solver's tolerance.
const MARGIN: f64 = 1e-6;

/// Two functions of a subspace that fit and lie far apart, sought from a peak and from a rise everywhere.
/// The last of `probes` is where the bounds are widest.
pub fn witnesses(
    space: &dyn Subspace,
    data: &Evidence,
    radius: f64,
    probes: &Sites,
    separator: Option<&Separator>,
    metric: &Metric,
) -> Result<Option<[Function; 2]>> {
    let push_apart = |pull: &[f64]| -> Result<Option<[Function; 2]>> {
        let pair = parallel::try_map([-1.0, 1.0], |side| {
            let pull = Vec::from_iter(pull.iter().map(|x| side * x));
            let goal = Goal::Extreme { radius: radius * (1.0 - MARGIN), probes, pull: &pull, separator };
            Ok(solve(space, data, goal, Monitor::default())?.filter(|found| found.norm <= radius))
        })?;
        Ok(Vec::from_iter(pair.into_iter().flatten().map(|found| found.function)).try_into().ok())
    };
    let peak = Vec::from_iter((1..=probes.len()).map(|place| f64::from(place == probes.len())));
    if metric.exponent == f64::INFINITY {
        return push_apart(&peak);
    }
    let even = vec![1.0; probes.len()];
    let starts = [&peak, &even].into_iter().map(|pull| push_apart(pull));
    furthest(starts, 2, metric.exponent, &even, |pair| pair.each_ref().map(|own| own.values(probes)), push_apart)
}
