//! A proved lower bound on the norm of any function that fits many rows.
//!
//! A proof costs the square of the rows that have a weight, so it rests on some of them. Exact rows are thinned to
//! those that need most of the norm. Under `max` noise it takes a random share, and those that the function so far misses
//! most. Under `rms` and `sd` noise, where no few rows prove anything, it rests on pools.

use optrec_core::kernel::Kernel;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::trend::{trend_anchors, with_anchors};
use optrec_core::numeric::rounding::above;
use optrec_core::numeric::simd::largest;
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::Radius;
use optrec_core::{Monitor, Result};
use optrec_gp::dense::System;
use optrec_gp::local::thinning::{Thinned, thin};
use optrec_gp::local::vecchia::{Tolerance, interpolate};

use super::pools::{MOST_ROWS, Pools};
use crate::evidence::{Evidence, Law};
use crate::kernel::least::{Least, norm_below, normalised};
use crate::kernel::local::{ACTIVE_SET_NEIGHBOURS, Weighted};
use crate::kernel::power::PowerFunction;
use crate::verify::Miss;

/// Up to this many exact rows are interpolated whole, in about a second, which also gives the fit.
const WHOLE: usize = 30_000;
/// The fewest and most that are kept of more. A proof takes a time that grows as the square of their number.
const KEPT: [usize; 2] = [8000, 128_000];
/// The most rows that those are chosen from.
const CANDIDATES: usize = 1_000_000;
/// The square of a width is in proportion to that of the radius less that of the norm spent. These shares of that difference
/// may be lost to thinning, and to ending the interpolation early. They widen the bounds by 3.5%.
const THINNING_LOSS: f64 = 0.06;
const SOLVER_LOSS: f64 = 0.01;
/// The rows in each round under `max` noise. More prove a larger norm, at the cost of their cube.
const NOISY_ROUNDS: [usize; 2] = [1000, 1600];
/// The kernel values that a search for the rows missed most may take, which bounds its time.
const SEARCH: usize = 2_000_000_000;
/// The pools in a proof, and the rows in a block whose scatter is set against the noise. Each is one dense system.
const POOLS: usize = 1500;
const BLOCK: usize = 128;

/// Norms are in the table's units.
#[derive(Default)]
pub struct Proof {
    /// The bound, with Gaussian errors held to their 95% set.
    pub lower: f64,
    /// The same for [`Evidence::widely_bounded`]. A smaller radius is refused.
    pub needed: f64,
    pub aggregate: Weighted,
    /// The function of least norm and that norm, if the proof rests on all the rows and the function fits them.
    pub least: Option<(KernelSum, f64)>,
}

/// `ridge` is a guess at one that suits the noise.
pub fn prove(kernel: &Kernel, evidence: &Evidence, radius: Radius, ridge: f64, monitor: Monitor) -> Result<Proof> {
    let search = Search { power: PowerFunction::new(kernel, &evidence.sites), evidence, ridge, monitor };
    match evidence.law {
        Law::Each if evidence.is_exact() => search.by_exact_rows(radius),
        Law::Each => search.by_noisy_rows(radius),
        _ => search.by_pools(radius),
    }
}

/// The ridge at which the noise weighs as much as the radius.
pub fn noise_over(kernel: &Kernel, evidence: &Evidence, radius: f64) -> f64 {
    (evidence.typical_level() / (radius * kernel.norm_factor())).powi(2).min(1e12)
}

/// The radius, if the data need this norm.
fn resolved(radius: Radius, norm: f64) -> f64 {
    match radius {
        Radius::Number(radius) => radius,
        Radius::Multiple(multiple) => multiple * norm,
    }
}

struct Search<'a> {
    power: PowerFunction,
    evidence: &'a Evidence,
    ridge: f64,
    monitor: Monitor<'a>,
}

