//! A partition of unity: overlapping boxes that cover all of space, and Shepard's blend of a function on each.
//!
//! A box's bump is a product of ramps, one at each face, with two continuous derivatives. The blend is Σ bump·f over
//! Σ bump, so it is as smooth as its parts, and at each site it is a convex mix of them.

use std::ops::Range;

use crate::data::{Array, Sites};
use crate::numeric::parallel;
use crate::numeric::rounding::{Enclosure, UNIT};

/// Along one axis: where a bump starts to rise, where it has risen, where it starts to fall, and where it has fallen.
pub type Ramps = [f64; 4];

/// The ramps of an axis that does not limit a box. They lie beyond any site.
pub const UNLIMITED: Ramps = [-2e200, -1e200, 1e200, 2e200];

/// Pairs of a site and a box that one thread evaluates at a time. Small blocks share the work evenly, and large ones
/// set up each box less often.
const SMALLEST_BLOCK: usize = 1024;
const LARGEST_BLOCK: usize = 8192;
/// About how many subtrees are searched on threads of their own. Each costs a pass over all the sites.
const BRANCHES: usize = 4;
/// Below this depth a node is halved without a search for a clean cut, which limits the recursion for any list of
/// boxes.
const DEEPEST: usize = 48;

/// Boxes are found quickest if they are listed as cuts of space would leave them: all on one side of a cut, then the rest.
#[derive(Debug, Clone, PartialEq)]
pub struct Cover {
    pub dimension: usize,
    pub ramps: Array,
    /// A binary tree over the list of boxes, and the sides of the hull of each node.
    nodes: Vec<Node>,
    hulls: Vec<[f64; 2]>,
}

/// A node of the bounding-volume hierarchy. Its first child follows it.
#[derive(Debug, Clone, PartialEq)]
struct Node {
    tiles: Range<usize>,
    /// The place of the second child; 0 for a single box.
    second: usize,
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
        let mut cover = Self { dimension, ramps, nodes: Vec::new(), hulls: Vec::new() };
        let centres = Vec::from_iter(cover.ramps.as_chunks().0.iter().map(|[_, low, high, _]| low / 2.0 + high / 2.0));
        cover.grow(0..cover.count(), &centres, 0);
        cover
    }

    /// Adds the node of some boxes, and those under it.
    fn grow(&mut self, tiles: Range<usize>, centres: &[f64], depth: usize) {
        let (node, dimension) = (self.nodes.len(), self.dimension);
        self.nodes.push(Node { tiles: tiles.clone(), second: 0 });
        let ramps = &self.ramps.as_chunks().0[tiles.start * dimension..][..dimension];
        self.hulls.extend(ramps.iter().map(|&[low, _, _, high]| [low, high]));
        if tiles.len() > 1 {
            let own = &centres[tiles.start * dimension..tiles.end * dimension];
            let cut =
                tiles.start + (depth < DEEPEST).then(|| clean_cut(own, dimension)).flatten().unwrap_or(tiles.len() / 2);
            self.grow(tiles.start..cut, centres, depth + 1);
            self.nodes[node].second = self.nodes.len();
            self.grow(cut..tiles.end, centres, depth + 1);
            for axis in 0..dimension {
                let [a, b] = [node + 1, self.nodes[node].second].map(|child| self.hull(child)[axis]);
                self.hulls[node * dimension + axis] = [a[0].min(b[0]), a[1].max(b[1])];
            }
        }
    }

    #[inline]
    fn hull(&self, node: usize) -> &[[f64; 2]] {
        &self.hulls[node * self.dimension..][..self.dimension]
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.ramps.len() / (4 * self.dimension)
    }

    #[inline]
    pub fn ramps(&self, tile: usize) -> &[Ramps] {
        &self.ramps.as_chunks().0[tile * self.dimension..][..self.dimension]
    }

    /// The highest nodes that `is_wanted`, in order, among those whose hull's inside meets a closed cell.
    fn touching(&self, cell: &[[f64; 2]], is_wanted: impl Fn(&Node) -> bool) -> Vec<usize> {
        let (mut waiting, mut found) = (vec![0], Vec::new());
        while let Some(node) = waiting.pop() {
            if self.hull(node).iter().zip(cell).all(|(hull, side)| hull[0] < side[1] && side[0] < hull[1]) {
                match &self.nodes[node] {
                    own if own.second == 0 || is_wanted(own) => found.push(node),
                    own => waiting.extend([own.second, node + 1]),
                }
            }
        }
        found
    }

    /// The shares at all the sites, by box. Those of one site add up to 1.
    pub fn shares(&self, sites: &Sites) -> Vec<Share> {
        let most = if sites.len() > SMALLEST_BLOCK { self.count() / BRANCHES * 3 / 2 } else { self.count() };
        let everywhere = vec![[f64::NEG_INFINITY, f64::INFINITY]; self.dimension];
        let parts = parallel::map(self.touching(&everywhere, |node| node.tiles.len() <= most), |node| {
            let mut shares = Vec::new();
            self.sift(node, sites, &mut Vec::from_iter(0..sites.len()), 0, &mut shares);
            shares
        });
        let (mut shares, mut totals) = (parts.concat(), vec![0.0; sites.len()]);
        shares.iter().for_each(|share| totals[share.site] += share.weight);
        shares.iter_mut().for_each(|share| share.weight /= totals[share.site]);
        shares
    }

    /// Adds the bumps of the boxes under a node, at the sites that `stack` lists from `start` on. All those sites go down
    /// the tree together, which needs no branch for each.
    fn sift(&self, node: usize, sites: &Sites, stack: &mut Vec<usize>, start: usize, shares: &mut Vec<Share>) {
        let (hull, end) = (self.hull(node), stack.len());
        for first in (start..end).step_by(64) {
            let mut inside = u64::MAX;
            for (axis, &[low, high]) in hull.iter().enumerate() {
                let along =
                    stack[first..end.min(first + 64)].iter().map(|site| sites.coordinates()[site * hull.len() + axis]);
                inside &= along.rfold(0, |bits, x| 2 * bits + u64::from((low < x) & (x < high)));
            }
            while inside != 0 {
                stack.push(stack[first + inside.trailing_zeros() as usize]);
                inside &= inside - 1;
            }
        }
        match self.nodes[node] {
            _ if stack.len() == end => {}
            Node { second: second @ 1.., .. } => {
                [node + 1, second].into_iter().for_each(|child| self.sift(child, sites, stack, end, shares))
            }
            Node { tiles: Range { start: tile, .. }, .. } => {
                for &site in &stack[end..] {
                    let weight =
                        self.ramps(tile).iter().zip(sites.get(site)).map(|(ramps, &x)| bump(ramps, x)).product();
                    shares.extend((weight > 0.0).then_some(Share { tile, site, weight }));
                }
            }
        }
        stack.truncate(end);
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
            let rows = values.iter().zip(slopes.chunks(width));
            rows.flat_map(|(value, slopes)| [value].into_iter().chain(slopes)).copied().collect()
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
        for tile in self.touching(cell, |_| false).into_iter().map(|node| self.nodes[node].tiles.start) {
            let common =
                cell.iter().zip(self.ramps(tile)).map(|([low, high], ramps)| [low.max(ramps[0]), high.min(ramps[3])]);
            (range, count) = (range.hull(part(tile, &Vec::from_iter(common))), count + 1);
        }
        range.widen(4.0 * UNIT * f64::from(count) * range.magnitude())
    }
}

