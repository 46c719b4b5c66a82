//! The measurements to learn from.

use std::cmp::Ordering;

use rayon::slice::ParallelSliceMut;
use serde::{Deserialize, Serialize};

use super::{Array, Schema, Sites};
use crate::{Error, Result};

/// Derived: squares of numbers up to this size, and their sums, stay finite.
const LARGEST: f64 = 1e100;

/// Refuses a number that is too large to compute with. `row` is counted from 1; a gap passes.
pub(crate) fn check_cell(row: usize, column: &str, value: f64) -> Result<()> {
    if value.abs() > LARGEST {
        return Err(Error::Cell { row, column: column.into(), value, reason: "is past the limit of 1e100" });
    }
    Ok(())
}

/// The same for a noise level.
pub(crate) fn check_level(row: usize, column: &str, value: f64) -> Result<()> {
    if value < 0.0 {
        return Err(Error::Cell { row, column: column.into(), value, reason: "is negative, so it is no noise level" });
    }
    check_cell(row, column, value)
}

/// Named numbers, one for each row. NaN marks a gap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
}

/// Checked measurements: finite, with no gap, and sorted by site, so that no result depends on the order of the rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    schema: Schema,
    inputs: Vec<String>,
    sites: Sites,
    target: Column,
    levels: Option<Column>,
    rows: Array,
    left_out: usize,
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
    /// Rows with a gap are left out and counted.
    ///
    /// # Errors
    /// If the sizes differ, a number is infinite or past 1e100, a level is negative, or no row is whole.
    pub fn named(inputs: Vec<String>, sites: Sites, target: Column, levels: Option<Column>) -> Result<Self> {
        Self::typed(Schema::of_numbers(&inputs), sites, target, levels)
    }

    /// As [`Samples::named`], for sites that were read by this schema.
    pub(crate) fn typed(schema: Schema, sites: Sites, target: Column, levels: Option<Column>) -> Result<Self> {
        let (count, inputs) = (sites.len(), schema.coordinate_names());
        let rows = (1..=count).map(|row| row as f64).collect();
        let all = Self { schema, inputs, sites, target, levels, rows, left_out: 0 };
        all.check_sizes()?;
        let mut gaps = vec![0; all.names().count()];
        let mut whole = Vec::with_capacity(count);
        for row in 0..count {
            let mut has_gap = false;
            for ((name, value), gaps) in all.names().zip(all.cells(row)).zip(&mut gaps) {
                check_cell(row + 1, name, value)?;
                *gaps += usize::from(value.is_nan());
                has_gap |= value.is_nan();
            }
            all.levels.iter().try_for_each(|levels| check_level(row + 1, &levels.name, levels.values[row]))?;
            if !has_gap {
                whole.push(row);
            }
        }
        let left_out = count - whole.len();
        if whole.is_empty() {
            let column = all.names().zip(gaps).max_by_key(|&(_, gaps)| gaps).map_or("", |(name, _)| name).into();
            return Err(Error::NoRows { left_out, column });
        }
        whole.par_sort_by(|&a, &b| all.cells(a).partial_cmp(all.cells(b)).unwrap_or(Ordering::Equal));
        Ok(Self { left_out, ..all.select(&whole) })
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

    /// Whether samples read from a file keep the promises of this type.
    pub(crate) fn is_sound(&self) -> bool {
        self.check_sizes().is_ok()
            && self.schema.is_sound()
            && self.schema.coordinate_names() == self.inputs
            && !self.is_empty()
            && self.rows.len() == self.len()
            && (0..self.len()).all(|row| self.cells(row).all(|value| value.abs() <= LARGEST))
            && self.levels().is_none_or(|levels| levels.values.iter().all(|&level| level >= 0.0))
            && self.sites.iter().is_sorted()
    }

    fn select(&self, indices: &[usize]) -> Self {
        let pick = |values: &Array| indices.iter().map(|&i| values[i]).collect::<Array>();
        let column = |column: &Column| Column::new(&column.name, pick(&column.values));
        Self {
            schema: self.schema.clone(),
            inputs: self.inputs.clone(),
            sites: self.sites.select(indices.iter().copied()),
            target: column(&self.target),
            levels: self.levels.as_ref().map(column),
            rows: pick(&self.rows),
            left_out: self.left_out,
        }
    }

    /// The number of samples.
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

    /// A name for each coordinate of the sites. Without a category or a place, these are the input columns.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// The name of the target.
    pub fn target(&self) -> &str {
        &self.target.name
    }

    /// Where each sample was taken.
    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    /// What each sample measured.
    pub fn values(&self) -> &Array {
        &self.target.values
    }

    /// Each sample's noise level, if a column gave them.
    pub fn levels(&self) -> Option<&Column> {
        self.levels.as_ref()
    }

    /// The row of the table, counted from 1, that sample `index` came from.
    pub fn row(&self, index: usize) -> usize {
        self.rows[index] as usize
    }

    /// How many rows were left out for a gap.
    pub fn left_out(&self) -> usize {
        self.left_out
    }
}
