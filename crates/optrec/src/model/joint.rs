//! Bounds that hold all of a row's targets at once.
//!
//! Each row that was left out is scored by its worst target, as a share of the way to that one's bound. The conformal quantile of
//! those scores widens every bound alike. Where too few rows checked all targets, Bonferroni's inequality does.

use std::collections::HashMap;

use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::numeric::statistics::sorted;

use super::{Basis, Models, Predictions};
use crate::validate::{rank, rows_needed};

impl Models {
    /// Widens the predictions of all the targets, so that a row lies wholly within them as often as one target did.
    pub fn make_joint(&self, all: &mut [Predictions]) {
        let factor = self.joint_factor();
        for (model, own) in
            self.iter().zip(all).filter(|own| !matches!(own.1.basis, Basis::Guaranteed | Basis::Assumed))
        {
            let link = model
                .calibrated()
                .filter(|_| model.samples().schema().exposure.is_none())
                .map(|own| own.link)
                .unwrap_or_default();
            let least = if model.counts().is_some() { 0.0 } else { f64::NEG_INFINITY };
            for ((value, lower), upper) in
                own.value.iter().zip(&mut own.lower).zip(&mut own.upper).filter(|own| !own.0.0.is_nan())
            {
                let middle = value.clamp(*lower, *upper);
                *lower = link.clamp(middle - factor * (middle - *lower)).max(least).min(*lower);
                *upper = link.clamp(middle + factor * (*upper - middle)).max(*upper);
            }
        }
    }

    fn joint_factor(&self) -> f64 {
        let (level, mut worst) = (self[0].settings().level, HashMap::<usize, (usize, f64)>::new());
        for trial in self.iter().flat_map(|model| model.left_out()) {
            let (count, most) = worst.entry(trial.row).or_default();
            (*count, *most) = (*count + 1, most.max(trial.reach().abs()));
        }
        let scores = sorted(worst.into_values().filter(|own| own.0 >= self.len()).map(|own| own.1));
        let checked = (scores.len() >= rows_needed(level)).then(|| scores[rank(scores.len(), level)]);
        let bonferroni = two_sided_normal(1.0 - (1.0 - level) / self.len() as f64) / two_sided_normal(level);
        checked.filter(|own| own.is_finite() && self.len() > 1).unwrap_or(bonferroni).max(1.0)
    }
}
