//! An additive model: a penalised broken line for each axis, fitted by backfitting (Hastie and Tibshirani, 1990).
//!
//! In the basis of Demmler and Reinsch (1975) each coefficient is shrunk on its own, so every step can choose its penalty by the
//! marginal likelihood.

use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_core::numeric::statistics::extent;
use optrec_dense::{Cholesky, Eigen, Matrix};

use crate::bins::Column;
use crate::{Binned, Forest, Rows};

/// The most pieces of a line, and the fewest rows for each.
const PIECES: usize = 48;
const ROWS_PER_PIECE: usize = 8;
const SWEEPS: usize = 8;

/// The effect of one axis.
struct Line {
    axis: usize,
    knots: Vec<f64>,
    /// For each row, its piece plus the share of the way along it.
    places: Vec<f32>,
    /// A function in each column. They are orthonormal on the rows, and the first two are constant and straight.
    basis: Matrix,
    roughnesses: Vec<f64>,
    coefficients: Vec<f64>,
}

pub struct Additive<'a> {
    rows: &'a Rows,
    lines: Vec<Line>,
    residuals: Vec<f32>,
}

fn split(place: f32) -> (usize, f32) {
    (place as usize, place - f32::from(place as u8))
}

impl Line {
    fn new(axis: usize, rows: &Rows, Column { cuts, bins, .. }: &Column, weights: &[f32]) -> Option<Self> {
        let [low, high] = extent(rows.sites.axis(axis));
        let stride = cuts.len().div_ceil((weights.len() / ROWS_PER_PIECE).clamp(1, PIECES)).max(1);
        let inner = cuts.iter().skip(stride).step_by(stride).map(|cut| cut[0]);
        let knots = Vec::from_iter([low].into_iter().chain(inner).chain([high]));
        let (count, mut gram) = (knots.len(), Matrix::zeros(knots.len(), knots.len()));
        (low < high).then_some(())?;
        let place = |(x, &bin): (f64, &u16)| {
            let piece = (usize::from(bin).saturating_sub(1) / stride).min(count - 2);
            piece as f32 + (((x - knots[piece]) / (knots[piece + 1] - knots[piece])) as f32).min(0.999_99)
        };
        let (places, mut band) = (Vec::from_iter(rows.sites.axis(axis).zip(bins).map(place)), vec![[0.0; 3]; count]);
        for (&place, &weight) in places.iter().zip(weights) {
            let (piece, share) = split(place);
            let terms = [(1.0 - share).powi(2), share * (1.0 - share), share * share];
            band[piece].iter_mut().zip(terms).for_each(|(sum, term)| *sum += f64::from(weight * term));
        }
        // The integral of the squared curvature, and a trace of that of the slope to tell a straight line from a constant.
        let (mut penalty, width) =
            (Matrix::zeros(count, count), |k: usize| ((knots[k + 1] - knots[k]) / (high - low)).max(1e-3));
        let mut charge = |first: usize, terms: &[f64], price: f64| {
            for (i, j) in (0..terms.len()).flat_map(|i| (0..terms.len()).map(move |j| (i, j))) {
                penalty[(first + i, first + j)] += price * terms[i] * terms[j];
            }
        };
        for k in 0..count - 1 {
            gram[(k, k)] += band[k][0] + 1e-3;
            (gram[(k + 1, k)], gram[(k + 1, k + 1)]) = (band[k][1], band[k][2] + 1e-3);
            charge(k, &[1.0, -1.0], 0.1 / width(k));
            if k > 0 {
                let [before, after] = [width(k - 1), width(k)];
                charge(k - 1, &[1.0 / before, -1.0 / before - 1.0 / after, 1.0 / after], 2.0 / (before + after));
            }
        }
        let factor = Cholesky::new(gram)?;
        factor.solve_lower(&mut penalty);
        let mut whitened = Matrix::from_fn(count, count, |i, j| penalty[(j, i)]);
        factor.solve_lower(&mut whitened);
        let Eigen { values: roughnesses, vectors: mut basis } = Eigen::new(&whitened)?;
        factor.solve_upper(&mut basis);
        Some(Self { axis, knots, places, basis, roughnesses, coefficients: vec![0.0; count] })
    }

    fn heights(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut heights = vec![0.0; self.knots.len()];
        self.basis.columns().zip(coefficients).for_each(|(column, &own)| add_scaled(&mut heights, own, column));
        heights
    }

