//! Rows of delimited text, in any encoding and with any line ends.

use std::io::{BufRead, BufReader, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv_core::ReadRecordResult;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Bytes, Opened, Source, ascii_grid, geo_eas, las, peek, points, rdb, separator, whole};
use crate::Result;
use crate::error::reject;
use crate::table::record::Record;
use crate::table::{TableOptions, limits};

/// The encoding and the separator are told from this many bytes.
const SAMPLE: u64 = 1 << 20;
/// The detector of encodings is slow, and sure after this many lines.
const TELLING_LINES: usize = 200;

pub fn open(bytes: Bytes, options: &TableOptions) -> Result<Opened> {
    let (sample, bytes) = peek(bytes, SAMPLE)?;
    let encoding = options.encoding.map_or_else(|| guess_encoding(&sample), |stated| stated.0);
    let is_guessed =
        options.encoding.is_none() && encoding != encoding_rs::UTF_8 && Encoding::for_bom(&sample).is_none();
    drop(sample);
    // UTF-8 passes through unchanged, so that a bad byte is refused with its line instead of being replaced.
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(Some(encoding).filter(|&encoding| encoding != encoding_rs::UTF_8));
    let (sample, text) =
        peek(Box::new(decoder.utf8_passthru(true).bom_override(true).strip_bom(true).build(bytes)), SAMPLE / 4)?;
    if 16 * sample.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count() > sample.len() {
        reject!(
            "this is not text, gzip, a workbook, Parquet, NPY or GeoTIFF. If it is UTF-16 with no byte-order mark, say \
             --encoding utf-16le"
        );
    }
    let mut opened = open_decoded(&sample, text, options)?;
    opened.remarks.extend(
        is_guessed
            .then(|| format!("read the text as {}: if its letters look wrong, state --encoding", encoding.name())),
    );
    Ok(opened)
}

/// Opens UTF-8 text that starts with this sample.
fn open_decoded(sample: &[u8], text: Bytes, options: &TableOptions) -> Result<Opened> {
    let start = String::from_utf8_lossy(sample);
    let opens =
        |bracket: char, next: char| start.strip_prefix(bracket).is_some_and(|rest| rest.trim_start().starts_with(next));
    match () {
        () if opens('{', '"') => return points::open(&whole(text)?),
        () if opens('[', '{')
            || opens('[', '[')
            || ["<?xml", "<!DOCTYPE", "<html"].iter().any(|tag| start.starts_with(tag)) =>
        {
            reject!("this is JSON, XML or a web page, not a table: save it as CSV")
        }
        // These forms say themselves where their names are.
        () if options.header.is_some() => {}
        () if las::recognises(&start) => return las::open(text),
        () if rdb::recognises(&start) => return rdb::open(&start, text),
        () if ascii_grid::recognises(&start) => return ascii_grid::open(text),
        () if geo_eas::recognises(&start) => return geo_eas::open(&start, text),
        () => {}
    }
    let separator = options.separator.map_or_else(|| separator::choose(sample), |stated| stated.0);
    Ok(Opened { separator: Some(separator), ..Opened::new(Rows::new(text, separator)) })
}

fn guess_encoding(sample: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let rest = &sample[Encoding::ascii_valid_up_to(sample).saturating_sub(80)..];
    let lines = rest.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
    lines.filter(|line| !line.is_ascii()).take(TELLING_LINES).for_each(|line| _ = detector.feed(line, false));
    // A Western domain is the detector's way to take a prior. A sign such as ³ is a letter in other encodings, so with no prior
    // the units in a header are read as Polish.
    detector.guess(Some(b"uk"), Utf8Detection::Allow)
}

/// Splits UTF-8 text into rows. A separator that is a space stands for any run of blanks.
pub struct Rows<R> {
    text: BufReader<R>,
    separator: u8,
    line: Vec<u8>,
    lines_read: usize,
    /// Whether the last line ended in a carriage return, which a line feed may belong to.
    is_after_return: bool,
    quoted: csv_core::Reader,
    cells: Vec<u8>,
    ends: Vec<usize>,
}

impl<R: Read> Rows<R> {
    pub fn new(text: R, separator: u8) -> Self {
        Self {
            text: BufReader::with_capacity(1 << 16, text),
            separator,
            line: Vec::new(),
            lines_read: 0,
            is_after_return: false,
            quoted: csv_core::ReaderBuilder::new().delimiter(separator).build(),
            cells: Vec::new(),
            ends: Vec::new(),
        }
    }

