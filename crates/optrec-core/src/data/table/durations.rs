//! Times of day and durations as people and programs write them. Their unit is the hour.

use super::dates::digits;

const SECOND: i128 = 1_000_000_000;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = 24 * HOUR;

/// The hours in a time of day or a duration.
pub fn hours(text: &str) -> Option<f64> {
    parse_duration(text).map(|nanoseconds| seconds(nanoseconds) / 3600.0)
}

/// The nanoseconds in 14:30, 2:30 PM or -36:10:05.5, or in `3 days` and `-1 days +23:00:00` as pandas and Python write
/// them.
pub fn parse_duration(text: &str) -> Option<i128> {
    let text = text.trim().trim_start_matches('\'');
    Some(match (text.split_once(" day"), text.strip_prefix('-')) {
        (Some((days, rest)), _) => {
            let days = i128::from(days.parse::<i32>().ok()?) * DAY;
            match rest.strip_prefix('s').unwrap_or(rest).trim_start_matches([',', ' ', '+']) {
                "" => days,
                time => days + clock(time)?,
            }
        }
        (None, Some(size)) => -clock(size)?,
        (None, None) => clock(text)?,
    })
}

/// Whether a time counts days, which makes it a duration for sure.
pub fn has_days(text: &str) -> bool {
    text.contains(" day")
}

/// The nanoseconds in hours, minutes and perhaps seconds.
pub fn clock(text: &str) -> Option<i128> {
    let text = text.trim();
    let (text, half) = text.split_at(text.find(['a', 'A', 'p', 'P']).unwrap_or(text.len()));
    // Some countries write 18.00.00.
    let is_dotted = !text.contains(':') && text.trim_end().len() <= 8 && text.matches('.').count() == 2;
    let mut parts = text.trim_end().splitn(3, if is_dotted { '.' } else { ':' });
    let (hour, minute) = (digits(parts.next()?, 1..=6)?, digits(parts.next()?, 2..=2).filter(|&minute| minute < 60)?);
    let rest = match parts.next() {
        None => 0,
        Some(text) => {
            let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
            let part = i128::from(digits(fraction, 1..=9)?) * 10_i128.pow(9 - fraction.len() as u32);
            i128::from(digits(whole, 2..=2).filter(|&second| second <= 60)?) * SECOND + part
        }
    };
    let hour = match hour {
        _ if half.is_empty() => hour,
        1..=12 if half.eq_ignore_ascii_case("am") => hour % 12,
        1..=12 if half.eq_ignore_ascii_case("pm") => hour % 12 + 12,
        _ => return None,
    };
    Some(i128::from(hour) * HOUR + i128::from(minute) * MINUTE + rest)
}

/// The Python package rounds in the same steps, so that a duration is one number wherever it comes from.
pub fn seconds(nanoseconds: i128) -> f64 {
    let size = nanoseconds.abs();
    let (minutes, rest) = ((size / MINUTE) as i64, (size % MINUTE) as i64);
    let seconds = minutes as f64 * 60.0 + ((rest / 1_000_000_000) as f64 + (rest % 1_000_000_000) as f64 / 1e9);
    if nanoseconds < 0 { -seconds } else { seconds }
}

/// The way back, to the 15 digits that rounding leaves as they were.
pub fn nanoseconds(seconds: f64) -> i128 {
    let step = 10_f64.powf((seconds.abs().log10().ceil() - 6.0).clamp(0.0, 9.0));
    ((seconds * (1e9 / step)).round() as i128).saturating_mul(step as i128)
}

/// A time as 14:30:05 or -00:00:00.25.
pub fn clock_text(nanoseconds: i128) -> String {
    let (sign, size) = (if nanoseconds < 0 { "-" } else { "" }, nanoseconds.saturating_abs());
    let fraction = format!(".{:09}", size % SECOND);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{:02}:{:02}:{:02}{fraction}", size / HOUR, size / MINUTE % 60, size / SECOND % 60)
}

/// The cell of a duration, as pandas writes it: `1 days 12:10:05`.
pub fn duration_text(nanoseconds: i128) -> String {
    let sign = if nanoseconds < 0 { "+" } else { "" };
    format!("{} days {sign}{}", nanoseconds.div_euclid(DAY), clock_text(nanoseconds.rem_euclid(DAY)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_hours() {
        for (expected, texts) in [
            (0.25, &["12:15 am", "00:15", "0 days 00:15:00.000"][..]),
            (36.5, &["36:30:00", "1 days 12:30:00", "1 day, 12:30:00"]),
            (-1.5, &["-01:30", "'-1:30:00", "-1 days +22:30:00", "-1 day, 22:30:00"]),
            (72.0, &["3 days", "72:00"]),
        ] {
            texts.iter().for_each(|text| assert_eq!(hours(text), Some(expected), "{text}"));
        }
        assert_eq!(["3 days ago", "two days", "1.5 days", "--1:00", "7"].map(hours), [None; 5]);
    }

    #[test]
    fn a_duration_reads_back_as_it_was_written() {
        for ticks in [0, 1, -1, 250_000_000, 36 * HOUR + 5 * SECOND + 7, -400 * DAY - 1000, 200_000 * DAY + SECOND] {
            assert_eq!(hours(&duration_text(ticks)), Some(seconds(ticks) / 3600.0));
            assert_eq!(nanoseconds(seconds(ticks)), ticks);
        }
    }
}
