//! Tensor-product B-splines on a box of one to three dimensions. Outside it they keep the value at its nearest point.

use crate::data::{Array, Sites};
use crate::numeric::rounding::UNIT;
use crate::spatial::grid;

/// One more than the highest degree.
pub const MOST_LOCAL: usize = 6;

/// The ends of the cells along one axis. The outer two count as knots degree + 1 times.
#[derive(Debug, Clone, PartialEq)]
pub enum Knots {
    Equal { low: f64, high: f64, cells: usize },
    Listed(Array),
}

impl Knots {
    /// The ends of a side and the points inside it, less any that lie within `gap` of the one before or of the far end.
    pub fn through([low, high]: [f64; 2], points: impl Iterator<Item = f64>, gap: f64) -> Self {
        let mut knots = Vec::from_iter(points.filter(|&x| x > low && high - x > gap).chain([low]));
        knots.sort_by(f64::total_cmp);
        knots.dedup_by(|later, earlier| *later - *earlier <= gap);
        knots.push(high);
        Self::Listed(knots.into())
    }

    pub fn cells(&self) -> usize {
        match self {
            Self::Equal { cells, .. } => *cells,
            Self::Listed(knots) => knots.len() - 1,
        }
    }

    /// The knot at the start of a cell; past the last cell, the far end.
    #[inline]
    pub fn at(&self, cell: usize) -> f64 {
        match self {
            Self::Equal { high, cells, .. } if cell >= *cells => *high,
            Self::Equal { low, high, cells } => low + (high - low) * (cell as f64 / *cells as f64),
            Self::Listed(knots) => knots[cell.min(knots.len() - 1)],
        }
    }

    /// The cell that holds x, or the nearest one.
    #[inline]
    pub fn cell(&self, x: f64) -> usize {
        let cell = match self {
            Self::Equal { low, high, cells } => ((x - low) / (high - low) * *cells as f64) as usize,
            Self::Listed(knots) => knots.partition_point(|&knot| knot <= x).saturating_sub(1),
        };
        cell.min(self.cells() - 1)
    }

    /// A derivative at x of the degree + 1 B-splines that live on a cell, by the recurrence of de Boor and Cox.
    #[inline]
    pub fn basis(&self, degree: usize, cell: usize, x: f64, derivative: usize) -> [f64; MOST_LOCAL] {
        let mut values = [0.0; MOST_LOCAL];
        values[0] = f64::from(derivative <= degree);
        for k in 1..=degree {
            let mut carried = 0.0;
            for (j, value) in values[..k].iter_mut().enumerate() {
                let (start, end) = (self.at((cell + j + 1).saturating_sub(k)), self.at(cell + j + 1));
                let share = *value / (end - start);
                let (falling, rising) =
                    if k + derivative > degree { (-(k as f64), k as f64) } else { (end - x, x - start) };
                (*value, carried) = (carried + falling * share, rising * share);
            }
            values[k] = carried;
        }
        values
    }
}

/// The B-splines of one degree. Their coefficients are numbered with the first axis running fastest.
#[derive(Debug, Clone, PartialEq)]
pub struct Mesh {
    pub degree: usize,
    pub axes: Vec<Knots>,
}

impl Mesh {
    /// The number of B-splines.
    pub fn size(&self) -> usize {
        self.axes.iter().fold(1, |size: usize, knots| size.saturating_mul(knots.cells().saturating_add(self.degree)))
    }

    /// The step in a coefficient's number along each axis; 0 for an axis that is not there.
    pub fn strides(&self) -> [usize; 3] {
        let (mut strides, mut stride) = ([0; 3], 1_usize);
        for (slot, knots) in strides.iter_mut().zip(&self.axes) {
            *slot = stride;
            stride = stride.saturating_mul(knots.cells().saturating_add(self.degree));
        }
        strides
    }

    /// The largest difference between the numbers of two B-splines that share a cell.
    pub fn reach(&self) -> usize {
        self.strides().iter().fold(0, |reach: usize, stride| reach.saturating_add(stride.saturating_mul(self.degree)))
    }

    /// How many B-splines live on a cell along each axis; 1 for an axis that is not there.
    pub fn local_counts(&self) -> [usize; 3] {
        std::array::from_fn(|axis| if axis < self.axes.len() { self.degree + 1 } else { 1 })
    }

    /// The numbers of the B-splines that live on a cell, less that of the first, in rising order.
    pub fn offsets(&self) -> Vec<usize> {
        let strides = self.strides();
        lattice(self.local_counts()).map(|local| (0..3).map(|axis| local[axis] * strides[axis]).sum()).collect()
    }

    /// Gives `take` the number of each B-spline that lives at a site, with its value or its slope along an axis, in
    /// the order of [`Mesh::offsets`].
    #[inline]
    pub fn visit(&self, site: &[f64], slope: Option<usize>, mut take: impl FnMut(usize, f64)) {
        let (mut values, mut first, strides) = ([[1.0; MOST_LOCAL]; 3], 0, self.strides());
        for (axis, (knots, &x)) in self.axes.iter().zip(site).enumerate() {
            let inside = x.clamp(knots.at(0), knots.at(knots.cells()));
            // Outside the box the slope is 0, as a derivative past the degree is.
            let derivative = usize::from(slope == Some(axis)) * if inside == x { 1 } else { MOST_LOCAL };
            let cell = knots.cell(inside);
            values[axis] = knots.basis(self.degree, cell, inside, derivative);
            first += cell * strides[axis];
        }
        let counts = self.local_counts();
        for (k, far) in values[2][..counts[2]].iter().enumerate() {
            for (j, middle) in values[1][..counts[1]].iter().enumerate() {
                let first = first + j * strides[1] + k * strides[2];
                values[0][..counts[0]].iter().enumerate().for_each(|(i, near)| take(first + i, near * middle * far));
            }
        }
    }
}

