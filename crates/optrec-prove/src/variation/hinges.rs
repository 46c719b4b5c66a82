//! The dual norm P = max |Σ vᵢ·max(ω·xᵢ + b, 0)| of weights v that sum to 0, and the hinges that attain it.
//!
//! The sum is piecewise linear in b and constant beyond the sites, so the best hinge passes through a site. On a line
//! those are listed. In a plane the hinge is turned about each site: between two crossings the sum is ω·(a fixed
//! vector), whose largest size on an arc has a closed form. That costs n² once the crossings are sorted.

use optrec_core::data::Sites;
use optrec_core::numeric::random;
use optrec_core::numeric::rounding::{self, UNIT, above};

use super::cloud::{Candidate, Cloud, lanes};
use super::{Hinge, branch_and_bound, jensen};
use crate::verify::Miss;

/// Derived: the crossings of more sites than this, at 32 bytes a pair, would take over 40 MB.
pub const MOST_IN_PLANE: usize = 1200;
/// Starts of a local search. More find a larger sum more often, at a cost in proportion.
const STARTS: usize = 32;

/// The direction in the upper half-plane at which a hinge through a pivot passes another site.
#[derive(Clone, Copy)]
struct Crossing {
    normal: [f64; 2],
    /// The site's offset from the pivot is this times the normal turned left.
    length: f64,
    site: usize,
}

impl Crossing {
    fn new(pivot: &[f64], other: &[f64], site: usize) -> Self {
        let (x, y) = (other[0] - pivot[0], other[1] - pivot[1]);
        let square = x * x + y * y;
        let length = if (1e-200..1e200).contains(&square) { square.sqrt() } else { x.hypot(y) };
        let length = if x < 0.0 || (x == 0.0 && y > 0.0) { length } else { -length };
        // A pivot crosses itself upright, so that no arc is longer than a quarter turn.
        Self { normal: if length == 0.0 { [0.0, 1.0] } else { [y / length, -x / length] }, length, site }
    }

    /// Rises with the angle, at a rate between ½ and 1.
    fn key(&self) -> f64 {
        -self.normal[0] / (self.normal[0].abs() + self.normal[1].abs())
    }
}

enum Method {
    Line(Vec<usize>),
    Plane(Vec<Vec<Crossing>>),
    Search(Cloud),
}

/// Scaled sites, prepared for finding the hinges with the largest sums.
pub struct Hinges {
    sites: Sites,
    method: Method,
}

impl Hinges {
    pub fn new(sites: Sites) -> Self {
        let method = match sites.dimension() {
            1 => {
                let mut order = Vec::from_iter(0..sites.len());
                order.sort_by(|&a, &b| sites.get(a)[0].total_cmp(&sites.get(b)[0]));
                Method::Line(order)
            }
            2 if sites.len() <= MOST_IN_PLANE => {
                Method::Plane(sites.iter().map(|pivot| crossings(&sites, pivot)).collect())
            }
            _ => Method::Search(Cloud::new(&sites)),
        };
        Self { sites, method }
    }

    /// The same with more sites after these.
    pub fn with(&self, more: &Sites) -> Self {
        let sites = self.sites.joined(more);
        let (Method::Plane(turns), 1) = (&self.method, more.len()) else { return Self::new(sites) };
        let extended = turns.iter().zip(self.sites.iter()).map(|(turn, pivot)| {
            let new = Crossing::new(pivot, more.get(0), turns.len());
            let (before, after) = turn.split_at(turn.partition_point(|crossing| crossing.key() < new.key()));
            [before, &[new], after].concat()
        });
        Self { method: Method::Plane(extended.chain([crossings(&sites, more.get(0))]).collect()), sites }
    }

    /// Whether [`Hinges::largest`] is sure to hold the very largest.
    pub fn is_exact(&self) -> bool {
        !matches!(self.method, Method::Search(..))
    }

