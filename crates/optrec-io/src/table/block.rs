//! Consecutive rows of a table, as typed.

use std::sync::Arc;

use rayon::prelude::*;

use crate::{Error, Result};

/// What people and programs write for a gap, in any letter case.
const GAPS: [&str; 7] = ["", "na", "n/a", "#n/a", "nan", "null", "none"];

/// Rows that each have a cell for every column.
#[derive(Debug)]
pub struct Block {
    columns: Arc<[String]>,
    /// How many rows of the table come before this block.
    before: usize,
    text: String,
    /// Where each cell starts in the text, and where the last one ends.
    edges: Vec<usize>,
}

impl Block {
    pub(super) fn new(columns: Arc<[String]>, before: usize) -> Self {
        Self { columns, before, text: String::new(), edges: vec![0] }
    }

    /// Adds a row, filling it out with empty cells.
    pub(super) fn push<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        for cell in cells.chain(std::iter::repeat("")).take(self.columns.len()) {
            self.text.push_str(cell);
            self.edges.push(self.text.len());
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.edges[..])
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        (self.edges.len() - 1) / self.columns.len()
    }

    /// A cell, with rows and columns counted from 0 within the block.
    pub fn cell(&self, row: usize, column: usize) -> &str {
        let place = row * self.columns.len() + column;
        &self.text[self.edges[place]..self.edges[place + 1]]
    }

    pub(super) fn texts(&self, column: usize) -> impl Iterator<Item = String> {
        (0..self.rows()).map(move |row| self.cell(row, column).into())
    }

    /// The numbers in these columns, row after row, with NaN for a gap.
    ///
    /// # Errors
    /// Names the first cell that is no number.
    pub fn numbers(&self, columns: &[usize]) -> Result<Vec<f64>> {
        let mut numbers = vec![0.0; self.rows() * columns.len()];
        let rows = numbers.par_chunks_mut(columns.len().max(1)).enumerate().with_min_len(1024);
        let fault = rows.find_map_first(|(row, numbers)| {
            numbers
                .iter_mut()
                .zip(columns)
                .try_for_each(|(slot, &column)| self.number(row, column).map(|x| *slot = x))
                .err()
        });
        fault.map_or(Ok(numbers), Err)
    }

    fn number(&self, row: usize, column: usize) -> Result<f64> {
        let text = self.cell(row, column).trim();
        let reason = match text.parse::<f64>() {
            Ok(number) if number.is_infinite() => "is not finite",
            Ok(number) => return Ok(number),
            Err(_) if GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(text)) => return Ok(f64::NAN),
            Err(_) if text.starts_with(['<', '>', '≤', '≥']) => {
                "is a limit of detection, which cannot be used as a value"
            }
            Err(_) => "is not a number",
        };
        let (row, column) = (self.before + row + 1, self.columns[column].clone());
        Err(Error::Cell { row, column, text: text.chars().take(60).collect(), reason: reason.into() })
    }

    /// The same refusal, with any row that it names counted in the whole table instead of this block.
    pub fn locate(&self, mut error: optrec::Error) -> optrec::Error {
        if let optrec::Error::Cell { row, .. } | optrec::Error::Text { row, .. } = &mut error {
            *row += self.before;
        }
        error
    }
}
