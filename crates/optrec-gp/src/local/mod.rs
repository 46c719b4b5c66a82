//! Kernel classes on more sites than one dense system can hold, at a cost that grows as the sites do.
//!
//! Where noise hides the differences among neighbours, `bins` pools them. `scales` estimates the kernel from small
//! blocks at every scale. `smooth` fits it on the tiles of `layout`, each a `patch` with perhaps a `bend`, and where tiles
//! are too small to see all that matters, on what a `base` of low rank leaves. `near` says how far that fit may be off, and
//! `regress` joins these steps.
//!
//! With a radius, `prover` bounds each query by the rows around it, or by `pools` of them, and by a credit for the
//! norm that all the others have spent. `least` finds that credit, through the solver in `ordered`.

pub mod bins;
pub mod inducing;
pub mod layout;
pub mod panels;
pub mod patch;
pub mod plate;
pub mod tiles;
pub mod vecchia;

use std::borrow::Cow;
use std::sync::OnceLock;

use optrec_core::spatial::neighbours::Surround;

use crate::pooled::Pooled;

/// Distinct sites with their values, ready to be searched.
pub struct Survey<'a> {
    pub data: Cow<'a, Pooled>,
    pub surround: Surround,
    /// For each node of the tree, the sum of one over the variances of its sites.
    weights: OnceLock<Vec<f64>>,
}

impl<'a> Survey<'a> {
    pub fn new(data: Cow<'a, Pooled>, rates: Vec<f64>) -> Self {
        Self { surround: Surround::new(&data.sites, rates), data, weights: OnceLock::new() }
    }

    /// Builds the tree anew, unless these rates are nearly in proportion to those that it has.
    pub fn follow(&mut self, rates: Vec<f64>) {
        if !self.surround.suits(&rates) {
            (self.surround, self.weights) = (Surround::new(&self.data.sites, rates), OnceLock::new());
        }
    }
}

/// The entry for one, two or three inputs, or the last for more.
pub fn by_dimension<T: Copy>(dimension: usize, entries: [T; 4]) -> T {
    entries[dimension.min(4) - 1]
}