/// The place nearest the middle of a list of points, such that along some axis all before it lie below all the rest.
fn clean_cut(points: &[f64], dimension: usize) -> Option<usize> {
    let count = points.len() / dimension;
    let along = |axis: usize| {
        // A cut stands until a later point lies as low as one before the cut.
        let (mut cuts, mut highest) = (Vec::<(usize, f64)>::new(), points[axis]);
        for (place, &x) in points[axis..].iter().step_by(dimension).enumerate().skip(1) {
            if x > highest {
                cuts.push((place, std::mem::replace(&mut highest, x)));
            }
            while cuts.pop_if(|(_, before)| x <= *before).is_some() {}
        }
        cuts
    };
    (0..dimension).flat_map(along).map(|(place, _)| place).min_by_key(|place| place.abs_diff(count / 2))
}

/// The site of each share.
pub fn sites_of(shares: &[Share], sites: &Sites) -> Sites {
    sites.select(shares.iter().map(|share| share.site))
}

fn by_tile(shares: &[Share], part: impl Fn(usize, &[Share]) -> Vec<f64> + Sync) -> Vec<f64> {
    let blocks = parallel::map(shares.chunks((shares.len() / 16).clamp(SMALLEST_BLOCK, LARGEST_BLOCK)), |block| {
        Vec::from_iter(block.chunk_by(|a, b| a.tile == b.tile).flat_map(|run| part(run[0].tile, run)))
    });
    blocks.concat()
}

/// How far up the rising ramp a coordinate is, and how far up the falling one.
#[inline]
fn heights(&[a, b, c, d]: &Ramps, x: f64) -> [f64; 2] {
    let capped = |t: f64| if t < 1.0 { t } else { 1.0 };
    [capped((x - a) / (b - a)), capped((d - x) / (d - c))]
}

#[inline]
fn bump(ramps: &Ramps, x: f64) -> f64 {
    heights(ramps, x).map(|t| t * t * t * (10.0 + t * (6.0 * t - 15.0))).iter().product()
}

/// The slope of a bump over its value.
fn logarithmic_slope(ramps @ [a, b, c, d]: &Ramps, x: f64) -> f64 {
    let [up, down] = heights(ramps, x).map(|t| 30.0 * (1.0 - t).powi(2) / (t * (10.0 + t * (6.0 * t - 15.0))));
    up / (b - a) - down / (d - c)
}
