//! Fits a function of a known shape. A Lipschitz ball has methods for that; any other fit is given the shape afterwards.

use optrec_core::data::{Input, Samples};
use optrec_core::function::Function;
use optrec_core::function::envelope::Side;
use optrec_core::function::formula::{Formula, Limited, Outside};
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::random;
use optrec_core::spec::{Class, Contour, Radius, Space};
use optrec_core::{Error, Result};
use optrec_gp::dense::System;
use optrec_gp::pooled::Pooled;
use optrec_gp::tune::Tuned;
use optrec_prove::ball::{Ball, General};
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::prover::LeastNorm;
use optrec_prove::relaxation::OutlineBall;
use optrec_prove::shape::{ConeProver, MOST_COMPARED, Rows, Stencils, Supports, correction, enforce, nearest};

use super::{Job, kernel, relaxation, resolve};
use crate::model::{Bounds, Deviation, Fitted};

/// The most sites of the process that moves a fit.
const MOST_SITES: usize = 2000;
/// A stencil holds if it lacks no more than this share of the size of the data.
const TOLERANCE: f64 = 1e-7;

pub fn fit(job: &Job, contour: Contour) -> Result<Fitted> {
    let (samples, each) = (job.samples, job.evidence.as_ref().filter(|evidence| evidence.law == Law::Each));
    let inside = Vec::from_iter((0..samples.len()).filter(|&row| job.shape_holds_on(&samples.sites().functional(row))));
    let (count, are_inside) = (samples.len(), inside.len() == samples.len());
    let tolerance = Evidence::rows(samples).tolerance();
    let rows = each.map(|_| Rows::new(samples, &job.settings.noise, inside, tolerance));
    rows.iter().try_for_each(|rows| rows.check_range_and_order(&contour))?;
    let supports = rows.as_ref().filter(|_| contour.bend != 0.0).map(|rows| Supports::new(rows, &contour, &job.domain));
    if let (Class::Lipschitz { exponent }, Some(radius), None | Some(Space::Envelope), true) =
        (&job.class, job.settings.radius, &job.settings.space, are_inside)
    {
        let is_plain = contour.bend == 0.0 && samples.sites().are_points() && job.settings.loss.is_none();
        match each {
            Some(evidence) if is_plain && count <= MOST_COMPARED => {
                return cones(job, evidence, *exponent, radius, contour);
            }
            _ if count <= MOST_SITES && (*exponent == 1.0 || contour.bend == 0.0) => {
                supports.iter().try_for_each(|supports| supports.check(None))?;
                // Slopes that span more digits than the program keeps are left to the method for any class.
                match relaxation::fit(job, contour.clone()) {
                    Err(Error::Numerical(_)) => {}
                    Ok(fitted) if fitted.least_norm.is_some_and(|least| least.upper.is_none()) => {}
                    done => return done,
                }
            }
            _ => {}
        }
    }
    let free = super::shapeless(job)?;
    let shaped = |teacher: Function| Limited {
        outside: (!are_inside).then(|| Outside { domain: job.domain.clone(), function: free.predictor.clone() }),
        ..enforce(teacher, &contour, &job.domain, samples.sites(), rows.as_ref(), supports.as_ref())
    };
    let candidates = teachers(job, &free, &contour)?.into_iter().map(shaped).collect();
    let mut limited = nearest(candidates, &free.predictor, &job.domain, samples.sites(), each);
    let bounds = match free.bounds {
        // A prover knows the domain as a box, which a part of the globe is not. The model still cuts its bounds to the range.
        bounds @ Bounds::Proved { .. }
            if samples.schema().inputs().iter().any(|input| matches!(input, Input::Place { .. })) =>
        {
            bounds
        }
        Bounds::Proved { radius, ball } => {
            let class = OutlineBall::plain(free.class.clone(), job.domain.clone());
            Bounds::Proved { radius, ball: General::Shaped { ball, class, contour: contour.clone() }.into() }
        }
        calibrated => {
            limited.free = Some(free.predictor);
            calibrated
        }
    };
    let predictor = Formula::Limited(limited).on(&job.domain);
    supports.iter().try_for_each(|supports| supports.check(Some(&predictor)))?;
    // The function that attains the least norm need not have the shape.
    let least_norm = free.least_norm.map(|least| LeastNorm { upper: None, ..least });
    Ok(Fitted { predictor, bounds, least_norm, solve: None, ..free })
}

