//! Classes that are not balls of a smoothness norm: the functions near a linear space, sets and convex hulls of given
//! functions, those of a user's code, and unions.

mod dictionary;
mod hull;
mod own;
mod polynomial;
mod set;
mod span;
mod table;
mod union;

pub use dictionary::{Dictionary, off_mesh};
pub use hull::HullRepair;
use optrec_core::data::Sites;
use optrec_core::numeric::norms::norm;
pub use own::OwnProver;
pub use polynomial::NearPolynomial;
pub use set::SetProver;
pub use table::TableClass;
pub use union::UnionProver;

use crate::prover::Metric;
use crate::witness::{Fit, Witness};

/// Two of these witnesses that lie far apart at some probes, with the lower one at the last probe first. The search goes
/// from each of a few to the one furthest from it. Unproved ones serve only if there are no others.
fn farthest_pair(mut witnesses: Vec<Witness>, probes: &Sites, metric: &Metric) -> Option<[Witness; 2]> {
    if witnesses.iter().any(|witness| witness.fit != Fit::Unproved) {
        witnesses.retain(|witness| witness.fit != Fit::Unproved);
    }
    let (values, last) = (Vec::from_iter(witnesses.iter().map(|one| one.function.values(probes))), probes.len() - 1);
    let first = if metric.exponent == f64::INFINITY { last } else { 0 };
    let distance = |[a, b]: [usize; 2]| {
        norm(values[a][first..].iter().zip(&values[b][first..]).map(|(a, b)| a - b), metric.exponent)
    };
    let furthest = |a: usize| (0..values.len()).map(|b| [a, b]).max_by(|&x, &y| distance(x).total_cmp(&distance(y)));
    let pairs = (0..values.len().min(32)).filter_map(|a| furthest(furthest(a)?[1]));
    let mut pair = pairs.max_by(|&x, &y| distance(x).total_cmp(&distance(y)))?;
    pair.sort_by(|&a, &b| values[a][last].total_cmp(&values[b][last]));
    Some(pair.map(|place| witnesses[place].clone()))
}
