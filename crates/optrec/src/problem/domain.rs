//! The box of interest.

use std::fmt;
use std::str::FromStr;

use super::spec::{self, stored_as_text};
use crate::error::refuse;
use crate::text::Exact;
use crate::{Error, Result};

/// The least and greatest value of each input. Written `LO:HI,LO:HI,…`.
#[derive(Debug, Clone, PartialEq)]
pub struct Domain(Vec<[f64; 2]>);

impl Domain {
    /// A box from its sides.
    ///
    /// # Errors
    /// If it has no side, or a side is not finite or runs backwards.
    pub fn new(sides: Vec<[f64; 2]>) -> Result<Self> {
        if let Some(&[low, high]) = sides.iter().find(|&&[low, high]| !(-1e100 <= low && low <= high && high <= 1e100))
        {
            refuse!("each side of the domain must run upwards and be finite, unlike {}:{}", Exact(low), Exact(high));
        }
        if sides.is_empty() {
            refuse!("the domain needs a side for each input");
        }
        Ok(Self(sides))
    }

    /// The ends of each side.
    pub fn sides(&self) -> &[[f64; 2]] {
        &self.0
    }

    /// Whether the site lies in the box or on its boundary.
    pub fn contains(&self, site: &[f64]) -> bool {
        self.0.iter().zip(site).all(|([low, high], x)| low <= x && x <= high)
    }
}

impl FromStr for Domain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let side =
            |side: &str| side.split_once(':').and_then(|(low, high)| Some([spec::number(low)?, spec::number(high)?]));
        match text.split(',').map(side).collect() {
            Some(sides) => Self::new(sides),
            None => refuse!("a domain is written LO:HI for each input, as in 0:1,-5:5, not \"{text}\""),
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides = self.0.iter().map(|&[low, high]| format!("{}:{}", Exact(low), Exact(high)));
        f.write_str(&Vec::from_iter(sides).join(","))
    }
}
stored_as_text!(Domain);
