//! Brackets on the Chebyshev radius R(K_w): the least worst-case error that any method can have on the data.
//!
//! From below it is half the distance of two functions of the class that are proved to fit. From above it is the worst
//! error of any one function: the model's, or the midpoint of the bounds, whose error is their half-width.

mod cells;
mod certificate;
mod extremes;
mod holds;
mod inflate;
mod sampled;
mod slopes;
mod surface;
mod witnesses;

use cells::{Job, Norms, Task};
pub use certificate::{AtRadius, Certificate, Inflated, Norm};
use optrec_core::data::{Domain, Kind, Sites};
use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::spatial::grid;
use optrec_core::{Error, Monitor, Result};
use optrec_gp::MOST_SITES;
use optrec_prove::ball::Ball;
use optrec_prove::evidence::Evidence;
use optrec_prove::prover::{Metric, Prover, Scope};
use optrec_prove::witness::Fit;
use surface::{Bands, Graph, Surface, Unknown};
pub use witnesses::Witnesses;

use crate::model::{Bounds, Interval, Model};

/// Cells are used in up to this many dimensions, since each one doubles their corners.
const MOST_PROVED: usize = 3;
/// Witnesses with no proof may leave the proved bounds by this share of the widest, for a solver's tolerance. That is
/// checked at so many sites.
const NEGLIGIBLE: f64 = 1e-4;
const PROBES: usize = 32;
/// The multiples of the radius at which the error is given, and by how much less effort is spent on each than on its own.
const MULTIPLES: [f64; 4] = [0.5, 1.0, 2.0, 4.0];
const THRIFT: usize = 6;

impl Model {
    /// Brackets the least worst-case error that any method can have on this model's data, and bounds the model's own.
    /// Each of `inflations` adds the bracket for data that may be further off by that much, in root mean square.
    ///
    /// # Errors
    /// If the model has no radius, or an inflation is negative.
    pub fn certify(&self, norm: Norm, inflations: &[f64], monitor: Monitor) -> Result<Certificate> {
        self.certify_over(None, norm, inflations, monitor)
    }

    /// As [`Model::certify`], with the norm as a mean over the sites of a measure if one is given. Nothing is then sampled, however
    /// many the inputs.
    ///
    /// # Errors
    /// As [`Model::certify`]; or if the measure has no site, or one that has a gap or is no value.
    pub fn certify_over(
        &self,
        measure: Option<&Sites>,
        norm: Norm,
        inflations: &[f64],
        monitor: Monitor,
    ) -> Result<Certificate> {
        if let Some(epsilon) = inflations.iter().find(|epsilon| !(0.0..1e100).contains(*epsilon)) {
            refuse!("an inflation is a size of error, so 0 or more, not {epsilon}");
        }
        let certifier = Certifier::new(self, measure, norm, monitor)?;
        let mut certificate = certifier.certificate(&certifier)?;
        let [low, high] = certificate.optimal_error;
        for &epsilon in inflations {
            let own = (epsilon > 0.0).then(|| certifier.inflated(epsilon)).transpose()?;
            certificate.sampled |= own.as_ref().is_some_and(|own| own.sampled);
            certificate.sampled_upper |= own.as_ref().is_some_and(|own| own.sampled_upper);
            let [own_low, own_high] = own.map_or([low, high], |own| own.optimal_error);
            certificate.inflated.push(Inflated { epsilon, optimal_error: [own_low.max(low), own_high] });
        }
        if self.has_box() {
            (certificate.maximum, certificate.minimum) =
                (Some(certifier.extreme(1.0)?), Some(certifier.extreme(-1.0)?));
        }
        Ok(Certificate { by_radius: certifier.by_radius(high)?, ..certificate })
    }

    /// A proved bound on how far the function's maximum lies above its value at a site, if `side` is 1, or its minimum below, if it
    /// is −1. There is none for a domain that is no box of flat space, or that is not within the model's.
    pub(crate) fn gap_at(
        &self,
        site: &Sites,
        side: f64,
        domain: Option<&Domain>,
        monitor: Monitor,
    ) -> Result<Option<f64>> {
        let asked = domain
            .map(|own| Domain::of_model(Some(own), self.samples().schema(), self.samples().sites()))
            .transpose()?;
        let is_within = |(own, model): (&Domain, &Domain)| {
            own.sides().iter().zip(model.sides()).all(|(a, b)| b[0] <= a[0] && a[1] <= b[1])
        };
        if !self.has_box() || !asked.as_ref().zip(self.settings().domain.as_ref()).is_none_or(is_within) {
            return Ok(None);
        }
        let certifier = Certifier::new(self, None, Norm::SUP, monitor)?;
        let ([low, high], own) = (certifier.extreme(side)?, Bands(&*certifier.prover).at(site)?[0]);
        Ok(Some(if side > 0.0 { high - own.low } else { own.high - low }.next_up().max(0.0)))
    }

