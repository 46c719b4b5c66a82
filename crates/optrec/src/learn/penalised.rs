//! Fits a Sobolev or Besov class in a discrete space, by the method of *Optimal Learning*.
//!
//! Exact data take the limit of a vanishing penalty, which is the fit of least norm. Noisy data take the penalty that
//! predicts rows left out best. With a radius, the fit is then brought inside the class and the noise, and the space is
//! refined for as long as that lowers the certified error. Such a fit is within twice the optimal error.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spatial::grid;
use optrec_core::spec::{Class, Radius, Sobolev};
use optrec_core::{Error, Result};
use optrec_prove::ball::Ball;
use optrec_prove::domain::{Discrete, DomainBall, Goal, OnDomain, Solution, blend, least_squares, on_domain};
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::lipschitz::LipschitzBall;
use optrec_prove::lipschitz::least::Least;
use optrec_prove::penalty::Penalty;
use optrec_prove::prover::LeastNorm;

use super::job::{Job, resolve};
use super::learner::{Fit, Learner};
use super::lipschitz;
use crate::model::{Bounds, Fitted};
use crate::validate::{Refits, Residuals};

/// A refinement must lower the certified error, or the least norm, by this share to be worth another, which doubles the
/// cells along each axis.
const GAIN: f64 = 0.02;
/// Sites at which the certified error is sampled while refining. Each costs a proved query.
const PROBES: usize = 24;
/// With no radius the least norm is only reported, and is worth its conic program up to this many rows.
const FEW_ROWS: usize = 2000;

const NO_SPACE: Error = Error::Numerical("no space of this degree is small enough");

/// A fit, with the space that it lies in.
struct InSpace {
    space: Box<dyn Discrete>,
    solution: Solution,
}

struct Fitter<'a> {
    job: &'a Job<'a>,
    class: Box<dyn OnDomain>,
    holder: Option<&'a LipschitzBall>,
    /// The data that a penalty sees, or the exact data.
    data: Evidence,
}

pub struct Penalised {
    /// The ball that proves the bounds, if the class is a Hölder class.
    pub holder: Option<LipschitzBall>,
}

impl Penalised {
    fn fitter<'a>(&'a self, job: &'a Job) -> Result<Fitter<'a>> {
        let class =
            if let Class::Lipschitz { .. } = job.class { &Class::Sobolev(Sobolev::LIPSCHITZ) } else { &job.class };
        let class = on_domain(class, &job.domain).ok_or(Error::Numerical("the class is not defined on this domain"))?;
        Ok(Fitter { job, class, holder: self.holder.as_ref(), data: job.data() })
    }
}

impl Learner for Penalised {
    fn fit(&self, job: &Job) -> Result<Fit> {
        self.fitter(job)?.estimated()
    }

    fn prove(&self, job: &Job) -> Result<Fitted> {
        let (radius, evidence) = job.premises()?;
        self.fitter(job)?.proved(radius, evidence)
    }
}

impl InSpace {
    fn finish<B>(self, job: &Job, least_norm: Option<LeastNorm>, noise: f64, bounds: B) -> Fitted<B> {
        Fitted {
            class: job.class.clone(),
            noise: job.noise(noise),
            space: self.space.spec(),
            least_norm,
            solve: Some(self.solution.report),
            predictor: self.space.function(&self.solution.coefficients),
            bounds,
        }
    }
}

