//! Rows as Parquet, with a row group for each block.

use std::collections::HashMap;
use std::io::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

use jiff::civil::{DateTime, date};
use optrec::{Verdict, parse_duration};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::Type;

use crate::Result;
use crate::error::reject;
use crate::table::Block;
use crate::table::source::{Stored, arrow};

pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    /// The types of the query's own columns.
    types: Vec<Stored>,
    /// Which results are verdicts.
    verdicts: Vec<bool>,
}

/// The system's own error where there is one, so that a full disk or a closed pipe is seen as such.
fn failure(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |system| *system),
        other => io::Error::other(other),
    }
}

fn field(name: &str, stored: Stored) -> Result<Arc<Type>, ParquetError> {
    let (physical, logical) = match stored {
        Stored::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Stored::Float => (Physical::DOUBLE, None),
        Stored::Integer | Stored::Duration { .. } => (Physical::INT64, None),
        Stored::Boolean => (Physical::BOOLEAN, None),
        Stored::Date => (Physical::INT32, Some(LogicalType::Date)),
        Stored::Moment { is_utc } => (Physical::INT64, Some(LogicalType::timestamp(is_utc, TimeUnit::MICROS))),
        Stored::Decimal { precision, scale } => {
            let field = Type::primitive_type_builder(name, Physical::FIXED_LEN_BYTE_ARRAY).with_length(16);
            let field = field.with_logical_type(Some(LogicalType::decimal(scale, precision)));
            let field = field.with_precision(precision).with_scale(scale);
            return field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new);
        }
    };
    let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
    field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}

/// The digits of a decimal, as the whole number that has so many of them after the point.
fn unscaled(cell: &str, scale: i32) -> Option<i128> {
    let (whole, fraction) = cell.split_once('.').unwrap_or((cell, ""));
    format!("{whole}{fraction:0<0$}", usize::try_from(scale).ok()?).parse().ok()
}

/// The cells of a column that its file holds as numbers.
fn stored_numbers<T: FromStr>(block: &Block, column: usize, cast: fn(f64) -> T) -> impl Iterator<Item = Option<T>> {
    (0..block.rows())
        .map(move |row| block.double(row, column).map(cast).or_else(|| block.cell(row, column).parse().ok()))
}

fn write_column<T: DataType>(
    group: &mut SerializedRowGroupWriter<impl Write + Send>,
    cells: impl Iterator<Item = Option<T::T>>,
) -> io::Result<()> {
    let mut levels = Vec::new();
    let values = Vec::from_iter(cells.inspect(|cell| levels.push(i16::from(cell.is_some()))).flatten());
    let mut column = group.next_column().map_err(failure)?.ok_or_else(|| io::Error::other("a result has no name"))?;
    column.typed::<T>().write_batch(&values, Some(&levels), None).and_then(|_| column.close()).map_err(failure)
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(writer: W, names: &[String], types: Vec<Stored>, verdicts: Vec<bool>) -> Result<Self> {
        let mut places = HashMap::new();
        for (place, name) in (1_usize..).zip(names) {
            if let Some(first) = places.insert(name, place) {
                reject!(
                    "columns {first} and {place} are both named {name:?}, which readers of Parquet refuse: rename one, \
                     or write CSV"
                );
            }
        }
        let results = verdicts.iter().map(|&is_verdict| if is_verdict { Stored::Text } else { Stored::Float });
        let all = types.iter().copied().chain(results);
        let fields = names.iter().zip(all.clone()).map(|(name, stored)| field(name, stored)).collect::<Result<_, _>>();
        let schema = fields.and_then(|fields| Type::group_type_builder("schema").with_fields(fields).build());
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
        let has_durations = types.iter().any(|stored| matches!(stored, Stored::Duration { .. }));
        let units =
            has_durations.then(|| vec![KeyValue::new(arrow::KEY.into(), arrow::encoded(names.iter().zip(all)))]);
        let properties = properties.set_key_value_metadata(units);
        let file =
            schema.and_then(|schema| SerializedFileWriter::new(writer, schema.into(), properties.build().into()));
        Ok(Self { file: file.map_err(failure)?, types, verdicts })
    }

    pub fn write(&mut self, block: &Block, results: &[Vec<f64>]) -> Result<()> {
        let mut group = self.file.next_row_group().map_err(failure)?;
        let present = |number: &f64| Some(*number).filter(|number| !number.is_nan());
        let since_origin = |cell: &str| {
            Some(cell.trim_end_matches('Z').parse::<DateTime>().ok()?.duration_since(date(1970, 1, 1).into()))
        };
        for (column, stored) in self.types.iter().enumerate() {
            let (group, cells) = (&mut group, block.column(column));
            let filled = cells.map(|cell| Some(cell).filter(|cell| !cell.is_empty()));
            match stored {
                Stored::Text => write_column::<ByteArrayType>(group, filled.map(|cell| Some(cell?.into()))),
                Stored::Float if block.typed(column).all(str::is_empty) => {
                    write_column::<DoubleType>(group, stored_numbers(block, column, |number| number))
                }
                Stored::Float => write_column::<DoubleType>(group, block.numbers(column)?.iter().map(present)),
                Stored::Integer => {
                    write_column::<Int64Type>(group, stored_numbers(block, column, |number| number as i64))
                }
                Stored::Boolean => write_column::<BoolType>(group, filled.map(|cell| Some(cell? == "TRUE"))),
                Stored::Date => write_column::<Int32Type>(
                    group,
                    filled.map(|cell| Some((since_origin(cell?)?.as_hours() / 24) as i32)),
                ),
                Stored::Duration { tick } => write_column::<Int64Type>(
                    group,
                    filled.map(|cell| (parse_duration(cell?)? / i128::from(*tick)).try_into().ok()),
                ),
                Stored::Decimal { scale, .. } => write_column::<FixedLenByteArrayType>(
                    group,
                    filled.map(|cell| Some(unscaled(cell?, *scale)?.to_be_bytes().to_vec().into())),
                ),
                Stored::Moment { .. } => {
                    write_column::<Int64Type>(group, filled.map(|cell| Some(since_origin(cell?)?.as_micros() as i64)))
                }
            }?;
        }
        let word = |&code: &f64| Some(Verdict::from_code(code)?.to_string().into_bytes().into());
        for (column, is_verdict) in results.iter().zip(&self.verdicts) {
            match is_verdict {
                true => write_column::<ByteArrayType>(&mut group, column.iter().map(word)),
                false => write_column::<DoubleType>(&mut group, column.iter().map(present)),
            }?;
        }
        Ok(group.close().map(drop).map_err(failure)?)
    }

    pub fn finish(self) -> io::Result<W> {
        self.file.into_inner().map_err(failure)
    }
}
