//! A polygon with its holes, and which points and segments lie in it. Its boundary belongs to it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::boxes::{Boxes, Sides, around, may_meet, overlap};
use super::paths::Paths;
use super::triangulation::{Triangle, fill};
use super::{Point, is_within, turn};
use crate::error::refuse;
use crate::syntax::{self, stored_as_text};
use crate::text::Exact;
use crate::{Error, Result};

/// Rings of points, each closed from its last point to its first. The first is the exterior, and the others are holes.
pub type Rings = Vec<Vec<[f64; 2]>>;

/// The most corners. The lengths of the paths between them can take their square in memory.
const MOST_CORNERS: usize = 50_000;

/// The union of some polygons. Written `polygon(0/0 4/0 0/4)(1/1 2/1 1/2)`, with ` + ` between several.
#[derive(Clone)]
pub struct Outline(Arc<Parts>);

struct Parts {
    given: Vec<Rings>,
    /// In the order of their points. Where the boundary touches itself, a point has several.
    corners: Vec<Corner>,
    sides: Sides,
    edges: Boxes,
    triangles: Vec<Triangle>,
    faces: Boxes,
    paths: Paths,
}

/// Two edges that meet, with the inside on their left.
#[derive(Debug, Clone, Copy)]
pub struct Corner {
    pub before: Point,
    pub at: Point,
    pub after: Point,
}

impl Corner {
    /// Whether the inside spans more than half a turn here.
    pub(super) fn is_reflex(&self) -> bool {
        turn(self.before, self.at, self.after) < 0.0
    }

    /// Whether the way to a point starts inside.
    fn opens_to(&self, point: Point) -> bool {
        let (first, second) = (turn(self.before, self.at, point) >= 0.0, turn(self.at, self.after, point) >= 0.0);
        if self.is_reflex() { first || second } else { first && second }
    }
}

impl Outline {
    pub fn new(mut given: Vec<Rings>) -> Result<Self> {
        for ring in given.iter_mut().flatten() {
            ring.dedup();
            ring.truncate(ring.len() - usize::from(ring.len() > 1 && ring.first() == ring.last()));
        }
        given.iter_mut().for_each(|rings| rings.retain(|ring| !ring.is_empty()));
        given.retain(|rings| !rings.is_empty());
        Error::check_limit(
            "corners",
            given.iter().flatten().map(Vec::len).sum(),
            MOST_CORNERS,
            "simplify the polygon",
        )?;
        let (mut corners, triangles) = fill(&given)?;
        if triangles.is_empty() {
            refuse!("the polygon has no inside");
        }
        corners.sort_by(|a, b| a.at.partial_cmp(&b.at).unwrap_or(std::cmp::Ordering::Equal));
        let edges = Boxes::new(corners.iter().map(|corner| [corner.at, corner.after]));
        let (faces, paths) = (Boxes::new(triangles.iter().map(|triangle| triangle.corners)), Paths::new(&corners));
        let sides = around(corners.iter().map(|corner| corner.at));
        Ok(Self(Arc::new(Parts { given, corners, sides, edges, triangles, faces, paths })))
    }

    /// The polygons as they were given.
    pub fn polygons(&self) -> &[Rings] {
        &self.0.given
    }

    pub fn corners(&self) -> &[Corner] {
        &self.0.corners
    }

    pub fn triangles(&self) -> &[Triangle] {
        &self.0.triangles
    }

    pub(super) fn paths(&self) -> &Paths {
        &self.0.paths
    }

    pub fn sides(&self) -> Sides {
        self.0.sides
    }

    pub fn area(&self) -> f64 {
        self.triangles().iter().map(|Triangle { corners: [a, b, c], .. }| turn(*a, *b, *c) / 2.0).sum()
    }

    /// The triangles that may meet a box.
    pub(super) fn triangles_about(&self, cell: Sides) -> impl Iterator<Item = usize> {
        self.0.faces.find(move |sides| overlap(sides, &cell))
    }

    /// A triangle that holds a point.
    pub fn triangle_of(&self, point: Point) -> Option<usize> {
        self.triangles_about(point.map(|x| [x, x])).find(|&k| is_within(self.triangles()[k].corners, point))
    }

