//! A kernel sum of one or two inputs, prepared for very many sites.
//!
//! Over a square cell, the terms whose centres lie more than its width away add up to a smooth function, which one
//! Chebyshev series gives to rounding. Cells are halved until few centres are left, and each starts from its parent's
//! series. That costs as much as the plain sum at about 15,000 sites; after it, any sum costs as one of 150 terms does.

use std::f64::consts::PI;

use super::kernel::Translates;
use super::kernel_sum::KernelSum;
use crate::Sites;
use crate::numeric::parallel;
use crate::numeric::rounding::{UNIT, sum_of_sizes};
use crate::numeric::simd::{LANES, add_lanes, largest, vectorised};

/// The terms of a series along each axis. They fall by a factor of 3 + √8 or more each.
const ORDER: usize = LANES;
/// A cell with no more centres than this is not halved, nor is one that was halved so often.
const FEW: usize = 120;
const DEEPEST: usize = 12;
/// Fewer sites than this do not repay the work.
const MANY_SITES: usize = 16_000;

pub struct Far {
    sum: KernelSum,
    root: Cell,
}

struct Cell {
    /// Its centre, and half of each side.
    middle: Vec<f64>,
    reach: Vec<f64>,
    /// The coefficients of the far terms: a row along the first axis for each term along the second.
    series: Vec<[f64; ORDER]>,
    near: Translates,
    weights: Vec<f64>,
    children: Vec<Cell>,
}

impl Far {
    /// Whether it is quicker than the plain sum at these sites.
    pub fn suits(sum: &KernelSum, sites: &Sites) -> bool {
        sites.len() >= MANY_SITES
            && sites.dimension() <= 2
            && sum.weights.len() > 4 * FEW
            && sites.are_points()
            && sum.centres.are_points()
            && sum.kernel.composite.is_none()
    }

    pub fn new(sum: &KernelSum) -> Self {
        let (extent, lengths) = (sum.centres.extent(), &sum.kernel.lengths);
        let size =
            extent.iter().zip(lengths).fold(0.0, |size, ([low, high], length)| ((high - low) / length).max(size));
        let middle = extent.iter().map(|[low, high]| low.midpoint(*high)).collect();
        let (reach, all) =
            (lengths.iter().map(|length| 0.52 * size * length).collect(), Vec::from_iter(0..sum.weights.len()));
        let mut root = Cell::new(sum, middle, reach, &all);
        // About the rounding of the plain sum.
        root.halve(sum, &all, 16.0 * UNIT * sum.kernel.largest(&extent) * sum_of_sizes(&sum.weights), DEEPEST);
        Self { sum: sum.clone(), root }
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        parallel::map_indices(sites.len(), 2048, |i| {
            let (site, mut cell) = (sites.get(i), &self.root);
            let is_inside = cell.is_within(site, 1.0);
            while is_inside && !cell.children.is_empty() {
                cell = &cell.children[site
                    .iter()
                    .zip(&cell.middle)
                    .rev()
                    .fold(0, |bits, (x, middle)| 2 * bits + usize::from(x > middle))];
            }
            self.sum.polynomial.value(site) + cell.near.sum(site, &cell.weights) + cell.far(site)
        })
    }
}

impl Cell {
    /// With no far terms yet.
    fn new(sum: &KernelSum, middle: Vec<f64>, reach: Vec<f64>, near: &[usize]) -> Self {
        let (near, weights) = terms(sum, near);
        Self { middle, reach, series: Vec::new(), near, weights, children: Vec::new() }
    }

    fn is_within(&self, site: &[f64], reaches: f64) -> bool {
        site.iter().zip(&self.middle).zip(&self.reach).all(|((x, middle), reach)| (x - middle).abs() <= reaches * reach)
    }

    /// Gives it children, unless the series of one would end in terms above the tolerance.
    fn halve(&mut self, sum: &KernelSum, near: &[usize], tolerance: f64, depth: usize) {
        if near.len() <= FEW || depth == 0 {
            return;
        }
        let children = parallel::map(0..1 << self.middle.len(), |bits: usize| {
            let reach = Vec::from_iter(self.reach.iter().map(|reach| reach / 2.0));
            let middle = (0..reach.len())
                .map(|axis| self.middle[axis] + reach[axis] * if bits >> axis & 1 == 1 { 1.0 } else { -1.0 });
            let empty = Self::new(sum, middle.collect(), reach, &[]);
            let (kept, far): (Vec<_>, Vec<_>) = near.iter().partition(|&&i| empty.is_within(sum.centres.get(i), 3.0));
            let (translates, weights) = terms(sum, &far);
            let series = empty.interpolate(|node| self.far(node) + translates.sum(node, &weights));
            let last_row = series.get(ORDER - 1).map_or(0.0, |row| largest(row));
            let is_resolved = last_row <= tolerance && series.iter().all(|row| row[ORDER - 1].abs() <= tolerance);
            is_resolved.then(|| {
                let mut child = Self { series, ..Self::new(sum, empty.middle, empty.reach, &kept) };
                child.halve(sum, &kept, tolerance, depth - 1);
                child
            })
        });
        self.children = children.into_iter().collect::<Option<_>>().unwrap_or_default();
    }

