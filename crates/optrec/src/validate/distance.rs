//! A deviation for fits that have none of their own, from the distance to the nearest site.
//!
//! Its square is that of a floor, plus that of a rate times the distance; both are the most likely ones for the errors
//! on rows left out. Beyond the distances that those rows had, it also grows by the spread of the target for each spread
//! of the inputs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use optrec_core::data::{Samples, Sites, relative_variance};
use optrec_core::numeric::norms::{norm, spread};
use optrec_core::numeric::search::minimise;
use optrec_core::spatial::tree::{Node, Tree};
use optrec_gp::LeftOut;
use optrec_prove::evidence::Evidence;

#[derive(Debug, Clone, PartialEq)]
pub struct ByDistance {
    pub floor: f64,
    pub rate: f64,
    /// The largest distance of a row left out.
    pub reach: f64,
}

/// A row as predicted without it: its error, its distance from the sites that were used, and its relative variance.
#[derive(Debug, Clone, Copy)]
pub struct Unseen {
    pub sample: usize,
    pub error: f64,
    pub distance: f64,
    pub variance: f64,
}

/// A search looks at the sites of this many leaves at most, the nearest boxes first. With a few inputs it ends long
/// before. With many it may miss the very nearest site, but it does so alike for rows left out and for queries.
pub const MOST_LEAVES: usize = 24;

/// Distances to some sites, in units of each input's spread.
pub struct NearestSite {
    pub tree: Tree,
    pub rates: Vec<f64>,
}

impl NearestSite {
    pub fn new(sites: &Sites) -> Self {
        let rates = Vec::from_iter((0..sites.dimension()).map(|axis| spread(sites.axis(axis)).max(1e-150).recip()));
        Self { tree: Tree::new(sites, &rates, 64), rates }
    }

    pub fn distance(&self, site: &[f64]) -> f64 {
        let (Self { tree, rates }, mut least, mut leaves) = (self, f64::INFINITY, 0);
        // Squared distances are kept as their bits, which order as they do.
        let mut waiting = BinaryHeap::from([Reverse((0, 0))]);
        while let Some(Reverse((gap, node))) = waiting.pop()
            && f64::from_bits(gap) < least
            && leaves < MOST_LEAVES
        {
            let Node { points, second, .. } = &tree.nodes()[node];
            if *second == 0 {
                let offsets = |point| tree.sites().get(point).iter().zip(site).zip(rates);
                let squares =
                    points.clone().map(|point| offsets(point).map(|((a, b), rate)| ((a - b) * rate).powi(2)).sum());
                (least, leaves) = (squares.fold(least, f64::min), leaves + 1);
            } else {
                waiting.extend([node + 1, *second].map(|child| Reverse((tree.gap(child, site).to_bits(), child))));
            }
        }
        if least < 1e200 { least.sqrt() } else { f64::INFINITY }
    }
}

impl ByDistance {
    /// The most likely deviation, and the rows with it. With no floor, it vanishes at the sites.
    pub fn new(rows: &[Unseen], has_floor: bool) -> (Self, Vec<LeftOut>) {
        let rows = Vec::from_iter(rows.iter().filter(|row| row.distance.is_finite()));
        let mean = |values: &mut dyn Iterator<Item = f64>| {
            norm(Vec::from_iter(values).into_iter(), 2.0) / (rows.len().max(1) as f64).sqrt()
        };
        let typical = mean(&mut rows.iter().map(|row| row.distance)).max(1e-150);
        let shape = |ratio: f64, row: &Unseen| {
            (f64::from(has_floor) * row.variance + (ratio * row.distance / typical).powi(2)).sqrt()
        };
        let size = |ratio: f64| mean(&mut rows.iter().map(|row| row.error / shape(ratio, row).max(1e-150)));
        let cost = |x: f64| {
            size(x.exp()).ln() + rows.iter().map(|row| shape(x.exp(), row).ln()).sum::<f64>() / rows.len() as f64
        };
        let ratio = if has_floor { minimise(cost, [-3.0, 4.0], 1.5, 0.05).exp() } else { 1.0 };
        let (size, reach) = (size(ratio), rows.iter().fold(0.0, |reach, row| row.distance.max(reach)));
        let left_out = rows
            .iter()
            .map(|row| LeftOut { sample: row.sample, error: row.error, deviation: size * shape(ratio, row) })
            .collect();
        (Self { floor: f64::from(has_floor) * size, rate: size * ratio / typical, reach }, left_out)
    }

    pub fn prepare(&self, samples: &Samples) -> Distances {
        let typical_level =
            samples.levels().map(|_| Evidence::rows(samples).typical_level()).filter(|&level| level > 0.0);
        Distances {
            by: self.clone(),
            nearest: NearestSite::new(samples.sites()),
            target: spread(samples.values().iter().copied()),
            typical_level,
        }
    }
}

/// The same, ready for queries.
pub struct Distances {
    by: ByDistance,
    pub nearest: NearestSite,
    pub target: f64,
    pub typical_level: Option<f64>,
}

impl Distances {
    /// Noise and error of the fit cannot be told apart here, so the function gets the deviation of a typical row.
    pub fn at(&self, sites: &Sites, levels: Option<&[f64]>) -> Vec<f64> {
        let ByDistance { floor, rate, reach } = self.by;
        let deviation = |(i, site): (usize, &[f64])| {
            let variance = levels.map_or(1.0, |levels| relative_variance(levels[i], self.typical_level));
            let distance = self.nearest.distance(site);
            (floor * variance.sqrt()).hypot(rate * distance).hypot(self.target * (distance - reach).max(0.0))
        };
        sites.iter().enumerate().map(deviation).collect()
    }
}

#[cfg(test)]
mod tests {
    use optrec_core::spatial::grid;

    use super::*;

    #[test]
    fn distances_are_exact_with_few_inputs_and_at_the_sites_and_near_it_elsewhere() {
        for (dimension, slack) in [(3, 1.0 + 1e-12), (20, 1.1)] {
            let domain = vec!["0:1"; dimension].join(",").parse().unwrap();
            let (sites, queries) = (grid::uniform(&domain, 20_000, 0, "sites"), grid::uniform(&domain, 50, 0, "other"));
            let search = NearestSite::new(&sites);
            let ratio = |query: &[f64]| {
                let nearest = sites.get(search.tree.nearest(query, 1)[0]);
                let offsets = nearest.iter().zip(query).zip(&search.rates).map(|((a, b), rate)| (a - b) * rate);
                search.distance(query) / norm(offsets, 2.0)
            };
            assert!((1.0 - 1e-12..slack).contains(&(queries.iter().map(ratio).sum::<f64>() / 50.0)));
            assert!(sites.iter().take(200).all(|site| search.distance(site) == 0.0));
        }
    }
}
