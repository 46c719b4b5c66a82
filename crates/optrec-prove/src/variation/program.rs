//! The convex problems of the class, by column generation: a pool of hinges grows until no other has a negative reduced
//! cost.
//!
//! Each is ½‖errors‖² + price·cost over outer weights of one sign each. The errors over the price are the dual weights,
//! which select the next hinges and, in the end, prove the result. Where errors are bounded together or penalised, the
//! price is found by a safeguarded secant search. Rows that must be met exactly are met by the method of multipliers.

use std::sync::Arc;

use optrec_core::data::Sites;
use optrec_core::numeric::bounded::BoundedLeastSquares;
use optrec_core::numeric::simd::largest;
use optrec_core::{Monitor, Result};

use super::hinges::Hinges;
use super::{Hinge, Neurons, Scale, height};
use crate::evidence::{Evidence, Law};
use crate::field::DualWeights;
use crate::penalty::Penalty;

/// Rows are met to this share of the size of the data, a thousandth of what counts as a fit.
const MET: f64 = 1e-10;
/// The range of the price. Dual weights are errors over the price, so a lower one would magnify their rounding.
const PRICES: [f64; 2] = [1e-11, 1e6];
/// The most rounds of new hinges. Stopping early widens bounds, and never makes them wrong.
const MOST_ROUNDS: usize = 300;
/// A local search proves nothing, so once the rows are met it gets only about this many rounds over the number of rows.
const SEARCHED_ROWS: usize = 2000;

#[derive(Debug, Clone, Copy)]
pub enum Goal {
    /// The least norm within bounded noise.
    Least,
    /// The least loss.
    Penalty(Penalty),
    /// The largest sum of values at some sites, within bounded noise and this radius.
    Extreme(f64),
}

#[derive(Clone)]
enum Part {
    Neuron(Arc<Hinge>, f64),
    Constant,
    /// A row's error, or the part of the radius that is not spent.
    Slack,
}

#[derive(Clone)]
pub struct Program {
    scale: Scale,
    goal: Goal,
    sites: Sites,
    /// Of the sites and then the probes.
    hinges: Arc<Hinges>,
    /// For each row, and then for the radius if there is one: its target, its factor, and whether it must be met.
    targets: Vec<f64>,
    factors: Vec<f64>,
    is_hard: Vec<bool>,
    /// The length that the errors of the other rows may have.
    allowed: f64,
    /// The sites whose values are sought, and the weight of each.
    probes: Sites,
    pulls: Vec<f64>,
    solver: BoundedLeastSquares<Part>,
    /// A hinge is wanted if its sum exceeds those in use by this share.
    pub tolerance: f64,
}

impl Program {
    /// Starts from a pool of these neurons.
    pub fn new(scale: &Scale, data: &Evidence, goal: Goal, start: &Neurons) -> Self {
        let is_penalised = matches!(goal, Goal::Penalty(_));
        let is_each = data.law == Law::Each && !is_penalised;
        let mut is_hard = Vec::from_iter(data.levels.iter().map(|&level| is_each || (level == 0.0 && !is_penalised)));
        let mut factors = Vec::from_iter(data.weights().iter().map(|weight| if is_each { 1.0 } else { weight.sqrt() }));
        factors.iter_mut().zip(&is_hard).filter(|row| *row.1).for_each(|(factor, _)| *factor = factor.min(100.0));
        let mut targets =
            Vec::from_iter(data.values.iter().zip(&factors).map(|(&value, factor)| scale.value(value) * factor));
        let mut constant = factors.clone();
        if let Goal::Extreme(radius) = goal {
            let radius = radius / scale.norm_unit();
            let factor = if is_each { 1.0 } else { 100.0 } / radius.max(1.0).sqrt();
            targets.push(factor * radius);
            factors.push(factor);
            is_hard.push(true);
            constant.push(0.0);
        }
        let allowed = match data.law {
            Law::Together(length) if !is_penalised => length * data.typical_level() / scale.unit,
            _ => 0.0,
        };
        let mut solver = BoundedLeastSquares::new(targets.clone(), if is_each { 1e-5 } else { 1e-2 });
        solver.offer(Part::Constant, constant, 0.0, [f64::NEG_INFINITY, f64::INFINITY]);
        for (row, &factor) in factors.iter().enumerate() {
            let range = match data.levels.get(row) {
                Some(&level) if is_each && level > 0.0 => [-level / scale.unit, level / scale.unit],
                Some(_) => continue,
                None => [0.0, f64::INFINITY],
            };
            let column = (0..factors.len()).map(|i| if i == row { factor } else { 0.0 }).collect();
            solver.offer(Part::Slack, column, 0.0, range);
        }
        let (sites, probes) = (scale.chart.map(&data.sites), data.sites.select([]));
        let mut program = Self {
            scale: scale.clone(),
            goal,
            hinges: Arc::new(Hinges::new(sites.clone())),
            sites,
            targets,
            factors,
            is_hard,
            allowed,
            probes,
            pulls: Vec::new(),
            tolerance: 1e-6,
            solver,
        };
        start.hinges.iter().zip(&start.outer).for_each(|(hinge, weight)| program.offer(hinge.clone(), weight.signum()));
        program
    }

