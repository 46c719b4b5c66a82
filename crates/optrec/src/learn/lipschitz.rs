//! Fits a Hölder class by the function midway between two envelopes.

use optrec_core::Result;
use optrec_core::function::Function;
use optrec_core::function::envelope::{Envelope, Modulus};
use optrec_core::numeric::rounding;
use optrec_core::numeric::search::minimise;
use optrec_core::spec::Space;
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::field::DualWeights;
use optrec_prove::lipschitz::least::{Least, least_norm, steepest_pair};
use optrec_prove::lipschitz::regression::Regression;
use optrec_prove::lipschitz::{LipschitzBall, through};
use optrec_prove::penalty::{Dual, Penalty, Solve};
use optrec_prove::prover::LeastNorm;

use super::job::{Job, resolve};
use super::learner::{Fit, Learner};
use crate::model::{Bounds, Fitted};
use crate::validate::Errors;

pub struct Envelopes(pub LipschitzBall);

/// What both kinds of bounds start from.
struct Start {
    least: Option<Least>,
    /// The fit under the stated loss, if there is one.
    stated: Option<Envelope>,
    solve: Option<Solve>,
}

impl Envelopes {
    fn start(&self, job: &Job) -> Result<Start> {
        let least = least(job, &self.0)?;
        let found = job.penalty().map(|penalty| penalised(job, &Evidence::rows(job.samples), &self.0.modulus, penalty));
        let (stated, solve) = found.transpose()?.unzip();
        Ok(Start { least, stated, solve })
    }

    /// The interpolant with the least constant, and its errors.
    fn interpolate(&self, job: &Job, exact: &Evidence) -> Result<(Envelope, Errors)> {
        let (refits, modulus) = (job.refits(exact), &self.0.modulus);
        let fit = |data: &Evidence| {
            let constant = steepest_pair(data, modulus) * (1.0 + 1e-12);
            Ok(through(&data.sites, data.values.clone(), constant, modulus))
        };
        let (whole, residuals) = refits.with_whole(fit, Function::Envelope)?;
        Ok((whole, refits.errors(&residuals, true, job.samples)))
    }

    /// The least-squares fit with the constant that predicts the folds best, unless a loss is stated; and its errors.
    fn smooth(&self, job: &Job, start: &Start) -> Result<(Envelope, Errors)> {
        let (rows, modulus) = (&Evidence::rows(job.samples), &self.0.modulus);
        let refits = job.refits(rows);
        let mut regressions = Vec::from_iter(refits.folds.0.iter().map(|fold| Regression::new(&fold.train, modulus)));
        let mut residuals = |logarithm: f64| {
            refits.residuals_with(&mut regressions, |_, regression| {
                regression.solve(logarithm.exp(), 1e4 * rows.tolerance(), job.monitor)?;
                Ok(Function::Envelope(regression.function()))
            })
        };
        let (envelope, residuals) = match &start.stated {
            Some(envelope) => (envelope.clone(), residuals(envelope.constant.ln())?),
            None => {
                let gentle = Regression::new(rows, modulus).gentle_constant();
                let (chosen, found) = refits.search((gentle / 2.0).ln(), 0.5, 24, &mut residuals)?;
                // A smaller constant than the least would contradict the stated noise.
                let (constant, residuals) =
                    match start.least.map(|least| least.norm.lower).filter(|least| least.ln() > chosen) {
                        Some(least) => (least, residuals(least.ln())?),
                        None => (chosen.exp(), found),
                    };
                (Regression::solved(rows, modulus, constant, job.monitor)?.function(), residuals)
            }
        };
        Ok((envelope, refits.errors(&residuals, false, job.samples)))
    }
}

impl Start {
    fn finish<B>(&self, job: &Job, envelope: Envelope, noise: f64, bounds: B) -> Fitted<B> {
        let (class, least_norm) = (job.class.clone(), self.least.map(|least| least.norm));
        let (noise, predictor) = (job.noise(noise), Function::Envelope(envelope));
        Fitted { class, noise, space: Space::Envelope, least_norm, solve: self.solve, predictor, bounds }
    }
}

