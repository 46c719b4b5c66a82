//! Sobolev classes of order 2 to 4 with p = ∞, in any dimension, by Taylor's theorem.
//!
//! The Frobenius norm of a tensor bounds its value along any direction. So weights that reproduce polynomials of a degree below
//! the order k miss a query at x by P ≤ Σ|aᵢ|·|xᵢ − x|ᵏ/k!. That lets every remainder be extreme at once: valid, but not exact.

mod derivatives;
mod prover;
mod smooth;

use optrec_core::data::{Domain, Sites};
use optrec_core::function::formula::Taylor;
use optrec_core::function::formula::taylor::Expansion;
use optrec_core::numeric::minimax::Budget;
use optrec_core::numeric::parallel;
use optrec_core::{Monitor, Result};
pub use smooth::smoothest;

use crate::evidence::{Evidence, Law};
use crate::lipschitz::least::Least;
use crate::pooled::site_means;
use crate::prover::LeastNorm;
use crate::verify;

/// The rows about each site that its least norm is sought on, for each coefficient. More can prove a larger one under noise.
const ROWS_PER_TERM: [usize; 2] = [10, 40];
/// The most work, in numbers of those rows times coefficients, and so the most sites that it is sought about.
const WORK: usize = 200_000_000;
/// Sets of rows stop growing once they are this large.
const MOST_ROWS: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub struct TaylorBall {
    pub order: usize,
    pub domain: Domain,
}

/// Some rows of an expansion, as it scaled them.
fn data(evidence: &Evidence, Expansion { rows, factors, .. }: &Expansion, places: &[usize]) -> Evidence {
    let part = evidence.part(&Vec::from_iter(places.iter().map(|&place| rows[place])));
    if part.sites.are_points() {
        part
    } else {
        part.scaled(&Vec::from_iter(places.iter().map(|&place| factors[place])))
    }
}

impl TaylorBall {
    /// The midpoint of the bounds.
    pub fn midway(&self, rows: &Evidence, radius: f64, level: f64) -> Taylor {
        let Evidence { sites, values, levels, law, .. } = site_means(rows.clone());
        Taylor::new(self.order, sites, [values, levels], Budget { radius, law, level }, self.domain.outline().cloned())
    }

    /// Lower bounds on the least norm, from the rows about each site.
    pub fn least(&self, evidence: &Evidence, monitor: Monitor) -> Result<Least> {
        let lower = self.needed(&evidence.bounded(0.95), monitor)?;
        let wide = evidence.widely_bounded();
        let needed = if wide.law == evidence.law { lower } else { self.needed(&wide, monitor)? };
        Ok(Least { norm: LeastNorm { lower, upper: None }, needed })
    }

    /// Errors that are bounded together could all lie in any few rows, so then ever larger sets of rows are tried too.
    fn needed(&self, evidence: &Evidence, monitor: Monitor) -> Result<f64> {
        let taylor = self.midway(evidence, 0.0, 0.5);
        let (width, is_each) = (taylor.monomials().len(), evidence.law == Law::Each);
        let first = ROWS_PER_TERM[usize::from(!evidence.is_exact())] * width;
        let more = |&count: &usize| (!is_each && count < evidence.len().min(MOST_ROWS)).then_some(4 * count);
        std::iter::successors(Some(first), more).try_fold(0.0, |best, count| {
            let most = if is_each { WORK / (count * width * width) } else { WORK / 500 / (count * width) };
            let rows = (0..evidence.len()).step_by(evidence.len().div_ceil(most.max(8)));
            raised(&taylor, evidence, &evidence.sites.points().select(rows), count, best, monitor)
        })
    }
}

/// What so many rows about each centre prove, by Dinkelbach's method: weights that refute one radius prove a larger one,
/// which is tried next.
fn raised(
    taylor: &Taylor,
    evidence: &Evidence,
    centres: &Sites,
    count: usize,
    known: f64,
    monitor: Monitor,
) -> Result<f64> {
    let raise = |mut best: f64, place: usize| {
        let centre = centres.get(place);
        let cell = Vec::from_iter(centre.iter().map(|&x| [x, x]));
        loop {
            let near = taylor.expansion(centre, &cell, count, 1.001 * best);
            let weights = near.estimator.refutation().filter(|_| near.is_seen);
            match weights
                .map(|weights| verify::needed(&near.estimator.rows, &weights, |places| data(evidence, &near, places)))
            {
                Some(needed) if needed > 1.0005 * best => best = needed,
                _ => return best,
            }
        }
    };
    let first = (0..centres.len()).step_by(centres.len().div_ceil(32)).fold(known, raise);
    let parts = parallel::try_map(parallel::ranges(centres.len(), 256), |places| {
        monitor.report("finding the least norm", places.start, Some(centres.len())).map(|()| places.fold(first, raise))
    })?;
    Ok(parts.into_iter().fold(first, f64::max))
}
