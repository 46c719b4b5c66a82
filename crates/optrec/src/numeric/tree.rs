//! A k-d tree: median splits along the longest side, over one flat array.

use std::collections::BinaryHeap;
use std::ops::Range;

use crate::Sites;

/// A box of consecutive points. Its second child follows the whole subtree of the first, which follows it.
#[derive(Debug)]
pub struct Node {
    pub points: Range<usize>,
    /// The place of the second child; 0 in a leaf.
    pub second: usize,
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
        let mut tree = Self {
            rates: rates.to_vec(),
            order: Vec::new(),
            sites: sites.clone(),
            nodes: Vec::new(),
            boxes: Vec::new(),
        };
        let mut keyed = Vec::from_iter((0..sites.len()).map(|index| (0.0, index)));
        tree.split(&mut keyed, 0, leaf_size);
        tree.order = keyed.into_iter().map(|(_, index)| index).collect();
        tree.sites = sites.select(tree.order.iter().copied());
        tree
    }

    fn split(&mut self, keyed: &mut [(f64, usize)], first: usize, leaf_size: usize) {
        let (node, dimension) = (self.nodes.len(), self.rates.len());
        self.nodes.push(Node { points: first..first + keyed.len(), second: 0 });
        self.boxes.extend(std::iter::repeat_n([f64::INFINITY, f64::NEG_INFINITY], dimension));
        let sides = &mut self.boxes[node * dimension..];
        for &(_, index) in keyed.iter() {
            for ([low, high], &x) in sides.iter_mut().zip(self.sites.get(index)) {
                (*low, *high) = (low.min(x), high.max(x));
            }
        }
        if keyed.len() <= leaf_size {
            return;
        }
        let length = |axis: usize| (sides[axis][1] - sides[axis][0]) * self.rates[axis];
        // Sides that differ only by rounding count as equal, so that a change of units gives the same tree.
        let axis =
            (1..dimension).fold(0, |best, axis| if length(axis) > 1.000_001 * length(best) { axis } else { best });
        keyed.iter_mut().for_each(|(key, index)| *key = self.sites.get(*index)[axis]);
        let half = keyed.len() / 2;
        keyed.select_nth_unstable_by(half, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let (below, beyond) = keyed.split_at_mut(half);
        self.split(below, first, leaf_size);
        self.nodes[node].second = self.nodes.len();
        self.split(beyond, first + half, leaf_size);
    }

    /// The nodes, with the root first.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The index of each site, in the order in which nodes count their points.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// The sites in that order.
    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    /// The indices of the sites in each leaf.
    pub fn leaves(&self) -> impl Iterator<Item = &[usize]> {
        self.nodes.iter().filter(|node| node.second == 0).map(|node| &self.order[node.points.clone()])
    }

    /// The squared distance from a node's box to the box with these corners.
    #[inline(always)]
    pub fn gap(&self, node: usize, lows: &[f64], highs: &[f64]) -> f64 {
        let mut square = 0.0;
        for (([start, end], rate), (low, high)) in
            self.boxes[node * lows.len()..].iter().zip(&self.rates).zip(lows.iter().zip(highs))
        {
            let offset = outside(start - high, low - end) * rate;
            square += offset * offset;
        }
        square
    }

    /// The indices of the `count` sites nearest to `site`, nearest first.
    pub fn nearest(&self, site: &[f64], count: usize) -> Vec<usize> {
        let mut found = BinaryHeap::with_capacity(count + 1);
        self.visit(0, site, count, &mut found);
        found.into_sorted_vec().into_iter().map(|(_, index)| index).collect()
    }

    /// Gives `take` the index of each site within a distance of `site`, from the nearer boxes first.
    pub fn within(&self, site: &[f64], distance: f64, take: &mut impl FnMut(usize)) {
        let mut waiting = vec![(0.0, 0)];
        while let Some((_, node)) = waiting.pop() {
            let Node { points, second } = &self.nodes[node];
            if *second == 0 {
                points
                    .clone()
                    .filter(|&point| self.square(point, site) <= distance * distance)
                    .for_each(|point| take(self.order[point]));
            } else {
                let [a, b] = [node + 1, *second].map(|child| (self.gap(child, site, site), child));
                waiting.extend(
                    if a.0 < b.0 { [b, a] } else { [a, b] }.into_iter().filter(|child| child.0 <= distance * distance),
                );
            }
        }
    }

    fn square(&self, point: usize, site: &[f64]) -> f64 {
        self.sites.get(point).iter().zip(site).zip(&self.rates).map(|((a, b), rate)| ((a - b) * rate).powi(2)).sum()
    }

    /// Squared distances are kept as their bits, which order as they do.
    fn visit(&self, node: usize, site: &[f64], count: usize, found: &mut BinaryHeap<(u64, usize)>) {
        let Node { points, second } = &self.nodes[node];
        if *second == 0 {
            for point in points.clone() {
                let entry = (self.square(point, site).to_bits(), self.order[point]);
                if found.len() < count {
                    found.push(entry);
                } else if let Some(mut worst) = found.peek_mut().filter(|worst| entry < **worst) {
                    *worst = entry;
                }
            }
            return;
        }
        let [a, b] = [node + 1, *second].map(|child| (self.gap(child, site, site).to_bits(), child));
        for (distance, child) in [a.min(b), a.max(b)] {
            if found.len() < count || found.peek().is_some_and(|worst| distance <= worst.0) {
                self.visit(child, site, count, found);
            }
        }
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
