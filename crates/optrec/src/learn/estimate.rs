//! A fit with no radius: the likelihood, then the learner, then the way back to the target, and calibration last.

use optrec_core::data::{Domain, Samples};
use optrec_core::function::Function;
use optrec_core::function::formula::{DIRECT_SHARE, Formula, Link, Linked, Reversion};
use optrec_core::numeric::norms::{root_mean_square, spread};
use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::numeric::statistics;
use optrec_core::spec::{Class, Family, Level, Mix, MixMember, Noise, Outliers, Settings, Transform, Trend};
use optrec_core::{Monitor, Result};
use optrec_gp::LeftOut;
use optrec_gp::likelihood::transform::BackTransform;
use optrec_gp::likelihood::{Observations, without};

use super::drift::Drift;
use super::learner::Fit;
use super::{chosen, counts, holdout, range};
use crate::model::{Bounds, Fitted};
use crate::validate::{Aims, Calibrated, Calibration, Validation, calibrate};

/// The rows at which the effect of hidden values is measured.
const PROBES: usize = 1000;
/// Far from the data, bounds are this many times as wide as a normal law for the transformed target gives, since its mean may
/// differ there.
const FAR_WIDTH: f64 = 1.5;

/// Its bounds hold for new rows that are like the old, or like those of the samples' holdout if they have one.
pub fn fit(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    match counts::family(samples, settings)? {
        Family::Gaussian => fit_with_drift(samples, settings, None, monitor),
        family => counts::fit(family, samples, settings, monitor),
    }
}

/// The same for an amount, where the latent fit is a known function plus one that is learned.
pub fn fit_with_drift(
    samples: &Samples,
    settings: &Settings,
    drift: Option<&Drift>,
    monitor: Monitor,
) -> Result<Fitted> {
    fit_for(false, samples, settings, drift, monitor)
}

/// A fold of a holdout has lost its outliers already, and is calibrated on single rows.
pub fn fit_fold(samples: &Samples, settings: &Settings, drift: Option<&Drift>, monitor: Monitor) -> Result<Fitted> {
    fit_for(true, samples, settings, drift, monitor)
}

fn fit_for(
    is_fold: bool,
    samples: &Samples,
    stated: &Settings,
    drift: Option<&Drift>,
    monitor: Monitor,
) -> Result<Fitted> {
    // The noise of a mix is its own, on its own scale.
    let settings = &match (&stated.class, &stated.noise) {
        (Class::Mix(_), Noise::Sd(Level::Number(_))) => Settings { noise: Noise::Auto, ..stated.clone() },
        _ => stated.clone(),
    };
    let whole = chosen::observe(samples, is_fold, settings, monitor)?;
    let observed = drift.map_or_else(|| whole.clone(), |drift| drift.taken_from(&whole));
    let mut latent = chosen::with_outliers(chosen::fit(&observed, settings, monitor)?, &observed, settings, monitor)?;
    let learned = latent.predictor.clone();
    if let Some(drift) = drift {
        latent.predictor = drift.added_to(learned.clone(), samples)?;
    }
    let mix = chosen::mix_of(&latent).filter(|_| settings.is_chosen() && samples.sites().are_points());
    let Response { predictor, link, noise, rmse, slope, direct } =
        response(&latent, mix.as_ref(), &whole, samples, settings, monitor)?;

    // Rows left out singly say little of errors that whole groups share, and the error of a limit is a guess.
    let is_independent = |own: &MixMember| 2.0 * own.amplitude * own.covariance.of_groups().sqrt() <= own.noise;
    let may_vary =
        mix.as_ref().is_some_and(|mix| is_independent(&mix.members[0])) && samples.limits() == 0 && drift.is_none();
    let aims = Aims { rmse, slope, may_vary, has_holdout: samples.holdout().is_some() };
    let Calibration { mut scale, conformal, mut validation } =
        calibrate(&learned, latent.bounds, &observed, aims, settings, monitor)?;

    // The class is the simplest spec that gives this model again.
    let is_stated = matches!(settings.class, Class::Mix(_));
    let policy = if is_stated || !observed.outliers.is_empty() { chosen::policy(settings) } else { Outliers::Keep };
    let is_plain = !is_stated && samples.coded.is_none() && link.is_identity() && observed.outliers.is_empty();
    let class = match (mix, scale.deviation.process()) {
        (Some(mix), Some(process)) if is_plain && scale.heteroscedastic.is_none() && mix.plain().is_some() => {
            process.kernel.class()
        }
        (Some(mix), _) => Class::Mix(Mix { transform: link.transform, outliers: policy, direct, ..mix }),
        (None, _) => latent.class,
    };

    if let Some(drift) = drift {
        scale.deviation = drift.beside(scale.deviation, samples)?;
        validation.rmse = validation.rmse.map(|rmse| rmse.hypot(slope * drift.unseen));
    }
    let (conformal, validation) = match samples.holdout().filter(|_| !is_fold) {
        None => (conformal, validation),
        Some(holdout) => {
            let mut chosen = Settings { class: class.clone(), ..stated.clone() };
            // A direct fit moves no bound, and would double the work.
            if let Class::Mix(mix) = &mut chosen.class {
                mix.direct.clear();
            }
            let settings = if stated.is_chosen() { &chosen } else { stated };
            let refit = |train: &Samples| fit_fold(train, settings, drift, monitor);
            holdout::validate(holdout, samples, &observed.outliers, conformal.margin, stated, monitor, &refit)?
        }
    };
    let mut outliers = Vec::from_iter(observed.outliers.iter().map(|&k| samples.row(k)));
    outliers.sort_unstable();
    let rmse = expected_error(&validation, &predictor, link, scale.imputation.as_ref(), samples, settings);
    let validation = Validation { rmse, ..validation };
    let calibrated = Calibrated { scale, conformal, link, validation, outliers, counts: None };
    let (space, least_norm, solve) = (latent.space, latent.least_norm, latent.solve);
    Ok(Fitted { class, noise, space, least_norm, solve, predictor, bounds: Bounds::Calibrated(calibrated.into()) })
}

