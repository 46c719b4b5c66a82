//! Finds a number that stands for a gap: a round one, at one end of its column and far from the spread of the rest.

use crate::numeric::statistics::{distinct, extent, sorted};

/// Past this size a number is a mark even once, if it is round as 1E31 or near the end of single precision as 1.70141e38.
const HUGE: f64 = 1e20;
/// A mark lies this many times further from the rest than their nearest quarter reaches, or twice as far as they all do.
const QUARTERS: f64 = 4.0;
/// A filler that lies this many times their range away is a mark even once. The last step of a ladder of tenfold doses is shorter.
const RANGES: f64 = 12.0;
/// The fewest other values beside a mark that no measurement is like, and the fewest different ones beside any other.
const FEWEST: [usize; 2] = [5, 8];

/// The number as it was typed, if single precision has given it more digits.
fn typed(value: f64) -> f64 {
    if f64::from(value as f32) == value { (value as f32).to_string().parse().unwrap_or(value) } else { value }
}

/// Whether a number fills its field, as 99.0, −999.25, −6999 and 8888 do, or is the end of a type's range.
fn is_filler(value: f64) -> bool {
    let size = typed(value).abs();
    let digits = size.to_string().replace('.', "");
    let digits = digits.strip_suffix("25").filter(|rest| rest.len() > 2).unwrap_or(&digits);
    let repeats = |digit: char| digits.chars().all(|own| own == digit);
    let is_nines =
        size > 9.5 && digits.len() > 1 && repeats('9') || size > 6000.0 && digits.len() == 4 && digits.ends_with("999");
    let is_huge = size >= HUGE && (digits.trim_end_matches('0').len() <= 2 || (9e36..=3.5e38).contains(&size));
    let is_end =
        [15, 16, 31, 32].iter().any(|&bits| value.abs() + 1.0 == 2f64.powi(bits) || value == -(2f64.powi(bits)));
    is_nines || size > 700.0 && (repeats('7') || repeats('8')) || is_huge || is_end
}

/// The first row that holds a mark, and that mark. Zero is none, nor is a round positive number, which may be a cap or a dose.
/// The less a number is like a measurement, the less far out it needs to lie.
pub fn find(values: &[f64]) -> Option<(usize, f64)> {
    let present = || values.iter().copied().filter(|value| !value.is_nan());
    let is_round = |value: f64| value <= -1.0 && value % 10f64.powf((-value).log10().floor()) == 0.0;
    let is_mark = |&end: &f64| {
        let is_other = |&value: &f64| value != end && (value.abs() < 0.01 * end.abs().min(HUGE) || !is_filler(value));
        let mut reaches = Vec::from_iter(present().filter(is_other).map(|value| -end.signum() * value));
        reaches.sort_unstable_by(f64::total_cmp);
        let [near, .., far] = reaches[..] else { return false };
        let is_repeated = present().filter(|&value| value == end).count() > 1;
        let has_spread = is_repeated && distinct(reaches.iter().map(|value| value.to_bits())).len() >= FEWEST[1];
        let (gap, quarter, whole) = (near + end.abs(), reaches[reaches.len() / 4] - near, far - near);
        let (is_apart, is_only_negative) = (gap > (QUARTERS * quarter).min(2.0 * whole), end < 0.0 && near >= 0.0);
        let is_far = whole > 0.0 && gap > RANGES * whole && present().all(|value| value == end || is_other(&value));
        let has_others = reaches.len() >= FEWEST[0];
        match is_filler(end) {
            _ if end.abs() >= HUGE => has_others && near.abs().max(far.abs()) < 1e-8 * end.abs(),
            true if has_others && (is_only_negative || is_far) => true,
            true => is_apart && (has_spread || has_others && end < -998.0),
            false if end > -10.0 => has_spread && is_apart && near > 0.0,
            false => has_spread && (is_apart || is_only_negative && gap > quarter),
        }
    };
    let mark = extent(present()).into_iter().filter(|&end| is_filler(end) || is_round(end)).find(is_mark)?;
    Some((values.iter().position(|&value| value == mark)?, typed(mark)))
}

/// The least of some round numbers, such as 1e10, that stand for failed runs: they end a column, and lie `apart` times as far
/// out as any value below them.
pub fn least_penalty(values: impl Iterator<Item = f64> + Clone, apart: f64) -> Option<f64> {
    let is_round = |own: f64| {
        let digits = String::from_iter(
            format!("{:e}", own.abs()).chars().take_while(|&c| c != 'e').filter(char::is_ascii_digit),
        );
        own.abs() >= 999.0 && (digits.len() == 1 || digits.bytes().all(|digit| digit == b'9'))
    };
    let present = values.filter(|own| !own.is_nan());
    let mut known = is_round(extent(present.clone())[1]).then(|| sorted(present))?;
    known.dedup();
    let is_apart = |&k: &usize| {
        // One or two values show no scale but their own size, or a unit.
        let scale = if k < 3 { known[0].abs().max(1e4) } else { 0.0 };
        known[k] - known[0] > apart * (known[k - 1] - known[0]).max(scale)
    };
    (1..known.len()).filter(is_apart).find(|&k| known[k..].iter().all(|&own| is_round(own))).map(|k| known[k])
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn marks_are_found_and_zeros_caps_and_doses_are_not() {
        let with =
            |mark: f64| Vec::from_iter((0..40).map(|k| if k % 13 == 3 { mark } else { 20.0 + f64::from(k).sin() }));
        for mark in
            [-200.0, -99.99, 99.0, 999.0, 9999.0, -999.25, -32768.0, 1e31, 1.70141e38, -1e21, 8888.0, -7777.0, -1.0]
        {
            assert_eq!(find(&with(mark)), Some((3, mark)));
            assert_eq!(find(&with(f64::from(mark as f32))), Some((3, mark)));
        }
        for real in [0.0, 100.0, 3600.0, -273.15, 9.0] {
            assert_eq!(find(&with(real)), None, "{real}");
        }
        let among = |others: &[f64], marks: &[f64]| find(&[marks, &others.repeat(3)].concat()).map(|own| own.1);
        let (wide, classes) = (Vec::from_iter((0..40).map(|k| f64::from(10 * k))), [0.0, 1.0, 2.0, 6.0]);
        for marks in [&[-200.0; 2][..], &[-99.9], &[9999.0], &[-6999.0], &[7999.0], &[-2_147_483_647.0]] {
            assert_eq!([among(&wide, marks), among(&classes, &[999.0])], [Some(marks[0]), Some(999.0)]);
        }
        assert_eq!([among(&wide, &[-10.0; 3]), among(&wide, &[-200.0]), among(&wide, &[999.0])], [None; 3]);
        let ages = Vec::from_iter((40..100).chain([99]).map(f64::from));
        let masses = Vec::from_iter((1..30).map(|k| 1e20 * 2f64.powi(k)));
        let ladder = [0.0, 0.9, 9.9, 99.0].repeat(9);
        assert_eq!([&ages, &masses, &ladder].map(|values| find(values)), [None; 3]);
    }
}