    /// Fits it again to its partial residuals, whose variance about the model is `noise`.
    fn update(&mut self, residuals: &mut [f32], weights: &[f32], noise: f64) {
        let mut sides = vec![0.0; self.knots.len()];
        for ((&place, weight), residual) in self.places.iter().zip(weights).zip(&*residuals) {
            let ((piece, share), term) = (split(place), weight * residual);
            sides[piece] += f64::from(term - term * share);
            sides[piece + 1] += f64::from(term * share);
        }
        let raw =
            Vec::from_iter(self.basis.columns().zip(&self.coefficients).map(|(column, own)| own + dot(column, &sides)));
        // Each curved coefficient has the prior variance noise·size/roughness.
        let ratios = |size: f64| self.roughnesses[2..].iter().map(move |roughness| 1.0 + size / roughness.max(1e-300));
        let cost = |size: f64| {
            ratios(size).zip(&raw[2..]).map(|(ratio, own)| ratio.ln() + own * own / noise / ratio).sum::<f64>()
        };
        let sizes = (-2..14).map(|step| self.roughnesses[2.min(raw.len() - 1)].abs() * 4f64.powi(step));
        let size = sizes
            .map(|size| (cost(size) + 1.0, size))
            .fold((cost(0.0), 0.0), |best, own| if own < best { own } else { best })
            .1;
        let shares = [1.0, (1.0 - noise / raw[1].powi(2)).max(0.0)]
            .into_iter()
            .chain(ratios(size).map(|ratio| 1.0 - ratio.recip()));
        let shrunk = Vec::from_iter(shares.zip(&raw).map(|(share, own)| share * own));
        let changes = self.heights(&Vec::from_iter(shrunk.iter().zip(&self.coefficients).map(|(new, old)| new - old)));
        for (&place, residual) in self.places.iter().zip(residuals) {
            let (piece, share) = split(place);
            *residual -= changes[piece] as f32 + share * (changes[piece + 1] - changes[piece]) as f32;
        }
        self.coefficients = shrunk;
    }
}

impl<'a> Additive<'a> {
    /// The fit to the rows `train`.
    pub fn new(rows: &'a Rows, binned: &Binned, train: &[usize]) -> Self {
        let (weights, mut residuals) = (rows.weights_of(train), rows.targets.clone());
        let lines =
            binned.columns.iter().enumerate().filter_map(|(axis, column)| Line::new(axis, rows, column, &weights));
        let mut lines = Vec::from_iter(lines);
        for _ in 0..SWEEPS {
            let squares =
                weights.iter().zip(&residuals).map(|(weight, residual)| f64::from(weight * residual * residual));
            let noise = (squares.sum::<f64>() / train.len() as f64).max(1e-14);
            lines.iter_mut().for_each(|line| line.update(&mut residuals, &weights, noise));
        }
        Self { rows, lines, residuals }
    }

    /// The errors at some rows, in the target's units.
    pub fn errors(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.rows.unit * f64::from(self.residuals[row])).collect()
    }

    /// Adds a share of it. A line is a search tree whose cuts are its pieces.
    pub fn write(&self, share: f64, forest: &mut Forest) {
        fn branch(axis: usize, knots: &[f64], heights: &[f64], forest: &mut Forest) {
            let middle @ 1.. = knots.len() / 2 else { return forest.leaf(heights[0]) };
            forest.split(axis, [knots[middle - 1], knots[middle]]);
            branch(axis, &knots[..middle], &heights[..middle], forest);
            branch(axis, &knots[middle..], &heights[middle..], forest);
        }
        forest.leaf(share * self.rows.centre);
        for line in &self.lines {
            let heights = line.heights(&line.coefficients).into_iter().map(|height| share * self.rows.unit * height);
            branch(line.axis, &line.knots, &Vec::from_iter(heights), forest);
        }
    }
}

#[cfg(test)]
mod tests {
    use optrec_core::numeric::norms::root_mean_square;
    use optrec_core::numeric::random;
    use optrec_core::spatial::grid;
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;

    /// Some twelve parameters are needed, so the error should be near 0.3·√(12/4000) = 0.016.
    #[test]
    fn a_sum_is_fitted_with_about_the_error_of_its_parameters() {
        let (domain, mut rng) = ("0:1,0:9,0:1".parse().unwrap(), random::stream(0, "noise"));
        let (sites, truth) = (grid::uniform(&domain, 4000, 0, "sites"), |x: &[f64]| (9.0 * x[0]).sin() + x[1] / 3.0);
        let values = Vec::from_iter(sites.iter().map(|x| truth(x) + 0.3 * rng.sample::<f64, _>(StandardNormal)));
        let (rows, all, mut forest) = (Rows::new(&sites, &values, |_| 1.0), Vec::from_iter(0..4000), Forest::default());
        let additive = Additive::new(&rows, &Binned::new(&sites), &all);
        additive.write(1.0, &mut forest);
        let fitted = forest.function(&sites).values(&sites);
        assert!(root_mean_square(&Vec::from_iter(sites.iter().zip(&fitted).map(|(x, own)| own - truth(x)))) < 0.025);
        assert!(
            all.iter().zip(additive.errors(&all)).all(|(&row, error)| (values[row] - fitted[row] - error).abs() < 1e-4)
        );
    }
}