    /// Hinges whose sums exceed `floor` in size, from the largest. A local search starts from `known` too.
    pub fn largest(
        &self,
        weights: &[f64],
        floor: f64,
        seed: u64,
        known: impl FnOnce() -> Vec<Hinge>,
    ) -> Vec<Candidate> {
        let mut found = match &self.method {
            Method::Line(order) => {
                let reversed = Vec::from_iter(order.iter().rev().copied());
                [self.along(&reversed, 1.0, weights, floor), self.along(order, -1.0, weights, floor)].concat()
            }
            Method::Plane(turns) => {
                let pivots = self.sites.iter().zip(turns);
                pivots.filter_map(|(pivot, turn)| about(pivot, turn, weights, floor)).collect()
            }
            Method::Search(cloud) => {
                cloud.search(&lanes(weights), &known(), STARTS, &mut random::stream(seed, "hinges"))
            }
        };
        found.retain(|found| found.sum.abs() > floor);
        found.sort_by(|a, b| b.sum.abs().total_cmp(&a.sum.abs()));
        found
    }

    /// The peaks of the sum as a hinge moves through the sites from its active end.
    fn along(&self, order: &[usize], direction: f64, weights: &[f64], floor: f64) -> Vec<Candidate> {
        let (mut found, mut sum, mut mass) = (Vec::new(), 0.0_f64, 0.0);
        for (place, &site) in order.iter().enumerate() {
            let x = self.sites.get(site)[0];
            let has_risen = sum * mass >= 0.0;
            mass += weights[site];
            let next = order.get(place + 1).map(|&next| sum + mass * (self.sites.get(next)[0] - x).abs());
            if sum.abs() > floor && has_risen && (sum * mass <= 0.0 || next.is_none()) {
                found.push(Candidate { sum, hinge: vec![direction, -direction * x] });
            }
            sum = next.unwrap_or(sum);
        }
        found
    }

    /// What these weights miss, in scaled units, once the first is changed so that they sum to 0.
    ///
    /// Rounding moves a scaled site by 2ε·reach, and a crossing by a few ε in angle, which puts a site on the wrong side
    /// only where the hinge is that near it. The running sums err by (n + 8)·ε·Σ|v|·diameter each. The padding is more
    /// than twice all that.
    pub fn miss(&self, weights: &[f64]) -> Miss {
        self.padded(weights, 1, || match self.is_exact() {
            true => self.largest(weights, 0.0, 0, Vec::new).first().map_or(0.0, |first| first.sum.abs()),
            false => jensen::between(&self.sites, weights),
        })
    }

    /// The same, tightened by branch and bound where it is not exact. The hinges in its boxes are longer than 1 by a
    /// factor under the number of inputs, and so is their rounding.
    pub fn closer_miss(&self, weights: &[f64]) -> Miss {
        let (plain, dimension) = (self.miss(weights), self.sites.dimension());
        if self.is_exact() || dimension > branch_and_bound::MOST_INPUTS {
            return plain;
        }
        let boxed = self.padded(weights, 8 * dimension, || branch_and_bound::dual_norm(&self.sites, weights));
        Miss { norm: plain.norm.min(boxed.norm), ..plain }
    }

    fn padded(&self, weights: &[f64], times: usize, largest: impl FnOnce() -> f64) -> Miss {
        let (size, count) = (rounding::sum_of_sizes(weights), weights.len());
        let reach = self.sites.iter().fold(1e-30, |reach: f64, site| reach.max(rounding::length(site.iter().copied())));
        if !((1e-100..1e100).contains(&size) && reach < 1e30) {
            return Miss::UNBOUNDED;
        }
        let repair = rounding::dot(weights, &vec![1.0; count]).magnitude();
        let padding = 16.0 * UNIT * (count + self.sites.dimension() + 32) as f64 * size;
        Miss { norm: above(largest() + times as f64 * (padding + 8.0 * repair) * reach, 8), repair }
    }
}

fn crossings(sites: &Sites, pivot: &[f64]) -> Vec<Crossing> {
    let all = sites.iter().enumerate().map(|(site, other)| Crossing::new(pivot, other, site));
    let mut keyed = Vec::from_iter(all.map(|crossing| (crossing.key(), crossing)));
    keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
    keyed.into_iter().map(|(_, crossing)| crossing).collect()
}

