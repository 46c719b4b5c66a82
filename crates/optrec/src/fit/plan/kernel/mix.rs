//! Chooses a weighted mean of processes by their errors on rows left out, and fits one.

use super::Planner;
use crate::bounds::calibrate::{Calibration, LeftOut};
use crate::class::kernel::FEW_SITES;
use crate::class::kernel::contest::{Contest, knob};
use crate::class::kernel::pooled::Pooled;
use crate::class::kernel::process::{Process, Regression, regress};
use crate::class::kernel::system::System;
use crate::class::kernel::tune::{SMALL_BLOCK, Tuned, blocks};
use crate::fit::plan::splits;
use crate::model::{Bounds, Deviation, Fitted};
use crate::numeric::newton::Goal;
use crate::numeric::simd::{dot, largest};
use crate::numeric::{parallel, stack};
use crate::problem::{Form, Kriging};
use crate::space::composite::Composite;
use crate::space::formula::Formula;
use crate::space::function::Function;
use crate::space::kernel_sum::KernelSum;
use crate::text::Digits;
use crate::{Class, Holdout, Mix, Noise, Outliers, Result, Samples, Sites, Space, Transform, Trend};

/// Composite kernels are tried on at least so many sites, and on at most so many coordinates.
const FEWEST_SITES: usize = 24;
const MOST_COORDINATES: usize = 48;
/// Up to this many sites every candidate is tuned on them all. Past it, they are screened on a few small blocks.
const SMALL: usize = 400;
/// The sites in a block, and the most blocks, on which the best of those are tuned again.
const LARGE_BLOCKS: [usize; 2] = [800, 6];
/// A member with less weight than this is not worth its cost, and nor is a mean of more members.
const LEAST_WEIGHT: f64 = 0.1;
const MOST_MEMBERS: usize = 4;
/// The share of the plain kernel's squared error that a mix must save.
const LEAST_GAIN: f64 = 0.01;
/// The most rows that a candidate is fitted to in each split.
const SPLIT_ROWS: usize = 1000;

/// A process as a spec gives it.
pub fn kriging_of(Process { kernel, ridge, amplitude, .. }: &Process) -> Kriging {
    let covariance = kernel.covariance();
    Kriging {
        weight: 1.0,
        amplitude: amplitude.clamp(1e-150, 1e150),
        noise: amplitude * ridge.sqrt(),
        trend: kernel.trend,
        covariance,
    }
}

/// The same to four digits, which lose nothing and make a spec that can be read. A period keeps them all.
pub fn rounded(tuned: &Tuned) -> Kriging {
    let (mut kriging, round) = (kriging_of(&Process::of(tuned)), |x: &mut f64| *x = Digits::near(*x).value());
    [&mut kriging.amplitude, &mut kriging.noise].into_iter().chain(&mut kriging.covariance.warps).for_each(round);
    for component in &mut kriging.covariance.components {
        let own = match &mut component.form {
            Form::Radial { shears: list } | Form::Product { parts: list } => &mut list[..],
            Form::Cycle { radius, .. } => std::slice::from_mut(radius),
            Form::Group => &mut [],
        };
        own.iter_mut().chain(&mut component.lengths).chain([&mut component.share]).for_each(round);
    }
    kriging
}

impl Mix {
    pub(crate) fn of(members: Vec<Kriging>) -> Self {
        Self { transform: Transform::None, outliers: Outliers::Keep, optimism: 1.0, members }
    }
}

