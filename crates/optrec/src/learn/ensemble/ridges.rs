//! Rivals for a function that varies along a few oblique directions: a network of ridges, and a process on the directions that
//! it finds. Those are its active subspace (Constantine, 2015): the leading eigenvectors of the mean outer product of its
//! gradients.

use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::function::formula::{Composed, Formula, Layers};
use optrec_core::numeric::random;
use optrec_core::numeric::statistics::sorted;
use optrec_core::spec::{Class, Matern, Method, Settings};
use optrec_core::{Error, Result};
use optrec_dense::{Eigen, Matrix};
use optrec_prove::evidence::Evidence;
use optrec_prove::variation::Scale;
use rand::seq::IndexedRandom;

use super::arena::Arena;
use super::rivals::Trained;
use crate::learn::job::Job;
use crate::learn::kernel::GaussianProcess;
use crate::learn::learner::Learner;
use crate::learn::networks::Fitter;

/// The most rows of a fold's network. More would cost more than the deep network, which by then does as well.
const MOST_ROWS: usize = 4000;
/// The sites at which gradients are taken.
const PROBES: usize = 200;
/// The most directions of a process, and the share of the squared gradient that they need not go beyond.
const MOST_DIRECTIONS: usize = 4;
const ENOUGH: f64 = 0.97;
/// The share by which a function's directions and inputs are counted.
const MOSTLY: f64 = 0.85;
/// Sites are shrunk by this before a first layer squashes them, which it then does by nothing.
const SHRUNK: f64 = 1e-6;

/// A function for each fold.
#[derive(Clone, Default)]
pub struct Bagged {
    is_process: bool,
    parts: Vec<Function>,
    errors: Vec<f64>,
    mean: Option<Function>,
}

impl Bagged {
    fn new(is_process: bool, parts: Vec<Function>, arena: &Arena) -> Self {
        let samples = arena.job.samples;
        let errors = parts.iter().zip(&arena.folds.0).flat_map(|(part, fold)| {
            let values = part.values(&samples.sites().select(fold.test.iter().copied()));
            fold.test.iter().zip(values).map(|(&row, value)| samples.values()[row] - value)
        });
        Self {
            is_process,
            errors: errors.collect(),
            mean: Some(super::rivals::mean(parts.iter().cloned(), arena)),
            parts,
        }
    }
}

impl Trained for Bagged {
    fn method(&self) -> Method {
        if self.is_process { Method::Directions } else { Method::Ridges }
    }

    fn errors(&self) -> &[f64] {
        &self.errors
    }

    fn function(&self) -> Function {
        self.mean.clone().expect("it was trained")
    }
}

pub fn ridges(arena: &Arena) -> Result<Bagged> {
    let (job, rows) = (arena.job, Evidence::rows(arena.job.samples));
    let folds = arena.folds.select(|own| {
        let mut some = Vec::from_iter(own.sample(&mut random::stream(job.settings.seed, "ridges"), MOST_ROWS).copied());
        some.sort_unstable();
        rows.part(&some)
    });
    let fitter = Fitter::new(job, Scale::standardised(&rows));
    let parts = fitter.choose(&rows, &folds)?.parts.iter().map(|part| fitter.function(part)).collect();
    Ok(Bagged::new(false, parts, arena))
}

pub fn directions(arena: &Arena, ridges: &Bagged) -> Result<Bagged> {
    let Job { samples, settings, domain, monitor, .. } = arena.job;
    let own = Settings { class: Class::Matern(Matern::default()), seed: settings.seed, ..Settings::default() };
    let parts = arena.folds.map_with(&mut ridges.parts.clone(), *monitor, |fold, network| {
        let layers = Subspace::of(network, samples.sites())?.layers();
        let train = samples.part(fold.train.clone());
        let projected = Sites::from_flat(layers.width().unwrap_or(1), layers.outputs(train.sites()));
        let projected = Samples::new(projected, train.values().clone())?;
        let fit = GaussianProcess.fit(&Job::new(&projected, &own, *monitor)?)?;
        Ok(Formula::Composed(Composed { layers, outer: fit.predictor }).on(domain))
    })?;
    Ok(Bagged::new(true, parts, arena))
}

/// The mean outer product of a function's gradients, on standardised axes.
pub struct Subspace {
    centre: Vec<f64>,
    rates: Vec<f64>,
    diagonal: Vec<f64>,
    eigen: Eigen,
}

/// How many of the largest of some sizes make up a share of them all.
fn needed(sizes: &[f64], share: f64) -> usize {
    let spare = (1.0 - share) * sizes.iter().sum::<f64>();
    let sums = sorted(sizes.iter().copied()).into_iter().scan(0.0, |sum, size| Some((*sum += size, *sum).1));
    sums.filter(|&sum| sum > spare).count().max(1)
}

impl Subspace {
    pub fn of(function: &Function, sites: &Sites) -> Result<Self> {
        let (probes, dimension) =
            (sites.select((0..sites.len()).step_by(sites.len().div_ceil(PROBES))), sites.dimension());
        let rates =
            Vec::from_iter(sites.standardising_rates().into_iter().map(|rate| if rate < 1e149 { rate } else { 0.0 }));
        let (gradients, mut product) = (function.gradients(&probes), Matrix::zeros(dimension, dimension));
        let slope = |axis: usize, probe: usize| {
            if rates[axis] > 0.0 { gradients[probe * dimension + axis] / rates[axis] } else { 0.0 }
        };
        let size = Matrix::from_fn(dimension, probes.len(), slope)
            .columns()
            .flatten()
            .fold(1e-300, |most, own| own.abs().max(most));
        let slopes = Matrix::from_fn(dimension, probes.len(), |axis, probe| slope(axis, probe) / size);
        product.add_outer(1.0, &slopes, &slopes);
        let eigen = Eigen::new(&product).ok_or(Error::Numerical("the gradients have no principal directions"))?;
        Ok(Self {
            centre: probes.get(0).to_vec(),
            rates,
            diagonal: (0..dimension).map(|k| product[(k, k)]).collect(),
            eigen,
        })
    }

    /// Whether the function varies along a few directions, and along more than twice as many inputs.
    pub fn is_oblique(&self) -> bool {
        let directions = needed(&self.eigen.values, MOSTLY);
        directions <= 2 * MOST_DIRECTIONS && 2 * directions < needed(&self.diagonal, MOSTLY)
    }

    /// The map of a site onto the leading directions.
    fn layers(&self) -> Layers {
        let (count, dimension) = (needed(&self.eigen.values, ENOUGH).min(MOST_DIRECTIONS), self.rates.len());
        let weights =
            (0..dimension * count).map(|k| self.eigen.vectors[(k / count, dimension - 1 - k % count)] / SHRUNK);
        let rates = self.rates.iter().map(|rate| rate * SHRUNK).collect();
        Layers { centre: self.centre.clone(), rates, layers: vec![weights.chain(vec![0.0; count]).collect()] }
    }
}
