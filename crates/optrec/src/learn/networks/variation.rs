//! Fits the variation class.
//!
//! Exact data take the network of least norm through them. Noisy data take the penalty that predicts rows left out
//! best; if that fit breaks a stated bound on the noise or the norm, they take the least norm within the noise.

use optrec_core::function::Function;
use optrec_core::spec::{Class, Network, Radius, Space, Terms};
use optrec_core::{Error, Result};
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::lipschitz::least::Least;
use optrec_prove::penalty::Solve;
use optrec_prove::prover::LeastNorm;
use optrec_prove::variation::{Scale, Trained, VariationBall, least};

use super::fitter::{Fitter, MOST_TOGETHER};
use crate::learn::job::{Job, resolve};
use crate::learn::learner::{Fit, Learner};
use crate::model::{Bounds, Fitted};
use crate::validate::Errors;

/// With no radius the least norm is only reported, and is worth its solve up to this many rows.
const MOST_REPORTED: usize = 1000;
/// Fits that must meet every row are slow, so calibration takes only enough folds to leave out this many rows.
const ENOUGH_LEFT_OUT: usize = 200;

pub struct Variation;

impl Learner for Variation {
    fn fit(&self, job: &Job) -> Result<Fit> {
        let rows = Evidence::rows(job.samples);
        estimated(&Fitter::new(job, Scale::standardised(&rows)), &rows)
    }

    fn prove(&self, job: &Job) -> Result<Fitted> {
        let (rows, (radius, evidence)) = (Evidence::rows(job.samples), job.premises()?);
        proved(&Fitter::new(job, Scale::isotropic(&rows)), &rows, evidence, radius)
    }
}

/// The fit of least norm within the noise, with bounds on that norm in the table's units.
fn least_norm(fitter: &Fitter, evidence: &Evidence) -> Result<(Trained, Least)> {
    let bounded = evidence.bounded(0.95);
    let flattest = fitter.flattest(&bounded)?;
    let norm = fitter.scale.network(&flattest.neurons).variation_norm();
    let [lower, needed] = least::lower_bounds([&bounded, &evidence.widely_bounded()], &flattest.weights, norm);
    let upper = fitter.fits(&bounded, &flattest.neurons).then_some(norm.max(lower));
    Ok((flattest, Least { norm: LeastNorm { lower, upper }, needed }))
}

fn proved(fitter: &Fitter, rows: &Evidence, evidence: &Evidence, radius: Radius) -> Result<Fitted> {
    let job = fitter.job;
    if evidence.law != Law::Each {
        let remedy = "the class variation proves bounds for no more with this kind of noise, so leave the radius out";
        Error::check_limit("rows", evidence.len(), MOST_TOGETHER, remedy)?;
    }
    let (flattest, Least { norm: least, needed }) = least_norm(fitter, evidence)?;
    let radius = resolve(radius, least, needed)?;
    let (network, level) = (fitter.scale.network(&flattest.neurons), job.settings.level);
    let ball = Ball::Variation(VariationBall::new(network, evidence, radius, level, &job.domain, job.monitor)?);
    let is_admissible = |fit: &Trained| {
        evidence.law == Law::Gaussian || (fitter.fits(evidence, &fit.neurons) && fitter.norm(fit) <= radius)
    };
    let likely = match job.penalty() {
        Some(penalty) => Some(fitter.stated(rows, penalty)?),
        None if evidence.is_exact() => None,
        None => Some(fitter.chosen(rows, &fitter.choose(rows, &job.refits(rows).folds)?)?).filter(is_admissible),
    };
    let fit = likely.map_or_else(|| fitter.narrowed(&evidence.bounded(0.95), flattest), Ok)?;
    Ok(fitted(fitter, rows, &fit, Some(least), 0.0, Bounds::Proved { radius, ball }))
}

