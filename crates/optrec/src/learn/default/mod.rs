//! What the default does around the choice of a kernel. See `docs/reference/default-fit.md`.
//!
//! It sets blunders aside and chooses a scale for the target, fits what is left on that scale, and then shapes the bounds
//! to the errors on all the rows. The constants of these steps were set by judgement, and checked only as a whole.

mod blunders;
mod scale;
mod shaping;

use std::borrow::Cow;

use optrec_core::data::{Domain, Samples};
use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::function::formula::{Formula, Link, Linked};
use optrec_core::kernel::Profile;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::random;
use optrec_core::spec::{Class, Kriging, Level, Mix, Noise, Outliers, Settings, Smoothness, Transform, Trend};
use optrec_core::text::Digits;
use optrec_core::{Monitor, Result};
use optrec_gp::pooled::Pooled;
use optrec_gp::process::{LeftOut, MOST_SITES_TO_RETUNE, Process};
use optrec_gp::tune::{Family, NoiseRule, Tuned, spreads, tune};

use super::kernel::kriging_of;
use super::{fit_values, refuse_row};
use crate::model::{Bounds, Fitted};
use crate::validate::calibration::Calibration;
pub use shaping::shaped;

/// The rows of a first look at the data: from everywhere, and about each of two sites.
const GLIMPSE: [usize; 2] = [200, 80];
/// Under a logarithm, errors that are mostly below this leave the mean where the median is.
const SLIGHT: f64 = 0.02;
/// A direct fit is made of no more rows than this, and kept unless its error is so many times that on the transform's scale.
const MOST_DIRECT: usize = 3000;
const POOR: f64 = 1.4;

pub fn fit(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    let stated = if let Class::Mix(mix) = &settings.class { Some(mix) } else { None };
    // The noise of a mix is its own, on its own scale.
    let noise = match &settings.noise {
        Noise::Sd(Level::Number(_)) if stated.is_some() => Noise::Auto,
        noise => noise.clone(),
    };
    let settings = &Settings { noise, ..settings.clone() };
    let policy = match (settings.outliers.or(stated.map(|mix| mix.outliers)), &settings.noise) {
        (_, Noise::None | Noise::Max(_)) => Outliers::Keep,
        (policy, _) => policy.unwrap_or(Outliers::Auto),
    };
    let transform = stated.map(|mix| mix.transform).or(settings.transform);
    if !samples.sites().are_points() {
        if transform.unwrap_or_default() != Transform::None || policy == Outliers::Downweight {
            refuse!("means and slopes take no transform, and none of them is discounted: those need plain values");
        }
        return fit_values(samples, settings, monitor);
    }
    let (transform, scaled, blunders) = screened(samples, settings, transform, policy, monitor)?;
    let clean = Clean::new(settings, monitor, &blunders, samples.len());
    let mut fitted = clean.fit(&scaled)?;
    if transform != Transform::None && samples.sites().runs().nth(MOST_SITES_TO_RETUNE).is_none() {
        fitted = clean.restated(fitted, &scaled)?;
    }
    let (Some((mut mix, _)), Bounds::Calibrated { deviation, calibration }) = (mix_of(&fitted), &mut fitted.bounds)
    else {
        return Ok(fitted);
    };
    let Some(Process { kernel, .. }) = deviation.process() else { return Ok(fitted) };
    let rows =
        Vec::from_iter(calibration.left_out().map(|(row, _)| LeftOut { sample: clean.place(row.sample), ..row }));

    if transform != Transform::None {
        let slope = link(calibration, transform, &rows, (samples, settings), mix.optimism);
        if let (Noise::Auto, Noise::Sd(Level::Number(noise))) = (&settings.noise, &mut fitted.noise) {
            *noise = (*noise * slope).clamp(1e-150, 1e150);
        }
    }
    if !blunders.is_empty() {
        count_blunders(calibration, rows, &blunders, &fitted.predictor, &scaled, settings.level);
    }
    // Rows left out singly say little of errors that whole groups share, and the error of a limit is a guess.
    let Kriging { amplitude, noise, covariance, .. } = &mix.members[0];
    if 2.0 * amplitude * covariance.of_groups().sqrt() <= *noise && samples.limits() == 0 {
        *calibration = shaped(std::mem::take(calibration), &scaled, &kernel.rates(), settings, monitor)?;
    }
    if transform != Transform::None {
        let (members, direct) = clean.direct(samples, &mix.direct, calibration.rmse)?.unzip();
        mix.direct = members.unwrap_or_default();
        let linked = Linked { inner: fitted.predictor, link: calibration.link, direct, pivot: clean.pivot(samples) };
        fitted.predictor = Formula::Linked(linked).on(&Domain::new(samples.sites().extent())?);
    }
    (mix.transform, mix.outliers) =
        (transform, if blunders.is_empty() && stated.is_none() { Outliers::Keep } else { policy });
    let is_plain =
        transform == Transform::None && blunders.is_empty() && calibration.uneven.is_none() && stated.is_none();
    fitted.class = if is_plain && mix.plain().is_some() { kernel.class() } else { Class::Mix(mix) };
    Ok(fitted)
}

