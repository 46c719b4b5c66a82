//! Lipschitz and Hölder classes: |f(x) − f(y)| ≤ K·ω(x, y), in any dimension, where ω is a power of a distance.
//!
//! Values at the sites that obey this extend to the whole space with the same K (McShane, 1934). So every question
//! about the class is one about those values, and the fit is the function midway between their two envelopes.

pub mod least;
mod prover;
pub mod regression;

use optrec_core::data::{Array, Sites};
use optrec_core::function::envelope::{Envelope, Modulus};
pub use prover::LipschitzBall;

use crate::evidence::Evidence;

/// The function midway between the envelopes of some values. It has the constant even if they have not.
pub fn through(sites: &Sites, values: Array, constant: f64, modulus: &Modulus) -> Envelope {
    Envelope::new(sites.clone(), [values.clone(), values], constant, modulus.clone())
}

/// The least and the greatest value that each row allows, if each error is bounded.
pub fn floors_and_ceilings(evidence: &Evidence) -> [Array; 2] {
    if evidence.is_exact() {
        return [evidence.values.clone(), evidence.values.clone()];
    }
    let ranges = (0..evidence.len()).map(|row| evidence.range(row));
    [ranges.clone().map(|range| range.low).collect(), ranges.map(|range| range.high).collect()]
}
