//! Shortest paths inside a polygon. They bend only at reflex corners, and are tangent to the boundary there, so they lie in
//! the reduced visibility graph. Its links and lengths are found as they are needed.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use super::outline::{Corner, Outline};
use super::{Point, distance, turn};
use crate::numeric::rounding::above;

/// The views that are kept at once: those of the rows about a stretch of queries.
const MOST_VIEWS: usize = 20_000;

/// The bends that a shortest path from a point can go to first, each with its distance.
type View = Arc<[(usize, f64)]>;

pub(super) struct Paths {
    bends: Vec<Corner>,
    /// For each bend, those that a path can go on to, and the length of the path to every one.
    links: Vec<OnceLock<View>>,
    lengths: Vec<OnceLock<Vec<f64>>>,
    views: Mutex<HashMap<[u64; 2], View>>,
}

fn is_tangent(bend: &Corner, from: Point) -> bool {
    let (first, second) = (turn(from, bend.at, bend.before), turn(from, bend.at, bend.after));
    first.min(second) >= 0.0 || first.max(second) <= 0.0
}

/// No lock is held during the work, so that a process can fork at any time.
fn kept<T>(cell: &OnceLock<T>, find: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let found = find();
        cell.get_or_init(|| found)
    })
}

impl Paths {
    pub fn new(corners: &[Corner]) -> Self {
        let bends = Vec::from_iter(corners.iter().copied().filter(Corner::is_reflex));
        let (links, lengths) = bends.iter().map(|_| Default::default()).unzip();
        Self { bends, links, lengths, views: Mutex::default() }
    }
}

impl Outline {
    /// An upper bound, close to rounding, on the length of the shortest path between two of its points; and the point that it
    /// heads for from the first. It is infinite between parts that do not join.
    pub fn path(&self, from: Point, to: Point) -> (f64, Point) {
        if self.sees(from, to) {
            return (above(distance(from, to), 3), to);
        }
        let (bends, ends, mut best) = (&self.paths().bends, self.view(to), (f64::INFINITY, to));
        for &(first, start) in self.view(from).iter() {
            if start + distance(bends[first].at, to) < best.0 {
                let lengths = self.lengths(first);
                let length =
                    start + ends.iter().fold(f64::INFINITY, |least, &(last, end)| least.min(lengths[last] + end));
                best = if length < best.0 { (length, bends[first].at) } else { best };
            }
        }
        (above(best.0, bends.len() + 6), best.1)
    }

    fn seen(&self, from: Point, may_leave: impl Fn(Point) -> bool) -> View {
        let bends = self.paths().bends.iter().enumerate();
        let seen = bends.filter(|(_, bend)| is_tangent(bend, from) && may_leave(bend.at) && self.sees(from, bend.at));
        seen.map(|(place, bend)| (place, distance(from, bend.at))).collect()
    }

    fn view(&self, from: Point) -> View {
        let (key, views) = (from.map(f64::to_bits), &self.paths().views);
        views.try_lock().ok().and_then(|views| views.get(&key).cloned()).unwrap_or_else(|| {
            let view = self.seen(from, |_| true);
            if let Ok(mut views) = views.try_lock() {
                if views.len() == MOST_VIEWS {
                    views.clear();
                }
                views.insert(key, view.clone());
            }
            view
        })
    }

    fn lengths(&self, first: usize) -> &[f64] {
        let Paths { bends, links, lengths, .. } = self.paths();
        let links =
            |bend: usize| kept(&links[bend], || self.seen(bends[bend].at, |next| is_tangent(&bends[bend], next)));
        kept::<Vec<_>>(&lengths[first], || {
            crate::memory::claim::<f64>(bends.len());
            shortest_paths(bends.len(), [(first, 0.0)], |bend| links(bend).iter().copied())
                .into_iter()
                .map(|own| own.0)
                .collect::<Vec<_>>()
        })
    }
}

/// By Dijkstra's method, each node's distance from the nearest of some sources, which have a head start, and that source.
pub fn shortest_paths<L: Iterator<Item = (usize, f64)>>(
    count: usize,
    sources: impl IntoIterator<Item = (usize, f64)>,
    links: impl Fn(usize) -> L,
) -> Vec<(f64, usize)> {
    // Lengths are kept as their bits, which order as they do.
    let mut waiting =
        BinaryHeap::from_iter(sources.into_iter().map(|(node, start)| Reverse((start.to_bits(), node, node))));
    let (mut found, mut offered) = (vec![(f64::INFINITY, 0); count], vec![f64::INFINITY; count]);
    while let Some(Reverse((bits, node, source))) = waiting.pop() {
        let length = f64::from_bits(bits);
        if length < found[node].0 {
            found[node] = (length, source);
            for (next, step) in links(node) {
                if length + step < offered[next].min(found[next].0) {
                    offered[next] = length + step;
                    waiting.push(Reverse((offered[next].to_bits(), next, source)));
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_takes_the_shorter_way_round_a_hole_and_winds_between_walls() {
        let frame: Outline = "polygon(0/0 9/0 9/9 0/9)(3/2 6/2 6/8 3/8)".parse().unwrap();
        let (length, first) = frame.path([0.0, 6.0], [9.0, 6.0]);
        assert!((length - 3.0 - 2.0 * 13f64.sqrt()).abs() < 1e-13 && first == [3.0, 8.0]);
        let maze: Outline = "polygon(0/0 1/0 1/4 2/4 2/0 5/0 5/5 4/5 4/1 3/1 3/5 0/5)".parse().unwrap();
        let exact = 2.0 * 17f64.sqrt() + 2.0 + 10f64.sqrt();
        assert!((exact..exact + 1e-13).contains(&maze.path([0.0, 0.0], [5.0, 5.0]).0));
    }
}
