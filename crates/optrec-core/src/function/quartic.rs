//! The terms of degree two to four of a polynomial on a box in the plane.

use crate::numeric::rounding::{UNIT, above};

/// The powers of u and v in each term, where those run from −1 to 1 across the box.
pub const POWERS: [[usize; 2]; TERMS] =
    [[2, 0], [1, 1], [0, 2], [3, 0], [2, 1], [1, 2], [0, 3], [4, 0], [3, 1], [2, 2], [1, 3], [0, 4]];
pub const TERMS: usize = 12;

#[derive(Debug, Clone, Copy)]
pub struct Quartic {
    /// The centre of the box, and half of each side.
    pub middle: [f64; 2],
    pub reach: [f64; 2],
    pub coefficients: [f64; TERMS],
}

impl Quartic {
    /// How many numbers [`Quartic::numbers`] gives.
    pub const SIZE: usize = 4 + TERMS;
    /// Zero on a box that holds every site and cell.
    pub const NONE: Self = Self { middle: [0.0; 2], reach: [f64::MAX; 2], coefficients: [0.0; TERMS] };

    pub fn numbers(self) -> impl Iterator<Item = f64> {
        self.middle.into_iter().chain(self.reach).chain(self.coefficients)
    }

    pub(super) fn from_numbers(&[x, y, width, height, ref coefficients @ ..]: &[f64; Self::SIZE]) -> Self {
        Self { middle: [x, y], reach: [width, height], coefficients: *coefficients }
    }

    /// The powers of u and of v at a site.
    #[inline]
    fn powers(&self, site: &[f64]) -> [[f64; 5]; 2] {
        let [u, v] = [0, 1].map(|axis| (site[axis] - self.middle[axis]) / self.reach[axis]);
        [u, v].map(|t| [1.0, t, t * t, t * t * t, (t * t) * (t * t)])
    }

    #[inline]
    pub fn terms(&self, site: &[f64]) -> [f64; TERMS] {
        let [u, v] = self.powers(site);
        std::array::from_fn(|term| u[POWERS[term][0]] * v[POWERS[term][1]])
    }

    #[inline]
    pub fn value(&self, site: &[f64]) -> f64 {
        self.terms(site).iter().zip(&self.coefficients).map(|(term, coefficient)| term * coefficient).sum()
    }

    pub fn slope(&self, site: &[f64], axis: usize) -> f64 {
        let (at, other) = (self.powers(site), 1 - axis);
        let terms = POWERS.iter().zip(&self.coefficients).filter(|(powers, _)| powers[axis] > 0);
        let slopes = terms.map(|(powers, coefficient)| {
            coefficient * powers[axis] as f64 * at[axis][powers[axis] - 1] * at[other][powers[other]]
        });
        slopes.sum::<f64>() / self.reach[axis]
    }

    /// A bound on how far it lies from the bilinear interpolant of its computed values at the corners of a cell in the
    /// box: along each axis, an eighth of the side squared times the largest second derivative.
    pub fn interpolation_error(&self, cell: &[[f64; 2]]) -> f64 {
        let sides = [0, 1].map(|axis| (cell[axis][1] - cell[axis][0]) / self.reach[axis]);
        let terms = POWERS.iter().zip(&self.coefficients).map(|(powers, coefficient)| {
            let along = |axis: usize| (powers[axis] * powers[axis].saturating_sub(1)) as f64 * sides[axis].powi(2);
            coefficient.abs() * ((along(0) + along(1)) / 8.0 + 64.0 * UNIT)
        });
        above(terms.sum(), 64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slopes_match_differences_and_cells_hold_their_values() {
        let coefficients = std::array::from_fn(|k| (k as f64).cos());
        let quartic = Quartic { middle: [3.0, -1.0], reach: [0.5, 2.0], coefficients };
        let at = |x: f64, y: f64| quartic.value(&[x, y]);
        assert!((quartic.slope(&[3.2, 0.4], 0) - (at(3.2 + 1e-6, 0.4) - at(3.2 - 1e-6, 0.4)) / 2e-6).abs() < 1e-7);
        assert!((quartic.slope(&[3.2, 0.4], 1) - (at(3.2, 0.4 + 1e-6) - at(3.2, 0.4 - 1e-6)) / 2e-6).abs() < 1e-7);

        // For u² the bound is attained in the middle of the cell.
        let square = Quartic { coefficients: std::array::from_fn(|k| f64::from(k == 0)), ..quartic };
        let sag = square.value(&[3.1, 0.0]).midpoint(square.value(&[3.3, 0.0])) - square.value(&[3.2, 0.0]);
        assert!((1.0..1.0 + 1e-9).contains(&(square.interpolation_error(&[[3.1, 3.3], [0.0, 1.0]]) / sag)));
    }
}
