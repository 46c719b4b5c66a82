//! Fits Maiorov's least-squares estimators.

use optrec_core::function::Function;
use optrec_core::numeric::simd::largest;
use optrec_core::spec::{Class, LeastSquares, Loss, Network, Space};
use optrec_core::{Error, Result};
use optrec_prove::evidence::Evidence;
use optrec_prove::penalty::Solve;

use super::least_squares::{Estimator, Width};
use crate::learn::job::Job;
use crate::learn::learner::{Fit, Learner};
use crate::model::Fitted;

/// The most parameters of a least-squares network, whose equations are dense; and of one whose width is chosen.
const MOST_PARAMETERS: usize = 3000;
const MOST_CHOSEN: usize = 800;
/// The most values of terms at rows that training holds at once: 400 MB.
const MOST_VALUES: usize = 50_000_000;

pub struct Maiorov {
    pub network: Network,
    pub keys: LeastSquares,
}

impl Learner for Maiorov {
    fn fit(&self, job: &Job) -> Result<Fit> {
        let (network, keys) = (&self.network, self.keys);
        let (data, seed) = (Evidence::rows(job.samples), job.settings.seed);
        let width = width(network, keys, data.len(), data.sites.dimension())?;
        let estimator = Estimator::new(&network.terms, keys, &data, &job.domain, seed, job.monitor);
        // Each fold makes its own choice of width, so the rows that calibrate take no part in it.
        let refits = job.refits(&data);
        let (whole, residuals) = if let [fold] = &refits.folds.0[..] {
            let part = estimator.fit(&fold.train, None, width)?;
            let width = if fold.train.len() >= 10 * fold.test.len() { Width::Exactly(part.outer.len()) } else { width };
            (estimator.fit(&data, Some(&part), width)?, refits.residuals_of([Function::Network(part)]))
        } else {
            refits.with_whole(|rows| estimator.fit(rows, None, width), Function::Network)?
        };
        let bounds = refits.errors(&residuals, false, job.samples);
        let misfit = data.misfit(&data.errors_of(&whole.values(&data.sites)));
        let norm = largest(&whole.inner).max(largest(&whole.outer));
        Ok(Fitted {
            class: Class::Auto,
            noise: job.noise(bounds.deviation.noise()),
            space: Space::Network(Network { width: Some(whole.outer.len().max(1)), ..network.clone() }),
            least_norm: None,
            // No bound on the least loss is known but 0.
            solve: Some(Solve { loss: Some(Loss::LeastSquares(keys)), misfit, norm, objective: misfit, gap: misfit }),
            predictor: Function::Network(whole),
            bounds,
        })
    }
}

/// The stated width; or that of Maiorov's rule, which balances the error n^(−r/d) of n terms against the noise √(n/m)
/// that they fit; or a range to choose from.
fn width(network: &Network, keys: LeastSquares, rows: usize, dimension: usize) -> Result<Width> {
    let (each, d) = (network.terms.size(dimension) + 1, dimension as f64);
    let ruled = keys.smoothness.map(|r| (rows as f64).powf(d / (2.0 * r + d)).round() as usize);
    let stated = network.width.or(ruled);
    let (least, remedy) = (stated.unwrap_or(1), "state a smaller width, or use the class variation");
    Error::check_limit("parameters", least * each, MOST_PARAMETERS, remedy)?;
    Error::check_limit("rows times terms", least * rows, MOST_VALUES, remedy)?;
    let most = (MOST_CHOSEN.min(2 * rows / 3) / each).min(MOST_VALUES / rows).max(1);
    Ok(stated.map_or(Width::UpTo(most), Width::Exactly))
}
