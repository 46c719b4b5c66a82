//! The dual simplex method with long steps, as Barrodale and Roberts (1973) use it, on an explicit inverse.
//!
//! Each row allows its mix of the coefficients a strip. A basis holds as many rows as there are coefficients, each at one edge
//! of its strip. Its weights reproduce the target at every step, so the method can stop at any time.

use super::{Estimator, Rows, Weights};
use crate::numeric::simd::{LANES, add_scaled, dot, inline_dot, largest, vectorised};

/// A pivot is at least this share of the sizes of the numbers that sum to it.
const LEAST_PIVOT: f64 = 1e-10;
/// A strip may be missed by these shares of its width, and of the largest value.
const TOLERANCES: [f64; 2] = [1e-9, 1e-14];

#[derive(Debug, Clone)]
pub struct Basis {
    /// There is none for a direction that no row sees.
    pub rows: Vec<Option<usize>>,
    /// For each of them, the coefficients that are 1 in that row and 0 in the others.
    inverse: Vec<f64>,
}

/// One over each slack, which is how much a row is worth.
fn priorities(rows: &Rows, slacks: &[f64]) -> Vec<f64> {
    let sizes = if largest(slacks) > 1e-290 { slacks } else { &rows.remainders };
    let rate = largest(sizes).max(1e-290).recip();
    vectorised!(sizes.iter().map(|size| (size * rate + 1e-15).recip()).collect())
}

/// Sets each of `sums` to its row's mix of some coefficients, with every number mapped first.
#[inline(always)]
fn mixes(rows: &Rows, coefficients: &[f64], map: impl Fn(f64) -> f64, sums: &mut [f64]) {
    sums.fill(0.0);
    for (column, &coefficient) in rows.columns().zip(coefficients).filter(|own| *own.1 != 0.0) {
        for (sum, &term) in sums.iter_mut().zip(column) {
            *sum = map(term).mul_add(map(coefficient), *sum);
        }
    }
}

/// The place of the greatest score, if that is positive.
#[inline(always)]
fn best(scores: &[f64]) -> Option<usize> {
    let ((chunks, rest), mut tops) = (scores.as_chunks::<LANES>(), [0.0; LANES]);
    for chunk in chunks {
        for lane in 0..LANES {
            tops[lane] = if chunk[lane] > tops[lane] { chunk[lane] } else { tops[lane] };
        }
    }
    let top = tops.iter().chain(rest).fold(0.0, |top, &own| if own > top { own } else { top });
    if top > 0.0 { scores.iter().position(|&own| own == top) } else { None }
}

impl Basis {
    /// By elimination, with each pivot in the row that sees its direction best for its slack.
    pub fn greedy(rows: &Rows, slacks: &[f64]) -> Self {
        let (width, mut priorities) = (rows.width(), priorities(rows, slacks));
        let inverse = (0..width * width).map(|k| f64::from(k % (width + 1) == 0)).collect();
        let mut basis = Self { rows: vec![None; width], inverse };
        let (mut scores, mut sizes) = (vec![0.0; rows.count()], vec![0.0; rows.count()]);
        for place in 0..width {
            let direction = &basis.inverse[place * width..][..width];
            let found = vectorised!({
                mixes(rows, direction, |x| x, &mut scores);
                mixes(rows, direction, f64::abs, &mut sizes);
                let error = 1e3 * direction.iter().map(|x| x.abs()).sum::<f64>();
                for (((score, size), priority), own) in scores.iter_mut().zip(&sizes).zip(&priorities).zip(&rows.errors)
                {
                    *score = (score.abs() - LEAST_PIVOT * size - error * own) * priority;
                }
                best(&scores)
            });
            if let Some(row) = found {
                basis.pivot(place, row, &basis.shares(&rows.row(row)));
                priorities[row] = 0.0;
            }
        }
        basis
    }

