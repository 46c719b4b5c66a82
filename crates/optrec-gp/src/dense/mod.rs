//! The exact posterior, from one Cholesky factor of all the sites.

mod blocks;
pub mod projection;
mod system;

pub use blocks::{BlocksLeftOut, GroupsLeftOut};
use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::{Monitor, Result};
use optrec_dense::Matrix;
pub use system::{System, centred, centred_at};

use crate::{Kriged, Pooled, Posterior, Process, Weights};

pub struct Dense {
    process: Process,
    data: Pooled,
    pub system: System,
}

impl Dense {
    pub fn new(process: &Process, data: &Pooled) -> Result<Self> {
        let system = System::new(&process.kernel, &data.sites, |site| process.ridge * data.variance(site))?;
        Ok(Self { process: process.clone(), data: data.clone(), system })
    }

    /// The mean, as a sum over the sites.
    pub fn sum(&self) -> KernelSum {
        self.system.fit(&self.data.means)
    }
}

impl Posterior for Dense {
    fn process(&self) -> &Process {
        &self.process
    }

    fn data(&self) -> &Pooled {
        &self.data
    }

    fn krige(&self, left_out: &[usize], _: u64, _: Monitor) -> Result<Kriged> {
        Ok(Kriged { mean: Function::Kernel(self.sum()), residuals: self.system.residuals(&self.data.means, left_out) })
    }

    fn variances(&self, queries: &Sites) -> Result<Vec<f64>> {
        Ok(self.system.variances(queries))
    }

    fn covariance(&self, queries: &Sites) -> Result<Matrix> {
        Ok(self.system.covariances(queries, 0))
    }

    fn weights(&self, queries: &Sites) -> Result<Weights> {
        Ok(Weights::Dense(self.system.weights(queries, self.system.translates.cross(queries))))
    }

    fn mean_of(&self, values: &[f64]) -> Option<KernelSum> {
        Some(self.system.fit(values))
    }
}
