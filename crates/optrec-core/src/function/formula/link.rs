//! The way back from the scale that a target was fitted on.

use optrec_dense::{Cholesky, Matrix};

use crate::data::{Domain, Sites};
use crate::function::Function;
use crate::numeric::simd::dot;
use crate::numeric::statistics::extent;
use crate::spec::{Transform, ValueRange};

/// The scatter is taken to vary with the fit if that explains this many rows' worth of its variance.
const SIGNIFICANT: f64 = 9.0;

/// Undoes a transform so that the result is the mean of the target, and not its median.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Link {
    pub transform: Transform,
    /// What the scatter adds to the mean: to its logarithm or logit, or under a square root to the mean itself. They are the control
    /// points of a parabola over `span`, the range of the fit, since dry places scatter less than wet ones on any scale.
    pub lifts: [f64; 3],
    pub span: [f64; 2],
    /// The range that the target was found never to leave.
    pub range: Option<ValueRange>,
}

fn bernstein(t: f64) -> [f64; 3] {
    [(1.0 - t) * (1.0 - t), 2.0 * t * (1.0 - t), t * t]
}

/// How far some large errors count in a mean: not at all if they are as few as five of one size and sign, and in full from
/// twelve. Their number is taken as (Σx)²/Σx², the square of the t statistic of their mean over many rows.
pub fn frequency_weight(errors: impl Iterator<Item = f64>) -> f64 {
    let (sum, square) = errors.fold((0.0, f64::MIN_POSITIVE), |(sum, square), x| (sum + x, square + x * x));
    let weight = (sum * sum / square - 5.0) / 7.0;
    if weight > 0.0 { weight.min(1.0) } else { 0.0 }
}

impl Link {
    /// From pairs of the fit at a row that was left out and its error, on the transform's scale. The mean lift of the
    /// logarithm is Duan's smearing estimate.
    pub fn new(transform: Transform, rows: &[[f64; 2]]) -> Self {
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            rows.iter().map(|&[centre, error]| of(centre, error)).sum::<f64>() / rows.len() as f64
        };
        let (bias, variance) = (mean(&|_, error| error), mean(&|_, error| error * error));
        // Under a logarithm, a few wild errors must not scale the whole fit, but frequent ones belong in its mean.
        let most = 3.0 * variance.sqrt();
        let wild = rows.iter().map(|[_, error]| (error - bias).exp() - most.exp()).filter(|&excess| excess > 0.0);
        let counted = if transform == Transform::Log { frequency_weight(wild) } else { 1.0 };
        let cut = |error: f64| match transform {
            Transform::Log if error - bias > most => most + counted * (error - bias - most),
            Transform::Log => error - bias,
            _ => error,
        };
        let square = |centre: f64, error: f64| {
            (cut(error) + if transform == Transform::Sqrt { centre.min(0.0) } else { 0.0 }).powi(2)
        };
        let usual = mean(&square);
        let lift = if transform == Transform::Log { mean(&|_, error| cut(error).exp()).ln() } else { usual };
        if !(transform != Transform::None && lift > 0.0 && usual > 0.0) {
            return Self { transform, ..Self::default() };
        }
        let span = extent(rows.iter().map(|row| row[0]));
        let even = Self { transform, lifts: [lift; 3], span, range: None };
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

    pub fn is_identity(self) -> bool {
        self.transform == Transform::None && self.range.is_none()
    }

    /// The nearest number that the target can take.
    pub fn clamp(self, number: f64) -> f64 {
        self.range.map_or(number, |range| range.clamp(number))
    }

    /// The mean of the target where the fit is this.
    pub fn mean(self, centre: f64) -> f64 {
        self.clamp(self.free_mean(centre))
    }

    /// The function, if its latent value is this. The lift allows for the fit's own variance too, which is then no more.
    pub fn function(self, latent: f64, variance: f64) -> f64 {
        self.clamp(match self.transform {
            Transform::Sqrt => self.transform.undo(latent) + (self.lift(latent) - variance).max(0.0),
            Transform::Log => (latent + (self.lift(latent) - variance / 2.0).max(0.0)).exp(),
            _ => self.transform.undo(latent),
        })
    }

    fn lift(self, centre: f64) -> f64 {
        bernstein(self.place(centre)).iter().zip(self.lifts).map(|(term, lift)| term * lift).sum()
    }

    fn free_mean(self, centre: f64) -> f64 {
        let lift = || self.lift(centre);
        match self.transform {
            Transform::None => centre,
            Transform::Sqrt => self.transform.undo(centre) + lift(),
            Transform::Log => (centre + lift()).exp(),
            Transform::Logit => self.transform.undo(centre + lift()),
        }
    }

    /// The slope of [`Link::mean`], but for the range.
    pub fn slope(self, centre: f64) -> f64 {
        let ([a, b, c], t) = (self.lifts, self.place(centre));
        let rise = if 0.0 < t && t < 1.0 {
            2.0 * ((b - a) * (1.0 - t) + (c - b) * t) / (self.span[1] - self.span[0])
        } else {
            0.0
        };
        match self.transform {
            Transform::Log | Transform::Logit => self.transform.slope(centre + self.lift(centre)) * (1.0 + rise),
            Transform::None | Transform::Sqrt => self.transform.slope(centre) + rise,
        }
    }
}

/// The weight that the largest values of an amount give to a direct fit.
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
    /// The weight that the largest values give to the direct fit.
    pub share: f64,
    pub pivot: f64,
    pub reversion: Option<Reversion>,
}

