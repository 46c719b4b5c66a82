//! Maiorov's estimator (2013): the network of n terms with the least sum of squared errors, among those whose values are
//! at most M and whose parameters are at most K in size.
//!
//! The problem is not convex, and what is found is a local minimum. A step costs rows × parameters².

mod grow;
mod train;

use grow::{NOT_FINITE, Width, grow};
use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::function::network::{BLOCK, Chart, HEAVIEST, NetworkSum};
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::random;
use optrec_core::numeric::simd::largest;
use optrec_core::spatial::grid;
use optrec_core::spec::{Class, LeastSquares, Loss, Network, Space, Terms};
use optrec_core::{Error, Result};
use optrec_prove::evidence::Evidence;
use optrec_prove::penalty::Solve;
use train::{Block, State, Trainer};

use crate::learn::job::Job;
use crate::learn::learner::{Fit, Learner};
use crate::model::Fitted;

/// Sites of the domain at which training holds the network to M, and the rounds that it takes for that. More leave less
/// for the final cap to cut off, and cost time in proportion.
const PROBES: usize = 1024;
const ROUNDS: usize = 40;

/// The most parameters of a network, and of one whose width is chosen. A step is cubic in them, and a choice takes
/// many.
const MOST_PARAMETERS: usize = 3000;
const MOST_CHOSEN: usize = 800;
/// Derived: the most values of terms at rows that training holds at once, which take 400 MB.
const MOST_VALUES: usize = 50_000_000;

pub struct Maiorov {
    pub network: Network,
    pub keys: LeastSquares,
}

impl Learner for Maiorov {
    fn fit(&self, job: &Job) -> Result<Fit> {
        let (network, keys) = (&self.network, self.keys);
        let data = Evidence::rows(job.samples);
        let width = width(network, keys, data.len(), data.sites.dimension())?;
        let estimator = Estimator::new(&network.terms, keys, &data, job);
        // Each fold makes its own choice of width, so the rows that calibrate take no part in it.
        let refits = job.refits(&data);
        let (whole, residuals) = if let [fold] = &refits.folds.0[..] {
            let part = estimator.fit(&fold.train, None, width)?;
            let width = if fold.train.len() >= 10 * fold.test.len() { Width::Exactly(part.outer.len()) } else { width };
            (estimator.fit(&data, Some(&part), width)?, refits.residuals_of([Function::Network(part)]))
        } else {
            refits.with_whole(|rows| estimator.fit(rows, None, width), Function::Network)?
        };
        let bounds = refits.errors(&residuals, false, job.samples);
        let misfit = data.misfit(&data.errors_of(&whole.values(&data.sites)));
        let norm = largest(&whole.inner).max(largest(&whole.outer));
        Ok(Fitted {
            class: Class::Auto,
            noise: job.noise(bounds.deviation.noise()),
            space: Space::Network(Network { width: Some(whole.outer.len().max(1)), ..network.clone() }),
            least_norm: None,
            // No bound on the least loss is known but 0.
            solve: Some(Solve { loss: Some(Loss::LeastSquares(keys)), misfit, norm, objective: misfit, gap: misfit }),
            predictor: Function::Network(whole),
            bounds,
        })
    }
}

/// The stated width; or that of Maiorov's rule, which balances the error n^(−r/d) of n terms against the noise √(n/m)
/// that they fit; or a range to choose from.
fn width(network: &Network, keys: LeastSquares, rows: usize, dimension: usize) -> Result<Width> {
    let (each, d) = (network.terms.size(dimension) + 1, dimension as f64);
    let ruled = keys.smoothness.map(|r| (rows as f64).powf(d / (2.0 * r + d)).round() as usize);
    let stated = network.width.or(ruled);
    let (least, remedy) = (stated.unwrap_or(1), "state a smaller width, or use the class variation");
    Error::check_limit("parameters", least * each, MOST_PARAMETERS, remedy)?;
    Error::check_limit("rows times terms", least * rows, MOST_VALUES, remedy)?;
    let most = (MOST_CHOSEN.min(2 * rows / 3) / each).min(MOST_VALUES / rows).max(1);
    Ok(stated.map_or(Width::UpTo(most), Width::Exactly))
}

struct Estimator<'a> {
    terms: &'a Terms,
    keys: LeastSquares,
    job: &'a Job<'a>,
    chart: Chart,
    /// The targets are trained on as (value − centre)/unit.
    centre: f64,
    unit: f64,
}

