//! What is known of the function's shape.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::data::{Input, Schema, find_column};
use crate::error::refuse;
use crate::syntax::{self, stored_as_text};
use crate::text::{Exact, listed};
use crate::{Error, Result};

/// Inequalities that the function obeys throughout the domain. The default has none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// The least and greatest value that it can take.
    pub range: Option<ValueRange>,
    /// The inputs along which it never falls.
    pub increasing: Vec<String>,
    /// The inputs along which it never rises.
    pub decreasing: Vec<String>,
    /// Whether it is convex.
    pub convex: bool,
    /// Whether it is concave.
    pub concave: bool,
}

/// A least and a greatest value, written `LO:HI`. An end that is left empty is infinite.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ValueRange(pub f64, pub f64);

impl ValueRange {
    /// No limit at either end.
    pub const ALL: Self = Self(f64::NEG_INFINITY, f64::INFINITY);

    #[doc(hidden)]
    #[inline]
    pub fn clamp(self, value: f64) -> f64 {
        value.clamp(self.0, self.1)
    }
}

/// A [`Shape`] by the axes of the sites.
#[derive(Debug, Clone, PartialEq)]
pub struct ShapeConstraints {
    pub range: ValueRange,
    /// For each axis, the sign that the slope cannot go against, or 0.
    pub signs: Vec<f64>,
    /// The same for the curvature.
    pub curvature: f64,
}

impl ShapeConstraints {
    /// No inequality, in this many dimensions.
    pub fn free(dimension: usize) -> Self {
        Self { range: ValueRange::ALL, signs: vec![0.0; dimension], curvature: 0.0 }
    }

    #[inline]
    pub fn is_free(&self) -> bool {
        self.range == ValueRange::ALL && !self.is_monotone() && self.curvature == 0.0
    }

    #[inline]
    pub fn is_monotone(&self) -> bool {
        self.monotone_axes().next().is_some()
    }

    /// The axes that have a sign, with it.
    #[inline]
    pub fn monotone_axes(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.signs.iter().copied().enumerate().filter(|&(_, sign)| sign != 0.0)
    }
}

impl Shape {
    /// Whether nothing is known.
    #[inline]
    pub fn is_free(&self) -> bool {
        *self == Self::default()
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.range.iter().try_for_each(|range| range.to_string().parse::<ValueRange>().map(drop))?;
        if self.convex && self.concave {
            refuse!("a function that is both convex and concave is a plane: state the class near:degree=1 instead");
        }
        Ok(())
    }

    #[doc(hidden)]
    pub fn constraints(&self, schema: &Schema) -> Result<ShapeConstraints> {
        let mut signs = vec![0.0; schema.dimension()];
        let columns = schema.columns();
        for (names, sign) in [(&self.increasing, 1.0), (&self.decreasing, -1.0)] {
            for name in names {
                let column = &columns[find_column(&columns, name)?];
                match schema.axes().find(|(input, _)| input.columns().contains(column)) {
                    Some((Input::Category { .. } | Input::Cycle { .. } | Input::Place { .. }, _)) | None => {
                        refuse!("{column:?} is a category, a cycle or a place, which has no order to rise or fall in")
                    }
                    Some((_, axes)) if signs[axes.start] == -sign => {
                        refuse!(
                            "a function that both rises and falls with {column:?} does not depend on it: leave it out"
                        )
                    }
                    Some((_, axes)) => signs[axes.start] = sign,
                }
            }
        }
        let curvature = f64::from(self.convex) - f64::from(self.concave);
        if curvature != 0.0 && schema.curved_input().is_some() {
            refuse!(
                "a category, a place or an input that wraps has no straight lines to be convex or concave along: leave that input out"
            );
        }
        Ok(ShapeConstraints { range: self.range.unwrap_or(ValueRange::ALL), signs, curvature })
    }

    /// Phrases such as "never falls as x rises".
    #[doc(hidden)]
    pub fn in_words(&self) -> Vec<String> {
        let range = self.range.map(|range| match range {
            ValueRange(f64::NEG_INFINITY, high) => format!("is at most {}", Exact(high)),
            ValueRange(low, f64::INFINITY) => format!("is at least {}", Exact(low)),
            ValueRange(low, high) => format!("lies between {} and {}", Exact(low), Exact(high)),
        });
        let along =
            |verb: &str, names: &[String]| (!names.is_empty()).then(|| format!("never {verb} with {}", listed(names)));
        let curvature =
            [(self.convex, "is convex"), (self.concave, "is concave")].map(|(holds, word)| holds.then(|| word.into()));
        let others = [range, along("falls", &self.increasing), along("rises", &self.decreasing)];
        others.into_iter().chain(curvature).flatten().collect()
    }
}

impl FromStr for ValueRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let end = |text: &str, open: f64| match syntax::number(text) {
            _ if text.trim().is_empty() => Some(open),
            number => number.filter(|&end| end == open || end.abs() <= 1e100),
        };
        match text.split_once(':').and_then(|(low, high)| end(low, Self::ALL.0).zip(end(high, Self::ALL.1))) {
            Some((low, high)) if low < high => Ok(Self(low, high)),
            _ => refuse!("a range is written LO:HI and runs upwards, as in 0:1, 0: or :100, not \"{text}\""),
        }
    }
}

impl fmt::Display for ValueRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |end: f64, open: f64| if end == open { String::new() } else { Exact(end).to_string() };
        write!(f, "{}:{}", end(self.0, Self::ALL.0), end(self.1, Self::ALL.1))
    }
}
stored_as_text!(ValueRange);
