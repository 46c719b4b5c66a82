//! Corrections for witnesses in the hull of a table's functions.
//!
//! Let s be a convex combination that fits with every share at least μ. Its shares can then change to meet any data near
//! enough, so (1 − t)·g + t·s can take up the misses of a witness g, with t in proportion to them over μ.

use optrec_core::data::Sites;
use optrec_core::numeric::rank::spanning;
use optrec_core::numeric::repair::Hull;
use optrec_core::numeric::rounding::above;

use super::Dictionary;
use crate::evidence::Evidence;
use crate::witness::Correction;

pub struct HullRepair {
    /// The functions that exact data leave a share for.
    pub dictionary: Dictionary,
    /// Exact rows that any mix of those meets if it meets the other exact rows.
    implied: Sites,
}

/// The functions less the data, at rows that are values.
fn offsets(dictionary: &Dictionary, data: &Evidence) -> Option<Hull> {
    let rows = dictionary.rows(&data.sites).filter(|_| data.sites.are_points())?;
    let offsets =
        |column: &[f64]| rows.iter().zip(data.values.iter()).map(|(terms, value)| column[terms[0].0] - value).collect();
    Some(Hull::new(&Vec::from_iter(dictionary.columns.iter().map(|column| offsets(column)))))
}

impl HullRepair {
    pub fn new(dictionary: &Dictionary, evidence: &Evidence) -> Self {
        let exact = evidence.select(&Vec::from_iter((0..evidence.len()).filter(|&row| evidence.levels[row] == 0.0)));
        let hull = offsets(dictionary, &exact).filter(|hull| !hull.members.is_empty());
        let kept =
            |hull: Hull| dictionary.with_columns(hull.members.iter().map(|&k| dictionary.columns[k].clone()).collect());
        let dictionary = hull.map_or_else(|| dictionary.clone(), kept);
        // Each equation as its coefficients and its right side, after the one that the shares add up to 1.
        let rows = dictionary.rows(&exact.sites).filter(|_| exact.sites.are_points()).unwrap_or_default();
        let equation = |(terms, &value): (&Vec<(usize, f64)>, &f64)| {
            Vec::from_iter(dictionary.columns.iter().map(|column| column[terms[0].0]).chain([value]))
        };
        let equations = [vec![1.0; dictionary.columns.len() + 1]]
            .into_iter()
            .chain(rows.iter().zip(exact.values.iter()).map(equation));
        let needed = spanning(&Vec::from_iter(Vec::from_iter(equations).iter().map(Vec::as_slice)));
        Self { implied: exact.sites.select((0..rows.len()).filter(|row| !needed.contains(&(row + 1)))), dictionary }
    }

    /// What takes up misses within the levels of these rows.
    pub fn correction(&self, misses: &Evidence) -> Option<Correction> {
        let is_needed = |&row: &usize| self.implied.find_sorted(misses.sites.get(row)).is_none();
        let misses = &misses.select(&Vec::from_iter((0..misses.len()).filter(is_needed)));
        let (hull, columns) = (offsets(&self.dictionary, misses)?, &self.dictionary.columns);
        let Some(mix) = hull.mix(&[], 0.0).filter(|_| hull.members.len() == columns.len()) else {
            return Some(Correction::UNBOUNDED);
        };
        let least = mix.weights.iter().fold(f64::INFINITY, |least, weight| weight.min(least)) - mix.repair;
        let share = mix.leverage * hull.axes.iter().map(|&(row, size)| misses.levels[row] / size).sum::<f64>() / least;
        let gaps = columns.iter().flat_map(|column| column.iter().zip(columns[0].iter()).map(|(a, b)| (a - b).abs()));
        let spread = gaps.fold(0.0, f64::max);
        let size = above(2.0 * share * spread, misses.len() + 8);
        Some(if share < 0.5 { Correction { norm: 0.0, size } } else { Correction::UNBOUNDED })
    }
}
