//! Writes a query's own cells, and results beside them, as comma-separated text.

use std::borrow::Cow;
use std::io::{self, Write};

use rayon::prelude::*;

use super::Block;

/// Rows that one thread formats at a time.
const ROWS_PER_TASK: usize = 1024;

/// A table whose header has been written.
pub struct TableWriter<W> {
    writer: W,
    kept: usize,
    renamed: Vec<(String, String)>,
}

impl<W: Write> TableWriter<W> {
    /// Writes the names of the query's columns, then those of the results. A column of the query that has a result's
    /// name gets `_query` added to it, so that no reader takes one for the other.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn new(mut writer: W, kept: &[String], results: &[String]) -> io::Result<Self> {
        let (mut header, mut renamed) = (csv::Writer::from_writer(&mut writer), Vec::new());
        for name in kept {
            let mut unique = name.clone();
            while results.contains(&unique) || (unique != *name && kept.contains(&unique)) {
                unique += "_query";
            }
            header.write_field(&*as_text(&unique))?;
            renamed.extend((unique != *name).then(|| (name.clone(), unique)));
        }
        header.write_record(results.iter().map(|name| as_text(name).into_owned()))?;
        header.flush()?;
        drop(header);
        Ok(Self { writer, kept: kept.len(), renamed })
    }

    /// The old and new name of each column that had to give way to a result.
    pub fn renamed(&self) -> &[(String, String)] {
        &self.renamed
    }

    /// Writes a block's rows, each followed by its entry of every column of results. Numbers read back exactly, and NaN
    /// is written as an empty cell.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn write(&mut self, block: &Block, results: &[Vec<f64>]) -> io::Result<()> {
        let kept = self.kept;
        let texts = (0..block.rows()).into_par_iter().step_by(ROWS_PER_TASK).map(|first| {
            let (mut text, mut digits) = (csv::Writer::from_writer(Vec::new()), zmij::Buffer::new());
            for row in first..block.rows().min(first + ROWS_PER_TASK) {
                (0..kept).try_for_each(|column| text.write_field(&*as_text(block.cell(row, column))))?;
                for number in results.iter().map(|column| column[row]) {
                    text.write_field(if number.is_nan() { "" } else { digits.format(number) })?;
                }
                text.write_record(None::<&[u8]>)?;
            }
            text.into_inner().map_err(csv::IntoInnerError::into_error)
        });
        texts.collect::<io::Result<Vec<_>>>()?.iter().try_for_each(|text| self.writer.write_all(text))
    }

    /// The writer, with everything written to it.
    pub fn finish(self) -> W {
        self.writer
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula. A signed number is left alone.
fn as_text(cell: &str) -> Cow<'_, str> {
    let start = cell.trim_start();
    let is_formula =
        start.starts_with(['=', '+', '-', '@']) && start.len() > 1 && start.trim_end().parse::<f64>().is_err();
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}
