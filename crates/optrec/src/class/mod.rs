//! Classes of functions: their norms, their fits, and the weights that bound them.

pub mod besov;
pub mod domain;
mod field;
pub mod kernel;
pub mod least_squares;
pub mod lipschitz;
mod network;
pub mod penalty;
pub mod sobolev;
pub mod variation;

use crate::bounds::verify::Band;
use crate::space::function::{Function, Within};
use crate::{Domain, Result, Sites};

/// A class, a radius and some evidence, ready to say what the functions that fit can do.
pub trait Prover: Send + Sync {
    /// How many sites to give [`Prover::bands`] at once: enough for it to be efficient, few enough to show progress.
    fn block_size(&self) -> usize;

    /// About how many sites it can bound in a second or two.
    fn effort(&self) -> usize;

    /// What is proved at each site.
    fn bands(&self, sites: &Sites) -> Result<Vec<Band>>;

    /// The bands, and a function's values at the same sites, which a class may know how to find in one pass.
    fn bands_beside(&self, sites: &Sites, function: &Function) -> Result<(Vec<Band>, Vec<f64>)> {
        Ok((self.bands(sites)?, function.values(sites)))
    }

    /// What every function that fits data with bounded noise does throughout a box of the domain.
    fn within(&self, cell: &[[f64; 2]]) -> Within;

    /// Two functions within the radius that should fit the data and lie far apart, the lower first, if any are found.
    fn witnesses(&self, aim: &Aim) -> Result<Option<[Function; 2]>>;

    /// A bound on the L_q distance from `centre` to any function that fits, where the class knows one that uses the
    /// fact that a function cannot be extreme everywhere at once.
    fn distance_bound(&self, _centre: &Function, _aim: &Aim) -> Result<Option<f64>> {
        Ok(None)
    }
}

/// The norm in which witnesses should differ.
pub struct Aim<'a> {
    /// The q of L_q, which may be infinite.
    pub exponent: f64,
    pub domain: &'a Domain,
    /// Where the bounds are widest.
    pub widest: &'a [f64],
}

/// The least norm of a function that fits the data.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct LeastNorm {
    /// A proved lower bound.
    pub lower: f64,
    /// The norm of a function that fits within the solver's tolerance, if one was found.
    pub upper: Option<f64>,
}
