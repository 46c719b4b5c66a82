//! Scales a model's own deviations so that they hold the rows that it did not see.
//!
//! If the scores |error|/deviation of m rows left out and of one new row are exchangeable, the new one is at most the
//! ⌈level·(m + 1)⌉-th smallest with probability `level`.

use serde::{Deserialize, Serialize};

use crate::Array;
use crate::numeric::quantile::{two_sided_normal, two_sided_student};

/// Measured: with fewer scores than this their quantile is erratic, and is not let fall below the Gaussian one.
const STEADY: usize = 1000;
/// A model keeps no more than this many of the rows left out.
const MOST_KEPT: usize = 5000;

/// A row, as predicted without it.
#[derive(Debug, Clone, Copy)]
pub struct LeftOut {
    /// Its place among the samples.
    pub sample: usize,
    pub error: f64,
    pub deviation: f64,
}

/// The outcome of the check on rows left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// Deviations in a half-width; none if nothing can be said.
    pub factor: Option<f64>,
    /// How many rows were predicted.
    pub rows: usize,
    /// Whether they were enough for the level.
    pub is_enough: bool,
    /// The root mean square of their errors.
    pub rmse: Option<f64>,
    /// The place, error and deviation of each of those rows, or of an even share of very many.
    kept: Array,
}

impl Calibration {
    /// `freedom` is the number of rows that the model's own deviation rests on.
    pub fn new(left_out: &[LeftOut], level: f64, freedom: usize) -> Self {
        let score = |row: &LeftOut| if row.error == 0.0 { 0.0 } else { row.error.abs() / row.deviation };
        let mut scores = Vec::from_iter(left_out.iter().map(score));
        scores.sort_by(f64::total_cmp);
        let rows = scores.len();
        let is_enough = rows >= rows_needed(level);
        let factor = if is_enough {
            let rank = (level * (rows + 1) as f64 - 1e-9).ceil() as usize;
            scores[rank.min(rows) - 1].max(if rows < STEADY { two_sided_normal(level) } else { 0.0 })
        } else {
            two_sided_student(level, freedom).max(scores.last().copied().unwrap_or(0.0))
        };
        let square: f64 = left_out.iter().map(|row| row.error.powi(2)).sum();
        let rmse = (rows > 0).then(|| (square / rows as f64).sqrt());
        let kept = left_out.iter().step_by(rows.div_ceil(MOST_KEPT).max(1));
        let kept = kept.map(|row| [row.sample as f64, row.error, row.deviation]);
        let kept = kept.filter(|row| row.iter().all(|x| x.is_finite())).flatten().collect();
        Self { factor: factor.is_finite().then_some(factor), rows, is_enough, rmse, kept }
    }

    /// The rows left out that were kept, for reports and for chances.
    pub fn left_out(&self) -> impl Iterator<Item = LeftOut> {
        let rows = self.kept.as_chunks().0.iter();
        rows.map(|&[sample, error, deviation]| LeftOut { sample: sample as usize, error, deviation })
    }

    /// Half the distance between the bounds, where the model's deviation is this.
    pub fn half_width(&self, deviation: f64) -> f64 {
        self.factor.filter(|_| deviation.is_finite()).map_or(f64::INFINITY, |factor| factor * deviation)
    }
}

/// The fewest rows left out that can check a level: 19 for 0.95.
pub fn rows_needed(level: f64) -> usize {
    (level / (1.0 - level) - 1e-6).ceil() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calibrate(rows: usize) -> Calibration {
        let left_out =
            Vec::from_iter((1..=rows).map(|k| LeftOut { sample: k, error: -2.0 * k as f64, deviation: 2.0 }));
        Calibration::new(&left_out, 0.95, rows)
    }

    #[test]
    fn the_factor_is_the_conformal_rank() {
        assert_eq!([19, 39, 40, 100].map(|rows| calibrate(rows).factor.unwrap()), [19.0, 38.0, 39.0, 96.0]);
        assert_eq!(calibrate(40).left_out().map(|row| (row.sample, row.error)).last(), Some((40, -80.0)));
        assert!(calibrate(19).is_enough && !calibrate(18).is_enough);
        assert_eq!((calibrate(18).factor, calibrate(0).half_width(0.0)), (Some(18.0), f64::INFINITY));
    }
}
