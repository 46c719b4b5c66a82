//! Rows of a NumPy array of one or two dimensions.

use std::io::{self, BufReader};

use npyz::{NpyFile, Order};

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
        let kind = file.dtype().descr();
        // A file that does not hold one type is handed back, to be tried as the next.
        macro_rules! try_types {
            ($($type:ty => $stored:ident, $push:expr;)+) => {{
                $(let file = match file.try_data::<$type>() {
                    Ok(values) => return array(values, width, is_by_column, Stored::$stored, $push),
                    Err(file) => file,
                };)+
                drop(file);
            }};
        }
        try_types! {
            f64 => Float, Record::push_number;
            f32 => Float, Record::push_number;
            i64 => Integer, Record::push;
            i32 => Integer, Record::push;
            i16 => Integer, Record::push;
            i8 => Integer, Record::push;
            u64 => Text, Record::push;
            u32 => Integer, Record::push;
            u16 => Integer, Record::push;
            u8 => Integer, Record::push;
        }
        reject!(
            "the array's type is {}, not whole numbers, float32 or float64: convert it, or save it as CSV",
            kind.escape_debug()
        )
    })
}

fn array<T: Copy + Send + 'static>(
    values: impl Iterator<Item = io::Result<T>> + Send + 'static,
    width: usize,
    is_by_column: bool,
    stored: Stored,
    push: fn(&mut Record, T),
) -> Result<Opened> {
    let values: Box<dyn Iterator<Item = io::Result<T>> + Send> = if is_by_column {
        let mut all = Vec::new();
        for value in values {
            all.push(value.map_err(|cause| damaged(KIND, cause))?);
        }
        Box::new((0..all.len()).map(move |place| Ok(all[place % width * (all.len() / width) + place / width])))
    } else {
        Box::new(values)
    };
    Ok(Opened { declared: Some((None, vec![stored; width])), ..Opened::new(Rows { values, width, push }) })
}

struct Rows<T> {
    values: Box<dyn Iterator<Item = io::Result<T>> + Send>,
    width: usize,
    push: fn(&mut Record, T),
}

impl<T> Source for Rows<T> {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        row.clear();
        for value in self.values.by_ref().take(self.width) {
            (self.push)(row, value.map_err(|cause| damaged(KIND, cause))?);
        }
        Ok(row.len() > 0)
    }
}
