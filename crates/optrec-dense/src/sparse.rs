//! Sparse positive definite systems, by the L·D·Lᵀ factorisation that Clarabel brings.

use clarabel::algebra::CscMatrix;
use clarabel::qdldl::{QDLDLFactorisation, QDLDLSettingsBuilder};

/// A factored matrix.
pub struct Sparse(QDLDLFactorisation<f64>);

impl Sparse {
    /// From the row, column and value of each entry; those in one place add up, and those below the diagonal are ignored.
    /// None if a pivot is 0.
    pub fn new(size: usize, entries: &[(usize, usize, f64)]) -> Option<Self> {
        crate::memory::claim::<f64>(32 * entries.len());
        let (rows, columns, values) = entries.iter().copied().filter(|entry| entry.0 <= entry.1).collect();
        let settings = QDLDLSettingsBuilder::default().regularize_enable(false).build().ok()?;
        QDLDLFactorisation::new(&CscMatrix::new_from_triplets(size, size, rows, columns, values), Some(settings))
            .ok()
            .map(Self)
    }

    /// Replaces `side` by the solution.
    pub fn solve(&mut self, side: &mut [f64]) {
        self.0.solve(side);
    }
}
