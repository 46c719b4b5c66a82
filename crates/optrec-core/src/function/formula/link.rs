//! The way back from the scale that a target was fitted on.

use optrec_dense::{Cholesky, Matrix};

use crate::data::Sites;
use crate::function::Function;
use crate::numeric::simd::dot;
use crate::numeric::statistics::extent;
use crate::spec::Transform;

/// The scatter is taken to vary with the fit if that explains this many rows' worth of its variance.
const SIGNIFICANT: f64 = 9.0;

/// Undoes a transform so that the result is the mean of the target, and not its median.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Link {
    pub transform: Transform,
    /// What the scatter adds to the mean: to its logarithm, or under a square root to the mean itself. They are the control
    /// points of a parabola over `span`, the range of the fit, since dry places scatter less than wet ones on any scale.
    pub lifts: [f64; 3],
    pub span: [f64; 2],
}

fn bernstein(t: f64) -> [f64; 3] {
    [(1.0 - t) * (1.0 - t), 2.0 * t * (1.0 - t), t * t]
}

impl Link {
    /// From pairs of the fit at a row that was left out and its error, on the transform's scale. The mean lift of the
    /// logarithm is Duan's smearing estimate.
    pub fn new(transform: Transform, rows: &[[f64; 2]]) -> Self {
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            rows.iter().map(|&[centre, error]| of(centre, error)).sum::<f64>() / rows.len() as f64
        };
        let (bias, variance) = (mean(&|_, error| error), mean(&|_, error| error * error));
        // Under a logarithm, one wild error must not scale the whole fit.
        let cut =
            |error: f64| if transform == Transform::Log { (error - bias).min(3.0 * variance.sqrt()) } else { error };
        let square = |centre: f64, error: f64| {
            (cut(error) + if transform == Transform::Sqrt { centre.min(0.0) } else { 0.0 }).powi(2)
        };
        let usual = mean(&square);
        let lift = if transform == Transform::Log { mean(&|_, error| cut(error).exp()).ln() } else { usual };
        if !(transform != Transform::None && lift > 0.0 && usual > 0.0) {
            return Self { transform, ..Self::default() };
        }
        let span = extent(rows.iter().map(|row| row[0]));
        let even = Self { transform, lifts: [lift; 3], span };
        let (terms, share) =
            (|centre: f64| bernstein(even.place(centre)), |centre, error| square(centre, error) / usual);
        let sides = [0, 1, 2].map(|i| mean(&|centre, error| terms(centre)[i] * share(centre, error)));
        let mut shares = Matrix::from_column(&sides);
        let Some(factor) = Cholesky::new(Matrix::from_fn(3, 3, |i, j| {
            mean(&|centre, _| terms(centre)[i] * terms(centre)[j]) + 1e-12 * f64::from(i == j)
        })) else {
            return even;
        };
        factor.solve(&mut shares);
        let (explained, all) =
            (dot(shares.column(0), &sides) - 1.0, mean(&|centre, error| (share(centre, error) - 1.0).powi(2)));
        let lifts = [0, 1, 2].map(|i| lift * shares[(i, 0)].max(0.0));
        if explained * rows.len() as f64 > SIGNIFICANT * all { Self { lifts, ..even } } else { even }
    }

    fn place(self, centre: f64) -> f64 {
        let [low, high] = self.span;
        if high > low { ((centre - low) / (high - low)).clamp(0.0, 1.0) } else { 0.0 }
    }

    /// The mean of the target where the fit is this.
    pub fn mean(self, centre: f64) -> f64 {
        let lift = || bernstein(self.place(centre)).iter().zip(self.lifts).map(|(term, lift)| term * lift).sum::<f64>();
        match self.transform {
            Transform::None => centre,
            Transform::Sqrt => self.transform.undo(centre) + lift(),
            Transform::Log => (centre + lift()).exp(),
        }
    }

    /// The slope of [`Link::mean`].
    pub fn slope(self, centre: f64) -> f64 {
        let ([a, b, c], t) = (self.lifts, self.place(centre));
        let rise = if 0.0 < t && t < 1.0 {
            2.0 * ((b - a) * (1.0 - t) + (c - b) * t) / (self.span[1] - self.span[0])
        } else {
            0.0
        };
        if self.transform == Transform::Log {
            self.mean(centre) * (1.0 + rise)
        } else {
            self.transform.slope(centre) + rise
        }
    }
}

/// The weight that the largest values give to a direct fit.
pub const DIRECT_SHARE: f64 = 0.6;

/// The mean of a target, from a fit to its transform.
///
/// That fit is the better one for small values, in proportion, but it need not be for large ones, which make up most of the
/// error. So a value m is drawn towards that of a direct fit, if there is one, by a share of m/(m + pivot).
#[derive(Debug, Clone, PartialEq)]
pub struct Linked {
    pub inner: Function,
    pub link: Link,
    pub direct: Option<Function>,
    pub pivot: f64,
}

impl Linked {
    fn share(&self, mean: f64) -> f64 {
        DIRECT_SHARE / (1.0 + self.pivot / mean)
    }

    /// Its values, given those of the inner fit.
    pub fn values(&self, sites: &Sites, centres: &[f64]) -> Vec<f64> {
        let means = centres.iter().map(|&centre| self.link.mean(centre));
        let Some(direct) = &self.direct else { return means.collect() };
        means
            .zip(direct.values(sites))
            .map(|(mean, own)| (1.0 - self.share(mean)) * mean + self.share(mean) * own)
            .collect()
    }

    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        let (centres, mut slopes) = (self.inner.values(sites), self.inner.gradients(sites));
        let direct = self.direct.as_ref().map(|direct| (direct.values(sites), direct.gradients(sites)));
        for (k, slope) in slopes.iter_mut().enumerate() {
            let site = k / sites.dimension();
            *slope *= self.link.slope(centres[site]);
            if let Some((values, own)) = &direct {
                let mean = self.link.mean(centres[site]);
                let (share, total) = (self.share(mean), mean + self.pivot);
                *slope = *slope * (1.0 - share + DIRECT_SHARE * self.pivot / total * (values[site] - mean) / total)
                    + share * own[k];
            }
        }
        slopes
    }
}
