//! The normal equations: the Gram matrix JᵀJ of a tall J that is never held whole. No digit depends on the number of
//! threads, since training amplifies rounding.

use optrec_dense::{Cholesky, Matrix, serially};

use super::parallel;
use super::simd::add_scaled;

/// The lower triangle of Σ BᵀB over `count` blocks B of `size` columns.
pub fn gram(size: usize, count: usize, block: impl Fn(usize) -> Matrix + Sync) -> Matrix {
    let shares = if count < 16 || size > 2000 { 1 } else { 4 };
    let parts = parallel::map(parallel::ranges(count, count.div_ceil(shares).max(1)), |blocks| {
        let mut sum = Matrix::zeros(size, size);
        for rows in blocks.map(&block).map(|block| transposed(&block)) {
            serially(|| sum.add_outer(1.0, &rows, &rows));
        }
        sum
    });
    let add = |mut sum: Matrix, part: Matrix| {
        (0..size).for_each(|j| add_scaled(&mut sum.column_mut(j)[j..], 1.0, &part.column(j)[j..]));
        sum
    };
    parts.into_iter().reduce(add).unwrap_or_else(|| Matrix::zeros(size, size))
}

pub fn transposed(matrix: &Matrix) -> Matrix {
    let mut result = Matrix::zeros(matrix.width(), matrix.height());
    for tile in parallel::ranges(matrix.width(), 8) {
        let columns = Vec::from_iter(tile.clone().map(|j| matrix.column(j)));
        for (i, row) in result.columns_mut().enumerate() {
            row[tile.clone()].iter_mut().zip(&columns).for_each(|(slot, column)| *slot = column[i]);
        }
    }
    result
}

/// The Cholesky factor of the leading `size` rows and columns, with `ridge(i)` and the least jitter that works added to
/// the diagonal.
pub fn factor(gram: &Matrix, size: usize, ridge: impl Fn(usize) -> f64) -> Option<Cholesky> {
    [1e-14, 1e-12, 1e-9, 1e-5].into_iter().find_map(|share| {
        let mut shifted = Matrix::zeros(size, size);
        for j in 0..size {
            shifted.column_mut(j)[j..].copy_from_slice(&gram.column(j)[j..size]);
            shifted[(j, j)] += share * gram[(j, j)] + ridge(j) + 1e-200;
        }
        serially(|| Cholesky::new(shifted))
    })
}

pub fn solve(factor: &Cholesky, side: &[f64]) -> Vec<f64> {
    let mut solution = Matrix::from_column(side);
    serially(|| factor.solve(&mut solution));
    solution.column(0).to_vec()
}

/// A least-squares problem with as many rows as columns, from the Gram matrix of its columns followed by its target.
/// The result holds the short columns and then the short target.
pub fn compressed(gram: &Matrix) -> Option<Matrix> {
    let size = gram.height() - 1;
    let mut short = Matrix::from_fn(size, size + 1, |i, j| gram[(i.max(j), i.min(j))]);
    let factor = factor(gram, size, |i| 1e-13 * gram[(i, i)])?;
    serially(|| factor.solve_lower(&mut short));
    Some(short)
}
