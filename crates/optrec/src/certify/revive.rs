//! The members of a union that its data refute, and that larger errors would not.

use crate::bounds::evidence::{Evidence, Law};
use crate::model::{Ball, Bounds, General, Part, Refuted};
use crate::{Class, Column, Domain, Error, Level, Model, Monitor, Noise, Radius, Result, Samples, Settings, fit_with};

/// The model's ball for other evidence with bounded errors. A union takes back each member that this does not refute.
pub fn revived(model: &Model, ball: &Ball, evidence: &Evidence, domain: &Domain, monitor: Monitor) -> Result<Ball> {
    let Ball::General(general) = ball else { return Ok(ball.clone()) };
    let General::Union(parts, refuted) = &**general else { return Ok(ball.clone()) };
    let (inputs, mut parts) = (model.samples().inputs(), parts.clone());
    let (target, levels) = (Column::new("y", evidence.values.clone()), Column::new("level", evidence.levels.clone()));
    let level = Level::Column(levels.name.clone());
    let noise = if evidence.law == Law::Each { Noise::Max(level) } else { Noise::Rms(level) };
    let samples = Samples::named(inputs.to_vec(), evidence.sites.clone(), target, Some(levels))?;
    for Refuted { class, radius, library } in refuted {
        let mut class = class.clone();
        if let (Class::NearSpan(own) | Class::Set(own) | Class::Hull(own), Some(library)) = (&mut class, library) {
            own.table = Some(library.table(inputs)?.into());
        }
        let settings = Settings {
            class,
            radius: radius.map(Radius::Number),
            noise: noise.clone(),
            domain: Some(domain.clone()),
            shape: model.settings().shape.clone(),
            ..Settings::default()
        };
        match fit_with(samples.clone(), &settings, monitor).map(|member| member.fitted().clone()) {
            Ok(fitted) => {
                if let Bounds::Proved { radius, ball } = fitted.bounds {
                    parts.push(Part { class: fitted.class, radius, ball });
                }
            }
            Err(Error::RadiusTooSmall { .. } | Error::Contradiction(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(General::Union(parts, Vec::new()).into())
}
