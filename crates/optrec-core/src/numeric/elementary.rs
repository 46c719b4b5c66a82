//! `exp` and `ln` with no branch or table, so that loops over them vectorise. Proofs rely on their stated errors.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// ln 2 in two parts. The first ends in 21 zero bits, so its product with an exponent is exact.
const LN_2: [f64; 2] = [6.931_471_803_691_238e-1, 1.908_214_929_270_587_7e-10];
/// Adding 1.5·2⁵² rounds to an integer and leaves it in the low bits.
const SHIFT: f64 = 6_755_399_441_055_744.0;

/// eˣ for −700 ≤ x ≤ 700, with a relative error under 6ε, where ε = 2⁻⁵³.
///
/// With x = n·ln 2 + r and |r| < 0.3466, the series is within 0.15ε of eʳ, as it is rounded. Horner's rule with fused
/// steps errs by at most ε·Σ(k + 1)·cₖ|r|ᵏ < 2ε, which is 2.9ε of eʳ ≥ 0.7. Rounding r adds 0.35ε.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // From the third on, the interpolant of (eʳ − 1 − r)/r² at ten Chebyshev nodes.
    const SERIES: [f64; 12] = [
        1.0,
        1.0,
        0.500_000_000_000_000_1,
        0.166_666_666_666_666_69,
        0.041_666_666_666_624_136,
        0.008_333_333_333_330_063,
        0.001_388_888_891_720_967,
        0.000_198_412_698_630_505_06,
        2.480_152_130_224_108_2e-5,
        2.755_726_846_483_162_7e-6,
        2.762_008_545_501_841_4e-7,
        2.510_038_319_586_702e-8,
    ];
    let shifted = x.mul_add(LOG2_E, SHIFT);
    let n = shifted - SHIFT;
    let r = n.mul_add(-LN_2[1], n.mul_add(-LN_2[0], x));
    f64::from_bits(horner(&SERIES, r).to_bits().wrapping_add(shifted.to_bits() << 52))
}

/// ln x for normal x > 0, with an error under 3ε·(1 + |ln x|). From 0 up to the normal numbers it is about −709.
///
/// With x = 2ⁿ·m and s = (m − 1)/(m + 1), so that |s| < 0.1716, ln m = 2·artanh s, and s times the series in s² is within
/// 0.02ε of that. It is at most 0.35 and has a relative error under 5ε. The rounding of ln 2 adds 0.31ε of n·ln 2, and
/// the last step ε of the result.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // From the second on, the interpolant of (2·artanh(s)/s − 2)/s² at seven Chebyshev nodes.
    const SERIES: [f64; 8] = [
        2.0,
        0.666_666_666_666_667,
        0.399_999_999_998_993_1,
        0.285_714_286_260_633_8,
        0.222_222_111_204_492_98,
        0.181_828_901_703_139_7,
        0.153_316_868_686_384_28,
        0.146_168_789_190_298_22,
    ];
    const ONE: u64 = 1f64.to_bits();
    let exponent = x.to_bits().wrapping_add(ONE - FRAC_1_SQRT_2.to_bits()) >> 52;
    let m = f64::from_bits(x.to_bits().wrapping_sub(exponent << 52).wrapping_add(ONE));
    let n = f64::from_bits(SHIFT.to_bits() | exponent) - (SHIFT + 1023.0);
    let s = (m - 1.0) / (m + 1.0);
    n.mul_add(std::f64::consts::LN_2, s * horner(&SERIES, s * s))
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

/// The cosine and the sine of so many turns, to about 1e-15: Taylor series at a quarter of the angle, doubled twice.
#[inline(always)]
pub fn turned(turns: f64) -> (f64, f64) {
    const SERIES: [[f64; 9]; 2] = {
        let (mut series, mut term, mut power) = ([[0.0; 9]; 2], 1.0, 0);
        while power < 18 {
            series[power % 2][power / 2] = if power % 4 < 2 { term } else { -term };
            power += 1;
            term /= power as f64;
        }
        series
    };
    let x = (turns - ((turns + SHIFT) - SHIFT)) * std::f64::consts::FRAC_PI_2;
    let (cosine, sine) = (horner(&SERIES[0], x * x), x * horner(&SERIES[1], x * x));
    let (cosine, sine) = ((cosine - sine) * (cosine + sine), 2.0 * sine * cosine);
    ((cosine - sine) * (cosine + sine), 2.0 * sine * cosine)
}
/// The logarithm of Euler's Beta function.
pub fn ln_beta(a: f64, b: f64) -> f64 {
    libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b)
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
