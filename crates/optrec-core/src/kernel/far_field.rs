//! Fast summation of a kernel sum in one or two inputs, by a tree of local Chebyshev expansions, as in the black-box fast
//! multipole method (Fong and Darve, 2009).
//!
//! Over a square cell, the terms whose centres lie more than its width away add up to a smooth function, which one
//! Chebyshev series gives to rounding. Cells are halved until few centres are left, and each starts from its parent's
//! series. After that, any sum costs about as much as one of 100 terms does.

use std::f64::consts::PI;
use std::sync::LazyLock;

use super::Translates;
use super::sum::KernelSum;
use crate::data::Sites;
use crate::numeric::norms::spread;
use crate::numeric::parallel;
use crate::numeric::rounding::{UNIT, sum_of_sizes};
use crate::numeric::simd::{LANES, add_lanes, add_scaled, combined, largest, vectorised};

/// Derived: the terms of a series along each axis. Each is 3 + √8 times smaller than the last, so these nearly reach rounding.
const ORDER: usize = LANES;
/// A cell with no more centres than this, in one input and in two, is not halved. Fewer would mean more series to build,
/// and more would mean longer direct sums.
const LEAF_CENTRES: [usize; 2] = [32, 96];
/// The most levels, which ends the halving about centres that nearly coincide.
const MOST_LEVELS: usize = 12;
/// Series are used only if what they may miss is at most this share of the spread of the values.
const LARGEST_ERROR: f64 = 1e-6;
/// The fewest sites and terms, in one input and in two, for which the quicker sums repay building the tree.
const FEWEST_SITES: [usize; 2] = [800, 16_000];
const FEWEST_TERMS: [usize; 2] = [128, 480];
/// Sites are taken in the order of a lattice with so many cells, so that those of one series come together.
const BUCKETS: usize = 1024;

/// A row along the first axis for each place along the second.
type Rows = Vec<[f64; ORDER]>;
/// A linear map of a row, as what each of its entries becomes.
type Map = [[f64; ORDER]; ORDER];

static NODES: LazyLock<[f64; ORDER]> =
    LazyLock::new(|| std::array::from_fn(|k| (PI * (k as f64 + 0.5) / ORDER as f64).cos()));
/// From values at the nodes to their series.
static TO_SERIES: LazyLock<Map> = LazyLock::new(|| {
    let at = |k: usize, j: usize| libm::cos(PI * (j * (2 * k + 1) % (4 * ORDER)) as f64 / (2 * ORDER) as f64);
    std::array::from_fn(|k| std::array::from_fn(|j| at(k, j) * if j == 0 { 1.0 } else { 2.0 } / ORDER as f64))
});
/// From a series to that on its lower half, and on its upper.
static TO_HALF: LazyLock<[Map; 2]> = LazyLock::new(|| {
    [-1.0, 1.0].map(|side| {
        let values = NODES.map(|node| chebyshev((node + side) / 2.0));
        std::array::from_fn(|j| combined(values.iter().map(|terms| terms[j]), &*TO_SERIES))
    })
});

pub struct FarField {
    sum: KernelSum,
    /// Cells lie about this, so that an offset in the data does not round their nodes.
    origin: [f64; 2],
    root: Cell,
}

struct Cell {
    /// Its centre, and half of each side. On a line the second of each repeats the first.
    middle: [f64; 2],
    reach: [f64; 2],
    children: Vec<Cell>,
    /// The coefficients of the far terms, and the other terms if it is a leaf or the root.
    series: Rows,
    near: Option<Box<(Translates, Vec<f64>)>>,
}

impl FarField {
    /// Whether it is quicker than the plain sum at these sites. Fewer are enough if it `is_built` already.
    pub fn suits(sum: &KernelSum, sites: &Sites, is_built: bool) -> bool {
        let place = sites.dimension() - 1;
        place < 2
            && sites.len() >= FEWEST_SITES[place] / if is_built { 16 } else { 1 }
            && sum.weights.len() > FEWEST_TERMS[place]
            && sites.are_points()
            && sum.centres.are_points()
            && sum.kernel.composite.is_none()
    }

