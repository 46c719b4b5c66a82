//! A user's table in memory, column by column.

use std::borrow::Cow;

use super::dates::{self, DAY};
use super::notation::boolean;
use super::{DateOrder, Decimal, Layout, Names, Notation, durations};
use crate::data::Array;
use crate::text::Exact;
use crate::{Error, Result};

/// The cells of one column.
#[derive(Debug, Clone, PartialEq)]
pub enum Cells {
    /// Numbers, with NaN for a gap.
    Numbers(Array),
    /// Moments as seconds from the start of 1970 in UTC, with NaN for a gap.
    Times(Array),
    /// Durations as seconds, with NaN for a gap.
    Durations(Array),
    /// True as 1 and false as 0, with NaN for a gap.
    Booleans(Array),
    /// Text as typed, with an empty cell for a gap. It may turn out to be numbers, dates, labels or identifiers.
    Text(Vec<String>),
    /// Text that is known to be the labels of a category.
    Labels(Vec<String>),
}

impl Cells {
    /// The numbers that it is stored as, unless it is text.
    fn numbers(&self) -> Option<&Array> {
        match self {
            Self::Numbers(all) | Self::Times(all) | Self::Durations(all) | Self::Booleans(all) => Some(all),
            Self::Text(_) | Self::Labels(_) => None,
        }
    }

    fn texts(&self) -> &[String] {
        if let Self::Text(cells) | Self::Labels(cells) = self { cells } else { &[] }
    }

    fn len(&self) -> usize {
        self.numbers().map_or(self.texts().len(), |values| values.len())
    }
}

/// Named columns of one length: the data of a fit, or a query.
#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub(super) names: Names,
    pub(super) columns: Vec<Cells>,
    pub(super) notation: Notation,
    pub(super) limits: Vec<Limit>,
    pub(super) layout: Option<Layout>,
}

/// A censored cell, such as `<50`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Limit {
    column: usize,
    row: usize,
    /// Whether the measurement lies above the cell's number.
    is_above: bool,
}

impl Frame {
    /// A table from its columns, and what is known of how their cells are written.
    ///
    /// # Errors
    /// If the columns differ in length.
    pub fn new(columns: impl IntoIterator<Item = (String, Cells)>, notation: Notation) -> Result<Self> {
        let (names, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        if let Some(odd) = columns.iter().position(|cells| cells.len() != columns[0].len()) {
            let (rows, others) = (columns[odd].len(), columns[0].len());
            return Err(Error::Shape(format!("{:?} has {rows} rows, but {:?} has {others}", names[odd], names[0])));
        }
        Ok(Self { names: Names::new(names), columns, notation, limits: Vec::new(), layout: None })
    }

    /// The same table, where these rows of a column of numbers were limits, as [`Notation::limit`] reads them.
    #[doc(hidden)]
    pub fn with_limits(mut self, column: usize, limits: &[(usize, f64)]) -> Self {
        self.limits.extend(limits.iter().map(|&(row, way)| Limit { column, row, is_above: way > 0.0 }));
        self
    }

    /// The table with plain numbers in place of the limits in a column; and the rows that lie below theirs, and above.
    pub(super) fn without_limits(&self, place: usize) -> (Cow<'_, Self>, [Vec<usize>; 2]) {
        let limit = |(row, text)| Some(Limit { column: place, row, is_above: Notation::limit(text)?.0 > 0.0 });
        let mut limits = Vec::from_iter(self.texts(place).enumerate().filter_map(limit));
        limits.extend(self.limits.iter().filter(|limit| limit.column == place));
        let rows = [false, true].map(|side| limits.iter().filter(|l| l.is_above == side).map(|l| l.row).collect());
        if limits.is_empty() || self.texts(place).next().is_none() {
            return (Cow::Borrowed(self), rows);
        }
        let mut plain = self.clone();
        let numbers = self.texts(place).map(|text| Notation::limit(text).map_or(text, |(_, number)| number).into());
        plain.columns[place] = Cells::Text(numbers.collect());
        (Cow::Owned(plain), rows)
    }

    /// Whether a column is the unnamed index that a program wrote beside its table.
    #[doc(hidden)]
    pub fn is_index(&self, place: usize) -> bool {
        super::choose::is_unnamed(&self.names[place])
    }

    /// The same table without the columns in these places.
    #[doc(hidden)]
    pub fn without(self, places: &[usize]) -> Self {
        let named = self.names.iter().cloned().zip(self.columns).enumerate();
        let (names, columns): (Vec<_>, _) = named.filter(|own| !places.contains(&own.0)).map(|own| own.1).unzip();
        Self { names: Names::new(names), columns, limits: Vec::new(), ..self }
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// What is known of how its cells are written.
    pub fn notation(&self) -> &Notation {
        &self.notation
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Cells::len)
    }

    /// The cells of the column in this place.
    pub fn cells(&self, place: usize) -> &Cells {
        &self.columns[place]
    }

    /// The text of a column, which has none if it holds numbers or moments.
    pub(super) fn texts(&self, place: usize) -> impl Iterator<Item = &str> + Clone {
        self.columns[place].texts().iter().map(String::as_str)
    }

    /// A cell as text, which is empty for a gap in numbers or moments.
    pub fn text(&self, place: usize, row: usize) -> Cow<'_, str> {
        match &self.columns[place] {
            cells if cells.numbers().is_some_and(|values| values[row].is_nan()) => "".into(),
            Cells::Durations(seconds) => durations::duration_text(durations::nanoseconds(seconds[row])).into(),
            Cells::Booleans(values) => if values[row] == 0.0 { "FALSE" } else { "TRUE" }.into(),
            Cells::Numbers(values) => Exact(values[row]).to_string().into(),
            Cells::Times(values) => {
                dates::written(values[row]).unwrap_or_else(|| Exact(values[row]).to_string()).into()
            }
            Cells::Text(cells) | Cells::Labels(cells) => cells[row].as_str().into(),
        }
    }

