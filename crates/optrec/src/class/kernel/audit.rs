//! Bounds what some weights miss of a query, in a kernel's norm, whatever was rounded on the way.
//!
//! With v = (−a, 1) and K the kernel matrix of the data and the query, P² = vᵀKv. That form is evaluated as it stands,
//! with no jitter, and padded by the most that rounding can have moved it. So no P below about 10⁻⁷·‖v‖₁ is proved.
//!
//! A trend costs no norm, so the weights must reproduce it exactly. Their residual r is bounded, and would be mended
//! by δ = A⁻ᵀr on a few anchor sites whose terms form the matrix A. Only a bound on ‖δ‖₁ is needed.

use optrec_dense::{Cholesky, Matrix};

use super::projection::anchors;
use crate::bounds::verify::Miss;
use crate::numeric::rounding::{self, Enclosure, UNIT, above};
use crate::numeric::simd::dot;
use crate::space::kernel::Kernel;
use crate::space::trend::Monomials;
use crate::{Sites, Trend};

/// A bound on the error of a trend's term: two roundings, and two more in a weighted sum of terms.
const TERM_ERROR: f64 = 5.0 * UNIT;

#[derive(Debug)]
pub struct Auditor {
    pub kernel: Kernel,
    pub monomials: Monomials,
    extent: Vec<[f64; 2]>,
    /// A bound on ‖δ‖₁/‖r‖₁: infinite if the sites do not determine the trend.
    leverage: f64,
}

/// Functionals that weights apply to: values at sites, or sums of such with sizes that add up to at most 1.
pub struct Functionals {
    /// The lower triangle of their kernel matrix, with its diagonal halved.
    half: Matrix,
    /// A row of the trend's terms for each.
    pub terms: Matrix,
    /// The longest sum behind any entry.
    summands: usize,
}

impl Functionals {
    pub fn new(mut gram: Matrix, terms: Matrix, summands: usize) -> Self {
        (0..gram.height()).for_each(|i| gram[(i, i)] /= 2.0);
        Self { half: gram, terms, summands }
    }
}

/// A few sites that determine a linear trend as well as any do. Other trends need none.
pub fn trend_anchors(kernel: &Kernel, sites: &Sites) -> Vec<usize> {
    if kernel.trend == Trend::Linear {
        anchors(&Monomials::new(kernel.trend, &sites.extent()).at(sites))
    } else {
        Vec::new()
    }
}

impl Auditor {
    /// For weights on any of these sites.
    pub fn new(kernel: &Kernel, sites: &Sites) -> Self {
        let extent = sites.extent();
        let monomials = Monomials::new(kernel.trend, &extent);
        let live = Vec::from_iter((0..monomials.count()).filter(|&term| !monomials.vanishes(term)));
        let terms = Matrix::from_fn(sites.len(), live.len(), |i, k| monomials.term(live[k], sites.get(i)));
        let rows = anchors(&terms);
        let leverage = if rows.len() == live.len() {
            inverse_norm(&Matrix::from_fn(rows.len(), rows.len(), |k, j| terms[(rows[j], k)]))
        } else {
            f64::INFINITY
        };
        Self { kernel: kernel.clone(), monomials, extent, leverage }
    }

    /// The size of the kernel on the data.
    pub fn scale(&self) -> f64 {
        self.kernel.largest(&self.extent)
    }

    /// The padding of P², over ‖v‖₁² times the kernel's size, when no term passes through more than about twice this
    /// many roundings.
    pub fn padding(&self, summands: usize) -> f64 {
        2.01 * (summands + 4) as f64 * UNIT + self.kernel.entry_error()
    }

    /// The miss of each column of weights. `cross` holds the kernel values of the query that goes with each.
    pub fn misses(&self, functionals: &Functionals, queries: &Sites, cross: &Matrix, weights: &Matrix) -> Vec<Miss> {
        let halves = functionals.half.lower_times(weights);
        let columns = weights.columns().zip(halves.columns()).zip(cross.columns()).zip(queries.iter());
        let misses = columns.map(|(((weights, half), cross), query)| {
            let square = self.kernel.diagonal() + 2.0 * (dot(weights, half) - dot(weights, cross));
            self.miss(square, weights, &functionals.terms, Some(query), functionals.summands)
        });
        misses.collect()
    }

    /// The miss of weights on these sites, for the query 0.
    pub fn size_of(&self, sites: &Sites, weights: &[f64]) -> Miss {
        let square = dot(weights, &self.kernel.at(sites).sums(sites, weights));
        self.miss(square, weights, &self.monomials.at(sites), None, weights.len())
    }

    fn miss(&self, square: f64, weights: &[f64], terms: &Matrix, query: Option<&[f64]>, summands: usize) -> Miss {
        let size = above(rounding::sum_of_sizes(weights) + f64::from(query.is_some()), 1);
        let mut residual = 0.0;
        for (term, column) in terms.columns().enumerate() {
            let wanted = query.map_or(0.0, |query| self.monomials.term(term, query));
            if !self.monomials.vanishes(term) {
                let seen = (rounding::dot(weights, column) - Enclosure::exact(wanted)).magnitude();
                residual += seen + TERM_ERROR * (size + wanted.abs());
            } else if wanted != 0.0 {
                return Miss::UNBOUNDED;
            }
        }
        let repair = if terms.width() == 0 { 0.0 } else { above(self.leverage * residual, terms.width() + 4) };
        let mut extent = self.extent.clone();
        for ([low, high], &x) in extent.iter_mut().zip(query.unwrap_or_default()) {
            (*low, *high) = (low.min(x), high.max(x));
        }
        let shares = self.padding(summands) * size * size + repair * (2.0 * size + repair);
        let padded = (square + above(self.kernel.largest(&extent) * shares, 8)).next_up();
        Miss { norm: above(padded.sqrt(), 1), repair }
    }
}

/// A bound on the 1-norm of the inverse of a square matrix whose entries, at most about 1, err by `TERM_ERROR`.
///
/// For any X with ‖I − X·A‖ = e < 1, ‖A⁻¹‖ ≤ ‖X‖/(1 − e).
fn inverse_norm(matrix: &Matrix) -> f64 {
    let size = matrix.height();
    let Some(normal) = Cholesky::new(matrix.transposed_times(matrix)) else { return f64::INFINITY };
    let mut inverse = Matrix::from_fn(size, size, |i, j| matrix[(j, i)]);
    normal.solve(&mut inverse);
    let norm = |matrix: &Matrix| matrix.columns().map(rounding::sum_of_sizes).fold(0.0, f64::max);
    let product = inverse.times(matrix);
    let seen = norm(&Matrix::from_fn(size, size, |i, j| product[(i, j)] - f64::from(i == j)));
    let defect = above(seen + norm(&inverse) * size as f64 * (TERM_ERROR + 2.0 * size as f64 * UNIT), 8);
    if defect < 0.5 { above(norm(&inverse) / (1.0 - defect), 2) } else { f64::INFINITY }
}
