//! Checks that a kernel fit passes through exact data.

use optrec_core::function::Function;
use optrec_core::numeric::simd::largest;
use optrec_prove::evidence::Evidence;

/// The most rows that are checked.
const MOST_CHECKED: usize = 2000;

/// How far rounding keeps a fit from exact data, if that is more than a trace. Sites that nearly coincide cause the most,
/// and among the rows in order those often follow each other.
pub fn largest_miss(fit: &Function, evidence: &Evidence) -> f64 {
    let (sites, count) = (&evidence.sites, evidence.len());
    let mut rows = Vec::from_iter(0..count);
    if count > MOST_CHECKED {
        let gap =
            |row: usize| sites.get(row).iter().zip(sites.get(row.max(1) - 1)).map(|(a, b)| (a - b).abs()).sum::<f64>();
        let stride = 2 * count.div_ceil(MOST_CHECKED);
        let closest = |run: &[usize]| run.iter().map(|&row| (gap(row).to_bits(), row)).min().map(|(_, row)| row);
        rows = rows.chunks(stride).flat_map(|run| [run.last().copied(), closest(run)]).flatten().collect();
        rows.dedup();
    }
    let values = fit.values(&sites.select(rows.iter().copied()));
    let miss = largest(&Vec::from_iter(rows.iter().zip(values).map(|(&row, value)| evidence.values[row] - value)));
    if miss > evidence.tolerance() { miss } else { 0.0 }
}
