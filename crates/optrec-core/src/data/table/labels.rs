//! The labels of a category: how a cell finds its own, and the coordinates that each stands for.

use std::collections::{BTreeSet, HashMap};
use std::f64::consts::FRAC_1_SQRT_2;

use super::names::{folded, tidy};
use super::notation::{boolean, is_stored_as};
use super::{Frame, Input, Notation, Schema, durations};
use crate::Result;
use crate::text::quoted;

/// The most labels that each have an axis of their own. A category of more has one, along which lie their places.
pub const MOST_ONE_HOT: usize = 100;

/// How many coordinates a category of so many labels has.
pub fn label_axes(labels: usize) -> usize {
    if (3..=MOST_ONE_HOT).contains(&labels) { labels } else { 1 }
}

/// A coordinate of the label in the place `code` among so many labels.
pub fn label_coordinate(labels: usize, code: f64, axis: usize) -> f64 {
    if code.is_nan() || label_axes(labels) == 1 { code } else { f64::from(code == axis as f64) * FRAC_1_SQRT_2 }
}

/// The place of the label that is nearest to the first of these coordinates, or NaN for a gap.
pub fn label_code(labels: usize, coordinates: &[f64]) -> f64 {
    match &coordinates[..label_axes(labels)] {
        own if own.iter().any(|x| x.is_nan()) => f64::NAN,
        [code] => (code - 0.5).ceil().clamp(0.0, labels as f64 - 1.0) + 0.0,
        own => (1..own.len()).fold(0, |best, k| if own[k] > own[best] { k } else { best }) as f64,
    }
}

/// Finds the labels of cells.
struct Coder<'a> {
    labels: &'a [String],
    notation: &'a Notation,
    /// The places of the labels without their case; None where two then agree.
    folded: HashMap<String, Option<usize>>,
    /// The cells so far that were not written as their label is.
    met: HashMap<String, Option<f64>>,
}

impl<'a> Coder<'a> {
    fn new(labels: &'a [String], notation: &'a Notation) -> Self {
        Self { labels, notation, folded: HashMap::new(), met: HashMap::new() }
    }

    fn place(&self, label: &str) -> Option<f64> {
        self.labels.binary_search_by(|known| known.as_str().cmp(label)).ok().map(|place| place as f64)
    }

    /// The place of a cell's label. A gap is the blank label if there is one, and else NaN.
    fn code(&mut self, text: &str) -> Option<f64> {
        // Older model files keep the apostrophe before a formula, and may have a label both with it and without.
        if let Some(code) = self.place(text).or_else(|| self.place(&tidy(text))) {
            return Some(code);
        }
        if self.notation.is_gap(text) {
            return Some(self.place("").unwrap_or(f64::NAN));
        }
        if !self.met.contains_key(text) {
            let code = self.alike(text).map(|place| place as f64);
            self.met.insert(text.into(), code);
        }
        self.met[text]
    }

    /// The one label that differs from a cell only in its case, or in how a value is written.
    fn alike(&mut self, text: &str) -> Option<usize> {
        for (place, label) in self.labels.iter().enumerate().take(if self.folded.is_empty() { usize::MAX } else { 0 }) {
            self.folded.entry(folded(label)).and_modify(|only| *only = None).or_insert(Some(place));
        }
        let (label, by_case) = (tidy(text), self.folded.get(&folded(text)).copied());
        let places = (0..self.labels.len()).take(if value(&label).is_some() { usize::MAX } else { 0 });
        let by_value = places.filter(|&place| are_one_value(&self.labels[place], &label)).map(Some);
        let found = BTreeSet::from_iter(by_value.chain(by_case));
        found.first().copied().filter(|_| found.len() == 1)?
    }
}

fn value(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| boolean(text)).or_else(|| durations::hours(text))
}

/// Whether two labels are one number, boolean or time, as different forms of a table write it.
fn are_one_value(one: &str, other: &str) -> bool {
    // Long codes differ in digits that a double does not hold.
    if let (Ok(one), Ok(other)) = (one.parse::<i128>(), other.parse::<i128>()) {
        return one == other;
    }
    value(one).zip(value(other)).is_some_and(|(one, other): (f64, f64)| {
        one == other || (one.fract() != 0.0 && (is_stored_as(one, other) || is_stored_as(other, one)))
    })
}

impl Frame {
    /// The place of each cell's label, with NaN for one of `unmeasured`.
    pub(super) fn codes(
        &self,
        column: usize,
        labels: &[String],
        unmeasured: &[String],
        notation: &Notation,
    ) -> Result<Vec<f64>> {
        let (mut coder, unmeasured) =
            (Coder::new(labels, notation), BTreeSet::from_iter(unmeasured.iter().map(|label| tidy(label))));
        let code = |row: usize| match self.text(column, row) {
            text if unmeasured.contains(&tidy(&text)) => Ok(f64::NAN),
            text => coder.code(&text).ok_or_else(|| {
                self.fault(column, row, format!("is not among the labels of the data, which are {}", quoted(labels)))
            }),
        };
        (0..self.rows()).map(code).collect()
    }
}

#[doc(hidden)]
impl Schema {
    /// The schema that reads a table's new labels as gaps; and for each input, the label of each row that has one.
    pub fn admitting(&self, frame: &Frame) -> Result<(Self, Vec<Vec<String>>)> {
        let (mut schema, notation, mut found) = (self.clone(), self.notation(&frame.notation), Vec::new());
        for input in &mut schema.inputs {
            let mut new = Vec::new();
            if let Input::Category { name, labels, unmeasured } = input {
                let (column, mut coder) = (frame.names.find(name)?, Coder::new(labels, &notation));
                let cells = (0..frame.rows()).map(|row| frame.text(column, row));
                let is_new = |text: &str| unmeasured.binary_search(&tidy(text).into()).is_ok();
                new.extend(
                    cells.filter(|text| is_new(text) || coder.code(text).is_none()).map(|text| tidy(&text).into()),
                );
                unmeasured.extend(new.iter().cloned());
            }
            found.push(new);
        }
        Ok((schema, found))
    }
}
