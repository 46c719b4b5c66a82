//! Bounded-variable least squares with linear costs, by an active-set method that can be given new columns at any time:
//!
//! ```text
//! minimise ½‖target − Σ uⱼ·columnⱼ‖² + price·Σ uⱼ·costⱼ,   lowⱼ ≤ uⱼ ≤ highⱼ
//! ```
//!
//! The free columns stay independent, in a thin QR factorisation. A column enters as in Goldfarb and Idnani (1983), so
//! one that depends on them pushes another out, as in the simplex method. A step costs rows × free columns.

use std::sync::Arc;

use super::simd::{add_scaled, dot, vectorised};

/// A column is dependent if no more than this share of its length lies outside the span of the free ones. A smaller
/// share admits more columns, and conditions R worse.
const DEPENDENT: f64 = 1e-11;
/// Columns that may enter each time all are priced (multiple pricing). More save pricings, but are less well chosen.
const BATCH: usize = 12;

#[derive(Debug, Clone)]
pub struct Variable<T> {
    pub tag: T,
    pub cost: f64,
    pub value: f64,
    column: Arc<[f64]>,
    length: f64,
    range: [f64; 2],
}

#[derive(Debug, Clone)]
pub struct BoundedLeastSquares<T> {
    pub target: Vec<f64>,
    pub price: f64,
    free: Vec<Variable<T>>,
    held: Vec<Variable<T>>,
    /// The columns of Q and of R.
    basis: Vec<Vec<f64>>,
    triangle: Vec<Vec<f64>>,
    residual: Vec<f64>,
}

impl<T> Variable<T> {
    /// How far it can move at this rate before it meets a bound.
    fn room(&self, rate: f64) -> f64 {
        if rate == 0.0 { f64::INFINITY } else { ((self.range[usize::from(rate > 0.0)] - self.value) / rate).max(0.0) }
    }
}

impl<T> BoundedLeastSquares<T> {
    pub fn new(target: Vec<f64>, price: f64) -> Self {
        let residual = target.clone();
        Self { target, price, free: Vec::new(), held: Vec::new(), basis: Vec::new(), triangle: Vec::new(), residual }
    }

