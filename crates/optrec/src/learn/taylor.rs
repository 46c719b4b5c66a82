//! Fits a class of bounded derivatives of order 2 to 4 by the midpoint of what Taylor's theorem allows.

use optrec_core::Result;
use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::function::formula::Formula;
use optrec_core::numeric::rounding;
use optrec_core::spec::{Class, Radius, Space};
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::lipschitz::least::Least;
use optrec_prove::prover::LeastNorm;
use optrec_prove::taylor::{TaylorBall, smoothest};

use super::job::{Job, resolve};
use super::learner::{Fit, Learner};
use crate::model::{Bounds, Fitted};

pub struct Expansions(pub TaylorBall);

/// The ball of a job's class, if it is such a class.
pub fn ball_of(job: &Job) -> Option<TaylorBall> {
    job.class.bounded_order().map(|order| TaylorBall { order, domain: job.domain.clone() })
}

/// Whether a spline is fitted instead. On a line its bounds are exact, and in a few inputs it takes a stated space or loss.
pub fn has_splines(job: &Job) -> bool {
    let (settings, dimension) = (job.settings, job.domain.sides().len());
    let is_stated =
        settings.space.is_some() || settings.loss.is_some() || matches!(job.class, Class::Sobolev(own) if own.is_full);
    job.class.bounded_order() == Some(2)
        && job.domain.outline().is_none()
        && settings.space != Some(Space::Envelope)
        && (dimension == 1
            || dimension <= 3 && (!settings.is_proved() || is_stated && job.samples.sites().are_points()))
}

impl Expansions {
    fn function(&self, job: &Job, data: &Evidence, radius: f64) -> Function {
        Formula::Taylor(self.0.midway(data, radius, job.settings.level)).on(&job.domain)
    }

    fn finish<B>(
        &self,
        job: &Job,
        predictor: Function,
        least_norm: Option<LeastNorm>,
        noise: f64,
        bounds: B,
    ) -> Result<Fitted<B>> {
        if job.settings.loss.is_some() || !matches!(job.settings.space, None | Some(Space::Envelope)) {
            refuse!(
                "on these data the class {} is fitted by the midpoint of its bounds, so it takes no loss and no other space",
                job.class
            );
        }
        Ok(Fitted {
            class: job.class.clone(),
            noise: job.noise(noise),
            space: Space::Envelope,
            least_norm,
            solve: None,
            predictor,
            bounds,
        })
    }
}

impl Learner for Expansions {
    /// The minimax linear estimate, for the ratio of radius to noise that predicts the folds best.
    fn fit(&self, job: &Job) -> Result<Fit> {
        let data = job.data();
        let (refits, is_exact) = (job.refits(&data), data.is_exact());
        let linear = |data: &Evidence, radius: f64| {
            self.function(job, &data.with_noise(data.levels.to_vec(), Law::Gaussian), radius)
        };
        let diameter = rounding::length(job.domain.sides().iter().map(|[low, high]| high - low));
        let start = if is_exact { 0.0 } else { data.typical_level().ln() - self.0.order as f64 * diameter.ln() - 2.0 };
        let (logarithm, residuals) =
            refits.search(start, self.0.order as f64 * 0.6, if is_exact { 1 } else { 16 }, |logarithm| {
                refits.residuals(|train| Ok(linear(train, logarithm.exp())))
            })?;
        let least = job.evidence.as_ref().map(|evidence| self.0.least(evidence, job.monitor)).transpose()?;
        let errors = refits.errors(&residuals, is_exact, job.samples);
        self.finish(job, linear(&data, logarithm.exp()), least.map(|own| own.norm), errors.deviation.noise(), errors)
    }

    fn prove(&self, job: &Job) -> Result<Fitted> {
        let (radius, evidence) = job.premises()?;
        let Least { mut norm, needed } = self.0.least(evidence, job.monitor)?;
        if !matches!(radius, Radius::Number(radius) if radius >= needed) {
            norm.upper = smoothest(&self.0, &evidence.bounded(0.95), job.monitor)?.map(|own| own.norm.max(norm.lower));
        }
        let radius = resolve(radius, norm, needed)?;
        let bounds = Bounds::Proved { radius, ball: Ball::Taylor(self.0.clone()) };
        self.finish(job, self.function(job, evidence, radius), Some(norm), 0.0, bounds)
    }
}
