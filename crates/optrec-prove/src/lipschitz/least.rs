//! The least Hölder constant that the data allow.

use optrec_core::function::Function;
use optrec_core::function::envelope::{Cones, PACKET};
use optrec_core::numeric::parallel;
use optrec_core::{Monitor, Result};

use super::regression::Regression;
use super::{floors_and_ceilings, reach};
use crate::evidence::{Evidence, Law};
use crate::prover::LeastNorm;
use crate::verify;

/// What the data show of the least norm.
#[derive(Clone, Copy)]
pub struct Least {
    pub norm: LeastNorm,
    /// A lower bound under noise so wide that a smaller radius can be refused.
    pub needed: f64,
}

/// The least norm under bounded noise, and a lower bound on it under `wider` noise of the same kind on the same rows.
pub fn least_norm(evidence: &Evidence, wider: &Evidence, exponent: f64, monitor: Monitor) -> Result<(LeastNorm, f64)> {
    if evidence.law == Law::Each {
        let lower = steepest_pair(evidence, exponent);
        return Ok((LeastNorm { lower, upper: Some(lower * (1.0 + 1e-12)) }, lower));
    }
    // The flows at a constant that is too small prove a larger one; repeating that is Newton's method from below.
    let (mut regression, tolerance) = (Regression::new(evidence, exponent), evidence.tolerance() / 100.0);
    let gentle = regression.gentle_constant();
    let (mut constant, mut lowers) = (gentle * evidence.len() as f64, [0.0_f64; 2]);
    for _ in 0..60 {
        regression.solve(constant, tolerance, monitor)?;
        let (weights, miss) = regression.dual();
        lowers = [0, 1].map(|k| verify::least_norm([evidence, wider][k], &weights, miss).max(lowers[k]));
        if (lowers[0] / constant - 1.0).abs() < 1e-6 || constant < 1e-9 * gentle {
            break;
        }
        constant = if lowers[0] > constant { lowers[0] } else { lowers[0].max(constant / 8.0) };
    }
    for excess in [1e-5, 1e-3, 1e-2, 0.1, 1.0] {
        let upper = lowers[0].max(constant) * (1.0 + excess);
        regression.solve(upper, tolerance, monitor)?;
        if evidence.is_fitted(&evidence.errors_of(&Function::Envelope(regression.function()).values(&evidence.sites))) {
            return Ok((LeastNorm { lower: lowers[0], upper: Some(upper) }, lowers[1]));
        }
    }
    Ok((LeastNorm { lower: lowers[0], upper: None }, lowers[1]))
}

/// The largest (floorᵢ − ceilingⱼ)/|xᵢ − xⱼ|^α, rounded down. Each site asks only for cones that beat the best so far.
fn steepest_pair(evidence: &Evidence, exponent: f64) -> f64 {
    let (sites, [floors, ceilings]) = (&evidence.sites, floors_and_ceilings(evidence));
    let tree = Cones::tree(sites);
    let cones = Cones::new(tree.clone(), &floors, &ceilings);
    let raise = |mut best: f64, rows: &[usize]| loop {
        let ends = cones.search(best * (1.0 + 1e-13), exponent).beyond(sites, rows, |row| [f64::INFINITY, floors[row]]);
        let steeper =
            rows.iter().zip(ends).filter(|&(&row, [_, high])| high.value < floors[row]).map(|(&row, [_, high])| {
                ((floors[row] - ceilings[high.site]).next_down()
                    / reach(sites.get(row), sites.get(high.site), exponent))
                .next_down()
            });
        let ratio = steeper.fold(0.0, f64::max);
        if ratio <= best {
            return best;
        }
        best = ratio;
    };
    let first = tree.order().chunks(PACKET).step_by(64).fold(0.0, raise);
    parallel::map(tree.order().chunks(256 * PACKET), |rows| rows.chunks(PACKET).fold(first, raise))
        .into_iter()
        .fold(first, f64::max)
}