/// The rows left out checked the free fit. Where the data go against the shape, the fit that has it misses even the rows
/// that it saw by more, and no less is to be expected at new ones.
pub fn allow_for_misfit(fitted: &mut Fitted, samples: &Samples) {
    let Bounds::Calibrated { calibration, .. } = &mut fitted.bounds else { return };
    let rows =
        Vec::from_iter(calibration.left_out().map(|(row, _)| row.sample).filter(|&row| samples.reach(row) == 0.0));
    let values = fitted.predictor.values(&samples.sites().select(rows.iter().copied()));
    let misfits = Vec::from_iter(rows.iter().zip(values).map(|(&row, value)| samples.values()[row] - value));
    calibration.rmse = calibration.rmse.map(|rmse| rmse.max(root_mean_square(&misfits)));
}

fn cones(job: &Job, evidence: &Evidence, exponent: f64, radius: Radius, contour: Contour) -> Result<Fitted> {
    let at = |radius: f64| ConeProver::new(evidence.clone(), exponent, radius, &contour, &job.domain);
    let lower = at(0.0).cones.steepest().0;
    let least = LeastNorm { lower, upper: Some(lower * (1.0 + 1e-11)) };
    let radius = resolve(radius, least, lower)?;
    Ok(Fitted {
        class: job.class.clone(),
        noise: job.settings.noise.clone(),
        space: Space::Envelope,
        least_norm: Some(least),
        solve: None,
        predictor: at(radius).function(Side::Middle),
        bounds: Bounds::Proved {
            radius,
            ball: General::Cones { exponent, contour, domain: job.domain.clone() }.into(),
        },
    })
}

/// One or more functions near the fit, to be given the shape.
///
/// A fit that has a process of its own is moved by it, until it has the shape at many sites. Any other is moved by the
/// likeliest process. That cannot undo kinks which are sharper than its own, and swings wildly if it tries, so the fit as it
/// is and that process's own fit are offered too.
fn teachers(job: &Job, free: &Fitted, contour: &Contour) -> Result<Vec<Function>> {
    let (fit, all) = (free.predictor.clone(), Pooled::new(job.samples));
    let tolerance = TOLERANCE * Evidence::rows(job.samples).centre_and_unit(true).1;
    let stencils = Stencils::new(contour, &job.domain, job.samples.sites())?;
    let Some(stencils) = stencils.filter(|stencils| !stencils.broken(&fit, tolerance).is_empty()) else {
        return Ok(vec![fit]);
    };
    let data = all.select(&random::shuffled(all.len(), job.settings.seed, "shape")[..all.len().min(MOST_SITES)]);
    let own = match &free.bounds {
        Bounds::Calibrated { deviation: Deviation::Process(process), .. } => {
            Some((process.kernel.clone(), process.ridge))
        }
        Bounds::Proved { ball: Ball::Kernel(ball), .. } if job.evidence.as_ref().is_some_and(Evidence::is_exact) => {
            Some((ball.kernel.clone(), 0.0))
        }
        _ => None,
    };
    let (is_own, likeliest) = (own.is_some(), || kernel::likeliest(job, &job.class, data.clone()));
    let (kernel, ridge) = own.map_or_else(|| likeliest().map(|Tuned { kernel, ridge, .. }| (kernel, ridge)), Ok)?;
    let noise =
        Vec::from_iter(data.pools.iter().map(|pool| ridge * pool.variance * data.len() as f64 / all.len() as f64));
    let system = System::new(&kernel, &data.sites, |i| noise[i])?;
    let moved = |fit: Function| {
        Ok(match correction(&fit, &stencils, (&system, &noise), tolerance, job.monitor)? {
            Some(change) => Formula::Sum(vec![fit, Function::Kernel(change)]).on(&job.domain),
            None => fit,
        })
    };
    if is_own {
        return moved(fit).map(|fit| vec![fit]);
    }
    let smooth = Function::Kernel(system.fit(&fit.values(&data.sites)));
    Ok(vec![moved(fit.clone())?, moved(smooth)?, fit])
}
