//! Classes on a box, Sobolev and Besov: fitted in a discrete space, and bounded through a dual field.

mod besov;
mod discrete;
mod exact;
mod prover;
mod sobolev;
mod witness;

pub use besov::Class as BesovClass;
pub use discrete::{Discrete, Goal, Solution, by_cones, least_squares, misfit_in, require_fit};
use optrec_core::data::{Domain, Sites};
use optrec_core::spatial::grid::Cubature;
use optrec_core::spec::{Besov, Class, Sobolev, Space};
use optrec_core::{Error, Result};
pub use prover::DomainBall;
pub use witness::blend;

use crate::evidence::Evidence;
use crate::field::{Field, Patch};
use crate::graph::{Edge, Star};
use crate::prover::Metric;

/// The most memory that a discrete problem may take. A larger one is refused, so that a laptop is not driven to swap.
const MOST_BYTES: f64 = 4e9;

/// A class on a box, with every key known.
pub trait OnDomain: Send + Sync {
    /// The exponent p of the norm.
    fn exponent(&self) -> f64;

    /// The space that `wanted` asks for, with what it leaves open chosen for the data and made finer `refinement` times.
    /// None if that would be no finer than before.
    fn space(&self, wanted: Option<&Space>, data: &Evidence, refinement: usize) -> Result<Option<Box<dyn Discrete>>>;

    /// A space in which a computed norm is never below the true one.
    fn witness_space(&self, data: &Evidence, metric: &Metric) -> Result<WitnessSpace>;

    /// A space with the same property that is small enough for the general solver, for so many rows at these points.
    fn small_space(&self, wanted: Option<&Space>, points: &Sites, rows: usize) -> Result<Box<dyn Discrete>>;

    /// What bounds are proved from, for these sites in their order. None if no proof is known for the class.
    fn geometry(&self, sites: &Sites) -> Option<Geometry>;
}

/// A space for witnesses, with a quadrature rule for their distance.
pub struct WitnessSpace {
    space: Box<dyn Discrete>,
    rule: Cubature,
}

pub enum Geometry {
    Graph(Box<dyn Graph>),
    Field(Box<dyn Patches>),
}

/// A graph on the sites that a query can join.
pub trait Graph: Send + Sync {
    fn edges(&self) -> &[Edge];

    /// Stars of which one holds for each point of a box, which may itself be a point.
    fn stars(&self, cell: &[[f64; 2]]) -> Vec<Star>;

    /// A flux that proves more of some rows with bounded errors, unless the graph loses nothing.
    fn flux(&self, _: &Evidence) -> Option<sobolev::Flux> {
        None
    }
}

/// A dual field that a query can patch.
pub trait Patches: Send + Sync {
    fn field(&self) -> &Field;

    /// None if no weights reproduce the null space.
    fn patch(&self, site: &[f64]) -> Option<Patch>;

    /// The variables that give these weights, for a field whose own program for the least norm is ill-conditioned.
    fn variables_for(&self, _weights: &[f64]) -> Option<Vec<f64>> {
        None
    }

    /// A bound on how far a function of norm 1 lies from its multilinear interpolant on a box.
    fn modulus(&self, cell: &[[f64; 2]]) -> f64;
}

/// The class, if it is one of these and the planner has filled in its keys.
pub fn on_domain(class: &Class, domain: &Domain) -> Option<Box<dyn OnDomain>> {
    let domain = domain.clone();
    match *class {
        _ if domain.sides().len() > 3 || domain.sides().iter().any(|[low, high]| low >= high) => None,
        Class::Sobolev(Sobolev { order: Some(order @ ..=2), p: Some(p), is_full }) => {
            Some(Box::new(sobolev::Class { order, p, is_full, domain }))
        }
        Class::Besov(Besov { order: Some(order), p: Some(p), q: Some(q) })
            if order > domain.sides().len() as f64 / p =>
        {
            Some(Box::new(besov::Class { order, p, q, domain }))
        }
        _ => None,
    }
}

/// Refuses a space of this many coefficients if its solver would need too much memory.
fn check_memory(count: usize, bytes: f64, remedy: &'static str) -> Result<()> {
    let limit = if bytes <= MOST_BYTES { count } else { (count as f64 * MOST_BYTES / bytes) as usize };
    Error::check_limit("coefficients, in a space of this shape,", count, limit, remedy)
}

/// Measured: the conic solver takes about this many bytes for each entry of its constraints.
const BYTES_PER_ENTRY: f64 = 400.0;
