//! The rivals of the processes, each as the mean of its fits to the folds.

use std::ops::Range;

use optrec_core::Result;
use optrec_core::function::Function;
use optrec_core::function::formula::{Formula, Layers};
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::parallel;
use optrec_core::spec::{Method, Rival};
use optrec_ml::{Additive, Booster, Forest, Perceptron};

use super::arena::Arena;
use super::ridges::{Bagged, directions, ridges};

/// Trees are added so many at a time, and the first stage has three such batches.
const BATCH: usize = 10;
/// The most nodes of one rival's trees: for each row, in any case, and in all. Each takes 12 bytes of a file.
const MOST_NODES: [usize; 3] = [40, 200_000, 1_000_000];
/// The share of the error that more trees must save to be kept.
const LEAST_GAIN: f64 = 0.001;
const MOST_ROUNDS: usize = 4000;
/// A deep network races on so many folds. The others are trained only if it may earn a weight.
const RACED_FOLDS: usize = 2;
/// The last cycle has 8,000 steps.
const MOST_CYCLES: usize = 7;

/// A rival at the best that it has been.
pub trait Trained {
    fn method(&self) -> Method;

    /// Those at the arena's tested rows, with NaN in any folds that it has yet to finish.
    fn errors(&self) -> &[f64];

    fn function(&self) -> Function;

    /// Spends as much effort again as it has so far. Returns whether more could help.
    fn advance(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Trains the folds that it did not race on.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Each of some rivals, trained as far as it states.
pub fn train<'a>(arena: &'a Arena, rivals: &[Rival]) -> Result<Vec<Box<dyn Trained + 'a>>> {
    let has_ridges = rivals.iter().any(|rival| matches!(rival.method, Method::Ridges | Method::Directions));
    let network = if has_ridges { ridges(arena)? } else { Bagged::default() };
    let one = |rival: &Rival| -> Result<Box<dyn Trained>> {
        Ok(match rival.method {
            Method::Additive => Box::new(Sums::new(arena)),
            Method::Trees { depth, rounds } => {
                let mut trees = Boosted::new(arena, depth);
                while trees.rounds < rounds {
                    trees.best = (rounds, trees.add(BATCH.min(rounds - trees.rounds))?);
                }
                Box::new(trees)
            }
            Method::Perceptron { cycles } => {
                let mut deep = Deep { cycles, ..Deep::new(arena) };
                deep.finish()?;
                Box::new(deep)
            }
            Method::Ridges => Box::new(network.clone()),
            Method::Directions => Box::new(directions(arena, &network)?),
        })
    };
    rivals.iter().map(one).collect()
}

/// The mean of a function for each fold.
pub fn mean(parts: impl ExactSizeIterator<Item = Function>, arena: &Arena) -> Function {
    let share = (parts.len() as f64).recip();
    Formula::Sum(parts.filter_map(|part| part.times(share)).collect()).on(&arena.job.domain)
}

pub struct Sums<'a> {
    arena: &'a Arena<'a>,
    fits: Vec<Additive<'a>>,
    errors: Vec<f64>,
}

impl<'a> Sums<'a> {
    pub fn new(arena: &'a Arena) -> Self {
        let fits = arena.each(|fold, _| Additive::new(&arena.rows, &arena.binned, &fold.train));
        let errors = fits.iter().zip(&arena.folds.0).flat_map(|(fit, fold)| fit.errors(&fold.test)).collect();
        Self { arena, fits, errors }
    }
}

impl Trained for Sums<'_> {
    fn method(&self) -> Method {
        Method::Additive
    }

    fn errors(&self) -> &[f64] {
        &self.errors
    }

    fn function(&self) -> Function {
        let mut forest = Forest::default();
        self.fits.iter().for_each(|fit| fit.write((self.fits.len() as f64).recip(), &mut forest));
        forest.function(&self.arena.rows.sites)
    }
}

pub struct Boosted<'a> {
    arena: &'a Arena<'a>,
    depth: usize,
    boosters: Vec<Booster<'a>>,
    rounds: usize,
    /// The rounds that left the least errors, and those.
    best: (usize, Vec<f64>),
}

