//! Interval arithmetic with outward rounding, and sums and lengths with bounds on their rounding errors.

use std::ops::{Add, Mul, Neg, Sub};

use super::simd::{LANES, add_lanes, vectorised};
use super::statistics::extent;

/// The unit roundoff ε = 2⁻⁵³.
pub const UNIT: f64 = f64::EPSILON / 2.0;

/// An upper bound on a quantity that is not negative, given its value computed with at most `roundings` roundings
/// in any one term of a sum of products that are not negative. It allows for underflow in each of them.
#[inline]
pub fn above(computed: f64, roundings: usize) -> f64 {
    // Twice the roundings also cover the two here.
    let count = roundings as f64 + 2.0;
    let padded = computed * (1.0 + 2.0 * UNIT * count) + count * f64::MIN_POSITIVE;
    if padded.is_nan() { f64::INFINITY } else { padded }
}

/// A closed interval that holds a real number. Each operation rounds outward; one with no meaning gives the whole line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Enclosure {
    pub low: f64,
    pub high: f64,
}

impl Enclosure {
    pub const WHOLE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    #[inline]
    pub fn exact(value: f64) -> Self {
        Self { low: value, high: value }
    }

    /// From ends that were each rounded to nearest once.
    #[inline]
    fn rounded(low: f64, high: f64) -> Self {
        if low <= high { Self { low: low.next_down(), high: high.next_up() } } else { Self::WHOLE }
    }

    /// Every number within `margin` of one in `self`.
    #[inline]
    pub fn widen(self, margin: f64) -> Self {
        if margin == 0.0 {
            self
        } else if margin < f64::INFINITY {
            Self::rounded(self.low - margin, self.high + margin)
        } else {
            Self::WHOLE
        }
    }

    /// The numbers in both. If there are none, the ends cross.
    #[inline]
    pub fn intersect(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// The numbers in all of these.
    #[inline]
    pub fn common(ranges: &[Self]) -> Self {
        ranges.iter().copied().fold(Self::WHOLE, Self::intersect)
    }

    /// The least interval that holds both.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// With each infinite end replaced by the other's, as far as that does not cross its own finite end.
    #[inline]
    pub fn closed_by(self, other: Self) -> Self {
        Self {
            low: if self.low.is_finite() { self.low } else { other.low.min(self.high) },
            high: if self.high.is_finite() { self.high } else { other.high.max(self.low) },
        }
    }

    /// The largest magnitude of its numbers.
    #[inline]
    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// A centre, and a margin about it that reaches both ends.
    #[inline]
    pub fn centre_and_margin(self) -> (f64, f64) {
        let centre = self.low.midpoint(self.high);
        (centre, if self.low == self.high { 0.0 } else { (self - Self::exact(centre)).magnitude() })
    }
}

impl Add for Enclosure {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self::rounded(self.low + other.low, self.high + other.high)
    }
}

impl Neg for Enclosure {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

impl Sub for Enclosure {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self::rounded(self.low - other.high, self.high - other.low)
    }
}

impl Mul for Enclosure {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let ends = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high];
        if ends.iter().any(|end| end.is_nan()) {
            return Self::WHOLE;
        }
        let [low, high] = extent(ends);
        Self::rounded(low, high)
    }
}

/// Adds a·b to a sum, and what rounding takes from both to `lost`.
#[inline(always)]
fn add_product(a: f64, b: f64, sum: &mut f64, lost: &mut f64) {
    let product = a * b;
    let next = *sum + product;
    let taken = next - *sum;
    *lost += a.mul_add(b, -product) + ((*sum - (next - taken)) + (product - taken));
    *sum = next;
}

/// One term more of as many sums as [`dot`] would take: each is its entry of `sums` plus that of `losts`.
pub fn add_products(sums: &mut [f64], losts: &mut [f64], factor: f64, entries: &[f64]) {
    vectorised!(for ((sum, lost), &entry) in sums.iter_mut().zip(losts.iter_mut()).zip(entries) {
        add_product(factor, entry, sum, lost);
    });
}

