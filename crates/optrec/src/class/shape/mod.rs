//! Known shapes: a range, monotone inputs, and convexity.
//!
//! Any fit gets a shape in two steps. `correct` moves it, as a Gaussian process would, until the `stencils` hold, which are
//! the inequalities at many sites. [`enforce`] then makes the shape hold everywhere, which by then changes little.
//! `tighten` narrows any proved bounds by the shape. Lipschitz classes need none of this: see `cones`.

mod cones;
mod correct;
mod stencils;
mod tighten;

pub use cones::{ConeProver, contradiction};
pub use correct::correction;
pub use stencils::Stencils;
pub use tighten::Tightened;

use crate::bounds::evidence::Evidence;
use crate::problem::Contour;
use crate::space::formula::{Directed, Formula, Limited, Planes, Sorted};
use crate::space::function::Function;
use crate::space::grid;
use crate::{Domain, Sites};

/// About so many planes make a convex function, and as many again at most touch it at the data.
const PLANES: usize = 4000;
/// Pins are this many times as steep as the data need, so that they act only beside them.
const STEEPNESS: f64 = 8.0;

/// The points of at most `count` of these sites, evenly.
fn some_points(sites: &Sites, count: usize) -> Sites {
    Sites::from_flat(sites.dimension(), sites.iter().step_by(sites.len().div_ceil(count)).flatten().copied().collect())
}

/// A function near `teacher` that has the shape throughout the domain, and passes through `exact` data if it can.
pub fn enforce(
    teacher: Function,
    contour: &Contour,
    domain: &Domain,
    sites: &Sites,
    exact: Option<&Evidence>,
) -> Limited {
    let mut pins = None;
    let inner = if contour.bend != 0.0 {
        let anchors = grid::cover(domain, PLANES).joined(&some_points(sites, PLANES));
        let planes =
            Planes::touching(&anchors, &teacher.values(&anchors), &teacher.gradients(&anchors), contour, domain);
        Formula::Planes(planes).on(domain)
    } else if contour.is_monotone() {
        let exact =
            exact.filter(|data| data.sites.are_points() && data.sites.dimension() > 1 && data.len() <= 5 * PLANES);
        pins = exact
            .and_then(|data| Directed::through(data.sites.clone(), data.values.clone(), contour.clone(), STEEPNESS));
        Sorted::of(teacher, contour, domain, &some_points(sites, 5 * PLANES))
    } else {
        teacher
    };
    Limited { inner, range: contour.range, pins, free: None }
}
