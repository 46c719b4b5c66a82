//! Calibrates for new groups or later times, by nested cross-validation: each fold is a whole model of its own.

use std::collections::BTreeSet;

use optrec_core::data::{Holdout, Samples};
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::quantile::{two_sided_normal, two_sided_student};
use optrec_core::spec::{Outliers, Settings};
use optrec_core::{Error, Monitor, Result};
use optrec_gp::LeftOut;
use optrec_gp::likelihood::without;

use super::chosen;
use crate::model::Fitted;
use crate::validate::{Conformal, Folds, Scored, Validation};

/// The most rows that a fold fits: where one dense system would hold the samples, and where tiles in a few inputs do.
const MOST_DENSE: usize = 2500;

const MOST_TILED: usize = 100_000;
/// In groups: what a choice on the same groups hides of their squared error.
const OPTIMISM: f64 = 4.0;

/// A row as the model of its fold predicts it.
struct Tested {
    scored: Scored,
    /// Its error in the target's units.
    error: f64,
}

/// The conformal factor that holds the rows of the folds, which `refit` fits without them and without the outliers.
pub fn validate(
    holdout: &Holdout,
    samples: &Samples,
    outliers: &[usize],
    margin: f64,
    settings: &Settings,
    monitor: Monitor,
    refit: &(dyn Fn(&Samples) -> Result<Fitted> + Sync),
) -> Result<(Conformal, Validation)> {
    let is_tiled = samples.len() > 10_000 && samples.sites().dimension() <= 3;
    // Each of ten folds of groups would cost as much as the fit itself, so those take about half of the rows.
    let halved = (samples.len() / 2).clamp(MOST_DENSE / 2, MOST_DENSE);
    let dense = if let Holdout::Groups { .. } = holdout { halved } else { MOST_DENSE };
    let folds = Folds::of_holdout(holdout, if is_tiled { MOST_TILED } else { dense }, settings.seed);
    if folds.0.is_empty() {
        return Err(Error::Shape(format!("too few rows can be left out to stand for {}", holdout.in_words())));
    }
    let tested = folds.map(monitor, |fold| {
        let train = samples.part(without(fold.train.iter().copied(), outliers));
        let test = Vec::from_iter(fold.test.iter().copied().filter(|&k| samples.reach(k) == 0.0));
        if train.limits() == train.len() { Ok(Vec::new()) } else { predicted(&refit(&train)?, &train, samples, &test) }
    })?;
    let rows = Vec::from_iter(tested.iter().flatten().map(|row| row.scored));
    let is_kept = chosen::policy(settings) == Outliers::Keep;
    let trusted =
        tested.iter().flatten().filter(|row| is_kept || outliers.binary_search(&row.scored.row.sample).is_err());
    let errors = Vec::from_iter(trusted.map(|row| row.error));

    // The rows of a group or of a forecast err together, so they show the size of the errors as only a few rows would.
    let independent = match holdout {
        Holdout::Groups { codes, .. } => BTreeSet::from_iter(codes.iter().map(|code| code.to_bits())).len(),
        Holdout::Forecast { .. } => folds.0.len().max(2),
        Holdout::Splits(_) => rows.len(),
    };
    let (level, freedom) = (settings.level, independent.saturating_sub(1));
    let is_flattered = settings.is_chosen() && matches!(holdout, Holdout::Groups { .. });
    let optimism = if is_flattered { (1.0 + OPTIMISM / independent as f64).sqrt() } else { 1.0 };
    let widened =
        |factor: f64| (factor / two_sided_normal(level)).max(1.0) * two_sided_student(level, freedom) * optimism;
    let conformal = Conformal::new(&rows, level, freedom, margin);
    let factor = conformal.factor.map(|factor| if conformal.is_enough { widened(factor) } else { factor });
    let rmse = (!errors.is_empty()).then(|| root_mean_square(&errors));
    Ok((Conformal { factor, ..conformal }, Validation::new(&rows, rmse)))
}

/// The samples in the places `test`, as `fitted`, the model of `train`, predicts them.
fn predicted(fitted: &Fitted, train: &Samples, samples: &Samples, test: &[usize]) -> Result<Vec<Tested>> {
    let Some(calibrated) = fitted.bounds.calibrated() else { return Ok(Vec::new()) };
    let sites = samples.sites().select(test.iter().copied());
    let levels = Vec::from_iter(test.iter().map(|&k| samples.levels().map_or(0.0, |levels| levels.values[k])));
    let (values, centres) = fitted.predictor.values_and_centres(&sites);
    let intervals = calibrated.prepare(train)?;
    let deviations = intervals.deviations.at(&sites, Some(&levels))?;
    let rows = intervals.scatters(&sites, &centres, &deviations).into_iter().enumerate().map(|(k, scatter)| {
        let (sample, measured) = (test[k], samples.values()[test[k]]);
        let row =
            LeftOut { sample, error: calibrated.link.transform.apply(measured) - centres[k], deviation: deviations[k] };
        Tested { scored: Scored { row, scatter }, error: measured - values[k] }
    });
    // A row that the others say nothing of gets infinite bounds, and would flatter the finite ones.
    Ok(rows.filter(|row| row.scored.scatter.deviation.is_finite()).collect())
}

/// The refusal of a holdout for proved bounds.
pub fn under_a_radius() -> Error {
    Error::Setting(
        "proved bounds hold for any new rows and leave none out, so they take no group, forecast or splits".into(),
    )
}
