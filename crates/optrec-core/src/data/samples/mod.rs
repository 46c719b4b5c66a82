//! The measurements to learn from.

mod checked;
mod derived;

use super::{Array, Coded, Column, Gaps, Holdout, MOST_SPLITS, Schema, Sites, Unused};
use crate::numeric::statistics::extent;
use crate::{Error, Result};

/// Checked measurements: finite, and sorted by site, so that no result depends on the order of the rows.
///
/// Where an input has a gap, the site holds that input's median. The default fit knows that it was a gap, and a stated class
/// leaves the row out.
#[derive(Debug, Clone, PartialEq)]
pub struct Samples {
    #[doc(hidden)]
    pub schema: Schema,
    #[doc(hidden)]
    pub inputs: Vec<String>,
    #[doc(hidden)]
    pub sites: Sites,
    #[doc(hidden)]
    pub target: Column,
    #[doc(hidden)]
    pub levels: Option<Column>,
    /// The row of the table, counted from 1, of each sample.
    #[doc(hidden)]
    pub rows: Array,
    #[doc(hidden)]
    pub left_out: usize,
    /// For each censored row, the signed length of the interval that holds its measurement: negative if the row's value
    /// is an upper limit, and positive if it is a lower one. It is 0 for the other rows.
    #[doc(hidden)]
    pub reaches: Option<Array>,
    /// If one noise is estimated from values and slopes together, that of a slope along each axis over that of a value.
    #[doc(hidden)]
    pub slope_units: Option<Vec<f64>>,
    #[doc(hidden)]
    pub holdout: Option<Holdout>,
    #[doc(hidden)]
    pub gaps: Vec<Gaps>,
    /// The sites of rows that have no target, or the first of very many. A search takes them for runs that failed.
    #[doc(hidden)]
    pub unmeasured: Option<Sites>,
    /// The inputs that a stated class leaves out.
    #[doc(hidden)]
    pub optional: Vec<Unused>,
    /// Present if the coordinates are the [`Features`](super::Features) of other samples.
    #[doc(hidden)]
    pub coded: Option<Coded>,
}

impl Samples {
    /// Samples whose inputs are named `x1`, `x2`, … and whose target is `y`.
    ///
    /// # Errors
    /// As [`Samples::named`].
    pub fn new(sites: Sites, values: impl Into<Array>) -> Result<Self> {
        let inputs = (1..=sites.dimension()).map(|axis| format!("x{axis}")).collect();
        Self::named(inputs, sites, Column::new("y", values), None)
    }

    /// Samples from a table. `levels` holds each row's noise level, for a noise whose level is a column.
    /// Rows with no target, no level or no input at all are left out and counted.
    ///
    /// # Errors
    /// If the sizes differ, a number is infinite or past 1e100, a level is negative, or no row is left.
    pub fn named(inputs: Vec<String>, sites: Sites, target: Column, levels: Option<Column>) -> Result<Self> {
        Self::typed(Schema::of_numbers(&inputs), sites, target, levels)
    }

    /// The same samples, to be judged on these rows left out. A row with a gap in them is left out altogether.
    ///
    /// # Errors
    /// If they are not of the table's rows, or no split has rows both to fit and to leave out.
    pub fn judged_on(self, holdout: &Holdout) -> Result<Self> {
        let (lists, count) = (holdout.lists(), self.len() + self.left_out);
        Error::check_limit("splits", lists.len(), MOST_SPLITS, "use fewer")?;
        let is_whole_table = self.rows.iter().all(|&row| row <= count as f64);
        if let Some(rows) = lists.iter().map(|list| list.len()).find(|&rows| rows != count || !is_whole_table) {
            return Err(Error::Shape(format!("the groups, times or splits are of {rows} rows, but there are {count}")));
        }
        let holdout = holdout.select((0..self.len()).map(|index| self.row(index) - 1));
        let whole =
            (0..self.len()).filter(|&index| holdout.lists().iter().all(|list| list[index].is_finite())).collect();
        let samples = Self { holdout: Some(holdout.clone()), ..self }.part(whole);
        let varies = |list: &Array| list.iter().any(|&x| x != list[0]);
        match samples.holdout.iter().flat_map(Holdout::lists).any(varies) {
            true => Ok(Self { left_out: count - samples.len(), ..samples }),
            false => Err(Error::Shape(match holdout {
                Holdout::Groups { .. } => "all rows are in one group, so none can stand for a new one".into(),
                Holdout::Forecast { column, .. } => {
                    format!("all rows have one {column:?}, so none can stand for a later one")
                }
                Holdout::Splits(_) => "no split both fits some rows and leaves out others".into(),
            })),
        }
    }

