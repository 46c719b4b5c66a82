//! The planner: it alone decides which learner takes a problem.

use optrec_core::data::Samples;
use optrec_core::spec::{Class, Loss, Settings, Space};
use optrec_core::{Monitor, Result};
use optrec_prove::lipschitz::LipschitzBall;

use super::ensemble::Ensemble;
use super::job::Job;
use super::kernel::GaussianProcess;
use super::learner::Learner;
use super::lipschitz::Envelopes;
use super::networks::{Maiorov, Variation};
use super::penalised::Penalised;
use super::relaxation::Relaxed;
use super::taylor::{self, Expansions};
use super::{distance, shape};
use crate::model::Fitted;

/// The learner for a job's class, space and loss. It knows nothing of any shape.
pub fn learner(job: &Job) -> Result<Box<dyn Learner>> {
    let (settings, are_points) = (job.settings, job.samples.sites().are_points());
    if settings.asks_for_network() && are_points {
        return Ok(match settings.least_squares_network() {
            Some((network, keys)) => Box::new(Maiorov { network, keys }),
            None => Box::new(Variation),
        });
    }
    if settings.is_chosen() {
        return Ok(Box::new(Ensemble));
    }
    if matches!(job.class, Class::Auto | Class::Matern(_) | Class::ThinPlate) {
        return Ok(Box::new(GaussianProcess));
    }
    if job.class.needs_domain() || matches!(settings.space, Some(Space::Spline { .. } | Space::Wavelet { .. })) {
        job.check_domain()?;
    }
    job.check_polygon()?;
    if let Some(ball) = taylor::ball_of(job).filter(|_| !taylor::has_splines(job)) {
        return Ok(Box::new(Expansions(ball)));
    }
    if job.class.is_near() || job.class.is_bounded() || !are_points {
        return Ok(Box::new(Relaxed));
    }
    let holder = LipschitzBall::of(&job.class, &job.domain);
    Ok(match (holder, &settings.space) {
        (Some(ball), None | Some(Space::Envelope)) => Box::new(Envelopes(ball)),
        (holder, _) => Box::new(Penalised { holder }),
    })
}

/// The fit of one class with proved bounds. Any limits among the samples already have their far ends.
pub fn prove(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    let (job, constraints) = (Job::new(samples, settings, monitor)?, settings.shape.constraints(samples.schema())?);
    match settings.loss {
        Some(Loss::Distance { tau }) => {
            distance::refit(&job, prove(samples, &Settings { loss: None, ..settings.clone() }, monitor)?, tau)
        }
        _ if constraints.is_free() => learner(&job)?.prove(&job),
        _ => shape::prove(&job, constraints, || learner(&job)?.prove(&job)),
    }
}
