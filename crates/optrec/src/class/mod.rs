//! Classes of functions: their norms, their fits, and the weights that bound them.

pub mod kernel;

use crate::bounds::verify::Band;
use crate::{Result, Sites};

/// A class and its evidence, ready to bound queries.
pub trait Prover: Send + Sync {
    /// How many sites to give [`Prover::bands`] at once: enough for it to be efficient, few enough to show progress.
    fn block_size(&self) -> usize;

    /// What is proved at each site.
    fn bands(&self, sites: &Sites) -> Result<Vec<Band>>;
}

/// The least norm of a function that fits the data.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct LeastNorm {
    /// A proved lower bound.
    pub lower: f64,
    /// The norm of a function that fits within the solver's tolerance, if one was found.
    pub upper: Option<f64>,
}