impl Planner<'_> {
    /// Whether the settings and the data leave room for other kernels than a plain one.
    pub fn is_open(&self) -> bool {
        let (settings, samples) = (self.job.settings, self.job.samples);
        settings.is_default()
            && settings.shape.is_free()
            && samples.sites().are_points()
            && samples.schema().kind().is_none()
            && self.data.len() >= FEWEST_SITES
            && self.data.sites.dimension() <= MOST_COORDINATES
            && knob("OPEN", 1.0) > 0.0
    }

    /// A member as a process. Without `has_groups`, what the rows of a group share is taken for noise.
    pub fn process(&self, Kriging { amplitude, noise, trend, covariance, .. }: &Kriging, has_groups: bool) -> Process {
        let whole = covariance.clone().normalised();
        let (shared, covariance) = if has_groups { (0.0, whole) } else { (whole.of_groups(), whole.without_groups()) };
        let noise = if self.job.settings.noise == Noise::None { 0.0 } else { noise / amplitude };
        let rest = (1.0 - shared).max(1e-12);
        Process {
            kernel: Composite { frame: self.data.sites.extent(), covariance }.kernel(*trend),
            ridge: ((noise * noise + shared) / rest).min(1e30),
            amplitude: amplitude * rest.sqrt(),
            has_estimated_lengths: true,
        }
    }

    fn regress(&self, member: &Kriging) -> Result<Regression> {
        let job = self.job;
        regress(self.process(member, false), None, &self.data, job.samples, job.settings.seed, job.monitor)
    }

    /// The fit of a member to some samples. An offset that the rows of a group share is fitted, and then left out.
    fn solve(&self, member: &Kriging, samples: &Samples) -> Result<KernelSum> {
        let shared = member.covariance.clone().normalised().of_groups();
        let grouped = samples.with_groups().filter(|_| shared > 0.0);
        let data = Pooled::new(grouped.as_ref().unwrap_or(samples));
        let trend = if grouped.is_some() && member.trend == Trend::Linear { Trend::Constant } else { member.trend };
        let Process { kernel, ridge, .. } = self.process(&Kriging { trend, ..member.clone() }, grouped.is_some());
        let mut sum = System::new(&kernel, &data.sites, |i| ridge * data.pools[i].variance)?.fit(&data.means());
        if grouped.is_some() {
            let dimension = samples.sites().dimension();
            sum.kernel = self.process(member, false).kernel;
            sum.centres =
                Sites::from_flat(dimension, data.sites.iter().flat_map(|site| &site[..dimension]).copied().collect());
            sum.weights = sum.weights.iter().map(|weight| weight * (1.0 - shared)).collect();
            [&mut sum.polynomial.origin, &mut sum.polynomial.slopes]
                .into_iter()
                .for_each(|list| list.truncate(dimension));
        }
        Ok(sum)
    }

    /// The candidates that are worth a fit to all the data, each with the share of its squared error that its tuning may
    /// have hidden. The plain kernel comes first.
    fn finalists(&self, plain: &Tuned) -> Result<Vec<(Kriging, f64)>> {
        let (job, count) = (self.job, self.data.len());
        let grouped = job.samples.with_groups().map(|samples| Pooled::new(&samples));
        let (data, seed) = (grouped.as_ref().unwrap_or(&self.data), job.settings.seed);
        let lengths = Vec::from_iter(plain.kernel.lengths.iter().copied().chain(grouped.as_ref().map(|_| 1e100)));
        let cut = |size: usize, most: usize, whole: usize| match data.len() {
            count if count <= whole => vec![data.clone()],
            count => blocks(data, &lengths, size.min(count.div_ceil(2)), most - 1, seed),
        };
        let few = cut(SMALL_BLOCK, knob("FEW", 4.0) as usize, SMALL);
        let is_small = few.len() == 1;
        let mut found = Contest::new(plain, &self.data, &few, job.monitor).for_dense(&self.data, is_small, seed)?;
        let own = |tuned: &Tuned| (rounded(tuned), 2.0 * tuned.settled / count as f64);
        let Some(base) = found.first().map(Tuned::merit) else { return Ok(vec![own(plain)]) };
        // A likelihood cannot tell what will hold for new groups or later times.
        if !is_small && job.samples.holdout().is_none() {
            found.retain(|tuned| tuned.merit() < base - knob("MARGIN", 2.0));
            found.sort_by(|a, b| a.merit().total_cmp(&b.merit()));
            found.truncate(if count <= FEW_SITES { knob("TOP", 3.0) as usize } else { knob("TOP", 2.0) as usize });
        } else if grouped.is_none() {
            found.remove(0);
        }
        if !is_small && !found.is_empty() {
            let many =
                cut(knob("BLOCK", LARGE_BLOCKS[0] as f64) as usize, LARGE_BLOCKS[1], knob("WHOLE", 1000.0) as usize);
            let tolerance = knob("TOL2", 2e-3) * many.iter().map(Pooled::len).sum::<usize>() as f64;
            let again = parallel::map(&found, |tuned| {
                tuned.continued(&many, Goal { tolerance, rival: f64::INFINITY }, job.monitor)
            });
            found = again.into_iter().collect::<Result<_>>()?;
        }
        let mut all = Vec::from_iter([plain].into_iter().chain(&found).map(own));
        if let Some(Holdout::Forecast { .. }) = job.samples.holdout() {
            let sloped =
                all.iter().map(|(member, hidden)| (Kriging { trend: Trend::Linear, ..member.clone() }, *hidden));
            all.extend(Vec::from_iter(sloped));
        }
        Ok(all)
    }

    /// Each member's errors on the rows of the splits.
    fn split_errors(&self, members: &[Kriging]) -> Result<Vec<Vec<f64>>> {
        let (job, mut errors) = (self.job, vec![Vec::new(); members.len()]);
        let splits = splits::thinned(job.samples, SPLIT_ROWS, job.settings.seed);
        for (done, [kept, held]) in splits.iter().enumerate() {
            job.monitor.report("comparing models", done, Some(splits.len()))?;
            let (kept, held) = (job.samples.part(kept.clone()), job.samples.part(held.clone()));
            for (errors, sum) in errors.iter_mut().zip(parallel::map(members, |member| self.solve(member, &kept))) {
                errors.extend(
                    held.values().iter().zip(sum?.values(held.sites())).map(|(measured, value)| measured - value),
                );
            }
        }
        Ok(errors)
    }

    /// The best mix, unless that is the plain kernel and nothing is saved by fitting it here.
    pub fn chosen(&self, plain: &Tuned) -> Result<Option<Fitted>> {
        let (job, now) = (self.job, std::time::Instant::now());
        let (members, hidden): (Vec<_>, Vec<_>) = self.finalists(plain)?.into_iter().unzip();
        if members.len() == 1 {
            return Ok(None);
        }
        let tuning = now.elapsed();
        let mut fits = Vec::new();
        let errors = if job.samples.holdout().is_some() {
            self.split_errors(&members)?
        } else {
            // Large systems take one core each only at twice the memory.
            for some in members.chunks(if self.data.len() <= FEW_SITES { members.len() } else { 1 }) {
                fits.extend(
                    parallel::map(some, |member| self.regress(member)).into_iter().collect::<Result<Vec<_>>>()?,
                );
            }
            let weighted = |row: &LeftOut| row.error / self.data.row_variance(job.samples, row.sample).sqrt().max(0.1);
            fits.iter().map(|fit| fit.left_out.iter().map(weighted).collect()).collect()
        };
        if knob("SAY", 0.0) > 0.0 {
            eprintln!(
                "  tuning {tuning:?} all {:?} errors {:.4?}",
                now.elapsed(),
                Vec::from_iter(errors.iter().map(|e| (dot(e, e) / e.len() as f64).sqrt()))
            );
        }
        let weights = weights(errors, &hidden, job.settings.seed);
        if knob("SAY", 0.0) > 0.0 {
            eprintln!("  weights {weights:.2?}");
        }
        if weights[0] == 1.0 && self.data.len() <= FEW_SITES {
            return Ok(None);
        }
        let mut order = Vec::from_iter((0..members.len()).filter(|&k| weights[k] > 0.0));
        order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        let mut fits = Vec::from_iter(fits.into_iter().map(Some));
        let optimism = Digits::near((1.0 + knob("OPT", 1.0) * dot(&weights, &hidden)).sqrt()).value();
        let members = order.iter().map(|&k| Kriging { weight: Digits::near(weights[k]).value(), ..members[k].clone() });
        let fits = order.iter().filter_map(|&k| fits.get_mut(k)?.take()).collect();
        self.mixed(Mix { optimism, ..Mix::of(members.collect()) }, fits).map(Some)
    }

    /// The fit of a mix, given those of its first members, if any. Its deviations are those of the first.
    pub fn mixed(&self, mix: Mix, mut fits: Vec<Regression>) -> Result<Fitted> {
        let job = self.job;
        for member in &mix.members[fits.len()..] {
            let mut fit = self.regress(member)?;
            if member.covariance.of_groups() > 0.0 {
                fit.sum = self.solve(member, job.samples)?;
            }
            fits.push(fit);
        }
        let (shares, mut left_out) = (shares(&mix), fits[0].left_out.clone());
        // A linear trend cannot do without some rows, and the first member's own errors then stand for those of the mean.
        let are_alike = fits.iter().all(|fit| fit.left_out.len() == left_out.len());
        for (place, row) in left_out.iter_mut().enumerate() {
            if are_alike {
                row.error = fits.iter().zip(&shares).map(|(fit, share)| share * fit.left_out[place].error).sum();
            }
            row.deviation /= mix.optimism;
        }
        let mut calibration = Calibration::new(&left_out, job.settings.level, fits[0].freedom);
        calibration.rmse = calibration.rmse.map(|rmse| rmse * mix.optimism);
        let deviation = Deviation::Process(fits[0].process.clone());
        let parts = fits.into_iter().zip(shares).map(|(fit, share)| Function::Kernel(fit.sum.times(share))).collect();
        Ok(self.fitted(mix, parts, Bounds::Calibrated { deviation, calibration }))
    }

    /// The model that is the sum of these parts.
    pub fn fitted(&self, mix: Mix, mut parts: Vec<Function>, bounds: Bounds) -> Fitted {
        let noise = |member: &Kriging| {
            let process = self.process(member, false);
            process.amplitude * process.ridge.sqrt()
        };
        Fitted {
            noise: self.job.noise(dot(&shares(&mix), &Vec::from_iter(mix.members.iter().map(noise)))),
            class: Class::Mix(mix),
            space: Space::Kernel,
            least_norm: None,
            solve: None,
            predictor: if parts.len() == 1 { parts.remove(0) } else { Formula::Sum(parts).on(&self.job.domain) },
            bounds,
        }
    }
}

