//! The way back from the scale that a target was fitted on.

use serde::{Deserialize, Serialize};

use crate::space::function::Function;
use crate::{Sites, Transform};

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

/// Measured: the weight that the largest values give to a direct fit.
pub const DIRECT_SHARE: f64 = 0.6;

/// The mean of a target, from a fit to its transform.
///
/// That fit is the better one for small values, in proportion, but it need not be for large ones, which make up most of the
/// error. So a value m is drawn towards that of a direct fit, if there is one, by a share of m/(m + pivot).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Linked {
    pub inner: Function,
    pub link: Link,
    pub direct: Option<Function>,
    pub pivot: f64,
}

impl Linked {
    fn share(&self, mean: f64) -> f64 {
        DIRECT_SHARE / (1.0 + self.pivot / mean)
    }

    /// Its values, given those of the inner fit.
    pub fn values(&self, sites: &Sites, centres: &[f64]) -> Vec<f64> {
        let means = centres.iter().map(|&centre| self.link.mean(centre));
        let Some(direct) = &self.direct else { return means.collect() };
        means
            .zip(direct.values(sites))
            .map(|(mean, own)| (1.0 - self.share(mean)) * mean + self.share(mean) * own)
            .collect()
    }

    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        let (centres, mut slopes) = (self.inner.values(sites), self.inner.gradients(sites));
        let direct = self.direct.as_ref().map(|direct| (direct.values(sites), direct.gradients(sites)));
        for (k, slope) in slopes.iter_mut().enumerate() {
            let site = k / sites.dimension();
            *slope *= self.link.slope(centres[site]);
            if let Some((values, own)) = &direct {
                let mean = self.link.mean(centres[site]);
                let (share, total) = (self.share(mean), mean + self.pivot);
                *slope = *slope * (1.0 - share + DIRECT_SHARE * self.pivot / total * (values[site] - mean) / total)
                    + share * own[k];
            }
        }
        slopes
    }
}
