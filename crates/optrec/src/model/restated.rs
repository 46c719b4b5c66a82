//! The problem of a model with proved bounds, in a form that can be fitted again.

use optrec_core::Result;
use optrec_core::data::{Domain, Samples};
use optrec_core::spec::{Class, Member, Radius, Settings};
use optrec_prove::ball::Ball;
use optrec_prove::compact::Dictionary;

use super::{Bounds, Model};

impl Model {
    /// The samples, and settings with the keys and the radius that the fit found, and with no space or loss. A class that is
    /// given by a table gets the model's copy, whose inputs are coordinates, and so then are those of the samples.
    pub(crate) fn restated(&self) -> Result<(Samples, Settings)> {
        let (samples, settings, fitted) = (self.samples(), self.settings(), self.fitted());
        let Bounds::Proved { radius, ball } = &fitted.bounds else { return Ok((samples.clone(), settings.clone())) };
        let member = |class: &Class, radius: f64, dictionary: Option<&Dictionary>| {
            let mut class = class.clone();
            if let (Class::NearSpan(own) | Class::Set(own) | Class::Hull(own), Some(dictionary)) =
                (&mut class, dictionary)
            {
                own.table = Some(dictionary.table(samples.inputs())?.into());
            }
            Ok(Member { radius: (!class.is_bounded()).then_some(radius), class })
        };
        let members: Result<Vec<_>> = match ball {
            Ball::Union(parts, refuted) => {
                let parts = parts.iter().map(|part| member(&part.class, part.radius, part.ball.dictionary()));
                let others =
                    refuted.iter().map(|one| member(&one.class, one.radius.unwrap_or(0.0), one.dictionary.as_ref()));
                parts.chain(others).collect()
            }
            _ => member(&fitted.class, *radius, ball.dictionary()).map(|only| vec![only]),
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
