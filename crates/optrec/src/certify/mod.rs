//! Brackets on the Chebyshev radius R(K_w): the least worst-case error that any method can have on the data.
//!
//! From below it is half the distance of two functions of the class that are proved to fit. From above it is the worst
//! error of any one function: the model's, or the midpoint of the bounds, whose error is their half-width.

mod cells;
mod certificate;
mod inflate;

mod sampled;
mod surface;
mod witnesses;

use cells::{Job, Norms, Task};
pub use certificate::{Certificate, Inflated, Norm};
use optrec_core::data::{Domain, Sites};
use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::spatial::grid;
use optrec_core::{Error, Monitor, Result};
use optrec_gp::MOST_SITES;
use optrec_prove::evidence::Evidence;
use optrec_prove::prover::{Metric, Prover, Scope};
use optrec_prove::witness::Fit;
use surface::{Bands, Graph, Surface};
pub use witnesses::Witnesses;

use crate::model::{Bounds, Interval, Model};

/// Cells are used in up to this many dimensions, since each one doubles their corners.
const MOST_PROVED: usize = 3;
/// Witnesses with no proof may leave the proved bounds by this share of the widest, for a solver's tolerance. That is
/// checked at so many sites.
const NEGLIGIBLE: f64 = 1e-4;
const PROBES: usize = 32;

impl Model {
    /// Brackets the least worst-case error that any method can have on this model's data, and bounds the model's own.
    /// Each of `inflations` adds the bracket for data that may be further off by that much, in root mean square.
    ///
    /// # Errors
    /// If the model has no radius, or an inflation is negative.
    pub fn certify(&self, norm: Norm, inflations: &[f64], monitor: Monitor) -> Result<Certificate> {
        if let Some(epsilon) = inflations.iter().find(|epsilon| !(0.0..1e100).contains(*epsilon)) {
            refuse!("an inflation is a size of error, so 0 or more, not {epsilon}");
        }
        let certifier = Certifier::new(self, norm, monitor)?;
        let mut certificate = certifier.certificate(&certifier)?;
        let [low, high] = certificate.optimal_error;
        for &epsilon in inflations {
            let own = (epsilon > 0.0).then(|| certifier.inflated(epsilon)).transpose()?;
            certificate.sampled |= own.as_ref().is_some_and(|own| own.sampled);
            let [own_low, own_high] = own.map_or([low, high], |own| own.optimal_error);
            certificate.inflated.push(Inflated { epsilon, optimal_error: [own_low.max(low), own_high] });
        }
        Ok(certificate)
    }

    /// The two functions behind the lower end of [`Model::certify`].
    ///
    /// # Errors
    /// If the model has no radius, or no function within it could be made to fit the data.
    pub fn witnesses(&self, norm: Norm, monitor: Monitor) -> Result<Witnesses> {
        if self.settings().is_proved() && self.fitted().bounds.is_local() {
            Error::check_limit("sites", self.samples().sites().runs().count(), MOST_SITES, "witnesses need fewer")?;
        }
        let certifier = Certifier::new(self, norm, monitor)?;
        certifier.witnesses(&certifier.widest()?.peak)?.ok_or(Error::Numerical(
            "no two functions were found that are sure to fit the data within the radius. Either the radius is very near \
             the least norm, or the functions that fit differ by little more than rounding",
        ))
    }
}

struct Certifier<'a> {
    model: &'a Model,
    evidence: Evidence,
    prover: Box<dyn Prover>,
    domain: Domain,
    norm: Norm,
    monitor: Monitor<'a>,
}

impl<'a> Certifier<'a> {
    fn new(model: &'a Model, norm: Norm, monitor: Monitor<'a>) -> Result<Self> {
        let (Bounds::Proved { radius, ball }, settings) = (&model.fitted().bounds, model.settings()) else {
            return Err(Error::Shape(
                "this model has no radius, so there is no worst case to speak of: fit it with a radius and a stated noise".into(),
            ));
        };
        if model.samples().schema().curved_input().is_some() && !model.fitted().class.has_table() {
            let reason = "a norm is taken over a box, which a category or a place on the globe is not";
            return Err(Error::Shape(reason.into()));
        }
        let evidence = Evidence::new(model.samples(), &settings.noise)?.bounded(settings.level);
        let sides = settings.domain.as_ref().map_or_else(|| evidence.sites.extent(), |domain| domain.sides().to_vec());
        let domain = Domain::new(sides)?;
        let prover = ball.prover(evidence.clone(), *radius, settings.level)?;
        Ok(Self { model, evidence, prover, domain, norm, monitor })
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
        match self.prover.scope() {
            Scope::Cells if self.domain.sides().len() > MOST_PROVED => Scope::Sample,
            scope => scope,
        }
    }

    /// The norms of the half-width and of the model's worst error.
    fn errors_in(&self, exponent: f64, effort: usize) -> Result<Norms> {
        self.measure(
            [&Bands(&*self.prover), &Graph::of(&self.model.fitted().predictor)],
            Task::Errors,
            exponent,
            effort,
        )
    }

    fn widest(&self) -> Result<Norms> {
        self.errors_in(f64::INFINITY, self.prover.effort() / if self.norm == Norm::SUP { 1 } else { 4 })
    }

    fn metric<'b>(&'b self, widest: &'b [f64]) -> Metric<'b> {
        Metric { exponent: self.norm.exponent(), domain: &self.domain, widest }
    }

    /// The lower end comes from `inner`, whose functions that fit must be among this one's.
    fn certificate(&self, inner: &Certifier) -> Result<Certificate> {
        let (model, Norms { mut half_width, mut error, peak }) = (self.model, self.widest()?);
        if self.norm != Norm::SUP {
            Norms { half_width, error, .. } = self.errors_in(self.norm.exponent(), self.prover.effort())?;
            if error.is_finite()
                && let Some(bound) = self.prover.distance_bound(&model.fitted().predictor, &self.metric(&peak))?
            {
                error = error.min(bound);
            }
        }
        let (high, witnesses) = (half_width.min(error), inner.witnesses(&peak)?);
        let mesh = if let Scope::Mesh(sites) = self.scope() { Some(sites.len()) } else { None };
        let (mut low, mut sampled) = (0.0, matches!(self.scope(), Scope::Sample));
        let witness_radius = witnesses.as_ref().map(|witnesses| inner.half_distance(witnesses)).transpose()?;
        if let (Some(witnesses), Some(half)) = (&witnesses, witness_radius) {
            let volume = if mesh.is_some() { 1.0 } else { cells::volume(self.domain.sides()) };
            let moves = witnesses.fits.map(|fit| match fit {
                Fit::Proved(distance) => distance,
                Fit::Unchecked => witnesses.misfit,
                Fit::Unproved => f64::INFINITY,
            });
            let moved = above(moves[0].midpoint(moves[1]) * volume.powf(self.norm.exponent().recip()), 16);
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
            mesh,
            witness_misfit: witnesses.as_ref().map(|witnesses| witnesses.misfit),
            witness_radius,
            witnesses,
            inflated: Vec::new(),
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
        if self.norm == Norm::SUP {
            return Ok(((high.at_point(peak) - low.at_point(peak)).low / 2.0).max(0.0));
        }
        Ok(self.measure([&low, &high], Task::Separation, self.norm.exponent(), pair[0].effort())?.half_width)
    }
}
