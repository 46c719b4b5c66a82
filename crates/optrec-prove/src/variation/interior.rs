//! The least norm within errors that are bounded one by one, for more rows than an active set can take:
//!
//! ```text
//! minimise Σ|cⱼ| over a pool of hinges, with c₀ + Φ·c + e = w and |eᵢ| ≤ Lᵢ
//! ```
//!
//! It takes Mehrotra's interior-point steps. Each factors a dense matrix with a line for every row, or for every hinge if
//! those are fewer. Between solves, hinges that the dual weights y favour replace the idle ones.

use optrec_core::numeric::simd::{add_scaled, dot, largest, vectorised};
use optrec_core::numeric::{gram, parallel, random};
use optrec_core::{Monitor, Result};
use optrec_dense::{Cholesky, Matrix};
use rand::RngExt;

use super::cloud::{Cloud, ROWS, argument, lanes};
use super::{Hinge, Neurons, Scale};
use crate::evidence::Evidence;

/// The most lines of that matrix.
pub const MOST_LINES: usize = 4000;
/// Hinges in a pool for each neuron that it is expected to need.
const CHOICE: f64 = 2.5;
/// Pools are renewed until about this many multiplications have gone into their matrices.
const WORK: f64 = 1e11;
const MOST_ROUNDS: usize = 12;
const MOST_STEPS: usize = 70;
const MOST_REFINED: usize = 150;
/// A pool cannot fit if this many steps do not halve what the rows are missed by.
const PATIENCE: usize = 8;
/// A pool that will be renewed is solved to this share of the norm.
const ROUGHLY: f64 = 0.03;
/// Costs differ by up to this share, so that one solution is the best, which has fewer neurons than rows.
const TIE: f64 = 1e-3;

/// A number that is held between two ends: a hinge's sum φ·y, or a row's error. The difference of the two multipliers
/// is the hinge's outer weight, or the row's dual weight.
#[derive(Clone, Copy)]
struct Held {
    /// How far it is from the upper end, and from the lower.
    rooms: [f64; 2],
    multipliers: [f64; 2],
}

impl Held {
    fn new(end: f64, product: f64) -> Self {
        Self { rooms: [end; 2], multipliers: [product / end; 2] }
    }

    fn value(&self) -> f64 {
        (self.rooms[1] - self.rooms[0]) / 2.0
    }

    fn net(&self) -> f64 {
        self.multipliers[0] - self.multipliers[1]
    }

    /// How fast a step changes the net multiplier with the value.
    fn rate(&self) -> f64 {
        self.multipliers[0] / self.rooms[0] + self.multipliers[1] / self.rooms[1]
    }

    /// The changes that bring each room times its multiplier to its aim, to first order, as the value moves.
    fn step(&self, aims: [f64; 2], by: f64) -> Self {
        let rooms = [-by, by];
        let change = |k: usize| (aims[k] - self.multipliers[k] * (self.rooms[k] + rooms[k])) / self.rooms[k];
        Self { rooms, multipliers: [change(0), change(1)] }
    }
}

/// A point of the problem, or a step from one.
#[derive(Clone)]
struct Point {
    hinges: Vec<Held>,
    rows: Vec<Held>,
    constant: f64,
    dual: Vec<f64>,
    /// The share of the first misses of the rows that is left.
    unmet: f64,
}

impl Point {
    fn held(&self) -> impl Iterator<Item = &Held> {
        self.hinges.iter().chain(&self.rows)
    }

    /// The duality gap, once the rows are met.
    fn gap(&self) -> f64 {
        self.held().map(|held| dot(&held.rooms, &held.multipliers)).sum()
    }

