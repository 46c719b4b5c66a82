//! Chooses the scale of the target, by how well a quick fit on each predicts rows left out.

use std::collections::BTreeSet;

use optrec_core::data::Samples;
use optrec_core::function::formula::Link;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::parallel;
use optrec_core::spec::{Smoothness, Transform};
use optrec_core::{Monitor, Result};
use optrec_gp::pooled::Pooled;
use optrec_gp::process::{Process, regress};

use super::{glimpse, likeliest};

const FEWEST_ROWS: usize = 24;
/// A target of fewer different values, such as yes or no, has no scale to speak of.
const FEWEST_VALUES: usize = 8;
/// Where the largest target is under this many times the least, a transform is nearly a straight line.
const LEAST_RATIO: f64 = 3.0;
/// The weight of the mean log score beside the logarithm of the error, and the gain that a transform must bring.
const SCORE_WEIGHT: f64 = 0.3;
const LEAST_GAIN: f64 = 0.03;

/// The scale for these rows. It is their own, unless another predicts them clearly better.
pub fn choose(samples: &Samples, rows: &[usize], seed: u64, monitor: Monitor) -> Result<Transform> {
    let (least, most) = rows.iter().fold((f64::INFINITY, 0.0), |(least, most), &k| {
        (samples.values()[k].min(least), samples.values()[k].max(most))
    });
    let measured = Vec::from_iter(rows.iter().copied().filter(|&k| samples.reach(k) == 0.0));
    if measured.len() < FEWEST_ROWS || least < 0.0 || most <= LEAST_RATIO * least {
        return Ok(Transform::None);
    }
    let some = glimpse(samples, &measured, seed);
    if BTreeSet::from_iter(some.values().iter().map(|value| value.to_bits())).len() < FEWEST_VALUES {
        return Ok(Transform::None);
    }
    let open =
        [Transform::None, Transform::Sqrt, Transform::Log].into_iter().filter(|transform| transform.takes(least));
    let costs = parallel::map(open, |transform| {
        let handicap = if transform == Transform::None { 0.0 } else { LEAST_GAIN };
        Ok((cost(&some, transform, seed, monitor)? + handicap, transform))
    });
    let costs = costs.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(costs.iter().fold(costs[0], |best, &other| if other.0 < best.0 { other } else { best }).1)
}

/// The logarithm of the error on rows left out, in the target's units, plus a share of their log score.
fn cost(samples: &Samples, transform: Transform, seed: u64, monitor: Monitor) -> Result<f64> {
    let scaled = samples.mapped(|value| transform.apply(value));
    let data = Pooled::new(&scaled);
    let tuned = likeliest(&data, &[Smoothness::ThreeHalves, Smoothness::FiveHalves], seed, monitor)?;
    let rows = regress(Process::of(&tuned), None, &data, &scaled, seed, monitor)?.left_out;
    let pairs = Vec::from_iter(rows.iter().map(|row| [scaled.values()[row.sample] - row.error, row.error]));
    let link = Link::new(transform, &pairs);
    let errors = rows.iter().zip(&pairs).map(|(row, [centre, _])| samples.values()[row.sample] - link.mean(*centre));
    let error = root_mean_square(&Vec::from_iter(errors));
    // A zero has no density under a square root, so each target stands for a range of one deviation.
    let size = root_mean_square(&Vec::from_iter(rows.iter().map(|row| row.error / row.deviation)));
    let widths = rows.iter().map(|row| {
        let [low, high] =
            [-0.5, 0.5].map(|side| transform.undo(scaled.values()[row.sample] + side * size * row.deviation));
        (high - low).ln()
    });
    let score = widths.sum::<f64>() / rows.len() as f64;
    Ok(error.ln() + SCORE_WEIGHT * score)
}