    /// Starts the search for the price of ½·misfit² + `price`·norm here.
    pub fn at_price(mut self, price: f64) -> Self {
        if !self.is_hard.iter().all(|&is_hard| is_hard) {
            self.solver.price = (price * self.sites.len() as f64).clamp(PRICES[0], PRICES[1]);
        }
        self
    }

    /// Fits the data with the pool alone, as a start that many aims can share.
    pub fn warmed(mut self) -> Self {
        self.solver.solve(1e-9);
        self
    }

    /// Seeks the largest Σ pull·f(probe). A program is aimed only once.
    pub fn aimed(mut self, probes: &Sites, pulls: &[f64]) -> Self {
        (self.probes, self.pulls) = (self.scale.chart.map(probes), pulls.to_vec());
        self.hinges = Arc::new(self.hinges.with(&self.probes));
        self.solver.set_costs(|part| pulled(part, &self.probes, pulls));
        self
    }

    /// Lets errors that are bounded together have this length, in the table's units.
    pub fn allow(&mut self, length: f64) {
        self.allowed = length / self.scale.unit;
    }

    fn offer(&mut self, hinge: Hinge, sign: f64) {
        let heights = self.sites.iter().map(|site| sign * height(&hinge, site)).chain([1.0]);
        let column = self.factors.iter().zip(heights).map(|(factor, height)| factor * height).collect();
        let part = Part::Neuron(Arc::new(hinge), sign);
        let cost = if let Goal::Extreme(_) = self.goal { pulled(&part, &self.probes, &self.pulls) } else { 1.0 };
        self.solver.offer(part, column, cost, [0.0, f64::INFINITY]);
    }

    /// The dual weights of the rows.
    pub fn dual(&self) -> Vec<f64> {
        let rows = self.solver.residual().iter().zip(&self.factors).take(self.sites.len());
        rows.map(|(error, factor)| error * factor / self.solver.price).collect()
    }

    /// Those of a program that is aimed at one probe with a pull of ±1, as weights that estimate its value.
    pub fn estimator(&self) -> DualWeights {
        let mut weights = Vec::from_iter(self.dual().iter().map(|weight| -self.pulls[0] * weight));
        weights[0] += 1.0 - weights.iter().sum::<f64>();
        let miss = self.hinges.miss(&[&weights[..], &[-1.0]].concat());
        DualWeights { weights, miss: self.scale.miss(miss) }
    }

    /// The norm, or the sum that is sought with its sign turned.
    pub fn objective(&self) -> f64 {
        self.solver.variables().map(|variable| variable.cost * variable.value).sum()
    }

    pub fn neurons(&self) -> Neurons {
        let mut neurons = Neurons::default();
        for variable in self.solver.variables().filter(|variable| variable.value != 0.0) {
            match &variable.tag {
                Part::Neuron(hinge, sign) => neurons.push(hinge.to_vec(), sign * variable.value),
                Part::Constant => neurons.constant = variable.value,
                Part::Slack => {}
            }
        }
        neurons
    }

    pub fn solve(&mut self, monitor: Monitor) -> Result<()> {
        let (rows, mut searches) = (self.sites.len(), 0);
        for round in 0..MOST_ROUNDS {
            monitor.report("adding neurons", round, None)?;
            self.fit_pool();
            searches += usize::from(!self.hinges.is_exact() && self.can_fit());
            if searches > (SEARCHED_ROWS / rows).clamp(2, 12) {
                break;
            }
            let in_use = match self.solver.residual().get(rows) {
                Some(error) => (-error * self.factors[rows] / self.solver.price).max(0.0),
                None => 1.0,
            };
            let (weights, floor) = ([self.dual(), self.pulls.clone()].concat(), in_use * (1.0 + self.tolerance) + 1e-8);
            let wanted = self.hinges.largest(&weights, floor, round as u64 + 1, || self.neurons().hinges);
            let is_price_high = !self.can_fit() && self.allowed > 0.0 && self.solver.price > 2.0 * PRICES[0];
            if wanted.is_empty() && !is_price_high && !self.shift() {
                return Ok(());
            }
            self.solver.forget(32 + rows.min(500), |part| matches!(part, Part::Neuron(..)));
            wanted.into_iter().take(32 + rows.min(500) / 4).for_each(|new| self.offer(new.hinge, new.sum.signum()));
        }
        self.fit_pool();
        for _ in 0..12 {
            if self.shift() {
                self.fit_pool();
            }
        }
        Ok(())
    }

