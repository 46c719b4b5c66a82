//! Chooses sites for bounds that grow with the distance to the nearest site: it covers the region with equal balls.
//!
//! A target's *need* is its distance to the data, or less where the data pinch the bounds. One sweep through the targets
//! puts a ball ahead of each that is in need, with a radius that is searched to give the count. Each site then moves to
//! the middle of the targets that it serves. A staggered lattice does better where the data are few beside the batch.
//! Taking the furthest place each time fills up the count. The best of the three is kept.

use std::collections::{BTreeSet, BinaryHeap, HashSet};

use optrec_core::data::Sites;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::parallel;
use optrec_core::spatial::grid;
use optrec_core::{Error, Monitor, Result};

use super::ground::Ground;
use super::outlook::Outlook;
use super::points::{Landmarks, apart, joined, key, no_sites};

/// Measured: more targets for each site than this give no smaller balls.
const TARGETS_PER_SITE: usize = 100;
const MOST_TARGETS: usize = 600_000;
/// The powers of the needs that sites move to lower, for the mean half-width and for the largest, and the steps for each.
const MEAN: [i32; 2] = [4, 4];
const WORST: [i32; 6] = [4, 8, 8, 16, 16, 32];
const ROUNDS: usize = 12;
/// Past this many inputs a tree finds neighbours little faster than a scan, and the middle of a ball is far from typical.
const FEW_INPUTS: usize = 4;
/// Measured: among more sites than this, moving gains less than a lattice does.
const FEW_SITES: usize = 300;
/// The most sites where each takes a scan of all options.
const MOST_SCANNED: usize = 10_000;

struct Cover<'a> {
    ground: &'a Ground,
    count: usize,
    targets: Landmarks,
    needs: Vec<f64>,
    powers: &'a [i32],
    monitor: Monitor<'a>,
}

/// So many sites, or all that are free, with the most needed first. With no model, all places matter alike.
pub fn choose(ground: &Ground, outlook: Option<&Outlook>, count: usize, monitor: Monitor) -> Result<Sites> {
    let (is_worst, inputs) = (ground.is_worst, ground.region.open_columns().count());
    if inputs > 2 * FEW_INPUTS && count > MOST_SCANNED {
        let (what, remedy) = ("sites, in more than eight inputs,", "ask for fewer");
        return Err(Error::TooLarge { what, count, limit: MOST_SCANNED, remedy });
    }
    let most = if inputs <= FEW_INPUTS { MOST_TARGETS } else { 100_000 / inputs };
    let size = (TARGETS_PER_SITE * count + (16 * ground.data.sites.len()).min(1 << 16)).min(most).max(4096);
    let (targets, none) = (ground.sample(size, is_worst, 1), no_sites(ground.rates.len()));
    let options = ground.options(size.min(4096) + 8 * count, count, &none, 2);
    let mut needs = needs(ground, outlook, &joined(targets.dimension(), [&targets, &options]))?;
    let own = needs.split_off(targets.len());
    let filled = |start: &Sites| furthest_first(&options, own.clone(), start, count, &ground.rates);
    let targets = Landmarks::new(targets, &ground.rates);
    let cover = Cover { ground, count, targets, needs, powers: if is_worst { &WORST } else { &MEAN }, monitor };
    let plain = filled(&none);
    if plain.len() < count || (inputs > FEW_INPUTS && !is_worst) {
        return Ok(plain);
    }
    let best = cover.best(&plain, filled)?.unwrap_or(plain);
    let distances = best.iter().map(|site| ground.data.distance(site).min(ground.counted.distance(site))).collect();
    Ok(furthest_first(&best, distances, &none, count, &ground.rates))
}

/// For each site, the least distance from the data at which the bounds are anywhere as wide as there.
fn needs(ground: &Ground, outlook: Option<&Outlook>, sites: &Sites) -> Result<Vec<f64>> {
    let mut needs = parallel::map_indices(sites.len(), 512, |k| ground.data.distance(sites.get(k)));
    // Bounds that cost much are not asked, since each site would need an answer.
    if let Some(Outlook { model, monitor, .. }) = outlook.filter(|outlook| outlook.is_proved())
        && sites.len() <= model.effort()?
    {
        let (widths, mut order) = (model.half_widths(sites, *monitor)?, Vec::from_iter(0..sites.len()));
        order.sort_by(|&a, &b| needs[a].total_cmp(&needs[b]));
        let mut records = Vec::<(f64, f64)>::new();
        for k in order {
            match records.get(records.partition_point(|record| record.0 < widths[k])) {
                // Where the bounds say little of the distance, it still counts for something.
                Some(&(width, distance)) if width.is_finite() => needs[k] = distance.max(0.1 * needs[k]),
                _ => records.push((widths[k], needs[k])),
            }
        }
    }
    Ok(parallel::map_indices(sites.len(), 512, |k| needs[k].min(ground.counted.distance(sites.get(k))).min(1e150)))
}

