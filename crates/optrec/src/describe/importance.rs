//! How much each input matters to the fit, by Jansen's (1999) estimator of Sobol's total indices.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::{norm, spread};
use optrec_core::numeric::random;
use rand::RngExt;

use crate::model::Model;

/// The most rows that it is estimated on, and the fewest. Derived: a mean square over so many normal changes has a
/// standard error of about 9% and 29%.
const MOST_ROWS: usize = 256;
const LEAST_ROWS: usize = 24;
/// The kernel terms that it may cost, so that a summary stays quick.
const WORK: usize = 200_000_000;

impl Model {
    /// For each input, half the mean square of what the fit changes by at a row when that input is taken from another row,
    /// as a share of all such changes. For independent inputs it is in proportion to Sobol's total index.
    pub(super) fn importance(&self) -> Option<Vec<f64>> {
        let (samples, fit, sites) = (self.samples(), &self.fitted().predictor, self.samples().sites());
        let (inputs, dimension) = (samples.schema().inputs().len(), sites.dimension());
        let count = (WORK / (inputs * dimension * samples.len().min(10_000))).min(MOST_ROWS);
        if inputs < 2 || count < LEAST_ROWS || samples.len() < LEAST_ROWS {
            return None;
        }
        let draw = |task: &str| {
            let mut rng = random::stream(self.settings().seed, task);
            Vec::from_iter((0..count).flat_map(|_| sites.get(rng.random_range(0..samples.len()))).copied())
        };
        let (own, others) = (draw("importance"), draw("exchanged"));
        let values = fit.values(&Sites::from_flat(dimension, own.clone()));
        let changes = Vec::from_iter(samples.schema().axes().map(|(_, axes)| {
            let mixed = (0..own.len()).map(|k| if axes.contains(&(k % dimension)) { others[k] } else { own[k] });
            let moved = fit.values(&Sites::from_flat(dimension, mixed.collect()));
            norm(moved.iter().zip(&values).map(|(moved, value)| moved - value), 2.0)
        }));
        let total = norm(changes.iter().copied(), 2.0);
        let is_flat = spread(values.iter().copied()) <= 1e-9 * values[0].abs();
        (total.is_normal() && !is_flat).then(|| changes.iter().map(|change| (change / total).powi(2)).collect())
    }
}
