//! A certificate, and the norm that it is in.

use std::fmt;
use std::str::FromStr;

use optrec_core::data::Domain;
use optrec_core::error::refuse;
use optrec_core::syntax::{self, stored_as_text};
use optrec_core::text::{Digits, Exact, listed, paragraph};
use optrec_core::{Error, Result};
use serde::Serialize;

use super::Witnesses;
use crate::model::Basis;

/// The L_q norm over the domain, in the table's units, for 1 ≤ q ≤ ∞. Written `l2`, `l1.5` or `sup`. The Sobolev norm `w1,Q`
/// adds the q-th power of the norm of the gradient, and `h1` is `w1,2`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Norm {
    exponent: f64,
    has_slopes: bool,
}

impl Norm {
    /// The largest size anywhere.
    pub const SUP: Self = Self { exponent: f64::INFINITY, has_slopes: false };
    /// The root of the integral of the square.
    pub const L2: Self = Self { exponent: 2.0, has_slopes: false };

    /// Its q.
    pub fn exponent(self) -> f64 {
        self.exponent
    }

    /// Whether it is a Sobolev norm.
    pub fn has_slopes(self) -> bool {
        self.has_slopes
    }
}

impl FromStr for Norm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let word = text.trim().to_lowercase();
        match word.strip_prefix('l').or(word.strip_prefix("w1,")).and_then(syntax::number) {
            _ if word == "sup" => Ok(Self::SUP),
            _ if word == "h1" => Ok(Self { has_slopes: true, ..Self::L2 }),
            Some(exponent) if (1.0..=100.0).contains(&exponent) || exponent == f64::INFINITY => {
                Ok(Self { exponent, has_slopes: word.starts_with('w') })
            }
            _ => refuse!(
                "a norm is sup, or l with an exponent from 1 to 100 as in l2 or l1.5, or with the gradient h1 or w1,inf, not \"{text}\""
            ),
        }
    }
}

impl fmt::Display for Norm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SUP => f.write_str("sup"),
            Self { exponent: 2.0, has_slopes: true } => f.write_str("h1"),
            Self { exponent, has_slopes } => write!(f, "{}{}", if has_slopes { "w1," } else { "l" }, Exact(exponent)),
        }
    }
}
stored_as_text!(Norm);

/// How near a model comes to the least worst-case error that any method can have on its data.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Certificate {
    /// The norm of the errors.
    pub norm: Norm,
    /// The region that it is taken over.
    pub domain: Option<Domain>,
    /// What the model's class and noise promise. With `confidence`, the figures hold for Gaussian errors whose root mean
    /// square is no larger than it is with probability `level`.
    pub basis: Basis,
    /// That probability.
    pub level: f64,
    /// A bracket on the Chebyshev radius of the functions that fit. Its lower end is half the distance of two of
    /// them, which are proved to lie beside the witnesses; or 0.
    pub optimal_error: [f64; 2],
    /// A bound on this model's distance from any function that fits.
    pub error: f64,
    /// `error` over the lower end: the model is optimal to within this factor.
    pub constant: f64,
    /// Whether a figure rests on a sample of sites: the integrals and the largest values, or the check that the
    /// witnesses have a shape and fit means. If so, the figures are estimates.
    pub sampled: bool,
    /// Whether the upper end and `error` are among those figures.
    pub sampled_upper: bool,
    /// For a class that is given by a table, its number of rows. The norm is then a mean over those, not an integral.
    pub mesh: Option<usize>,
    /// The same for the rows of a measure.
    pub measure: Option<usize>,
    /// By how much the witnesses miss the noise's set, for rounding; none if no witnesses were found.
    pub witness_misfit: Option<f64>,
    /// Half their distance: a lower bound on the optimal error for data that may be further off by that misfit.
    pub witness_radius: Option<f64>,
    /// Those witnesses.
    #[serde(skip)]
    pub witnesses: Option<Witnesses>,
    /// The same bracket for data that may be further off by each ε.
    pub inflated: Vec<Inflated>,
    /// A proved bracket on the function's greatest value over the domain; none if that has a category or lies on the globe.
    pub maximum: Option<[f64; 2]>,
    /// The same for its least value.
    pub minimum: Option<[f64; 2]>,
    /// How the upper end grows with the radius.
    pub by_radius: Vec<AtRadius>,
}

