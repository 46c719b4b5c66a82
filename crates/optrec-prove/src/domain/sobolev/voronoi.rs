//! Order 1 in two and three dimensions, for p > d.
//!
//! Take two sites 2H apart, and the face that their Voronoi cells share within the domain. Join each point of the face,
//! at distance ρ from both, to the two sites. Hölder's inequality along those rays gives, over the two pyramids,
//!
//! ```text
//! ∫|∇f|^p ≥ |Δf|^p · (d − (d − 1)·p′)^(p−1) · (2H)^(1−p) · ∫_face (H/ρ)^p
//! ```
//!
//! The pyramids of different faces do not overlap, so the faces form a graph that bounds the norm from below. It loses
//! the derivative across the rays, so its bounds are valid but not the best. On a polygon, only the stretches of a face
//! whose two triangles lie inside count.

use optrec_core::data::{Domain, Sites};
use optrec_core::numeric::norms::conjugate;
use optrec_core::numeric::parallel;
use optrec_core::numeric::statistics::extent;
use optrec_core::plane::{Outline, plan};
use optrec_core::spatial::tree::Tree;

use super::chains::Chains;
use super::flux::{Flux, to_mean};
use crate::domain::Graph;
use crate::evidence::Evidence;
use crate::graph::{Edge, Star};

/// Faces are cut back by this share of the distances involved, far more than rounding can move them, and stiffnesses
/// are lowered by as much.
const MARGIN: f64 = 1e-7;
/// A face reaches no further than this many times H, since the integrand (H/ρ)^p beyond adds little. Cutting it only
/// widens the bounds.
const REACH: f64 = 30.0;

/// How often a face that leaves a polygon is halved. Each time doubles the tests, to keep half of what was lost.
const HALVINGS: usize = 5;

/// A point, relative to the site whose cell is being built, with 0 for a missing axis.
type Point = [f64; 3];

fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn mix(a: Point, share: f64, b: Point) -> Point {
    std::array::from_fn(|axis| a[axis] + share * b[axis])
}

fn offset(from: &[f64], to: &[f64]) -> Point {
    std::array::from_fn(|axis| if axis < from.len() { to[axis] - from[axis] } else { 0.0 })
}

/// A segment or a convex polygon, midway between a point and a site.
struct Face {
    site: usize,
    /// H.
    height: f64,
    corners: Vec<Point>,
}

pub struct Voronoi {
    /// The different sites, and the first row at each.
    sites: Sites,
    rows: Vec<usize>,
    tree: Tree,
    domain: Domain,
    p: f64,
    edges: Vec<Edge>,
    /// The faces of the first edges. The other edges join rows at one site.
    faces: Vec<EdgeFace>,
    chains: Option<Chains>,
}

struct EdgeFace {
    /// The site that the corners are relative to.
    origin: usize,
    /// The square of the distance from there beyond which no query can cut it.
    reach: f64,
    corners: Vec<Point>,
}

impl Voronoi {
    pub fn new(all: &Sites, domain: &Domain, p: f64) -> Self {
        let rows = Vec::from_iter(all.runs().map(|run| run.start));
        let sites = all.select(rows.iter().copied());
        let tree = Tree::new(&sites, &vec![1.0; sites.dimension()], 8);
        let chains = domain.outline().map(|outline| Chains::new(outline, &sites, p));
        let mut voronoi =
            Self { chains, sites, rows, tree, domain: domain.clone(), p, edges: Vec::new(), faces: Vec::new() };
        let cells =
            parallel::map_indices(voronoi.rows.len(), 64, |own| voronoi.cell(voronoi.sites.get(own), Some(own)));
        for (own, faces) in cells.into_iter().enumerate() {
            for face in faces.into_iter().filter(|face| own < face.site) {
                let reach = 4.01 * face.corners.iter().fold(0.0, |most, &corner| dot(corner, corner).max(most));
                let ends = [own, face.site].map(|site| voronoi.rows[site]);
                voronoi.edges.push(Edge { ends, stiffness: voronoi.stiffness(&face) });
                voronoi.faces.push(EdgeFace { origin: own, reach, corners: face.corners });
            }
        }
        let repeats = all.runs().flat_map(|run| (run.start + 1..run.end).map(move |row| [run.start, row]));
        voronoi.edges.extend(repeats.map(|ends| Edge { ends, stiffness: f64::INFINITY }));
        voronoi
    }

