//! Bounds on L_q norms over a box, by adaptive bisection. Values at the corners alone would prove nothing, so each cell
//! also has a bound on how far its surfaces stray from their multilinear interpolants.

use optrec_core::data::{Domain, Share, Sites};
use optrec_core::function::Within;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::spatial::grid;
use optrec_core::{Monitor, Result};

use super::surface::Surface;

/// Refinement stops once the bounds are within this share of what the corners show. Less costs more cells.
const CLOSE: f64 = 0.005;

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    /// Upper bounds on the norms of the [`errors`], where the surfaces are the proved bounds and the fit.
    Errors,
    /// The same where the fit is the midpoint of the bounds.
    HalfWidth,
    /// A lower bound on half the distance between two functions, which is given as the `half_width`.
    Separation,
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

pub struct Norms {
    pub half_width: f64,
    pub error: f64,
    /// The site at which the half-width was found largest.
    pub peak: Vec<f64>,
}

struct Cell {
    sides: Vec<[f64; 2]>,
    /// Bit k of a corner's place says whether it is at the far end of axis k.
    corners: Vec<[Enclosure; 2]>,
    /// The two norms over the cell, for a volume of 1: as proved, and as far as refining could move them.
    proved: [f64; 2],
    limit: [f64; 2],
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

/// The half-width of the bounds, and the fit's worst error within them. Both are convex in the ends of the two.
pub fn errors([bounds, fit]: [Enclosure; 2]) -> [f64; 2] {
    [((bounds.high - bounds.low) / 2.0).max(0.0), (bounds - fit).magnitude()]
}

/// A side with no width counts as 1.
pub fn volume(sides: &[[f64; 2]]) -> f64 {
    sides.iter().map(|[low, high]| if low < high { high - low } else { 1.0 }).product()
}

pub fn volume_of(domain: &Domain) -> f64 {
    domain.outline().map_or(volume(domain.sides()), |outline| outline.area() * volume(&domain.sides()[2..]))
}

impl Task {
    /// The two figures that it bounds from above, at one site.
    pub fn errors(self, ends: [Enclosure; 2]) -> [f64; 2] {
        if self == Self::HalfWidth { [errors(ends)[0]; 2] } else { errors(ends) }
    }
}

impl Job<'_> {
    pub fn over_cells(&self) -> Result<Norms> {
        let sides = self.domain.sides().to_vec();
        let count = 1 << sides.len();
        let corners = self.evaluate((0..count).flat_map(|place| corner(&sides, place)).collect())?;
        let (mut cells, mut spent) = (vec![self.cell(sides, corners)], count);
        loop {
            self.monitor.report("certifying", spent, Some(self.effort))?;
            let proved = self.total(&cells, |cell| cell.proved);
            let limit = self.total(&cells, |cell| cell.limit);
            let is_close = (0..2).all(|k| (proved[k] - limit[k]).abs() <= CLOSE * proved[k].min(limit[k]));
            let cost = count / 2 + if cells[0].is_ranged { 2 } else { 0 };
            let (room, is_coarse) = (self.effort.saturating_sub(spent) / cost, cells.len() < 16);
            let gain = |cell: &Cell| if is_coarse { 1.0 } else { self.gain(cell, limit) };
            let mut gains = Vec::from_iter(cells.iter().map(gain).enumerate().filter(|(_, gain)| *gain > 0.0));
            let chosen = gains.len().min(room).min(16 + cells.len() / 4);
            if chosen < gains.len() {
                gains.select_nth_unstable_by(chosen, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            }
            let splits = parallel::map_indices(chosen, 1024, |k| {
                self.axis_to_split(&cells[gains[k].0]).map(|axis| (gains[k].0, axis))
            });
            let splits = Vec::from_iter(splits.into_iter().flatten());
            if splits.is_empty() || (is_close && !is_coarse) {
                return Ok(Norms { half_width: proved[0], error: proved[1], peak: peak(&cells, self.domain) });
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

    /// How much could be gained by halving a cell, where the figures over the whole domain are about `limit`.
    fn gain(&self, cell: &Cell, limit: [f64; 2]) -> f64 {
        let each = (0..2).map(|k| match self.exponent {
            f64::INFINITY => cell.proved[k] / limit[k].max(1e-300) - 1.0 - CLOSE,
            q => {
                let power = |figure: f64| (figure / limit[k]).powf(q);
                volume(&cell.sides) * (power(cell.proved[k]) - power(cell.limit[k])).abs()
            }
        });
        each.fold(0.0, f64::max)
    }

    fn cell(&self, sides: Vec<[f64; 2]>, corners: Vec<[Enclosure; 2]>) -> Cell {
        let share = self.domain.share_of(&sides);
        if share == Share::None {
            return Cell { is_ranged: true, sides, corners, proved: [0.0; 2], limit: [0.0; 2] };
        }
        let withins = self.surfaces.map(|surface| surface.within(&sides));
        // Where a polygon cuts the cell, corners outside show nothing.
        let shown = Vec::from_iter(
            (0..corners.len())
                .map(|place| share == Share::All || self.domain.contains(&Vec::from_iter(corner(&sides, place)))),
        );
        let at_corners = |k: usize| {
            corners
                .iter()
                .zip(&shown)
                .map(move |(&ends, &is_shown)| if is_shown { self.task.errors(ends)[k] } else { 0.0 })
        };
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
        let (proved, limit) = match self.task {
            Task::Errors | Task::HalfWidth => (
                [0, 1].map(|k| high(&mut widened.clone().map(|ends| self.task.errors(ends)[k]))),
                [0, 1].map(|k| low(&mut at_corners(k))),
            ),
            // The functions may part between corners at which they meet, so the other side allows for that too.
            Task::Separation => {
                let gaps = widened.map(half_gap);
                let above = low(&mut gaps.clone().map(|gap| gap.low));
                let below = -low(&mut gaps.clone().map(|gap| gap.high));
                (
                    [if share == Share::All { above.max(below).max(0.0) } else { 0.0 }; 2],
                    [high(&mut gaps.map(|gap| gap.magnitude())); 2],
                )
            }
        };
        Cell { is_ranged: matches!(withins[0], Within::Range(_)), sides, corners, proved, limit }
    }

    fn total(&self, cells: &[Cell], part: impl Fn(&Cell) -> [f64; 2]) -> [f64; 2] {
        [0, 1].map(|k| {
            let weighted = |cell: &Cell| part(cell)[k] * volume(&cell.sides).powf(self.exponent.recip());
            let parts = Vec::from_iter(cells.iter().map(weighted));
            let total = norm(parts.into_iter(), self.exponent);
            if self.task == Task::Separation { total * (1.0 - 1e-9) } else { above(total, cells.len() + 256) }
        })
    }

    /// The axis whose halving leaves the least slack, or else the longest. None if the cell cannot be halved.
    fn axis_to_split(&self, cell: &Cell) -> Option<usize> {
        let cost = |axis: usize| {
            let (mut half, [low, high]) = (cell.sides.clone(), cell.sides[axis]);
            half[axis][1] = low.midpoint(high);
            let slack =
                |surface: &dyn Surface| if let Within::Near(slack) = surface.within(&half) { slack } else { 0.0 };
            let is_plain = cell.is_ranged || cell.sides.len() == 1 || self.task == Task::Separation;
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
            for (place, &middle) in far(split.1).zip(&middles[k / 2 * count / 2..]) {
                corners[place ^ (end << split.1)] = middle;
            }
            self.cell(half(split, end), corners)
        });
        for (k, cell) in halves.into_iter().enumerate() {
            if k % 2 == 0 { cells[splits[k / 2].0] = cell } else { cells.push(cell) }
        }
        Ok(())
    }
}

/// The corner at which the half-width is largest.
fn peak(cells: &[Cell], domain: &Domain) -> Vec<f64> {
    let corners = cells.iter().flat_map(|cell| (0..cell.corners.len()).map(move |place| (cell, place)));
    let width = |&(cell, place): &(&Cell, usize)| errors(cell.corners[place])[0];
    let is_inside = |&(cell, place): &(&Cell, usize)| {
        domain.outline().is_none() || domain.contains(&Vec::from_iter(corner(&cell.sides, place)))
    };
    let widest = corners.filter(is_inside).max_by(|a, b| width(a).total_cmp(&width(b)));
    widest.map_or_else(
        || grid::uniform(domain, 1, 0, "peak").get(0).to_vec(),
        |(cell, place)| corner(&cell.sides, place).collect(),
    )
}
