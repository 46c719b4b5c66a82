//! The power function of any weights: a bound on what they miss of a query in the kernel's dual norm, despite rounding.
//!
//! With v = (−a, 1) and K the kernel matrix of the data and the query, P² = vᵀKv. That form is evaluated as it stands,
//! with no jitter, and padded by the most that rounding can have moved it. So no P below about 10⁻⁷·‖v‖₁ is proved.
//!
//! No functional may be larger than 1. A mean counts as its quadrature rule, whose own error is added to P.
//!
//! A trend costs no norm, so the weights must reproduce it exactly. Their residual is bounded, and so is the
//! change that would mend it: see `numeric::repair`.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::kernel::trend::Monomials;
use optrec_core::kernel::{Kernel, Translates};
use optrec_core::numeric::parallel;
use optrec_core::numeric::repair::leverage;
use optrec_core::numeric::rounding::{self, Enclosure, UNIT, above};
use optrec_core::numeric::simd::dot;
use optrec_dense::Matrix;
use optrec_gp::dense::System;

use crate::evidence::Evidence;
use crate::verify::{Band, Miss};

/// Derived: a bound on the error of a trend's term, from two roundings, and two more in a weighted sum of terms.
const TERM_ERROR: f64 = 5.0 * UNIT;
/// Derived: sums of [`exact_dot`] are kept to twice the working precision, so a sum of such sums counts as this many roundings
/// however long they are.
pub(super) const ROUNDINGS: usize = 4;

pub(super) fn exact_dot(a: &[f64], b: &[f64]) -> f64 {
    rounding::dot(a, b).centre_and_margin().0
}

/// wᵀKw for values at the centres of the translates, with [`ROUNDINGS`]. Each entry below the diagonal serves twice.
fn quadratic_form(translates: &Translates, centres: &Sites, weights: &[f64]) -> f64 {
    let halves = parallel::map(parallel::ranges(weights.len(), 256), |columns| {
        let mut buffer = vec![0.0; weights.len() - columns.start];
        Vec::from_iter(columns.map(|j| {
            let entries = &mut buffer[..weights.len() - j];
            translates.values(centres.get(j), j, entries);
            entries[0] /= 2.0;
            exact_dot(entries, &weights[j..])
        }))
    });
    2.0 * exact_dot(weights, &halves.concat())
}

#[derive(Debug)]
pub struct PowerFunction {
    pub kernel: Kernel,
    pub monomials: Monomials,
    extent: Vec<[f64; 2]>,
    /// A bound on ‖δ‖₁/‖r‖₁: infinite if the sites do not determine the trend.
    leverage: f64,
    /// What slopes and means among the rows add. With such rows, weights must be on all the rows.
    kinds: Roundings,
    /// The dual norm of the error of each row's quadrature rule, if any row is a mean.
    rule_errors: Vec<f64>,
}

/// The further roundings in an entry of some sites, and a bound on the error of any of their trend's terms.
#[derive(Debug, Clone, Copy)]
struct Roundings {
    count: usize,
    term_error: f64,
}

impl Roundings {
    const VALUE: Self = Self { count: 0, term_error: TERM_ERROR };

    fn of(kernel: &Kernel, monomials: &Monomials, sites: &Sites) -> Self {
        let spacing = if sites.are_points() { return Self::VALUE } else { kernel.spacing(sites) };
        sites.functionals().fold(Self::VALUE, |most, functional| {
            let sizes =
                (0..monomials.count()).map(|term| monomials.parts(term, &functional).map(f64::abs).sum::<f64>());
            let error = sizes.fold(1.0, f64::max) * (8 + 2 * functional.terms().len()) as f64 * UNIT;
            Self {
                count: most.count.max(kernel.roundings(&functional, &spacing)),
                term_error: most.term_error.max(error),
            }
        })
    }
}

/// A query: its trend's terms, the box that it reaches, and the error of its quadrature rule.
struct Query<'a> {
    terms: &'a [f64],
    extent: &'a [[f64; 2]],
    roundings: Roundings,
    rule_error: f64,
}

fn rule_errors(kernel: &Kernel, sites: &Sites) -> Vec<f64> {
    let spacing = if sites.are_points() { return Vec::new() } else { kernel.spacing(sites) };
    sites.functionals().map(|functional| kernel.quadrature_error(&functional, &spacing)).collect()
}

/// Functionals that weights apply to: values at sites, or sums of such with sizes that add up to at most 1.
pub struct Functionals {
    /// The lower triangle of their kernel matrix, with its diagonal halved.
    half: Matrix,
    /// A row of the trend's terms for each.
    terms: Matrix,
    /// The longest sum behind any entry.
    summands: usize,
}

