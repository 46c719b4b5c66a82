//! Values, slopes and bounds at new sites.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use optrec_core::data::{Kind, Sites, check_cell, check_level, cycle, is_clean};
use optrec_core::function::Function;
use optrec_core::kernel::far_field::FarField;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Noise, Radius};
use optrec_core::{Error, Monitor, Result};

use super::{Basis, Bounds, Interval, Model, Ready, Stored};

/// Sites to bound at once, where some are means.
const KINDS_BLOCK: usize = 8;

/// Sites to ask about, and what to ask. A NaN coordinate is a gap: a model that the default chose allows for it, and
/// any other gives NaN for every answer.
#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    /// The sites, with the model's inputs in the model's order.
    pub sites: &'a Sites,
    /// What the bounds are for; by default the function if the model has a radius, and a measurement if not.
    pub interval: Option<Interval>,
    /// The noise level of a measurement at each site, for a model whose levels came from a column. Where there is
    /// none, that column's largest level stands in for `max` noise, and its root mean square for the other kinds.
    ///
    /// For counts with an exposure it is each row's exposure, which is 1 where there is none.
    pub levels: Option<&'a [f64]>,
}

impl<'a> Query<'a> {
    /// Asks for bounds on the function itself.
    pub(crate) fn of_function(sites: &'a Sites) -> Self {
        Self { interval: Some(Interval::Function), ..sites.into() }
    }
}

impl<'a> From<&'a Sites> for Query<'a> {
    fn from(sites: &'a Sites) -> Self {
        Self { sites, interval: None, levels: None }
    }
}

/// A value and two bounds for each site of a query.
#[derive(Debug, Clone, PartialEq)]
pub struct Predictions {
    /// The fitted function. A target that wraps lies in its first period, with the bounds around it.
    pub value: Vec<f64>,
    /// The lower bounds; −∞ where nothing can be said.
    pub lower: Vec<f64>,
    /// The upper bounds; +∞ where nothing can be said.
    pub upper: Vec<f64>,
    /// What the bounds promise.
    pub basis: Basis,
}

impl Model {
    /// The fitted function at each site, which for counts is their rate. This skips the work of the bounds.
    ///
    /// # Errors
    /// If the sites have another dimension than the model's, a coordinate is infinite or past 1e100, or the class has no
    /// such measurement.
    pub fn values(&self, sites: &Sites) -> Result<Vec<f64>> {
        let mut values = self.unwrapped_values(sites)?;
        if let Some(period) = self.samples().schema().period {
            values.iter_mut().for_each(|value| *value = cycle::wrapped(period, *value));
        }
        Ok(values)
    }

    /// The same on the turns of the samples, if the target wraps.
    #[doc(hidden)]
    pub fn unwrapped_values(&self, sites: &Sites) -> Result<Vec<f64>> {
        let whole = self.whole_rows(sites)?;
        let values = match &self.stored.fitted.predictor {
            Function::Kernel(sum) if FarField::suits(sum, &whole.sites, self.far.get().is_some()) => {
                // As for the bounds, the set-up runs outside the lock.
                let far = self.far.get().cloned().unwrap_or_else(|| Arc::new(FarField::new(sum)));
                self.far.get_or_init(|| far).values(&whole.sites)
            }
            function => function.values(&whole.sites),
        };
        self.check_values(&whole.sites, &whole.rows, &values)?;
        let mut values = whole.spread_out(values, 1);
        for block in self.completions(sites, &whole.rows) {
            block.fill_means(&self.unwrapped_values(&block.sites)?, &mut values);
        }
        Ok(values)
    }

