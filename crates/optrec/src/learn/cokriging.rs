//! Recursive co-kriging (Kennedy and O'Hagan, 2000; Le Gratiet and Garnier, 2014): a target is a multiple of the fit to another, which
//! was measured at more places, plus a function of its own. See `docs/reference/default-fit.md`.

use optrec_core::data::{Samples, Sites};
use optrec_core::numeric::norms::{root_mean_square, spread};
use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::numeric::simd::dot;
use optrec_core::numeric::statistics::mean;
use optrec_core::spec::{Settings, Smoothness, Transform};
use optrec_core::{Error, Monitor, Result};
use optrec_gp::Pooled;
use optrec_gp::dense::Dense;
use optrec_gp::tune::{pilot, tune_matern};

use super::drift::{Drift, Source};
use super::features::Coding;
use super::{estimate, support};
use crate::model::{Fitted, Model, Query};

/// A source has at least this share as many other sites as the target has. With the same sites it would add next to nothing.
const FURTHER_SITES: f64 = 0.1;
/// The sites that show a slope, the standard errors that it needs, and the most sources.
const FEWEST_SITES: usize = 5;
const SIGNIFICANCE: f64 = 3.5;
const MOST_SOURCES: usize = 3;
/// The share of the error on rows left out that the sources must save.
const LEAST_GAIN: f64 = 0.02;
/// Or else that error may grow so many times, if the bounds at so many of the first source's sites shrink to this share.
const MOST_LOSS: f64 = 1.25;
const PROBES: usize = 200;
const NARROWER: f64 = 0.5;

/// Under a holdout, a source would have seen the groups or the times that each fold leaves out.
fn is_open(model: &Model) -> bool {
    let (samples, settings) = (model.samples(), model.settings());
    settings.is_default()
        && settings.shape.is_free()
        && model.counts().is_none()
        && samples.holdout().is_none()
        && samples.sites().are_points()
        && samples.schema().period.is_none()
}

/// The share of a model's sites at which another was measured too, if that one can inform it.
fn overlap(model: &Model, other: &Model) -> Option<f64> {
    let (own, its) = (model.samples(), other.samples());
    if own.sites() == its.sites() || !is_open(other) || own.schema().inputs() != its.schema().inputs() {
        return None;
    }
    let count = own.sites().runs().count();
    let shared = own.sites().runs().filter(|run| its.sites().find_sorted(own.sites().get(run.start)).is_some()).count();
    let further = its.sites().runs().count() - shared;
    (count >= FEWEST_SITES && further as f64 >= FURTHER_SITES * count as f64).then_some(shared as f64 / count as f64)
}

