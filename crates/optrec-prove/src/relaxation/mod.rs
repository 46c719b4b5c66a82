//! The general method, for problems that have no faster one: any measurements, and classes that are not balls.
//!
//! A class describes itself twice as a conic set, from outside and from inside. A [`Relaxation`] holds what every
//! function of the class gives at some sites, and perhaps more, so `region` proves bounds from it. A [`Subspace`] holds
//! functions of the class only, so `solve` finds fits and witnesses in it. Both work with (f − centre)/unit.

mod chain;
mod holder;
mod levels;
mod pieces;
mod region;
mod solve;
mod spaces;
mod witness;

pub use chain::Chain;
pub use holder::Holder;
pub use levels::Levels;
use optrec_core::data::{Functional, Sites};
use optrec_core::function::Function;
use optrec_core::spec::Space;
use optrec_core::{Error, Result};
use optrec_dense::conic::{Affine, Program};
pub use pieces::cut;
pub use region::{Region, RowChooser};
pub use solve::{Found, Goal, Inequalities, Separator, solve};
pub use spaces::{Hinges, Splines};
pub use witness::witnesses;

use crate::evidence::Evidence;

#[derive(Debug, Clone, Copy)]
pub struct Scale {
    pub centre: f64,
    pub unit: f64,
}

impl Scale {
    /// A centre is taken off only where that rounds no weight.
    fn of(data: &Evidence, has_constants: bool) -> Self {
        let (centre, unit) =
            data.centre_and_unit(has_constants && (0..data.len()).all(|row| data.sites.kind(row).is_some()));
        Self { centre, unit }
    }

    /// Each row's form less its datum.
    fn errors(self, data: &Evidence, forms: &[Affine]) -> Vec<Affine> {
        let datum = |row: usize| Affine::constant((data.values[row] - self.centre * data.sites.mass(row)) / self.unit);
        (0..data.len()).map(|row| forms[row].plus(-1.0, &datum(row))).collect()
    }
}

/// A class as a conic set.
pub struct ConicSet {
    pub program: Program,
    /// At least the norm, over the unit of the data and that of the norm. It is 0 for a class that has none.
    pub norm: Affine,
    /// What each site measures.
    pub forms: Vec<Affine>,
}

/// An outer approximation of a class.
pub struct Relaxed {
    pub set: ConicSet,
    /// Each function of the class has a point in the set at which no variable is larger than this times 1 + N + the norm.
    /// Here N is the largest size of its [`Relaxation::anchors`].
    pub growth: f64,
}

/// A functional that stands for a box, and by how much the values in the box can differ from it.
pub struct CellBound {
    pub functional: Functional,
    /// For each unit of N, and of the norm.
    pub per_anchor: f64,
    pub per_norm: f64,
}

/// What both descriptions say of a class.
pub trait Scaled: Send + Sync {
    /// Whether a constant can be taken off its functions.
    fn has_constants(&self) -> bool;

    /// The norm of a function that varies by about 1.
    fn norm_unit(&self) -> f64 {
        1.0
    }
}

pub trait Relaxation: Scaled {
    /// None if the class does not define what some site measures.
    fn relax(&self, sites: &Sites, scale: Scale) -> Option<Relaxed>;

    /// What pins down the part of a function that costs no norm.
    fn anchors(&self) -> Anchors;

    /// A bound on N for the functions that fit, if the class has a quicker way to one than a program for each anchor.
    fn anchor_size(&self, _: &Evidence, _radius: f64, _: Scale) -> Option<f64> {
        None
    }

    /// How many rows a query's program takes.
    fn near_rows(&self) -> usize;

    fn cell(&self, cell: &[[f64; 2]]) -> CellBound;
}

pub enum Anchors {
    /// So many of the first variables.
    Variables(usize),
    Sites(Sites),
}

type Rule<'a, From, To> = Box<dyn Fn(&From) -> To + 'a>;

/// Functions of a class, as a conic set.
pub struct Parametrisation<'a> {
    pub set: ConicSet,
    pub spec: Space,
    /// The function at a point, in the table's units, with its norm in those of the conic set.
    pub function: Rule<'a, [f64], (Function, f64)>,
    /// What other sites measure, in a linear space.
    pub forms: Option<Rule<'a, Sites, Vec<Affine>>>,
    /// Inequalities that were left out of the set, and that a point breaks.
    pub cuts: Option<Rule<'a, [f64], Vec<Affine>>>,
}

pub trait Subspace: Scaled {
    /// Enough of the class to serve these sites.
    fn parametrise(&self, sites: &Sites, scale: Scale) -> Result<Parametrisation<'_>>;
}

/// Refuses more rows than a program of some kind can take.
pub fn check_rows(count: usize, limit: usize) -> Result<()> {
    Error::check_limit("rows, in a problem of this kind,", count, limit, "fit a part of them")?;
    Ok(())
}
