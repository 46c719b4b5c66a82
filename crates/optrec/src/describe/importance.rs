//! How much each input matters to the fit.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::{norm, spread};
use optrec_core::numeric::random;

use crate::model::Model;

/// The most rows that it is measured on, and the fewest that say anything.
const ROWS: [usize; 2] = [256, 24];
/// The kernel terms that it may cost.
const WORK: usize = 200_000_000;

impl Model {
    /// For each input, half the mean square of what the fit changes by at a row when that input is taken from another row,
    /// as a share of all such changes. For independent inputs it is in proportion to Sobol's total index.
    pub(super) fn importance(&self) -> Option<Vec<f64>> {
        let (samples, fit) = (self.samples(), &self.fitted().predictor);
        let (sites, inputs, dimension) =
            (samples.sites(), samples.schema().inputs().len(), samples.sites().dimension());
        let count = (WORK / (inputs * dimension * samples.len().min(10_000))).min(ROWS[0]);
        if inputs < 2 || count < ROWS[1] || samples.len() < ROWS[1] {
            return None;
        }
        let draw = |task: &str| {
            let mut rng = random::stream(self.settings().seed, task);
            let rows = Vec::from_iter((0..count).map(|_| rand::RngExt::random_range(&mut rng, 0..samples.len())));
            Vec::from_iter(rows.into_iter().flat_map(|row| sites.get(row)).copied())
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
