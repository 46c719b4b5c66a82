//! The groups or the times that some columns give.

use std::collections::{BTreeMap, BTreeSet};

use super::{Frame, Input, Parts};
use crate::data::{Array, Holdout};
use crate::{Error, Result};

impl Frame {
    pub(super) fn holdout(&self, parts: &Parts, splits: &[Array]) -> Result<Option<Holdout>> {
        if let Some(place) = parts.forecast {
            let column = self.names()[place].clone();
            return match self.choose(place, false)?.input {
                Input::Category { .. } => {
                    Err(Error::Shape(format!("a forecast needs numbers or dates, but {column:?} holds labels")))
                }
                input => Ok(Some(Holdout::Forecast { column, times: input.read(self, &self.notation, false)? })),
            };
        }
        if parts.group.is_empty() {
            return Ok((!splits.is_empty()).then(|| Holdout::Splits(splits.to_vec())));
        }
        let mut columns = Vec::from_iter(parts.group.iter().map(|&column| self.labels(column, &self.notation)));
        let mut next = || Vec::from_iter(columns.iter_mut().map(|labels| labels.next().flatten()));
        let keys = Vec::from_iter((0..self.rows()).map(|_| next().into_iter().collect::<Option<Vec<_>>>()));
        let known = BTreeMap::from_iter(BTreeSet::from_iter(keys.iter().flatten()).into_iter().zip(0_u32..));
        Ok(Some(Holdout::Groups {
            columns: parts.group.iter().map(|&column| self.names()[column].clone()).collect(),
            codes: keys.iter().map(|key| key.as_ref().map_or(f64::NAN, |key| known[key].into())).collect(),
        }))
    }

    /// Whether a column is only the name of a group, which says nothing of a new one. Several numbers, such as the
    /// position of a well, are more than that, and so is a date or a number with a fraction.
    pub(super) fn names_groups(&self, parts: &Parts, column: usize, input: &Input) -> bool {
        let are_whole =
            || self.measured(column).is_ok_and(|numbers| numbers.iter().all(|x| x.is_nan() || x.fract() == 0.0));
        match input {
            Input::Number { .. } => parts.group == [column] && are_whole(),
            Input::Category { .. } => parts.group.contains(&column),
            _ => false,
        }
    }
}
