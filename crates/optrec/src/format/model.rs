//! One model: its samples, its settings, and what was fitted.

use optrec_core::Result;
use optrec_core::data::{self, Domain};
use optrec_core::error::refuse;
use optrec_core::spec::{self, Class, Family, Loss, Noise, Outliers, Radius, Space, Transform, ValueRange};
use optrec_prove::{penalty, prover};
use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use super::function::Function;
use super::record::{Reader, Record, Writer, check, object};
use super::samples::{Features, Samples};
use crate::model;

/// The JSON of one model.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    samples: Samples,
    settings: Settings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    features: Option<Features>,
    fitted: Fitted,
}

object!(Settings: spec::Settings {
    class: Class, radius: Option<Radius>, noise: Noise, domain: Option<Domain>, range: Option<ValueRange>,
    increasing: Vec<String>, decreasing: Vec<String>, convex: bool, concave: bool, space: Option<Space>,
    loss: Option<Loss>, outliers: Option<Outliers>, transform: Option<Transform>, family: Option<Family>, level: f64, seed: u64,
} = (spec::Settings {
    class, radius, noise, domain, space, loss, outliers, transform, family, level, seed,
    shape: spec::Shape { range, increasing, decreasing, convex, concave },
}));

object!(Fitted: model::Fitted {
    class: Class, noise: Noise, space: Space, least_norm: Option<LeastNorm>, solve: Option<Solve>, function: Function,
    bounds: Bounds,
} = (model::Fitted { class, noise, space, least_norm, solve, predictor: function, bounds }));

object!(LeastNorm: prover::LeastNorm { lower: f64, upper: Option<f64> } = (prover::LeastNorm { lower, upper }));

object!(Solve: penalty::Solve { loss: Option<Loss>, misfit: f64, norm: f64, objective: f64, gap: f64 }
    = (penalty::Solve { loss, misfit, norm, objective, gap }));

impl Model {
    /// The samples and the settings alone.
    pub(super) fn problem(&self, reader: &Reader) -> Result<(data::Samples, spec::Settings)> {
        let reader = &Reader { dimension: self.samples.sites.dimension, ..*reader };
        let (samples, mut settings) = (self.samples.clone().read(reader)?, self.settings.clone().read(reader)?);
        check(samples.is_sound(), "Samples")?;
        // The domain is stored in the user's terms, and its coordinates follow from the samples.
        let domain = settings.domain.map(|domain| Domain::of_model(Some(&domain), samples.schema(), samples.sites()));
        settings.domain = domain.and_then(Result::ok).filter(|domain| domain.sides().len() == reader.dimension);
        let has_levels = settings.noise.column().is_some() == samples.levels().is_some();
        check(settings.check().is_ok() && settings.domain.is_some() && has_levels, "Settings")?;
        Ok((samples, settings))
    }
}

impl Record for Model {
    type Value = model::Model;

    fn write(model: &model::Model, writer: &mut Writer) -> Result<Self> {
        if model.settings().class.is_code() {
            refuse!("a class that is described in code cannot be saved");
        }
        let record = Self {
            samples: Record::write(model.samples(), writer)?,
            settings: Record::write(model.settings(), writer)?,
            features: Record::write(&model.stored.features, writer)?,
            fitted: Record::write(model.fitted(), writer)?,
        };
        writer.earlier = model.fitted().predictor.modes().map(|_| model.clone());
        Ok(record)
    }

    fn read(self, reader: &Reader) -> Result<model::Model> {
        let (samples, settings) = self.problem(reader)?;
        let features = self.features.read(&Reader { dimension: samples.sites().dimension(), ..*reader })?;
        check(features.as_ref().is_none_or(|own| settings.is_chosen() && own.suit(samples.schema())), "Features")?;
        let dimension = features.as_ref().map_or(samples.sites().dimension(), |own| own.list.len());
        let fitted = self.fitted.read(&Reader { dimension, ..*reader })?;
        check(settings.is_proved() == fitted.bounds.calibrated().is_none(), "Bounds")?;
        Ok(model::Model::new(samples, settings, fitted).with_features(features))
    }
}
