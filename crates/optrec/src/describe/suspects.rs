//! Rows whose measurements lie further from the fit than chance explains.

use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::spec::Family;
use optrec_core::{Monitor, Result};

use crate::model::{Interval, Model, Query, Trial};

/// Rows that were not left out are screened by their misfit, and this many of the worst are held against their bounds.
const SCREENED: usize = 100;
const BLOCK: usize = 1 << 16;

impl Model {
    /// The suspect rows, the worst first, each with its place among the samples: the rows that the fit gave less weight, and
    /// those that miss by more than Gaussian errors would in any row of nineteen tables in twenty.
    ///
    /// # Errors
    /// As [`Model::predict_with`].
    pub fn suspects(&self, monitor: Monitor) -> Result<Vec<(usize, Trial)>> {
        let (samples, summary) = (self.samples(), self.summary());
        let mut misfits = Vec::with_capacity(samples.len());
        for start in (0..samples.len()).step_by(BLOCK) {
            monitor.report("screening rows", start, Some(samples.len()))?;
            let values = self.unwrapped_values(&samples.queries(start..samples.len().min(start + BLOCK)))?;
            misfits.extend(values.iter().zip(start..).map(|(value, k)| (k, (samples.values()[k] - value).abs())));
        }
        misfits.retain(|&(k, _)| samples.reach(k) == 0.0 && self.counts().is_none());
        misfits.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let worst = Vec::from_iter(misfits.iter().take(SCREENED).map(|misfit| misfit.0));
        let levels = samples.levels().map(|levels| Vec::from_iter(worst.iter().map(|&k| levels.values[k])));
        let sites = samples.queries(worst.iter().copied());
        let query = Query { interval: Some(Interval::Measurement), levels: levels.as_deref(), ..Query::from(&sites) };
        let predicted = self.unwrapped_predictions(query, monitor)?;
        let seen =
            worst.iter().enumerate().map(|(index, &k)| predicted.trial(index, samples.row(k), samples.values()[k]));

        // A row's own trial without it comes first, and is the one that is kept.
        let mut all = Vec::from_iter(self.left_out().into_iter().chain(seen));
        all.sort_by_key(|trial| trial.row);
        all.dedup_by_key(|trial| trial.row);
        let limit = (two_sided_normal(1.0 - 0.05 / samples.len() as f64) / two_sided_normal(summary.level)).max(1.0);
        // One yes or no says too little to be suspect.
        let is_binary = summary.family == Family::Binomial && samples.levels().is_none();
        all.retain(|trial| trial.reach().abs() > limit && !is_binary || summary.outliers.contains(&trial.row));
        let trial_of =
            |k: usize| all.binary_search_by_key(&samples.row(k), |trial| trial.row).ok().map(|at| (k, all[at]));
        let mut suspects = Vec::from_iter((0..samples.len()).filter_map(trial_of));
        suspects.sort_by(|a, b| b.1.reach().abs().total_cmp(&a.1.reach().abs()));
        Ok(suspects)
    }
}
