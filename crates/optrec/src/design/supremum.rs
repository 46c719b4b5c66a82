//! The largest half-width over a region: estimated by a multistart random search, and proved by branch and bound.
//!
//! Over a cell, a class gives either a range for the functions that fit, or their distance from the interpolant of
//! their values at the corners. Only the cells that may hold the largest half-width are halved.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use optrec_core::data::Sites;
use optrec_core::function::Within;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::numeric::simd::largest;
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::grid;
use optrec_core::spec::Noise;
use optrec_core::{Monitor, Result};
use optrec_prove::prover::Scope;
use rand::RngExt;

use super::HalfWidth;
use super::points::{descending, filtered, key};
use super::preposterior::half_width;
use super::space::{DesignSpace, Quadrature};
use crate::model::{Model, Ready};

/// The relative gap at which branch and bound stops. A smaller one costs more cells.
const GAP: f64 = 0.01;
/// The most coordinates along which a cell's corners are visited, since each doubles them.
const MOST_AXES: usize = 6;
/// The most combinations of labels that are proved one by one. With more, the figure is an estimate.
const MOST_PARTS: usize = 4096;
/// The search climbs from this many sites, in so many rounds of halving steps. They share half the cost of the probes.
const STARTS: usize = 8;
const ROUNDS: usize = 6;

/// At each site, the least of some models' half-widths.
pub struct HalfWidths<'a> {
    pub models: Vec<Cow<'a, Model>>,
    pub space: &'a DesignSpace,
    pub monitor: Monitor<'a>,
}

struct Cell {
    sides: Vec<[f64; 2]>,
    bound: f64,
}

/// What one model proves of cells, with its half-widths at the corners met so far.
struct Proof<'a> {
    model: &'a Model,
    ready: Arc<Ready>,
    corners: HashMap<Vec<u64>, f64>,
}

