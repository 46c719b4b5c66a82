//! What the default does around the choice of a kernel. See `docs/default.md`.
//!
//! It sets blunders aside and chooses a scale for the target, fits what is left on that scale, and then shapes the bounds
//! to the errors on all the rows.

mod blunders;
mod scale;
mod shaping;

pub use shaping::shaped;

use super::kernel::kriging_of;
use crate::bounds::calibrate::{Calibration, LeftOut};
use crate::class::kernel::pooled::Pooled;
use crate::class::kernel::tune::{Family, NoiseRule, Tuned, spreads, tune};
use crate::error::refuse;
use crate::model::{Bounds, Fitted};
use crate::numeric::norms::norm;
use crate::numeric::random;
use crate::space::formula::{Formula, Link};
use crate::space::kernel::Profile;
use crate::{
    Class, Domain, Error, Level, Mix, Monitor, Noise, Outliers, Result, Samples, Settings, Smoothness, Transform, Trend,
};

/// The rows of a first look at the data: from everywhere, and about each of two sites.
const GLIMPSE: [usize; 2] = [200, 80];
/// Under a logarithm, errors that are mostly below this leave the mean where the median is.
const SLIGHT: f64 = 0.02;

/// `inner` fits the samples that it is given as they are.
pub fn fit(
    samples: &Samples,
    settings: &Settings,
    monitor: Monitor,
    inner: impl Fn(&Samples) -> Result<Fitted>,
) -> Result<Fitted> {
    let stated = if let Class::Mix(mix) = &settings.class { Some(mix) } else { None };
    let transform = stated.map(|mix| mix.transform).or(settings.transform);
    let policy = match (settings.outliers.or(stated.map(|mix| mix.outliers)), &settings.noise) {
        (_, Noise::None | Noise::Max(_)) => Outliers::Keep,
        (policy, _) => policy.unwrap_or(Outliers::Auto),
    };
    if !samples.sites().are_points() {
        if transform.unwrap_or_default() != Transform::None || policy == Outliers::Downweight {
            refuse!("means and slopes take no transform, and none of them is discounted: those need plain values");
        }
        return inner(samples);
    }
    let (seed, measured) = (settings.seed, Vec::from_iter((0..samples.len()).filter(|&k| samples.reach(k) == 0.0)));
    let mut blunders = blunders::find(samples, &measured, policy, seed, monitor)?;
    let has_own_units = !settings.shape.is_free()
        || samples.schema().kind().is_some()
        || !matches!(settings.noise, Noise::Auto | Noise::None);
    let transform = match transform {
        Some(stated) => check(samples, stated, &blunders)?,
        None if has_own_units => Transform::None,
        None => scale::choose(samples, &without(0..samples.len(), &blunders), seed, monitor)?,
    };
    let scaled = (transform != Transform::None).then(|| samples.mapped(|value| transform.apply(value)));
    if let Some(scaled) = &scaled {
        blunders.retain(|&k| !transform.takes(samples.values()[k]));
        blunders.extend(blunders::find(scaled, &without(measured.into_iter(), &blunders), policy, seed, monitor)?);
        blunders.sort_unstable();
    }
    let scaled = scaled.as_ref().unwrap_or(samples);
    let mut fitted =
        if blunders.is_empty() { inner(scaled)? } else { inner(&scaled.part(without(0..samples.len(), &blunders)))? };
    let Bounds::Calibrated { deviation, calibration } = &mut fitted.bounds else { return Ok(fitted) };
    let (mut mix, mut rows) = match (&fitted.class, deviation.process()) {
        (Class::Mix(mix), _) => (mix.clone(), Vec::new()),
        (_, Some(process)) => (Mix::of(vec![kriging_of(process)]), Vec::new()),
        _ => return Ok(fitted),
    };
    let places = (!blunders.is_empty()).then(|| without(0..samples.len(), &blunders));
    rows.extend(
        calibration
            .left_out()
            .map(|(row, _)| LeftOut { sample: places.as_ref().map_or(row.sample, |places| places[row.sample]), ..row }),
    );

    if transform != Transform::None {
        let slope = link(calibration, transform, &rows, (samples, settings), mix.optimism);
        if let (Noise::Auto, Noise::Sd(Level::Number(noise))) = (&settings.noise, &mut fitted.noise) {
            *noise = (*noise * slope).clamp(1e-150, 1e150);
        }
    }
    if !blunders.is_empty() {
        // They take the same share of the rows checked as of all the rows.
        let some = Vec::from_iter(
            blunders.iter().copied().take((blunders.len() * rows.len()).div_ceil(samples.len() - blunders.len())),
        );
        let centres = fitted.predictor.values_and_centres(&samples.sites().select(some.iter().copied())).1;
        let usual = rows.iter().map(|row| row.deviation).sum::<f64>() / rows.len() as f64;
        rows.extend(some.into_iter().zip(centres).map(|(sample, centre)| LeftOut {
            sample,
            error: scaled.values()[sample] - centre,
            deviation: usual,
        }));
        let (rmse, all) = (calibration.rmse, Vec::from_iter(rows.iter().map(|row| row.even())));
        let mut discounted = Vec::from_iter(blunders.iter().map(|&k| samples.row(k)));
        discounted.sort_unstable();
        *calibration = std::mem::take(calibration).checked(&all, settings.level, rows.len());
        (calibration.rmse, calibration.discounted) = (rmse, discounted);
    }
    *calibration = shaped(std::mem::take(calibration), scaled, settings, monitor)?;

    if transform != Transform::None {
        let domain = Domain::new(samples.sites().extent())?;
        fitted.predictor = Formula::Linked(fitted.predictor, calibration.link).on(&domain);
    }
    let outliers = if blunders.is_empty() && stated.is_none() { Outliers::Keep } else { policy };
    (mix.transform, mix.outliers) = (transform, outliers);
    let is_plain =
        transform == Transform::None && blunders.is_empty() && calibration.uneven.is_none() && stated.is_none();
    fitted.class = match deviation.process() {
        Some(process) if is_plain && mix.plain().is_some() => process.kernel.class(),
        _ => Class::Mix(mix),
    };
    Ok(fitted)
}

