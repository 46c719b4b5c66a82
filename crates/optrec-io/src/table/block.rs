//! Consecutive rows of a table, as typed.

use std::sync::{Arc, OnceLock};

use optrec::{Cells, Decimal, Frame, Notation, Schema};
use rayon::prelude::*;

use super::record::Record;
use crate::Result;

/// The rows of a column that are limits, each with the side on which its measurement lies.
type Limits = Vec<(usize, f64)>;

/// Rows that one thread parses or formats at a time.
pub const ROWS_PER_TASK: usize = 1024;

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
    /// Whether it comes from a workbook.
    pub(super) is_sheet: bool,
    /// The doubles of each column as text, once that is asked for.
    pub(super) digits: Vec<OnceLock<Record>>,
}

impl Block {
    /// The first rows of a table that is no workbook, with no decimal mark known.
    pub(super) fn new(columns: Arc<[String]>, cells: Record, notation: Notation) -> Self {
        let (decimals, digits) = (vec![None; columns.len()], vec![OnceLock::new(); columns.len()]);
        Self { columns, before: 0, cells, notation, decimals, is_sheet: false, digits }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.cells.len() / self.columns.len()
    }

    /// A cell, with rows and columns counted from 0 within the block.
    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> &str {
        if self.double(row, column).is_none() {
            return self.cells.get(row * self.columns.len() + column);
        }
        let written = || {
            let mut digits = Record::default();
            (0..self.rows()).for_each(|row| digits.push_digits(self.double(row, column).unwrap_or(f64::NAN)));
            digits
        };
        self.digits[column].get_or_init(written).get(row)
    }

    /// A cell that is held as a double, and so needs no parsing.
    #[inline]
    pub(super) fn double(&self, row: usize, column: usize) -> Option<f64> {
        self.cells.double(row * self.columns.len() + column)
    }

    /// Whether a column holds numbers, but for gaps and typing errors.
    pub(super) fn has_numbers(&self, column: usize) -> bool {
        let is_stored =
            self.typed(column).all(str::is_empty) && (0..self.rows()).any(|row| self.double(row, column).is_some());
        is_stored || self.notation.are_numbers(self.column(column))
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = &str> {
        (0..self.rows()).map(move |row| self.cell(row, column))
    }

    /// The cells of a column that the file holds as text.
    pub(super) fn typed(&self, column: usize) -> impl Iterator<Item = &str> {
        let places = (column..self.cells.len()).step_by(self.columns.len());
        places.filter(|&place| !self.cells.is_exact(place)).map(|place| self.cells.get(place))
    }

    /// The numbers in a column, with NaN for a gap. A column of booleans gives 1 and 0.
    ///
    /// # Errors
    /// Names the first cell that is no number.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        self.parsed(column, |text| text).or_else(|fault| self.notation.booleans(self.column(column)).ok_or(fault))
    }

    /// The same for the column that a model knows by this name, in hours if its data were durations.
    ///
    /// # Errors
    /// Names the first cell that is neither.
    pub fn measured(&self, column: usize, schema: &Schema, name: &str) -> Result<Vec<f64>> {
        if !schema.is_duration(name) {
            return self.numbers(column);
        }
        let is_number = |&row: &usize| self.cells.is_exact(row * self.columns.len() + column);
        if let Some(row) = (0..self.rows()).find(is_number).filter(|_| self.is_sheet) {
            let why = "may count hours, or days as a spreadsheet does: format the column as [h]:mm:ss";
            return Err(optrec::Error::text(self.before + row + 1, name, self.cell(row, column), why).into());
        }
        let notation = Notation { decimal: self.decimals[column], ..self.notation.clone() };
        let frame =
            Frame::new([(name.into(), Cells::Text(self.column(column).map(String::from).collect()))], notation)?;
        Ok(schema.numbers(&frame, name).map_err(|error| self.locate(error))?.to_vec())
    }

    /// The same for a column that may hold limits such as `<50`, with the row and the side of each of those.
    pub(super) fn numbers_and_limits(&self, column: usize) -> Result<(Vec<f64>, Limits)> {
        self.numbers(column).map(|numbers| (numbers, Vec::new())).or_else(|_| {
            let limits = (self.before..)
                .zip(self.column(column))
                .filter_map(|(row, text)| Some((row, Notation::limit(text)?.0)));
            Ok((self.parsed(column, |text| Notation::limit(text).map_or(text, |limit| limit.1))?, limits.collect()))
        })
    }

    /// The numbers in that part of each cell.
    fn parsed(&self, column: usize, part: impl Fn(&str) -> &str + Sync) -> Result<Vec<f64>> {
        let notation = |decimal| Notation { decimal, ..self.notation.clone() };
        let (typed, exact) = (notation(self.decimals[column]), notation(Some(Decimal::Point)));
        let mut numbers = vec![0.0; self.rows()];
        let fault = numbers.par_chunks_mut(ROWS_PER_TASK).enumerate().find_map_first(|(task, numbers)| {
            for (row, slot) in (task * ROWS_PER_TASK..).zip(numbers) {
                let place = row * self.columns.len() + column;
                if let Some(number) = self.cells.double(place) {
                    *slot = exact.unless_missing(number);
                    continue;
                }
                let text = self.cells.get(place);
                match if self.cells.is_exact(place) { &exact } else { &typed }.number(part(text)) {
                    Ok(number) => *slot = number,
                    Err(why) => {
                        return Some(optrec::Error::text(self.before + row + 1, &self.columns[column], text, why));
                    }
                }
            }
            None
        });
        fault.map_or(Ok(numbers), |fault| Err(fault.into()))
    }

    /// The same refusal, with any row that it names counted in the whole table instead of this block.
    pub fn locate(&self, mut error: optrec::Error) -> optrec::Error {
        if let optrec::Error::Cell { row, .. } | optrec::Error::Text { row, .. } = &mut error {
            *row += self.before;
        }
        error
    }
}
