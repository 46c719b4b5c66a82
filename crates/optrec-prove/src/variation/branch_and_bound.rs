//! An upper bound on the dual norm by branch and bound, for a few inputs.
//!
//! Scale a hinge until its largest slope is 1 in size, and cut its other slopes and its bias into boxes. In a box, a site
//! whose argument t lies in [l, u] about 0 has λ·t ≤ max(t, 0) ≤ λ·(t − l), with λ = u/(u − l); the others are linear.
//! So the sum lies between two affine functions, which meet as the square of the box's size. The box with the highest
//! bound is halved until the work runs out: that bound holds at any time.

use std::collections::BinaryHeap;

use optrec_core::data::Sites;
use optrec_core::numeric::simd::{dot, inline_dot, largest, vectorised};

use super::cloud::{Aligned, Cloud, Lane, ROWS, argument, lanes};

/// Measured: with more inputs than this, no affordable number of boxes beats a bound from averages.
pub const MOST_INPUTS: usize = 6;
/// The budget, in blocks of sites times inputs: about a fifth of a second. More only tightens the bound.
const WORK: usize = 4_000_000;
/// The search ends once the bound is within this share of a sum that some hinge attains.
const CLOSE: f64 = 0.005;

/// A box of hinges, by its centre and half of each side. The bias comes last in both.
#[derive(Clone, Copy)]
struct Cell {
    centre: [f64; MOST_INPUTS + 1],
    halves: [f64; MOST_INPUTS + 1],
}

struct Sums {
    sites: Cloud,
    sizes: Cloud,
    weights: Vec<Lane>,
    /// Σ vᵢ·xᵢ: the opposite hinge has a sum that is less by its product with ω.
    moment: Vec<f64>,
}

impl Sums {
    /// A bound on the size of the sum in a box or its opposite. Raises `attained` to about its size at the centre.
    fn bound(&self, Cell { centre, halves }: &Cell, attained: &mut f64) -> f64 {
        let dimension = self.sites.dimension;
        let (mut slopes, mut lifts, mut middle) = ([0.0; MOST_INPUTS + 1], [0.0; 2], 0.0);
        vectorised!(for (number, weights) in self.weights.iter().enumerate() {
            let block = self.sites.block(number);
            let (arguments, reaches) = (argument(block, centre), argument(self.sizes.block(number), halves));
            let (mut shares, mut gaps, mut heights) = ([0.0; ROWS], [0.0; ROWS], [0.0; ROWS]);
            let (mut rising, mut falling) = ([0.0; ROWS], [0.0; ROWS]);
            let positive = |x: f64| if x > 0.0 { x } else { 0.0 };
            for i in 0..ROWS {
                let (high, low) = (positive(arguments[i] + reaches[i]), positive(reaches[i] - arguments[i]));
                let share = high / (high + low + 1e-300);
                (shares[i], gaps[i], heights[i]) = (share * weights[i], share * low, positive(arguments[i]));
                (rising[i], falling[i]) = (positive(weights[i]), positive(-weights[i]));
            }
            for (slope, Aligned(column)) in slopes.iter_mut().zip(block) {
                *slope += inline_dot(column, &shares);
            }
            slopes[dimension] += inline_dot(&shares, &[1.0; ROWS]);
            lifts = [lifts[0] + inline_dot(&gaps, &rising), lifts[1] + inline_dot(&gaps, &falling)];
            middle += inline_dot(&heights, weights);
        });
        let along = |vector: &[f64]| (0..dimension).map(|k| vector[k] * centre[k]).sum::<f64>();
        let (length, mut most) = (along(centre).sqrt(), 0.0_f64);
        for (turned, sign) in [(0.0, 1.0), (0.0, -1.0), (1.0, 1.0), (1.0, -1.0)] {
            let lift = lifts[usize::from(sign < 0.0)];
            let slopes: [f64; MOST_INPUTS + 1] =
                std::array::from_fn(|k| sign * (slopes[k] - turned * self.moment.get(k).unwrap_or(&0.0)));
            // |ω| is at least 1, and at least its part along the centre's direction.
            let level = ((along(&slopes) + slopes[dimension] * centre[dimension] + lift) / length).max(0.0);
            let tilt = (0..dimension).map(|k| halves[k] * (slopes[k] - level * centre[k] / length).abs());
            most = most.max(level + tilt.sum::<f64>() + halves[dimension] * slopes[dimension].abs());
        }
        *attained = attained.max(middle.abs().max((middle - along(&self.moment)).abs()) / length);
        most
    }
}

/// The dual norm of weights that sum to 0, up to the rounding that the caller pads.
pub fn dual_norm(sites: &Sites, weights: &[f64]) -> f64 {
    let dimension = sites.dimension();
    let sizes = Sites::from_flat(dimension, sites.coordinates().iter().map(|x| x.abs()).collect());
    let moment = (0..dimension).map(|axis| dot(weights, &Vec::from_iter(sites.axis(axis)))).collect();
    let sums = Sums { sites: Cloud::new(sites), sizes: Cloud::new(&sizes), weights: lanes(weights), moment };
    let mut leverage = Vec::from_iter((0..dimension).map(|k| sizes.axis(k).sum::<f64>() / sites.len() as f64));
    leverage.push(1.0);
    // Beyond the sites the bias changes nothing. A power of 2 is halved with no rounding.
    let reach = largest(&Vec::from_iter(sizes.iter().map(|site| site.iter().sum::<f64>())));
    let reach = 2_f64.powi((1.01 * reach).max(1e-30).log2().ceil() as i32);
    let mut boxes = Vec::from_iter((0..dimension).map(|face| {
        let mut halves = [1.0; MOST_INPUTS + 1];
        (halves[face], halves[dimension]) = (0.0, reach);
        Cell { centre: std::array::from_fn(|k| f64::from(k == face)), halves }
    }));
    // Bounds are kept as their bits, which order as they do.
    let mut attained = 0.0;
    let mut open = BinaryHeap::from_iter(boxes.iter().map(|whole| sums.bound(whole, &mut attained).to_bits()).zip(0..));
    for _ in 0..WORK / (2 * (sums.weights.len() + 1) * (dimension + 2)) {
        let Some(&(bound, place)) = open.peek() else { break };
        let Cell { centre, mut halves } = boxes[place];
        let axis = (0..=dimension).max_by(|&a, &b| (halves[a] * leverage[a]).total_cmp(&(halves[b] * leverage[b])));
        let axis = axis.unwrap_or(0);
        if f64::from_bits(bound) <= (1.0 + CLOSE) * attained || halves[axis] < 1e-12 * reach {
            break;
        }
        open.pop();
        halves[axis] /= 2.0;
        boxes.push(boxes[place]);
        for (side, place) in [(-1.0, place), (1.0, boxes.len() - 1)] {
            boxes[place] = Cell { centre, halves };
            boxes[place].centre[axis] += side * halves[axis];
            open.push((sums.bound(&boxes[place], &mut attained).to_bits(), place));
        }
    }
    open.peek().map_or(f64::INFINITY, |top| f64::from_bits(top.0))
}
