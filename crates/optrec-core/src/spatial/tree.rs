//! A k-d tree (Friedman, Bentley and Finkel, 1977): median splits along the longest side, over one flat array.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::data::Sites;
use crate::numeric::norms::square_distance;
use crate::numeric::parallel;
use crate::numeric::statistics::extent;

/// Halves with this many sites are split on threads of their own. Smaller ones would not repay copying their nodes.
const WORTH_A_THREAD: usize = 4096;

/// A box of consecutive points. Its second child follows the whole subtree of the first, which follows it.
#[derive(Debug)]
pub struct Node {
    pub points: Range<usize>,
    /// The place of the second child; 0 in a leaf.
    pub second: usize,
    /// The first child's points lie at or below `cut` along `axis`, and the second's at or above it.
    pub axis: usize,
    pub cut: f64,
}

/// Sites in nested boxes, with distances measured after multiplying each axis by its rate.
#[derive(Debug)]
pub struct Tree {
    rates: Vec<f64>,
    order: Vec<usize>,
    sites: Sites,
    nodes: Vec<Node>,
    boxes: Vec<[f64; 2]>,
}

impl Tree {
    /// No leaf holds more than `leaf_size` sites.
    pub fn new(sites: &Sites, rates: &[f64], leaf_size: usize) -> Self {
        let mut nodes = Vec::with_capacity(4 * sites.len() / leaf_size.max(1));
        let (order, sites) = if sites.dimension() == 1 && sites.rises() {
            halve(sites.coordinates(), 0..sites.len(), leaf_size, &mut nodes);
            (Vec::from_iter(0..sites.len()), sites.clone())
        } else {
            let mut keyed = parallel::fill(sites.len(), |index| (0.0, index));
            Splitter { sites, rates, leaf_size }.split(&mut keyed, 0, &mut sites.extent(), &mut nodes);
            let order = Vec::from_iter(keyed.into_iter().map(|(_, index)| index));
            let sites = sites.select(order.iter().copied());
            (order, sites)
        };
        let mut tree = Self { rates: rates.to_vec(), sites, order, nodes, boxes: Vec::new() };
        tree.fit_boxes();
        tree
    }

    fn fit_boxes(&mut self) {
        let dimension = self.rates.len();
        self.boxes = vec![[f64::INFINITY, f64::NEG_INFINITY]; self.nodes.len() * dimension];
        for (node, Node { points, second, .. }) in self.nodes.iter().enumerate().rev() {
            for axis in 0..dimension {
                self.boxes[node * dimension + axis] = match second {
                    0 => extent(points.clone().map(|point| self.sites.get(point)[axis])),
                    _ => {
                        let [a, b] = [node + 1, *second].map(|child| self.boxes[child * dimension + axis]);
                        [a[0].min(b[0]), a[1].max(b[1])]
                    }
                };
            }
        }
    }

    /// The leaf that a site would fall in.
    #[inline]
    pub fn leaf_of(&self, site: &[f64]) -> usize {
        let mut node = 0;
        while let Node { second: second @ 1.., axis, cut, .. } = self.nodes[node] {
            node = std::hint::select_unpredictable(site[axis] < cut, node + 1, second);
        }
        node
    }

    /// The sides of a node's box.
    #[inline(always)]
    pub fn sides(&self, node: usize) -> &[[f64; 2]] {
        &self.boxes[node * self.rates.len()..][..self.rates.len()]
    }

    /// The nodes, with the root first.
    #[inline]
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The index of each site, in the order in which nodes count their points.
    #[inline]
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// The sites in that order.
    #[inline]
    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    /// For each node, the sum of a number for each of its sites.
    pub fn totals(&self, number: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut totals = vec![0.0; self.nodes.len()];
        for (node, Node { points, second, .. }) in self.nodes.iter().enumerate().rev() {
            totals[node] = match second {
                0 => self.order[points.clone()].iter().map(|&site| number(site)).sum(),
                _ => totals[node + 1] + totals[*second],
            };
        }
        totals
    }

    /// The indices of the sites in each leaf.
    pub fn leaves(&self) -> impl Iterator<Item = &[usize]> {
        self.nodes.iter().filter(|node| node.second == 0).map(|node| &self.order[node.points.clone()])
    }