/// A latent fit in the target's own units.
struct Response {
    predictor: Function,
    link: Link,
    noise: Noise,
    rmse: Option<f64>,
    /// The typical slope of the link.
    slope: f64,
    /// The members of a direct fit that its large values are drawn towards, if there is one.
    direct: Vec<MixMember>,
}

/// `mix` states the latent fit, if it is one that the default chooses.
fn response(
    latent: &Fit,
    mix: Option<&Mix>,
    observed: &Observations,
    samples: &Samples,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Response> {
    let (errors, transform, is_kept) = (&latent.bounds, observed.transform, chosen::policy(settings) == Outliers::Keep);
    let (usual, outlying) = (observed.placed(&errors.left_out), if is_kept { &errors.outlying[..] } else { &[] });
    let rows = [&usual[..], outlying].concat();
    let BackTransform { link, rmse, slope } = match transform {
        Transform::None => {
            // The error of a slope is in other units, so it counts only if nothing else was measured.
            let is_slope = |row: &LeftOut| samples.sites().mass(row.sample) == 0.0;
            let are_slopes = rows.iter().all(is_slope);
            let counted = rows.iter().filter(|row| are_slopes || !is_slope(row));
            let rmse = root_mean_square(&Vec::from_iter(counted.map(|row| row.error)));
            BackTransform { link: Link::default(), rmse, slope: 1.0 }
        }
        _ => BackTransform::new(transform, samples, &rows, settings.noise == Noise::None),
    };
    let rmse = (!rows.is_empty()).then_some(errors.optimism * rmse);
    let noise = match latent.noise.clone() {
        Noise::Sd(Level::Number(noise)) => Noise::Sd(Level::Number((noise * slope).clamp(1e-150, 1e150))),
        noise => noise,
    };
    let is_free = mix.is_some() && settings.shape.is_free();
    let link = Link { range: is_free.then(|| range::of(samples, transform, &usual)).flatten(), ..link };
    let mut response = Response { predictor: latent.predictor.clone(), link, noise, rmse, slope, direct: Vec::new() };
    if link.is_identity() {
        return Ok(response);
    }

    let is_direct = transform != Transform::None && outlying.is_empty();
    let direct =
        is_direct.then(|| chosen::direct(samples, &observed.outliers, rmse, settings, monitor)).transpose()?.flatten();
    response.direct = direct.as_ref().and_then(chosen::mix_of).map_or(Vec::new(), |mix| mix.members);
    let values = Vec::from_iter(without(0..samples.len(), &observed.outliers).into_iter().map(|k| samples.values()[k]));
    let (domain, mean) = (Domain::new(samples.sites().extent())?, statistics::mean(values.iter().copied()));
    // A trend or a cycle is meant to go on.
    let goes_on = |member: &MixMember| member.trend == Trend::Linear || member.covariance.has_cycles();
    let reverts = transform != Transform::None && mix.is_some_and(|mix| !mix.members.iter().any(goes_on));
    let reversion = reverts.then(|| {
        let (latent, [least, most]) =
            (observed.fitted.values().iter().copied(), statistics::extent(values.iter().copied()));
        let [low, high] = [-FAR_WIDTH, FAR_WIDTH]
            .map(|side| side * two_sided_normal(settings.level))
            .map(|side| link.clamp(transform.undo(statistics::mean(latent.clone()) + side * spread(latent.clone()))));
        Reversion { domain: domain.clone(), mean, ends: [low.min(least), high.max(most)] }
    });
    let (direct, pivot) = (direct.map(|fit| fit.predictor), mean.max(1e-300));
    let linked = Linked { inner: response.predictor, link, direct, share: DIRECT_SHARE, pivot, reversion };
    Ok(Response { predictor: Formula::Linked(linked).on(&domain), ..response })
}

/// The error on rows left out, with two things that they cannot show. One is what the hidden values of censored rows leave
/// open. The other is a shape: they checked the free fit, and where the data go against the shape, the fit that has it
/// misses even the rows that it saw by more.
fn expected_error(
    validation: &Validation,
    fit: &Function,
    link: Link,
    imputation: Option<&Function>,
    samples: &Samples,
    settings: &Settings,
) -> Option<f64> {
    let hidden = imputation.map_or(0.0, |imputation| {
        let points = samples.sites().points().select((0..samples.len()).step_by(samples.len().div_ceil(PROBES)));
        let slopes = fit.values_and_centres(&points).1.into_iter().map(|centre| link.slope(centre));
        root_mean_square(&Vec::from_iter(imputation.values(&points).iter().zip(slopes).map(|(own, slope)| own * slope)))
    });
    let checked = validation.kept.iter().map(|scored| scored.row.sample).filter(|_| !settings.shape.is_free());
    let rows = Vec::from_iter(checked.filter(|&row| samples.reach(row) == 0.0));
    let values = fit.values(&samples.sites().select(rows.iter().copied()));
    let misfits = Vec::from_iter(rows.iter().zip(values).map(|(&row, value)| samples.values()[row] - value));
    validation.rmse.map(|rmse| rmse.hypot(hidden).max(root_mean_square(&misfits)))
}
