//! From weights that nearly solve some linear equations to a proof that nearby ones solve them exactly.
//!
//! A residual r is mended by δ = A⁻ᵀr on a few anchor rows that form the square matrix A. Only a bound on ‖δ‖₁ is needed.

use optrec_dense::conic::{Affine, Program};
use optrec_dense::{Cholesky, Matrix};

use super::rounding::{self, UNIT, above};
use super::simd::{add_scaled, largest};

/// A bound on ‖δ‖₁/‖r‖₁, for a weight on each row and an equation for each column. Entries err by up to `error`, which
/// is some roundings of the largest. It is infinite if the columns are not clearly independent.
pub fn leverage(terms: &Matrix, error: f64) -> f64 {
    let rows = anchors(terms);
    if rows.len() < terms.width() {
        return f64::INFINITY;
    }
    inverse_norm(&Matrix::from_fn(rows.len(), rows.len(), |k, j| terms[(rows[j], k)]), error)
}

/// As many rows as there are columns, each the furthest from the span of those before, as in QR with pivoting. There
/// are fewer if the rank is lower.
pub fn anchors(terms: &Matrix) -> Vec<usize> {
    let (mut rest, mut chosen) = (terms.clone(), Vec::new());
    while chosen.len() < terms.width().min(terms.height()) {
        let mut sizes = vec![0.0; rest.height()];
        rest.columns().for_each(|column| sizes.iter_mut().zip(column).for_each(|(size, entry)| *size += entry * entry));
        let best = (0..sizes.len()).filter(|i| !chosen.contains(i)).max_by(|&a, &b| sizes[a].total_cmp(&sizes[b]));
        let Some(best) = best.filter(|&best| sizes[best] > 0.0) else { break };
        let direction = Vec::from_iter(rest.columns().map(|column| column[best] / sizes[best].sqrt()));
        let mut along = vec![0.0; rest.height()];
        rest.columns().zip(&direction).for_each(|(column, &share)| add_scaled(&mut along, share, column));
        rest.columns_mut().zip(&direction).for_each(|(column, &share)| add_scaled(column, -share, &along));
        chosen.push(best);
    }
    chosen
}

/// A bound on the 1-norm of the inverse of a square matrix, with `error` as in [`leverage`].
///
/// For any X with ‖I − X·A‖ = e < 1, ‖A⁻¹‖ ≤ ‖X‖/(1 − e).
fn inverse_norm(matrix: &Matrix, error: f64) -> f64 {
    let size = matrix.height();
    let Some(normal) = Cholesky::new(matrix.transposed_times(matrix)) else { return f64::INFINITY };
    let mut inverse = Matrix::from_fn(size, size, |i, j| matrix[(j, i)]);
    normal.solve(&mut inverse);
    let norm = |matrix: &Matrix| matrix.columns().map(rounding::sum_of_sizes).fold(0.0, f64::max);
    let product = inverse.times(matrix);
    let seen = norm(&Matrix::from_fn(size, size, |i, j| product[(i, j)] - f64::from(i == j)));
    let defect = above(seen + norm(&inverse) * size as f64 * error * (1.0 + 0.4 * size as f64), 8);
    if defect < 0.5 { above(norm(&inverse) / (1.0 - defect), 2) } else { f64::INFINITY }
}

/// Vectors whose convex hull is to hold the origin. Each coordinate may have been rounded once, but has the right sign.
pub struct Hull {
    /// The places of the vectors that can have a weight.
    pub members: Vec<usize>,
    /// A row for each of those, and a column for each axis on which they are not all 0, over its largest size.
    terms: Matrix,
    /// Those axes and sizes.
    pub axes: Vec<(usize, f64)>,
}

/// Weights that add up to about 1, and what is proved of exact ones beside them.
pub struct ConvexWeights {
    pub weights: Vec<f64>,
    /// The exact weights are positive, and differ from these by no more than this in the sum of the sizes.
    pub repair: f64,
    /// As [`leverage`], for the scaled axes and the sum of the weights.
    pub leverage: f64,
}

impl Hull {
    /// If no vector lies on one side of an axis, those on the other can have no weight. Dropping them is facial reduction
    /// (Borwein and Wolkowicz, 1981), after which the origin is usually inside the hull and not on its edge.
    pub fn new(vectors: &[Vec<f64>]) -> Self {
        let (mut members, dimension) = (Vec::from_iter(0..vectors.len()), vectors.first().map_or(0, Vec::len));
        let has = |members: &[usize], axis: usize, side: f64| members.iter().any(|&j| side * vectors[j][axis] > 0.0);
        while let Some(axis) = (0..dimension).find(|&axis| has(&members, axis, 1.0) != has(&members, axis, -1.0)) {
            members.retain(|&j| vectors[j][axis] == 0.0);
        }
        let size = |axis: usize| largest(&Vec::from_iter(members.iter().map(|&j| vectors[j][axis])));
        let axes = Vec::from_iter((0..dimension).map(|axis| (axis, size(axis))).filter(|&(_, size)| size > 0.0));
        let terms = Matrix::from_fn(members.len(), axes.len() + 1, |i, k| {
            axes.get(k).map_or(1.0, |&(axis, size)| vectors[members[i]][axis] / size)
        });
        Self { members, terms, axes }
    }

    /// The convex combination of the members that is the origin and costs least, with no weight under `least`. It is
    /// none unless one is proved to exist.
    pub fn mix(&self, costs: &[f64], least: f64) -> Option<ConvexWeights> {
        let (count, last) = (self.members.len(), self.axes.len());
        let leverage = Some(leverage(&self.terms, 3.0 * UNIT)).filter(|leverage| leverage.is_finite())?;
        let form =
            |numbers: &[f64], constant: f64| Affine { terms: numbers.iter().copied().enumerate().collect(), constant };
        let mut program = Program::new(count);
        (0..count).for_each(|j| program.not_negative(&Affine { constant: -least, ..Affine::term(j, 1.0) }));
        self.terms.columns().enumerate().for_each(|(k, column)| program.zero(&form(column, -f64::from(k == last))));
        let weights = program.minimise(&form(costs, 0.0))?.point;
        let missed = self.terms.columns().enumerate().map(|(k, column)| {
            let sum = rounding::dot(&weights, column) - rounding::Enclosure::exact(f64::from(k == last));
            sum.magnitude() + 3.0 * UNIT * rounding::sum_of_sizes(&weights)
        });
        let repair = above(leverage * missed.sum::<f64>(), last + 4);
        weights.iter().all(|&weight| weight > repair).then_some(ConvexWeights { weights, repair, leverage })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mix_is_proved_inside_a_hull_and_on_its_face_but_not_beside_it() {
        let triangle = |low: f64| Hull::new(&[vec![-1.0, low], vec![3.0, low], vec![0.0, 1.0]]);
        let near =
            |mix: ConvexWeights, exact: &[f64]| mix.weights.iter().zip(exact).all(|(a, b)| (a - b).abs() <= mix.repair);
        assert!(near(triangle(-1.0).mix(&[0.0; 3], 1e-6).unwrap(), &[0.375, 0.125, 0.5]));
        assert!(near(triangle(0.0).mix(&[0.0; 2], 1e-6).unwrap(), &[0.75, 0.25]));
        assert!(triangle(1e-300).mix(&[], 1e-6).is_none());
    }
}
