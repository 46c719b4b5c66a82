//! The joint normal law of a process at some sites.

use optrec_core::numeric::random;
use optrec_core::numeric::simd::add_scaled;
use optrec_core::{Error, Result};
use optrec_dense::{Cholesky, Matrix};
use rand::RngExt;
use rand_distr::StandardNormal;

/// The law of one number.
#[derive(Debug, Clone, Copy)]
pub struct Marginal {
    pub mean: f64,
    pub variance: f64,
}

#[derive(Debug, Clone)]
pub struct Normal {
    pub mean: Vec<f64>,
    pub covariance: Matrix,
}

impl Normal {
    pub fn marginal(&self, place: usize) -> Marginal {
        Marginal { mean: self.mean[place], variance: self.covariance[(place, place)] }
    }

    /// Gives one number a new law, and keeps that of the others given it. This is a rank-one update, of n² operations.
    pub fn set_marginal(&mut self, place: usize, new: Marginal) {
        let old = self.marginal(place);
        let slopes = Vec::from_iter(self.covariance.column(place).iter().map(|entry| entry / old.variance));
        add_scaled(&mut self.mean, new.mean - old.mean, &slopes);
        for (column, slope) in self.covariance.columns_mut().zip(&slopes) {
            add_scaled(column, (new.variance - old.variance) * slope, &slopes);
        }
    }

    /// Draws less the mean, one in each column. With A = L·Lᵀ they are A·L⁻ᵀ times standard normals, so the jitter that a
    /// singular A needs adds no variance.
    pub fn centred_draws(&self, count: usize, seed: u64) -> Result<Matrix> {
        let (size, mut rng) = (self.mean.len(), random::stream(seed, "limits"));
        let largest = (0..size).fold(f64::MIN_POSITIVE, |largest, i| self.covariance[(i, i)].max(largest));
        let factor = (0..8).find_map(|attempt| {
            let jitter = 1e-12 * largest * 100f64.powi(attempt);
            Cholesky::new(Matrix::from_fn(size, size, |i, j| self.covariance[(i, j)] + jitter * f64::from(i == j)))
        });
        let mut normals = Matrix::from_fn(size, count, |_, _| rng.sample(StandardNormal));
        factor.ok_or(Error::Numerical("the covariance has no Cholesky factor"))?.solve_upper(&mut normals);
        Ok(self.covariance.times(&normals))
    }
}
