//! Overlapping boxes that cover all of space, and the smooth blend of a function on each.
//!
//! A box's bump is a product of ramps, one at each face, with two continuous derivatives. The blend is Σ bump·f over
//! Σ bump, so it is as smooth as its parts, and at each site it is a convex mix of them.

use serde::{Deserialize, Serialize};

use crate::numeric::parallel;
use crate::numeric::rounding::{Enclosure, UNIT};
use crate::{Array, Error, Result, Sites};

/// Along one axis: where a bump starts to rise, where it has risen, where it starts to fall, and where it has fallen.
pub type Ramps = [f64; 4];

/// The ramps of an axis that does not limit a box. They lie beyond any site.
pub const UNLIMITED: Ramps = [-2e200, -1e200, 1e200, 2e200];

/// Sites that one thread finds the boxes of at a time, and pairs of a site and a box that it evaluates.
const BLOCK: usize = 1024;

/// Boxes that are near each other in space should be near each other in the list, which makes them quick to find.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Cover {
    dimension: usize,
    ramps: Array,
    /// A binary heap of hulls: node k has the children 2k and 2k + 1, and the boxes are the last level.
    #[serde(skip)]
    hulls: Vec<[f64; 2]>,
}

#[derive(Deserialize)]
struct Stored {
    dimension: usize,
    ramps: Array,
}

impl TryFrom<Stored> for Cover {
    type Error = Error;

    fn try_from(Stored { dimension, ramps }: Stored) -> Result<Self> {
        let (sides, rest) = ramps.as_chunks::<4>();
        let is_whole = !sides.is_empty() && rest.is_empty() && sides.len().is_multiple_of(dimension);
        if !is_whole || !sides.iter().all(|[a, b, c, d]| a < b && c < d) {
            return Err(Error::Damaged("its tiles are not boxes".into()));
        }
        Ok(Self::new(dimension, ramps))
    }
}

/// The part that one box has in the blend at one site.
#[derive(Debug, Clone, Copy)]
pub struct Share {
    pub tile: usize,
    pub site: usize,
    pub weight: f64,
}

impl Cover {
    /// `ramps` holds the [`Ramps`] of each axis, box after box.
    pub fn new(dimension: usize, ramps: Array) -> Self {
        let first = (ramps.len() / (4 * dimension)).next_power_of_two() * dimension;
        let mut hulls = vec![[f64::INFINITY, f64::NEG_INFINITY]; 2 * first];
        hulls[first..].iter_mut().zip(ramps.as_chunks().0).for_each(|(hull, &[low, _, _, high])| *hull = [low, high]);
        for place in (dimension..first).rev() {
            let child = place + place / dimension * dimension;
            let [a, b] = [hulls[child], hulls[child + dimension]];
            hulls[place] = [a[0].min(b[0]), a[1].max(b[1])];
        }
        Self { dimension, ramps, hulls }
    }

    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The number of boxes.
    pub fn count(&self) -> usize {
        self.ramps.len() / (4 * self.dimension)
    }

    pub fn ramps(&self, tile: usize) -> &[Ramps] {
        &self.ramps.as_chunks().0[tile * self.dimension..][..self.dimension]
    }

    /// Gives `take` each box whose inside meets the closed box with these sides, in order.
    fn touching(&self, side: impl Fn(usize) -> [f64; 2], mut take: impl FnMut(usize)) {
        let (first, mut node) = (self.hulls.len() / (2 * self.dimension), 1_usize);
        loop {
            let hull = self.hulls[node * self.dimension..][..self.dimension].iter().enumerate();
            let meets =
                hull.fold(true, |all, (axis, [low, high])| all & (*low < side(axis)[1]) & (side(axis)[0] < *high));
            if meets && node < first {
                node *= 2;
                continue;
            }
            if meets {
                take(node - first);
            }
            node = (node + 1) >> node.trailing_ones();
            if node == 1 {
                return;
            }
        }
    }

    /// The shares at all the sites, by box. Those of one site add up to 1.
    pub fn shares(&self, sites: &Sites) -> Vec<Share> {
        let blocks = parallel::map(parallel::ranges(sites.len(), BLOCK), |block| {
            let mut shares = Vec::with_capacity(2 * block.len());
            for site in block {
                let (first, point) = (shares.len(), sites.get(site));
                self.touching(
                    |axis| [point[axis]; 2],
                    |tile| {
                        let weight = self.ramps(tile).iter().zip(point).map(|(ramps, &x)| bump(ramps, x)).product();
                        shares.extend((weight > 0.0).then_some(Share { tile, site, weight }));
                    },
                );
                let total: f64 = shares[first..].iter().map(|share| share.weight).sum();
                shares[first..].iter_mut().for_each(|share| share.weight /= total);
            }
            shares
        });
        let mut places = vec![0; self.count() + 1];
        blocks.iter().flatten().for_each(|share| places[share.tile + 1] += 1);
        (0..self.count()).for_each(|tile| places[tile + 1] += places[tile]);
        let mut sorted = vec![Share { tile: 0, site: 0, weight: 0.0 }; places[self.count()]];
        for share in blocks.into_iter().flatten() {
            sorted[places[share.tile]] = share;
            places[share.tile] += 1;
        }
        sorted
    }

