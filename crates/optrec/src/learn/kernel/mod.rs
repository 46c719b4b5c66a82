//! Fits a kernel class: estimates what is not stated, then proves bounds if there is a radius and calibrates them if not.

pub mod choice;
mod exact;
mod large;
mod mix;

use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::spec::{Class, Level, Matern, Noise, Radius, Smoothness, Space, Trend};
use optrec_core::{Error, Result};
use optrec_gp::pooled::Pooled;
use optrec_gp::process::{Process, regress};
use optrec_gp::tune::{Family, NoiseRule, Tuned, tune, tune_on_blocks};
use optrec_gp::{FEW_SITES, MOST_SITES};
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::kernel::least::{Least, misfits, penalised, ridge_fit, sized};
use optrec_prove::kernel::prover::{FEW_TUBE_SITES, KernelBall};

use super::{Job, resolve};
use crate::model::{Bounds, Deviation, Fitted};
use crate::validate::calibration::Calibration;
use crate::validate::gaps;
pub use mix::kriging_of;

/// The factors by which lengths are shortened in turn. Each step costs a factorisation, so they grow.
const SHORTENINGS: [f64; 8] = [0.85, 0.8, 0.7, 0.6, 0.5, 0.25, 0.1, 0.01];

pub fn fit(job: &Job) -> Result<Fitted> {
    let mut fitted = by_size(job)?;
    if let (Bounds::Calibrated { calibration, .. }, Some(evidence), None) =
        (&mut fitted.bounds, job.evidence.as_ref().filter(|evidence| evidence.is_exact()), job.penalty())
    {
        calibration.slack = exact::largest_miss(&fitted.predictor, evidence);
    }
    Ok(fitted)
}

fn by_size(job: &Job) -> Result<Fitted> {
    let planner = Planner { job, class: &job.class, data: Pooled::new(job.samples) };
    if let Class::Mix(mix) = &job.class
        && !(job.samples.sites().are_points() && job.settings.shape.is_free() || mix.plain().is_some())
    {
        refuse!(
            "under a shape, or with means or slopes, a mix is one process with one radial kernel, and no warp or shear"
        );
    }
    let count = match &job.evidence {
        _ if job.penalty().is_some() => job.samples.len(),
        Some(evidence) if job.settings.radius.is_some() => evidence.len(),
        _ => planner.data.len(),
    };
    if job.samples.sites().are_points() && large::suits(job, count) {
        return planner.large();
    }
    if count > MOST_SITES {
        let remedy = if job.samples.sites().are_points() {
            "leave the loss to be chosen"
        } else {
            "fit a part of them, or only values"
        };
        return Err(Error::TooLarge { what: "sites", count, limit: MOST_SITES, remedy });
    }
    match (job.settings.radius, &job.evidence) {
        (Some(radius), Some(evidence)) => planner.proved(radius, evidence),
        _ if let Class::Mix(mix) = &job.class => planner.mixed(mix.clone(), Vec::new()),
        _ => planner.calibrated(),
    }
}

/// The likeliest process for some of a job's data: of this class if it is a kernel's, and else of any.
pub fn likeliest(job: &Job, class: &Class, data: Pooled) -> Result<Tuned> {
    let class = if let Class::Matern(_) | Class::ThinPlate = class { class } else { &Class::Auto };
    Planner { job, class, data }.tune()
}

/// The ridge at which the noise weighs as much as the radius.
fn noise_over(kernel: &Kernel, evidence: &Evidence, radius: f64) -> f64 {
    (evidence.typical_level() / (radius * kernel.norm_factor())).powi(2).min(1e12)
}

struct Planner<'a> {
    job: &'a Job<'a>,
    class: &'a Class,
    data: Pooled,
}