    /// The fitted function's slope along each coordinate, site after site. At a kink it is the mean of the slopes around.
    /// A mean or a sum has no one point, and gets NaN.
    ///
    /// # Errors
    /// As [`Model::values`].
    pub fn gradients(&self, sites: &Sites) -> Result<Vec<f64>> {
        let whole = self.whole_rows(sites)?;
        let mut gradients = self.stored.fitted.predictor.gradients(&whole.sites.points());
        if let Some(features) = self.features() {
            let coded = std::mem::replace(&mut gradients, vec![0.0; whole.rows.len() * sites.dimension()]);
            for ((slopes, own), &row) in
                gradients.chunks_mut(sites.dimension()).zip(coded.chunks(features.list.len())).zip(&whole.rows)
            {
                features
                    .list
                    .iter()
                    .zip(own)
                    .for_each(|(feature, &own)| feature.add_slopes(sites.get(row), own, slopes));
            }
        }
        for (row, slopes) in gradients.chunks_mut(sites.dimension()).enumerate() {
            if !matches!(whole.sites.kind(row), Some(Kind::Value | Kind::Slope(_))) {
                slopes.fill(f64::NAN);
            }
        }
        let mut gradients = whole.spread_out(gradients, sites.dimension());
        for block in self.completions(sites, &whole.rows) {
            block.fill_means(&self.gradients(&block.sites)?, &mut gradients);
        }
        gradients.iter_mut().zip(sites.coordinates()).filter(|(_, x)| x.is_nan()).for_each(|(slope, x)| *slope = *x);
        Ok(gradients)
    }

    /// The slopes in the user's terms, as a column for each of [`Schema::sloped_columns`](optrec_core::data::Schema::sloped_columns):
    /// per unit of a number, per day of a date, per hour of a time, and per degree of longitude and of latitude.
    ///
    /// # Errors
    /// As [`Model::values`].
    pub fn slopes(&self, sites: &Sites) -> Result<Vec<Vec<f64>>> {
        Ok(self.samples().schema().slopes(sites, &self.gradients(sites)?))
    }

