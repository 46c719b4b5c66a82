//! Dates and times as people write them. A time with no offset is taken to be in UTC.
//!
//! jiff keeps the calendar. Its parsers need a stated format, which a column lacks, so the fields are cut here.

use jiff::SignedDuration;
use jiff::civil::{Date, date};

use super::durations;
use crate::syntax::keywords;

/// Seconds in a day.
pub const DAY: f64 = 86_400.0;

const ORIGIN: Date = date(1970, 1, 1);
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The order of day, month and year in a date whose year does not come first with four digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    /// As in 31/01/2024.
    DayFirst,
    /// As in 1/31/2024.
    MonthFirst,
    /// As in 24/01/31.
    YearFirst,
}
keywords!(DateOrder, "the order of a date", { DayFirst => "dmy", MonthFirst => "mdy", YearFirst => "ymd" });

impl DateOrder {
    const ALL: [Self; 3] = [Self::DayFirst, Self::MonthFirst, Self::YearFirst];

    /// The order that reads more of these cells than any other does.
    pub(super) fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut counts = Self::ALL.map(|order| (0, order));
        for text in cells.filter(|text| seconds(text, None).is_none()) {
            counts.iter_mut().for_each(|(count, order)| *count += usize::from(seconds(text, Some(*order)).is_some()));
        }
        counts.sort_by_key(|&(count, _)| count);
        (counts[2].0 > counts[1].0).then_some(counts[2].1)
    }
}

/// Whether the text is a date in some order.
pub fn is_date(text: &str) -> bool {
    DateOrder::ALL.into_iter().any(|order| seconds(text, Some(order)).is_some())
}

/// Seconds from the start of 1970. With no order, only dates that need none are read.
pub fn seconds(text: &str, order: Option<DateOrder>) -> Option<f64> {
    let text = text.trim();
    let Some(colon) = text.find(':') else { return midnight(text, order) };
    let day = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let (time, zone) = text[day.len()..]
        .split_at(text[day.len()..].find(['Z', 'z', 'U', 'G', '+', '-']).unwrap_or(text.len() - day.len()));
    let time = durations::clock(time).map(durations::seconds).filter(|&time| time <= DAY)?;
    Some(midnight(day.trim_end_matches(['T', ' ', ',', '_']), order)? - offset(zone)? + time)
}

/// The same for a number such as 20240131.
pub fn compact_seconds(number: f64) -> Option<f64> {
    let digits = ((19e6..21e6).contains(&number) && number.fract() == 0.0).then_some(number as u32)?;
    start_of(digits / 10_000, digits / 100 % 100, digits % 100)
}

/// The ISO 8601 text of a whole number of seconds.
pub fn written(seconds: f64) -> Option<String> {
    let moment = ORIGIN.at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds as i64)).ok()?;
    Some(if seconds % DAY == 0.0 { moment.date().to_string() } else { moment.to_string() })
}

pub fn digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
    (lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().ok())?
}

fn start_of(year: u32, month: u32, day: u32) -> Option<f64> {
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.duration_since(ORIGIN).as_secs() as f64)
}

fn midnight(text: &str, order: Option<DateOrder>) -> Option<f64> {
    let mut parts = text.split(['-', '/', '.', ' ', ',', '年', '月', '日']).filter(|part| !part.is_empty());
    let (a, b, c, None) = (parts.next()?, parts.next(), parts.next(), parts.next()) else { return None };
    let Some(b) = b else { return compact_seconds(digits(text, 8..=8)?.into()) };
    let named = |part: &str| {
        let is_it =
            |month: &&str| part.len() >= 3 && month.get(..part.len()).is_some_and(|m| m.eq_ignore_ascii_case(part));
        MONTHS.iter().position(is_it).map(|index| index as u32 + 1)
    };
    let [year, month, day] = match (c, order) {
        (None, _) if a.len() == 4 && b.len() == 2 && text.contains(['-', '/']) => [a, b, "1"],
        (None, _) if b.len() == 4 && (named(a).is_some() || text.contains('/')) => [b, a, "1"],
        (None, _) => return None,
        (Some(c), _) if named(a).is_some() => [c, a, b],
        (Some(c), _) if a.len() == 4 => [a, b, c],
        (Some(c), Some(DateOrder::YearFirst)) if c.len() <= 2 => [a, b, c],
        (Some(c), _) if named(b).is_some() => [c, b, a],
        (Some(c), Some(DateOrder::DayFirst)) => [c, b, a],
        (Some(c), Some(DateOrder::MonthFirst)) => [c, a, b],
        _ => return None,
    };
    // Two digits are read as POSIX reads them: 1969 to 2068.
    let year = digits(year, 4..=4).or_else(|| digits(year, 2..=2).map(|year| 1969 + (year + 31) % 100))?;
    start_of(year, digits(month, 1..=2).or_else(|| named(month))?, digits(day, 1..=2)?)
}

/// Seconds ahead of UTC.
fn offset(zone: &str) -> Option<f64> {
    let zone = ["UTC", "GMT", "Z", "z"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    if zone.is_empty() {
        return Some(0.0);
    }
    let (sign, size) =
        zone.strip_prefix('+').map(|size| (60.0, size)).or(zone.strip_prefix('-').map(|size| (-60.0, size)))?;
    let (hours, minutes) =
        size.split_once(':').or(size.split_at_checked(2).filter(|_| size.len() == 4)).unwrap_or((size, "00"));
    let (hours, minutes) = (digits(hours, 1..=2).filter(|&h| h < 24)?, digits(minutes, 2..=2).filter(|&m| m < 60)?);
    Some(sign * f64::from(hours * 60 + minutes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_moment() {
        const MIDNIGHT: f64 = 1_706_659_200.0;
        for text in
            ["2024-01-31", "2024/1/31", "20240131", "31 Jan 2024", "31-JAN-24", "January 31, 2024", "2024年1月31日"]
        {
            assert_eq!(seconds(text, None), Some(MIDNIGHT), "{text}");
        }
        for text in ["2024-01-31T14:30:00Z", "2024-01-31 15:30+01:00", "1/31/24 2:30 PM", "2024-01-31 09:00:00.0 -0530"]
        {
            assert_eq!(seconds(text, Some(DateOrder::MonthFirst)), Some(MIDNIGHT + 14.5 * 3600.0), "{text}");
        }
        assert_eq!(written(MIDNIGHT + 61.0).unwrap(), "2024-01-31T00:01:01");
    }

    #[test]
    fn what_is_no_date_is_not_read() {
        for text in
            ["2023-02-29", "2024-01-31 25:00", "2024-01-31 10:00 EST", "1.5", "2024.01", "S-1-2", "12:30", ":", "é:"]
        {
            assert!(!is_date(text), "{text}");
        }
    }

    #[test]
    fn the_order_is_taken_only_from_cells_that_show_it() {
        let order = |cells: &[&str]| DateOrder::of(cells.iter().copied());
        assert_eq!(order(&["01/02/2024", "13/02/2024"]), Some(DateOrder::DayFirst));
        assert_eq!(order(&["01/02/24", "02/13/24"]), Some(DateOrder::MonthFirst));
        assert_eq!(order(&["01/02/2024", "2024-02-13"]), None);
        assert_eq!(order(&["13/02/24"]), None);
    }
}
