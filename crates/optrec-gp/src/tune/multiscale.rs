//! Estimates a kernel from small blocks of the data, which are treated as independent.
//!
//! Each block is drawn from one node of the tree. Most are of near neighbours, as most of the information is, and the
//! rest span every scale up to the whole table.
//! Under heavy noise a few rows show little, so the search goes on among ever larger bins of them.

use optrec_core::numeric::newton::Goal;
use optrec_core::numeric::{parallel, random};
use optrec_core::{Error, Monitor, Result};
use rand::RngExt;
use rand::seq::index;

use super::{Family, Search, Tuned};
use crate::Pooled;
use crate::local::{Indexed, bins, by_dimension};

/// Measured: the sites in a block, and the number of blocks, for the first search and for the later ones.
const FIRST: [[usize; 2]; 4] = [[32, 8], [64, 12], [128, 8], [256, 4]];
const LATER: [[usize; 2]; 4] = [[32, 48], [64, 64], [160, 32], [600, 10]];
/// The same where composite kernels are tried.
const TRIAL: [[usize; 2]; 4] = [[64, 32], [128, 48], [160, 24], [400, 8]];
/// The blocks of two or more inputs once a bin holds so many sites on average. Small ones would miss the faint detail
/// that so many rows can show, and large ones cost little beside those rows.
const POOLED: (usize, [usize; 2]) = (32, [500, 10]);
/// Bins grow by at most this factor at a time, so that they cannot hide what the blocks were too small to see.
const GROWTH: usize = 16;

/// The most probable process of any of these families. The tree comes to measure distance by its lengths.
pub fn tune(families: &[Family], indexed: &mut Indexed, seed: u64, monitor: Monitor) -> Result<Tuned> {
    let (count, dimension) = (indexed.data.len(), indexed.data.sites.dimension());
    let [size, _] = by_dimension(dimension, FIRST);
    // Lengths are sought about the scale midway between a block of neighbours and the whole.
    let zoom = (size as f64 / count as f64).powf(0.5 / dimension as f64);
    let scattered =
        indexed.data.select(&index::sample(&mut random::stream(seed, "units"), count, count.min(2000)).into_vec());
    let (few, goal) =
        (blocks(indexed, by_dimension(dimension, FIRST), seed), Goal { tolerance: 0.2, rival: f64::INFINITY });
    let first = parallel::map(families, |family| {
        let search = Search::new(family, &scattered).zoomed(zoom);
        search.descend(&few, &search.start(&few)?, goal, monitor)
    });
    let mut found = first.into_iter().collect::<Result<Vec<_>>>()?;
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
        let is_pooled = dimension > 1 && POOLED.0 * current.data.len() <= count;
        let blocks = blocks(current, if is_pooled { POOLED.1 } else { by_dimension(dimension, LATER) }, seed);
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

fn blocks(Indexed { data, neighbourhoods, .. }: &Indexed, [size, count]: [usize; 2], seed: u64) -> Vec<Pooled> {
    let (tree, mut rng) = (&neighbourhoods.tree, random::stream(seed, "blocks"));
    let block = |block: usize| {
        let reach = size as f64 * (data.len() as f64 / size as f64).powf((block as f64 / (count - 1) as f64).powi(3));
        let (place, mut node) = (rng.random_range(0..data.len()), 0);
        while tree.nodes()[node].points.len() as f64 > 1.5 * reach {
            let second = tree.nodes()[node].second;
            node = if place < tree.nodes()[second].points.start { node + 1 } else { second };
        }
        let sites = &tree.order()[tree.nodes()[node].points.clone()];
        data.select(&Vec::from_iter(
            index::sample(&mut rng, sites.len(), size.min(sites.len())).into_iter().map(|k| sites[k]),
        ))
    };
    (0..count).map(block).collect()
}
