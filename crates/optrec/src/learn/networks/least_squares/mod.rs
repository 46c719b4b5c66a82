//! Maiorov's estimator (2013): the network of n terms with the least sum of squared errors, among those whose values are
//! at most M and whose parameters are at most K in size.
//!
//! The problem is not convex, and what is found is a local minimum. A step costs rows × parameters².

mod grow;
mod train;

pub use grow::Width;
use grow::{NOT_FINITE, grow};
use optrec_core::data::{Domain, Sites};
use optrec_core::function::network::{BLOCK, Chart, HEAVIEST, NetworkSum};
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::random;
use optrec_core::spatial::grid;
use optrec_core::spec::{LeastSquares, Terms};
use optrec_core::{Monitor, Result};
use optrec_prove::evidence::Evidence;
use train::{Block, State, Trainer};

/// Sites of the domain at which training holds the network to M, and the rounds that it takes for that.
const PROBES: usize = 1024;
const ROUNDS: usize = 40;

pub struct Estimator<'a> {
    terms: &'a Terms,
    keys: LeastSquares,
    domain: &'a Domain,
    chart: Chart,
    /// The targets are trained on as (value − centre)/unit.
    centre: f64,
    unit: f64,
    seed: u64,
    monitor: Monitor<'a>,
}

impl<'a> Estimator<'a> {
    pub fn new(
        terms: &'a Terms,
        keys: LeastSquares,
        data: &Evidence,
        domain: &'a Domain,
        seed: u64,
        monitor: Monitor<'a>,
    ) -> Self {
        // K speaks of the domain. Without it, training is best scaled to the data, however wide the domain is.
        let sides = if keys.weights.is_some() { domain.sides().to_vec() } else { data.sites.extent() };
        let chart = Chart {
            centre: sides.iter().map(|[low, high]| low.midpoint(*high)).collect(),
            scales: sides
                .iter()
                .map(|[low, high]| if high - low > 1e-150 { (high - low) / 2.0 } else { 1.0 })
                .collect(),
        };
        let (centre, reach) = data.centre_and_unit(true);
        let unit = Some(spread(data.values.iter().copied())).filter(|&unit| unit > 1e-150).unwrap_or(reach);
        Self { terms, keys, domain, chart, centre, unit, seed, monitor }
    }

    fn blocks(&self, sites: &Sites, order: &[usize], row: impl Fn(usize) -> (f64, f64)) -> Vec<Block> {
        let block = |rows: &[usize]| {
            let pairs = rows.iter().map(|&i| row(i)).map(|(value, weight)| (weight.sqrt(), value * weight.sqrt()));
            let (factors, targets) = pairs.unzip();
            Block { sites: self.chart.block(sites, rows), factors, targets }
        };
        order.chunks(BLOCK).map(block).collect()
    }

    fn trainer<'b>(&'b self, blocks: &'b [Block]) -> Trainer<'b> {
        Trainer { terms: self.terms, blocks, limits: self.keys.weights.map(|most| [most, most / self.unit]) }
    }

    /// Fits these rows, growing from an earlier fit of this estimator if there is one.
    pub fn fit(&self, data: &Evidence, start: Option<&NetworkSum>, width: Width) -> Result<NetworkSum> {
        let weights = Vec::from_iter(data.weights().iter().map(|weight| weight.min(HEAVIEST)));
        let (order, mean) =
            (random::shuffled(data.len(), self.seed, "rows"), weights.iter().sum::<f64>() / data.len() as f64);
        let within = |bound: f64| {
            self.blocks(&data.sites, &order, |i| {
                ((data.values[i].clamp(-bound, bound) - self.centre) / self.unit, weights[i] / mean)
            })
        };
        // Terms are grown on targets that are cut off at the bound, so that none is spent on what lies beyond it.
        let (start, bound) =
            (start.map_or_else(Vec::new, |start| start.inner.to_vec()), self.keys.bound.unwrap_or(f64::INFINITY));
        let mut state = grow(&self.trainer(&within(bound)), start, width, self.seed, self.monitor)?;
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

    /// Retrains with the values at some rows and throughout the domain held to the bound, by alternating directions:
    /// each probe is one more row, whose target is the nearest allowed value less the excess so far. The cap on the
    /// finished network takes off what is left between the probes.
    fn hold(&self, mut state: State, data: &[Block], rows: Sites, bound: f64, was_cut: bool) -> Result<State> {
        let probes = rows.joined(&grid::uniform(self.domain, PROBES, self.seed, "probes"));
        let (order, mut excess) = (Vec::from_iter(0..probes.len()), vec![0.0; probes.len()]);
        let weight = self.trainer(data).rows() as f64 / probes.len() as f64;
        for round in 0..ROUNDS {
            self.monitor.report("holding the network to its bound", round, Some(ROUNDS))?;
            let mut targets = self.network(&state).values(&probes);
            if round == 0 && !was_cut && targets.iter().all(|value| value.abs() <= bound) {
                break;
            }
            for (target, excess) in targets.iter_mut().zip(&mut excess) {
                let allowed = (*target + *excess).clamp(-bound, bound);
                *excess += *target - allowed;
                *target = (allowed - *excess - self.centre) / self.unit;
            }
            let blocks = [self.blocks(&probes, &order, |i| (targets[i], weight)), data.to_vec()].concat();
            let trainer = self.trainer(&blocks);
            state = trainer.train(trainer.project(state.inner, state.square).ok_or(NOT_FINITE)?, 3, 0.002);
        }
        Ok(state)
    }
}
