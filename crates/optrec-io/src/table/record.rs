//! Cells in one buffer: a row of a file, or many.

use std::fmt::{Display, Write};

use optrec::{Cells, Frame};

use super::source::plain::{self, Run};

/// Cells in order. Each is followed by one byte of no meaning, so that a line without quotes is copied in whole.
#[derive(Debug, Clone, Default)]
pub struct Record {
    text: String,
    ends: Vec<u32>,
    /// Which cells the file holds as numbers, whose text no decimal mark applies to. It ends at the last of them.
    exact: Vec<bool>,
    /// Those of them that are kept as doubles and have no text, with NaN for any other cell. It ends at the last of them.
    doubles: Vec<f64>,
    /// The line of the file or row of the sheet, counted from 1.
    pub line: usize,
}

impl Record {
    /// An empty record with room for this many bytes and cells.
    pub fn with_capacity([bytes, cells]: [usize; 2]) -> Self {
        Self { text: String::with_capacity(bytes), ends: Vec::with_capacity(cells), ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
        self.exact.clear();
        self.doubles.clear();
    }

    pub fn push(&mut self, cell: impl Display) {
        _ = write!(self.text, "{cell}");
        self.end_cell();
    }

    /// Adds a cell that the file holds as a number, which is then no text. NaN is a gap.
    pub fn push_number(&mut self, number: impl Into<f64>) {
        let number = number.into();
        if !number.is_finite() {
            return self.push_digits(number);
        }
        self.doubles.resize(self.len(), f64::NAN);
        self.doubles.push(number);
        self.push_exact("");
    }

    /// The same as text, for a file whose header has yet to be found among its cells.
    pub fn push_digits(&mut self, number: f64) {
        self.push_exact(Digits::default().of(number));
    }

    /// Adds a whole number, as a double if that has the same digits.
    pub fn push_integer(&mut self, number: impl Into<i128>) {
        match number.into() {
            small if small.unsigned_abs() < 10_u128.pow(f64::DIGITS) => self.push_number(small as i64 as f64),
            large => self.push(large),
        }
    }

    pub fn push_boolean(&mut self, is_true: bool) {
        self.push(if is_true { "TRUE" } else { "FALSE" });
    }

    /// Adds the digits of a cell that the file holds as a number.
    pub fn push_exact(&mut self, text: &str) {
        self.exact.resize(self.len(), false);
        self.exact.push(true);
        self.text.push_str(text);
        self.end_cell();
    }

    /// Adds a cell of another record.
    pub fn push_from(&mut self, other: &Self, index: usize) {
        match other.double(index) {
            Some(number) => self.push_number(number),
            None if other.is_exact(index) => self.push_exact(other.get(index)),
            None => self.push(other.get(index)),
        }
    }

    /// Adds the cells of a row of a frame.
    pub fn push_row(&mut self, frame: &Frame, row: usize) {
        for column in 0..frame.names().len() {
            match frame.cells(column) {
                Cells::Numbers(numbers) => self.push_number(numbers[row]),
                _ => self.push(frame.text(column, row)),
            }
        }
    }

    fn end_cell(&mut self) {
        self.ends.push(self.text.len() as u32);
        self.text.push(',');
    }

    /// Adds the cells of a line that has no quotes.
    pub fn push_split(&mut self, line: &str, separator: u8) {
        let start = self.text.len();
        self.ends.extend(memchr::memchr_iter(separator, line.as_bytes()).map(|at| (start + at) as u32));
        self.text.push_str(line);
        self.end_cell();
    }

    /// Adds the cells of the plain lines at the start of a text, as [`plain::split`] finds them.
    pub fn push_plain(&mut self, text: &[u8], separator: u8, width: usize, most: usize) -> Run {
        let before = self.len();
        let run = plain::split(text, separator, width, most, self.text.len(), &mut self.ends);
        match std::str::from_utf8(&text[..run.bytes]) {
            Ok(lines) if run.has_returns => lines.lines().for_each(|line| self.text.extend([line, "\n"])),
            Ok(lines) => self.text.push_str(lines),
            Err(_) => {
                self.ends.truncate(before);
                return Run::default();
            }
        }
        run
    }

    /// Adds the first `count` cells of another record, which has that many.
    pub fn append(&mut self, other: &Self, count: usize) {
        if !other.exact.is_empty() {
            self.exact.resize(self.len(), false);
            self.exact.extend(other.exact.iter().take(count));
        }
        if !other.doubles.is_empty() {
            self.doubles.resize(self.len(), f64::NAN);
            self.doubles.extend(other.doubles.iter().take(count));
        }
        let start = self.text.len() as u32;
        self.ends.extend(other.ends[..count].iter().map(|end| start + end));
        self.text.push_str(&other.text[..=other.ends[count - 1] as usize]);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.ends[..]) + size_of_val(&self.doubles[..])
    }

    /// The text of a cell, which is empty for a double and past the last cell.
    #[inline]
    pub fn get(&self, index: usize) -> &str {
        let Some(&end) = self.ends.get(index) else { return "" };
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before] as usize + 1)..end as usize]
    }

    #[inline]
    pub fn double(&self, index: usize) -> Option<f64> {
        self.doubles.get(index).copied().filter(|number| !number.is_nan())
    }

    #[inline]
    pub fn is_exact(&self, index: usize) -> bool {
        self.exact.get(index) == Some(&true)
    }

    /// The cells without the spaces around them.
    pub fn trimmed(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator + Clone {
        (0..self.len()).map(|index| self.get(index).trim())
    }

    /// The number of cells up to the last one that is filled.
    pub fn extent(&self) -> usize {
        self.trimmed().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// Room for the digits of a double. Measured: digits that straddle two cache lines take half as long again to write.
#[derive(Default)]
#[repr(align(64))]
pub struct Digits(zmij::Buffer);

impl Digits {
    /// The shortest text that reads back as the number, which is empty for NaN.
    pub fn of(&mut self, number: f64) -> &str {
        let text = self.0.format(number);
        if number.is_nan() { "" } else { text.strip_suffix(".0").unwrap_or(text) }
    }
}
