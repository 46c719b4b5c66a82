//! Quantiles of the normal distribution and its relatives.

use std::f64::consts::{PI, SQRT_2};

use statrs::distribution::{ChiSquared, ContinuousCDF, Normal, StudentsT};

use super::rounding::above;

/// The least c with P(|bias + spread·Z| ≤ c) ≥ `level`, for a standard normal Z and 1/2 ≤ level < 1, rounded up.
pub fn folded_normal(bias: f64, spread: f64, level: f64) -> f64 {
    if spread == 0.0 {
        return bias;
    }
    let far = 2.0 * bias / spread;
    let tail = |x: f64| (libm::erfc(x / SQRT_2) + libm::erfc((x + far) / SQRT_2)) / 2.0;
    let density = |x: f64| ((-x * x / 2.0).exp() + (-(x + far).powi(2) / 2.0).exp()) / (2.0 * PI).sqrt();
    // The tail is convex, so Newton's steps rise to the root. They aim a little past it, by far more than erfc errs.
    let allowed = (1.0 - level) * (1.0 - 1e-12);
    let mut x = Normal::standard().inverse_cdf(level).max(0.0);
    for _ in 0..50 {
        let excess = tail(x) - allowed;
        if excess <= 0.5e-12 * allowed {
            return above(bias + spread * x, 2);
        }
        x += excess / density(x);
    }
    f64::INFINITY
}

/// The derivative of [`folded_normal`] in the spread, over that in the bias.
pub fn noise_price(bias: f64, spread: f64, level: f64) -> f64 {
    let (shift, quantile) = (bias / spread, folded_normal(bias, spread, level) / spread);
    let by_bias = (shift * quantile).tanh();
    ((quantile - shift * by_bias) / by_bias).clamp(1e-3, 1e4)
}

/// The c with P(|Z| ≤ c) = `level`: 1.96 for 0.95.
pub fn two_sided_normal(level: f64) -> f64 {
    folded_normal(0.0, 1.0, level)
}

/// The mean and the variance of a standard normal that is truncated to a range.
pub fn cut_normal([low, high]: [f64; 2]) -> (f64, f64) {
    if low + high > 0.0 {
        let (mean, variance) = cut_normal([-high, -low]);
        return (-mean, variance);
    }
    // In a narrow range the law is uniform. Far in the tail it is exponential, and its probabilities would underflow.
    if (high - low) * (-high).max(1.0) < 0.05 {
        return (low.midpoint(high), (high - low).powi(2) / 12.0);
    }
    if high < -30.0 {
        return ((high + high.recip()).max(low.midpoint(high)), high.powi(-2).min((high - low).powi(2) / 12.0));
    }
    let [low, high] = [low.max(-40.0), high.min(40.0)];
    let mass = (libm::erfc(-high / SQRT_2) - libm::erfc(-low / SQRT_2)) / 2.0;
    let [first, last] = [low, high].map(|end| (-end * end / 2.0).exp() / (2.0 * PI).sqrt() / mass);
    (first - last, 1.0 + low * first - high * last - (first - last).powi(2))
}

/// The c with P(|T| ≤ c) = `level` for Student's t. Infinite with no degree of freedom.
pub fn two_sided_student(level: f64, freedom: usize) -> f64 {
    StudentsT::new(0.0, 1.0, freedom as f64).map_or(f64::INFINITY, |t| t.inverse_cdf((1.0 + level) / 2.0))
}

/// The `level` quantile of the sum of `count` squared standard normals.
pub fn chi_squared(level: f64, count: usize) -> f64 {
    ChiSquared::new(count as f64).map_or(0.0, |law| law.inverse_cdf(level))
}

/// The sample quantile at `share`, by the nearest rank.
pub fn nearest_rank(numbers: &[f64], share: f64) -> f64 {
    let place = (share * (numbers.len() - 1) as f64).round() as usize;
    *numbers.to_vec().select_nth_unstable_by(place, f64::total_cmp).1
}

/// The chance that a standard normal lies below a number.
pub fn normal_below(x: f64) -> f64 {
    libm::erfc(-x / SQRT_2) / 2.0
}

/// The quantile at `share` of some sorted numbers, between the two nearest.
pub fn interpolated(sorted: &[f64], share: f64) -> f64 {
    let place = (share * (sorted.len() + 1) as f64 - 1.0).clamp(0.0, (sorted.len() - 1) as f64);
    let (low, high) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    if low == high { low } else { low + place.fract() * (high - low) }
}
#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are SciPy's.
    #[test]
    fn quantiles_match_scipy() {
        for (ours, scipy) in [
            (two_sided_normal(0.95), 1.959_963_984_540_054),
            (folded_normal(2.0, 2.0, 0.95), 2.0 * 2.646_145_548_215_311),
            (folded_normal(50.0, 1.0, 0.95), 51.644_853_626_951_47),
            (two_sided_student(0.95, 7), 2.364_624_251_592_784),
            (cut_normal([1.0, 3.0]).0, 1.510_049_513_244),
            (cut_normal([1.0, 3.0]).1, 0.173_452_904_924),
            (chi_squared(0.95, 40), 55.758_479_278_887_02),
        ] {
            assert!((ours / scipy - 1.0).abs() < 1e-9, "{ours} is not {scipy}");
        }
        assert!(two_sided_normal(0.95) >= 1.959_963_984_540_054);
    }
}
