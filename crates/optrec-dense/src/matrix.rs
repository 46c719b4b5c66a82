//! An owned matrix, and its products.

use std::ops::{Index, IndexMut};

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef};

use crate::memory;
use crate::threads::for_work;

/// Numbers in a cache line.
const LINE: usize = 8;

/// A column-major matrix whose columns start on cache lines.
///
/// Its memory comes zeroed from the system, so the unused triangle of a large symmetric matrix is never paged in.
#[derive(Debug)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    stride: usize,
    start: usize,
    data: Vec<f64>,
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        // An odd number of lines keeps a row's entries out of each other's cache sets.
        let stride = (rows.div_ceil(LINE) | 1) * LINE;
        let count = stride.saturating_mul(columns).saturating_add(LINE);
        let bytes = count.saturating_mul(size_of::<f64>());
        memory::claim_partly(bytes, if rows == columns { bytes / 2 } else { bytes });
        let data = vec![0.0; count];
        let start = data.as_ptr().align_offset(LINE * size_of::<f64>()) % LINE;
        Self { rows, columns, stride, start, data }
    }

    /// The matrix whose entry in row `i` and column `j` is `entry(i, j)`.
    pub fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for (j, column) in matrix.columns_mut().enumerate() {
            for (i, slot) in column.iter_mut().enumerate() {
                *slot = entry(i, j);
            }
        }
        matrix
    }

    /// A matrix of one column.
    pub fn from_column(values: &[f64]) -> Self {
        Self::from_fn(values.len(), 1, |i, _| values[i])
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.columns
    }

    /// Column `j`.
    #[inline]
    pub fn column(&self, j: usize) -> &[f64] {
        &self.data[self.start + j * self.stride..][..self.rows]
    }

    /// Column `j`, to write to.
    #[inline]
    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.data[self.start + j * self.stride..][..self.rows]
    }

    /// The columns in order.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        (0..self.columns).map(|j| self.column(j))
    }

    /// The columns in order, to write to.
    pub fn columns_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [f64]> {
        let rows = self.rows;
        let used = &mut self.data[self.start..][..self.stride * self.columns];
        used.chunks_exact_mut(self.stride).map(move |column| &mut column[..rows])
    }

    /// `self · other`.
    pub fn times(&self, other: &Self) -> Self {
        product(self.view(), other.view())
    }

    /// `selfᵀ · other`.
    pub fn transposed_times(&self, other: &Self) -> Self {
        product(self.view().transpose(), other.view())
    }

    /// `S · other`, where S is the symmetric matrix whose lower triangle `self` holds.
    pub fn symmetric_times(&self, other: &Self) -> Self {
        let mut result = self.triangle_times(other, self.view(), BlockStructure::TriangularLower);
        triangular::matmul(
            result.view_mut(),
            BlockStructure::Rectangular,
            Accum::Add,
            self.view().transpose(),
            BlockStructure::StrictTriangularUpper,
            other.view(),
            BlockStructure::Rectangular,
            1.0,
            for_work(self.rows * self.rows * other.columns / 2),
        );
        result
    }

    /// The lower triangle of `self`, diagonal included, times `other`.
    pub fn lower_times(&self, other: &Self) -> Self {
        self.triangle_times(other, self.view(), BlockStructure::TriangularLower)
    }

    fn triangle_times(&self, other: &Self, triangle: MatRef<'_, f64>, shape: BlockStructure) -> Self {
        let mut result = Self::zeros(self.rows, other.columns);
        let (whole, threads) = (BlockStructure::Rectangular, for_work(self.rows * self.rows * other.columns / 2));
        triangular::matmul(
            result.view_mut(),
            whole,
            Accum::Replace,
            triangle,
            shape,
            other.view(),
            whole,
            1.0,
            threads,
        );
        result
    }

    /// Adds `factor · left · right`.
    pub fn add_product(&mut self, factor: f64, left: &Self, right: &Self) {
        let threads = for_work(self.rows * self.columns * left.columns);
        matmul(self.view_mut(), Accum::Add, left.view(), right.view(), factor, threads);
    }

    /// Adds `factor · left · rightᵀ` to the lower triangle.
    pub fn add_outer(&mut self, factor: f64, left: &Self, right: &Self) {
        let (whole, threads) = (BlockStructure::Rectangular, for_work(self.rows * self.rows * left.columns / 2));
        let (lower, right) = (BlockStructure::TriangularLower, right.view().transpose());
        triangular::matmul(self.view_mut(), lower, Accum::Add, left.view(), whole, right, whole, factor, threads);
    }

    pub(crate) fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice_with_stride(&self.data[self.start..], self.rows, self.columns, self.stride)
    }

    pub(crate) fn view_mut(&mut self) -> MatMut<'_, f64> {
        let used = &mut self.data[self.start..][..self.stride * self.columns];
        MatMut::from_column_major_slice_mut(used, self.stride, self.columns).subrows_mut(0, self.rows)
    }
}

fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Matrix {
    let mut result = Matrix::zeros(left.nrows(), right.ncols());
    let threads = for_work(left.nrows() * left.ncols() * right.ncols());
    matmul(result.view_mut(), Accum::Replace, left, right, 1.0, threads);
    result
}

impl Clone for Matrix {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.rows, self.columns);
        copy.columns_mut().zip(self.columns()).for_each(|(to, from)| to.copy_from_slice(from));
        copy
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline]
    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.column(j)[i]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        &mut self.column_mut(j)[i]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_agree_with_their_definitions() {
        let entry = |i: usize, j: usize| ((3 * i + 7 * j) % 5) as f64 - 2.0;
        let (square, tall) = (Matrix::from_fn(9, 9, entry), Matrix::from_fn(9, 2, |i, j| entry(j, i)));
        let sum = |term: &dyn Fn(usize) -> f64| (0..9).map(term).sum::<f64>();
        let mut updated = square.clone();
        updated.add_outer(2.0, &tall, &tall);
        for (i, j) in (0..9).flat_map(|i| [(i, 0), (i, 1)]) {
            assert_eq!(square.times(&tall)[(i, j)], sum(&|k| entry(i, k) * tall[(k, j)]));
            assert_eq!(square.transposed_times(&tall)[(i, j)], sum(&|k| entry(k, i) * tall[(k, j)]));
            assert_eq!(square.symmetric_times(&tall)[(i, j)], sum(&|k| entry(i.max(k), i.min(k)) * tall[(k, j)]));
            let added = 2.0 * (tall[(i, 0)] * tall[(j, 0)] + tall[(i, 1)] * tall[(j, 1)]);
            assert_eq!(updated[(i, j)], entry(i, j) + if i >= j { added } else { 0.0 });
        }
    }
}
