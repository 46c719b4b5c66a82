//! The dense system of a few neighbouring sites among many.

use crate::class::kernel::system::System;
use crate::space::kernel::{Kernel, Profile};
use crate::space::kernel_sum::KernelSum;
use crate::{Result, Sites};

/// A thin plate has no length of its own, so a patch takes its own size for one, or rounding would swamp its kernel.
pub struct Patch<'a> {
    kernel: &'a Kernel,
    system: System,
    /// The system's kernel over the given one, up to a polynomial.
    ratio: f64,
}

impl<'a> Patch<'a> {
    /// `noise(i)` is the variance of the value at site `i` of `sites`, in the kernel's units.
    pub fn new(kernel: &'a Kernel, sites: &Sites, members: &[usize], noise: impl Fn(usize) -> f64) -> Result<Self> {
        let sites = sites.select(members.iter().copied());
        let own = (kernel.profile == Profile::ThinPlate).then(|| Kernel::thin_plate(&sites));
        let own = own.as_ref().unwrap_or(kernel);
        let ratio = (kernel.norm_factor() / own.norm_factor()).powi(2);
        Ok(Self { kernel, system: System::new(own, &sites, |k| ratio * noise(members[k]))?, ratio })
    }

    /// The fit to a value for each member, as a sum of the given kernel.
    pub fn fit(&self, values: &[f64]) -> KernelSum {
        let own = self.system.fit(values);
        if self.ratio == 1.0 {
            return own;
        }
        let weights = own.weights.iter().map(|weight| weight * self.ratio).collect();
        let (mut sum, first) =
            (KernelSum { kernel: self.kernel.clone(), weights, ..own.clone() }, own.centres.select([0]));
        // In the plane the two differ by a constant.
        sum.polynomial.constant += own.values(&first)[0] - sum.values(&first)[0];
        sum
    }

    /// That fit's value at one site, and the variance there.
    pub fn predict(&self, values: &[f64], site: &Sites) -> (f64, f64) {
        (self.system.fit(values).values(site)[0], self.variance(site))
    }

    /// The coefficients of that sum.
    pub fn coefficients(&self, values: &[f64]) -> Vec<f64> {
        self.system.coefficients(values).into_iter().map(|c| c * self.ratio).collect()
    }

    /// As [`System::precisions`].
    pub fn precisions(&self, count: usize) -> Vec<f64> {
        self.system.precisions(count).into_iter().map(|precision| precision * self.ratio).collect()
    }

    /// As [`System::variances`].
    pub fn variance(&self, site: &Sites) -> f64 {
        self.system.variances(site)[0] / self.ratio
    }
}
