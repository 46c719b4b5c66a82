//! Fits a weighted mean of Gaussian processes whose every number is stated.

use optrec_core::Result;
use optrec_core::data::{Samples, Sites};
use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_core::spec::{Class, Form, Mix, MixMember, Trend};
use optrec_core::text::Digits;
use optrec_gp::dense::Dense;
use optrec_gp::{Pooled, Process};

use super::kriging::krige;
use super::size;
use crate::learn::job::Job;
use crate::learn::learner::{Fit, Learner};
use crate::learn::stack;
use crate::validate::{Fold, Folds};

pub fn process(job: &Job, member: &MixMember, has_groups: bool) -> Process {
    Process::of_member(member, &job.pooled().sites, &job.settings.noise, has_groups)
}

impl Learner for MixMember {
    fn fit(&self, job: &Job) -> Result<Fit> {
        let fit = krige(job, process(job, self, false), None)?;
        if self.covariance.of_groups() == 0.0 || size::is_local(job) {
            return Ok(fit);
        }
        Ok(Fit { predictor: Function::Kernel(mean(job, self, job.samples)?), ..fit })
    }
}

impl Learner for Mix {
    fn fit(&self, job: &Job) -> Result<Fit> {
        if !job.settings.shape.is_free() && self.plain().is_none() {
            refuse!("under a shape, a mix is one process with one radial kernel, and no warp or shear");
        }
        of_members(job, self.clone(), self.members.iter().map(|member| member.fit(job)).collect::<Result<_>>()?)
    }
}

/// The fit of a mix, given that of each member.
///
/// Its deviation is that of the first member with at least half their mean noise. One that all but interpolates would claim
/// that of the mix, whose other members miss the rows.
pub fn of_members(job: &Job, mix: Mix, mut fits: Vec<Fit>) -> Result<Fit> {
    let (mut shares, noises) = (mix.shares(), Vec::from_iter(fits.iter().map(|fit| fit.bounds.deviation.noise())));
    let noise = dot(&shares, &noises);
    let first = noises.iter().position(|&own| 2.0 * own >= noise).unwrap_or(0);
    fits.swap(0, first);
    shares.swap(0, first);
    let mut fit = stack::mean(fits, &shares, &job.domain)?;
    fit.bounds.optimism = mix.optimism;
    Ok(Fit { class: Class::Mix(mix), noise: job.noise(noise), ..fit })
}

/// The mean of a member given some of a job's samples. A random effect of each group is fitted, and then left out.
pub fn mean(job: &Job, member: &MixMember, samples: &Samples) -> Result<KernelSum> {
    let shared = member.covariance.clone().normalised().of_groups();
    let Some(grouped) = samples.with_groups().filter(|_| shared > 0.0) else {
        return Ok(Dense::new(&process(job, member, false), &Pooled::new(samples))?.sum());
    };
    let trend = if member.trend == Trend::Linear { Trend::Constant } else { member.trend };
    let mut sum =
        Dense::new(&process(job, &MixMember { trend, ..member.clone() }, true), &Pooled::new(&grouped))?.sum();
    let dimension = samples.sites().dimension();
    sum.kernel = process(job, member, false).kernel;
    sum.centres =
        Sites::from_flat(dimension, sum.centres.iter().flat_map(|site| &site[..dimension]).copied().collect());
    sum.weights = sum.weights.iter().map(|weight| weight * (1.0 - shared)).collect();
    [&mut sum.polynomial.origin, &mut sum.polynomial.slopes].into_iter().for_each(|list| list.truncate(dimension));
    Ok(sum)
}

/// The errors of a mix's processes on the rows that each of some folds leaves out.
pub fn errors_on(job: &Job, mix: &Mix, folds: &Folds) -> Result<Vec<f64>> {
    let errors = folds.map(job.monitor, |Fold { train, test }| {
        let (train, test) = (job.samples.part(train.clone()), job.samples.part(test.clone()));
        let mut errors = test.values().to_vec();
        for (member, share) in mix.members.iter().zip(mix.shares()) {
            add_scaled(&mut errors, -share, &mean(job, member, &train)?.values(test.sites()));
        }
        Ok(errors)
    });
    Ok(errors?.concat())
}

/// A process as a member, to four digits, which lose nothing and make a spec that can be read. A period keeps them all.
pub fn rounded(process: &Process) -> MixMember {
    let (mut member, round) = (process.member(), |x: &mut f64| *x = Digits::near(*x).value());
    [&mut member.amplitude, &mut member.noise].into_iter().chain(&mut member.covariance.warps).for_each(round);
    for component in &mut member.covariance.components {
        let own = match &mut component.form {
            Form::Radial { shears: list } | Form::Product { parts: list } => &mut list[..],
            Form::Cycle { radius, .. } => std::slice::from_mut(radius),
            Form::Group => &mut [],
        };
        own.iter_mut().chain(&mut component.lengths).chain([&mut component.share]).for_each(round);
    }
    member
}