    /// Faces of the cell of a point, which may be one of the sites. A face that is missed only weakens the bounds.
    fn cell(&self, point: &[f64], own: Option<usize>) -> Vec<Face> {
        let mut others = self.tree.nearest(point, 3 * point.len() + 1);
        others.retain(|&other| Some(other) != own);
        let (mut faces, mut next) = (Vec::new(), 0);
        while next < others.len() {
            match (self.face(point, own, others[next], &mut others), self.domain.outline()) {
                (Some(face), Some(outline)) => self.add_inside(outline, point, face, HALVINGS, &mut faces),
                (face, _) => faces.extend(face),
            }
            next += 1;
        }
        faces
    }

    /// Adds the stretches of a face whose triangles lie in a polygon, even once they are a little larger.
    fn add_inside(&self, outline: &Outline, point: &[f64], face: Face, halvings: usize, faces: &mut Vec<Face>) {
        let (first, last, other) = (face.corners[0], face.corners[1], self.sites.get(face.site));
        let (along, towards) = (mix(last, -1.0, first), offset(point, other));
        let margin = MARGIN * face.height / 4.0 + 1e-15 * (point[0].abs() + point[1].abs());
        let holds = |apex: &[f64], away: f64| {
            let end = |corner: Point, way: f64| {
                let past = mix(
                    mix(corner, way * margin / dot(along, along).sqrt(), along),
                    away * margin / (2.0 * face.height),
                    towards,
                );
                let beyond = mix(
                    past,
                    way * margin * dot(corner, corner).sqrt() / face.height / dot(along, along).sqrt(),
                    along,
                );
                [point[0] + beyond[0], point[1] + beyond[1]]
            };
            outline.holds(&[plan(apex), end(first, -1.0), end(last, 1.0)])
        };
        if dot(along, along) > 0.0 && holds(point, 1.0) && holds(other, -1.0) {
            faces.push(face);
        } else if halvings > 0 {
            for corners in [vec![first, mix(first, 0.5, along)], vec![mix(first, 0.5, along), last]] {
                self.add_inside(outline, point, Face { corners, ..face }, halvings - 1, faces);
            }
        }
    }

    /// The face towards one site. Any other site that turns out to cut it joins `others`.
    fn face(&self, point: &[f64], own: Option<usize>, site: usize, others: &mut Vec<usize>) -> Option<Face> {
        let (towards, is_plane) = (offset(point, self.sites.get(site)), point.len() == 2);
        let height = dot(towards, towards).sqrt() / 2.0;
        let mut corners = bisector(towards, height, is_plane);
        // Keeps the part with normal·x ≤ limit, less a margin.
        let cut = |corners: &mut Vec<Point>, normal: Point, limit: f64| {
            let margin = MARGIN * height * dot(normal, normal).sqrt();
            clip(corners, is_plane, |corner| dot(corner, normal) - limit + margin);
        };
        for (axis, (&[low, high], x)) in self.domain.sides().iter().zip(point).enumerate() {
            for (sign, limit) in [(1.0, high - x), (-1.0, x - low)] {
                cut(&mut corners, std::array::from_fn(|k| if k == axis { sign } else { 0.0 }), limit);
            }
        }
        let mut applied = 0;
        loop {
            for &other in others[applied..].iter().filter(|&&other| other != site) {
                let normal = offset(point, self.sites.get(other));
                cut(&mut corners, normal, dot(normal, normal) / 2.0);
            }
            applied = others.len();
            for corner in &corners {
                let place = Vec::from_iter(point.iter().zip(corner).map(|(x, step)| x + step));
                // Placing the corner rounds it, so the search looks a little further than the point itself.
                let reach =
                    dot(*corner, *corner).sqrt() * (1.0 + MARGIN) + 1e-15 * place.iter().map(|x| x.abs()).sum::<f64>();
                self.tree.within(&place, reach, &mut |other| {
                    if Some(other) != own && !others.contains(&other) && others.len() < applied + 4 {
                        others.push(other);
                    }
                });
            }
            if applied == others.len() {
                return (corners.len() >= point.len()).then_some(Face { site, height, corners });
            }
        }
    }