    /// The point after a step, whose primal and dual parts each go at most this share of the way to an end.
    fn after(&self, step: &Self, share: f64) -> Self {
        let mut lengths = [1.0_f64; 2];
        for (place, (held, by)) in self.held().zip(step.held()).enumerate() {
            let of_rooms = usize::from(place < self.hinges.len());
            for (part, now, by) in [(of_rooms, held.rooms, by.rooms), (1 - of_rooms, held.multipliers, by.multipliers)]
            {
                (0..2)
                    .filter(|&k| by[k] < 0.0)
                    .for_each(|k| lengths[part] = lengths[part].min(-share * now[k] / by[k]));
            }
        }
        let ([primal, dual], mut next) = (lengths, self.clone());
        for (all, steps, [rooms, multipliers]) in
            [(&mut next.hinges, &step.hinges, [dual, primal]), (&mut next.rows, &step.rows, [primal, dual])]
        {
            for (held, by) in all.iter_mut().zip(steps) {
                (0..2).for_each(|k| held.rooms[k] += rooms * by.rooms[k]);
                (0..2).for_each(|k| held.multipliers[k] += multipliers * by.multipliers[k]);
            }
        }
        next.unmet *= 1.0 - primal;
        next.constant += primal * step.constant;
        add_scaled(&mut next.dual, dual, &step.dual);
        next
    }
}

/// The point at which a solve was done, or else that at which it gave up.
type Outcome = std::result::Result<Point, Point>;

/// A network that fits, with dual weights for the rows.
pub struct Solution {
    pub neurons: Neurons,
    pub weights: Vec<f64>,
}

pub struct Interior<'a> {
    cloud: Cloud,
    targets: Vec<f64>,
    levels: Vec<f64>,
    tolerance: f64,
    /// The last of them is the constant 1.
    pool: Vec<Hinge>,
    monitor: Monitor<'a>,
}

impl<'a> Interior<'a> {
    pub fn new(scale: &Scale, data: &Evidence, monitor: Monitor<'a>) -> Self {
        let tolerance = data.tolerance() / scale.unit;
        Self {
            cloud: Cloud::new(&scale.sites(&data.sites)),
            targets: data.values.iter().map(|&value| scale.value(value)).collect(),
            levels: data.levels.iter().map(|level| (level / scale.unit).max(1e-10)).collect(),
            tolerance: tolerance / 2.0,
            pool: Vec::new(),
            monitor,
        }
    }

    /// A fit of about the least norm and of fewer neurons than rows, if one is found.
    pub fn least(mut self, start: &Neurons) -> Result<Option<Solution>> {
        let Some(point) = self.renew(start, false)? else { return Ok(None) };
        let Ok(point) = self.finish(point)? else { return Ok(None) };
        let (mut neurons, used) = (self.vertex(&point), self.in_use(&point, ROUGHLY / 10.0));
        // Where few hinges matter, the others keep specks of weight, which a solve without them takes off.
        if 4 * used.len() < 3 * neurons.outer.len() {
            let first = self.begin(used.iter().map(|&j| self.pool[j].clone()).collect(), start);
            if let Some(slim) = self.finish(first)?.ok().filter(|slim| norm(slim) < (1.0 + TIE) * norm(&point)) {
                neurons = self.vertex(&slim);
            }
        }
        Ok(Some(Solution { neurons, weights: point.dual }))
    }

    fn finish(&self, point: Point) -> Result<Outcome> {
        self.follow(point, |point| point.gap() < 1e-5 * norm(point) && self.fits(&self.vertex(point)))
    }

    /// Takes up a pool, and gives the point that its solve starts from.
    fn begin(&mut self, hinges: Vec<Hinge>, start: &Neurons) -> Point {
        let (product, mut rng) = ((start.norm() + 1.0) / hinges.len().max(1) as f64, random::stream(0, "ties"));
        let first = Point {
            hinges: hinges.iter().map(|_| Held::new(1.0 + TIE * rng.random::<f64>(), product)).collect(),
            rows: self.levels.iter().map(|&level| Held::new(level, product)).collect(),
            constant: 0.0,
            dual: vec![0.0; self.levels.len()],
            unmet: 1.0,
        };
        self.pool = hinges;
        self.pool.push([vec![0.0; self.cloud.dimension], vec![1.0]].concat());
        first
    }

    /// A fit for less work, with a norm that is a little higher and with any number of neurons.
    pub fn rough(mut self, start: &Neurons) -> Result<Option<Neurons>> {
        Ok(self.renew(start, true)?.map(|point| self.neurons(&point, 0..point.hinges.len())))
    }

    /// A guess at the neurons that are needed: one for each exact row, or as many as the start has.
    fn width(&self, start: &Neurons) -> usize {
        self.levels.iter().filter(|&&level| level < self.tolerance).count().max(start.outer.len()).max(64)
    }

