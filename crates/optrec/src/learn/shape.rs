//! Fits a function of a known shape. A Lipschitz ball has methods for that; any other fit is given the shape afterwards.

use optrec_core::data::Input;
use optrec_core::function::Function;
use optrec_core::function::envelope::{Modulus, Side};
use optrec_core::function::formula::{Formula, Limited, Outside};
use optrec_core::spec::{Radius, ShapeConstraints, Space};
use optrec_core::{Error, Result};
use optrec_gp::Process;
use optrec_gp::dense::System;
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::general::RelaxedBall;
use optrec_prove::prover::LeastNorm;
use optrec_prove::shape::{ConeProver, MOST_COMPARED, Rows, Stencils, Supports, correction, enforce, nearest};

use super::job::{Job, resolve};
use super::learner::Fit;
use super::{kernel, relaxation};
use crate::model::{Bounds, Fitted};

/// The most sites of the process that moves a fit.
const MOST_SITES: usize = 2000;
/// A stencil holds if it lacks no more than this share of the size of the data.
const TOLERANCE: f64 = 1e-7;

/// A shape, and the rows that have been checked against it.
struct Shaper<'a> {
    job: &'a Job<'a>,
    constraints: ShapeConstraints,
    /// The data, if their errors are bounded one by one, and then those of them in the domain.
    bounded: Option<&'a Evidence>,
    rows: Option<Rows<'a>>,
    are_inside: bool,
}

impl<'a> Shaper<'a> {
    fn new(job: &'a Job, constraints: ShapeConstraints) -> Result<Self> {
        let (samples, bounded) = (job.samples, job.evidence.as_ref().filter(|evidence| evidence.law == Law::Each));
        let inside =
            Vec::from_iter((0..samples.len()).filter(|&row| job.shape_holds_on(&samples.sites().functional(row))));
        let are_inside = inside.len() == samples.len();
        let rows =
            bounded.map(|_| Rows::new(samples, &job.settings.noise, inside, Evidence::rows(samples).tolerance()));
        rows.iter().try_for_each(|rows| rows.check_range_and_order(&constraints))?;
        Ok(Self { job, constraints, bounded, rows, are_inside })
    }

    fn supports(&self) -> Option<Supports<'_>> {
        let rows = self.rows.as_ref().filter(|_| self.constraints.curvature != 0.0)?;
        Some(Supports::new(rows, &self.constraints, &self.job.domain))
    }

    /// The fit by a method of the Lipschitz class that knows the shape, if one applies.
    fn lipschitz(&self, supports: Option<&Supports>) -> Result<Option<Fitted>> {
        let (Self { job, constraints, .. }, count) = (self, self.job.samples.len());
        let modulus =
            Modulus::of(&job.class, &job.domain).filter(|own| job.class.is_lipschitz() && own.outline.is_none());
        let (Some(modulus), Some(radius), None | Some(Space::Envelope), true) =
            (modulus, job.settings.radius, &job.settings.space, self.are_inside)
        else {
            return Ok(None);
        };
        let is_plain = constraints.curvature == 0.0 && job.samples.sites().are_points() && job.settings.loss.is_none();
        if let Some(evidence) = self.bounded.filter(|_| is_plain && count <= MOST_COMPARED) {
            return cones(job, evidence, modulus, radius, constraints.clone()).map(Some);
        }
        if count > MOST_SITES || modulus.exponent != 1.0 && constraints.curvature != 0.0 {
            return Ok(None);
        }
        supports.iter().try_for_each(|supports| supports.check(None))?;
        // Slopes that span more digits than the program keeps are left to the method for any class.
        match relaxation::prove(job, constraints.clone()) {
            Err(Error::Numerical(_)) => Ok(None),
            found => Ok(Some(found?).filter(|fitted| fitted.least_norm.is_none_or(|least| least.upper.is_some()))),
        }
    }

    /// A fit, given the shape. `own` is the process that it is the mean of, if it is one. Calibrated bounds lie about the
    /// free fit, which is then kept.
    fn project<B>(&self, free: Fitted<B>, own: Option<Process>, supports: Option<Supports>) -> Result<Fitted<B>> {
        let (Self { job, constraints, .. }, sites, function) = (self, self.job.samples.sites(), &free.predictor);
        let shaped = |start: Function| Limited {
            outside: (!self.are_inside).then(|| Outside { domain: job.domain.clone(), function: function.clone() }),
            free: (!job.settings.is_proved()).then(|| function.clone()),
            ..enforce(start, constraints, &job.domain, sites, self.rows.as_ref(), supports.as_ref())
        };
        let candidates = starts(job, function.clone(), own, constraints)?.into_iter().map(shaped).collect();
        let predictor =
            Formula::Limited(nearest(candidates, function, &job.domain, sites, self.bounded)).on(&job.domain);
        supports.iter().try_for_each(|supports| supports.check(Some(&predictor)))?;
        // The function that attains the least norm need not have the shape.
        let least_norm = free.least_norm.map(|least| LeastNorm { upper: None, ..least });
        Ok(Fitted { predictor, least_norm, solve: None, ..free })
    }
}

