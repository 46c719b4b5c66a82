//! Reads comma-separated text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::Block;
use crate::{Error, Result};

/// A block ends at this many rows, or once it takes this many bytes.
const BLOCK: (usize, usize) = (16_384, 4 << 20);

/// A table whose header has been read.
pub struct Table {
    columns: Arc<[String]>,
    records: csv::Reader<Box<dyn Read + Send>>,
    rows_read: usize,
}

impl Table {
    /// Opens the file at `path`, where `-` is standard input.
    ///
    /// # Errors
    /// If it cannot be opened, or has no header.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") { Self::from_reader(io::stdin()) } else { Self::from_reader(File::open(path)?) }
    }

    /// Reads a table from any source of bytes.
    ///
    /// # Errors
    /// If it has no header.
    pub fn from_reader(reader: impl Read + Send + 'static) -> Result<Self> {
        let source: Box<dyn Read + Send> = Box::new(reader);
        let mut records = csv::ReaderBuilder::new().flexible(true).buffer_capacity(1 << 16).from_reader(source);
        let columns: Arc<[String]> =
            records.headers().map_err(unreadable)?.iter().map(|name| name.trim().into()).collect();
        if columns.is_empty() {
            return Err(Error::Table("the table is empty".into()));
        }
        if columns.iter().all(|name| name.parse::<f64>().is_ok_and(f64::is_finite)) {
            return Err(Error::Table(
                "the first line holds only numbers: add a line above it that names the columns".into(),
            ));
        }
        Ok(Self { columns, records, rows_read: 0 })
    }

    /// The names of the columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The place of the column with this name.
    ///
    /// # Errors
    /// If there is none, or more than one.
    pub fn find(&self, name: &str) -> Result<usize> {
        match Vec::from_iter((0..self.columns.len()).filter(|&place| self.columns[place] == name.trim()))[..] {
            [place] => Ok(place),
            [] => Err(Error::NoColumn { name: name.into(), columns: self.columns.to_vec() }),
            [a, b, ..] => Err(Error::Table(format!("columns {} and {} are both named {name:?}", a + 1, b + 1))),
        }
    }

    /// The next rows, if any are left.
    ///
    /// # Errors
    /// If the text cannot be read, or a row does not have a cell for each column.
    pub fn next_block(&mut self) -> Result<Option<Block>> {
        let (mut block, mut record) = (Block::new(self.columns.clone(), self.rows_read), csv::StringRecord::new());
        while block.rows() < BLOCK.0
            && block.bytes() < BLOCK.1
            && self.records.read_record(&mut record).map_err(unreadable)?
        {
            self.rows_read += 1;
            if record.len() != self.columns.len() {
                let (row, found, expected) = (self.rows_read, record.len(), self.columns.len());
                return Err(Error::Table(format!("row {row} has {found} cells, but the header has {expected}")));
            }
            block.push(record.iter());
        }
        Ok((block.rows() > 0).then_some(block))
    }
}

fn unreadable(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        csv::ErrorKind::Utf8 { pos: Some(place), .. } => {
            Error::Table(format!("line {} is not UTF-8 text", place.line()))
        }
        other => Error::Table(format!("the text cannot be read: {other:?}")),
    }
}
