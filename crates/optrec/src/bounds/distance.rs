//! A deviation for fits that have none of their own, from the distance to the nearest site.
//!
//! Its square is that of a floor, plus that of a rate times the distance; both are the most likely ones for the errors
//! on rows left out. Beyond the distances that those rows had, it also grows by the spread of the target for each spread
//! of the inputs.

use serde::{Deserialize, Serialize};

use super::calibrate::LeftOut;
use super::evidence::{Evidence, QUIETEST};
use crate::numeric::norms::{norm, spread};
use crate::numeric::search::minimise;
use crate::numeric::tree::Tree;
use crate::space::envelope::distance;
use crate::{Samples, Sites};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ByDistance {
    pub floor: f64,
    rate: f64,
    /// The largest distance of a row left out.
    reach: f64,
}

/// A row as predicted without it: its error, its distance from the sites that were used, and its relative variance.
#[derive(Debug, Clone, Copy)]
pub struct Unseen {
    pub sample: usize,
    pub error: f64,
    pub distance: f64,
    pub variance: f64,
}

/// Distances to some sites, in units of each input's spread.
pub struct Ruler {
    tree: Tree,
    sites: Sites,
    spreads: Vec<f64>,
}

impl Ruler {
    pub fn new(sites: &Sites) -> Self {
        let spreads = Vec::from_iter((0..sites.dimension()).map(|axis| spread(sites.axis(axis)).max(1e-150)));
        Self {
            tree: Tree::new(sites, &Vec::from_iter(spreads.iter().map(|x| x.recip())), 64),
            sites: sites.clone(),
            spreads,
        }
    }

    pub fn distance(&self, site: &[f64]) -> f64 {
        let nearest = self.sites.get(self.tree.nearest(site, 1)[0]);
        let offsets =
            Vec::from_iter(site.iter().zip(nearest).zip(&self.spreads).map(|((a, b), spread)| (a - b) / spread));
        Some(distance(&offsets, &vec![0.0; site.len()])).filter(|&distance| distance < 1e100).unwrap_or(f64::INFINITY)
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

    pub fn prepare(&self, samples: &Samples) -> Spread {
        let typical_level =
            samples.levels().map(|_| Evidence::rows(samples).typical_level()).filter(|&level| level > 0.0);
        Spread {
            by: self.clone(),
            ruler: Ruler::new(samples.sites()),
            target: spread(samples.values().iter().copied()),
            typical_level,
        }
    }
}

/// The same, ready for queries.
pub struct Spread {
    by: ByDistance,
    ruler: Ruler,
    target: f64,
    typical_level: Option<f64>,
}

impl Spread {
    /// Noise and error of the fit cannot be told apart here, so the function gets the deviation of a typical row.
    pub fn deviations(&self, sites: &Sites, levels: Option<&[f64]>) -> Vec<f64> {
        let ByDistance { floor, rate, reach } = self.by;
        let deviation = |(i, site): (usize, &[f64])| {
            let variance = levels
                .zip(self.typical_level)
                .map_or(1.0, |(levels, typical)| (levels[i] / typical).powi(2).max(QUIETEST));
            let distance = self.ruler.distance(site);
            (floor * variance.sqrt()).hypot(rate * distance).hypot(self.target * (distance - reach).max(0.0))
        };
        sites.iter().enumerate().map(deviation).collect()
    }
}
