//! Estimates a kernel's lengths, amplitude and noise, and chooses among kernels, by the maximum a posteriori of the
//! restricted likelihood.
//!
//! The parameters are the logarithms of each length over the spread of its input, then that of the ridge τ: the
//! variance of the noise over that of the function. So nothing depends on the units. The search starts on a few small
//! blocks of the data, and ends with a few Newton steps on all of it.

mod blocks;
pub mod candidates;
pub mod hyperparameters;
pub mod multiscale;
mod prior;
mod reml;

pub use blocks::{Blocks, pilot};
use hyperparameters::Hyperparameters;
use optrec_core::data::Sites;
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::numeric::newton::{self, Goal, Minimum, Quadratic};
use optrec_core::numeric::norms::{root_mean_square, spread};
use optrec_core::numeric::parallel;
use optrec_core::numeric::statistics::{extent, mean};
use optrec_core::spec::{Smoothness, Trend};
use optrec_core::{Error, Monitor, Result};
use optrec_dense::{Cholesky, Matrix};
use prior::Prior;
use reml::{Block, Derivatives, Sums};

use crate::{FEW_SITES, Pooled, Process};

/// The least nugget, relative to the kernel's size. Derived: a factor of 1,000 sites errs by about 1e-13 of that size,
/// so with much less the likelihood is mostly rounding error.
const LEAST_RIDGE: f64 = 1e-11;
/// The greatest variance of a Matérn process with stated noise, relative to the data's. With more, the least ridge
/// could stand in for noise that the user said is not there.
const LARGEST_VARIANCE: f64 = 1e4;
/// Lengths stay within this factor of the spread of their input. At the long end an input has next to no effect.
const LENGTH_RANGE: f64 = 1e5;
/// Sites in a block of the first stage, and the most that the second takes as one. Larger blocks lose less
/// information, at a cost for each site that grows as their square.
const SMALL_BLOCK: usize = 256;
const LARGE_BLOCK: usize = 1000;

/// The length of an input that never varies, with which a kernel ignores it.
const IGNORED: f64 = 1e15;

/// Whether a kernel has that length along an axis, or one that a composite kernel derived from it.
pub fn is_ignored(kernel: &Kernel, axis: usize) -> bool {
    kernel.lengths[axis] > 1e-3 * IGNORED
}

/// What is known of the noise's deviation in a typical row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NoiseRule {
    Exact,
    Known(f64),
    Estimated,
}

/// The kernels among which to search.
#[derive(Debug, Clone)]
pub struct Family {
    pub profile: Profile,
    pub lengths: Option<Vec<f64>>,
    pub trend: Trend,
    pub noise: NoiseRule,
}

/// Where a search ended.
#[derive(Debug, Clone)]
pub struct Tuned {
    pub process: Process,
    pub search: Search,
    pub(super) point: Vec<f64>,
    /// Minus the logarithm of the posterior, up to a constant.
    pub cost: f64,
    /// The effective number of parameters: how many the data settled, and not the prior.
    pub settled: f64,
}

/// A family, set in the units of some data.
#[derive(Debug, Clone)]
pub struct Search {
    pub family: Family,
    /// The inputs of each length that is estimated.
    axes: Vec<Vec<usize>>,
    /// What is estimated instead, for a composite kernel.
    parameters: Option<Hyperparameters>,
    /// The stated lengths, or the spread of each input.
    lengths: Vec<f64>,
    /// The spread of the values.
    unit: f64,
    /// The size of the kernel, over the mean relative variance of a site.
    scale: f64,
}

/// The most probable process of any of these families.
pub fn tune(families: &[Family], data: &Pooled, seed: u64, monitor: Monitor) -> Result<Tuned> {
    let tuned = tune_on_blocks(families, data, Blocks { whole: LARGE_BLOCK, size: 800, count: 16 }, seed, monitor)?;
    if tuned.point.is_empty() || !(LARGE_BLOCK + 1..=FEW_SITES).contains(&data.len()) {
        return Ok(tuned);
    }
    // Two or three blocks lose much of what the sites show together, and one Newton step on them all wins that back.
    tuned.continued(std::slice::from_ref(data), Goal { tolerance: f64::INFINITY, rival: f64::INFINITY }, monitor)
}