    /// The upper end of the optimal error, and whether it was sampled.
    pub(crate) fn optimal_error_above(&self, norm: Norm, monitor: Monitor) -> Result<(f64, bool)> {
        let certifier = Certifier::new(self, None, norm, monitor)?;
        certifier.upper_ends(1).map(|own| (own.half_width.min(own.error), certifier.is_sampled()))
    }

    /// Whether its domain is a part of flat space, or the rows of a table.
    fn has_box(&self) -> bool {
        self.samples().schema().curved_input().is_none() || self.fitted().class.has_table()
    }

    /// The two functions behind the lower end of [`Model::certify`].
    ///
    /// # Errors
    /// If the model has no radius, or no function within it could be made to fit the data.
    pub fn witnesses(&self, norm: Norm, monitor: Monitor) -> Result<Witnesses> {
        if self.settings().is_proved() && self.fitted().bounds.is_local() {
            Error::check_limit("sites", self.samples().sites().runs().count(), MOST_SITES, "witnesses need fewer")?;
        }
        let certifier = Certifier::new(self, None, norm, monitor)?;
        certifier.witnesses(&certifier.widest(1)?.peak)?.ok_or(Error::Numerical(
            "no two functions were found that are sure to fit the data within the radius. Either the radius is very near \
             the least norm, or the functions that fit differ by little more than rounding",
        ))
    }
}

struct Certifier<'a> {
    model: &'a Model,
    evidence: Evidence,
    prover: Box<dyn Prover>,
    ball: &'a Ball,
    radius: f64,
    domain: Domain,
    measure: Option<&'a Sites>,
    norm: Norm,
    monitor: Monitor<'a>,
}

impl<'a> Certifier<'a> {
    fn new(model: &'a Model, measure: Option<&'a Sites>, norm: Norm, monitor: Monitor<'a>) -> Result<Self> {
        let (Bounds::Proved { radius, ball }, settings) = (&model.fitted().bounds, model.settings()) else {
            return Err(Error::Shape(
                "this model has no radius, so there is no worst case to speak of: fit it with a radius and a stated noise".into(),
            ));
        };
        match measure {
            Some(sites) => check_measure(model, sites)?,
            None if model.has_box() => {}
            None => {
                let reason = "a norm is taken over a box, which a category or a place on the globe is not. A certificate can take the sites of a measure instead";
                return Err(Error::Shape(reason.into()));
            }
        }
        let evidence = Evidence::new(model.samples(), &settings.noise)?.bounded(settings.level);
        let domain =
            settings.domain.as_ref().map_or_else(|| Domain::new(evidence.sites.extent()), Domain::in_coordinates)?;
        let prover = ball.prover(evidence.clone(), *radius, settings.level)?;
        Ok(Self { model, evidence, prover, ball, radius: *radius, domain, measure, norm, monitor })
    }

    fn measure(&self, surfaces: [&dyn Surface; 2], task: Task, exponent: f64, effort: usize) -> Result<Norms> {
        let job = Job { surfaces, task, domain: &self.domain, exponent, effort, monitor: self.monitor };
        match self.scope() {
            Scope::Cells => job.over_cells(),
            Scope::Sample => job.over_sample(),
            Scope::Mesh(sites) => job.over_mesh(sites),
        }
    }

