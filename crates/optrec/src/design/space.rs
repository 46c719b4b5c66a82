//! The design space: which sites of a region are still free, and samples of it to choose from and to integrate over.

use std::collections::{HashMap, HashSet};

use optrec_core::Error;
use optrec_core::data::{Kind, Sites};
use optrec_core::numeric::{parallel, random};
use optrec_core::text::counted;

use super::points::{PointIndex, descending, distance, filtered, key, no_sites, without_gaps};
use super::region::Region;
use super::{Amount, Forecast, Request, Suggestion};

/// Sites within this share of each side are one site: it allows for a spreadsheet that keeps ten digits.
const SAME: f64 = 1e-9;
/// Sites nearer than this share of the usual spacing count as replicates. More would forbid useful sites.
const CLEARANCE: f64 = 0.3;
/// Among many data, so many times the sites wanted are drawn. More find smaller holes, at a neighbour search each.
/// Measured: with none, 30 sites among 2,500 in the plane leave a process's largest half-width 5% to 13% larger.
const OVERSAMPLING: usize = 12;

/// Sites to integrate over, with the relative volume that each stands for.
pub struct Quadrature {
    pub nodes: Sites,
    pub weights: Vec<f64>,
}

pub struct DesignSpace {
    pub region: Region,
    /// What each coordinate is multiplied by in the distance that matters to the model.
    pub rates: Vec<f64>,
    /// Whether the largest half-width is to be lowered, or the mean one.
    pub is_minimax: bool,
    pub data: PointIndex,
    /// Sites that the choice counts as measured, although they are not.
    pub assumed: PointIndex,
    /// Sites pending or failed. Distances to these are in shares of the region's sides.
    reserved: PointIndex,
    failed: PointIndex,
    listed: Option<Listed>,
    /// The only sites at which the error matters, if not all of the region.
    pub mesh: Option<Sites>,
    seed: u64,
}

/// The different sites of the user's list that are free, and the first row at each.
struct Listed {
    free: PointIndex,
    rows: HashMap<Vec<u64>, usize>,
}

impl DesignSpace {
    /// A batch of a stated size counts the sites pending or failed as measured. One that promises a half-width cannot.
    pub fn new(region: Region, rates: Vec<f64>, data: Sites, request: &Request, is_minimax: bool) -> Self {
        let none = no_sites(rates.len());
        let [pending, failed] =
            [request.pending, request.failed].map(|sites| without_gaps(&sites.unwrap_or(&none).points()));
        let reserved = pending.joined(&failed);
        Self {
            // Each round of a campaign draws its own sample.
            seed: request.seed ^ ((data.len() + reserved.len()) as u64).rotate_left(32),
            data: PointIndex::new(data, &rates),
            assumed: PointIndex::new(
                if let Amount::Sites(_) = request.amount { reserved.clone() } else { none },
                &rates,
            ),
            reserved: PointIndex::new(reserved, &region.rates()),
            failed: PointIndex::new(failed, &region.rates()),
            listed: None,
            mesh: None,
            is_minimax,
            region,
            rates,
        }
    }

    /// Allows only those of these sites that have no gap and are `allowed`.
    pub fn among(self, candidates: &Sites, allowed: impl Fn(&[f64]) -> bool + Sync) -> Self {
        let is_free = parallel::map_indices(candidates.len(), 1024, |row| {
            let site = candidates.get(row);
            !site.iter().any(|x| x.is_nan()) && allowed(site) && self.is_free(site, SAME)
        });
        let mut rows = HashMap::new();
        for row in (0..candidates.len()).filter(|&row| is_free[row]) {
            rows.entry(key(candidates.get(row))).or_insert(row);
        }
        // In the order of their sites, so that the order of the rows plays no part.
        let mut order = Vec::from_iter(rows.values().copied());
        order.sort_unstable_by(|&a, &b| candidates.get(a).partial_cmp(candidates.get(b)).unwrap_or(a.cmp(&b)));
        let free = PointIndex::new(candidates.select(order), &self.rates);
        Self { listed: Some(Listed { free, rows }), ..self }
    }

