//! The part of a summary that says what was read.

use serde::Serialize;

use crate::Samples;
use crate::text::{Digits, counted, listed};

/// What a fit read from its table.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reading {
    /// The rows that were used.
    pub samples: usize,
    /// The rows that were left out for a gap.
    pub left_out: usize,
    /// The names of the inputs.
    pub inputs: Vec<String>,
    /// The inputs that have one value in every row.
    pub constant_inputs: Vec<String>,
    /// The name of the target.
    pub target: String,
}

impl Reading {
    pub(super) fn of(samples: &Samples) -> Self {
        let sides = samples.inputs().iter().zip(samples.sites().extent());
        Self {
            samples: samples.len(),
            left_out: samples.left_out(),
            inputs: samples.inputs().to_vec(),
            constant_inputs: sides.filter(|(_, [low, high])| low == high).map(|(name, _)| name.clone()).collect(),
            target: samples.target().into(),
        }
    }

    pub(super) fn in_words(&self) -> String {
        let mut text =
            format!("{}, to predict {} from {}.", counted(self.samples, "row"), self.target, listed(&self.inputs));
        if self.left_out > 0 {
            text += &format!(" Left out {} with a gap.", counted(self.left_out, "row"));
        }
        if !self.constant_inputs.is_empty() && self.samples > 1 {
            text +=
                &format!(" The data show nothing of the effect of {}: it never varies.", listed(&self.constant_inputs));
        }
        text
    }

    /// A phrase for the length of each input that varies.
    pub(super) fn lengths_in_words(&self, lengths: &[f64]) -> Vec<String> {
        let varying = self.inputs.iter().zip(lengths).filter(|(name, _)| !self.constant_inputs.contains(name));
        varying.map(|(name, &length)| format!("{} in {name}", Digits::near(length))).collect()
    }
}
