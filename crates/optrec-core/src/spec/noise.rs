//! What is known of the errors of measurement.

use std::fmt;
use std::str::FromStr;

use crate::data::Samples;
use crate::error::refuse;
use crate::numeric::norms::root_mean_square;
use crate::numeric::simd::largest;
use crate::syntax::{self, stored_as_text};
use crate::text::Exact;
use crate::{Error, Result};

/// How far the measured values may lie from the function.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Noise {
    /// Not known: it is estimated.
    #[default]
    Auto,
    /// Estimated, with each row's deviation in proportion to the column of this name. Written `auto:COLUMN`.
    /// A row of weight w has the level 1/√w.
    Proportional(String),
    /// The values are exact.
    None,
    /// No error is larger than its level.
    Max(Level),
    /// The errors, each divided by its level, have a root mean square of at most 1.
    Rms(Level),
    /// The errors are independent and Gaussian, with their levels as standard deviations.
    Sd(Level),
}

/// The size of the errors, in the target's units.
#[derive(Debug, Clone, PartialEq)]
pub enum Level {
    /// The same for every row.
    Number(f64),
    /// Given for each row by the column of this name.
    Column(String),
}

impl Noise {
    /// The level of a new measurement that has none of its own. Of a column of levels, that is the largest under `max`
    /// noise, and otherwise the root mean square.
    #[doc(hidden)]
    pub fn usual_level(&self, samples: &Samples) -> f64 {
        match (self, samples.levels()) {
            (Self::Max(_), Some(column)) => largest(&column.values),
            (_, Some(column)) => root_mean_square(&column.values),
            _ if let Some(&Level::Number(level)) = self.level() => level,
            _ => 0.0,
        }
    }

    /// The stated level, if there is one.
    pub fn level(&self) -> Option<&Level> {
        match self {
            Self::Auto | Self::Proportional(_) | Self::None => None,
            Self::Max(level) | Self::Rms(level) | Self::Sd(level) => Some(level),
        }
    }

    /// The name of the column that holds the levels, if one does.
    pub fn column(&self) -> Option<&str> {
        match (self, self.level()) {
            (Self::Proportional(name), _) | (_, Some(Level::Column(name))) => Some(name),
            _ => None,
        }
    }

    /// Whether its size is stated, not estimated.
    pub fn is_stated(&self) -> bool {
        !matches!(self, Self::Auto | Self::Proportional(_))
    }
}

impl FromStr for Noise {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, level) = text.split_once(':').unwrap_or((text, ""));
        let kind = match (name.trim().to_lowercase().as_str(), level.trim()) {
            ("auto", "") => return Ok(Self::Auto),
            ("auto", column) => return Ok(Self::Proportional(column.into())),
            ("none", "") => return Ok(Self::None),
            (name @ ("max" | "rms" | "sd"), "") => refuse!("the noise {name} needs a level, as in {name}:0.1"),
            ("max", _) => Self::Max,
            ("rms", _) => Self::Rms,
            ("sd", _) => Self::Sd,
            _ => refuse!("the noise is auto, none, max:L, rms:L or sd:L, with L a number or a column, not \"{text}\""),
        };
        match level.trim().parse() {
            Ok(0.0) => Ok(Self::None),
            Ok(number) if syntax::is_scale(number) => Ok(kind(Level::Number(number))),
            Ok(_) => refuse!("a noise level must be 0 or lie between 1e-150 and 1e150, but is {level}"),
            Err(_) => Ok(kind(Level::Column(level.trim().into()))),
        }
    }
}

impl fmt::Display for Noise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Proportional(column) => write!(f, "auto:{column}"),
            Self::None => f.write_str("none"),
            Self::Max(level) => write!(f, "max:{level}"),
            Self::Rms(level) => write!(f, "rms:{level}"),
            Self::Sd(level) => write!(f, "sd:{level}"),
        }
    }
}
stored_as_text!(Noise);

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(level) => Exact(*level).fmt(f),
            Self::Column(name) => f.write_str(name),
        }
    }
}
