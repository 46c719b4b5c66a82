//! Rows of a NumPy array of one or two dimensions.

use std::io::{self, BufReader};

use half::f16;
use npyz::{DType, NpyFile, Order, TimeUnits, TypeChar};

use super::ticks::{DAY, Meaning};
use super::{Bytes, Opened, Source, Stored, damaged, guarded};
use crate::Result;
use crate::error::reject;
use crate::table::limits;
use crate::table::record::Record;

const KIND: &str = "NPY file";

pub fn open(bytes: Bytes) -> Result<Opened> {
    guarded(KIND, || {
        let file = NpyFile::new(BufReader::with_capacity(1 << 16, bytes)).map_err(|cause| damaged(KIND, cause))?;
        let (rows, width) = match *file.shape() {
            [rows] => (rows, 1),
            [rows, width] if (1..=limits::COLUMNS as u64).contains(&width) => (rows, width as usize),
            ref shape => reject!("an array of shape {shape:?} is no table of rows with 1 to 16,384 columns"),
        };
        let is_by_column = file.order() == Order::Fortran && width > 1;
        if is_by_column && rows.saturating_mul(width as u64) > limits::KEPT_CELLS as u64 {
            reject!("an array in Fortran order is read whole, and this is past the limit of 200 million cells");
        }
        let (kind, held) = (file.dtype().descr(), is_by_column.then(|| rows as usize * width));
        if let Some(meaning) = time_of(&file.dtype())? {
            // The least number is NumPy's mark for a gap.
            let push = move |row: &mut Record, ticks: i64| match ticks {
                i64::MIN => {
                    row.push("");
                    Ok(())
                }
                _ => meaning.push(row, ticks.into()),
            };
            let ticks = file.data::<i64>().map_err(|cause| damaged(KIND, cause))?;
            return array(ticks, width, held, meaning.stored().unwrap_or(Stored::Text), push);
        }
        // A file that does not hold one type is handed back, to be tried as the next.
        macro_rules! try_types {
            ($($type:ty => $stored:ident, $push:expr;)+) => {{
                $(let file = match file.try_data::<$type>() {
                    Ok(values) => return array(values, width, held, Stored::$stored, |row, value: $type| {
                        $push(row, value);
                        Ok(())
                    }),
                    Err(file) => file,
                };)+
                drop(file);
            }};
        }
        try_types! {
            f64 => Float, Record::push_number;
            f32 => Float, Record::push_number;
            f16 => Float, Record::push_number;
            bool => Boolean, Record::push_boolean;
            i64 => Integer, Record::push_integer;
            i32 => Integer, Record::push_integer;
            i16 => Integer, Record::push_integer;
            i8 => Integer, Record::push_integer;
            u64 => Text, Record::push_integer;
            u32 => Integer, Record::push_integer;
            u16 => Integer, Record::push_integer;
            u8 => Integer, Record::push_integer;
        }
        reject!(
            "the array's type is {}, not booleans, times, or numbers of up to 64 bits: convert it, or save it as CSV",
            kind.escape_debug()
        )
    })
}

/// What the ticks of a `datetime64` or a `timedelta64` stand for. Other types have none.
fn time_of(kind: &DType) -> Result<Option<Meaning>> {
    let DType::Plain(kind) = kind else { return Ok(None) };
    let Some(units) = kind.time_units() else { return Ok(None) };
    let unit = match units {
        TimeUnits::Week => 7 * DAY,
        TimeUnits::Day => DAY,
        TimeUnits::Hour => DAY / 24,
        TimeUnits::Minute => 60_000_000_000,
        TimeUnits::Second => 1_000_000_000,
        TimeUnits::Millisecond => 1_000_000,
        TimeUnits::Microsecond => 1000,
        TimeUnits::Nanosecond => 1,
        _ => reject!("the array's times count in {}: convert them to a unit from weeks to nanoseconds", units.to_str()),
    };
    Ok(Some(match kind.type_char() {
        TypeChar::TimeDelta => Meaning::Duration { unit },
        _ if unit >= DAY => Meaning::Date { unit },
        _ => Meaning::Moment { unit, is_utc: false },
    }))
}

/// `held` is the number of values, if they come column by column and so must all be held.
fn array<T: Copy + Send + 'static>(
    values: impl Iterator<Item = io::Result<T>> + Send + 'static,
    width: usize,
    held: Option<usize>,
    stored: Stored,
    push: impl Fn(&mut Record, T) -> Result<()> + Send + 'static,
) -> Result<Opened> {
    let values: Box<dyn Iterator<Item = io::Result<T>> + Send> = if let Some(count) = held {
        optrec::memory::claim::<T>(count);
        let mut all = Vec::with_capacity(count);
        for value in values {
            all.push(value.map_err(|cause| damaged(KIND, cause))?);
        }
        Box::new((0..all.len()).map(move |place| Ok(all[place % width * (all.len() / width) + place / width])))
    } else {
        Box::new(values)
    };
    Ok(Opened { declared: Some((None, vec![stored; width])), ..Opened::new(Rows { values, width, push }) })
}

struct Rows<T, P> {
    values: Box<dyn Iterator<Item = io::Result<T>> + Send>,
    width: usize,
    push: P,
}

impl<T, P: Fn(&mut Record, T) -> Result<()> + Send> Source for Rows<T, P> {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        row.clear();
        for value in self.values.by_ref().take(self.width) {
            (self.push)(row, value.map_err(|cause| damaged(KIND, cause))?)?;
        }
        Ok(row.len() > 0)
    }
}
