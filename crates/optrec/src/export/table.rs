//! Bounds for any class with bounded noise, as a table of what its prover shows throughout the cells of the domain.

use optrec_core::data::Sites;
use optrec_core::function::Within;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spatial::grid::{self, cuts, product, shape};
use optrec_core::{Monitor, Result};

use super::source::{Source, fragment};
use crate::model::{Model, Ready};

const MOST_AXES: usize = 3;
/// The most cells, and otherwise how many for each site that the prover can bound in a second or two.
const MOST_CELLS: usize = 10_000;
const CELLS_PER_EFFORT: usize = 2;
/// The table is held against the model's own bounds at one random site for every so many cells.
const CELLS_PER_PROBE: usize = 4;

/// The statement that narrows `ends` inside the domain; none unless that is a box of up to three inputs.
pub fn define(source: &mut Source, model: &Model, monitor: Monitor) -> Result<Option<String>> {
    let (ready, Some(domain)) = (model.ready()?, &model.settings().domain) else { return Ok(None) };
    let sides = domain.sides();
    let is_box = model.samples().schema().curved_input().is_none() && sides.iter().all(|[low, high]| low < high);
    let (Ready::Proved(prover), true) = (&*ready, is_box && sides.len() <= MOST_AXES) else { return Ok(None) };
    let wanted = (CELLS_PER_EFFORT * prover.effort()).min(MOST_CELLS);
    let counts = shape(&Vec::from_iter(sides.iter().map(|[low, high]| high - low)), wanted as f64);
    let mut ends = Vec::from_iter(sides.iter().zip(&counts).map(|(&side, &cells)| cuts(side, cells)));
    ends.iter_mut().for_each(Vec::dedup);
    let lattice = Lattice(ends);

    let within = parallel::map_indices(lattice.cells(), 4, |cell| {
        monitor
            .report("tabulating the bounds", cell, Some(lattice.cells()))
            .map(|()| prover.within(&lattice.sides(cell)))
    });
    let mut table = Table::new(lattice, &within.into_iter().collect::<Result<Vec<_>>>()?, model, monitor)?;
    table.widen_to_hold(
        model,
        &grid::uniform(domain, table.lattice.cells() / CELLS_PER_PROBE, 0, "export"),
        monitor,
    )?;
    table.define(source).map(Some)
}

/// Bounds that are the multilinear interpolant of those at the nodes, plus an offset for each cell.
struct Table {
    lattice: Lattice,
    at_nodes: Vec<[f64; 2]>,
    offsets: Vec<Enclosure>,
}

impl Table {
    /// From what holds within each cell. The nodes are 0 unless every cell is near its interpolant.
    fn new(lattice: Lattice, within: &[Within], model: &Model, monitor: Monitor) -> Result<Self> {
        let axes = Vec::from_iter(lattice.0.iter().map(|ends| ends.iter().map(|&x| (x, 1.0)).collect()));
        let nodes = product(&axes).sites;
        let mut at_nodes = vec![[0.0; 2]; nodes.len()];
        let is_interpolated = within.iter().all(|within| matches!(within, Within::Near(_)));
        if within.iter().any(|within| matches!(within, Within::Near(_))) {
            let bounds = model.predict_with((&nodes).into(), monitor)?;
            at_nodes = bounds.lower.iter().zip(bounds.upper).map(|(&lower, upper)| [lower, upper]).collect();
        }
        let offset = |(cell, within): (usize, &Within)| {
            let corners =
                lattice.corners(cell).map(|(node, _)| Enclosure { low: at_nodes[node][0], high: at_nodes[node][1] });
            let hull = corners.reduce(Enclosure::hull).unwrap_or(Enclosure::WHOLE);
            match *within {
                Within::Near(margin) if is_interpolated => {
                    Enclosure::exact(0.0).widen(margin + 1e-14 * hull.magnitude())
                }
                Within::Near(margin) => hull.widen(margin),
                Within::Range(range) => range,
            }
        };
        let offsets = Vec::from_iter(within.iter().enumerate().map(offset));
        if !is_interpolated {
            at_nodes.fill([0.0; 2]);
        }
        Ok(Self { lattice, at_nodes, offsets })
    }

    /// The bounds at a site, as `c/table.c` finds them.
    fn at(&self, site: &[f64]) -> [f64; 2] {
        let Self { lattice, at_nodes, offsets } = self;
        let cell = lattice.cell_of(site);
        let weighted = |end: usize| -> f64 {
            lattice.corners(cell).map(|(node, bits)| lattice.weight(cell, bits, site) * at_nodes[node][end]).sum()
        };
        [weighted(0) + offsets[cell].low, weighted(1) + offsets[cell].high]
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
        let cells = source.longs("cells", self.lattice.0.iter().map(|ends| ends.len() - 1))?;
        let cuts = source.doubles("cuts", &self.lattice.0.concat())?;
        let nodes = source.doubles("nodes", self.at_nodes.as_flattened())?;
        let offsets = Vec::from_iter(self.offsets.iter().flat_map(|offset| [offset.low, offset.high]));
        let offsets = source.doubles("offsets", &offsets)?;
        source.include(&[fragment!("cell"), fragment!("table")]);
        Ok(format!("by_table(s, ends, {cells}, {cuts}, {nodes}, {offsets});"))
    }
}

/// The rising ends of the cells along each axis. Cells and nodes are numbered with the first axis running fastest.
struct Lattice(Vec<Vec<f64>>);

impl Lattice {
    fn cells(&self) -> usize {
        self.0.iter().map(|ends| ends.len() - 1).product()
    }

    /// A cell's place along each axis.
    fn places(&self, cell: usize) -> impl Iterator<Item = (usize, &Vec<f64>)> {
        self.0.iter().scan(cell, |rest, ends| {
            let place = *rest % (ends.len() - 1);
            *rest /= ends.len() - 1;
            Some((place, ends))
        })
    }

    fn sides(&self, cell: usize) -> Vec<[f64; 2]> {
        self.places(cell).map(|(place, ends)| [ends[place], ends[place + 1]]).collect()
    }

    fn cell_of(&self, site: &[f64]) -> usize {
        let place = |ends: &[f64], x: f64| ends[1..ends.len() - 1].partition_point(|&end| end <= x);
        self.0.iter().zip(site).rev().fold(0, |cell, (ends, &x)| cell * (ends.len() - 1) + place(ends, x))
    }

    /// The node at each corner of a cell, with a bit for each axis along which it is the far end.
    fn corners(&self, cell: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..1 << self.0.len()).map(move |bits: usize| {
            let step = |(node, stride), (axis, (place, ends)): (usize, (usize, &Vec<f64>))| {
                (node + stride * (place + (bits >> axis & 1)), stride * ends.len())
            };
            (self.places(cell).enumerate().fold((0, 1), step).0, bits)
        })
    }

    /// The share of a corner in the multilinear interpolant at a site.
    fn weight(&self, cell: usize, bits: usize, site: &[f64]) -> f64 {
        let share = |(axis, ([low, high], x)): (usize, ([f64; 2], &f64))| {
            (if bits >> axis & 1 == 1 { x - low } else { high - x }) / (high - low)
        };
        self.sides(cell).into_iter().zip(site).enumerate().map(share).product()
    }
}