    fn scope(&self) -> Scope<'_> {
        match self.measure.map_or(self.prover.scope(), Scope::Mesh) {
            Scope::Cells if self.domain.sides().len() > MOST_PROVED => Scope::Sample,
            scope => scope,
        }
    }

    fn is_sampled(&self) -> bool {
        matches!(self.scope(), Scope::Sample) || self.norm.has_slopes() && self.measure.is_none()
    }

    fn volume(&self) -> f64 {
        if let Scope::Mesh(_) = self.scope() { 1.0 } else { cells::volume_of(&self.domain) }
    }

    /// The norms of the half-width and of the model's worst error.
    fn errors_in(&self, exponent: f64, effort: usize) -> Result<Norms> {
        let fit = &self.model.fitted().predictor;
        match self.prover.is_centred_on(fit) || self.is_resized() {
            true => self.measure([&Bands(&*self.prover), &Unknown], Task::HalfWidth, exponent, effort),
            false => self.measure([&Bands(&*self.prover), &Graph::of(fit)], Task::Errors, exponent, effort),
        }
    }

    /// Whether its radius is another than the model's, whose error is then of no interest.
    fn is_resized(&self) -> bool {
        !matches!(self.model.fitted().bounds, Bounds::Proved { radius, .. } if radius == self.radius)
    }

    /// Each of these spends one over `thrift` of the prover's effort.
    fn widest(&self, thrift: usize) -> Result<Norms> {
        self.errors_in(f64::INFINITY, self.prover.effort() / thrift / if self.norm == Norm::SUP { 1 } else { 4 })
    }

    fn upper_ends(&self, thrift: usize) -> Result<Norms> {
        if self.norm == Norm::SUP {
            return self.widest(thrift);
        }
        if self.norm.has_slopes() {
            return self.errors_with_slopes(self.widest(thrift)?.peak);
        }
        let mut norms = self.errors_in(self.norm.exponent(), self.prover.effort() / thrift)?;
        if !matches!(self.scope(), Scope::Mesh(_)) && !self.is_resized() {
            norms.peak = self.widest(thrift)?.peak;
        }
        // Past one dense system, that bound is not worth a second factor for each further radius.
        if norms.error.is_finite()
            && !(self.is_resized() && self.model.fitted().bounds.is_local())
            && let Some(bound) =
                self.prover.distance_bound(&self.model.fitted().predictor, &self.metric(&norms.peak))?
        {
            norms.error = norms.error.min(bound);
        }
        Ok(norms)
    }

    /// The upper end at other radii that the data allow, beside the model's `own`. The far ends of limits serve no larger one.
    fn by_radius(&self, own: f64) -> Result<Vec<AtRadius>> {
        let (model, mut found) = (self.model, Vec::new());
        let Some(least) = model.fitted().least_norm.filter(|_| model.samples().limits() == 0 && self.radius > 0.0)
        else {
            return Ok(found);
        };
        for radius in MULTIPLES.map(|multiple| multiple * self.radius) {
            if radius == self.radius {
                found.iter_mut().for_each(|less: &mut AtRadius| less.error = less.error.min(own));
                found.push(AtRadius { radius, error: own });
            } else if radius > 1.05 * least.upper.unwrap_or(least.lower) || radius > self.radius {
                let prover = self.ball.prover(self.evidence.clone(), radius, model.settings().level)?;
                let other =
                    Self { prover, radius, evidence: self.evidence.clone(), domain: self.domain.clone(), ..*self };
                found.push(
                    other.upper_ends(THRIFT).map(|own| AtRadius { radius, error: own.half_width.min(own.error) })?,
                );
            }
        }
        Ok(found)
    }

    fn metric<'b>(&'b self, widest: &'b [f64]) -> Metric<'b> {
        Metric { exponent: self.norm.exponent(), domain: &self.domain, measure: self.measure, widest }
    }

    /// The lower end comes from `inner`, whose functions that fit must be among this one's.
    fn certificate(&self, inner: &Certifier) -> Result<Certificate> {
        let (model, Norms { half_width, error, peak }) = (self.model, self.upper_ends(1)?);
        let (high, witnesses) = (half_width.min(error), inner.witnesses(&peak)?);
        let (mut low, mut sampled) = (0.0, self.is_sampled());
        let mut witness_radius = witnesses.as_ref().map(|witnesses| inner.half_distance(witnesses)).transpose()?;
        if let (Some(witnesses), Some(mut half)) = (&witnesses, witness_radius) {
            // What a correction does to the slopes is not bounded, so only the values count towards a proof.
            if self.norm.has_slopes() {
                let whole = *witness_radius.insert(inner.half_distance_with_slopes(witnesses)?);
                half = if sampled || witnesses.fits.contains(&Fit::Unchecked) { whole } else { half };
            }
            let moves = witnesses.fits.map(|fit| match fit {
                Fit::Proved(distance) => distance,
                Fit::Unchecked => witnesses.misfit,
                Fit::Unproved => f64::INFINITY,
            });
            let moved = above(moves[0].midpoint(moves[1]) * self.volume().powf(self.norm.exponent().recip()), 16);
            low = (half - moved).next_down().max(0.0);
            // The upper end is proved, so witnesses that pass it owe their distance to their misfit.
            low = if low > high && !sampled { 0.0 } else { low };
            sampled |= low > 0.0 && witnesses.fits.contains(&Fit::Unchecked);
        }
        // A sampled figure can fall short of a witness, which is then the better estimate.
        let (high, error) = (high.max(low), error.max(low));
        Ok(Certificate {
            norm: self.norm,
            domain: model.settings().domain.clone(),
            basis: model.basis(Interval::Function),
            level: model.settings().level,
            optimal_error: [low, high],
            error,
            constant: if low > 0.0 { (error / low).next_up() } else { f64::INFINITY },
            sampled,
            sampled_upper: self.is_sampled(),
            mesh: if let (Scope::Mesh(sites), None) = (self.scope(), self.measure) { Some(sites.len()) } else { None },
            measure: self.measure.map(Sites::len),
            witness_misfit: witnesses.as_ref().map(|witnesses| witnesses.misfit),
            witness_radius,
            witnesses,
            inflated: Vec::new(),
            maximum: None,
            minimum: None,
            by_radius: Vec::new(),
        })
    }

    fn witnesses(&self, widest: &[f64]) -> Result<Option<Witnesses>> {
        self.monitor.report("finding witnesses", 0, None)?;
        let Some(pair) = self.prover.witnesses(&self.metric(widest))? else { return Ok(None) };
        let (fits, pair) = (pair.each_ref().map(|witness| witness.fit), pair.map(|witness| witness.function));
        let outside = |function: &Function| {
            self.evidence.outside(&self.evidence.errors_of(&function.values(&self.evidence.sites)))
        };
        let witnesses =
            Witnesses { misfit: outside(&pair[0]).max(outside(&pair[1])), pair, fits, peak: widest.to_vec() };
        let is_proved = fits.iter().all(|fit| matches!(fit, Fit::Proved(_)));
        let is_close = witnesses.misfit <= self.evidence.loose_tolerance();
        Ok((is_close && (is_proved || self.keep_within_bounds(&witnesses)?)).then_some(witnesses))
    }

    fn keep_within_bounds(&self, Witnesses { pair, peak, misfit, .. }: &Witnesses) -> Result<bool> {
        let others = match self.scope() {
            mesh @ Scope::Mesh(_) => mesh.probes(&self.metric(peak), PROBES),
            _ => grid::uniform(&self.domain, PROBES, 0, "witnesses"),
        };
        let probes = Sites::from_flat(peak.len(), peak.clone()).joined(&others);
        let bands = Bands(&*self.prover).at(&probes)?;
        let slack = NEGLIGIBLE * (bands[0].high - bands[0].low) + 10.0 * misfit;
        let is_inside = |(value, band): (f64, &Enclosure)| (band.low - slack..=band.high + slack).contains(&value);
        Ok(pair.iter().all(|function| function.values(&probes).into_iter().zip(&bands).all(is_inside)))
    }

    /// A lower bound on half the distance between two witnesses.
    fn half_distance(&self, Witnesses { pair, peak, .. }: &Witnesses) -> Result<f64> {
        let [low, high] = pair.each_ref().map(Graph::of);
        if self.norm.exponent() == f64::INFINITY {
            return Ok(((high.at_point(peak) - low.at_point(peak)).low / 2.0).max(0.0));
        }
        Ok(self.measure([&low, &high], Task::Separation, self.norm.exponent(), pair[0].effort())?.half_width)
    }
}

/// Refuses sites that no mean of the model's error can be taken over.
fn check_measure(model: &Model, sites: &Sites) -> Result<()> {
    let values = model.values(sites)?;
    let is_outside = |row: usize| {
        model
            .settings()
            .domain
            .as_ref()
            .is_some_and(|domain| !model.fitted().class.reaches(domain, &sites.functional(row)))
    };
    let fault = |row: usize| match () {
        () if values[row].is_nan() => Some("has a gap or a new label"),
        () if sites.kind(row) != Some(Kind::Value) => Some("is no value at a point"),
        () => is_outside(row).then_some("lies outside the domain, where the class says nothing"),
    };
    match (0..sites.len()).find_map(|row| Some((row + 1, fault(row)?))) {
        Some((row, fault)) => Err(Error::Shape(format!("row {row} of the measure {fault}"))),
        None if sites.is_empty() => Err(Error::Shape("the measure has no rows".into())),
        None => Ok(()),
    }
}
