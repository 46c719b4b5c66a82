//! Space-filling designs of small fill distance (minimax designs: Johnson, Moore and Ylvisaker, 1990).
//!
//! A node's *fill* is its distance to the nearest site, or less where the data narrow the bounds. The best of three
//! designs is kept:
//!
//! - greedy maximin, which takes the furthest candidate each time (Gonzalez, 1985), and also completes the others;
//! - a sweep that puts a ball ahead of each node not yet covered, with the radius found by bisection;
//! - a staggered lattice, which does better where the data are few beside the batch.
//!
//! The last two are refined by Lloyd's iteration for a power of the fills.

use std::collections::{BTreeSet, BinaryHeap, HashSet};

use optrec_core::data::Sites;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::parallel;
use optrec_core::spatial::grid;
use optrec_core::{Error, Monitor, Result};

use super::points::{PointIndex, distance, key, no_sites};
use super::preposterior::Preposterior;
use super::space::DesignSpace;

/// Measured: more nodes for each site than this give no smaller balls.
const NODES_PER_SITE: usize = 100;
/// It limits the time and the memory of a large batch.
const MOST_NODES: usize = 600_000;
/// The power of the fills at each stage of Lloyd's iteration. For a minimax design it rises towards the maximum.
const MEAN_POWERS: [i32; 2] = [4, 4];
const MINIMAX_POWERS: [i32; 6] = [4, 8, 8, 16, 16, 32];
/// Steps in each stage, which share one search for neighbours.
const ROUNDS: usize = 12;
/// Past this many inputs a tree finds neighbours little faster than a scan, and the middle of a ball is far from typical.
const FEW_INPUTS: usize = 4;
/// Measured: among more sites than this, Lloyd's iteration gains less than a lattice does.
const SMALL_BATCH: usize = 300;
/// The most sites where each takes a scan of all candidates, so that the cost grows as their square.
const MOST_SCANNED: usize = 10_000;

struct Cover<'a> {
    space: &'a DesignSpace,
    count: usize,
    nodes: PointIndex,
    fills: Vec<f64>,
    powers: &'a [i32],
    monitor: Monitor<'a>,
}

/// So many sites, or all that are free, in greedy maximin order. With no model, all places matter alike.
pub fn choose(
    space: &DesignSpace,
    preposterior: Option<&Preposterior>,
    count: usize,
    monitor: Monitor,
) -> Result<Sites> {
    let (is_minimax, inputs) = (space.is_minimax, space.region.open_columns().count());
    if inputs > 2 * FEW_INPUTS && count > MOST_SCANNED {
        let (what, remedy) = ("sites, in more than eight inputs,", "ask for fewer");
        return Err(Error::TooLarge { what, count, limit: MOST_SCANNED, remedy });
    }
    let most = if inputs <= FEW_INPUTS { MOST_NODES } else { 100_000 / inputs };
    let size = (NODES_PER_SITE * count + (16 * space.data.sites.len()).min(1 << 16)).min(most).max(4096);
    let (nodes, none) = (space.sample(size, is_minimax, 1), no_sites(space.rates.len()));
    let candidates = space.candidates(size.min(4096) + 8 * count, count, &none, 2);
    let mut fills = fills(space, preposterior, &nodes.joined(&candidates))?;
    let own = fills.split_off(nodes.len());
    let completed = |start: &Sites| greedy_maximin(&candidates, own.clone(), start, count, &space.rates);
    let nodes = PointIndex::new(nodes, &space.rates);
    let powers: &[i32] = if is_minimax { &MINIMAX_POWERS } else { &MEAN_POWERS };
    let cover = Cover { space, count, nodes, fills, powers, monitor };
    let greedy = completed(&none);
    if greedy.len() < count || (inputs > FEW_INPUTS && !is_minimax) {
        return Ok(greedy);
    }
    let best = cover.best(&greedy, completed)?.unwrap_or(greedy);
    let distances = best.iter().map(|site| space.data.distance(site).min(space.assumed.distance(site))).collect();
    Ok(greedy_maximin(&best, distances, &none, count, &space.rates))
}

