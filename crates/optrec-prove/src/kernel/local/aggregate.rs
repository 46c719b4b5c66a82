//! A weighted sum of many rows, as one more datum: a surrogate constraint.
//!
//! Bounds from the rows near a query ignore the norm that is needed to fit all the others. The sum whose weights prove
//! the least norm accounts for most of it. Any other weights would be as valid.

use std::sync::atomic::{AtomicU64, Ordering};

use optrec_core::data::{Array, Sites};
use optrec_core::kernel::Translates;
use optrec_core::numeric::{parallel, rounding};

use crate::evidence::Evidence;
use crate::kernel::power::{PowerFunction, exact_dot};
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
        let mut known = Vec::from_iter((0..evidence.len()).map(|_| AtomicU64::new(0)));
        let translates = power.kernel.at(&used.sites);
        let crosses = products(&translates, &used.sites, &weights);
        rows.iter().zip(&crosses).for_each(|(&row, cross)| known[row] = cross.to_bits().into());
        let own = exact_dot(&weights, &crosses);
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

/// Kw at the centres of the translates, each with two roundings however many they are. Each entry below the diagonal serves twice.
fn products(translates: &Translates, centres: &Sites, weights: &[f64]) -> Vec<f64> {
    /// The parts that are summed apart, whatever the threads.
    const STRIPES: usize = 8;
    let count = weights.len();
    let stripes = parallel::map(0..STRIPES, |stripe| {
        let [mut sums, mut losts, mut buffer] = [(); 3].map(|()| vec![0.0; count]);
        for j in (stripe..count).step_by(STRIPES) {
            let entries = &mut buffer[j..];
            translates.values(centres.get(j), j, entries);
            entries[0] /= 2.0;
            rounding::add_products(&mut sums[j..], &mut losts[j..], weights[j], entries);
            rounding::add_products(&mut sums[j..=j], &mut losts[j..=j], 1.0, &[exact_dot(entries, &weights[j..])]);
        }
        [sums, losts]
    });
    let parts = |row: usize| Vec::from_iter(stripes.iter().flatten().map(|part| part[row]));
    (0..count).map(|row| exact_dot(&parts(row), &[1.0; 2 * STRIPES])).collect()
}

#[cfg(test)]
mod tests {
    use optrec_core::kernel::Kernel;
    use optrec_core::spatial::grid;

    use super::*;

    #[test]
    fn the_products_are_those_of_each_row_alone() {
        let sites = grid::uniform(&"0:1,0:1".parse().unwrap(), 101, 0, "sites");
        let (translates, mut row) = (Kernel::thin_plate(&sites).at(&sites), [0.0; 101]);
        let weights = Vec::from_iter((0..101).map(|k| f64::from(k).sin() / 101.0));
        for (site, product) in sites.iter().zip(products(&translates, &sites, &weights)) {
            translates.values(site, 0, &mut row);
            assert!((product - exact_dot(&row, &weights)).abs() < 1e-16);
        }
    }
}
