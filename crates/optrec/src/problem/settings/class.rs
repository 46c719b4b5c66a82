//! What is known of the function.

use std::fmt;
use std::str::FromStr;

use crate::error::refuse;
use crate::problem::spec::{self, Spec, keywords, stored_as_text};
use crate::text::Exact;
use crate::{Error, Result};

/// A family of functions with a norm, which a radius can bound.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Class {
    /// Nothing is known: a class is chosen from the data.
    #[default]
    Auto,
    /// The native space of a Matérn kernel with k(x, x) = 1.
    Matern(Matern),
    /// Functions of one to three inputs, normed by the root of their bending energy over the whole space.
    ThinPlate,
}

/// The keys of a Matérn class. Those left out are estimated.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matern {
    /// The smoothness ν.
    pub nu: Option<Smoothness>,
    /// One length for all inputs, or one for each, in the inputs' own units.
    pub lengths: Option<Vec<f64>>,
    /// The polynomials that cost no norm.
    pub trend: Option<Trend>,
}

/// The smoothness ν of a Matérn kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Smoothness {
    /// ν = 1/2: continuous, with kinks.
    Half,
    /// ν = 3/2: with continuous slopes.
    ThreeHalves,
    /// ν = 5/2: with continuous curvature.
    FiveHalves,
    /// ν = ∞: the Gaussian kernel.
    Infinite,
}
keywords!(Smoothness, "nu", { Half => "0.5", ThreeHalves => "1.5", FiveHalves => "2.5", Infinite => "inf" });

impl Smoothness {
    /// Every smoothness, from the roughest.
    pub const ALL: [Self; 4] = [Self::Half, Self::ThreeHalves, Self::FiveHalves, Self::Infinite];
}

/// Polynomials that a seminorm does not see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trend {
    /// No polynomial is free: far from the data the fit returns to zero.
    None,
    /// Constants.
    Constant,
    /// Constants and slopes.
    Linear,
}
keywords!(Trend, "a trend", { None => "none", Constant => "constant", Linear => "linear" });

impl Class {
    /// The keys that the norm depends on and that are not stated.
    pub(crate) fn missing_keys(&self) -> Vec<&'static str> {
        match self {
            Self::Auto | Self::ThinPlate => Vec::new(),
            Self::Matern(Matern { nu, lengths, trend }) => {
                let keys = [("nu", nu.is_none()), ("length", lengths.is_none()), ("trend", trend.is_none())];
                keys.into_iter().filter_map(|(key, missing)| missing.then_some(key)).collect()
            }
        }
    }
}

impl FromStr for Class {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut spec = Spec::parse(text)?;
        let class = match spec.name.as_str() {
            "auto" => Self::Auto,
            "thin-plate" => Self::ThinPlate,
            "matern" | "matérn" => Self::Matern(Matern {
                nu: spec.take("nu", "0.5, 1.5, 2.5 or inf", |nu| spec::number(nu)?.to_string().parse().ok())?,
                lengths: spec.take("length", "a positive number, or one for each input as in 0.3/0.5", |list| {
                    list.split('/').map(|length| spec::number(length).filter(|&x| spec::is_scale(x))).collect()
                })?,
                trend: spec.take("trend", "none, constant or linear", |trend| trend.parse().ok())?,
            }),
            name => refuse!("there is no class \"{name}\": the classes are auto, matern and thin-plate"),
        };
        spec.finish(class)
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::ThinPlate => f.write_str("thin-plate"),
            Self::Matern(Matern { nu, lengths, trend }) => {
                let list = |lengths: &Vec<f64>| Vec::from_iter(lengths.iter().map(|&x| Exact(x).to_string())).join("/");
                let keys = [
                    ("nu", nu.map(|nu| nu.to_string())),
                    ("length", lengths.as_ref().map(list)),
                    ("trend", trend.map(|trend| trend.to_string())),
                ];
                spec::write(f, "matern", &keys)
            }
        }
    }
}
stored_as_text!(Class);
