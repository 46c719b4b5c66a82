//! The class of differences: it holds (f − g)/2 for any f and g that fit. A promise about later bounds rests on it.
//!
//! If f and g also fit the same new measurements, (f − g)/2 fits zeros at all the sites. So that class's bounds for
//! zeros are at least as wide as the model's will be, whatever is measured.
//!
//! A ball holds its own differences. In a uniformly convex norm the data have also spent some of its radius: by
//! Clarkson's inequality, with r = max(p, p′),
//!
//! ```text
//! ‖(f − g)/2‖^r ≤ R^r − ‖(f + g)/2‖^r ≤ R^r − (least norm)^r
//! ```
//!
//! A shape only narrows a class, so it is left out. The differences of a table's mixes are mixes of its functions and
//! their negatives. Those of a union lie in any ball that holds all its members.

use optrec_core::data::{Array, Domain, Samples, Sites};
use optrec_core::kernel::radial::Radial;
use optrec_core::numeric::norms::conjugate;
use optrec_core::numeric::rounding;
use optrec_core::spec::{Class, Matern, Noise, Radius, Settings, Sobolev, Trend};
use optrec_core::{Monitor, Result};
use optrec_prove::ball::{Ball, Part};
use optrec_prove::compact::Dictionary;
use optrec_prove::evidence::Evidence;
use optrec_prove::general::RelaxedBall;

use crate::learn::fit_with;
use crate::model::{Bounds, Fitted, Model};

/// The most values that are compared between the functions of a finite set. Past it, their convex hull is used.
const MOST_COMPARED: usize = 500_000_000;
/// Derived: far more than the few powers behind a radius can lose to rounding.
const MARGIN: f64 = 1e-12;

pub struct Differences {
    pub class: Class,
    pub radius: f64,
    /// The functions of a class that is given by a table; of a finite set, those that fit.
    pub dictionary: Option<Dictionary>,
}

/// Whether each error is bounded on its own, so that more rows only narrow the bounds. Under `rms` noise they add to
/// the error that the old ones may have.
pub fn only_narrows(noise: &Noise) -> bool {
    matches!(noise, Noise::None | Noise::Max(_))
}

impl Differences {
    /// None if the bounds are not proved, or no such class is known.
    pub fn of(model: &Model) -> Result<Option<Self>> {
        let Fitted { class, least_norm, bounds, .. } = model.fitted();
        let Settings { noise, domain, shape, .. } = model.settings();
        let (Bounds::Proved { radius, ball }, Some(domain)) = (bounds, domain) else { return Ok(None) };
        // The confidence intervals of a union or a shape are not those of the ball, and may be wider.
        if matches!(noise, Noise::Sd(_)) && (matches!(class, Class::Union(_)) || !shape.is_free()) {
            return Ok(None);
        }
        let (class, radius, ball) = match ball {
            // A member that the data refute under other noise may come back with more rows.
            Ball::Union(parts, _) if !only_narrows(noise) && !has_all_members(class, parts) => return Ok(None),
            Ball::Union(parts, _) if parts.len() > 1 => return Ok(enclosing(parts, domain)),
            Ball::Union(parts, _) => (&parts[0].class, parts[0].radius, &parts[0].ball),
            _ => (class, *radius, ball),
        };
        let dictionary = match ball {
            Ball::Own(..) | Ball::Unbounded => return Ok(None),
            Ball::Set { dictionary, .. } if only_narrows(noise) => {
                Some(fitting(dictionary, &Evidence::new(model.samples(), noise)?))
            }
            _ => ball.dictionary().cloned(),
        };
        let least = least_norm.filter(|_| only_narrows(noise)).map_or(0.0, |least| least.lower);
        Ok(Some(Self { class: class.clone(), radius: remaining_radius(class, radius, least), dictionary }))
    }

    /// The half-width that no sites get under, given the bound on the noise. In a convex class, two functions that differ
    /// by twice that can show the same values. One near a polynomial is also free by its radius wherever it is unmeasured.
    pub fn floor(&self, noise: f64) -> f64 {
        match self.class {
            Class::Set(_) => 0.0,
            Class::Near { .. } => noise + self.radius,
            _ => noise,
        }
    }

    /// The model of these zeros, which are at the sites of `model` and at `more`.
    pub fn fitted(&self, model: &Model, zeros: Samples, more: &Sites, monitor: Monitor) -> Result<Model> {
        let Settings { noise, domain, level, .. } = model.settings().clone();
        let radius = Some(Radius::Number(self.radius)).filter(|_| !self.class.is_bounded());
        let settings = Settings { class: self.class.clone(), radius, noise, domain, level, ..Settings::default() };
        let (Some(dictionary), Some(domain)) = (&self.dictionary, &settings.domain) else {
            return fit_with(zeros, &settings, monitor);
        };
        let made = |samples: Samples, settings: Settings, ball: Ball| {
            let predictor = dictionary.function(vec![0.0; dictionary.mesh.sites.len()].into(), domain);
            let bounds = Bounds::Proved { radius: self.radius, ball };
            Model::new(samples, settings, Fitted { predictor, bounds, ..model.fitted().clone() })
        };
        if matches!(self.class, Class::Set(_)) && only_narrows(&settings.noise) {
            let Evidence { largest_level: level, .. } = Evidence::new(&zeros, &settings.noise)?;
            let tolerance = Evidence::new(model.samples(), &settings.noise)?.tolerance();
            if let Some(widths) = unresolved(dictionary, more, level + 2.0 * tolerance) {
                // The set of ±widths has those half-widths, under a noise that rules out neither.
                let set = Ball::Set { dictionary: both_signs(dictionary, &[widths]), domain: domain.clone() };
                let settings = Settings { noise: "max:1e120".parse()?, ..settings.clone() };
                return Ok(made(Samples::new(more.select([0]), vec![0.0])?, settings, set));
            }
        }
        let (class, dictionary) = match &self.class {
            Class::Set(table) | Class::Hull(table) => {
                (Class::Hull(table.clone()), both_signs(dictionary, &dictionary.columns))
            }
            class => (class.clone(), dictionary.clone()),
        };
        let relaxed = RelaxedBall { dictionary: Some(dictionary), ..RelaxedBall::plain(class, domain.clone()) };
        Ok(made(zeros, settings.clone(), Ball::Relaxed(relaxed)))
    }
}

