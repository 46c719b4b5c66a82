//! The radius up to which a verdict is proved, by bisection on a fixed ladder of radii.
//!
//! Each result is a rung at which the class's own prover gave the verdict, so it is a proof however the search went.

use std::collections::BTreeMap;
use std::sync::Arc;

use optrec_core::data::{Kind, Sites};
use optrec_core::error::refuse;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Radius, Settings};
use optrec_core::text::Digits;
use optrec_core::{Error, Monitor, Result};
use optrec_prove::evidence::Evidence;

use crate::learn::fit_with;
use crate::model::{Bounds, Model};

/// The rungs in each doubling, and the least step among them where every radius needs a set-up of its own.
const RUNGS: i32 = 256;
const COARSE: i32 = 8;
/// The doublings from 1 to the least and the greatest radius.
const REACH: i32 = 498;

/// Radii have four digits, so that they read easily.
fn radius(rung: i32) -> f64 {
    Digits::near((f64::from(rung) / f64::from(RUNGS)).exp2()).value()
}

/// The highest rung that is known to hold, and the lowest that is known not to.
#[derive(Clone, Copy, Default)]
struct Bracket {
    holds: Option<i32>,
    fails: Option<i32>,
}

impl Bracket {
    /// It climbs from the `first` rung in steps that double, and then halves.
    fn next(self, first: i32, least: i32) -> Option<i32> {
        match (self.holds, self.fails) {
            (None, None) => Some(first),
            // At the least norm itself a solver has no room, and may prove nothing.
            (None, Some(high)) if high == first => Some(first + RUNGS / 4),
            (Some(low), None) if low < REACH * RUNGS => Some((low + (low - first).max(RUNGS)).min(REACH * RUNGS)),
            (Some(low), Some(high)) if high - low > least => Some(low + (high - low) / 2),
            _ => None,
        }
    }
}

impl Model {
    /// At each site, the radius up to which every function of the class that fits the data is proved to lie on the same side of
    /// the threshold as the value does. It needs no stated radius.
    ///
    /// It is 0 where that fails even at the least norm that the data allow, infinite where a row of the data settles it, and NaN
    /// for a gap. Limits of detection and a stated shape are left out, which can only lower it.
    ///
    /// # Errors
    /// Unless [`Model::has_holds_to`]; or as [`Model::predict_with`].
    pub fn holds_to(&self, sites: &Sites, threshold: f64, monitor: Monitor) -> Result<Vec<f64>> {
        if !self.has_holds_to() || !threshold.is_finite() {
            refuse!(
                "holds_to needs a finite threshold, a class that takes a radius, and the noise none, max:L or rms:L"
            );
        }
        let (values, refitted) = (self.values(sites)?, self.refitted(monitor)?);
        let sites = &self.settings().domain.as_ref().map_or(sites.clone(), |domain| domain.onto_edges(sites));
        let proof = refitted.as_deref().unwrap_or(self);
        let rung = |least: f64| {
            ((least.log2() * f64::from(RUNGS)).floor() as i32).clamp(-REACH * RUNGS, REACH * RUNGS - 1) + 1
        };
        let first = rung(proof.fitted().least_norm.map_or(0.0, |least| least.lower));
        let is_inside = |row: usize| {
            self.settings().domain.as_ref().is_none_or(|domain| domain.polygon_holds(&sites.functional(row)))
        };
        let open = Vec::from_iter((0..sites.len()).filter(|&row| !values[row].is_nan() && is_inside(row)));
        let is_quick =
            proof.ready()?.prover().is_some_and(|prover| prover.bands_for(1.0, &sites.points().select([])).is_some());
        let least = |row: usize| if is_quick && sites.kind(row) == Some(Kind::Value) { 1 } else { COARSE };
        let mut brackets = vec![Bracket::default(); sites.len()];
        for round in 0.. {
            let mut rungs = BTreeMap::<_, Vec<_>>::new();
            for &row in &open {
                brackets[row]
                    .next(first, least(row))
                    .into_iter()
                    .for_each(|rung| rungs.entry((rung, least(row))).or_default().push(row));
            }
            if rungs.is_empty() {
                break;
            }
            let found = parallel::try_map(&rungs, |(&(rung, least), rows)| {
                monitor.report("trying radii", round, None)?;
                proof.ranges_for(radius(rung), &sites.select(rows.iter().copied()), least == 1)
            })?;
            for (((rung, _), rows), ranges) in rungs.into_iter().zip(found) {
                for (row, Enclosure { low, high }) in rows.into_iter().zip(ranges) {
                    // Ends that cross say that no function within this radius fits.
                    let holds = low > high || if values[row] > threshold { low > threshold } else { high < threshold };
                    let Bracket { holds: below, fails } = brackets[row];
                    brackets[row] = match holds {
                        true => Bracket { holds: Some(rung), fails: fails.filter(|&high| high > rung) },
                        false => Bracket { holds: below, fails: Some(rung) },
                    };
                }
            }
        }
        let result = |(bracket, value): (Bracket, f64)| match bracket {
            _ if value.is_nan() => value,
            Bracket { holds: Some(_), fails: None } => f64::INFINITY,
            Bracket { holds, .. } => holds.map_or(0.0, radius),
        };
        Ok(brackets.into_iter().zip(values).map(result).collect())
    }

