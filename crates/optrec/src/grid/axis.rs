//! One side of a grid.

use optrec_core::data::{Input, Schema};
use optrec_core::error::refuse;
use optrec_core::{Error, Result};
use serde::Serialize;

/// The most nodes along one axis, since a row of them is held in memory.
const MOST_ALONG: usize = 10_000_000;

/// What the numbers along an axis count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// Whatever the column does.
    Number,
    /// Days from the start of 1970.
    Days,
    /// Hours.
    Hours,
    /// Degrees east.
    Longitude,
    /// Degrees north.
    Latitude,
}

impl Unit {
    /// That of the input column in this place; none for a category.
    pub fn of(schema: &Schema, column: usize) -> Option<Self> {
        Some(match schema.column_inputs().nth(column)? {
            Input::Number { .. } | Input::Cycle { .. } => Self::Number,
            Input::Date { .. } => Self::Days,
            Input::Clock { .. } => Self::Hours,
            Input::Place { names, .. } if names[0] == schema.columns()[column] => Self::Longitude,
            Input::Place { .. } => Self::Latitude,
            Input::Category { .. } => return None,
        })
    }

    /// The seconds in one unit of a date or a time.
    pub fn seconds(self) -> Option<f64> {
        match self {
            Self::Days => Some(86_400.0),
            Self::Hours => Some(3600.0),
            _ => None,
        }
    }
}

/// Equally spaced nodes along one input column, with one at each end.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Axis {
    /// The column's name.
    pub name: String,
    /// Its place among the input columns.
    pub column: usize,
    /// What its numbers count.
    pub unit: Unit,
    /// The least node.
    pub low: f64,
    /// The greatest node.
    pub high: f64,
    /// The number of nodes.
    pub count: usize,
}

impl Axis {
    /// The distance between its ends.
    pub fn span(&self) -> f64 {
        self.high - self.low
    }

    /// The distance between its nodes.
    pub fn step(&self) -> f64 {
        self.span() / (self.count - 1) as f64
    }

    /// The seconds in its unit, if its nodes fall on whole seconds: those of a date do, and those of a time if they can.
    fn seconds(&self) -> Option<f64> {
        self.unit.seconds().filter(|seconds| self.unit == Unit::Days || self.step() * seconds >= 0.999_999)
    }

    /// A node, counted from the least.
    pub fn node(&self, index: usize) -> f64 {
        let x = self.low + self.span() * index as f64 / (self.count - 1) as f64;
        let x = if index + 1 == self.count { self.high } else { x.min(self.high) };
        self.seconds().map_or(x, |seconds| (x * seconds).round() / seconds)
    }

    /// The same number, unless it is a longitude, which is moved by whole turns to lie nearest to the axis.
    pub(super) fn wrapped(&self, x: f64) -> f64 {
        if self.unit == Unit::Longitude { nearest_turn(x, [self.low, self.high]) } else { x }
    }

    /// With nodes a step apart. Ends that came from the data move out to multiples of the step. Stated ones stay, and
    /// the step shrinks until it divides the side.
    pub(super) fn stepped(self, step: f64, is_stated: bool) -> Self {
        const SLACK: f64 = 1e-6;
        // Dividing by a whole number makes three steps of 0.1 the 0.3 that a user would type.
        let per_unit = step.recip().round();
        let times = |count: f64| if per_unit.recip() == step { count / per_unit } else { count * step } + 0.0;
        let wider = [times((self.low / step + SLACK).floor()), times((self.high / step - SLACK).ceil())];
        let is_past_pole = self.unit == Unit::Latitude && wider[1].max(-wider[0]) > 90.0;
        let is_past_turn = self.unit == Unit::Longitude && wider[1].max(-wider[0]) > 360.0;
        let stays = is_stated || is_past_pole || is_past_turn || wider[0] >= wider[1];
        let [low, high] = if stays { [self.low, self.high] } else { wider };
        let cells = ((high - low) / step - SLACK).ceil().max(1.0) as usize;
        Self { low, high, count: cells.saturating_add(1), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { name, count, low, high, .. } = self;
        if *count < 2 {
            refuse!("an axis has a node at each end, so at least 2, not {count}");
        }

        Error::check_limit("nodes along one axis", *count, MOST_ALONG, "ask for a coarser grid")?;
        let finest = self.seconds().map_or(4.0 * f64::EPSILON * high.max(-low), |seconds| 0.999_999 / seconds);
        if self.step() < finest {
            refuse!("{count} nodes along {name:?} would lie too close to be told apart");
        }
        Ok(())
    }
}

/// A longitude, moved by whole turns to lie nearest to a range.
pub(super) fn nearest_turn(lon: f64, [low, high]: [f64; 2]) -> f64 {
    if (low..=high).contains(&lon) { lon } else { lon + 360.0 * ((low.midpoint(high) - lon) / 360.0).round() }
}

/// The least of 1, 2 and 5 times a power of ten that is no less than this positive number.
pub fn round_step(least: f64) -> f64 {
    let power = least.log10().floor();
    let steps = [1, 2, 5, 10].map(|digit| format!("{digit}e{power}").parse().unwrap_or(least));
    steps.into_iter().find(|&step| step >= least * (1.0 - 1e-9)).unwrap_or(least)
}