/// The fit with no radius. `free` gives the one that knows nothing of the shape, whose errors it keeps.
pub fn fit(job: &Job, constraints: ShapeConstraints, free: impl FnOnce() -> Result<Fit>) -> Result<Fit> {
    let (shaper, free) = (Shaper::new(job, constraints)?, free()?);
    let own = free.bounds.deviation.process().filter(|_| !free.bounds.deviation.is_local()).cloned();
    shaper.project(free, own, shaper.supports())
}

/// The fit with proved bounds, which the shape narrows.
pub fn prove(job: &Job, constraints: ShapeConstraints, free: impl FnOnce() -> Result<Fitted>) -> Result<Fitted> {
    let shaper = Shaper::new(job, constraints.clone())?;
    let supports = shaper.supports();
    if let Some(fitted) = shaper.lipschitz(supports.as_ref())? {
        return Ok(fitted);
    }
    let free = free()?;
    let own = match &free.bounds {
        Bounds::Proved { ball: Ball::Kernel(ball), .. } if job.evidence.as_ref().is_some_and(Evidence::is_exact) => {
            Some(Process::unit(ball.kernel.clone(), 0.0))
        }
        _ => None,
    };
    let fitted = shaper.project(free, own, supports)?;
    // A prover knows the domain as a box, which a polygon or a part of the globe is not. The model still cuts its bounds to the range.
    let is_flat =
        !job.samples.schema().inputs().iter().any(|input| matches!(input, Input::Cycle { .. } | Input::Place { .. }));
    let is_box = job.settings.domain.as_ref().is_none_or(|domain| domain.outline().is_none());
    let bounds = match fitted.bounds {
        Bounds::Proved { radius, ball } if is_flat && is_box => {
            let class = RelaxedBall::plain(fitted.class.clone(), job.domain.clone());
            Bounds::Proved { radius, ball: Ball::Shaped { ball: ball.into(), class, constraints } }
        }
        bounds => bounds,
    };
    Ok(Fitted { bounds, ..fitted })
}

fn cones(
    job: &Job,
    evidence: &Evidence,
    modulus: Modulus,
    radius: Radius,
    constraints: ShapeConstraints,
) -> Result<Fitted> {
    let at = |radius: f64| ConeProver::new(evidence.clone(), &modulus, radius, &constraints, &job.domain);
    let lower = at(0.0).cones.steepest().0;
    let least = LeastNorm { lower, upper: Some(lower * (1.0 + 1e-11)) };
    let radius = resolve(radius, least, lower)?;
    Ok(Fitted {
        class: job.class.clone(),
        noise: job.settings.noise.clone(),
        space: Space::Envelope,
        least_norm: Some(least),
        solve: None,
        predictor: at(radius).function(Side::Middle),
        bounds: Bounds::Proved { radius, ball: Ball::Cones { modulus, constraints, domain: job.domain.clone() } },
    })
}

/// One or more functions near the fit, to be given the shape.
///
/// A fit that has a process of its own is moved by it, until it has the shape at many sites. Any other is moved by the
/// likeliest process. That cannot undo kinks which are sharper than its own, and swings wildly if it tries, so the fit as it
/// is and that process's own fit are offered too.
fn starts(job: &Job, fit: Function, own: Option<Process>, constraints: &ShapeConstraints) -> Result<Vec<Function>> {
    let tolerance = TOLERANCE * Evidence::rows(job.samples).centre_and_unit(true).1;
    let stencils = Stencils::new(constraints, &job.domain, job.samples.sites())?;
    let Some(stencils) = stencils.filter(|stencils| !stencils.broken(&fit, tolerance).is_empty()) else {
        return Ok(vec![fit]);
    };
    let (data, is_own) = (job.pooled().sample(MOST_SITES, job.settings.seed, "shape"), own.is_some());
    let Process { kernel, ridge, .. } = own.map_or_else(|| kernel::likeliest(job, &job.class, &data), Ok)?;
    let noise = |site: usize| ridge * data.variance(site) * data.len() as f64 / job.pooled().len() as f64;
    let system = System::new(&kernel, &data.sites, noise)?;
    let moved = |fit: Function| {
        Ok(match correction(&fit, &stencils, &system, tolerance, job.monitor)? {
            Some(change) => Formula::Sum(vec![fit, Function::Kernel(change)]).on(&job.domain),
            None => fit,
        })
    };
    if is_own {
        return moved(fit).map(|fit| vec![fit]);
    }
    let smooth = Function::Kernel(system.fit(&fit.values(&data.sites)));
    Ok(vec![moved(fit.clone())?, moved(smooth)?, fit])
}
