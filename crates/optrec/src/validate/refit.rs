//! k-fold cross-validation for learners that have no shortcut for it, and are fitted again for each fold.

use optrec_core::data::Samples;
use optrec_core::function::Function;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::parallel;
use optrec_core::{Monitor, Result};
use optrec_prove::evidence::Evidence;

use super::deviation::{Deviation, Errors};
use super::distance::{ByDistance, NearestSite, Unseen};
use super::folds::{Fold, Folds};

/// For each fold, the errors on its test rows.
pub type Residuals = Vec<Vec<f64>>;

pub struct Refits<'a> {
    data: &'a Evidence,
    pub folds: Folds<Evidence>,
    /// The relative variances of each fold's test rows, in the whole data.
    variances: Vec<Vec<f64>>,
    monitor: Monitor<'a>,
}

impl<'a> Refits<'a> {
    pub fn new(data: &'a Evidence, seed: u64, monitor: Monitor<'a>) -> Self {
        let (folds, weights) = (Folds::k_fold(&data.sites, seed), data.weights());
        let variances = folds.0.iter().map(|fold| fold.test.iter().map(|&row| weights[row].recip()).collect());
        Self { data, variances: variances.collect(), folds: folds.select(|rows| data.part(rows)), monitor }
    }

    /// The residuals of a fit to each fold, given in their order.
    pub fn residuals_of(&self, fits: impl IntoIterator<Item = Function>) -> Residuals {
        self.folds.0.iter().zip(fits).map(|(fold, fit)| errors(fold, &fit)).collect()
    }

    pub fn residuals(&self, fit: impl Fn(&Evidence) -> Result<Function> + Sync) -> Result<Residuals> {
        self.folds.map(self.monitor, |fold| Ok(errors(fold, &fit(&fold.train)?)))
    }

    /// The same with a state for each fold.
    pub fn residuals_with<S: Send>(
        &self,
        states: &mut [S],
        fit: impl Fn(&Evidence, &mut S) -> Result<Function> + Sync,
    ) -> Result<Residuals> {
        self.folds.map_with(states, self.monitor, |fold, state| Ok(errors(fold, &fit(&fold.train, state)?)))
    }

    /// The fit to all the data, and the residuals of those to the folds, which run beside it.
    pub fn with_whole<T: Send>(
        &self,
        fit: impl Fn(&Evidence) -> Result<T> + Sync,
        function: impl Fn(T) -> Function,
    ) -> Result<(T, Residuals)> {
        let all = [self.data].into_iter().chain(self.folds.0.iter().map(|fold| &fold.train));
        let mut fits = parallel::try_map(all, fit)?;
        Ok((fits.remove(0), self.residuals_of(fits.into_iter().map(function))))
    }

    /// The setting whose residuals are least, and those. It walks from `start` in up to `most` equal steps until they have
    /// twice failed to fall, and then tries the vertex of the parabola through the best step and its neighbours.
    pub fn search(
        &self,
        start: f64,
        step: f64,
        most: usize,
        mut residuals: impl FnMut(f64) -> Result<Residuals>,
    ) -> Result<(f64, Residuals)> {
        let mut cost = |setting: f64| residuals(setting).map(|residuals| (self.size(&residuals), residuals));
        let (first, mut kept) = cost(start)?;
        let (mut costs, mut best) = (vec![first], 0);
        for k in 1..most {
            let (next, with) = cost(start + step * k as f64)?;
            costs.push(next);
            if next < costs[best] {
                (best, kept) = (k, with);
            }
            // A flat start, where the penalty leaves only a trend, is no minimum yet.
            if k >= best + 2 && next > 1.01 * costs[best] && (costs[best] < 0.9 * first || next > 1.1 * first) {
                break;
            }
        }
        let place = start + step * best as f64;
        if let Some(&[before, own, after]) = costs.get(best.wrapping_sub(1)..best + 2) {
            let vertex = place + step * (before - after) / (2.0 * (before - 2.0 * own + after));
            if let Some((_, with)) = vertex.is_finite().then(|| cost(vertex)).transpose()?.filter(|found| found.0 < own)
            {
                return Ok((vertex, with));
            }
        }
        Ok((place, kept))
    }

    fn size(&self, residuals: &Residuals) -> f64 {
        let rows = residuals.iter().flatten().zip(self.variances.iter().flatten());
        norm(rows.map(|(error, variance)| error / variance.sqrt().max(1e-2)), 2.0)
    }

    /// The errors, with a deviation that grows with the distance from the sites. If `is_exact`, it vanishes at those.
    pub fn errors(&self, residuals: &Residuals, is_exact: bool, samples: &Samples) -> Errors {
        let rows = self.folds.0.iter().zip(residuals).zip(&self.variances).flat_map(|((fold, errors), variances)| {
            let nearest = NearestSite::new(&fold.train.sites);
            fold.test.sites.iter().enumerate().map(move |(row, site)| Unseen {
                sample: place_of(samples, site, fold.test.values[row]),
                error: errors[row],
                distance: nearest.distance(site),
                variance: variances[row],
            })
        });
        let (by_distance, left_out) = ByDistance::new(&Vec::from_iter(rows), !is_exact);
        let freedom = left_out.len().saturating_sub(1);
        Errors::new(Deviation::Distance(by_distance), left_out, freedom)
    }
}

fn errors(fold: &Fold<Evidence>, fit: &Function) -> Vec<f64> {
    fold.test.errors_of(&fit.values(&fold.test.sites))
}

/// The place among the samples of a row of evidence, which may have merged those of one site.
fn place_of(samples: &Samples, site: &[f64], value: f64) -> usize {
    let (mut low, mut high) = (0, samples.len() - 1);
    while low < high {
        let middle = low.midpoint(high);
        if (samples.sites().get(middle), samples.values()[middle]) < (site, value) {
            low = middle + 1
        } else {
            high = middle
        }
    }
    low
}
