//! Means of neighbouring rows, as data for proofs under `rms` and `sd` noise.
//!
//! Such noise shrinks in a mean, so good weights spread over far more rows than a small system holds. Each pool's mean
//! stands for the value at its centroid, and what it misses of that is bounded like any query. Weights on the pools then
//! miss a query by no more than they would on the centroids, plus each one's size times its pool's own miss.

use std::sync::OnceLock;

use optrec_core::data::{QUIETEST, Sites};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{self, UNIT, above};
use optrec_dense::Matrix;
use optrec_gp::local::bins::mean;

use crate::evidence::Evidence;
use crate::kernel::power::{Functionals, PowerFunction};
use crate::verify::Miss;

/// The most rows in a pool. Bounding its miss takes as long as their square.
pub const MOST_ROWS: usize = 512;

pub struct Pools {
    /// The centroid, mean and level of each pool, under the law of the rows.
    pub means: Evidence,
    rows: Evidence,
    members: Vec<Vec<usize>>,
    misses: Vec<OnceLock<Miss>>,
}

impl Pools {
    /// No row may be in two groups.
    pub fn new(rows: &Evidence, groups: &[&[usize]]) -> Self {
        let found = parallel::map_indices(groups.len(), 256, |pool| {
            let own = rows.select(groups[pool]);
            let weights = weights(&own);
            let centroid =
                (0..own.sites.dimension()).map(|axis| mean(weights.iter().copied().zip(own.sites.axis(axis))));
            let level = rounding::length(weights.iter().zip(own.levels.iter()).map(|(weight, level)| weight * level));
            (Vec::from_iter(centroid), rounding::dot(&weights, &own.values).centre_and_margin().0, level)
        });
        let means = Evidence {
            sites: Sites::from_flat(rows.sites.dimension(), found.iter().flat_map(|pool| &pool.0).copied().collect()),
            values: found.iter().map(|pool| pool.1).collect(),
            levels: found.iter().map(|pool| pool.2).collect(),
            ..rows.clone()
        };
        let members = groups.iter().map(|group| group.to_vec()).collect();
        Self { means, rows: rows.clone(), members, misses: vec![OnceLock::new(); groups.len()] }
    }

    /// The miss of weights on the means of some pools, given their miss on the centroids.
    pub fn widen(&self, power: &PowerFunction, pools: &[usize], weights: &[f64], miss: Miss) -> Miss {
        let add = |sum: Miss, (&pool, weight): (&usize, &f64)| {
            let own = self.miss(power, pool);
            Miss { norm: sum.norm + weight.abs() * own.norm, repair: sum.repair + weight.abs() * own.repair }
        };
        let Miss { norm, repair } = pools.iter().zip(weights).fold(miss, add);
        Miss { norm: above(norm, pools.len() + 1), repair: above(repair, pools.len() + 1) }
    }

    fn miss(&self, power: &PowerFunction, pool: usize) -> Miss {
        if let Some(&miss) = self.misses[pool].get() {
            return miss;
        }
        let (own, centroid) = (self.rows.select(&self.members[pool]), self.means.sites.select([pool]));
        let mut miss = Miss::NONE;
        if own.len() > 1 {
            let (translates, weights) = (power.kernel.at(&own.sites), Matrix::from_column(&weights(&own)));
            let functionals = Functionals::at(power, &translates, &own.sites);
            miss = power.misses(&functionals, &centroid, &translates.cross(&centroid), &weights)[0];
        }
        // The mean itself was rounded.
        *self.misses[pool].get_or_init(|| Miss { repair: above(miss.repair + 8.0 * UNIT, 1), ..miss })
    }
}

/// The weights of the mean with the least noise.
fn weights(rows: &Evidence) -> Vec<f64> {
    let precisions =
        Vec::from_iter(rows.levels.iter().map(|level| (level / rows.largest_level).powi(2).max(QUIETEST).recip()));
    let total: f64 = precisions.iter().sum();
    precisions.iter().map(|precision| precision / total).collect()
}