impl Learner for Envelopes {
    fn fit(&self, job: &Job) -> Result<Fit> {
        let start = self.start(job)?;
        let (envelope, errors) = match job.evidence.as_ref().filter(|evidence| evidence.is_exact()) {
            Some(exact) if start.stated.is_none() => self.interpolate(job, exact)?,
            _ => self.smooth(job, &start)?,
        };
        Ok(start.finish(job, envelope, errors.deviation.noise(), errors))
    }

    fn prove(&self, job: &Job) -> Result<Fitted> {
        let ((radius, evidence), start, ball) = (job.premises()?, self.start(job)?, &self.0);
        let least = start.least.unwrap_or(Least { norm: LeastNorm { lower: 0.0, upper: None }, needed: 0.0 });
        let radius = resolve(radius, least.norm, least.needed)?;
        let envelope = match &start.stated {
            Some(envelope) => envelope.clone(),
            None if evidence.law == Law::Each => ball.midway(evidence, radius),
            None => ball.capped(Regression::solved(evidence, &ball.modulus, radius, job.monitor)?.function()),
        };
        Ok(start.finish(job, envelope, 0.0, Bounds::Proved { radius, ball: Ball::Lipschitz(ball.clone()) }))
    }
}

/// The least norm, if the noise is stated. A norm that caps the function is at least the size that a value must have.
pub fn least(job: &Job, ball: &LipschitzBall) -> Result<Option<Least>> {
    let Some(evidence) = &job.evidence else { return Ok(None) };
    let mut least = least_norm(evidence, &ball.modulus, job.monitor)?;
    if ball.is_capped {
        let sure = (0..evidence.len()).filter(|_| evidence.law == Law::Each).map(|row| evidence.range(row));
        let size = sure.fold(0.0, |size, range| range.low.max(-range.high).max(size));
        let enough = if evidence.law == Law::Each { size } else { evidence.largest_value };
        least.norm =
            LeastNorm { lower: least.norm.lower.max(size), upper: least.norm.upper.map(|upper| upper.max(enough)) };
        least.needed = least.needed.max(size);
    }
    Ok(Some(least))
}

/// The fit under a stated loss, by a search over the constant. The loss of the regression is convex in that.
fn penalised(job: &Job, rows: &Evidence, modulus: &Modulus, penalty: Penalty) -> Result<(Envelope, Solve)> {
    let (mut regression, mut outcome) = (Regression::new(rows, modulus), Ok(()));
    let gentle = regression.gentle_constant().ln();
    let mut misfit = |regression: &mut Regression, constant: f64| {
        outcome = outcome.clone().and_then(|()| regression.solve(constant, rows.tolerance(), job.monitor));
        rows.misfit(&regression.errors())
    };
    // With no penalty every steep enough constant is as good, so a faint one picks the least of those.
    let faint = Penalty { mu: 1e-8 * rows.centre_and_unit(true).1 / gentle.exp(), alpha: 1.0, beta: 1.0 };
    let sought = if penalty.mu == 0.0 { faint } else { penalty };
    // The scan runs from steep to flat, so that each solve starts from the flows of an easier one.
    let loss = |x: f64| sought.at(misfit(&mut regression, (-x).exp()), (-x).exp());
    let constant = (-minimise(loss, [-gentle - 20.0, 20.0 - gentle], 2.0, 1e-6)).exp();
    // Just under that constant some flows are active, even where it fits exactly.
    misfit(&mut regression, constant * (1.0 - 1e-5));
    let DualWeights { weights, miss } = regression.dual();
    let value = rounding::dot(&weights, &rows.values).low;
    let floor = penalty.floor(Dual { value, per_misfit: rows.dual_misfit(&weights), per_norm: miss.norm });
    let solve = Solve::new(Some(penalty), misfit(&mut regression, constant), constant, floor);
    outcome.map(|()| (regression.function(), solve))
}