/// For each site, the least distance from the data at which the bounds are anywhere as wide as there. Measured: for a
/// Lipschitz class with little radius to spare, the plain distance leaves bounds up to a quarter wider.
fn fills(space: &DesignSpace, preposterior: Option<&Preposterior>, sites: &Sites) -> Result<Vec<f64>> {
    let mut fills = parallel::map_indices(sites.len(), 512, |k| space.data.distance(sites.get(k)));
    // Bounds that cost much are not asked, since each site would need an answer.
    if let Some(Preposterior { model, monitor, .. }) = preposterior.filter(|preposterior| preposterior.is_proved())
        && sites.len() <= model.effort()?
    {
        let (widths, mut order) = (model.half_widths(sites, *monitor)?, Vec::from_iter(0..sites.len()));
        order.sort_by(|&a, &b| fills[a].total_cmp(&fills[b]));
        let mut records = Vec::<(f64, f64)>::new();
        for k in order {
            match records.get(records.partition_point(|record| record.0 < widths[k])) {
                // Where the bounds say little of the distance, it still counts for something.
                Some(&(width, distance)) if width.is_finite() => fills[k] = distance.max(0.1 * fills[k]),
                _ => records.push((widths[k], fills[k])),
            }
        }
    }
    Ok(parallel::map_indices(sites.len(), 512, |k| fills[k].min(space.assumed.distance(sites.get(k))).min(1e150)))
}

/// Adds candidates to `start` until there are `count` sites, each time the one of the largest fill.
fn greedy_maximin(candidates: &Sites, mut fills: Vec<f64>, start: &Sites, count: usize, rates: &[f64]) -> Sites {
    let (candidates, earlier) = (PointIndex::new(candidates.clone(), rates), PointIndex::new(start.clone(), rates));
    let distances = Vec::from_iter(candidates.sites.iter().map(|site| earlier.distance(site)));
    fills.iter_mut().zip(&distances).for_each(|(fill, distance)| *fill = fill.min(*distance));
    // The bits of a distance order as it does. An entry is out of date if the fill has fallen since.
    let open = (0..fills.len()).filter(|&k| distances[k] > 0.0);
    let (mut waiting, mut added) = (BinaryHeap::from_iter(open.map(|k| (fills[k].to_bits(), k))), Vec::new());
    while let Some((bits, k)) = waiting.pop().filter(|_| start.len() + added.len() < count) {
        if bits != fills[k].to_bits() {
            waiting.push((fills[k].to_bits(), k));
            continue;
        }
        let site = candidates.sites.get(k);
        for other in candidates.within(site, fills[k]) {
            fills[other] = fills[other].min(distance(candidates.sites.get(other), site, rates));
        }
        added.push(k);
    }
    start.joined(&candidates.sites.select(added))
}

