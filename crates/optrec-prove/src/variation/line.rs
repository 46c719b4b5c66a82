//! Closed forms on a line.
//!
//! The broken line through exact data has the least norm. If its slope changes by V in all, and its first and last slopes
//! sum to u, that norm is max(V, (V + |u|)/2): kinks that face either way give it a trend free of charge, up to a point.
//! A query can take the value y exactly if the broken line through that point too is within the radius.
//! Within levels, a taut string takes its place.

use optrec_core::numeric::rounding::{Enclosure, UNIT, above};
use optrec_core::numeric::search::minimise;

use super::{Neurons, Scale};
use crate::evidence::Evidence;

/// A row makes no kink for a miss under `LEAST_MISS` of the tolerance of the data, unless that changes a slope by more
/// than `LEAST_KINK` of a typical one. The rounding of the values would otherwise make a kink at every row.
const LEAST_MISS: f64 = 0.02;
const LEAST_KINK: f64 = 1e-5;

pub struct Line {
    points: Vec<[f64; 2]>,
    slopes: Vec<Enclosure>,
    /// Lower bounds on how much the slope changes before each piece, and after it.
    before: Vec<f64>,
    after: Vec<f64>,
}

fn slope([x0, y0]: [f64; 2], [x1, y1]: [f64; 2]) -> Enclosure {
    let run = Enclosure::exact(x1) - Enclosure::exact(x0);
    let inverse = Enclosure { low: run.high.recip().next_down(), high: run.low.max(1e-320).recip().next_up() };
    (Enclosure::exact(y1) - Enclosure::exact(y0)) * inverse
}

/// A lower bound on `sum` plus the size of any number in `term`.
fn plus_size(sum: f64, term: Enclosure) -> f64 {
    (sum + term.low.max(-term.high).max(0.0)).next_down().max(0.0)
}

fn norm(change: f64, first: Enclosure, last: Enclosure) -> f64 {
    change.max((plus_size(change, first + last) / 2.0).next_down())
}

impl Line {
    /// None unless the data are exact and have one input.
    pub fn new(data: &Evidence) -> Option<Self> {
        if data.sites.dimension() > 1 || !data.is_exact() {
            return None;
        }
        let points = Vec::from_iter(data.sites.axis(0).zip(data.values.iter()).map(|(x, &y)| [x, y]));
        let slopes = Vec::from_iter(points.windows(2).map(|pair| slope(pair[0], pair[1])));
        let (mut before, mut after) = (vec![0.0; slopes.len()], vec![0.0; slopes.len()]);
        for (k, back) in (1..slopes.len()).zip((1..slopes.len()).rev()) {
            before[k] = plus_size(before[k - 1], slopes[k] - slopes[k - 1]);
            after[back - 1] = plus_size(after[back], slopes[back] - slopes[back - 1]);
        }
        Some(Self { points, slopes, before, after })
    }

    /// A lower bound on the least norm, within rounding of it.
    pub fn least_norm(&self) -> f64 {
        self.slopes.last().map_or(0.0, |&last| norm(self.after[0], self.slopes[0], last))
    }

    /// Whether some function within the radius is proved to pass through the data and one more point. The slopes behind
    /// a norm are each known to a few roundings of it.
    pub fn reaches(&self, point: [f64; 2], radius: f64) -> bool {
        let place = self.points.partition_point(|other| other[0] < point[0]);
        self.points.get(place).is_none_or(|next| next[0] > point[0])
            && above(self.norm_with(place, point), 32 * self.points.len()) <= radius
    }

    /// The least norm with one more point, which has `place` others to its left.
    fn norm_with(&self, place: usize, point: [f64; 2]) -> f64 {
        let (left, right) = (place.checked_sub(2), Some(place).filter(|&piece| piece < self.slopes.len()));
        let chain = [
            left.map(|piece| self.slopes[piece]),
            place.checked_sub(1).map(|row| slope(self.points[row], point)),
            self.points.get(place).map(|&next| slope(point, next)),
            right.map(|piece| self.slopes[piece]),
        ];
        let chain = Vec::from_iter(chain.into_iter().flatten());
        let rest = (left.map_or(0.0, |k| self.before[k]) + right.map_or(0.0, |k| self.after[k])).next_down();
        let change = chain.windows(2).fold(rest, |sum, pair| plus_size(sum, pair[1] - pair[0]));
        let first = left.map_or(chain[0], |_| self.slopes[0]);
        norm(change, first, right.map_or(chain[chain.len() - 1], |_| self.slopes[self.slopes.len() - 1]))
    }

    /// Narrows bounds on the value at `x` to the exact ones. The norm is convex in that value, and least on the broken
    /// line itself, so a value that is ruled out rules out all beyond it.
    pub fn narrow(&self, x: f64, outer: Enclosure, radius: f64) -> Enclosure {
        let place = self.points.partition_point(|point| point[0] < x);
        if self.slopes.is_empty() || self.points.get(place).is_some_and(|point| point[0] == x) {
            return outer;
        }
        let piece = place.clamp(1, self.slopes.len()) - 1;
        let [start, height] = self.points[piece].map(Enclosure::exact);
        let on_line = height + self.slopes[piece] * (Enclosure::exact(x) - start);
        let bisect = |side: f64, mut inside: f64, mut outside: f64| {
            for _ in 0..64 {
                let middle = inside.midpoint(outside);
                if side * (middle - inside) > 0.0 {
                    *(if self.norm_with(place, [x, middle]) > radius { &mut outside } else { &mut inside }) = middle;
                }
            }
            outside
        };
        Enclosure { low: bisect(-1.0, on_line.low, outer.low), high: bisect(1.0, on_line.high, outer.high) }
    }
}