impl Fitter<'_> {
    /// The spaces to try, from the coarsest. There is at least one.
    fn spaces(&self) -> impl Iterator<Item = Result<Box<dyn Discrete>>> {
        let shape = self.job.evidence.as_ref().filter(|evidence| evidence.is_exact()).unwrap_or(&self.data);
        (0..).map_while(|refinement| self.class.space(self.job.settings.space.as_ref(), shape, refinement).transpose())
    }

    fn first_space(&self) -> Result<Box<dyn Discrete>> {
        self.spaces().next().unwrap_or(Err(NO_SPACE))
    }

    fn penalised(
        &self,
        space: &dyn Discrete,
        data: &Evidence,
        penalty: Penalty,
        start: Option<&[f64]>,
    ) -> Result<Solution> {
        if penalty.mu == 0.0 {
            return least_squares(space, data, penalty, self.job.monitor);
        }
        let found = space.solve(data, Goal::Penalty(penalty), start, self.job.monitor)?;
        found.ok_or(Error::Numerical("the loss has no finite minimum"))
    }

    /// The fit of least norm within bounded noise, if the space has one.
    fn least(&self, space: &dyn Discrete, evidence: &Evidence) -> Result<Option<Solution>> {
        let found = space.solve(evidence, Goal::Least, None, self.job.monitor)?;
        Ok(found.filter(|solution| evidence.is_fitted(&solution.errors)))
    }

    /// The fit of least norm; or, if the space cannot fit, one with a penalty so small that it comes about as near.
    fn nearest(&self, space: &dyn Discrete, evidence: &Evidence) -> Result<Solution> {
        let faint = || self.penalised(space, evidence, self.penalty(space, -9.0), None);
        self.least(space, evidence)?.map_or_else(faint, Ok)
    }

    /// The penalty under which a misfit of e^`logarithm` of the data's size costs as much as a norm of that size.
    fn penalty(&self, space: &dyn Discrete, logarithm: f64) -> Penalty {
        let (unit, beta) = (self.data.centre_and_unit(space.has_constants()).1, space.easiest_power());
        let log_mu = 2.0 * (unit.ln() + logarithm) - beta * (unit * space.norm_unit()).ln();
        Penalty { mu: log_mu.clamp(-700.0, 700.0).exp(), alpha: 2.0, beta }
    }

    /// The penalty that predicts the folds best, with its errors on them.
    fn validate(&self, space: &dyn Discrete, refits: &Refits) -> Result<(Penalty, Residuals)> {
        let mut starts = vec![None::<Vec<f64>>; refits.folds.0.len()];
        let (logarithm, errors) = refits.search(-0.5, -0.4 * space.easiest_power().max(1.5), 28, |logarithm| {
            refits.residuals_with(&mut starts, |train, start| {
                let solution = self.penalised(space, train, self.penalty(space, logarithm), start.as_deref())?;
                Ok(space.function(start.insert(solution.coefficients)))
            })
        })?;
        Ok((self.penalty(space, logarithm), errors))
    }

    /// What proves bounds, with lower bounds on the least norm. None if no proof is known.
    fn ball(&self, evidence: &Evidence, flattest: Option<&Solution>, scale: f64) -> Result<Option<(Ball, Least)>> {
        if let Some(holder) = self.holder {
            return Ok(lipschitz::least(self.job, holder)?.map(|least| (Ball::Lipschitz(holder.clone()), least)));
        }
        if let Some(ball) = super::taylor::ball_of(self.job).filter(|ball| ball.domain.sides().len() > 1) {
            return Ok(Some((Ball::Taylor(ball.clone()), ball.least(evidence, self.job.monitor)?)));
        }
        self.job.monitor.report("finding the least norm", 0, None)?;
        let found = DomainBall::new(&self.job.class, &self.job.domain, evidence, flattest, scale);
        Ok(found.map(|(ball, least)| (Ball::Domain(ball), least)))
    }

    fn estimated(&self) -> Result<Fit> {
        let (Self { job, data, .. }, mut upper) = (self, None);
        let (refits, mut space) = (job.refits(data), self.first_space()?);
        let with_folds = |space: &dyn Discrete, solve: &(dyn Fn(&Evidence) -> Result<Solution> + Sync)| {
            refits.with_whole(solve, |part| space.function(&part.coefficients))
        };
        let (solution, errors) = match job.penalty() {
            Some(penalty) => with_folds(&*space, &|data| self.penalised(&*space, data, penalty, None))?,
            None if data.is_exact() => {
                for finer in self.spaces() {
                    space = finer?;
                    upper = self.least(&*space, data)?.map(|solution| solution.report.norm);
                    if upper.is_some() {
                        break;
                    }
                }
                with_folds(&*space, &|data| self.nearest(&*space, data))?
            }
            None => {
                let (penalty, errors) = self.validate(&*space, &refits)?;
                (self.penalised(&*space, data, penalty, None)?, errors)
            }
        };
        let is_cheap =
            |evidence: &&Evidence| evidence.len() <= FEW_ROWS || (evidence.is_exact() && job.is_sobolev_line(1));
        let scale = solution.report.norm.max(1e-3 * space.norm_unit() * data.centre_and_unit(true).1);
        let lower = job.evidence.as_ref().filter(is_cheap).map(|evidence| {
            let flattest =
                job.is_sobolev_line(2).then(|| self.least(&*space, &evidence.bounded(0.95))).transpose()?.flatten();
            let scale = flattest.as_ref().map_or(scale, |flattest| flattest.report.norm.max(1e-6 * scale));
            self.ball(evidence, flattest.as_ref(), scale)
        });
        let lower = lower.transpose()?.flatten().map(|(_, least)| least.norm.lower);
        let least = lower.map(|lower| LeastNorm { lower, upper: upper.map(|upper| upper.max(lower)) });
        let errors = refits.errors(&errors, upper.is_some(), job.samples);
        Ok(InSpace { space, solution }.finish(job, least, errors.deviation.noise(), errors))
    }

    fn proved(&self, radius: Radius, evidence: &Evidence) -> Result<Fitted> {
        let (job, bounded, first) = (self.job, evidence.bounded(0.95), self.first_space()?);
        let usual = first.norm_unit() * evidence.centre_and_unit(first.has_constants()).1;
        let flattest = self.nearest(&*first, &bounded)?;
        let found = self.ball(evidence, Some(&flattest), flattest.report.norm.max(1e-6 * usual))?;
        let (ball, Least { norm: LeastNorm { lower, .. }, needed }) =
            found.ok_or(Error::Numerical("no proof is known for this class"))?;

        // A multiple and a refusal both need the least norm from above, as nearly as refining gives it.
        let mut least = LeastNorm { lower, upper: None };
        let is_needed = !matches!(radius, Radius::Number(radius) if radius >= needed);
        for space in self.spaces().take_while(|_| is_needed) {
            let Some(found) = self.least(&*space?, &bounded)? else { continue };
            let (found, before) = (found.report.norm.max(lower), least.upper.unwrap_or(f64::INFINITY));
            least.upper = Some(found.min(before));
            if found * (1.0 - GAIN / 4.0) <= lower || found >= before * (1.0 - GAIN) {
                break;
            }
        }
        let radius = resolve(radius, least, needed)?;
        let fit = match job.penalty() {
            Some(penalty) => InSpace { solution: self.penalised(&*first, &self.data, penalty, None)?, space: first },
            None => self.refine(flattest, evidence, radius, &ball, &mut least)?,
        };
        Ok(fit.finish(job, Some(least), 0.0, Bounds::Proved { radius, ball }))
    }

    /// The fit in the class with the least certified error; or, if there is none, the one that comes nearest to that.
    /// `first` is the flattest fit in the first space.
    fn refine(
        &self,
        first: Solution,
        evidence: &Evidence,
        radius: f64,
        ball: &Ball,
        least: &mut LeastNorm,
    ) -> Result<InSpace> {
        let (bounded, probes) =
            (evidence.bounded(0.95), grid::uniform(&self.job.domain, PROBES, self.job.settings.seed, "probes"));
        let (mut first, mut penalty, mut bands, mut best) = (Some(first), None, None, None::<(InSpace, bool)>);
        for space in self.spaces() {
            let space = space?;
            if penalty.is_none() && !evidence.is_exact() {
                penalty = Some(self.validate(&*space, &self.job.refits(&self.data))?.0);
            }
            let flattest = first.take().map_or_else(|| self.nearest(&*space, &bounded), Ok)?;
            let fits = bounded.is_fitted(&flattest.errors);
            least.upper =
                least.upper.into_iter().chain(fits.then_some(flattest.report.norm.max(least.lower))).reduce(f64::min);
            let is_inside = evidence.law == Law::Gaussian || (fits && flattest.report.norm <= radius * (1.0 + 1e-6));
            let solution = match penalty {
                Some(penalty) if is_inside => self.likely_within(&*space, evidence, flattest, penalty, radius)?,
                _ => flattest,
            };
            let fit = InSpace { space, solution };
            if let Some((before, true)) = &best {
                let bands = match &mut bands {
                    Some(bands) => bands,
                    none => none.insert(self.ends(ball, evidence, radius, &probes)?),
                };
                let error = |fit: &InSpace| {
                    let values = fit.space.function(&fit.solution.coefficients).values(&probes);
                    let pairs = values.iter().zip(bands.iter());
                    norm(pairs.map(|(&value, &band)| (band - Enclosure::exact(value)).magnitude()), 2.0)
                };
                if !is_inside || error(&fit) > (1.0 - GAIN) * error(before) {
                    break;
                }
            }
            best = Some((fit, is_inside));
        }
        best.map(|(fit, _)| fit).ok_or(NO_SPACE)
    }

    /// The proved bounds at some sites.
    fn ends(&self, ball: &Ball, evidence: &Evidence, radius: f64, sites: &Sites) -> Result<Vec<Enclosure>> {
        let level = self.job.settings.level;
        let prover = ball.prover(evidence.clone(), radius, level)?;
        parallel::try_map(0..sites.len(), |site| Ok(prover.bands(&sites.select([site]))?[0].ends(0.0, level)))
    }

    /// The penalised fit, with the penalty lowered until it fits `rms` noise, and drawn towards the flattest fit until
    /// it lies within the radius. Under `max` noise it counts only if it fits as it is.
    fn likely_within(
        &self,
        space: &dyn Discrete,
        evidence: &Evidence,
        flattest: Solution,
        mut penalty: Penalty,
        radius: f64,
    ) -> Result<Solution> {
        let fits = |solution: &Solution| {
            evidence.is_fitted(&evidence.errors_of(&space.function(&solution.coefficients).values(&evidence.sites)))
        };
        let mut likely = self.penalised(space, &self.data, penalty, None)?;
        for _ in (0..12).filter(|_| matches!(evidence.law, Law::Together(_))) {
            if fits(&likely) {
                break;
            }
            penalty.mu /= 3.0;
            likely = self.penalised(space, &self.data, penalty, Some(&likely.coefficients))?;
        }
        Ok(match evidence.law {
            Law::Gaussian => likely,
            _ if !fits(&likely) => flattest,
            _ if likely.report.norm <= radius => likely,
            _ => {
                let floor = likely.report.objective - likely.report.gap;
                let coefficients = blend(space, &flattest.coefficients, &likely.coefficients, radius);
                Solution::new(space, &self.data, coefficients, Goal::Penalty(penalty), floor)
            }
        })
    }
}
