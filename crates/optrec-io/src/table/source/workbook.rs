//! Rows of a sheet in an Excel or OpenDocument workbook. A formula gives the value that was saved with it.

use std::io::Cursor;

use calamine::{Cell, Data, DataRef, ExcelDateTime, ExcelDateTimeType, Range, Reader, SheetType, SheetVisible, Sheets};
use jiff::civil::date;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use optrec::text::quoted;
use optrec::{Notation, find_column};

use super::{Opened, Source, damaged, guarded};
use crate::Result;
use crate::error::reject;
use crate::table::record::Record;
use crate::table::{TableOptions, limits};

const KIND: &str = "workbook";

pub fn open(bytes: &[u8], options: &TableOptions) -> Result<Opened> {
    guarded(KIND, || {
        let Ok(mut book) = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)) else {
            reject!("this is a damaged workbook, one with a password, or an archive of several files");
        };
        let all = book.sheet_names();
        let shown = book
            .sheets_metadata()
            .iter()
            .filter(|s| s.typ == SheetType::WorkSheet && s.visible == SheetVisible::Visible);
        let names = match &options.sheet {
            None => Vec::from_iter(shown.map(|sheet| sheet.name.clone())),
            Some(name) => match find_column(&all, name) {
                Ok(place) => vec![all[place].clone()],
                Err(_) => reject!("there is no sheet {name:?}: the sheets are {}", quoted(&all)),
            },
        };
        let (mut best, mut promises) = (None, Vec::new());
        for name in &names {
            let cells = range(&mut book, name)?;
            let promise = promise(&cells);
            if promises.iter().all(|&other| promise > other) {
                best = Some((promise, name, cells));
            }
            promises.push(promise);
        }
        let Some((promise, name, mut cells)) = best else {
            reject!("the workbook has no visible sheet: name one with --sheet")
        };
        if promise > Some(0) && promises.iter().filter(|&&other| other == promise).count() > 1 {
            reject!("more than one sheet holds a table: choose among {} with --sheet", quoted(&names));
        }
        fill_merged(&mut book, name, &mut cells)?;
        let remarks = Vec::from_iter((names.len() > 1).then(|| format!("read the sheet {name:?}")));
        Ok(Opened { remarks, ..Opened::new(Sheet { cells, rows_read: 0 }) })
    })
}

/// The cells of a sheet. The newer forms of Excel hold only the filled ones, so a few that lie far apart are refused before
/// the rectangle around them is made.
fn range(book: &mut Sheets<Cursor<&[u8]>>, name: &str) -> Result<Range<Data>> {
    macro_rules! filled {
        ($book:ident) => {{
            let (mut reader, mut cells) =
                ($book.worksheet_cells_reader(name).map_err(|cause| damaged(KIND, cause))?, Vec::new());
            while let Some(cell) = reader.next_cell().map_err(|cause| damaged(KIND, cause))? {
                if *cell.get_value() != DataRef::Empty {
                    cells.push(Cell::new(cell.get_position(), Data::from(cell.get_value().clone())));
                }
            }
            cells
        }};
    }
    let cells = match book {
        Sheets::Xlsx(book) => filled!(book),
        Sheets::Xlsb(book) => filled!(book),
        _ => return book.worksheet_range(name).map_err(|cause| damaged(KIND, cause)),
    };
    let span = |of: fn((u32, u32)) -> u32| {
        let places = cells.iter().map(|cell| of(cell.get_position()) as usize);
        places.clone().max().zip(places.min()).map_or(0, |(last, first)| last - first + 1)
    };
    let (rows, columns) = (span(|place| place.0), span(|place| place.1));
    if rows.saturating_mul(columns) > limits::EMPTY_CELLS + 20 * cells.len() {
        reject!(
            "the {} filled cells of the sheet {name:?} spread over {rows} rows and {columns} columns, which is past the limit: \
             delete any that lie far from the table",
            cells.len()
        );
    }
    Range::from_sparse(cells).map_err(|cause| damaged(KIND, cause))
}

