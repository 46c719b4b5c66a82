//! Rows as delimited text, in which a user's text stays text.

use std::io::{self, Write};

use optrec::{Notation, Verdict};
use rayon::prelude::*;

use crate::table::Block;
use crate::table::block::ROWS_PER_TASK;
use crate::table::record::Digits;

pub struct TextWriter<W> {
    writer: W,
    /// The line of names, until there are rows to follow it, so that a refusal writes nothing.
    header: Vec<u8>,
    separator: u8,
    /// Which results are verdicts.
    verdicts: Vec<bool>,
    /// The text of each task, kept for its capacity.
    texts: Vec<Vec<u8>>,
}

impl<W: Write> TextWriter<W> {
    pub fn new(writer: W, separator: u8, names: &[String], verdicts: Vec<bool>) -> Self {
        let mut header = Vec::new();
        names.iter().for_each(|name| push_cell(&mut header, name, separator));
        end_row(&mut header);
        Self { writer, header, separator, verdicts, texts: Vec::new() }
    }

    pub fn write(&mut self, block: &Block, results: &[Vec<f64>]) -> io::Result<()> {
        let (separator, verdicts) = (self.separator, &self.verdicts);
        self.texts.resize(block.rows().div_ceil(ROWS_PER_TASK), Vec::new());
        self.texts.par_iter_mut().enumerate().for_each(|(task, text)| {
            let (mut digits, mut own) = (zmij::Buffer::new(), Digits::default());
            text.clear();
            for row in task * ROWS_PER_TASK..block.rows().min((task + 1) * ROWS_PER_TASK) {
                for column in 0..block.columns.len() {
                    let cell =
                        block.double(row, column).map_or_else(|| block.cell(row, column), |number| own.of(number));
                    push_cell(text, cell, separator);
                }
                for (column, &is_verdict) in results.iter().zip(verdicts) {
                    if is_verdict {
                        Verdict::from_code(column[row]).iter().for_each(|verdict| _ = write!(text, "{verdict}"));
                    } else if !column[row].is_nan() {
                        text.extend_from_slice(digits.format(column[row]).as_bytes());
                    }
                    text.push(separator);
                }
                end_row(text);
            }
        });
        self.writer.write_all(&std::mem::take(&mut self.header))?;
        self.texts.iter().try_for_each(|text| self.writer.write_all(text))
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.writer.write_all(&self.header).map(|()| self.writer)
    }
}

/// Turns the separator after the last cell into the end of the line.
fn end_row(text: &mut Vec<u8>) {
    text.pop();
    text.push(b'\n');
}

/// Adds a cell and a separator.
#[inline]
fn push_cell(text: &mut Vec<u8>, cell: &str, separator: u8) {
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    if unsigned.bytes().fold(true, |is_plain, byte| is_plain & (byte.is_ascii_digit() | (byte == b'.'))) {
        text.extend_from_slice(cell.as_bytes());
    } else {
        // A spreadsheet may split at a semicolon or a tab too, which would start a new cell in the middle of this one.
        let quote: &[u8] = if cell.contains([',', ';', '\t', '"', '\n', '\r']) { b"\"" } else { b"" };
        text.extend_from_slice(quote);
        text.extend(Notation::is_formula(cell).then_some(b'\''));
        for byte in cell.bytes() {
            text.extend((byte == b'"').then_some(b'"'));
            text.push(byte);
        }
        text.extend_from_slice(quote);
    }
    text.push(separator);
}
