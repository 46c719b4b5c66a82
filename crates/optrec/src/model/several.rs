//! A model for each of several targets of one table.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::text::quoted;
use crate::{Asked, Error, Frame, Interval, Model, Monitor, Predictions, QueryReader, Result, Summary, find_column};

/// One or more models with the same input columns, each fitted to its own target. This is what a model file holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Model>")]
pub struct Models(Vec<Model>);

/// Which results to give for each row of a query.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wanted {
    /// Whether to give `lower` and `upper` beside `value`.
    pub bounds: bool,
    /// What those bounds are for; by default as [`Model::default_interval`].
    pub interval: Option<Interval>,
    /// Whether to add the slopes of [`Model::slopes`].
    pub gradient: bool,
}

/// A result for each target. One prints and serialises as itself, and several as a list under `targets`.
#[derive(Debug, Clone, PartialEq)]
pub struct PerTarget<T>(pub Vec<T>);

impl Models {
    /// The names of the targets.
    pub fn targets(&self) -> Vec<String> {
        self.iter().map(|model| model.samples().target().into()).collect()
    }

    /// The model of the target with this name, which may be left out if there is only one.
    ///
    /// # Errors
    /// If there is no such target, or there are several and none is named.
    pub fn of_target(&self, name: Option<&str>) -> Result<&Model> {
        let targets = self.targets();
        match (name, &self[..]) {
            (None, [only]) => Ok(only),
            (None, _) => {
                Err(Error::Setting(format!("the model has several targets, so name one: {}", quoted(&targets))))
            }
            (Some(name), _) => find_column(&targets, name)
                .map(|index| &self[index])
                .map_err(|_| Error::Setting(format!("the model has no target {name:?}, only {}", quoted(&targets)))),
        }
    }

    /// The facts about each model.
    pub fn summary(&self) -> PerTarget<Summary> {
        PerTarget(self.iter().map(Model::summary).collect())
    }

    /// Reads a whole query as the data were read. A [`QueryReader`] does so block by block.
    ///
    /// # Errors
    /// As [`QueryReader::read`].
    pub fn read(&self, frame: &Frame) -> Result<Asked> {
        QueryReader::new(self).read(frame)
    }

    /// The name of each column of [`Models::results`]: `value`, `lower`, `upper` and `d_INPUT`, with `TARGET_` in front
    /// if there are several targets.
    pub fn result_names(&self, wanted: Wanted) -> Vec<String> {
        let names = |model: &Model| {
            let prefix = if self.len() > 1 { format!("{}_", model.samples().target()) } else { String::new() };
            let ends =
                ["value", "lower", "upper"].into_iter().take(if wanted.bounds { 3 } else { 1 }).map(String::from);
            let sloped = model.samples().schema().sloped_columns().into_iter().filter(move |_| wanted.gradient);
            ends.chain(sloped.map(|name| format!("d_{name}"))).map(move |name| format!("{prefix}{name}"))
        };
        self.iter().flat_map(names).collect()
    }

    /// The columns of results for a query that was read for these models, target after target.
    ///
    /// # Errors
    /// As [`Model::predict_with`].
    pub fn results(&self, asked: &Asked, wanted: Wanted, monitor: Monitor) -> Result<Vec<Vec<f64>>> {
        let mut results = Vec::new();
        for (target, model) in self.iter().enumerate() {
            let query = asked.query(target, wanted.interval);
            if wanted.bounds {
                let Predictions { value, lower, upper, .. } = model.predict_with(query, monitor)?;
                results.extend([value, lower, upper]);
            } else {
                results.push(model.values(query.sites)?);
            }
            if wanted.gradient {
                results.extend(model.slopes(query.sites)?);
            }
        }
        Ok(results)
    }
}

impl TryFrom<Vec<Model>> for Models {
    type Error = Error;

    fn try_from(models: Vec<Model>) -> Result<Self> {
        let columns =
            |model: &Model| (model.samples().schema().columns(), model.settings().noise.column().map(String::from));
        let models = Self(models);
        let targets = models.targets();
        if models.is_empty() || models.iter().any(|model| columns(model) != columns(&models[0])) {
            return Err(Error::Shape("there must be at least one model, and all must have the same inputs".into()));
        }
        targets.iter().try_for_each(|target| find_column(&targets, target).map(drop)).map(|()| models)
    }
}

impl From<Model> for Models {
    fn from(model: Model) -> Self {
        Self(vec![model])
    }
}

impl Deref for Models {
    type Target = [Model];

    fn deref(&self) -> &[Model] {
        &self.0
    }
}

impl AsRef<[Model]> for Models {
    fn as_ref(&self) -> &[Model] {
        self
    }
}

impl AsRef<[Model]> for Model {
    fn as_ref(&self) -> &[Model] {
        std::slice::from_ref(self)
    }
}

impl<T: fmt::Display> fmt::Display for PerTarget<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(T::to_string)).join("\n"))
    }
}

impl<T: Serialize> Serialize for PerTarget<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [only] => only.serialize(serializer),
            several => serializer.collect_map([("targets", several)]),
        }
    }
}
