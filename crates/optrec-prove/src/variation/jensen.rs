//! Bounds on the dual norm that hold in any dimension, by Jensen's inequality.
//!
//! Write max(t, 0) = (t + |t|)/2. For weights a ≥ 0 of sum 1 on offsets dᵢ from a point, the mean of |s + ω·dᵢ| lies
//! between |s| − |Σ aᵢdᵢ| and |s| + Σ aᵢ|ω·dᵢ|. So a query at that point is missed by at most
//!
//! ```text
//! P ≤ ½·(|Σ aᵢdᵢ| + √λ),   λ the largest eigenvalue of Σ aᵢdᵢdᵢᵀ
//! ```

use optrec_core::data::Sites;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::rounding::{self, UNIT, above};
use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_dense::{Matrix, serially};

use crate::evidence::{Evidence, Law};
use crate::verify::Miss;

/// Derived: each squaring halves the logarithm of the factor by which a spectral norm is overstated, so ten leave under
/// 0.4% with 500 inputs.
const SQUARINGS: usize = 10;

/// An upper bound on the spectral norm: ‖M‖² = ‖MᵀM‖, whose rounding errs by at most γₙ times the squared Frobenius norm.
fn spectral(mut matrix: Matrix, squarings: usize) -> f64 {
    let entries = Vec::from_iter(matrix.columns().flatten().copied());
    let size = rounding::length(entries.iter().copied());
    if squarings == 0 || !(1e-100..1e100).contains(&size) {
        return size;
    }
    matrix.columns_mut().flatten().for_each(|entry| *entry /= size);
    let square = spectral(serially(|| matrix.transposed_times(&matrix)), squarings - 1);
    above(size * ((square + 4.0 * UNIT * (matrix.height() + 2) as f64).sqrt() + 2.0 * UNIT), 5)
}

/// A bound on Σ aᵢ|ω·dᵢ| for every direction, for offsets in rows.
fn scatter(offsets: &Matrix, weights: &[f64]) -> f64 {
    let (rows, dimension) = (offsets.height(), offsets.width());
    let lengths = Vec::from_iter((0..rows).map(|i| rounding::length((0..dimension).map(|axis| offsets[(i, axis)]))));
    let roots = Vec::from_iter(weights.iter().map(|weight| weight.sqrt()));
    let spread = spectral(Matrix::from_fn(rows, dimension, |i, axis| roots[i] * offsets[(i, axis)]), SQUARINGS);
    spread.min(dot(weights, &lengths))
}

fn mean(offsets: &Matrix, weights: &[f64]) -> Vec<f64> {
    offsets.columns().map(|column| dot(weights, column)).collect()
}

/// The dual norm of weights that sum to 0, up to the rounding that the caller pads. They are a mass times the difference
/// of two averages, which a hinge tells apart by at most the distance of their means plus half the scatter of one.
pub fn between(sites: &Sites, weights: &[f64]) -> f64 {
    let [(mass, high, first), (_, low, second)] = [1.0, -1.0].map(|sign| {
        let mass: f64 = weights.iter().map(|weight| (sign * weight).max(0.0)).sum();
        let shares = Vec::from_iter(weights.iter().map(|weight| (sign * weight).max(0.0) / mass.max(1e-300)));
        let mut offsets = Matrix::from_fn(sites.len(), sites.dimension(), |i, axis| sites.get(i)[axis]);
        let centre = mean(&offsets, &shares);
        offsets.columns_mut().zip(&centre).for_each(|(column, centre)| column.iter_mut().for_each(|x| *x -= centre));
        (mass, centre, scatter(&offsets, &shares))
    });
    mass * (rounding::length(high.iter().zip(&low).map(|(high, low)| high - low)) + first.max(second) / 2.0)
}

/// The rows nearest to a query.
pub struct Neighbourhood {
    pub near: Evidence,
    /// Their offsets, over the longest of them.
    offsets: Matrix,
    reach: f64,
}

impl Neighbourhood {
    pub fn new(near: Evidence, site: &[f64]) -> Self {
        let distance = |other: &[f64]| rounding::length(other.iter().zip(site).map(|(a, b)| a - b));
        let reach = near.sites.iter().map(distance).fold(1e-200, f64::max);
        let offsets = Matrix::from_fn(near.len(), site.len(), |i, axis| (near.sites.get(i)[axis] - site[axis]) / reach);
        Self { near, offsets, reach }
    }

