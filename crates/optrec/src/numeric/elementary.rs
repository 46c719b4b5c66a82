//! `exp` and `ln` with no branch or table, so that loops over them vectorise. Proofs rely on their stated errors.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// ln 2 in two parts. The first ends in 21 zero bits, so its product with an exponent is exact.
const LN_2: [f64; 2] = [6.931_471_803_691_238e-1, 1.908_214_929_270_587_7e-10];
/// Adding 1.5·2⁵² rounds to an integer and leaves it in the low bits.
const SHIFT: f64 = 6_755_399_441_055_744.0;

/// eˣ for −700 ≤ x ≤ 700, with a relative error under 6ε, where ε = 2⁻⁵³.
///
/// With x = n·ln 2 + r and |r| < 0.35, the Taylor series of degree 13 leaves out less than 0.1ε. Horner's rule with
/// fused steps and rounded coefficients errs by at most ε·Σ(k + 2)|r|ᵏ/k! < 3.4ε, which is 4.8ε of eʳ ≥ 0.7.
/// Rounding r adds 0.35ε.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    const SERIES: [f64; 14] = {
        let (mut series, mut factorial, mut k) = ([1.0; 14], 1.0, 1);
        while k < 14 {
            factorial *= k as f64;
            series[k] = 1.0 / factorial;
            k += 1;
        }
        series
    };
    let shifted = x.mul_add(LOG2_E, SHIFT);
    let n = shifted - SHIFT;
    let r = n.mul_add(-LN_2[1], n.mul_add(-LN_2[0], x));
    f64::from_bits(horner(&SERIES, r).to_bits().wrapping_add(shifted.to_bits() << 52))
}

/// ln x for normal x > 0, with an error under 3ε·(1 + |ln x|).
///
/// With x = 2ⁿ·m and s = (m − 1)/(m + 1), so that |s| < 0.172, ln m = 2·(s + s³/3 + …); eleven terms leave out less
/// than 0.1ε. That sum is at most 0.35 and has a relative error under 5ε; two more roundings add n·ln 2.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const SERIES: [f64; 11] = {
        let (mut series, mut k) = ([0.0; 11], 0);
        while k < 11 {
            series[k] = 2.0 / (2 * k + 1) as f64;
            k += 1;
        }
        series
    };
    const ONE: u64 = 1f64.to_bits();
    let exponent = x.to_bits().wrapping_add(ONE - FRAC_1_SQRT_2.to_bits()) >> 52;
    let m = f64::from_bits(x.to_bits().wrapping_sub(exponent << 52).wrapping_add(ONE));
    let n = f64::from_bits(SHIFT.to_bits() | exponent) - (SHIFT + 1023.0);
    let s = (m - 1.0) / (m + 1.0);
    n.mul_add(LN_2[0], s.mul_add(horner(&SERIES, s * s), n * LN_2[1]))
}

/// x^power for normal x > 0, kept between e⁻⁷⁰⁰ and e⁷⁰⁰. For solvers, not proofs.
#[inline(always)]
pub fn power(x: f64, power: f64) -> f64 {
    let logarithm = power * ln(x);
    let logarithm = if logarithm < 700.0 { logarithm } else { 700.0 };
    exp(if logarithm > -700.0 { logarithm } else { -700.0 })
}

#[inline(always)]
fn horner<const N: usize>(series: &[f64; N], x: f64) -> f64 {
    let mut sum = series[N - 1];
    for k in (0..N - 1).rev() {
        sum = sum.mul_add(x, series[k]);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::rounding::UNIT;

    /// libm errs by under 2ε, which the margins here leave room for.
    #[test]
    fn errors_are_within_those_stated() {
        for step in -200_000..=200_000 {
            for x in [f64::from(step) * 0.003_499_9, f64::from(step) * 1.01e-5] {
                let y = libm::exp(x);
                assert!((exp(x) - y).abs() <= 4.0 * UNIT * y, "exp({x})");
                assert!((ln(y) - libm::log(y)).abs() <= UNIT * (1.0 + 2.0 * x.abs()), "ln({y})");
            }
        }
        assert_eq!((exp(0.0), ln(1.0)), (1.0, 0.0));
    }
}
