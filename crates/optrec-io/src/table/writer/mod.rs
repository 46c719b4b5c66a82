//! Writes a query's own cells, and results beside them.

mod parquet;
mod text;

use std::io::Write;
use std::path::Path;

use optrec::{Frame, Heading, Notation, Quantity};

use self::parquet::ParquetWriter;
use self::text::TextWriter;
use super::record::Record;
use super::source::Stored;
use super::{Block, Table};
use crate::Result;

/// The endings of other forms than text, which a program would take a table for.
const NOT_WRITTEN: &str = "xlsx xls xlsb xlsm ods npy npz feather arrow ipc orc avro h5 hdf hdf5 mat pkl pickle rds rdata \
                           dta sav db sqlite dbf json jsonl geojson gpkg shp kml las tif tiff nc grd png jpg jpeg svg pdf \
                           html xml docx gz zip bz2 xz zst 7z";

/// A form in which tables are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// UTF-8 text with commas.
    Csv,
    /// UTF-8 text with tabs.
    Tsv,
    /// Parquet, packed with Snappy.
    Parquet,
}

impl Format {
    /// The format that the name of a file asks for, which is CSV unless it says otherwise.
    ///
    /// # Errors
    /// An [`optrec::Error::Setting`] if it asks for one that is not written.
    pub fn of(path: &Path) -> optrec::Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "parquet" | "pq" => Ok(Self::Parquet),
            "tsv" | "tab" => Ok(Self::Tsv),
            other if NOT_WRITTEN.split(' ').any(|ending| ending == other) => {
                Err(optrec::Error::Setting(format!("results are written as .csv, .tsv or .parquet, not as .{other}")))
            }
            _ => Ok(Self::Csv),
        }
    }
}

/// The heading of a column of results.
#[derive(Debug, Clone)]
pub struct ResultColumn {
    name: String,
    /// Whether its numbers are codes of verdicts, which are written as words.
    is_verdict: bool,
}

impl From<&str> for ResultColumn {
    fn from(name: &str) -> Self {
        Self { name: name.into(), is_verdict: false }
    }
}

impl From<&Heading> for ResultColumn {
    fn from(heading: &Heading) -> Self {
        Self { name: heading.name.clone(), is_verdict: heading.quantity == Quantity::Verdict }
    }
}

/// A table that is being written.
pub struct TableWriter<W: Write + Send> {
    sink: Sink<W>,
    renamed: Vec<(String, String)>,
}

enum Sink<W: Write + Send> {
    Text(TextWriter<W>),
    Parquet(Box<ParquetWriter<W>>),
}

impl<W: Write + Send> TableWriter<W> {
    /// Writes the names of the query's columns, then those of the results. A column of the query that has a result's
    /// name gets `_query` added to it, so that no reader takes one for the other.
    ///
    /// # Errors
    /// If the writer fails, or two columns of a Parquet file would have one name.
    pub fn new(writer: W, format: Format, query: &Table, results: &[ResultColumn]) -> Result<Self> {
        Self::with_columns(writer, format, query.columns(), query.types.clone(), results)
    }

    /// As [`TableWriter::new`], for rows that come as frames with the columns of this one.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn for_frame(writer: W, format: Format, frame: &Frame, results: &[ResultColumn]) -> Result<Self> {
        let types = (0..frame.names().len()).map(|column| Stored::of(frame.cells(column)));
        Self::with_columns(writer, format, frame.names(), types.collect(), results)
    }

    fn with_columns(
        writer: W,
        format: Format,
        kept: &[String],
        types: Vec<Stored>,
        results: &[ResultColumn],
    ) -> Result<Self> {
        let (mut names, mut renamed) = (Vec::new(), Vec::new());
        for name in kept {
            let mut unique = name.clone();
            let is_result =
                |name: &str| results.iter().any(|result| [name, Notation::unguarded(name)].contains(&&*result.name));
            while is_result(&unique) || (unique != *name && kept.contains(&unique)) {
                unique += "_query";
            }
            renamed.extend((unique != *name).then(|| (name.clone(), unique.clone())));
            names.push(unique);
        }
        names.extend(results.iter().map(|result| result.name.clone()));
        let verdicts = Vec::from_iter(results.iter().map(|result| result.is_verdict));
        let sink = match format {
            Format::Csv => Sink::Text(TextWriter::new(writer, b',', &names, verdicts)),
            Format::Tsv => Sink::Text(TextWriter::new(writer, b'\t', &names, verdicts)),
            Format::Parquet => Sink::Parquet(ParquetWriter::new(writer, &names, types, verdicts)?.into()),
        };
        Ok(Self { sink, renamed })
    }

    /// The old and new name of each column that had to give way to a result.
    pub fn renamed(&self) -> &[(String, String)] {
        &self.renamed
    }

    /// Writes a block's rows, each followed by its entry of every column of results. Numbers read back exactly, and NaN
    /// is written as a gap.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn write(&mut self, block: &Block, results: &[Vec<f64>]) -> Result<()> {
        match &mut self.sink {
            Sink::Text(text) => Ok(text.write(block, results)?),
            Sink::Parquet(parquet) => parquet.write(block, results),
        }
    }

    /// As [`TableWriter::write`], for the rows of a frame.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn write_frame(&mut self, frame: &Frame, results: &[Vec<f64>]) -> Result<()> {
        let mut cells = Record::default();
        (0..frame.rows()).for_each(|row| cells.push_row(frame, row));
        self.write(&Block::new(frame.names().into(), cells, Notation::default()), results)
    }

    /// The writer, with everything written to it.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn finish(self) -> Result<W> {
        match self.sink {
            Sink::Text(text) => Ok(text.finish()?),
            Sink::Parquet(parquet) => Ok(parquet.finish()?),
        }
    }
}
