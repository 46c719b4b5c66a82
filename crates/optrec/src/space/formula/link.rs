//! The way back from the scale that a target was fitted on.

use serde::{Deserialize, Serialize};

use crate::Transform;

/// Undoes a transform so that the result is the mean of the target, and not its median.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub transform: Transform,
    /// What the scatter adds to the mean: to its logarithm, or under a square root to the mean itself.
    pub lift: f64,
}

impl Link {
    /// From errors on the transform's scale. That of the logarithm is Duan's smearing estimate.
    pub fn new(transform: Transform, errors: &[f64]) -> Self {
        let mean =
            |of: &dyn Fn(f64) -> f64| errors.iter().map(|&error| of(error)).sum::<f64>() / errors.len().max(1) as f64;
        let (bias, variance) = (mean(&|error| error), mean(&|error| error * error));
        let lift = match transform {
            Transform::Sqrt => variance,
            // One wild error must not scale the whole fit.
            Transform::Log => mean(&|error| (error - bias).min(3.0 * variance.sqrt()).exp()).ln(),
            Transform::None => 0.0,
        };
        Self { transform, lift: lift.max(0.0) }
    }

    /// The mean of the target where the fit is this.
    pub fn mean(self, centre: f64) -> f64 {
        match self.transform {
            Transform::Log => (centre + self.lift).exp(),
            transform => transform.undo(centre) + self.lift,
        }
    }

    /// The slope of [`Link::mean`].
    pub fn slope(self, centre: f64) -> f64 {
        if self.transform == Transform::Log { self.mean(centre) } else { self.transform.slope(centre) }
    }
}