    /// What weights of at least 0 miss, once they are divided by their sum.
    pub fn miss(&self, weights: &[f64]) -> Miss {
        let repair = (rounding::dot(weights, &vec![1.0; weights.len()]) - rounding::Enclosure::exact(1.0)).magnitude();
        if !(repair < 1e-6 && weights.iter().all(|&weight| weight >= 0.0)) {
            return Miss::UNBOUNDED;
        }
        let drift = rounding::length(mean(&self.offsets, weights).into_iter());
        let padding = 4.0 * UNIT * (weights.len() + self.offsets.width() + 16) as f64 + 2.0 * repair;
        Miss { norm: above(self.reach * ((drift + scatter(&self.offsets, weights)) / 2.0 + padding), 4), repair }
    }

    /// The bound over `reach`, and its gradient, with λ smoothed to the 17-norm of all the eigenvalues.
    fn smoothed(&self, weights: &[f64]) -> (f64, Vec<f64>) {
        let (offsets, mut weighted) = (&self.offsets, self.offsets.clone());
        weighted.columns_mut().for_each(|column| column.iter_mut().zip(weights).for_each(|(x, weight)| *x *= weight));
        let mut power = weighted.transposed_times(offsets);
        let trace = (0..power.width()).map(|axis| power[(axis, axis)]).sum::<f64>().max(1e-100);
        power.columns_mut().flatten().for_each(|entry| *entry /= trace);
        let turned = offsets.times(&(0..4).fold(power, |power, _| power.times(&power)));
        let (mut forms, mut gradient) = (vec![0.0; weights.len()], vec![0.0; weights.len()]);
        for (turned, column) in turned.columns().zip(offsets.columns()) {
            forms.iter_mut().zip(turned.iter().zip(column)).for_each(|(form, (a, b))| *form += a * b);
        }
        let total = dot(weights, &forms).max(1e-250);
        let root = (trace * (total / trace).powf(1.0 / 17.0)).sqrt();
        let mean = mean(offsets, weights);
        // Smoothing |mean| at 0 keeps the steps long where the query lies among the rows.
        let drift = dot(&mean, &mean).sqrt().hypot(0.01 * root).max(1e-100);
        add_scaled(&mut gradient, root / total / 4.0, &forms);
        offsets.columns().zip(&mean).for_each(|(column, mean)| add_scaled(&mut gradient, mean / drift / 2.0, column));
        ((drift + root) / 2.0, gradient)
    }

    /// Weights that about minimise side·a·w + R·P + n(a), by exponentiated gradient steps with momentum. Errors that
    /// are not bounded one by one cost `price`·‖L·a‖.
    pub fn weights(&self, side: f64, radius: f64, price: f64) -> Vec<f64> {
        let (Evidence { values, levels, law, .. }, dimension) = (&self.near, self.offsets.width());
        let each = f64::from(*law == Law::Each);
        let linear = Vec::from_iter((0..values.len()).map(|i| side * (values[i] - values[0]) + each * levels[i]));
        let evaluate = |logarithms: &[f64]| {
            let top = logarithms.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let mut weights =
                Vec::from_iter(logarithms.iter().map(|x| if x - top > -60.0 { (x - top).exp() } else { 0.0 }));
            let total: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= total);
            let ((miss, slopes), mut gradient) = (serially(|| self.smoothed(&weights)), linear.clone());
            add_scaled(&mut gradient, radius * self.reach, &slopes);
            let noise = rounding::length(weights.iter().zip(levels.iter()).map(|(weight, level)| weight * level));
            for ((slope, weight), level) in gradient.iter_mut().zip(&weights).zip(levels.iter()) {
                *slope += (1.0 - each) * price * level * (weight * level / noise);
            }
            (dot(&weights, &linear) + radius * self.reach * miss + (1.0 - each) * price * noise, gradient, weights)
        };
        let (mut logarithms, mut velocity) = (vec![0.0; values.len()], vec![0.0; values.len()]);
        let mut best = evaluate(&logarithms);
        let mut step = 1.0 / spread(best.1.iter().copied()).max(1e-300);
        for _ in 0..(100_000_000 / (dimension * dimension * (values.len() + 2 * dimension))).clamp(4, 80) {
            add_scaled(&mut velocity, -step, &best.1);
            let moved = Vec::from_iter(logarithms.iter().zip(&velocity).map(|(x, by)| x + by));
            let trial = evaluate(&moved);
            let is_better = trial.0 < best.0;
            velocity.iter_mut().for_each(|by| *by = if is_better { 0.8 * *by } else { 0.0 });
            step *= if is_better { 1.15 } else { 0.5 };
            if is_better {
                (best, logarithms) = (trial, moved);
            }
        }
        best.2
    }
}
