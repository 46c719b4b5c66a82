//! Bounds on norms over a box, from ever smaller cells. Values at the corners alone would prove nothing: each cell also
//! knows how far its functions can stray between them.

use optrec_core::data::{Domain, Sites};
use optrec_core::function::Within;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::{Monitor, Result};

use super::surface::Surface;

/// Refinement stops once the bounds are within this share of what the corners show.
const CLOSE: f64 = 0.005;

/// Two figures that are convex in the ends of two surfaces, whose norms are wanted.
pub type Figures = fn([Enclosure; 2]) -> [f64; 2];

/// What to bound: the norms of some figures from above, or half the distance between two functions from below.
#[derive(Clone, Copy)]
pub enum Task {
    Above(Figures),
    GapBelow,
}

pub struct Job<'a> {
    pub surfaces: [&'a dyn Surface; 2],
    pub task: Task,
    pub domain: &'a Domain,
    pub exponent: f64,
    /// How many times the surfaces may be asked.
    pub effort: usize,
    pub monitor: Monitor<'a>,
}

pub struct Outcome {
    pub bounds: [f64; 2],
    /// The corner at which the first figure is largest.
    pub peak: Vec<f64>,
}

struct Cell {
    sides: Vec<[f64; 2]>,
    /// Bit k of a corner's place says whether it is at the far end of axis k.
    corners: Vec<[Enclosure; 2]>,
    /// Each figure's norm over the cell, for a volume of 1: as proved, and as far as refining could move it.
    proved: [f64; 2],
    suggested: [f64; 2],
    /// Whether the first surface was asked for a range, which costs as much as a corner.
    is_ranged: bool,
}

fn corner(sides: &[[f64; 2]], place: usize) -> impl Iterator<Item = f64> {
    sides.iter().enumerate().map(move |(axis, side)| side[place >> axis & 1])
}

/// Half of what the second surface lies above the first by.
pub fn half_gap([a, b]: [Enclosure; 2]) -> Enclosure {
    (b - a) * Enclosure::exact(0.5)
}

/// The place at which the first figure is largest.
pub fn widest(figures: &[[f64; 2]]) -> usize {
    (0..figures.len()).max_by(|&a, &b| figures[a][0].total_cmp(&figures[b][0])).unwrap_or(0)
}

/// A side with no width counts as 1.
pub fn volume(sides: &[[f64; 2]]) -> f64 {
    sides.iter().map(|[low, high]| if low < high { high - low } else { 1.0 }).product()
}