    /// The blend of what `part(tile, shares)` gives at the site of each of those shares.
    pub fn blend(&self, sites: &Sites, part: impl Fn(usize, &[Share]) -> Vec<f64> + Sync) -> Vec<f64> {
        let (shares, mut means) = (self.shares(sites), vec![[0.0_f64; 2]; sites.len()]);
        for (share, value) in shares.iter().zip(by_tile(&shares, part)) {
            // A running mean, so that parts which agree give exactly their value.
            let [mean, total] = &mut means[share.site];
            *total += share.weight;
            if mean.is_finite() {
                *mean += (value - *mean) * (share.weight / *total);
            }
        }
        means.into_iter().map(|[mean, total]| if total > 0.0 { mean } else { f64::NAN }).collect()
    }

    /// The slopes of the blend, site after site. `part` gives a box's values, and its slopes in the same order.
    pub fn gradients(&self, sites: &Sites, part: impl Fn(usize, &Sites) -> [Vec<f64>; 2] + Sync) -> Vec<f64> {
        let (shares, width) = (self.shares(sites), self.dimension);
        let found = by_tile(&shares, |tile, shares| {
            let [values, slopes] = part(tile, &sites_of(shares, sites));
            values
                .iter()
                .zip(slopes.chunks(width))
                .flat_map(|(value, slopes)| [value].into_iter().chain(slopes))
                .copied()
                .collect()
        });
        let (mut values, mut slopes) = (vec![0.0; sites.len()], vec![0.0; sites.len() * width]);
        let pairs = || shares.iter().zip(found.chunks(1 + width));
        pairs().for_each(|(share, found)| values[share.site] += share.weight * found[0]);
        for (&Share { tile, site, weight }, found) in pairs() {
            for (axis, (ramps, &x)) in self.ramps(tile).iter().zip(sites.get(site)).enumerate() {
                let pull = (found[0] - values[site]) * logarithmic_slope(ramps, x);
                slopes[site * width + axis] += weight * (found[1 + axis] + pull);
            }
        }
        slopes
    }

    /// The range of the blend over a cell, given that of each box's function over a part of the cell.
    pub fn range(&self, cell: &[[f64; 2]], part: impl Fn(usize, &[[f64; 2]]) -> Enclosure) -> Enclosure {
        let (mut range, mut count) = (Enclosure { low: f64::INFINITY, high: f64::NEG_INFINITY }, 2);
        self.touching(
            |axis| cell[axis],
            |tile| {
                let common = cell
                    .iter()
                    .zip(self.ramps(tile))
                    .map(|([low, high], ramps)| [low.max(ramps[0]), high.min(ramps[3])]);
                (range, count) = (range.hull(part(tile, &Vec::from_iter(common))), count + 1);
            },
        );
        range.widen(4.0 * UNIT * f64::from(count) * range.magnitude())
    }
}

/// The site of each share.
pub fn sites_of(shares: &[Share], sites: &Sites) -> Sites {
    sites.select(shares.iter().map(|share| share.site))
}

fn by_tile(shares: &[Share], part: impl Fn(usize, &[Share]) -> Vec<f64> + Sync) -> Vec<f64> {
    let blocks = parallel::map(shares.chunks(BLOCK), |block| {
        Vec::from_iter(block.chunk_by(|a, b| a.tile == b.tile).flat_map(|run| part(run[0].tile, run)))
    });
    blocks.concat()
}

/// How far up the rising ramp a coordinate is, and how far up the falling one.
fn heights(&[a, b, c, d]: &Ramps, x: f64) -> [f64; 2] {
    [(x - a) / (b - a), (d - x) / (d - c)].map(|t| t.min(1.0))
}

fn bump(ramps: &Ramps, x: f64) -> f64 {
    heights(ramps, x).map(|t| t * t * t * (10.0 + t * (6.0 * t - 15.0))).iter().product()
}

/// The slope of a bump over its value.
fn logarithmic_slope(ramps @ [a, b, c, d]: &Ramps, x: f64) -> f64 {
    let [up, down] = heights(ramps, x).map(|t| 30.0 * (1.0 - t).powi(2) / (t * (10.0 + t * (6.0 * t - 15.0))));
    up / (b - a) - down / (d - c)
}
