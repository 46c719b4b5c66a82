//! The rows that a fit predicted without them, to check its bounds.

use optrec_core::numeric::rounding::Enclosure;

use super::{Model, Predictions};
use crate::validate::Scored;

/// A measurement beside what a model that had not seen it said of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Trial {
    /// Its row in its table, counted from 1.
    pub row: usize,
    /// The measurement.
    pub measured: f64,
    /// The prediction.
    pub value: f64,
    /// The lower bound for a measurement.
    pub lower: f64,
    /// The upper bound.
    pub upper: f64,
}

impl Trial {
    /// The error as a share of the way from the prediction to the bound on its side: past ±1 the bounds missed.
    pub fn reach(&self) -> f64 {
        reach(self.measured, [self.value, self.lower, self.upper])
    }
}

/// Where `x` lies on a scale that has the value at 0, and the bounds at −1 and 1.
pub(super) fn reach(x: f64, [value, lower, upper]: [f64; 3]) -> f64 {
    let value = value.max(lower).min(upper);
    if x == value { 0.0 } else { (x - value) / if x > value { upper - value } else { value - lower }.max(0.0) }
}

impl Predictions {
    /// The prediction in this place, beside the measurement that a row of some table made there.
    #[doc(hidden)]
    pub fn trial(&self, place: usize, row: usize, measured: f64) -> Trial {
        Trial { row, measured, value: self.value[place], lower: self.lower[place], upper: self.upper[place] }
    }
}

impl Model {
    /// The rows that the bounds were calibrated on, or some thousands of them, less any that are limits. A model with a radius has none.
    pub fn left_out(&self) -> Vec<Trial> {
        let (Some(calibrated), samples) = (self.fitted().bounds.calibrated(), self.samples()) else {
            return Vec::new();
        };
        let trials = calibrated.validation.kept.iter().filter_map(|&Scored { row, scatter }| {
            let measured = *samples.values().get(row.sample).filter(|_| samples.reach(row.sample) == 0.0)?;
            if let Some(counts) = calibrated.counts {
                let (value, exposure) = (measured - row.error, samples.exposure(row.sample));
                let hidden = self.features().map_or(0.0, |all| all.hidden(|own| own.of_sample(samples, row.sample)));
                let [lower, upper] =
                    counts.with_hidden(hidden).law(value, row.deviation, exposure).ends(self.settings().level);
                // A rate is a count over its exposure, so an end must not miss it by rounding.
                let [lower, upper] =
                    [(lower / exposure * (1.0 - 1e-12)).min(value), (upper / exposure * (1.0 + 1e-12)).max(value)];
                return Some(Trial { row: samples.row(row.sample), measured, value, lower, upper });
            }
            let centre = calibrated.link.transform.apply(measured) - row.error;
            let Enclosure { low: lower, high: upper } = calibrated.ends(centre, scatter, true);
            Some(Trial { row: samples.row(row.sample), measured, value: calibrated.link.mean(centre), lower, upper })
        });
        trials.collect()
    }
}
