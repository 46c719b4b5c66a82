//! The law of the function's value, when its inputs follow a law of their own.
//!
//! Calibrated bounds are quantiles of each figure over joint draws. With a radius, each figure is monotone in the function or moves
//! by no more than it does, so its bounds follow from those at the sites.

use std::fmt;

use optrec_core::data::Sites;
use optrec_core::numeric::norms::{root_mean_square, spread};
use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::largest;
use optrec_core::numeric::statistics::{mean, sorted};
use optrec_core::numeric::{parallel, random};
use optrec_core::text::{Exact, counted, percent};
use optrec_core::{Monitor, Result};
use serde::Serialize;

use super::law::cells;
use super::table;
use crate::model::{Basis, Interval, Model, Predictions, Query, Wanted, triple};

/// The shares at which quantiles are given, and the number of steps of the picture's curve.
const SHARES: [f64; 7] = [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99];
const STEPS: usize = 40;
/// The sites of the domain where there is no measure, and the most that draws are made at.
const SITES: usize = 1 << 16;

/// How the function's value is distributed. Each figure is a value, and a lower and an upper bound.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Propagation {
    /// The name of the target.
    pub target: String,
    /// The rows of the measure, or the sites that stand for the domain. The figures are those of just these.
    pub rows: usize,
    /// The mean.
    pub mean: [f64; 3],
    /// The standard deviation.
    pub sd: [f64; 3],
    /// The shares of the rows that lie below each quantile.
    pub shares: Vec<f64>,
    /// Those quantiles.
    pub quantiles: Vec<[f64; 3]>,
    /// The limit that was asked about.
    pub threshold: Option<f64>,
    /// The share of the rows at which the function exceeds it.
    pub chance_above: Option<[f64; 3]>,
    /// What the bounds promise.
    pub basis: Basis,
    /// The probability of bounds that are not guaranteed.
    pub level: f64,
    /// Quantiles at more shares, each after its share, for a picture.
    #[serde(skip)]
    pub curve: Vec<(f64, [f64; 3])>,
}

fn all_shares() -> impl Iterator<Item = f64> {
    SHARES
        .into_iter()
        .chain((0..=STEPS).map(|step| 0.5 - 0.4975 * (std::f64::consts::PI * step as f64 / STEPS as f64).cos()))
}

/// The mean, the deviation, the share above the threshold, and the quantiles.
fn figures(values: &[f64], threshold: f64) -> Vec<f64> {
    let (all, above) = (
        sorted(values.iter().copied()),
        values.iter().map(|&own| if own.is_nan() { own } else { f64::from(own > threshold) }),
    );
    let moments = [mean(values.iter().copied()), spread(values.iter().copied()), mean(above)];
    let is_known = !moments[2].is_nan();
    moments
        .into_iter()
        .chain(all_shares().map(|share| {
            if is_known { all[((share * all.len() as f64).ceil() as usize).clamp(1, all.len()) - 1] } else { f64::NAN }
        }))
        .collect()
}

impl Model {
    /// The law of the function's value over the rows of a measure, or else over the domain.
    ///
    /// # Errors
    /// If the measure has a gap, or the threshold is not finite; or as [`Model::predict_with`].
    pub fn propagate(&self, measure: Option<&Sites>, threshold: Option<f64>, monitor: Monitor) -> Result<Propagation> {
        Wanted { threshold, ..Wanted::default() }.check()?;
        let sites = self.law(measure, SITES.min(4 * self.effort()?))?;
        let (limit, level, values) = (threshold.unwrap_or(0.0), self.settings().level, self.values(&sites)?);
        let own = figures(&values, limit);
        let all = match self.calibrated() {
            Some(_) => self.drawn(&sites, &values, &own, limit, monitor)?,
            None => proved(&self.predict_with(Query::of_function(&sites), monitor)?, &own, limit),
        };
        let basis = self.basis(Interval::Function);
        Ok(Propagation {
            target: self.samples().target().into(),
            rows: sites.len(),
            mean: all[0],
            sd: all[1],
            shares: SHARES.into(),
            quantiles: all[3..][..SHARES.len()].into(),
            threshold,
            chance_above: threshold.map(|_| all[2]),
            // Rows left out check single sites, and a confidence interval holds at each alone.
            basis: if matches!(basis, Basis::Guaranteed | Basis::Assumed) { basis } else { Basis::Uncalibrated },
            level,
            curve: all_shares().zip(all[3..].iter().copied()).skip(SHARES.len()).collect(),
        })
    }

    fn drawn(&self, sites: &Sites, values: &[f64], own: &[f64], limit: f64, monitor: Monitor) -> Result<Vec<[f64; 3]>> {
        let rows = Vec::from_iter(random::shuffled(sites.len(), 0, "propagation").into_iter().take(SITES));
        let coarse = figures(&Vec::from_iter(rows.iter().map(|&row| values[row])), limit);
        let draws = parallel::map(self.draws_for_study(&sites.select(rows), monitor)?, |draw| figures(&draw, limit));
        let possible = |figure: usize| match figure {
            1 => [0.0, f64::INFINITY],
            2 => [0.0, 1.0],
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        };
        let bounded = |k: usize| {
            triple(own[k], draws.iter().map(|draw| draw[k] + (own[k] - coarse[k])), self.settings().level, possible(k))
        };
        Ok((0..own.len()).map(bounded).collect())
    }
}

fn proved(Predictions { value, lower, upper, .. }: &Predictions, own: &[f64], limit: f64) -> Vec<[f64; 3]> {
    let (low, high) = (figures(lower, limit), figures(upper, limit));
    let rounding = 4.0 * (value.len() + 8) as f64 * UNIT * largest(lower).max(largest(upper)).max(largest(value));
    let distance = root_mean_square(&Vec::from_iter(
        (0..value.len()).map(|row| (upper[row] - value[row]).max(value[row] - lower[row])),
    ));
    let bounded = |k: usize| match k {
        2 => [own[k], low[k].next_down().max(0.0), high[k].next_up().min(1.0)],
        _ if !rounding.is_finite() => [own[k], if k == 1 { 0.0 } else { f64::NEG_INFINITY }, f64::INFINITY],
        1 => [own[k], (own[k] - distance - 4.0 * rounding).max(0.0), own[k] + distance + 4.0 * rounding],
        _ => [own[k], low[k] - rounding, high[k] + rounding],
    };
    (0..own.len()).map(bounded).collect()
}

impl fmt::Display for Propagation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "The function {:?} over {}:", self.target, counted(self.rows, "site"))?;
        let quantiles =
            self.shares.iter().zip(&self.quantiles).map(|(share, own)| (format!("{} quantile", percent(*share)), *own));
        let chance =
            self.threshold.zip(self.chance_above).map(|(limit, own)| (format!("chance above {}", Exact(limit)), own));
        let figures = [("mean".into(), self.mean), ("sd".into(), self.sd)].into_iter().chain(quantiles).chain(chance);
        let rows = figures.map(|(name, own)| [name].into_iter().chain(cells(own)).collect());
        table(f, &Vec::from_iter([["", "value", "lower", "upper"].map(String::from).into()].into_iter().chain(rows)))?;
        match self.basis {
            Basis::Guaranteed => writeln!(f, "The bounds are guaranteed, for these sites."),
            Basis::Assumed => writeln!(f, "The bounds hold for these sites if the radius does, which is assumed."),
            _ => writeln!(
                f,
                "The {} bounds allow for the fit's own doubt, but not for the choice of the sites. They are an estimate.",
                percent(self.level)
            ),
        }
    }
}