    /// A fit of its class with proved bounds that serve any radius, unless it is one.
    fn refitted(&self, monitor: Monitor) -> Result<Option<Arc<Model>>> {
        let (samples, Settings { noise, domain, shape, seed, .. }) = (self.samples(), self.settings().clone());
        if self.settings().is_proved() && samples.limits() == 0 && shape.is_free() {
            return Ok(None);
        }
        if self.proof.get().is_none() {
            let (samples, class) = if self.settings().is_proved() {
                self.restated().map(|own| (own.0, own.1.class))?
            } else {
                (samples.clone(), self.fitted().class.clone())
            };
            let measured =
                samples.part((0..samples.len()).filter(|&row| samples.reach(row) == 0.0).collect::<Vec<_>>());
            let fit = |radius: Radius| {
                let settings = Settings {
                    class: class.clone(),
                    radius: Some(radius),
                    noise: noise.clone(),
                    domain: domain.clone(),
                    seed,
                    ..Settings::default()
                };
                fit_with(optrec_core::data::Samples { holdout: None, ..measured.clone() }, &settings, monitor)
            };
            // The radius only steers the prover's hints.
            let least = self
                .fitted()
                .least_norm
                .map(|least| least.upper.unwrap_or(least.lower))
                .filter(|&least| least > 1e-140);
            let found = match least.map(|least| fit(Radius::Number(2.0 * least))) {
                None | Some(Err(Error::RadiusTooSmall { .. })) => fit(Radius::Multiple(2.0)),
                Some(found) => found,
            };
            _ = self.proof.set(found?.into());
        }
        Ok(self.proof.get().cloned())
    }

    /// The proved range at each site under another radius. `is_quick` says that its own prover can give them.
    fn ranges_for(&self, radius: f64, sites: &Sites, is_quick: bool) -> Result<Vec<Enclosure>> {
        let (ready, Settings { noise, domain, level, .. }) = (self.ready()?, self.settings());
        let (Some(prover), Bounds::Proved { ball, .. }, Some(domain)) = (ready.prover(), &self.fitted().bounds, domain)
        else {
            return Ok(vec![Enclosure::WHOLE; sites.len()]);
        };
        let evidence = || Evidence::new(self.samples(), noise);
        let measurer = match () {
            () if is_quick => None,
            () if sites.are_points() => Some(ball.direct_measurer(evidence()?, radius, *level)?),
            () => Some(ball.measurer(&self.fitted().class, domain, evidence()?, radius, *level)?),
        };
        let bands = parallel::try_map(parallel::ranges(sites.len(), prover.block_size()), |block| match &measurer {
            Some(measurer) => measurer(&sites.select(block)),
            None => Ok(prover.bands_for(radius, &sites.select(block).points()).unwrap_or_default()),
        })?;
        Ok(bands.into_iter().flatten().map(|band| band.centre).collect())
    }
}
