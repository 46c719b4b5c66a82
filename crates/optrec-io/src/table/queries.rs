//! A table as sites to ask a model about.

use optrec::{Asked, Cells, Frame, Model, Notation, QueryReader};

use super::{Block, Table};
use crate::Result;

/// A table whose columns have been matched, by name, with a model's inputs.
pub struct Queries {
    table: Table,
    columns: Vec<usize>,
    reader: QueryReader,
}

/// Some rows of a query.
pub struct QueryBlock {
    /// The rows as typed.
    pub cells: Block,
    /// Their sites, for each target.
    pub asked: Asked,
}

impl Queries {
    /// Matches the columns. That of the model's noise levels is used if the table has it.
    ///
    /// # Errors
    /// If an input has no column.
    pub fn new(table: Table, models: &impl AsRef<[Model]>) -> Result<Self> {
        let samples = models.as_ref()[0].samples();
        let mut columns = samples.schema().columns().iter().map(|name| table.find(name)).collect::<Result<Vec<_>>>()?;
        columns.extend(samples.levels().and_then(|levels| table.find(&levels.name).ok()));
        Ok(Self { table, columns, reader: QueryReader::new(models) })
    }

    /// The table that is being read.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The next rows, if any are left.
    ///
    /// # Errors
    /// If a row cannot be read, or a cell does not suit its input.
    pub fn next_block(&mut self) -> Result<Option<QueryBlock>> {
        let Some(cells) = self.table.next_block()? else { return Ok(None) };
        let column = |&place: &usize| (self.table.columns()[place].clone(), Cells::Text(cells.texts(place).collect()));
        let frame = Frame::new(self.columns.iter().map(column), Notation::default())?;
        let asked = self.reader.read(&frame).map_err(|error| cells.locate(error))?;
        Ok(Some(QueryBlock { cells, asked }))
    }
}