impl<'a> Boosted<'a> {
    pub fn new(arena: &'a Arena, depth: usize) -> Self {
        let boosters = arena.each(|fold, seed| Booster::new(&arena.rows, &arena.binned, &fold.train, depth, seed));
        Self { arena, depth, boosters, rounds: 0, best: (0, Vec::new()) }
    }

    fn add(&mut self, rounds: usize) -> Result<Vec<f64>> {
        self.rounds += rounds;
        self.arena.errors(&mut self.boosters, |booster, fold| {
            booster.add_trees(rounds);
            Ok(booster.errors(&fold.test))
        })
    }
}

impl Trained for Boosted<'_> {
    fn method(&self) -> Method {
        Method::Trees { depth: self.depth, rounds: self.best.0 }
    }

    fn errors(&self) -> &[f64] {
        &self.best.1
    }

    fn function(&self) -> Function {
        let mut forest = Forest::default();
        self.boosters.iter().for_each(|own| own.write(self.best.0, (self.boosters.len() as f64).recip(), &mut forest));
        forest.function(&self.arena.rows.sites)
    }

    fn advance(&mut self) -> Result<bool> {
        let most = (MOST_NODES[0] * self.arena.job.samples.len()).clamp(MOST_NODES[1], MOST_NODES[2]);
        for _ in 0..(self.rounds / BATCH).max(3) {
            let errors = self.add(BATCH)?;
            if self.best.0 == 0 || root_mean_square(&errors) < (1.0 - LEAST_GAIN) * root_mean_square(&self.best.1) {
                self.best = (self.rounds, errors);
            }
            let is_full = self.rounds >= MOST_ROUNDS || self.boosters.iter().map(Booster::nodes).sum::<usize>() > most;
            if is_full || self.rounds > self.best.0 + self.best.0 / 4 + 2 * BATCH {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub struct Deep<'a> {
    arena: &'a Arena<'a>,
    networks: Vec<Perceptron<'a>>,
    /// The cycles that were kept, and what they left in each fold that has had them.
    cycles: usize,
    layers: Vec<Layers>,
    errors: Vec<f64>,
}

impl<'a> Deep<'a> {
    pub fn new(arena: &'a Arena) -> Self {
        let networks = arena.each(|fold, seed| Perceptron::new(&arena.rows, &arena.squashed, &fold.train, seed));
        Self { arena, networks, cycles: 0, layers: Vec::new(), errors: Vec::new() }
    }

    /// Adds cycles in some folds, and returns their networks and errors.
    fn train(&mut self, folds: Range<usize>, cycles: usize) -> Result<(Vec<Layers>, Vec<f64>)> {
        let monitor = self.arena.job.monitor;
        let found = parallel::try_map(
            self.networks[folds.clone()].iter_mut().zip(&self.arena.folds.0[folds]),
            |(own, fold)| {
                (0..cycles).try_for_each(|_| own.add_cycle(monitor)).map(|()| (own.layers(), own.errors(&fold.test)))
            },
        )?;
        let (layers, errors): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        Ok((layers, errors.concat()))
    }
}

impl Trained for Deep<'_> {
    fn method(&self) -> Method {
        Method::Perceptron { cycles: self.cycles }
    }

    fn errors(&self) -> &[f64] {
        &self.errors
    }

    fn function(&self) -> Function {
        mean(self.layers.iter().map(|own| Formula::Layers(own.clone()).on(&self.arena.job.domain)), self.arena)
    }

    fn advance(&mut self) -> Result<bool> {
        let (layers, errors) = self.train(0..RACED_FOLDS.min(self.networks.len()), 1)?;
        let is_better = self.cycles == 0 || root_mean_square(&errors) < root_mean_square(&self.errors[..errors.len()]);
        if is_better {
            (self.cycles, self.layers, self.errors) = (self.cycles + 1, layers, errors);
            self.errors.resize(self.arena.tested.len(), f64::NAN);
        }
        Ok(is_better && self.cycles < MOST_CYCLES)
    }

    fn finish(&mut self) -> Result<()> {
        let (layers, errors) = self.train(self.layers.len()..self.networks.len(), self.cycles)?;
        self.layers.extend(layers);
        self.errors.truncate(self.arena.tested.len() - errors.len());
        self.errors.extend(errors);
        Ok(())
    }
}