/// The most probable process with a constant trend and estimated noise, among these smoothnesses.
pub fn tune_matern(smoothnesses: &[Smoothness], data: &Pooled, seed: u64, monitor: Monitor) -> Result<Process> {
    let family = |&nu: &Smoothness| Family {
        profile: Profile::Matern(nu),
        lengths: None,
        trend: Trend::Constant,
        noise: NoiseRule::Estimated,
    };
    Ok(tune(&Vec::from_iter(smoothnesses.iter().map(family)), data, seed, monitor)?.process)
}

/// As [`tune`], with these blocks for the second stage.
pub fn tune_on_blocks(families: &[Family], data: &Pooled, later: Blocks, seed: u64, monitor: Monitor) -> Result<Tuned> {
    let searches = Vec::from_iter(families.iter().map(|family| Search::new(family, data)));
    let is_small = data.len() <= 2 * SMALL_BLOCK;
    let sample = Blocks { whole: 2 * SMALL_BLOCK, size: SMALL_BLOCK, count: 3 }.cut(data, &searches[0].lengths, seed);
    let goal = Goal { tolerance: if is_small { 0.01 } else { 0.2 }, rival: f64::INFINITY };
    let descend = |search: &Search| search.descend(&sample, &search.start(&sample)?, goal, monitor);
    let mut found = parallel::try_map(&searches, descend)?;
    found.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let mut best = found[0].clone();
    // With nothing to search for, only the amplitude is wanted, and so many rows calibrate that themselves.
    let is_settled = found.len() == 1 && best.point.is_empty() && data.len() > LARGE_BLOCK;
    if !is_small && !is_settled {
        optrec_dense::memory::reuse_blocks(30);
        let all = later.cut(data, &best.process.kernel.lengths, seed);
        best.cost = f64::INFINITY;
        for Tuned { search, point, .. } in &found {
            let tolerance = 5e-4 * all.iter().map(Pooled::len).sum::<usize>() as f64;
            let tuned = search.descend(&all, point, Goal { tolerance, rival: best.cost }, monitor)?;
            best = if tuned.cost < best.cost { tuned } else { best };
        }
    }
    if best.cost.is_nan() || best.cost == f64::INFINITY {
        return Err(Error::Numerical("the likelihood is not finite"));
    }
    Ok(best)
}

/// How far the sites spread along each axis; for means, at least as far as a fifth of what they cover.
pub fn spreads(sites: &Sites) -> Vec<f64> {
    let covered = if sites.are_points() { vec![[0.0; 2]; sites.dimension()] } else { sites.extent() };
    covered.iter().enumerate().map(|(axis, [low, high])| spread(sites.axis(axis)).max((high - low) / 5.0)).collect()
}

impl Tuned {
    /// How many numbers were estimated.
    pub fn parameters(&self) -> usize {
        self.point.len() + usize::from(!matches!(self.search.family.noise, NoiseRule::Known(_)))
    }

    /// The same family, tuned again on other data from where this search ended.
    pub fn retuned(&self, data: Pooled) -> Result<Self> {
        let goal = Goal { tolerance: 0.01, rival: f64::INFINITY };
        self.continued(&[data], goal, Monitor::default())
    }

    /// The same search, for rows whose stated noise has changed. The amplitude stays.
    pub fn under(&self, noise: NoiseRule) -> Self {
        let mut own = self.clone();
        own.search.family.noise = noise;
        if let (NoiseRule::Known(deviation), Some(ridge)) = (noise, own.point.get_mut(self.search.count())) {
            *ridge = self.search.ridge_for(deviation, (self.process.amplitude / self.search.unit).powi(2));
        }
        own
    }

