//! Rows predicted without them, for a model whose bounds did not need any.

use optrec_core::{Monitor, Result};

use super::fit_with;
use crate::model::{Interval, Model, Query, Trial};
use crate::validate::{Fold, Folds};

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
        let sites = samples.sites().runs().count();
        // A model file does not keep the table of a class in the form that a fit reads.
        if !settings.is_proved() || settings.class.has_table() || sites < LEAST_SITES {
            return Ok(self.left_out());
        }
        let folds =
            Folds::single(samples.sites(), (sites / 5).min(MOST_SITES).min(self.effort()?), settings.seed, "trials");
        let Fold { train, test } = folds.select(|rows| samples.part(rows.to_vec())).0.remove(0);
        let levels = test.levels().map(|levels| &levels.values[..]);
        let query = Query { interval: Some(Interval::Measurement), levels, ..test.sites().into() };
        let predicted = fit_with(train, settings, monitor)?.predict_with(query, monitor)?;
        Ok((0..test.len())
            .filter(|&k| test.reach(k) == 0.0)
            .map(|k| predicted.trial(k, test.row(k), test.values()[k]))
            .collect())
    }
}
