//! Finds that a target is never negative, as counts and concentrations are, that it is a share of at most 1, or that it
//! stops at a floor or a ceiling.
//!
//! A target that merely happens to be positive must stay free to fall below 0 further out. So an end counts as a wall only if
//! the rows crowd towards it, or if the fit would have put several of them beyond it and none lies there.

use optrec_core::data::Samples;
use optrec_core::numeric::statistics::{extent, sorted};
use optrec_core::spec::{Transform, ValueRange};
use optrec_gp::LeftOut;

/// The rows that a fit must expect beyond a wall: with three, that none is there has the chance 5%. Whole numbers and exact
/// zeros are evidence of their own, and need only errors that come near it.
const EXPECTED: f64 = 3.0;
const EXPECTED_OF_COUNTS: f64 = 0.1;
/// Rows crowd towards a wall if this share of them lies within a fifth of the furthest one's distance. Uniform ones have a fifth.
const CROWDED: f64 = 0.35;

/// An extreme is a floor or a ceiling if so many rows, and this share of them, have exactly that value; if that is so many times
/// the rows of each of the next values; and if there are so many of those.
const PILE: (usize, f64) = (20, 0.05);
const PILED: usize = 4;
const NEXT: usize = 6;

/// `left_out` are rows of the samples, with errors on the scale of the transform.
pub fn of(samples: &Samples, transform: Transform, left_out: &[LeftOut]) -> Option<ValueRange> {
    let ValueRange(low, high) = natural(samples, transform, left_out).unwrap_or(ValueRange::ALL);
    // Limits of detection pile up too, but the target goes on beyond them.
    let [floor, ceiling] = if samples.limits() == 0 { piles(samples.values()) } else { [None; 2] };
    Some(ValueRange(floor.unwrap_or(low), ceiling.unwrap_or(high))).filter(|range| *range != ValueRange::ALL)
}

/// The least value and the greatest, if rows pile up there, as they do where an instrument or a scale ends.
fn piles(values: &[f64]) -> [Option<f64>; 2] {
    extent(values.iter().copied()).map(|end| {
        let count = values.iter().filter(|&&value| value == end).count();
        (count >= PILE.0.max((PILE.1 * values.len() as f64) as usize)).then_some(())?;
        let gaps = sorted(values.iter().map(|value| (value - end).abs()));
        let next = Vec::from_iter(gaps.chunk_by(|a, b| a == b).skip(1).take(NEXT));
        (next.len() == NEXT && next.iter().all(|run| PILED * run.len() <= count)).then_some(end)
    })
}

fn natural(samples: &Samples, transform: Transform, left_out: &[LeftOut]) -> Option<ValueRange> {
    let (values, [least, most]) = (samples.values(), extent(samples.values().iter().copied()));
    let is_wall = |wall: f64, furthest: f64| {
        let beyond = left_out.iter().filter(|row| row.deviation > 0.0).map(|row| {
            let gap =
                (transform.apply(values[row.sample]) - row.error - transform.apply(wall)) * (furthest - wall).signum();
            libm::erfc(gap / row.deviation / std::f64::consts::SQRT_2) / 2.0
        });
        let expected = beyond.sum::<f64>() * samples.len() as f64 / left_out.len().max(1) as f64;
        let is_counted = values.iter().all(|value| value.fract() == 0.0)
            || values.iter().filter(|&&value| value == wall).count() > 1;
        let near = values.iter().filter(|&&value| 5.0 * (value - wall).abs() <= (furthest - wall).abs()).count();
        expected >= if is_counted { EXPECTED_OF_COUNTS } else { EXPECTED }
            || near as f64 >= CROWDED * values.len() as f64
    };
    if least < 0.0 || least == most {
        return None;
    }
    let is_share = most <= 1.0 && is_wall(1.0, least);
    let high = if is_share { 1.0 } else { f64::INFINITY };
    (transform != Transform::None || is_share || is_wall(0.0, most)).then_some(ValueRange(0.0, high))
}
