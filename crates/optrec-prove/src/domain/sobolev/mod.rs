//! Sobolev classes: the L_p norm over a box of the Euclidean size of the derivatives of order 1 or 2.
//!
//! Fits lie in spline spaces: `energy` evaluates the norm there, and `newton` minimises with it. Bounds come from a
//! graph on the sites for order 1 (`line`, `voronoi`), and from Peano kernels for order 2 on a line (`peano`).
//! With more inputs, a `flux` shows how little of the norm is left for the neighbourhood of a query.
//! On a polygon, fits are finite `elements`, and `chains` of triangles reach what the graph does not.
//! A ball of the full norm lies inside that of the seminorm, so the same bounds hold for it.

mod chains;
mod elements;
mod energy;
mod flux;
mod line;
mod newton;
mod peano;
mod splines;
mod voronoi;

pub use chains::morrey;
use elements::Elements;
use energy::Rule;
pub use flux::Flux;
use optrec_core::Result;
use optrec_core::data::{Domain, Sites};
use optrec_core::function::spline::{Knots, Mesh};
use optrec_core::spatial::grid;
use optrec_core::spec::Space;
use splines::Splines;

use crate::domain::{Discrete, Geometry, OnDomain, WitnessSpace};
use crate::evidence::Evidence;
use crate::prover::Metric;

/// Measured: a chosen space is kept to about this many operations for one factorisation, for exact data and for noisy
/// data, whose penalty takes many solves to choose.
const AFFORDABLE: [f64; 2] = [6e9, 2e8];
/// The same in coefficients, where the conic solver is needed. More fit finer detail, more slowly.
const AFFORDABLE_BY_CONES: [usize; 2] = [5000, 1200];
/// With noise, more cells than this on a line only make a problem of order 2 ill-conditioned.
const MOST_SECOND_ORDER_CELLS: usize = 1000;

#[derive(Debug, Clone)]
pub struct Class {
    pub order: usize,
    pub p: f64,
    pub is_full: bool,
    pub domain: Domain,
}

impl Class {
    fn sides(&self) -> Vec<f64> {
        self.domain.sides().iter().map(|[low, high]| high - low).collect()
    }

    /// Whether the norm is smooth enough for Newton's method.
    fn is_smooth(&self) -> bool {
        (1.1..=12.0).contains(&self.p)
    }

    fn equal_cells(&self, degree: usize, cells: impl IntoIterator<Item = usize>) -> Mesh {
        let axes = self.domain.sides().iter().zip(cells).map(|(&[low, high], cells)| Knots::Equal { low, high, cells });
        Mesh { degree, axes: axes.collect() }
    }

    /// Knots at the sites of a line, and at these fractions of the way across each gap.
    fn knots_at_sites(&self, sites: &[f64], fractions: &[f64]) -> Knots {
        let side = self.domain.sides()[0];
        // Second derivatives over a tiny cell would be mostly rounding error.
        let least = if self.order == 1 { 0.0 } else { 1e-3 * (side[1] - side[0]) / sites.len() as f64 };
        let coarse = Knots::through(side, sites.iter().copied(), least);
        let gaps = (0..coarse.cells()).map(|cell| (coarse.at(cell), coarse.at(cell + 1)));
        let knots = gaps.flat_map(|(start, end)| fractions.iter().map(move |t| start + t * (end - start)));
        Knots::through(side, knots, least)
    }

    /// The mesh to start from, made finer some times; none once that gains nothing or costs too much.
    fn chosen_mesh(&self, degree: usize, data: &Evidence, refinement: usize) -> Option<Mesh> {
        let (sides, parts, is_noisy) = (self.sides(), 1usize << refinement, !data.is_exact());
        let is_affordable = |mesh: &Mesh| match self.is_smooth() {
            true => mesh.size() as f64 * (mesh.reach() as f64).powi(2) <= AFFORDABLE[usize::from(is_noisy)],
            false => mesh.size() <= AFFORDABLE_BY_CONES[usize::from(is_noisy)],
        };
        if sides.len() == 1 {
            // With knots at the sites, the function of least norm of the whole class lies in the space.
            let is_whole = !self.is_full && (self.order == 1 || (self.p == 2.0 && degree == 3));
            let mesh = if self.order == 2 && is_noisy && data.len() > MOST_SECOND_ORDER_CELLS {
                self.equal_cells(degree, [MOST_SECOND_ORDER_CELLS * parts])
            } else {
                let fractions = Vec::from_iter((0..parts).map(|k| k as f64 / parts as f64));
                Mesh { degree, axes: vec![self.knots_at_sites(data.sites.coordinates(), &fractions)] }
            };
            return (refinement == 0 || (!is_whole && refinement <= 4 && is_affordable(&mesh))).then_some(mesh);
        }
        // Twice as many cells along each axis as sites for finite elements, as many for smoother splines.
        let growth = (1 << sides.len()) as f64;
        let first = (data.len() as f64 * if degree == 1 { growth } else { 1.0 }).max(growth.powi(3));
        let mesh = |count: f64| self.equal_cells(degree, grid::shape(&sides, count));
        let mut counts = std::iter::successors(Some(first), |count| (*count > 2.0).then_some(count * 0.8));
        let mesh = mesh(counts.find(|&count| is_affordable(&mesh(count)))? * growth.powi(refinement as i32));
        is_affordable(&mesh).then_some(mesh)
    }
}

