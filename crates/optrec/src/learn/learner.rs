//! What every method of fitting gives.

use optrec_core::{Error, Result};

use super::job::Job;
use crate::model::Fitted;
use crate::validate::Errors;

/// A function with its errors on rows left out, which are yet to be calibrated.
pub type Fit = Fitted<Errors>;

pub trait Learner {
    /// Fits rows with Gaussian errors, and predicts some of them without them.
    fn fit(&self, job: &Job) -> Result<Fit>;

    /// The fit under a radius, with proved bounds, if the learner's class has any.
    fn prove(&self, _: &Job) -> Result<Fitted> {
        Err(Error::Numerical("no proof is known for this class"))
    }
}
