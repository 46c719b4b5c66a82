//! Rows left out, to choose a setting and to calibrate fits that have no shortcut for it.

use std::ops::Range;

use optrec_core::Result;
use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::random;
use optrec_core::spatial::neighbours::holds;
use optrec_prove::evidence::Evidence;

use super::calibration::Calibration;
use super::distance::{ByDistance, Ruler, Unseen};
use crate::learn::Job;
use crate::model::{Bounds, Deviation};

const FOLDS: usize = 5;
/// No more sites than about this are left out in all.
const MOST_SITES: usize = 1000;
/// Nor is one that lies beyond nearly all others by this many times their range.
const FAR: f64 = 2.0;

/// Some data without a few sites, and the rows at those.
pub struct Fold {
    pub kept: Evidence,
    pub held: Evidence,
    /// The relative variances of the rows held, in the whole data.
    variances: Vec<f64>,
}

/// Up to five folds. There are none if all rows share one site.
pub fn folds(data: &Evidence, seed: u64) -> Vec<Fold> {
    let runs = Vec::from_iter(data.sites.runs());
    let (mut order, weights) = (random::shuffled(runs.len(), seed, "folds"), data.weights());
    let usual = usual_box(&data.sites.select(order.iter().take(MOST_SITES).map(|&site| runs[site].start)));
    let is_usual = |&site: &usize| holds(&usual, data.sites.get(runs[site].start));
    // With many inputs most sites may be far out along one, and are then nothing unusual.
    if 10 * order.iter().filter(|site| is_usual(site)).count() >= 8 * order.len() {
        order.retain(is_usual);
    }
    let size = runs.len().div_ceil(FOLDS).min(MOST_SITES);
    let fold = |sites: &[usize]| {
        let [kept, held] = partition(data, &runs, sites);
        Fold {
            kept: data.part(&kept),
            held: data.part(&held),
            variances: held.iter().map(|&row| weights[row].recip()).collect(),
        }
    };
    order.chunks(size).take(MOST_SITES.div_ceil(size)).filter(|_| runs.len() > 1).map(fold).collect()
}

/// A box beyond which a site is so far from the rest that its error, left out, would outweigh all of theirs.
fn usual_box(sites: &Sites) -> Vec<[f64; 2]> {
    let side = |axis: usize| {
        let mut along = Vec::from_iter(sites.axis(axis));
        along.sort_unstable_by(f64::total_cmp);
        match along.get(1 + along.len() / 50..along.len().saturating_sub(1 + along.len() / 50)) {
            Some(&[low, _, _, _, _, .., high]) if low < high => [low - FAR * (high - low), high + FAR * (high - low)],
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        }
    };
    (0..sites.dimension()).map(side).collect()
}

/// The rows at all other sites, and the rows at these. `runs` holds the rows of each site.
pub fn partition(data: &Evidence, runs: &[Range<usize>], sites: &[usize]) -> [Vec<usize>; 2] {
    let mut is_held = vec![false; data.len()];
    sites.iter().for_each(|&site| is_held[runs[site].clone()].fill(true));
    let (held, kept) = (0..data.len()).partition(|&row| is_held[row]);
    [kept, held]
}

impl Fold {
    pub fn errors(&self, fit: &Function) -> Vec<f64> {
        self.held.errors_of(&fit.values(&self.held.sites))
    }
}

/// The size of each fold's errors, taken together.
pub fn size_of(folds: &[Fold], errors: &[Vec<f64>]) -> f64 {
    let rows = folds.iter().zip(errors).flat_map(|(fold, errors)| errors.iter().zip(&fold.variances));
    norm(rows.map(|(error, variance)| error / variance.sqrt().max(1e-2)), 2.0)
}

/// Walks from `start` in equal steps until the cost has twice failed to fall, then tries the vertex of the parabola
/// through the best step and its neighbours. Returns the best place, and what came with its cost.
pub fn walk<T>(start: f64, step: f64, most: usize, mut cost: impl FnMut(f64) -> Result<(f64, T)>) -> Result<(f64, T)> {
    let (first, mut kept) = cost(start)?;
    let (mut costs, mut best) = (vec![first], 0);
    for k in 1..most {
        let (next, with) = cost(start + step * k as f64)?;
        costs.push(next);
        if next < costs[best] {
            (best, kept) = (k, with);
        }
        // A flat start, where the penalty leaves only a trend, is no minimum yet.
        if k >= best + 2 && next > 1.01 * costs[best] && (costs[best] < 0.9 * first || next > 1.1 * first) {
            break;
        }
    }
    let place = start + step * best as f64;
    if let Some(&[before, own, after]) = costs.get(best.wrapping_sub(1)..best + 2) {
        let vertex = place + step * (before - after) / (2.0 * (before - 2.0 * own + after));
        if let Some((_, with)) = vertex.is_finite().then(|| cost(vertex)).transpose()?.filter(|found| found.0 < own) {
            return Ok((vertex, with));
        }
    }
    Ok((place, kept))
}

/// Bounds from each fold's errors, and the deviation of a typical row at a site.
pub fn calibrate(folds: &[Fold], errors: &[Vec<f64>], is_exact: bool, job: &Job) -> (Bounds, f64) {
    let rows = folds.iter().zip(errors).flat_map(|(fold, errors)| {
        let ruler = Ruler::new(&fold.kept.sites);
        fold.held.sites.iter().enumerate().map(move |(row, site)| Unseen {
            sample: place_of(job.samples, site, fold.held.values[row]),
            error: errors[row],
            distance: ruler.distance(site),
            variance: fold.variances[row],
        })
    });
    let (by_distance, left_out) = ByDistance::new(&Vec::from_iter(rows), !is_exact);
    let (calibration, floor) =
        (Calibration::new(&left_out, job.settings.level, left_out.len().saturating_sub(1)), by_distance.floor);
    (Bounds::Calibrated { deviation: Deviation::ByDistance(by_distance), calibration }, floor)
}

/// The place among the samples of a row of evidence, which may have merged those of one site.
fn place_of(samples: &Samples, site: &[f64], value: f64) -> usize {
    let (mut low, mut high) = (0, samples.len() - 1);
    while low < high {
        let middle = low.midpoint(high);
        if (samples.sites().get(middle), samples.values()[middle]) < (site, value) {
            low = middle + 1
        } else {
            high = middle
        }
    }
    low
}
