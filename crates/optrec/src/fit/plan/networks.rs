//! Which network is fitted: one of the variation class, or one of a given form by least squares.

mod fitter;
mod least_squares;
mod variation;

use super::Job;
use crate::error::refuse;
use crate::model::Fitted;
use crate::{Class, LeastSquares, Loss, Network, Result, Settings, Space, Terms};

/// Whether these settings ask for a network.
pub fn is_asked(settings: &Settings) -> bool {
    settings.class == Class::Variation
        || matches!(settings.space, Some(Space::Network(_)))
        || matches!(settings.loss, Some(Loss::LeastSquares(_)))
}

/// The network and the keys of a least-squares fit, or none if the fit is of the variation class.
fn trained(settings: &Settings) -> Option<(Network, LeastSquares)> {
    let network = if let Some(Space::Network(network)) = &settings.space { Some(network.clone()) } else { None };
    match (settings.loss, network) {
        (Some(Loss::LeastSquares(keys)), network) => {
            Some((network.unwrap_or(Network { terms: Terms::Sigmoid, width: None }), keys))
        }
        (_, network) => Some((network.filter(|network| network.terms != Terms::Relu)?, LeastSquares::default())),
    }
}

/// Refuses a class, space, loss or radius that does not go with the network that is asked for.
pub fn check(settings: &Settings) -> Result<()> {
    let Settings { class, space, loss, radius, .. } = settings;
    match space {
        Some(Space::Network(network)) => network.check()?,
        Some(space) if *class == Class::Variation => {
            refuse!("the class variation is not fitted in the space {space}, but in relu")
        }
        Some(space) => refuse!(
            "the loss least-squares trains a network (relu, sigmoid, affine or rbf). In the space {space}, state penalty:mu=0"
        ),
        None => {}
    }
    match (trained(settings), class) {
        (None, Class::Auto | Class::Variation) => Ok(()),
        (None, _) => refuse!("the class {class} is not fitted in the space relu, whose class is variation"),
        (Some((network, _)), Class::Auto) if matches!(loss, Some(Loss::Penalty { .. })) => {
            refuse!("the space {network} has no norm to penalise: its loss is least-squares")
        }
        (Some(_), Class::Auto) if radius.is_none() => Ok(()),
        (Some((network, _)), _) => refuse!(
            "least squares in the space {network} uses no class and no radius: leave them out, or fit the class \
             variation with neither a space nor a loss"
        ),
    }
}

pub fn fit(job: &Job) -> Result<Fitted> {
    match trained(job.settings) {
        Some((network, keys)) => least_squares::fit(job, network, keys),
        None => variation::fit(job),
    }
}
