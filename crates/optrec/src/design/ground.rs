//! Where new sites may go, and how far they would be from the others.

use std::collections::{HashMap, HashSet};

use optrec_core::Error;
use optrec_core::data::{Kind, Sites};
use optrec_core::numeric::{parallel, random};
use optrec_core::text::counted;

use super::points::{Landmarks, apart, joined, key, those, without_gaps};
use super::region::Region;
use super::{Amount, Forecast, Request, Suggestion};

/// Sites within this share of each side are one site, as when a spreadsheet has cut their digits.
const SAME: f64 = 1e-9;
/// Sites nearer than this share of the usual spacing are all but repeats.
const CLEARANCE: f64 = 0.3;
/// Among many data, so many times the sites wanted are drawn, to find the holes between them.
const OVERSAMPLING: usize = 12;

pub struct Ground {
    pub region: Region,
    pub rates: Vec<f64>,
    /// Whether the largest half-width is to be lowered, or the mean one.
    pub is_worst: bool,
    pub data: Landmarks,
    /// Sites that the choice counts as measured, although they are not.
    pub counted: Landmarks,
    /// Sites pending or failed, in shares of the region's sides.
    aside: Landmarks,
    failed: Landmarks,
    candidates: Option<Candidates>,
    /// The only sites at which the error matters, if not all of the region.
    pub mesh: Option<Sites>,
    seed: u64,
}

/// The different candidates that are free, and the first row at each.
struct Candidates {
    free: Landmarks,
    rows: HashMap<Vec<u64>, usize>,
}

