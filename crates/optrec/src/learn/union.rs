//! Fits a union of classes. A member is dropped only if the data are proved to contradict it.

use optrec_core::data::Samples;
use optrec_core::spec::{Class, Member, Radius, Settings};
use optrec_core::{Error, Monitor, Result};
use optrec_prove::ball::{Ball, Part, Refuted};
use optrec_prove::compact::Dictionary;

use crate::model::{Bounds, Fitted};

/// The samples come back with the far ends of any limits where the furthest member needs them.
pub fn fit(members: &[Member], samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<(Samples, Fitted)> {
    let mut reaches = vec![0.0_f64; samples.len()];
    let (mut fits, mut refusals, mut refuted, mut stated) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for member in members {
        let own = member.settings(settings);
        match super::far_ends::fit(samples, &own, monitor) {
            Ok((closed, fitted)) => {
                reaches.iter_mut().zip(0..).for_each(|(reach, row)| {
                    *reach = reach.abs().max(closed.reach(row).abs()).copysign(closed.reach(row))
                });
                fits.push(fitted)
            }
            Err(Error::RadiusTooSmall { least, .. }) => refusals.push(format!(
                "{} needs a radius of at least {}",
                member.class,
                optrec_core::text::Digits::down(least)
            )),
            Err(Error::Contradiction(_)) => refusals.push(format!("no function of {} fits", member.class)),
            Err(error) => return Err(error),
        }
        let (class, radius) =
            (own.class, if let Some(Radius::Number(radius)) = own.radius { Some(radius) } else { None });
        if refuted.len() < refusals.len() {
            let dictionary = class.snapshots().map(|table| Dictionary::new(table, samples)).transpose()?;
            refuted.push(Refuted { class: class.clone(), radius, dictionary });
        }
        stated.push(Member { class, radius });
    }
    let part = |fitted: &Fitted| match &fitted.bounds {
        Bounds::Proved { radius, ball } => {
            Some(Part { class: fitted.class.clone(), radius: *radius, ball: ball.clone() })
        }
        Bounds::Calibrated(_) => None,
    };
    let bounds = Bounds::Proved { radius: 0.0, ball: Ball::Union(fits.iter().filter_map(part).collect(), refuted) };
    // The fit is that of the member with the least loss; or with no loss, of the one that leaves most of its radius.
    let cost =
        |fitted: &Fitted| match (fitted.solve.filter(|_| settings.loss.is_some()), fitted.least_norm, &fitted.bounds) {
            (Some(solve), ..) => solve.objective,
            (_, Some(least), Bounds::Proved { radius, .. }) => least.upper.unwrap_or(least.lower) / radius,
            _ => 0.0,
        };
    match fits.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b))) {
        Some(best) => Ok((
            samples.with_reaches(reaches.into()),
            Fitted { class: Class::Union(stated), least_norm: None, bounds, ..best },
        )),
        None => Err(Error::Contradiction(refusals.join("; "))),
    }
}
