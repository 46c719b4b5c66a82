//! Trains every parameter of a network of fixed width, by Levenberg–Marquardt steps with variable projection.
//!
//! The outer weights are always the best for the inner parameters. A step solves the Gauss–Newton equations of both with
//! damping on the inner ones alone, which is Kaufman's (1975) step for the projected problem. Where rows are many, the
//! matrix comes from a sample of them and the gradient from all.

use optrec_core::function::network::BLOCK;
use optrec_core::numeric::bounded::BoundedLeastSquares;
use optrec_core::numeric::gram::{self, gram};
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_core::spec::Terms;
use optrec_dense::{Matrix, serially};

/// Measured: a parameter of this size costs as much as one row's squared error. This weight decay keeps terms from
/// running off to infinity where no bound is stated, and vanishes with the misfit.
const USUAL_SIZE: f64 = 10.0;
/// Measured: a term that was searched for fits more of the noise than its leverage shows. Each effective parameter is
/// charged this many rows' squared errors more.
const SEARCH_CHARGE: f64 = 1.0;
/// Measured: rows for each parameter that the Gauss–Newton matrix needs, and the fewest that are used.
const ROWS_EACH: usize = 12;
const FEWEST_ROWS: usize = 8192;

/// Some scaled rows. Each target is multiplied by its row's factor, the root of its weight.
#[derive(Clone)]
pub struct Block {
    pub sites: Matrix,
    pub factors: Vec<f64>,
    pub targets: Vec<f64>,
}

/// Rows in random order, and what may be fitted to them.
#[derive(Clone, Copy)]
pub struct Trainer<'a> {
    pub terms: &'a Terms,
    pub blocks: &'a [Block],
    /// The largest sizes of an inner parameter and of an outer weight, which may be infinite.
    pub most_inner: f64,
    pub most_outer: f64,
}

#[derive(Clone)]
pub struct State {
    pub inner: Vec<f64>,
    /// The constant, then each term's weight.
    pub outer: Vec<f64>,
    /// Each block's weighted errors, and the sum of all their squares.
    pub errors: Vec<Vec<f64>>,
    pub square: f64,
}

impl State {
    pub fn width(&self) -> usize {
        self.outer.len() - 1
    }
}

