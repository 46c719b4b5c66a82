//! Which rivals get how much training, and what weight.
//!
//! They run in laps, each of which doubles a rival's effort. One goes on if its last lap improved the best weighted mean, or if
//! more laps might put it ahead of that mean. Each lap asks for twice the gain of the last, as it costs twice as much. So
//! a rival that cannot win is dropped after its first, which is cheap.

use optrec_core::Result;
use optrec_core::function::Function;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::random;
use optrec_core::numeric::simd::dot;
use optrec_core::numeric::stack::least_square;
use optrec_core::numeric::statistics::mean;
use optrec_core::spec::Method;
use optrec_gp::LeftOut;
use optrec_ml::cross_fitted;
use rand::seq::index;

use super::arena::Arena;
use super::ridges::{Subspace, directions, ridges};
use super::rivals::{Boosted, Deep, Sums, Trained};
use crate::learn::chosen::mix_of;
use crate::learn::job::Job;
use crate::learn::kernel::{self, scout};
use crate::learn::learner::Fit;
use crate::learn::stack;

/// Shallow trees suit noise, sums and steps. Deep ones suit many interactions, much as a forest does.
const DEPTHS: [usize; 2] = [4, 10];
/// The share of the mean's squared error that a first lap must save.
const FIRST_GAIN: f64 = 0.001;
const LAPS_AHEAD: i32 = 4;
/// The rows whose residuals are searched before a race on more.
const SCREENED: usize = 8000;
/// The sites that a deep network needs.
const DEEP_SITES: usize = 500;
/// Up to this many inputs, a rotated kernel is among the processes and does what ridges would. The most are for their cost.
const RIDGE_INPUTS: [usize; 2] = [8, 600];
/// What a direction needs to be found.
const ROWS_PER_INPUT: usize = 5;
/// A fit is worth trying if a cheap stand-in errs by less than this many times the mean's square, or saves this share of it.
const WITHIN_REACH: f64 = 1.25;
const WORTH_TRYING: f64 = 0.01;
/// What is added to the first for processes that are barely costly, so that accuracy fades in no step.
const DOUBT: f64 = 0.6;
/// The first of those for a fit that is itself at hand in some folds.
const NEAR: f64 = 1.05;
/// In independent rows: what a choice among rivals gains by chance.
const CHANCE: f64 = 4.0;
/// Rows with gaps count as the others do, as in the error that a user sees, up to this ratio of variances. Beyond it their luck
/// would outweigh all that the others show.
const COUNTED_ALIKE: f64 = 30.0;

pub struct Race<'a> {
    arena: &'a Arena<'a>,
    /// What each error is multiplied by: one over the spread of the target, and over the row's relative deviation.
    scales: Vec<f64>,
    /// The errors of the processes, and the share of their square that their tuning hides.
    processes: Option<(Vec<f64>, f64)>,
    /// Whether the processes seem to be the true model, which nothing beats: their kernels take any direction, and their errors
    /// are as they claim. A rival must then gain at once.
    is_settled: bool,
    rivals: Vec<Box<dyn Trained + 'a>>,
}

impl<'a> Race<'a> {
    pub fn new(arena: &'a Arena) -> Self {
        let (samples, data) = (arena.job.samples, arena.job.pooled());
        let unit = spread(samples.values().iter().copied()).max(1e-150);
        let variance = |row: usize| data.row_variance(samples, row) / samples.dilution(row).min(COUNTED_ALIKE);
        let scale = |&row: &usize| (unit * variance(row).sqrt().max(0.1)).recip();
        Self {
            arena,
            scales: arena.tested.iter().map(scale).collect(),
            processes: None,
            is_settled: false,
            rivals: Vec::new(),
        }
    }

    pub fn enter_processes(&mut self, fit: &Fit) -> Result<()> {
        let Arena { job, folds, .. } = self.arena;
        self.processes = Some(match mix_of(fit).filter(|_| job.samples.holdout().is_some()) {
            Some(mix) => (kernel::errors_on(job, &mix, folds)?, 0.0),
            None => {
                // A kernel with shared lengths has no optimism of its own, so it gets Akaike's allowance.
                let (errors, lengths) =
                    (self.arena.aligned(&fit.bounds.left_out), job.pooled().shared_from.map_or(0, |own| own + 1));
                let allowance = 2.0 * lengths as f64 / job.pooled().len() as f64 * tails(&errors);
                (errors, (fit.bounds.optimism.powi(2) - 1.0).max(allowance))
            }
        });
        self.is_settled = is_settled(job, fit);
        Ok(())
    }

    /// The errors of the processes, and of each rival that has any.
    fn all(&self) -> Vec<&[f64]> {
        let rivals = self.rivals.iter().map(|own| own.errors()).filter(|errors| !errors.is_empty());
        self.processes.iter().map(|own| &own.0[..]).chain(rivals).collect()
    }