/// Adds options to `start` until there are `count` sites, each time the one in most need.
fn furthest_first(options: &Sites, mut needs: Vec<f64>, start: &Sites, count: usize, rates: &[f64]) -> Sites {
    let (options, earlier) = (Landmarks::new(options.clone(), rates), Landmarks::new(start.clone(), rates));
    let distances = Vec::from_iter(options.sites.iter().map(|site| earlier.distance(site)));
    needs.iter_mut().zip(&distances).for_each(|(need, distance)| *need = need.min(*distance));
    // The bits of a distance order as it does. An entry is out of date if the need has fallen since.
    let open = (0..needs.len()).filter(|&k| distances[k] > 0.0);
    let (mut waiting, mut added) = (BinaryHeap::from_iter(open.map(|k| (needs[k].to_bits(), k))), Vec::new());
    while let Some((bits, k)) = waiting.pop().filter(|_| start.len() + added.len() < count) {
        if bits != needs[k].to_bits() {
            waiting.push((needs[k].to_bits(), k));
            continue;
        }
        let site = options.sites.get(k);
        for other in options.within(site, needs[k]) {
            needs[other] = needs[other].min(apart(options.sites.get(other), site, rates));
        }
        added.push(k);
    }
    joined(start.dimension(), [start, &options.sites.select(added)])
}

