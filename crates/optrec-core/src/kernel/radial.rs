//! The profile φ of a radial kernel k(x, y) = φ(r²), and all that depends on which profile it is: values, derivatives,
//! spectrum, the error bounds that proofs use, and C text. Distances are in units of the kernel's lengths.
//!
//! A Matérn profile of smoothness ν = p + 1/2 is mₚ(z) = Pₚ(z)·e⁻ᶻ, where z = √(2ν)·r and Pₚ is a polynomial of degree p
//! (Rasmussen and Williams, 2006, section 4.2). Its properties all follow from p, most by mₚ′(z) = −z·mₚ₋₁(z)/(2p − 1).

use std::f64::consts::{LN_2, PI};
use std::sync::LazyLock;

use super::nodes::{GAUSS, HIGHEST_ORDER};
use crate::numeric::elementary::{exp, ln};
use crate::numeric::simd::{VECTOR, bulk};
use crate::spec::Smoothness;

/// The number of half-integer smoothnesses.
const DEGREES: usize = Smoothness::ALL.len() - 1;
const _: () = assert!(DEGREES <= 4, "`quadrature_error` needs rules of two nodes to be exact for degree p");
/// Derived: exponents stop here, where every profile is under 1e-38, because subnormal numbers would slow later steps.
const LARGEST_EXPONENT: f64 = 100.0;

/// The coefficients of each Pₚ, from the constant up. Each is a ratio of whole numbers, and so is rounded once.
const POLYNOMIALS: [[f64; DEGREES]; DEGREES] = {
    let (mut table, mut p) = ([[1.0; DEGREES]; DEGREES], 0);
    while p < DEGREES {
        let (mut k, mut numerator, mut denominator) = (0, 1, 1);
        while k < p {
            (numerator, denominator, k) = (numerator * 2 * (p - k), denominator * (2 * p - k) * (k + 1), k + 1);
            table[p][k] = numerator as f64 / denominator as f64;
        }
        p += 1;
    }
    table
};

