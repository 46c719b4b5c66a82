//! Widens a network greedily, a few terms at a time, so that no fit rests on a lucky start.

use optrec_core::numeric::gram::{self, gram};
use optrec_core::numeric::random;
use optrec_core::numeric::simd::{add_scaled, dot, largest};
use optrec_core::spec::{Generator, Terms};
use optrec_core::{Error, Result};
use optrec_dense::serially;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::train::{State, Trainer};
use crate::learn::job::Job;

/// Terms that are drawn for each widening, and the blocks of rows that they are compared on. More give training a
/// better start, at a cost of candidates² × rows.
const CANDIDATES: usize = 48;
const COMPARED: usize = 12;
/// Growth ends once this many more terms, in at least two widenings, have failed to predict better. More cost time.
const PATIENCE: usize = 4;

pub const NOT_FINITE: Error = Error::Numerical("the generator gives values that are not finite");

#[derive(Debug, Clone, Copy)]
pub enum Width {
    Exactly(usize),
    /// The one up to this that predicts rows left out best.
    UpTo(usize),
}

/// A direction for a ridge. In many inputs a random one says little, so as often it is that of a term in use, or a
/// principal Hessian direction (Li, 1992), from a few steps of the power method on Σ error·x·xᵀ.
fn direction(trainer: &Trainer, state: &State, rng: &mut ChaCha8Rng) -> Vec<f64> {
    let dimension = trainer.dimension();
    let mut direction = Vec::from_iter((0..dimension).map(|_| rng.random_range(-1.0..1.0)));
    let kind = rng.random_range(0..3);
    if kind == 0 && dimension > 2 && state.width() > 0 {
        return state.inner[rng.random_range(0..state.width()) * (dimension + 1)..][..dimension].to_vec();
    }
    for _ in (0..4).filter(|_| kind == 1 && dimension > 2) {
        let mut next = vec![0.0; dimension];
        for (block, errors) in trainer.blocks.iter().zip(&state.errors).take(2 * COMPARED) {
            let mut along = vec![0.0; errors.len()];
            block.sites.columns().zip(&direction).for_each(|(column, &entry)| add_scaled(&mut along, entry, column));
            along.iter_mut().enumerate().for_each(|(i, x)| *x *= errors[i] * block.factors[i]);
            next.iter_mut().zip(block.sites.columns()).for_each(|(sum, column)| *sum += dot(&along, column));
        }
        let size = largest(&next).max(1e-300);
        direction = next.iter().map(|entry| entry / size).collect();
    }
    direction
}

/// A term of random size and direction about a row, which is likelier to be one with a large error.
fn draw(trainer: &Trainer, state: &State, rng: &mut ChaCha8Rng) -> Vec<f64> {
    let (terms, dimension) = (trainer.terms, trainer.dimension());
    let mut row = || {
        let block = rng.random_range(0..trainer.blocks.len());
        (block, rng.random_range(0..state.errors[block].len()))
    };
    let size = |&(block, row): &(usize, usize)| state.errors[block][row].abs();
    let (block, row) = [row(), row(), row()].into_iter().max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or((0, 0));
    let (root, finest) = ((dimension as f64).sqrt(), (state.width() as f64 + 2.0).powf(1.0 / dimension as f64));
    let mut between = |low: f64, high: f64| low * (high / low).powf(rng.random());
    let rate = match terms.generator() {
        None if *terms == Terms::Relu => 1.0,
        None => between(1.0, 5.0 * finest),
        Some(Generator::Polynomial { .. }) => 1.0 / root,
        Some(Generator::Bump) => between(0.3, 1.5 * finest) / root,
        Some(_) => between(0.5, 3.0 * finest) / root,
    };
    let mut inner = vec![0.0; terms.size(dimension)];
    let shifts = inner.len() - terms.arms(dimension);
    if terms.generator().is_none() {
        inner[..shifts].copy_from_slice(&direction(trainer, state, rng));
        let length = dot(&inner, &inner).sqrt().max(1e-9);
        inner.iter_mut().for_each(|entry| *entry *= rate / length);
    } else {
        // A generator of the user's may be far from round, and may vanish at its centre.
        let is_own = matches!(terms.generator(), Some(Generator::Own(_)));
        let mut jitter = || if is_own { rng.random_range(-1.0..1.0) } else { 0.0 };
        terms.entries(dimension, |arm, axis, k| inner[k] = rate * (f64::from(arm == axis) + jitter()));
        inner[shifts..].iter_mut().for_each(|shift| *shift = jitter());
    }
    let sites = &trainer.blocks[block].sites;
    terms.entries(dimension, |arm, axis, k| inner[shifts + arm] -= inner[k] * sites[(row, axis)]);
    let most = trainer.most_inner;
    let shrink = inner.iter().fold(1.0, |shrink: f64, entry| shrink.min(most / entry.abs()));
    inner.iter().map(|entry| (entry * shrink).clamp(-most, most)).collect()
}

