//! Answers for counts. The fit and its bounds are those of a rate, which a row's exposure and the family turn into a count's.

use optrec_core::data::check_cell;
use optrec_core::numeric::parallel;
use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::spec::Family;
use optrec_core::{Error, Monitor, Result};
use optrec_gp::likelihood::count_law::CountLaw;

use super::{Interval, Model, Predictions, Query};
use crate::validate::Counts;

impl Model {
    /// The law of its target, as it was stated or chosen.
    pub fn family(&self) -> Family {
        self.counts().map_or(Family::Gaussian, |own| own.family)
    }

    pub(crate) fn counts(&self) -> Option<Counts> {
        self.calibrated()?.counts
    }

    /// Those of a query's row, with what its gaps and rare labels hide.
    pub(super) fn counts_at(&self, site: &[f64]) -> Option<Counts> {
        Some(self.counts()?.with_hidden(self.features().map_or(0.0, |all| all.hidden(|own| own.value(site)))))
    }

    /// The exposure of each row of a query, unless all are 1.
    pub(super) fn exposures<'a>(&self, query: &Query<'a>) -> Result<Option<&'a [f64]>> {
        let Some((column, all)) = self.samples().schema().exposure.as_ref().zip(query.levels) else { return Ok(None) };
        if all.len() != query.sites.len() {
            return Err(Error::Shape(format!("there are {} exposures for {} sites", all.len(), query.sites.len())));
        }
        for (&value, row) in all.iter().zip(1..) {
            check_cell(row, column, value)?;
            if value < 0.0 {
                return Err(Error::Cell {
                    row,
                    column: column.clone(),
                    value,
                    reason: "is negative, so it is no exposure",
                });
            }
        }
        Ok(Some(all))
    }

    /// Multiplies a number for each row of a query, such as a value or a slope, by that row's exposure if it has one.
    ///
    /// # Errors
    /// If an exposure is negative.
    pub fn exposed(&self, query: &Query, mut rates: Vec<f64>) -> Result<Vec<f64>> {
        let exposures = self.exposures(query)?.unwrap_or_default();
        rates
            .iter_mut()
            .zip(exposures)
            .filter(|own| !own.0.is_infinite())
            .for_each(|(rate, exposure)| *rate *= exposure);
        Ok(rates)
    }

    fn rates(&self, query: Query, monitor: Monitor) -> Result<Predictions> {
        self.unwrapped_predictions(Query { interval: Some(Interval::Function), levels: None, ..query }, monitor)
    }

    /// What `ask` makes of the law of each row's count, unless its rate is not bounded.
    fn of_laws<T: Send>(
        &self,
        query: &Query,
        rates: &Predictions,
        ask: impl Fn(CountLaw) -> T + Sync,
    ) -> Result<Vec<Option<T>>> {
        let (exposures, unit) = (self.exposures(query)?, 2.0 * two_sided_normal(self.settings().level));
        Ok(parallel::map_indices(rates.value.len(), 512, |row| {
            let (counts, exposure) = (self.counts_at(query.sites.get(row))?, exposures.map_or(1.0, |all| all[row]));
            let [low, high] = [rates.lower[row], rates.upper[row]].map(|end| counts.family.link().apply(end));
            (rates.upper[row] * exposure)
                .is_finite()
                .then(|| ask(counts.law(rates.value[row], (high - low) / unit, exposure)))
        }))
    }

    pub(super) fn count_predictions(&self, query: Query, monitor: Monitor) -> Result<Predictions> {
        let (rates, interval) = (self.rates(query, monitor)?, query.interval.unwrap_or(Interval::Measurement));
        let [value, lower, upper] =
            [&rates.value, &rates.lower, &rates.upper].map(|own| self.exposed(&query, own.clone()));
        let mut found = Predictions { value: value?, lower: lower?, upper: upper?, basis: self.basis(interval) };
        if interval == Interval::Measurement {
            let all = self.of_laws(&query, &rates, |law| law.ends(self.settings().level))?;
            for (row, [low, high]) in all.into_iter().enumerate().filter_map(|(row, ends)| Some((row, ends?))) {
                (found.lower[row], found.upper[row]) = (low.min(found.value[row]), high.max(found.value[row]));
            }
        }
        Ok(found)
    }

    /// As [`Model::chances_above`], given the query that the predictions are for. For counts, the chances are those of their law.
    ///
    /// # Errors
    /// As [`Model::predict_with`].
    pub fn chances_at(
        &self,
        query: Query,
        predicted: &Predictions,
        threshold: f64,
        monitor: Monitor,
    ) -> Result<Option<Vec<f64>>> {
        if self.counts().is_none() || !self.has_chances(query.interval) {
            return Ok(self.chances_above(predicted, threshold));
        }
        let chances = self.of_laws(&query, &self.rates(query, monitor)?, |law| law.chance_above(threshold))?;
        Ok(Some(chances.into_iter().map(|own| own.unwrap_or(f64::NAN)).collect()))
    }
}