    /// By the edges that cross the ray to the east.
    pub fn contains(&self, point @ [x, y]: Point) -> bool {
        let (ray, mut is_inside) = ([[x, f64::INFINITY], [y, y]], false);
        for Corner { at, after, .. } in self.0.edges.find(|sides| overlap(sides, &ray)).map(|k| self.corners()[k]) {
            let side = turn(at, after, point);
            if side == 0.0 && overlap(&around([at, after].into_iter()), &[[x, x], [y, y]]) {
                return true;
            }
            is_inside ^= (at[1] > y) != (after[1] > y) && (side > 0.0) == (after[1] > y);
        }
        is_inside
    }

    /// A point of it that only rounding parts from one outside, as when that was typed on a slanted edge.
    pub fn beside(&self, point @ [x, y]: Point) -> Option<Point> {
        let [across, up] = self.sides().map(|[low, high]| 4.0 * f64::EPSILON * high.max(-low));
        let around = [0.0, -across, across].into_iter().flat_map(|dx| [0.0, -up, up].map(|dy| [x + dx, y + dy]));
        around.into_iter().find(|&near| self.contains(near)).filter(|&near| near != point)
    }

    /// Whether a path inside joins a point to any of some others.
    pub fn joins(&self, others: impl Iterator<Item = Point>) -> impl Fn(Point) -> bool {
        let (triangles, sources) = (self.triangles(), others.filter_map(|other| Some((self.triangle_of(other)?, 0.0))));
        let found = super::shortest_paths(triangles.len(), sources, |own| {
            triangles[own].neighbours.iter().map(|&next| (next, 1.0))
        });
        move |point| self.triangle_of(point).is_some_and(|own| found[own].0.is_finite())
    }

    /// Whether the segment between two of its points stays in it. None passes where two parts touch at a point.
    pub fn sees(&self, a: Point, b: Point) -> bool {
        let (corners, span) = (self.corners(), around([a, b].into_iter()));
        let blocks = |k: usize| {
            let Corner { at, after, .. } = corners[k];
            let (first, second) = (turn(a, b, at), turn(a, b, after));
            if first == 0.0 && overlap(&span, &at.map(|x| [x, x])) {
                let mut here =
                    corners[corners.partition_point(|own| own.at < at)..].iter().take_while(|own| own.at == at);
                return !here.any(|own| own.opens_to(a) && own.opens_to(b));
            }
            first.min(second) < 0.0
                && first.max(second) > 0.0
                && (turn(at, after, a) < 0.0) != (turn(at, after, b) < 0.0)
        };
        a == b || !self.0.edges.find(|sides| may_meet([a, b], sides)).any(blocks)
    }

    /// Whether a convex polygon, with its corners in either order, lies in it.
    pub fn holds(&self, points: &[Point]) -> bool {
        let edges = || points.iter().copied().zip(points.iter().copied().cycle().skip(1));
        let is_enclosed =
            |point: Point| [1.0, -1.0].iter().any(|way| edges().all(|(a, b)| way * turn(a, b, point) > 0.0));
        let (span, centre) = (around(points.iter().copied()), super::pieces::centre(points));
        // With no corner inside it, the boundary can still cut across from a corner on one of its edges.
        let enters = |Corner { at, after, .. }: Corner| {
            let parts =
                |(a, b): (Point, Point), way: f64| way * turn(a, b, at) <= 0.0 && way * turn(a, b, after) <= 0.0;
            let sides = || points.iter().map(|&point| turn(at, after, point));
            let way = edges().map(|(a, b)| turn(a, b, centre)).sum::<f64>().signum();
            sides().any(|side| side > 0.0) && sides().any(|side| side < 0.0) && !edges().any(|edge| parts(edge, way))
        };
        match is_enclosed(centre) {
            true => {
                self.contains(centre)
                    && !self.0.edges.find(|sides| overlap(sides, &span)).any(|k| enters(self.corners()[k]))
            }
            false => edges().all(|(a, b)| self.contains(a) && self.sees(a, b)),
        }
    }

