//! The fit of the latent function: rows become pseudo-observations under a likelihood, and a learner fits those.

use optrec_core::data::Samples;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Class, Noise, Settings, Transform, ValueRange};
use optrec_core::{Monitor, Result};
use optrec_gp::likelihood::censored::Censored;
use optrec_gp::likelihood::contaminated::Contaminated;
use optrec_gp::likelihood::{Imputed, Likelihood, Observations};
use optrec_prove::evidence::{Law, allowed_ranges, stated_levels};

use super::job::Job;
use super::learner::Fit;
use super::support::refuse_row;
use super::{kernel, plan, shape};

/// The samples on a transform's scale, without some outliers, and with values for any that are censored.
pub fn observe(
    samples: &Samples,
    transform: Transform,
    outliers: &[usize],
    settings: &Settings,
    monitor: Monitor,
) -> Result<Observations> {
    let observed = Contaminated(outliers).observe(transform.observe(Observations::gaussian(samples))?)?;
    let samples = observed.fitted.clone();
    if samples.limits() == 0 {
        return Ok(observed);
    }
    let job = Job::new(&samples, settings, monitor)?;
    let alone = (0..samples.len()).filter(|_| samples.limits() == samples.len());
    refuse_row(&samples, alone, "is a limit of detection, as all rows are: with no radius some must be measured")?;
    let censored = Censored {
        // A kernel that is rougher than the data would put the hidden values too far beyond their limits.
        tune: &|data| kernel::likeliest(&job, &Class::Auto, &data),
        // Under noise, a measurement can leave the function's range.
        range: settings.shape.range.filter(|_| settings.noise == Noise::None).unwrap_or(ValueRange::ALL),
        seed: settings.seed,
        monitor,
    };
    let mut observed = censored.observe(observed)?;
    for imputed in observed.imputed.iter_mut().flat_map(|Imputed { means, drawn, .. }| [means, drawn]) {
        *imputed = imputed.with_values(agreeing(&job, imputed.values().to_vec()));
    }
    Ok(observed)
}

/// The fit to some observations, in any shape that is stated.
pub fn fit(observed: &Observations, settings: &Settings, monitor: Monitor) -> Result<Fit> {
    let learn = |samples: &Samples, settings: &Settings| {
        let job = Job::new(samples, settings, monitor)?;
        plan::learner(&job)?.fit(&job)
    };
    let free = || {
        let fit = learn(observed.validated(), settings)?;
        let Some(Imputed { means, .. }) = &observed.imputed else { return Ok(fit) };
        let class = if let Class::Mix(_) = fit.class { &fit.class } else { &settings.class };
        let predictor = learn(means, &Settings { class: class.clone(), ..settings.clone() })?.predictor;
        Ok(Fit { predictor, least_norm: None, solve: None, ..fit })
    };
    match settings.shape.constraints(observed.fitted.schema())? {
        constraints if constraints.is_free() => free(),
        constraints => shape::fit(&Job::new(&observed.fitted, settings, monitor)?, constraints, free),
    }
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