    /// Some errors, scaled, at the rows where all in the race have one.
    fn table(&self, some: &[&[f64]]) -> Vec<Vec<f64>> {
        let all = self.all();
        let rows =
            Vec::from_iter((0..self.scales.len()).filter(|&row| all.iter().all(|errors| errors[row].is_finite())));
        some.iter().map(|errors| rows.iter().map(|&row| errors[row] * self.scales[row]).collect()).collect()
    }

    /// The mean square of some errors, of which the target's own would have about 1.
    fn square(&self, errors: &[f64]) -> f64 {
        let scaled = Vec::from_iter(
            errors.iter().zip(&self.scales).map(|(error, scale)| error * scale).filter(|own| !own.is_nan()),
        );
        if scaled.is_empty() { 1.0 } else { dot(&scaled, &scaled) / scaled.len() as f64 }
    }

    pub fn run(&mut self) -> Result<()> {
        let arena = self.arena;
        self.rivals.push(Box::new(Sums::new(arena)));
        self.rivals.extend(DEPTHS.map(|depth| Box::new(Boosted::new(arena, depth)) as Box<dyn Trained>));
        if arena.job.pooled().len() >= DEEP_SITES && !self.is_settled {
            self.rivals.push(Box::new(Deep::new(arena)));
        }
        let (mut running, mut least) = (Vec::from_iter(1..self.rivals.len()), FIRST_GAIN);
        let mut mean = 0.0;
        let mut squares = vec![Vec::new(); self.rivals.len()];
        while !running.is_empty() {
            // For each that could go on: whether it earned that, and what more laps might leave of its error.
            let mut laps = Vec::new();
            for place in running {
                let (old, can_go_on) = (self.rivals[place].errors().to_vec(), self.rivals[place].advance()?);
                squares[place].push(self.square(self.rivals[place].errors()));
                // The mean without this lap is judged on the same rows.
                let all = self.all();
                let is_own = |errors: &&[f64]| std::ptr::eq(*errors, self.rivals[place].errors());
                let before = Vec::from_iter(
                    all.iter().map(|own| if is_own(own) { &old[..] } else { own }).filter(|own| !own.is_empty()),
                );
                mean = least_square(&self.table(&all));
                let has_gained = mean < (1.0 - least) * least_square(&self.table(&before));
                let own = self.table(&[self.rivals[place].errors()]);
                let hope = forecast(&squares[place]) * least_square(&own) / squares[place][squares[place].len() - 1];
                laps.extend(can_go_on.then_some((place, has_gained, hope)));
            }
            laps.retain(|&(_, has_gained, forecast)| has_gained || !self.is_settled && forecast < (1.0 - least) * mean);
            (running, least) = (laps.into_iter().map(|lap| lap.0).collect(), 2.0 * least);
        }
        // One that is unfinished stays only if the mean would miss it, or if it comes near that.
        if let Some(place) = self.rivals.iter().position(|own| own.errors().iter().any(|error| error.is_nan())) {
            let table = self.table(&self.all());
            if is_wanted(&table, self.processes.iter().len() + place, NEAR) {
                self.rivals[place].finish()?;
            } else {
                self.rivals.remove(place);
            }
        }
        Ok(())
    }

    /// Lets a cheap stand-in run for the processes.
    pub fn enter_scout(&mut self, rows: &[LeftOut]) {
        self.processes = Some((self.arena.aligned(rows), 0.0));
    }

    /// Takes the stand-in out again. Returns whether it did well enough for the processes to be worth their cost.
    pub fn withdraw_scout(&mut self) -> bool {
        let is_wanted = is_wanted(&self.table(&self.all()), 0, self.reach());
        self.processes = None;
        is_wanted
    }

    /// Whether a stand-in that did not run comes near the mean by itself.
    pub fn is_within_reach(&self, rows: &[LeftOut]) -> bool {
        self.square(&self.arena.aligned(rows)) < self.reach() * least_square(&self.table(&self.all()))
    }

    fn reach(&self) -> f64 {
        WITHIN_REACH + DOUBT * scout::cheapness(self.arena.job)
    }

