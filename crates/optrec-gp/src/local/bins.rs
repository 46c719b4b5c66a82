//! Pools neighbouring sites where the noise hides what that loses.
//!
//! The mean of a bin's values stands for the value at its centroid. For sites within r of the centroid, the two differ
//! by about as much as (f(c + r) + f(c − r))/2 − f(c) does, whose variance is 3k(0)/2 − 2k(r) + k(2r)/2. A node of the
//! tree becomes a bin if that is a small share of the variance that the noise leaves in the mean.

use std::borrow::Cow;

use optrec_core::data::Sites;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::UNIT;
use optrec_core::spatial::neighbours::Surround;
use optrec_core::spatial::tree::Node;

use super::Survey;
use crate::pooled::{Pool, Pooled};

/// Measured: the share at which a fit's error grows by a few parts in a hundred.
const HIDDEN: f64 = 0.005;

/// The sites of each bin, in order if they lie on a line.
///
/// `allowed(node)` is the variance of the difference that is tolerated in a node of the tree. No bin has more than `most`
/// sites.
pub fn groups<'a>(
    surround: &'a Surround,
    kernel: &Kernel,
    allowed: impl Fn(usize) -> f64,
    most: usize,
) -> Vec<&'a [usize]> {
    let (tree, rates, mismatches) = (&surround.tree, kernel.rates(), mismatches(kernel));
    let mismatch = |node: usize| {
        let square: f64 =
            tree.sides(node).iter().zip(&rates).map(|([low, high], rate)| ((high - low) * rate).powi(2) / 12.0).sum();
        mismatches.get(mismatches.partition_point(|row| row[0] < square)).map_or(f64::INFINITY, |row| row[1])
    };
    let (mut waiting, mut groups) = (vec![0], Vec::new());
    while let Some(node) = waiting.pop() {
        let Node { points, second, .. } = &tree.nodes()[node];
        let sites = &tree.order()[points.clone()];
        if sites.len() <= most && mismatch(node) <= allowed(node) {
            groups.push(sites);
        } else if *second == 0 {
            let first = groups.len();
            groups.extend(sites.chunks(1));
            groups[first..].sort_unstable();
        } else {
            waiting.extend([*second, node + 1]);
        }
    }
    groups
}

/// Pairs of r² and the variance of the difference, for r from 2⁻³⁰ lengths to one.
fn mismatches(kernel: &Kernel) -> Vec<[f64; 2]> {
    const STEPS: usize = 4;
    let radii = Vec::from_iter((0..=31 * STEPS).map(|step| (step as f64 / STEPS as f64 - 30.0).exp2()));
    let variances = |origin: &[f64], axis: usize, way: f64| {
        let moved = |radius: f64| {
            (0..origin.len()).map(move |k| origin[k] + f64::from(k == axis) * way * radius * kernel.lengths[k])
        };
        let mut values = vec![0.0; radii.len()];
        kernel.at(&Sites::from_flat(origin.len(), radii.iter().copied().flat_map(moved).collect())).values(
            origin,
            0,
            &mut values,
        );
        Vec::from_iter(
            values.iter().zip(&values[STEPS..]).map(|(near, far)| 1.5 * kernel.diagonal() - 2.0 * near + far / 2.0),
        )
    };
    // A composite kernel differs from axis to axis, and a warp is steepest at an end.
    let ways = match &kernel.composite {
        None => vec![variances(&vec![0.0; kernel.lengths.len()], 0, 1.0)],
        Some(composite) => {
            let corner = |end: usize| Vec::from_iter(composite.frame.iter().map(|side| side[end]));
            (0..kernel.lengths.len())
                .flat_map(|axis| [variances(&corner(0), axis, 1.0), variances(&corner(1), axis, -1.0)])
                .collect()
        }
    };
    let worst = |k: usize| ways.iter().fold(8.0 * UNIT * kernel.diagonal(), |worst, way| way[k].max(worst));
    (0..radii.len() - STEPS).map(|k| [radii[k] * radii[k], worst(k)]).collect()
}

/// The weighted mean of some numbers. It lies between the least and the greatest, however large their offset.
pub fn mean(terms: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let first = terms.clone().next().map_or(0.0, |(_, number)| number);
    let add = |[sum, total, low, high]: [f64; 4], (weight, x): (f64, f64)| {
        [sum + weight * (x - first), total + weight, if x < low { x } else { low }, if x > high { x } else { high }]
    };
    let [sum, total, low, high] = terms.fold([0.0, 0.0, first, first], add);
    (first + sum / total).clamp(low, high)
}

impl Survey<'_> {
    /// The bins for a process with this ridge, if there are at most `enough` of them. Each has at most `most` sites.
    pub fn bins(&self, kernel: &Kernel, ridge: f64, most: usize, enough: usize) -> Option<Vec<&[usize]>> {
        if ridge <= 0.0 {
            return None;
        }
        let weights = self.weights.get_or_init(|| self.surround.tree.totals(|i| self.data.pools[i].variance.recip()));
        Some(groups(&self.surround, kernel, |node| HIDDEN * ridge / weights[node], most))
            .filter(|bins| bins.len() <= enough)
    }

    /// A site for each bin. Only the scatter within the given sites is kept, since that between them is not all noise.
    pub fn pooled(&self, bins: &[&[usize]], kernel: &Kernel) -> Survey<'static> {
        let Pooled { sites, pools, typical_level } = &*self.data;
        let blocks = parallel::map(bins.chunks(256), |bins| {
            let (mut coordinates, mut pooled, mut weights) = (Vec::new(), Vec::new(), Vec::new());
            for bin in bins {
                let members = || bin.iter().map(|&i| &pools[i]);
                weights.clear();
                weights.extend(members().map(|pool| pool.variance.recip()));
                let along =
                    |axis: usize| mean(weights.iter().zip(*bin).map(|(&weight, &i)| (weight, sites.get(i)[axis])));
                coordinates.extend((0..sites.dimension()).map(along));
                pooled.push(Pool {
                    mean: mean(weights.iter().zip(members()).map(|(&weight, pool)| (weight, pool.mean))),
                    variance: weights.iter().sum::<f64>().recip(),
                    scatter: members().map(|pool| pool.scatter).sum(),
                    freedom: members().map(|pool| pool.freedom).sum(),
                    ..pools[bin[0]].clone()
                });
            }
            (coordinates, pooled)
        });
        let (coordinates, pools): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
        let sites = Sites::from_flat(sites.dimension(), coordinates.concat());
        Survey::new(Cow::Owned(Pooled { sites, pools: pools.concat(), typical_level: *typical_level }), kernel.rates())
    }
}
