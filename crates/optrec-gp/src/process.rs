//! A Gaussian process before any rows.

use optrec_core::data::Sites;
use optrec_core::kernel::Kernel;
use optrec_core::kernel::composite::Composite;
use optrec_core::spec::{MixMember, Noise};

/// Its covariance is amplitude²·kernel, and a typical row adds noise of the variance amplitude²·ridge: the nugget.
#[derive(Debug, Clone, PartialEq)]
pub struct Process {
    pub kernel: Kernel,
    pub ridge: f64,
    pub amplitude: f64,
}

impl Process {
    /// One of amplitude 1, for work that needs only its mean or its correlations.
    pub fn unit(kernel: Kernel, ridge: f64) -> Self {
        Self { kernel, ridge, amplitude: 1.0 }
    }

    /// A member of a mix for these sites. Without `has_groups`, what the rows of a group share is taken for noise.
    pub fn of_member(member: &MixMember, sites: &Sites, stated: &Noise, has_groups: bool) -> Self {
        let whole = member.covariance.clone().normalised();
        let (shared, covariance) = if has_groups { (0.0, whole) } else { (whole.of_groups(), whole.without_groups()) };
        let noise = if *stated == Noise::None { 0.0 } else { member.noise / member.amplitude };
        let rest = (1.0 - shared).max(1e-12);
        Self {
            kernel: Composite { frame: sites.extent(), covariance }.kernel(member.trend),
            ridge: ((noise * noise + shared) / rest).min(1e30),
            amplitude: member.amplitude * rest.sqrt(),
        }
    }

    /// It as the spec of a mix gives it.
    pub fn member(&self) -> MixMember {
        let (amplitude, covariance) = (self.amplitude.clamp(1e-150, 1e150), self.kernel.covariance());
        MixMember { weight: 1.0, amplitude, noise: self.noise(), trend: self.kernel.trend, covariance }
    }

    /// The standard deviation of a typical row's noise.
    pub fn noise(&self) -> f64 {
        self.amplitude * self.ridge.sqrt()
    }

    /// That of a measurement, given the kriging variance over amplitude², and the relative variance of its noise.
    #[inline]
    pub fn deviation(&self, variance: f64, noise: f64) -> f64 {
        self.amplitude * (variance + self.ridge * noise).sqrt()
    }
}
