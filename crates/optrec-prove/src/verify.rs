//! The one inequality behind every proved bound.
//!
//! Let the data be w = λ(f) + e, with ‖f‖ ≤ R, and let q be the query. For any weights a that reproduce q on the
//! null space of the norm, q(f) = a·w + (q − a·λ)(f) − a·e, so
//!
//! ```text
//! |q(f) − a·w| ≤ R·P + n(a)
//! ```
//!
//! where P is the dual norm of q − a·λ and n(a) the largest a·e. Solvers only propose a: a poor solve costs width,
//! never validity. A class supplies P, as a [`Miss`]; the evidence supplies n.

use optrec_core::data::Functional;
use optrec_core::numeric::minimax::{Proposal, Rows, Target, Weights};
use optrec_core::numeric::quantile::folded_normal;
use optrec_core::numeric::rounding::{self, Enclosure, above};

use crate::evidence::{Evidence, Law};

/// How far some weights are from reproducing a query.
///
/// Rounded weights never reproduce the null space exactly. So this describes exact ones nearby, on the whole data.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Miss {
    /// An upper bound on the dual norm P for the exact weights.
    pub norm: f64,
    /// An upper bound on the sum of the sizes of their differences from the given ones.
    pub repair: f64,
}

impl Miss {
    /// No weights reproduce the null space.
    pub const UNBOUNDED: Self = Self { norm: f64::INFINITY, repair: f64::INFINITY };
    /// The weights are taken as they are.
    pub const NONE: Self = Self { norm: 0.0, repair: 0.0 };
}

/// What is proved of a query: it lies within `bias` of `centre`, but for a Gaussian error of deviation `spread`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Band {
    pub centre: Enclosure,
    pub bias: f64,
    pub spread: f64,
}

impl Band {
    /// A band with nothing left to chance.
    pub fn certain(centre: Enclosure) -> Self {
        Self { centre, bias: 0.0, spread: 0.0 }
    }

    /// Narrows the band at a site of the data to the range of that row, which a padded bound would not reach.
    pub fn with_own_row(self, evidence: &Evidence, site: &[f64]) -> Self {
        self.within_row(evidence, evidence.sites.find_sorted(site))
    }

    /// The same for any functional.
    pub fn with_own(self, evidence: &Evidence, functional: &Functional) -> Self {
        self.within_row(evidence, evidence.sites.find(functional))
    }

    fn within_row(self, evidence: &Evidence, row: Option<usize>) -> Self {
        let range = row.filter(|_| evidence.law == Law::Each).map(|row| evidence.range(row));
        Self { centre: range.map_or(self.centre, |range| self.centre.intersect(range)), ..self }
    }

    /// The band of the query times a power of two.
    pub fn times(self, factor: f64) -> Self {
        if factor == 1.0 {
            return self;
        }
        Self {
            centre: self.centre * Enclosure::exact(factor),
            bias: above(self.bias * factor, 0),
            spread: self.spread * factor,
        }
    }

    /// The bounds that hold with probability `level`, once a further Gaussian error of deviation `fresh` is added.
    pub fn ends(self, fresh: f64, level: f64) -> Enclosure {
        let spread = if fresh == 0.0 { self.spread } else { rounding::length([self.spread, fresh].into_iter()) };
        self.centre.widen(folded_normal(self.bias, spread, level))
    }
}

fn weighted_sum(evidence: &Evidence, weights: &[f64], miss: Miss) -> Enclosure {
    let repair = if miss.repair == 0.0 { 0.0 } else { above(miss.repair * evidence.largest_value, 1) };
    rounding::dot(weights, &evidence.values).widen(repair)
}

/// The band that these weights prove for every function within the radius.
pub fn band(evidence: &Evidence, weights: &[f64], miss: Miss, radius: f64) -> Band {
    let centre = weighted_sum(evidence, weights, miss);
    let (bias, noise) = (above(radius * miss.norm, 1), evidence.noise_in(weights, miss.repair));
    match evidence.law {
        Law::Gaussian if evidence.rounding == 0.0 || noise == 0.0 => Band { centre, bias, spread: noise },
        // By the Cauchy–Schwarz inequality, this is the most that the rounding of the values has moved the centre.
        Law::Gaussian => Band { centre: centre.widen(above(noise * evidence.rounding, 1)), bias, spread: noise },
        _ => Band::certain(centre.widen(bias).widen(noise)),
    }
}

/// The range of Σ aᵢ·λᵢ(f) over the functions that fit data with bounded errors.
pub fn combination(evidence: &Evidence, weights: &[f64], miss: Miss) -> Enclosure {
    weighted_sum(evidence, weights, miss).widen(evidence.noise_in(weights, miss.repair))
}

/// A lower bound on the norm of any function that fits: the inequality with the query 0, solved for R.
pub fn least_norm(evidence: &Evidence, weights: &[f64], miss: Miss) -> f64 {
    let Enclosure { low, high } = combination(evidence, weights, miss);
    let size = low.max(-high);
    if size > 0.0 { (size / miss.norm).next_down().max(0.0) } else { 0.0 }
}

/// The band that the weights of a minimax proposal prove. `data` gives some of its rows as evidence of their own. Its ends cross
/// if the proposal refutes the radius.
pub fn minimax(
    rows: &Rows,
    proposal: &Proposal,
    target: &Target,
    radius: f64,
    data: impl Fn(&[usize]) -> Evidence,
) -> Band {
    if proposal.refutation.as_ref().is_some_and(|weights| needed(rows, weights, &data) > radius) {
        return Band::certain(Enclosure { low: f64::MAX, high: f64::MIN });
    }
    let each = proposal.ends.iter().map(|end| match rows.miss(end, target) {
        Some([norm, repair]) => band(&data(&end.rows), &end.weights, Miss { norm, repair }, radius),
        None => Band::certain(Enclosure::WHOLE),
    });
    each.reduce(|low, high| Band::certain(low.centre.intersect(high.centre))).unwrap_or(Band::certain(Enclosure::WHOLE))
}

/// The [`least_norm`] that minimax weights prove, if they annul every coefficient.
pub fn needed(rows: &Rows, weights: &Weights, data: impl Fn(&[usize]) -> Evidence) -> f64 {
    let miss = rows.miss(weights, &Target::zero(rows.width()));
    miss.map_or(0.0, |[norm, repair]| least_norm(&data(&weights.rows), &weights.weights, Miss { norm, repair }))
}
