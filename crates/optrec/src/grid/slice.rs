//! A value for every input, of which a grid or a picture then varies a few.

use optrec_core::data::{Cells, Domain, Frame, Input, Notation, Schema, Sites, find_column};
use optrec_core::error::refuse;
use optrec_core::numeric::statistics::sorted;
use optrec_core::text::quoted;
use optrec_core::{Error, Result};

use super::Unit;
use super::axis::nearest_turn;
use crate::model::Model;

/// Medians are those of no more than about this many rows. Derived: their rank is then right to about 0.4%.
const MOST_ROWS: usize = 20_000;

/// A row of the input columns, as [`Schema::site`] takes it.
#[derive(Debug, Clone)]
pub struct Slice<'a> {
    schema: &'a Schema,
    domain: &'a Domain,
    ranges: Vec<[f64; 2]>,
    values: Vec<f64>,
}

impl<'a> Slice<'a> {
    /// Each input at its commonest label, or at its median, moved into the domain if it lies outside.
    pub fn typical(model: &'a Model) -> Self {
        let (schema, sites) = (model.samples().schema(), model.samples().sites());
        let domain = model.settings().domain.as_ref().expect("a model has a domain");
        let ranges = domain.ranges(schema);
        let rows = (0..sites.len()).step_by(sites.len().div_ceil(MOST_ROWS));
        let rows = Vec::from_iter(rows.map(|row| values_near(schema, &ranges, sites.get(row))));
        let typical = |(column, &[low, high]): (usize, &[f64; 2])| {
            let all = sorted(rows.iter().map(|row| row[column]));
            match Unit::of(schema, column) {
                Some(_) => all[all.len() / 2].clamp(low, high),
                None => all.chunk_by(|a, b| a == b).rev().max_by_key(|run| run.len()).map_or(0.0, |run| run[0]),
            }
        };
        Self { values: ranges.iter().enumerate().map(typical).collect(), schema, domain, ranges }
    }

    /// The slice through a site.
    pub fn through(&self, site: &[f64]) -> Self {
        Self { values: self.values_of(site), ..self.clone() }
    }

    /// The value of a site in each column, with a longitude counted as the domain counts it.
    pub fn values_of(&self, site: &[f64]) -> Vec<f64> {
        values_near(self.schema, &self.ranges, site)
    }

    pub(super) fn schema(&self) -> &'a Schema {
        self.schema
    }

    pub(super) fn domain(&self) -> &'a Domain {
        self.domain
    }

    /// Whether the domain is merely what the sites of its model span.
    pub fn has_domain_of(&self, sites: &Sites) -> bool {
        Domain::of_model(None, self.schema, sites).is_ok_and(|spanned| spanned == *self.domain)
    }

    /// The ends of the domain in each column.
    pub fn ranges(&self) -> &[[f64; 2]] {
        &self.ranges
    }

    /// The value of each column.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The name and the cell of each column but those in these places.
    pub fn held(&self, varied: &[usize]) -> Vec<(String, String)> {
        let row = self.schema.cells_of(&[&self.values]);
        let columns = row.names().iter().enumerate().filter(|(column, _)| !varied.contains(column));
        columns.map(|(column, name)| (name.clone(), row.text(column, 0).into_owned())).collect()
    }

    /// The place of the input column with this name.
    pub(super) fn find(&self, name: &str) -> Result<usize> {
        let names = self.schema.columns();
        find_column(&names, name)
            .map_err(|_| Error::Setting(format!("the model has no input {name:?}, only {}", quoted(&names))))
    }

    /// Sets a column to a cell, which is read as that of a query is, and returns the column's place.
    pub(super) fn hold(&mut self, name: &str, cell: &str) -> Result<usize> {
        let (column, row) = (self.find(name)?, self.schema.cells_of(&[&self.values]));
        let cells = |k: usize| if k == column { Cells::Text(vec![cell.into()]) } else { row.cells(k).clone() };
        let row =
            Frame::new(row.names().iter().enumerate().map(|(k, name)| (name.clone(), cells(k))), Notation::default())?;
        self.values[column] = match self.schema.sites(&row) {
            Err(Error::Text { reason, .. }) => refuse!("{name:?} cannot be held at {cell:?}, which {reason}"),
            site => self.schema.values(site?.get(0))[column],
        };
        if !self.values[column].is_finite() {
            refuse!("{name:?} cannot be held at {cell:?}, which is a gap or is not finite");
        }
        Ok(column)
    }
}

/// The value of a site in each column, with its longitude as near to its range as whole turns bring it.
pub(crate) fn values_near(schema: &Schema, ranges: &[[f64; 2]], site: &[f64]) -> Vec<f64> {
    let mut values = schema.values(site);
    if let Some(lon) = schema.column_inputs().position(|input| matches!(input, Input::Place { .. })) {
        values[lon] = nearest_turn(values[lon], ranges[lon]);
    }
    values
}