    /// Solves roughly over ever better pools, and leaves the last that could fit.
    fn renew(&mut self, start: &Neurons, is_hasty: bool) -> Result<Option<Point>> {
        let work = if is_hasty { WORK / 100.0 } else { WORK };
        let (rows, mut rng) = (self.targets.len(), random::stream(0, "pool"));
        let (mut kept, mut dual, mut spent) = (start.hinges.clone(), None::<Vec<f64>>, 0.0);
        let (mut best, mut width) = (None::<(Point, Vec<Hinge>)>, self.width(start));
        for round in 0..MOST_ROUNDS {
            let size = (CHOICE * width.min(rows) as f64) as usize + 64;
            if size.min(rows) > MOST_LINES || rows * size * size.min(rows) > 3 * MOST_LINES.pow(3) {
                break;
            }
            let known = kept.clone();
            // Sites on a line need a kink at each, which random hinges would not all give.
            if best.is_none() && width >= rows {
                kept.extend(self.cloud.through_each(&mut rng));
            }
            let count = size.saturating_sub(kept.len()).max(size / 4);
            let climbs = dual.as_ref().map_or(0, |_| count * 3 / 4);
            if let Some(dual) = &dual {
                kept.extend(self.cloud.search(&lanes(dual), &known, climbs, &mut rng).into_iter().map(|found| found.1));
            }
            kept.extend(self.cloud.starts(&known, count - climbs, &mut rng));
            let first = self.begin(kept, start);
            spent += 12.0 * (rows * size * rows.min(size)) as f64;
            // The norm settles long before the dual weights, which only a further round needs.
            let share = if is_hasty && spent > work { 2.0 } else { ROUGHLY };
            let is_done = |point: &Point| {
                point.gap() < share * norm(point) && self.fits(&self.neurons(point, 0..point.hinges.len()))
            };
            let outcome = self.follow(first, is_done)?;
            let (Ok(point) | Err(point)) = &outcome;
            let used = self.in_use(point, ROUGHLY);
            kept = used.iter().map(|&j| self.pool[j].clone()).collect();
            dual = Some(point.dual.clone());
            match outcome {
                Ok(point) => {
                    let last = best.as_ref().map_or(f64::INFINITY, |best| norm(&best.0));
                    let has_gained = norm(&point) < (1.0 - ROUGHLY / 3.0) * last;
                    if norm(&point) < last {
                        best = Some((point, self.pool.clone()));
                    }
                    width = width.max(used.len());
                    if spent > work || !has_gained {
                        break;
                    }
                }
                Err(_) if best.is_some() || ((round > 0 || is_hasty) && spent > 10.0 * work) => break,
                Err(_) if width >= 2 * rows => break,
                Err(_) => {
                    // Sites that nearly coincide may need all the room that the tolerance gives.
                    self.levels.iter_mut().for_each(|level| *level = level.max(0.9 * self.tolerance));
                    (kept, width) = ([kept, start.hinges.clone()].concat(), 2 * width);
                }
            }
        }
        Ok(best.map(|(point, pool)| {
            self.pool = pool;
            point
        }))
    }

    /// The hinges whose weights are above this share of the mean, the surest first, and fewer than the rows.
    fn in_use(&self, point: &Point, share: f64) -> Vec<usize> {
        let least = share * norm(point) / point.hinges.len() as f64;
        let mut used = Vec::from_iter((0..point.hinges.len()).filter(|&j| point.hinges[j].net().abs() > least));
        used.sort_by(|&a, &b| point.hinges[b].rate().total_cmp(&point.hinges[a].rate()));
        used.truncate(self.targets.len() - 1);
        used
    }

    fn vertex(&self, point: &Point) -> Neurons {
        self.neurons(point, self.in_use(point, 1e-7).into_iter())
    }

    fn neurons(&self, point: &Point, used: impl Iterator<Item = usize>) -> Neurons {
        let (hinges, outer) = used.map(|j| (self.pool[j].clone(), point.hinges[j].net())).unzip();
        Neurons { hinges, outer, constant: point.constant }
    }

