//! Search neighbourhoods for local kriging and local proofs.
//!
//! Where the nearest sites lie all around, they screen off the rest. Beside a gap, a survey line or an edge they do
//! not, and sites from further off join them: one for each node of a k-d tree, with nodes that grow with their
//! distance.

use std::collections::BinaryHeap;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::tree::{Node, Tree, outside};
use crate::data::Sites;
use crate::numeric::statistics::{distinct, extent};

/// The most sites in a leaf. Larger leaves make a shallower tree and longer scans. A search keeps a bit for each in 32.
const LEAF: usize = 12;
/// Measured: so many sites from further off say nearly all that the others would.
const DISTANT: usize = 48;

/// Sites in a tree, with distances measured after multiplying each axis by its rate. On a line they must be in order.
pub struct Neighbourhoods {
    pub tree: Tree,
    pub rates: Vec<f64>,
    sites: Sites,
}

/// A box about a site or another box, whose sites are not wanted.
#[derive(Clone, Copy)]
pub struct Hole<'a> {
    pub sides: &'a [[f64; 2]],
    /// How far it reaches beyond what it lies about.
    pub margin: f64,
}

impl Neighbourhoods {
    pub fn new(sites: &Sites, rates: Vec<f64>) -> Self {
        Self { tree: Tree::new(sites, &rates, LEAF), rates, sites: sites.clone() }
    }

    /// Whether these rates are nearly in proportion to those that it has.
    pub fn suits(&self, rates: &[f64]) -> bool {
        let [least, most] = extent(rates.iter().zip(&self.rates).map(|(new, old)| new / old));
        most <= 1.5 * least
    }

    /// A box, grown by a distance on every side.
    pub fn grown(&self, sides: &[[f64; 2]], margin: f64) -> Vec<[f64; 2]> {
        sides.iter().zip(&self.rates).map(|([low, high], rate)| [low - margin / rate, high + margin / rate]).collect()
    }

    /// The length of each side of a box.
    pub fn lengths<'a>(&'a self, sides: &'a [[f64; 2]]) -> impl Iterator<Item = f64> + 'a {
        sides.iter().zip(&self.rates).map(|([low, high], rate)| (high - low) * rate)
    }

    /// How many sites lie in a closed box of up to three dimensions.
    pub fn count(&self, sides: &[[f64; 2]]) -> usize {
        let mut count = 0;
        self.visit(sides, &mut |points, held| count += held.map_or(points.len(), |held| held.count_ones() as usize));
        count
    }

    /// The sites in such a box.
    pub fn inside(&self, sides: &[[f64; 2]]) -> Vec<usize> {
        let (mut found, order) = (Vec::with_capacity(256), self.tree.order());
        self.visit(sides, &mut |points, held| match held {
            None => found.extend_from_slice(&order[points]),
            Some(mut held) => {
                while held != 0 {
                    found.push(order[points.start + held.trailing_zeros() as usize]);
                    held &= held - 1;
                }
            }
        });
        found
    }

    /// Gives `take` the points of each node that meets a box, with a bit for each one inside, unless all are.
    fn visit(&self, sides: &[[f64; 2]], take: &mut impl FnMut(Range<usize>, Option<u32>)) {
        match *sides {
            [x] => self.visit_from(0, &[x], take),
            [x, y] => self.visit_from(0, &[x, y], take),
            [x, y, z] => self.visit_from(0, &[x, y, z], take),
            _ => unreachable!("only cubes are searched"),
        }
    }

    fn visit_from<const D: usize>(
        &self,
        node: usize,
        sides: &[[f64; 2]; D],
        take: &mut impl FnMut(Range<usize>, Option<u32>),
    ) {
        let Node { points, second, axis, cut } = &self.tree.nodes()[node];
        if encloses(sides, &self.tree.sides(node)[..D]) {
            take(points.clone(), None);
        } else if *second == 0 {
            let sites = self.tree.sites().coordinates().as_chunks::<D>().0[points.clone()].iter();
            take(points.clone(), Some(sites.rfold(0, |held, site| 2 * held + u32::from(holds(sides, site)))));
        } else {
            if sides[*axis][0] <= *cut {
                self.visit_from(node + 1, sides, take);
            }
            if sides[*axis][1] >= *cut {
                self.visit_from(*second, sides, take);
            }
        }
    }

    /// The `count` sites nearest to a site, and distant ones too unless those lie all around it.
    pub fn around(&self, site: &[f64], count: usize) -> Vec<usize> {
        let found = self.tree.nearest(site, count);
        let orthant =
            |&i: &usize| self.sites.get(i).iter().zip(site).fold(0, |bits, (a, b)| 2 * bits + u32::from(a > b));
        let is_surrounded = site.len() <= 3
            && found.iter().fold(0_u32, |seen, i| seen | 1 << orthant(i)).count_ones() == 1 << site.len();
        if is_surrounded { found } else { self.with_distant(site, found) }
    }

    /// Some sites near a site, and distant ones.
    pub fn with_distant(&self, site: &[f64], mut near: Vec<usize>) -> Vec<usize> {
        let point = Vec::from_iter(site.iter().map(|&x| [x; 2]));
        let budget = near.len().max(self.distant());
        near.extend(self.beyond(&point, Hole { sides: &point, margin: 0.0 }, budget));
        distinct(near)
    }

