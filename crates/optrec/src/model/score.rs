//! How well a model predicts rows whose targets are known.

use std::fmt;

use optrec_core::data::{check_cell, cycle};
use optrec_core::text::{Digits, Exact, counted};
use optrec_core::{Error, Monitor, Result};
use serde::Serialize;

use super::{Basis, Interval, Model, Query, Trial};

/// A scorer keeps between half this many rows and this many: enough for a picture, in bounded memory.
const MOST_KEPT: usize = 8000;

/// Errors, and the record of the bounds for a measurement.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The name of the target.
    pub target: String,
    /// The rows that were scored.
    pub rows: usize,
    /// The rows that were left out for a gap.
    pub left_out: usize,
    /// The root mean square error.
    pub rmse: f64,
    /// The mean size of the errors.
    pub mae: f64,
    /// The share of rows between their bounds.
    pub coverage: f64,
    /// The mean distance between the bounds.
    pub width: f64,
    /// The width, plus 2/(1 − level) times the distance to the bounds of a row outside them. Lower is better.
    pub interval_score: f64,
    /// The model's level.
    pub level: f64,
    /// What those bounds promise.
    pub basis: Basis,
}

/// Adds up scores over any number of blocks of rows.
#[derive(Debug)]
pub struct Scorer<'a> {
    model: &'a Model,
    rows: usize,
    left_out: usize,
    /// The sums of the squared error, its size, the coverage, the width, and the distance outside the bounds.
    sums: [f64; 5],
    /// One in every `stride` of the rows that were scored.
    kept: Vec<Trial>,
    stride: usize,
}

impl<'a> Scorer<'a> {
    /// A scorer that has seen no rows.
    pub fn new(model: &'a Model) -> Self {
        Self { model, rows: 0, left_out: 0, sums: [0.0; 5], kept: Vec::new(), stride: 1 }
    }

    /// Scores one block. Rows with a gap in the site or the target are left out.
    ///
    /// # Errors
    /// As [`Model::predict`], or if there is not one finite target or gap for each site.
    pub fn add(&mut self, query: Query, targets: &[f64], monitor: Monitor) -> Result<()> {
        let query = Query { interval: Some(Interval::Measurement), ..query };
        if targets.len() != query.sites.len() {
            return Err(Error::Shape(format!("there are {} targets for {} sites", targets.len(), query.sites.len())));
        }
        if let (Some(column), None) = (&self.model.samples().schema().exposure, query.levels) {
            return Err(Error::Shape(format!(
                "counts are scored with their exposure, so the table needs the column {column:?}"
            )));
        }
        let predicted = self.model.predict_with(query, monitor)?;
        for (row, &target) in targets.iter().enumerate() {
            check_cell(row + 1, self.model.samples().target(), target)?;
            let period = self.model.samples().schema().period;
            let target = period.map_or(target, |period| cycle::nearest(period, target, predicted.value[row]));
            let (error, lower, upper) = (target - predicted.value[row], predicted.lower[row], predicted.upper[row]);
            if error.is_nan() {
                self.left_out += 1;
                continue;
            }
            let outside = (lower - target).max(target - upper).max(0.0);
            let terms = [error * error, error.abs(), f64::from(outside == 0.0), upper - lower, outside];
            self.sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            if self.kept.len() == MOST_KEPT {
                (self.kept, self.stride) = (self.kept.iter().step_by(2).copied().collect(), 2 * self.stride);
            }
            if self.rows.is_multiple_of(self.stride) {
                self.kept.push(predicted.trial(row, self.rows + self.left_out + 1, target));
            }
            self.rows += 1;
        }
        Ok(())
    }

    /// The rows that were scored, or an even share of very many.
    pub fn trials(&self) -> &[Trial] {
        &self.kept
    }

    /// The scores of all rows added.
    ///
    /// # Errors
    /// If none of them was whole.
    pub fn finish(self) -> Result<Scores> {
        let Self { model, rows, left_out, sums, .. } = self;
        let target = model.samples().target().to_owned();
        if rows == 0 {
            return Err(Error::Shape(format!("there is no row to score, with every input and a value of {target:?}")));
        }
        let ([square, mae, coverage, width, outside], level) =
            (sums.map(|sum| sum / rows as f64), model.settings().level);
        let (interval_score, basis) = (width + 2.0 / (1.0 - level) * outside, model.basis(Interval::Measurement));
        Ok(Scores { target, rows, left_out, rmse: square.sqrt(), mae, coverage, width, interval_score, level, basis })
    }
}

impl Model {
    /// Scores the model on sites whose targets are known.
    ///
    /// # Errors
    /// As [`Scorer::add`] and [`Scorer::finish`].
    pub fn score<'q>(&self, query: impl Into<Query<'q>>, targets: &[f64]) -> Result<Scores> {
        let mut scorer = Scorer::new(self);
        scorer.add(query.into(), targets, Monitor::default())?;
        scorer.finish()
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scored {:?} on {}", self.target, counted(self.rows, "row"))?;
        if self.left_out > 0 {
            write!(f, ", leaving out {} with a gap", counted(self.left_out, "row"))?;
        }
        writeln!(f, ".")?;
        let aim =
            if self.basis == Basis::Guaranteed { String::new() } else { format!(", level {}", Exact(self.level)) };
        for (name, value, meaning) in [
            ("rmse", self.rmse, "root mean square error"),
            ("mae", self.mae, "mean size of the errors"),
            ("coverage", self.coverage, &format!("share of rows between their bounds ({}{aim})", self.basis)),
            ("width", self.width, "mean distance between the bounds"),
            ("interval_score", self.interval_score, "the width plus a charge for misses; lower is better"),
        ] {
            writeln!(f, "{name:<15} {:<10} {meaning}", Digits::near(value).to_string())?;
        }
        Ok(())
    }
}