/// A cell that is merged down some rows of data belongs to each of them.
fn fill_merged(book: &mut Sheets<Cursor<&[u8]>>, name: &str, cells: &mut Range<Data>) -> Result<()> {
    let Some((start, end)) = cells.start().zip(cells.end()).filter(|_| cells.cells().any(|own| *own.2 == Data::Empty))
    else {
        return Ok(());
    };
    let merged = match book {
        Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(name).map_err(|cause| damaged(KIND, cause))?,
        Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).map_err(|cause| damaged(KIND, cause))?,
        _ => Vec::new(),
    };
    for region in merged {
        let Some(value) = cells.get_value(region.start).cloned() else { continue };
        let (top, column) = region.start;
        if cells[(top - start.0) as usize].iter().any(|cell| matches!(cell, Data::Float(_) | Data::Int(_))) {
            (top + 1..=region.end.0.min(end.0)).for_each(|row| cells.set_value((row, column), value.clone()));
        }
    }
    Ok(())
}

/// How many rows have a value, unless the sheet is empty. Three make a table for sure, and notes seldom have them.
fn promise(cells: &Range<Data>) -> Option<usize> {
    let is_value = |cell: &Data| match cell {
        Data::String(text) => Notation::is_value(text),
        Data::Empty | Data::Error(_) => false,
        _ => true,
    };
    (!cells.is_empty()).then(|| cells.rows().filter(|row| row.iter().any(is_value)).take(3).count())
}

struct Sheet {
    cells: Range<Data>,
    rows_read: usize,
}

impl Source for Sheet {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        if self.rows_read == self.cells.height() {
            return Ok(false);
        }
        row.clear();
        row.line = self.cells.start().map_or(0, |(top, _)| top as usize) + self.rows_read + 1;
        for cell in &self.cells[self.rows_read] {
            match cell {
                Data::Float(number) => row.push_digits(*number),
                Data::DateTime(moment) => row.push(written(moment)),
                Data::DurationIso(text) => row.push(days_in(text).map_or_else(|| text.clone(), duration)),
                Data::Bool(truth) => row.push_boolean(*truth),
                Data::String(text) if text.len() > limits::CELL => {
                    reject!("row {} has a cell past the limit of 1 MiB", row.line)
                }
                other => row.push(other),
            }
            if row.bytes() > limits::ROW {
                reject!("row {} is longer than the limit of 16 MiB", row.line);
            }
        }
        self.rows_read += 1;
        Ok(true)
    }
}

/// OpenDocument stores a time of day as a duration such as PT14H30M00S.
fn days_in(duration: &str) -> Option<f64> {
    let duration = duration.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    Some(duration.as_secs_f64() / 86_400.0)
}

fn clock(millis: u64) -> String {
    let (hour, minute, second) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
    let fraction = if millis.is_multiple_of(1000) { String::new() } else { format!(".{:03}", millis % 1000) };
    format!("{hour:02}:{minute:02}:{second:02}{fraction}")
}

/// So many days as hours, minutes and seconds.
fn duration(days: f64) -> String {
    format!("{}{}", if days < 0.0 { "-" } else { "" }, clock((days.abs() * 86_400_000.0).round() as u64))
}

/// A date in ISO 8601, or hours, minutes and seconds for a duration or a time with no day.
fn written(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days.abs() < 1.0 {
        return duration(days);
    }
    // Excel shows no date before its epoch, but other programs write them.
    if days < 0.0 {
        let is_from_1904 = *moment == ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true);
        let epoch = if is_from_1904 { date(1904, 1, 1) } else { date(1899, 12, 30) }.at(0, 0, 0, 0);
        return match epoch.checked_add(SignedDuration::from_millis((days * 86_400_000.0).round() as i64)) {
            Ok(moment) if days.fract() == 0.0 => moment.date().to_string(),
            Ok(moment) => moment.to_string(),
            Err(_) => "#NUM!".into(),
        };
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    match ((u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second)) * 1000 + u64::from(milli) {
        0 => format!("{year:04}-{month:02}-{day:02}"),
        millis => format!("{year:04}-{month:02}-{day:02} {}", clock(millis)),
    }
}