    /// The rest of the text, with another separator.
    pub fn separated_by(self, separator: u8) -> Self {
        Self { separator, quoted: csv_core::ReaderBuilder::new().delimiter(separator).build(), ..self }
    }

    pub fn lines_read(&self) -> usize {
        self.lines_read
    }

    /// The next line, whole.
    pub fn next_line(&mut self) -> Result<Option<&str>> {
        self.read_line()?.then(|| decoded(&self.line, self.lines_read)).transpose()
    }

    /// Reads the next line without its end, and says whether there was one.
    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.lines_read += 1;
        loop {
            let buffer = self.text.fill_buf()?;
            if buffer.is_empty() {
                return Ok(!self.line.is_empty());
            }
            let start = usize::from(std::mem::take(&mut self.is_after_return) && buffer[0] == b'\n');
            let end = memchr::memchr2(b'\n', b'\r', &buffer[start..]).map(|length| start + length);
            self.line.extend_from_slice(&buffer[start..end.unwrap_or(buffer.len())]);
            self.is_after_return = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.text.consume(used);
            if self.line.len() > limits::ROW {
                reject!("line {} is longer than the limit of 16 MiB for a row", self.lines_read);
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }

    /// Splits a row that has quotes, and so may go on over more lines.
    fn split_quoted(&mut self, row: &mut Record) -> Result<()> {
        let (mut bytes, mut count) = (0, 0);
        loop {
            self.line.push(b'\n');
            self.cells.resize(bytes + self.line.len(), 0);
            self.ends.resize(count + self.line.len(), 0);
            let (result, _, more_bytes, more_cells) =
                self.quoted.read_record(&self.line, &mut self.cells[bytes..], &mut self.ends[count..]);
            (bytes, count) = (bytes + more_bytes, count + more_cells);
            if result == ReadRecordResult::Record {
                break;
            }
            let open = bytes - self.ends[..count].last().unwrap_or(&0);
            if open > limits::CELL || bytes + count > limits::ROW || !self.read_line()? {
                reject!("a quote that opens on line {} is not closed within the limit of 1 MiB for a cell", row.line);
            }
        }
        let mut start = 0;
        for &end in &self.ends[..count] {
            let cell = decoded(&self.cells[start..end], row.line)?;
            // After a space a quote counts as text, which nobody who types `1, "a"` means.
            let inner = cell.strip_prefix(" \"").and_then(|rest| rest.strip_suffix('"'));
            if !(cell.is_empty() && self.separator == b' ') {
                row.push(inner.unwrap_or(cell));
            }
            start = end;
        }
        Ok(())
    }
}

fn decoded(bytes: &[u8], line: usize) -> Result<&str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => Ok(text),
        Err(_) => reject!("line {line} is not UTF-8 text: state the encoding, as in --encoding windows-1252"),
    }
}

impl<R: Read + Send> Source for Rows<R> {
    fn read_plain(&mut self, cells: &mut Record, width: usize, most: usize) -> usize {
        if self.separator == b' ' {
            return 0;
        }
        if self.is_after_return && self.text.buffer().starts_with(b"\n") {
            self.text.consume(1);
            self.is_after_return = false;
        }
        let run = cells.push_plain(self.text.buffer(), self.separator, width, most);
        self.text.consume(run.bytes);
        self.lines_read += run.rows;
        self.is_after_return &= run.rows == 0;
        run.rows
    }

    fn read(&mut self, row: &mut Record) -> Result<bool> {
        row.clear();
        if !self.read_line()? {
            return Ok(false);
        }
        row.line = self.lines_read;
        if memchr::memchr(b'"', &self.line).is_some() {
            self.split_quoted(row)?;
        } else if self.separator == b' ' {
            decoded(&self.line, row.line)?.split_ascii_whitespace().for_each(|cell| row.push(cell));
        } else {
            row.push_split(decoded(&self.line, row.line)?, self.separator);
        }
        if row.len() == 0 {
            row.push("");
        }
        if row.len() > limits::COLUMNS {
            reject!("line {} has more cells than the limit of 16,384", row.line);
        }
        if row.bytes() > limits::CELL
            && let Some(long) = (0..row.len()).find(|&cell| row.get(cell).len() > limits::CELL)
        {
            reject!("line {}, column {}: the cell is longer than the limit of 1 MiB", row.line, long + 1);
        }
        Ok(true)
    }
}
