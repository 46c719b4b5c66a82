//! What a search is asked for, and the runs that it has so far.

use std::fmt;
use std::str::FromStr;

use optrec_core::data::{Sites, least_penalty};
use optrec_core::error::refuse;
use optrec_core::text::Exact;
use optrec_core::{Error, Result, syntax};

/// A value marks a failure if it is past the first of these, or is round and lies the second times as far out as any below it.
const HUGE: f64 = 1e30;
const APART: f64 = 100.0;

/// What a search for an optimum is told.
#[derive(Debug, Clone, Copy, Default)]
pub struct Search<'a> {
    /// Whether the greatest value is sought, or the least.
    pub is_maximum: bool,
    /// Bounds on other targets.
    pub constraints: &'a [Constraint],
    /// The inputs that take whole numbers only.
    pub whole: &'a [String],
    /// The runs that are left, with those now asked for, if that is known. The last ones stay near the best.
    pub runs_left: Option<usize>,
}

/// A bound on a target, written `g<=0` or `g>=2`.
#[derive(Debug, Clone, PartialEq)]
pub struct Constraint {
    /// The target's name.
    pub target: String,
    /// Whether it must not exceed the limit, or not fall below it.
    pub is_at_most: bool,
    /// The limit.
    pub limit: f64,
}

impl FromStr for Constraint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text
            .rfind(['<', '>'])
            .map(|at| (text[..at].trim(), text[at..].starts_with('<'), text[at + 1..].trim_start_matches('=')));
        match parts.and_then(|(target, is_at_most, limit)| Some((target, is_at_most, syntax::number(limit.trim())?))) {
            Some((target, is_at_most, limit)) if limit.is_finite() && !target.is_empty() => {
                Ok(Self { target: target.into(), is_at_most, limit })
            }
            _ => refuse!("a constraint is written as in g<=0 or stress>=2, not \"{text}\""),
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.target, if self.is_at_most { "<=" } else { ">=" }, Exact(self.limit))
    }
}

/// What one quantity came to in some runs, turned so that less is better. A constraint holds where it is at most 0.
#[derive(Debug, Clone)]
pub struct Outcome {
    /// The sites of the runs.
    pub sites: Sites,
    /// Its value in each, with NaN for a failure.
    pub values: Vec<f64>,
}

impl Outcome {
    /// Whether each value marks a failure: a gap, or a number such as 1e10 that was given in place of one.
    pub fn failures(values: &[f64]) -> Vec<bool> {
        let least = least_penalty(values.iter().copied().filter(|own| own.abs() < HUGE), APART);
        values.iter().map(|own| !(own.abs() < HUGE && least.is_none_or(|least| *own < least))).collect()
    }

    /// The runs that gave a value, and the sites of the others.
    pub(super) fn parted(&self) -> (Self, Sites) {
        let failures = Self::failures(&self.values);
        let (failed, good): (Vec<_>, Vec<_>) = (0..failures.len()).partition(|&run| failures[run]);
        (self.select(&good), self.sites.select(failed))
    }

    pub(super) fn select(&self, runs: &[usize]) -> Self {
        Self {
            sites: self.sites.select(runs.iter().copied()),
            values: runs.iter().map(|&run| self.values[run]).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failures(values: &[f64]) -> Vec<usize> {
        let all = Outcome::failures(values);
        (0..values.len()).filter(|&run| all[run]).collect()
    }

    #[test]
    fn round_penalties_are_failures_and_steep_walls_are_not() {
        assert_eq!(failures(&[1.5, 1e10, 2.5, f64::NAN, 99_999.0, 3.1e38, 2.0]), [1, 3, 4, 5]);
        assert!(failures(&[0.0, 1000.0, 3000.0]).is_empty());
        assert!(failures(&[3.0, 3.000_000_001, 840.2, 1_015_690.3]).is_empty());
        assert!(failures(&[120.5, 431.0, 1000.0]).is_empty());
    }
}
