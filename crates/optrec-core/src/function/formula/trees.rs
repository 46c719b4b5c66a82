//! A sum of regression trees.
//!
//! A cut lies between two neighbouring values of the data. A site between them takes a share of both sides, so the sum is
//! continuous, and on a lattice it is the multilinear interpolant of its values at the nodes.

use std::sync::Arc;

use crate::data::{Array, Sites};
use crate::numeric::parallel;

/// Sites that go through each tree in turn: enough to repay bringing it into the cache.
const BLOCK: usize = 256;
/// Sites that descend in step, so that none waits for another's loads.
const TOGETHER: usize = 8;
/// The deepest tree, which limits the recursion that a file can ask for.
pub const MOST_DEPTH: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub struct Trees {
    /// For each cut: its axis, the greatest value below it, and the least above it.
    pub cuts: Array,
    /// The nodes of each tree in preorder: the place of its cut, or −1 for a leaf.
    pub nodes: Array,
    /// The value of each leaf.
    pub leaves: Array,
    pub linked: Arc<[Tree]>,
}

#[derive(Debug, PartialEq)]
pub struct Tree {
    pub nodes: Vec<Node>,
    depth: usize,
}

/// A leaf has its value as both ends, and is its own children.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Node {
    pub ends: [f64; 2],
    pub axis: u32,
    pub children: [u32; 2],
    /// The place of its cut, or of its value.
    pub place: u32,
}

impl Trees {
    /// None unless the lists make whole trees on so many axes.
    pub fn new(cuts: Array, nodes: Array, leaves: Array, dimension: usize) -> Option<Self> {
        let (mut rest, mut values, mut linked) = (nodes.iter(), leaves.iter().enumerate(), Vec::new());
        while rest.len() > 0 {
            let (mut tree, mut waiting) = (Tree { nodes: Vec::new(), depth: 0 }, vec![(None::<usize>, 0)]);
            while let Some((parent, depth)) = waiting.pop() {
                let (own, &code) = (tree.nodes.len() as u32, rest.next().filter(|_| depth <= MOST_DEPTH)?);
                parent.into_iter().for_each(|parent| tree.nodes[parent].children[1] = own);
                tree.depth = tree.depth.max(depth);
                tree.nodes.push(if code < 0.0 {
                    let (place, &value) = values.next()?;
                    Node { ends: [value; 2], axis: 0, children: [own; 2], place: place as u32 }
                } else {
                    let &[axis, low, high] = cuts.as_chunks().0.get(code as usize)?;
                    ((axis as usize) < dimension && low < high).then_some(())?;
                    waiting.extend([(Some(own as usize), depth + 1), (None, depth + 1)]);
                    Node { ends: [low, high], axis: axis as u32, children: [own + 1; 2], place: code as u32 }
                });
            }
            linked.push(tree);
        }
        (values.len() == 0).then(|| linked.into()).map(|linked| Self { cuts, nodes, leaves, linked })
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        let blocks = parallel::map(parallel::ranges(sites.len(), BLOCK), |rows| {
            let mut sums = vec![0.0; rows.len().next_multiple_of(TOGETHER)];
            for tree in self.linked.iter() {
                for (first, sums) in rows.clone().step_by(TOGETHER).zip(sums.as_chunks_mut().0) {
                    tree.add(std::array::from_fn(|lane| sites.get((first + lane).min(rows.end - 1))), sums);
                }
            }
            sums.truncate(rows.len());
            sums
        });
        blocks.concat()
    }
}

impl Tree {
    fn add(&self, sites: [&[f64]; TOGETHER], sums: &mut [f64; TOGETHER]) {
        let (mut places, mut is_between) = ([0; TOGETHER], [false; TOGETHER]);
        for _ in 0..self.depth {
            for lane in 0..TOGETHER {
                let Node { ends: [low, high], axis, children, .. } = &self.nodes[places[lane] as usize];
                let x = sites[lane][*axis as usize];
                places[lane] = children[usize::from(x > *low)];
                is_between[lane] |= (x > *low) & (x < *high);
            }
        }
        for lane in 0..TOGETHER {
            sums[lane] +=
                if is_between[lane] { self.value(0, sites[lane]) } else { self.nodes[places[lane] as usize].ends[0] };
        }
    }

    fn value(&self, place: u32, site: &[f64]) -> f64 {
        let Node { ends: [low, high], axis, children: [left, right], .. } = self.nodes[place as usize];
        match site[axis as usize] {
            _ if left == place => low,
            x if x <= low => self.value(left, site),
            x if x >= high => self.value(right, site),
            x => ((high - x) * self.value(left, site) + (x - low) * self.value(right, site)) / (high - low),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_is_multilinear_between_the_sides_of_its_cuts() {
        let new = |nodes: &[f64]| {
            let cuts = vec![0.0, 0.0, 1.0, 1.0, 2.0, 4.0].into();
            Trees::new(cuts, nodes.to_vec().into(), vec![0.0, 0.0, 8.0, 1.0].into(), 2)
        };
        let sites = [[-1.0, 9.0], [1.0, 2.0], [3.0, 4.0], [0.25, 3.0]];
        let values = new(&[0.0, -1.0, 1.0, -1.0, -1.0, -1.0]).unwrap().values(&sites[..].try_into().unwrap());
        assert_eq!(values, [1.0, 1.0, 9.0, 2.0]);
        assert!(new(&[0.0, -1.0, 2.0, -1.0, -1.0, -1.0]).is_none() && new(&[-1.0, -1.0, -1.0, 0.0, -1.0]).is_none());
    }
}
