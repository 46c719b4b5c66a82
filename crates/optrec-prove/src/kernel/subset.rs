//! Bounds on means and slopes for many rows, from a few hundred that bear most on each.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::kernel::Kernel;

use super::prover::KernelBall;
use crate::evidence::{Evidence, Law};
use crate::pooled::SiteMeans;
use crate::prover::Measurer;
use crate::relaxation::RowChooser;
use crate::verify::Band;

/// Measured: a query takes some tens of milliseconds with this many rows, if they are exact and if not.
const ROWS: [usize; 2] = [800, 250];

pub struct Subset {
    ball: KernelBall,
    chooser: RowChooser,
    data: SiteMeans,
    radius: f64,
    level: f64,
}

impl Subset {
    pub fn new(kernel: Kernel, rows: Evidence, radius: f64, level: f64) -> Self {
        let data = SiteMeans::new(rows);
        let chooser = RowChooser::new(&data.evidence.sites, &kernel.rates());
        Self { ball: KernelBall { kernel, ridge: 0.0, aggregate: None }, chooser, data, radius, level }
    }
}

impl Measurer for Subset {
    fn measure(&self, sites: &Sites) -> Result<Vec<Band>> {
        let evidence = &self.data.evidence;
        let count = ROWS[usize::from(evidence.law != Law::Each || !evidence.is_exact())];
        let band = |row: usize| {
            let rows = evidence.select(&self.chooser.near(&sites.functional(row), count));
            Ok(self.data.audited(self.ball.prover(rows, self.radius, self.level)?.bands(&sites.select([row]))?[0]))
        };
        (0..sites.len()).map(band).collect()
    }
}
