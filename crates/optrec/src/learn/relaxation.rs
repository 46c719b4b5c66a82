//! Fits by the general method: for measurements that are not values, and for classes that have no method of their own.

use optrec_core::function::Function;
use optrec_core::function::envelope::Modulus;
use optrec_core::spec::{Class, Radius, ShapeConstraints, Space};
use optrec_core::{Error, Result};
use optrec_prove::ball::Ball;
use optrec_prove::compact::{Dictionary, OwnProver, SetProver, TableClass};
use optrec_prove::evidence::Evidence;
use optrec_prove::general::RelaxedBall;
use optrec_prove::lipschitz::least::{Least, least_norm};
use optrec_prove::penalty::Solve;
use optrec_prove::prover::LeastNorm;
use optrec_prove::relaxation::{Found, Goal, Region, Subspace, check_rows, solve};

use super::job::{Job, resolve};
use super::learner::{Fit, Learner};
use crate::model::{Bounds, Fitted};

/// The most rows of a class whose program grows faster than they do. More are refused, to spare the time that they
/// would take.
const MOST_ROWS: usize = 5000;

/// The class of a job, as the general method takes it.
pub fn ball_of(job: &Job, constraints: ShapeConstraints) -> Result<RelaxedBall> {
    let dictionary = job.class.snapshots().map(|table| Dictionary::new(table, job.samples)).transpose()?;
    Ok(RelaxedBall { class: job.class.clone(), domain: job.domain.clone(), constraints, dictionary })
}

pub struct Relaxed;

impl Learner for Relaxed {
    fn fit(&self, job: &Job) -> Result<Fit> {
        let ball = checked_ball(job, ShapeConstraints::free(job.domain.sides().len()))?;
        let space = match &ball.dictionary {
            Some(dictionary) => Box::new(TableClass::validated(dictionary, &Evidence::rows(job.samples), &job.domain)),
            None => ball.subspace(job.settings.space.as_ref(), job.samples.sites())?,
        };
        Fitter { job, space: &*space }.estimated()
    }

    fn prove(&self, job: &Job) -> Result<Fitted> {
        prove(job, ShapeConstraints::free(job.domain.sides().len()))
    }
}

fn checked_ball(job: &Job, constraints: ShapeConstraints) -> Result<RelaxedBall> {
    let ball = ball_of(job, constraints)?;
    let is_light = matches!(job.class, Class::Near { .. } | Class::NearSpan(_) | Class::Hull(_) | Class::Set(_));
    check_rows(job.samples.len(), if is_light { 4 * MOST_ROWS } else { MOST_ROWS }).map(|()| ball)
}

/// The fit with proved bounds, in a shape that the class can make use of.
pub fn prove(job: &Job, constraints: ShapeConstraints) -> Result<Fitted> {
    let ball = checked_ball(job, constraints)?;
    let plain = |predictor: Function, ball: Ball| Fitted {
        class: job.class.clone(),
        noise: job.settings.noise.clone(),
        space: Space::Class,
        least_norm: None,
        solve: None,
        predictor,
        bounds: Bounds::Proved { radius: 0.0, ball },
    };
    match (&job.class, &job.evidence, &ball.dictionary) {
        (Class::Set(_), Some(evidence), Some(dictionary)) => {
            let prover =
                SetProver::new(dictionary, &job.domain, evidence, job.settings.level).ok_or_else(Error::no_function)?;
            Ok(plain(prover.midway(), Ball::Set { dictionary: dictionary.clone(), domain: job.domain.clone() }))
        }
        (Class::Own(own), Some(evidence), _) => {
            let prover =
                OwnProver::new(own, &job.domain, evidence, job.settings.level).ok_or_else(Error::no_function)?;
            let found = Fitter { job, space: &prover.nearest() }.within(evidence, 0.0, 0.0)?;
            Ok(plain(found.function, Ball::Own(own.clone(), job.domain.clone())))
        }
        (Class::Hull(_), Some(evidence), _) => {
            if region(&ball, evidence.widely_bounded(), 0.0)?.is_empty() {
                return Err(Error::no_function());
            }
            let found = Fitter { job, space: &*ball.subspace(None, &evidence.sites)? }.within(evidence, 0.0, 0.0)?;
            Ok(plain(found.function, Ball::Relaxed(ball)))
        }
        _ => {
            let ((radius, evidence), space) =
                (job.premises()?, ball.subspace(job.settings.space.as_ref(), job.samples.sites())?);
            Fitter { job, space: &*space }.proved(&ball, radius, evidence)
        }
    }
}

fn region(ball: &RelaxedBall, evidence: Evidence, radius: f64) -> Result<Region> {
    Ok(Region::new(ball.relaxation().ok_or(Error::Numerical("no proof is known for this class"))?, evidence, radius))
}

struct Fitter<'a> {
    job: &'a Job<'a>,
    space: &'a dyn Subspace,
}

