//! Values for rows that are known only to lie in a range, such as those under a limit of detection.
//!
//! Given the measured rows, a Gaussian process makes the hidden values jointly normal. Expectation propagation (Minka,
//! 2001) replaces each range by the normal factor that gives its value the same mean and variance as the range does.

use optrec_core::data::Sites;
use optrec_core::kernel::trend::trend_anchors;
use optrec_core::numeric::quantile::cut_normal;
use optrec_core::numeric::simd::add_scaled;
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::tree::Tree;
use optrec_core::{Error, Result};
use optrec_dense::{Cholesky, Matrix};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::dense::System;
use crate::tune::Tuned;

/// Rows that are taken together, with up to this many measured ones from everywhere beside them.
const BLOCK: [usize; 2] = [600, 100];
/// The most sweeps, and the move of a mean, in its deviations, below which they stop.
const SWEEPS: usize = 10;
const SETTLED: f64 = 0.02;
/// The draws that show how far the hidden values can move the fit.
const DRAWS: usize = 64;
/// The ridge of exact rows.
const LEAST_RIDGE: f64 = 1e-10;

/// A row whose value lies in a range, of which `limit` is the end that was stated.
pub struct Hidden {
    pub row: usize,
    pub limit: f64,
    pub range: [f64; 2],
}

/// Numbers for every row. A measured one keeps its value.
pub struct Imputed {
    pub means: Vec<f64>,
    pub drawn: Vec<f64>,
    /// The deviation that the hidden values leave in the process's fit at the row's site.
    pub doubts: Vec<f64>,
}

/// Rows with their relative variances, and the process behind them.
pub struct Censored<'a> {
    pub process: &'a Tuned,
    pub sites: &'a Sites,
    pub values: &'a [f64],
    pub variances: &'a [f64],
    /// In the order of the rows.
    pub hidden: &'a [Hidden],
}

impl Censored<'_> {
    pub fn impute(&self, seed: u64) -> Result<Imputed> {
        let measured = Vec::from_iter((0..self.sites.len()).filter(|&row| self.hidden_at(row).is_none()));
        let spread = Vec::from_iter(measured.iter().copied().step_by(measured.len().div_ceil(BLOCK[1]).max(1)));
        let tree = Tree::new(self.sites, &self.process.kernel.rates(), BLOCK[0]);
        let blocks = parallel::map(tree.leaves().zip(0..), |(leaf, block)| {
            let (mut rows, others): (Vec<_>, Vec<_>) = leaf.iter().partition(|&&row| self.hidden_at(row).is_some());
            let count = rows.len();
            rows.extend(others.iter().chain(spread.iter().filter(|row| !leaf.contains(row))));
            let found = (count > 0).then(|| self.block(&rows, count, seed.wrapping_add(block))).transpose()?;
            Ok((rows.into_iter().take(leaf.len()), found))
        });
        let values = self.values.to_vec();
        let mut all = Imputed { doubts: vec![0.0; values.len()], drawn: values.clone(), means: values };
        for block in blocks {
            let (rows, Some(Imputed { means, drawn, doubts })) = block? else { continue };
            for (place, row) in rows.enumerate() {
                (all.means[row], all.drawn[row], all.doubts[row]) = (means[place], drawn[place], doubts[place]);
            }
        }
        Ok(all)
    }

    fn hidden_at(&self, row: usize) -> Option<&Hidden> {
        self.hidden.binary_search_by_key(&row, |hidden| hidden.row).ok().map(|place| &self.hidden[place])
    }

    fn noise(&self, row: usize) -> f64 {
        (self.process.ridge + LEAST_RIDGE) * self.variances[row]
    }

    /// The numbers for these rows, of which the first `count` are the hidden ones.
    fn block(&self, rows: &[usize], count: usize, seed: u64) -> Result<Imputed> {
        let Tuned { kernel, amplitude, .. } = self.process;
        let hidden = Vec::from_iter(rows[..count].iter().filter_map(|&row| self.hidden_at(row)));
        let mut law = self.given_measured(rows, count)?;
        law.cut(&Vec::from_iter(hidden.iter().map(|hidden| hidden.range.map(|end| (end - hidden.limit) / amplitude))));
        let moves = law.draws(seed)?;

        let values = Vec::from_iter(rows.iter().map(|&row| self.values[row]));
        let mut imputed = Imputed { doubts: vec![0.0; rows.len()], drawn: values.clone(), means: values };
        for (i, &&Hidden { limit, range: [low, high], .. }) in hidden.iter().enumerate() {
            [imputed.means[i], imputed.drawn[i]] =
                [0.0, moves[(i, 0)]].map(|step| (limit + amplitude * (law.mean[i] + step)).max(low).min(high));
        }
        let system = System::new(kernel, &self.sites.select(rows.iter().copied()), |i| self.noise(rows[i]))?;
        for step in moves.columns() {
            let step = [step, &vec![0.0; rows.len() - count]].concat();
            for (i, coefficient) in system.coefficients(&step).into_iter().enumerate() {
                imputed.doubts[i] += (step[i] - self.noise(rows[i]) * coefficient).powi(2) / DRAWS as f64;
            }
        }
        imputed.doubts.iter_mut().for_each(|doubt| *doubt = amplitude * doubt.sqrt());
        Ok(imputed)
    }

    /// The law of the first `count` of these rows given the others, less their limits and in units of the amplitude.
    fn given_measured(&self, rows: &[usize], count: usize) -> Result<Normal> {
        let (Tuned { kernel, amplitude, .. }, sites) = (self.process, self.sites.select(rows.iter().copied()));
        // Hidden rows that the trend may need count as measured at their limits, very roughly.
        let (rough, anchors) = (100.0 * kernel.largest(&sites.extent()), trend_anchors(kernel, &sites));
        let known = Vec::from_iter((count..rows.len()).chain(anchors.into_iter().filter(|&place| place < count)));
        let noise = |i: usize| if known[i] < count { rough } else { self.noise(rows[known[i]]) };
        let (system, asked) =
            (System::new(kernel, &sites.select(known.iter().copied()), noise)?, sites.select(0..count));
        let fitted = system.fit(&Vec::from_iter(known.iter().map(|&place| self.values[rows[place]]))).values(&asked);
        let mut covariance = system.covariances(&asked, 0, noise);
        (0..count).for_each(|i| covariance[(i, i)] += self.noise(rows[i]) + system.jitter);
        let mean = fitted.iter().zip(rows).map(|(fitted, &row)| (fitted - self.values[row]) / amplitude).collect();
        Ok(Normal { mean, covariance })
    }
}

