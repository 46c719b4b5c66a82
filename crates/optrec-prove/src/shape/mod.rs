//! Known shapes: a range, monotone inputs, and convexity.
//!
//! Any fit gets a shape in two steps. `correct` moves it, as a Gaussian process would, until the `stencils` hold, which
//! are the inequalities at many sites. [`enforce`] then makes the shape hold everywhere, which by then changes little.
//! `tighten` narrows any proved bounds by the shape. Lipschitz classes need none of this: see `cones`.
//!
//! A shape is stated of the domain only. `rows` holds the data there, and `supports` the convex functions through them.

mod cones;
mod correct;
mod rows;
mod stencils;
mod supports;
mod tighten;

pub use cones::ConeProver;
pub use correct::correction;
use optrec_core::data::{Domain, Sites};
use optrec_core::function::Function;
use optrec_core::function::formula::{Directed, Formula, Limited, Planes, Sorted};
use optrec_core::numeric::norms::norm;
use optrec_core::spatial::grid;
use optrec_core::spec::ShapeConstraints;
pub use rows::{MOST_COMPARED, Rows};
pub use stencils::Stencils;
pub use supports::Supports;
pub use tighten::Tightened;

use crate::evidence::Evidence;

/// About so many planes make a convex function, and as many again at most touch it at the data. More follow it more
/// closely, and slow every prediction.
const PLANES: usize = 4000;
/// Candidates are compared at so many sites of the domain, and as many of the data.
const PROBES: usize = 1000;
/// Pins are this many times as steep as the data need, so that they act only beside them.
const STEEPNESS: f64 = 8.0;

/// The points of at most `count` of these sites, evenly, among those in the domain.
fn some_points(sites: &Sites, domain: &Domain, count: usize) -> Sites {
    let inside = Vec::from_iter(sites.iter().filter(|site| domain.contains(site)));
    let some = inside.iter().step_by(inside.len().div_ceil(count).max(1));
    Sites::from_flat(sites.dimension(), some.copied().flatten().copied().collect())
}

/// A function near `teacher` that has the shape throughout the domain, and fits the `bounded` rows if it can. A
/// convex one does so by their `supports`.
pub fn enforce(
    teacher: Function,
    constraints: &ShapeConstraints,
    domain: &Domain,
    sites: &Sites,
    bounded: Option<&Rows>,
    supports: Option<&Supports>,
) -> Limited {
    let mut pins = None;
    let inner = if constraints.curvature != 0.0 {
        let anchors = grid::cover(domain, PLANES).joined(&some_points(sites, domain, PLANES));
        let planes =
            Planes::touching(&anchors, &teacher.values(&anchors), &teacher.gradients(&anchors), constraints, domain);
        Formula::Planes(supports.iter().fold(planes, |planes, supports| supports.fitted(planes, &teacher))).on(domain)
    } else if constraints.is_monotone() {
        let exact =
            bounded.and_then(Rows::exact).filter(|(sites, _)| sites.dimension() > 1 && sites.len() <= 5 * PLANES);
        pins = exact.and_then(|(sites, values)| Directed::through(sites, values, constraints.clone(), STEEPNESS));
        Sorted::of(teacher, constraints, domain, &some_points(sites, domain, 5 * PLANES))
    } else {
        teacher
    };
    Limited { inner, range: constraints.range, pins, free: None, outside: None }
}

/// The candidate that is nearest to the `free` fit, over the domain and at the data. Those that keep within `bounded`
/// noise come first. Functions of a shape make a convex set that holds the truth, so its point nearest to a fit is no
/// worse than it.
pub fn nearest(
    mut candidates: Vec<Limited>,
    free: &Function,
    domain: &Domain,
    sites: &Sites,
    bounded: Option<&Evidence>,
) -> Limited {
    if candidates.len() == 1 {
        return candidates.swap_remove(0);
    }
    let probes = grid::cover(domain, PROBES).joined(&some_points(sites, domain, PROBES));
    let wanted = free.values(&probes);
    let rows = bounded.map(|data| data.select(&Vec::from_iter((0..data.len()).step_by(data.len().div_ceil(PROBES)))));
    let cost = |candidate: &Limited| {
        let function = Formula::Limited(candidate.clone()).on(domain);
        let distance = norm(function.values(&probes).iter().zip(&wanted).map(|(a, b)| a - b), 2.0);
        let misses =
            |rows: &Evidence| rows.outside(&rows.errors_of(&function.values(&rows.sites))) > 1e2 * rows.tolerance();
        (rows.as_ref().is_some_and(misses), if distance.is_nan() { f64::INFINITY } else { distance })
    };
    let costs = Vec::from_iter(candidates.iter().map(cost));
    let order = |&a: &usize, &b: &usize| costs[a].0.cmp(&costs[b].0).then(costs[a].1.total_cmp(&costs[b].1));
    candidates.swap_remove((0..costs.len()).min_by(order).unwrap_or(0))
}

/// The places of at most `count` of the shortfalls that pass `least`, the largest first.
fn worst_first(shortfalls: &[f64], least: f64, count: usize) -> Vec<usize> {
    let mut rows = Vec::from_iter((0..shortfalls.len()).filter(|&row| shortfalls[row] > least));
    rows.sort_by(|&a, &b| shortfalls[b].total_cmp(&shortfalls[a]));
    rows.truncate(count);
    rows
}
