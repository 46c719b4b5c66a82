//! Fits a Hölder class by the function midway between two envelopes.

use std::cell::LazyCell;

use optrec_core::Result;
use optrec_core::function::Function;
use optrec_core::function::envelope::Envelope;
use optrec_core::numeric::search::minimise;
use optrec_core::numeric::{parallel, rounding};
use optrec_core::spec::Space;
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::lipschitz::LipschitzBall;
use optrec_prove::lipschitz::least::least_norm;
use optrec_prove::lipschitz::regression::Regression;
use optrec_prove::penalty::{Dual, Penalty, Solve};
use optrec_prove::prover::LeastNorm;
use optrec_prove::verify::Miss;

use super::{Job, resolve};
use crate::model::{Bounds, Fitted};
use crate::validate::folds;
use crate::validate::folds::Fold;

pub fn fit(job: &Job, ball: &LipschitzBall) -> Result<Fitted> {
    let (rows, least) = (LazyCell::new(|| Evidence::rows(job.samples)), least(job, ball)?);
    let penalised = job.penalty().map(|penalty| penalised(job, &rows, ball.exponent, penalty)).transpose()?;
    let (solve, stated) = penalised.map(|(envelope, solve)| (solve, envelope)).unzip();
    let finish = |envelope: Envelope, bounds: Bounds, noise: f64| Fitted {
        class: job.class.clone(),
        noise: job.noise(noise),
        space: Space::Envelope,
        least_norm: least.map(|(least, _)| least),
        solve,
        predictor: Function::Envelope(envelope),
        bounds,
    };
    if let (Some(radius), Some(evidence), Some((least, needed))) = (job.settings.radius, &job.evidence, least) {
        let radius = resolve(radius, least, needed)?;
        let envelope = match stated {
            Some(envelope) => envelope,
            None if evidence.law == Law::Each => ball.midway(evidence, radius),
            None => ball.capped(regress(job, evidence, ball.exponent, radius)?),
        };
        return Ok(finish(envelope, Bounds::Proved { radius, ball: Ball::Lipschitz(ball.clone()) }, 0.0));
    }
    if let (None, Some(evidence)) = (&stated, job.evidence.as_ref().filter(|evidence| evidence.is_exact())) {
        let through = |data: &Evidence| {
            least_norm(data, data, ball.exponent, job.monitor).map(|(_, least)| {
                Envelope::new(
                    data.sites.clone(),
                    [data.values.clone(), data.values.clone()],
                    least * (1.0 + 1e-12),
                    ball.exponent,
                )
            })
        };
        let folds = folds::folds(evidence, job.settings.seed);
        let errors = parallel::map(&folds, |fold| Ok(fold.errors(&Function::Envelope(through(&fold.kept)?))));
        let (bounds, _) = folds::calibrate(&folds, &errors.into_iter().collect::<Result<Vec<_>>>()?, true, job);
        return Ok(finish(through(evidence)?, bounds, 0.0));
    }

    let rows = &*rows;
    let folds = folds::folds(rows, job.settings.seed);
    let mut regressions = Vec::from_iter(folds.iter().map(|fold| Regression::new(&fold.kept, ball.exponent)));
    let mut cost = |logarithm: f64| {
        let errors = parallel::map(folds.iter().zip(&mut regressions), |(fold, regression): (&Fold, _)| {
            regression.solve(logarithm.exp(), 1e4 * rows.tolerance(), job.monitor)?;
            Ok(fold.errors(&Function::Envelope(regression.function())))
        });
        let errors = errors.into_iter().collect::<Result<Vec<_>>>()?;
        Ok((folds::size_of(&folds, &errors), errors))
    };
    let (constant, errors) = match &stated {
        Some(envelope) => (envelope.constant, cost(envelope.constant.ln())?.1),
        None => {
            let gentle = Regression::new(rows, ball.exponent).gentle_constant();
            let (chosen, errors) = folds::walk((gentle / 2.0).ln(), 0.5, 24, &mut cost)?;
            // A smaller constant than the least would contradict the stated noise.
            match least.map(|(least, _)| least.lower).filter(|least| least.ln() > chosen) {
                Some(least) => (least, cost(least.ln())?.1),
                None => (chosen.exp(), errors),
            }
        }
    };
    let (bounds, noise) = folds::calibrate(&folds, &errors, false, job);
    Ok(finish(stated.map_or_else(|| regress(job, rows, ball.exponent, constant), Ok)?, bounds, noise))
}

/// The least norm if the noise is stated, and a norm that the data need beyond doubt.
pub fn least(job: &Job, ball: &LipschitzBall) -> Result<Option<(LeastNorm, f64)>> {
    let Some(evidence) = &job.evidence else { return Ok(None) };
    let (least, needed) = least_norm(&evidence.bounded(0.95), &evidence.beyond_doubt(), ball.exponent, job.monitor)?;
    if !ball.is_capped {
        return Ok(Some((least, needed)));
    }
    let sure = (0..evidence.len()).filter(|_| evidence.law == Law::Each).map(|row| evidence.range(row));
    let size = sure.fold(0.0, |size, range| range.low.max(-range.high).max(size));
    let enough = if evidence.law == Law::Each { size } else { evidence.largest[0] };
    Ok(Some((
        LeastNorm { lower: least.lower.max(size), upper: least.upper.map(|upper| upper.max(enough)) },
        needed.max(size),
    )))
}

fn regress(job: &Job, data: &Evidence, exponent: f64, constant: f64) -> Result<Envelope> {
    let mut regression = Regression::new(data, exponent);
    regression.solve(constant, data.tolerance() / 100.0, job.monitor)?;
    Ok(regression.function())
}

/// The loss is convex in the constant, once the values are the nearest that have it.
fn penalised(job: &Job, rows: &Evidence, exponent: f64, penalty: Penalty) -> Result<(Envelope, Solve)> {
    let (mut regression, mut outcome) = (Regression::new(rows, exponent), Ok(()));
    let gentle = regression.gentle_constant().ln();
    let mut misfit = |constant: f64| {
        outcome = outcome.clone().and_then(|()| regression.solve(constant, rows.tolerance(), job.monitor));
        let function = regression.function();
        (
            rows.misfit(&rows.errors_of(&Function::Envelope(function.clone()).values(&rows.sites))),
            function,
            regression.dual(),
        )
    };
    // With no penalty every steep enough constant is as good, so a faint one picks the least of those.
    let faint = Penalty { mu: 1e-8 * rows.centre_and_unit(true).1 / gentle.exp(), alpha: 1.0, beta: 1.0 };
    let sought = if penalty.mu == 0.0 { faint } else { penalty };
    // The scan runs from steep to flat, so that each solve starts from the flows of an easier one.
    let constant =
        (-minimise(|x| sought.at(misfit((-x).exp()).0, (-x).exp()), [-gentle - 20.0, 20.0 - gentle], 2.0, 1e-6)).exp();
    let (_, _, (weights, Miss { norm, .. })) = misfit(constant * (1.0 - 1e-5));
    let (least, function, _) = misfit(constant);
    let dual = Dual {
        value: rounding::dot(&weights, &rows.values).low,
        per_misfit: rows.dual_misfit(&weights),
        per_norm: norm,
    };
    outcome.map(|()| (function, Solve::new(Some(penalty), least, constant, penalty.floor(dual))))
}
