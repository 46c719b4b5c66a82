//! The least norm within errors that are bounded one by one, for more rows than an active set can take:
//!
//! ```text
//! minimise Σ|cⱼ| over a pool of hinges, with c₀ + Φ·c + e = w and |eᵢ| ≤ Lᵢ
//! ```
//!
//! This linear program is solved by the predictor–corrector method of Mehrotra (1992). Each step factors a dense matrix
//! whose order is the number of rows, or of hinges if those are fewer. Between solves, hinges with large sums against
//! the dual weights y replace the unused ones.

use std::ops::Range;

use optrec_core::numeric::simd::{add_scaled, dot, largest, vectorised};
use optrec_core::numeric::{gram, parallel, random};
use optrec_core::{Monitor, Result};
use optrec_dense::{Cholesky, Matrix};
use rand::RngExt;

use super::cloud::{Cloud, ROWS, argument, lanes};
use super::{Hinge, Neurons, Scale, Trained};
use crate::evidence::Evidence;

/// Derived: the largest order of that matrix, which then takes 128 MB.
pub const LARGEST_ORDER: usize = 4000;
/// Hinges in a pool for each neuron that it is expected to need. A larger pool needs fewer renewals, but slows each
/// step.
const POOL_FACTOR: f64 = 2.5;
/// Pools are renewed until about this many multiplications have gone into their matrices. More lower the norm a little.
const WORK: f64 = 1e11;
/// Caps on the pools, on the steps for each, and on the conjugate gradients for each step.
const MOST_ROUNDS: usize = 12;
const MOST_STEPS: usize = 70;
const MOST_REFINED: usize = 150;
/// A pool is taken to be infeasible if this many steps do not halve the residuals.
const PATIENCE: usize = 8;
/// A pool that will be renewed is solved only to this relative duality gap.
const ROUGHLY: f64 = 0.03;
/// Costs are perturbed by up to this share, so that the solution is unique, and so a vertex with fewer neurons than
/// rows.
const PERTURBATION: f64 = 1e-3;

/// A variable between two ends: a hinge's sum φ·y, or a row's error. The difference of the two multipliers
/// is the hinge's outer weight, or the row's dual weight.
#[derive(Clone, Copy)]
struct Boxed {
    /// How far it is from the upper end, and from the lower.
    slacks: [f64; 2],
    multipliers: [f64; 2],
}

impl Boxed {
    fn new(end: f64, product: f64) -> Self {
        Self { slacks: [end; 2], multipliers: [product / end; 2] }
    }

    fn value(&self) -> f64 {
        (self.slacks[1] - self.slacks[0]) / 2.0
    }

    fn net(&self) -> f64 {
        self.multipliers[0] - self.multipliers[1]
    }

    /// How fast a step changes the net multiplier with the value.
    fn rate(&self) -> f64 {
        self.multipliers[0] / self.slacks[0] + self.multipliers[1] / self.slacks[1]
    }

    /// The changes that bring each slack times its multiplier to its aim, to first order, as the value moves.
    fn step(&self, aims: [f64; 2], by: f64) -> Self {
        let slacks = [-by, by];
        let change = |k: usize| (aims[k] - self.multipliers[k] * (self.slacks[k] + slacks[k])) / self.slacks[k];
        Self { slacks, multipliers: [change(0), change(1)] }
    }
}

/// A point of the problem, or a step from one.
#[derive(Clone)]
struct Point {
    hinges: Vec<Boxed>,
    rows: Vec<Boxed>,
    constant: f64,
    dual: Vec<f64>,
    /// The share of the first primal residuals that is left.
    residual: f64,
}

impl Point {
    fn boxed(&self) -> impl Iterator<Item = &Boxed> {
        self.hinges.iter().chain(&self.rows)
    }

    /// The duality gap, once the rows are met.
    fn gap(&self) -> f64 {
        self.boxed().map(|boxed| dot(&boxed.slacks, &boxed.multipliers)).sum()
    }