impl Cover<'_> {
    /// The best full design among `greedy`, a sweep and the lattices. `completed` brings a design up to the count.
    fn best(&self, greedy: &Sites, completed: impl Fn(&Sites) -> Sites) -> Result<Option<Sites>> {
        let (count, costed) = (self.count, |sites: Sites| (self.cost(&sites), sites));
        let least = |designs: Vec<(f64, Sites)>| {
            designs.into_iter().filter(|design| design.1.len() == count).min_by(|a, b| a.0.total_cmp(&b.0))
        };
        let swept = costed(completed(&self.swept()?));
        let lattice = least(self.lattices().iter().map(completed).map(costed).collect());
        let mut designs = vec![costed(greedy.clone())];
        if lattice.as_ref().is_none_or(|lattice| count <= SMALL_BATCH || lattice.0 > swept.0) {
            designs.push(costed(self.lloyd(swept.1)?));
        }
        if let Some(lattice) = lattice {
            if count <= SMALL_BATCH {
                designs.push(costed(self.lloyd(lattice.1.clone())?));
            }
            designs.push(lattice);
        }
        Ok(least(designs).map(|design| design.1))
    }

    /// The free sites of a few lattices of up to the count, whose layers are shifted by half a step in turn: hexagonal in
    /// the plane, and body-centred in space, which are the thinnest coverings there. Measured: without them, 400 sites
    /// among 25 in the plane leave Lipschitz bounds 14% wider.
    fn lattices(&self) -> Vec<Sites> {
        let (DesignSpace { region, rates, .. }, count) = (self.space, self.count);
        let columns = Vec::from_iter(region.open_columns());
        let is_box = self.space.listed().is_none() && region.schema.curved_input().is_none() && !region.has_labels();
        if !is_box || !(2..=FEW_INPUTS + 1).contains(&columns.len()) {
            return Vec::new();
        }
        let (across, along) = (columns[columns.len() - 1], &columns[..columns.len() - 1]);
        let mut lengths =
            Vec::from_iter(columns.iter().map(|&k| (region.ranges[k][1] - region.ranges[k][0]) * rates[k]));
        lengths[along.len()] /= if along.len() == 1 { 0.75_f64.sqrt() } else { 0.5 };
        let layer = |factor: f64| grid::shape(&lengths, factor * count as f64)[..along.len()].to_vec();
        let layers = BTreeSet::from_iter([0.85, 1.0, 1.2].map(layer));
        let lattice = |shape: &Vec<usize>| {
            let size: usize = shape.iter().product();
            let point = |index: usize| {
                let (mut shares, mut rest, layer) = (vec![0.0; rates.len()], index % size, index / size);
                shares[across] = (layer as f64 + 1.0 / 3.0) / ((count / size) as f64 - 1.0 / 3.0);
                for (&column, &steps) in along.iter().zip(shape) {
                    shares[column] = ((rest % steps) as f64 + (layer % 2) as f64 / 2.0) / (steps as f64 - 0.5);
                    rest /= steps;
                }
                region.schema.site(&region.at(&shares))
            };
            self.space.snapped((0..count / size * size).map(point), count)
        };
        layers.iter().map(lattice).collect()
    }

    /// The most sites, up to the count, that a sweep gives. Measured: on a line, a greedy start instead leaves Lipschitz
    /// bounds 20% to 30% wider for 40 to 400 sites.
    fn swept(&self) -> Result<Sites> {
        let Self { nodes, space, .. } = self;
        let mut order = Vec::from_iter(0..self.fills.len());
        order.sort_by(|&a, &b| nodes.sites.get(a).partial_cmp(nodes.sites.get(b)).unwrap_or(a.cmp(&b)));
        let (low, high): (Vec<_>, Vec<_>) = nodes.sites.extent().into_iter().map(<(f64, f64)>::from).unzip();
        let widest = self.fills.iter().fold(0.0, |most, fill| fill.max(most)).min(distance(&low, &high, &space.rates));
        let (mut radii, mut best) = ([widest / (2 * self.count + 2) as f64, widest], Vec::new());
        for _ in 0..11 {
            self.monitor.report("choosing sites", 0, None)?;
            let radius = radii[0].sqrt() * radii[1].sqrt();
            match self.sweep(&order, radius) {
                Some(sites) => (radii[1], best) = (radius, sites),
                None => radii[0] = radius,
            }
        }
        Ok(Sites::from_flat(space.rates.len(), best))
    }

    /// None if balls of this radius are too many. Nodes that no free site is near are passed over.
    fn sweep(&self, order: &[usize], radius: f64) -> Option<Vec<f64>> {
        let Self { nodes, space, count, .. } = self;
        let mut is_open = Vec::from_iter(self.fills.iter().map(|&fill| fill > radius));
        let (mut sites, mut taken) = (Vec::new(), HashSet::new());
        for &first in order {
            if !is_open[first] {
                continue;
            }
            let point = nodes.sites.get(first);
            let near_to = |aim: &[f64]| {
                space.nearest(aim, &taken, *count).filter(|site| distance(site, point, &space.rates) <= radius)
            };
            let Some(own) = near_to(point) else { continue };
            let open = nodes.within(point, 2.0 * radius).into_iter().filter(|&k| is_open[k]);
            let middle = mean(point, open.map(|k| (nodes.sites.get(k), 1.0)));
            let share = (0.99 * radius / distance(&middle, point, &space.rates)).min(1.0);
            let site =
                [1.0, 0.7].into_iter().find_map(|part| near_to(&toward(point, &middle, part * share))).unwrap_or(own);
            nodes.within(&site, radius).into_iter().for_each(|k| is_open[k] = false);
            taken.insert(key(&site));
            sites.extend(site);
            if taken.len() > *count {
                return None;
            }
        }
        Some(sites)
    }

    /// The norm of the fills that these sites leave.
    fn cost(&self, sites: &Sites) -> f64 {
        let index = PointIndex::new(sites.clone(), &self.space.rates);
        let fill = |k: usize| index.distance(self.nodes.sites.get(k)).min(self.fills[k]);
        let left = parallel::map_indices(self.fills.len(), 1024, fill);
        // Candidates may leave the furthest place as it is, so it cannot be all that counts.
        let is_sharp = self.space.is_minimax && self.space.listed().is_none();
        norm(left.into_iter(), if is_sharp { 200.0 } else { f64::from(self.powers[self.powers.len() - 1]) })
    }

    /// Each site takes Newton steps on the sum of a power of the fills in its Voronoi cell.
    fn lloyd(&self, mut sites: Sites) -> Result<Sites> {
        let Self { space, nodes, powers, fills, .. } = self;
        let inputs = space.region.open_columns().count().max(1);
        let mut aims = Vec::from_iter(sites.iter().map(<[f64]>::to_vec));
        for (stage, &power) in powers.iter().enumerate() {
            self.monitor.report("moving sites", stage, Some(powers.len()))?;
            // Within a stage, sites move too little for any but these to serve a node.
            let index = PointIndex::new(sites.clone(), &space.rates);
            let neighbours =
                parallel::map_indices(fills.len(), 1024, |k| index.tree.nearest(nodes.sites.get(k), inputs + 1));
            // Over-relaxation by 1.9 still converges, and spreads a change to the neighbours sooner.
            let step = (1.9 / (1.0 + f64::from(power - 2) / inputs as f64)).min(1.0);
            for _ in 0..ROUNDS {
                let nearest = parallel::map_indices(fills.len(), 4096, |k| {
                    let measured = |&site: &usize| (site, distance(sites.get(site), nodes.sites.get(k), &space.rates));
                    let nearest = neighbours[k].iter().map(measured).min_by(|a, b| a.1.total_cmp(&b.1));
                    nearest.filter(|nearest| nearest.1 < fills[k])
                });
                let mut served = vec![Vec::new(); sites.len()];
                for (node, nearest) in nearest.into_iter().enumerate() {
                    nearest.into_iter().for_each(|(site, distance)| served[site].push((node, distance)));
                }
                aims = parallel::map_indices(sites.len(), 32, |site| {
                    let furthest = served[site].iter().fold(f64::MIN_POSITIVE, |most, node| node.1.max(most));
                    let weight = |distance: f64| (distance / furthest).max(0.01).powi(power - 2);
                    let pulls = served[site].iter().map(|&(k, distance)| (nodes.sites.get(k), weight(distance)));
                    toward(&aims[site], &mean(sites.get(site), pulls), step)
                });
                sites = self.placed(&sites, &aims);
            }
        }
        Ok(sites)
    }

    /// Each site, moved to the free one nearest to its aim. Short steps add up in an aim until they reach another.
    fn placed(&self, sites: &Sites, aims: &[Vec<f64>]) -> Sites {
        let (mut taken, mut placed) = (HashSet::from_iter(sites.iter().map(key)), Vec::new());
        for (site, aim) in sites.iter().zip(aims) {
            taken.remove(&key(site));
            let site = self.space.nearest(aim, &taken, self.count).unwrap_or_else(|| site.to_vec());
            taken.insert(key(&site));
            placed.extend(site);
        }
        Sites::from_flat(sites.dimension(), placed)
    }
}

/// The weighted mean of some points near `origin`, which it is if there are none.
fn mean<'a>(origin: &[f64], points: impl Iterator<Item = (&'a [f64], f64)>) -> Vec<f64> {
    let (mut sum, mut total) = (vec![0.0; origin.len()], f64::MIN_POSITIVE);
    for (point, weight) in points {
        sum.iter_mut().zip(point.iter().zip(origin)).for_each(|(sum, (x, origin))| *sum += weight * (x - origin));
        total += weight;
    }
    origin.iter().zip(sum).map(|(origin, sum)| origin + sum / total).collect()
}

fn toward(from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
}
