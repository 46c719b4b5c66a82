//! Decides what a column is: numbers, dates, times, a category, or nothing to learn from.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{folded, tidy};
use super::notation::{is_stored_as, unit_of};
use super::{Cells, DateOrder, Frame, Input, Notation, dates};
use crate::numeric::statistics::extent;
use crate::{Error, Result};

/// The most labels of a category. Each is a coordinate with a length to estimate, so more would slow the fit.
const MOST_LABELS: usize = 100;
/// What instruments and survey formats write for a gap.
const SENTINELS: [f64; 8] = [-999.0, -999.25, -999.9, -999.99, -9999.0, -9999.9, -32768.0, -99999.0];

/// What a column would be as an input, and a reason to leave it out unless it is asked for.
pub(super) struct Choice {
    pub input: Input,
    pub exclusion: Option<&'static str>,
}

/// Whether the name is one that a program gives to a column that has none.
pub(super) fn is_unnamed(name: &str) -> bool {
    name.trim().is_empty() || ["Unnamed: ", "__index_level_"].iter().any(|start| name.starts_with(start))
}

fn names_rows(name: &str) -> bool {
    let key = folded(name);
    is_unnamed(name)
        || ["index", "row", "#", "no", "no.", "nr", "fid", "objectid"].contains(&key.as_str())
        || key.rsplit([' ', '_', '.']).next() == Some("id")
}

fn has_many_numbers<'a>(cells: impl Iterator<Item = &'a str>, notation: &Notation) -> bool {
    let different = BTreeSet::from_iter(cells.filter(|text| !notation.is_gap(text)).take(10_000));
    different.len() > 2 && notation.are_numbers(different.into_iter())
}

impl Frame {
    pub(super) fn choose(&self, column: usize, is_category: bool) -> Result<Choice> {
        let (name, notation, texts) = (self.names()[column].clone(), &self.notation, self.texts(column));
        let sure = |input| Ok(Choice { input, exclusion: None });
        match self.cells(column) {
            _ if is_category => self.category(column),
            Cells::Labels(_) => Ok(Choice { exclusion: None, ..self.category(column)? }),
            Cells::Times(_) => sure(Input::Date { name, order: None }),
            Cells::Durations(_) => sure(Input::Clock { name }),
            Cells::Numbers(_) | Cells::Booleans(_) => self.number(column),
            Cells::Text(_) if self.holds_booleans(column) => self.number(column),
            Cells::Text(_) if texts.clone().all(|text| notation.is_gap(text)) => self.number(column),
            Cells::Text(_) if notation.are_numbers(texts.clone()) => self.number(column),
            Cells::Text(_) if notation.are_mostly(texts.clone(), dates::is_date) => {
                sure(Input::Date { name, order: notation.dates.or_else(|| DateOrder::of(texts)) })
            }
            Cells::Text(_) if self.holds_times(column) => sure(Input::Clock { name }),
            // A mark such as ND may outnumber the numbers, but it is only one among their different texts.
            Cells::Text(_) if has_many_numbers(texts.clone(), notation) => self.number(column),
            Cells::Text(_) => self.check_units(column).and_then(|()| self.category(column)),
        }
    }

    fn number(&self, column: usize) -> Result<Choice> {
        let (name, values) = (self.names()[column].clone(), self.measured(column)?);
        let present = values.iter().copied().filter(|value| !value.is_nan());
        let distinct = || BTreeSet::from_iter(present.clone().map(f64::to_bits)).len();
        if present.clone().all(|value| dates::compact_seconds(value).is_some()) && distinct() >= 3 {
            return Ok(Choice { input: Input::Date { name, order: None }, exclusion: None });
        }
        let exclusion = match present.clone().next() {
            None if self.rows() > 0 => Some("empty"),
            _ if names_rows(&name) && present.clone().all(|x| x.fract() == 0.0) && distinct() == self.rows() => {
                Some("it numbers the rows")
            }
            _ => None,
        };
        Ok(Choice { input: Input::Number { name }, exclusion })
    }

    /// The numbers of a column of data. One that looks like a mark for a gap is refused, unless such marks were named.
    pub(super) fn measured(&self, column: usize) -> Result<crate::data::Array> {
        if self.holds_times(column) {
            return self.hours(column, &self.notation, false);
        }
        let values = self.numbers(column, &self.notation)?;
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        if self.notation.missing.is_empty()
            && let Some(mark) = SENTINELS.into_iter().find(|&mark| is_stored_as(mark, least))
        {
            let others = values.iter().copied().filter(|&value| value > least);
            let [low, high] = extent(others.clone());
            if others.count() >= 5 && low - least > 2.0 * (high - low) {
                let row = values.iter().position(|&value| value == least).unwrap_or(0);
                let remedy = format!("if it marks a gap say --missing {mark}, and if it was measured --missing NA");
                return Err(self.fault(column, row, format!("lies far below the other values: {remedy}")));
            }
        }
        Ok(values)
    }

    /// Refuses amounts such as `12 kg`, which would otherwise pass for labels or identifiers.
    fn check_units(&self, column: usize) -> Result<()> {
        let first = self.texts(column).enumerate().find_map(|(row, text)| Some((row, unit_of(text)?)));
        match first {
            Some((row, unit)) if self.notation.are_mostly(self.texts(column), |text| unit_of(text) == Some(unit)) => {
                let remedy = "move the unit to the column's name or, if these are labels, name it with --categories";
                Err(self.fault(column, row, format!("is a number with a unit: {remedy}")))
            }
            _ => Ok(()),
        }
    }

    fn category(&self, column: usize) -> Result<Choice> {
        let mut counts = BTreeMap::new();
        self.labels(column, &self.notation).flatten().for_each(|label| *counts.entry(label).or_insert(0) += 1);
        let (filled, alone) = (counts.values().sum::<usize>(), counts.values().filter(|&&count| count == 1).count());
        let exclusion = match () {
            () if 2 * filled < self.rows() => Some("mostly empty"),
            () if 2 * alone > filled => Some("names that do not repeat"),
            () if counts.len() > MOST_LABELS => Some("too many labels for a category"),
            () => None,
        };
        let (name, labels) = (self.names()[column].clone(), counts.into_keys().collect());
        Ok(Choice { input: Input::Category { name, labels, unmeasured: Vec::new() }, exclusion })
    }

    /// Each row's label, if it has one.
    pub(super) fn labels(&self, column: usize, notation: &Notation) -> impl Iterator<Item = Option<String>> {
        let label = |text: &str| Some(tidy(text).into_owned()).filter(|label| !notation.is_gap_among_labels(label));
        (0..self.rows()).map(move |row| label(&self.text(column, row)))
    }
}

/// Refuses a category that is past the limit.
pub(super) fn check_labels(input: &Input) -> Result<()> {
    match input {
        Input::Category { name, labels, .. } if labels.len() > MOST_LABELS => Err(Error::Shape(format!(
            "the category {name:?} has {} labels, more than the limit of {MOST_LABELS}: merge some, or leave it out",
            labels.len()
        ))),
        _ => Ok(()),
    }
}
