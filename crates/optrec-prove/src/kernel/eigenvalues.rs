//! Proved bounds on the extreme eigenvalues of a symmetric matrix: an iteration guesses, and a Cholesky factor confirms.

use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::{dot, largest};
use optrec_dense::{Cholesky, Matrix};

/// The power method, from a start that leans towards the largest variance.
pub fn top_eigenvector(matrix: &Matrix) -> (f64, Vec<f64>) {
    let diagonal = Vec::from_iter((0..matrix.height()).map(|i| matrix[(i, i)].max(0.0)));
    let (top, mut value) = (largest(&diagonal).max(f64::MIN_POSITIVE), 0.0);
    let mut vector = Vec::from_iter(diagonal.iter().map(|entry| (entry / top).powi(2) + 1e-6));
    for _ in 0..80 {
        let image =
            Vec::from_iter(matrix.symmetric_times(&Matrix::from_column(&vector)).column(0).iter().map(|x| x / top));
        value = dot(&image, &image).sqrt().max(f64::MIN_POSITIVE);
        vector = image.iter().map(|x| x / value).collect();
    }
    (value * top, vector)
}

/// If μ·I − C has a Cholesky factor in floating point, no eigenvalue of C exceeds μ by more than its backward error.
pub fn top_eigenvalue_above(matrix: &Matrix) -> f64 {
    let (estimate, size) = (top_eigenvector(matrix).0, matrix.height());
    let is_above = |&limit: &f64| {
        Cholesky::new(Matrix::from_fn(size, size, |i, j| f64::from(i == j) * limit - matrix[(i, j)])).is_some()
    };
    let limit = [1.01, 1.1, 2.0, 16.0].map(|factor| factor * estimate).into_iter().find(is_above);
    limit.map_or(f64::INFINITY, |limit| limit * (1.0 + 8.0 * UNIT * ((size + 2) as f64).powi(2)))
}

/// A number μ at which C − μ·I has a Cholesky factor in floating point, near the largest; or 0. Inverse iteration finds
/// it.
pub fn least_eigenvalue_below(mut matrix: Matrix) -> f64 {
    let Some(factor) = Cholesky::new(matrix.clone()) else { return 0.0 };
    let (mut vector, mut growth) = (Matrix::from_fn(matrix.height(), 1, |i, _| ((i * i) as f64 + 0.5).sin()), 1.0);
    for _ in 0..20 {
        factor.solve(&mut vector);
        growth = dot(vector.column(0), vector.column(0)).sqrt();
        vector.column_mut(0).iter_mut().for_each(|x| *x /= growth);
    }
    drop(factor);
    let shift = 0.5 / growth;
    (0..matrix.height()).for_each(|i| matrix[(i, i)] -= shift);
    if shift > 0.0 && Cholesky::new(matrix).is_some() { shift } else { 0.0 }
}
