//! Minus the logarithm of a prior on a kernel's parameters. It matters with few rows, where it keeps them usual unless the
//! data insist.

use optrec_core::numeric::newton::Quadratic;
use optrec_dense::Matrix;

/// Measured: how far the mean logarithm of some lengths strays from the usual one, and each from that mean.
const COMMON: f64 = 1.5;
const APART: f64 = 0.7;
/// The degrees of freedom of Student's t. With few, the data can move one parameter far at little cost.
const TAIL: f64 = 2.0;

/// A sum of terms, with its derivatives at a point.
pub struct Prior<'a> {
    point: &'a [f64],
    pub local: Quadratic,
}

impl<'a> Prior<'a> {
    pub fn new(point: &'a [f64]) -> Self {
        let size = point.len();
        Self { point, local: Quadratic { value: 0.0, gradient: vec![0.0; size], curvature: Matrix::zeros(size, size) } }
    }

    /// A normal law for one parameter.
    pub fn normal(&mut self, place: usize, centre: f64, width: f64) {
        self.add(&[(place, 1.0)], centre, width, false);
    }

    /// Student's t for one parameter.
    pub fn student(&mut self, place: usize, centre: f64, width: f64) {
        self.add(&[(place, 1.0)], centre, width, true);
    }

    /// A hierarchical prior on the logarithms of some lengths: their mean is normal about `usual`, with its width times
    /// `slack`, and each follows t about that mean.
    pub fn lengths(&mut self, places: &[usize], usual: f64, slack: f64) {
        let share = (places.len() as f64).recip();
        if !places.is_empty() {
            self.add(&Vec::from_iter(places.iter().map(|&place| (place, share))), usual, slack * COMMON, false);
        }
        for &own in places {
            let contrast = Vec::from_iter(places.iter().map(|&place| (place, f64::from(place == own) - share)));
            self.add(&contrast, 0.0, APART, true);
        }
    }

    /// A law for a weighted sum of the parameters.
    fn add(&mut self, weights: &[(usize, f64)], centre: f64, width: f64, has_tails: bool) {
        let offset = weights.iter().map(|&(place, weight)| weight * self.point[place]).sum::<f64>() - centre;
        let (square, Quadratic { value, gradient, curvature }) = ((offset / width).powi(2), &mut self.local);
        *value += if has_tails { (TAIL + 1.0) / 2.0 * (square / TAIL).ln_1p() } else { square / 2.0 };
        let stiffness = if has_tails { (TAIL + 1.0) / (TAIL + square) } else { 1.0 } / (width * width);
        for &(j, weight) in weights {
            gradient[j] += stiffness * offset * weight;
            weights.iter().for_each(|&(i, other)| curvature[(i, j)] += stiffness * weight * other);
        }
    }
}
