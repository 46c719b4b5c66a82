//! Fits a kernel class to more sites than one dense system should hold.

use std::borrow::Cow;

use optrec_core::function::Function;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::norms::spread;
use optrec_core::spec::{Class, Matern, Mix, Radius, Smoothness, Space};
use optrec_core::{Error, Result};
use optrec_gp::MOST_SITES;
use optrec_gp::local::Survey;
use optrec_gp::local::vecchia::norm_estimate;
use optrec_gp::process::Process;
use optrec_gp::tune::candidates::Contest;
use optrec_gp::tune::{Family, NoiseRule, Tuned, multiscale};
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::kernel::large::NearBall;
use optrec_prove::kernel::large::least::prove;
use optrec_prove::prover::LeastNorm;

use super::Planner;
use super::mix::rounded;
use crate::learn::{Job, resolve};
use crate::model::{Bounds, Deviation, Fitted};
use crate::validate::regress::{regress, smooth};

/// The most sites on a line, in two or three dimensions, and in more. Each takes up to about 10 GB.
const LIMITS: [usize; 3] = [50_000_000, 20_000_000, 2_000_000];

/// Whether so many sites are past those for which one dense system is the better method.
pub fn suits(job: &Job, count: usize) -> bool {
    let is_proved = job.settings.radius.is_some();
    let is_gaussian = matches!(job.class, Class::Matern(Matern { nu: Some(Smoothness::Infinite), .. }));
    let most = match &job.evidence {
        _ if job.penalty().is_some() => return false,
        // Near rows hide the others least under these, so bounds from all the rows are worth their cost for longer.
        Some(evidence) if is_proved && evidence.is_exact() && is_gaussian => MOST_SITES,
        Some(evidence) if is_proved && evidence.law != Law::Each => 10_000,
        _ if job.samples.sites().dimension() > 3 => 10_000,
        _ => 5000,
    };
    count > most
}

impl Planner<'_> {
    pub fn large(&self) -> Result<Fitted> {
        let (job, sites) = (self.job, &self.data.sites);
        let limit = LIMITS[(sites.dimension() / 2).min(2)];
        if sites.len() > limit {
            return Err(Error::TooLarge {
                what: "sites",
                count: sites.len(),
                limit,
                remedy: "fit them region by region",
            });
        }
        job.monitor.report("sorting the sites", 0, None)?;
        let spreads = || {
            (0..sites.dimension()).map(|axis| spread(sites.axis(axis).step_by(sites.len().div_ceil(5000)))).collect()
        };
        let lengths = self.families(NoiseRule::Exact).swap_remove(0).lengths.unwrap_or_else(spreads);
        let rates = lengths.iter().map(|&length| if length > 0.0 { length.max(1e-140).recip() } else { 1.0 }).collect();
        let mut survey = Survey::new(Cow::Borrowed(&self.data), rates);
        if let (Some(radius), Some(evidence)) = (job.settings.radius, &job.evidence) {
            return self.proved_on(&mut survey, radius, evidence);
        }
        if let Class::Mix(mix) = self.class {
            return self.mixed_on(&mut survey, mix.clone());
        }
        let tuned = self.tune_on(&mut survey)?;
        if self.is_open() {
            let blocks = multiscale::trial_blocks(&tuned, &survey, job.settings.seed);
            if let Some(better) = Contest::new(&tuned, &self.data, &blocks, job.monitor).for_tiles()? {
                return self.mixed_on(&mut survey, Mix::of(vec![rounded(&better)]));
            }
        }
        let (predictor, near, calibration) =
            regress(Process::of(&tuned), &survey, job.samples, job.settings, job.monitor)?;
        Ok(Fitted {
            class: tuned.kernel.class(),
            noise: job.noise(tuned.noise()),
            space: Space::Kernel,
            least_norm: None,
            solve: None,
            predictor,
            bounds: Bounds::Calibrated { deviation: Deviation::Near(near), calibration },
        })
    }

    /// The default chooses one member here. Of more, the first alone gives the bounds.
    fn mixed_on(&self, survey: &mut Survey, mix: Mix) -> Result<Fitted> {
        let (job, mut parts, mut bounds) = (self.job, Vec::new(), None);
        for (member, share) in mix.members.iter().zip(mix.shares()) {
            let process = self.process(member, false);
            survey.follow(process.kernel.rates());
            let (predictor, near, calibration) = regress(process, survey, job.samples, job.settings, job.monitor)?;
            parts.push(match predictor {
                Function::Kernel(sum) => Function::Kernel(sum.times(share)),
                Function::Tiled(tiled) if share != 1.0 => Function::Tiled(tiled.times(share).into()),
                predictor => predictor,
            });
            bounds.get_or_insert(Bounds::Calibrated { deviation: Deviation::Near(near), calibration });
        }
        Ok(self.fitted(mix, parts, bounds.ok_or(Error::Numerical("the mix has no process"))?))
    }

    fn tune_on(&self, survey: &mut Survey) -> Result<Tuned> {
        self.tune_by(|families| multiscale::tune(families, survey, self.job.settings.seed, self.job.monitor))
    }

    fn proved_on(&self, survey: &mut Survey, radius: Radius, evidence: &Evidence) -> Result<Fitted> {
        let Job { settings, monitor, .. } = *self.job;
        let (kernel, ridge) = match &self.families(NoiseRule::Exact)[..] {
            [Family { profile, lengths: Some(lengths), trend, .. }] if evidence.is_exact() => {
                (Kernel::new(*profile, lengths.clone(), *trend), 0.0)
            }
            _ => self.tune_on(survey).map(|tuned| (tuned.kernel, tuned.ridge))?,
        };
        let proof = prove(&kernel, evidence, radius, ridge, monitor)?;
        let (least, upper) = proof.least.unzip();
        let least_norm = LeastNorm { lower: proof.lower, upper };
        if let Radius::Number(_) = radius {
            resolve(radius, least_norm, proof.needed)?;
        }
        let predictor = match least {
            Some(sum) => Function::Kernel(sum),
            None => smooth(survey, &kernel, ridge, settings.seed, monitor)?,
        };
        let radius = match (radius, upper) {
            (Radius::Number(radius), _) => radius,
            (Radius::Multiple(multiple), Some(upper)) => multiple * upper,
            (Radius::Multiple(multiple), None) => {
                let sites = &self.data.sites;
                let values = if evidence.is_exact() { self.data.means() } else { predictor.values(sites) };
                multiple
                    * (norm_estimate(&kernel, ridge, sites, &values, monitor)? / kernel.norm_factor()).max(proof.lower)
            }
        };
        let ball =
            NearBall { credit: proof.credit, ..NearBall::new(&kernel, evidence, radius, settings.level, monitor)? };
        Ok(Fitted {
            class: kernel.class(),
            noise: settings.noise.clone(),
            space: Space::Kernel,
            least_norm: Some(least_norm),
            solve: None,
            predictor,
            bounds: Bounds::Proved { radius, ball: Ball::Near(ball) },
        })
    }
}