    /// Adds a variable at 0, which its range must hold.
    pub fn offer(&mut self, tag: T, column: Vec<f64>, cost: f64, range: [f64; 2]) {
        let length = dot(&column, &column).sqrt();
        self.held.push(Variable { tag, cost, value: 0.0, column: column.into(), length, range });
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable<T>> {
        self.free.iter().chain(&self.held)
    }

    pub fn set_costs(&mut self, cost: impl Fn(&T) -> f64) {
        self.free.iter_mut().chain(&mut self.held).for_each(|variable| variable.cost = cost(&variable.tag));
    }

    /// Of the idle variables that may be forgotten, keeps the `count` that are nearest to entering.
    pub fn forget(&mut self, count: usize, may: impl Fn(&T) -> bool) {
        let (idle, kept): (Vec<_>, _) = self.held.drain(..).partition(|held| held.value == 0.0 && may(&held.tag));
        let mut idle = Vec::from_iter(idle.into_iter().map(|variable| (self.gain(&variable), variable)));
        idle.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.held = kept;
        self.held.extend(idle.into_iter().take(count).map(|(_, variable)| variable));
    }

    pub fn residual(&self) -> &[f64] {
        &self.residual
    }

    /// The part of the residual that no free column can change. The rest is in proportion to the price.
    pub fn orthogonal_residual(&self) -> Vec<f64> {
        self.project(&self.residual).1
    }

    /// Solves from where it stands, until no variable gains more than `tolerance` × price for each unit that it moves.
    pub fn solve(&mut self, tolerance: f64) {
        self.settle();
        for _ in 0..100 + 4 * self.target.len() {
            let least = tolerance * self.price + 1e-14 * dot(&self.residual, &self.residual).sqrt();
            let score = |solver: &Self, variable: &Variable<T>| {
                let gain = solver.gain(variable);
                if gain.abs() > least && variable.room(gain) > 0.0 { gain.abs() / variable.length } else { 0.0 }
            };
            let mut scores = Vec::from_iter(self.held.iter().map(|variable| score(self, variable)).zip(0..));
            scores.retain(|score| score.0 > 0.0);
            scores.sort_by(|a, b| b.0.total_cmp(&a.0));
            scores.truncate(BATCH);
            let mut slots = Vec::from_iter(self.held.drain(..).map(Some));
            let mut batch = Vec::from_iter(scores.iter().filter_map(|&(_, place): &(f64, usize)| slots[place].take()));
            self.held.extend(slots.into_iter().flatten());
            let mut has_moved = false;
            while let Some((best, place)) =
                batch.iter().map(|variable| score(self, variable)).zip(0..).max_by(|a, b| a.0.total_cmp(&b.0))
            {
                if best == 0.0 {
                    break;
                }
                has_moved |= self.admit(batch.swap_remove(place));
            }
            self.held.append(&mut batch);
            if !has_moved {
                break;
            }
        }
        self.settle();
    }

    /// Minus the derivative of the objective in a variable: its reduced cost, with the sign changed.
    fn gain(&self, variable: &Variable<T>) -> f64 {
        dot(&variable.column, &self.residual) - self.price * variable.cost
    }

    /// A vector's coordinates in the basis, and what is left of it, by Gram–Schmidt with one reorthogonalisation.
    fn project(&self, vector: &[f64]) -> (Vec<f64>, Vec<f64>) {
        if self.basis.len() == vector.len() {
            return (self.basis.iter().map(|axis| dot(axis, vector)).collect(), vec![0.0; vector.len()]);
        }
        let (mut coordinates, mut rest) = (vec![0.0; self.basis.len()], vector.to_vec());
        for _ in 0..2 {
            for (coordinate, axis) in coordinates.iter_mut().zip(&self.basis) {
                let part = dot(axis, &rest);
                add_scaled(&mut rest, -part, axis);
                *coordinate += part;
            }
        }
        (coordinates, rest)
    }

    /// R⁻¹·`side`.
    fn back_substitute(&self, mut side: Vec<f64>) -> Vec<f64> {
        for (j, column) in self.triangle.iter().enumerate().rev() {
            side[j] /= column[j];
            let value = side[j];
            add_scaled(&mut side[..j], -value, column);
        }
        side
    }

    /// Moves the free variables at these rates for `most` or until one meets a bound. Returns the time, and that one.
    fn advance(&mut self, rates: &[f64], most: f64) -> (f64, Option<usize>) {
        let rooms = self.free.iter().zip(rates).map(|(variable, &rate)| variable.room(rate)).zip(0..);
        let first = rooms.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|first| first.0 < most);
        let time = first.map_or(most, |first| first.0);
        for (variable, rate) in self.free.iter_mut().zip(rates).filter(|_| time.is_finite()) {
            variable.value = (variable.value + time * rate).clamp(variable.range[0], variable.range[1]);
        }
        let blocked = first.map(|first| first.1);
        if let Some(place) = blocked {
            self.free[place].value = self.free[place].range[usize::from(rates[place] > 0.0)];
        }
        (time, blocked)
    }

    /// Brings the free variables to their best values, and works out the residual afresh.
    fn settle(&mut self) {
        let mut wanted = self.target.clone();
        for variable in self.held.iter().filter(|variable| variable.value != 0.0) {
            add_scaled(&mut wanted, -variable.value, &variable.column);
        }
        let (mut coordinates, mut rest) = self.project(&wanted);
        loop {
            let mut duals = Vec::with_capacity(self.free.len());
            for (j, (column, variable)) in self.triangle.iter().zip(&self.free).enumerate() {
                duals.push((self.price * variable.cost - dot(&duals, column)) / column[j]);
            }
            let best = self.back_substitute(coordinates.iter().zip(&duals).map(|(c, dual)| c - dual).collect());
            let rates = Vec::from_iter(best.iter().zip(&self.free).map(|(best, variable)| best - variable.value));
            let Some(place) = self.advance(&rates, 1.0).1 else {
                self.basis.iter().zip(duals).for_each(|(axis, dual)| add_scaled(&mut rest, dual, axis));
                self.residual = rest;
                return;
            };
            let value = self.free[place].value;
            add_scaled(&mut coordinates, -value, &self.triangle[place]);
            self.release(place, &mut coordinates, &mut rest);
        }
    }

