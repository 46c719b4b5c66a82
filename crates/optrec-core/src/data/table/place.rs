//! Places on the globe, as points of a sphere in space.
//!
//! The sphere's radius is 180/π, so that short distances are in degrees of arc. Its axes point east, north and up at a
//! centre among the data, so that a length for each axis means something on a map of them.

use std::f64::consts::PI;

pub const RADIUS: f64 = 180.0 / PI;

/// The sine and cosine of an angle in degrees. The cosine of ±90° is exactly 0, which makes a pole one point.
fn sin_cos(degrees: f64) -> (f64, f64) {
    let (sin, cos) = libm::sincos(degrees.to_radians());
    (sin, if degrees.abs() == 90.0 { 0.0 } else { cos })
}

/// The coordinates of a place. Longitude comes first.
pub fn point(centre: [f64; 2], [lon, lat]: [f64; 2]) -> [f64; 3] {
    let turn = (lon.rem_euclid(360.0) - centre[0] + 180.0).rem_euclid(360.0) - 180.0;
    let ((sin_lon, cos_lon), (sin_lat, cos_lat), (sin, cos)) = (sin_cos(turn), sin_cos(lat), sin_cos(centre[1]));
    let (east, out) = (cos_lat * sin_lon, cos_lat * cos_lon);
    [east, cos * sin_lat - sin * out, sin * sin_lat + cos * out].map(|x| RADIUS * x + 0.0)
}

/// A vector's parts towards the centre's east, out through the equator below the centre, and towards the north pole.
fn upright(centre: [f64; 2], vector: &[f64]) -> [f64; 3] {
    let (sin, cos) = sin_cos(centre[1]);
    [vector[0], cos * vector[2] - sin * vector[1], cos * vector[1] + sin * vector[2]]
}

/// The place at a point, with its longitude within 180° of the centre's.
pub fn lonlat(centre: [f64; 2], point: &[f64]) -> [f64; 2] {
    let [east, out, north] = upright(centre, point);
    [centre[0] + libm::atan2(east, out).to_degrees(), libm::atan2(north, libm::hypot(east, out)).to_degrees()]
}

/// Degrees without the rounding error that the way to a point and back leaves.
pub fn tidied(degrees: f64) -> f64 {
    (degrees * 1e9).round() / 1e9 + 0.0
}

/// The mean direction of some places, in whole degrees so that the order of the rows cannot move it.
pub fn centre(places: impl Iterator<Item = [f64; 2]>) -> [f64; 2] {
    let points = places.map(|place| point([0.0; 2], place)).filter(|point| !point[0].is_nan());
    let sum = points.fold([0_i64; 3], |sum, point| [0, 1, 2].map(|axis| sum[axis] + (point[axis] * 1e6) as i64));
    lonlat([0.0; 2], &sum.map(|x| x as f64)).map(|degrees| degrees.round() + 0.0)
}

/// The slopes per degree of longitude and of latitude. The second is NaN at a pole, where north is no direction.
pub fn slopes(centre: [f64; 2], point: &[f64], gradient: &[f64]) -> [f64; 2] {
    let ([east, out, north], [d_east, d_out, d_north]) = (upright(centre, point), upright(centre, gradient));
    let ring = libm::hypot(east, out);
    let along_lat = if ring > 1e-9 { ring * d_north - north * (east * d_east + out * d_out) / ring } else { f64::NAN };
    [(out * d_east - east * d_out) / RADIUS, along_lat / RADIUS]
}