    /// The squared distance from a node's box to a site.
    #[inline]
    pub fn gap(&self, node: usize, site: &[f64]) -> f64 {
        let sides = self.sides(node).iter().zip(&self.rates).zip(site);
        sides.map(|(([low, high], rate), x)| (outside(low - x, x - high) * rate).powi(2)).sum()
    }

    /// The indices of the `count` sites nearest to `site`, nearest first.
    pub fn nearest(&self, site: &[f64], count: usize) -> Vec<usize> {
        let mut found = Found { count, list: Vec::with_capacity(2 * count.min(self.order.len()) + 64), most: None };
        if count > 0 {
            self.visit(0, site, &mut found);
            found.cut();
        }
        found.list.sort_unstable();
        found.list.iter().map(|&entry| entry as u64 as usize).collect()
    }

    /// The places in [`Tree::sites`] of at least `count` sites, or of all: those of the nearest leaves, the nearest first.
    pub fn about(&self, site: &[f64], count: usize) -> Vec<usize> {
        let (mut waiting, mut found) =
            (BinaryHeap::from([Reverse((0, 0))]), Vec::with_capacity(count.min(self.order.len()) + 64));
        while let Some(Reverse((_, node))) = waiting.pop().filter(|_| found.len() < count) {
            match &self.nodes[node] {
                Node { points, second: 0, .. } => found.extend(points.clone()),
                Node { second, .. } => {
                    waiting.extend([node + 1, *second].map(|child| Reverse((self.gap(child, site).to_bits(), child))))
                }
            }
        }
        found
    }

    /// Gives `take` the index of each site within a distance of `site`, from the nearer boxes first.
    pub fn within(&self, site: &[f64], distance: f64, take: &mut impl FnMut(usize)) {
        let (mut waiting, most) = (vec![(0.0, 0)], distance * distance);
        while let Some((_, node)) = waiting.pop() {
            let Node { points, second, .. } = &self.nodes[node];
            if *second == 0 {
                let near = points.clone().filter(|&point| self.square(point, site) <= most);
                near.for_each(|point| take(self.order[point]));
            } else {
                let [a, b] = [node + 1, *second].map(|child| (self.gap(child, site), child));
                waiting.extend(if a.0 < b.0 { [b, a] } else { [a, b] }.into_iter().filter(|child| child.0 <= most));
            }
        }
    }

    #[inline]
    fn square(&self, point: usize, site: &[f64]) -> f64 {
        square_distance(self.sites.get(point), site, &self.rates)
    }

    fn visit(&self, node: usize, site: &[f64], found: &mut Found) {
        let Node { points, second, .. } = &self.nodes[node];
        if *second == 0 {
            let (mut end, most) = (found.list.len(), found.most.unwrap_or(u64::MAX));
            found.list.resize(end + points.len(), 0);
            for point in points.clone() {
                let square = self.square(point, site).to_bits();
                found.list[end] = u128::from(square) << 64 | self.order[point] as u128;
                end += usize::from(square <= most);
            }
            found.list.truncate(end);
            if end >= found.count + found.most.map_or(0, |_| found.count / 2) {
                found.cut();
            }
            return;
        }
        let [a, b] = [node + 1, *second].map(|child| (self.gap(child, site).to_bits(), child));
        for (distance, child) in [a.min(b), a.max(b)] {
            if found.most.is_none_or(|most| distance <= most) {
                self.visit(child, site, found);
            }
        }
    }
}

/// The candidates for the nearest sites, each as the bits of its squared distance, which order as that does, and then its index.
/// They are cut down now and then, which mispredicts fewer branches than a heap.
struct Found {
    count: usize,
    list: Vec<u128>,
    /// The square of the furthest after the last cut.
    most: Option<u64>,
}

impl Found {
    fn cut(&mut self) {
        if self.list.len() >= self.count {
            self.most = Some((*self.list.select_nth_unstable(self.count - 1).1 >> 64) as u64);
            self.list.truncate(self.count);
        }
    }
}