    pub fn new(sum: &KernelSum) -> Self {
        let (extent, lengths) = (sum.centres.extent(), &sum.kernel.lengths);
        let size =
            extent.iter().zip(lengths).fold(0.0, |size, ([low, high], length)| ((high - low) / length).max(size));
        let (axes, all) = ([0, extent.len() - 1], Vec::from_iter(0..sum.weights.len()));
        let origin = axes.map(|axis| extent[axis][0].midpoint(extent[axis][1]));
        let mut root = Cell::new([0.0; 2], axes.map(|axis| 0.52 * size * lengths[axis]));
        // About the most that rounding moves the plain sum. Where that is not slight, series would move it visibly.
        let tolerance = 16.0 * UNIT * sum.kernel.largest(&extent) * sum_of_sizes(&sum.weights);
        let some = sum.values(&sum.centres.select((0..all.len()).step_by(all.len().div_ceil(16))));
        if tolerance <= LARGEST_ERROR * spread(some.into_iter()) {
            let centred = KernelSum { centres: moved(&sum.centres, origin), ..sum.clone() };
            root.halve(&centred, &all, tolerance, MOST_LEVELS);
            root.near.get_or_insert_with(|| terms(&centred, &all).into());
        }
        Self { sum: sum.clone(), origin, root }
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        if self.root.children.is_empty() {
            return self.sum.values(sites);
        }
        let (given, sites) = (sites, &moved(sites, self.origin));
        let order = self.grouped(sites);
        let found = parallel::map(order.chunks(1024), |places| {
            let (sites, mut values) = (sites.select(places.iter().copied()), Vec::with_capacity(places.len()));
            let cells = Vec::from_iter(sites.iter().map(|site| self.cell_of(site)));
            for run in cells.chunk_by(|a, b| std::ptr::eq(*a, *b)) {
                let points = &sites.coordinates()[values.len() * sites.dimension()..][..run.len() * sites.dimension()];
                run[0].near.iter().for_each(|near| near.0.push_sums(points, &near.1, &mut values));
            }
            for ((value, site), cell) in values.iter_mut().zip(sites.iter()).zip(cells) {
                *value += cell.far(pair(site));
            }
            values
        });
        let mut values = vec![0.0; sites.len()];
        order.iter().zip(found.iter().flatten()).for_each(|(&site, &value)| values[site] = value);
        values.iter_mut().zip(given.iter()).for_each(|(value, site)| *value += self.sum.polynomial.value(site));
        values
    }

    /// The leaf that holds a site, or else the root.
    fn cell_of(&self, site: &[f64]) -> &Cell {
        let (point, is_inside, mut cell) = (pair(site), self.root.is_within(site, 1.0), &self.root);
        while is_inside && !cell.children.is_empty() {
            let bits = usize::from(point[0] > cell.middle[0]) + 2 * usize::from(point[1] > cell.middle[1]);
            cell = &cell.children[bits & (cell.children.len() - 1)];
        }
        cell
    }

    /// The places of the sites, bucket after bucket.
    fn grouped(&self, sites: &Sites) -> Vec<usize> {
        let side = if sites.dimension() == 1 { BUCKETS } else { BUCKETS.isqrt() };
        let rates = self.root.reach.map(|reach| side as f64 / 2.0 / reach);
        let buckets = Vec::from_iter(sites.iter().map(|site| {
            let along = |axis: usize| ((site[axis] * rates[axis] + side as f64 / 2.0) as usize).min(side - 1);
            (0..site.len()).fold(0, |bucket, axis| side * bucket + along(axis))
        }));
        let (mut places, mut order) = ([0; BUCKETS + 1], vec![0; sites.len()]);
        buckets.iter().for_each(|bucket| places[bucket + 1] += 1);
        (0..BUCKETS).for_each(|bucket| places[bucket + 1] += places[bucket]);
        for (site, bucket) in buckets.into_iter().enumerate() {
            order[places[bucket]] = site;
            places[bucket] += 1;
        }
        order
    }
}

impl Cell {
    fn new(middle: [f64; 2], reach: [f64; 2]) -> Self {
        Self { middle, reach, children: Vec::new(), series: Vec::new(), near: None }
    }

    fn is_within(&self, site: &[f64], reaches: f64) -> bool {
        site.iter().zip(&self.middle).zip(&self.reach).all(|((x, middle), reach)| (x - middle).abs() <= reaches * reach)
    }

