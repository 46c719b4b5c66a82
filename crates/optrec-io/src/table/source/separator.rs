//! Chooses the separator of a text file: the one that gives rows of equal length whose cells are values.

use optrec::Notation;

use super::text::Rows;
use super::{HEAD, Source};
use crate::table::layout::{commonest, witnesses};
use crate::table::record::Record;

/// In a tie, the earlier wins.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
/// A byte that text does not hold, for a table of one column.
const NO_SEPARATOR: u8 = 0x1f;

/// The rows that the start of a file gives, up to any that cannot be read.
fn rows(sample: &[u8], separator: u8) -> Vec<Record> {
    let (mut source, mut row) = (Rows::new(sample, separator), Record::default());
    let rows = std::iter::from_fn(|| source.read(&mut row).ok()?.then(|| row.clone()));
    rows.filter(|row| row.extent() > 0).take(HEAD.0).collect()
}

/// The share of rows with the usual length: weighted by the share of cells that are values, and alone.
fn merit(sample: &[u8], separator: u8) -> Option<[f64; 2]> {
    let rows = rows(sample, separator);
    let witnesses = witnesses(&rows);
    let width = commonest(witnesses.iter().map(|row| row.len()));
    let cells = witnesses.iter().flat_map(|row| row.trimmed()).filter(|cell| !cell.is_empty()).take(512);
    let values = cells.clone().filter(|cell| Notation::is_value(cell)).count() as f64 / cells.count().max(1) as f64;
    let even = rows.iter().filter(|row| row.len() == width).count() as f64 / rows.len() as f64;
    (width > 1 && (values > 0.0 || separator != b' ')).then_some([even.sqrt() * (0.1 + values), even])
}

pub fn choose(sample: &[u8]) -> u8 {
    let present = SEPARATORS.into_iter().rev().filter(|&separator| memchr::memchr(separator, sample).is_some());
    let merits = Vec::from_iter(present.filter_map(|separator| Some((merit(sample, separator)?, separator))));
    // Spaces also cut a label such as "Well 7" and gain a value by it, but then the rows no longer match their header.
    let is_fair =
        |&&([_, even], separator): &&([f64; 2], u8)| separator != b' ' || merits.iter().all(|other| other.0[1] <= even);
    let Some(&(_, best)) = merits.iter().filter(is_fair).max_by(|a, b| a.0[0].total_cmp(&b.0[0])) else { return b',' };
    // Under a single name, 1,5 is one number, and a date with its time is one cell.
    let lines = rows(sample, NO_SEPARATOR);
    let is_one_value = |line: &Record| Notation::is_value(line.get(0)) || Notation::is_time(line.get(0));
    let name = || lines.iter().take_while(|line| !is_one_value(line)).last().map(|line| line.get(0).trim());
    let is_one_column = witnesses(&lines).into_iter().all(is_one_value)
        && (name().is_some_and(|name| !name.contains(char::from(best)))
            || (best == b' ' && lines.last().is_some_and(|line| line.get(0).contains(':'))));
    if is_one_column { NO_SEPARATOR } else { best }
}