    /// The free sites of the user's list, if the design must be among those.
    pub fn listed(&self) -> Option<&Sites> {
        self.listed.as_ref().map(|listed| &listed.free.sites)
    }

    /// Whether any part of the region is infeasible.
    pub fn has_failures(&self) -> bool {
        !self.failed.sites.is_empty() && !self.data.sites.is_empty()
    }

    /// Whether a failed site is nearer than the nearest measured ones, so that a run would be likely to fail here too.
    pub fn is_infeasible(&self, site: &[f64]) -> bool {
        self.has_failures() && {
            let near = self.data.tree.nearest(site, 8).into_iter();
            let failure = self.failed.distance(site);
            near.map(|row| distance(self.data.sites.get(row), site, &self.failed.rates))
                .all(|success| failure < success)
        }
    }

    /// Whether a value was measured within this share of the sides.
    fn is_measured(&self, site: &[f64], share: f64) -> bool {
        let shares = &self.reserved.rates;
        let reach = self.rates.iter().zip(shares).fold(0.0, |most, (rate, own)| (share * rate / own).max(most));
        let mut values =
            self.data.within(site, reach).into_iter().filter(|&row| self.data.sites.kind(row) == Some(Kind::Value));
        values.any(|row| distance(self.data.sites.get(row), site, shares) <= share)
    }

    fn is_free(&self, site: &[f64], clearance: f64) -> bool {
        self.region.holds(site)
            && !self.is_measured(site, SAME)
            && self.reserved.within(site, clearance).is_empty()
            && !self.is_infeasible(site)
    }

