//! A Box–Cox transform of the target, the logarithm or the square root, under which the errors are Gaussian.
//!
//! It is chosen by the leave-one-out errors of a quick fit on each scale.

use std::collections::BTreeSet;

use optrec_core::data::Samples;
use optrec_core::function::formula::Link;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::parallel;
use optrec_core::numeric::statistics::{extent, mean};
use optrec_core::spec::{Smoothness, Transform};
use optrec_core::{Monitor, Result};

use super::{Likelihood, Observations};
use crate::dense::Dense;
use crate::tune::{pilot, tune_matern};
use crate::{LeftOut, Pooled, Posterior};

const FEWEST_ROWS: usize = 24;
/// A target of fewer different values, such as yes or no, has no scale to speak of.
const FEWEST_VALUES: usize = 8;
/// Where the largest target is under this many times the least, a transform is nearly a straight line.
const LEAST_RATIO: f64 = 3.0;
/// The weight of the mean log score beside the logarithm of the error, and the gain that a transform must bring.
const SCORE_WEIGHT: f64 = 0.3;
const LEAST_GAIN: f64 = 0.03;

/// Under a logarithm, errors that are mostly below this leave the mean where the median is.
const SLIGHT: f64 = 0.02;

impl Likelihood for Transform {
    fn observe(&self, rows: Observations) -> Result<Observations> {
        if *self == Self::None {
            return Ok(rows);
        }
        let all = rows.all.mapped(|value| self.apply(value));
        let fitted = if rows.outliers.is_empty() { all.clone() } else { rows.fitted.mapped(|value| self.apply(value)) };
        Ok(Observations { all, fitted, transform: *self, ..rows })
    }
}

/// The way from a fit on a transform's scale back to the mean of the target.
pub struct BackTransform {
    pub link: Link,
    /// The root mean square error on the rows left out, in the target's units.
    pub rmse: f64,
    /// The root mean square slope of the link at those rows.
    pub slope: f64,
}

impl BackTransform {
    /// From rows of `samples` that were left out of such a fit. With `is_exact` the target has no scatter to add to its mean.
    pub fn new(transform: Transform, samples: &Samples, left_out: &[LeftOut], is_exact: bool) -> Self {
        let measured = Vec::from_iter(left_out.iter().filter(|row| samples.reach(row.sample) == 0.0));
        let value = |row: &LeftOut| samples.values()[row.sample];
        let centre = |row: &LeftOut| transform.apply(value(row)) - row.error;
        let slight = measured.iter().filter(|row| transform == Transform::Log && row.error.abs() < SLIGHT).count();
        let scattered = measured.iter().filter(|_| !is_exact && 2 * slight <= measured.len());
        let link = Link::new(transform, &Vec::from_iter(scattered.map(|row| [centre(row), row.error])));
        let size = |of: &dyn Fn(&LeftOut) -> f64| root_mean_square(&Vec::from_iter(measured.iter().map(|row| of(row))));
        Self {
            link,
            rmse: size(&|row| value(row) - link.mean(centre(row))),
            slope: size(&|row| link.slope(centre(row))),
        }
    }
}

/// The scale for these rows. It is their own, unless another predicts them clearly better, and takes a target as low as `lowest`.
pub fn choose(samples: &Samples, rows: &[usize], lowest: f64, seed: u64, monitor: Monitor) -> Result<Transform> {
    let [least, most] = extent(rows.iter().map(|&k| samples.values()[k]));
    let measured = Vec::from_iter(rows.iter().copied().filter(|&k| samples.reach(k) == 0.0));
    if measured.len() < FEWEST_ROWS || lowest < 0.0 || most <= LEAST_RATIO * least {
        return Ok(Transform::None);
    }
    let some = pilot(samples, &measured, seed);
    if BTreeSet::from_iter(some.values().iter().map(|value| value.to_bits())).len() < FEWEST_VALUES {
        return Ok(Transform::None);
    }
    let open =
        [Transform::None, Transform::Sqrt, Transform::Log].into_iter().filter(|transform| transform.takes(lowest));
    let costs = parallel::try_map(open, |transform| {
        let handicap = if transform == Transform::None { 0.0 } else { LEAST_GAIN };
        Ok((cost(&some, transform, seed, monitor)? + handicap, transform))
    })?;
    Ok(costs.iter().fold(costs[0], |best, &other| if other.0 < best.0 { other } else { best }).1)
}

/// The logarithm of the error on rows left out, in the target's units, plus a share of their log score.
fn cost(samples: &Samples, transform: Transform, seed: u64, monitor: Monitor) -> Result<f64> {
    let scaled = samples.mapped(|value| transform.apply(value));
    let data = Pooled::new(&scaled);
    let process = tune_matern(&[Smoothness::ThreeHalves, Smoothness::FiveHalves], &data, seed, monitor)?;
    let posterior = Dense::new(&process, &data)?;
    let residuals = posterior.krige(&Vec::from_iter(0..data.len()), seed, monitor)?.residuals;
    let rows = posterior.rows(&residuals, &scaled, usize::MAX);
    let error = BackTransform::new(transform, samples, &rows, false).rmse;
    // A zero has no density under a square root, so each target stands for a range of one deviation.
    let size = root_mean_square(&Vec::from_iter(rows.iter().map(|row| row.error / row.deviation)));
    let widths = rows.iter().map(|row| {
        let [low, high] =
            [-0.5, 0.5].map(|side| transform.undo(scaled.values()[row.sample] + side * size * row.deviation));
        (high - low).ln()
    });
    Ok(error.ln() + SCORE_WEIGHT * mean(widths))
}