fn has_all_members(class: &Class, parts: &[Part]) -> bool {
    matches!(class, Class::Union(members) if members.len() == parts.len())
}

/// These functions and their negatives, on the mesh of a table.
fn both_signs(dictionary: &Dictionary, columns: &[Array]) -> Dictionary {
    let negatives = columns.iter().map(|column| column.iter().map(|value| -value).collect());
    dictionary.with_columns(columns.iter().cloned().chain(negatives).collect())
}

/// What the data leave of the radius.
fn remaining_radius(class: &Class, radius: f64, least: f64) -> f64 {
    let power = match *class {
        Class::Matern(_) | Class::ThinPlate => 2.0,
        Class::Sobolev(Sobolev { p: Some(p), .. }) if 1.0 < p && p < f64::INFINITY => p.max(conjugate(p)),
        _ => return radius,
    };
    let spent = ((1.0 - MARGIN) * least / radius).min(1.0).powf(power);
    (radius * (1.0 + MARGIN - spent).powf(power.recip()) * (1.0 + MARGIN)).min(radius).max(1e-150)
}

/// The functions with |f(x) − f(y)| ≤ constant·|x − y|^exponent.
struct Holder {
    exponent: f64,
    constant: f64,
}

/// A Hölder ball that holds a member of a union on the domain, if one is known.
fn holder(Part { class, radius, .. }: &Part, domain: &Domain) -> Option<Holder> {
    let ball = |exponent: f64| Some(Holder { exponent, constant: *radius });
    match class {
        _ if domain.outline().is_some() => None,
        Class::Lipschitz { exponent } => ball(*exponent),
        Class::Slopes(slopes) => {
            Some(Holder { exponent: 1.0, constant: radius * rounding::length(slopes.iter().copied()) })
        }
        Class::Variation | Class::Sobolev(Sobolev { order: Some(1), p: Some(f64::INFINITY), .. }) => ball(1.0),
        Class::Sobolev(Sobolev { order: Some(1), p: Some(p), .. }) if *p > 1.0 && domain.sides().len() == 1 => {
            ball(1.0 - p.recip())
        }
        Class::Matern(Matern { nu: Some(nu), lengths: Some(lengths), trend: Some(Trend::None | Trend::Constant) }) => {
            let (exponent, constant) = Radial::matern(*nu).holder();
            let shortest = lengths.iter().fold(f64::INFINITY, |least, length| length.min(least));
            Some(Holder { exponent, constant: radius * constant / shortest.powf(exponent) })
        }
        _ => None,
    }
}

/// A Hölder ball that holds every member of a union on the domain, if each is known to lie in one.
fn enclosing(parts: &[Part], domain: &Domain) -> Option<Differences> {
    let balls = parts.iter().map(|part| holder(part, domain)).collect::<Option<Vec<_>>>()?;
    let exponent = balls.iter().fold(1.0, |least, ball| ball.exponent.min(least));
    let diameter = rounding::length(domain.sides().iter().map(|[low, high]| high - low));
    let radius = balls.iter().map(|ball| ball.constant * diameter.powf(ball.exponent - exponent)).fold(0.0, f64::max);
    Some(Differences { class: Class::Lipschitz { exponent }, radius: radius * (1.0 + MARGIN), dictionary: None })
}

/// The functions of a table that fit values with bounded errors, or all of them if some rows are sums.
fn fitting(dictionary: &Dictionary, evidence: &Evidence) -> Dictionary {
    let Some(rows) = dictionary.rows(&evidence.sites).filter(|_| evidence.sites.are_points()) else {
        return dictionary.clone();
    };
    let fits = |column: &&Array| {
        evidence.is_fitted(&evidence.errors_of(&Vec::from_iter(rows.iter().map(|terms| column[terms[0].0]))))
    };
    dictionary.with_columns(dictionary.columns.iter().filter(fits).cloned().collect())
}

/// At each row, half the largest difference between two functions that measurements at `sites` may fail to tell apart.
/// None if such pairs are too many.
fn unresolved(dictionary: &Dictionary, sites: &Sites, level: f64) -> Option<Array> {
    let (rows, columns) =
        (Vec::from_iter(dictionary.rows(sites)?.into_iter().map(|terms| terms[0].0)), &dictionary.columns);
    let (mut widths, mut compared) = (vec![0.0_f64; dictionary.mesh.sites.len()], 0);
    for (f, g) in (0..columns.len()).flat_map(|k| columns[..k].iter().map(move |other| (&columns[k], other))) {
        if rows.iter().all(|&row| (f[row] - g[row]).abs() <= 2.0 * level * (1.0 + MARGIN)) {
            widths.iter_mut().zip(f.iter().zip(g.iter())).for_each(|(width, (f, g))| *width = width.max((f - g).abs()));
            compared += widths.len();
        }
        if compared > MOST_COMPARED {
            return None;
        }
    }
    Some(widths.into_iter().map(|width| width * (1.0 + MARGIN) / 2.0).collect())
}