/// The weights of its members, made to add up to 1.
pub fn shares(mix: &Mix) -> Vec<f64> {
    let total: f64 = mix.members.iter().map(|member| member.weight).sum();
    mix.members.iter().map(|member| member.weight / total).collect()
}

/// The weights of the few candidates that earn any, given their errors and the shares of those that may be hidden.
fn weights(mut errors: Vec<Vec<f64>>, hidden: &[f64], seed: u64) -> Vec<f64> {
    let (unit, plain) = (largest(&errors[0]), Vec::from_iter((0..errors.len()).map(|k| f64::from(k == 0))));
    if !(unit > 0.0
        && errors.iter().all(|own| own.len() == errors[0].len() && own.iter().all(|error| error.is_finite())))
    {
        return plain;
    }
    errors.iter_mut().flatten().for_each(|error| *error /= unit);
    let mean_square = |errors: &[f64]| dot(errors, errors) / errors.len() as f64;
    let prices = Vec::from_iter(
        errors.iter().zip(hidden).map(|(errors, hidden)| knob("PRICE", 1.0) * hidden * mean_square(errors)),
    );
    let mut weights = stack::weights(&errors, &prices, seed);
    let mut sorted = weights.clone();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let least = sorted[MOST_MEMBERS.min(sorted.len()) - 1].max(LEAST_WEIGHT).min(sorted[0]);
    let total: f64 = sorted.iter().filter(|&&weight| weight >= least).sum();
    weights.iter_mut().for_each(|weight| *weight = if *weight >= least { *weight / total } else { 0.0 });
    let cost = |weights: &[f64]| {
        let mean = (0..errors[0].len())
            .map(|row| errors.iter().zip(weights).map(|(errors, weight)| weight * errors[row]).sum());
        mean_square(&Vec::from_iter(mean)) + dot(weights, &prices)
    };
    if cost(&weights) < (1.0 - knob("GAIN", LEAST_GAIN)) * cost(&plain) { weights } else { plain }
}
