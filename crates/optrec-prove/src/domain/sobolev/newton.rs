//! Solves the discrete problems of a smooth Sobolev norm by damped Newton steps on a band matrix.
//!
//! Each goal comes down to minimising
//!
//! ```text
//! ½·(weighted distance from the values at the sites to a set)² + λ·S/p − t·pull·c
//! ```
//!
//! where S is the p-th power of the norm, smoothed near zero slopes by less and less. A penalty searches for the λ at
//! which its own gradient vanishes too. A fit within the noise shifts the set by its multipliers until it is met
//! (the augmented Lagrangian). The last Newton step gives exact dual weights, and so the optimality gap.

use optrec_core::numeric::band::Band;
use optrec_core::numeric::simd::{add_scaled, dot, largest};
use optrec_core::{Monitor, Result};

use super::energy::Hessian;
use super::splines::Splines;
use crate::domain::{Discrete, Goal, Solution};
use crate::evidence::{Evidence, Law};
use crate::penalty::{Dual, Penalty};

/// The relative duality gap at which a search stops. Each further digit costs a Newton step or so.
const GAP: f64 = 1e-7;
/// Caps on the Newton steps of one minimisation, and on the minimisations. A solve that they cut short reports its gap.
const MOST_STEPS: usize = 200;
const MOST_ROUNDS: usize = 60;

/// Where the errors at the sites are free of charge.
enum Set {
    Zero,
    /// Each error within its level.
    Box(Vec<f64>),
    /// A ball of this radius in the weighted norm, at a stiffness of 1.
    Ball(f64),
}

struct Newton<'a> {
    space: &'a Splines,
    monitor: Monitor<'a>,
    /// For each site, its first coefficient and the values of its B-splines.
    firsts: Vec<usize>,
    basis: Vec<f64>,
    targets: Vec<f64>,
    weights: Vec<f64>,
    /// Multiplies all the weights: the penalty parameter of the augmented Lagrangian.
    stiffness: f64,
    set: Set,
    lambda: f64,
    pull: Vec<f64>,
    /// The dual weights of the last constrained solve.
    multipliers: Vec<f64>,
    c: Vec<f64>,
    /// The norm at `c`, and the smoothing relative to it.
    norm: f64,
    smoothing: f64,
    hessian: Hessian,
    band: Band,
}

/// The data's part of the objective: its value, its gradient, and a Hessian of diag(`curvatures`) + `radial`·`radial`ᵀ.
struct DataTerm {
    value: f64,
    slopes: Vec<f64>,
    curvatures: Vec<f64>,
    radial: Option<Vec<f64>>,
}

/// A Newton step, with S at its start and the fall that its slope promises.
struct Step {
    step: Vec<f64>,
    energy: f64,
    promised: f64,
}

/// The last step, not taken, and the dual weights on the data that make the gradient vanish after it.
struct Stationary {
    step: Vec<f64>,
    weights: Vec<f64>,
}

pub fn solve(
    space: &Splines,
    data: &Evidence,
    goal: Goal,
    start: Option<&[f64]>,
    monitor: Monitor,
) -> Result<Solution> {
    let (centre, unit) = data.centre_and_unit(space.has_constants());
    let values = Vec::from_iter(data.values.iter().map(|value| (value - centre) / unit));
    let start = start.map(|start| Vec::from_iter(start.iter().map(|c| (c - centre) / unit)));
    let (mut newton, norm_unit) = (Newton::new(space, data, values, start, monitor), unit * space.norm_unit());
    let floor = match goal {
        Goal::Penalty(penalty) => newton.penalise(penalty, unit, norm_unit)?,
        Goal::Least => norm_unit * newton.constrain(data, unit, None)?,
        Goal::Extreme { pull, radius } => newton.constrain(data, unit, Some((pull, radius / norm_unit)))?,
    };
    let multipliers = std::mem::take(&mut newton.multipliers);
    let coefficients = newton.c.iter().map(|c| centre + unit * c).collect();
    drop(newton);
    Ok(Solution { multipliers, ..Solution::new(space, data, coefficients, goal, floor) })
}