    fn stiffness(&self, face: &Face) -> f64 {
        let (dimension, p) = (self.sites.dimension(), self.p);
        let corners = Vec::from_iter(face.corners.iter().map(|corner| corner.map(|x| x / face.height)));
        let simplices = corners[1..].windows(dimension - 1).map(|rest| [&corners[..1], rest].concat());
        let integral: f64 = simplices.map(|simplex| integral(simplex, p)).sum();
        let along = dimension as f64 - (dimension as f64 - 1.0) * conjugate(p);
        (along / 2.0).powf(1.0 - p.recip())
            * integral.powf(p.recip())
            * face.height.powf(dimension as f64 / p - 1.0)
            * (1.0 - MARGIN)
    }

    /// A link from every point of a box to one site, through the mean over a box that holds both. On a polygon the first
    /// box must be a point. Unless it is that site, all the edges are dropped.
    fn lone_link(&self, cell: &[[f64; 2]], site: usize) -> Star {
        let ends = cell.iter().zip(self.sites.get(site));
        let longest = ends.fold(0.0, |most, ([low, high], &x)| (high.max(x) - low.min(x)).max(most));
        if longest == 0.0 {
            return Star { links: vec![(self.rows[site], f64::INFINITY)], ..Star::default() };
        }
        let dropped = (0..self.faces.len()).collect();
        if let Some((site, change)) = self.chains.as_ref().map(|chains| chains.link([cell[0][0], cell[1][0]])) {
            return Star { links: vec![(self.rows[site], change.recip())], dropped, region: None };
        }
        // A corner is the furthest from the mean.
        let sides = Vec::from_iter(self.domain.sides().iter().map(|[low, high]| (high - low).min(longest)));
        let norm =
            to_mean(cell.len(), sides.iter().product(), sides.iter().map(|side| side * side / 3.0).sum(), self.p);
        let region = Some(around(self.sites.get(site), [[longest; 3], [-longest; 3]].into_iter()));
        Star { links: vec![(self.rows[site], (1.0 - MARGIN) / (2.0 * norm))], dropped, region }
    }
}

/// A box that holds some points, which are relative to an origin.
fn around(origin: &[f64], points: impl Iterator<Item = Point> + Clone) -> Vec<[f64; 2]> {
    let side = |(axis, x): (usize, &f64)| {
        let [low, high] = extent(points.clone().map(|point| point[axis]));
        [
            (x + low - MARGIN * (high - low)).next_down().next_down(),
            (x + high + MARGIN * (high - low)).next_up().next_up(),
        ]
    };
    origin.iter().enumerate().map(side).collect()
}

impl Graph for Voronoi {
    fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// The faces are those of the box's centre. Moving their apex by δ lengthens each ray and lowers each pyramid by at
    /// most δ, and keeps the pyramids apart while the apex stays in the centre's cell.
    fn stars(&self, cell: &[[f64; 2]]) -> Vec<Star> {
        let centre = Vec::from_iter(cell.iter().map(|[low, high]| low.midpoint(*high)));
        let shift =
            cell.iter().zip(&centre).map(|([low, high], x)| (x - low).max(high - x).powi(2)).sum::<f64>().sqrt();
        let nearest = self.tree.nearest(&centre, 1)[0];
        let towards = offset(&centre, self.sites.get(nearest));
        if shift >= 0.45 * dot(towards, towards).sqrt() {
            return vec![self.lone_link(cell, nearest)];
        }
        let (dual, faces) = (conjugate(self.p), self.cell(&centre, None));
        let links = Vec::from_iter(faces.iter().filter_map(|face| {
            let share = shift / face.height;
            let resistance = (1.0 + (1.0 + share).powf(dual) * (1.0 - share).powf(1.0 - dual)) / 2.0;
            Some((self.rows[face.site], self.stiffness(face) / resistance.powf(dual.recip())))
                .filter(|link| link.1 > 0.0)
        }));
        let is_cut = |EdgeFace { origin, reach, corners }: &EdgeFace| {
            let normal = offset(self.sites.get(*origin), &centre);
            dot(normal, normal) <= *reach
                && corners.iter().any(|&corner| 2.0 * dot(corner, normal) + MARGIN * reach > dot(normal, normal))
        };
        let dropped = self.faces.iter().enumerate().filter_map(|(edge, face)| is_cut(face).then_some(edge)).collect();
        let ends = faces
            .iter()
            .flat_map(|face| face.corners.iter().copied().chain([offset(&centre, self.sites.get(face.site))]));
        let region = Some(around(&centre, ends.chain([[shift; 3], [-shift; 3]])));
        vec![if links.is_empty() { self.lone_link(cell, nearest) } else { Star { links, dropped, region } }]
    }

