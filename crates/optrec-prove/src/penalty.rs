//! The loss misfit^α + μ·norm^β, and how far a fit can be from its least value.

use optrec_core::numeric::search::minimise;
use optrec_core::spec::Loss;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Penalty {
    pub mu: f64,
    pub alpha: f64,
    pub beta: f64,
}

/// What some weights b on the data show of every function of a space:
/// `value` ≤ `per_misfit`·misfit + `per_norm`·norm, where `value` is b·w.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dual {
    pub value: f64,
    pub per_misfit: f64,
    pub per_norm: f64,
}

/// How a discrete problem was solved.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Solve {
    /// The loss that was minimised. With none, the fit is the function of least norm that fits within the noise, which
    /// is the limit of a vanishing penalty.
    pub loss: Option<Loss>,
    /// The root mean square of the fit's errors on the data.
    pub misfit: f64,
    /// The fit's norm in the class.
    pub norm: f64,
    /// The loss at the fit, or the norm if there is no loss.
    pub objective: f64,
    /// By how much that can exceed its least value in the space, by duality.
    pub gap: f64,
}

impl Solve {
    /// `floor` is a lower bound on the objective.
    pub fn new(penalty: Option<Penalty>, misfit: f64, norm: f64, floor: f64) -> Self {
        let objective = penalty.map_or(norm, |penalty| penalty.at(misfit, norm)).min(f64::MAX);
        let loss = penalty.map(|Penalty { mu, alpha, beta }| Loss::Penalty { mu: Some(mu), alpha, beta });
        Self { loss, misfit, norm: norm.min(f64::MAX), objective, gap: (objective - floor.max(0.0)).max(0.0) }
    }
}

impl Penalty {
    pub fn at(self, misfit: f64, norm: f64) -> f64 {
        misfit.powf(self.alpha) + if self.mu == 0.0 { 0.0 } else { self.mu * norm.powf(self.beta) }
    }

    /// The least loss that the dual weights allow.
    pub fn floor(self, Dual { value, per_misfit, per_norm }: Dual) -> f64 {
        if !(value > 0.0 && per_misfit > 0.0 && per_norm > 0.0) {
            return 0.0;
        }
        // The value is shared between the two terms in the ratio eˣ, which resolves either share when it is tiny.
        let loss = |x: f64| self.at(value / per_misfit / (1.0 + (-x).exp()), value / per_norm / (1.0 + x.exp()));
        loss(minimise(loss, [-40.0, 40.0], 2.0, 1e-6))
    }
}
