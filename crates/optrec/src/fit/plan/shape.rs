//! Fits a function of a known shape. A Lipschitz ball has methods for that; any other fit is given the shape afterwards.

use super::{Job, kernel, outline, resolve};
use crate::bounds::evidence::{Evidence, Law};
use crate::class::LeastNorm;
use crate::class::kernel::pooled::Pooled;
use crate::class::kernel::system::System;
use crate::class::kernel::tune::Tuned;
use crate::class::outline::{FEW_PIECES, Holder, OutlineBall, Region, RowChooser};
use crate::class::shape::{ConeProver, Stencils, contradiction, correction, enforce, nearest, row_of};
use crate::model::{Ball, Bounds, Deviation, Fitted, General};
use crate::numeric::norms::root_mean_square;
use crate::numeric::random;
use crate::problem::Contour;
use crate::space::envelope::Side;
use crate::space::formula::Formula;
use crate::space::function::Function;
use crate::{Class, Error, Radius, Result, Samples, Space};

/// The most sites of the process that moves a fit, and the most rows whose pairs are all compared.
const MOST_SITES: usize = 2000;
const MOST_COMPARED: usize = 100_000;
/// A stencil holds if it lacks no more than this share of the size of the data.
const TOLERANCE: f64 = 1e-7;

pub fn fit(job: &Job, contour: Contour) -> Result<Fitted> {
    let (count, each) = (job.samples.len(), job.evidence.as_ref().filter(|evidence| evidence.law == Law::Each));
    let compared = if count <= MOST_COMPARED {
        contour.clone()
    } else {
        Contour { range: contour.range, ..Contour::free(contour.signs.len()) }
    };
    if let Some(error) = each.and_then(|evidence| contradiction(job.samples, evidence, &compared, &job.domain)) {
        return Err(error);
    }
    if let (Class::Lipschitz { exponent }, Some(radius), None | Some(Space::Envelope)) =
        (&job.class, job.settings.radius, &job.settings.space)
    {
        let is_plain = contour.bend == 0.0 && job.samples.sites().are_points() && job.settings.loss.is_none();
        match each {
            Some(evidence) if is_plain && count <= MOST_COMPARED => {
                return cones(job, evidence, *exponent, radius, contour);
            }
            _ if count <= MOST_SITES && (*exponent == 1.0 || contour.bend == 0.0) => return outline::fit(job, contour),
            _ => {}
        }
    }
    let free = super::shapeless(job)?;
    let exact = each.filter(|evidence| evidence.is_exact());
    let shaped = |teacher: Function| enforce(teacher, &contour, &job.domain, job.samples.sites(), exact);
    let candidates = teachers(job, &free, &contour)?.into_iter().map(shaped).collect();
    let mut limited = nearest(candidates, &free.predictor, &job.domain, job.samples.sites(), each);
    let bounds = match free.bounds {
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
    each.filter(|_| contour.bend != 0.0)
        .map_or(Ok(()), |evidence| check_curvature(job, evidence, &predictor, contour))?;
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

/// Refuses data that the fit misses, if the rows that it misses most, with their neighbours, cannot have the curvature.
fn check_curvature(job: &Job, evidence: &Evidence, fit: &Function, contour: Contour) -> Result<()> {
    let errors = evidence.errors_of(&fit.values(&evidence.sites));
    let beyond = |row: usize| errors[row].abs() - evidence.levels[row];
    let Some(worst) = (0..evidence.len()).max_by(|&a, &b| beyond(a).total_cmp(&beyond(b))) else { return Ok(()) };
    if beyond(worst) <= 1e2 * evidence.tolerance() {
        return Ok(());
    }
    let count = if evidence.sites.dimension() == 1 { MOST_SITES / 2 } else { FEW_PIECES };
    let rows = RowChooser::new(&evidence.sites, &vec![1.0; contour.signs.len()])
        .near(&evidence.sites.functional(worst), count);
    let class = Holder { exponent: 1.0, constant: 1.0, contour, domain: job.domain.clone() };
    let sides = job.domain.sides().iter().map(|[low, high]| high - low).filter(|&side| side > 0.0);
    let steep = 1e3 * evidence.centre_and_unit(true).1 / sides.fold(f64::INFINITY, f64::min);
    if !Region::new(Box::new(class), evidence.select(&rows), steep).is_empty() {
        return Ok(());
    }
    let row = row_of(job.samples, evidence, worst);
    Err(Error::Contradiction(format!("the rows around row {row} bend the wrong way by more than the noise allows")))
}