impl Planner<'_> {
    /// The kernels that the class leaves open.
    fn families(&self, noise: NoiseRule) -> Vec<Family> {
        let Matern { nu, lengths, trend } = match self.class {
            Class::Matern(matern) => matern.clone(),
            Class::ThinPlate => {
                let Kernel { profile, lengths, trend, .. } = Kernel::thin_plate(self.job.samples.sites());
                return vec![Family { profile, lengths: Some(lengths), trend, noise }];
            }
            _ => Matern::default(),
        };
        let (open, trend) = (
            Smoothness::ALL.into_iter().filter(|&other| {
                nu.is_none_or(|nu| nu == other) && (other != Smoothness::Half || !self.job.has_slopes())
            }),
            trend.unwrap_or(Trend::Constant),
        );
        open.map(|nu| Family { profile: Profile::Matern(nu), lengths: lengths.clone(), trend, noise }).collect()
    }

    fn tune(&self) -> Result<Tuned> {
        let (seed, monitor) = (self.job.settings.seed, self.job.monitor);
        // A kernel that will have rivals gets no more work than they do.
        self.tune_by(|families| match self.is_open() {
            true => tune_on_blocks(families, &self.data, mix::LATER_BLOCKS, seed, monitor),
            false => tune(families, &self.data, seed, monitor),
        })
    }

    /// What `search` finds among the kernels and noises that the settings leave open.
    fn tune_by(&self, mut search: impl FnMut(&[Family]) -> Result<Tuned>) -> Result<Tuned> {
        let Job { settings, evidence, samples, .. } = self.job;
        let mut under = |rule: NoiseRule| search(&self.families(rule));
        let Some(evidence) = evidence else { return under(NoiseRule::Estimated) };
        let level = match settings.noise.level() {
            Some(Level::Number(level)) => *level,
            _ => self.data.typical_level,
        };
        match evidence.law {
            _ if evidence.is_exact() || samples.limits() > 0 && settings.noise == Noise::None => {
                under(NoiseRule::Exact)
            }
            Law::Gaussian => under(NoiseRule::Known(level)),
            // A bound on the noise may be generous, so it only caps the estimate.
            _ => match under(NoiseRule::Estimated)? {
                tuned if tuned.noise() <= level => Ok(tuned),
                _ => under(NoiseRule::Known(level)),
            },
        }
    }

    fn calibrated(&self) -> Result<Fitted> {
        let (Job { samples, settings, evidence, monitor, .. }, tuned) = (self.job, self.tune()?);
        if let Some(fitted) = self.is_open().then(|| self.chosen(&tuned)).transpose()?.flatten() {
            return Ok(fitted);
        }
        let stated = self
            .job
            .penalty()
            .map(|penalty| penalised(&tuned.kernel, &Evidence::rows(samples), penalty, *monitor))
            .transpose()?;
        let (ridge, solve) = stated.map(|(_, ridge, solve)| (ridge, solve)).unzip();
        let process = Process { ridge: ridge.unwrap_or(tuned.ridge), ..Process::of(&tuned) };
        let mut regression =
            regress(process, Some(&tuned).filter(|_| ridge.is_none()), &self.data, samples, settings.seed, *monitor)?;
        if ridge.is_some() {
            regression.rescale();
        }
        let least_norm = (evidence
            .as_ref()
            .filter(|evidence| settings.class != Class::Auto && evidence.len() <= FEW_SITES))
        .map(|evidence| sized(&tuned.kernel, &evidence.bounded(0.95)))
        .map(|evidence| {
            let is_least =
                evidence.is_exact() && regression.process.ridge == 0.0 && regression.sum.centres == evidence.sites;
            match is_least {
                true => Ok(Least::through(&evidence, regression.sum.clone()).norm(&evidence)),
                false => Least::new(&tuned.kernel, &evidence, tuned.ridge, *monitor).map(|least| least.norm(&evidence)),
            }
        });
        let calibration = Calibration::new(&regression.left_out, settings.level, regression.freedom);
        let process = gaps::stretched(&regression, calibration.factor, &self.data, samples, settings)?;
        Ok(Fitted {
            class: tuned.kernel.class(),
            noise: self.job.noise(tuned.noise()),
            space: Space::Kernel,
            least_norm: least_norm.transpose()?,
            solve,
            predictor: Function::Kernel(regression.sum),
            bounds: Bounds::Calibrated { deviation: Deviation::Process(process), calibration },
        })
    }

    fn proved(&self, radius: Radius, evidence: &Evidence) -> Result<Fitted> {
        let (job, is_bounded) = (self.job, !evidence.is_exact() && evidence.law != Law::Gaussian);
        let (kernel, likely_ridge) = match &self.families(NoiseRule::Exact)[..] {
            // The kernel is known. Under bounded noise the likeliest ridge improves the fit, but no proof needs it.
            [Family { profile, lengths: Some(lengths), trend, .. }] => {
                let ridge = match is_bounded.then(|| self.tune()) {
                    Some(Err(Error::Numerical(_))) | None => None,
                    Some(tuned) => Some(tuned?.ridge),
                };
                (Kernel::new(*profile, lengths.clone(), *trend), ridge)
            }
            _ => self.tune().map(|tuned| (tuned.kernel, Some(tuned.ridge)))?,
        };
        let guess = |kernel: &Kernel, evidence: &Evidence| match (likely_ridge, radius) {
            (Some(ridge), _) => ridge,
            (None, Radius::Number(radius)) => noise_over(kernel, evidence, radius),
            (None, Radius::Multiple(_)) => 1.0,
        };
        let least = self.least_norm_fit(kernel, evidence, guess)?;
        let kernel = least.sum.kernel.clone();
        let evidence = &sized(&kernel, evidence);
        let (bounded, guess) = (evidence.bounded(0.95), guess(&kernel, evidence));
        let least_norm = least.norm(&bounded);
        let radius = resolve(radius, least_norm, least.lower_bound(&evidence.beyond_doubt()))?;
        let ridge = match evidence.law {
            _ if evidence.is_exact() => 0.0,
            // The shortest intervals have their ridges between 1 and about 2 times this.
            Law::Gaussian => 1.3 * noise_over(&kernel, evidence, radius),
            _ => least.ridge.min(evidence.len() as f64 * noise_over(&kernel, evidence, radius)),
        };
        let (sum, solve) = match (job.penalty(), evidence.law) {
            (Some(penalty), _) => penalised(&kernel, &Evidence::rows(job.samples), penalty, job.monitor)
                .map(|(sum, _, solve)| (sum, Some(solve)))?,
            _ if evidence.is_exact() => (least.sum.clone(), None),
            (_, Law::Gaussian) => (ridge_fit(&kernel, evidence, ridge)?, None),
            _ => (self.likely_within(&least, evidence, guess, radius * kernel.norm_factor())?, None),
        };
        let needs_credit =
            evidence.law == Law::Each && is_bounded && evidence.len() > FEW_TUBE_SITES && evidence.sites.are_points();
        Ok(Fitted {
            class: kernel.class(),
            noise: job.settings.noise.clone(),
            space: Space::Kernel,
            least_norm: Some(least_norm),
            solve,
            predictor: Function::Kernel(sum.pruned()),
            bounds: Bounds::Proved {
                radius,
                ball: Ball::Kernel(KernelBall { kernel, ridge, credit: needs_credit.then_some(least.proof) }),
            },
        })
    }

    /// The fit of least norm within the noise. `guess` gives a ridge near its own.
    ///
    /// The likeliest kernel for smooth data is so flat that floating point may not resolve a function through them. The
    /// keys that the class leaves open are then made rougher until it does.
    fn least_norm_fit(
        &self,
        mut kernel: Kernel,
        evidence: &Evidence,
        guess: impl Fn(&Kernel, &Evidence) -> f64,
    ) -> Result<Least> {
        let (mut families, mut shortenings) = (self.families(NoiseRule::Exact), SHORTENINGS.iter());
        families.truncate(families.iter().position(|family| family.profile == kernel.profile).unwrap_or(0) + 1);
        let has_open_lengths = families.pop().is_some_and(|own| own.lengths.is_none());
        loop {
            let sized = sized(&kernel, evidence);
            let least = Least::new(&kernel, &sized.bounded(0.95), guess(&kernel, &sized), self.job.monitor)?;
            if least.fits {
                return Ok(least);
            } else if let Some(factor) = shortenings.next().filter(|_| has_open_lengths) {
                kernel.lengths.iter_mut().for_each(|length| *length = (*length * factor).max(1e-150));
            } else if let Some(rougher) = families.pop() {
                kernel.profile = rougher.profile;
            } else {
                return Ok(least);
            }
        }
    }

    /// A function of the class that fits the data, and so lies between the bounds.
    ///
    /// The one of least norm would do, but it spends all the noise on being flat. So this takes the most likely
    /// function, moves it as little as makes it fit, and then towards the least one as far as the radius requires.
    fn likely_within(&self, least: &Least, evidence: &Evidence, ridge: f64, radius: f64) -> Result<KernelSum> {
        let mut likely = ridge_fit(&least.sum.kernel, evidence, ridge)?;
        let errors = misfits(evidence, &likely);
        if evidence.outside(&errors) > 0.0 {
            let mended = Least::new(&likely.kernel, &evidence.with_values(errors), ridge, self.job.monitor)?;
            if !mended.fits {
                return Ok(least.sum.clone());
            }
            likely = likely.plus(1.0, &mended.sum);
        }
        Ok(least.sum.toward(&likely, radius))
    }
}
