//! The members of a mix that are no Gaussian process of its inputs.

use std::fmt;

use crate::Result;
use crate::error::refuse;
use crate::syntax::{self, Spec, key, word};

/// The deepest tree, the most rounds of boosting, and the most cycles of a perceptron. They limit the work of a spec.
const MOST: [usize; 3] = [20, 20_000, 10];

/// A learner, with how far it is trained. The seed settles the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// A sum of one curve for each input.
    Additive,
    /// Boosted trees.
    Trees { depth: usize, rounds: usize },
    /// A deep network.
    Perceptron { cycles: usize },
    /// A shallow ReLU network of small variation norm.
    Ridges,
    /// A Gaussian process on the few directions along which that network varies.
    Directions,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rival {
    /// Its share of the mean. The processes share what is left.
    pub weight: f64,
    pub method: Method,
}

impl Rival {
    /// The rival that a spec names, if it names one.
    pub(super) fn read(spec: &mut Spec) -> Result<Option<Self>> {
        let name = spec.name.clone();
        let mut count = |key: &'static str, most: usize| {
            let read = |text: &str| text.parse().ok().filter(|count| (1..=most).contains(count));
            match spec.take(key, &format!("a whole number from 1 to {most}"), read)? {
                Some(count) => Ok(count),
                None => refuse!("{name} in a mix needs its {key}"),
            }
        };
        let method = match name.as_str() {
            "additive" => Method::Additive,
            "trees" => Method::Trees { depth: count("depth", MOST[0])?, rounds: count("rounds", MOST[1])? },
            "perceptron" => Method::Perceptron { cycles: count("cycles", MOST[2])? },
            "ridges" => Method::Ridges,
            "directions" => Method::Directions,
            _ => return Ok(None),
        };
        Ok(Some(Self { weight: spec.number("weight", "above 0 and at most 1", 1e-150..=1.0)?.unwrap_or(1.0), method }))
    }
}

impl fmt::Display for Rival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, own) = match self.method {
            Method::Additive => ("additive", Vec::new()),
            Method::Trees { depth, rounds } => {
                ("trees", vec![word("depth", Some(depth)), word("rounds", Some(rounds))])
            }
            Method::Perceptron { cycles } => ("perceptron", vec![word("cycles", Some(cycles))]),
            Method::Ridges => ("ridges", Vec::new()),
            Method::Directions => ("directions", Vec::new()),
        };
        syntax::write(f, name, &[vec![key("weight", Some(self.weight).filter(|&weight| weight != 1.0))], own].concat())
    }
}
