//! Brackets on the Chebyshev radius R(K_w): the least worst-case error that any method can have on the data.
//!
//! From below it is half the distance of two witnesses, functions of the class that fit. From above it is the worst
//! error of any one function: the model's, or the midpoint of the bounds, whose error is their half-width.

mod cells;
mod certificate;
mod inflate;
mod mesh;
mod sampled;
mod surface;
mod witnesses;

use cells::{Job, Outcome, Task};
pub use certificate::{Certificate, Inflated, Norm};
use surface::{Bands, Graph, Surface};
pub use witnesses::Witnesses;

use crate::bounds::evidence::Evidence;
use crate::class::kernel::MOST_SITES;
use crate::class::{Aim, Prover, Scope};
use crate::error::refuse;
use crate::model::{Ball, Bounds};
use crate::numeric::random;
use crate::numeric::rounding::Enclosure;
use crate::space::function::Function;
use crate::{Domain, Error, Model, Monitor, Result, Sites};

/// Cells are used in up to this many dimensions.
const MOST_PROVED: usize = 3;
/// Witnesses count only if they miss the data by less than this share of their distance.
const NEGLIGIBLE: f64 = 1e-3;
/// Sites at which witnesses are held to the proved bounds.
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
        let Bracket { low, high, error, witnesses } = certifier.bracket(&certifier)?;
        let inflated = inflations.iter().map(|&epsilon| {
            let bracket = if epsilon == 0.0 { [low, high] } else { certifier.inflated(epsilon)? };
            Ok(Inflated { epsilon, optimal_error: [bracket[0].max(low), bracket[1]] })
        });
        Ok(Certificate {
            norm,
            domain: self.settings().domain.clone(),
            basis: self.basis(crate::Interval::Function),
            level: self.settings().level,
            optimal_error: [low, high],
            error,
            constant: if low > 0.0 { (error / low).next_up() } else { f64::INFINITY },
            sampled: matches!(certifier.scope(), Scope::Sample) || certifier.prover.has_sampled_witnesses(),
            mesh: if let Scope::Mesh(sites) = certifier.scope() { Some(sites.len()) } else { None },
            witness_misfit: witnesses.as_ref().map(|witnesses| witnesses.misfit),
            witnesses,
            inflated: inflated.collect::<Result<_>>()?,
        })
    }

    /// The two functions behind the lower end of [`Model::certify`].
    ///
    /// # Errors
    /// If the model has no radius, or no function within it could be made to fit the data.
    pub fn witnesses(&self, norm: Norm, monitor: Monitor) -> Result<Witnesses> {
        let count = self.samples().sites().runs().count();
        if matches!(self.fitted().bounds, Bounds::Proved { ball: Ball::Near(_), .. }) && count > MOST_SITES {
            return Err(Error::TooLarge { what: "sites", count, limit: MOST_SITES, remedy: "witnesses need fewer" });
        }
        let certifier = Certifier::new(self, norm, monitor)?;
        certifier.witnesses(&certifier.widest()?.peak)?.ok_or(Error::Numerical(
            "no two functions were found that are sure to fit the data within the radius. Either the radius is very near \
             the least norm, or the functions that fit differ by little more than rounding",
        ))
    }
}

/// The ends of the optimal error, the model's own error, and the witnesses of the lower end.
struct Bracket {
    low: f64,
    high: f64,
    error: f64,
    witnesses: Option<Witnesses>,
}