    /// Gives it children, unless the series of one would end in terms above the tolerance. Else it keeps these terms.
    fn halve(&mut self, sum: &KernelSum, near: &[usize], tolerance: f64, depth: usize) {
        let dimension = sum.centres.dimension();
        let count = if near.len() <= LEAF_CENTRES[dimension - 1] || depth == 0 { 0 } else { 1 << dimension };
        let children = parallel::map(0..count, |bits: usize| {
            let (sides, reach) = ([bits & 1, bits >> (dimension - 1)], self.reach.map(|reach| reach / 2.0));
            let mut child = Self::new([0, 1].map(|k| self.middle[k] + reach[k] * [-1.0, 1.0][sides[k]]), reach);
            let (kept, far): (Vec<_>, Vec<_>) = near.iter().partition(|&&i| child.is_within(sum.centres.get(i), 3.0));
            child.series = child.series_of(sum, &far);
            let last_row = child.series.get(ORDER - 1).map_or(0.0, |row| largest(row));
            if last_row > tolerance || !child.series.iter().all(|row| row[ORDER - 1].abs() <= tolerance) {
                return None;
            }
            let inherited = mapped(&self.series, sides.map(|side| &TO_HALF[side]));
            add_scaled(child.series.as_flattened_mut(), 1.0, inherited.as_flattened());
            child.halve(sum, &kept, tolerance, depth - 1);
            Some(child)
        });
        self.children = children.into_iter().collect::<Option<_>>().unwrap_or_default();
        self.near = self.children.is_empty().then(|| terms(sum, near).into());
    }

    /// The series that agrees with some terms of a sum at the Chebyshev nodes.
    fn series_of(&self, sum: &KernelSum, chosen: &[usize]) -> Rows {
        let ((translates, weights), dimension) = (terms(sum, chosen), sum.centres.dimension());
        let [across, up] = [0, 1].map(|axis| NODES.map(|node| self.middle[axis] + node * self.reach[axis]));
        let node = |k: usize| [across[k % ORDER], up[k / ORDER]].into_iter().take(dimension);
        let (nodes, mut values) = (Vec::from_iter((0..ORDER.pow(dimension as u32)).flat_map(node)), Vec::new());
        translates.push_sums(&nodes, &weights, &mut values);
        mapped(values.as_chunks().0, [&TO_SERIES; 2])
    }

    fn far(&self, point: [f64; 2]) -> f64 {
        vectorised!({
            let mut sums = match self.series[..] {
                [] => return 0.0,
                [row] => row,
                _ => combined(chebyshev((point[1] - self.middle[1]) / self.reach[1]).iter().copied(), &self.series),
            };
            let along = chebyshev((point[0] - self.middle[0]) / self.reach[0]);
            for i in 0..ORDER {
                sums[i] *= along[i];
            }
            add_lanes(sums)
        })
    }
}

/// The sites as seen from an origin.
fn moved(sites: &Sites, origin: [f64; 2]) -> Sites {
    let last = sites.dimension() - 1;
    Sites::from_flat(last + 1, sites.coordinates().iter().enumerate().map(|(k, x)| x - origin[k & last]).collect())
}

/// The first and the last coordinate.
fn pair(site: &[f64]) -> [f64; 2] {
    [site[0], site[site.len() - 1]]
}

/// Applies one map along the rows and, if there are several, another across them.
fn mapped(rows: &[[f64; ORDER]], [along, across]: [&Map; 2]) -> Rows {
    let (mut first, mut second) = (rows.to_vec(), rows.to_vec());
    vectorised!({
        for row in &mut first {
            *row = combined(row.iter().copied(), along);
        }
        for (j, row) in second.iter_mut().enumerate() {
            *row = if first.len() == 1 { first[0] } else { combined(across.iter().map(|row| row[j]), &first) };
        }
    });
    second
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
    use crate::data::Domain;
    use crate::kernel::trend::Polynomial;
    use crate::kernel::{Kernel, Profile};
    use crate::spatial::grid;
    use crate::spec::{Smoothness, Trend};

    #[test]
    fn values_are_those_of_the_plain_sum() {
        for profile in Smoothness::ALL.map(Profile::Matern).into_iter().chain([Profile::ThinPlate]) {
            for (dimension, length) in [(1, 1.0), (2, 1.0), (2, 0.03)] {
                let draw =
                    |side, count, task| grid::uniform(&Domain::new(vec![side; dimension]).unwrap(), count, 0, task);
                let sum = KernelSum {
                    kernel: Kernel::new(profile, vec![length; dimension], Trend::Linear),
                    centres: draw([1e9, 1e9 + 1.0], 600, "centres"),
                    weights: (0..600).map(|k| f64::from(k * k).sin()).collect(),
                    polynomial: Polynomial {
                        origin: vec![1e9; dimension],
                        constant: 1.0,
                        slopes: vec![2.0; dimension],
                    },
                };
                let (far, sites) = (FarField::new(&sum), draw([1e9 - 0.1, 1e9 + 1.1], 500, "sites"));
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
