//! Supporting planes of a convex function through data with bounded errors. For a concave one, all values change sign.
//!
//! Such a function exists just if each row has a plane through its floor that passes under every ceiling: the greatest of
//! those planes is one. The slopes of a row's planes form a polyhedron, and nothing caps them. If it is empty, some mix
//! of its inequalities reads 0 < 0 (Farkas's lemma), and only a proof of that refuses the data.

use optrec_core::data::{Domain, Sites};
use optrec_core::function::Function;
use optrec_core::function::formula::Planes;
use optrec_core::numeric::bounded::BoundedLeastSquares;
use optrec_core::numeric::parallel;
use optrec_core::numeric::repair::Hull;
use optrec_core::numeric::rounding::{self, Enclosure};
use optrec_core::numeric::simd::{add_scaled, dot, largest};
use optrec_core::spec::ShapeConstraints;
use optrec_core::{Error, Result};
use optrec_dense::Matrix;

use super::{PLANES, Rows, worst_first};

/// By how many tolerances a plane may pass a ceiling, in the order tried. Rounded data of a straight line need some.
const SLACKS: [f64; 3] = [1e-2, 1.0, 1e2];
/// The most inequalities that one search takes in. It ends a search that rounding keeps from converging.
const MOST_CUTS: usize = 200;

pub struct Supports<'a> {
    rows: &'a Rows<'a>,
    constraints: &'a ShapeConstraints,
    domain: &'a Domain,
    sites: Sites,
    /// A column for each coordinate of the sites.
    axes: Matrix,
    /// Times the sign of the curvature.
    ranges: Vec<Enclosure>,
    top: f64,
    /// The unit of length along each axis.
    units: Vec<f64>,
}

/// The slopes γ with `normal`·γ ≤ `bound`.
struct HalfSpace {
    normal: Vec<f64>,
    bound: f64,
}

impl<'a> Supports<'a> {
    pub fn new(rows: &'a Rows, constraints: &'a ShapeConstraints, domain: &'a Domain) -> Self {
        let ((sites, ranges), ShapeConstraints { range, curvature, .. }) = (rows.values(), constraints);
        let unit = |[low, high]: &[f64; 2]| if high - low > 1e-150 { high - low } else { 1.0 };
        Self {
            axes: Matrix::from_fn(sites.len(), sites.dimension(), |i, axis| sites.get(i)[axis]),
            ranges: ranges.into_iter().map(|range| if *curvature > 0.0 { range } else { -range }).collect(),
            top: (curvature * range.0).max(curvature * range.1),
            units: domain.sides().iter().map(unit).collect(),
            rows,
            constraints,
            domain,
            sites,
        }
    }

    /// The ceilings less the values of a plane through a point.
    fn rooms(&self, point: &[f64], height: f64, slopes: &[f64]) -> Vec<f64> {
        let mut rooms = Vec::from_iter(self.ranges.iter().map(|range| range.high - height));
        for ((axis, x), slope) in self.axes.columns().zip(point).zip(slopes) {
            rooms.iter_mut().zip(axis).for_each(|(room, other)| *room -= slope * (other - x));
        }
        rooms
    }

    /// That the plane of a row passes under this height at a point.
    fn under(&self, row: usize, point: &[f64], height: f64) -> HalfSpace {
        let normal = point.iter().zip(self.sites.get(row)).map(|(other, x)| other - x).collect();
        HalfSpace { normal, bound: (height - self.ranges[row].low).next_up() }
    }

    /// The slopes nearest to `wanted` of a plane for this row, by cutting planes; or else the inequalities that left
    /// none.
    fn slopes(&self, row: usize, wanted: &[f64], slack: f64) -> Result<Vec<f64>, Vec<HalfSpace>> {
        let (site, ShapeConstraints { signs, curvature, .. }) = (self.sites.get(row), self.constraints);
        let mut solver =
            BoundedLeastSquares::new(wanted.iter().zip(&self.units).map(|(slope, unit)| slope * unit).collect(), 1.0);
        let along =
            |axis: usize, sign: f64| (0..site.len()).map(|k| -sign * curvature * f64::from(k == axis)).collect();
        let monotone = |(axis, sign)| HalfSpace { normal: along(axis, sign), bound: 0.0 };
        let mut cuts = Vec::from_iter(self.constraints.monotone_axes().map(monotone));
        let (mut offered, ordered) = (0, cuts.len());
        while cuts.len() < MOST_CUTS + 4 * site.len() {
            for (place, HalfSpace { normal, bound }) in cuts.iter().enumerate().skip(offered) {
                let scaled = Vec::from_iter(normal.iter().zip(&self.units).map(|(x, unit)| x / unit));
                let length = rounding::length(scaled.iter().copied());
                let bound = bound + if place < ordered { 0.0 } else { slack / 2.0 };
                solver.offer((), scaled.iter().map(|x| x / length).collect(), bound / length, [0.0, f64::INFINITY]);
            }
            offered = cuts.len();
            solver.solve(0.0);
            let found = solver.residual().iter().zip(&self.units).zip(signs);
            let slopes =
                Vec::from_iter(found.map(|((x, unit), sign)| if x * sign * curvature < 0.0 { 0.0 } else { x / unit }));

            let rooms = self.rooms(site, self.ranges[row].low, &slopes);
            let lowest =
                (0..rooms.len()).fold(row, |best, other| if rooms[other] < rooms[best] { other } else { best });
            let corner =
                Vec::from_iter(self.domain.sides().iter().zip(&slopes).map(|(side, &x)| side[usize::from(x > 0.0)]));
            let found =
                [self.under(row, self.sites.get(lowest), self.ranges[lowest].high), self.under(row, &corner, self.top)];
            let mut broken = found.into_iter().filter(|cut| dot(&cut.normal, &slopes) - cut.bound > slack).peekable();
            if broken.peek().is_none() && slopes.iter().all(|slope| slope.is_finite()) {
                return Ok(slopes);
            }
            let is_new =
                |cut: &HalfSpace| cuts.iter().all(|known| known.normal != cut.normal || known.bound > cut.bound);
            let new = Vec::from_iter(broken.filter(is_new));
            if new.is_empty() {
                break;
            }
            cuts.extend(new);
        }
        Err(cuts)
    }