impl<'a> Newton<'a> {
    fn new(
        space: &'a Splines,
        data: &Evidence,
        targets: Vec<f64>,
        start: Option<Vec<f64>>,
        monitor: Monitor<'a>,
    ) -> Self {
        let (offsets, size) = (&space.energy.offsets, space.size());
        let (mut firsts, mut basis) = (Vec::with_capacity(data.len()), Vec::with_capacity(data.len() * offsets.len()));
        for site in data.sites.iter() {
            let mut first = usize::MAX;
            space.mesh.visit(site, None, |index, value| {
                first = first.min(index);
                basis.push(value);
            });
            firsts.push(first);
        }
        let norm =
            start.as_ref().map(|c| space.energy.value(c, 0.0).powf(space.class.p.recip())).filter(|&norm| norm > 1e-9);
        Self {
            space,
            monitor,
            firsts,
            basis,
            targets,
            weights: data.weights(),
            stiffness: (data.len() as f64).recip(),
            set: Set::Zero,
            lambda: 1.0,
            pull: Vec::new(),
            multipliers: Vec::new(),
            c: start.unwrap_or_else(|| vec![0.0; size]),
            norm: norm.unwrap_or(1.0),
            smoothing: if norm.is_some() { 1e-2 } else { 1.0 },
            hessian: space.energy.hessian(size),
            band: Band::new(size, space.mesh.reach()),
        }
    }

    /// Minimises a penalised loss, and returns a lower bound on it.
    fn penalise(&mut self, penalty: Penalty, unit: f64, norm_unit: f64) -> Result<f64> {
        let (Penalty { mu, alpha, beta }, p) = (penalty, self.space.class.p);
        let base = (mu * beta / alpha).ln() + beta * norm_unit.ln() - alpha * unit.ln();
        let wanted = |misfit: f64, norm: f64| {
            base + (beta - p) * norm.max(1e-150).ln() + (2.0 - alpha) * misfit.max(1e-150).ln()
        };
        let (mut logarithm, mut last, mut floor) = (wanted(0.1, self.norm), None::<(f64, f64)>, 0.0_f64);
        let [mut low, mut high] = [-600.0, 600.0];
        for _ in 0..MOST_ROUNDS {
            self.lambda = logarithm.clamp(-600.0, 600.0).exp();
            let Stationary { step, weights } =
                self.descend(if (alpha, beta) == (2.0, p) { 10.0 * GAP } else { 1e-2 * GAP })?;
            let noise: f64 = weights.iter().zip(&self.weights).map(|(b, weight)| b * b / weight).sum();
            let per_norm = self.dual_norm(&step) / norm_unit;
            let (value, per_misfit) = (dot(&weights, &self.targets), (noise / self.stiffness).sqrt() / unit);
            floor = floor.max(penalty.floor(Dual { value, per_misfit, per_norm }));
            let misfit = (2.0 * self.data_term(&self.errors(&self.c)).value).sqrt();
            let (loss, excess) =
                (penalty.at(unit * misfit, norm_unit * self.norm), wanted(misfit, self.norm) - logarithm);
            *(if excess > 0.0 { &mut low } else { &mut high }) = logarithm;
            if loss - floor <= GAP * loss || excess.abs().min(high - low) < 1e-6 || misfit.min(self.norm) < 1e-11 {
                break;
            }
            // With an unsquared misfit the excess may never vanish: the least loss is then at the limit λ = 0.
            let slope = last.map_or(1.0, |(before, was)| ((was - excess) / (logarithm - before)).max(1e-3));
            last = Some((logarithm, excess));
            let next = logarithm + (excess / slope).clamp(-3.0 * p, 3.0 * p);
            logarithm = if low < next && next < high { next } else { low.midpoint(high) };
        }
        Ok(floor)
    }