    /// Adds a network of ridges if the best smooth fit so far is oblique, and a process on its directions if it comes near the
    /// mean. `processes` is their function.
    pub fn enter_ridges(&mut self, processes: Option<&Function>) -> Result<()> {
        let (sites, mean) = (self.arena.job.samples.sites(), least_square(&self.table(&self.all())));
        if sites.dimension() <= RIDGE_INPUTS[0] || sites.dimension() > RIDGE_INPUTS[1].min(sites.len() / ROWS_PER_INPUT)
        {
            return Ok(());
        }
        let smooth = match self.rivals.iter().find(|own| matches!(own.method(), Method::Perceptron { .. })) {
            Some(deep) => (self.square(deep.errors()) < WITHIN_REACH * mean).then(|| deep.function()),
            None => processes.cloned().filter(|_| self.arena.job.pooled().len() < DEEP_SITES),
        };
        if smooth.map(|own| Subspace::of(&own, sites)).transpose()?.is_some_and(|own| own.is_oblique()) {
            let network = ridges(self.arena)?;
            if self.square(network.errors()) < mean {
                self.rivals.push(Box::new(directions(self.arena, &network)?));
            }
            self.rivals.push(Box::new(network));
        }
        Ok(())
    }

    /// The rivals that earn a weight, with it. The processes have what is left, and keep all unless rivals gain clearly.
    pub fn winners(mut self) -> Vec<(f64, Box<dyn Trained + 'a>)> {
        let mut rivals = std::mem::take(&mut self.rivals);
        rivals.retain(|own| self.square(own.errors()).is_finite());
        rivals.sort_by(|a, b| self.square(a.errors()).total_cmp(&self.square(b.errors())));
        self.rivals = rivals;
        let chance =
            self.processes.as_ref().map_or(0.0, |own| CHANCE / self.arena.independent() as f64 * tails(&own.0));
        let hidden = Vec::from_iter(self.processes.iter().map(|own| own.1).chain(self.rivals.iter().map(|_| chance)));
        let weights = stack::weights(self.table(&self.all()), &hidden, self.arena.job.settings.seed);
        weights.into_iter().skip(self.processes.iter().len()).zip(self.rivals).filter(|own| own.0 > 0.0).collect()
    }
}

fn is_settled(job: &Job, processes: &Fit) -> bool {
    job.samples.sites().dimension() <= RIDGE_INPUTS[0] && are_normal(&processes.bounds.left_out)
}

/// Whether no rival needs to run: the processes are settled, they claim to err by less than a rival's gain could show on
/// the rows left out, and quick trees on a sample find nothing in their residuals.
pub fn is_needless(job: &Job, processes: &Fit) -> bool {
    let Job { samples, settings, .. } = job;
    let (left_out, noise) = (&processes.bounds.left_out, processes.bounds.deviation.noise());
    let excess = |row: &LeftOut| (row.deviation / noise).powi(2) / job.pooled().row_variance(samples, row.sample) - 1.0;
    let is_at_noise = left_out.iter().map(excess).sum::<f64>() < CHANCE;
    if !is_at_noise || samples.len() < SCREENED || samples.holdout().is_some() || !is_settled(job, processes) {
        return false;
    }
    let rows = index::sample(&mut random::stream(settings.seed, "residuals"), samples.len(), SCREENED).into_vec();
    let sites = samples.sites().select(rows.iter().copied());
    let residuals = Vec::from_iter(
        rows.iter().zip(processes.predictor.values(&sites)).map(|(&row, value)| samples.values()[row] - value),
    );
    spread(cross_fitted(&sites, &residuals, None, settings.seed).into_iter()) >= spread(residuals.into_iter())
}

/// What a few more laps might leave of a mean square, given those after each so far. Their gains fade as the last ones
/// did, but by no more than half, since a lap can stall by chance.
fn forecast(squares: &[f64]) -> f64 {
    let (last, gain, fading) = match *squares {
        [.., first, second, last] => {
            (last, last / second, ((last / second).ln() / (second / first).ln()).clamp(0.5, 1.0))
        }
        [first, last] => (last, last / first, 1.0),
        _ => return squares[0].powi(2),
    };
    last * gain.powf((1..=LAPS_AHEAD).map(|lap| fading.powi(lap)).sum())
}

/// Whether the errors in a place of a table have a square within a factor of that of the others' mean, or improve on it.
fn is_wanted(table: &[Vec<f64>], place: usize, factor: f64) -> bool {
    let others = least_square(&[&table[..place], &table[place + 1..]].concat());
    least_square(&table[place..=place]) < factor * others || least_square(table) < (1.0 - WORTH_TRYING) * others
}

/// Whether rows have errors in proportion to their deviations as a normal law would give them, judged by the kurtosis.
fn are_normal(rows: &[LeftOut]) -> bool {
    let moment = |power: i32| mean(rows.iter().map(|row| (row.error / row.deviation).powi(power)));
    moment(4) / moment(2).powi(2) < 3.0 + 3.0 * (24.0 / rows.len() as f64).sqrt()
}

/// How many times as much a choice hides where a few of these errors outweigh the rest.
fn tails(errors: &[f64]) -> f64 {
    let errors = Vec::from_iter(errors.iter().copied().filter(|error| error.is_finite()));
    (errors.len() as f64 / stack::effective_rows(&errors)).sqrt().max(1.0)
}