    pub(super) fn fault(&self, place: usize, row: usize, reason: impl Into<String>) -> Error {
        Error::text(row + 1, &self.names[place], &self.text(place, row), reason)
    }

    /// A number for each cell of a column, from its text.
    pub(super) fn read<E: Into<String>>(&self, place: usize, read: impl Fn(&str) -> Result<f64, E>) -> Result<Array> {
        (0..self.rows()).map(|row| read(&self.text(place, row)).map_err(|why| self.fault(place, row, why))).collect()
    }

    pub(super) fn numbers(&self, place: usize, notation: &Notation) -> Result<Array> {
        match &self.columns[place] {
            Cells::Numbers(values) | Cells::Booleans(values) if notation.missing.is_empty() => Ok(values.clone()),
            Cells::Numbers(values) | Cells::Booleans(values) => {
                Ok(values.iter().map(|&value| notation.unless_missing(value)).collect())
            }
            Cells::Durations(seconds) => Ok(seconds.iter().map(|seconds| seconds / 3600.0).collect()),
            _ if let Some(booleans) = self.booleans(place, notation) => Ok(booleans.into()),
            _ => {
                let notation = self.with_decimal(place, notation);
                self.read(place, |text| notation.number(text))
            }
        }
    }

    /// The notation with the decimal mark that a column of text shows.
    fn with_decimal(&self, place: usize, notation: &Notation) -> Notation {
        let decimal = notation.decimal.or_else(|| Decimal::of_columns([self.texts(place)].into_iter(), true)[0]);
        Notation { decimal, ..notation.clone() }
    }

    /// The cells of a column of text as 1 and 0, if they are booleans and not merely those digits.
    fn booleans(&self, place: usize, notation: &Notation) -> Option<Vec<f64>> {
        notation.booleans(self.texts(place)).filter(|_| self.texts(place).any(|text| boolean(text).is_some()))
    }

    pub(super) fn holds_booleans(&self, place: usize) -> bool {
        matches!(self.columns[place], Cells::Booleans(_)) || self.booleans(place, &self.notation).is_some()
    }

    /// Whether a column holds times of day or durations.
    pub(super) fn holds_times(&self, place: usize) -> bool {
        matches!(self.columns[place], Cells::Durations(_))
            || self.notation.are_mostly(self.texts(place), Notation::is_time)
    }

    /// Whether a column of times is known to hold durations.
    pub(super) fn holds_durations(&self, place: usize) -> bool {
        matches!(self.columns[place], Cells::Durations(_)) || self.texts(place).any(durations::has_days)
    }

    /// Days from the start of 1970.
    pub(super) fn days(&self, place: usize, notation: &Notation, order: Option<DateOrder>) -> Result<Array> {
        if let Cells::Times(seconds) = &self.columns[place] {
            let is_outside = |seconds: &f64| !seconds.is_nan() && dates::written(*seconds).is_none();
            return match seconds.iter().position(|seconds| seconds.abs() > 2e11 && is_outside(seconds)) {
                Some(row) => Err(self.fault(place, row, "is past the years that a date can have")),
                None => Ok(seconds.iter().map(|seconds| seconds / DAY).collect()),
            };
        }
        self.read(place, |text| match (dates::seconds(text, order), order) {
            _ if notation.is_gap(text) => Ok(f64::NAN),
            (Some(seconds), _) => Ok(seconds / DAY),
            (None, None) if dates::is_date(text) => {
                Err("could have its day and month in either order: say which, with --dates dmy, mdy or ymd".into())
            }
            (None, Some(order)) if dates::is_date(text) => {
                Err(format!("is no date in the order {order} of the others: correct it, or state --dates"))
            }
            _ if text.trim().parse::<f64>().is_ok() => {
                Err("is a number, not a date. If a spreadsheet counts days that way, format the column as dates".into())
            }
            _ => Err(String::from("is not a date such as 2024-01-31 or 2024-01-31 14:30")),
        })
    }

    /// Among durations a plain number is hours. Among times of day it could as well be 1430.
    pub(super) fn hours(&self, place: usize, notation: &Notation, is_duration: bool) -> Result<Array> {
        match &self.columns[place] {
            Cells::Durations(_) => self.numbers(place, notation),
            Cells::Numbers(_) if is_duration => self.numbers(place, notation),
            _ => {
                let notation = self.with_decimal(place, notation);
                let number = |text: &str| notation.number(text).ok().filter(|number| is_duration || number.is_nan());
                self.read(place, |text| {
                    durations::hours(text).or_else(|| number(text)).ok_or("is not a time such as 14:30 or 1 days 02:00")
                })
            }
        }
    }
}
