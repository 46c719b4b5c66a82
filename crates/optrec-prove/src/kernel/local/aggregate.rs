//! A weighted sum of many rows, as one more datum: a surrogate constraint.
//!
//! Bounds from the rows near a query ignore the norm that is needed to fit all the others. The sum whose weights prove
//! the least norm accounts for most of it. Any other weights would be as valid.

use std::sync::atomic::{AtomicU64, Ordering};

use optrec_core::data::Array;
use optrec_core::kernel::Translates;
use optrec_core::numeric::rounding;

use crate::evidence::Evidence;
use crate::kernel::power::{PowerFunction, exact_dot, quadratic_form};
use crate::verify::{self, Miss};

/// Some rows of the evidence, and a weight for each.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Weighted {
    pub rows: Array,
    pub weights: Array,
}

impl Weighted {
    pub(super) fn new(rows: &[usize], weights: Array) -> Self {
        Self { rows: rows.iter().map(|&row| row as f64).collect(), weights }
    }
}

pub struct Aggregate {
    translates: Translates,
    /// Their sizes add up to at most 1.
    weights: Vec<f64>,
    /// The bits of [`Aggregate::cross`] at each row, or 0 until it is asked for.
    known: Vec<AtomicU64>,
    /// The kernel applied to the sum twice, and the sum of each of the trend's terms.
    pub own: f64,
    pub terms: Vec<f64>,
    pub value: f64,
    pub level: f64,
}

impl Aggregate {
    /// There is none if no row of the evidence has a weight.
    pub fn new(power: &PowerFunction, evidence: &Evidence, weighted: &Weighted) -> Option<Self> {
        let size = rounding::sum_of_sizes(&weighted.weights) * (1.0 + 1e-12);
        let pairs =
            weighted.rows.iter().zip(weighted.weights.iter()).map(|(&row, weight)| (row as usize, weight / size));
        let (rows, weights): (Vec<_>, Vec<_>) =
            pairs.filter(|&(row, weight)| row < evidence.len() && weight.abs() > 0.0).unzip();
        let used = (!rows.is_empty()).then(|| evidence.select(&rows))?;
        let (value, level) = verify::combination(&used, &weights, Miss::NONE).centre_and_margin();
        let terms = power.monomials.at(&used.sites).columns().map(|term| exact_dot(&weights, term)).collect();
        let known = (0..evidence.len()).map(|_| AtomicU64::new(0)).collect();
        let translates = power.kernel.at(&used.sites);
        let own = quadratic_form(&translates, &used.sites, &weights);
        Some(Self { translates, weights, known, own, terms, value, level })
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    /// The kernel applied to the sum and to the value at a site.
    pub fn cross(&self, site: &[f64]) -> f64 {
        let mut values = vec![0.0; self.weights.len()];
        self.translates.values(site, 0, &mut values);
        exact_dot(&self.weights, &values)
    }

    pub fn cross_at_row(&self, evidence: &Evidence, row: usize) -> f64 {
        match self.known[row].load(Ordering::Relaxed) {
            0 => {
                let cross = self.cross(evidence.sites.get(row));
                self.known[row].store(cross.to_bits(), Ordering::Relaxed);
                cross
            }
            bits => f64::from_bits(bits),
        }
    }
}
