//! Bounds on means and slopes for many rows, from a few hundred that bear most on each.

use optrec_core::kernel::Kernel;

use super::prover::KernelBall;
use crate::evidence::{Evidence, Law};
use crate::pooled::site_means;
use crate::prover::Measurer;
use crate::relaxation::RowChooser;

/// Measured: a query takes some tens of milliseconds with this many rows, if they are exact and if not.
const EXACT_ROWS: usize = 800;
const NOISY_ROWS: usize = 250;

pub fn measurer(kernel: Kernel, rows: Evidence, radius: f64, level: f64) -> Box<Measurer> {
    let data = site_means(rows);
    let chooser = RowChooser::new(&data.sites, &kernel.rates());
    let count = if data.law == Law::Each && data.is_exact() { EXACT_ROWS } else { NOISY_ROWS };
    let ball = KernelBall { kernel, ridge: 0.0, aggregate: None };
    Box::new(move |sites| {
        let band = |row: usize| {
            let rows = data.select(&chooser.near(&sites.functional(row), count));
            Ok(ball.prover(rows, radius, level)?.bands(&sites.select([row]))?[0])
        };
        (0..sites.len()).map(band).collect()
    })
}