struct Certifier<'a> {
    model: &'a Model,
    radius: f64,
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
            return Err(Error::Shape(
                "a norm is taken over a box, which a category or a place on the globe is not".into(),
            ));
        }
        let evidence = Evidence::new(model.samples(), &settings.noise)?.bounded(settings.level);
        let domain = Domain::new(
            settings.domain.as_ref().map_or_else(|| evidence.sites.extent(), |domain| domain.sides().to_vec()),
        )?;
        let prover = ball.prover(evidence.clone(), *radius, settings.level)?;
        Ok(Self { model, radius: *radius, evidence, prover, domain, norm, monitor })
    }

    fn measure(&self, surfaces: [&dyn Surface; 2], task: Task, exponent: f64, effort: usize) -> Result<Outcome> {
        let job = Job { surfaces, task, domain: &self.domain, exponent, effort, monitor: self.monitor };
        match self.scope() {
            Scope::Cells => job.run(),
            Scope::Sample => sampled::estimate(&job),
            Scope::Mesh(sites) => mesh::measure(&job, sites),
        }
    }

    fn scope(&self) -> Scope<'_> {
        match self.prover.scope() {
            Scope::Cells if self.domain.sides().len() > MOST_PROVED => Scope::Sample,
            scope => scope,
        }
    }

    /// The norms of the half-width and of the model's worst error.
    fn bounds_in(&self, exponent: f64, effort: usize) -> Result<Outcome> {
        let figures =
            |[bounds, fit]: [Enclosure; 2]| [((bounds.high - bounds.low) / 2.0).max(0.0), (bounds - fit).magnitude()];
        self.measure(
            [&Bands(&*self.prover), &Graph::of(&self.model.fitted().predictor)],
            Task::Above(figures),
            exponent,
            effort,
        )
    }

    fn widest(&self) -> Result<Outcome> {
        self.bounds_in(f64::INFINITY, self.prover.effort() / if self.norm == Norm::SUP { 1 } else { 4 })
    }

    fn aim<'b>(&'b self, widest: &'b [f64]) -> Aim<'b> {
        Aim { exponent: self.norm.exponent(), domain: &self.domain, widest }
    }

    /// The lower end comes from `inner`, whose functions that fit must be among this one's.
    fn bracket(&self, inner: &Certifier) -> Result<Bracket> {
        let widest = self.widest()?;
        let ([high, error], (low, witnesses)) = (self.above(&widest)?, inner.below(&widest.peak)?);
        Ok(match low <= high {
            true => Bracket { low, high, error, witnesses },
            // A sampled figure can fall short of a witness, which is then the better estimate.
            false if matches!(self.scope(), Scope::Sample) => {
                Bracket { low, high: low, error: error.max(low), witnesses }
            }
            // The upper end is proved, so these witnesses owe their distance to their misfit.
            false => Bracket { low: 0.0, high, error, witnesses: None },
        })
    }

    /// Upper bounds on the optimal error and on the model's.
    fn above(&self, widest: &Outcome) -> Result<[f64; 2]> {
        let [half_width, mut error] = if self.norm == Norm::SUP {
            widest.bounds
        } else {
            self.bounds_in(self.norm.exponent(), self.prover.effort())?.bounds
        };
        if self.norm != Norm::SUP && error.is_finite() {
            error = error.min(
                self.prover.distance_bound(&self.model.fitted().predictor, &self.aim(&widest.peak))?.unwrap_or(error),
            );
        }
        Ok([half_width.min(error), error])
    }

    fn witnesses(&self, widest: &[f64]) -> Result<Option<Witnesses>> {
        self.monitor.report("finding witnesses", 0, None)?;
        let Some(pair) = self.prover.witnesses(&self.aim(widest))? else { return Ok(None) };
        let outside = |function: &Function| {
            self.evidence.outside(&self.evidence.errors_of(&function.values(&self.evidence.sites)))
        };
        let misfit = outside(&pair[0]).max(outside(&pair[1]));
        // Even a tiny misfit can free a function greatly, as between two sites that nearly coincide.
        let others = match self.scope() {
            mesh @ Scope::Mesh(_) => mesh.probes(&self.aim(widest), PROBES),
            _ => random::sites(&self.domain, PROBES, 0, "witnesses"),
        };
        let probes = Sites::from_flat(widest.len(), widest.to_vec()).joined(&others);
        // A mean is fitted by a rule, which is less exact than a solver.
        let tolerance = self.evidence.tolerance() * if self.evidence.sites.are_points() { 1e2 } else { 1e4 };
        let bands = Bands(&*self.prover).at(&probes)?;
        let slack = NEGLIGIBLE / 10.0 * (bands[0].high - bands[0].low) + 10.0 * misfit;
        let is_inside = |function: &Function| {
            function
                .values(&probes)
                .into_iter()
                .zip(&bands)
                .all(|(value, band)| (band.low - slack..=band.high + slack).contains(&value))
        };
        Ok((misfit <= tolerance && pair.iter().all(is_inside)).then_some(Witnesses {
            pair,
            peak: widest.to_vec(),
            misfit,
        }))
    }

    /// A lower bound on the optimal error, and the witnesses that it rests on.
    fn below(&self, widest: &[f64]) -> Result<(f64, Option<Witnesses>)> {
        let Some(witnesses) = self.witnesses(widest)? else { return Ok((0.0, None)) };
        let [low, high] = witnesses.pair.each_ref().map(Graph::of);
        let half = if self.norm == Norm::SUP {
            ((high.at_point(widest) - low.at_point(widest)).low / 2.0).max(0.0)
        } else {
            self.measure([&low, &high], Task::GapBelow, self.norm.exponent(), witnesses.pair[0].effort())?.bounds[0]
        };
        let volume = if let Scope::Mesh(_) = self.scope() { 1.0 } else { cells::volume(self.domain.sides()) };
        let misfit = witnesses.misfit * volume.powf(self.norm.exponent().recip());
        drop((low, high));
        Ok((if misfit > NEGLIGIBLE * half { 0.0 } else { half }, Some(witnesses)))
    }
}
