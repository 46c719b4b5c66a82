//! The left-looking blocked Cholesky factor of a small matrix, on one thread, several times as fast as a general
//! routine finds it.
//!
//! The factor is kept in panels of eight rows, so that every operation is on whole cache lines. Each block of eight
//! columns is made when its turn comes, and the matrix itself is never stored.

use optrec_core::numeric::simd::{fused, vectorised};
use pulp::{Arch, Simd, WithSimd};

/// Derived: the rows in a panel fill one cache line of 64 bytes. A matrix's size must be a multiple of it.
pub const PANEL: usize = 8;

/// One column of a panel.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([f64; PANEL]);

pub struct Panels {
    /// Panel after panel, its columns up to the diagonal block.
    lines: Vec<Line>,
    /// One over each diagonal entry.
    inverses: Vec<f64>,
}

fn start(panel: usize) -> usize {
    PANEL * panel * (panel + 1) / 2
}

impl Panels {
    /// `block(first, out)` gives [`PANEL`] columns from `first` on, each from row `first` on. There is no factor if a pivot
    /// is not positive.
    pub fn factor(size: usize, mut block: impl FnMut(usize, &mut [f64])) -> Option<Self> {
        let mut panels = Self { lines: vec![Line([0.0; PANEL]); start(size / PANEL)], inverses: vec![0.0; size] };
        let mut columns = vec![0.0; PANEL * size];
        for first in (0..size).step_by(PANEL) {
            let columns = &mut columns[..PANEL * (size - first)];
            block(first, columns);
            Arch::new().dispatch(Step { panels: &mut panels, block: first / PANEL, columns })?;
        }
        Some(panels)
    }

    /// The same for the matrix whose entry in row `i` and column `j` is `entry(i, j)`.
    pub fn factor_of(size: usize, entry: impl Fn(usize, usize) -> f64) -> Option<Self> {
        Self::factor(size, |first, columns| {
            for (column, j) in columns.chunks_exact_mut(size - first).zip(first..) {
                column.iter_mut().zip(first..).for_each(|(slot, i)| *slot = entry(i, j));
            }
        })
    }

    /// As [`Panels::solve_lower`], for a side in each place of these rows.
    pub fn solve_lower_each<const N: usize>(&self, rows: &mut [[f64; N]]) {
        vectorised!(for first in (0..rows.len()).step_by(2) {
            let (lines, (known, rest)) = (&self.lines[start(first / PANEL)..], rows.split_at_mut(first));
            let (row, mut upper, mut lower) = (first % PANEL / 2 * 2, rest[0], rest[1]);
            for (line, known) in lines.iter().zip(&*known) {
                upper = fused(known, &[-line.0[row]; N], &upper);
                lower = fused(known, &[-line.0[row + 1]; N], &lower);
            }
            rest[0] = fused(&upper, &[self.inverses[first]; N], &[0.0; N]);
            lower = fused(&rest[0], &[-lines[first].0[row + 1]; N], &lower);
            rest[1] = fused(&lower, &[self.inverses[first + 1]; N], &[0.0; N]);
        });
    }

    /// Replaces `x` by L⁻¹·x.
    pub fn solve_lower(&self, x: &mut [f64]) {
        let zeros = x.iter().take_while(|&&x| x == 0.0).count() / PANEL;
        vectorised!(for panel in zeros..x.len() / PANEL {
            let (known, rest) = x[PANEL * zeros..].split_at_mut(PANEL * (panel - zeros));
            let (lines, diagonal) = self.lines[start(panel) + PANEL * zeros..start(panel + 1)].split_at(known.len());
            let mut sums = [[0.0; PANEL]; 4];
            for (lines, known) in lines.as_chunks::<4>().0.iter().zip(known.as_chunks::<4>().0) {
                for k in 0..4 {
                    sums[k] = fused(&lines[k].0, &[known[k]; PANEL], &sums[k]);
                }
            }
            let mut own: [f64; PANEL] =
                std::array::from_fn(|i| rest[i] - (sums[0][i] + sums[1][i] + sums[2][i] + sums[3][i]));
            for j in 0..PANEL {
                rest[j] = own[j] * self.inverses[PANEL * panel + j];
                own = fused(&diagonal[j].0, &[-rest[j]; PANEL], &own);
            }
        });
    }