/// A better fit of one target than that of `model`, if the fits of the others give one.
pub fn improved(model: &Model, all: &[Model], monitor: Monitor) -> Result<Option<Model>> {
    let mut others = Vec::from_iter(all.iter().filter_map(|other| Some((other, overlap(model, other)?))));
    let alone = model.calibrated().filter(|_| is_open(model) && model.samples().limits() == 0 && !others.is_empty());
    let Some((alone, rmse)) = alone.and_then(|own| Some((own, own.validation.rmse?))) else { return Ok(None) };
    let coding =
        model.features().map(|_| Coding::new(model.samples(), model.settings(), monitor)).transpose()?.flatten();
    let (samples, settings) =
        coding.as_ref().map_or((model.samples(), model.settings()), |own| (&own.samples, &own.settings));
    let transform = if samples.values().iter().all(|&own| alone.link.transform.takes(own)) {
        alone.link.transform
    } else {
        Transform::None
    };
    let (seed, latent) = (settings.seed, samples.mapped(|value| transform.apply(value)));
    let some = pilot(&latent, &Vec::from_iter(0..latent.len()), seed);
    let places = std::collections::HashMap::<_, _>::from_iter(
        (0..samples.len()).map(|index| (model.samples().row(index), index)),
    );
    let queries = model.samples().queries((0..some.len()).map(|index| places[&some.row(index)]));

    let (mut drift, mut further) = (Drift::default(), queries.clone());
    while drift.sources.len() < MOST_SOURCES {
        let (left, mut best) = (drift.left_of(&some), None::<(f64, usize)>);
        for (place, (other, _)) in others.iter().enumerate() {
            let scale = scale_of(other, transform);
            let column = Vec::from_iter(other.values(&queries)?.into_iter().map(|value| scale.apply(value)));
            let significance = slope(&left, &column, seed, monitor)?[1];
            best =
                if significance > best.map_or(SIGNIFICANCE, |own| own.0) { Some((significance, place)) } else { best };
        }
        let Some((other, shared)) = best.map(|own| others.swap_remove(own.1)) else { break };
        let (its, fitted) = in_coordinates(other, model, samples, scale_of(other, transform), monitor)?;
        let (function, Some(calibrated)) =
            (fitted.predictor.free().unwrap_or(&fitted.predictor), fitted.bounds.calibrated())
        else {
            continue;
        };
        let [slope, _] = slope(&left, &function.values(left.sites()), seed, monitor)?;
        let (Some(function), [deviation]) = (function.clone().times(slope), calibrated.scale.deviation.krigings())
        else {
            continue;
        };
        let error = root_mean_square(&Vec::from_iter(calibrated.validation.kept.iter().map(|own| own.row.error)));
        let unseen = error * (shared * (1.0 - (deviation.process.noise() / error).powi(2)).max(0.0)).sqrt();
        let factor = slope.abs() / calibrated.conformal.per_width() / two_sided_normal(settings.level);
        if drift.sources.is_empty() {
            further =
                other.samples().queries((0..other.samples().len()).step_by(other.samples().len().div_ceil(PROBES)));
        }
        drift.unseen = drift.unseen.hypot(slope * unseen);
        drift.sources.push(Source {
            target: its.target().into(),
            function,
            deviation: deviation.clone().apart_from(&its),
            factor,
        });
    }
    if drift.sources.is_empty() {
        return Ok(None);
    }
    let fitted = estimate::fit_with_drift(
        samples,
        &Settings { transform: Some(transform), ..settings.clone() },
        Some(&drift),
        monitor,
    )?;
    let ratio = fitted.bounds.calibrated().and_then(|own| own.validation.rmse).map_or(f64::INFINITY, |own| own / rmse);
    let (samples, settings) = (model.samples().clone(), model.settings().clone());
    let informed = match &coding {
        Some(coding) => coding.model(samples, settings, fitted),
        None => Model::new(samples, settings, fitted),
    };
    // The target's own rows show no gain where they are dense, however much the sources tell of other places.
    let width = |model: &Model| {
        let found = model.predict(Query::of_function(&further))?;
        Ok::<_, Error>(mean(found.upper.iter().zip(&found.lower).map(|(upper, lower)| upper - lower)))
    };
    let is_better = ratio < 1.0 - LEAST_GAIN || ratio < MOST_LOSS && width(&informed)? < NARROWER * width(model)?;
    Ok(is_better.then_some(informed))
}

/// The target's scale, if a source can be put on it.
fn scale_of(source: &Model, transform: Transform) -> Transform {
    if source.samples().values().iter().all(|&value| transform.takes(value)) { transform } else { Transform::None }
}

/// The samples of a source in the coordinates of a model, whose own are `coded`, and their fit on a scale.
fn in_coordinates(
    source: &Model,
    model: &Model,
    coded: &Samples,
    scale: Transform,
    monitor: Monitor,
) -> Result<(Samples, Fitted)> {
    let is_same = source.features().is_none() && model.features().is_none();
    if is_same && source.calibrated().is_some_and(|own| own.link.transform == scale) {
        return Ok((source.samples().clone(), source.fitted().clone()));
    }
    let sites: Sites = model.coded(source.samples().sites());
    let samples = Samples { holdout: None, ..source.samples().moved(coded.schema().clone(), sites) };
    let settings = support::for_samples(
        &Settings { transform: Some(scale), domain: None, ..source.settings().clone() },
        &samples,
    )?;
    estimate::fit_with_drift(&samples, &settings, None, monitor).map(|fitted| (samples, fitted))
}

/// The slope of some rows on a column by generalised least squares, under a process for what it leaves; and its t statistic.
fn slope(rows: &Samples, column: &[f64], seed: u64, monitor: Monitor) -> Result<[f64; 2]> {
    let (centre, size) = (mean(column.iter().copied()), spread(column.iter().copied()));
    if !(size > 1e-9 * centre.abs() && size.is_finite()) {
        return Ok([0.0; 2]);
    }
    let column = Vec::from_iter(column.iter().map(|own| (own - centre) / size));
    let (values, pooled) = (Pooled::new(rows).means, Pooled::new(&rows.with_values(column.clone())).means);
    let mut found = [dot(&column, rows.values()) / column.len() as f64, 0.0];
    for _ in 0..2 {
        let left = Pooled::new(
            &rows.with_values(rows.values().iter().zip(&column).map(|(value, own)| value - found[0] * own).collect()),
        );
        let process = tune_matern(&[Smoothness::ThreeHalves, Smoothness::FiveHalves], &left, seed, monitor)?;
        let whitened = Dense::new(&process, &left)?.system.coefficients(&pooled);
        let information = dot(&whitened, &pooled).max(1e-300);
        let slope = dot(&whitened, &values) / information;
        found = [slope, slope.abs() * information.sqrt() / process.amplitude];
    }
    Ok([found[0] / size, found[1]])
}