struct Normal {
    mean: Vec<f64>,
    covariance: Matrix,
}

impl Normal {
    /// Becomes nearly the law given that each value lies in its range.
    fn cut(&mut self, ranges: &[[f64; 2]]) {
        // The precision of each factor, and that times its mean.
        let mut factors = vec![[0.0; 2]; ranges.len()];
        for _ in 0..SWEEPS {
            let mut is_settled = true;
            for (i, ([precision, pull], range)) in factors.iter_mut().zip(ranges).enumerate() {
                let (mean, variance) = (self.mean[i], self.covariance[(i, i)]);
                let free = (variance.recip() - *precision).recip();
                let centre = free * (mean / variance - *pull);
                let (shift, share) = cut_normal(range.map(|end| (end - centre) / free.sqrt()));
                let (new_mean, new_variance) = (centre + shift * free.sqrt(), share.max(1e-8) * free);
                if !(variance > 0.0 && new_variance > 0.0 && new_mean.is_finite()) {
                    continue;
                }
                is_settled &= (new_mean - mean).abs() <= SETTLED * new_variance.sqrt();
                (*precision, *pull) = (new_variance.recip() - free.recip(), new_mean / new_variance - centre / free);
                let slopes = Vec::from_iter(self.covariance.column(i).iter().map(|entry| entry / variance));
                add_scaled(&mut self.mean, new_mean - mean, &slopes);
                for (column, slope) in self.covariance.columns_mut().zip(&slopes) {
                    add_scaled(column, (new_variance - variance) * slope, &slopes);
                }
            }
            if is_settled {
                return;
            }
        }
    }

    /// Random steps from the mean, one in each column. With A = L·Lᵀ, they are A·L⁻ᵀ times standard normals.
    fn draws(&self, seed: u64) -> Result<Matrix> {
        let (count, mut rng) = (self.mean.len(), random::stream(seed, "limits"));
        let largest = (0..count).fold(f64::MIN_POSITIVE, |largest, i| self.covariance[(i, i)].max(largest));
        let factor = (0..8).find_map(|attempt| {
            let jitter = 1e-12 * largest * 100f64.powi(attempt);
            Cholesky::new(Matrix::from_fn(count, count, |i, j| self.covariance[(i, j)] + jitter * f64::from(i == j)))
        });
        let mut normals = Matrix::from_fn(count, DRAWS, |_, _| rng.sample(StandardNormal));
        factor.ok_or(Error::Numerical("the rows under a limit have no covariance"))?.solve_upper(&mut normals);
        Ok(self.covariance.times(&normals))
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    /// Cutting one of two normals with correlation ½ to positive values gives the half-normal law, and its regression.
    #[test]
    fn one_range_is_taken_exactly() {
        let mut law =
            Normal { mean: vec![0.0; 2], covariance: Matrix::from_fn(2, 2, |i, j| [0.5, 1.0][usize::from(i == j)]) };
        law.cut(&[[0.0, f64::INFINITY], [f64::NEG_INFINITY, f64::INFINITY]]);
        let found = [law.mean[0], law.mean[1], law.covariance[(0, 0)], law.covariance[(1, 1)]];
        let exact = [(2.0 / PI).sqrt(), (0.5 / PI).sqrt(), 1.0 - 2.0 / PI, 1.0 - 0.5 / PI];
        assert!(found.iter().zip(exact).all(|(found, exact)| (found - exact).abs() < 1e-12), "{found:?}");
    }
}
