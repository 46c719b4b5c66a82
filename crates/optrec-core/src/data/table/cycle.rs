//! Quantities that wrap with a period, such as an hour or a bearing.
//!
//! As an input one is a point on a circle whose length is the period, so that short distances are in its own unit. As a
//! target it is unwrapped, by `spatial::unwrapping`.

use std::f64::consts::TAU;

pub fn radius(period: f64) -> f64 {
    period / TAU
}

/// The value in [0, period) that is whole periods from this one.
pub fn wrapped(period: f64, value: f64) -> f64 {
    value.rem_euclid(period) % period + 0.0
}

/// The value that is whole periods from this one, and nearest to another.
pub fn nearest(period: f64, value: f64, other: f64) -> f64 {
    value + period * ((other - value) / period).round()
}

pub fn point(period: f64, value: f64) -> [f64; 2] {
    <[f64; 2]>::from(libm::sincos(wrapped(period, value) / radius(period))).map(|x| radius(period) * x)
}

/// The value at a point, without the rounding error that the way there and back leaves.
pub fn value(period: f64, point: &[f64]) -> f64 {
    let digits = 10f64.powf(11.0 - period.log10().ceil());
    wrapped(period, (wrapped(period, libm::atan2(point[0], point[1]) * radius(period)) * digits).round() / digits)
}