/// These places but for some that are in order.
fn without(places: impl Iterator<Item = usize>, others: &[usize]) -> Vec<usize> {
    places.filter(|place| others.binary_search(place).is_err()).collect()
}

/// Refuses a stated transform that does not take the target of some row that is no blunder.
fn check(samples: &Samples, transform: Transform, blunders: &[usize]) -> Result<Transform> {
    let refused = (0..samples.len()).filter(|&k| !transform.takes(samples.values()[k]));
    let Some(index) = without(refused, blunders).into_iter().min_by_key(|&k| samples.row(k)) else {
        return Ok(transform);
    };
    let reason = match transform {
        Transform::Log => "has no logarithm: the transform sqrt takes zeros, and none takes any number",
        _ => "is negative, so it has no square root: choose the transform none",
    };
    Err(Error::Cell {
        row: samples.row(index),
        column: samples.target().into(),
        value: samples.values()[index],
        reason,
    })
}

/// Gives a calibration on a transform's scale its way back, and its error in the target's units. Returns the typical slope
/// of that way.
fn link(
    calibration: &mut Calibration,
    transform: Transform,
    rows: &[LeftOut],
    (samples, settings): (&Samples, &Settings),
    optimism: f64,
) -> f64 {
    let errors = Vec::from_iter(rows.iter().map(|row| row.error));
    let is_slight =
        transform == Transform::Log && 2 * errors.iter().filter(|error| error.abs() < SLIGHT).count() > errors.len();
    let link = Link::new(transform, if is_slight || settings.noise == Noise::None { &[] } else { &errors });
    let measured = || {
        rows.iter().map(|row| (samples.values()[row.sample], transform.apply(samples.values()[row.sample]) - row.error))
    };
    let root = (rows.len().max(1) as f64).sqrt();
    calibration.link = link;
    calibration.rmse = calibration
        .rmse
        .map(|_| optimism * norm(measured().map(|(value, centre)| value - link.mean(centre)), 2.0) / root);
    norm(measured().map(|(_, centre)| link.slope(centre)), 2.0) / root
}

/// A few hundred of these rows, which show both the long range and the short.
fn glimpse(samples: &Samples, rows: &[usize], seed: u64) -> Samples {
    if rows.len() <= GLIMPSE[0] + 2 * GLIMPSE[1] {
        return samples.part(rows.to_vec());
    }
    let drawn = rand::seq::index::sample(&mut random::stream(seed, "glimpse"), rows.len(), GLIMPSE[0]);
    let (mut chosen, sites) = (Vec::from_iter(drawn.into_iter().map(|k| rows[k])), samples.sites());
    let rates =
        Vec::from_iter(spreads(&sites.select(chosen.iter().copied())).iter().map(|spread| spread.max(1e-140).recip()));
    for centre in [chosen[0], chosen[1]].map(|row| sites.get(row)) {
        let square = |row: usize| {
            sites.get(row).iter().zip(centre).zip(&rates).map(|((a, b), rate)| ((a - b) * rate).powi(2)).sum()
        };
        // Single precision, so that rounding breaks no tie on a lattice.
        let mut near = Vec::from_iter(rows.iter().map(|&row| (f64::min(square(row), 1e30) as f32, row)));
        near.select_nth_unstable_by(GLIMPSE[1], |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        chosen.extend(near[..GLIMPSE[1]].iter().map(|&(_, row)| row));
    }
    chosen.sort_unstable();
    chosen.dedup();
    samples.part(chosen)
}

/// The likeliest noisy process of these smoothnesses.
fn likeliest(data: &Pooled, smoothnesses: &[Smoothness], seed: u64, monitor: Monitor) -> Result<Tuned> {
    let family = |&nu: &Smoothness| Family {
        profile: Profile::Matern(nu),
        lengths: None,
        trend: Trend::Constant,
        noise: NoiseRule::Estimated,
    };
    tune(&Vec::from_iter(smoothnesses.iter().map(family)), data, seed, monitor)
}
