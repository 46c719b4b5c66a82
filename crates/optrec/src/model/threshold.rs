//! Where the function lies above a limit, where below, and where the bounds leave it open.
//!
//! A verdict promises what the bounds do. A chance is an estimate from the rows left out: their errors, each as a share
//! of the way to its bound, are taken for the law of a new one, with either sign alike.

use optrec_core::spec::{Class, Noise};
use optrec_core::syntax::keywords;

use super::left_out::reach;
use super::{Basis, Interval, Model, Predictions};

/// What two bounds say of a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Even the upper bound is below it.
    Below = -1,
    /// It lies between the bounds, or on one.
    Undecided = 0,
    /// Even the lower bound is above it.
    Above = 1,
}
keywords!(Verdict, "a verdict", { Below => "below", Undecided => "undecided", Above => "above" });

impl Verdict {
    /// The verdict of these bounds; none for a gap.
    pub fn of(lower: f64, upper: f64, threshold: f64) -> Option<Self> {
        match () {
            () if lower > threshold => Some(Self::Above),
            () if upper < threshold => Some(Self::Below),
            () => (lower <= upper).then_some(Self::Undecided),
        }
    }

    /// The verdict that a number of [`Predictions::verdicts`] stands for.
    #[doc(hidden)]
    pub fn from_code(code: f64) -> Option<Self> {
        Self::of(code, code, 0.0)
    }
}

impl Predictions {
    /// The verdict at each site as a number: 1 above, −1 below, 0 undecided, and NaN for a gap.
    pub fn verdicts(&self, threshold: f64) -> Vec<f64> {
        let code = |(&lower, &upper)| Verdict::of(lower, upper, threshold).map_or(f64::NAN, |v| f64::from(v as i8));
        self.lower.iter().zip(&self.upper).map(code).collect()
    }
}

impl Model {
    /// Whether it has a class with a norm, and bounded noise, as [`Model::holds_to`] needs.
    pub fn has_holds_to(&self) -> bool {
        let settings = self.settings();
        (settings.class != Class::Auto || settings.radius.is_some())
            && self.fitted().class.has_proof(self.samples().sites().dimension())
            && matches!(settings.noise, Noise::None | Noise::Max(_) | Noise::Rms(_))
            && (settings.is_proved()
                || self
                    .fitted()
                    .bounds
                    .calibrated()
                    .is_some_and(|own| own.outliers.is_empty() || settings.outliers.is_none())
                    && !settings.class.has_table())
    }

    /// Whether bounds of this kind are calibrated, and so give chances.
    #[doc(hidden)]
    pub fn has_chances(&self, interval: Option<Interval>) -> bool {
        self.basis(interval.unwrap_or(self.default_interval())) == Basis::Calibrated
    }

    /// For this model's predictions, the chance at each site that what they bound exceeds the threshold. There are none
    /// unless they are calibrated, and those of counts come from [`Model::chances_at`].
    pub fn chances_above(&self, predicted: &Predictions, threshold: f64) -> Option<Vec<f64>> {
        (predicted.basis == Basis::Calibrated && self.counts().is_none()).then(|| {
            let tail = Tail::new(self.left_out().iter().map(|trial| trial.reach().abs()), self.settings().level);
            let chance = |site: usize| {
                let ends = [predicted.value[site], predicted.lower[site], predicted.upper[site]];
                match reach(threshold, ends) {
                    _ if ends[2] == threshold && ends[1] == threshold => 0.0,
                    far if far >= 0.0 => tail.beyond(far) / 2.0,
                    far => 1.0 - tail.beyond(-far) / 2.0,
                }
            };
            (0..predicted.value.len()).map(chance).collect()
        })
    }
}

/// The share of errors beyond each size: a broken line through the sizes that were seen, then an exponential fall.
/// It passes through 1 − level at the bounds, so that a chance never contradicts a verdict.
struct Tail {
    /// Rising sizes, with the share beyond each.
    corners: Vec<(f64, f64)>,
    /// The mean excess of the largest sizes.
    decay: f64,
}

impl Tail {
    fn new(sizes: impl Iterator<Item = f64>, level: f64) -> Self {
        let mut sizes = Vec::from_iter(sizes.filter(|size| size.is_finite()));
        sizes.sort_by(f64::total_cmp);
        let count = sizes.len();
        let share = |rank: usize| 1.0 - rank as f64 / (count + 1) as f64;
        // Bounds that were widened beyond the rows' own quantile widen the whole law with them.
        let rank = ((level * (count + 1) as f64).ceil() as usize).min(count);
        let unit = sizes[..rank].last().copied().filter(|&unit| unit > 0.0).unwrap_or(1.0);
        sizes.iter_mut().for_each(|size| *size /= unit);
        let seen = sizes.iter().enumerate().map(|(index, &size)| (size, share(index + 1)));
        let seen = seen.filter(|&(size, beyond)| size > 0.0 && (size - 1.0) * (beyond - (1.0 - level)) < 0.0);
        let mut corners = Vec::from_iter(seen.chain([(0.0, 1.0), (1.0, 1.0 - level)]));
        corners.sort_by(|a, b| a.0.total_cmp(&b.0));
        let top = &sizes[count.saturating_sub((count / 20).max(8))..];
        let decay = top.iter().map(|size| size - top[0]).sum::<f64>() / top.len().max(1) as f64;
        Self { corners, decay: decay.max(0.1) }
    }

    fn beyond(&self, size: f64) -> f64 {
        let next = self.corners.partition_point(|corner| corner.0 <= size).max(1);
        let (start, share) = self.corners[next - 1];
        match self.corners.get(next) {
            Some(&(end, less)) => share + (less - share) * (size - start) / (end - start),
            None => share * ((start - size) / self.decay).exp(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_on_a_bound_is_undecided() {
        let verdicts = [0.5, 1.0, 2.0, 2.5].map(|threshold| Verdict::of(1.0, 2.0, threshold).unwrap());
        assert_eq!(verdicts, [Verdict::Above, Verdict::Undecided, Verdict::Undecided, Verdict::Below]);
        assert_eq!(Verdict::of(f64::NAN, f64::NAN, 0.0), None);
    }

    /// Sizes with the law e^(−3·size) have their 95% point near 1.
    #[test]
    fn the_tail_follows_the_sizes_and_meets_the_level() {
        let tail = Tail::new((1..2000).map(|k| -(f64::from(k) / 2000.0).ln() / 3.0), 0.95);
        for size in [0.0, 0.2, 0.9, 1.5, 3.0] {
            assert!((tail.beyond(size) / (-3.0 * size).exp() - 1.0).abs() < 0.1, "{size}");
        }
        for tail in [tail, Tail::new([0.0; 30].into_iter(), 0.95), Tail::new([].into_iter(), 0.95)] {
            assert!((tail.beyond(1.0) - 0.05).abs() < 1e-12 && tail.beyond(f64::INFINITY) == 0.0);
            assert!(tail.beyond(f64::NAN).is_nan());
        }
    }
}
