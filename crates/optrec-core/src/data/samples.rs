//! The measurements to learn from.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::gaps::{Gaps, filled};
use super::{Array, Coded, Holdout, MOST_SPLITS, Schema, Sites, Unused};
use crate::numeric::statistics::extent;
use crate::{Error, Result};

/// Derived: squares of numbers up to this size, and their sums, stay finite.
const LARGEST: f64 = 1e100;
/// More than the runs of any search.
const MOST_UNMEASURED: usize = 10_000;

/// Refuses a number that is too large to compute with. `row` is counted from 1; a gap passes.
#[inline]
pub fn check_cell(row: usize, column: &str, value: f64) -> Result<()> {
    if value.abs() > LARGEST {
        return Err(Error::Cell { row, column: column.into(), value, reason: "is past the limit of 1e100" });
    }
    Ok(())
}

/// Whether the numbers have no gap, and none is too large.
pub fn is_clean(values: &[f64]) -> bool {
    values.iter().fold(true, |is_clean, value| is_clean & (value.abs() <= LARGEST))
}

/// As [`check_cell`], for a noise level.
pub fn check_level(row: usize, column: &str, value: f64) -> Result<()> {
    if value < 0.0 {
        return Err(Error::Cell { row, column: column.into(), value, reason: "is negative, so it is no noise level" });
    }
    check_cell(row, column, value)
}

/// Named numbers, one for each row. NaN marks a gap.
#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// Its numbers.
    pub values: Array,
}

impl Column {
    /// A column from its name and numbers.
    pub fn new(name: impl Into<String>, values: impl Into<Array>) -> Self {
        Self { name: name.into(), values: values.into() }
    }