    pub fn directions(&self) -> std::slice::ChunksExact<'_, f64> {
        self.inverse.chunks_exact(self.rows.len())
    }

    /// The weights of its rows that reproduce a mix.
    fn shares(&self, terms: &[f64]) -> Vec<f64> {
        let mut shares = vec![0.0; terms.len()];
        vectorised!(for (share, direction) in shares.iter_mut().zip(self.directions()) {
            *share = inline_dot(direction, terms);
        });
        shares
    }

    /// Puts a row with these shares in a place.
    fn pivot(&mut self, place: usize, row: usize, shares: &[f64]) {
        let width = shares.len();
        let own = Vec::from_iter(self.inverse[place * width..][..width].iter().map(|x| x / shares[place]));
        vectorised!(for (direction, &share) in self.inverse.chunks_exact_mut(width).zip(shares) {
            for (x, own) in direction.iter_mut().zip(&own) {
                *x = own.mul_add(-share, *x);
            }
        });
        self.inverse[place * width..][..width].copy_from_slice(&own);
        self.rows[place] = Some(row);
    }
}

impl Estimator {
    /// The weights for one end of a target, with each row's noise taken as bounded on its own; and any that refute the rows.
    pub(super) fn pivoted(&self, target: &[f64], side: f64) -> (Weights, Option<Weights>) {
        let (Self { rows, centred, slacks, .. }, mut basis, width) = (self, self.start.clone(), target.len());
        let (worth, rounding) = (priorities(rows, slacks), TOLERANCES[1] * largest(centred));
        let mut weights = basis.shares(target);
        // The edge of its strip that each row of the basis is at.
        let mut edges = Vec::from_iter(weights.iter().map(|weight| (side * weight).signum()));
        let (mut fitted, mut scores, mut refutation) = (vec![0.0; rows.count()], vec![0.0; rows.count()], None);
        for _ in 0..50 + 20 * width {
            let mut coefficients = vec![0.0; width];
            for ((row, direction), edge) in basis.rows.iter().zip(basis.directions()).zip(&edges) {
                add_scaled(&mut coefficients, row.map_or(0.0, |row| centred[row] + edge * slacks[row]), direction);
            }
            let found = vectorised!({
                mixes(rows, &coefficients, |x| x, &mut fitted);
                for (((score, fitted), value), (slack, worth)) in
                    scores.iter_mut().zip(&fitted).zip(centred).zip(slacks.iter().zip(&worth))
                {
                    *score = ((fitted - value).abs() - (1.0 + TOLERANCES[0]) * slack - rounding) * worth;
                }
                basis.rows.iter().flatten().for_each(|&row| scores[row] = 0.0);
                best(&scores)
            });
            let Some(row) = found else { break };
            let (terms, excess) = (rows.row(row), fitted[row] - centred[row]);
            let (shares, edge) = (basis.shares(&terms), excess.signum());
            let least = LEAST_PIVOT * largest(&shares);
            let falling = (0..width).filter(|&k| basis.rows[k].is_some() && edge * edges[k] * shares[k] > least);
            let mut falling =
                Vec::from_iter(falling.map(|k| ((side * edges[k] * weights[k]).max(0.0) / shares[k].abs(), k)));
            falling.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(shares[b.1].abs().total_cmp(&shares[a.1].abs())));
            // A weight that passes 0 moves its row to the other edge, for as long as the new row still gains.
            let mut gain = excess.abs() - slacks[row];
            let leaving = falling.into_iter().map(|own| own.1).find(|&k| {
                gain -= 2.0 * basis.rows[k].map_or(0.0, |own| slacks[own]) * shares[k].abs();
                edges[k] = -edges[k];
                gain <= 0.0
            });
            let Some(place) = leaving else {
                let zero = vec![0.0; width];
                let Weights { rows, weights, basis } = self.refined(vec![row], vec![1.0], basis.clone(), &zero);
                refutation = Some(self.refined(rows, weights, basis, &zero));
                break;
            };
            basis.pivot(place, row, &shares);
            edges[place] = edge;
            weights.iter_mut().zip(basis.directions()).for_each(|(weight, direction)| *weight = dot(direction, target));
        }
        let (chosen, weights) =
            basis.rows.iter().zip(weights).filter_map(|(row, weight)| Some(((*row)?, weight))).unzip();
        (self.refined(chosen, weights, basis, target), refutation)
    }
}
