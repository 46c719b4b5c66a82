//! Convex pieces of a polygon that cover what it has of a box, so that a bound at one point of each reaches all of that.

use super::boxes::Sides;
use super::{Outline, Point, distance, is_within, turn};

/// A convex part of the polygon.
#[derive(Debug, Clone, Copy)]
pub struct Piece {
    /// One of its points, and an upper bound on the distance from there to any other.
    pub anchor: Point,
    pub reach: f64,
    /// A lower bound on its area.
    pub area: f64,
}

pub(super) fn centre(points: &[Point]) -> Point {
    [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64)
}

/// The part of a convex polygon that lies in a box, by Sutherland–Hodgman clipping.
pub fn clipped(points: &[Point], cell: Sides) -> Vec<Point> {
    [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().fold(points.to_vec(), |points, (axis, end)| {
        let beyond = |point: &Point| (point[axis] - cell[axis][end]) * if end == 0 { -1.0 } else { 1.0 };
        let edge = |(a, b): (&Point, &Point)| {
            let (here, there) = (beyond(a), beyond(b));
            let crossing =
                ((here > 0.0) != (there > 0.0)).then(|| [0, 1].map(|k| a[k] + here / (here - there) * (b[k] - a[k])));
            (here <= 0.0).then_some(*a).into_iter().chain(crossing)
        };
        points.iter().zip(points.iter().cycle().skip(1)).flat_map(edge).collect()
    })
}

impl Outline {
    /// There are none if the box lies outside.
    pub fn pieces(&self, cell: Sides) -> Vec<Piece> {
        let ([width, height], rounding) =
            (cell.map(|[low, high]| high - low), 1e-14 * crate::numeric::simd::largest(self.sides().as_flattened()));
        if self.holds_box(cell) {
            let (anchor, reach) = (cell.map(|[low, high]| low.midpoint(high)), width.hypot(height) / 2.0 + rounding);
            return vec![Piece { anchor, reach, area: 0.999 * width * height }];
        }
        // A triangle that only grazes the box is taken from a wider one, so that its piece is no sliver.
        let [tight, wide] = [0.0, 0.25].map(|share| {
            let room = share * width.max(height) + rounding;
            cell.map(|[low, high]| [low - room, high + room])
        });
        let triangles = self.triangles_about(tight).map(|k| self.triangles()[k].corners);
        let piece = |corners: [Point; 3]| {
            let points = clipped(&corners, wide);
            let (inner, reach) =
                (centre(&points), |from: Point| points.iter().fold(0.0, |most, &own| distance(from, own).max(most)));
            let nearest = corners.into_iter().min_by(|&a, &b| distance(a, inner).total_cmp(&distance(b, inner)));
            let anchor = nearest.filter(|_| !is_within(corners, inner)).unwrap_or(inner);
            let area: f64 = points.windows(2).map(|side| turn(points[0], side[0], side[1]) / 2.0).sum();
            Piece {
                anchor,
                reach: reach(anchor) + 2.0 * rounding,
                area: (0.999 * area - 8.0 * rounding * reach(inner)).max(0.0),
            }
        };
        triangles.filter(|corners| !clipped(corners, tight).is_empty()).map(piece).collect()
    }
}
