//! Lists of points, and the distances between them.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::square_distance;
use optrec_core::spatial::tree::Tree;

/// A site's coordinates, as something to hash.
pub fn key(site: &[f64]) -> Vec<u64> {
    site.iter().map(|x| (x + 0.0).to_bits()).collect()
}

/// The points of each part, one part after another.
pub fn joined<'a>(dimension: usize, parts: impl IntoIterator<Item = &'a Sites>) -> Sites {
    Sites::from_flat(dimension, parts.into_iter().flat_map(Sites::coordinates).copied().collect())
}

/// A list of no points.
pub fn no_sites(dimension: usize) -> Sites {
    Sites::from_flat(dimension, Vec::new())
}

pub fn without_gaps(sites: &Sites) -> Sites {
    those(sites, |site| !site.iter().any(|x| x.is_nan()))
}

pub fn those(sites: &Sites, keeps: impl Fn(&[f64]) -> bool) -> Sites {
    sites.select((0..sites.len()).filter(|&row| keeps(sites.get(row))))
}

/// Sites to measure distances to, after each axis is multiplied by its rate.
pub struct Landmarks {
    pub sites: Sites,
    pub tree: Tree,
    pub rates: Vec<f64>,
}

impl Landmarks {
    pub fn new(sites: Sites, rates: &[f64]) -> Self {
        Self { tree: Tree::new(&joined(rates.len(), [&sites]), rates, 24), sites, rates: rates.to_vec() }
    }

    /// The place of the nearest one, and the distance to it.
    pub fn nearest(&self, site: &[f64]) -> Option<(usize, f64)> {
        self.tree.nearest(site, 1).pop().map(|index| (index, apart(self.sites.get(index), site, &self.rates)))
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
pub fn apart(a: &[f64], b: &[f64], rates: &[f64]) -> f64 {
    square_distance(a, b, rates).sqrt()
}