    /// These counts as rates, and the relative noise level of each. A row with no exposure says nothing, and gets a gap.
    #[doc(hidden)]
    pub fn per_unit_of(&self, exposure: &Self) -> Result<[Self; 2]> {
        for (row, (&count, &value)) in self.values.iter().zip(exposure.values.iter()).enumerate() {
            if value < 0.0 || value == 0.0 && count.abs() > 0.0 {
                let reason = "is no exposure or number of trials for this count: it must be positive";
                return Err(Error::Cell { row: row + 1, column: exposure.name.clone(), value, reason });
            }
        }
        let rates = self.values.iter().zip(exposure.values.iter()).map(|(count, exposure)| count / exposure);
        let levels = exposure.values.iter().map(|&own| if own > 0.0 { own.sqrt().recip() } else { f64::NAN });
        Ok([Self::new(&self.name, Vec::from_iter(rates)), Self::new(&exposure.name, Vec::from_iter(levels))])
    }
}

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

    /// The places of the rows that say something. A slope or a mean must have every input.
    fn usable_rows(&self) -> Result<Vec<usize>> {
        let (count, mut gaps, mut whole) = (self.len(), vec![0; self.names().count()], Vec::new());
        if count > 0 && self.levels.is_none() && is_clean(self.sites.coordinates()) && is_clean(self.values()) {
            return Ok((0..count).collect());
        }
        for row in 0..count {
            for ((name, value), gaps) in self.names().zip(self.cells(row)).zip(&mut gaps) {
                check_cell(row + 1, name, value)?;
                *gaps += usize::from(value.is_nan());
            }
            self.levels.iter().try_for_each(|levels| check_level(row + 1, &levels.name, levels.values[row]))?;
            let needed = if self.sites.are_points() { 1 } else { self.sites.dimension() };
            let inputs = self.sites.get(row).iter().filter(|x| !x.is_nan()).count();
            if inputs >= needed && self.others().all(|column| !column.values[row].is_nan()) {
                whole.push(row);
            }
        }
        if whole.is_empty() {
            let column = self.names().zip(gaps).max_by_key(|&(_, gaps)| gaps).map_or("", |(name, _)| name).into();
            return Err(Error::NoRows { left_out: count, column });
        }
        Ok(whole)
    }

    /// These rows in the order of their cells. They are first sorted by an integer key that orders as the first
    /// coordinate does, since a comparison of rows that lie far apart waits for memory.
    fn sorted(&self, rows: Vec<usize>) -> Vec<usize> {
        let key = |row: usize| {
            let bits = (self.sites.get(row)[0] + 0.0).to_bits();
            if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
        };
        let mut keyed = crate::memory::collected(rows.into_iter().map(|row| (key(row), row)));
        let middle = keyed.len() / 2;
        let (low, _, high) = keyed.select_nth_unstable_by_key(middle, |&(key, _)| key);
        let sort = |half: &mut [(u64, usize)]| half.sort_unstable_by_key(|&(key, _)| key);
        rayon::join(|| sort(low), || sort(high));
        keyed.par_chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1).for_each(|tied| {
            tied.sort_unstable_by(|&(_, a), &(_, b)| {
                (self.sites.order(a, b))
                    .then_with(|| self.cells(a).partial_cmp(self.cells(b)).unwrap_or(Ordering::Equal))
                    .then(a.cmp(&b))
            });
        });
        keyed.into_iter().map(|(_, row)| row).collect()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(String::as_str).chain(self.others().map(|column| column.name.as_str()))
    }

    fn cells(&self, row: usize) -> impl Iterator<Item = f64> {
        self.sites.get(row).iter().copied().chain(self.others().map(move |column| column.values[row]))
    }

    fn others(&self) -> impl Iterator<Item = &Column> {
        std::iter::once(&self.target).chain(&self.levels)
    }

    fn check_sizes(&self) -> Result<()> {
        let (names, dimension, count) = (self.inputs.len(), self.sites.dimension(), self.sites.len());
        if names != dimension {
            return Err(Error::Shape(format!("there are {names} names for {dimension} inputs")));
        }
        match self.others().find(|column| column.values.len() != count) {
            Some(Column { name, values }) => {
                Err(Error::Shape(format!("\"{name}\" has {} rows, but there are {count} sites", values.len())))
            }
            None => Ok(()),
        }
    }

    /// The rows in these places of a whole table.
    fn select(&self, indices: &[usize]) -> Self {
        let pick = |all: &Array| Array::from_iter(indices.iter().map(|&i| all[i]));
        let column = |column: &Column| Column::new(&column.name, pick(&column.values));
        let (sites, (target, rows)) = rayon::join(
            || self.sites.select(indices.iter().copied()),
            || (column(&self.target), indices.iter().map(|&i| (i + 1) as f64).collect()),
        );
        Self {
            levels: self.levels.as_ref().map(column),
            left_out: self.len() - indices.len(),
            reaches: self.reaches.as_ref().map(pick).filter(|reaches| reaches.iter().any(|&reach| reach != 0.0)),
            holdout: self.holdout.as_ref().map(|all| all.select(indices.iter().copied())),
            gaps: self.gaps.iter().map(|own| Gaps { marks: pick(&own.marks), ..*own }).collect(),
            coded: self.coded.as_ref().map(|own| Coded { dilutions: own.dilutions.as_ref().map(pick), ..own.clone() }),
            sites,
            target,
            rows,
            ..self.clone()
        }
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
    /// As [`Samples::named`], for sites that were read by this schema.
    pub fn typed(schema: Schema, sites: Sites, target: Column, levels: Option<Column>) -> Result<Self> {
        let inputs = schema.coordinate_names();
        let all = Self {
            schema,
            inputs,
            sites,
            target,
            levels,
            rows: Array::default(),
            left_out: 0,
            reaches: None,
            slope_units: None,
            holdout: None,
            gaps: Vec::new(),
            unmeasured: None,
            optional: Vec::new(),
            coded: None,
        };
        all.check_sizes()?;
        let rows = all.usable_rows()?;
        let (sites, gaps) = filled(&all.sites, &rows);
        let is_unmeasured = |&row: &usize| all.values()[row].is_nan() && is_clean(all.sites.get(row));
        let unmeasured = Vec::from_iter((0..all.len()).filter(is_unmeasured).take(MOST_UNMEASURED));
        let unmeasured = (!unmeasured.is_empty() && all.sites.are_points()).then(|| all.sites.select(unmeasured));
        let all = Self { sites, gaps, unmeasured, ..all };
        let mut samples = all.select(&all.sorted(rows));
        samples.gaps.retain(|own| own.marks.contains(&1.0));
        Ok(samples)
    }

    /// Whether samples read from a file keep the promises of this type.
    pub fn is_sound(&self) -> bool {
        let is_complete = |list: &Array| list.len() == self.len() && list.iter().all(|x| x.is_finite());
        self.check_sizes().is_ok()
            && self.schema.is_sound()
            && self.schema.coordinate_names() == self.inputs
            && !self.is_empty()
            && self.rows.len() == self.len()
            && is_clean(self.sites.coordinates())
            && self.others().all(|column| is_clean(&column.values))
            && self.levels().is_none_or(|levels| levels.values.iter().all(|&level| level >= 0.0))
            && (self.sites.rises() || (1..self.len()).all(|row| self.sites.order(row - 1, row).is_le()))
            && self.reaches.as_ref().is_none_or(|reaches| reaches.len() == self.len())
            && self.slope_units.as_ref().is_none_or(|units| units.len() == self.inputs.len())
            && self.holdout.iter().flat_map(Holdout::lists).all(is_complete)
            && self.gaps.iter().all(|own| own.axis < self.inputs.len() && is_complete(&own.marks))
    }

    /// The same samples with each row's group as a last coordinate, if they have groups. Sample `index` of those is sample
    /// `row(index) - 1` of these.
    pub fn with_groups(&self) -> Option<Self> {
        let Some(Holdout::Groups { codes, .. }) = &self.holdout else { return None };
        let sites = self.sites.with_axis(codes);
        let inputs = Vec::from_iter(self.inputs.iter().cloned().chain(["group".into()]));
        Some(self.moved(Schema::of_numbers(&inputs), sites))
    }

    /// The same rows at other sites, sorted again. Sample `index` of those is sample `row(index) - 1` of these.
    pub fn moved(&self, schema: Schema, sites: Sites) -> Self {
        let all = Self {
            inputs: schema.coordinate_names(),
            schema,
            sites,
            gaps: Vec::new(),
            unmeasured: None,
            ..self.clone()
        };
        Self { left_out: self.left_out, ..all.select(&all.sorted((0..all.len()).collect())) }
    }

    /// The same, where the samples keep the numbers of their rows; and the place of each among these.
    pub fn moved_with_rows(&self, schema: Schema, sites: Sites) -> (Self, Vec<usize>) {
        let moved = self.moved(schema, sites);
        let places = Vec::from_iter((0..moved.len()).map(|index| moved.row(index) - 1));
        (Self { rows: places.iter().map(|&place| self.rows[place]).collect(), ..moved }, places)
    }

    /// The same rows with a transformed target.
    pub fn mapped(&self, map: impl Fn(f64) -> f64) -> Self {
        Self { reaches: self.reaches.clone(), ..self.with_values(self.values().iter().copied().map(map).collect()) }
    }

    pub fn with_reaches(&self, reaches: Array) -> Self {
        Self { reaches: Some(reaches).filter(|reaches| reaches.iter().any(|&reach| reach != 0.0)), ..self.clone() }
    }

    /// The same, with each censoring interval of this length.
    pub fn with_far_ends(&self, distance: f64) -> Self {
        let reach = |reach: f64| if reach == 0.0 { reach } else { distance.copysign(reach) };
        self.with_reaches((0..self.len()).map(|index| reach(self.reach(index))).collect())
    }

    /// The least length of a censoring interval. It passes all the values, by so much that the interval's middle pulls
    /// little on a fit.
    pub fn least_reach(&self) -> f64 {
        let [low, high] = extent(self.values().iter().copied());
        [10.0 * (high - low), high.abs()].into_iter().find(|&size| size > 1e-150).unwrap_or(1.0)
    }

    /// The same, with each coordinate as an input that is a plain number.
    pub fn untyped(&self) -> Self {
        Self { schema: Schema::of_numbers(&self.inputs), ..self.clone() }
    }

    pub fn with_levels(&self, levels: Column) -> Self {
        Self { levels: Some(levels), ..self.clone() }
    }

    /// The same rows with other values, which all count as measured.
    pub fn with_values(&self, values: Vec<f64>) -> Self {
        Self { target: Column::new(self.target(), values), reaches: None, ..self.clone() }
    }

    /// The same, with the spacing of the quadrature nodes of means, and the units of the noise of slopes.
    pub fn settled(self, spacing: Option<Vec<f64>>, slope_units: Option<Vec<f64>>) -> Self {
        Self { sites: self.sites.with_spacing(spacing), slope_units, ..self }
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

    /// These samples, and then more rows of their table; and the place of each among the old and then the new.
    pub fn extended(&self, sites: &Sites, values: &[f64], levels: Option<&[f64]>) -> Result<(Self, Vec<usize>)> {
        let joined = |column: &Column, more: &[f64]| Column::new(&column.name, [&column.values[..], more].concat());
        let levels = self.levels().zip(levels).map(|(column, more)| joined(column, more));
        let (count, before) = (self.len(), self.len() + self.left_out);
        let all = self.queries(0..count).joined(sites);
        let all =
            Self::typed(self.schema.clone(), all, joined(&self.target, values), levels).map_err(|mut error| {
                if let Error::Cell { row, .. } = &mut error {
                    *row -= count;
                }
                error
            })?;
        let places = Vec::from_iter((0..all.len()).map(|index| all.row(index) - 1));
        let row = |&place: &usize| if place < count { self.rows[place] } else { (before + place - count + 1) as f64 };
        let reaches = places.iter().map(|&place| if place < count { self.reach(place) } else { 0.0 }).collect();
        let unmeasured = self.unmeasured.iter().chain(&all.unmeasured).cloned().reduce(|old, new| old.joined(&new));
        let (rows, left_out) = (places.iter().map(row).collect(), self.left_out + all.left_out);
        Ok((Self { rows, left_out, unmeasured, ..all.with_reaches(reaches) }, places))
    }

    pub fn slope_units(&self) -> Option<&[f64]> {
        self.slope_units.as_deref()
    }

    /// Some of the samples, which keep the numbers of their rows.
    pub fn part(&self, mut indices: Vec<usize>) -> Self {
        indices.sort_unstable();
        Self { rows: indices.iter().map(|&index| self.rows[index]).collect(), ..self.select(&indices) }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_sorted_by_site_then_by_value() {
        let sites =
            [[0.0, 2.0], [-0.0, 3.0], [1.0, 0.0], [-2.0, 5.0], [0.0, 2.0], [-1.0, f64::NAN], [-0.0, 1.0], [-1.0, 9.0]];
        let samples =
            Samples::new(sites[..].try_into().unwrap(), vec![7.0, 0.0, 0.0, 0.0, 6.0, 0.0, 0.0, 0.0]).unwrap();
        let samples = samples.strict().unwrap();
        assert_eq!(Vec::from_iter((0..samples.len()).map(|index| samples.row(index))), [4, 8, 7, 5, 1, 2, 3]);
        assert!(samples.is_sound() && samples.left_out() == 1);
    }
}
