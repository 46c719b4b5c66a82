//! A feedforward network: the site is squashed, and then goes through affine layers with an activation between them.

use optrec_dense::Matrix;

use crate::data::{Array, Sites};
use crate::numeric::parallel;
use crate::numeric::simd::vectorised;

/// Sites that are evaluated together: enough for fast products, and few enough to stay in the cache.
const BLOCK: usize = 256;
/// A standardised coordinate is squashed to less than this, so that no far value rules a fit (Holzmüller et al., 2024).
pub const REACH: f64 = 4.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Layers {
    pub centre: Vec<f64>,
    pub rates: Vec<f64>,
    /// Each has a row of weights for each of its inputs, and then a row of biases.
    pub layers: Vec<Array>,
}

/// A smooth ramp that dips a little below 0, much as the GELU does, and needs no exponential.
#[inline(always)]
fn activation(x: f64) -> f64 {
    0.5 * x * (1.0 + x / x.mul_add(x, 1.0).sqrt())
}

impl Layers {
    /// One coordinate as the first layer takes it.
    #[inline]
    pub fn squashed(&self, site: &[f64], axis: usize) -> f64 {
        let z = ((site[axis] - self.centre[axis]) * self.rates[axis]).clamp(-1e100, 1e100);
        z / (1.0 + (z / REACH).powi(2)).sqrt()
    }

    /// How many numbers the last layer gives, unless some layer does not suit the one before.
    pub fn width(&self) -> Option<usize> {
        let next = |width: usize, layer: &Array| {
            (!layer.is_empty() && layer.len().is_multiple_of(width + 1)).then(|| layer.len() / (width + 1))
        };
        self.layers.iter().try_fold(self.centre.len(), next)
    }

    /// Those numbers, site after site.
    pub fn outputs(&self, sites: &Sites) -> Vec<f64> {
        let mut inputs = self.centre.len();
        let layers = Vec::from_iter(self.layers.iter().map(|layer| {
            let width = layer.len() / (inputs + 1);
            let weights = Matrix::from_fn(width, inputs, |unit, input| layer[input * width + unit]);
            inputs = width;
            (weights, &layer[layer.len() - width..])
        }));
        let blocks = parallel::map(parallel::ranges(sites.len(), BLOCK), |rows| {
            let mut units = Matrix::from_fn(sites.dimension(), rows.len(), |axis, k| {
                self.squashed(sites.get(rows.start + k), axis)
            });
            for (place, (weights, biases)) in layers.iter().enumerate() {
                let is_hidden = place + 1 < layers.len();
                units = weights.times(&units);
                vectorised!(for column in units.columns_mut() {
                    for (unit, bias) in column.iter_mut().zip(*biases) {
                        *unit = if is_hidden { activation(*unit + bias) } else { *unit + bias };
                    }
                });
            }
            Vec::from_iter(units.columns().flatten().copied())
        });
        blocks.concat()
    }
}