    /// Replaces `x` by L⁻ᵀ·x.
    pub fn solve_upper(&self, x: &mut [f64]) {
        vectorised!(for panel in (0..x.len() / PANEL).rev() {
            let (earlier, own) = x[..PANEL * (panel + 1)].split_at_mut(PANEL * panel);
            let (lines, diagonal) = self.lines[start(panel)..start(panel + 1)].split_at(earlier.len());
            let mut known = [0.0; PANEL];
            for j in (0..PANEL).rev() {
                let mut left = own[j];
                for i in (j + 1..PANEL).rev() {
                    left = diagonal[j].0[i].mul_add(-known[i], left);
                }
                known[j] = left * self.inverses[PANEL * panel + j];
            }
            own.copy_from_slice(&known);
            for (x, Line(line)) in earlier.iter_mut().zip(lines) {
                let mut sums = [0.0; 4];
                for i in 0..4 {
                    sums[i] = line[i].mul_add(known[i], line[i + 4] * known[i + 4]);
                }
                *x -= (sums[0] + sums[2]) + (sums[1] + sums[3]);
            }
        });
    }
}

/// Turns one block of the matrix's columns into those of the factor.
struct Step<'a> {
    panels: &'a mut Panels,
    block: usize,
    columns: &'a [f64],
}

impl WithSimd for Step<'_> {
    type Output = Option<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Option<()> {
        let Self { panels: Panels { lines, inverses }, block, columns } = self;
        let (first, height) = (PANEL * block, columns.len() / PANEL);
        let (own, mut below) = lines[start(block)..].split_at_mut(first + PANEL);
        let ((own, diagonal), inverses) = (own.split_at_mut(first), &mut inverses[first..first + PANEL]);
        for part in 0..PANEL / S::F64_LANES {
            let left = remainder(simd, columns, 0, own, own, part);
            (0..PANEL).for_each(|j| S::as_mut_simd_f64s(&mut diagonal[j].0).0[part] = left[j]);
        }
        for j in 0..PANEL {
            let (pivot, Line(mut line)) = (diagonal[j].0[j], diagonal[j]);
            if !(pivot > 0.0 && pivot.is_finite()) {
                return None;
            }
            inverses[j] = pivot.sqrt().recip();
            for (i, entry) in line.iter_mut().enumerate() {
                *entry = if i < j { 0.0 } else { *entry * inverses[j] };
            }
            diagonal[j] = Line(line);
            for later in j + 1..PANEL {
                diagonal[later] = Line(fused(&line, &[-line[later]; PANEL], &diagonal[later].0));
            }
        }
        for row in (PANEL..height).step_by(PANEL) {
            let panel;
            (panel, below) = below.split_at_mut(first + row + PANEL);
            for part in 0..PANEL / S::F64_LANES {
                let mut left = remainder(simd, columns, row, &panel[..first], own, part);
                for j in 0..PANEL {
                    left[j] = simd.mul_f64s(left[j], simd.splat_f64s(inverses[j]));
                    for later in j + 1..PANEL {
                        left[later] = simd.mul_add_e_f64s(left[j], simd.splat_f64s(-diagonal[j].0[later]), left[later]);
                    }
                    S::as_mut_simd_f64s(&mut panel[first + j].0).0[part] = left[j];
                }
            }
        }
        Some(())
    }
}

/// One register's part of eight rows of the columns, less what the earlier columns account for.
#[inline(always)]
fn remainder<S: Simd>(
    simd: S,
    columns: &[f64],
    row: usize,
    panel: &[Line],
    own: &[Line],
    part: usize,
) -> [S::f64s; PANEL] {
    let mut sums = [simd.splat_f64s(0.0); PANEL];
    for (line, factors) in panel.iter().zip(own) {
        let entries = S::as_simd_f64s(&line.0).0[part];
        for (sum, &factor) in sums.iter_mut().zip(&factors.0) {
            *sum = simd.mul_add_e_f64s(entries, simd.splat_f64s(factor), *sum);
        }
    }
    for (j, sum) in sums.iter_mut().enumerate() {
        let given = &columns[j * (columns.len() / PANEL) + row..][..PANEL];
        *sum = simd.sub_f64s(S::as_simd_f64s(given).0[part], *sum);
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The matrix min(i, j) + 1 has the second difference as its inverse.
    #[test]
    fn brownian_covariance_has_its_known_inverse() {
        let factor = Panels::factor_of(40, |i, j| (i.min(j) + 1) as f64).unwrap();
        let mut x = Vec::from_iter((0..40).map(|i| f64::from(i == 19)));
        let mut rows = Vec::from_iter(x.iter().map(|&x| [x, -2.0 * x]));
        factor.solve_lower_each(&mut rows);
        factor.solve_lower(&mut x);
        assert!(rows.iter().zip(&x).all(|(row, x)| *row == [*x, -2.0 * x]));
        factor.solve_upper(&mut x);
        assert_eq!(x, Vec::from_iter((0..40_usize).map(|i| [2.0, -1.0].get(i.abs_diff(19)).copied().unwrap_or(0.0))));
        assert!(Panels::factor_of(8, |_, _| 1.0).is_none());
    }
}
