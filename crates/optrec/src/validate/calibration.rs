//! Scales a model's own deviations so that they hold the rows that it did not see.
//!
//! If the scores |error|/deviation of m rows left out and of one new row are exchangeable, the new one is at most the
//! ⌈level·(m + 1)⌉-th smallest with probability `level`.

use optrec_core::data::{Array, Sites};
use optrec_core::function::Function;
use optrec_core::function::formula::Link;
use optrec_core::numeric::quantile::{two_sided_normal, two_sided_student};
use optrec_core::numeric::rounding::Enclosure;
use serde::{Deserialize, Serialize};

use super::heteroscedastic::Uneven;
use optrec_gp::process::LeftOut;

/// Measured: with fewer scores than this their quantile is erratic, and is not let fall below the Gaussian one.
const STEADY: usize = 1000;
/// A model keeps no more than this many of the rows left out.
const MOST_KEPT: usize = 5000;

/// How far from the fit the middle of a row's bounds lies, and the deviation that they are a multiple of.
#[derive(Debug, Clone, Copy)]
pub struct Scatter {
    pub offset: f64,
    pub deviation: f64,
}

/// The scatter that the model's own deviation stands for.
pub fn even(row: LeftOut) -> (LeftOut, Scatter) {
    (row, Scatter { offset: 0.0, deviation: row.deviation })
}

/// The outcome of the check on rows left out. Errors and deviations are on the scale of its link.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// Deviations in a half-width; none if nothing can be said.
    pub factor: Option<f64>,
    /// How many rows were predicted.
    pub rows: usize,
    /// Whether they were enough for the level.
    pub is_enough: bool,
    /// The root mean square of their errors.
    pub rmse: Option<f64>,
    /// The place, error, deviation and scatter of each of those rows, or of an even share of very many.
    kept: Array,
    pub link: Link,
    pub uneven: Option<Box<Uneven>>,
    /// How far rounding keeps the fit from exact data, which every half-width is given more.
    pub slack: f64,
    /// Where rows give only a limit: the deviation, up to its sign, that their hidden values add to the model's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Box<Function>>,
    /// The rows of the table that the fit left out as blunders. They count in the check all the same.
    pub discounted: Vec<usize>,
}

/// The size of each row's error, in deviations, from the least.
pub fn scores(rows: &[(LeftOut, Scatter)]) -> Vec<f64> {
    let score = |(row, Scatter { offset, deviation }): &(LeftOut, Scatter)| {
        if row.error == *offset { 0.0 } else { (row.error - offset).abs() / deviation }
    };
    let mut scores = Vec::from_iter(rows.iter().map(score));
    scores.sort_by(f64::total_cmp);
    scores
}

/// The conformal quantile of enough sorted scores. With few, it is no less than that of a normal law of this size.
pub fn quantile(scores: &[f64], level: f64, size: f64) -> f64 {
    let rank = (level * (scores.len() + 1) as f64 - 1e-9).ceil() as usize;
    scores[rank.min(scores.len()) - 1].max(if scores.len() < STEADY { size * two_sided_normal(level) } else { 0.0 })
}

impl Calibration {
    /// `freedom` is the number of rows that the model's own deviation rests on.
    pub fn new(left_out: &[LeftOut], level: f64, freedom: usize) -> Self {
        Self::default().checked(
            &Vec::from_iter(left_out.iter().map(|row| crate::validate::calibration::even(*row))),
            level,
            freedom,
        )
    }

    /// The same kind of bounds, checked on these rows.
    pub fn checked(self, left_out: &[(LeftOut, Scatter)], level: f64, freedom: usize) -> Self {
        let (scores, rows) = (scores(left_out), left_out.len());
        let is_enough = rows >= rows_needed(level);
        let factor = match is_enough {
            true => quantile(&scores, level, 1.0),
            false => two_sided_student(level, freedom).max(scores.last().copied().unwrap_or(0.0)),
        };
        let square: f64 = left_out.iter().map(|(row, _)| row.error.powi(2)).sum();
        let rmse = (rows > 0).then(|| (square / rows as f64).sqrt());
        Self { factor: factor.is_finite().then_some(factor), rows, is_enough, rmse, ..self.keeping(left_out) }
    }

    /// The same, with these rows to show.
    pub fn keeping(self, left_out: &[(LeftOut, Scatter)]) -> Self {
        let kept = left_out.iter().step_by(left_out.len().div_ceil(MOST_KEPT).max(1));
        let kept =
            kept.map(|(row, scatter)| [row.sample as f64, row.error, row.deviation, scatter.offset, scatter.deviation]);
        Self { kept: kept.filter(|row| row.iter().all(|x| x.is_finite())).flatten().collect(), ..self }
    }

    /// The rows left out that were kept, for reports and for chances.
    pub fn left_out(&self) -> impl Iterator<Item = (LeftOut, Scatter)> {
        self.kept.as_chunks().0.iter().map(|&[sample, error, own, offset, deviation]| {
            (LeftOut { sample: sample as usize, error, deviation: own }, Scatter { offset, deviation })
        })
    }

    /// Half the distance between the bounds, where the model's deviation is this.
    pub fn half_width(&self, deviation: f64) -> f64 {
        self.factor.filter(|_| deviation.is_finite()).map_or(f64::INFINITY, |factor| factor * deviation + self.slack)
    }

    /// The scatter at some points, given the fit and the model's own deviation there.
    pub fn scatters(&self, sites: &Sites, centres: &[f64], deviations: &[f64]) -> Vec<Scatter> {
        let mut scatters = match &self.uneven {
            Some(uneven) => uneven.scatters(&uneven.logarithms(sites, centres), deviations),
            None => deviations.iter().map(|&deviation| Scatter { offset: 0.0, deviation }).collect(),
        };
        for (scatter, doubt) in scatters.iter_mut().zip(self.doubt.iter().flat_map(|doubt| doubt.values(sites))) {
            scatter.deviation = scatter.deviation.hypot(doubt);
        }
        scatters
    }

    /// Whether one that was read from a file can be used on sites of this dimension.
    pub fn is_sound(&self, dimension: usize) -> bool {
        self.uneven.iter().all(|uneven| uneven.is_sound(dimension))
            && self.doubt.iter().all(|doubt| doubt.is_sound(dimension))
    }

    /// The bounds, in the target's own units, of a measurement or of the function where the fit is this.
    pub fn ends(&self, centre: f64, Scatter { offset, deviation }: Scatter, is_measured: bool) -> Enclosure {
        let (link, middle) = (self.link, if is_measured { centre + offset } else { centre });
        let Enclosure { low, high } = Enclosure::exact(middle).widen(self.half_width(deviation));
        let [low, high] = [low, high].map(|end| if is_measured { link.transform.undo(end) } else { link.mean(end) });
        Enclosure { low, high }.hull(Enclosure::exact(link.mean(centre)))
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
        assert_eq!(calibrate(40).left_out().map(|(row, _)| (row.sample, row.error)).last(), Some((40, -80.0)));
        assert!(calibrate(19).is_enough && !calibrate(18).is_enough);
        assert_eq!((calibrate(18).factor, calibrate(0).half_width(0.0)), (Some(18.0), f64::INFINITY));
    }
}
