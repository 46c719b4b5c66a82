//! A function of the plane that is linear on each triangle of a mesh. Outside, it has its value at the nearest point.

use std::sync::Arc;

use super::{Array, is_clean};
use crate::numeric::rounding::Enclosure;
use crate::numeric::statistics::extent;
use crate::plane::{Boxes, Mesh, Point, distance, is_within, turn};

#[derive(Debug, Clone)]
pub struct Facets {
    /// Two coordinates for each node, and three nodes for each triangle, anticlockwise.
    pub nodes: Array,
    pub triangles: Array,
    pub values: Array,
    boxes: Arc<Boxes>,
}

impl PartialEq for Facets {
    fn eq(&self, other: &Self) -> bool {
        (&self.nodes, &self.triangles, &self.values) == (&other.nodes, &other.triangles, &other.values)
    }
}

impl Facets {
    /// None unless the three agree.
    pub fn new(nodes: Array, triangles: Array, values: Array) -> Option<Self> {
        let is_sound = nodes.len() == 2 * values.len()
            && is_clean(&nodes)
            && !triangles.is_empty()
            && triangles.len().is_multiple_of(3)
            && triangles.iter().all(|node| (0.0..values.len() as f64).contains(node));
        let corners = |triangle: &[f64; 3]| triangle.map(|node| nodes.as_chunks::<2>().0[node as usize]);
        let boxes = is_sound.then(|| Boxes::new(triangles.as_chunks::<3>().0.iter().map(corners)))?.into();
        Some(Self { nodes, triangles, values, boxes })
    }

    /// The function 0, unless the mesh is empty.
    pub fn on(Mesh { nodes, triangles }: &Mesh) -> Option<Self> {
        let triangles = triangles.iter().flatten().map(|&node| node as f64).collect();
        Self::new(nodes.concat().into(), triangles, vec![0.0; nodes.len()].into())
    }

    /// Another function on its mesh.
    pub fn with_values(&self, values: Array) -> Self {
        Self { values, ..self.clone() }
    }

    fn triangle(&self, place: usize) -> ([usize; 3], [Point; 3]) {
        let nodes = self.triangles.as_chunks::<3>().0[place].map(|node| node as usize);
        (nodes, nodes.map(|node| self.nodes.as_chunks::<2>().0[node]))
    }

    /// The distance from a point to a triangle, and the shares of its nodes at its nearest point.
    fn nearest_in(&self, place: usize, point: Point) -> (f64, [f64; 3]) {
        let corners = self.triangle(place).1;
        let edge = |k: usize| (corners[(k + 1) % 3], corners[(k + 2) % 3]);
        if is_within(corners, point) {
            let areas = [0, 1, 2].map(edge).map(|(a, b)| turn(a, b, point));
            return (0.0, areas.map(|area| area / areas.iter().sum::<f64>()));
        }
        let on_edge = |k: usize| {
            let ((a, b), mut shares) = (edge(k), [0.0; 3]);
            let along = (point[0] - a[0]) * (b[0] - a[0]) + (point[1] - a[1]) * (b[1] - a[1]);
            let share = (along / distance(a, b).powi(2)).clamp(0.0, 1.0);
            (shares[(k + 1) % 3], shares[(k + 2) % 3]) = (1.0 - share, share);
            (distance(point, [0, 1].map(|axis| a[axis] + share * (b[axis] - a[axis]))), shares)
        };
        [1, 2].map(on_edge).into_iter().fold(on_edge(0), |best, own| if own.0 < best.0 { own } else { best })
    }

    /// The nodes whose values give that at a point, with their shares. Those are NaN at a gap.
    pub fn shares(&self, point: Point) -> [(usize, f64); 3] {
        let place = self.boxes.nearest(point, |place| self.nearest_in(place, point).0).unwrap_or(0);
        let (nodes, shares) = (self.triangle(place).0, self.nearest_in(place, point).1);
        [0, 1, 2].map(|k| (nodes[k], shares[k]))
    }

    pub fn value(&self, point: Point) -> f64 {
        self.shares(point).iter().map(|&(node, share)| share * self.values[node]).sum()
    }

    /// Its range over what the mesh has of a box, which may be a point.
    pub fn range(&self, [[west, east], [south, north]]: [[f64; 2]; 2]) -> Enclosure {
        let meets = |[x, y]: &[[f64; 2]; 2]| x[0] <= east && west <= x[1] && y[0] <= north && south <= y[1];
        let near = self.boxes.find(meets).filter(|_| west < east || south < north);
        let values = near.flat_map(|place| self.triangle(place).0).map(|node| self.values[node]);
        let own = self.shares([west, south]).map(|(node, _)| self.values[node].abs()).into_iter().sum::<f64>();
        let [low, high] = extent(values.chain([self.value([west, south])]));
        Enclosure { low, high }.widen(1e-14 * own)
    }
}
