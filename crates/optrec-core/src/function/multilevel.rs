//! Sums of B(2ʲ·t − k) over levels j, where B is the tensor cubic B-spline and t maps the domain to the unit cube.
//! Outside the domain they keep the value at its nearest point.

use super::spline::lattice;
use crate::data::{Array, Domain};
use crate::numeric::rounding::UNIT;

/// A B-spline of some level: its k + 3 along each axis, so that the first is 0.
pub type Key = [u32; 3];

/// Gives `take` each B-spline of a level that lives at a site, with its value or its slope along an axis.
pub fn visit(domain: &Domain, level: usize, site: &[f64], slope: Option<usize>, mut take: impl FnMut(Key, f64)) {
    let cells = (1u64 << level) as f64;
    let (mut first, mut counts, mut values) = ([0; 3], [1; 3], [[1.0; 4]; 3]);
    for (axis, (&[low, high], &x)) in domain.sides().iter().zip(site).enumerate() {
        let place = ((x - low) / (high - low)).clamp(0.0, 1.0) * cells;
        let cell = place.floor().min(cells - 1.0);
        let (u, v) = (place - cell, 1.0 - (place - cell));
        (first[axis], counts[axis]) = (cell as u32, 4);
        values[axis] = if slope == Some(axis) {
            let rate = if (low..=high).contains(&x) { cells / (high - low) } else { 0.0 };
            [-v * v, u * (3.0 * u - 4.0), v * (4.0 - 3.0 * v), u * u].map(|value| value * rate / 2.0)
        } else {
            [v * v * v, 4.0 + 3.0 * u * u * (u - 2.0), 4.0 + 3.0 * v * v * (v - 2.0), u * u * u]
                .map(|value| value / 6.0)
        };
    }
    for local in lattice(counts) {
        take(
            std::array::from_fn(|axis| first[axis] + local[axis] as u32),
            (0..3).map(|axis| values[axis][local[axis]]).product(),
        );
    }
}

/// The B-splines of one level that have a coefficient.
#[derive(Debug, Clone, PartialEq)]
pub struct Level {
    /// Their keys in rising order, three numbers each.
    pub keys: Array,
    pub coefficients: Array,
}

impl Level {
    pub fn new(keys: &[Key], coefficients: impl Iterator<Item = f64>) -> Self {
        Self { keys: keys.as_flattened().iter().map(|&k| f64::from(k)).collect(), coefficients: coefficients.collect() }
    }

    /// The keys, from the first that is no less than this one, with their coefficients.
    fn from(&self, key: Key) -> impl Iterator<Item = (&[f64; 3], &f64)> {
        let keys = self.keys.as_chunks::<3>().0;
        let place = keys.partition_point(|other| *other < key.map(f64::from));
        keys[place..].iter().zip(&self.coefficients[place..])
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Multilevel {
    pub domain: Domain,
    pub levels: Vec<Level>,
}

impl Multilevel {
    /// Its value, or its slope along an axis.
    pub fn derivative(&self, site: &[f64], slope: Option<usize>) -> f64 {
        let mut sum = 0.0;
        for (j, level) in self.levels.iter().enumerate() {
            visit(&self.domain, j, site, slope, |key, value| {
                let found = level.from(key).next().filter(|(found, _)| **found == key.map(f64::from));
                sum += found.map_or(0.0, |(_, c)| c * value);
            });
        }
        sum
    }

    /// A bound on its distance, within a box, from the multilinear interpolant of its values at the corners.
    pub fn interpolation_error(&self, cell: &[[f64; 2]]) -> f64 {
        let each = self.levels.iter().enumerate().map(|(j, level)| {
            let (mut first, mut last) = ([0; 3], [0.0; 3]);
            for (axis, (&[low, high], side)) in self.domain.sides().iter().zip(cell).enumerate() {
                let [start, end] = side.map(|x| (x - low) / (high - low) * (1u64 << j) as f64);
                (first[axis], last[axis]) = ((start - 1e-3) as u32, end + 3.001);
            }
            let strip = level.from(first).take_while(|(key, _)| key[0] <= last[0]);
            let inside =
                strip.filter(|(key, _)| (0..3).all(|axis| (f64::from(first[axis])..=last[axis]).contains(&key[axis])));
            inside.fold(0.0, |largest, (_, c)| c.abs().max(largest)) * level_modulus(&self.domain, j, cell)
        });
        each.sum()
    }
}

/// A bound on the sum over a level's B-splines of their distances from their multilinear interpolants on a box.
/// The sizes of their second derivatives add up to at most 4^(j+1), and their values to 1.
pub fn level_modulus(domain: &Domain, level: usize, cell: &[[f64; 2]]) -> f64 {
    let sides = domain.sides().iter().zip(cell).map(|([low, high], [start, end])| (end - start) / (high - low));
    let smooth = sides.map(|side| (side * (1u64 << level) as f64).powi(2) / 2.0).sum::<f64>();
    smooth.min(2.0) * (1.0 + 1e-9) + 2.0 * level_rounding(level)
}

/// A bound on the sum of the errors of a level's computed B-splines at a site: t errs by 3ε along each of up to three
/// axes, and the sizes of their slopes add up to at most 1.5·2ʲ.
pub fn level_rounding(level: usize) -> f64 {
    (14.0 * (1u64 << level) as f64 + 128.0) * UNIT
}