/// The upper end of the optimal error under some radius.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AtRadius {
    /// The radius.
    pub radius: f64,
    /// The upper end.
    pub error: f64,
}

/// The Chebyshev radius once the data may be further off by `epsilon`, in root mean square.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inflated {
    /// ε.
    pub epsilon: f64,
    /// A bracket on R(K(w, ε)).
    pub optimal_error: [f64; 2],
}

impl fmt::Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bracket = |[low, high]: [f64; 2]| format!("between {} and {}", Digits::down(low), Digits::up(high));
        let domain = self.domain.as_ref().map_or(String::new(), |domain| format!(" over {}", domain.in_words()));
        let how = if self.norm == Norm::SUP { "" } else { ", as a mean" };
        let domain = self.mesh.map_or(domain, |rows| format!(" over the {rows} rows of the class's table{how}"));
        let domain = self.measure.map_or(domain, |rows| format!(" over the {rows} rows of the measure{how}"));
        paragraph(f, "Norm", &format!("{}{domain}.", self.norm))?;
        let optimal = bracket(self.optimal_error);
        paragraph(f, "Optimal", &format!("The least worst-case error that any method can have is {optimal}."))?;
        let ratio = match self.witness_radius.zip(self.witness_misfit) {
            _ if self.constant.is_finite() => {
                format!("That is within {} times the optimal error.", Digits::up(self.constant))
            }
            Some((0.0, _)) => "The witnesses coincide, so no ratio to the optimal error is known.".into(),
            Some((radius, misfit)) => format!(
                "The optimal error is at least {} for data that may be off by {}, but these sites are so close for this \
                 class that so little may matter. So no ratio to it is known.",
                Digits::down(radius),
                Digits::up(misfit.max(f64::MIN_POSITIVE))
            ),
            None => {
                "No two functions were found that fit within the radius, so no ratio to the optimal error is known."
                    .into()
            }
        };
        let error = Digits::up(self.error);
        paragraph(f, "Model", &format!("This model's worst-case error is at most {error}. {ratio}"))?;
        for inflated in &self.inflated {
            let (epsilon, optimal) = (Exact(inflated.epsilon), bracket(inflated.optimal_error));
            let text = format!("With the data off by a further {epsilon}, the optimal error is {optimal}.");
            paragraph(f, "Inflated", &text)?;
        }
        if !self.by_radius.is_empty() {
            let each = self
                .by_radius
                .iter()
                .map(|own| format!("{} with a radius of {}", Digits::up(own.error), Digits::near(own.radius)));
            paragraph(f, "Radius", &format!("The optimal error is at most {}.", listed(&Vec::from_iter(each))))?;
        }
        if let Some((most, least)) = self.maximum.zip(self.minimum) {
            let (most, least) = (bracket(most), bracket(least));
            paragraph(f, "Extremes", &format!("The function's greatest value is {most}, and its least {least}."))?;
        }
        let mut basis = match self.basis {
            Basis::Confidence => format!(
                "confidence. The figures hold for errors as small as they are with probability {}.",
                Exact(self.level)
            ),
            Basis::Assumed => {
                "assumed. The figures hold if the radius, which was taken from the data, is right.".into()
            }
            basis => format!("{basis}. The figures hold for the stated class, radius and noise."),
        };
        if self.sampled {
            basis += match self.sampled_upper {
                true => " Those of the error rest on a sample of sites, so they are estimates, not proofs.",
                false => {
                    " The lower end of the optimal error rests on a sample of sites or on a solver's tolerance, so it and the ratio are estimates, not proofs."
                }
            };
        }
        paragraph(f, "Basis", &basis)
    }
}
