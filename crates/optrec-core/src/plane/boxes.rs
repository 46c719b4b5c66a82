//! A hierarchy of bounding boxes over edges or triangles.

use std::ops::Range;

use super::Point;
use crate::numeric::statistics::extent;

/// The least and greatest coordinate along each axis.
pub type Sides = [[f64; 2]; 2];

/// Shapes in a leaf. Fewer make a deeper walk, and more make more exact tests.
const LEAF: usize = 4;

#[derive(Debug)]
pub struct Boxes {
    order: Vec<usize>,
    /// Each node's subtree follows it, and ends before `next`.
    nodes: Vec<Node>,
}

#[derive(Debug)]
struct Node {
    sides: Sides,
    shapes: Range<usize>,
    next: usize,
}

pub fn around(points: impl Iterator<Item = Point> + Clone) -> Sides {
    [0, 1].map(|axis| extent(points.clone().map(|point| point[axis])))
}

pub fn overlap(a: &Sides, b: &Sides) -> bool {
    a[0][0] <= b[0][1] && b[0][0] <= a[0][1] && a[1][0] <= b[1][1] && b[1][0] <= a[1][1]
}

/// Whether a segment may meet a box. It errs towards yes by far more than rounding.
pub fn may_meet([a, b]: [Point; 2], sides: &Sides) -> bool {
    let ([[west, east], [south, north]], [dx, dy]) = (*sides, [b[0] - a[0], b[1] - a[1]]);
    let (ups, overs) = ([south, north].map(|y| dx * (y - a[1])), [west, east].map(|x| dy * (x - a[0])));
    let room = 1e-12 * (ups[0].abs() + ups[1].abs() + overs[0].abs() + overs[1].abs());
    overlap(&around([a, b].into_iter()), sides)
        && ups[0].min(ups[1]) - overs[0].max(overs[1]) <= room
        && ups[0].max(ups[1]) - overs[0].min(overs[1]) >= -room
}

impl Boxes {
    /// Over shapes that each lie within the hull of some points.
    pub fn new<const N: usize>(shapes: impl Iterator<Item = [Point; N]>) -> Self {
        let sides = Vec::from_iter(shapes.map(|points| around(points.into_iter())));
        let mut boxes = Self { order: (0..sides.len()).collect(), nodes: Vec::new() };
        boxes.split(&sides, 0..sides.len());
        boxes
    }

    fn split(&mut self, all: &[Sides], shapes: Range<usize>) {
        let (place, own) = (self.nodes.len(), &mut self.order[shapes.clone()]);
        let sides = [0, 1].map(|axis| extent(own.iter().flat_map(|&shape| all[shape][axis])));
        self.nodes.push(Node { sides, shapes: shapes.clone(), next: 0 });
        if own.len() > LEAF {
            let (axis, half) = (usize::from(sides[1][1] - sides[1][0] > sides[0][1] - sides[0][0]), own.len() / 2);
            let middle = |&shape: &usize| all[shape][axis][0] + all[shape][axis][1];
            own.select_nth_unstable_by(half, |a, b| middle(a).total_cmp(&middle(b)));
            self.split(all, shapes.start..shapes.start + half);
            self.split(all, shapes.start + half..shapes.end);
        }
        self.nodes[place].next = self.nodes.len();
    }

    /// The shapes in every leaf whose box is of interest, as are all the boxes around it.
    pub fn find(&self, mut is_of_interest: impl FnMut(&Sides) -> bool) -> impl Iterator<Item = usize> {
        let mut place = 0;
        let leaves = std::iter::from_fn(move || {
            loop {
                let Node { sides, shapes, next } = self.nodes.get(place)?;
                let is_open = is_of_interest(sides);
                place = if is_open { place + 1 } else { *next };
                if is_open && shapes.len() <= LEAF {
                    return Some(&self.order[shapes.clone()]);
                }
            }
        });
        leaves.flatten().copied()
    }

    /// The shape that is nearest to a point, given the distance to each.
    pub fn nearest(&self, point: Point, distance: impl Fn(usize) -> f64) -> Option<usize> {
        let (best, mut found) = (std::cell::Cell::new(f64::INFINITY), None);
        let gap = |sides: &Sides| super::distance(point, [0, 1].map(|k| point[k].max(sides[k][0]).min(sides[k][1])));
        // Shapes whose boxes hold the point go first, so that the second pass has little left to see.
        for reach in [0.0, f64::INFINITY] {
            for shape in self.find(|sides| gap(sides) <= reach && gap(sides) < best.get()) {
                let own = distance(shape);
                if own < best.get() {
                    best.set(own);
                    found = Some(shape);
                }
            }
        }
        found
    }
}
