//! A function made monotone: its values on a grid are put in order along each axis that has a sign, and interpolated
//! multilinearly. Values that are in order already stay as they are.

use super::Formula;
use crate::data::{Domain, Sites};
use crate::function::Function;
use crate::function::spline::{Knots, Mesh, Spline, nodes};
use crate::spatial::grid;
use crate::spec::ShapeConstraints;

/// Cells along each axis of a grid that is kept, for one, two and three inputs. More would follow the function more closely,
/// in a larger file.
const KEPT_CELLS: [usize; 3] = [2000, 255, 40];
/// With more inputs the grid spans only the axes with a sign, and each query pays for all its nodes. These are the most
/// nodes in all, and along one axis.
const MOST_NODES: f64 = 1024.0;
const MOST_ALONG_AXIS: f64 = 128.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Sorted {
    pub inner: Function,
    pub axes: Vec<MonotoneAxis>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct MonotoneAxis {
    pub axis: usize,
    pub sign: f64,
    pub knots: Knots,
}

/// Replaces values on a grid, with the first axis running fastest, by the mean of their running greatest from one end and
/// their running least from the other. That keeps any order along the other axes.
fn put_in_order(values: &mut [f64], axes: impl Iterator<Item = (usize, f64)>) {
    let mut stride = 1;
    for (count, sign) in axes {
        for first in (0..values.len()).filter(|first| sign != 0.0 && first / stride % count == 0) {
            let places = (0..count).map(|k| first + k * stride);
            let running = |sign: f64, places: &mut dyn Iterator<Item = usize>| {
                Vec::from_iter(places.scan(f64::NEG_INFINITY, |most, place| {
                    *most = most.max(sign * values[place]);
                    Some(sign * *most)
                }))
            };
            let (forwards, backwards) = (running(sign, &mut places.clone()), running(-sign, &mut places.clone().rev()));
            places
                .zip(forwards.iter().zip(backwards.iter().rev()))
                .for_each(|(place, (a, b))| values[place] = a.midpoint(*b));
        }
        stride *= count;
    }
}

impl Sorted {
    /// Derived: the most axes that can have a sign, since each needs two nodes.
    pub const MOST_AXES: usize = 10;

    /// A function near `inner` that is monotone everywhere. On a line it has a knot at each of `sites`.
    pub fn of(inner: Function, constraints: &ShapeConstraints, domain: &Domain, sites: &Sites) -> Function {
        let (sides, count) = (domain.sides(), constraints.monotone_axes().count());
        // A side may hold only a few doubles, and each knot must be another.
        let equal = |[low, high]: [f64; 2], cells: usize| {
            let most = (high - low) / (4.0 * f64::EPSILON * high.max(-low));
            Knots::Equal { low, high: high.max(low.next_up() + 1e-100), cells: cells.min(most as usize).max(1) }
        };
        if sides.len() > 3 {
            let cells = MOST_NODES.powf((count as f64).recip()).min(MOST_ALONG_AXIS).round() as usize - 1;
            let axes = constraints
                .monotone_axes()
                .map(|(axis, sign)| MonotoneAxis { axis, sign, knots: equal(sides[axis], cells) })
                .collect();
            return Formula::Sorted(Self { inner, axes }).on(domain);
        }
        let cells = |&side: &[f64; 2]| equal(side, KEPT_CELLS[sides.len() - 1]);
        let axes = match *sides {
            [side @ [low, high]] if low < high => {
                vec![Knots::through(side, grid::cuts(side, KEPT_CELLS[0]).into_iter().chain(sites.axis(0)), 0.0)]
            }
            _ => sides.iter().map(cells).collect(),
        };
        let mut values = inner.values(&nodes(&axes));
        put_in_order(&mut values, axes.iter().map(|knots| knots.cells() + 1).zip(constraints.signs.iter().copied()));
        Function::Spline(Spline { mesh: Mesh { degree: 1, axes }, coefficients: values.into() })
    }

    pub fn value(&self, site: &[f64]) -> f64 {
        let (nodes, mut coordinates) = (nodes(self.axes.iter().map(|axis| &axis.knots)), Vec::new());
        for node in nodes.iter() {
            let first = coordinates.len();
            coordinates.extend_from_slice(site);
            self.axes.iter().zip(node).for_each(|(own, &x)| coordinates[first + own.axis] = x);
        }
        let mut values = self.inner.values(&Sites::from_flat(site.len(), coordinates));
        put_in_order(&mut values, self.axes.iter().map(|own| (own.knots.cells() + 1, own.sign)));
        for MonotoneAxis { axis, knots, .. } in &self.axes {
            let x = site[*axis].clamp(knots.at(0), knots.at(knots.cells()));
            let cell = knots.cell(x);
            let share = (x - knots.at(cell)) / (knots.at(cell + 1) - knots.at(cell));
            values = values
                .chunks(knots.cells() + 1)
                .map(|line| line[cell] + share * (line[cell + 1] - line[cell]))
                .collect();
        }
        values[0]
    }
}
