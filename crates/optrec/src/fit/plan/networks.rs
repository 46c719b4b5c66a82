//! Which network is fitted, and Maiorov's least-squares estimators.

mod fitter;
mod variation;

use super::Job;
use super::folds;
use crate::bounds::evidence::Evidence;
use crate::class::least_squares::{Estimator, Width};
use crate::class::penalty::Solve;
use crate::error::refuse;
use crate::model::Fitted;
use crate::numeric::parallel;
use crate::numeric::simd::largest;
use crate::space::function::Function;
use crate::{Class, Error, LeastSquares, Loss, Network, Result, Settings, Space, Terms};

/// The most parameters of a least-squares network, whose equations are dense; and of one whose width is chosen.
const MOST_PARAMETERS: usize = 3000;
const MOST_CHOSEN: usize = 800;
/// The most values of terms at rows that training holds at once: 400 MB.
const MOST_VALUES: usize = 50_000_000;

/// Whether these settings ask for a network.
pub fn is_asked(settings: &Settings) -> bool {
    settings.class == Class::Variation
        || matches!(settings.space, Some(Space::Network(_)))
        || matches!(settings.loss, Some(Loss::LeastSquares(_)))
}

/// The network and the keys of a least-squares fit, or none if the fit is of the variation class.
fn least_squares(settings: &Settings) -> Option<(Network, LeastSquares)> {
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
    match (least_squares(settings), class) {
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
    let Some((network, keys)) = least_squares(job.settings) else { return variation::fit(job) };
    let (data, seed) = (Evidence::rows(job.samples), job.settings.seed);
    let width = width(&network, keys, data.len(), data.sites.dimension())?;
    let estimator = Estimator::new(&network.terms, keys, &data, &job.domain, seed, job.monitor);
    // Each fold makes its own choice of width, so the rows that calibrate take no part in it.
    let folds = folds::folds(&data, seed);
    let (whole, parts) = if let [fold] = &folds[..] {
        let part = estimator.fit(&fold.kept, None, width)?;
        let is_settled = fold.kept.len() >= 10 * fold.held.len();
        (
            estimator.fit(&data, Some(&part), if is_settled { Width::Exactly(part.outer.len()) } else { width })?,
            vec![part],
        )
    } else {
        let all = [&data].into_iter().chain(folds.iter().map(|fold| &fold.kept));
        let mut fits =
            parallel::map(all, |rows| estimator.fit(rows, None, width)).into_iter().collect::<Result<Vec<_>>>()?;
        (fits.remove(0), fits)
    };
    let errors = Vec::from_iter(folds.iter().zip(parts).map(|(fold, part)| fold.errors(&Function::Network(part))));
    let (bounds, noise) = folds::calibrate(&folds, &errors, false, job);
    let misfit = data.misfit(&data.errors_of(&whole.values(&data.sites)));
    let norm = largest(&whole.inner).max(largest(&whole.outer));
    Ok(Fitted {
        class: Class::Auto,
        noise: job.noise(noise),
        space: Space::Network(Network { width: Some(whole.outer.len().max(1)), ..network.clone() }),
        least_norm: None,
        // No bound on the least loss is known but 0.
        solve: Some(Solve { loss: Some(Loss::LeastSquares(keys)), misfit, norm, objective: misfit, gap: misfit }),
        predictor: Function::Network(whole),
        bounds,
    })
}

/// The stated width; or that of Maiorov's rule, which balances the error n^(−r/d) of n terms against the noise √(n/m)
/// that they fit; or a range to choose from.
fn width(network: &Network, keys: LeastSquares, rows: usize, dimension: usize) -> Result<Width> {
    let (each, d) = (network.terms.size(dimension) + 1, dimension as f64);
    let ruled = keys.smoothness.map(|r| (rows as f64).powf(d / (2.0 * r + d)).round() as usize);
    let stated = network.width.or(ruled);
    let (least, remedy) = (stated.unwrap_or(1), "state a smaller width, or use the class variation");
    if least * each > MOST_PARAMETERS {
        return Err(Error::TooLarge { what: "parameters", count: least * each, limit: MOST_PARAMETERS, remedy });
    }
    if least * rows > MOST_VALUES {
        return Err(Error::TooLarge { what: "rows times terms", count: least * rows, limit: MOST_VALUES, remedy });
    }
    let most = (MOST_CHOSEN.min(2 * rows / 3) / each).min(MOST_VALUES / rows).max(1);
    Ok(stated.map_or(Width::UpTo(most), Width::Exactly))
}
