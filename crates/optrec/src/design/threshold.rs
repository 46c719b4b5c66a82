//! Sites that settle on which side of a threshold the function lies, by targeted integrated variance (Picheny et al., 2010).
//!
//! Nodes are drawn where the model's own bounds leave the side in doubt. Each site then takes the most from their doubt, by its
//! correlation with them.

use optrec_core::data::Sites;
use optrec_core::error::refuse;
use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::numeric::random;
use optrec_core::{Monitor, Result};
use optrec_dense::Matrix;

use super::exchange::Exchange;
use super::points::{distance, filtered, without_gaps};
use super::space::DesignSpace;
use super::{Amount, Designer, Outlook, Request, Suggestion};
use crate::model::{Interval, Model, Query, Wanted};

/// The sites whose side is asked for where there are no candidates, and the most of those; and the nodes that stand for their doubt.
const SITES: [usize; 2] = [16_384, 262_144];
const NODES: usize = 1024;

impl Model {
    /// The sites whose measurement does most to settle where the function lies above a threshold. Any candidates also say which
    /// sites matter, as the draws of an uncertain input do.
    ///
    /// # Errors
    /// As [`Model::suggest`].
    pub fn settle(&self, threshold: f64, request: &Request, monitor: Monitor) -> Result<Suggestion> {
        Wanted { threshold: Some(threshold), ..Wanted::default() }.check()?;
        self.check_order()?;
        let count = request.checked(self.samples().schema())?;
        if let Amount::Until(_) = request.amount {
            refuse!("sites that settle a threshold take a number, not a half-width");
        }
        optrec_core::Error::check_limit("sites", count, NODES, "ask for fewer at a time")?;
        let Designer { space, .. } = Designer::new(self, request, count, monitor)?;
        let sites = self.free_sites(&space, count)?;
        if sites.len() < count {
            return Err(space.shortage(sites.len(), count));
        }
        let found = self.predict_with(Query::of_function(&sites), monitor)?;
        let unit = two_sided_normal(self.settings().level);
        // The tail is heavier than a normal one, since a fit to few runs is too sure of itself.
        let doubt = |row: usize| {
            let end = if threshold > found.value[row] { found.upper[row] } else { found.lower[row] };
            let deviations = (unit * (threshold - found.value[row]) / (end - found.value[row])).abs();
            if deviations.is_nan() { 1e-30 } else { (1.0 + deviations / 3.0).powi(-5).max(1e-30) }
        };
        let doubts = Vec::from_iter((0..sites.len()).map(doubt));
        let taken = random::systematic(&doubts, NODES.max(2 * count));
        let (nodes, pending) = (sites.select(taken.iter().map(|own| own.0)), &space.assumed.sites);
        let pool = nodes.joined(&nodes).joined(pending);
        let correlations = self.correlations_of(&nodes.joined(pending), &space)?;
        let (size, place) =
            (nodes.len() + pending.len(), |row: usize| if row < nodes.len() { row } else { row - nodes.len() });
        let covariance = Matrix::from_fn(pool.len(), size, |i, j| correlations[place(i) * size + j]);
        let weights = taken.iter().map(|&(row, chance)| doubts[row] / chance).collect();
        let mut exchange =
            Exchange::new(covariance, vec![1.0; nodes.len()], weights, self.relative_noise(&nodes, monitor)?, false);
        let mut are_pending = [vec![0; nodes.len()], vec![1; pending.len()]].concat();
        for step in 0..pending.len() + count.min(nodes.len()) {
            let best = exchange.best(&are_pending);
            exchange.add(if step < pending.len() { nodes.len() + step } else { best });
            are_pending[best] += usize::from(step >= pending.len());
        }
        let undecided = found.verdicts(threshold).iter().filter(|&&own| own == 0.0).count() as f64 / sites.len() as f64;
        let chosen = nodes.select(exchange.picked().skip(pending.len()));
        Ok(Suggestion { outlook: Some(Outlook::Threshold { undecided }), ..space.suggestion(chosen, request, None) })
    }

    fn free_sites(&self, space: &DesignSpace, count: usize) -> Result<Sites> {
        let effort = (4 * self.effort()?).max(4 * count);
        Ok(match space.listed() {
            Some(listed) => {
                listed.select((0..listed.len()).step_by(listed.len().div_ceil(SITES[1].min(4 * effort)).max(1)))
            }
            None => filtered(
                &without_gaps(&space.candidates(SITES[0].min(effort), count, &space.assumed.sites, 1)),
                |site| space.is_new(site),
            ),
        })
    }

    /// Proved bounds have no law, so under them sites are alike within about the spacing of the data.
    fn correlations_of(&self, sites: &Sites, space: &DesignSpace) -> Result<Vec<f64>> {
        if self.calibrated().is_some() {
            return self.correlations(sites);
        }
        let (rates, length) = (space.region.rates(), space.region.spacing(self.samples().len()) / 2.0);
        let row = |site| {
            sites.iter().map(|other| (-(distance(site, other, &rates) / length).powi(2)).exp()).collect::<Vec<_>>()
        };
        Ok(sites.iter().flat_map(row).collect())
    }

    /// The variance of a measurement's noise over that of the function's error, as it is at most of some sites.
    fn relative_noise(&self, sites: &Sites, monitor: Monitor) -> Result<f64> {
        let own = self.half_widths(sites, monitor)?;
        let measured = self.predict_with(Query { interval: Some(Interval::Measurement), ..sites.into() }, monitor)?;
        let ratio = |row: usize| {
            let ratio = ((measured.upper[row] - measured.lower[row]) / 2.0 / own[row]).powi(2) - 1.0;
            if ratio.is_nan() { 1e-3 } else { ratio.clamp(1e-3, 1e3) }
        };
        Ok(optrec_core::numeric::statistics::median(&mut Vec::from_iter((0..own.len()).map(ratio))))
    }
}
