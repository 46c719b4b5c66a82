//! Polygons of the plane: what lies inside, the shortest paths there, and triangles that fill them.
//!
//! Every test of a side is exact (Shewchuk, 1997), so a path that is found never leaves the polygon.

mod boxes;
mod outline;
mod paths;
mod pieces;
mod triangulation;

pub use boxes::Boxes;
pub use outline::{Outline, Rings};
pub use paths::shortest_paths;
pub use pieces::{Piece, clipped};
pub use triangulation::{Mesh, Triangle};

pub type Point = [f64; 2];

/// Positive if `c` lies to the left of the line from `a` to `b`, and 0 on it: twice the signed area, with its exact sign.
#[inline]
pub fn turn(a: Point, b: Point, c: Point) -> f64 {
    let [a, b, c] = [a, b, c].map(|[x, y]| robust::Coord { x, y });
    robust::orient2d(a, b, c)
}

#[inline]
pub fn distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The first two coordinates of a site.
#[inline]
pub fn plan(site: &[f64]) -> Point {
    [site[0], site[1]]
}

/// Whether a point lies in a triangle, or on it. Its corners run anticlockwise.
pub fn is_within([a, b, c]: [Point; 3], point: Point) -> bool {
    turn(a, b, point) >= 0.0 && turn(b, c, point) >= 0.0 && turn(c, a, point) >= 0.0
}
