//! Gauss–Legendre rules.

use std::f64::consts::PI;

/// Nodes in (0, 1) and weights that add up to 1, exact for polynomials of degree below 2·`count`.
pub fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    let n = count as f64;
    let legendre = |x: f64| {
        let step = |(before, last): (f64, f64), k: f64| (last, ((2.0 * k - 1.0) * x * last - (k - 1.0) * before) / k);
        let (before, last) = (1..=count).map(|k| k as f64).fold((0.0, 1.0), step);
        (last, n * (x * last - before) / (x * x - 1.0))
    };
    let node = |k: usize| {
        let x = (0..8).fold(-(PI * (k as f64 + 0.75) / (n + 0.5)).cos(), |x, _| x - legendre(x).0 / legendre(x).1);
        ((1.0 + x) / 2.0, ((1.0 - x * x) * legendre(x).1.powi(2)).recip())
    };
    (0..count).map(node).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn polynomials_are_integrated_exactly() {
        for count in 1..12 {
            for degree in 0..2 * count as i32 {
                let sum: f64 = super::gauss_legendre(count).iter().map(|(x, weight)| weight * x.powi(degree)).sum();
                assert!((sum - f64::from(degree + 1).recip()).abs() < 1e-14);
            }
        }
    }
}