impl HalfWidths<'_> {
    fn at(&self, sites: &Sites) -> Result<Vec<f64>> {
        let mut widths = vec![f64::INFINITY; sites.len()];
        for model in &self.models {
            let own = model.half_widths(sites, self.monitor)?;
            widths.iter_mut().zip(own).for_each(|(least, own)| *least = own.min(*least));
        }
        Ok(widths)
    }

    /// What a search finds, from these probes.
    pub fn searched(&self, Quadrature { nodes: probes, weights }: &Quadrature) -> Result<HalfWidth> {
        let (region, widths) = (&self.space.region, self.at(probes)?);
        let starts = descending(&widths).into_iter().take(STARTS);
        let mut peaks = Vec::from_iter(starts.map(|k| (region.values(probes.get(k)), widths[k])));
        let (tries, mut rng) = (probes.len().div_ceil(2 * STARTS * ROUNDS), random::stream(0, "widest"));
        for round in (0..ROUNDS).filter(|_| self.space.mesh.is_none()) {
            let reach = 2.0 * region.spacing(probes.len()) / f64::from(1 << round);
            let mut moved = Vec::from_iter(peaks.iter().flat_map(|(values, _)| vec![values.clone(); tries]));
            for values in &mut moved {
                for (k, [low, high]) in region.open_columns().map(|k| (k, region.ranges[k])) {
                    values[k] = (values[k] + reach * (high - low) * rng.random_range(-1.0..1.0)).clamp(low, high);
                }
            }
            let sites = region.sites(&moved);
            for (k, (values, width)) in moved.into_iter().zip(self.at(&sites)?).enumerate() {
                if width > peaks[k / tries].1 && region.holds(sites.get(k)) && !self.space.is_infeasible(sites.get(k)) {
                    peaks[k / tries] = (values, width);
                }
            }
        }
        let weighted = Vec::from_iter(widths.iter().zip(weights).map(|(width, weight)| width * weight.sqrt()));
        let found = peaks.iter().fold(0.0, |most, peak| peak.1.max(most));
        let typical =
            root_mean_square(&weighted) * (weights.len() as f64 / weights.iter().sum::<f64>().max(1.0)).sqrt();
        Ok(HalfWidth { found, proved: None, typical: if found.is_finite() { typical } else { found } })
    }

    /// Adds to a search what cells prove. With a `goal`, they stop once they show on which side of it the largest lies.
    pub fn proved(&self, mut width: HalfWidth, goal: Option<f64>) -> Result<HalfWidth> {
        let region = &self.space.region;
        if let Some(mesh) = self.space.mesh.as_ref().filter(|_| !self.space.has_failures()) {
            return self.proved_on_mesh(mesh, width, goal);
        }
        let proofs =
            self.models.iter().map(|model| Ok(Proof { model, ready: model.ready()?, corners: HashMap::new() }));
        let mut proofs = proofs.collect::<Result<Vec<_>>>()?;
        proofs.retain(|proof| proof.applies(&region.enclosure(&region.ranges)));
        let parts = region.parts(MOST_PARTS).filter(|_| !proofs.is_empty() && !self.space.has_failures());
        let Some(parts) = parts else { return Ok(width) };
        // There is about one peak for each row, and deciding a goal is worth more work than sharpening a figure.
        let (usual, rows) = (proofs[0].model.effort()?, proofs[0].model.samples().len());
        let effort = if goal.is_some() { (400 * rows).clamp(2 * usual, 16 * usual) } else { usual / 2 };
        let mut fresh = Vec::from_iter(parts.into_iter().map(|sides| Cell { sides, bound: f64::INFINITY }));
        let (mut open, mut settled, mut spent) = (Vec::<Cell>::new(), 0.0_f64, 0);
        while !fresh.is_empty() && width.found <= goal.unwrap_or(f64::MAX) {
            self.monitor.report("proving the largest half-width", spent, Some(effort))?;
            let enough = |found: f64| goal.unwrap_or((1.0 + GAP) * found);
            for proof in &mut proofs {
                let wide = fresh.iter_mut().filter(|cell| cell.bound > enough(width.found));
                spent += proof.narrow(wide.collect(), self)?;
            }
            open.append(&mut fresh);
            open.sort_unstable_by(|a, b| a.bound.total_cmp(&b.bound));
            width.found = width.found.max(self.at_centres(open.iter().rev().take(1 + open.len() / 16))?);
            let narrow = open.partition_point(|cell| cell.bound <= enough(width.found));
            settled = open.drain(..narrow).fold(settled, |most, cell| cell.bound.max(most));
            let count = if spent < effort { open.len().min(64 + open.len() / 4) } else { 0 };
            for cell in open.split_off(open.len() - count) {
                match self.halves(&cell) {
                    Some(halves) => {
                        fresh.extend(halves.into_iter().filter(|half| !region.misses(&region.enclosure(&half.sides))))
                    }
                    None => settled = settled.max(cell.bound),
                }
            }
        }
        let bound = open.iter().chain(&fresh).fold(settled, |most, cell| cell.bound.max(most));
        Ok(HalfWidth { proved: bound.is_finite().then_some(bound), ..width })
    }

    /// A mesh needs no cells: each of its sites is asked, if they are few enough.
    fn proved_on_mesh(&self, mesh: &Sites, mut width: HalfWidth, goal: Option<f64>) -> Result<HalfWidth> {
        let is_wanted = goal.is_none_or(|goal| width.found <= goal);
        if is_wanted && mesh.len() <= self.models[0].effort()? * if goal.is_some() { 16 } else { 2 } {
            width.found = largest(&self.at(mesh)?);
            width.proved = Some(width.found).filter(|found| found.is_finite());
        }
        Ok(width)
    }

    /// The largest half-width at the centres of some cells.
    fn at_centres<'c>(&self, cells: impl Iterator<Item = &'c Cell>) -> Result<f64> {
        let centres = cells.map(|cell| cell.sides.iter().map(|[low, high]| low.midpoint(*high)).collect());
        let region = &self.space.region;
        Ok(largest(&self.at(&filtered(&region.sites(&Vec::from_iter(centres)), |site| region.holds(site)))?))
    }

    /// A cell cut across its longest side, unless none can be cut.
    fn halves(&self, cell: &Cell) -> Option<[Cell; 2]> {
        let (DesignSpace { region, rates, .. }, sides) = (self.space, &cell.sides);
        let rates = region.schema.axes().flat_map(|(input, axes)| rates[axes].iter().take(input.columns().len()));
        let lengths = sides.iter().zip(rates).map(|(side, rate)| (side, (side[1] - side[0]) * rate)).enumerate();
        let open = lengths.filter(|(_, (side, _))| !side.contains(&side[0].midpoint(side[1])));
        let (column, (side, _)) = open.max_by(|a, b| a.1.1.total_cmp(&b.1.1))?;
        Some([0, 1].map(|end| {
            let mut sides = sides.clone();
            sides[column][end] = side[0].midpoint(side[1]);
            Cell { sides, bound: cell.bound }
        }))
    }
}

