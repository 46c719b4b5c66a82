//! One row for each site, where errors are Gaussian or bounded together.
//!
//! The squared errors of a site's rows are their scatter about their weighted mean, plus the squared error of that mean,
//! so the means are sufficient. They also prevent a selection bias: the rows of a site are sorted by value, so the errors
//! of only some of them are not a random sample.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::function::Within;
use optrec_core::numeric::rounding::{self, UNIT, above};

use crate::evidence::{Evidence, Law};
use crate::prover::{Metric, Prover, Scope};
use crate::verify::Band;
use crate::witness::Witness;

/// The means with their levels and what the law leaves for them, and how far rounding can have moved each mean.
pub fn pooled(data: Evidence) -> (Evidence, Vec<f64>) {
    let runs = Vec::from_iter(data.sites.runs());
    if runs.len() == data.len() {
        return (data, Vec::new());
    }
    let (mut means, mut levels, mut scatter, mut roundings) = (Vec::new(), Vec::new(), 0.0, Vec::new());
    for run in &runs {
        let best = run.clone().min_by(|&a, &b| data.levels[a].total_cmp(&data.levels[b])).unwrap_or(run.start);
        let (first, finest) = (data.values[best], data.levels[best]);
        let noisy = || run.clone().filter(|&row| data.levels[row] > 0.0);
        let weight = |row: usize| (finest / data.levels[row]).powi(2);
        let total = noisy().map(weight).sum::<f64>().max(1.0);
        let mean = first + noisy().map(|row| weight(row) * (data.values[row] - first)).sum::<f64>() / total;
        let range = noisy().fold(0.0, |range: f64, row| range.max((data.values[row] - first).abs()));
        let error = above(UNIT * (mean.abs() + 2.0 * (run.len() + 8) as f64 * range), 4);
        let apart = |row: usize| ((data.values[row] - mean).abs() * (1.0 - 4.0 * UNIT) - error).max(0.0);
        scatter += noisy().map(|row| (apart(row) / data.levels[row]).powi(2)).sum::<f64>();
        roundings.push(if range == 0.0 { 0.0 } else { error });
        means.push(mean);
        levels.push(if finest == 0.0 { finest } else { above(finest / total.sqrt(), run.len() + 8) });
    }
    let law = match data.law {
        Law::Together(length) => {
            let spent = scatter * (1.0 - 2.0 * UNIT * (data.len() + 8) as f64);
            Law::Together(above((above(length * length, 1) - spent).max(0.0).sqrt(), 2))
        }
        law => law,
    };
    let [largest_value, largest_level] = [data.largest_value, data.largest_level].map(|x| above(x, data.len() + 8));
    let sites = data.sites.select(runs.iter().map(|run| run.start));
    (Evidence { sites, values: means.into(), levels: levels.into(), law, largest_value, largest_level }, roundings)
}

/// Evidence of which any part can be chosen by its sites: under Gaussian errors, the mean of each site. A bounded law
/// holds for any rows, however they are chosen.
pub struct SiteMeans {
    pub evidence: Evidence,
    /// The length of what rounding has moved the means by, each over its level.
    rounding: f64,
}

impl SiteMeans {
    pub fn new(rows: Evidence) -> Self {
        let (evidence, roundings) = if rows.law == Law::Gaussian { pooled(rows) } else { (rows, Vec::new()) };
        let shares = roundings.iter().zip(evidence.levels.iter()).map(|(&rounding, level)| match rounding {
            0.0 => 0.0,
            _ => (rounding / level).next_up(),
        });
        Self { rounding: if roundings.is_empty() { 0.0 } else { rounding::length(shares) }, evidence }
    }

    /// Widens a band from these means so that it holds for the exact ones. By the Cauchy–Schwarz inequality, the centre moves
    /// by no more than the band's spread times the length of the roundings.
    pub fn widened(&self, band: Band) -> Band {
        widened(band, self.rounding)
    }

    /// The prover that `build` makes of the evidence, with every band widened.
    pub fn prover(self, build: impl FnOnce(Evidence) -> Result<Box<dyn Prover>>) -> Result<Box<dyn Prover>> {
        let (inner, rounding) = (build(self.evidence)?, self.rounding);
        Ok(if rounding == 0.0 { inner } else { Box::new(OnMeans { inner, rounding }) })
    }
}

fn widened(band: Band, rounding: f64) -> Band {
    if rounding == 0.0 || band.spread == 0.0 {
        return band;
    }
    Band { centre: band.centre.widen(above(band.spread * rounding, 1)), ..band }
}

/// A prover on rounded means. The errors are Gaussian, so only its bands depend on the values.
struct OnMeans {
    inner: Box<dyn Prover>,
    rounding: f64,
}

impl Prover for OnMeans {
    fn block_size(&self) -> usize {
        self.inner.block_size()
    }

    fn effort(&self) -> usize {
        self.inner.effort()
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(self.inner.bands(sites)?.into_iter().map(|band| widened(band, self.rounding)).collect())
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        self.inner.within(cell)
    }

    fn scope(&self) -> Scope<'_> {
        self.inner.scope()
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        self.inner.witnesses(metric)
    }
}
