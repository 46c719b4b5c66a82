//! Order 1 on a polygon: a bound on the change from any point to some site, through a chain of its triangles.

use optrec_core::data::Sites;
use optrec_core::numeric::elementary::ln_beta;
use optrec_core::numeric::norms::conjugate;
use optrec_core::plane::{Outline, Point, Triangle, distance, plan, shortest_paths, turn};

/// Far more than the powers and sums here can lose to rounding.
const MARGIN: f64 = 1.0 + 1e-6;

/// The most that a function of norm 1 on a convex set of the plane changes within it, for p > 2.
///
/// A point differs from the set's mean by ∫σ·∇f, for a radial field σ whose norm is a Beta integral.
pub fn morrey(diameter: f64, area: f64, p: f64) -> f64 {
    let dual = conjugate(p);
    let (a, b) = (1.0 - dual / 2.0, dual + 1.0);
    let beta = ln_beta(a, b).exp();
    MARGIN * 2.0 * diameter * (2.0 * area).powf(-p.recip()) * (beta / 2.0).powf(dual.recip())
}

pub struct Chains {
    outline: Outline,
    /// For each triangle, the site that its chain ends at, and the bound.
    ends: Vec<(usize, f64)>,
}

impl Chains {
    /// The triangles of a chain do not overlap, so their bounds add up in ℓ_p′.
    pub fn new(outline: &Outline, sites: &Sites, p: f64) -> Self {
        let (triangles, dual, unit) = (outline.triangles(), conjugate(p), outline.area().powf(0.5 - p.recip()));
        let cost = |&Triangle { corners: [a, b, c], .. }: &Triangle| {
            let diameter = distance(a, b).max(distance(b, c)).max(distance(c, a));
            (morrey(diameter, (turn(a, b, c) - 1e-15 * diameter * diameter).max(0.0) / 2.0, p) / unit).powf(dual)
        };
        let (costs, mut held) = (Vec::from_iter(triangles.iter().map(cost)), vec![None; triangles.len()]);
        for (row, site) in sites.iter().enumerate() {
            outline.triangle_of(plan(site)).into_iter().for_each(|place| held[place] = Some(row));
        }
        let sources = (0..held.len()).filter(|&place| held[place].is_some()).map(|place| (place, costs[place]));
        let found = shortest_paths(held.len(), sources, |place| {
            triangles[place].neighbours.iter().map(|&next| (next, costs[next]))
        });
        let end = |(cost, source): (f64, usize)| (held[source].unwrap_or(0), MARGIN * unit * cost.powf(dual.recip()));
        Self { outline: outline.clone(), ends: found.into_iter().map(end).collect() }
    }

    /// A site, and the most that a function of norm 1 can differ there from its value at a point.
    pub fn link(&self, point: Point) -> (usize, f64) {
        self.outline.triangle_of(point).map_or((0, f64::INFINITY), |place| self.ends[place])
    }
}