    /// The same on blocks that are taken for independent.
    pub fn continued(&self, blocks: &[Pooled], goal: Goal, monitor: Monitor) -> Result<Self> {
        self.search.descend(blocks, &self.point, goal, monitor)
    }

    /// The most probable process with a composite kernel. The search starts with this one's ridge.
    pub fn varied(&self, parameters: Hyperparameters, blocks: &[Pooled], goal: Goal, monitor: Monitor) -> Result<Self> {
        let ridge = self.point.get(self.search.count()).copied();
        let start = Vec::from_iter(parameters.point().into_iter().chain(ridge));
        Search { parameters: Some(parameters), ..self.search.clone() }.descend(blocks, &start, goal, monitor)
    }
}

impl Search {
    pub(super) fn new(family: &Family, data: &Pooled) -> Self {
        let (mut spreads, first) = (spreads(&data.sites), data.shared_from.unwrap_or(usize::MAX));
        let open = (0..spreads.len()).filter(|&axis| family.lengths.is_none() && spreads[axis] > 0.0);
        let axes = Vec::from_iter(Vec::from_iter(open).chunk_by(|&axis, _| axis >= first).map(Vec::from));
        // Under a shared length, a rare label or a few far values must not set their rows apart from all the others.
        for (axis, spread) in spreads.iter_mut().enumerate().skip(first) {
            let [low, high] = extent(data.sites.axis(axis));
            *spread = spread.max((high - low) / 4.0);
        }
        let lengths = (family.lengths.clone()).unwrap_or_else(|| {
            spreads.iter().map(|&spread| if spread > 0.0 { spread.max(1e-140) } else { IGNORED }).collect()
        });
        let scatter = (0..data.len()).map(|site| data.replicates(site)).map(|own| own.scatter / own.rows.len() as f64);

        let known = if let NoiseRule::Known(deviation) = family.noise { deviation } else { 0.0 };
        let size = if family.trend == Trend::None {
            root_mean_square(&data.means)
        } else {
            spread(data.means.iter().copied())
        };
        // The noise of a slope is in other units, so it sets the scale only if there is nothing else.
        let has_values = (0..data.len()).any(|row| data.sites.mass(row) != 0.0);
        let usual =
            (0..data.len()).filter(|&row| !has_values || data.sites.mass(row) != 0.0).map(|row| data.variance(row));
        let unit = size.max(mean(scatter).sqrt()).max(known).max(1e-150);
        let scale =
            Kernel::new(family.profile, lengths.clone(), family.trend).largest(&data.sites.extent()) / mean(usual);
        Self { family: family.clone(), axes, parameters: None, lengths, unit, scale }
    }

    /// The same search about a scale that is this share of the data's.
    pub(super) fn zoomed(mut self, zoom: f64) -> Self {
        self.axes.iter().flatten().for_each(|&axis| self.lengths[axis] *= zoom);
        if self.family.profile == Profile::ThinPlate {
            self.scale *= zoom.powi(4 - self.lengths.len() as i32);
        }
        self
    }

    /// The parameters before that of the ridge.
    fn count(&self) -> usize {
        self.parameters.as_ref().map_or(self.axes.len(), Hyperparameters::len)
    }

    fn kernel(&self, point: &[f64]) -> Kernel {
        if let Some(parameters) = &self.parameters {
            return parameters.composite(point).kernel_in_full(self.family.trend);
        }
        let mut lengths = self.lengths.clone();
        for (axes, logarithm) in self.axes.iter().zip(point) {
            axes.iter().for_each(|&axis| lengths[axis] *= logarithm.exp());
        }
        Kernel::new(self.family.profile, lengths, self.family.trend)
    }

    /// The ridge that stands for noise, to which the least ridge is added.
    fn ridge(&self, point: &[f64]) -> f64 {
        point.get(self.count()).map_or(0.0, |logarithm| self.scale * logarithm.exp())
    }

    /// The parameter of the ridge that gives this noise to a process of this variance.
    fn ridge_for(&self, deviation: f64, variance: f64) -> f64 {
        (2.0 * (deviation / self.unit).ln() - (variance * self.scale).ln()).clamp(-600.0, 10.0)
    }

