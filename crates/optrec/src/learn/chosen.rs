//! What the default chooses besides its kernels: the likelihood, and a direct fit beside one to a transformed target.
//! See `docs/reference/default-fit.md`.

use std::collections::HashMap;

use optrec_core::data::{Domain, Samples};
use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::function::formula::{Formula, frequency_weight};
use optrec_core::numeric::statistics::extent;
use optrec_core::spec::{Class, Matern, Mix, Noise, Outliers, Settings, Smoothness, Transform};
use optrec_core::text::Digits;
use optrec_core::{Monitor, Result};
use optrec_gp::likelihood::{Observations, contaminated, transform, without};

use super::job::Job;
use super::kernel::{GaussianProcess, MOST_SITES_TO_RETUNE};
use super::latent;
use super::learner::{Fit, Learner};
use super::support::refuse_row;

/// A direct fit is made of no more rows than this, and kept unless its error is so many times that on the transform's scale.
const MOST_DIRECT: usize = 3000;
const WORST_DIRECT: f64 = 1.4;

fn stated_mix(settings: &Settings) -> Option<&Mix> {
    if let Class::Mix(mix) = &settings.class { Some(mix) } else { None }
}

/// What is done with outliers.
pub fn policy(settings: &Settings) -> Outliers {
    settings.outliers.or(stated_mix(settings).map(|mix| mix.outliers)).unwrap_or(Outliers::Keep)
}

/// The samples under the likelihood that suits them. Outliers can hide which transform is the best, and a transform which
/// rows are outliers, so those are sought both before and after it is chosen, unless the samples are known to be clean.
pub fn observe(samples: &Samples, is_clean: bool, settings: &Settings, monitor: Monitor) -> Result<Observations> {
    let (stated, policy) = (stated_mix(settings).map(|mix| mix.transform).or(settings.transform), policy(settings));
    if !settings.is_chosen() || !samples.sites().are_points() {
        if stated.unwrap_or_default() != Transform::None || policy == Outliers::Downweight {
            refuse!("means and slopes take no transform, and none of them is discounted: those need plain values");
        }
        return latent::observe(samples, Transform::None, &[], settings, monitor);
    }
    let (seed, measured) = (settings.seed, Vec::from_iter((0..samples.len()).filter(|&k| samples.reach(k) == 0.0)));
    let find = |samples: &Samples, rows: &[usize]| match settings.noise {
        Noise::None | Noise::Max(_) => Ok(Vec::new()),
        _ if is_clean => Ok(Vec::new()),
        _ => contaminated::find(samples, rows, policy, seed, monitor),
    };
    let mut outliers = find(samples, &measured)?;
    // A transform must take every row that is kept.
    let dropped = if policy == Outliers::Keep { &[] } else { &outliers[..] };
    let has_own_units = !settings.shape.is_free()
        || samples.schema().kind().is_some()
        || !matches!(settings.noise, Noise::Auto | Noise::None);
    let transform = match stated {
        Some(stated) => check(samples, stated, dropped)?,
        None if has_own_units => Transform::None,
        None => {
            let least = extent(without(0..samples.len(), dropped).into_iter().map(|k| samples.values()[k]))[0];
            transform::choose(samples, &without(0..samples.len(), &outliers), least, seed, monitor)?
        }
    };
    if transform != Transform::None {
        outliers.retain(|&k| !transform.takes(samples.values()[k]));
        let (scaled, others) =
            (samples.mapped(|value| transform.apply(value)), without(measured.into_iter(), &outliers));
        outliers.extend(find(&scaled, &others)?);
        outliers.sort_unstable();
    }
    latent::observe(samples, transform, &outliers, settings, monitor)
}

/// Refuses a stated transform that does not take the target of some row that is no outlier.
fn check(samples: &Samples, transform: Transform, outliers: &[usize]) -> Result<Transform> {
    let refused = (0..samples.len()).filter(|&k| !transform.takes(samples.values()[k]));
    let reason = match transform {
        Transform::Log => "has no logarithm: the transform sqrt takes zeros, and none takes any number",
        _ => "is negative, so it has no square root: choose the transform none",
    };
    refuse_row(samples, without(refused, outliers).into_iter(), reason).map(|()| transform)
}

/// A fit of Gaussian processes as the mix that states it.
pub fn mix_of(fit: &Fit) -> Option<Mix> {
    let Class::Mix(mix) = &fit.class else { return Some(Mix::of(vec![fit.bounds.deviation.process()?.member()])) };
    Some(mix.clone())
}

fn fit_mix(observed: &Observations, mix: Mix, settings: &Settings, monitor: Monitor) -> Result<Fit> {
    latent::fit(observed, &Settings { class: Class::Mix(mix), ..settings.clone() }, monitor)
}

