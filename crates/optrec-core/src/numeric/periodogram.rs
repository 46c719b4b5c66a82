//! Finds cycles in numbers that were taken at uneven times, from the peaks of their classical (Schuster) periodogram.

use std::f64::consts::TAU;

use super::simd::{dot, vectorised};
use super::statistics;

/// Frequencies for each cycle over the span. More place a peak better, at a cost in proportion.
const OVERSAMPLING: usize = 4;
/// The cycles over the span that are searched. Fewer cannot be told from a trend, and more take longer.
const FEWEST_CYCLES: usize = 3;
const MOST_CYCLES: usize = 2500;
/// The most where the times are drawn from many more, whose own spacing allows them: half a century of days.
pub const MOST_RESOLVED: usize = 20_000;
/// Measured: a peak is a cycle if it is this many times the median of its octave, and holds this share of the variance.
const PROMINENCE: f64 = 8.0;
const LEAST_SHARE: f64 = 0.04;

/// The periods of up to `most` cycles that stand out, the strongest first. None is a harmonic of another. The search reaches at
/// least to so many `cycles` over the span.
pub fn periods(times: &[f64], numbers: &[f64], most: usize, cycles: usize) -> Vec<f64> {
    let mut sorted = statistics::sorted(times.iter().copied());
    sorted.dedup();
    let gaps = statistics::sorted(sorted.windows(2).map(|pair| pair[1] - pair[0]));
    let Some(&gap) = gaps.get(gaps.len() / 10).filter(|_| gaps.len() >= 8 * FEWEST_CYCLES - 1) else {
        return Vec::new();
    };
    let span = OVERSAMPLING as f64 * (sorted[sorted.len() - 1] - sorted[0]);
    let count =
        ((span / gap / 2.0) as usize).min(OVERSAMPLING * MOST_CYCLES).max(OVERSAMPLING * cycles.min(MOST_RESOLVED));
    let shares = shares(&Vec::from_iter(times.iter().map(|time| TAU * (time - sorted[0]) / span)), numbers, count);
    // Under white noise, n/2 times a share is exponential.
    let least = LEAST_SHARE.max(2.0 * ((count as f64).ln() + 3.0) / times.len() as f64);
    let is_cycle = |&step: &usize| {
        let median =
            || statistics::median(&mut shares[step * 2 / 3..count.min(step * 3 / 2 + 4 * OVERSAMPLING)].to_vec());
        shares[step] >= least.max(shares[step - 1]).max(shares[step + 1]) && shares[step] > PROMINENCE * median()
    };
    let vertex = |step: usize| {
        let [before, own, after] = [step - 1, step, step + 1].map(|step| shares[step]);
        step as f64 + (after - before) / (2.0 * (2.0 * own - before - after)).max(1e-300)
    };
    let mut peaks = Vec::from_iter((OVERSAMPLING * FEWEST_CYCLES - 2..count.saturating_sub(1)).filter(is_cycle));
    peaks.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
    let (peaks, mut found) = (Vec::from_iter(peaks.into_iter().map(vertex)), Vec::<f64>::new());
    let is_multiple = |high: f64, low: f64, most: f64| {
        let times = (high / low).round().max(1.0);
        times <= most
            && (high - times * low).abs() <= if times == 1.0 { 3.0 * OVERSAMPLING as f64 } else { times.sqrt() * 1.5 }
    };
    for &peak in &peaks {
        let base = peaks.iter().copied().find(|&low| low < 0.6 * peak && is_multiple(peak, low, 3.0)).unwrap_or(peak);
        if found.len() < most && !found.iter().any(|&low| is_multiple(base, low, 5.0)) {
            found.push(base);
        }
    }
    found.into_iter().map(|step| span / step).collect()
}

/// About the share of the variance that a wave explains, at each whole multiple of these phases below `count`.
fn shares(phases: &[f64], numbers: &[f64], count: usize) -> Vec<f64> {
    let mean = statistics::mean(numbers.iter().copied());
    let numbers = Vec::from_iter(numbers.iter().map(|number| number - mean));
    let (turn_sines, turn_cosines): (Vec<_>, Vec<_>) = phases.iter().map(|phase| phase.sin_cos()).unzip();
    let (mut sines, mut cosines) = (vec![0.0; phases.len()], vec![1.0; phases.len()]);
    let unit = numbers.len() as f64 * dot(&numbers, &numbers) / 2.0;
    let next = |_| {
        let share = (dot(&numbers, &sines).powi(2) + dot(&numbers, &cosines).powi(2)) / unit;
        vectorised!(for ((sine, cosine), (s, c)) in
            sines.iter_mut().zip(&mut cosines).zip(turn_sines.iter().zip(&turn_cosines))
        {
            (*sine, *cosine) = (*sine * c + *cosine * s, *cosine * c - *sine * s);
        });
        share
    };
    (0..count).map(next).collect()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::random;

    #[test]
    fn two_cycles_are_found_under_their_harmonics_and_none_in_noise() {
        let mut rng = random::stream(0, "periods");
        let times = Vec::from_iter((0..600).map(|_| 100.0 * rng.random::<f64>()));
        let noise = Vec::from_iter(times.iter().map(|_| rng.random::<f64>()));
        let wave = |time: f64, period: f64| (TAU * time / period).sin();
        let numbers =
            times.iter().zip(&noise).map(|(&t, noise)| wave(t, 3.5) + 0.7 * wave(t, 7.0) + 0.6 * wave(t, 0.9) + noise);
        let found = periods(&times, &Vec::from_iter(numbers), 3, 0);
        assert!(found.len() == 2 && (found[0] - 7.0).abs() < 0.1 && (found[1] - 0.9).abs() < 2e-3, "{found:?}");
        assert!(periods(&times, &noise, 3, 0).is_empty() && periods(&times, &[1.0; 600], 3, 0).is_empty());
    }
}