fn estimated(fitter: &Fitter, rows: &Evidence) -> Result<Fit> {
    let (job, evidence) = (fitter.job, fitter.job.evidence.as_ref());
    let is_reported = |data: &&Evidence| data.len() <= MOST_REPORTED || (data.is_exact() && job.penalty().is_none());
    // The least norm is in the table's units, and gets a solve of its own where that can be exact.
    let isotropic = (least::is_exact(&rows.sites) && !fitter.scale.is_isotropic())
        .then(|| Fitter::new(job, Scale::isotropic(rows)));
    let found = evidence.filter(is_reported).map(|evidence| least_norm(isotropic.as_ref().unwrap_or(fitter), evidence));
    let (flattest, least) = found.transpose()?.map(|(flattest, least)| (flattest, least.norm)).unzip();
    let on_folds = |data: &Evidence, is_exact: bool, solve: &(dyn Fn(&Evidence) -> Result<Trained> + Sync)| {
        let mut refits = job.refits(data);
        if let Some(first) = refits.folds.0.first().filter(|_| job.penalty().is_none()) {
            refits.folds.0.truncate(ENOUGH_LEFT_OUT.div_ceil(first.test.len()));
        }
        let residuals = refits.residuals(|train| Ok(fitter.function(&solve(train)?.neurons)));
        residuals.map(|residuals| refits.errors(&residuals, is_exact, job.samples))
    };
    let finish = |fit: &Trained, errors: Errors| fitted(fitter, rows, fit, least, errors.deviation.noise(), errors);
    let within = |bounded: &Evidence| -> Result<Fit> {
        let flattest = flattest.filter(|_| isotropic.is_none()).map_or_else(|| fitter.flattest(bounded), Ok)?;
        let fit = fitter.narrowed(bounded, flattest)?;
        let errors = on_folds(bounded, bounded.is_exact() && fitter.fits(bounded, &fit.neurons), &|train| {
            let mut train = train.clone();
            if let Law::Together(length) = &mut train.law {
                *length *= (train.values.len() as f64 / bounded.len() as f64).sqrt();
            }
            fitter.narrowed(&train, fitter.flattest(&train)?)
        });
        Ok(finish(&fit, errors?))
    };
    if let Some(penalty) = job.penalty() {
        let errors = on_folds(rows, false, &|train| fitter.stated(train, penalty))?;
        return Ok(finish(&fitter.stated(rows, penalty)?, errors));
    }
    if let Some(exact) = evidence.filter(|evidence| evidence.is_exact()) {
        return within(exact);
    }
    let refits = job.refits(rows);
    let choice = fitter.choose(rows, &refits.folds)?;
    let errors =
        refits.errors(&refits.residuals_of(choice.parts.iter().map(|part| fitter.function(part))), false, job.samples);
    match (fitter.chosen(rows, &choice)?, evidence) {
        (fit, Some(bounded)) if bounded.law != Law::Gaussian && !fitter.fits(bounded, &fit.neurons) => within(bounded),
        // A norm in a learned metric is not reported, since nobody could state or check it.
        (fit, _) => {
            let fitted = finish(&fit, errors);
            Ok(Fitted { solve: fitted.solve.filter(|_| !fitter.learns_metric()), ..fitted })
        }
    }
}

fn fitted<B>(
    fitter: &Fitter,
    rows: &Evidence,
    fit: &Trained,
    least: Option<LeastNorm>,
    noise: f64,
    bounds: B,
) -> Fitted<B> {
    let (Fitter { job, scale, .. }, network) = (fitter, fitter.scale.network(&fit.neurons));
    let floor = match (fit.penalty, &job.evidence) {
        (Some(penalty), _) if fit.weights.len() == rows.len() => penalty.floor(least::dual(scale, rows, &fit.weights)),
        (None, Some(_)) if scale.is_isotropic() => least.map_or(0.0, |least| least.lower),
        (None, Some(evidence)) => least::floor(scale, &evidence.bounded(0.95), &fit.weights),
        _ => 0.0,
    };
    Fitted {
        class: Class::Variation,
        noise: job.noise(noise),
        space: Space::Network(Network { terms: Terms::Relu, width: Some(network.outer.len().max(1)) }),
        least_norm: least,
        solve: Some(Solve::new(fit.penalty, rows.misfit(&scale.errors(rows, &fit.neurons)), fitter.norm(fit), floor)),
        predictor: Function::Network(network),
        bounds,
    }
}
