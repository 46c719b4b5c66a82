//! Unwraps a target that has a period: each value is moved by whole periods, so that neighbours agree.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::tree::Tree;
use crate::data::Sites;
use crate::data::cycle::{nearest, point, value};
use crate::numeric::norms::spread;
use crate::numeric::parallel;
use crate::numeric::statistics::mean;

/// The rows whose mean direction stands for each one, so that no single row turns those beyond it. More resist more noise,
/// and follow slower turning only.
const NEIGHBOURS: usize = 7;

fn direction(period: f64, values: impl Iterator<Item = f64>) -> f64 {
    value(period, &values.map(|own| point(period, own)).fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]))
}

/// The values, cut opposite their mean direction or followed from row to row, whichever leaves neighbours nearer.
pub fn unwrapped(period: f64, sites: &Sites, values: &[f64]) -> Vec<f64> {
    let middle = direction(period, values.iter().copied());
    let cut = Vec::from_iter(values.iter().map(|&value| nearest(period, value, middle)));
    let standard = standardised(sites);
    let tree = Tree::new(&standard, &vec![1.0; sites.dimension()], 16);
    let near = parallel::map_indices(values.len(), 256, |row| tree.nearest(standard.get(row), NEIGHBOURS));
    let guides = Vec::from_iter(near.iter().map(|near| direction(period, near.iter().map(|&row| values[row]))));
    let guides = followed(period, &standard, &near, guides, middle);
    let followed = Vec::from_iter(values.iter().zip(guides).map(|(&value, guide)| nearest(period, value, guide)));
    let roughness = |values: &[f64]| {
        let pairs = near.iter().zip(values);
        pairs.flat_map(|(near, own)| near.iter().map(move |&row| (values[row] - own).powi(2))).sum::<f64>()
    };
    if roughness(&followed) < roughness(&cut) { followed } else { cut }
}

/// Sites with a spread of 1 along each axis.
fn standardised(sites: &Sites) -> Sites {
    let scale = |axis: usize| [mean(sites.axis(axis)), spread(sites.axis(axis))];
    let scales = Vec::from_iter((0..sites.dimension()).map(scale));
    let scaled = sites.iter().flat_map(|site| site.iter().zip(&scales).map(|(x, [mean, spread])| (x - mean) / spread));
    Sites::from_flat(sites.dimension(), scaled.map(|x| if x.is_finite() { x } else { 0.0 }).collect())
}

/// Moves each guide near to its parent in a least spanning tree, by Prim's method. Beside its neighbours, each row is
/// joined to the next along the first input, which bridges the gaps between clusters.
fn followed(period: f64, sites: &Sites, near: &[Vec<usize>], mut guides: Vec<f64>, start: f64) -> Vec<f64> {
    let (mut order, mut links) = (Vec::from_iter(0..sites.len()), near.to_vec());
    order.sort_by(|&a, &b| sites.get(a)[0].total_cmp(&sites.get(b)[0]));
    near.iter().enumerate().for_each(|(row, near)| near.iter().for_each(|&other| links[other].push(row)));
    for pair in order.windows(2) {
        links[pair[0]].push(pair[1]);
        links[pair[1]].push(pair[0]);
    }
    let mut waiting = BinaryHeap::from_iter(order.first().map(|&row| Reverse((0, row, None::<usize>))));
    let mut is_done = vec![false; sites.len()];
    while let Some(Reverse((_, row, parent))) = waiting.pop() {
        if !std::mem::replace(&mut is_done[row], true) {
            guides[row] = nearest(period, guides[row], parent.map_or(start, |parent| guides[parent]));
            let square =
                |other: usize| sites.get(row).iter().zip(sites.get(other)).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
            let open = links[row].iter().filter(|&&other| !is_done[other]);
            waiting.extend(open.map(|&other| Reverse((square(other).to_bits(), other, Some(row)))));
        }
    }
    guides
}