    /// Minimises the norm within the noise, or maximises a product with `pull` within a radius too, for
    /// [`Goal::Extreme`].
    /// Returns a lower bound on the least norm, or 0 in the second case.
    fn constrain(&mut self, data: &Evidence, unit: f64, aim: Option<(&[f64], f64)>) -> Result<f64> {
        let (p, values, mut floor) = (self.space.class.p, &self.targets.clone(), 0.0);
        if self.smoothing == 1.0 {
            self.lambda = 1e-3 * self.stiffness / self.site_curvatures().iter().sum::<f64>() * values.len() as f64;
            self.descend(1e-2 * GAP)?;
        }
        let least = self.space.energy.value(&self.c, 0.0).powf(p.recip()).max(1e-9);
        self.norm = aim.map_or(least, |(_, radius)| radius.max(least));
        self.lambda = self.norm.powf(-p);
        // Where the start is flat, a high power has no curvature to size the first step by.
        self.smoothing = if aim.is_some() && p > 2.0 { 0.99 } else { self.smoothing };
        let mut own = self.site_curvatures();
        let typical = own.iter().sum::<f64>() / own.len() as f64;
        match data.law {
            Law::Together(length) if !data.is_exact() => {
                self.weights.iter_mut().for_each(|weight| *weight *= typical);
                self.set = Set::Ball(length * data.typical_level() / unit * typical.sqrt());
            }
            _ => {
                own.iter_mut().for_each(|own| *own = own.max(1e-2 * typical));
                self.weights = own;
                let levels = data.levels.iter().map(|level| level / unit);
                self.set = if data.is_exact() { Set::Zero } else { Set::Box(levels.collect()) };
            }
        }
        self.stiffness = if data.is_exact() { 1e3 } else { 1e-1 };
        let (mut log_pull, mut last, mut worst) = (0.0_f64, None::<(f64, f64)>, f64::INFINITY);
        for _ in 0..MOST_ROUNDS {
            if let Some((pull, _)) = aim {
                let share = log_pull.exp() / pull.iter().map(|x| x.abs()).sum::<f64>();
                self.pull = pull.iter().map(|x| share * x).collect();
            }
            let Stationary { step, weights } = self.descend(1e-2 * GAP)?;
            let mut fitted = self.apply(&self.c);
            (0..values.len()).for_each(|i| fitted[i] = data.values[i] + unit * (fitted[i] - values[i]));
            let errors = data.errors_of(&fitted);
            let (outside, mut is_settled) = (data.outside(&errors) / unit, true);
            match aim {
                None => {
                    floor = (dot(&weights, values) - data.noise_in(&weights, 0.0) / unit) / self.dual_norm(&step);
                    is_settled = floor >= (1.0 - 1e3 * GAP) * self.norm || self.norm < 1e-8;
                }
                Some((_, radius)) => {
                    // The norm that is spent beyond the least grows about as a power of the size of the pull.
                    let spent = |norm: f64| ((norm / radius).powf(p) - (least / radius).powf(p)).max(1e-12).ln();
                    let lacking = spent(radius) + 0.02 - spent(self.norm);
                    if lacking.abs() > 0.02 {
                        let slope =
                            last.map_or(1.5, |(before, was)| ((was - lacking) / (log_pull - before)).clamp(0.5, 4.0));
                        last = Some((log_pull, lacking));
                        log_pull += (lacking / slope).clamp(-2.0, 2.0);
                        is_settled = false;
                    }
                }
            }
            self.multipliers.clone_from(&weights);
            // A space that cannot fit the data stops coming closer.
            if (is_settled && outside < 1e-11) || (self.stiffness >= 1e7 && outside > 1e-9 && outside > 0.8 * worst) {
                break;
            }
            let is_slow = outside > 0.05 * worst && outside > 1e-11;
            (worst, self.stiffness) = (outside, (self.stiffness * if is_slow { 10.0 } else { 1.0 }).min(1e7));
            let shifts = weights.iter().zip(&self.weights).map(|(b, weight)| b / (weight * self.stiffness));
            self.targets = values.iter().zip(shifts).map(|(value, shift)| value + shift).collect();
        }
        Ok(floor)
    }

    /// The curvature of the norm's term along the value at each site, where the slopes are about as large as the norm.
    fn site_curvatures(&mut self) -> Vec<f64> {
        self.space.energy.differentiate(&self.c, self.norm, &mut vec![0.0; self.c.len()], &mut self.hessian);
        self.apply(&self.hessian.diagonals[0]).into_iter().map(|stiffness| self.lambda * stiffness).collect()
    }

