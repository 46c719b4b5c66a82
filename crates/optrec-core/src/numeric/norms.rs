//! ℓ_p norms for 1 ≤ p ≤ ∞.

use super::rounding::above;
use super::simd::largest;

/// The p′ with 1/p + 1/p′ = 1.
#[inline]
pub fn conjugate(p: f64) -> f64 {
    if p == f64::INFINITY { 1.0 } else { p / (p - 1.0) }
}

/// The ℓ_p norm, to rounding whatever the size of the numbers.
pub fn norm(values: impl Iterator<Item = f64> + Clone, p: f64) -> f64 {
    let largest = values.clone().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0);
    if p == f64::INFINITY || largest == 0.0 || !largest.is_finite() {
        return largest;
    }
    let shares = values.filter(|&value| value != 0.0).map(|value| value.abs() / largest);
    largest
        * match p {
            1.0 => shares.sum(),
            2.0 => shares.map(|share| share * share).sum::<f64>().sqrt(),
            _ => shares.map(|share| share.powf(p)).sum::<f64>().powf(p.recip()),
        }
}

/// An upper bound on [`norm`]. The padding also covers a p that was itself rounded, and a `powf` that errs by a few
/// units.
pub fn norm_above(values: impl Iterator<Item = f64> + Clone, p: f64) -> f64 {
    above(norm(values.clone(), p), values.count() + 128)
}

/// To rounding whatever the size of the numbers; 0 if there are none.
pub fn root_mean_square(values: &[f64]) -> f64 {
    match largest(values) {
        unit @ (0.0 | f64::INFINITY) => unit,
        unit => unit * (values.iter().map(|x| (x / unit).powi(2)).sum::<f64>() / values.len() as f64).sqrt(),
    }
}

/// The standard deviation, with the count as its divisor.
pub fn spread(values: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    let (first, count) = (values.clone().next().unwrap_or(0.0), values.len().max(1) as f64);
    let mean = values.clone().map(|value| value - first).sum::<f64>() / count;
    norm(values.map(|value| value - first - mean), 2.0) / count.sqrt()
}

/// The squared distance between two sites, after each axis is multiplied by its rate.
#[inline]
pub fn square_distance(a: &[f64], b: &[f64], rates: &[f64]) -> f64 {
    a.iter().zip(b).zip(rates).map(|((a, b), rate)| ((a - b) * rate).powi(2)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn norms_of_a_pair() {
        for (p, expected) in [(1.0, 7.0), (2.0, 5.0), (3.0, 91f64.cbrt()), (f64::INFINITY, 4.0)] {
            let ratio = norm_above([3e200, 0.0, -4e200].into_iter(), p) / (1e200 * expected);
            assert!((1.0..1.0 + 1e-12).contains(&ratio), "p = {p}");
        }
        assert_eq!([1.0, 1.5, f64::INFINITY].map(conjugate), [f64::INFINITY, 3.0, 1.0]);
        assert_eq!(norm_above([1.0, f64::NAN].into_iter(), 2.0), f64::INFINITY);
    }
}
