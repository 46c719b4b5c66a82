//! The column that says what each row measures, and those that hold the far ends of boxes and segments.

use super::names::folded;
use super::{Frame, Input, Notation, Schema, find_column};
use crate::data::{Functional, Kind, Sites, Term};
use crate::{Error, Result};

/// The name of the column that holds the far end of an input.
pub fn far_end(input: &str) -> String {
    format!("{input}_to")
}

impl Input {
    /// The same input, read from the columns of its far end.
    fn far(&self) -> Self {
        let mut far = self.clone();
        match &mut far {
            Self::Number { name }
            | Self::Date { name, .. }
            | Self::Clock { name }
            | Self::Category { name, .. }
            | Self::Cycle { name, .. } => {
                *name = far_end(name);
            }
            Self::Place { names, .. } => names.iter_mut().for_each(|name| *name = far_end(name)),
        }
        far
    }

    /// Whether it is one coordinate that can take any value.
    pub(crate) fn is_straight(&self) -> bool {
        !matches!(self, Self::Category { .. } | Self::Cycle { .. } | Self::Place { .. })
    }
}

impl Schema {
    /// The column of kinds that the data had.
    pub fn kind(&self) -> Option<&str> {
        self.kind.as_deref()
    }

    /// The place of the column of kinds among these: the one that the notation names, or else that of the data if it is
    /// there.
    ///
    /// # Errors
    /// If the notation names a column that is missing.
    #[doc(hidden)]
    pub fn find_kind(&self, columns: &[String], notation: &Notation) -> Result<Option<usize>> {
        match (&notation.kind, &self.kind) {
            (Some(name), _) => find_column(columns, name).map(Some),
            (None, kind) => Ok(kind.as_ref().and_then(|name| find_column(columns, name).ok())),
        }
    }

    /// What each row measures, given the point where it starts.
    pub(super) fn measured_at(&self, frame: &Frame, starts: Sites) -> Result<Sites> {
        let notation = self.notation(&frame.notation);
        let Some(column) = self.find_kind(frame.names(), &notation)?.filter(|_| frame.rows() > 0) else {
            return Ok(starts);
        };
        let mut ends = Vec::new();
        for (input, axes) in self.axes() {
            let far = input.far();
            match far.columns().iter().find_map(|name| frame.names.find(name).ok()) {
                Some(_) if input.is_straight() => {
                    ends.push((axes.start, far.read(frame, &notation, self.is_duration(&input.columns()[0]))?))
                }
                Some(place) => {
                    return Err(Error::Shape(format!(
                        "{:?} is the far end of a category or a place, which has no straight lines to take a mean along",
                        frame.names()[place]
                    )));
                }
                None => {}
            }
        }
        let functional = |(row, start): (usize, &[f64])| {
            let (text, mut end) = (frame.text(column, row), start.to_vec());
            ends.iter().for_each(|(axis, ends)| end[*axis] = ends[row]);
            let has_end = ends.iter().any(|(axis, ends)| !ends[row].is_nan() && ends[row] != start[*axis]);
            let kind = match &*folded(&text) {
                "value" => Ok(Kind::Value),
                _ if notation.is_gap(&text) && !has_end => Ok(Kind::Value),
                _ if notation.is_gap(&text) => Err("is empty, but the row has a far end: write mean or line".into()),
                "mean" | "line" if ends.is_empty() => {
                    Err(format!("needs a far end, in a column such as {:?}", far_end(&self.columns()[0])))
                }
                "mean" => Ok(Kind::Mean),
                "line" => Ok(Kind::Line),
                word if word.starts_with("d:") => self.slope_along(&text.trim()[2..]),
                word if word.ends_with(')') => return self.sum(&text).map_err(|why| frame.fault(column, row, why)),
                _ => Err("is not a kind: write value, mean, line, or d:INPUT for a slope".into()),
            };
            let kind = kind.map_err(|why: String| frame.fault(column, row, why))?;
            Ok(Term::new(kind, start, if matches!(kind, Kind::Mean | Kind::Line) { &end } else { start }).into())
        };
        Sites::of(starts.iter().enumerate().map(functional).collect::<Result<Vec<_>>>()?)
    }

    fn slope_along(&self, name: &str) -> Result<Kind, String> {
        let (axes, names): (Vec<_>, Vec<_>) = self
            .axes()
            .filter(|(input, _)| input.is_straight())
            .map(|(input, axes)| (axes.start, input.columns()[0].clone()))
            .unzip();
        let known = || format!("is a slope along no input that has one: those are {}", crate::text::quoted(&names));
        find_column(&names, name).map(|place| Kind::Slope(axes[place])).map_err(|_| known())
    }

    fn sum(&self, text: &str) -> Result<Functional, String> {
        let sum: Functional = Notation::unguarded(text)
            .parse()
            .map_err(|_| "is no sum such as 2*mean(0/0:1/1) - value(0.5/0.5) + d1(0/1)")?;
        match self.inputs.len() {
            _ if self.curved_input().is_some() => {
                Err("is a sum, whose points cannot hold a category or a place".into())
            }
            count if sum.terms().iter().any(|term| term.from.len() != count) => {
                Err(format!("needs a coordinate for each input, so {count}"))
            }
            _ => Ok(sum),
        }
    }
}