/// Encloses Σ aᵢ·bᵢ to about twice the working precision, so that a large offset in `b` costs next to nothing.
///
/// This is Dot2 of Ogita, Rump and Oishi (2005), whose error is at most ε·|sum| + γₙ²·Σ|aᵢbᵢ|, with γₙ ≈ nε.
pub fn dot(a: &[f64], b: &[f64]) -> Enclosure {
    #[inline(always)]
    fn step(a: f64, b: f64, sum: &mut f64, lost: &mut f64, size: &mut f64) {
        add_product(a, b, sum, lost);
        *size += (a * b).abs();
    }
    let (total, size) = vectorised!({
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
        let (mut sums, mut losts, mut sizes) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
        for (a, b) in a.iter().zip(b) {
            for lane in 0..LANES {
                step(a[lane], b[lane], &mut sums[lane], &mut losts[lane], &mut sizes[lane]);
            }
        }
        let (mut sum, mut lost, mut size) = (0.0, add_lanes(losts), add_lanes(sizes));
        for part in sums {
            step(part, 1.0, &mut sum, &mut lost, &mut size);
        }
        for (&a, &b) in a_rest.iter().zip(b_rest) {
            step(a, b, &mut sum, &mut lost, &mut size);
        }
        (sum + lost, size)
    });
    let terms = a.len() + 2 * LANES;
    let gamma = 2.0 * UNIT * terms as f64;
    Enclosure::exact(total).widen(above(UNIT * total.abs() + gamma * gamma * size, terms))
}

/// An upper bound on Σ|aᵢ|.
#[inline]
pub fn sum_of_sizes(a: &[f64]) -> f64 {
    above(a.iter().map(|a| a.abs()).sum(), a.len())
}

/// An upper bound on the Euclidean length of numbers that were each rounded at most once.
pub fn length(values: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    // Dividing by the largest keeps the squares from overflowing or vanishing.
    let unit = values.clone().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    let count = values.len();
    above(unit * above(values.map(|value| (value / unit).powi(2)).sum(), count + 5).sqrt(), count + 2)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::random;

    /// Whole numbers below 2⁵³ are exact as floats, and their products sum exactly in 128 bits.
    #[test]
    fn a_dot_product_that_cancels_is_enclosed_tightly() {
        let mut rng = random::stream(1, "dot");
        for count in [1, 15, 16, 17, 100, 1000] {
            let mut draw = |most: i64| Vec::from_iter((0..count).map(|_| rng.random_range(-most..most)));
            let (a, b, nudge) = (draw(1 << 40), draw(1 << 40), draw(3));
            let left = [a.clone(), a].concat();
            let right = [b.clone(), b.iter().zip(nudge).map(|(b, nudge)| nudge - b).collect()].concat();
            let exact: i128 = left.iter().zip(&right).map(|(&a, &b)| i128::from(a) * i128::from(b)).sum();
            let floats = |values: &[i64]| Vec::from_iter(values.iter().map(|&value| value as f64));
            let Enclosure { low, high } = dot(&floats(&left), &floats(&right));
            assert!(low <= exact as f64 && exact as f64 <= high && high - low < 1e3, "{low} {exact} {high}");
        }
    }

    #[test]
    fn what_has_no_meaning_bounds_nothing() {
        assert_eq!(dot(&[f64::NAN], &[1.0]), Enclosure::WHOLE);
        assert_eq!(dot(&[1e300], &[1e300]), Enclosure::WHOLE);
        assert_eq!(Enclosure::WHOLE * Enclosure::exact(0.0), Enclosure::WHOLE);
        assert_eq!(length([f64::NAN, 1.0].into_iter()), f64::INFINITY);
    }

    #[test]
    fn lengths_survive_extreme_units() {
        for unit in [1e-200, 1.0, 1e200] {
            let ratio = length([3.0 * unit, -4.0 * unit].into_iter()) / (5.0 * unit);
            assert!((1.0..1.0 + 1e-14).contains(&ratio));
        }
    }
}
