//! The rows to learn from, in single precision.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::statistics::mean;

/// No row weighs more or less than a typical one by this factor. A learner that cannot fit the quiet rows to their noise would
/// otherwise neglect the rest.
const HEAVIEST: f64 = 10.0;

pub struct Rows {
    pub sites: Sites,
    /// The targets less `centre`, over `unit`.
    pub(crate) targets: Vec<f32>,
    pub(crate) weights: Vec<f32>,
    pub(crate) centre: f64,
    pub(crate) unit: f64,
}

impl Rows {
    /// `variance` gives that of each row, relative to a typical one.
    pub fn new(sites: &Sites, values: &[f64], variance: impl Fn(usize) -> f64) -> Self {
        let (centre, unit) = (mean(values.iter().copied()), spread(values.iter().copied()).max(1e-150));
        let precisions =
            Vec::from_iter((0..values.len()).map(|row| variance(row).clamp(1.0 / HEAVIEST, HEAVIEST).recip()));
        let usual = mean(precisions.iter().copied());
        Self {
            sites: sites.clone(),
            targets: values.iter().map(|value| ((value - centre) / unit) as f32).collect(),
            weights: precisions.iter().map(|precision| (precision / usual) as f32).collect(),
            centre,
            unit,
        }
    }

    /// The weights with 0 for every row but these.
    pub(crate) fn weights_of(&self, train: &[usize]) -> Vec<f32> {
        let mut weights = vec![0.0; self.weights.len()];
        train.iter().for_each(|&row| weights[row] = self.weights[row]);
        weights
    }
}
