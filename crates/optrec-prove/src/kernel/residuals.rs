//! The kriging weights of any functionals, and the covariance of what those weights leave.

use optrec_core::data::Sites;
use optrec_dense::Matrix;
use optrec_gp::dense::System;

pub struct Residuals {
    /// The kernel values of each functional on the data, and its weights A.
    pub cross: Matrix,
    pub weights: Matrix,
    /// C = K − AᵀH − HᵀA, with H = X − (G + D)·A/2.
    pub covariance: Matrix,
}

impl Residuals {
    /// `noise` is the diagonal of D, or empty for none.
    pub fn new(system: &System, noise: &[f64], sites: &Sites) -> Self {
        let cross = system.translates.cross(sites);
        let weights = system.weights(sites, cross.clone());
        let mut half = system.translates.gram().symmetric_times(&weights);
        for ((half, cross), weights) in half.columns_mut().zip(cross.columns()).zip(weights.columns()) {
            half.iter_mut().zip(noise).zip(weights).for_each(|((h, noise), a)| *h += noise * a);
            half.iter_mut().zip(cross).for_each(|(h, x)| *h = x - *h / 2.0);
        }
        let (mixed, prior) = (weights.transposed_times(&half), system.kernel.at(sites).gram());
        let entry = |i: usize, j: usize| prior[(i.max(j), i.min(j))] - mixed[(i, j)] - mixed[(j, i)];
        Self { covariance: Matrix::from_fn(sites.len(), sites.len(), entry), cross, weights }
    }
}
