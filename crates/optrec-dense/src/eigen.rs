//! Eigenvalues and eigenvectors of a symmetric matrix.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};

use crate::threads::for_work;
use crate::{Matrix, memory};

/// A = V·diag(`values`)·Vᵀ.
#[derive(Debug)]
pub struct Eigen {
    /// The eigenvalues, from least to greatest.
    pub values: Vec<f64>,
    /// V: orthonormal eigenvectors, one in each column.
    pub vectors: Matrix,
}

impl Eigen {
    /// Decomposes a symmetric matrix; `None` if the iteration does not converge.
    pub fn new(matrix: &Matrix) -> Option<Self> {
        let size = matrix.height();
        let threads = for_work(size.pow(3) / 8);
        let (mut values, mut vectors) = (vec![0.0; size], Matrix::zeros(size, size));
        let needed = self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, threads, Default::default());
        memory::claim::<u8>(needed.size_bytes());
        let mut scratch = MemBuffer::new(needed);
        let (diagonal, stack) = (DiagMut::from_slice_mut(&mut values), MemStack::new(&mut scratch));
        self_adjoint_evd(matrix.view(), diagonal, Some(vectors.view_mut()), threads, stack, Default::default()).ok()?;
        Some(Self { values, vectors })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn second_differences_have_their_known_spectrum() {
        let size = 12;
        let matrix = Matrix::from_fn(size, size, |i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]);
        for (k, value) in Eigen::new(&matrix).unwrap().values.iter().enumerate() {
            let angle = (k + 1) as f64 * std::f64::consts::PI / (size + 1) as f64;
            assert!((value - (2.0 - 2.0 * angle.cos())).abs() < 1e-13);
        }
    }
}