/// The best hinge through a pivot, if it is above the floor. Half a turn is enough: where ω has the sum ω·S, the
/// opposite hinge has ω·(S − T), with T the weighted sum of all offsets.
fn about(pivot: &[f64], turn: &[Crossing], weights: &[f64], floor: f64) -> Option<Candidate> {
    let (mut own, mut opposite) = ([0.0; 2], [0.0; 2]);
    for &Crossing { normal: [x, y], length, site } in turn {
        let [behind, ahead] = [length.min(0.0), length.max(0.0)].map(|length| weights[site] * length);
        own = [own[0] - behind * y, own[1] + behind * x];
        opposite = [opposite[0] + ahead * y, opposite[1] - ahead * x];
    }
    let (mut best, mut size, mut from) = (None, floor, [1.0, 0.0]);
    for crossing in turn.iter().chain([&Crossing { normal: [-1.0, 0.0], length: 0.0, site: 0 }]) {
        let to = crossing.normal;
        for (side, [x, y]) in [(1.0, own), (-1.0, opposite)] {
            let square = x * x + y * y;
            if square <= size * size {
                continue;
            }
            let (start, end) = (from[0] * x + from[1] * y, to[0] * x + to[1] * y);
            let (sum, normal) = if (from[0] * y - from[1] * x) * (x * to[1] - y * to[0]) >= 0.0 {
                let length = square.sqrt().copysign(start + end);
                (length, [x / length, y / length])
            } else if start.abs() > end.abs() {
                (start, from)
            } else {
                (end, to)
            };
            if sum.abs() > size {
                (size, best) = (sum.abs(), Some((sum, normal.map(|part| side * part))));
            }
        }
        let step = weights[crossing.site] * crossing.length.abs();
        [own, opposite] = [own, opposite].map(|[x, y]| [x - step * to[1], y + step * to[0]]);
        from = to;
    }
    best.map(|(sum, [x, y])| Candidate { sum, hinge: vec![x, y, -(x * pivot[0] + y * pivot[1])] })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::variation::height;

    /// Sites on a coarse lattice share places, lines and angles.
    #[test]
    fn no_hinge_exceeds_the_proved_norm_and_few_inputs_attain_it() {
        let mut rng = random::stream(0, "test");
        for (dimension, ticks) in
            [1, 2, 3, 6].into_iter().flat_map(|d| [3, 5, 1000].map(|ticks| (d, ticks))).cycle().take(60)
        {
            let count = rng.random_range(3..25);
            let coordinates =
                (0..count * dimension).map(|_| f64::from(rng.random_range(0..ticks)) / f64::from(ticks) - 0.4);
            let sites = Sites::from_flat(dimension, coordinates.collect());
            let mut weights = Vec::from_iter((0..count).map(|_| rng.random_range(-1.0..1.0)));
            weights[0] -= weights.iter().sum::<f64>();
            let sum = |hinge: &[f64]| sites.iter().zip(&weights).map(|(site, v)| v * height(hinge, site)).sum::<f64>();
            let hinges = Hinges::new(sites.select(0..count - 1)).with(&sites.select([count - 1]));
            let proved = hinges.closer_miss(&weights).norm;
            let searched = Cloud::new(&sites).search(&lanes(&weights), &[], 400, &mut rng);
            assert!(searched.iter().all(|found| sum(&found.hinge).abs() <= proved));
            assert!(dimension != 3 || searched.iter().any(|found| proved < 1.05 * sum(&found.hinge).abs()));
            let found = hinges.largest(&weights, 0.0, 1, Vec::new);
            assert!(found.iter().all(|found| (sum(&found.hinge) - found.sum).abs() < 1e-12));
            assert!(dimension > 2 || proved < found.first().map_or(0.0, |first| first.sum.abs()) + 1e-10);
        }
    }
}
