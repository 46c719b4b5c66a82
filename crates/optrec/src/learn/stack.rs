//! Stacking (Wolpert, 1992; Breiman, 1996): a weighted mean of fits, with the weights that do best on rows left out.

use optrec_core::data::Domain;
use optrec_core::function::formula::Formula;
use optrec_core::numeric::simd::{dot, largest};
use optrec_core::numeric::stack;
use optrec_core::{Error, Result};
use optrec_gp::LeftOut;

use super::learner::Fit;

/// In rows: how strongly the weights are drawn together.
const SHRINKAGE: f64 = 15.0;
/// A member with less weight than this is not worth its cost, and nor is a mean of more members.
const LEAST_WEIGHT: f64 = 0.1;
const MOST_MEMBERS: usize = 4;
/// The share of the first candidate's squared error that a mean must save.
const LEAST_GAIN: f64 = 0.01;

/// The mean of some fits that left out the same rows. All else, its deviation included, is that of the first.
pub fn mean(fits: Vec<Fit>, shares: &[f64], domain: &Domain) -> Result<Fit> {
    let left_out = mean_rows(&Vec::from_iter(fits.iter().map(|fit| &fit.bounds.left_out[..])), shares);
    let parts = fits.iter().zip(shares).map(|(fit, &share)| fit.predictor.clone().times(share));
    let mut parts = parts.collect::<Option<Vec<_>>>().ok_or(Error::Numerical("this kind of fit has no multiple"))?;
    let mut mean = fits.into_iter().next().ok_or(Error::Numerical("a mean needs a fit"))?;
    mean.predictor = if parts.len() == 1 { parts.remove(0) } else { Formula::Sum(parts).on(domain) };
    mean.bounds.left_out = left_out;
    Ok(mean)
}

/// The rows left out of a weighted mean, with the deviations of its first member. A linear trend cannot do without some
/// rows, and the first member's own errors then stand for those of the mean.
pub fn mean_rows(members: &[&[LeftOut]], shares: &[f64]) -> Vec<LeftOut> {
    let mut rows = members[0].to_vec();
    for (place, row) in rows.iter_mut().enumerate().filter(|_| members.iter().all(|own| own.len() == members[0].len()))
    {
        row.error = members.iter().zip(shares).map(|(own, share)| share * own[place].error).sum();
    }
    rows
}

/// The weights of the few candidates that earn any, given their errors and the share of each
/// one's squared error that its tuning may hide. Unless a mean gains enough, the first has them all.
pub fn weights(mut errors: Vec<Vec<f64>>, hidden: &[f64], seed: u64) -> Vec<f64> {
    let (unit, first) = (largest(&errors[0]), Vec::from_iter((0..errors.len()).map(|k| f64::from(k == 0))));
    if !(unit > 0.0
        && errors.iter().all(|own| own.len() == errors[0].len() && own.iter().all(|error| error.is_finite())))
    {
        return first;
    }
    errors.iter_mut().flatten().for_each(|error| *error /= unit);
    let mean_square = |errors: &[f64]| dot(errors, errors) / errors.len() as f64;
    let prices = Vec::from_iter(errors.iter().zip(hidden).map(|(errors, hidden)| hidden * mean_square(errors)));
    let best = errors.iter().min_by(|a, b| mean_square(a).total_cmp(&mean_square(b))).unwrap_or(&errors[0]);
    let mut weights = stack::weights(&errors, &prices, SHRINKAGE / effective_rows(best), seed);
    let mut sorted = weights.clone();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let least = sorted[MOST_MEMBERS.min(sorted.len()) - 1].max(LEAST_WEIGHT).min(sorted[0]);
    let total: f64 = sorted.iter().filter(|&&weight| weight >= least).sum();
    weights.iter_mut().for_each(|weight| *weight = if *weight >= least { *weight / total } else { 0.0 });
    let cost = |weights: &[f64]| {
        let mean = (0..errors[0].len())
            .map(|row| errors.iter().zip(weights).map(|(errors, weight)| weight * errors[row]).sum());
        mean_square(&Vec::from_iter(mean)) + dot(weights, &prices)
    };
    if cost(&weights) < (1.0 - LEAST_GAIN) * cost(&first) { weights } else { first }
}

/// How many normal errors would tell a mean square as well as these do. A few huge ones tell it badly.
pub fn effective_rows(errors: &[f64]) -> f64 {
    let (unit, count) = (largest(errors), errors.len() as f64);
    let sum = |power: i32| errors.iter().map(|error| (error / unit).powi(power)).sum::<f64>();
    (3.0 * sum(2).powi(2) / sum(4)).min(count)
}
