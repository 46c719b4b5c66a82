//! The problem of a model with proved bounds, in a form that can be fitted again.

use super::{Ball, Bounds, General, Model};
use crate::class::compact::Library;
use crate::{Class, Domain, Member, Radius, Result, Samples, Settings};

impl Ball {
    /// The model's copy of the table that its class was given by.
    pub(crate) fn library(&self) -> Option<&Library> {
        let Self::General(general) = self else { return None };
        match &**general {
            General::Outline(outline) => outline.library.as_ref(),
            General::Set { library, .. } => Some(library),
            _ => None,
        }
    }
}

impl Model {
    /// The samples, and settings with the keys and the radius that the fit found, and with no space or loss. A class that is
    /// given by a table gets the model's copy, whose inputs are coordinates, and so then are those of the samples.
    pub(crate) fn restated(&self) -> Result<(Samples, Settings)> {
        let (samples, settings, fitted) = (self.samples(), self.settings(), self.fitted());
        let Bounds::Proved { radius, ball } = &fitted.bounds else { return Ok((samples.clone(), settings.clone())) };
        let member = |class: &Class, radius: f64, library: Option<&Library>| {
            let mut class = class.clone();
            if let (Class::NearSpan(own) | Class::Set(own) | Class::Hull(own), Some(library)) = (&mut class, library) {
                own.table = Some(library.table(samples.inputs())?.into());
            }
            Ok(Member { radius: (!class.is_bounded()).then_some(radius), class })
        };
        let members: Result<Vec<_>> = match ball {
            Ball::General(general) if let General::Union(parts, refuted) = &**general => {
                let parts = parts.iter().map(|part| member(&part.class, part.radius, part.ball.library()));
                let others =
                    refuted.iter().map(|one| member(&one.class, one.radius.unwrap_or(0.0), one.library.as_ref()));
                parts.chain(others).collect()
            }
            _ => member(&fitted.class, *radius, ball.library()).map(|only| vec![only]),
        };
        let (class, radius) = match &members?[..] {
            [Member { class, radius }] => (class.clone(), radius.map(Radius::Number)),
            members => (Class::Union(members.to_vec()), None),
        };
        let mut settings = Settings { class, radius, space: None, loss: None, ..settings.clone() };
        if !settings.class.has_table() {
            return Ok((samples.clone(), settings));
        }
        settings.domain = settings.domain.map(|domain| Domain::new(domain.sides().to_vec())).transpose()?;
        Ok((samples.untyped(), settings))
    }
}