/// Fits samples, on any scale, without their blunders.
struct Clean<'a> {
    settings: &'a Settings,
    monitor: Monitor<'a>,
    /// The places of the other samples, if there are any blunders.
    places: Option<Vec<usize>>,
}

impl<'a> Clean<'a> {
    fn new(settings: &'a Settings, monitor: Monitor<'a>, blunders: &[usize], count: usize) -> Self {
        Self { settings, monitor, places: (!blunders.is_empty()).then(|| without(0..count, blunders)) }
    }

    /// The place among all the samples of one that was fitted.
    fn place(&self, sample: usize) -> usize {
        self.places.as_ref().map_or(sample, |places| places[sample])
    }

    fn fit_under(&self, samples: &Samples, settings: &Settings) -> Result<Fitted> {
        match &self.places {
            Some(places) => fit_values(&samples.part(places.clone()), settings, self.monitor),
            None => fit_values(samples, settings, self.monitor),
        }
    }

    fn fit(&self, samples: &Samples) -> Result<Fitted> {
        self.fit_under(samples, self.settings)
    }

    fn fit_mix(&self, samples: &Samples, mix: Mix) -> Result<Fitted> {
        self.fit_under(samples, &Settings { class: Class::Mix(mix), ..self.settings.clone() })
    }

    /// A plain kernel that was tuned again for each fold, as the mix that states it. The way back from a transform
    /// rests on the errors of rows left out, so those must be ones that its spec gives again.
    fn restated(&self, fitted: Fitted, scaled: &Samples) -> Result<Fitted> {
        let (Class::Matern(_), Some((mix, error))) = (&fitted.class, mix_of(&fitted)) else { return Ok(fitted) };
        let ratio = mix_of(&self.fit_mix(scaled, mix.clone())?).map_or(1.0, |(_, flattered)| error / flattered);
        let optimism = if ratio > 1.0 { Digits::near(ratio.min(10.0)).value() } else { 1.0 };
        self.fit_mix(scaled, Mix { optimism, ..mix })
    }

    /// The fit to the target itself that goes with one on a transform's scale, and its members. Where the transform was
    /// chosen, so is this, and it is dropped if it is poor beside the other's error. Otherwise it is that of `stated`.
    fn direct(
        &self,
        samples: &Samples,
        stated: &[Kriging],
        other_error: Option<f64>,
    ) -> Result<Option<(Vec<Kriging>, Function)>> {
        let is_open = self.settings.is_default()
            && self.settings.transform.is_none()
            && samples.len() <= MOST_DIRECT
            && samples.limits() == 0;
        if !is_open && stated.is_empty() {
            return Ok(None);
        }
        let fitted = if is_open { self.fit(samples)? } else { self.fit_mix(samples, Mix::of(stated.to_vec()))? };
        let is_fair = |error: f64| !is_open || other_error.is_some_and(|other| error < POOR * other);
        Ok(mix_of(&fitted).filter(|(_, error)| is_fair(*error)).map(|(mix, _)| (mix.members, fitted.predictor)))
    }

    /// The mean of the targets that are fitted, kept above 0.
    fn pivot(&self, samples: &Samples) -> f64 {
        let count = self.places.as_ref().map_or(samples.len(), Vec::len);
        (0..count).map(|k| samples.values()[self.place(k)] / count as f64).sum::<f64>().max(1e-300)
    }
}

