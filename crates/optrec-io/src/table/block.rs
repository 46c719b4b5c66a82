//! Consecutive rows of a table, as typed.

use std::sync::Arc;

use optrec::{Decimal, Notation};

use super::record::Record;
use crate::Result;

/// Rows that each have a cell for every column.
#[derive(Debug)]
pub struct Block {
    pub(super) columns: Arc<[String]>,
    /// How many rows of the table come before this block.
    pub(super) before: usize,
    pub(super) cells: Record,
    pub(super) notation: Notation,
    /// The decimal mark of each column, where it is known.
    pub(super) decimals: Vec<Option<Decimal>>,
}

impl Block {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.cells.len() / self.columns.len()
    }

    /// A cell, with rows and columns counted from 0 within the block.
    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.cells.get(row * self.columns.len() + column)
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = &str> {
        (0..self.rows()).map(move |row| self.cell(row, column))
    }

    /// The cells of a column that the file holds as text.
    pub(super) fn typed(&self, column: usize) -> impl Iterator<Item = &str> {
        let places = (column..self.cells.len()).step_by(self.columns.len());
        places.filter(|&place| !self.cells.is_exact(place)).map(|place| self.cells.get(place))
    }

    /// The numbers in a column, with NaN for a gap.
    ///
    /// # Errors
    /// Names the first cell that is no number.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        let notation = |decimal| Notation { decimal, ..self.notation.clone() };
        let (typed, exact) = (notation(self.decimals[column]), notation(Some(Decimal::Point)));
        let mut numbers = Vec::with_capacity(self.rows());
        for (row, place) in (column..self.cells.len()).step_by(self.columns.len()).enumerate() {
            let text = self.cells.get(place);
            let number = if self.cells.is_exact(place) { &exact } else { &typed }.number(text);
            numbers.push(
                number.map_err(|why| optrec::Error::text(self.before + row + 1, &self.columns[column], text, why))?,
            );
        }
        Ok(numbers)
    }

    /// The same refusal, with any row that it names counted in the whole table instead of this block.
    pub fn locate(&self, mut error: optrec::Error) -> optrec::Error {
        if let optrec::Error::Cell { row, .. } | optrec::Error::Text { row, .. } = &mut error {
            *row += self.before;
        }
        error
    }
}