    /// The point after a step, whose primal and dual parts each go at most this share of the way to an end.
    fn after(&self, step: &Self, share: f64) -> Self {
        let mut lengths = [1.0_f64; 2];
        let mut shorten = |part: usize, now: [f64; 2], by: [f64; 2]| {
            (0..2).filter(|&k| by[k] < 0.0).for_each(|k| lengths[part] = lengths[part].min(-share * now[k] / by[k]));
        };
        for (place, (boxed, by)) in self.boxed().zip(step.boxed()).enumerate() {
            let is_hinge = place < self.hinges.len();
            shorten(usize::from(is_hinge), boxed.slacks, by.slacks);
            shorten(usize::from(!is_hinge), boxed.multipliers, by.multipliers);
        }
        let ([primal, dual], mut next) = (lengths, self.clone());
        for (all, steps, [slacks, multipliers]) in
            [(&mut next.hinges, &step.hinges, [dual, primal]), (&mut next.rows, &step.rows, [primal, dual])]
        {
            for (boxed, by) in all.iter_mut().zip(steps) {
                (0..2).for_each(|k| boxed.slacks[k] += slacks * by.slacks[k]);
                (0..2).for_each(|k| boxed.multipliers[k] += multipliers * by.multipliers[k]);
            }
        }
        next.residual *= 1.0 - primal;
        next.constant += primal * step.constant;
        add_scaled(&mut next.dual, dual, &step.dual);
        next
    }
}

/// The point at which a solve was done, or else that at which it gave up.
type Outcome = std::result::Result<Point, Point>;

pub struct InteriorPoint<'a> {
    cloud: Cloud,
    targets: Vec<f64>,
    levels: Vec<f64>,
    tolerance: f64,
    /// The last of them is the constant 1.
    pool: Vec<Hinge>,
    monitor: Monitor<'a>,
}

impl<'a> InteriorPoint<'a> {
    pub fn new(scale: &Scale, data: &Evidence, monitor: Monitor<'a>) -> Self {
        let tolerance = data.tolerance() / scale.unit;
        Self {
            cloud: Cloud::new(&scale.chart.map(&data.sites)),
            targets: data.values.iter().map(|&value| scale.value(value)).collect(),
            levels: data.levels.iter().map(|level| (level / scale.unit).max(1e-10)).collect(),
            tolerance: tolerance / 2.0,
            pool: Vec::new(),
            monitor,
        }
    }

    /// A fit of about the least norm and of fewer neurons than rows, if one is found.
    pub fn least(mut self, start: &Neurons) -> Result<Option<Trained>> {
        let Some(point) = self.renew(start, false)? else { return Ok(None) };
        let Ok(point) = self.finish(point)? else { return Ok(None) };
        let (mut neurons, used) = (self.vertex(&point), self.in_use(&point, ROUGHLY / 10.0));
        // Where few hinges matter, the others keep traces of weight, which a solve without them takes off.
        if 4 * used.len() < 3 * neurons.width() {
            let first = self.begin(used.iter().map(|&j| self.pool[j].clone()).collect(), start);
            if let Some(slim) = self.finish(first)?.ok().filter(|slim| norm(slim) < (1.0 + PERTURBATION) * norm(&point))
            {
                neurons = self.vertex(&slim);
            }
        }
        Ok(Some(Trained { neurons, penalty: None, weights: point.dual }))
    }

    fn finish(&self, point: Point) -> Result<Outcome> {
        self.follow(point, |point| point.gap() < 1e-5 * norm(point) && self.fits(&self.vertex(point)))
    }