/// Replaces each number of a slice by a formula in it. A closure here would not be sure to be inlined.
///
/// The compiler would leave up to 31 numbers to slow loops, so those are taken as vectors too, of which the last may overlap.
macro_rules! each {
    ($value:ident in $slice:ident => $formula:expr) => {{
        let (count, last) = ($slice.len(), $slice.last_chunk::<VECTOR>().copied().unwrap_or([1.0; VECTOR]));
        let body = bulk(count);
        for slot in &mut $slice[..body] {
            let $value = *slot;
            *slot = $formula;
        }
        for start in (body..count).step_by(VECTOR) {
            let mut lanes = $slice[start..].first_chunk().copied().unwrap_or(last);
            for slot in &mut lanes {
                let $value = *slot;
                *slot = $formula;
            }
            $slice[start.min(count - VECTOR)..][..VECTOR].copy_from_slice(&lanes);
        }
    }};
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Radial {
    /// The Matérn profile whose polynomial has this degree p.
    Matern(usize),
    /// exp(−r²/2).
    Gaussian,
    /// r³/12, the thin-plate kernel on a line.
    Cubic,
    /// r²·ln r/(8π), the thin-plate kernel in the plane.
    Logarithmic,
    /// −r/(8π), the thin-plate kernel in space.
    Linear,
}

/// The spectral density scale/(shift + |ω|²)^power.
pub(super) struct RationalSpectrum {
    pub ln_scale: f64,
    pub shift: f64,
    pub power: f64,
}

impl Radial {
    pub fn matern(nu: Smoothness) -> Self {
        if nu.value().is_finite() { Self::Matern(nu.value() as usize) } else { Self::Gaussian }
    }

    pub fn thin_plate(dimension: usize) -> Self {
        match dimension {
            1 => Self::Cubic,
            2 => Self::Logarithmic,
            _ => Self::Linear,
        }
    }

    /// Whether it is a correlation, with φ(0) = 1. The thin-plate profiles start from 0 and grow without bound.
    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Matern(_) | Self::Gaussian)
    }

    /// Whether the functions of its space have a slope at every point.
    pub fn has_slopes(self) -> bool {
        matches!(self, Self::Matern(1..) | Self::Gaussian | Self::Cubic)
    }

    /// Whether near sites screen far ones so strongly that a local fit needs few of them.
    pub fn screens_strongly(self) -> bool {
        !matches!(self, Self::Matern(1..) | Self::Gaussian)
    }

    /// How a summary describes its functions. What follows a comma may be left out.
    pub fn description(self) -> &'static str {
        match self {
            Self::Matern(0) | Self::Linear => "rough, with kinks",
            Self::Matern(1) | Self::Cubic | Self::Logarithmic => "fairly smooth",
            Self::Matern(_) => "smooth",
            Self::Gaussian => "very smooth",
        }
    }

    /// Roughly the length at which it correlates nearby sites as ν = 3/2 does at length 1. It only sets where tuning starts.
    pub fn equivalent_length(self) -> f64 {
        match self {
            Self::Matern(0) => 3.0,
            Self::Matern(2..) => 0.7,
            Self::Gaussian => 0.45,
            _ => 1.0,
        }
    }

    /// Replaces each r² by φ(r²) or, with `DECAY`, by the decay −2·φ′(r²), which is taken as 0 where it is undefined.
    /// Each profile gets a loop of its own, which is vectorised with its caller.
    #[inline(always)]
    pub(super) fn evaluate<const DECAY: bool>(self, squares: &mut [f64]) {
        match self {
            Self::Matern(0) if DECAY => each!(s in squares => matern::<0, false>(s) * inverse_root(s)),
            Self::Matern(0) => each!(s in squares => matern::<0, false>(s)),
            Self::Matern(1) => each!(s in squares => matern::<1, DECAY>(s)),
            Self::Matern(2) => each!(s in squares => matern::<2, DECAY>(s)),
            Self::Matern(3) => each!(s in squares => matern::<3, DECAY>(s)),
            Self::Matern(_) => unreachable!("no smoothness has this degree"),
            Self::Gaussian => each!(s in squares => exp(-capped(0.5 * s))),
            Self::Cubic if DECAY => each!(s in squares => -0.25 * s.sqrt()),
            Self::Cubic => each!(s in squares => s * s.sqrt() * (1.0 / 12.0)),
            Self::Logarithmic if DECAY => each!(s in squares => (ln(s) + 1.0) * (-1.0 / (8.0 * PI))),
            Self::Logarithmic => each!(s in squares => s * ln(s) * (1.0 / (16.0 * PI))),
            Self::Linear if DECAY => each!(s in squares => inverse_root(s) * (1.0 / (8.0 * PI))),
            Self::Linear => each!(s in squares => s.sqrt() * (-1.0 / (8.0 * PI))),
        }
    }

    /// The name and the body of a C function that gives φ(`square`).
    pub fn in_c(self) -> (String, String) {
        let (name, value) = match self {
            Self::Matern(p) => {
                let (highest, rest) = (format!("{:?}", POLYNOMIALS[p][p]), POLYNOMIALS[p][..p].iter());
                let polynomial = rest.rfold(highest, |sum, coefficient| format!("({coefficient:?} + z * {sum})"));
                let z = format!("double z = fmin(sqrt({} * square), {LARGEST_EXPONENT});", 2 * p + 1);
                return (format!("matern_{}_2", 2 * p + 1), format!("{z} return {polynomial} * exp(-z);"));
            }
            Self::Gaussian => ("gaussian", format!("exp(-fmin(square / 2, {LARGEST_EXPONENT}))")),
            Self::Cubic => ("thin_plate_1", "square * sqrt(square) / 12".into()),
            Self::Logarithmic => ("thin_plate_2", format!("square * log(square + DBL_MIN) / {}", 16.0 * PI)),
            Self::Linear => ("thin_plate_3", format!("-sqrt(square) / {}", 8.0 * PI)),
        };
        (name.into(), format!("return {value};"))
    }

    /// −2φ′, −4φ″ and −8φ‴ at r², for a profile that has slopes. They are taken as 0 where they are infinite, since powers
    /// of the offset multiply them.
    #[inline]
    pub(super) fn derivatives(self, square: f64) -> [f64; 3] {
        let over = |x: f64| if square > 1e-200 { x.recip() } else { 0.0 };
        match self {
            Self::Matern(p @ 1..) => {
                let two_nu = (2 * p + 1) as f64;
                let z = capped((two_nu * square).sqrt());
                // The recurrence continues below m₀ with m₋₁ = m₀/z and m₋₂ = m₁/z³, with 1 in place of 2p − 1.
                let mut factor = -(-z).exp();
                [1, 2, 3].map(|order: usize| {
                    factor *= -two_nu / (two_nu - 2.0 * order as f64).max(1.0);
                    factor
                        * match p.checked_sub(order) {
                            Some(degree) => POLYNOMIALS[degree][..=degree].iter().rfold(0.0, |sum, a| sum * z + a),
                            None if order == p + 1 => over(z),
                            None => (1.0 + z) * over(z.powi(3)),
                        }
                })
            }
            Self::Gaussian => [1.0, -1.0, 1.0].map(|sign| sign * (-capped(square / 2.0)).exp()),
            Self::Cubic => [-square.sqrt() / 4.0, -over(square.sqrt()) / 4.0, over(square.powf(1.5)) / 4.0],
            _ => [f64::NAN; 3],
        }
    }

    /// The spectral density in so many dimensions, unless the profile is Gaussian.
    pub(super) fn rational_spectrum(self, dimension: usize) -> Option<RationalSpectrum> {
        match self {
            Self::Matern(p) => {
                let (nu, half) = (p as f64 + 0.5, dimension as f64 / 2.0);
                let ln_scale =
                    half * (4.0 * PI).ln() + libm::lgamma(nu + half) - libm::lgamma(nu) + nu * (2.0 * nu).ln();
                Some(RationalSpectrum { ln_scale, shift: 2.0 * nu, power: nu + half })
            }
            Self::Gaussian => None,
            _ => Some(RationalSpectrum { ln_scale: 0.0, shift: 0.0, power: 2.0 }),
        }
    }

    /// The logarithm of the spectral density where |ω|² is `square`.
    pub fn ln_spectrum(self, dimension: usize, square: f64) -> f64 {
        match self.rational_spectrum(dimension) {
            Some(RationalSpectrum { ln_scale, shift, power }) => ln_scale - power * (shift + square).ln(),
            None => (dimension as f64 * (2.0 * PI).ln() - square) / 2.0,
        }
    }

    /// A bound on |φ| up to this r², to within 16 roundings.
    pub(super) fn largest(self, square: f64) -> f64 {
        match self {
            Self::Matern(_) | Self::Gaussian => 1.0,
            Self::Cubic => square * square.sqrt() / 12.0,
            Self::Logarithmic => (square * (square.ln() + 1.0)).max(1.0) / (16.0 * PI),
            Self::Linear => square.sqrt() / (8.0 * PI),
        }
    }

    /// Derived: the factor by which taking a slope can raise an entry above the largest value. For a bounded profile it is
    /// √(−2·φ′(0)) ≤ √3. For the cubic one it is 3/r, and the largest value is taken at r ≥ 1/4.
    pub(super) fn slope_size(self) -> f64 {
        if self.is_bounded() { 2.0 } else { 12.0 }
    }

    /// The exponent α and the constant C of |f(x) − f(y)| ≤ C·r^α, for a bounded profile and f of norm 1, to within 4
    /// roundings. The square of the left side is at most 2 − 2φ, which is at most 2r for ν = 1/2 and −2·φ′(0)·r² otherwise.
    pub fn holder(self) -> (f64, f64) {
        if self.has_slopes() { (1.0, self.derivatives(0.0)[0].sqrt()) } else { (0.5, 2f64.sqrt()) }
    }

    /// The p of the first odd power r²ᵖ⁺¹ in its series, and the size of that term at r. Along a line, the profile's spectrum
    /// lies under that of this term, so an error bound for the term holds for the profile.
    fn first_odd_term(self, r: f64) -> Option<(usize, f64)> {
        match self {
            Self::Matern(p) => {
                let divisor: usize = (1..=p).map(|k| 4 * k * k - 1).product();
                Some((p, (((2 * p + 1) as f64).sqrt() * r).powi(2 * p as i32 + 1) / divisor as f64))
            }
            Self::Cubic => Some((1, r.powi(3) / 12.0)),
            Self::Linear => Some((0, r / (8.0 * PI))),
            Self::Gaussian | Self::Logarithmic => None,
        }
    }

    /// A bound on the error of linear interpolation over a step h, for a function of norm 1, to within 16 roundings.
    ///
    /// For r and r³ that error is known. For smoother profiles it is at most h²/8 times the largest second derivative,
    /// which is √(12·φ″(0)).
    pub(super) fn interpolation_error(self, h: f64) -> f64 {
        match self.first_odd_term(h) {
            Some((0, term)) => (term / 2.0).sqrt(),
            Some((1, term)) => (term / 4.0).sqrt(),
            _ if self == Self::Logarithmic => h * (LN_2 / (16.0 * PI)).sqrt(),
            _ => h * h / 8.0 * (-3.0 * self.derivatives(0.0)[1]).sqrt(),
        }
    }

    /// A bound on the error of a composite Gauss rule for the mean along a line, for a function of norm 1, to within 1e-12
    /// of itself. The rule has `count` panels of length h, with `order` nodes each.
    ///
    /// Under an odd power r²ᵖ⁺¹, the errors of different panels are orthogonal if the rule is exact for degree p. Under the
    /// Gaussian profile, the derivative of order 2n in the rule's remainder is at most √((4n − 1)!!).
    pub(super) fn quadrature_error(self, h: f64, count: usize, order: usize) -> f64 {
        let square = match self.first_odd_term(h) {
            Some((p, term)) => term * PANEL_ERRORS[order].odd_powers[p] / count as f64,
            None if self == Self::Logarithmic => h * h / (8.0 * PI) * PANEL_ERRORS[order].logarithmic,
            None => {
                let factorial = |n: usize| (1..=n).map(|k| k as f64).product::<f64>();
                let gauss = factorial(order).powi(4) / ((2 * order + 1) as f64 * factorial(2 * order).powi(3));
                let derivative: f64 = (1..4 * order).step_by(2).map(|k| k as f64).product();
                ((gauss * h.powi(2 * order as i32)).powi(2) * derivative).min(4.0)
            }
        };
        square.sqrt()
    }
}