/// The points of the grid that these knots span, with the first axis running fastest.
pub fn nodes<'a>(axes: impl IntoIterator<Item = &'a Knots>) -> Sites {
    let ends = |knots: &Knots| Vec::from_iter((0..=knots.cells()).map(|k| (knots.at(k), 1.0)));
    grid::product(&Vec::from_iter(axes.into_iter().map(ends))).sites
}

/// Every triple of indices below these counts, with the first running fastest.
pub fn lattice([a, b, c]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> + Clone {
    (0..c).flat_map(move |k| (0..b).flat_map(move |j| (0..a).map(move |i| [i, j, k])))
}

#[derive(Debug, Clone, PartialEq)]
pub struct Spline {
    pub mesh: Mesh,
    pub coefficients: Array,
}

impl Spline {
    /// Its value, or its slope along an axis.
    pub fn derivative(&self, site: &[f64], slope: Option<usize>) -> f64 {
        let mut sum = 0.0;
        self.mesh.visit(site, slope, |index, value| sum += value * self.coefficients[index]);
        sum
    }

    /// A bound on its distance, within a box, from the multilinear interpolant of its values at the corners.
    ///
    /// Along each axis that is at most h/4 times the range of the slope, and h²/8 times the largest curvature. Both are
    /// splines too, and lie within the range of their own coefficients.
    pub fn interpolation_error(&self, cell: &[[f64; 2]]) -> f64 {
        let (Mesh { degree, axes }, strides) = (&self.mesh, self.mesh.strides());
        let (mut first, mut counts) = ([0; 3], [1; 3]);
        for (axis, (knots, &[low, high])) in axes.iter().zip(cell).enumerate() {
            first[axis] = knots.cell(low.next_down());
            counts[axis] = knots.cell(high.next_up()) - first[axis] + 1 + degree;
        }
        let place = |local: [usize; 3]| (0..3).map(|axis| (first[axis] + local[axis]) * strides[axis]).sum::<usize>();
        let size = lattice(counts).fold(0.0, |size, local| self.coefficients[place(local)].abs().max(size));
        let along = axes.iter().zip(cell).enumerate().map(|(axis, (knots, [low, high]))| {
            let span = |j: usize, k: usize| (knots.at(j + 1) - knots.at((j + 1).saturating_sub(k))) / k as f64;
            let slope = |index: usize, j: usize| {
                (self.coefficients[index + strides[axis]] - self.coefficients[index]) / span(j, *degree)
            };
            let (mut least, mut most, mut curvature) =
                (f64::INFINITY, f64::NEG_INFINITY, if *degree > 1 { 0.0 } else { f64::INFINITY });
            for local in lattice(counts).filter(|local| local[axis] + 1 < counts[axis]) {
                let (index, j) = (place(local), first[axis] + local[axis]);
                (least, most) = (least.min(slope(index, j)), most.max(slope(index, j)));
                if *degree > 1 && local[axis] + 2 < counts[axis] {
                    curvature = ((slope(index + strides[axis], j + 1) - slope(index, j)) / span(j, degree - 1))
                        .abs()
                        .max(curvature);
                }
            }
            let side = high - low;
            (side * (most - least) / 4.0).min(side * side * curvature / 8.0) + 1e-9 * side * most.abs().max(least.abs())
        });
        along.sum::<f64>().min(2.0 * size) + 256.0 * UNIT * size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With the means of their inner knots as coefficients, B-splines reproduce x.
    #[test]
    fn splines_reproduce_a_plane() {
        for degree in 1..MOST_LOCAL {
            let axes = vec![
                Knots::Equal { low: 2.0, high: 5.0, cells: 4 },
                Knots::through([0.0, 1.0], [0.7, 0.1].into_iter(), 0.0),
            ];
            let mean = |axis: usize, j: usize| {
                (1..=degree).map(|k| axes[axis].at((j + k).saturating_sub(degree))).sum::<f64>() / degree as f64
            };
            let coefficients =
                lattice([4 + degree, 3 + degree, 1]).map(|[i, j, _]| 3.0 * mean(0, i) - mean(1, j)).collect();
            let spline = Spline { mesh: Mesh { degree, axes }, coefficients };
            for site in [[2.0, 0.0], [3.3, 0.4], [5.0, 1.0]] {
                let found = [None, Some(0), Some(1)].map(|slope| spline.derivative(&site, slope));
                assert!(found.iter().zip([3.0 * site[0] - site[1], 3.0, -1.0]).all(|(a, b)| (a - b).abs() < 1e-12));
            }
            assert!(spline.interpolation_error(&[[2.5, 4.0], [0.05, 0.8]]) < 1e-8);
            assert_eq!(spline.derivative(&[9.0, 0.5], Some(0)), 0.0);
        }
    }
}