    /// The fitted function and its bounds. A site's result does not depend on the other sites.
    ///
    /// # Errors
    /// As [`Model::values`]; or if a level is negative, or the bounds prove that the data contradict the class.
    pub fn predict<'a>(&self, query: impl Into<Query<'a>>) -> Result<Predictions> {
        self.predict_with(query.into(), Monitor::default())
    }

    /// As [`Model::predict`], reporting the sites done to a monitor that can also stop the work.
    ///
    /// # Errors
    /// As [`Model::predict`], or [`Error::Cancelled`].
    pub fn predict_with(&self, query: Query, monitor: Monitor) -> Result<Predictions> {
        if self.counts().is_some() {
            return self.count_predictions(query, monitor);
        }
        let mut found = self.unwrapped_predictions(query, monitor)?;
        if let Some(period) = self.samples().schema().period {
            for ((value, lower), upper) in found.value.iter_mut().zip(&mut found.lower).zip(&mut found.upper) {
                let own = cycle::wrapped(period, *value);
                (*lower, *upper, *value) = (own + (*lower - *value), own + (*upper - *value), own);
            }
        }
        Ok(found)
    }

    /// The same on the turns of the samples, if the target wraps.
    #[doc(hidden)]
    pub fn unwrapped_predictions(&self, query: Query, monitor: Monitor) -> Result<Predictions> {
        let (whole, interval) = (self.whole_rows(query.sites)?, query.interval.unwrap_or(self.default_interval()));
        let (levels, count) = (self.fresh_levels(&query, &whole.rows)?, whole.sites.len());
        let (ready, done) = (self.ready()?, AtomicUsize::new(0));
        let size = if whole.sites.are_points() {
            ready.block_size()
        } else {
            self.measurer().map(|_| ready.block_size().min(KINDS_BLOCK))?
        };
        let blocks = parallel::map(parallel::ranges(count, size), |block| {
            monitor.report("bounding", done.fetch_add(block.len(), Ordering::Relaxed), Some(count))?;
            let levels = (interval == Interval::Measurement).then_some(&levels[block.clone()]);
            match whole.sites.select(block) {
                sites if sites.are_points() => {
                    ready.predict(&self.stored.fitted.predictor, &sites, levels, self.settings())
                }
                sites => self.predict_kinds(&ready, &sites, levels),
            }
        });
        let (mut value, mut ends) = (Vec::with_capacity(count), Vec::<Enclosure>::with_capacity(count));
        for block in blocks {
            let block = block?;
            value.extend(block.values);
            ends.extend(block.ends);
        }
        self.check_values(&whole.sites, &whole.rows, &value)?;
        self.shaped_ends(query.sites, &whole.rows, &value, interval, &mut ends);
        for (ends, _) in ends.iter_mut().zip(self.are_outside(query.sites, &whole.rows)).filter(|own| own.1) {
            *ends = Enclosure::WHOLE;
        }
        if ends.iter().any(|ends| ends.low > ends.high) {
            return Err(Error::BoundsCross);
        }
        let (lower, upper) = ends.into_iter().map(|ends| (ends.low, ends.high)).unzip();
        let [value, lower, upper] = [value, lower, upper].map(|column| whole.spread_out(column, 1));
        let mut predictions = Predictions { value, lower, upper, basis: self.basis_at(&whole.sites, interval) };
        for block in self.completions(query.sites, &whole.rows) {
            let levels = query.levels.map(|levels| block.repeated(levels));
            let own =
                self.unwrapped_predictions(Query { sites: &block.sites, levels: levels.as_deref(), ..query }, monitor)?;
            block.fill_bounds(&own, self, &mut predictions);
        }
        Ok(predictions)
    }

    /// For some rows, whether a polygon leaves each unbounded. It is empty if the domain is a box.
    pub(super) fn are_outside(&self, sites: &Sites, rows: &[usize]) -> Vec<bool> {
        let polygon = self.settings().domain.iter().filter(|domain| domain.outline().is_some());
        let inside =
            polygon.flat_map(|domain| domain.are_reached(&sites.select(rows.iter().copied()), self.samples().sites()));
        inside.map(|is_inside| !is_inside).collect()
    }

    /// How many of the sites lie further from the data than any row that checked the bounds: beyond an input's range, in a
    /// gap wider than any that was left out, or at another value of an input that never varied. None do under a radius.
    ///
    /// # Errors
    /// As [`Model::predict`].
    pub fn unchecked(&self, sites: &Sites) -> Result<usize> {
        let whole = self.whole_rows(sites)?;
        Ok(if let Ready::Calibrated(intervals) = &*self.ready()? { intervals.unchecked(&whole.sites) } else { 0 })
    }

    /// Refuses a threshold on a target that wraps.
    #[doc(hidden)]
    pub fn check_order(&self) -> Result<()> {
        if self.samples().schema().period.is_some() {
            optrec_core::error::refuse!(
                "{:?} wraps, so no value of it lies above or below a threshold",
                self.samples().target()
            );
        }
        Ok(())
    }

    /// What the bounds are for, unless a query says otherwise.
    pub fn default_interval(&self) -> Interval {
        if self.settings().is_proved() { Interval::Function } else { Interval::Measurement }
    }

    /// What the bounds of this kind promise.
    pub fn basis(&self, interval: Interval) -> Basis {
        let Stored { settings, fitted, .. } = &self.stored;
        match (&fitted.bounds, &settings.noise, interval) {
            (Bounds::Calibrated(calibrated), ..) if !calibrated.conformal.is_enough => Basis::Uncalibrated,
            (Bounds::Calibrated(_), Noise::None, _) | (Bounds::Calibrated(_), _, Interval::Measurement) => {
                Basis::Calibrated
            }
            (Bounds::Calibrated(_), ..) => Basis::Uncalibrated,
            _ if matches!(settings.radius, Some(Radius::Multiple(_))) => Basis::Assumed,
            _ if self.is_by_chance(interval) => Basis::Confidence,
            _ => Basis::Guaranteed,
        }
    }

    /// Whether the noise lets a proof hold only with some probability.
    pub(super) fn is_by_chance(&self, interval: Interval) -> bool {
        matches!((&self.settings().noise, interval), (Noise::Sd(_), _) | (Noise::Rms(_), Interval::Measurement))
    }

    /// About how many sites it can bound in a second or two.
    ///
    /// # Errors
    /// If the bounds cannot be set up, as in [`Model::predict`].
    #[doc(hidden)]
    pub fn effort(&self) -> Result<usize> {
        Ok(if let Ready::Proved(prover) = &*self.ready()? { prover.effort() } else { 20_000 })
    }

    pub(crate) fn check_dimension(&self, sites: &Sites, what: &str) -> Result<()> {
        let (inputs, theirs) = (self.samples().inputs(), sites.dimension());
        if theirs == inputs.len() {
            return Ok(());
        }
        Err(Error::Shape(format!(
            "the model has {} inputs ({}), but the {what} has {theirs}",
            inputs.len(),
            inputs.join(", ")
        )))
    }

    /// The set-up runs outside the lock: it uses the thread pool, whose threads may be waiting for this very model.
    pub(crate) fn ready(&self) -> Result<Arc<Ready>> {
        if let Some(ready) = self.ready.get() {
            return Ok(ready.clone());
        }
        let ready = self.fitted().bounds.prepare(self.coded_samples(), self.settings())?;
        Ok(self.ready.get_or_init(|| Arc::new(ready)).clone())
    }

    /// The stated noise level of a new measurement in each of these rows.
    pub(super) fn fresh_levels(&self, query: &Query, rows: &[usize]) -> Result<Vec<f64>> {
        let usual = self.settings().noise.usual_level(self.samples());
        let (Some(column), Some(levels)) = (self.samples().levels(), query.levels) else {
            return Ok(vec![usual; rows.len()]);
        };
        if levels.len() != query.sites.len() {
            return Err(Error::Shape(format!(
                "there are {} noise levels for {} sites",
                levels.len(),
                query.sites.len()
            )));
        }
        let level = |&row: &usize| check_level(row + 1, &column.name, levels[row]).map(|()| levels[row]);
        rows.iter().map(|row| level(row).map(|level| if level.is_nan() { usual } else { level })).collect()
    }

    pub(super) fn whole_rows(&self, sites: &Sites) -> Result<WholeRows> {
        self.check_dimension(sites, "query")?;
        let inputs = self.samples().inputs();
        let mut rows = Vec::from_iter(0..sites.len());
        if !is_clean(sites.coordinates()) {
            for (row, site) in sites.iter().enumerate() {
                inputs.iter().zip(site).try_for_each(|(name, &x)| check_cell(row + 1, name, x))?;
            }
            let is_whole = |site: &[f64]| match self.features() {
                Some(features) => features.list.iter().all(|feature| !feature.value(site).is_nan()),
                None => !site.iter().any(|x| x.is_nan()),
            };
            rows.retain(|&row| is_whole(sites.get(row)));
        }
        let whole = if rows.len() == sites.len() { sites.clone() } else { sites.select(rows.iter().copied()) };
        let whole = self.settings().domain.as_ref().map_or(whole.clone(), |domain| domain.onto_edges(&whole));
        self.check_kinds(&whole, &rows)?;
        Ok(WholeRows { sites: self.coded(&whole), rows, count: sites.len() })
    }
}

/// The rows of a query that lack nothing that the fit needs, in its coordinates.
pub(super) struct WholeRows {
    pub sites: Sites,
    pub rows: Vec<usize>,
    count: usize,
}

impl WholeRows {
    /// Puts `width` results for each whole row back in place, with NaN for the others.
    pub fn spread_out(&self, results: Vec<f64>, width: usize) -> Vec<f64> {
        if self.rows.len() == self.count {
            return results;
        }
        let mut all = vec![f64::NAN; self.count * width];
        self.rows
            .iter()
            .zip(results.chunks(width))
            .for_each(|(row, results)| all[row * width..][..width].copy_from_slice(results));
        all
    }
}