    /// The series that agrees with a function at the Chebyshev nodes.
    fn interpolate(&self, function: impl Fn(&[f64]) -> f64) -> Vec<[f64; ORDER]> {
        let nodes: [f64; ORDER] = std::array::from_fn(|k| (PI * (k as f64 + 0.5) / ORDER as f64).cos());
        let table = nodes.map(chebyshev);
        let transform = |values: [f64; ORDER]| -> [f64; ORDER] {
            let term = |j: usize| values.iter().zip(&table).map(|(value, terms)| value * terms[j]).sum::<f64>();
            std::array::from_fn(|j| term(j) * if j == 0 { 1.0 } else { 2.0 } / ORDER as f64)
        };
        let (dimension, at) = (self.middle.len(), |axis: usize, t: f64| self.middle[axis] + t * self.reach[axis]);
        let row = |v: f64| transform(nodes.map(|u| function(&[at(0, u), at(dimension - 1, v)][..dimension])));
        if dimension == 1 {
            return vec![row(0.0)];
        }
        let rows = nodes.map(row);
        let columns: [_; ORDER] = std::array::from_fn(|i| transform(rows.map(|row| row[i])));
        (0..ORDER).map(|j| columns.map(|column| column[j])).collect()
    }

    fn far(&self, site: &[f64]) -> f64 {
        if self.series.is_empty() {
            return 0.0;
        }
        vectorised!({
            let last = site.len() - 1;
            let along = chebyshev((site[0] - self.middle[0]) / self.reach[0]);
            let across = chebyshev((site[last] - self.middle[last]) / self.reach[last]);
            let mut sums = [0.0; ORDER];
            for (row, factor) in self.series.iter().zip(across) {
                for i in 0..ORDER {
                    sums[i] = row[i].mul_add(factor, sums[i]);
                }
            }
            for i in 0..ORDER {
                sums[i] *= along[i];
            }
            add_lanes(sums)
        })
    }
}

/// Some terms of a sum, with more of no weight so that they fill whole vectors.
fn terms(sum: &KernelSum, chosen: &[usize]) -> (Translates, Vec<f64>) {
    let places = 0..chosen.len().next_multiple_of(LANES);
    let centres = sum.centres.select(places.clone().map(|k| chosen[k.min(chosen.len() - 1)]));
    (sum.kernel.at(&centres), places.map(|k| chosen.get(k).map_or(0.0, |&i| sum.weights[i])).collect())
}

/// T₀(t) to T₁₅(t), by doubling, so that few steps wait for each other.
#[inline(always)]
fn chebyshev(t: f64) -> [f64; ORDER] {
    let mut terms = [t; ORDER];
    terms[0] = 1.0;
    for k in 2..ORDER {
        terms[k] = (2.0 * terms[k / 2]).mul_add(terms[k - k / 2], -terms[k % 2]);
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random;
    use crate::space::kernel::{Kernel, Profile};
    use crate::space::trend::Polynomial;
    use crate::{Domain, Smoothness, Trend};

    #[test]
    fn values_are_those_of_the_plain_sum() {
        for profile in Smoothness::ALL.map(Profile::Matern).into_iter().chain([Profile::ThinPlate]) {
            for (dimension, length) in [(1, 1.0), (2, 1.0), (2, 0.03)] {
                let draw =
                    |side, count, task| random::sites(&Domain::new(vec![side; dimension]).unwrap(), count, 0, task);
                let sum = KernelSum {
                    kernel: Kernel::new(profile, vec![length; dimension], Trend::Linear),
                    centres: draw([5.0, 6.0], 600, "centres"),
                    weights: (0..600).map(|k| f64::from(k * k).sin()).collect(),
                    polynomial: Polynomial {
                        origin: vec![0.0; dimension],
                        constant: 1.0,
                        slopes: vec![2.0; dimension],
                    },
                };
                let (far, sites) = (Far::new(&sum), draw([4.9, 6.1], 500, "sites"));
                let allowed = 1e-11 * sum.kernel.largest(&sum.centres.extent());
                assert!(
                    far.values(&sites).iter().zip(sum.values(&sites)).all(|(a, b)| (a - b).abs() < allowed),
                    "{profile:?}"
                );
                assert!(length < 1.0 || !far.root.children[0].children.is_empty(), "{profile:?} is not expanded");
            }
        }
    }
}
