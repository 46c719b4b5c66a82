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
        let (samples, fit, schema) = (self.coded_samples(), &self.fitted().predictor, self.samples().schema());
        let (sites, dimension) = (samples.sites(), samples.sites().dimension());
        let origin = |axis: usize| self.features().map_or(axis, |features| features.list[axis].axis());
        let own_axes =
            schema.axes().map(|(_, axes)| Vec::from_iter((0..dimension).filter(|&own| axes.contains(&origin(own)))));
        let inputs = Vec::from_iter(own_axes);
        let read = inputs.iter().filter(|axes| !axes.is_empty()).count();
        let count = (WORK / (read * dimension * samples.len().min(10_000))).clamp(LEAST_ROWS, MOST_ROWS);
        if inputs.len() < 2 || samples.len() < LEAST_ROWS {
            return None;
        }
        let draw = |task: &str| {
            let mut rng = random::stream(self.settings().seed, task);
            Vec::from_iter((0..count).flat_map(|_| sites.get(rng.random_range(0..samples.len()))).copied())
        };
        let (own, others) = (draw("importance"), draw("exchanged"));
        let values = fit.values(&Sites::from_flat(dimension, own.clone()));
        let changes = Vec::from_iter(inputs.iter().map(|axes| {
            if axes.is_empty() {
                return 0.0;
            }
            let mut mixed = own.clone();
            for (site, other) in mixed.chunks_mut(dimension).zip(others.chunks(dimension)) {
                axes.iter().for_each(|&axis| site[axis] = other[axis]);
            }
            let moved = fit.values(&Sites::from_flat(dimension, mixed));
            norm(moved.iter().zip(&values).map(|(moved, value)| moved - value), 2.0)
        }));
        let total = norm(changes.iter().copied(), 2.0);
        let is_flat = spread(values.iter().copied()) <= 1e-9 * values[0].abs();
        (total.is_normal() && !is_flat).then(|| changes.iter().map(|change| (change / total).powi(2)).collect())
    }
}