/// Far outside the box of the data, answers return to the target's own mean and range. A transform would otherwise turn a
/// kernel's guess at its far field into numbers many times any that were seen.
#[derive(Debug, Clone, PartialEq)]
pub struct Reversion {
    pub domain: Domain,
    pub mean: f64,
    pub ends: [f64; 2],
}

impl Reversion {
    /// The distances from the box, in sides, at which bounds and values have mostly returned. Rows with a skewed input do turn
    /// up a side away, where the fit still beats the mean.
    pub const OF_BOUNDS: f64 = 1.0;
    pub const OF_VALUES: f64 = 3.0;

    /// How far a site lies outside the box along each axis, in so many sides, and the slope of that.
    fn offsets<'a>(&'a self, site: &'a [f64], reach: f64) -> impl Iterator<Item = (f64, f64)> + 'a {
        self.domain.sides().iter().zip(site).map(move |(&[low, high], &x)| {
            let rate = if high > low { (high - low).recip() / reach } else { 0.0 };
            (((x - x.clamp(low, high)) * rate).clamp(-1e10, 1e10), rate)
        })
    }

    fn square(&self, site: &[f64], reach: f64) -> f64 {
        self.offsets(site, reach).map(|(offset, _)| offset * offset).sum()
    }

    /// The most that an upper bound can be beside a value: it is no wider, in proportion, than those far away.
    pub fn ceiling(&self, value: f64) -> f64 {
        self.ends[1] * (value / self.mean).max(1.0)
    }

    /// What becomes of a number that lies `reach` half-widths above a value, so that the bounds have −1 and 1.
    pub fn of_bound(&self, site: &[f64], value: f64, near: f64, reach: f64) -> f64 {
        let share = |end: f64| reach.abs() * end + (1.0 - reach.abs()) * self.mean;
        match reach > 0.0 {
            true => {
                self.blend(site, Self::OF_BOUNDS, near.min(reach.max(1.0) * self.ceiling(value)), share(self.ends[1]))
            }
            false => self.blend(
                site,
                Self::OF_BOUNDS,
                near,
                if reach < -1.0 { self.ends[0] / -reach } else { share(self.ends[0]) },
            ),
        }
    }

    /// An answer at a site, drawn towards the one that holds far away. It keeps the share exp(−u⁴) at u reaches from the box.
    pub fn blend(&self, site: &[f64], reach: f64, near: f64, far: f64) -> f64 {
        match (-self.square(site, reach).powi(2)).exp() {
            0.0 => far,
            weight => weight * near + (1.0 - weight) * far,
        }
    }
}

impl Linked {
    fn share(&self, mean: f64) -> f64 {
        self.share / (1.0 + self.pivot / mean)
    }

    /// Its values before the range and the reversion.
    fn near_values(&self, centres: &[f64], direct: Option<&[f64]>) -> Vec<f64> {
        let value = |(site, &centre): (usize, &f64)| {
            let mean = self.link.free_mean(centre);
            direct.map_or(mean, |direct| (1.0 - self.share(mean)) * mean + self.share(mean) * direct[site])
        };
        centres.iter().enumerate().map(value).collect()
    }

    /// Its values, given those of the inner fit.
    pub fn values(&self, sites: &Sites, centres: &[f64]) -> Vec<f64> {
        let near = self.near_values(centres, self.direct.as_ref().map(|direct| direct.values(sites)).as_deref());
        let value = |(near, site)| {
            let near = self.link.clamp(near);
            self.reversion
                .as_ref()
                .map_or(near, |reversion| reversion.blend(site, Reversion::OF_VALUES, near, reversion.mean))
        };
        near.into_iter().zip(sites.iter()).map(value).collect()
    }

    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        let (centres, mut gradients) = (self.inner.values(sites), self.inner.gradients(sites));
        let (values, slopes) =
            self.direct.as_ref().map(|direct| (direct.values(sites), direct.gradients(sites))).unzip();
        let near = self.near_values(&centres, values.as_deref());
        for (row, gradient) in gradients.chunks_mut(sites.dimension()).enumerate() {
            let (mean, value) = (self.link.free_mean(centres[row]), self.link.clamp(near[row]));
            for (axis, slope) in gradient.iter_mut().enumerate() {
                *slope *= self.link.slope(centres[row]);
                if let (Some(values), Some(slopes)) = (&values, &slopes) {
                    let (share, total) = (self.share(mean), mean + self.pivot);
                    *slope = *slope * (1.0 - share + self.share * self.pivot / total * (values[row] - mean) / total)
                        + share * slopes[row * sites.dimension() + axis];
                }
                *slope = if value == near[row] { *slope } else { 0.0 };
            }
            if let (Some(reversion), site) = (&self.reversion, sites.get(row)) {
                let fall = 4.0 * reversion.square(site, Reversion::OF_VALUES) * (value - reversion.mean);
                for (slope, (offset, rate)) in gradient.iter_mut().zip(reversion.offsets(site, Reversion::OF_VALUES)) {
                    *slope = reversion.blend(site, Reversion::OF_VALUES, *slope - fall * offset * rate, 0.0);
                }
            }
        }
        gradients
    }
}

impl Function {
    /// Its way back from a latent fit, if it has one.
    pub fn linked(&self) -> Option<&Linked> {
        let Self::Built(built) = self else { return None };
        if let super::Formula::Linked(linked) = &built.formula { Some(linked) } else { None }
    }
}