    /// Whether a site is feasible, and neither measured, pending nor failed. It may lie as near to those as it likes.
    pub fn is_new(&self, site: &[f64]) -> bool {
        self.is_free(site, SAME)
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The distance within which two sites count as replicates, beside a batch of `count`, in shares of the sides.
    fn clearance(&self, count: usize) -> f64 {
        CLEARANCE * self.region.spacing(self.data.sites.len() + self.reserved.sites.len() + count)
    }

    /// For each of some sites, those of them that replicate it.
    pub fn replicates(&self, sites: &Sites, count: usize) -> Vec<Vec<usize>> {
        let (index, clearance) = (PointIndex::new(sites.clone(), &self.reserved.rates), self.clearance(count));
        parallel::map_indices(sites.len(), 256, |k| index.within(sites.get(k), clearance))
    }

    /// Whether each of some sites replicates one of the data or of the `earlier` sites.
    pub fn are_replicates(&self, sites: &Sites, earlier: &Sites, count: usize) -> Vec<bool> {
        let (earlier, clearance) = (PointIndex::new(earlier.clone(), &self.reserved.rates), self.clearance(count));
        let is_replicate = |site: &[f64]| earlier.distance(site) < clearance || self.is_measured(site, clearance);
        parallel::map_indices(sites.len(), 256, |k| is_replicate(sites.get(k)))
    }

    /// The free site nearest to a point, if one is near, for a batch of `count`.
    pub fn nearest(&self, point: &[f64], taken: &HashSet<Vec<u64>>, count: usize) -> Option<Vec<f64>> {
        let Some(Listed { free, .. }) = &self.listed else {
            return Some(self.region.nearest(point))
                .filter(|site| !taken.contains(&key(site)) && self.is_free(site, self.clearance(count)));
        };
        let mut near = free.tree.nearest(point, 4).into_iter().map(|index| free.sites.get(index));
        near.find(|site| !taken.contains(&key(site))).map(<[f64]>::to_vec)
    }

    /// The free sites nearest to some points, none of them twice.
    pub fn snapped(&self, points: impl Iterator<Item = Vec<f64>>, count: usize) -> Sites {
        let mut taken = HashSet::new();
        let free =
            points.filter_map(|point| self.nearest(&point, &taken, count).inspect(|site| _ = taken.insert(key(site))));
        Sites::from_flat(self.rates.len(), free.flatten().collect())
    }

    /// Up to `count` quasi-random sites of the feasible region. Each `draw` gives another sample.
    pub fn sample(&self, count: usize, has_edges: bool, draw: u64) -> Sites {
        let seed = self.seed.wrapping_add(draw << 16);
        let sites = match &self.mesh {
            Some(mesh) => mesh.select(random::shuffled(mesh.len(), seed, "mesh").into_iter().take(count)),
            None => self.region.sites(&self.region.sample(count, has_edges, seed)),
        };
        if self.has_failures() { filtered(&sites, |site| !self.is_infeasible(site)) } else { sites }
    }

    /// Such a sample with its weights. Where the data are too many for it to meet the holes between them, it is
    /// stratified: half of its nodes are the furthest from the data in a larger sample.
    pub fn quadrature(&self, count: usize, has_edges: bool, draw: u64) -> Quadrature {
        let is_crowded = self.data.sites.len() > count / 4 && self.region.open_columns().count() <= 5;
        let sites = self.sample(if is_crowded { OVERSAMPLING * count } else { count }, has_edges, draw);
        if sites.len() <= count {
            return Quadrature { weights: vec![1.0; sites.len()], nodes: sites };
        }
        let distances = parallel::map_indices(sites.len(), 512, |k| self.data.distance(sites.get(k)));
        let (mut order, half) = (descending(&distances), count / 2);
        order[half..].sort_unstable();
        let rest = (sites.len() - half) as f64 / (count - half) as f64;
        let weights = (0..count).map(|k| if k < half { 1.0 } else { rest }).collect();
        Quadrature { nodes: sites.select(order[..count].iter().copied()), weights }
    }

    /// About `size` different free sites to choose `count` from, none of them `taken`. Fewer than `count` means that
    /// no more are to be had.
    pub fn candidates(&self, size: usize, count: usize, taken: &Sites, draw: u64) -> Sites {
        let taken = HashSet::from_iter(taken.iter().map(key));
        let (mut seen, mut candidates) = (taken.clone(), Vec::new());
        let mut add = |site: &[f64]| {
            if seen.len() - taken.len() < size && seen.insert(key(site)) {
                candidates.extend_from_slice(site);
            }
            seen.len() - taken.len()
        };
        // A region of whole days or labels may have few sites left, which only a larger sample meets.
        let is_listed = self.listed().is_some_and(|free| free.len() <= size + taken.len());
        for size in [size, 16 * size + 4 * self.data.sites.len()].into_iter().filter(|_| !is_listed) {
            let points = self.quadrature(size, true, draw).nodes;
            let free =
                parallel::map_indices(points.len(), 256, |k| self.nearest(points.get(k), &taken, taken.len() + count));
            if free.iter().flatten().map(|site| add(site)).last().unwrap_or(0) >= count || self.listed.is_some() {
                break;
            }
        }
        if let Some(free) = self.listed() {
            random::shuffled(free.len(), self.seed, "candidates").into_iter().for_each(|k| _ = add(free.get(k)));
        }
        Sites::from_flat(self.rates.len(), candidates)
    }

    /// The chosen sites with their cells.
    pub fn suggestion(&self, sites: Sites, request: &Request, forecast: Option<Forecast>) -> Suggestion {
        let region = &self.region;
        let rows = self.listed.as_ref().map(|listed| sites.iter().map(|site| listed.rows[&key(site)]).collect());
        let written = || Vec::from_iter(sites.iter().map(|site| region.written(&region.values(site))));
        let cells = if rows.is_some() { region.schema.cells(&sites) } else { region.schema.cells_of(&written()) };
        let cells = region.schema.with_booleans(cells);
        Suggestion { sites, cells, rows: rows.filter(|_| request.candidates.is_some()), forecast, outlook: None }
    }

    /// The refusal of more sites than are free.
    pub fn shortage(&self, free: usize, wanted: usize) -> Error {
        let (wanted, others) = (counted(wanted, "site"), "measured, pending, failed or nearest to a failure");
        Error::Shape(match &self.listed {
            Some(_) => format!(
                "{wanted} cannot be chosen among {}: the other rows repeat a site, have a gap, lie where the class says \
                 nothing, or are {others}",
                counted(free, "candidate")
            ),
            None => format!(
                "{wanted} cannot be chosen, since the domain has only {} left that are not {others}: state a wider \
                 --domain, or list --candidates",
                counted(free, "site")
            ),
        })
    }
}