    pub fn holds_box(&self, [[west, east], [south, north]]: Sides) -> bool {
        self.holds(&[[west, south], [east, south], [east, north], [west, north]])
    }
}

impl PartialEq for Outline {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.polygons() == other.polygons()
    }
}

impl fmt::Debug for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a polygon of {} corners", self.corners().len())
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let point = |&[x, y]: &Point| format!("{}/{}", Exact(x), Exact(y));
        let ring = |ring: &Vec<Point>| format!("({})", Vec::from_iter(ring.iter().map(point)).join(" "));
        let polygon = |rings: &Rings| format!("polygon{}", String::from_iter(rings.iter().map(ring)));
        f.write_str(&Vec::from_iter(self.polygons().iter().map(polygon)).join(" + "))
    }
}

impl FromStr for Outline {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let point = |text: &str| text.split_once('/').and_then(|(x, y)| Some([syntax::number(x)?, syntax::number(y)?]));
        let ring = |text: &str| text.trim().strip_prefix('(')?.split_whitespace().map(point).collect();
        let polygon =
            |text: &str| text.trim().strip_prefix("polygon")?.strip_suffix(')')?.split(')').map(ring).collect();
        match text.split(" + ").map(polygon).collect() {
            Some(polygons) => Self::new(polygons),
            None => refuse!(
                "a polygon is a GeoJSON file, or is written as in polygon(0/0 4/0 0/4), with a ring for each hole"
            ),
        }
    }
}
stored_as_text!(Outline);

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Outline {
        text.parse().unwrap()
    }

    #[test]
    fn the_boundary_is_inside_and_a_hole_is_not() {
        let text = "polygon(0/0 0/4 4/4 4/0)(1/1 1/3 3/3 3/1)";
        let frame = read(text);
        assert_eq!((frame.to_string(), frame.area()), (text.into(), 12.0));
        assert!([[0.0, 0.0], [1.0, 2.0], [0.5, 1.0], [3.5, 3.0]].into_iter().all(|point| frame.contains(point)));
        assert!(![[2.0, 2.0], [-1.0, 0.0], [5.0, 1.0], [f64::NAN, 1.0]].into_iter().any(|point| frame.contains(point)));
        assert!(frame.sees([0.0, 1.0], [4.0, 1.0]) && frame.sees([0.0, 2.0], [2.0, 0.0]));
        assert!(
            !frame.sees([1.0, 1.0], [3.0, 3.0])
                && !frame.sees([1.0, 2.0], [3.0, 2.0])
                && !frame.sees([0.0; 2], [4.0; 2])
        );
        assert!(frame.holds_box([[0.0, 1.0], [0.0, 4.0]]) && frame.holds_box([[0.5, 0.5], [0.0, 4.0]]));
        assert!(![[1.0, 3.0], [0.0, 4.0], [1.5, 2.5], [0.0, 1.1]].into_iter().any(|side| frame.holds_box([side; 2])));
    }

    #[test]
    fn parts_join_along_an_edge_but_not_at_a_point() {
        let [beside, touching] = ["1/0 2/0 2/1 1/1", "1/1 2/1 2/2 1/2"]
            .map(|ring| read(&format!("polygon(0/0 1/0 1/1 0/1) + polygon({ring})")));
        assert!(beside.sees([0.5, 0.5], [1.5, 0.5]) && !touching.sees([0.5, 0.5], [1.5, 1.5]));
        assert_eq!(touching.path([0.5, 0.5], [1.5, 1.5]).0, f64::INFINITY);
    }

    #[test]
    fn a_ring_that_crosses_or_doubles_back_is_refused() {
        let refusal = |text: &str| text.parse::<Outline>().unwrap_err().to_string();
        assert!(refusal("polygon(0/0 1/1 1/0 0/1)").contains("crosses"));
        assert!(refusal("polygon(0/0 1/0 1/1 1/0 2/0 2/2 0/2)").contains("twice"));
        assert!(refusal("polygon(0/0)").contains("no inside") && refusal("polygon(0 0)").contains("written as"));
    }
}