    fn flux(&self, data: &Evidence) -> Option<Flux> {
        Flux::new(data, &self.domain, self.p)
    }
}

/// A long segment or a large square on the bisector.
fn bisector(towards: Point, height: f64, is_plane: bool) -> Vec<Point> {
    let cross = |a: Point, b: Point| -> Point {
        std::array::from_fn(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3])
    };
    let reaching = |a: Point| a.map(|x| x * REACH * height / dot(a, a).sqrt());
    let flattest = if is_plane || towards[2].abs() <= towards[0].abs() { [0.0, 0.0, 1.0] } else { [1.0, 0.0, 0.0] };
    let (middle, first) = (towards.map(|x| x / 2.0), reaching(cross(towards, flattest)));
    if is_plane {
        return vec![mix(middle, -1.0, first), mix(middle, 1.0, first)];
    }
    let second = reaching(cross(towards.map(|x| x / height), first));
    vec![mix(middle, 1.0, first), mix(middle, 1.0, second), mix(middle, -1.0, first), mix(middle, -1.0, second)]
}

/// Keeps the part of a segment or polygon where an affine function is not positive, as in Sutherland–Hodgman clipping.
fn clip(corners: &mut Vec<Point>, is_segment: bool, excess: impl Fn(Point) -> f64) {
    if corners.iter().all(|&corner| excess(corner) <= 0.0) {
        return;
    }
    let mut kept = Vec::with_capacity(corners.len() + 1);
    for (k, &corner) in corners.iter().enumerate() {
        let next = corners[(k + 1) % corners.len()];
        let (here, there) = (excess(corner), excess(next));
        kept.extend((here <= 0.0).then_some(corner));
        if (here <= 0.0) != (there <= 0.0) && !(is_segment && k == 1) {
            kept.push(mix(corner, here / (here - there), mix(next, -1.0, corner)));
        }
    }
    *corners = kept;
}

/// A lower bound on the integral of |x|^−p over a segment or triangle that keeps at least 1 from the origin.
/// By Jensen's inequality it is at least the size times the mean of |x|², to the power −p/2; long sides are halved first.
fn integral(simplex: Vec<Point>, p: f64) -> f64 {
    let count = simplex.len();
    let side = |k: usize| mix(simplex[(k + 1) % count], -1.0, simplex[k]);
    let longest = (0..count).max_by(|&a, &b| dot(side(a), side(a)).total_cmp(&dot(side(b), side(b)))).unwrap_or(0);
    let (sum, squares) =
        simplex.iter().fold(([0.0; 3], 0.0), |(sum, squares), &x| (mix(sum, 1.0, x), squares + dot(x, x)));
    let mean = (dot(sum, sum) + squares) / (count * (count + 1)) as f64;
    if dot(side(longest), side(longest)) > mean * if count == 2 { 0.1 } else { 0.6 } {
        let half = |end: usize| {
            let mut half = simplex.clone();
            half[end % count] = mix(simplex[longest], 0.5, side(longest));
            integral(half, p)
        };
        return half(longest) + half(longest + 1);
    }
    let (a, b) = (side(0), side(1));
    let size = if count == 2 {
        dot(a, a).sqrt()
    } else {
        (dot(a, a) * dot(b, b) * (1.0 - 1e-14) - dot(a, b).powi(2)).max(0.0).sqrt() / 2.0
    };
    size * mean.powf(-p / 2.0)
}
