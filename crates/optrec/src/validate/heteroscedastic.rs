//! Errors whose size varies with the site or with the value, or that lean to one side.
//!
//! Both are learned from rows left out, so they act only on as much of a deviation as those rows had. What it gains
//! further from the data stays as the model has it.

use optrec_core::data::Sites;
use optrec_core::kernel::sum::KernelSum;
use serde::{Deserialize, Serialize};

use super::calibration::Scatter;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Uneven {
    /// The logarithm of the errors' size, as a function of the site and then the fit there. It is kept within `range`.
    pub sizes: Option<KernelSum>,
    pub range: [f64; 2],
    /// What that size is multiplied by.
    pub scale: f64,
    /// The middle of the errors, in their deviations.
    pub lean: f64,
    /// The largest usual deviation of a row left out.
    pub reach: f64,
}

impl Uneven {
    pub fn logarithms(&self, sites: &Sites, centres: &[f64]) -> Vec<f64> {
        self.sizes.as_ref().map_or_else(|| vec![0.0; sites.len()], |sizes| sizes.values(&sites.with_axis(centres)))
    }

    /// Both ends of the bounds move outward as a deviation grows, if their factor exceeds the lean.
    pub fn scatters(&self, logarithms: &[f64], deviations: &[f64]) -> Vec<Scatter> {
        let scatter = |(logarithm, &deviation): (&f64, &f64)| {
            let near = self.scale * logarithm.max(self.range[0]).min(self.range[1]).exp() * deviation.min(self.reach);
            let far = (deviation - self.reach).max(0.0).sqrt() * (deviation + self.reach).sqrt();
            Scatter { offset: self.lean * near, deviation: near.hypot(far) }
        };
        logarithms.iter().zip(deviations).map(scatter).collect()
    }

    /// Whether one that was read from a file can be used on sites of this dimension.
    pub fn is_sound(&self, dimension: usize) -> bool {
        self.sizes.as_ref().is_none_or(|sizes| sizes.is_sound(dimension + 1)) && self.scale >= 0.0 && self.reach >= 0.0
    }
}
