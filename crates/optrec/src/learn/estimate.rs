//! A fit with no radius: the likelihood, then the learner, then the way back to the target, and calibration last.

use optrec_core::data::{Domain, Holdout, Samples};
use optrec_core::function::Function;
use optrec_core::function::formula::{Formula, Link, Linked};
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::spec::{Class, Level, Mix, MixMember, Noise, Outliers, Settings, Transform};
use optrec_core::{Monitor, Result};
use optrec_gp::likelihood::transform::BackTransform;
use optrec_gp::likelihood::{Observations, without};

use super::learner::Fit;
use super::{chosen, holdout};
use crate::model::{Bounds, Fitted};
use crate::validate::{Calibrated, Calibration, Validation, calibrate};

/// The rows at which the effect of hidden values is measured.
const PROBES: usize = 1000;

/// Its bounds hold for new rows that are like the old, or like those of the samples' holdout if they have one.
pub fn fit(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    fit_for(samples.holdout(), samples, settings, monitor)
}

fn fit_for(holdout: Option<&Holdout>, samples: &Samples, stated: &Settings, monitor: Monitor) -> Result<Fitted> {
    // The noise of a mix is its own, on its own scale.
    let settings = &match (&stated.class, &stated.noise) {
        (Class::Mix(_), Noise::Sd(Level::Number(_))) => Settings { noise: Noise::Auto, ..stated.clone() },
        _ => stated.clone(),
    };
    let observed = chosen::observe(samples, settings, monitor)?;
    let latent = chosen::fit(&observed, settings, monitor)?;
    let mix = chosen::mix_of(&latent).filter(|_| settings.is_chosen() && samples.sites().are_points());
    let Response { predictor, link, noise, rmse, direct } = response(&latent, &observed, samples, settings, monitor)?;

    // Rows left out singly say little of errors that whole groups share, and the error of a limit is a guess.
    let is_independent = |own: &MixMember| 2.0 * own.amplitude * own.covariance.of_groups().sqrt() <= own.noise;
    let may_vary = mix.as_ref().is_some_and(|mix| is_independent(&mix.members[0])) && samples.limits() == 0;
    let Calibration { scale, conformal, validation } =
        calibrate(latent.bounds, &latent.predictor, &observed, rmse, may_vary, settings, monitor)?;

    // The class is the simplest spec that gives this model again.
    let is_stated = matches!(settings.class, Class::Mix(_));
    let policy = if is_stated || !observed.outliers.is_empty() { chosen::policy(settings) } else { Outliers::Keep };
    let is_plain = !is_stated && link.transform == Transform::None && policy == Outliers::Keep;
    let class = match (mix, scale.deviation.process()) {
        (Some(mix), Some(process)) if is_plain && scale.heteroscedastic.is_none() && mix.plain().is_some() => {
            process.kernel.class()
        }
        (Some(mix), _) => Class::Mix(Mix { transform: link.transform, outliers: policy, direct, ..mix }),
        (None, _) => latent.class,
    };

    let (conformal, validation) = match holdout {
        None => (conformal, validation),
        Some(holdout) => {
            let chosen = Settings { class: class.clone(), outliers: Some(Outliers::Keep), ..stated.clone() };
            let settings = if stated.is_chosen() { &chosen } else { stated };
            let refit = |train: &Samples| fit_for(None, train, settings, monitor);
            holdout::validate(holdout, samples, &observed.outliers, conformal.margin, stated, monitor, &refit)?
        }
    };
    let mut outliers = Vec::from_iter(observed.outliers.iter().map(|&k| samples.row(k)));
    outliers.sort_unstable();
    let rmse = expected_error(&validation, &predictor, link, scale.imputation.as_ref(), samples, settings);
    let calibrated = Calibrated { scale, conformal, link, validation: Validation { rmse, ..validation }, outliers };
    let (space, least_norm, solve) = (latent.space, latent.least_norm, latent.solve);
    Ok(Fitted { class, noise, space, least_norm, solve, predictor, bounds: Bounds::Calibrated(calibrated.into()) })
}

/// A latent fit in the target's own units.
struct Response {
    predictor: Function,
    link: Link,
    noise: Noise,
    rmse: Option<f64>,
    /// The members of a direct fit that its large values are drawn towards, if there is one.
    direct: Vec<MixMember>,
}

fn response(
    latent: &Fit,
    observed: &Observations,
    samples: &Samples,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Response> {
    let (inner, errors, noise) = (latent.predictor.clone(), &latent.bounds, latent.noise.clone());
    if observed.transform == Transform::None {
        return Ok(Response {
            predictor: inner,
            link: Link::default(),
            noise,
            rmse: errors.rmse(),
            direct: Vec::new(),
        });
    }
    let BackTransform { link, rmse, slope } = BackTransform::new(
        observed.transform,
        samples,
        &observed.placed(&errors.left_out),
        settings.noise == Noise::None,
    );
    let rmse = errors.rmse().map(|_| errors.optimism * rmse);
    let noise = match noise {
        Noise::Sd(Level::Number(noise)) => Noise::Sd(Level::Number((noise * slope).clamp(1e-150, 1e150))),
        noise => noise,
    };
    let direct = chosen::direct(samples, &observed.outliers, rmse, settings, monitor)?;
    let members = direct.as_ref().and_then(chosen::mix_of).map_or(Vec::new(), |mix| mix.members);
    let fitted = without(0..samples.len(), &observed.outliers);
    let pivot = fitted.iter().map(|&k| samples.values()[k] / fitted.len() as f64).sum::<f64>().max(1e-300);
    let linked = Linked { inner, link, direct: direct.map(|fit| fit.predictor), pivot };
    let predictor = Formula::Linked(linked).on(&Domain::new(samples.sites().extent())?);
    Ok(Response { predictor, link, noise, rmse, direct: members })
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