impl Cover<'_> {
    /// The best full design among `plain`, a sweep and the lattices. `filled` brings a design up to the count.
    fn best(&self, plain: &Sites, filled: impl Fn(&Sites) -> Sites) -> Result<Option<Sites>> {
        let (count, costed) = (self.count, |sites: Sites| (self.cost(&sites), sites));
        let least = |designs: Vec<(f64, Sites)>| {
            designs.into_iter().filter(|design| design.1.len() == count).min_by(|a, b| a.0.total_cmp(&b.0))
        };
        let swept = costed(filled(&self.swept()?));
        let lattice = least(self.lattices().iter().map(filled).map(costed).collect());
        let mut designs = vec![costed(plain.clone())];
        if lattice.as_ref().is_none_or(|lattice| count <= FEW_SITES || lattice.0 > swept.0) {
            designs.push(costed(self.moved(swept.1)?));
        }
        if let Some(lattice) = lattice {
            if count <= FEW_SITES {
                designs.push(costed(self.moved(lattice.1.clone())?));
            }
            designs.push(lattice);
        }
        Ok(least(designs).map(|design| design.1))
    }

    /// The free sites of a few lattices of up to the count, whose layers are shifted by half a step in turn: hexagonal in
    /// the plane, and body-centred in space, which are the thinnest coverings there.
    fn lattices(&self) -> Vec<Sites> {
        let (Self { ground: ground @ Ground { region, rates, .. }, count, .. }, columns) =
            (self, Vec::from_iter(self.ground.region.open_columns()));
        let is_box = ground.candidates().is_none() && region.schema.curved_input().is_none() && !region.has_labels();
        let Some((&across, along)) =
            columns.split_last().filter(|_| is_box && (2..=FEW_INPUTS + 1).contains(&columns.len()))
        else {
            return Vec::new();
        };
        let mut lengths =
            Vec::from_iter(columns.iter().map(|&k| (region.ranges[k][1] - region.ranges[k][0]) * rates[k]));
        lengths[along.len()] /= if along.len() == 1 { 0.75_f64.sqrt() } else { 0.5 };
        let layer = |factor: f64| grid::shape(&lengths, factor * *count as f64)[..along.len()].to_vec();
        let layers = BTreeSet::from_iter([0.85, 1.0, 1.2].map(layer));
        let lattice = |shape: &Vec<usize>| {
            let (size, mut taken) = (shape.iter().product::<usize>(), HashSet::new());
            let point = |index: usize| {
                let (mut shares, mut rest, layer) = (vec![0.0; rates.len()], index % size, index / size);
                shares[across] = (layer as f64 + 1.0 / 3.0) / ((count / size) as f64 - 1.0 / 3.0);
                for (&column, &steps) in along.iter().zip(shape) {
                    shares[column] = ((rest % steps) as f64 + (layer % 2) as f64 / 2.0) / (steps as f64 - 0.5);
                    rest /= steps;
                }
                region.schema.site(&region.at(&shares))
            };
            let free = (0..count / size * size).filter_map(|index| ground.take(&point(index), &mut taken, *count));
            Sites::from_flat(rates.len(), free.flatten().collect())
        };
        layers.iter().map(lattice).collect()
    }

    /// The most sites, up to the count, that a sweep gives.
    fn swept(&self) -> Result<Sites> {
        let Self { targets, ground, .. } = self;
        let mut order = Vec::from_iter(0..self.needs.len());
        order.sort_by(|&a, &b| targets.sites.get(a).partial_cmp(targets.sites.get(b)).unwrap_or(a.cmp(&b)));
        let (low, high): (Vec<_>, Vec<_>) = targets.sites.extent().into_iter().map(<(f64, f64)>::from).unzip();
        let widest = self.needs.iter().fold(0.0, |most, need| need.max(most)).min(apart(&low, &high, &ground.rates));
        let (mut radii, mut best) = ([widest / (2 * self.count + 2) as f64, widest], Vec::new());
        for _ in 0..11 {
            self.monitor.report("choosing sites", 0, None)?;
            let radius = radii[0].sqrt() * radii[1].sqrt();
            match self.sweep(&order, radius) {
                Some(sites) => (radii[1], best) = (radius, sites),
                None => radii[0] = radius,
            }
        }
        Ok(Sites::from_flat(ground.rates.len(), best))
    }

    /// None if balls of this radius are too many. Targets that no free site is near are passed over.
    fn sweep(&self, order: &[usize], radius: f64) -> Option<Vec<f64>> {
        let Self { targets, ground, count, .. } = self;
        let mut is_open = Vec::from_iter(self.needs.iter().map(|&need| need > radius));
        let (mut sites, mut taken) = (Vec::new(), HashSet::new());
        for &first in order {
            if !is_open[first] {
                continue;
            }
            let point = targets.sites.get(first);
            let near_to = |aim: &[f64]| {
                ground.nearest(aim, &taken, *count).filter(|site| apart(site, point, &ground.rates) <= radius)
            };
            let Some(own) = near_to(point) else { continue };
            let open = targets.within(point, 2.0 * radius).into_iter().filter(|&k| is_open[k]);
            let middle = mean(point, open.map(|k| (targets.sites.get(k), 1.0)));
            let share = (0.99 * radius / apart(&middle, point, &ground.rates)).min(1.0);
            let site =
                [1.0, 0.7].into_iter().find_map(|part| near_to(&toward(point, &middle, part * share))).unwrap_or(own);
            targets.within(&site, radius).into_iter().for_each(|k| is_open[k] = false);
            taken.insert(key(&site));
            sites.extend(site);
            if taken.len() > *count {
                return None;
            }
        }
        Some(sites)
    }

    /// The norm of the needs that these sites leave.
    fn cost(&self, sites: &Sites) -> f64 {
        let landmarks = Landmarks::new(sites.clone(), &self.ground.rates);
        let left = parallel::map_indices(self.needs.len(), 1024, |k| {
            landmarks.distance(self.targets.sites.get(k)).min(self.needs[k])
        });
        // Candidates may leave the furthest place as it is, so it cannot be all that counts.
        let is_sharp = self.ground.is_worst && self.ground.candidates().is_none();
        norm(left.into_iter(), if is_sharp { 200.0 } else { f64::from(self.powers[self.powers.len() - 1]) })
    }

    /// Each site takes Newton steps on the sum of a power of the needs of the targets that it serves.
    fn moved(&self, mut sites: Sites) -> Result<Sites> {
        let Self { ground, targets, powers, needs, .. } = self;
        let inputs = ground.region.open_columns().count().max(1);
        let mut aims = Vec::from_iter(sites.iter().map(<[f64]>::to_vec));
        for (stage, &power) in powers.iter().enumerate() {
            self.monitor.report("moving sites", stage, Some(powers.len()))?;
            // Within a stage, sites move too little for any but these to serve a target.
            let landmarks = Landmarks::new(sites.clone(), &ground.rates);
            let rivals =
                parallel::map_indices(needs.len(), 1024, |k| landmarks.tree.nearest(targets.sites.get(k), inputs + 1));
            // Nearly twice a Newton step still converges, and spreads a change to the neighbours sooner.
            let step = (1.9 / (1.0 + f64::from(power - 2) / inputs as f64)).min(1.0);
            for _ in 0..ROUNDS {
                let nearest = parallel::map_indices(needs.len(), 4096, |k| {
                    let distances = rivals[k]
                        .iter()
                        .map(|&site| (site, apart(sites.get(site), targets.sites.get(k), &ground.rates)));
                    distances.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|nearest| nearest.1 < needs[k])
                });
                let mut served = vec![Vec::new(); sites.len()];
                for (target, nearest) in nearest.into_iter().enumerate() {
                    nearest.into_iter().for_each(|(site, distance)| served[site].push((target, distance)));
                }
                aims = parallel::map_indices(sites.len(), 32, |site| {
                    let furthest = served[site].iter().fold(f64::MIN_POSITIVE, |most, target| target.1.max(most));
                    let pulls = served[site]
                        .iter()
                        .map(|&(k, distance)| (targets.sites.get(k), (distance / furthest).max(0.01).powi(power - 2)));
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
            let site = self.ground.nearest(aim, &taken, self.count).unwrap_or_else(|| site.to_vec());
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