    fn largest_variance(&self) -> f64 {
        let is_capped = self.family.noise != NoiseRule::Estimated && !self.axes.is_empty();
        if is_capped { LARGEST_VARIANCE } else { 1e20 }
    }

    fn limits(&self) -> Vec<[f64; 2]> {
        let lengths = || vec![[-LENGTH_RANGE.ln(), LENGTH_RANGE.ln()]; self.axes.len()];
        let mut limits = self.parameters.as_ref().map_or_else(lengths, Hyperparameters::limits);
        limits.extend(match self.family.noise {
            NoiseRule::Exact => None,
            NoiseRule::Estimated => Some([(LEAST_RIDGE / 10.0).ln(), 1e6_f64.ln()]),
            NoiseRule::Known(deviation) => Some([self.ridge_for(deviation, self.largest_variance()), 1e6_f64.ln()]),
        });
        limits
    }

    /// The best of a coarse scan of equal lengths and of ridges.
    pub(super) fn start(&self, blocks: &[Pooled]) -> Result<Vec<f64>> {
        let usual = self.usual_length();
        let lengths = if self.axes.is_empty() { &[0.0][..] } else { &[1.0, -0.5, -2.0, -3.5] };
        let ridges = match self.family.noise {
            NoiseRule::Exact => vec![None],
            NoiseRule::Estimated if self.axes.is_empty() => [0.0, -4.0, -8.0, -12.0, -16.0].map(Some).to_vec(),
            NoiseRule::Estimated => [-1.5, -6.0].map(Some).to_vec(),
            NoiseRule::Known(deviation) => {
                [1.0, 50.0].map(|variance| Some(self.ridge_for(deviation, variance))).to_vec()
            }
        };
        let points = (lengths.iter()).flat_map(|length| {
            ridges.iter().map(move |&ridge| std::iter::repeat_n(usual + length, self.axes.len()).chain(ridge))
        });
        let scanned = parallel::try_map(points.map(Vec::from_iter), |point| {
            let sums = self.factor(blocks, &point)?.iter().fold(Sums::default(), |sums, block| sums.plus(block.sums));
            Ok((self.cost(sums, &point), point))
        })?;
        Ok(scanned.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1)
    }

    pub(super) fn descend(&self, blocks: &[Pooled], start: &[f64], goal: Goal, monitor: Monitor) -> Result<Tuned> {
        let (mut steps, mut seen, mut settled) = (0, None, 0.0);
        let function = |point: &[f64], ceiling: f64| {
            monitor.report("estimating lengths and noise", steps, None)?;
            steps += 1;
            let factored = self.factor(blocks, point)?;
            let sums = factored.iter().fold(Sums::default(), |sums, block| sums.plus(block.sums));
            let value = self.cost(sums, point);
            if value.is_nan() || value >= ceiling {
                return Ok(None);
            }
            if point.is_empty() {
                seen = Some((Vec::new(), sums, Vec::new()));
                return Ok(Some(Quadratic { value, gradient: Vec::new(), curvature: Matrix::zeros(0, 0) }));
            }
            let moving = self.ridge(point);
            let share = moving / (moving + LEAST_RIDGE * self.scale);
            let derivatives = parallel::map(factored, |block| match &self.parameters {
                Some(parameters) => block.composite_derivatives(parameters, point, moving, share),
                None => block.derivatives(&self.axes, moving, share),
            });
            let derivatives = derivatives.into_iter().reduce(Derivatives::plus).expect("there is at least one block");
            seen = Some((point.to_vec(), sums, derivatives.squares.clone()));
            let local = self.local(value, sums, &derivatives, point);
            settled = effective_parameters(&local.curvature, self.prior(point).curvature);
            Ok(Some(local))
        };
        let Minimum { point, value: cost } = newton::minimise(function, start, &self.limits(), goal)?;
        // The last step is not evaluated, so wᵀPw is carried along its slope.
        let (last, mut sums, squares) = seen.unwrap_or_default();
        let fall: f64 = point.iter().zip(&last).zip(&squares).map(|((to, from), square)| (to - from) * square).sum();
        sums.square *= if sums.square > 0.0 { (-fall / sums.square).exp() } else { 1.0 };
        let amplitude = self.unit * self.variance(sums, &point).sqrt();
        let process = Process { kernel: self.kernel(&point), ridge: self.ridge(&point), amplitude };
        Ok(Tuned { process, search: self.clone(), point, cost, settled })
    }