    fn apply(&self, c: &[f64]) -> Vec<f64> {
        let offsets = &self.space.energy.offsets;
        let at = |(first, basis): (&usize, &[f64])| {
            basis.iter().zip(offsets).map(|(value, offset)| value * c[first + offset]).sum()
        };
        self.firsts.iter().zip(self.basis.chunks_exact(offsets.len())).map(at).collect()
    }

    fn add_transposed(&self, slopes: &[f64], sums: &mut [f64]) {
        let offsets = &self.space.energy.offsets;
        for ((first, basis), slope) in self.firsts.iter().zip(self.basis.chunks_exact(offsets.len())).zip(slopes) {
            basis.iter().zip(offsets).for_each(|(value, offset)| sums[first + offset] += value * slope);
        }
    }

    fn errors(&self, c: &[f64]) -> Vec<f64> {
        let mut errors = self.apply(c);
        add_scaled(&mut errors, -1.0, &self.targets);
        errors
    }

    fn data_term(&self, errors: &[f64]) -> DataTerm {
        /// Where the set is not touched, this share of the stiffness keeps the Hessian definite.
        const SLACK: f64 = 1e-9;
        let mut curvatures = Vec::from_iter(self.weights.iter().map(|weight| self.stiffness * weight));
        let mut slopes = Vec::from_iter(errors.iter().zip(&curvatures).map(|(error, curvature)| error * curvature));
        let (mut square, mut radial) = (dot(&slopes, errors), None);
        match &self.set {
            Set::Zero => {}
            Set::Box(levels) => {
                square = 0.0;
                for (i, (error, level)) in errors.iter().zip(levels).enumerate() {
                    let beyond = error - error.clamp(-level, *level);
                    slopes[i] = curvatures[i] * beyond;
                    square += slopes[i] * beyond;
                    curvatures[i] *= if error.abs() < *level { SLACK } else { 1.0 };
                }
            }
            Set::Ball(radius) => {
                let (length, radius) = (square.sqrt(), radius * self.stiffness.sqrt());
                let share = if length > radius { 1.0 - radius / length } else { 0.0 };
                radial = (share > 0.0)
                    .then(|| slopes.iter().map(|slope| slope * (radius / length).sqrt() / length).collect());
                slopes.iter_mut().for_each(|slope| *slope *= share);
                curvatures.iter_mut().for_each(|curvature| *curvature *= share.max(SLACK));
                square *= share * share;
            }
        }
        DataTerm { value: square / 2.0, slopes, curvatures, radial }
    }

    fn absolute_smoothing(&self) -> f64 {
        self.smoothing * self.norm.max(1e-12)
    }

    fn dual_norm(&self, step: &[f64]) -> f64 {
        self.lambda * self.space.energy.dual_norm(&self.c, step, self.absolute_smoothing())
    }

    /// Minimises the objective as it stands, until a step promises less than `tolerance` of it.
    fn descend(&mut self, tolerance: f64) -> Result<Stationary> {
        let (space, p) = (self.space, self.space.class.p);
        let unsmoothed = |energy: f64, smoothing: f64| (energy - smoothing.powf(p)).max(1e-6 * energy).powf(p.recip());
        let finest = if p < 2.0 { 1e-6 } else { 1e-4 };
        self.smoothing = if p == 2.0 { finest } else { self.smoothing };
        let (mut errors, mut is_stuck) = (self.errors(&self.c), false);
        // Near the minimum whole steps are taken with no line search, for as long as each promises much less than the one before.
        let mut trusted = 1e-4;
        for count in 0.. {
            self.monitor.report("solving", count, None)?;
            let (smoothing, data) = (self.absolute_smoothing(), self.data_term(&errors));
            let Step { energy, step, promised } = self.step(smoothing, &data);
            let (moved, size) = (self.apply(&step), data.value + self.lambda * energy / p);
            if count == MOST_STEPS || (self.smoothing <= finest && (is_stuck || promised <= tolerance * size)) {
                self.norm = unsmoothed(energy, smoothing);
                return Ok(Stationary { weights: data.dual_weights(&moved), step });
            }
            let (length, energy) = if matches!(self.set, Set::Zero) && p <= 2.0 && promised < trusted * size {
                trusted = promised / size / 2.0;
                (1.0, energy)
            } else {
                trusted *= f64::from(promised >= 1e-4 * size);
                search_line(promised, size, |length| {
                    let [mut c, mut errors] = [self.c.clone(), errors.clone()];
                    add_scaled(&mut c, length, &step);
                    add_scaled(&mut errors, length, &moved);
                    let energy = space.energy.value(&c, smoothing);
                    let objective = self.data_term(&errors).value + self.lambda * energy / p;
                    (objective - length * dot(&self.pull, &step) - size, energy)
                })
            };
            is_stuck = length == 0.0;
            if is_stuck || length >= 1.0 || promised <= 1e-4 * size {
                self.smoothing = (self.smoothing * if promised <= 1e-3 * size { 1e-3 } else { 0.03 }).max(finest);
            }
            if !is_stuck {
                add_scaled(&mut self.c, length, &step);
                add_scaled(&mut errors, length, &moved);
                self.norm = unsmoothed(energy, smoothing);
            }
        }
        unreachable!("the last step returns")
    }

