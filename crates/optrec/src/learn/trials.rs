//! Rows predicted without them, for a model whose bounds did not need any.

use optrec_core::numeric::random;
use optrec_core::{Monitor, Result};

use super::fit::fit_with;
use crate::model::{Interval, Model, Query, Trial};

/// A refit leaves out a fifth of the sites, and no more than this many.
const MOST_SITES: usize = 1000;
/// With fewer sites, a fit without a fifth of them says little of the whole.
const LEAST_SITES: usize = 10;

impl Model {
    /// The rows of [`Model::left_out`]. A model with a radius is fitted again without some of its sites, to give them.
    ///
    /// # Errors
    /// As [`fit_with`] and [`Model::predict_with`].
    pub fn trials(&self, monitor: Monitor) -> Result<Vec<Trial>> {
        let (samples, settings) = (self.samples(), self.settings());
        let runs = Vec::from_iter(samples.sites().runs());
        // A model file does not keep the table of a class in the form that a fit reads.
        if !settings.is_proved() || settings.class.has_table() || runs.len() < LEAST_SITES {
            return Ok(self.left_out());
        }
        let order = random::shuffled(runs.len(), settings.seed, "trials");
        let (held, kept) = order.split_at((runs.len() / 5).min(MOST_SITES).min(self.effort()?));
        let [held, kept] =
            [held, kept].map(|sites| samples.part(sites.iter().flat_map(|&site| runs[site].clone()).collect()));
        let levels = held.levels().map(|levels| &levels.values[..]);
        let query = Query { interval: Some(Interval::Measurement), levels, ..held.sites().into() };
        let predicted = fit_with(kept, settings, monitor)?.predict_with(query, monitor)?;
        Ok((0..held.len())
            .filter(|&k| held.reach(k) == 0.0)
            .map(|k| predicted.trial(k, held.row(k), held.values()[k]))
            .collect())
    }
}
