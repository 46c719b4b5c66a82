//! Values for rows that are known only to lie in a range, such as those under a limit of detection.
//!
//! Under a Gaussian process with precision P, one value given all the others is normal, with the mean wᵢ − (P·w)ᵢ/Pᵢᵢ and
//! a variance in proportion to 1/Pᵢᵢ. Gibbs sampling draws each in turn from that law, cut to its range.

use optrec_dense::{Matrix, nonnegative};
use rand::RngExt;

use super::system::System;
use super::tune::Tuned;
use crate::numeric::quantile::cut_normal;
use crate::numeric::simd::add_scaled;
use crate::numeric::tree::Tree;
use crate::numeric::{parallel, random};
use crate::{Result, Sites};

/// Rows that are drawn together, with up to this many measured ones from everywhere beside them.
const BLOCK: [usize; 2] = [600, 100];
const SWEEPS: usize = 300;

/// A row whose value lies in a range, of which `limit` is the end that was stated.
pub struct Hidden {
    pub row: usize,
    pub limit: f64,
    pub range: [f64; 2],
}

/// The mean of each hidden value, and one draw of them all. `hidden` is in the order of the rows.
pub fn impute(
    process: &Tuned,
    sites: &Sites,
    values: &[f64],
    variances: &[f64],
    hidden: &[Hidden],
    seed: u64,
) -> Result<[Vec<f64>; 2]> {
    let place = |row: usize| hidden.binary_search_by_key(&row, |hidden| hidden.row).ok();
    let measured = Vec::from_iter((0..sites.len()).filter(|&row| place(row).is_none()));
    let tree = Tree::new(sites, &process.kernel.rates(), BLOCK[0]);
    let blocks = parallel::map(tree.leaves().enumerate(), |(block, leaf)| {
        let own = Vec::from_iter(leaf.iter().filter_map(|&row| place(row)).map(|k| &hidden[k]));
        let everywhere =
            measured.iter().step_by(measured.len().div_ceil(BLOCK[1]).max(1)).filter(|row| !leaf.contains(row));
        let others = leaf.iter().filter(|&&row| place(row).is_none()).chain(everywhere).copied();
        let rows = Vec::from_iter(own.iter().map(|hidden| hidden.row).chain(others));
        let system = System::new(&process.kernel, &sites.select(rows.iter().copied()), |i| {
            (process.ridge + 1e-10) * variances[rows[i]]
        })?;
        let start = Vec::from_iter(
            rows.iter().enumerate().map(|(i, &row)| own.get(i).map_or(values[row], |hidden| hidden.limit)),
        );
        let drawn = sample(&system, &start, &own, process.amplitude, seed.wrapping_add(block as u64));
        Ok(Vec::from_iter(own.iter().map(|hidden| hidden.row).zip(drawn)))
    });
    let mut filled = [values.to_vec(), values.to_vec()];
    for (row, [mean, draw]) in blocks.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        (filled[0][row], filled[1][row]) = (mean, draw);
    }
    Ok(filled)
}

/// The hidden rows come first in the system.
fn sample(system: &System, start: &[f64], hidden: &[&Hidden], amplitude: f64, seed: u64) -> Vec<[f64; 2]> {
    let count = hidden.len();
    let mut whitened = Matrix::from_fn(start.len(), count, |i, j| f64::from(i == j));
    system.projection.remove_trend(&mut whitened);
    system.factor.solve_lower(&mut whitened);
    let (precision, mut pulls) = (whitened.transposed_times(&whitened), system.coefficients(start)[..count].to_vec());

    // Steps are tiny where the process is smooth and exact, so they start from the likeliest values.
    let ways = Vec::from_iter(hidden.iter().map(|hidden| if hidden.limit == hidden.range[1] { -1.0 } else { 1.0 }));
    let signed = Matrix::from_fn(count, count, |i, j| ways[i] * ways[j] * precision[(i, j)]);
    let demands = Vec::from_iter(pulls.iter().zip(&ways).map(|(pull, way)| -pull * way));
    let depths = nonnegative::minimise(&signed, &demands, vec![1e-3 * amplitude; count], 0.0);
    let (mut values, mut sums, mut rng) = (start[..count].to_vec(), vec![0.0; count], random::stream(seed, "limits"));
    for sweep in 0..=SWEEPS {
        for (i, &&Hidden { limit, range: [low, high], .. }) in hidden.iter().enumerate() {
            let (mean, deviation) = (values[i] - pulls[i] / precision[(i, i)], amplitude / precision[(i, i)].sqrt());
            let next = match sweep {
                0 => limit + ways[i] * depths[i],
                _ => mean + deviation * cut_normal([low, high].map(|end| (end - mean) / deviation), rng.random()),
            };
            let next = if next.is_finite() { next.clamp(low, high) } else { values[i] };
            add_scaled(&mut pulls, next - values[i], precision.column(i));
            (values[i], sums[i]) = (next, sums[i] + next / (SWEEPS + 1) as f64);
        }
    }
    hidden
        .iter()
        .zip(sums)
        .zip(values)
        .map(|((hidden, mean), draw)| [mean.clamp(hidden.range[0], hidden.range[1]), draw])
        .collect()
}