    /// Whether the pool can meet the rows.
    fn can_fit(&self) -> bool {
        let lasting = self.solver.orthogonal_residual();
        matches!(self.goal, Goal::Penalty(_)) || lasting.iter().map(|x| x * x).sum::<f64>().sqrt() <= self.allowed + MET
    }

    /// Updates the multipliers of the rows that must be met, unless they are met. If all rows are such, the price falls
    /// too.
    fn shift(&mut self) -> bool {
        let (errors, solver) = (self.solver.residual().to_vec(), &mut self.solver);
        let hard = || (0..errors.len()).filter(|&row| self.is_hard[row]);
        let misses = Vec::from_iter(hard().map(|row| errors[row] - (solver.target[row] - self.targets[row])));
        if largest(&misses) <= MET * self.targets.get(self.sites.len()).map_or(1.0, |radius| radius.max(1.0)) {
            return false;
        }
        let share = if misses.len() == errors.len() && solver.price > 10.0 * PRICES[0] { 0.1 } else { 1.0 };
        hard().for_each(|row| solver.target[row] = self.targets[row] + share * errors[row]);
        solver.price *= share;
        true
    }

    /// The price that the present fit calls for.
    fn wanted_price(&self) -> f64 {
        let square = |errors: &[f64]| -> f64 {
            errors.iter().zip(&self.is_hard).filter(|row| !row.1).map(|row| row.0.powi(2)).sum()
        };
        let (total, rows) = (square(self.solver.residual()), self.sites.len() as f64);
        if let Goal::Penalty(penalty) = self.goal {
            return rows * self.scale.price(penalty, (total / rows).sqrt(), self.neurons().norm());
        }
        // While the same neurons are in use, the squared errors are a lasting part plus one that goes as price².
        let lasting = square(&self.solver.orthogonal_residual());
        self.solver.price * ((self.allowed.powi(2) - lasting).max(0.0) / (total - lasting).max(1e-300)).sqrt()
    }

    /// Solves over the pool, at the fixed point of [`Program::wanted_price`].
    fn fit_pool(&mut self) {
        self.solver.solve(1e-9);
        if self.is_hard.iter().all(|&is_hard| is_hard) {
            return;
        }
        let is_penalised = matches!(self.goal, Goal::Penalty(_));
        let (mut bracket, mut last) = ([f64::NEG_INFINITY, f64::INFINITY], None::<(f64, f64)>);
        for _ in 0..40 {
            let here = self.solver.price.ln();
            let change = self.wanted_price().max(1e-300).ln() - here;
            bracket[usize::from(change < 0.0)] = here;
            let slope =
                last.filter(|_| is_penalised).map_or(1.0, |(there, then)| ((then - change) / (here - there)).max(1e-3));
            let next = (here + (change / slope).clamp(-2.0, 2.0)).clamp(PRICES[0].ln(), PRICES[1].ln());
            // A pool that cannot fit needs more hinges, not a lower price.
            if (next - here).abs() < 1e-9 || bracket[1] - bracket[0] < 1e-9 || (last.is_some() && !self.can_fit()) {
                break;
            }
            let is_inside = bracket[0] < next && next < bracket[1];
            self.solver.price = if is_inside { next } else { bracket[0].midpoint(bracket[1]) }.exp();
            self.solver.solve(1e-9);
            last = Some((here, change));
        }
    }
}

/// The cost of a part where Σ pull·f(probe) is to be large.
fn pulled(part: &Part, probes: &Sites, pulls: &[f64]) -> f64 {
    let value = |probe: &[f64]| match part {
        Part::Neuron(hinge, sign) => sign * height(hinge, probe),
        Part::Constant => 1.0,
        Part::Slack => 0.0,
    };
    -probes.iter().zip(pulls).map(|(probe, pull)| pull * value(probe)).sum::<f64>()
}