    /// Moves a variable, with the free ones following, until it gains no more. Returns whether anything changed.
    fn admit(&mut self, mut variable: Variable<T>) -> bool {
        let (sign, (mut coordinates, mut rest)) = (self.gain(&variable).signum(), self.project(&variable.column));
        let mut has_moved = false;
        loop {
            let new = dot(&rest, &rest).sqrt();
            let is_new = new > DEPENDENT * variable.length;
            let full = if is_new { (sign * self.gain(&variable)).max(0.0) / (new * new) } else { f64::INFINITY };
            let rates = self.back_substitute(coordinates.iter().map(|c| -sign * c).collect());
            let (time, blocked) = self.advance(&rates, full.min(variable.room(sign)));
            if !time.is_finite() {
                self.held.push(variable);
                return has_moved;
            }
            variable.value += sign * time;
            add_scaled(&mut self.residual, -sign * time, &rest);
            has_moved = true;
            match blocked {
                Some(place) => self.release(place, &mut coordinates, &mut rest),
                None if time < full => {
                    variable.value = variable.range[usize::from(sign > 0.0)];
                    self.held.push(variable);
                    return true;
                }
                None => {
                    coordinates.push(new);
                    self.basis.push(rest.iter().map(|x| x / new).collect());
                    self.triangle.push(coordinates);
                    self.free.push(variable);
                    return true;
                }
            }
        }
    }

    /// Holds a free variable, restores the triangle by Givens rotations, and keeps the projection of some vector up to
    /// date.
    fn release(&mut self, place: usize, coordinates: &mut Vec<f64>, rest: &mut [f64]) {
        self.held.push(self.free.remove(place));
        self.triangle.remove(place);
        let mut rotations: Vec<(f64, f64)> = Vec::new();
        let rotate = |(cos, sin): (f64, f64), a: f64, b: f64| (cos * a + sin * b, cos * b - sin * a);
        for j in place..self.triangle.len() {
            let column = &mut self.triangle[j];
            for (i, &by) in (place..).zip(&rotations) {
                (column[i], column[i + 1]) = rotate(by, column[i], column[i + 1]);
            }
            let length = (column[j].powi(2) + column[j + 1].powi(2)).sqrt();
            let (cos, sin) = (column[j] / length, column[j + 1] / length);
            column[j] = length;
            column.pop();
            rotations.push((cos, sin));
            (coordinates[j], coordinates[j + 1]) = rotate((cos, sin), coordinates[j], coordinates[j + 1]);
            let (before, after) = self.basis.split_at_mut(j + 1);
            vectorised!(for (a, b) in before[j].iter_mut().zip(&mut after[0]) {
                (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
            });
        }
        if let (Some(axis), Some(coordinate)) = (self.basis.pop(), coordinates.pop()) {
            add_scaled(rest, coordinate, &axis);
        }
    }
}

#[cfg(test)]
mod tests {
    use optrec_dense::conic::{Affine, Program};
    use rand::RngExt;

    use super::*;
    use crate::numeric::random;

    #[test]
    fn agrees_with_an_interior_point_solver() {
        let mut rng = random::stream(0, "bounded");
        for (rows, count) in [(12, 5), (6, 40), (20, 20)] {
            let mut draw = |count: usize| Vec::from_iter((0..count).map(|_| rng.random_range(-1.0..1.0)));
            let (target, costs) = (draw(rows), draw(count));
            let (mut solver, mut program) = (BoundedLeastSquares::new(target.clone(), 0.01), Program::new(count));
            let mut errors = Vec::from_iter(target.into_iter().map(Affine::constant));
            for (j, &cost) in costs.iter().enumerate() {
                let column = draw(rows);
                errors.iter_mut().zip(&column).for_each(|(error, entry)| error.terms.push((j, -entry)));
                program.length_at_most(&[&Affine { terms: vec![(j, 1.0)], constant: -0.1 }], &Affine::constant(0.3));
                solver.offer((), column, cost, [-0.2, 0.4]);
            }
            let mut objective =
                Affine { terms: costs.iter().map(|cost| 0.01 * cost).enumerate().collect(), constant: 0.0 };
            errors.iter().for_each(|error| objective.add(0.5, &program.power_of(error, 2.0)));
            solver.solve(1e-10);
            let spent: f64 = solver.variables().map(|variable| 0.01 * variable.cost * variable.value).sum();
            let found = spent + dot(solver.residual(), solver.residual()) / 2.0;
            assert!((found - program.minimise(&objective).unwrap().floor).abs() < 1e-7, "{rows} by {count}");
        }
    }
}
