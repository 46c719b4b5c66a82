//! A whole table in memory, as typed, to write some of its rows.

use std::borrow::Cow;
use std::io::Write;

use optrec::{Array, Cells, Frame, Model, Sites};

use super::record::Record;
use super::{Block, Format, Queries, Table, TableWriter, limits};
use crate::Result;
use crate::error::reject;

/// A table whose rows have all been read.
pub struct Held {
    table: Table,
    blocks: Vec<Block>,
}

impl Held {
    /// Reads the rest of a table.
    ///
    /// # Errors
    /// If a row cannot be read, or the cells are past the limit.
    pub fn new(mut table: Table) -> Result<Self> {
        let mut blocks = Vec::new();
        while let Some(block) = table.next_block()? {
            blocks.push(within_limit(block)?);
        }
        Ok(Self { table, blocks })
    }

    /// Reads the rest of a table, and the site of each row as a model reads it.
    ///
    /// # Errors
    /// As [`Held::new`] and [`Queries::new`], or if a cell does not suit its input.
    pub fn with_sites(table: Table, model: &Model) -> Result<(Self, Sites)> {
        let (mut queries, mut blocks, mut parts) = (Queries::new(table, model)?, Vec::new(), Vec::new());
        while let Some(block) = queries.next_block()? {
            parts.push(block.asked.query(0, None).sites.clone());
            blocks.push(within_limit(block.cells)?);
        }
        let sites = match parts.iter().all(Sites::are_points) {
            true => Sites::new(
                model.samples().sites().dimension(),
                Array::from_iter(parts.iter().flat_map(Sites::coordinates).copied()),
            ),
            false => Sites::of(parts.iter().flat_map(Sites::functionals).map(Cow::into_owned)),
        };
        Ok((Self { table: queries.table, blocks }, sites?))
    }

    /// The table that was read.
    pub fn table(&mut self) -> &mut Table {
        &mut self.table
    }

    /// Every cell, as text.
    ///
    /// # Errors
    /// Only if the library refuses columns of one length.
    pub fn frame(&self) -> Result<Frame> {
        let cells = |column| self.blocks.iter().flat_map(|block| block.column(column)).map(String::from).collect();
        let columns =
            self.table.columns.iter().enumerate().map(|(column, name)| (name.clone(), Cells::Text(cells(column))));
        Ok(Frame::new(columns, self.table.notation.clone())?)
    }

    /// Writes every row, followed by its entry of each column of results.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn write_with<W: Write + Send>(&self, writer: &mut TableWriter<W>, results: &[Vec<f64>]) -> Result<()> {
        let own =
            |block: &Block| Vec::from_iter(results.iter().map(|all| all[block.before..][..block.rows()].to_vec()));
        self.blocks.iter().try_for_each(|block| writer.write(block, &own(block)))
    }

    /// Writes the header and these rows, counted from 0, in this order.
    ///
    /// # Errors
    /// If the writer fails.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn write<W: Write + Send>(&self, rows: &[usize], writer: W, format: Format) -> Result<W> {
        let (mut writer, width) = (TableWriter::new(writer, format, &self.table, &[])?, self.table.columns.len());
        let mut cells = Record::default();
        for &row in rows {
            let block = &self.blocks[self.blocks.partition_point(|block| block.before <= row) - 1];
            (0..width).for_each(|column| cells.push_from(&block.cells, (row - block.before) * width + column));
        }
        if let Some(&Block { ref columns, ref notation, ref decimals, is_sheet, .. }) =
            self.blocks.last().filter(|_| !rows.is_empty())
        {
            let chosen = Block::new(columns.clone(), cells, notation.clone());
            writer.write(&Block { decimals: decimals.clone(), is_sheet, ..chosen }, &[])?;
        }
        writer.finish()
    }
}

fn within_limit(block: Block) -> Result<Block> {
    if (block.before + block.rows()) * block.columns.len() > limits::KEPT_CELLS {
        reject!("a table of sites holds no more than the limit of 200 million cells: list fewer rows or columns");
    }
    Ok(block)
}
