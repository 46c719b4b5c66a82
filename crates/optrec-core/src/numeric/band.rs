//! Symmetric band matrices, and their factorisation L·D·Lᵀ in n·b² operations for bandwidth b.

use super::simd::{inline_dot, vectorised};

/// Derived: a pivot below this share of its diagonal entry is within about ten roundings of 0, and is raised to it.
const LEAST_PIVOT: f64 = 1e-15;
/// Columns that update the rest of the band together, which divides the traffic to memory. The inner loop is written
/// for four.
const PANEL: usize = 4;

/// For each column, the diagonal entry and the `width − 1` below it.
#[derive(Debug, Clone)]
pub struct Band {
    width: usize,
    entries: Vec<f64>,
}

/// The factors, laid out as a [`Band`] with 1/D on the diagonal.
#[derive(Debug)]
pub struct Factored<'a>(&'a Band);

impl Band {
    /// Zeros, with room for entries up to `reach` places below the diagonal.
    pub fn new(size: usize, reach: usize) -> Self {
        crate::memory::claim::<f64>(size * (reach + 1));
        Self { width: reach + 1, entries: vec![0.0; size * (reach + 1)] }
    }

    pub fn clear(&mut self) {
        self.entries.fill(0.0);
    }

    /// The entry `below` places under the diagonal in a column.
    #[inline(always)]
    pub fn at(&mut self, column: usize, below: usize) -> &mut f64 {
        &mut self.entries[column * self.width + below]
    }

    /// Factors a matrix with no negative eigenvalue, in place.
    pub fn factor(&mut self) -> Factored<'_> {
        let width = self.width;
        let floors = Vec::from_iter(self.entries.iter().step_by(width).map(|entry| (LEAST_PIVOT * entry).max(1e-290)));
        if width == 2 {
            let mut taken = 0.0;
            for ([pivot, below], &floor) in self.entries.as_chunks_mut::<2>().0.iter_mut().zip(&floors) {
                let left = *pivot - taken;
                let left = if left > floor { left } else { floor };
                taken = *below * *below / left;
                (*pivot, *below) = (left.recip(), *below / left);
            }
        } else {
            vectorised!(eliminate(&mut self.entries, width, &floors));
        }
        Factored(self)
    }
}

#[inline(always)]
fn eliminate(entries: &mut [f64], width: usize, floors: &[f64]) {
    // The panel's columns of L·D, each shifted so that one index means one row.
    let mut panel: [Vec<f64>; PANEL] = std::array::from_fn(|_| vec![0.0; width + PANEL]);
    let mut inverses = [0.0; PANEL];
    for (first, floors) in (0..).step_by(PANEL).zip(floors.chunks(PANEL)) {
        for (k, (column, floor)) in entries[first * width..].chunks_exact_mut(width).zip(floors).enumerate() {
            for earlier in 0..k {
                let share = -panel[earlier][k] * inverses[earlier];
                for (entry, source) in column.iter_mut().zip(&panel[earlier][k..]) {
                    *entry = source.mul_add(share, *entry);
                }
            }
            panel[k][k..k + width].copy_from_slice(column);
            inverses[k] = column[0].max(*floor).recip();
            for entry in column.iter_mut() {
                *entry *= inverses[k];
            }
            column[0] = inverses[k];
        }
        let later = entries[(first + floors.len()) * width..].chunks_exact_mut(width);
        for (k, column) in (PANEL..width + PANEL - 1).zip(later) {
            let shares: [f64; PANEL] = std::array::from_fn(|j| -panel[j][k] * inverses[j]);
            let sources = panel[0][k..].iter().zip(&panel[1][k..]).zip(panel[2][k..].iter().zip(&panel[3][k..]));
            for (entry, ((a, b), (c, d))) in column.iter_mut().zip(sources) {
                *entry = a.mul_add(shares[0], b.mul_add(shares[1], c.mul_add(shares[2], d.mul_add(shares[3], *entry))));
            }
        }
    }
}

impl Factored<'_> {
    /// Replaces `side` by the solution.
    pub fn solve(&self, side: &mut [f64]) {
        let Band { width, entries } = self.0;
        if *width == 2 {
            let (columns, mut carried) = (entries.as_chunks::<2>().0, 0.0);
            for (x, [inverse, below]) in side.iter_mut().zip(columns) {
                let left = *x - carried;
                (*x, carried) = (left * inverse, left * below);
            }
            carried = 0.0;
            for (x, [_, below]) in side.iter_mut().zip(columns).rev() {
                *x -= below * carried;
                carried = *x;
            }
            return;
        }
        vectorised!({
            for (j, column) in entries.chunks_exact(*width).enumerate() {
                let share = -side[j];
                for (x, entry) in side[j + 1..].iter_mut().zip(&column[1..]) {
                    *x = entry.mul_add(share, *x);
                }
            }
            for (j, column) in entries.chunks_exact(*width).enumerate().rev() {
                let later = &side[j + 1..side.len().min(j + width)];
                side[j] = side[j] * column[0] - inline_dot(later, &column[1..]);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solutions_satisfy_their_equations() {
        for (size, reach) in [(1, 0), (9, 1), (10, 2), (37, 5), (50, 23), (3, 7)] {
            let entry = |i: usize, j: usize| match i.abs_diff(j) {
                0 => 2.0 * reach as f64 + 1.0,
                below if below <= reach => ((i * j + below) as f64).sin(),
                _ => 0.0,
            };
            let mut band = Band::new(size, reach);
            (0..size).for_each(|j| (j..size.min(j + reach + 1)).for_each(|i| *band.at(j, i - j) = entry(i, j)));
            let mut side = Vec::from_iter((0..size).map(|i| (0..size).map(|j| entry(i, j) * j as f64).sum::<f64>()));
            band.factor().solve(&mut side);
            assert!(side.iter().enumerate().all(|(i, x)| (x - i as f64).abs() < 1e-12), "{size}, {reach}");
        }
    }
}