/// Adds the nodes of points that are in order on a line.
fn halve(line: &[f64], points: Range<usize>, leaf_size: usize, nodes: &mut Vec<Node>) {
    let (node, middle) = (nodes.len(), points.start + points.len() / 2);
    nodes.push(Node { points: points.clone(), second: 0, axis: 0, cut: 0.0 });
    if points.len() > leaf_size {
        halve(line, points.start..middle, leaf_size, nodes);
        (nodes[node].second, nodes[node].cut) = (nodes.len(), line[middle]);
        halve(line, middle..points.end, leaf_size, nodes);
    }
}

struct Splitter<'a> {
    sites: &'a Sites,
    rates: &'a [f64],
    leaf_size: usize,
}

impl Splitter<'_> {
    /// `sides` is the box that the splits so far have left, which is cheaper to know than the tightest one.
    fn split(&self, keyed: &mut [(f64, usize)], first: usize, sides: &mut [[f64; 2]], nodes: &mut Vec<Node>) {
        let node = nodes.len();
        nodes.push(Node { points: first..first + keyed.len(), second: 0, axis: 0, cut: 0.0 });
        if keyed.len() <= self.leaf_size {
            return;
        }
        let saved = sides.to_vec();
        let axis = loop {
            let length = |axis: usize| (sides[axis][1] - sides[axis][0]) * self.rates[axis];
            // Sides that differ only by rounding count as equal, so that a change of units gives the same tree.
            let axis = (1..sides.len())
                .fold(0, |best, axis| if length(axis) > 1.000_001 * length(best) { axis } else { best });
            let (mut low, mut high, [start, end]) = (f64::INFINITY, f64::NEG_INFINITY, sides[axis]);
            for (key, index) in keyed.iter_mut() {
                *key = self.sites.coordinates()[*index * sides.len() + axis];
                (low, high) = (if *key < low { *key } else { low }, if *key > high { *key } else { high });
            }
            sides[axis] = [low, high];
            if high - low >= 0.5 * (end - start) {
                break axis;
            }
        };
        let half = keyed.len() / 2;
        keyed.select_nth_unstable_by(half, |a, b| a.0.total_cmp(&b.0));
        let ([low, high], cut, (below, beyond)) = (sides[axis], keyed[half].0, keyed.split_at_mut(half));
        (nodes[node].axis, nodes[node].cut) = (axis, cut);
        if half >= WORTH_A_THREAD {
            let halves = [(below, first, [low, cut]), (beyond, first + half, [cut, high])];
            let parts = parallel::map(halves, |(keyed, first, side)| {
                let (mut sides, mut nodes) = (sides.to_vec(), Vec::new());
                sides[axis] = side;
                self.split(keyed, first, &mut sides, &mut nodes);
                nodes
            });
            for mut part in parts {
                nodes[node].second = nodes.len();
                part.iter_mut().filter(|inner| inner.second > 0).for_each(|inner| inner.second += nodes.len());
                nodes.append(&mut part);
            }
        } else {
            sides[axis] = [low, cut];
            self.split(below, first, sides, nodes);
            (nodes[node].second, sides[axis]) = (nodes.len(), [cut, high]);
            self.split(beyond, first + half, sides, nodes);
        }
        sides.copy_from_slice(&saved);
    }
}

/// The larger of two signed offsets, or 0 if neither is positive. Unlike `f64::max`, this is one instruction each.
#[inline(always)]
pub fn outside(a: f64, b: f64) -> f64 {
    let larger = if a > b { a } else { b };
    if larger > 0.0 { larger } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::random;

    #[test]
    fn neighbours_are_those_of_a_full_search() {
        let mut rng = random::stream(0, "tree");
        let sites = Sites::from_flat(3, (0..1500).map(|_| f64::from(rng.random_range(0..12))).collect());
        let rates = [1.0, 0.25, 2.0];
        let tree = Tree::new(&sites, &rates, 8);
        for query in sites.iter().take(30) {
            let distance = |i: usize| (0..3).map(|a| ((sites.get(i)[a] - query[a]) * rates[a]).powi(2)).sum::<f64>();
            let mut all = Vec::from_iter(0..sites.len());
            all.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
            assert_eq!(tree.nearest(query, 20), all[..20]);
        }
        assert_eq!(tree.leaves().map(<[usize]>::len).sum::<usize>(), 500);
    }
}