    /// How many sites from further off join a neighbourhood. On a line the nearest screen off the rest.
    #[inline]
    pub fn distant(&self) -> usize {
        if self.rates.len() == 1 { 0 } else { DISTANT }
    }

    /// About `budget` sites outside a hole that stand for all of those, as seen from a box within it.
    pub fn beyond(&self, core: &[[f64; 2]], hole: Hole, budget: usize) -> Vec<usize> {
        if let [[low, high]] = *hole.sides {
            // On a line the nearest on either side hide the rest.
            let line = self.sites.coordinates();
            let (start, end) = (line.partition_point(|&x| x < low), line.partition_point(|&x| x <= high));
            return (start.saturating_sub(budget / 2)..start).chain(end..line.len().min(end + budget / 2)).collect();
        }
        let (nodes, mut found, mut waiting) = (self.tree.nodes(), Vec::new(), BinaryHeap::new());
        let is_wanted = |&node: &usize| !encloses(hole.sides, self.tree.sides(node));
        let square_gap = |node: usize| self.square_gap(core, self.tree.sides(node).iter().copied());
        let points =
            |leaf: usize| nodes[leaf].points.clone().filter(|&point| !holds(hole.sides, self.tree.sites().get(point)));
        // The next node to open is the largest, for its distance to the power 5/4.
        let urgency = |node: usize| {
            let gap = square_gap(node).max(hole.margin.powi(2));
            let size: f64 = self.lengths(self.tree.sides(node)).map(|length| length * length).sum();
            ((size / (gap * gap.sqrt().sqrt() + f64::MIN_POSITIVE)).to_bits(), node)
        };
        waiting.push(urgency(0));
        while found.len() + waiting.len() < budget
            && let Some((_, node)) = waiting.pop()
        {
            match nodes[node].second {
                0 => found.extend(points(node)),
                second => waiting.extend([node + 1, second].into_iter().filter(is_wanted).map(urgency)),
            }
        }
        let middle = Vec::from_iter(core.iter().map(|[low, high]| low.midpoint(*high)));
        // The nodes go down a level at a time, so that they all wait for memory together.
        let mut leaves =
            Vec::from_iter(waiting.into_iter().map(|(_, node)| (node, meets(hole.sides, self.tree.sides(node)))));
        while leaves.iter().any(|&(node, _)| nodes[node].second > 0) {
            for (node, meets_hole) in &mut leaves {
                if let Node { second: second @ 1.., axis, cut, .. } = nodes[*node] {
                    let [near, far] =
                        select_unpredictable(middle[axis] < cut, [*node + 1, second], [second, *node + 1]);
                    *node = if !*meets_hole || is_wanted(&near) { near } else { far };
                }
            }
        }
        found.extend(leaves.into_iter().filter_map(|(leaf, _)| match core.len() {
            2 => self.nearest_outside::<2>(leaf, core, hole),
            3 => self.nearest_outside::<3>(leaf, core, hole),
            _ => self.nearest_outside::<0>(leaf, core, hole),
        }));
        found.into_iter().map(|point| self.tree.order()[point]).collect()
    }

    /// The point of a leaf that is nearest to a box, among those outside a hole. `D` is the dimension, or 0 for any.
    fn nearest_outside<const D: usize>(&self, leaf: usize, core: &[[f64; 2]], hole: Hole) -> Option<usize> {
        let dimension = if D == 0 { core.len() } else { D };
        let (core, hole, mut best) = (&core[..dimension], &hole.sides[..dimension], (u64::MAX, 0));
        for point in self.tree.nodes()[leaf].points.clone() {
            let site = &self.tree.sites().coordinates()[point * dimension..][..dimension];
            let gap = self.square_gap(core, site.iter().map(|&x| [x; 2])).to_bits();
            best = select_unpredictable(!holds(hole, site) & (gap < best.0), (gap, point), best);
        }
        (best.0 < u64::MAX).then_some(best.1)
    }

    #[inline]
    fn square_gap(&self, sides: &[[f64; 2]], others: impl Iterator<Item = [f64; 2]>) -> f64 {
        let pairs = sides.iter().zip(others).zip(&self.rates);
        pairs.map(|((a, b), rate)| (outside(a[0] - b[1], b[0] - a[1]) * rate).powi(2)).sum()
    }
}

fn meets(one: &[[f64; 2]], other: &[[f64; 2]]) -> bool {
    one.iter().zip(other).fold(true, |all, (one, other)| all & (one[0] <= other[1]) & (other[0] <= one[1]))
}

/// Whether one closed box holds another.
#[inline]
pub fn encloses(outer: &[[f64; 2]], inner: &[[f64; 2]]) -> bool {
    outer.iter().zip(inner).fold(true, |all, (outer, inner)| all & (outer[0] <= inner[0]) & (inner[1] <= outer[1]))
}

/// Whether a site lies in a closed box.
#[inline]
pub fn holds(sides: &[[f64; 2]], site: &[f64]) -> bool {
    sides.iter().zip(site).fold(true, |all, (&[low, high], &x)| all & (low <= x) & (x <= high))
}