/// The degree and the cells that a space states.
fn stated(space: Option<&Space>) -> (Option<usize>, Option<Vec<usize>>) {
    match space {
        Some(Space::Spline { degree, cells }) => (*degree, cells.clone()),
        // The multilevel splines span those of their finest level.
        Some(Space::Wavelet { levels }) => (Some(3), levels.map(|levels| vec![1 << levels])),
        _ => (None, None),
    }
}

impl OnDomain for Class {
    fn exponent(&self) -> f64 {
        self.p
    }

    fn space(&self, wanted: Option<&Space>, data: &Evidence, refinement: usize) -> Result<Option<Box<dyn Discrete>>> {
        if let Some(outline) = self.domain.outline() {
            return Elements::refined(self, outline, &data.sites, refinement)
                .map(|space| space.map(|own| Box::new(own) as _));
        }
        let dimension = self.sides().len();
        let (degree, cells) = stated(wanted);
        let degree =
            degree.unwrap_or(if self.order == 2 && dimension < 3 && self.is_smooth() { 3 } else { self.order });
        let mesh = match cells {
            Some(cells) => (refinement == 0).then(|| self.equal_cells(degree, cells.into_iter().cycle())),
            None => self.chosen_mesh(degree, data, refinement),
        };
        let rule = if self.p == f64::INFINITY { Rule::Bernstein } else { Rule::Gauss };
        mesh.map(|mesh| Ok(Box::new(Splines::new(self, mesh, rule)?) as _)).transpose()
    }

    fn witness_space(&self, data: &Evidence, metric: &Metric) -> Result<WitnessSpace> {
        if let Some(outline) = self.domain.outline() {
            let space =
                Elements::new(self, outline, &data.sites.joined(&Sites::from_flat(2, metric.widest.into())), 1000)?;
            return Ok(WitnessSpace { rule: space.rule(), space: Box::new(space) });
        }
        let (sides, is_peak) = (self.sides(), metric.exponent == f64::INFINITY);
        let axes = if sides.len() == 1 {
            let parts = if is_peak && self.order == 1 && !self.is_full { 1 } else { (4000 / data.len()).clamp(2, 8) };
            // At p = 1 the extreme functions are steps beside the sites.
            let steps = [1e-4, 1.0 - 1e-4].into_iter().filter(|_| self.order == 1 && self.p < 1.2);
            let fractions = Vec::from_iter((0..parts).map(|k| k as f64 / parts as f64).chain(steps));
            vec![self.knots_at_sites(&[data.sites.coordinates(), metric.widest].concat(), &fractions)]
        } else {
            let most = if sides.len() == 2 { 9000.0 } else { 3000.0 } / if self.is_smooth() { 1.0 } else { 4.0 };
            let cells = grid::shape(&sides, (40.0 * data.len() as f64).clamp(most / 4.0, most));
            let axis = |((&side, cells), &peak): ((&[f64; 2], usize), &f64)| {
                // A peak ends in a cusp, which cells that shrink towards it follow.
                let (width, depth) =
                    ((side[1] - side[0]) / cells as f64, if is_peak { 12 - 3 * sides.len() as i32 } else { 0 });
                let graded = (0..depth).flat_map(|k| [-1.0, 1.0].map(|sign| peak + sign * width * 0.4_f64.powi(k)));
                let equal = grid::cuts(side, cells).into_iter().filter(|x| !is_peak || (x - peak).abs() > 1.3 * width);
                Knots::through(side, equal.chain(graded).chain(is_peak.then_some(peak)), 1e-4 * width)
            };
            self.domain.sides().iter().zip(cells).zip(metric.widest).map(axis).collect()
        };
        let nodes = axes.iter().map(|knots| grid::trapezoid(&Vec::from_iter((0..=knots.cells()).map(|k| knots.at(k)))));
        let rule = grid::product(&Vec::from_iter(nodes));
        let space = Box::new(Splines::new(self, Mesh { degree: self.order, axes }, Rule::Bernstein)?);
        Ok(WitnessSpace { space, rule })
    }

    fn small_space(&self, wanted: Option<&Space>, points: &Sites, rows: usize) -> Result<Box<dyn Discrete>> {
        let (degree, cells) = stated(wanted);
        let degree = degree.unwrap_or(if self.order == 2 && self.sides().len() == 1 { 3 } else { self.order });
        let mesh = match cells {
            Some(cells) => self.equal_cells(degree, cells.into_iter().cycle()),
            None if self.sides().len() == 1 => {
                let sites = Vec::from_iter(points.axis(0).chain(grid::cuts(self.domain.sides()[0], 64)));
                Mesh { degree, axes: vec![self.knots_at_sites(&sites, &[0.0])] }
            }
            None => {
                let most = 3200.0 / (degree * degree * (self.sides().len() - 1).pow(2)) as f64;
                self.equal_cells(degree, grid::shape(&self.sides(), (6.0 * rows as f64).clamp(most / 8.0, most)))
            }
        };
        Ok(Box::new(Splines::new(self, mesh, Rule::Bernstein)?))
    }

    fn geometry(&self, sites: &Sites) -> Option<Geometry> {
        match (self.order, sites.dimension()) {
            (1, _) if self.p == f64::INFINITY => None,
            (1, 1) => Some(Geometry::Graph(Box::new(line::Line::new(sites.coordinates(), self.p)))),
            (1, dimension) if self.p > dimension as f64 => {
                Some(Geometry::Graph(Box::new(voronoi::Voronoi::new(sites, &self.domain, self.p))))
            }
            (2, 1) => Some(Geometry::Field(Box::new(peano::PeanoKernel::new(sites, self.p)))),
            _ => None,
        }
    }
}
