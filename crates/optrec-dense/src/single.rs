//! Products in single precision, which is twice as quick and enough to train a network.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// A factor of a product: a matrix that is stored row after row, or its transpose.
#[derive(Clone, Copy)]
pub struct Factor<'a>(MatRef<'a, f32>);

impl<'a> Factor<'a> {
    /// The matrix whose rows have this width.
    pub fn new(numbers: &'a [f32], width: usize) -> Self {
        Self(MatRef::from_row_major_slice(numbers, numbers.len() / width, width))
    }

    /// Its transpose.
    pub fn transposed(self) -> Self {
        Self(self.0.transpose())
    }

    /// Writes `self · other` row after row, on this thread.
    pub fn times(self, other: Self, product: &mut [f32]) {
        let product = MatMut::from_column_major_slice_mut(product, other.0.ncols(), self.0.nrows());
        matmul(product, Accum::Replace, other.0.transpose(), self.0.transpose(), 1.0, Par::Seq);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_with_a_transpose_is_written_by_rows() {
        let (wide, mut product) = (Factor::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3), [0.0; 6]);
        wide.transposed().times(Factor::new(&[1.0, 0.0, 1.0, 2.0], 2), &mut product);
        assert_eq!(product, [5.0, 8.0, 7.0, 10.0, 9.0, 12.0]);
    }
}