/// The latent fit. The way back from a transform rests on the errors of rows left out, so those must be ones that the
/// model's spec gives again. A plain kernel that was tuned again for each fold is therefore fitted as the mix that states it.
pub fn fit(observed: &Observations, settings: &Settings, monitor: Monitor) -> Result<Fit> {
    let fit = latent::fit(observed, settings, monitor)?;
    let is_few = || observed.all.sites().runs().nth(MOST_SITES_TO_RETUNE).is_none();
    let is_restated = observed.transform != Transform::None && matches!(fit.class, Class::Matern(_)) && is_few();
    let Some(mix) = mix_of(&fit).filter(|_| is_restated) else { return Ok(fit) };
    let stated = fit_mix(observed, mix.clone(), settings, monitor)?;
    let ratio = fit.bounds.rmse().zip(stated.bounds.rmse()).map_or(1.0, |(honest, flattered)| honest / flattered);
    let optimism = if ratio > 1.0 { Digits::near(ratio.min(10.0)).value() } else { 1.0 };
    let mut bounds = stated.bounds;
    bounds.optimism = optimism;
    Ok(Fit { class: Class::Mix(Mix { optimism, ..mix }), bounds, ..stated })
}

/// The fit to the target itself that goes with one on a transform's scale, whose error is `rmse`. Where the transform was
/// chosen, so is this, and it is dropped if it is poor beside the other. Otherwise it is the one that a mix states.
pub fn direct(
    samples: &Samples,
    outliers: &[usize],
    rmse: Option<f64>,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Option<Fit>> {
    let observed = || latent::observe(samples, Transform::None, outliers, settings, monitor);
    if let Some(mix) = stated_mix(settings).filter(|mix| !mix.direct.is_empty()) {
        return fit_mix(&observed()?, Mix::of(mix.direct.clone()), settings, monitor).map(Some);
    }
    if !settings.is_default() || settings.transform.is_some() || samples.len() > MOST_DIRECT || samples.limits() > 0 {
        return Ok(None);
    }
    let is_fair = |fit: &Fit| fit.bounds.rmse().zip(rmse).is_some_and(|(own, other)| own < WORST_DIRECT * other);
    Ok(Some(GaussianProcess.fit(&Job::new(&observed()?.fitted, settings, monitor)?)?).filter(is_fair))
}

/// The fit to the other rows, with the outliers accounted for: in its errors, and unless they are left out, in its function.
///
/// Data cannot tell a mistake from an event. So a few outliers get spikes, which leave the fit elsewhere as it is. Frequent ones
/// of one sign will recur, and a process that is fitted to their excess over all the rows adds them to the mean.
pub fn with_outliers(fit: Fit, observed: &Observations, settings: &Settings, monitor: Monitor) -> Result<Fit> {
    if observed.outliers.is_empty() {
        return Ok(fit);
    }
    let (mut predictor, mut bounds, all) = (fit.predictor, fit.bounds, &observed.all);
    let mut excesses = observed.excesses(&predictor);
    if policy(settings) == Outliers::Keep && settings.shape.is_free() {
        let (weight, mut parts) = (frequency_weight(excesses.iter().copied()), vec![predictor]);
        if weight < 1.0 {
            let heights = Vec::from_iter(excesses.iter().map(|excess| (1.0 - weight) * excess));
            bounds.spikes = Some(Function::Kernel(observed.spikes(&heights, settings.seed, monitor)?));
        }
        if weight > 0.0 {
            let mut values = vec![0.0; all.len()];
            observed.outliers.iter().zip(&excesses).for_each(|(&row, excess)| values[row] = weight * excess);
            let class = Class::Matern(Matern { nu: Some(Smoothness::ThreeHalves), ..Matern::default() });
            let own = Settings { class, seed: settings.seed, ..Settings::default() };
            let events = Samples { levels: None, ..all.with_values(values) };
            let Fit { predictor: rate, bounds: own, .. } =
                latent::fit(&Observations::gaussian(&events), &own, monitor)?;
            // Its value at a row is the one without that row, wherever it has left that out.
            let unseen = HashMap::<_, _>::from_iter(
                own.left_out.iter().map(|row| (row.sample, events.values()[row.sample] - row.error)),
            );
            let rows =
                bounds.left_out.iter().map(|row| observed.place(row.sample)).chain(observed.outliers.iter().copied());
            let rows = Vec::from_iter(rows);
            let values = rows.iter().zip(rate.values(&all.sites().select(rows.iter().copied())));
            let errors = bounds.left_out.iter_mut().map(|row| &mut row.error).chain(&mut excesses);
            errors.zip(values).for_each(|(error, (row, seen))| *error -= unseen.get(row).unwrap_or(&seen));
            parts.push(rate);
        }
        parts.extend(bounds.spikes.clone());
        predictor = Formula::Sum(parts).on(&Domain::new(all.sites().extent())?);
    }
    bounds.outlying = observed.outlying(&excesses, &bounds.left_out);
    Ok(Fit { predictor, bounds, ..fit })
}
