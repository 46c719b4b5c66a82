//! Fits a weighted mean of processes. `choice` picks one for the default.

use optrec_core::Result;
use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::function::formula::Formula;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::simd::dot;
use optrec_core::spec::{Class, Form, Kriging, Mix, Space, Trend};
use optrec_core::text::Digits;
use optrec_gp::dense::System;
use optrec_gp::pooled::Pooled;
use optrec_gp::process::{LeftOut, Process, Regression, regress};
use optrec_gp::tune::Tuned;

use super::Planner;
pub use super::choice::LATER_BLOCKS;
use crate::model::{Bounds, Deviation, Fitted};
use crate::validate::calibration::Calibration;
use crate::validate::gaps;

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

impl Planner<'_> {
    pub fn process(&self, member: &Kriging, has_groups: bool) -> Process {
        Process::of_member(member, &self.data.sites, &self.job.settings.noise, has_groups)
    }

    pub fn regress(&self, member: &Kriging) -> Result<Regression> {
        let job = self.job;
        regress(self.process(member, false), None, &self.data, job.samples, job.settings.seed, job.monitor)
    }

    /// The fit of a member to some samples. An offset that the rows of a group share is fitted, and then left out.
    pub fn solve(&self, member: &Kriging, samples: &Samples) -> Result<KernelSum> {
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
        let shares = mix.shares();
        let mut left_out = mean_rows(&Vec::from_iter(fits.iter().map(|fit| &fit.left_out[..])), &shares);
        left_out.iter_mut().for_each(|row| row.deviation /= mix.optimism);
        let mut calibration = Calibration::new(&left_out, job.settings.level, fits[0].freedom);
        calibration.rmse = calibration.rmse.map(|rmse| rmse * mix.optimism);
        let deviation =
            Deviation::Process(gaps::stretched(&fits[0], calibration.factor, &self.data, job.samples, job.settings)?);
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
            noise: self.job.noise(dot(&mix.shares(), &Vec::from_iter(mix.members.iter().map(noise)))),
            class: Class::Mix(mix),
            space: Space::Kernel,
            least_norm: None,
            solve: None,
            predictor: if parts.len() == 1 { parts.remove(0) } else { Formula::Sum(parts).on(&self.job.domain) },
            bounds,
        }
    }
}

/// The rows left out of a weighted mean, with the deviations of its first member. A linear trend cannot do without some
/// rows, and the first member's own errors then stand for those of the mean.
pub fn mean_rows(members: &[&[LeftOut]], shares: &[f64]) -> Vec<LeftOut> {
    let mut rows = members[0].to_vec();
    for (place, row) in rows.iter_mut().enumerate().filter(|_| members.iter().all(|own| own.len() == members[0].len()))
    {
        row.error = members.iter().zip(shares).map(|(own, share)| share * own[place].error).sum();
    }
    rows
}
