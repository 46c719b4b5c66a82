//! What a fit minimises.

use std::fmt;
use std::str::FromStr;

use super::LeastSquares;
use crate::error::refuse;
use crate::syntax::{self, Spec, key, stored_as_text};
use crate::{Error, Result};

/// The loss of the discrete problem.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Loss {
    /// misfit^α + μ·norm^β, where the misfit is the root mean square of the errors on the data and the norm is the
    /// class's, both in the table's units.
    Penalty {
        /// The weight μ of the norm; chosen if left out. With 0, the least-squares fit with the smallest coefficients.
        mu: Option<f64>,
        /// The power α ≥ 1 of the misfit.
        alpha: f64,
        /// The power β ≥ 1 of the norm.
        beta: f64,
    },
    /// The misfit alone, over networks of one width.
    LeastSquares(LeastSquares),
    /// τ·misfit + the distance from the class in the sup norm. It needs a radius, or a class that takes none.
    Distance {
        /// The weight τ of the misfit.
        tau: f64,
    },
}

impl FromStr for Loss {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut spec = Spec::parse(text)?;
        let loss = match spec.name.as_str() {
            "least-squares" => Self::LeastSquares(LeastSquares::read(&mut spec)?),
            "distance" => {
                Self::Distance { tau: spec.number("tau", "a number from 1e-6 to 1e6", 1e-6..=1e6)?.unwrap_or(1.0) }
            }
            "penalty" => Self::Penalty {
                mu: spec.number("mu", "a number of 0 or more", 0.0..=f64::MAX)?,
                alpha: spec.number("alpha", "a number from 1 to 100", 1.0..=100.0)?.unwrap_or(1.0),
                beta: spec.number("beta", "a number from 1 to 100", 1.0..=100.0)?.unwrap_or(1.0),
            },
            name => refuse!("there is no loss \"{name}\": the losses are penalty, distance and least-squares"),
        };
        spec.finish(loss)
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Penalty { mu, alpha, beta } => {
                syntax::write(f, "penalty", &[key("mu", mu), key("alpha", Some(alpha)), key("beta", Some(beta))])
            }
            Self::LeastSquares(keys) => keys.fmt(f),
            Self::Distance { tau } => syntax::write(f, "distance", &[key("tau", Some(tau))]),
        }
    }
}
stored_as_text!(Loss);