impl Ground {
    /// A batch of a stated size takes the sites pending or failed for measured. One that is to reach a goal cannot.
    pub fn new(region: Region, rates: Vec<f64>, data: Sites, request: &Request, is_worst: bool) -> Self {
        let counts_pending = matches!(request.amount, Amount::Sites(_));
        let whole = |parts: &[Option<&Sites>]| without_gaps(&joined(rates.len(), parts.iter().flatten().copied()));
        let aside = whole(&[request.pending, request.failed]);
        Self {
            // Each round of a campaign draws its own sample.
            seed: request.seed ^ ((data.len() + aside.len()) as u64).rotate_left(32),
            data: Landmarks::new(data, &rates),
            counted: Landmarks::new(if counts_pending { aside.clone() } else { whole(&[]) }, &rates),
            aside: Landmarks::new(aside, &region.rates()),
            failed: Landmarks::new(whole(&[request.failed]), &region.rates()),
            candidates: None,
            mesh: None,
            is_worst,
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
        let free = Landmarks::new(candidates.select(order), &self.rates);
        Self { candidates: Some(Candidates { free, rows }), ..self }
    }

    /// The free candidates, if sites must be among some.
    pub fn candidates(&self) -> Option<&Sites> {
        self.candidates.as_ref().map(|candidates| &candidates.free.sites)
    }

    /// The row among the candidates of each chosen site.
    fn rows(&self, chosen: &Sites) -> Option<Vec<usize>> {
        self.candidates.as_ref().map(|candidates| chosen.iter().map(|site| candidates.rows[&key(site)]).collect())
    }

    /// Whether any part of the region is given up.
    pub fn has_failures(&self) -> bool {
        !self.failed.sites.is_empty() && !self.data.sites.is_empty()
    }

    /// Whether a failed site is nearer than the nearest measured ones, so that a run would be likely to fail here too.
    pub fn is_given_up(&self, site: &[f64]) -> bool {
        self.has_failures() && {
            let near = self.data.tree.nearest(site, 8).into_iter();
            let failure = self.failed.distance(site);
            near.map(|row| apart(self.data.sites.get(row), site, &self.failed.rates)).all(|success| failure < success)
        }
    }

    /// Whether a value was measured within this share of the sides.
    fn is_measured(&self, site: &[f64], share: f64) -> bool {
        let shares = &self.aside.rates;
        let reach = self.rates.iter().zip(shares).fold(0.0, |most, (rate, own)| (share * rate / own).max(most));
        let mut values =
            self.data.within(site, reach).into_iter().filter(|&row| self.data.sites.kind(row) == Some(Kind::Value));
        values.any(|row| apart(self.data.sites.get(row), site, shares) <= share)
    }

    fn is_free(&self, site: &[f64], clearance: f64) -> bool {
        !self.is_measured(site, SAME) && self.aside.within(site, clearance).is_empty() && !self.is_given_up(site)
    }

    /// The distance within which two sites are all but the same, beside a batch of `count`, in shares of the sides.
    fn clearance(&self, count: usize) -> f64 {
        CLEARANCE * self.region.spacing(self.data.sites.len() + self.aside.sites.len() + count)
    }

    /// For each of some sites, those of them that all but repeat it; and whether it all but repeats one of the data or
    /// of the `earlier` sites.
    pub fn crowding(&self, sites: &Sites, earlier: &Sites, count: usize) -> Vec<(Vec<usize>, bool)> {
        let (shares, clearance) = (&self.aside.rates, self.clearance(count));
        let [own, earlier] = [sites, earlier].map(|sites| Landmarks::new(sites.clone(), shares));
        parallel::map_indices(sites.len(), 256, |k| {
            let site = sites.get(k);
            (own.within(site, clearance), earlier.distance(site) < clearance || self.is_measured(site, clearance))
        })
    }

    /// The free site nearest to a point, if one is near, for a batch of `count`.
    pub fn nearest(&self, point: &[f64], taken: &HashSet<Vec<u64>>, count: usize) -> Option<Vec<f64>> {
        let Some(Candidates { free, .. }) = &self.candidates else {
            return Some(self.region.nearest(point))
                .filter(|site| !taken.contains(&key(site)) && self.is_free(site, self.clearance(count)));
        };
        let mut near = free.tree.nearest(point, 4).into_iter().map(|index| free.sites.get(index));
        near.find(|site| !taken.contains(&key(site))).map(<[f64]>::to_vec)
    }

    /// The same, which is then taken too.
    pub fn take(&self, point: &[f64], taken: &mut HashSet<Vec<u64>>, count: usize) -> Option<Vec<f64>> {
        self.nearest(point, taken, count).inspect(|site| _ = taken.insert(key(site)))
    }

    /// Up to `count` even sites of the region, less what is given up. `draw` tells samples apart.
    pub fn sample(&self, count: usize, has_edges: bool, draw: u64) -> Sites {
        let seed = self.seed.wrapping_add(draw << 16);
        let sites = match &self.mesh {
            Some(mesh) => mesh.select(random::shuffled(mesh.len(), seed, "mesh").into_iter().take(count)),
            None => self.region.sites(&self.region.sample(count, has_edges, seed)),
        };
        if self.has_failures() { those(&sites, |site| !self.is_given_up(site)) } else { sites }
    }

    /// Such sites with the volume that each stands for. Where the data are too many for an even sample to meet the
    /// holes between them, half are the furthest from the data in a larger sample.
    pub fn screened(&self, count: usize, has_edges: bool, draw: u64) -> (Sites, Vec<f64>) {
        let is_crowded = self.data.sites.len() > count / 4 && self.region.open_columns().count() <= 5;
        let sites = self.sample(if is_crowded { OVERSAMPLING * count } else { count }, has_edges, draw);
        if sites.len() <= count {
            let volumes = vec![1.0; sites.len()];
            return (sites, volumes);
        }
        let distances = parallel::map_indices(sites.len(), 512, |k| self.data.distance(sites.get(k)));
        let (mut order, half) = (Vec::from_iter(0..sites.len()), count / 2);
        order.sort_by(|&a, &b| distances[b].total_cmp(&distances[a]));
        order[half..].sort_unstable();
        let rest = (sites.len() - half) as f64 / (count - half) as f64;
        (sites.select(order[..count].iter().copied()), (0..count).map(|k| if k < half { 1.0 } else { rest }).collect())
    }

    /// About `size` different free sites to choose `count` from, none of them `taken`. Fewer than `count` means that
    /// no more are to be had.
    pub fn options(&self, size: usize, count: usize, taken: &Sites, draw: u64) -> Sites {
        let taken = HashSet::from_iter(taken.iter().map(key));
        let (mut seen, mut options) = (taken.clone(), Vec::new());
        let mut add = |site: &[f64]| {
            if seen.len() - taken.len() < size && seen.insert(key(site)) {
                options.extend_from_slice(site);
            }
            seen.len() - taken.len()
        };
        // A region of whole days or labels may have few sites left, which only a larger sample meets.
        let is_listed = self.candidates().is_some_and(|free| free.len() <= size + taken.len());
        for size in [size, 16 * size + 4 * self.data.sites.len()].into_iter().filter(|_| !is_listed) {
            let points = self.screened(size, true, draw).0;
            let free =
                parallel::map_indices(points.len(), 256, |k| self.nearest(points.get(k), &taken, taken.len() + count));
            if free.iter().flatten().map(|site| add(site)).last().unwrap_or(0) >= count || self.candidates.is_some() {
                break;
            }
        }
        if let Some(free) = self.candidates() {
            random::shuffled(free.len(), self.seed, "candidates").into_iter().for_each(|k| _ = add(free.get(k)));
        }
        Sites::from_flat(self.rates.len(), options)
    }

    /// The chosen sites with their cells.
    pub fn suggestion(&self, sites: Sites, request: &Request, forecast: Option<Forecast>) -> Suggestion {
        let (region, rows) = (&self.region, self.rows(&sites));
        let cells = match rows {
            Some(_) => region.schema.cells(&sites),
            None => {
                region.schema.cells_of(&Vec::from_iter(sites.iter().map(|site| region.written(&region.values(site)))))
            }
        };
        let cells = region.schema.with_booleans(cells);
        Suggestion { sites, cells, rows: rows.filter(|_| request.candidates.is_some()), forecast }
    }

    /// The refusal of more sites than are free.
    pub fn shortage(&self, free: usize, wanted: usize) -> Error {
        let (wanted, others) = (counted(wanted, "site"), "measured, pending, failed or nearest to a failure");
        Error::Shape(match &self.candidates {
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