/// Bounds on the error of a Gauss rule on the unit interval, applied to both arguments of a function of t = |x − y|.
struct PanelErrors {
    /// For t, t³, t⁵ and so on.
    odd_powers: [f64; DEGREES],
    /// For t²·ln t.
    logarithmic: f64,
}

/// Those for each number of nodes. Derived: 1e-13 covers the rounding of these short sums of numbers under 1.
static PANEL_ERRORS: LazyLock<[PanelErrors; HIGHEST_ORDER + 1]> = LazyLock::new(|| {
    GAUSS.each_ref().map(|rule| {
        let twice = |shape: &dyn Fn(f64) -> f64, integral: &dyn Fn(f64) -> f64, mean: f64| {
            let own = |x: f64| rule.iter().map(|(y, weight)| weight * shape((x - y).abs())).sum::<f64>();
            let rest = rule.iter().map(|&(x, weight)| weight * (own(x) - 2.0 * (integral(x) + integral(1.0 - x))));
            (mean + rest.sum::<f64>()).abs() + 1e-13
        };
        let power = |k: f64| twice(&|t| t.powf(k), &|t| t.powf(k + 1.0) / (k + 1.0), 2.0 / ((k + 1.0) * (k + 2.0)));
        PanelErrors {
            odd_powers: std::array::from_fn(|p| power((2 * p + 1) as f64)),
            logarithmic: twice(
                &|t| t * t * t.max(1e-300).ln(),
                &|t| t.powi(3) * (t.ln() / 3.0 - 1.0 / 9.0),
                -7.0 / 72.0,
            ),
        }
    })
});

