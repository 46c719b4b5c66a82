//! Lipschitz and Hölder classes: |f(x) − f(y)| ≤ K·|x − y|^α, in any dimension.
//!
//! Values at the sites that obey this extend to the whole space with the same K (McShane, 1934). So every question
//! about the class is one about those values, and the fit is the function midway between their two envelopes.

pub mod least;
mod prover;
pub mod regression;

use optrec_core::data::{Array, Sites};
use optrec_core::function::envelope::Envelope;
use optrec_core::numeric::rounding::{self, above};
pub use prover::LipschitzBall;

use crate::evidence::Evidence;

/// An upper bound on |a − b|^α, and 0 if the sites are equal.
fn reach(a: &[f64], b: &[f64], exponent: f64) -> f64 {
    if a == b { 0.0 } else { above(rounding::length(a.iter().zip(b).map(|(a, b)| a - b)).powf(exponent), 8) }
}

/// The function midway between the envelopes of some values. It has the constant even if they have not.
pub fn through(sites: &Sites, values: Array, constant: f64, exponent: f64) -> Envelope {
    Envelope::new(sites.clone(), [values.clone(), values], constant, exponent)
}

/// The least and the greatest value that each row allows, if each error is bounded.
pub fn floors_and_ceilings(evidence: &Evidence) -> [Array; 2] {
    if evidence.is_exact() {
        return [evidence.values.clone(), evidence.values.clone()];
    }
    let ranges = (0..evidence.len()).map(|row| evidence.range(row));
    [ranges.clone().map(|range| range.low).collect(), ranges.map(|range| range.high).collect()]
}
