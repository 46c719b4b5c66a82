//! Decides what a column is: numbers, dates, times, a category, or nothing to learn from.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{folded, tidy};
use super::notation::unit_of;
use super::{Cells, DateOrder, Frame, Input, Notation, dates, marks};
use crate::Result;
use crate::numeric::statistics::extent;
use crate::text::Exact;

/// What a column would be as an input, and a reason to leave it out unless it is asked for.
pub(super) struct Choice {
    pub input: Input,
    pub exclusion: Option<&'static str>,
}

/// Whether the name is one that a program gives to a column that has none.
pub(super) fn is_unnamed(name: &str) -> bool {
    name.trim().is_empty() || ["Unnamed: ", "__index_level_"].iter().any(|start| name.starts_with(start))
}

/// Whether a column's name is that of an identifier or a postal code, whose digits are no amount.
pub fn is_identifier(name: &str) -> bool {
    let name = tidy(name);
    // A capital after a small letter starts a word too, as in `customerId`.
    let starts = name
        .char_indices()
        .zip(name.chars().skip(1))
        .filter(|((_, own), next)| own.is_lowercase() && next.is_uppercase());
    let last = starts.last().map_or(&*name, |((at, own), _)| &name[at + own.len_utf8()..]).to_lowercase();
    let whole = name.to_lowercase().replace([' ', '_', '.', '-'], "");
    last.rsplit([' ', '_', '.', '-'])
        .next()
        .is_some_and(|word| ["id", "fid", "uid", "zip", "plz", "fips"].contains(&word))
        || ["objectid", "zipcode", "postcode", "postalcode"].iter().any(|end| whole.ends_with(end))
}

fn names_rows(name: &str) -> bool {
    is_unnamed(name) || is_identifier(name) || ["index", "row", "#", "no", "no.", "nr"].contains(&folded(name).as_str())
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
            _ if is_category => self.category(column, true),
            Cells::Labels(_) => Ok(Choice { exclusion: None, ..self.category(column, true)? }),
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
            Cells::Text(_) => self.check_units(column).and_then(|()| self.category(column, false)),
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

    /// Whether a column with no name, after the first, is mostly empty.
    pub(super) fn holds_notes(&self, column: usize) -> bool {
        let filled = || (0..self.rows()).filter(|&row| !self.notation.is_gap(&self.text(column, row))).count();
        column > 0 && is_unnamed(&self.names()[column]) && (1..self.rows().div_ceil(2)).contains(&filled())
    }

    /// Whether a column of numbers holds whole ones under the name of an identifier, or codes. A count that is padded with
    /// zeros, such as the day of the year, is none: it fills its range.
    pub(super) fn holds_identifiers(&self, column: usize) -> bool {
        let are_whole = |values: crate::data::Array| values.iter().all(|x| x.is_nan() || x.fract() == 0.0);
        let are_sparse = |values: crate::data::Array| {
            let [low, high] = extent(values.iter().copied().filter(|x| !x.is_nan()));
            2.0 * (BTreeSet::from_iter(values.iter().map(|x| x.to_bits())).len() as f64) < high - low
        };
        let numbers = || self.numbers(column, &self.notation);
        let are_codes = self.texts(column).any(Notation::is_code) && numbers().is_ok_and(are_sparse);
        (is_identifier(&self.names()[column]) || are_codes)
            && !self.holds_booleans(column)
            && numbers().is_ok_and(are_whole)
    }

    /// Whether a word was named as a mark for a gap, which says that all other numbers were measured.
    pub(super) fn has_settled_marks(&self) -> bool {
        self.notation.missing.iter().any(|mark| mark.parse::<f64>().is_err())
    }

    /// The numbers of a column of data. One that looks like a mark for a gap is refused, unless a word was named as one.
    pub(super) fn measured(&self, column: usize) -> Result<crate::data::Array> {
        if self.holds_times(column) {
            return self.hours(column, &self.notation, false);
        }
        let values = self.numbers(column, &self.notation)?;

        if let Some((row, mark)) = (!self.has_settled_marks()).then(|| marks::find(&values)).flatten() {
            let way = if mark < 0.0 { "below" } else { "above" };
            let named = [&self.notation.missing[..], &[Exact(mark).to_string()]].concat().join(",");
            let remedy = format!("if it marks a gap say --missing {named}, and if it was measured --missing NA");
            return Err(self.fault(column, row, format!("lies far {way} the other values: {remedy}")));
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

    /// Unless it `keeps_case`, labels that differ only in that are one, in its commonest spelling.
    fn category(&self, column: usize, keeps_case: bool) -> Result<Choice> {
        let (mut counts, mut spellings) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        self.labels(column, &self.notation).flatten().for_each(|label| *counts.entry(label).or_insert(0) += 1);
        for (label, count) in counts {
            spellings.entry(if keeps_case { label.clone() } else { folded(&label) }).or_default().push((count, label));
        }
        let merged = |own: Vec<(usize, String)>| Some((own.iter().max()?.1.clone(), own.iter().map(|one| one.0).sum()));
        let counts = BTreeMap::<_, usize>::from_iter(spellings.into_values().filter_map(merged));
        let (filled, alone) = (counts.values().sum::<usize>(), counts.values().filter(|&&count| count == 1).count());
        let exclusion = match () {
            () if filled == 0 => Some("empty"),
            () if 2 * alone > filled => Some("names that do not repeat"),

            () => None,
        };
        let blank = (filled < self.rows()).then(String::new);
        let (name, labels) = (self.names()[column].clone(), blank.into_iter().chain(counts.into_keys()).collect());
        Ok(Choice { input: Input::Category { name, labels, unmeasured: Vec::new() }, exclusion })
    }

    /// Each row's label, if it has one.
    pub(super) fn labels(&self, column: usize, notation: &Notation) -> impl Iterator<Item = Option<String>> {
        let label = |text: &str| Some(tidy(text).into_owned()).filter(|label| !notation.is_gap_among_labels(label));
        (0..self.rows()).map(move |row| label(&self.text(column, row)))
    }
}
