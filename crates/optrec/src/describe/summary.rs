//! The facts about a model. `words` puts them in sentences.

use std::cmp::Ordering;

use optrec_core::data::{Domain, Holdout};
use optrec_core::spec::{Class, Family, Noise, Settings, Space, Transform, ValueRange};
use optrec_dense::serially;
use optrec_prove::ball::Ball;
use optrec_prove::penalty::Solve;
use optrec_prove::variation::Exactness;
use serde::Serialize;

use super::Reading;
use crate::model::{Basis, Bounds, Interval, Model, Models, PerTarget, Stored};

/// What was read, what was assumed, and what the bounds promise. It prints as plain sentences.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// What was read.
    #[serde(flatten)]
    pub reading: Reading,
    /// The class, with every key filled in.
    pub class: Class,
    /// The noise, as stated or estimated.
    pub noise: Noise,
    /// The space that the fitted function lies in.
    pub space: Space,
    /// Whether the rows were too many for one system, so that each bound rests on those around its query.
    pub is_local: bool,
    /// How its discrete problem was solved, unless that had a closed form.
    pub solve: Option<Solve>,
    /// The region of interest.
    pub domain: Option<Domain>,
    /// The bound on the norm, as a number.
    pub radius: Option<f64>,
    /// A proved lower bound on the norm of any function that fits. It needs a stated class and noise.
    pub least_norm: Option<f64>,
    /// The norm of a function that was found to fit, within the solver's tolerance.
    pub least_norm_upper: Option<f64>,
    /// Whether [`Model::holds_to`] can say up to which radius a verdict is proved.
    #[serde(skip)]
    pub has_holds_to: bool,
    /// How near the proved bounds of the variation class are to the narrowest that hold.
    pub exactness: Option<Exactness>,
    /// What the bounds promise.
    pub basis: Basis,
    /// What the bounds are for.
    pub interval: Interval,
    /// The probability of bounds that are not guaranteed.
    pub level: f64,
    /// The root mean square error on rows that were each predicted without them.
    pub expected_error: Option<f64>,
    /// The same between the levels, stations or lines of the data, if they have any and it is larger there.
    pub expected_error_between: Option<f64>,
    /// How many rows were predicted in that way.
    pub rows_checked: usize,
    /// What those rows stand for, if not for rows like these.
    pub checked_on: Option<String>,
    /// How far rounding keeps a kernel fit with no radius and no transform from exact data, if that is more than a trace.
    pub largest_miss: Option<f64>,
    /// Rows with gross errors, counted from 1. They are left out of the fit only under `auto` and `downweight`.
    pub outliers: Vec<usize>,
    /// The scale that the target was fitted on.
    pub transform: Transform,
    /// The law of the target about its mean.
    pub family: Family,
    /// The column of each count's exposure, or of its number of trials.
    pub exposure: Option<String>,
    /// For counts, the standard deviation of a row's own error on the scale of the link: 0 if they scatter only as their law does.
    pub overdispersion: Option<f64>,

    /// The other targets whose fits this one takes from.
    pub informed_by: Vec<String>,
    /// The number of modes that it shares with the other points of its curve or field.
    pub modes: Option<usize>,
    /// The range that the target was found never to leave, as a count, a share or a capped reading does not.
    pub range: Option<ValueRange>,
    /// Whether the size of the errors was found to vary with the site or the value.
    pub is_uneven: bool,
    /// Whether the bounds reach further on one side than on the other.
    pub is_skewed: bool,
    /// For a model that was chosen, each input's share in how the fit varies, in the order of `input_types`.
    pub importance: Option<Vec<f64>>,
    /// The settings as they were given.
    pub stated: Settings,
}

impl Model {
    /// The facts about this model.
    pub fn summary(&self) -> Summary {
        let brief = self.brief_summary();
        // No lock is held during the work, since a process that forks then would inherit it and never see it released.
        let find = || (self.settings().is_chosen() && brief.modes.is_none()).then(|| self.importance())?;
        let importance = self.importance.get().cloned().unwrap_or_else(|| serially(find));
        _ = self.importance.set(importance.clone());
        Summary { importance, ..brief }
    }

    /// The same without the importance of the inputs, which alone takes any work.
    pub fn brief_summary(&self) -> Summary {
        let Stored { samples, settings, features, fitted } = &self.stored;
        let radius = if let Bounds::Proved { radius, .. } = fitted.bounds { Some(radius) } else { None };
        let calibrated = fitted.bounds.calibrated();
        let transform = calibrated.map_or(Transform::None, |calibrated| calibrated.link.transform);
        let varying = calibrated.and_then(|calibrated| calibrated.scale.heteroscedastic.as_ref());
        let modes = fitted.predictor.modes().map(|own| own.modes.len());
        Summary {
            reading: Reading::of(samples, features.as_ref()),
            class: fitted.class.clone(),
            noise: fitted.noise.clone(),
            space: fitted.space.clone(),
            is_local: fitted.bounds.is_local(),
            solve: fitted.solve,
            domain: settings.domain.clone(),
            radius,
            least_norm: fitted.least_norm.map(|least| least.lower),
            least_norm_upper: fitted.least_norm.and_then(|least| least.upper),
            has_holds_to: self.has_holds_to(),
            exactness: match &fitted.bounds {
                Bounds::Proved { ball: Ball::Variation(ball), .. } => Some(ball.exactness),
                _ => None,
            },
            basis: self.basis(self.default_interval()),
            interval: self.default_interval(),
            level: settings.level,
            expected_error: calibrated.and_then(|calibrated| calibrated.validation.rmse),
            expected_error_between: calibrated.and_then(|calibrated| calibrated.validation.rmse_between),
            range: calibrated.and_then(|calibrated| calibrated.link.range),
            largest_miss: calibrated
                .map(|calibrated| calibrated.conformal.margin)
                .filter(|&miss| miss > 0.0 && transform == Transform::None),
            rows_checked: calibrated.map_or(0, |calibrated| calibrated.validation.count),
            checked_on: samples.holdout().map(Holdout::in_words),
            outliers: calibrated.map_or(Vec::new(), |calibrated| calibrated.outliers.clone()),
            transform,
            family: self.family(),
            exposure: samples.schema().exposure.clone(),

            overdispersion: self.counts().map(|own| own.dispersion),
            informed_by: calibrated
                .and_then(|own| own.scale.deviation.combined())
                .map_or(Vec::new(), |own| own.sources.clone()),
            modes,
            is_uneven: varying.is_some_and(|varying| varying.log_size.is_some()),
            is_skewed: transform != Transform::None || varying.is_some_and(|varying| varying.skew != 0.0),
            importance: None,
            stated: settings.clone(),
        }
    }
}

impl Models {
    /// The facts about each model.
    pub fn summary(&self) -> PerTarget<Summary> {
        PerTarget(self.iter().map(Model::summary).collect())
    }

    /// Their summaries in words. The points of a curve share one, which is that of the point with the largest error.
    pub fn in_words(&self, summaries: &PerTarget<Summary>) -> String {
        let worst = summaries
            .0
            .iter()
            .max_by(|a, b| a.expected_error.partial_cmp(&b.expected_error).unwrap_or(Ordering::Equal));
        match self.modes().zip(worst) {
            Some((_, worst)) => {
                format!(
                    "The {} targets were fitted as one curve or field. This is the one with the largest error.\n\n{worst}",
                    self.len()
                )
            }
            None => summaries.to_string(),
        }
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Model").field(&self.summary()).finish()
    }
}
