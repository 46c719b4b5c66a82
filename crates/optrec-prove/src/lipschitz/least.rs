//! The least Hölder constant that the data allow.

use optrec_core::function::envelope::{Cones, Modulus, PACKET};
use optrec_core::numeric::parallel;
use optrec_core::{Monitor, Result};

use super::floors_and_ceilings;
use super::regression::Regression;
use crate::evidence::{Evidence, Law};
use crate::field::DualWeights;
use crate::prover::LeastNorm;
use crate::verify;

/// What the data show of the least norm.
#[derive(Clone, Copy)]
pub struct Least {
    pub norm: LeastNorm,
    /// A lower bound under noise so wide that a smaller radius can be refused.
    pub needed: f64,
}

/// The least constant of a function that fits.
pub fn least_norm(evidence: &Evidence, modulus: &Modulus, monitor: Monitor) -> Result<Least> {
    if evidence.law == Law::Each {
        let lower = steepest_pair(evidence, modulus);
        return Ok(Least { norm: LeastNorm { lower, upper: Some(lower * (1.0 + 1e-12)) }, needed: lower });
    }
    let (evidence, wider) = (&evidence.bounded(0.95), &evidence.widely_bounded());
    // The flows at a constant that is too small prove a larger one; repeating that is Newton's method from below.
    let (mut regression, tolerance) = (Regression::new(evidence, modulus), evidence.tolerance() / 100.0);
    let gentle = regression.gentle_constant();
    let (mut constant, mut lower, mut needed) = (gentle * evidence.len() as f64, 0.0_f64, 0.0);
    for _ in 0..60 {
        regression.solve(constant, tolerance, monitor)?;
        let DualWeights { weights, miss } = regression.dual();
        lower = verify::least_norm(evidence, &weights, miss).max(lower);
        needed = verify::least_norm(wider, &weights, miss).max(needed);
        if (lower / constant - 1.0).abs() < 1e-6 || constant < 1e-9 * gentle {
            break;
        }
        constant = lower.max(constant / 8.0);
    }
    for excess in [1e-5, 1e-3, 1e-2, 0.1, 1.0] {
        let upper = lower.max(constant) * (1.0 + excess);
        regression.solve(upper, tolerance, monitor)?;
        if evidence.is_fitted(&regression.errors()) {
            return Ok(Least { norm: LeastNorm { lower, upper: Some(upper) }, needed });
        }
    }
    Ok(Least { norm: LeastNorm { lower, upper: None }, needed })
}

/// The largest (floorᵢ − ceilingⱼ)/ω(xᵢ, xⱼ), rounded down. Each site asks only for cones that beat the best so far.
pub fn steepest_pair(evidence: &Evidence, modulus: &Modulus) -> f64 {
    let (sites, [floors, ceilings]) = (&evidence.sites, floors_and_ceilings(evidence));
    let tree = Cones::tree(sites, modulus);
    let cones = Cones::new(tree.clone(), &floors, &ceilings);
    let raise = |mut best: f64, rows: &[usize]| loop {
        let ends = cones.search(best * (1.0 + 1e-13), modulus).beyond(sites, rows, |row| [f64::INFINITY, floors[row]]);
        let slope = |a: usize, b: usize| {
            ((floors[a] - ceilings[b]).next_down() / modulus.reach(sites.get(a), sites.get(b))).next_down()
        };
        let steeper = rows.iter().zip(ends).filter(|&(&row, [_, high])| high.value < floors[row]);
        let ratio = steeper.map(|(&row, [_, high])| slope(row, high.site)).fold(0.0, f64::max);
        if ratio <= best {
            return best;
        }
        best = ratio;
    };
    let first = tree.order().chunks(PACKET).step_by(64).fold(0.0, raise);
    let parts = parallel::map(tree.order().chunks(256 * PACKET), |rows| rows.chunks(PACKET).fold(first, raise));
    parts.into_iter().fold(first, f64::max)
}
