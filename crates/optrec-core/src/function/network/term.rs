//! One term φ(u) of a network and its derivatives, on a block of rows held input by input.
//!
//! Its parameters are the entries of A, row after row, then those of b, in u = A·z + b. A ridge has one row of A, and a
//! radial term one number for all of its diagonal.

use optrec_dense::Matrix;

use crate::numeric::elementary::exp;
use crate::numeric::simd::{add_scaled, vectorised};
use crate::spec::{Generator, Terms};

/// Derived: exponentials are cut off here, far below rounding, so that their products are never subnormal, which is slow.
const LARGEST_EXPONENT: f64 = 100.0;

#[inline(always)]
fn decay(x: f64) -> f64 {
    let x = if x < LARGEST_EXPONENT { x } else { LARGEST_EXPONENT };
    exp(if x > -LARGEST_EXPONENT { -x } else { LARGEST_EXPONENT })
}

impl Terms {
    /// The number of coordinates of u, which are its arms.
    pub fn arms(&self, dimension: usize) -> usize {
        if self.generator().is_some() { dimension } else { 1 }
    }

    /// The number of inner parameters of a term.
    pub fn size(&self, dimension: usize) -> usize {
        (dimension + 1) * if let Self::Affine(_) = self { dimension } else { 1 }
    }

    /// Calls `entry` with the row, the column and the parameter of each entry of A.
    #[inline(always)]
    pub fn entries(&self, dimension: usize, mut entry: impl FnMut(usize, usize, usize)) {
        for arm in 0..self.arms(dimension) {
            match self {
                Self::Radial(_) => entry(arm, arm, 0),
                _ => (0..dimension).for_each(|axis| entry(arm, axis, arm * dimension + axis)),
            }
        }
    }

    /// Writes φ(u) for each row, and ∂φ/∂u in `slopes`, which has a column for each arm.
    pub fn evaluate(&self, inner: &[f64], block: &Matrix, values: &mut [f64], slopes: &mut Matrix) {
        let shifts = &inner[inner.len() - slopes.width()..];
        slopes.columns_mut().zip(shifts).for_each(|(u, &shift)| u.fill(shift));
        self.entries(block.width(), |arm, axis, k| add_scaled(slopes.column_mut(arm), inner[k], block.column(axis)));
        match self {
            Self::Relu => vectorised!(for (value, u) in values.iter_mut().zip(slopes.column_mut(0)) {
                (*value, *u) = if *u > 0.0 { (*u, 1.0) } else { (0.0, if *u == 0.0 { 0.5 } else { 0.0 }) };
            }),
            Self::Sigmoid => vectorised!(for (value, u) in values.iter_mut().zip(slopes.column_mut(0)) {
                let rest = decay(*u);
                *value = 1.0 / (1.0 + rest);
                *u = rest * *value * *value;
            }),
            Self::Affine(generator) | Self::Radial(generator) => generator.evaluate(values, slopes),
        }
    }
}

/// Writes φ(u) and replaces u by its gradient, given φ and its derivative as formulas in |u|². A closure here would not be
/// sure to be inlined.
macro_rules! radial {
    ($values:ident, $u:ident, |$square:ident| $profile:block) => {{
        let mut factors = vec![0.0; $values.len()];
        vectorised!({
            for arm in 0..$u.width() {
                for (square, u) in factors.iter_mut().zip($u.column(arm)) {
                    *square = u.mul_add(*u, *square);
                }
            }
            for (value, factor) in $values.iter_mut().zip(&mut factors) {
                let $square = *factor;
                (*value, *factor) = $profile;
            }
            for arm in 0..$u.width() {
                for (u, factor) in $u.column_mut(arm).iter_mut().zip(&factors) {
                    *u *= 2.0 * factor;
                }
            }
        })
    }};
}

impl Generator {
    /// Replaces u by the gradient.
    fn evaluate(&self, values: &mut [f64], u: &mut Matrix) {
        match self {
            Self::Gaussian => radial!(values, u, |square| {
                let value = decay(square);
                (value, -value)
            }),
            Self::Rational => radial!(values, u, |square| {
                let value = 1.0 / (1.0 + square);
                (value, -value * value)
            }),
            Self::Logistic => radial!(values, u, |square| {
                let rest = decay(square - 1.0);
                let value = rest / (1.0 + rest);
                (value, value * (value - 1.0))
            }),
            Self::Bump => radial!(values, u, |square| {
                let depth = if square < 1.0 { 1.0 - square } else { 0.0 };
                (depth * depth * depth, -3.0 * depth * depth)
            }),
            &Self::Polynomial { degree } => radial!(values, u, |square| {
                let (mut value, mut power) = (1.0, square.sqrt());
                for bit in 0..4 {
                    value *= if degree >> bit & 1 == 1 { power } else { 1.0 };
                    power *= power;
                }
                (value, if square > 0.0 { 0.5 * degree as f64 * value / square } else { 0.0 })
            }),
            Self::Own(formula) => {
                let (mut point, mut gradient) = (vec![0.0; u.width()], vec![0.0; u.width()]);
                for (row, value) in values.iter_mut().enumerate() {
                    point.iter_mut().zip(u.columns()).for_each(|(x, column)| *x = column[row]);
                    gradient.fill(0.0);
                    *value = formula.0(&point, &mut gradient);
                    u.columns_mut().zip(&gradient).for_each(|(column, slope)| column[row] = *slope);
                }
            }
        }
    }
}