impl Job<'_> {
    pub fn run(&self) -> Result<Outcome> {
        let sides = self.domain.sides().to_vec();
        let count = 1 << sides.len();
        let corners = self.evaluate((0..count).flat_map(|place| corner(&sides, place)).collect())?;
        let (mut cells, mut spent) = (vec![self.cell(sides, corners)], count);
        loop {
            self.monitor.report("certifying", spent, Some(self.effort))?;
            let (proved, suggested) =
                (self.total(&cells, |cell| cell.proved), self.total(&cells, |cell| cell.suggested));
            let is_close = (0..2).all(|k| (proved[k] - suggested[k]).abs() <= CLOSE * proved[k].min(suggested[k]));
            let cost = count / 2 + if cells[0].is_ranged { 2 } else { 0 };
            let (room, is_coarse) = (self.effort.saturating_sub(spent) / cost, cells.len() < 16);
            let need = |cell: &Cell| if is_coarse { 1.0 } else { self.need(cell, suggested) };
            let mut needs = Vec::from_iter(cells.iter().map(need).enumerate().filter(|(_, need)| *need > 0.0));
            let chosen = needs.len().min(room).min(16 + cells.len() / 4);
            if chosen < needs.len() {
                needs.select_nth_unstable_by(chosen, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            }
            let splits = parallel::map_indices(chosen, 1024, |k| {
                self.axis_to_split(&cells[needs[k].0]).map(|axis| (needs[k].0, axis))
            });
            let splits = Vec::from_iter(splits.into_iter().flatten());
            if splits.is_empty() || (is_close && !is_coarse) {
                return Ok(Outcome { bounds: proved, peak: self.peak(&cells) });
            }
            spent += cost * splits.len();
            self.split(&mut cells, &splits)?;
        }
    }

    /// Both surfaces at each site.
    pub fn ends_at(&self, sites: &Sites) -> Result<Vec<[Enclosure; 2]>> {
        let pairs = self.surfaces[0].at(sites)?.into_iter().zip(self.surfaces[1].at(sites)?);
        Ok(pairs.map(<[Enclosure; 2]>::from).collect())
    }

    fn evaluate(&self, coordinates: Vec<f64>) -> Result<Vec<[Enclosure; 2]>> {
        self.ends_at(&Sites::from_flat(self.domain.sides().len(), coordinates))
    }

    /// How much could be gained by halving a cell, where the figures over the whole domain are about `suggested`.
    fn need(&self, cell: &Cell, suggested: [f64; 2]) -> f64 {
        let each = (0..2).map(|k| match self.exponent {
            f64::INFINITY => cell.proved[k] / suggested[k].max(1e-300) - 1.0 - CLOSE,
            q => {
                let power = |figure: f64| (figure / suggested[k]).powf(q);
                volume(&cell.sides) * (power(cell.proved[k]) - power(cell.suggested[k])).abs()
            }
        });
        each.fold(0.0, f64::max)
    }

    fn cell(&self, sides: Vec<[f64; 2]>, corners: Vec<[Enclosure; 2]>) -> Cell {
        let withins = self.surfaces.map(|surface| surface.within(&sides));
        let widened = corners.iter().map(|ends| {
            [0, 1].map(|k| match withins[k] {
                Within::Near(slack) => ends[k].widen(slack),
                Within::Range(range) => range,
            })
        });
        // Over a cell, a multilinear function's norm lies between the size of its corners' mean and their own norm.
        let (count, q) = (corners.len() as f64, self.exponent);
        let high = |values: &mut dyn Iterator<Item = f64>| {
            let mut all = [0.0; 8];
            all.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
            norm(all.into_iter(), q) / count.powf(q.recip())
        };
        let low = |values: &mut dyn Iterator<Item = f64>| {
            if q == f64::INFINITY { high(values) } else { values.sum::<f64>() / count }
        };
        let (proved, suggested) = match self.task {
            Task::Above(figures) => (
                [0, 1].map(|k| high(&mut widened.clone().map(|ends| figures(ends)[k]))),
                [0, 1].map(|k| low(&mut corners.iter().map(|&ends| figures(ends)[k]))),
            ),
            // The functions may part between corners at which they meet, so the other side allows for that too.
            Task::GapBelow => {
                let sides = [
                    low(&mut widened.clone().map(|ends| half_gap(ends).low)),
                    -low(&mut widened.clone().map(|ends| half_gap(ends).high)),
                ];
                (
                    [sides.into_iter().fold(0.0, f64::max); 2],
                    [high(&mut widened.map(|ends| half_gap(ends).magnitude())); 2],
                )
            }
        };
        Cell { is_ranged: matches!(withins[0], Within::Range(_)), sides, corners, proved, suggested }
    }

    fn total(&self, cells: &[Cell], part: impl Fn(&Cell) -> [f64; 2]) -> [f64; 2] {
        [0, 1].map(|k| {
            let parts = Vec::from_iter(
                cells.iter().map(|cell| part(cell)[k] * volume(&cell.sides).powf(self.exponent.recip())),
            );
            let total = norm(parts.into_iter(), self.exponent);
            if let Task::GapBelow = self.task { total * (1.0 - 1e-9) } else { above(total, cells.len() + 256) }
        })
    }

    /// The axis whose halving leaves the least slack, or else the longest. None if the cell cannot be halved.
    fn axis_to_split(&self, cell: &Cell) -> Option<usize> {
        let cost = |axis: usize| {
            let (mut half, [low, high]) = (cell.sides.clone(), cell.sides[axis]);
            half[axis][1] = low.midpoint(high);
            let slack =
                |surface: &dyn Surface| if let Within::Near(slack) = surface.within(&half) { slack } else { 0.0 };
            let is_plain = cell.is_ranged || cell.sides.len() == 1 || matches!(self.task, Task::GapBelow);
            let relative =
                if cell.is_ranged { 1.0 } else { self.domain.sides()[axis][1] - self.domain.sides()[axis][0] };
            (if is_plain { 0.0 } else { slack(self.surfaces[0]) }, (low - high) / relative, axis)
        };
        let open = (0..cell.sides.len())
            .filter(|&axis| !cell.sides[axis].contains(&cell.sides[axis][0].midpoint(cell.sides[axis][1])));
        open.map(cost).min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|(_, _, axis)| axis)
    }

    fn split(&self, cells: &mut Vec<Cell>, splits: &[(usize, usize)]) -> Result<()> {
        let count = cells[0].corners.len();
        let far = move |axis: usize| (0..count).filter(move |place| place >> axis & 1 == 1);
        let half = |&(cell, axis): &(usize, usize), end: usize| {
            let mut sides = cells[cell].sides.clone();
            sides[axis][1 - end] = sides[axis][0].midpoint(sides[axis][1]);
            sides
        };
        let mut coordinates = Vec::new();
        for split in splits {
            let near = half(split, 0);
            coordinates.extend(far(split.1).flat_map(|place| corner(&near, place)));
        }
        let middles = self.evaluate(coordinates)?;
        let halves = parallel::map_indices(2 * splits.len(), 4 + splits.len() / 64, |k| {
            let (split, end) = (&splits[k / 2], k % 2);
            let mut corners = cells[split.0].corners.clone();
            far(split.1)
                .zip(&middles[k / 2 * count / 2..])
                .for_each(|(place, &middle)| corners[place ^ (end << split.1)] = middle);
            self.cell(half(split, end), corners)
        });
        for (k, cell) in halves.into_iter().enumerate() {
            if k % 2 == 0 { cells[splits[k / 2].0] = cell } else { cells.push(cell) }
        }
        Ok(())
    }

    fn peak(&self, cells: &[Cell]) -> Vec<f64> {
        let Task::Above(figures) = self.task else { return Vec::new() };
        let corners = cells.iter().flat_map(|cell| {
            cell.corners.iter().enumerate().map(move |(place, &ends)| (figures(ends)[0], cell, place))
        });
        corners
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map_or_else(Vec::new, |(_, cell, place)| corner(&cell.sides, place).collect())
    }
}
