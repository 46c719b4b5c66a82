//! A table as sites to ask a model about.

use optrec::{Interval, Model, Query, Sites};

use super::{Block, Table};
use crate::Result;

/// A table whose columns have been matched, by name, with a model's inputs.
pub struct Queries {
    table: Table,
    inputs: Vec<usize>,
    levels: Option<usize>,
}

/// Some rows of a query.
pub struct QueryBlock {
    /// The rows as typed.
    pub cells: Block,
    /// Their inputs, in the model's order.
    pub sites: Sites,
    levels: Option<Vec<f64>>,
}

impl Queries {
    /// Matches the columns. That of the model's noise levels is used if the table has it.
    ///
    /// # Errors
    /// If an input has no column.
    pub fn new(table: Table, model: &Model) -> Result<Self> {
        let inputs = model.samples().inputs().iter().map(|name| table.find(name)).collect::<Result<_>>()?;
        let levels = model.samples().levels().and_then(|levels| table.find(&levels.name).ok());
        Ok(Self { table, inputs, levels })
    }

    /// The table that is being read.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The next rows, if any are left.
    ///
    /// # Errors
    /// If a row cannot be read, or an input is no number.
    pub fn next_block(&mut self) -> Result<Option<QueryBlock>> {
        let Some(cells) = self.table.next_block()? else { return Ok(None) };
        let sites = Sites::new(self.inputs.len(), cells.numbers(&self.inputs)?)?;
        let levels = self.levels.map(|place| cells.numbers(&[place])).transpose()?;
        Ok(Some(QueryBlock { cells, sites, levels }))
    }
}

impl QueryBlock {
    /// These rows as a query for bounds of this kind.
    pub fn query(&self, interval: Option<Interval>) -> Query<'_> {
        Query { sites: &self.sites, interval, levels: self.levels.as_deref() }
    }
}
