//! Fits a ball of a kernel's native space, and prepares the proof of its bounds.

use optrec_core::function::Function;
use optrec_core::kernel::Kernel;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::spec::{Radius, Space};
use optrec_core::{Error, Monitor, Result};
use optrec_gp::local::vecchia::norm_estimate;
use optrec_gp::tune::{Family, NoiseRule};
use optrec_gp::{Posterior, Process};
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::kernel::least::{Least, misfits, penalised, ridge_fit, sized};
use optrec_prove::kernel::local::least::{noise_over, prove};
use optrec_prove::kernel::local::{LocalBall, Weighted};
use optrec_prove::kernel::prover::{FEW_ACTIVE_SET_SITES, KernelBall};
use optrec_prove::prover::LeastNorm;

use super::kriging::local_posterior;
use super::tuning::{families, tune};
use crate::learn::job::{Job, resolve};
use crate::model::{Bounds, Fitted};

/// The factors by which lengths are shortened in turn. Each step costs a factorisation, so they grow.
const SHORTENINGS: [f64; 8] = [0.85, 0.8, 0.7, 0.6, 0.5, 0.25, 0.1, 0.01];

/// By one dense system.
pub fn dense(job: &Job, radius: Radius, evidence: &Evidence) -> Result<Fitted> {
    let is_bounded = !evidence.is_exact() && evidence.law != Law::Gaussian;
    let (kernel, likely_ridge) = match &families(job, &job.class, NoiseRule::Exact)[..] {
        // The kernel is known. Under bounded noise the likeliest ridge improves the fit, but no proof needs it.
        [Family { profile, lengths: Some(lengths), trend, .. }] => {
            let ridge = match is_bounded.then(|| tune(job)) {
                Some(Err(Error::Numerical(_))) | None => None,
                Some(tuned) => Some(tuned?.process.ridge),
            };
            (Kernel::new(*profile, lengths.clone(), *trend), ridge)
        }
        _ => tune(job).map(|tuned| (tuned.process.kernel, Some(tuned.process.ridge)))?,
    };
    let guess = |kernel: &Kernel, evidence: &Evidence| match (likely_ridge, radius) {
        (Some(ridge), _) => ridge,
        (None, Radius::Number(radius)) => noise_over(kernel, evidence, radius),
        (None, Radius::Multiple(_)) => 1.0,
    };
    let least = least_norm_fit(job, kernel, evidence, guess)?;
    let kernel = least.sum.kernel.clone();
    let evidence = &sized(&kernel, evidence);
    let (bounded, guess) = (evidence.bounded(0.95), guess(&kernel, evidence));
    let least_norm = least.norm(&bounded);
    let radius = resolve(radius, least_norm, least.lower_bound(&evidence.widely_bounded()))?;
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
        _ => (likely_within(job, &least, evidence, guess, radius * kernel.norm_factor())?, None),
    };
    let needs_aggregate =
        evidence.law == Law::Each && is_bounded && evidence.len() > FEW_ACTIVE_SET_SITES && evidence.sites.are_points();
    Ok(Fitted {
        class: kernel.class(),
        noise: job.settings.noise.clone(),
        space: Space::Kernel,
        least_norm: Some(least_norm),
        solve,
        predictor: Function::Kernel(sum.pruned()),
        bounds: Bounds::Proved {
            radius,
            ball: Ball::Kernel(KernelBall { kernel, ridge, aggregate: needs_aggregate.then_some(least.proof) }),
        },
    })
}

/// The fit of least norm within the noise. `guess` gives a ridge near its own.
///
/// The likeliest kernel for smooth data is so flat that floating point may not resolve a function through them. The
/// keys that the class leaves open are then made rougher until it does.
fn least_norm_fit(
    job: &Job,
    mut kernel: Kernel,
    evidence: &Evidence,
    guess: impl Fn(&Kernel, &Evidence) -> f64,
) -> Result<Least> {
    let (mut families, mut shortenings) = (families(job, &job.class, NoiseRule::Exact), SHORTENINGS.iter());
    families.truncate(families.iter().position(|family| family.profile == kernel.profile).unwrap_or(0) + 1);
    let has_open_lengths = families.pop().is_some_and(|own| own.lengths.is_none());
    loop {
        let sized = sized(&kernel, evidence);
        let least = Least::new(&kernel, &sized.bounded(0.95), guess(&kernel, &sized), job.monitor)?;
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
fn likely_within(job: &Job, least: &Least, evidence: &Evidence, ridge: f64, radius: f64) -> Result<KernelSum> {
    let mut likely = ridge_fit(&least.sum.kernel, evidence, ridge)?;
    let errors = misfits(evidence, &likely);
    if evidence.outside(&errors) > 0.0 {
        let mended = Least::new(&likely.kernel, &evidence.with_values(errors), ridge, job.monitor)?;
        if !mended.fits {
            return Ok(least.sum.clone());
        }
        likely = likely.plus(1.0, &mended.sum);
    }
    Ok(least.sum.toward(&likely, radius))
}

/// By the rows around each query.
pub fn local(job: &Job, radius: Radius, evidence: &Evidence) -> Result<Fitted> {
    let Job { settings, monitor, .. } = *job;
    let (kernel, ridge) = match &families(job, &job.class, NoiseRule::Exact)[..] {
        [Family { profile, lengths: Some(lengths), trend, .. }] if evidence.is_exact() => {
            (Kernel::new(*profile, lengths.clone(), *trend), 0.0)
        }
        _ => tune(job).map(|tuned| (tuned.process.kernel, tuned.process.ridge))?,
    };
    let proof = prove(&kernel, evidence, radius, ridge, monitor)?;
    let (least, upper) = proof.least.unzip();
    let least_norm = LeastNorm { lower: proof.lower, upper };
    if let Radius::Number(_) = radius {
        resolve(radius, least_norm, proof.needed)?;
    }
    let predictor = match least {
        Some(sum) => Function::Kernel(sum),
        None => local_posterior(job, &Process::unit(kernel.clone(), ridge)).mean(settings.seed, monitor)?,
    };
    let radius = match (radius, upper) {
        (Radius::Multiple(multiple), None) => {
            let sites = &job.pooled().sites;
            let values = if evidence.is_exact() { job.pooled().means.to_vec() } else { predictor.values(sites) };
            multiple * (norm_estimate(&kernel, ridge, sites, &values, monitor)? / kernel.norm_factor()).max(proof.lower)
        }
        _ => resolve(radius, least_norm, proof.needed)?,
    };
    let bounds = near_ball(&kernel, proof.aggregate, evidence, radius, settings.level, monitor)?;
    Ok(Fitted {
        class: kernel.class(),
        noise: settings.noise.clone(),
        space: Space::Kernel,
        least_norm: Some(least_norm),
        solve: None,
        predictor,
        bounds,
    })
}

/// Bounds from the rows around each query, and from the weights that nearly prove the least norm.
pub fn near_ball(
    kernel: &Kernel,
    aggregate: Weighted,
    evidence: &Evidence,
    radius: f64,
    level: f64,
    monitor: Monitor,
) -> Result<Bounds> {
    let ball = LocalBall { aggregate, ..LocalBall::new(kernel, evidence, radius, level, monitor)? };
    Ok(Bounds::Proved { radius, ball: Ball::Local(ball) })
}
