//! Bounds that hold all of a row's targets at once.
//!
//! Each row that was left out is scored by its worst target, whose errors count as multiples of their root mean square in the other
//! rows. The conformal quantile of those scores sets every bound. Where too few rows checked all targets, Bonferroni's inequality does.

use std::collections::HashMap;

use optrec_core::error::refuse;
use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::numeric::statistics::sorted;
use optrec_core::text::Exact;
use optrec_core::{Monitor, Result};

use super::{Asked, Interval, Model, Models, Predictions};
use crate::validate::{STEADY, rank, rows_needed};

impl Models {
    /// As [`Models::predictions`], but so wide that a row lies wholly within them as often as one target did.
    ///
    /// # Errors
    /// Also for bounds that are proved to hold with a probability, which no widening is proved to keep.
    pub fn joint_predictions(
        &self,
        asked: &Asked,
        interval: Option<Interval>,
        monitor: Monitor,
    ) -> Result<Vec<Predictions>> {
        let is_proved_by_chance = |model: &Model| {
            model.calibrated().is_none() && model.is_by_chance(interval.unwrap_or(model.default_interval()))
        };
        if self.len() > 1 && self.iter().any(is_proved_by_chance) {
            let (count, level) = (self.len(), self[0].settings().level);
            let each = Exact(((1.0 - (1.0 - level) / count as f64) * 1e9).ceil() / 1e9);
            refuse!(
                "these bounds are proved for each target alone. To hold all {count} at once, fit them with --level {each} and ask for plain bounds"
            );
        }
        let mut all = self.predictions(asked, interval, monitor)?;
        for ((model, factor), own) in
            self.iter().zip(self.joint_factors()).zip(&mut all).filter(|own| own.0.0.calibrated().is_some())
        {
            let link = if model.samples().schema().exposure.is_none() { model.link() } else { Default::default() };
            let least = if model.counts().is_some() { 0.0 } else { f64::NEG_INFINITY };
            for ((value, lower), upper) in
                own.value.iter().zip(&mut own.lower).zip(&mut own.upper).filter(|own| !own.0.0.is_nan())
            {
                let middle = value.clamp(*lower, *upper);
                *lower = link.clamp(middle - factor * (middle - *lower)).max(least).min(*lower);
                *upper = link.clamp(middle + factor * (*upper - middle)).max(*upper);
            }
        }
        Ok(all)
    }

    /// How many times as wide each target's bounds become.
    fn joint_factors(&self) -> Vec<f64> {
        let (level, mut worst) = (self[0].settings().level, HashMap::<usize, (usize, f64)>::new());
        let sizes = Vec::from_iter(self.iter().map(|model| {
            let reaches = Vec::from_iter(model.left_out().into_iter().map(|trial| (trial.row, trial.reach().powi(2))));
            let (sum, rows) = (reaches.iter().map(|own| own.1).sum::<f64>(), reaches.len() as f64);
            for (row, square) in reaches {
                let (count, most) = worst.entry(row).or_default();
                // A row that alone has an error is scored as if the others had a hundredth of it.
                (*count, *most) = (*count + 1, most.max(square * (rows - 1.0) / (sum - square).max(1e-4 * sum)));
            }
            (sum / rows).sqrt()
        }));
        let scores = sorted(worst.into_values().filter(|own| own.0 >= self.len()).map(|own| own.1.sqrt()));
        let checked = (scores.len() >= rows_needed(level) && self.len() > 1).then(|| scores[rank(scores.len(), level)]);
        let bonferroni = two_sided_normal(1.0 - (1.0 - level) / self.len() as f64) / two_sided_normal(level);
        // As for one target, the quantile of few scores is erratic, and is not let fall below that of normal errors.
        let least = if scores.len() < STEADY { bonferroni * two_sided_normal(level) } else { 0.0 };
        let factor =
            |size: f64| checked.map(|own| own.max(least) * size).filter(|own| own.is_finite()).unwrap_or(bonferroni);
        sizes.into_iter().map(|size| factor(size).max(1.0)).collect()
    }
}
