//! Lists of points, and the distances between them.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::square_distance;
use optrec_core::spatial::tree::Tree;

/// A site's coordinates, as something to hash.
pub fn key(site: &[f64]) -> Vec<u64> {
    site.iter().map(|x| (x + 0.0).to_bits()).collect()
}

pub fn no_sites(dimension: usize) -> Sites {
    Sites::from_flat(dimension, Vec::new())
}

pub fn without_gaps(sites: &Sites) -> Sites {
    filtered(sites, |site| !site.iter().any(|x| x.is_nan()))
}

pub fn filtered(sites: &Sites, keeps: impl Fn(&[f64]) -> bool) -> Sites {
    sites.select((0..sites.len()).filter(|&row| keeps(sites.get(row))))
}

/// The places of some numbers, from that of the largest down.
pub fn descending(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}

/// Sites in a k-d tree. Distances are taken after each axis is multiplied by its rate.
pub struct PointIndex {
    pub sites: Sites,
    pub tree: Tree,
    pub rates: Vec<f64>,
}

impl PointIndex {
    pub fn new(sites: Sites, rates: &[f64]) -> Self {
        Self { tree: Tree::new(&sites.points(), rates, 24), sites, rates: rates.to_vec() }
    }

    /// The place of the nearest one, and the distance to it.
    pub fn nearest(&self, site: &[f64]) -> Option<(usize, f64)> {
        self.tree.nearest(site, 1).pop().map(|index| (index, distance(self.sites.get(index), site, &self.rates)))
    }

    /// Infinite if there are none.
    pub fn distance(&self, site: &[f64]) -> f64 {
        self.nearest(site).map_or(f64::INFINITY, |(_, distance)| distance)
    }

    /// The places of those within a distance.
    pub fn within(&self, site: &[f64], distance: f64) -> Vec<usize> {
        let mut found = Vec::new();
        self.tree.within(site, distance, &mut |index| found.push(index));
        found
    }
}

/// The distance between two points, after each axis is multiplied by its rate.
pub fn distance(a: &[f64], b: &[f64], rates: &[f64]) -> f64 {
    square_distance(a, b, rates).sqrt()
}