impl Fitter<'_> {
    fn solve(&self, data: &Evidence, goal: Goal) -> Result<Found> {
        solve(self.space, data, goal, self.job.monitor)?.ok_or(Error::Numerical("the general solver found no fit"))
    }

    /// A function within the radius that fits, or else the one that comes nearest.
    fn within(&self, evidence: &Evidence, radius: f64, least: f64) -> Result<Found> {
        let central = solve(self.space, &evidence.bounded(0.95), Goal::Central { radius, least }, self.job.monitor)?;
        central.map_or_else(|| self.solve(evidence, Goal::Nearest { radius }), Ok)
    }

    /// A norm at which a function varies by as much as the data do.
    fn usual_norm(&self, data: &Evidence) -> f64 {
        data.centre_and_unit(self.space.has_constants()).1 * self.space.norm_unit()
    }

    /// The fit under the stated loss, if there is one.
    fn stated(&self, data: &Evidence) -> Result<Option<Found>> {
        self.job.penalty().map(|penalty| self.solve(data, Goal::Penalty(penalty))).transpose()
    }

    fn finish<B>(&self, found: Found, least_norm: Option<LeastNorm>, bounds: B, noise: f64) -> Fitted<B> {
        let (job, rows) = (self.job, Evidence::rows(self.job.samples));
        let misfit = || rows.misfit(&rows.errors_of(&found.function.values(&rows.sites)));
        let solve = job.penalty().map(|penalty| Solve::new(Some(penalty), misfit(), found.norm, found.floor));
        let (class, noise) = (job.class.clone(), job.noise(noise));
        Fitted { class, noise, space: found.spec, least_norm, solve, predictor: found.function, bounds }
    }

    /// What values prove of a Hölder constant with no shape. A program that is solved to a tolerance misses a steep rise
    /// between sites that are very close.
    fn by_pairs(&self, evidence: &Evidence) -> Result<Option<Least>> {
        let Some(modulus) = Modulus::of(&self.job.class, &self.job.domain).filter(|_| self.job.class.is_lipschitz())
        else {
            return Ok(None);
        };
        evidence.sites.are_points().then(|| least_norm(evidence, &modulus, self.job.monitor)).transpose()
    }

    fn proved(&self, ball: &RelaxedBall, radius: Radius, evidence: &Evidence) -> Result<Fitted> {
        let (bounded, stated) =
            (evidence.bounded(0.95), if let Radius::Number(radius) = radius { radius } else { 0.0 });
        let flattest = solve(self.space, &bounded, Goal::Least, self.job.monitor)?.filter(|found| {
            bounded.outside(&bounded.errors_of(&found.function.values(&bounded.sites))) <= bounded.loose_tolerance()
        });
        let upper = flattest.as_ref().map(|found| found.norm);
        let usual = self.usual_norm(evidence);
        let most = (2.0 * upper.unwrap_or(1e3 * usual)).max(2.0 * stated).max(1e-6 * usual);
        let [likely, sure] = [bounded, evidence.widely_bounded()].map(|evidence| region(ball, evidence, most));
        let (likely, sure) = (likely?, sure?);
        let proved = |region: &Region| if upper.is_none() && region.is_empty() { most } else { region.least_norm() };
        let (shapeless, needed) = self.by_pairs(evidence)?.map_or((0.0, 0.0), |least| (least.norm.lower, least.needed));
        let lower = proved(&likely).max(shapeless);
        let least = LeastNorm { lower, upper: upper.map(|upper| upper.max(lower)) };
        let radius = resolve(radius, least, if lower > stated { proved(&sure).max(needed) } else { 0.0 })?;
        let found = match (self.stated(&Evidence::rows(self.job.samples))?, flattest) {
            (Some(found), _) => found,
            (None, Some(flattest)) if evidence.is_exact() && flattest.norm <= radius * (1.0 + 1e-6) => flattest,
            _ => self.within(evidence, radius, lower)?,
        };
        Ok(self.finish(found, Some(least), Bounds::Proved { radius, ball: Ball::Relaxed(ball.clone()) }, 0.0))
    }

    fn estimated(&self) -> Result<Fit> {
        let exact = self.job.evidence.as_ref().filter(|evidence| evidence.is_exact() && self.job.penalty().is_none());
        let data = self.job.data();
        let (refits, usual) = (self.job.refits(&data), self.usual_norm(&data));
        let fit = |data: &Evidence, radius: f64| match self.stated(data)? {
            Some(found) => Ok(found),
            None if exact.is_some() => solve(self.space, data, Goal::Least, self.job.monitor)?
                .map_or_else(|| self.solve(data, Goal::Nearest { radius: 1e4 * usual }), Ok),
            None => self.solve(data, Goal::Nearest { radius }),
        };
        // With noise, the radius is the one that predicts the folds best.
        let start = if self.job.class.is_near() { 1e-3 } else { 0.3 };
        let steps = if exact.is_some() || self.job.penalty().is_some() { 1 } else { 16 };
        let (logarithm, residuals) = refits.search((start * usual).ln(), 0.7, steps, |logarithm| {
            refits.residuals(|train| Ok(fit(train, logarithm.exp())?.function))
        })?;
        let errors = refits.errors(&residuals, exact.is_some(), self.job.samples);
        let noise = errors.deviation.noise();
        Ok(self.finish(fit(&data, logarithm.exp())?, None, errors, noise))
    }
}