impl Search<'_> {
    fn by_exact_rows(&self, radius: Radius) -> Result<Proof> {
        let (Self { power, evidence, monitor, .. }, kernel) = (self, &self.power.kernel);
        let (mut rows, mut ridge) = (Vec::from_iter(0..evidence.len()), 0.0);
        let mut tolerance = Tolerance { misfit: evidence.tolerance(), norm: 0.0 };
        if rows.len() > WHOLE {
            rows = random::shuffled(evidence.len(), 0, "working rows");
            rows.truncate(CANDIDATES);
            rows.sort_unstable();
            // A query's proof is padded by the square of the weights' total size, which this ridge charges for.
            let padding = |count: usize| count.min(KEPT[1]) as f64 * power.jitter(ACTIVE_SET_NEIGHBOURS);
            let room = |norm: f64| {
                let radius = resolved(radius, norm / kernel.norm_factor()) * kernel.norm_factor();
                // A radius below the norm is refused by a proof, which needs to be as sharp.
                (radius - norm).abs().sqrt() * (radius + norm).sqrt()
            };
            let (Evidence { sites, values, .. }, spare) =
                (evidence.select(&rows), |norm| THINNING_LOSS.sqrt() * room(norm));
            let Thinned { kept, norm } = thin(kernel, padding(rows.len()), &sites, &values, KEPT, spare, *monitor)?;
            rows = with_anchors(kept.iter().map(|&k| rows[k]).collect(), &trend_anchors(kernel, &evidence.sites));
            rows.sort_unstable();
            (ridge, tolerance.norm) = (padding(rows.len()), SOLVER_LOSS.sqrt() * room(norm));
        }
        let some = evidence.select(&rows);
        let (sum, misfit) = interpolate(kernel, ridge, &some.sites, &some.values, tolerance, *monitor)?;
        let weights = normalised(&sum.weights);
        let miss = power.size_of(&some.sites, &weights);
        let lower = norm_below(kernel, &some, &weights, miss);
        let norm = (largest(&sum.weights) * miss.norm / kernel.norm_factor()).max(lower);
        let least = (misfit <= tolerance.misfit && rows.len() == evidence.len()).then_some((sum, norm));
        Ok(Proof { lower, needed: lower, aggregate: Weighted::new(&rows, weights), least })
    }

    fn by_noisy_rows(&self, radius: Radius) -> Result<Proof> {
        let (Self { power, evidence, .. }, kernel) = (self, &self.power.kernel);
        let (order, mut proof) = (random::shuffled(evidence.len(), 0, "working rows"), Proof::default());
        let (mut rows, mut last) = (trend_anchors(kernel, &evidence.sites), None);
        for size in NOISY_ROUNDS {
            let missed = last.as_ref().map_or(Vec::new(), |last| self.missed_most(last, &order, size / 4));
            rows.extend(order.iter().take(size - missed.len()).chain(&missed));
            rows.sort_unstable();
            rows.dedup();
            let some = evidence.select(&rows);
            let Least { sum, proof: weights, .. } = Least::new(kernel, &some, self.ridge, self.monitor)?;
            let lower = norm_below(kernel, &some, &weights, power.size_of(&some.sites, &weights));
            if lower > proof.lower || last.is_none() {
                proof = Proof { lower, needed: lower, aggregate: Weighted::new(&rows, weights), least: None };
            }
            if lower > resolved(radius, lower) {
                break;
            }
            last = Some(sum.pruned());
        }
        Ok(proof)
    }

    /// Among as many rows from the end of `order` as can be afforded.
    fn missed_most(&self, sum: &KernelSum, order: &[usize], count: usize) -> Vec<usize> {
        let rows = &order[order.len().saturating_sub(SEARCH / (1 + sum.weights.len()))..];
        let some = self.evidence.select(rows);
        let errors = some.errors_of(&sum.values(&some.sites));
        let mut misses =
            Vec::from_iter(errors.iter().zip(some.levels.iter()).map(|(error, level)| error.abs() - level).zip(rows));
        if count < misses.len() {
            misses.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
        }
        misses.iter().take(count).map(|&(_, &row)| row).collect()
    }

    /// Means of pools show the norm that the function needs, and the scatter within blocks shows noise that was
    /// understated.
    fn by_pools(&self, radius: Radius) -> Result<Proof> {
        let (Self { power, evidence, .. }, kernel) = (self, &self.power.kernel);
        let laws = [evidence.bounded(0.95).law, evidence.widely_bounded().law];
        let bounds = |evidence: &Evidence, weights: &[f64], miss: Miss| {
            laws.map(|law| norm_below(kernel, &Evidence { law, ..evidence.clone() }, weights, miss))
        };
        let tree = Tree::new(&evidence.sites, &kernel.rates(), (2 * evidence.len() / POOLS).clamp(1, MOST_ROWS));
        let leaves = Vec::from_iter(tree.leaves());
        let pools = Pools::new(evidence, &Vec::from_iter(leaves.iter().copied().step_by(leaves.len().div_ceil(POOLS))));
        let weights =
            Least::new(kernel, &Evidence { law: laws[0], ..pools.means.clone() }, self.ridge, self.monitor)?.proof;
        let miss = power.size_of(&pools.means.sites, &weights);
        let of_means =
            bounds(&pools.means, &weights, pools.widen(power, &Vec::from_iter(0..weights.len()), &weights, miss));

        let noise = evidence.typical_level();
        let ridge = match radius {
            Radius::Number(radius) => noise_over(kernel, evidence, radius),
            Radius::Multiple(_) => self.ridge,
        };
        let tree = Tree::new(&evidence.sites, &kernel.rates(), BLOCK);
        let blocks = parallel::try_map(tree.leaves(), |rows| {
            self.monitor.report("checking the noise", 0, None)?;
            let some = evidence.select(rows);
            let system = System::new(kernel, &some.sites, |i| ridge * (some.levels[i] / noise).powi(2))?;
            let weights = Vec::from_iter(system.coefficients(&some.values).iter().map(|c| c * ridge / noise));
            Ok((power.size_of(&some.sites, &weights), weights))
        });
        let (misses, weights): (Vec<Miss>, Vec<_>) = blocks?.into_iter().unzip();
        let total = |part: fn(&Miss) -> f64| above(misses.iter().map(part).sum(), misses.len());
        let miss = Miss { norm: total(|miss| miss.norm), repair: total(|miss| miss.repair) };
        let of_scatter = bounds(&evidence.select(tree.order()), &weights.concat(), miss);
        Ok(Proof { lower: of_means[0].max(of_scatter[0]), needed: of_means[1].max(of_scatter[1]), ..Proof::default() })
    }
}