/// The transform, the samples on its scale, and the blunders among them. Blunders can hide which scale is the best, and a
/// scale which rows are blunders, so those are sought both before and after.
fn screened<'a>(
    samples: &'a Samples,
    settings: &Settings,
    stated: Option<Transform>,
    policy: Outliers,
    monitor: Monitor,
) -> Result<(Transform, Cow<'a, Samples>, Vec<usize>)> {
    let (seed, measured) = (settings.seed, Vec::from_iter((0..samples.len()).filter(|&k| samples.reach(k) == 0.0)));
    let mut blunders = blunders::find(samples, &measured, policy, seed, monitor)?;
    let has_own_units = !settings.shape.is_free()
        || samples.schema().kind().is_some()
        || !matches!(settings.noise, Noise::Auto | Noise::None);
    let transform = match stated {
        Some(stated) => check(samples, stated, &blunders)?,
        None if has_own_units => Transform::None,
        None => scale::choose(samples, &without(0..samples.len(), &blunders), seed, monitor)?,
    };
    if transform == Transform::None {
        return Ok((transform, Cow::Borrowed(samples), blunders));
    }
    let scaled = samples.mapped(|value| transform.apply(value));
    blunders.retain(|&k| !transform.takes(samples.values()[k]));
    blunders.extend(blunders::find(&scaled, &without(measured.into_iter(), &blunders), policy, seed, monitor)?);
    blunders.sort_unstable();
    Ok((transform, Cow::Owned(scaled), blunders))
}

/// A calibrated kernel fit as a mix, and its error on rows left out.
fn mix_of(fitted: &Fitted) -> Option<(Mix, f64)> {
    let Bounds::Calibrated { deviation, calibration } = &fitted.bounds else { return None };
    let mix =
        if let Class::Mix(mix) = &fitted.class { mix.clone() } else { Mix::of(vec![kriging_of(deviation.process()?)]) };
    Some((mix, calibration.rmse.unwrap_or(f64::INFINITY)))
}

/// Checks the bounds again, with the blunders taking the same share of the rows checked as of all the rows. The error that
/// is expected stays that of the others.
fn count_blunders(
    calibration: &mut Calibration,
    mut rows: Vec<LeftOut>,
    blunders: &[usize],
    fit: &Function,
    samples: &Samples,
    level: f64,
) {
    let some = &blunders[..(blunders.len() * rows.len()).div_ceil(samples.len() - blunders.len()).min(blunders.len())];
    let centres = fit.values_and_centres(&samples.sites().select(some.iter().copied())).1;
    let deviation = rows.iter().map(|row| row.deviation).sum::<f64>() / rows.len() as f64;
    rows.extend(some.iter().zip(centres).map(|(&sample, centre)| LeftOut {
        sample,
        error: samples.values()[sample] - centre,
        deviation,
    }));
    let (rmse, all) =
        (calibration.rmse, Vec::from_iter(rows.iter().map(|row| crate::validate::calibration::even(*row))));
    *calibration = std::mem::take(calibration).checked(&all, level, rows.len());
    (calibration.rmse, calibration.discounted) = (rmse, blunders.iter().map(|&k| samples.row(k)).collect());
    calibration.discounted.sort_unstable();
}

/// These places but for some that are in order.
fn without(places: impl Iterator<Item = usize>, others: &[usize]) -> Vec<usize> {
    places.filter(|place| others.binary_search(place).is_err()).collect()
}

/// Refuses a stated transform that does not take the target of some row that is no blunder.
fn check(samples: &Samples, transform: Transform, blunders: &[usize]) -> Result<Transform> {
    let refused = (0..samples.len()).filter(|&k| !transform.takes(samples.values()[k]));
    let reason = match transform {
        Transform::Log => "has no logarithm: the transform sqrt takes zeros, and none takes any number",
        _ => "is negative, so it has no square root: choose the transform none",
    };
    refuse_row(samples, without(refused, blunders).into_iter(), reason).map(|()| transform)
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
    let rows = rows.iter().filter(|row| samples.reach(row.sample) == 0.0);
    let (values, pairs): (Vec<_>, Vec<_>) = rows
        .map(|row| {
            (samples.values()[row.sample], [transform.apply(samples.values()[row.sample]) - row.error, row.error])
        })
        .unzip();
    let is_slight =
        transform == Transform::Log && 2 * pairs.iter().filter(|[_, error]| error.abs() < SLIGHT).count() > pairs.len();
    let link = Link::new(transform, if is_slight || settings.noise == Noise::None { &[] } else { &pairs });
    let errors = Vec::from_iter(values.iter().zip(&pairs).map(|(value, &[centre, _])| value - link.mean(centre)));
    calibration.link = link;
    calibration.rmse = calibration.rmse.map(|_| optimism * root_mean_square(&errors));
    root_mean_square(&Vec::from_iter(pairs.iter().map(|&[centre, _]| link.slope(centre))))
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