impl Trainer<'_> {
    pub fn dimension(&self) -> usize {
        self.blocks[0].sites.width()
    }

    pub fn rows(&self) -> usize {
        self.blocks.iter().map(|block| block.targets.len()).sum()
    }

    /// The weighted values of the constant and of each term, and then the targets.
    pub fn design(&self, inner: &[f64], block: &Block) -> Matrix {
        let (rows, size) = (block.targets.len(), self.terms.size(self.dimension()));
        let mut design = Matrix::zeros(rows, inner.len() / size + 2);
        let mut slopes = Matrix::zeros(rows, self.terms.arms(self.dimension()));
        design.column_mut(0).copy_from_slice(&block.factors);
        design.column_mut(inner.len() / size + 1).copy_from_slice(&block.targets);
        for (values, inner) in design.columns_mut().skip(1).zip(inner.chunks(size)) {
            self.terms.evaluate(inner, &block.sites, values, &mut slopes);
            values.iter_mut().zip(&block.factors).for_each(|(value, factor)| *value *= factor);
        }
        design
    }

    /// The weighted derivatives by each outer weight, then by each inner parameter.
    fn jacobian(&self, state: &State, block: &Block) -> Matrix {
        let (rows, dimension) = (block.targets.len(), self.dimension());
        let (size, arms) = (self.terms.size(dimension), self.terms.arms(dimension));
        let mut jacobian = Matrix::zeros(rows, state.outer.len() + state.inner.len());
        let mut slopes = Matrix::zeros(rows, arms);
        jacobian.column_mut(0).copy_from_slice(&block.factors);
        for (term, inner) in state.inner.chunks(size).enumerate() {
            let (first, outer, values) =
                (state.outer.len() + term * size, state.outer[term + 1], jacobian.column_mut(term + 1));
            self.terms.evaluate(inner, &block.sites, values, &mut slopes);
            values.iter_mut().zip(&block.factors).for_each(|(value, factor)| *value *= factor);
            for (arm, slopes) in slopes.columns_mut().enumerate() {
                slopes.iter_mut().zip(&block.factors).for_each(|(slope, factor)| *slope *= outer * factor);
                jacobian.column_mut(first + size - arms + arm).copy_from_slice(slopes);
            }
            self.terms.entries(dimension, |arm, axis, k| {
                let products = slopes.column(arm).iter().zip(block.sites.column(axis));
                jacobian.column_mut(first + k).iter_mut().zip(products).for_each(|(sum, (a, b))| *sum += a * b);
            });
        }
        jacobian
    }

    /// The weight of each squared parameter, where the errors have this sum of squares.
    fn decay(&self, square: f64) -> f64 {
        let share = if self.most_inner.is_finite() { 1e-6 } else { 1.0 };
        share * square / self.rows() as f64 / (USUAL_SIZE * USUAL_SIZE)
    }

    fn loss(&self, State { inner, outer, square, .. }: &State, decay: f64) -> f64 {
        square + decay * dot(&outer[1..], &outer[1..]) + decay * dot(inner, inner)
    }

    /// The network with these inner parameters and the best outer weights. `square` is about its sum of squared errors.
    pub fn project(&self, inner: Vec<f64>, square: f64) -> Option<State> {
        let count = inner.len() / self.terms.size(self.dimension()) + 1;
        let designs = parallel::map_indices(self.blocks.len(), 8, |k| self.design(&inner, &self.blocks[k]));
        let mut gram = gram(count + 1, designs.len(), |k| designs[k].clone());
        let decay = self.decay(square);
        (1..count).for_each(|j| gram[(j, j)] += decay + 1e-100);
        let side = Vec::from_iter((0..count).map(|j| gram[(count, j)]));
        let mut outer = gram::solve(&gram::factor(&gram, count, |_| 0.0)?, &side);
        if outer[1..].iter().any(|weight| weight.abs() > self.most_outer) {
            let short = gram::compressed(&gram)?;
            let mut solver = BoundedLeastSquares::new(short.column(count).to_vec(), 0.0);
            for j in 0..count {
                let most = if j == 0 { f64::INFINITY } else { self.most_outer };
                solver.offer(j, short.column(j).to_vec(), 0.0, [-most, most]);
            }
            solver.solve(0.0);
            solver.variables().for_each(|variable| outer[variable.tag] = variable.value);
        }
        let errors = Vec::from_iter(designs.iter().map(|design| {
            let mut errors = design.column(count).to_vec();
            design.columns().zip(&outer).for_each(|(values, weight)| add_scaled(&mut errors, -weight, values));
            errors
        }));
        let square: f64 = errors.iter().map(|errors| dot(errors, errors)).sum();
        square.is_finite().then_some(State { inner, outer, errors, square })
    }

    /// The rows that the Gauss–Newton matrix is taken from.
    fn sample(&self, state: &State) -> Self {
        let rows = FEWEST_ROWS.max(ROWS_EACH * (state.outer.len() + state.inner.len()));
        Self { blocks: &self.blocks[..self.blocks.len().min(rows.div_ceil(BLOCK))], ..*self }
    }

    /// That matrix, scaled to all rows, with the decay.
    fn curvature(&self, state: &State) -> Matrix {
        let (sample, size) = (self.sample(state), state.outer.len() + state.inner.len());
        let mut matrix = gram(size, sample.blocks.len(), |k| self.jacobian(state, &sample.blocks[k]));
        let (factor, decay) = (self.rows() as f64 / sample.rows() as f64, self.decay(state.square));
        (0..size).for_each(|j| matrix.column_mut(j)[j..].iter_mut().for_each(|entry| *entry *= factor));
        (1..size).for_each(|j| matrix[(j, j)] += decay);
        matrix
    }

    /// Half the downhill gradient of the loss. That of the outer weights is 0, since they are at their best.
    fn descent(&self, state: &State) -> Vec<f64> {
        let (dimension, decay) = (self.dimension(), self.decay(state.square));
        let (size, arms) = (self.terms.size(dimension), self.terms.arms(dimension));
        let parts = parallel::map_indices(self.blocks.len(), 8, |k| {
            let (block, mut part) = (&self.blocks[k], vec![0.0; state.inner.len()]);
            let pulls =
                Vec::from_iter(state.errors[k].iter().zip(&block.factors).map(|(error, factor)| error * factor));
            let (mut values, mut slopes) = (vec![0.0; pulls.len()], Matrix::zeros(pulls.len(), arms));
            for ((part, inner), outer) in part.chunks_mut(size).zip(state.inner.chunks(size)).zip(&state.outer[1..]) {
                self.terms.evaluate(inner, &block.sites, &mut values, &mut slopes);
                for (arm, slopes) in slopes.columns_mut().enumerate() {
                    part[size - arms + arm] = outer * dot(slopes, &pulls);
                    slopes.iter_mut().zip(&pulls).for_each(|(slope, pull)| *slope *= pull);
                }
                self.terms.entries(dimension, |arm, axis, k| {
                    part[k] += outer * dot(slopes.column(arm), block.sites.column(axis));
                });
            }
            part
        });
        let mut descent = Vec::from_iter(state.inner.iter().map(|parameter| -decay * parameter));
        parts.iter().for_each(|part| add_scaled(&mut descent, 1.0, part));
        [vec![0.0; state.outer.len()], descent].concat()
    }

    /// Takes up to `steps` steps, or fewer once two in a row each gain less than `least` of one row's squared error.
    pub fn train(&self, mut state: State, steps: usize, least: f64) -> State {
        let (count, rows) = (state.outer.len(), self.rows() as f64);
        let Self { most_inner, most_outer, .. } = *self;
        let (mut damping, mut idle) = (0.1 * state.square, 0);
        for _ in (0..steps).filter(|_| count > 1) {
            let (descent, matrix, decay) = (self.descent(&state), self.curvature(&state), self.decay(state.square));
            let is_pinned = |j: usize| match j.checked_sub(count) {
                Some(k) => state.inner[k] * descent[j].signum() >= most_inner,
                None => j > 0 && state.outer[j].abs() >= most_outer,
            };
            let (before, mut next) = (self.loss(&state, decay), None);
            for attempt in 0..8 {
                let ridge = |j: usize| if is_pinned(j) { 1e100 } else { damping * f64::from(j >= count) };
                next = gram::factor(&matrix, descent.len(), ridge).and_then(|factor| {
                    let step = gram::solve(&factor, &descent);
                    let moved =
                        state.inner.iter().zip(&step[count..]).map(|(x, by)| (x + by).clamp(-most_inner, most_inner));
                    let next = self.project(moved.collect(), state.square)?;
                    let promised = dot(&step, &descent) + damping * dot(&step[count..], &step[count..]);
                    let gain = before - self.loss(&next, decay);
                    (gain > 0.0).then_some((next, gain, gain / promised))
                });
                if next.is_some() {
                    break;
                }
                damping *= f64::from(3 << attempt);
            }
            let Some((next, gain, share)) = next else { break };
            damping *= (1.0 - (2.0 * share - 1.0).powi(3)).max(0.2);
            idle = if gain < least * state.square / rows { idle + 1 } else { 0 };
            state = next;
            if idle == 2 || state.square < 1e-26 * rows {
                break;
            }
        }
        state
    }

    /// The mean squared leave-one-out error of the linearised network, raised by a charge for each effective parameter.
    /// Those are counted by the sum of the leverages.
    pub fn left_out(&self, state: &State) -> f64 {
        let (sample, matrix) = (self.sample(state), self.curvature(state));
        let Some(factor) = gram::factor(&matrix, matrix.height(), |_| 0.0) else { return f64::INFINITY };
        let parts = parallel::map(sample.blocks.iter().zip(&state.errors), |(block, errors)| {
            let mut rows = gram::transposed(&self.jacobian(state, block));
            serially(|| factor.solve_lower(&mut rows));
            rows.columns().zip(errors).fold([0.0; 3], |[plain, left_out, count], (row, error)| {
                let leverage = dot(row, row);
                [plain + error * error, left_out + (error / (1.0 - leverage).max(1e-4)).powi(2), count + leverage]
            })
        });
        let [plain, left_out, count] = [0, 1, 2].map(|k| parts.iter().map(|part| part[k]).sum::<f64>());
        state.square / self.rows() as f64 * left_out / plain.max(1e-300)
            * (SEARCH_CHARGE * count / sample.rows() as f64).exp()
    }
}