/// Adds those of some random terms that lower the error most, one after another (orthogonal least squares).
fn widen(trainer: &Trainer, state: &State, more: usize, rng: &mut ChaCha8Rng) -> Option<State> {
    let sample = &trainer.blocks[..trainer.blocks.len().min(COMPARED)];
    let is_finite = |inner: &Vec<f64>| {
        sample.iter().all(|block| trainer.design(inner, block).column(1).iter().all(|x| x.is_finite()))
    };
    let drawn = Vec::from_iter((0..CANDIDATES + 4 * more).map(|_| draw(trainer, state, rng)).filter(is_finite));
    let (inner, old, new) = ([state.inner.clone(), drawn.concat()].concat(), state.outer.len(), drawn.len());
    let all = gram(old + new + 1, sample.len(), |k| trainer.design(&inner, &sample[k]));
    // What is left of the products of the new terms and the targets, once the old terms have been fitted to each.
    let mut shared = optrec_dense::Matrix::from_fn(old, new + 1, |i, j| all[(old + j, i)]);
    let factor = gram::factor(&all, old, |i| 1e-12 * all[(i, i)])?;
    serially(|| factor.solve_lower(&mut shared));
    let entry = |i: usize, j: usize| all[(old + i.max(j), old + i.min(j))] - dot(shared.column(i), shared.column(j));
    let mut left = Vec::from_iter((0..=new).map(|j| Vec::from_iter((0..=new).map(|i| entry(i, j)))));
    let (mut inner, mut open) = (state.inner.clone(), Vec::from_iter(0..new));
    for _ in 0..more {
        let size = |j: usize| {
            left[j][j].max(0.0) + 1e-9 * all[(old + j, old + j)] + 1e-3 * state.square / trainer.rows() as f64 + 1e-100
        };
        let gain = |place: &usize| left[open[*place]][new].powi(2) / size(open[*place]);
        let best = (0..open.len()).max_by(|a, b| gain(a).total_cmp(&gain(b)))?;
        let best = open.swap_remove(best);
        let (column, size) = (left[best].clone(), size(best));
        left.iter_mut().zip(&column).for_each(|(other, product)| add_scaled(other, -product / size, &column));
        inner.extend(&drawn[best]);
    }
    trainer.project(inner, state.square)
}

/// Grows a network from these inner parameters, of which there may be none.
pub fn grow(trainer: &Trainer, start: Vec<f64>, width: Width, job: &Job) -> Result<State> {
    let (mut rng, rows) = (random::stream(job.settings.seed, "terms"), trainer.rows() as f64);
    let state = trainer.project(start, 0.0).ok_or(NOT_FINITE)?;
    let least = 0.3 + 0.01 * state.inner.len() as f64;
    let mut state = trainer.train(state, 20, least);
    let (Width::Exactly(most) | Width::UpTo(most)) = width;
    let score = |state: &State| match width {
        Width::Exactly(_) => -(state.width() as f64),
        Width::UpTo(_) => trainer.left_out(state),
    };
    let (mut best, mut failures) = ((score(&state), state.clone()), 0);
    while state.width() < most
        && (failures < 2 || state.width() < best.1.width() + PATIENCE)
        && state.square > 1e-22 * rows
    {
        job.monitor.report("training the network", state.width(), None)?;
        let more = (state.width() / 5).clamp(1, most - state.width());
        // The first terms decide the most and cost the least, so they get several starts.
        let starts = if state.width() < 4 && rows < 20_000.0 { 3 } else { 1 };
        let tries = (0..starts).filter_map(|_| widen(trainer, &state, more, &mut rng));
        let least = 0.3 + 0.01 * state.inner.len() as f64;
        let trained = tries.map(|wider| trainer.train(wider, 25, least)).min_by(|a, b| a.square.total_cmp(&b.square));
        state = trained.ok_or(NOT_FINITE)?;
        let score = score(&state);
        if score < best.0 {
            (best, failures) = ((score, state.clone()), 0);
        } else {
            failures += 1;
        }
    }
    let (steps, least) = (if let Width::Exactly(_) = width { 200 } else { 25 }, 0.002 * best.1.inner.len() as f64);
    Ok(trainer.train(best.1, steps, least))
}
