//! How the rows of a table become samples: they are checked, their gaps are filled, and they are sorted.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::Samples;
use crate::data::gaps::filled;
use crate::data::{Array, Column, Holdout, Schema, Sites, check_cell, check_level, is_clean};
use crate::{Error, Result};

/// More than the runs of any search.
const MOST_UNMEASURED: usize = 10_000;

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
    pub(super) fn sorted(&self, rows: Vec<usize>) -> Vec<usize> {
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