impl Functionals {
    pub fn at(power: &PowerFunction, translates: &Translates, sites: &Sites) -> Self {
        Self::new(translates.gram(), power.monomials.at(sites), sites.len())
    }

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
        let (all, kinds) = (monomials.at(sites), Roundings::of(kernel, &monomials, sites));
        let terms = Matrix::from_fn(sites.len(), live.len(), |i, k| all[(i, live[k])]);
        let leverage = leverage(&terms, kinds.term_error);
        Self { kernel: kernel.clone(), monomials, extent, leverage, kinds, rule_errors: rule_errors(kernel, sites) }
    }

    /// Whether some rows are means that a quadrature rule stands for.
    pub fn has_rules(&self) -> bool {
        self.rule_errors.iter().any(|&error| error > 0.0)
    }

    /// The size of the kernel on the data.
    pub fn scale(&self) -> f64 {
        self.kernel.largest(&self.extent)
    }

    /// The same on the data and a further box.
    pub fn scale_with(&self, other: &[[f64; 2]]) -> f64 {
        let mut extent = self.extent.clone();
        for ([low, high], [start, end]) in extent.iter_mut().zip(other) {
            (*low, *high) = (low.min(*start), high.max(*end));
        }
        self.kernel.largest(&extent)
    }

    /// The padding of P², over ‖v‖₁² times the kernel's size, when no term passes through more than about twice this
    /// many roundings.
    pub fn padding(&self, summands: usize) -> f64 {
        2.01 * (summands + self.kinds.count + 4) as f64 * UNIT + self.kernel.entry_error()
    }

    /// The padding as a multiple of the identity. A solver need not resolve anything smaller.
    pub fn jitter(&self, summands: usize) -> f64 {
        self.padding(summands) * self.scale()
    }

    /// The system whose diagonal is this ridge times the relative variances, plus twice the jitter. The padding charges
    /// for large weights about as that further ridge does.
    pub fn system(&self, evidence: &Evidence, ridge: f64) -> Result<System> {
        let (variances, least) = (evidence.relative_variances(), 2.0 * self.jitter(evidence.len()));
        System::new(&self.kernel, &evidence.sites, |i| ridge * variances[i] + least)
    }

    /// The intersection of the bands that `prove` gives for each proposal and its miss. Gaussian errors allow only one.
    pub fn bands(
        &self,
        functionals: &Functionals,
        queries: &Sites,
        cross: &Matrix,
        proposals: &[Matrix],
        prove: impl Fn(&[f64], Miss) -> Band,
    ) -> Vec<Band> {
        let mut bands = vec![Band::certain(Enclosure::WHOLE); queries.len()];
        for weights in proposals {
            let misses = self.misses(functionals, queries, cross, weights);
            for ((band, weights), miss) in bands.iter_mut().zip(weights.columns()).zip(misses) {
                let proved = prove(weights, miss);
                *band = Band { centre: band.centre.intersect(proved.centre), ..proved };
            }
        }
        bands
    }

    /// The miss of each column of weights. `cross` holds the kernel values of the query that goes with each.
    pub fn misses(&self, functionals: &Functionals, queries: &Sites, cross: &Matrix, weights: &Matrix) -> Vec<Miss> {
        let (halves, terms) = (functionals.half.lower_times(weights), self.monomials.at(queries));
        let (diagonals, errors) = (self.kernel.diagonals(queries), rule_errors(&self.kernel, queries));
        let miss = |j: usize| {
            let (weights, site) = (weights.column(j), queries.select([j]));
            let square = diagonals[j] + 2.0 * (dot(weights, halves.column(j)) - dot(weights, cross.column(j)));
            let query = Query {
                terms: &Vec::from_iter(terms.columns().map(|term| term[j])),
                extent: &site.extent(),
                roundings: Roundings::of(&self.kernel, &self.monomials, &site),
                rule_error: errors.get(j).copied().unwrap_or(0.0),
            };
            self.miss(square, weights, &functionals.terms, Some(&query), functionals.summands)
        };
        (0..weights.width()).map(miss).collect()
    }

    /// The miss of weights on these sites, for the query 0.
    pub fn size_of(&self, sites: &Sites, weights: &[f64]) -> Miss {
        let translates = self.kernel.at(sites);
        let (square, summands) = match sites.are_points() {
            true => (quadratic_form(&translates, sites, weights), ROUNDINGS),
            false => (dot(weights, &translates.sums(sites, weights)), translates.node_count()),
        };
        self.miss(square, weights, &self.monomials.at(sites), None, summands)
    }

    fn miss(&self, square: f64, weights: &[f64], terms: &Matrix, query: Option<&Query>, summands: usize) -> Miss {
        let size = above(rounding::sum_of_sizes(weights) + f64::from(query.is_some()), 1);
        let (mut residual, roundings) = (0.0, query.map_or(Roundings::VALUE, |query| query.roundings));
        for (term, column) in terms.columns().enumerate() {
            let wanted = query.map_or(0.0, |query| query.terms[term]);
            if !self.monomials.vanishes(term) {
                let seen = (rounding::dot(weights, column) - Enclosure::exact(wanted)).magnitude();
                residual += seen + self.kinds.term_error * size + roundings.term_error * (1.0 + wanted.abs());
            } else if wanted != 0.0 {
                return Miss::UNBOUNDED;
            }
        }
        let repair = if terms.width() == 0 { 0.0 } else { above(self.leverage * residual, terms.width() + 4) };
        let shares = self.padding(summands + roundings.count) * size * size + repair * (2.0 * size + repair);
        let padded = (square + above(self.scale_with(query.map_or(&[], |query| query.extent)) * shares, 8)).next_up();
        let missed = self.rule_errors.iter().zip(weights).map(|(error, weight)| error * (weight.abs() + repair));
        let missed =
            above(missed.sum::<f64>() + query.map_or(0.0, |query| query.rule_error), self.rule_errors.len() + 2);
        Miss { norm: above(padded.sqrt() + missed, 2), repair }
    }
}