/// mₚ at r² or, with `DECAY`, its decay (2p + 1)/(2p − 1)·mₚ₋₁.
#[inline(always)]
fn matern<const P: usize, const DECAY: bool>(square: f64) -> f64 {
    let (two_nu, degree) = ((2 * P + 1) as f64, P - usize::from(DECAY));
    let (z, factor) = (capped((two_nu * square).sqrt()), if DECAY { two_nu / (two_nu - 2.0) } else { 1.0 });
    factor * polynomial(degree, z) * exp(-z)
}

/// Pₚ at z.
#[inline(always)]
pub(super) fn polynomial(degree: usize, z: f64) -> f64 {
    let mut sum = POLYNOMIALS[degree][degree];
    for k in (0..degree).rev() {
        sum = sum.mul_add(z, POLYNOMIALS[degree][k]);
    }
    sum
}

#[inline(always)]
fn capped(exponent: f64) -> f64 {
    if exponent < LARGEST_EXPONENT { exponent } else { LARGEST_EXPONENT }
}

#[inline(always)]
fn inverse_root(square: f64) -> f64 {
    if square > 0.0 { square.sqrt().recip() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The worst function of norm 1 errs at the middle of a step by the dual norm of f(h/2) − (f(0) + f(h))/2.
    #[test]
    fn bounds_on_increments_and_on_interpolation_hold_and_are_nearly_attained() {
        let h = 0.02_f64;
        for radial in Smoothness::ALL.map(Radial::matern).into_iter().chain([1, 2, 3].map(Radial::thin_plate)) {
            let mut values = [0.0, h * h / 4.0, h * h];
            radial.evaluate::<false>(&mut values);
            let [own, middle, far] = values;
            let ratio = radial.interpolation_error(h) / (1.5 * own - 2.0 * middle + 0.5 * far).sqrt();
            assert!((1.0 - 1e-9..1.03).contains(&ratio), "{radial:?}: {ratio}");
            let (exponent, constant) = radial.holder();
            let ratio = constant * h.powf(exponent) / (2.0 - 2.0 * far).sqrt();
            assert!(!radial.is_bounded() || (1.0..1.03).contains(&ratio), "{radial:?}: {ratio}");
        }
    }
}
