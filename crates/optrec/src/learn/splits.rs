//! Calibrates for new groups or later times, by fitting again without them.

use std::collections::BTreeSet;

use optrec_core::data::{Holdout, Samples, Split};
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::quantile::{two_sided_normal, two_sided_student};
use optrec_core::numeric::random;
use optrec_core::spec::{Level, Outliers, Settings};
use optrec_core::{Error, Monitor, Result};
use optrec_gp::process::LeftOut;
use rand::seq::SliceRandom;

use crate::model::{Bounds, Fitted};
use crate::validate::calibration::Scatter;

/// The most rows that a split leaves out.
const MOST_HELD: usize = 500;
/// The most that it fits: where one dense system would hold the samples, and where tiles in a few dimensions do.
const MOST_KEPT: [usize; 2] = [2500, 100_000];
/// Set by judgement, in groups: what a choice on the same groups hides of their squared error.
const CHOICE: f64 = 4.0;

/// The splits of the samples, with no more than so many rows to fit in each.
pub fn thinned(samples: &Samples, most: usize, seed: u64) -> Vec<Split> {
    let mut rng = random::stream(seed, "splits");
    let mut splits = samples.holdout().map_or(Vec::new(), |holdout| holdout.splits(&mut rng));
    for (rows, most) in splits.iter_mut().flat_map(|split| split.iter_mut().zip([most, MOST_HELD])) {
        if rows.len() > most {
            *rows = rows.partial_shuffle(&mut rng, most).0.to_vec();
            rows.sort_unstable();
        }
    }
    splits
}

/// The same fit with bounds that hold the rows of the splits, if the samples have any.
pub fn recalibrated(mut fitted: Fitted, samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    let (Some(holdout), Bounds::Calibrated { calibration, .. }) = (samples.holdout(), &mut fitted.bounds) else {
        return Ok(fitted);
    };
    let is_tiled = samples.len() > 10_000 && samples.sites().dimension() <= 3;
    let splits = thinned(samples, MOST_KEPT[usize::from(is_tiled)], settings.seed);
    if splits.is_empty() {
        return Err(Error::Shape(format!("too few rows can be left out to stand for {}", holdout.in_words())));
    }
    let chosen = Settings { class: fitted.class.clone(), outliers: Some(Outliers::Keep), ..settings.clone() };
    let is_trusted = |&sample: &usize| calibration.discounted.binary_search(&samples.row(sample)).is_err();
    let (mut rows, mut errors) = (Vec::new(), Vec::new());
    for (done, [kept, held]) in splits.iter().enumerate() {
        monitor.report("checking on rows left out", done, Some(splits.len()))?;
        let (kept, held) = (
            samples.part(kept.iter().copied().filter(is_trusted).collect()),
            Vec::from_iter(held.iter().copied().filter(|&k| samples.reach(k) == 0.0)),
        );
        if kept.is_empty() || kept.limits() == kept.len() {
            continue;
        }
        let part = super::estimated(&kept, if settings.is_chosen() { &chosen } else { settings }, monitor)?;
        for (row, scatter, error) in predicted(&part, &kept, samples, &held, settings)? {
            rows.push((row, scatter));
            errors.extend(is_trusted(&row.sample).then_some(error));
        }
    }
    // The rows of a group or of a forecast err together, so they show the size of the errors as only a few rows would.
    let independent = match holdout {
        Holdout::Groups { codes, .. } => BTreeSet::from_iter(codes.iter().map(|code| code.to_bits())).len(),
        Holdout::Forecast { .. } => splits.len().max(2),
        Holdout::Splits(_) => rows.len(),
    };
    let (level, freedom) = (settings.level, independent.saturating_sub(1));
    *calibration = std::mem::take(calibration).checked(&rows, level, freedom);
    let flattery = if settings.is_chosen() && matches!(holdout, Holdout::Groups { .. }) {
        (1.0 + CHOICE / independent as f64).sqrt()
    } else {
        1.0
    };
    let widened =
        |factor: f64| (factor / two_sided_normal(level)).max(1.0) * two_sided_student(level, freedom) * flattery;
    calibration.factor = calibration.factor.map(|factor| if calibration.is_enough { widened(factor) } else { factor });
    calibration.rmse = (!errors.is_empty()).then(|| root_mean_square(&errors));
    Ok(fitted)
}

/// The samples `held`, as `part`, the fit to `kept`, predicts them: each on the scale of its bounds, with its scatter and
/// its error in the target's units.
fn predicted(
    part: &Fitted,
    kept: &Samples,
    samples: &Samples,
    held: &[usize],
    settings: &Settings,
) -> Result<Vec<(LeftOut, Scatter, f64)>> {
    let Bounds::Calibrated { deviation, calibration } = &part.bounds else { return Ok(Vec::new()) };
    let sites = samples.sites().select(held.iter().copied());
    let level = if let Some(&Level::Number(level)) = settings.noise.level() { level } else { 0.0 };
    let levels = Vec::from_iter(held.iter().map(|&k| samples.levels().map_or(level, |levels| levels.values[k])));
    let (values, centres) = part.predictor.values_and_centres(&sites);
    let deviations = deviation.prepare(kept)?.deviations(&sites, Some(&levels))?;
    let rows = calibration.scatters(&sites, &centres, &deviations).into_iter().enumerate().map(|(k, scatter)| {
        let (sample, measured) = (held[k], samples.values()[held[k]]);
        let error = calibration.link.transform.apply(measured) - centres[k];
        (LeftOut { sample, error, deviation: deviations[k] }, scatter, measured - values[k])
    });
    // A row that the others say nothing of gets infinite bounds, and would flatter the finite ones.
    Ok(rows.filter(|(_, scatter, _)| scatter.deviation.is_finite()).collect())
}