impl Proof<'_> {
    fn within(&self, sides: &[[f64; 2]]) -> Option<Within> {
        self.ready.prover().filter(|prover| matches!(prover.scope(), Scope::Cells)).map(|prover| prover.within(sides))
    }

    /// A range is for bounded noise only. Corners serve confidence intervals too, whose half-width is convex in the
    /// weights.
    fn applies(&self, whole: &[[f64; 2]]) -> bool {
        match self.within(whole) {
            Some(Within::Range(_)) => !matches!(self.model.settings().noise, Noise::Sd(_)),
            Some(Within::Near(_)) => true,
            None => false,
        }
    }

    /// A cell that a polygon cuts has corners outside, where the model has no bounds but its class may.
    fn half_widths(&self, sites: &Sites, monitor: Monitor) -> Result<Vec<f64>> {
        let settings = self.model.settings();
        match self.ready.prover().filter(|_| settings.domain.as_ref().is_some_and(|domain| domain.outline().is_some()))
        {
            Some(prover) => Ok(prover
                .bands(sites)?
                .into_iter()
                .map(|band| band.ends(0.0, settings.level))
                .map(|ends| half_width(ends.low, ends.high))
                .collect()),
            None => self.model.half_widths(sites, monitor),
        }
    }

    /// Lowers the bound of each cell to what this model proves, and returns how often the model was asked.
    fn narrow(&mut self, cells: Vec<&mut Cell>, widths: &HalfWidths) -> Result<usize> {
        let (region, settings) = (&widths.space.region, self.model.settings());
        // On a polygon it is the model that cuts the bounds to the range, not its prover.
        let stated =
            settings.shape.range.filter(|_| settings.domain.as_ref().is_some_and(|domain| domain.outline().is_some()));
        let stated = stated.map_or(Enclosure::WHOLE, |range| Enclosure { low: range.0, high: range.1 });
        let found = parallel::map_indices(cells.len(), self.ready.block_size().min(256), |k| {
            let sides = region.enclosure(&cells[k].sides);
            match self.within(&sides) {
                Some(Within::Range(range)) => {
                    (half_width(range.low.max(stated.low), range.high.min(stated.high)), Vec::new())
                }
                Some(Within::Near(slack)) if sides.iter().filter(|[low, high]| low < high).count() <= MOST_AXES => {
                    (slack, grid::corners(&sides).iter().map(key).collect())
                }
                _ => (f64::INFINITY, Vec::new()),
            }
        });
        let mut unknown = Vec::new();
        for corner in found.iter().flat_map(|(_, corners)| corners) {
            if !self.corners.contains_key(corner) {
                self.corners.insert(corner.clone(), f64::INFINITY);
                unknown.push(corner.clone());
            }
        }
        let coordinates = unknown.iter().flatten().map(|&bits| f64::from_bits(bits));
        let sites = Sites::from_flat(region.schema.dimension(), coordinates.collect());
        self.corners.extend(unknown.into_iter().zip(self.half_widths(&sites, widths.monitor)?));
        let asked = sites.len().max(cells.len());
        for (cell, (slack, corners)) in cells.into_iter().zip(found) {
            let widest = corners.iter().fold(0.0, |most, corner| self.corners[corner].max(most));
            cell.bound = cell.bound.min(above(widest + slack, 1)).min(half_width(stated.low, stated.high));
        }
        Ok(asked)
    }
}
