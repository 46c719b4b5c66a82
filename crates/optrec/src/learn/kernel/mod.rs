//! Kernel classes. With no radius, a kernel is the covariance of a Gaussian process: `tuning` estimates it, `selection`
//! finds the default a better mean of several, and `kriging` fits it. With a radius, `proof` bounds its native space.

mod exact;
mod kriging;
mod mix;
mod proof;
pub mod scout;
mod selection;
mod size;
mod tuning;

pub use kriging::{MOST_SITES_TO_RETUNE, checked_sites};
pub use mix::errors_on;
use optrec_core::Result;
use optrec_core::spec::Class;
pub use proof::near_ball;
pub use size::check as check_size;
pub use tuning::{MOST_COORDINATES, likeliest};

use super::job::Job;
use super::learner::{Fit, Learner};
use crate::model::Fitted;

/// The process of a job's class, with whatever that leaves open estimated.
pub struct GaussianProcess;

impl Learner for GaussianProcess {
    fn fit(&self, job: &Job) -> Result<Fit> {
        size::check(job)?;
        let mut fit = match &job.class {
            Class::Mix(mix) => mix.fit(job)?,
            _ => {
                let plain = tuning::tune(job)?;
                selection::better_than(&plain, job)?.map_or_else(|| plain.fit(job), Ok)?
            }
        };
        if let Some(exact) = job.evidence.as_ref().filter(|evidence| evidence.is_exact() && job.penalty().is_none()) {
            fit.bounds.margin = exact::largest_miss(&fit.predictor, exact);
        }
        Ok(fit)
    }

    fn prove(&self, job: &Job) -> Result<Fitted> {
        size::check(job)?;
        let (radius, evidence) = job.premises()?;
        if size::is_local(job) { proof::local(job, radius, evidence) } else { proof::dense(job, radius, evidence) }
    }
}
