//! What a binary file means by a whole number, as a cell.

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use optrec::duration_text;

use super::Stored;
use crate::Result;
use crate::error::reject;
use crate::table::record::Record;

/// Nanoseconds in a day.
pub const DAY: i128 = 86_400_000_000_000;

/// What the whole numbers of a column stand for. Units of time are in nanoseconds.
#[derive(Clone, Copy)]
pub enum Meaning {
    Plain,
    Unsigned,
    Decimal { scale: i32 },
    Date { unit: i128 },
    Clock { unit: i128 },
    Duration { unit: i128 },
    Moment { unit: i128, is_utc: bool },
}

fn after_origin(nanoseconds: i128) -> Result<DateTime> {
    let (seconds, rest) = (i64::try_from(nanoseconds / 1_000_000_000), (nanoseconds % 1_000_000_000) as i32);
    let origin = date(1970, 1, 1).at(0, 0, 0, 0);
    match seconds.ok().and_then(|seconds| origin.checked_add(SignedDuration::new(seconds, rest)).ok()) {
        Some(moment) => Ok(moment),
        None => reject!("a date is past the year 9999"),
    }
}

/// Every digit of `number` / 10^`scale`, less zeros at the end of its fraction.
fn decimal_text(number: i128, scale: i32) -> String {
    let Ok(places @ 1..=38) = usize::try_from(scale) else {
        return if scale == 0 { number.to_string() } else { format!("{number}e{}", -i64::from(scale)) };
    };
    let digits = format!("{:01$}", number.unsigned_abs(), places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    let text = format!("{}{whole}.{}", if number < 0 { "-" } else { "" }, fraction.trim_end_matches('0'));
    text.trim_end_matches('.').into()
}

impl Meaning {
    pub fn push(self, cells: &mut Record, number: i128) -> Result<()> {
        match self {
            Self::Plain | Self::Unsigned => cells.push_integer(number),
            Self::Decimal { scale } => cells.push_exact(&decimal_text(number, scale)),
            Self::Date { unit } => cells.push(after_origin(number.saturating_mul(unit))?.date()),
            Self::Clock { unit } if (0..DAY).contains(&number.saturating_mul(unit)) => {
                cells.push(after_origin(number * unit)?.time());
            }
            // Some writers store a duration as a time of day.
            Self::Clock { unit } | Self::Duration { unit } => cells.push(duration_text(number.saturating_mul(unit))),
            Self::Moment { unit, is_utc } => cells.push(format_args!(
                "{}{}",
                after_origin(number.saturating_mul(unit))?,
                if is_utc { "Z" } else { "" }
            )),
        }
        Ok(())
    }

    /// The type of a column of dates or durations.
    pub fn stored(self) -> Option<Stored> {
        match self {
            Self::Date { .. } => Some(Stored::Date),
            Self::Moment { is_utc, .. } => Some(Stored::Moment { is_utc }),
            Self::Duration { unit } => Some(Stored::Duration { tick: unit.min(1_000_000_000) as i32 }),
            _ => None,
        }
    }
}