    /// By how much some planes pass under the floor of each row.
    fn shortfalls(&self, values: Vec<f64>) -> Vec<f64> {
        let curvature = self.constraints.curvature;
        values.into_iter().zip(&self.ranges).map(|(value, range)| range.low - curvature * value).collect()
    }

    /// The planes, lowered to pass under every ceiling, and a further one for each row whose floor they then miss. Those
    /// have the slopes of `teacher` as nearly as they can.
    pub fn fitted(&self, mut planes: Planes, teacher: &Function) -> Planes {
        let (dimension, curvature, slack) =
            (self.sites.dimension(), self.constraints.curvature, SLACKS[0] * self.rows.tolerance);
        let each = Vec::from_iter(planes.heights.iter().zip(planes.slopes.chunks(dimension)));
        let lowered = parallel::map_indices(each.len(), 64, |j| {
            each[j].0 + self.rooms(&planes.origin, *each[j].0, each[j].1).into_iter().fold(0.0, f64::min)
        });
        planes.heights = lowered.into();
        let shortfalls = self.shortfalls(planes.values(&self.sites));
        let missed = worst_first(&shortfalls, slack, PLANES);
        let wanted = teacher.gradients(&self.sites.select(missed.iter().copied()));
        let found = parallel::map(missed.iter().zip(wanted.chunks(dimension)), |(&row, wanted)| {
            let wanted =
                Vec::from_iter(wanted.iter().map(|slope| if slope.is_finite() { curvature * slope } else { 0.0 }));
            let slopes = SLACKS.iter().find_map(|share| self.slopes(row, &wanted, share * self.rows.tolerance).ok());
            Some((self.sites.get(row), self.ranges[row].low, slopes?))
        });
        planes.with(Vec::from_iter(found.into_iter().flatten()))
    }

    /// Refuses the data if a row is proved to have no plane. With a `fit`, only the rows that it misses most are tried.
    pub fn check(&self, fit: Option<&Function>) -> Result<()> {
        let slack = SLACKS[2] * self.rows.tolerance;
        let rows = match fit {
            Some(fit) => worst_first(&self.shortfalls(fit.values(&self.sites)), slack, 64),
            None => (0..self.sites.len()).filter(|&row| self.ranges[row].low.is_finite()).collect(),
        };
        let is_refuted = |&row: &usize| {
            self.slopes(row, &vec![0.0; self.sites.dimension()], slack).is_err_and(|cuts| self.excludes(row, cuts))
        };
        let first = rows.chunks(32).find_map(|rows| {
            rows.iter().zip(parallel::map(rows, is_refuted)).find_map(|(&row, is_refuted)| is_refuted.then_some(row))
        });
        first.map_or(Ok(()), |row| {
            let row = self.rows.number(row);
            Err(Error::Contradiction(format!(
                "the rows around row {row} bend the wrong way by more than the noise allows"
            )))
        })
    }

    /// Whether it is proved that no slopes obey these inequalities of a row. Those of its nearest neighbours join them,
    /// so that the mix has room on all sides for the repair of its rounding.
    fn excludes(&self, row: usize, mut cuts: Vec<HalfSpace>) -> bool {
        let (site, mut squares) = (self.sites.get(row), vec![0.0; self.sites.len()]);
        for ((axis, x), unit) in self.axes.columns().zip(site).zip(&self.units) {
            add_scaled(&mut squares, 1.0, &Vec::from_iter(axis.iter().map(|other| ((other - x) / unit).powi(2))));
        }
        let has_ceiling = |&k: &usize| self.sites.get(k) != site && self.ranges[k].high.is_finite();
        let mut near = Vec::from_iter((0..squares.len()).filter(has_ceiling));
        near.sort_by(|&a, &b| squares[a].total_cmp(&squares[b]));
        near.truncate(8 * site.len());
        cuts.extend(near.into_iter().map(|k| self.under(row, self.sites.get(k), self.ranges[k].high)));

        // Each is scaled by a power of two, so that near rows count as much as far ones.
        let size =
            |cut: &HalfSpace| largest(&Vec::from_iter(cut.normal.iter().zip(&self.units).map(|(x, unit)| x / unit)));
        let scale = |cut: &HalfSpace, x: f64| libm::ldexp(x, -libm::frexp(size(cut)).1);
        let hull =
            Hull::new(&Vec::from_iter(cuts.iter().map(|cut| cut.normal.iter().map(|&x| scale(cut, x)).collect())));
        let bounds = Vec::from_iter(hull.members.iter().map(|&k| scale(&cuts[k], cuts[k].bound)));
        let most = largest(&bounds).max(f64::MIN_POSITIVE);
        let costs = Vec::from_iter(bounds.iter().map(|bound| bound / most));
        [1e-4, 1e-9]
            .into_iter()
            .filter_map(|least| hull.mix(&costs, least))
            .any(|mix| rounding::dot(&mix.weights, &bounds).widen(rounding::above(mix.repair * most, 1)).high < 0.0)
    }
}
