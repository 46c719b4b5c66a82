//! A model for each of several targets of one table.

use std::fmt;
use std::ops::Deref;

use optrec_core::data::{Frame, Names, find_column};
use optrec_core::error::refuse;
use optrec_core::text::quoted;
use optrec_core::{Error, Monitor, Result};
use serde::Serialize;

use super::{Asked, Interval, Model, Predictions, QueryReader};

/// One or more models with the same input columns, each fitted to its own target. This is what a model file holds.
#[derive(Debug, Clone, PartialEq)]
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
    /// A limit to hold the bounds against. It adds `verdict`, and `chance_above` where they are calibrated.
    pub threshold: Option<f64>,
    /// Whether the bounds hold all of a row's targets at once, by [`Models::joint_predictions`]. There is then no `chance_above`.
    pub joint: bool,
}

/// What a column of results holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    /// The fitted function.
    Value,
    /// The lower bound.
    Lower,
    /// The upper bound.
    Upper,
    /// A code of [`Predictions::verdicts`].
    Verdict,
    /// A chance of [`Model::chances_above`].
    Chance,
    /// A slope.
    Slope,
    /// A draw of a [`Simulation`](super::Simulation).
    Draw,
}

/// The heading of a column of results.
#[derive(Debug, Clone, PartialEq)]
pub struct Heading {
    /// The column's name.
    pub name: String,
    /// What it holds.
    pub quantity: Quantity,
    /// The place of its model among the targets.
    pub target: usize,
}

/// A result for each target. One prints and serialises as itself, and several as a list under `targets`.
#[derive(Debug, Clone, PartialEq)]
pub struct PerTarget<T>(pub Vec<T>);

impl Heading {
    /// Those of so many draws: `draw_1` and so on.
    pub fn of_draws(count: usize) -> Vec<Self> {
        (1..=count).map(|draw| Self { name: format!("draw_{draw}"), quantity: Quantity::Draw, target: 0 }).collect()
    }
}

impl Wanted {
    /// # Errors
    /// If the threshold is not a finite number.
    pub fn check(self) -> Result<()> {
        match self.threshold {
            Some(limit) if !limit.is_finite() => refuse!("a threshold is a number, not {limit}"),
            _ => Ok(()),
        }
    }
}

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
            (None, _) => refuse!("the model has several targets, so name one: {}", quoted(&targets)),
            (Some(name), _) => find_column(&targets, name)
                .map(|index| &self[index])
                .map_err(|_| Error::Setting(format!("the model has no target {name:?}, only {}", quoted(&targets)))),
        }
    }

    /// Only the model of the target with this name, or all if none is named.
    ///
    /// # Errors
    /// If there is no such target.
    #[doc(hidden)]
    pub fn narrowed(&self, name: Option<&str>) -> Result<Self> {
        if name.is_none() { Ok(self.clone()) } else { self.of_target(name).map(|model| model.clone().into()) }
    }

    /// Reads a whole query as the data were read. A [`QueryReader`] does so block by block.
    ///
    /// # Errors
    /// As [`QueryReader::read`].
    pub fn read(&self, frame: &Frame) -> Result<Asked> {
        QueryReader::new(self).read(frame)
    }

    /// The heading of each column of [`Models::results`]: `value`, `lower`, `upper`, `verdict`, `chance_above` and
    /// `d_INPUT`, with `TARGET_` in front if there are several targets.
    pub fn headings(&self, wanted: Wanted) -> Vec<Heading> {
        let mut headings = Vec::new();
        for (target, model) in self.iter().enumerate() {
            let prefix = if self.len() > 1 { format!("{}_", model.samples().target()) } else { String::new() };
            let mut add = |is_wanted: bool, name: &str, quantity| {
                headings.extend(is_wanted.then(|| Heading { name: format!("{prefix}{name}"), quantity, target }));
            };
            let is_judged = wanted.bounds && wanted.threshold.is_some();
            add(true, "value", Quantity::Value);
            add(wanted.bounds, "lower", Quantity::Lower);
            add(wanted.bounds, "upper", Quantity::Upper);
            add(is_judged, "verdict", Quantity::Verdict);
            add(is_judged && !wanted.joint && model.has_chances(wanted.interval), "chance_above", Quantity::Chance);
            for name in model.samples().schema().sloped_columns() {
                add(wanted.gradient, &format!("d_{name}"), Quantity::Slope);
            }
        }
        headings
    }

    /// The columns of results for a query that was read for these models, target after target.
    ///
    /// # Errors
    /// As [`Model::predict_with`], or if the threshold is not finite.
    pub fn results(&self, asked: &Asked, wanted: Wanted, monitor: Monitor) -> Result<Vec<Vec<f64>>> {
        wanted.check()?;
        let (mut results, mut values, mut bounded) = (Vec::new(), Vec::new(), Vec::new());
        match wanted.bounds {
            true if wanted.joint => bounded = self.joint_predictions(asked, wanted.interval, monitor)?,
            true => bounded = self.predictions(asked, wanted.interval, monitor)?,
            false => values = self.values(asked)?,
        }

        let (mut values, mut bounded) = (values.into_iter(), bounded.into_iter());
        for (target, model) in self.iter().enumerate() {
            let query = asked.query(target, wanted.interval);
            results.extend(values.next());
            if let Some(predicted) = bounded.next() {
                wanted.threshold.map(|_| model.check_order()).transpose()?;
                let verdicts = wanted.threshold.map(|threshold| predicted.verdicts(threshold));
                let threshold = wanted.threshold.filter(|_| !wanted.joint && model.has_chances(wanted.interval));
                let chances = threshold.map(|own| model.chances_at(query, &predicted, own, monitor)).transpose()?;
                // A kind of measurement that the data lack has no chance, but the column keeps its place.
                let chances = chances.map(|own| own.unwrap_or_else(|| vec![f64::NAN; query.sites.len()]));
                let Predictions { value, lower, upper, .. } = predicted;
                results.extend([value, lower, upper].into_iter().chain(verdicts).chain(chances));
            }
            for slopes in wanted.gradient.then(|| model.slopes(query.sites)).transpose()?.unwrap_or_default() {
                results.push(model.exposed(&query, slopes)?);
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
        let names = Names::new(targets.clone());
        targets.iter().try_for_each(|target| names.find(target).map(drop)).map(|()| models)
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
