//! The factorisation A = L·Lᵀ of a positive definite matrix.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, Par};

use crate::Matrix;
use crate::threads::for_work;

/// The factor L of A = L·Lᵀ.
#[derive(Debug)]
pub struct Cholesky(Matrix);

impl Cholesky {
    /// Factors in place; `None` if a pivot is not positive.
    pub fn new(mut matrix: Matrix) -> Option<Self> {
        let size = matrix.height();
        let threads = for_work(size.pow(3) / 6);
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, threads, Default::default()));
        let stack = MemStack::new(&mut scratch);
        cholesky_in_place(matrix.view_mut(), Default::default(), threads, stack, Default::default()).ok()?;
        (0..size).all(|i| matrix[(i, i)].is_finite()).then_some(Self(matrix))
    }

    /// The entries of L, row after row.
    pub fn packed(&self) -> Vec<f64> {
        (0..self.0.height()).flat_map(|i| (0..=i).map(move |j| self.0[(i, j)])).collect()
    }

    /// The logarithm of the determinant of A.
    pub fn log_determinant(&self) -> f64 {
        2.0 * (0..self.0.height()).map(|i| self.0[(i, i)].ln()).sum::<f64>()
    }

    /// Replaces `sides` by L⁻¹·`sides`.
    pub fn solve_lower(&self, sides: &mut Matrix) {
        let threads = self.threads(sides);
        solve_lower_triangular_in_place(self.0.view(), sides.view_mut(), threads);
    }

    /// Replaces `sides` by L⁻ᵀ·`sides`.
    pub fn solve_upper(&self, sides: &mut Matrix) {
        let threads = self.threads(sides);
        solve_upper_triangular_in_place(self.0.view().transpose(), sides.view_mut(), threads);
    }

    /// Replaces `sides` by A⁻¹·`sides`.
    pub fn solve(&self, sides: &mut Matrix) {
        self.solve_lower(sides);
        self.solve_upper(sides);
    }

    /// The last `size` rows and columns of L⁻¹. The products of its columns are that corner of A⁻¹.
    pub fn inverse_factor(&self, size: usize) -> Matrix {
        let first = self.0.height() - size;
        let mut inverse = Matrix::zeros(size, size);
        let corner = self.0.view().submatrix(first, first, size, size);
        invert_lower_triangular(inverse.view_mut(), corner, for_work(size.pow(3) / 6));
        inverse
    }

    /// The lower triangle of A⁻¹, written over the factor.
    pub fn into_inverse(self) -> Matrix {
        let size = self.0.height();
        let (factor, mut inverse) = (self.inverse_factor(size), self.0);
        triangular::matmul(
            inverse.view_mut(),
            BlockStructure::TriangularLower,
            Accum::Replace,
            factor.view().transpose(),
            BlockStructure::TriangularUpper,
            factor.view(),
            BlockStructure::TriangularLower,
            1.0,
            for_work(size.pow(3) / 6),
        );
        inverse
    }

    fn threads(&self, sides: &Matrix) -> Par {
        for_work(self.0.height().pow(2) * sides.width() / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The matrix min(i, j) + 1 has determinant 1, and the second difference as its inverse.
    #[test]
    fn brownian_covariance_has_its_known_inverse() {
        let size = 70;
        let factor = Cholesky::new(Matrix::from_fn(size, size, |i, j| (i.min(j) + 1) as f64)).unwrap();
        assert!(factor.log_determinant().abs() < 1e-12);
        let mut ones = Matrix::from_fn(size, 1, |_, _| 1.0);
        factor.solve(&mut ones);
        assert!((0..size).all(|i| (ones[(i, 0)] - f64::from(i == 0)).abs() < 1e-12));
        let inverse = factor.into_inverse();
        assert!((1..size - 1).all(|i| (inverse[(i, i)] - 2.0).abs() + (inverse[(i, i - 1)] + 1.0).abs() < 1e-12));
    }

    #[test]
    fn an_indefinite_matrix_has_no_factor() {
        assert!(Cholesky::new(Matrix::from_fn(2, 2, |i, j| if i == j { 1.0 } else { 2.0 })).is_none());
    }
}
