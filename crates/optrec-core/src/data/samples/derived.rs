//! Samples made from others: some of their rows, more rows, or the same rows with other sites or values.

use super::Samples;
use crate::data::{Array, Coded, Column, Gaps, Holdout, Schema, Sites};
use crate::{Error, Result};

#[doc(hidden)]
impl Samples {
    /// The rows in these places of a whole table.
    pub(super) fn select(&self, indices: &[usize]) -> Self {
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

    /// Some of the samples, which keep the numbers of their rows.
    pub fn part(&self, mut indices: Vec<usize>) -> Self {
        indices.sort_unstable();
        Self { rows: indices.iter().map(|&index| self.rows[index]).collect(), ..self.select(&indices) }
    }
}