impl<'a> Estimator<'a> {
    fn new(terms: &'a Terms, keys: LeastSquares, data: &Evidence, job: &'a Job) -> Self {
        // K refers to the domain. Without it, training is best scaled to the data, however wide the domain is.
        let sides = if keys.weights.is_some() { job.domain.sides().to_vec() } else { data.sites.extent() };
        let scales = sides.iter().map(|[low, high]| if high - low > 1e-150 { (high - low) / 2.0 } else { 1.0 });
        let chart = Chart { centre: grid::centre_and_reaches(&sides).0, scales: scales.collect() };
        let (centre, reach) = data.centre_and_unit(true);
        let unit = Some(spread(data.values.iter().copied())).filter(|&unit| unit > 1e-150).unwrap_or(reach);
        Self { terms, keys, job, chart, centre, unit }
    }

    /// Blocks of rows in this order, with their targets scaled.
    fn blocks(&self, sites: &Sites, order: &[usize], targets: &[f64], weights: &[f64]) -> Vec<Block> {
        let block = |rows: &[usize]| {
            let factors = Vec::from_iter(rows.iter().map(|&i| weights[i].sqrt()));
            let targets = rows.iter().zip(&factors).map(|(&i, factor)| (targets[i] - self.centre) / self.unit * factor);
            Block { sites: self.chart.block(sites, rows), targets: targets.collect(), factors }
        };
        order.chunks(BLOCK).map(block).collect()
    }

    fn trainer<'b>(&'b self, blocks: &'b [Block]) -> Trainer<'b> {
        let most = self.keys.weights.unwrap_or(f64::INFINITY);
        Trainer { terms: self.terms, blocks, most_inner: most, most_outer: most / self.unit }
    }

    /// Fits these rows, growing from an earlier fit of this estimator if there is one.
    fn fit(&self, data: &Evidence, start: Option<&NetworkSum>, width: Width) -> Result<NetworkSum> {
        let mut weights = Vec::from_iter(data.weights().iter().map(|weight| weight.min(HEAVIEST)));
        let mean = weights.iter().sum::<f64>() / data.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= mean);
        let order = random::shuffled(data.len(), self.job.settings.seed, "rows");
        let within = |bound: f64| {
            let targets = Vec::from_iter(data.values.iter().map(|value| value.clamp(-bound, bound)));
            self.blocks(&data.sites, &order, &targets, &weights)
        };
        // Terms are grown on targets that are cut off at the bound, so that none is spent on what lies beyond it.
        let bound = self.keys.bound.unwrap_or(f64::INFINITY);
        let start = start.map_or_else(Vec::new, |start| start.inner.to_vec());
        let mut state = grow(&self.trainer(&within(bound)), start, width, self.job)?;
        if bound < f64::INFINITY {
            let rows = data.sites.select(order.iter().copied().take(PROBES));
            state = self.hold(state, &within(f64::INFINITY), rows, bound, data.largest_value > bound)?;
        }
        Ok(NetworkSum { cap: self.keys.bound, ..self.network(&state) })
    }

    fn network(&self, state: &State) -> NetworkSum {
        let most = self.keys.weights.unwrap_or(f64::INFINITY);
        NetworkSum {
            terms: self.terms.clone(),
            chart: self.chart.clone(),
            inner: state.inner.clone().into(),
            outer: state.outer[1..].iter().map(|weight| (weight * self.unit).clamp(-most, most)).collect(),
            constant: self.centre + state.outer[0] * self.unit,
            cap: None,
        }
    }

    /// Retrains with the values at some rows and throughout the domain held to the bound, by the alternating direction
    /// method of multipliers. Each probe is one more row, whose target is the nearest allowed value less the excess so
    /// far. The cap on the finished network takes off what is left between the probes.
    fn hold(&self, mut state: State, data: &[Block], rows: Sites, bound: f64, was_cut: bool) -> Result<State> {
        let probes = rows.joined(&grid::uniform(&self.job.domain, PROBES, self.job.settings.seed, "probes"));
        let (order, mut excess) = (Vec::from_iter(0..probes.len()), vec![0.0; probes.len()]);
        let weights = vec![self.trainer(data).rows() as f64 / probes.len() as f64; probes.len()];
        for round in 0..ROUNDS {
            self.job.monitor.report("holding the network to its bound", round, Some(ROUNDS))?;
            let mut targets = self.network(&state).values(&probes);
            if round == 0 && !was_cut && targets.iter().all(|value| value.abs() <= bound) {
                break;
            }
            for (target, excess) in targets.iter_mut().zip(&mut excess) {
                let allowed = (*target + *excess).clamp(-bound, bound);
                *excess += *target - allowed;
                *target = allowed - *excess;
            }
            let blocks = [self.blocks(&probes, &order, &targets, &weights), data.to_vec()].concat();
            let trainer = self.trainer(&blocks);
            state = trainer.train(trainer.project(state.inner, state.square).ok_or(NOT_FINITE)?, 3, 0.002);
        }
        Ok(state)
    }
}