    /// Takes up a pool, and gives the point that its solve starts from.
    fn begin(&mut self, hinges: Vec<Hinge>, start: &Neurons) -> Point {
        let (product, mut rng) = ((start.norm() + 1.0) / hinges.len().max(1) as f64, random::stream(0, "ties"));
        let first = Point {
            hinges: hinges.iter().map(|_| Boxed::new(1.0 + PERTURBATION * rng.random::<f64>(), product)).collect(),
            rows: self.levels.iter().map(|&level| Boxed::new(level, product)).collect(),
            constant: 0.0,
            dual: vec![0.0; self.levels.len()],
            residual: 1.0,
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
        self.levels.iter().filter(|&&level| level < self.tolerance).count().max(start.width()).max(64)
    }

    /// Solves roughly over ever better pools, and leaves the last that could fit.
    fn renew(&mut self, start: &Neurons, is_rough: bool) -> Result<Option<Point>> {
        let work = if is_rough { WORK / 100.0 } else { WORK };
        let (rows, mut rng) = (self.targets.len(), random::stream(0, "pool"));
        let (mut kept, mut dual, mut spent) = (start.hinges.clone(), None::<Vec<f64>>, 0.0);
        let (mut best, mut width) = (None::<(Point, Vec<Hinge>)>, self.width(start));
        for round in 0..MOST_ROUNDS {
            let size = (POOL_FACTOR * width.min(rows) as f64) as usize + 64;
            if size.min(rows) > LARGEST_ORDER || rows * size * size.min(rows) > 3 * LARGEST_ORDER.pow(3) {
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
                kept.extend(self.cloud.search(&lanes(dual), &known, climbs, &mut rng).into_iter().map(|new| new.hinge));
            }
            kept.extend(self.cloud.starts(&known, count - climbs, &mut rng));
            let first = self.begin(kept, start);
            spent += 12.0 * (rows * size * rows.min(size)) as f64;
            // The norm settles long before the dual weights, which only a further round needs.
            let share = if is_rough && spent > work { 2.0 } else { ROUGHLY };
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
                Err(_) if best.is_some() || ((round > 0 || is_rough) && spent > 10.0 * work) => break,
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
        let mut residual = Vec::new();
        for count in 0..MOST_STEPS {
            self.monitor.report("meeting the rows", count, None)?;
            if is_done(&point) {
                return Ok(Ok(point));
            }
            let (gap, pairs) = (point.gap(), point.hinges.len() + point.rows.len());
            residual.push(point.residual);
            let is_stuck = count >= PATIENCE && point.residual > 0.5 * residual[count - PATIENCE];
            let is_hopeless = is_stuck || largest(&point.dual) > 1e12 || gap < 1e-13 * norm(&point) || !gap.is_finite();
            let Some(system) = (!is_hopeless).then(|| System::new(self, &point)).flatten() else { break };
            let affine = system.step(&vec![[0.0; 2]; pairs]);
            let aim = (point.after(&affine, 1.0).gap() / gap).powi(2).clamp(1e-3, 1.0) * gap / (2 * pairs) as f64;
            let aims = affine.boxed().map(|by| [0, 1].map(|k| aim - by.slacks[k] * by.multipliers[k]));
            point = point.after(&system.step(&Vec::from_iter(aims)), 0.99);
        }
        Ok(Err(point))
    }
}

fn norm(point: &Point) -> f64 {
    point.hinges.iter().map(|boxed| boxed.net().abs()).sum::<f64>() + 1e-9
}

/// The equations (Φ·D·Φᵀ + E⁻¹)·y = r of a step, with the rates D of the hinges and E of the rows.
struct System<'a> {
    solver: &'a InteriorPoint<'a>,
    point: &'a Point,
    by_hinge: Vec<f64>,
    by_row: Vec<f64>,
    /// Of that matrix, or of Φᵀ·E·Φ + D⁻¹ if that is the smaller.
    factor: Cholesky,
}

impl<'a> System<'a> {
    fn new(solver: &'a InteriorPoint<'a>, point: &'a Point) -> Option<Self> {
        let (InteriorPoint { cloud, pool, .. }, rows) = (solver, point.rows.len());
        let [mut by_hinge, by_row] =
            [&point.hinges, &point.rows].map(|all| Vec::from_iter(all.iter().map(Boxed::rate)));
        // The constant has no ends. It is let move as freely as the freest hinge.
        by_hinge.push(largest(&by_hinge));
        let heights = |blocks: Range<usize>, hinges: Range<usize>, root: &(dyn Fn(usize) -> f64 + Sync)| {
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
        let (Self { by_hinge, by_row, .. }, InteriorPoint { cloud, pool, .. }) = (self, self.solver);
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

    /// Conjugate gradients, preconditioned by the factor, which loses some directions to rounding as the rates grow
    /// apart. `apply` gives the product with the matrix, and its intermediate vector of `size`, which is accumulated
    /// too.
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

    /// Newton's step towards these products of slacks and multipliers.
    fn step(&self, aims: &[[f64; 2]]) -> Point {
        let (Self { solver, point, by_hinge, by_row, .. }, count) = (self, self.point.hinges.len());
        let nets = point.boxed().zip(aims).map(|(boxed, aims)| aims[0] / boxed.slacks[0] - aims[1] / boxed.slacks[1]);
        let mut outer = Vec::from_iter(nets);
        let mut drifts = outer.split_off(count);
        drifts.iter_mut().zip(point.dual.iter().zip(by_row)).for_each(|(net, (y, rate))| *net = (y - *net) / rate);
        let shift = by_hinge[count] * point.dual.iter().sum::<f64>();
        outer.push(point.constant + shift);
        let values = solver.cloud.values(&solver.pool, &outer);
        let side = (0..values.len()).map(|i| solver.targets[i] - values[i] - point.rows[i].value() - drifts[i]);
        let [dual, more] = self.solve(&Vec::from_iter(side));
        let hinges = (0..count).map(|j| point.hinges[j].step(aims[j], more[j] / by_hinge[j]));
        let rows = (0..dual.len()).map(|i| point.rows[i].step(aims[count + i], drifts[i] + dual[i] / by_row[i]));
        Point { hinges: hinges.collect(), rows: rows.collect(), constant: shift + more[count], dual, residual: 0.0 }
    }
}
