//! Bounds what some weights miss of a query, in a kernel's norm, whatever was rounded on the way.
//!
//! With v = (−a, 1) and K the kernel matrix of the data and the query, P² = vᵀKv. That form is evaluated as it stands,
//! with no jitter, and padded by the most that rounding can have moved it. So no P below about 10⁻⁷·‖v‖₁ is proved.
//!
//! No functional may be larger than 1. A mean counts as its nodes, and what they miss of it is added to P.
//!
//! A trend costs no norm, so the weights must reproduce it exactly. Their residual is bounded, and so is the
//! change that would mend it: see `numeric::repair`.

use optrec_core::data::Sites;
use optrec_core::kernel::Kernel;
use optrec_core::kernel::trend::Monomials;
use optrec_core::numeric::repair::leverage;
use optrec_core::numeric::rounding::{self, Enclosure, UNIT, above};
use optrec_core::numeric::simd::dot;
use optrec_dense::Matrix;

use crate::verify::Miss;

/// A bound on the error of a trend's term: two roundings, and two more in a weighted sum of terms.
const TERM_ERROR: f64 = 5.0 * UNIT;

#[derive(Debug)]
pub struct PowerFunction {
    pub kernel: Kernel,
    pub monomials: Monomials,
    extent: Vec<[f64; 2]>,
    /// A bound on ‖δ‖₁/‖r‖₁: infinite if the sites do not determine the trend.
    leverage: f64,
    /// What rows that are not values add. It is that of all the rows, so weights must be on all of them.
    kinds: Allowance,
    /// The dual norm of what each row's nodes miss of it, if any row is a mean.
    rule_errors: Vec<f64>,
}

/// The further roundings in an entry of some sites, and a bound on the error of any of their trend's terms.
#[derive(Debug, Clone, Copy)]
struct Allowance {
    roundings: usize,
    term_error: f64,
}

impl Allowance {
    const VALUE: Self = Self { roundings: 0, term_error: TERM_ERROR };

    fn of(kernel: &Kernel, monomials: &Monomials, sites: &Sites) -> Self {
        let spacing = if sites.are_points() { return Self::VALUE } else { kernel.spacing(sites) };
        sites.functionals().fold(Self::VALUE, |most, functional| {
            let sizes =
                (0..monomials.count()).map(|term| monomials.parts(term, &functional).map(f64::abs).sum::<f64>());
            let error = sizes.fold(1.0, f64::max) * (8 + 2 * functional.terms().len()) as f64 * UNIT;
            Self {
                roundings: most.roundings.max(kernel.roundings(&functional, &spacing)),
                term_error: most.term_error.max(error),
            }
        })
    }
}

/// A query: its trend's terms, the box that it reaches, and what its nodes miss of it.
struct Asked<'a> {
    terms: &'a [f64],
    extent: &'a [[f64; 2]],
    allowance: Allowance,
    rule_error: f64,
}

fn rule_errors(kernel: &Kernel, sites: &Sites) -> Vec<f64> {
    let spacing = if sites.are_points() { return Vec::new() } else { kernel.spacing(sites) };
    sites.functionals().map(|functional| kernel.rule_error(&functional, &spacing)).collect()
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

impl PowerFunction {
    /// For weights on any of these sites.
    pub fn new(kernel: &Kernel, sites: &Sites) -> Self {
        let extent = sites.extent();
        let monomials = Monomials::new(kernel.trend, &extent);
        let live = Vec::from_iter((0..monomials.count()).filter(|&term| !monomials.vanishes(term)));
        let (all, kinds) = (monomials.at(sites), Allowance::of(kernel, &monomials, sites));
        let terms = Matrix::from_fn(sites.len(), live.len(), |i, k| all[(i, live[k])]);
        let leverage = leverage(&terms, kinds.term_error);
        Self { kernel: kernel.clone(), monomials, extent, leverage, kinds, rule_errors: rule_errors(kernel, sites) }
    }

    /// Whether some rows are means, whose nodes stand for them.
    pub fn has_rules(&self) -> bool {
        self.rule_errors.iter().any(|&error| error > 0.0)
    }

    /// The size of the kernel on the data.
    pub fn scale(&self) -> f64 {
        self.kernel.largest(&self.extent)
    }

    /// The padding of P², over ‖v‖₁² times the kernel's size, when no term passes through more than about twice this
    /// many roundings.
    pub fn padding(&self, summands: usize) -> f64 {
        2.01 * (summands + self.kinds.roundings + 4) as f64 * UNIT + self.kernel.entry_error()
    }

    /// The miss of each column of weights. `cross` holds the kernel values of the query that goes with each.
    pub fn misses(&self, functionals: &Functionals, queries: &Sites, cross: &Matrix, weights: &Matrix) -> Vec<Miss> {
        let halves = functionals.half.lower_times(weights);
        let (diagonals, terms, errors) =
            (self.kernel.diagonals(queries), self.monomials.at(queries), rule_errors(&self.kernel, queries));
        let misses = weights.columns().zip(halves.columns()).zip(cross.columns()).enumerate().map(
            |(j, ((weights, half), cross))| {
                let (square, query) =
                    (diagonals[j] + 2.0 * (dot(weights, half) - dot(weights, cross)), queries.select([j]));
                let asked = Asked {
                    terms: &Vec::from_iter(terms.columns().map(|term| term[j])),
                    extent: &query.extent(),
                    allowance: Allowance::of(&self.kernel, &self.monomials, &query),
                    rule_error: errors.get(j).copied().unwrap_or(0.0),
                };
                self.miss(square, weights, &functionals.terms, Some(&asked), functionals.summands)
            },
        );
        misses.collect()
    }

    /// The miss of weights on these sites, for the query 0.
    pub fn size_of(&self, sites: &Sites, weights: &[f64]) -> Miss {
        let translates = self.kernel.at(sites);
        let square = dot(weights, &translates.sums(sites, weights));
        self.miss(square, weights, &self.monomials.at(sites), None, translates.node_count())
    }

    fn miss(&self, square: f64, weights: &[f64], terms: &Matrix, query: Option<&Asked>, summands: usize) -> Miss {
        let size = above(rounding::sum_of_sizes(weights) + f64::from(query.is_some()), 1);
        let (mut residual, allowance) = (0.0, query.map_or(Allowance::VALUE, |query| query.allowance));
        for (term, column) in terms.columns().enumerate() {
            let wanted = query.map_or(0.0, |query| query.terms[term]);
            if !self.monomials.vanishes(term) {
                let seen = (rounding::dot(weights, column) - Enclosure::exact(wanted)).magnitude();
                residual += seen + self.kinds.term_error * size + allowance.term_error * (1.0 + wanted.abs());
            } else if wanted != 0.0 {
                return Miss::UNBOUNDED;
            }
        }
        let repair = if terms.width() == 0 { 0.0 } else { above(self.leverage * residual, terms.width() + 4) };
        let mut extent = self.extent.clone();
        for ([low, high], [start, end]) in extent.iter_mut().zip(query.map_or(&[][..], |query| query.extent)) {
            (*low, *high) = (low.min(*start), high.max(*end));
        }
        let shares = self.padding(summands + allowance.roundings) * size * size + repair * (2.0 * size + repair);
        let padded = (square + above(self.kernel.largest(&extent) * shares, 8)).next_up();
        let missed = self.rule_errors.iter().zip(weights).map(|(error, weight)| error * (weight.abs() + repair));
        let missed =
            above(missed.sum::<f64>() + query.map_or(0.0, |query| query.rule_error), self.rule_errors.len() + 2);
        Miss { norm: above(padded.sqrt() + missed, 2), repair }
    }
}
