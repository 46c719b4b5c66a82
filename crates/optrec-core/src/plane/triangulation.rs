//! Constrained Delaunay triangulations: to tell the inside of some rings from the outside, and to fill it with a mesh.

use std::collections::HashMap;

use spade::handles::{DirectedEdgeHandle, FixedVertexHandle};
use spade::{AngleLimit, CdtEdge, HierarchyHintGenerator, Point2, RefinementParameters, Triangulation};

use super::outline::{Corner, Outline, Rings};
use super::{Point, turn};
use crate::error::refuse;
use crate::text::Exact;
use crate::{Error, Result};

type Cdt = spade::ConstrainedDelaunayTriangulation<Point2<f64>, (), (), (), HierarchyHintGenerator<f64>>;
type Edge<'a> = DirectedEdgeHandle<'a, Point2<f64>, (), CdtEdge<()>, ()>;

/// Refinement keeps angles above this many degrees. Up to about 20, it is known to end.
const LEAST_ANGLE: f64 = 20.0;

/// A triangle between corners of a polygon, anticlockwise, with those beyond its sides.
#[derive(Debug)]
pub struct Triangle {
    pub corners: [Point; 3],
    pub neighbours: Vec<usize>,
}

/// Nodes, and the triangles between them, anticlockwise.
pub struct Mesh {
    pub nodes: Vec<Point>,
    pub triangles: Vec<[usize; 3]>,
}

fn insert(cdt: &mut Cdt, [x, y]: Point) -> Result<FixedVertexHandle> {
    cdt.insert(spade::mitigate_underflow(Point2::new(x, y)))
        .map_err(|_| Error::Setting(format!("the point {}/{} is too large for a polygon", Exact(x), Exact(y))))
}

fn start(edge: Edge) -> Point {
    edge.from().position().into()
}

/// The boundary of the union of some polygons, with the inside on its left, and triangles that fill it.
pub(super) fn fill(parts: &[Rings]) -> Result<(Vec<Corner>, Vec<Triangle>)> {
    let (cdt, rises) = constrained(parts)?;
    let mut depths = vec![None; cdt.num_all_faces()];
    let mut waiting = Vec::from_iter(cdt.convex_hull().map(|edge| (edge, 0)));
    while let Some((edge, depth)) = waiting.pop() {
        let (across, depth) = (edge.rev(), depth + rises.get(&edge.rev().index()).unwrap_or(&0));
        if !across.face().is_outer() && depths[across.face().index()].is_none() {
            depths[across.face().index()] = Some(depth);
            waiting.extend([(across.next(), depth), (across.prev(), depth)]);
        }
    }
    let inside = Vec::from_iter(cdt.inner_faces().filter(|face| depths[face.index()] > Some(0)));
    let places = HashMap::<_, _>::from_iter(inside.iter().map(|face| face.index()).zip(0..));
    let beyond = |edge: Edge| places.get(&edge.rev().face().index()).copied();
    let corner = |edge: Edge| {
        let mut next = edge.next();
        while beyond(next).is_some() {
            next = next.rev().next();
        }
        Corner { before: start(edge), at: start(next), after: start(next.rev()) }
    };
    let edges = inside.iter().flat_map(|face| face.adjacent_edges());
    let triangles = inside.iter().map(|face| face.adjacent_edges()).map(|edges| Triangle {
        corners: edges.map(start),
        neighbours: edges.into_iter().filter_map(beyond).collect(),
    });
    Ok((edges.filter(|&edge| beyond(edge).is_none()).map(corner).collect(), triangles.collect()))
}

/// A triangulation with every ring among its edges, and by how much the number of polygons that hold a point rises on
/// crossing each to its left.
fn constrained(parts: &[Rings]) -> Result<(Cdt, HashMap<usize, i32>)> {
    let (mut cdt, mut rises) = (Cdt::default(), HashMap::new());
    let rings = Vec::from_iter(parts.iter().flat_map(|rings| rings.iter().enumerate()));
    let handles = |(_, ring): &(usize, &Vec<Point>)| ring.iter().map(|&point| insert(&mut cdt, point)).collect();
    let handles = rings.iter().map(handles).collect::<Result<Vec<Vec<_>>>>()?;
    for ((place, ring), handles) in rings.into_iter().zip(handles) {
        let area: f64 = ring.windows(2).map(|side| turn(ring[0], side[0], side[1])).sum();
        let (rise, mut own) = (if (area > 0.0) == (place == 0) { 1 } else { -1 }, std::collections::HashSet::new());
        for (k, next) in
            (0..ring.len()).map(|k| (k, (k + 1) % ring.len())).filter(|&(k, next)| handles[k] != handles[next])
        {
            let [from, to] = [k, next].map(|k| ring[k].map(|x| Exact(x).to_string()).join("/"));
            let edges = cdt.try_add_constraint(handles[k], handles[next]);
            if edges.is_empty() {
                refuse!(
                    "the polygon's edge from {from} to {to} crosses another: merge its parts into one valid polygon"
                );
            }
            for edge in edges {
                if !own.insert(edge.as_undirected()) {
                    refuse!(
                        "the polygon runs twice along its edge from {from} to {to}: give a cut or a spike some width"
                    );
                }
                *rises.entry(edge.index()).or_insert(0) += rise;
                *rises.entry(edge.rev().index()).or_insert(0) -= rise;
            }
        }
    }
    Ok((cdt, rises))
}

impl Outline {
    /// A mesh of about `count` nodes beside its corners and these points. Nodes on its edges are rounded, so nothing may
    /// be proved from it.
    pub fn mesh(&self, points: impl Iterator<Item = Point>, count: usize) -> Result<Mesh> {
        let mut cdt = Cdt::default();
        for corner in self.corners() {
            let (from, to) = (insert(&mut cdt, corner.at)?, insert(&mut cdt, corner.after)?);
            cdt.try_add_constraint(from, to);
        }
        for point in points {
            insert(&mut cdt, point)?;
        }
        let (area, most) = (self.area() / count as f64, 2 * count + 2 * self.corners().len());
        let wanted = RefinementParameters::new()
            .exclude_outer_faces(true)
            .with_angle_limit(AngleLimit::from_deg(LEAST_ANGLE))
            .with_max_allowed_area(area)
            .with_min_required_area(area / 50.0)
            .with_max_additional_vertices(most);
        let outside = std::collections::HashSet::<_>::from_iter(cdt.refine(wanted).excluded_faces);
        let (mut places, mut nodes) = (HashMap::new(), Vec::new());
        let triangles = Vec::from_iter(cdt.inner_faces().filter(|face| !outside.contains(&face.fix())).map(|face| {
            face.adjacent_edges().map(|edge| {
                *places.entry(edge.from().index()).or_insert_with(|| {
                    nodes.push(start(edge));
                    nodes.len() - 1
                })
            })
        }));
        Ok(Mesh { nodes, triangles })
    }
}

impl Mesh {
    /// A triangle's area, and the gradient on it of the hat function of each of its nodes.
    pub fn hats(&self, triangle: [usize; 3]) -> (f64, [Point; 3]) {
        let points = triangle.map(|node| self.nodes[node]);
        let twice = turn(points[0], points[1], points[2]);
        let gradient = |k: usize| {
            let (from, to) = (points[(k + 1) % 3], points[(k + 2) % 3]);
            [(from[1] - to[1]) / twice, (to[0] - from[0]) / twice]
        };
        (twice / 2.0, [0, 1, 2].map(gradient))
    }
}
