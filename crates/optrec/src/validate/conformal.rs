//! Conformal prediction with normalised scores (Papadopoulos et al., 2008; Lei et al., 2018).
//!
//! If the scores |error|/deviation of m rows left out and of one new row are exchangeable, the new one is at most the
//! ⌈level·(m + 1)⌉-th smallest with probability `level`.

use optrec_core::numeric::norms::spread;
use optrec_core::numeric::quantile::{two_sided_normal, two_sided_student};
use optrec_core::numeric::statistics::{mean, sorted};
use optrec_gp::LeftOut;

/// Measured: with fewer scores than this their quantile is erratic, and is not let fall below the Gaussian one.
pub const STEADY: usize = 1000;
/// A model keeps no more than this many of the rows left out, which take 200 kB.
const MOST_KEPT: usize = 5000;

/// How far from the fit the middle of a row's bounds lies, and the deviation that they are a multiple of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scatter {
    pub offset: f64,
    pub deviation: f64,
}

impl Scatter {
    pub fn centred(deviation: f64) -> Self {
        Self { offset: 0.0, deviation }
    }

    /// The middle of the bounds for a measurement or for the function, where the fit is `centre`.
    pub fn middle(self, centre: f64, is_measured: bool) -> f64 {
        if is_measured { centre + self.offset } else { centre }
    }
}

/// A row left out, with the scatter that its bounds have.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scored {
    pub row: LeftOut,
    pub scatter: Scatter,
}

impl From<LeftOut> for Scored {
    fn from(row: LeftOut) -> Self {
        Self { row, scatter: Scatter::centred(row.deviation) }
    }
}

/// The size of each row's error, in deviations, from the least.
pub fn scores(rows: &[Scored]) -> Vec<f64> {
    let score = |Scored { row, scatter }: &Scored| match row.error - scatter.offset {
        0.0 => 0.0,
        miss => miss.abs() / scatter.deviation,
    };
    sorted(rows.iter().map(score))
}

/// The place of the conformal quantile among so many sorted scores, which must be enough.
pub fn rank(count: usize, level: f64) -> usize {
    ((level * (count + 1) as f64 - 1e-9).ceil() as usize).min(count) - 1
}

/// That quantile. With few scores, it is no less than the one of a normal law of this size.
pub fn quantile(scores: &[f64], level: f64, size: f64) -> f64 {
    scores[rank(scores.len(), level)].max(if scores.len() < STEADY { size * two_sided_normal(level) } else { 0.0 })
}

/// The fewest rows left out that can check a level: 19 for 0.95.
pub fn rows_needed(level: f64) -> usize {
    (level / (1.0 - level) - 1e-6).ceil() as usize
}

/// The half-width of bounds, as a multiple of a deviation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Conformal {
    /// None if nothing can be said.
    pub factor: Option<f64>,
    /// Whether the rows left out were enough for the level.
    pub is_enough: bool,
    /// How far rounding keeps the fit from exact data, which every half-width is given more.
    pub margin: f64,
}

impl Conformal {
    /// With too few rows it takes Student's law with this freedom, widened to hold them all.
    pub fn new(rows: &[Scored], level: f64, freedom: usize, margin: f64) -> Self {
        let (scores, is_enough) = (scores(rows), rows.len() >= rows_needed(level));
        let factor = match is_enough {
            true => quantile(&scores, level, 1.0),
            false => two_sided_student(level, freedom).max(scores.last().copied().unwrap_or(0.0)),
        };
        Self { factor: factor.is_finite().then_some(factor), is_enough, margin }
    }

    /// The deviation whose half-width is 1, but for the margin.
    pub fn per_width(&self) -> f64 {
        self.factor.filter(|&factor| factor > 0.0).map_or(1.0, f64::recip)
    }

    pub fn half_width(&self, deviation: f64) -> f64 {
        self.factor.filter(|_| deviation.is_finite()).map_or(f64::INFINITY, |factor| factor * deviation + self.margin)
    }
}

/// What a model keeps of its cross-validation, for its summary, its reports and its chances.
#[derive(Debug, Clone, PartialEq)]
pub struct Validation {
    /// How many rows were predicted.
    pub count: usize,
    /// The root mean square error to expect, in the target's units.
    pub rmse: Option<f64>,
    /// The same between the levels, stations or lines of the data, if they have any and it is larger there.
    pub rmse_between: Option<f64>,
    /// Those rows on the latent scale, or an even share of very many.
    pub kept: Vec<Scored>,
}

/// An even share of some rows that a model can keep.
pub fn thinned(rows: &[Scored]) -> Vec<Scored> {
    let is_finite = |Scored { row, scatter }: &Scored| {
        [row.error, row.deviation, scatter.offset, scatter.deviation].iter().all(|number| number.is_finite())
    };
    rows.iter().step_by(rows.len().div_ceil(MOST_KEPT).max(1)).copied().filter(is_finite).collect()
}

impl Validation {
    pub fn new(rows: &[Scored], rmse: Option<f64>) -> Self {
        Self { count: rows.len(), rmse, rmse_between: None, kept: thinned(rows) }
    }
}

/// The place of the deviations that give some errors the best interval score, once each list is scaled to hold its share of
/// them. The first stands unless another beats it by more than chance would.
///
/// A likelihood fits the bulk of the errors. This corrects it where their tails differ from place to place.
pub fn sharpest(errors: &[f64], candidates: &[Vec<f64>], level: f64) -> usize {
    const STANDARD_ERRORS: f64 = 2.0;
    let costs = |deviations: &Vec<f64>| {
        let factor = quantile(&sorted(errors.iter().zip(deviations).map(|(error, own)| error.abs() / own)), level, 0.0);
        let cost = |(error, own): (&f64, &f64)| factor * own + (error.abs() - factor * own).max(0.0) / (1.0 - level);
        Vec::from_iter(errors.iter().zip(deviations).map(cost))
    };
    // The tail must hold enough rows for the scatter of the gains to be known.
    let Some(first) = candidates.first().filter(|_| errors.len() >= 20 * rows_needed(level)).map(costs) else {
        return 0;
    };
    let sure_gain = |(place, own): (usize, &Vec<f64>)| {
        let gains = Vec::from_iter(first.iter().zip(costs(own)).map(|(old, new)| old - new));
        (
            mean(gains.iter().copied()) - STANDARD_ERRORS * spread(gains.iter().copied()) / (gains.len() as f64).sqrt(),
            place,
        )
    };
    candidates.iter().enumerate().map(sure_gain).fold((0.0, 0), |best, own| if own.0 > best.0 { own } else { best }).1
}
#[cfg(test)]
mod tests {
    use super::*;

    fn conformal(count: usize) -> Conformal {
        let rows = (1..=count).map(|k| LeftOut { sample: k, error: -2.0 * k as f64, deviation: 2.0 }.into());
        Conformal::new(&Vec::from_iter(rows), 0.95, count, 0.0)
    }

    #[test]
    fn the_factor_is_the_conformal_rank() {
        assert_eq!([19, 39, 40, 100].map(|rows| conformal(rows).factor.unwrap()), [19.0, 38.0, 39.0, 96.0]);
        assert!(conformal(19).is_enough && !conformal(18).is_enough);
        assert_eq!((conformal(18).factor, conformal(0).half_width(0.0)), (Some(18.0), f64::INFINITY));
    }
}
