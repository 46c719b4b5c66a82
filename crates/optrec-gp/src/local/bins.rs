//! Binning: pools neighbouring sites where the noise hides what that loses.
//!
//! The mean of a bin's values stands for the value at its centroid. For sites within r of the centroid, the two differ
//! by about as much as (f(c + r) + f(c − r))/2 − f(c) does, whose variance is 3k(0)/2 − 2k(r) + k(2r)/2. A node of the
//! tree becomes a bin if that is a small share of the variance that the noise leaves in the mean.

use optrec_core::data::Sites;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::UNIT;
use optrec_core::spatial::neighbours::Neighbourhoods;
use optrec_core::spatial::tree::Node;

use super::Indexed;
use crate::pooled::Replicates;
use crate::{Pooled, Process};

/// Measured: the share at which a fit's error grows by a few parts in a hundred.
const HIDDEN: f64 = 0.005;
/// There are no fewer bins than about this. One tile can hold so many, where the noise calls for a fit that draws on them all.
pub const FEWEST: usize = 200;

/// The sites of each bin, in order if they lie on a line.
///
/// `allowed(node)` is the variance of the difference that is tolerated in a node of the tree. No bin has more than `most`
/// sites.
pub fn groups<'a>(
    neighbourhoods: &'a Neighbourhoods,
    kernel: &Kernel,
    allowed: impl Fn(usize) -> f64,
    most: usize,
) -> Vec<&'a [usize]> {
    let (tree, rates, mismatches) = (&neighbourhoods.tree, kernel.rates(), mismatches(kernel));
    let mismatch = |node: usize| {
        let square: f64 =
            tree.sides(node).iter().zip(&rates).map(|([low, high], rate)| ((high - low) * rate).powi(2) / 12.0).sum();
        mismatches.get(mismatches.partition_point(|row| row.square < square)).map_or(f64::INFINITY, |row| row.variance)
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

/// The variance of the difference at one r².
struct Mismatch {
    square: f64,
    variance: f64,
}

/// A table for r from 2⁻³⁰ lengths to one.
fn mismatches(kernel: &Kernel) -> Vec<Mismatch> {
    // Radii for each doubling. More would let bins come nearer to what is allowed.
    const STEPS: usize = 4;
    let radii = Vec::from_iter((0..=31 * STEPS).map(|step| (step as f64 / STEPS as f64 - 30.0).exp2()));
    let variances = |origin: &[f64], axis: usize, way: f64| {
        let moved = |radius: f64| {
            (0..origin.len()).map(move |k| origin[k] + f64::from(k == axis) * way * radius * kernel.lengths[k])
        };
        let mut values = vec![0.0; radii.len()];
        let sites = Sites::from_flat(origin.len(), radii.iter().copied().flat_map(moved).collect());
        kernel.at(&sites).values(origin, 0, &mut values);
        let pairs = values.iter().zip(&values[STEPS..]);
        Vec::from_iter(pairs.map(|(near, far)| 1.5 * kernel.diagonal() - 2.0 * near + far / 2.0))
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
    (0..radii.len() - STEPS).map(|k| Mismatch { square: radii[k] * radii[k], variance: worst(k) }).collect()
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

/// Some sites, pooled in bins.
pub struct Bins {
    /// A site for each bin. Only the scatter within the given sites is kept, since that between them is not all noise.
    pub pooled: Indexed,
    /// The bin of each given site.
    pub of_site: Vec<usize>,
}

impl Indexed {
    /// The bins for a process, each of up to `largest` sites, unless there are more than `most`.
    pub fn bins(&self, Process { kernel, ridge, .. }: &Process, largest: usize, most: usize) -> Option<Bins> {
        let (data, precisions) = (&self.data, (*ridge > 0.0).then(|| self.precisions())?);
        let bins = groups(&self.neighbourhoods, kernel, |node| HIDDEN * ridge / precisions[node], largest);
        if bins.len() > most {
            return None;
        }
        let weighted = |bin: &[usize], number: &dyn Fn(usize) -> f64| {
            mean(bin.iter().map(|&site| (data.variance(site).recip(), number(site))))
        };
        let dimension = data.sites.dimension();
        let coordinates = parallel::map_indices(bins.len() * dimension, 512, |k| {
            weighted(bins[k / dimension], &|site| data.sites.get(site)[k % dimension])
        });
        let pools = parallel::map_indices(bins.len(), 256, |bin| {
            let (mut precision, mut all) =
                (0.0, Replicates { scatter: 0.0, freedom: 0, ..data.replicates(bins[bin][0]) });
            for &site in bins[bin] {
                let Replicates { scatter, freedom, .. } = data.replicates(site);
                precision += data.variance(site).recip();
                (all.scatter, all.freedom) = (all.scatter + scatter, all.freedom + freedom);
            }
            (weighted(bins[bin], &|site| data.means[site]), precision.recip(), all)
        });
        let (means, variances, replicates): (Vec<_>, Vec<_>, Vec<_>) = pools.into_iter().collect();
        let design = Pooled::design(Sites::from_flat(dimension, coordinates), variances.into(), data.typical_level);
        let (pooled, mut of_site) =
            (Pooled { means: means.into(), replicates: replicates.into(), ..design }, vec![0; data.len()]);
        bins.iter().enumerate().for_each(|(bin, sites)| sites.iter().for_each(|&site| of_site[site] = bin));
        Some(Bins { pooled: Self::new(pooled, kernel.rates()), of_site })
    }
}