    fn step(&mut self, smoothing: f64, data: &DataTerm) -> Step {
        let (offsets, mut gradient) = (&self.space.energy.offsets, vec![0.0; self.c.len()]);

        let energy = self.space.energy.differentiate(&self.c, smoothing, &mut gradient, &mut self.hessian);
        gradient.iter_mut().for_each(|slope| *slope *= self.lambda);
        add_scaled(&mut gradient, -1.0, &self.pull);
        self.add_transposed(&data.slopes, &mut gradient);
        let radial = data.radial.as_ref().map(|radial| {
            let mut column = vec![0.0; self.c.len()];
            self.add_transposed(radial, &mut column);
            column
        });

        self.band.clear();
        for (&below, diagonal) in self.hessian.distances.iter().zip(&self.hessian.diagonals) {
            diagonal.iter().enumerate().for_each(|(column, entry)| *self.band.at(column, below) = self.lambda * entry);
        }
        let sites = self.firsts.iter().zip(self.basis.chunks_exact(offsets.len()));
        for ((first, basis), curvature) in sites.zip(&data.curvatures) {
            for (a, (value, offset)) in basis.iter().zip(offsets).enumerate() {
                for (other, further) in basis[a..].iter().zip(&offsets[a..]) {
                    *self.band.at(first + offset, further - offset) += curvature * value * other;
                }
            }
        }
        let (factored, mut step) = (self.band.factor(), Vec::from_iter(gradient.iter().map(|slope| -slope)));
        factored.solve(&mut step);
        if let Some(radial) = radial {
            let mut solved = radial.clone();
            factored.solve(&mut solved);
            let share = -dot(&radial, &step) / (1.0 + dot(&radial, &solved));
            add_scaled(&mut step, share, &solved);
        }
        if !largest(&step).is_finite() || step.iter().any(|x| x.is_nan()) {
            step.fill(0.0);
        }
        Step { energy, promised: -dot(&gradient, &step), step }
    }
}

/// A length of step and S there, given the change of the objective and S at any length; 0 if nothing is gained.
/// Far from the minimum a high power makes Newton's step too short, and a low one too long.
fn search_line(promised: f64, size: f64, at: impl Fn(f64) -> (f64, f64)) -> (f64, f64) {
    let (mut length, (mut change, mut energy)) = (1.0, at(1.0));
    let factor = if change < -0.6 * promised { 2.0 } else { 0.5 };
    while !(-0.6 * promised..=-0.4 * promised).contains(&(change / length)) && (1e-60..64.0).contains(&length) {
        let next = at(length * factor);
        if change < 0.0 && (next.0.is_nan() || next.0 >= change) {
            break;
        }
        (length, (change, energy)) = (length * factor, next);
    }
    (if change < -1e-15 * size { length } else { 0.0 }, energy)
}

impl DataTerm {
    /// Minus the gradient, carried to first order along a move of the values.
    fn dual_weights(self, moved: &[f64]) -> Vec<f64> {
        let mut weights = Vec::from_iter((0..moved.len()).map(|i| -self.slopes[i] - self.curvatures[i] * moved[i]));
        self.radial.iter().for_each(|radial| add_scaled(&mut weights, -dot(radial, moved), radial));
        weights
    }
}