struct Corner {
    row: usize,
    height: f64,
}

/// The corners of the string that is pulled taut between the levels of the rows, with its ends at these shares of
/// theirs. No function with those ends that fits changes its slope less. The sites must be distinct.
fn taut(data: &Evidence, ends: [f64; 2]) -> Vec<Corner> {
    let (sites, last, tolerance) = (data.sites.coordinates(), data.len() - 1, LEAST_MISS * data.tolerance());
    let slope = LEAST_KINK * data.centre_and_unit(true).1 / (sites[last] - sites[0]);
    let slack = |row: usize| {
        let gap = (sites[row] - sites[row - 1]).min(sites[row + 1] - sites[row]);
        tolerance.min(slope * gap + 4.0 * UNIT * data.largest_value)
    };
    let at = |row: usize, share: f64| data.values[row] + share * data.levels[row];
    let limit = |row: usize, side: f64| if row == last { at(last, ends[1]) } else { at(row, side) + side * slack(row) };
    let mut corners = vec![Corner { row: 0, height: at(0, ends[0]) }];
    while let Some(&Corner { row: from, height }) = corners.last().filter(|corner| corner.row < last) {
        let chord = |row: usize, side: f64| (limit(row, side) - height) / (sites[row] - sites[from]);
        // The least and the greatest slope that pass all rows so far, each with the row that sets it.
        let (mut low, mut high) = ((f64::NEG_INFINITY, last), (f64::INFINITY, last));
        let blocked = (from + 1..=last).find_map(|row| {
            let (under, over) = (chord(row, -1.0), chord(row, 1.0));
            if under > high.0 || over < low.0 {
                return Some(if under > high.0 { (high.1, 1.0) } else { (low.1, -1.0) });
            }
            low = if under >= low.0 { (under, row) } else { low };
            high = if over <= high.0 { (over, row) } else { high };
            None
        });
        let (row, share) = blocked.unwrap_or((last, ends[1]));
        corners.push(Corner { row, height: at(row, share) });
    }
    corners
}

fn slopes(data: &Evidence, corners: &[Corner]) -> Vec<f64> {
    let sites = data.sites.coordinates();
    corners
        .windows(2)
        .map(|pair| (pair[1].height - pair[0].height) / (sites[pair[1].row] - sites[pair[0].row]))
        .collect()
}

/// Dual weights that sum the sizes of the kinks of a taut string.
pub fn kink_weights(data: &Evidence) -> Vec<f64> {
    let corners = taut(data, [0.0; 2]);
    let (sites, mut weights) = (data.sites.coordinates(), vec![0.0; data.len()]);
    let turns = Vec::from_iter(slopes(data, &corners).windows(2).map(|pair| (pair[1] - pair[0]).signum()));
    for (pair, signs) in corners.windows(2).zip([&[0.0], &turns[..], &[0.0]].concat().windows(2)) {
        let weight = (signs[1] - signs[0]) / (sites[pair[1].row] - sites[pair[0].row]);
        weights[pair[0].row] += weight;
        weights[pair[1].row] -= weight;
    }
    weights
}

/// The network of least norm that makes the taut string whose ends give it the least norm.
pub fn broken_line(scale: &Scale, data: &Evidence) -> Neurons {
    let mut ends = [0.0; 2];
    for end in [0, 1, 0, 1].into_iter().filter(|_| !data.is_exact() && data.len() > 1) {
        let norm_at = |share: f64| {
            let slopes = slopes(data, &taut(data, std::array::from_fn(|k| if k == end { share } else { ends[k] })));
            let change = slopes.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum();
            norm(change, Enclosure::exact(slopes[0]), Enclosure::exact(slopes[slopes.len() - 1]))
        };
        ends[end] = minimise(norm_at, [-1.0, 1.0], 1.0, 1e-6);
    }
    let string = taut(data, ends);
    let (slopes, at) = (slopes(data, &string), |k: usize| scale.chart.coordinate(data.sites.get(string[k].row), 0));
    let slopes = Vec::from_iter(slopes.iter().map(|slope| slope / scale.norm_unit()));
    let mut neurons = Neurons { constant: scale.value(string[0].height), ..Neurons::default() };
    let (start, Some(mut trend)) = (at(0), slopes.first().copied()) else { return neurons };
    let mut add = |direction: f64, at: f64, weight: f64| {
        if weight != 0.0 {
            neurons.push(vec![direction, -direction * at], weight);
            neurons.constant -= weight * (direction * (start - at)).max(0.0);
        }
    };
    // A kink that faces left supplies that much of the first slope.
    for k in 1..slopes.len() {
        let (at, kink) = (at(k), slopes[k] - slopes[k - 1]);
        let turned = (-trend).clamp(kink.min(0.0), kink.max(0.0));
        add(-1.0, at, turned);
        add(1.0, at, kink - turned);
        trend += turned;
    }
    add(1.0, start, trend);
    neurons
}
