//! Lattices and random sites in a box, with the quadrature weight of each.

use rand::RngExt;

use crate::data::{Domain, Sites};
use crate::numeric::random;
use crate::numeric::rounding::Enclosure;

/// The draws from a box for each site that is wanted in a polygon.
const TRIES: usize = 2000;

/// A quadrature rule on a box.
pub struct Cubature {
    pub sites: Sites,
    /// The volume that each site stands for.
    pub volumes: Vec<f64>,
}

/// The products of one point and weight from each axis, with the first axis running fastest.
pub fn product(axes: &[Vec<(f64, f64)>]) -> Cubature {
    let count = axes.iter().map(Vec::len).product();
    let (mut coordinates, mut volumes) = (Vec::with_capacity(count * axes.len()), vec![1.0; count]);
    for (mut index, volume) in volumes.iter_mut().enumerate() {
        for axis in axes {
            let (x, weight) = axis[index % axis.len()];
            coordinates.push(x);
            *volume *= weight;
            index /= axis.len();
        }
    }
    Cubature { sites: Sites::from_flat(axes.len(), coordinates), volumes }
}

/// The centres of this many equal cells along each axis.
pub fn centres(domain: &Domain, cells: usize) -> Cubature {
    let axis = |&[low, high]: &[f64; 2]| {
        let side = (high - low) / cells as f64;
        Vec::from_iter((0..cells).map(|k| (low + side * (k as f64 + 0.5), side)))
    };
    product(&Vec::from_iter(domain.sides().iter().map(axis)))
}

/// The trapezoid rule on rising points.
pub fn trapezoid(points: &[f64]) -> Vec<(f64, f64)> {
    let at = |k: usize| points[k.min(points.len() - 1)];
    (0..points.len()).map(|k| (at(k), (at(k + 1) - at(k.saturating_sub(1))) / 2.0)).collect()
}

/// The ends of this many equal cells of a side.
pub fn cuts([low, high]: [f64; 2], cells: usize) -> Vec<f64> {
    (0..cells).map(|k| (low + (high - low) * k as f64 / cells as f64).min(high)).chain([high]).collect()
}

/// Points that cover a side with this many cells, all exactly equal: each point is a whole multiple of a power of two.
pub fn exact_cuts([low, high]: [f64; 2], cells: usize) -> Vec<f64> {
    let quantum = libm::ldexp(1.0, (libm::ilogb(high - low) - 30).max(libm::ilogb(high.max(-low)) - 50));
    let first = (low / quantum).floor();
    let step = (((high / quantum).ceil() - first) / cells as f64).ceil();
    (0..=cells).map(|k| (first + step * k as f64) * quantum).collect()
}

/// Numbers of cells along each axis that are about `count` in all, and as near to cubes as they can be.
pub fn shape(sides: &[f64], count: f64) -> Vec<usize> {
    let (mut order, mut shape, mut left) = (Vec::from_iter(0..sides.len()), vec![1; sides.len()], count);
    order.sort_by(|&a, &b| sides[a].total_cmp(&sides[b]));
    for (done, &axis) in order.iter().enumerate() {
        let volume: f64 = order[done..].iter().map(|&other| sides[other] / sides[axis]).product();
        shape[axis] = ((left / volume).powf(((sides.len() - done) as f64).recip()).round() as usize).max(1);
        left /= shape[axis] as f64;
    }
    shape
}

/// The corners of a box.
pub fn corners(cell: &[[f64; 2]]) -> Sites {
    let ends = |&[low, high]: &[f64; 2]| if low < high { vec![(low, 1.0), (high, 1.0)] } else { vec![(low, 1.0)] };
    product(&Vec::from_iter(cell.iter().map(ends))).sites
}

/// The centre of a box, and a bound on its distance from the ends of each side.
pub fn centre_and_reaches(cell: &[[f64; 2]]) -> (Vec<f64>, Vec<f64>) {
    cell.iter().map(|&[low, high]| Enclosure { low, high }.centre_and_margin()).unzip()
}

/// About this many points that cover a box evenly, its faces too: a lattice in up to three dimensions, and random ones
/// in more.
pub fn cover(domain: &Domain, count: usize) -> Sites {
    let sides = domain.sides();
    if domain.outline().is_some() {
        return uniform(domain, count, 0, "cover");
    }
    if sides.len() > 3 {
        // Points that are drawn from a wider box stop on its faces.
        let wider = uniform(domain, count, 0, "cover");
        let spread = |(x, &[low, high]): (&f64, &[f64; 2])| (x + 0.2 * (x - low.midpoint(high))).clamp(low, high);
        let coordinates = wider.coordinates().iter().zip(sides.iter().cycle()).map(spread);
        return Sites::from_flat(sides.len(), coordinates.collect());
    }
    let wide = sides.iter().filter(|[low, high]| low < high).count().max(1);
    let cells = ((count as f64).powf((wide as f64).recip()).round() as usize).max(2) - 1;
    let axis = |&side: &[f64; 2]| trapezoid(&cuts(side, if side[0] < side[1] { cells } else { 0 }));
    product(&Vec::from_iter(sides.iter().map(axis))).sites
}

/// Uniform sites in a domain. A polygon that fills next to none of its box gets its corners too.
pub fn uniform(domain: &Domain, count: usize, seed: u64, task: &str) -> Sites {
    let (mut rng, sides) = (random::stream(seed, task), domain.sides());
    let mut draw = |&[low, high]: &[f64; 2]| (low + (high - low) * rng.random::<f64>()).min(high);
    let Some(outline) = domain.outline() else {
        return Sites::from_flat(sides.len(), sides.iter().cycle().take(count * sides.len()).map(draw).collect());
    };
    let drawn =
        (0..TRIES * count).map(|_| Vec::from_iter(sides.iter().map(&mut draw))).filter(|site| domain.contains(site));
    let further = Vec::from_iter(sides[2..].iter().map(|side| side[0]));
    let corners = outline.corners().iter().cycle().map(|corner| [&corner.at[..], &further].concat());
    Sites::from_flat(sides.len(), drawn.chain(corners).take(count).flatten().collect())
}
