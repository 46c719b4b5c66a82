//! Rows that give only a limit, such as `<50`, where there is no radius.
//!
//! Each is replaced by what a Gaussian process expects of it: by its mean for the fit, and by a random draw for the bounds.
//! Those are then widened by how far other draws would move the fit. With a radius, see `far_ends`.

use std::borrow::Cow;

use optrec_core::Result;
use optrec_core::data::Samples;
use optrec_core::function::Function;
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::random;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Class, Noise, Settings, Smoothness, Trend, ValueRange};
use optrec_gp::FEW_SITES;
use optrec_gp::censored::{Censored, Hidden, Imputed};
use optrec_gp::dense::System;
use optrec_gp::local::Survey;
use optrec_gp::pooled::Pooled;
use optrec_prove::evidence::{Law, allowed_ranges, stated_levels};

use super::{Job, kernel, refuse_row};
use crate::model::{Bounds, Fitted};
use crate::validate::regress::smooth;

/// Rounds of estimating the process and drawing the values, and the most sites that it is estimated from.
const ROUNDS: usize = 3;
const MOST_SITES: usize = 1000;

/// Why rows that are limits cannot be used under these settings, if they cannot.
pub fn refusal(settings: &Settings) -> Option<&'static str> {
    match (&settings.noise, settings.loss) {
        _ if !settings.is_proved() => None,
        (Noise::None | Noise::Max(_), None) => None,
        (_, None) => Some("is a limit of detection, which proved bounds take only with the noise none or max:L"),
        _ => Some("is a limit of detection, which has no misfit for a stated loss to weigh"),
    }
}

/// The fit that knows nothing of any shape but the range of the hidden values.
pub fn fit(job: &Job) -> Result<Fitted> {
    let Job { samples, settings, monitor, .. } = *job;
    let (rows, measured): (Vec<_>, Vec<_>) = (0..samples.len()).partition(|&index| samples.reach(index) != 0.0);
    let alone = rows.iter().copied().filter(|_| measured.is_empty());
    refuse_row(samples, alone, "is a limit of detection, as all rows are: with no radius some must be measured")?;
    let hidden = Vec::from_iter(rows.iter().map(|&row| {
        // Under noise, a measurement can leave the function's range.
        let range = settings.shape.range.filter(|_| settings.noise == Noise::None && samples.sites().mass(row) == 1.0);
        let (limit, ValueRange(low, high)) = (samples.values()[row], range.unwrap_or(ValueRange::ALL));
        Hidden {
            row,
            limit,
            range: if samples.reach(row) < 0.0 { [low.min(limit), limit] } else { [limit, high.max(limit)] },
        }
    }));
    let (pooled, values) = (Pooled::new(samples), samples.values());
    let variances = Vec::from_iter((0..samples.len()).map(|row| pooled.row_variance(samples, row)));
    let fit = |values: Vec<f64>, settings: &Settings| {
        super::shapeless(&Job::new(&samples.with_values(agreeing(job, values)), settings, monitor)?)
    };
    let round = |round: usize, drawn: Vec<f64>| {
        monitor.report("estimating rows under a limit", round, Some(ROUNDS))?;
        let data = Pooled::new(&samples.with_values(drawn));
        let some = data.select(&random::shuffled(data.len(), settings.seed, "limits")[..data.len().min(MOST_SITES)]);
        // A kernel that is rougher than the data would put the hidden values too far beyond their limits.
        let process = kernel::likeliest(job, &Class::Auto, some)?;
        let censored =
            Censored { process: &process, sites: samples.sites(), values, variances: &variances, hidden: &hidden };
        censored.impute(settings.seed).map(|imputed| (imputed, process.kernel.lengths.clone()))
    };
    let (Imputed { means, drawn, doubts }, lengths) =
        (1..ROUNDS).try_fold(round(0, values.to_vec())?, |(imputed, _), next| round(next, imputed.drawn))?;
    let mut by_draw = fit(drawn, settings)?;
    if let Bounds::Calibrated { calibration, .. } = &mut by_draw.bounds {
        calibration.doubt = through(job, &doubts, lengths)?.map(Box::new);
    }
    let class = if let Class::Mix(_) = by_draw.class { &by_draw.class } else { &settings.class };
    let by_mean = fit(means, &Settings { class: class.clone(), ..settings.clone() })?;
    Ok(Fitted { predictor: by_mean.predictor, least_norm: None, solve: None, ..by_draw })
}

/// The values, with those that stand for limits moved as near to the others at their site as bounded noise requires.
fn agreeing(Job { samples, settings, evidence, .. }: &Job, mut values: Vec<f64>) -> Vec<f64> {
    let (ranges, levels) = (allowed_ranges(samples, &settings.noise), stated_levels(samples, &settings.noise));
    let is_bounded = evidence.as_ref().is_some_and(|evidence| evidence.law != Law::Gaussian);
    for run in samples.sites().runs().filter(|run| is_bounded && run.len() > 1) {
        let common = Enclosure::common(&ranges[run.clone()]);
        let centre = values[run.start].max(common.low).min(common.high);
        for row in run.filter(|&row| samples.reach(row) != 0.0) {
            values[row] = values[row].clamp(centre - levels[row], centre + levels[row]);
        }
    }
    values
}

/// A function through a number for each row that is a value or a mean. The roughest kernel overshoots them least.
fn through(job: &Job, numbers: &[f64], lengths: Vec<f64>) -> Result<Option<Function>> {
    let sites = job.samples.sites();
    let rows = Vec::from_iter((0..sites.len()).filter(|&row| sites.mass(row) == 1.0));
    if rows.is_empty() {
        return Ok(None);
    }
    let points = sites.points().select(rows.iter().copied());
    let data = Pooled::new(&Samples::new(points, Vec::from_iter(rows.iter().map(|&row| numbers[row])))?);
    let kernel = Kernel::new(Profile::Matern(Smoothness::Half), lengths, Trend::Constant);
    Ok(Some(match data.len() {
        ..=FEW_SITES => Function::Kernel(System::new(&kernel, &data.sites, |_| 0.0)?.fit(&data.means())),
        _ => smooth(&Survey::new(Cow::Owned(data), kernel.rates()), &kernel, 0.0, job.settings.seed, job.monitor)?,
    }))
}

/// Adds to the error to expect what the hidden values leave open, in the target's units.
pub fn allow_for_doubt(fitted: &mut Fitted, samples: &Samples) {
    let Bounds::Calibrated { calibration, .. } = &mut fitted.bounds else { return };
    let Some(doubt) = &calibration.doubt else { return };
    let rows = (0..samples.len()).step_by(samples.len().div_ceil(MOST_SITES));
    let points = samples.sites().points().select(rows);
    let centres = fitted.predictor.values_and_centres(&points).1;
    let errors =
        doubt.values(&points).into_iter().zip(centres).map(|(doubt, centre)| doubt * calibration.link.slope(centre));
    let more = root_mean_square(&Vec::from_iter(errors));
    calibration.rmse = calibration.rmse.map(|rmse| rmse.hypot(more));
}
