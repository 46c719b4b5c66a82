//! Weights for errors that are bounded together or Gaussian: they minimise side·a·w + Σ sᵢ·|aᵢ| + price·‖L·a‖.
//!
//! Iteratively reweighted least squares finds which rows count, and their signs. With those fixed the problem is smooth, so a
//! few active-set steps finish it. Every step reproduces the target, and the best is kept.

use optrec_dense::{Cholesky, Matrix};

use super::{Estimator, Law, Weights};
use crate::numeric::norms::norm;
use crate::numeric::quantile::noise_price;
use crate::numeric::simd::{add_scaled, dot, largest};

/// The steps of each kind. Measured: more narrow the bounds by under a part in a thousand.
const REWEIGHTINGS: usize = 25;
const ACTIVE_STEPS: usize = 25;
/// A weight under this share of the largest is dropped.
const NEGLIGIBLE: f64 = 1e-9;
/// More steadies the search for a misfit, and slows it.
const DAMPING: f64 = 0.02;

impl Estimator {
    /// The mixes of the rows for which the weights precision·(mix − aim) reproduce a target.
    fn balanced(&self, precisions: &[f64], aims: &[f64], target: &[f64]) -> Option<Vec<f64>> {
        let (mut normal, mut side) = (Matrix::zeros(target.len(), target.len()), Matrix::from_column(target));
        for (j, column) in self.rows.columns().enumerate() {
            let weighted = Vec::from_iter(column.iter().zip(precisions).map(|(term, precision)| term * precision));
            side[(j, 0)] += dot(&weighted, aims);
            self.rows.columns().enumerate().skip(j).for_each(|(i, other)| normal[(i, j)] = dot(&weighted, other));
        }
        Cholesky::new(normal)?.solve(&mut side);
        let mut mixes = vec![0.0; aims.len()];
        self.rows.columns().zip(side.column(0)).for_each(|(column, &own)| add_scaled(&mut mixes, own, column));
        Some(mixes)
    }

    /// The dual weights of the least squares by which any mix misses the rows beyond their remainders. They annul every
    /// coefficient. Rows within their remainders keep a little weight, which damps the steps.
    pub(super) fn least_misfit(&self) -> Option<Weights> {
        let (Self { rows, budget, centred, .. }, zero) = (self, vec![0.0; self.rows.width()]);
        let (unit, mut mixes, mut weights) = (largest(&rows.levels), None::<Vec<f64>>, Vec::new());
        for _ in 0..ACTIVE_STEPS {
            let step = |row: usize| {
                let (room, precision) = (budget.radius * rows.remainders[row], (unit / rows.levels[row]).powi(2));
                match mixes.as_ref().map(|mixes| mixes[row] - centred[row]) {
                    None => (precision / (1.0 + room / rows.levels[row]).powi(2), centred[row]),
                    Some(excess) if excess.abs() > room => (precision, centred[row] + room.copysign(excess)),
                    Some(excess) => (DAMPING * precision / (1.0 + room / rows.levels[row]), centred[row] + excess),
                }
            };
            let (precisions, aims): (Vec<_>, Vec<_>) = (0..centred.len()).map(step).unzip();
            let next = self.balanced(&precisions, &aims, &zero)?;
            weights = (0..next.len()).map(|row| precisions[row] * (next[row] - aims[row]) / unit).collect();
            mixes = Some(next);
        }
        Some(self.refined((0..weights.len()).collect(), weights, self.start.clone(), &zero))
    }

    pub(super) fn reweighted(&self, target: &[f64], side: f64) -> Option<Weights> {
        let (Self { rows, budget, .. }, unit) = (self, largest(&self.slacks));
        let scaled = |numbers: &[f64], factor: f64| Vec::from_iter(numbers.iter().map(|x| factor * x / unit));
        let (values, biases, levels) =
            (scaled(&self.centred, side), scaled(&rows.remainders, budget.radius), scaled(&rows.levels, 1.0));
        let all = 0..values.len();
        let mut weights = Vec::from_iter(self.slacks.iter().map(|slack| (slack / unit + 1e-12).powi(-2)));
        let total = weights.iter().sum::<f64>() / largest(target);
        weights.iter_mut().for_each(|weight| *weight /= total);
        let (mut mixes, mut best) = (values.clone(), None::<(f64, Weights)>);
        for step in 0..REWEIGHTINGS + ACTIVE_STEPS {
            let spread = norm(weights.iter().zip(&levels).map(|(a, level)| a * level), 2.0).max(1e-12);
            let price = match budget.law {
                Law::Gaussian => {
                    noise_price(weights.iter().zip(&biases).map(|(a, own)| a.abs() * own).sum(), spread, budget.level)
                }
                law => law.length(),
            };
            let (ridge, least) =
                (|row: usize| price * levels[row] * levels[row] / spread + 1e-14, NEGLIGIBLE * largest(&weights));
            let (precisions, aims): (Vec<_>, Vec<_>) = all
                .clone()
                .map(|row| match mixes[row] - values[row] {
                    _ if step < REWEIGHTINGS => {
                        ((biases[row] / (weights[row].abs() + least) + ridge(row)).recip(), values[row])
                    }
                    excess if excess.abs() > biases[row] => {
                        (ridge(row).recip(), values[row] + biases[row].copysign(excess))
                    }
                    _ => (0.0, 0.0),
                })
                .unzip();
            let Some(next) = self.balanced(&precisions, &aims, target) else { break };
            let before = std::mem::replace(
                &mut weights,
                all.clone().map(|row| precisions[row] * (next[row] - aims[row])).collect(),
            );
            mixes = next;
            if step + 1 >= REWEIGHTINGS {
                let (chosen, own) = weights.iter().copied().enumerate().filter(|own| own.1.abs() > least).unzip();
                let found = self.refined(chosen, own, self.start.clone(), target);
                let cost = self.cost(&found.rows, &found.weights, side);
                best = if best.as_ref().is_none_or(|best| cost < best.0) { Some((cost, found)) } else { best };
                if step >= REWEIGHTINGS && before.iter().zip(&weights).all(|(a, b)| (a - b).abs() <= 1e3 * least) {
                    break;
                }
            }
        }
        best.map(|best| best.1)
    }
}
