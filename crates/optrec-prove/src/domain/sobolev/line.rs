//! Order 1 on a line. Over a gap of length h, ∫|f′|^p ≥ |Δf|^p·h^(1−p), with equality for a straight line. So the
//! graph that joins each site to the next loses nothing.

use crate::domain::Graph;
use crate::graph::{Edge, Star};

pub struct Line {
    sites: Vec<f64>,
    p: f64,
    edges: Vec<Edge>,
}

/// h^(1/p − 1), rounded down by more than the rounding of h and of the exponent can raise it.
fn stiffness(length: f64, p: f64) -> f64 {
    if length == 0.0 { f64::INFINITY } else { length.powf(p.recip() - 1.0) * (1.0 - 2e-13) }
}

impl Line {
    /// The sites must be in rising order.
    pub fn new(sites: &[f64], p: f64) -> Self {
        let edges = sites
            .windows(2)
            .enumerate()
            .map(|(k, gap)| Edge { ends: [k, k + 1], stiffness: stiffness(gap[1] - gap[0], p) });
        Self { sites: sites.to_vec(), p, edges: edges.collect() }
    }
}

impl Graph for Line {
    fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// One star for each gap that the cell reaches into, with each link as long as it can be there.
    fn stars(&self, cell: &[[f64; 2]]) -> Vec<Star> {
        let [low, high] = cell[0];
        let first = self.sites.partition_point(|&x| x <= low);
        let star = |next: usize| {
            let (before, after) = (next.checked_sub(1).map(|k| self.sites[k]), self.sites.get(next).copied());
            let left = before.map(|x| (next - 1, stiffness(high.min(after.unwrap_or(high)) - x, self.p)));
            let right = after.map(|x| (next, stiffness(x - low.max(before.unwrap_or(low)), self.p)));
            Star {
                links: left.into_iter().chain(right).collect(),
                dropped: left.and(right).map(|_| next - 1).into_iter().collect(),
                region: None,
            }
        };
        (first..=self.sites.partition_point(|&x| x < high).max(first)).map(star).collect()
    }
}