    fn fits(&self, Neurons { hinges, outer, constant }: &Neurons) -> bool {
        let rows = self.cloud.values(hinges, outer).into_iter().zip(&self.targets).zip(&self.levels);
        rows.into_iter().all(|((value, target), level)| (value + constant - target).abs() <= level + self.tolerance)
    }

    /// Steps until `is_done`.
    fn follow(&self, mut point: Point, is_done: impl Fn(&Point) -> bool) -> Result<Outcome> {
        let mut unmet = Vec::new();
        for count in 0..MOST_STEPS {
            self.monitor.report("meeting the rows", count, None)?;
            if is_done(&point) {
                return Ok(Ok(point));
            }
            let (gap, pairs) = (point.gap(), point.hinges.len() + point.rows.len());
            unmet.push(point.unmet);
            let is_stuck = count >= PATIENCE && point.unmet > 0.5 * unmet[count - PATIENCE];
            let is_hopeless = is_stuck || largest(&point.dual) > 1e12 || gap < 1e-13 * norm(&point) || !gap.is_finite();
            let Some(system) = (!is_hopeless).then(|| System::new(self, &point)).flatten() else { break };
            let bold = system.step(&vec![[0.0; 2]; pairs]);
            let aim = (point.after(&bold, 1.0).gap() / gap).powi(2).clamp(1e-3, 1.0) * gap / (2 * pairs) as f64;
            let aims = bold.held().map(|by| [0, 1].map(|k| aim - by.rooms[k] * by.multipliers[k]));
            point = point.after(&system.step(&Vec::from_iter(aims)), 0.99);
        }
        Ok(Err(point))
    }
}

fn norm(point: &Point) -> f64 {
    point.hinges.iter().map(|held| held.net().abs()).sum::<f64>() + 1e-9
}

/// The equations (Φ·D·Φᵀ + E⁻¹)·y = r of a step, with the rates D of the hinges and E of the rows.
struct System<'a> {
    solver: &'a Interior<'a>,
    point: &'a Point,
    by_hinge: Vec<f64>,
    by_row: Vec<f64>,
    /// Of that matrix, or of Φᵀ·E·Φ + D⁻¹ if that is the smaller.
    factor: Cholesky,
}

impl<'a> System<'a> {
    fn new(solver: &'a Interior<'a>, point: &'a Point) -> Option<Self> {
        let (Interior { cloud, pool, .. }, rows) = (solver, point.rows.len());
        let [mut by_hinge, by_row] = [&point.hinges, &point.rows].map(|all| Vec::from_iter(all.iter().map(Held::rate)));
        // The constant has no ends. It is let move as freely as the freest hinge.
        by_hinge.push(largest(&by_hinge));
        let heights =
            |blocks: std::ops::Range<usize>, hinges: std::ops::Range<usize>, root: &(dyn Fn(usize) -> f64 + Sync)| {
                let first = blocks.start * ROWS;
                let mut part = Matrix::zeros(rows.min(blocks.end * ROWS) - first, hinges.len());
                vectorised!(for (j, column) in hinges.zip(part.columns_mut()) {
                    let root = root(j);
                    for (block, slots) in blocks.clone().zip(column.chunks_mut(ROWS)) {
                        for (slot, height) in slots.iter_mut().zip(argument(cloud.block(block), &pool[j])) {
                            *slot = if height > 0.0 { root * height } else { 0.0 };
                        }
                    }
                });
                part
            };
        let factor = if rows <= pool.len() {
            let groups = Vec::from_iter(parallel::ranges(pool.len(), 4 * ROWS));
            let part = |k: usize| heights(0..rows.div_ceil(ROWS), groups[k].clone(), &|j| by_hinge[j].sqrt());
            let products = gram::gram(rows, groups.len(), |k| gram::transposed(&part(k)));
            gram::factor(&products, rows, |row| by_row[row].recip())?
        } else {
            let products = gram::gram(pool.len(), rows.div_ceil(4 * ROWS), |k| {
                let mut part = heights(4 * k..4 * k + 4, 0..pool.len(), &|_| 1.0);
                let roots = Vec::from_iter(by_row[4 * k * ROWS..].iter().take(4 * ROWS).map(|rate| rate.sqrt()));
                part.columns_mut().for_each(|column| column.iter_mut().zip(&roots).for_each(|(x, root)| *x *= root));
                part
            });
            gram::factor(&products, pool.len(), |j| by_hinge[j].recip())?
        };
        Some(Self { solver, point, by_hinge, by_row, factor })
    }

