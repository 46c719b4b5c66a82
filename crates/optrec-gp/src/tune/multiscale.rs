//! Estimates a kernel from many rows, by the composite likelihood of small blocks that are treated as independent.
//!
//! Each block is drawn from one node of the tree. Most are of near neighbours, as most of the information is, and the
//! rest span every scale up to the whole table. Under heavy noise a few rows show little, so the search goes on among
//! ever larger bins of them.

use optrec_core::numeric::newton::Goal;
use optrec_core::numeric::{parallel, random};
use optrec_core::{Error, Monitor, Result};
use rand::RngExt;
use rand::seq::index;

use super::{Family, Search, Tuned};
use crate::Pooled;
use crate::local::{Indexed, bins, by_dimension};

/// So many blocks of so many sites.
#[derive(Clone, Copy)]
struct Plan {
    count: usize,
    size: usize,
}

const fn plan(count: usize, size: usize) -> Plan {
    Plan { count, size }
}

/// Measured: the blocks of the first search, of the later ones, and of trials of composite kernels, by dimension.
const FIRST: [Plan; 4] = [plan(8, 32), plan(12, 64), plan(8, 128), plan(4, 256)];
const LATER: [Plan; 4] = [plan(48, 32), plan(64, 64), plan(32, 160), plan(10, 600)];
const TRIAL: [Plan; 4] = [plan(32, 64), plan(48, 128), plan(24, 160), plan(8, 400)];
/// The blocks of two or more inputs once a bin holds `POOLED_FROM` sites on average. Small ones would miss the faint
/// detail that so many rows can show, and large ones cost little beside those rows.
const POOLED: Plan = plan(10, 500);
const POOLED_FROM: usize = 32;
/// Bins grow by at most this factor at a time. Faster growth saves searches, but can hide what the blocks have not seen.
const GROWTH: usize = 16;

/// The most probable process of any of these families. The tree comes to measure distance by its lengths.
pub fn tune(families: &[Family], indexed: &mut Indexed, seed: u64, monitor: Monitor) -> Result<Tuned> {
    let (count, dimension) = (indexed.data.len(), indexed.data.sites.dimension());
    let size = by_dimension(dimension, FIRST).size;
    // Lengths are sought about the scale midway between a block of neighbours and the whole.
    let zoom = (size as f64 / count as f64).powf(0.5 / dimension as f64);
    let scattered =
        indexed.data.select(&index::sample(&mut random::stream(seed, "units"), count, count.min(2000)).into_vec());
    let (few, goal) =
        (blocks(indexed, by_dimension(dimension, FIRST), seed), Goal { tolerance: 0.2, rival: f64::INFINITY });
    let mut found = parallel::try_map(families, |family| {
        let search = Search::new(family, &scattered).zoomed(zoom);
        search.descend(&few, &search.start(&few)?, goal, monitor)
    })?;
    let (mut binned, mut most, mut is_refined) = (None::<Indexed>, 1, false);
    loop {
        found.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let Tuned { process, cost, .. } = &found[0];
        if !cost.is_finite() {
            return Err(Error::Numerical("the likelihood is not finite"));
        }
        indexed.follow(process.kernel.rates());
        most = (GROWTH * most).min(count / bins::FEWEST);
        match indexed.bins(process, most, binned.as_ref().map_or(count, |binned| binned.data.len()) / 2) {
            Some(bins) => binned = Some(bins.pooled),
            None if is_refined => return Ok(found.swap_remove(0)),
            None => {}
        }
        let current = binned.as_ref().unwrap_or(indexed);
        let is_pooled = dimension > 1 && POOLED_FROM * current.data.len() <= count;
        let blocks = blocks(current, if is_pooled { POOLED } else { by_dimension(dimension, LATER) }, seed);
        let mut goal = Goal { tolerance: 5e-4 * blocks.iter().map(Pooled::len).sum::<usize>() as f64, ..goal };
        for tuned in &mut found {
            *tuned = tuned.search.descend(&blocks, &tuned.point, goal, monitor)?;
            goal.rival = goal.rival.min(tuned.cost);
        }
        is_refined = true;
    }
}

/// Blocks on which to compare kernels with a tuned one. They are of its bins, if it has any.
pub fn trial_blocks(tuned: &Tuned, indexed: &Indexed, seed: u64) -> Vec<Pooled> {
    let count = indexed.data.len();
    let binned = indexed.bins(&tuned.process, count / bins::FEWEST, count / 2).map(|bins| bins.pooled);
    blocks(binned.as_ref().unwrap_or(indexed), by_dimension(indexed.data.sites.dimension(), TRIAL), seed)
}

fn blocks(Indexed { data, neighbourhoods, .. }: &Indexed, Plan { count, size }: Plan, seed: u64) -> Vec<Pooled> {
    let (tree, mut rng) = (&neighbourhoods.tree, random::stream(seed, "blocks"));
    let block = |block: usize| {
        let reach = size as f64 * (data.len() as f64 / size as f64).powf((block as f64 / (count - 1) as f64).powi(3));
        let (place, mut node) = (rng.random_range(0..data.len()), 0);
        while tree.nodes()[node].points.len() as f64 > 1.5 * reach {
            let second = tree.nodes()[node].second;
            node = if place < tree.nodes()[second].points.start { node + 1 } else { second };
        }
        let sites = &tree.order()[tree.nodes()[node].points.clone()];
        let drawn = index::sample(&mut rng, sites.len(), size.min(sites.len()));
        data.select(&Vec::from_iter(drawn.into_iter().map(|k| sites[k])))
    };
    (0..count).map(block).collect()
}
