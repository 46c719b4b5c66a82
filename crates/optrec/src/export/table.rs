//! Bounds for any class with bounded noise, as a table of what its prover shows throughout the cells of the domain.

use optrec_core::data::Sites;
use optrec_core::function::Within;
use optrec_core::function::spline::{Knots, Mesh, lattice, nodes};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spatial::grid::{self, cuts, shape};
use optrec_core::{Monitor, Result};

use super::function::knots;
use super::source::{Source, fragment};
use crate::model::{Model, Ready};

/// With more inputs, a table of any useful fineness would be too large.
const MOST_AXES: usize = 3;
/// The most cells, and their number over the prover's effort. More would narrow the bounds, but slow the export.
const MOST_CELLS: usize = 10_000;
const CELLS_PER_EFFORT: usize = 2;
/// The table is checked against the model's own bounds at one random site for every so many cells.
const CELLS_PER_PROBE: usize = 4;

/// The statement that narrows `ends` inside the domain; none unless that is a box of up to three inputs.
pub fn define(source: &mut Source, model: &Model, monitor: Monitor) -> Result<Option<String>> {
    let (ready, Some(domain)) = (model.ready()?, &model.settings().domain) else { return Ok(None) };
    let sides = domain.sides();
    let is_box = model.samples().schema().curved_input().is_none()
        && sides.iter().all(|[low, high]| low < high)
        && domain.outline().is_none();
    let (Ready::Proved(prover), true) = (&*ready, is_box && sides.len() <= MOST_AXES) else { return Ok(None) };
    let wanted = (CELLS_PER_EFFORT * prover.effort()).min(MOST_CELLS);
    let counts = shape(&Vec::from_iter(sides.iter().map(|[low, high]| high - low)), wanted as f64);
    let along = |(&side, &cells)| Knots::through(side, cuts(side, cells).into_iter(), 0.0);
    let mesh = Mesh { degree: 1, axes: sides.iter().zip(&counts).map(along).collect() };
    let cells = Vec::from_iter(lattice(std::array::from_fn(|axis| mesh.axes.get(axis).map_or(1, Knots::cells))));

    let within = parallel::map_indices(cells.len(), 4, |cell| {
        let sides = mesh.axes.iter().zip(cells[cell]).map(|(knots, place)| [knots.at(place), knots.at(place + 1)]);
        monitor.report("tabulating the bounds", cell, Some(cells.len())).map(|()| prover.within(&Vec::from_iter(sides)))
    });
    let mut table = Table::new(mesh, &cells, &within.into_iter().collect::<Result<Vec<_>>>()?, model, monitor)?;
    table.widen_to_hold(model, &grid::uniform(domain, cells.len() / CELLS_PER_PROBE, 0, "export"), monitor)?;
    table.define(source).map(Some)
}

/// Bounds that are the multilinear interpolant of those at the nodes, plus an offset for each cell.
struct Table {
    /// It has degree 1, so that there is a B-spline for each node.
    mesh: Mesh,
    at_nodes: Vec<[f64; 2]>,
    offsets: Vec<Enclosure>,
}

impl Table {
    /// From what holds within each cell. The nodes are 0 unless every cell is near its interpolant.
    fn new(mesh: Mesh, cells: &[[usize; 3]], within: &[Within], model: &Model, monitor: Monitor) -> Result<Self> {
        let (nodes, strides, corners) = (nodes(&mesh.axes), mesh.strides(), mesh.offsets());
        let mut at_nodes = vec![[0.0; 2]; nodes.len()];
        let is_interpolated = within.iter().all(|within| matches!(within, Within::Near(_)));
        if within.iter().any(|within| matches!(within, Within::Near(_))) {
            let bounds = model.predict_with((&nodes).into(), monitor)?;
            at_nodes = bounds.lower.iter().zip(bounds.upper).map(|(&lower, upper)| [lower, upper]).collect();
        }
        let offset = |(cell, within): (&[usize; 3], &Within)| {
            let first: usize = cell.iter().zip(strides).map(|(place, stride)| place * stride).sum();
            let corners =
                corners.iter().map(|corner| at_nodes[first + corner]).map(|[low, high]| Enclosure { low, high });
            let hull = corners.reduce(Enclosure::hull).unwrap_or(Enclosure::WHOLE);
            match *within {
                Within::Near(margin) if is_interpolated => {
                    Enclosure::exact(0.0).widen(margin + 1e-14 * hull.magnitude())
                }
                Within::Near(margin) => hull.widen(margin),
                Within::Range(range) => range,
            }
        };
        let offsets = Vec::from_iter(cells.iter().zip(within).map(offset));
        if !is_interpolated {
            at_nodes.fill([0.0; 2]);
        }
        Ok(Self { mesh, at_nodes, offsets })
    }

    /// The bounds at a site, as `c/table.c` finds them.
    fn at(&self, site: &[f64]) -> [f64; 2] {
        let cell = self.mesh.axes.iter().zip(site).rfold(0, |cell, (knots, &x)| cell * knots.cells() + knots.cell(x));
        let mut ends = [self.offsets[cell].low, self.offsets[cell].high];
        self.mesh
            .visit(site, None, |node, weight| ends = [0, 1].map(|end| ends[end] + weight * self.at_nodes[node][end]));
        ends
    }

    /// The table is a proof as it stands. But a solver that sees only nearby rows can prove less at a site than this does.
    fn widen_to_hold(&mut self, model: &Model, probes: &Sites, monitor: Monitor) -> Result<()> {
        let own = model.predict_with(probes.into(), monitor)?;
        let shortfall = |(index, site): (usize, &[f64])| {
            let [low, high] = self.at(site);
            (low - own.lower[index]).max(own.upper[index] - high)
        };
        let margin = 2.0 * probes.iter().enumerate().map(shortfall).fold(0.0, f64::max);
        self.offsets.iter_mut().for_each(|offset| *offset = offset.widen(margin));
        Ok(())
    }

    fn define(&self, source: &mut Source) -> Result<String> {
        let grid = knots(source, &self.mesh.axes)?;
        let nodes = source.doubles("nodes", self.at_nodes.as_flattened())?;
        let offsets = Vec::from_iter(self.offsets.iter().flat_map(|offset| [offset.low, offset.high]));
        let offsets = source.doubles("offsets", &offsets)?;
        source.include(&[fragment!("table")]);
        Ok(format!("by_table(s, ends, {grid}, {nodes}, {offsets});"))
    }
}