    /// What the rows left out stand for, if not for rows like these. Its lists follow the samples.
    pub fn holdout(&self) -> Option<&Holdout> {
        self.holdout.as_ref()
    }

    /// The same samples, where these rows of the table, counted from 0, are censored: their measurement is at most the
    /// target, or at least the target.
    pub fn censored(self, at_most: &[usize], at_least: &[usize]) -> Self {
        let ways = at_most.iter().map(|&row| (row + 1, -1.0)).chain(at_least.iter().map(|&row| (row + 1, 1.0)));
        let ways = std::collections::BTreeMap::from_iter(ways);
        if ways.is_empty() {
            return self;
        }
        self.with_reaches((0..self.len()).map(|index| ways.get(&self.row(index)).copied().unwrap_or(0.0)).collect())
    }

    /// How many rows are censored: they give only a limit.
    pub fn limits(&self) -> usize {
        self.reaches.iter().flat_map(|reaches| reaches.iter()).filter(|&&reach| reach != 0.0).count()
    }

    /// The number of samples.
    #[inline]
    pub fn len(&self) -> usize {
        self.sites.len()
    }

    /// Always false: there is at least one sample.
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// How the user's columns became the sites.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// A row's value, within the first period if the target wraps.
    #[doc(hidden)]
    pub fn shown_value(&self, row: usize) -> f64 {
        self.schema.period.map_or(self.values()[row], |period| super::cycle::wrapped(period, self.values()[row]))
    }

    /// A name for each coordinate of the sites. Without a category or a place, these are the input columns.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// The name of the target.
    pub fn target(&self) -> &str {
        &self.target.name
    }

    /// Where each sample was taken.
    #[inline]
    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    /// What each sample measured.
    #[inline]
    pub fn values(&self) -> &Array {
        &self.target.values
    }

    /// Each sample's noise level, if a column gave them.
    #[inline]
    pub fn levels(&self) -> Option<&Column> {
        self.levels.as_ref()
    }

    /// The row of the table, counted from 1, that sample `index` came from.
    #[inline]
    pub fn row(&self, index: usize) -> usize {
        self.rows[index] as usize
    }

    /// How many rows were left out for a gap.
    pub fn left_out(&self) -> usize {
        self.left_out
    }
}

#[doc(hidden)]
impl Samples {
    /// The least length of a censoring interval. It passes all the values, by so much that the interval's middle pulls
    /// little on a fit.
    pub fn least_reach(&self) -> f64 {
        let [low, high] = extent(self.values().iter().copied());
        [10.0 * (high - low), high.abs()].into_iter().find(|&size| size > 1e-150).unwrap_or(1.0)
    }

    /// Less than 0 if the measurement of sample `index` is at most its value, more if it is at least that, and else 0.
    #[inline]
    pub fn reach(&self, index: usize) -> f64 {
        self.reaches.as_ref().map_or(0.0, |reaches| reaches[index])
    }

    /// The exposure of a count, or its number of trials. A weight counts as one.
    pub fn exposure(&self, index: usize) -> f64 {
        self.levels().map_or(1.0, |levels| levels.values[index].powi(-2))
    }

    pub fn slope_units(&self) -> Option<&[f64]> {
        self.slope_units.as_deref()
    }
}

/// The most coordinates under a stated class.
pub const MOST_INPUTS: usize = 500;
/// The most that a table may have. The default screens them.
pub const MOST_COLUMNS: usize = 10_000;

/// The relative variance of a row that is stated to be exact among noisy ones. It keeps the weight finite, at the price
/// of a millionth of the typical noise.
pub const QUIETEST: f64 = 1e-12;

/// The variance of a row with this noise level, over that of a row with the typical level. It is 1 if no column gives levels.
#[inline]
pub fn relative_variance(level: f64, typical: Option<f64>) -> f64 {
    typical.map_or(1.0, |typical| (level / typical).powi(2).max(QUIETEST))
}
