//! Which network is fitted: one of the variation class, or one of a given form by least squares.

mod fitter;
mod least_squares;
pub mod maiorov;
mod variation;

use optrec_core::Result;

use super::Job;
use crate::model::Fitted;

pub fn fit(job: &Job) -> Result<Fitted> {
    match job.settings.least_squares_network() {
        Some((network, keys)) => maiorov::fit(job, network, keys),
        None => variation::fit(job),
    }
}