    fn factor<'a>(&self, blocks: &'a [Pooled], point: &[f64]) -> Result<Vec<Block<'a>>> {
        let (kernel, ridge) = (self.kernel(point), self.ridge(point) + LEAST_RIDGE * self.scale);
        parallel::try_map(blocks, |block| Block::new(&kernel, ridge, block, self.unit))
    }

    /// s², in units of the values' spread: set by the stated noise, or the most likely one.
    fn variance(&self, sums: Sums, point: &[f64]) -> f64 {
        match self.family.noise {
            NoiseRule::Known(deviation) => (deviation / self.unit).powi(2).max(1e-280) / self.ridge(point),
            _ => (sums.square / sums.freedom.max(1.0)).clamp(1e-30, self.largest_variance()),
        }
    }

    fn cost(&self, sums: Sums, point: &[f64]) -> f64 {
        let variance = self.variance(sums, point);
        (sums.freedom * variance.ln() + sums.log_determinant + sums.square / variance) / 2.0 + self.prior(point).value
    }

    /// The cost's derivatives, with s² following the other parameters as [`Search::variance`] says.
    fn local(&self, value: f64, sums: Sums, derivatives: &Derivatives, point: &[f64]) -> Quadratic {
        let (variance, Derivatives { traces, squares, products }) = (self.variance(sums, point), derivatives);
        // How ln s² moves with each parameter.
        let follows = Vec::from_iter((0..point.len()).map(|i| match self.family.noise {
            NoiseRule::Known(_) => -f64::from(i == self.count()),
            _ if variance == sums.square / sums.freedom => -squares[i] / sums.square,
            _ => 0.0,
        }));
        let mut local = Quadratic { value, ..self.prior(point) };
        for (j, column) in local.curvature.columns_mut().enumerate() {
            local.gradient[j] +=
                (traces[j] - squares[j] / variance + follows[j] * (sums.freedom - sums.square / variance)) / 2.0;
            for (i, entry) in column.iter_mut().enumerate() {
                let moved = follows[i] * squares[j] + follows[j] * squares[i] + follows[i] * follows[j] * sums.square;
                *entry += (products[(i, j)] + moved) / (2.0 * variance);
            }
        }
        local
    }

    /// The logarithm of a length, in spreads, at which sites far apart are still somewhat alike.
    fn usual_length(&self) -> f64 {
        (1.5 * (self.axes.iter().flatten().count().max(1) as f64).sqrt()).ln()
    }

    fn prior(&self, point: &[f64]) -> Quadratic {
        let mut prior = Prior::new(point);
        match &self.parameters {
            Some(parameters) => parameters.add_prior(&mut prior, self.usual_length()),
            None => prior.lengths(&Vec::from_iter(0..self.axes.len()), self.usual_length(), 1.0),
        }
        if self.family.noise == NoiseRule::Estimated {
            prior.normal(self.count(), -4.0, 5.0);
        }
        prior.local
    }
}

/// The effective number of parameters: their count, less the trace of the prior's curvature over the whole.
fn effective_parameters(whole: &Matrix, mut prior: Matrix) -> f64 {
    let count = whole.width();
    let Some(factor) = Cholesky::new(Matrix::from_fn(count, count, |i, j| whole[(i, j)] + 1e-6 * f64::from(i == j)))
    else {
        return count as f64;
    };
    factor.solve(&mut prior);
    (0..count).map(|i| 1.0 - prior[(i, i)]).sum::<f64>().clamp(0.0, count as f64)
}
