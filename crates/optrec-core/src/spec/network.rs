//! Shallow networks as spaces, and the keys of their least-squares loss.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::whole;
use crate::Result;
use crate::syntax::{self, Spec, word};

/// The most terms that a spec may ask for. A fit has lower limits of its own, which depend on the data.
const MOST_TERMS: usize = 100_000;

/// A constant plus a sum of terms, each with an outer weight and inner parameters of its own.
#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    /// The form of each term.
    pub terms: Terms,
    /// How many terms there may be; chosen if left out.
    pub width: Option<usize>,
}

/// The form of a network's terms.
#[derive(Debug, Clone, PartialEq)]
pub enum Terms {
    /// max(a·x + b, 0).
    Relu,
    /// 1/(1 + e^−(a·x + b)).
    Sigmoid,
    /// φ(A·x + b), with a square matrix A.
    Affine(Generator),
    /// φ(a·x + b), with a number a: a free centre and a free size.
    Radial(Generator),
}

/// The function φ(u) whose moved copies a network adds up.
#[derive(Debug, Clone, PartialEq)]
pub enum Generator {
    /// e^−|u|².
    Gaussian,
    /// 1/(1 + |u|²).
    Rational,
    /// 1/(1 + e^(|u|² − 1)).
    Logistic,
    /// max(1 − |u|², 0)³.
    Bump,
    /// |u|^degree, for radial terms only.
    Polynomial {
        /// From 1 to 15. An even one spans a fixed space of polynomials, whatever the width.
        degree: usize,
    },
    /// One made by [`Generator::own`].
    Own(OwnGenerator),
}

type Formula = dyn Fn(&[f64], &mut [f64]) -> f64 + Send + Sync;

/// A generator written in code. It equals only its own clones.
#[derive(Clone)]
pub struct OwnGenerator(pub Arc<Formula>);

impl Generator {
    /// A generator from a function that returns φ(u) and writes its gradient. Training starts from terms that vary
    /// where |u| is about 1. A model that uses it cannot be saved.
    pub fn own(formula: impl Fn(&[f64], &mut [f64]) -> f64 + Send + Sync + 'static) -> Self {
        Self::Own(OwnGenerator(Arc::new(formula)))
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Gaussian => "gaussian",
            Self::Rational => "rational",
            Self::Logistic => "logistic",
            Self::Bump => "bump",
            Self::Polynomial { .. } => "polynomial",
            Self::Own(_) => "own",
        }
    }

    fn read(spec: &mut Spec, is_radial: bool) -> Result<Self> {
        let all = [Self::Gaussian, Self::Rational, Self::Logistic, Self::Bump, Self::Polynomial { degree: 3 }];
        let (known, expected) = match is_radial {
            true => (&all[..], "gaussian, rational, logistic, bump or polynomial"),
            false => (&all[..4], "gaussian, rational, logistic or bump"),
        };
        let named = |name: &str| known.iter().find(|known| known.name().eq_ignore_ascii_case(name)).cloned();
        let mut generator = spec.take("generator", expected, named)?.unwrap_or(Self::Gaussian);
        if let Self::Polynomial { degree } = &mut generator {
            *degree = spec.take("degree", "a whole number from 1 to 15", whole(1..=15))?.unwrap_or(*degree);
        }
        Ok(generator)
    }
}

impl PartialEq for OwnGenerator {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for OwnGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OwnGenerator")
    }
}

impl Terms {
    #[doc(hidden)]
    pub fn generator(&self) -> Option<&Generator> {
        match self {
            Self::Relu | Self::Sigmoid => None,
            Self::Affine(generator) | Self::Radial(generator) => Some(generator),
        }
    }
}

#[doc(hidden)]
impl Network {
    /// The network that a spec names, if it names one.
    pub fn read(spec: &mut Spec) -> Result<Option<Self>> {
        let terms = match spec.name.as_str() {
            "relu" => Terms::Relu,
            "sigmoid" => Terms::Sigmoid,
            "affine" => Terms::Affine(Generator::read(spec, false)?),
            "rbf" => Terms::Radial(Generator::read(spec, true)?),
            _ => return Ok(None),
        };
        Ok(Some(Self { terms, width: spec.take("width", "a whole number from 1 to 100000", whole(1..=MOST_TERMS))? }))
    }

    /// Holds one built in code to the ranges of one that was typed.
    pub fn check(&self) -> Result<()> {
        let terms = if let Some(Generator::Own(_)) = self.terms.generator() { &Terms::Relu } else { &self.terms };
        Self::read(&mut Spec::parse(&Self { terms: terms.clone(), width: self.width }.to_string())?).map(drop)
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.terms {
            Terms::Relu => "relu",
            Terms::Sigmoid => "sigmoid",
            Terms::Affine(_) => "affine",
            Terms::Radial(_) => "rbf",
        };
        let generator = self.terms.generator();
        let degree = if let Some(Generator::Polynomial { degree }) = generator { Some(degree) } else { None };
        let keys =
            [word("generator", generator.map(Generator::name)), word("degree", degree), word("width", self.width)];
        syntax::write(f, name, &keys)
    }
}

impl Serialize for Terms {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(Generator::Own(_)) = self.generator() {
            return Err(ser::Error::custom("a model whose generator was written in code cannot be saved"));
        }
        serializer.collect_str(&Network { terms: self.clone(), width: None })
    }
}

impl<'de> Deserialize<'de> for Terms {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let network = Spec::parse(&text).and_then(|mut spec| Network::read(&mut spec)).map_err(de::Error::custom)?;
        network.map(|network| network.terms).ok_or_else(|| de::Error::custom(format!("{text:?} is no network")))
    }
}

/// The keys of Maiorov's least-squares estimator.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct LeastSquares {
    /// His M: the fit stays between −M and M.
    pub bound: Option<f64>,
    /// His K: no outer weight or inner parameter is larger, with the domain mapped to [−1, 1] along each input.
    pub weights: Option<f64>,
    /// The number r of derivatives, which makes the width m^(d/(2r + d)) for m rows of d inputs unless it is stated.
    pub smoothness: Option<f64>,
}

impl LeastSquares {
    #[doc(hidden)]
    pub fn read(spec: &mut Spec) -> Result<Self> {
        const SIZE: &str = "a number from 1e-100 to 1e100";
        Ok(Self {
            bound: spec.number("bound", SIZE, 1e-100..=1e100)?,
            weights: spec.number("weights", SIZE, 1e-100..=1e100)?,
            smoothness: spec.number("smoothness", "above 0 and at most 1000", f64::MIN_POSITIVE..=1000.0)?,
        })
    }
}

impl fmt::Display for LeastSquares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = [("bound", self.bound), ("weights", self.weights), ("smoothness", self.smoothness)];
        syntax::write(f, "least-squares", &keys.map(|(name, value)| syntax::key(name, value)))
    }
}