    /// The y for this r, and D·Φᵀ·y.
    fn solve(&self, side: &[f64]) -> [Vec<f64>; 2] {
        let (Self { by_hinge, by_row, .. }, Interior { cloud, pool, .. }) = (self, self.solver);
        let times = |a: &[f64], b: &[f64]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a * b));
        let plus_over = |sums: Vec<f64>, a: &[f64], rates: &[f64]| {
            Vec::from_iter(sums.iter().zip(a).zip(rates).map(|((sum, a), rate)| sum + a / rate))
        };
        if side.len() <= pool.len() {
            return self.refine(side.to_vec(), pool.len(), MOST_REFINED, |dual| {
                let outer = times(by_hinge, &cloud.sums(pool, dual));
                [plus_over(cloud.values(pool, &outer), dual, by_row), outer]
            });
        }
        // In this form the rows are met whatever the rounding.
        let [outer, values] = self.refine(cloud.sums(pool, &times(by_row, side)), side.len(), 2, |outer| {
            let values = cloud.values(pool, outer);
            [plus_over(cloud.sums(pool, &times(by_row, &values)), outer, by_hinge), values]
        });
        [side.iter().zip(values).zip(by_row).map(|((side, value), rate)| rate * (side - value)).collect(), outer]
    }

    /// Conjugate gradients from the factor, which rounding blinds to some directions as the rates grow apart. `apply`
    /// gives the product with the matrix, and the vector of `size` that comes halfway, which is summed along.
    fn refine(
        &self,
        mut rest: Vec<f64>,
        size: usize,
        most: usize,
        apply: impl Fn(&[f64]) -> [Vec<f64>; 2],
    ) -> [Vec<f64>; 2] {
        let (mut sums, mut direction) = ([vec![0.0; rest.len()], vec![0.0; size]], vec![0.0; rest.len()]);
        let (enough, mut last) = (1e-3 * self.solver.tolerance * largest(&rest).max(1.0).sqrt(), f64::INFINITY);
        for _ in 0..most {
            let mut next = gram::solve(&self.factor, &rest);
            let product = dot(&next, &rest);
            add_scaled(&mut next, product / last, &direction);
            let [image, halfway] = apply(&next);
            let length = product / dot(&next, &image);
            if !length.is_finite() {
                break;
            }
            add_scaled(&mut sums[0], length, &next);
            add_scaled(&mut sums[1], length, &halfway);
            add_scaled(&mut rest, -length, &image);
            (direction, last) = (next, product);
            if largest(&rest) < enough {
                break;
            }
        }
        sums
    }

    /// Newton's step towards these products of rooms and multipliers.
    fn step(&self, aims: &[[f64; 2]]) -> Point {
        let (Self { solver, point, by_hinge, by_row, .. }, count) = (self, self.point.hinges.len());
        let nets = point.held().zip(aims).map(|(held, aims)| aims[0] / held.rooms[0] - aims[1] / held.rooms[1]);
        let mut outer = Vec::from_iter(nets);
        let mut drifts = outer.split_off(count);
        drifts.iter_mut().zip(point.dual.iter().zip(by_row)).for_each(|(net, (y, rate))| *net = (y - *net) / rate);
        let shift = by_hinge[count] * point.dual.iter().sum::<f64>();
        outer.push(point.constant + shift);
        let values = solver.cloud.values(&solver.pool, &outer);
        let side = (0..values.len()).map(|i| solver.targets[i] - values[i] - point.rows[i].value() - drifts[i]);
        let [dual, more] = self.solve(&Vec::from_iter(side));
        Point {
            hinges: (0..count).map(|j| point.hinges[j].step(aims[j], more[j] / by_hinge[j])).collect(),
            rows: (0..dual.len())
                .map(|i| point.rows[i].step(aims[count + i], drifts[i] + dual[i] / by_row[i]))
                .collect(),
            constant: shift + more[count],
            dual,
            unmet: 0.0,
        }
    }
}
