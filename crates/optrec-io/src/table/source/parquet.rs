//! Rows of a Parquet file, a batch at a time.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;

use super::ticks::{DAY, Meaning};
use super::{Opened, Source, Stored, arrow, damaged, guarded};
use crate::error::reject;
use crate::table::limits;
use crate::table::record::Record;
use crate::{Error, Result};

const KIND: &str = "Parquet file";
/// Rows in a batch. So many cells of the greatest length still fit in one record.
const BATCH: usize = 1024;

impl From<ParquetError> for Error {
    fn from(cause: ParquetError) -> Self {
        damaged(KIND, cause)
    }
}

struct Column {
    place: usize,
    description: ColumnDescPtr,
    meaning: Meaning,
    reader: Option<ColumnReader>,
    batch: Record,
}

struct Rows {
    file: Box<dyn FileReader>,
    columns: Vec<Column>,
    groups_read: usize,
    /// The rows of this group that are in no batch yet.
    left: usize,
    /// The place of the next row in the batch.
    next: usize,
}

pub fn open(bytes: impl ChunkReader + 'static) -> Result<Opened> {
    guarded(KIND, || {
        let packed = bytes.len();
        let file = SerializedFileReader::new(bytes)?;
        let chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
        limits::check_unpacked(chunks.fold(0, |sum: u64, c| sum.saturating_add(c.uncompressed_size() as u64)), packed)?;
        let (about, mut columns, mut remarks) = (file.metadata().file_metadata(), Vec::new(), Vec::new());
        let schema =
            metadata(about, arrow::KEY).map(arrow::decoded).transpose().map_err(|cause| damaged(KIND, cause))?;
        for (place, description) in about.schema_descr().columns().iter().cloned().enumerate() {
            if description.max_rep_level() > 0 {
                remarks.push(format!("passed over the column {:?}, which holds lists", description.path().parts()[0]));
            } else {
                columns.push(Column {
                    place,
                    meaning: meaning(&description, schema.as_deref())?,
                    description,
                    reader: None,
                    batch: Record::default(),
                });
            }
        }
        if !(1..=limits::COLUMNS).contains(&columns.len()) {
            reject!("a table has 1 to 16,384 columns, but this has {}", columns.len());
        }
        let index = index_columns(about).unwrap_or_default();
        columns.sort_by_key(|column| !index.iter().any(|name| name == column.description.name()));
        let (names, types) = columns.iter().map(|column| (column.description.path().string(), column.stored())).unzip();
        let rows = Rows { file: Box::new(file), columns, groups_read: 0, left: 0, next: 0 };
        Ok(Opened { declared: Some((Some(names), types)), remarks, ..Opened::new(rows) })
    })
}

fn metadata<'a>(about: &'a FileMetaData, key: &str) -> Option<&'a str> {
    about.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
}

/// pandas stores its index after the other columns, but shows it before them.
fn index_columns(about: &FileMetaData) -> Option<Vec<serde_json::Value>> {
    serde_json::from_str::<serde_json::Value>(metadata(about, "pandas")?)
        .ok()?
        .get("index_columns")?
        .as_array()
        .cloned()
}

fn meaning(description: &ColumnDescPtr, schema: Option<&[u8]>) -> Result<Meaning> {
    use ConvertedType as Old;
    if let Some(schema) = schema.filter(|_| description.physical_type() == Type::INT64)
        && !matches!(description.logical_type_ref(), Some(LogicalType::Time(_)))
        && let Some(tick) = arrow::tick(schema, description.path().parts()).map_err(|cause| damaged(KIND, cause))?
    {
        return Ok(Meaning::Duration { unit: tick.into() });
    }
    let nanoseconds = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1_000_000,
        TimeUnit::MICROS => 1000,
        TimeUnit::NANOS => 1,
    };
    Ok(match (description.logical_type_ref(), description.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => {
            Meaning::Moment { unit: nanoseconds(&time.unit), is_utc: time.is_adjusted_to_u_t_c }
        }
        (Some(LogicalType::Time(time)), _) => Meaning::Clock { unit: nanoseconds(&time.unit) },
        (_, Old::TIMESTAMP_MILLIS) => Meaning::Moment { unit: 1_000_000, is_utc: true },
        (_, Old::TIMESTAMP_MICROS) => Meaning::Moment { unit: 1000, is_utc: true },
        (_, Old::TIME_MILLIS) => Meaning::Clock { unit: 1_000_000 },
        (_, Old::TIME_MICROS) => Meaning::Clock { unit: 1000 },
        (_, Old::DATE) => Meaning::Date { unit: DAY },
        (_, Old::DECIMAL) => Meaning::Decimal { scale: description.type_scale() },
        (_, Old::UINT_32 | Old::UINT_64) => Meaning::Unsigned,
        _ if description.physical_type() == Type::INT96 => Meaning::Moment { unit: 1000, is_utc: false },
        _ => Meaning::Plain,
    })
}

impl Meaning {
    fn push_bytes(self, cells: &mut Record, description: &ColumnDescPtr, value: &ByteArray) -> Result<()> {
        let bytes = value.data();
        match (self, std::str::from_utf8(bytes)) {
            _ if bytes.len() > limits::CELL => reject!("a cell of {:?} is past the limit of 1 MiB", description.name()),
            (Self::Decimal { .. }, _) if bytes.len() > 16 => {
                reject!("{:?} has decimals of over 38 digits", description.name())
            }
            (Self::Decimal { .. }, _) => {
                let sign = -i128::from(bytes.first().is_some_and(|&byte| byte >= 0x80));
                self.push(cells, bytes.iter().fold(sign, |number, &byte| number << 8 | i128::from(byte)))?;
            }
            _ if description.logical_type_ref() == Some(&LogicalType::Float16) => {
                let Field::Float16(number) = Field::convert_byte_array(description, value.clone())? else {
                    return Err(damaged(KIND, "a number of half precision is not stored as one"));
                };
                cells.push_number(number.to_f32());
            }
            // An interval of SQL is months, days and milliseconds. A month has no length in hours.
            _ if description.converted_type() == ConvertedType::INTERVAL
                && let (&[months, days, milliseconds], []) = bytes.as_chunks::<4>() =>
            {
                let [months, days, milliseconds] =
                    [months, days, milliseconds].map(|part| i128::from(u32::from_le_bytes(part)));
                match optrec::duration_text(days * DAY + milliseconds * 1_000_000) {
                    rest if months > 0 => cells.push(format_args!("{months} months {rest}")),
                    whole => cells.push(whole),
                }
            }
            (_, Ok(text)) if description.physical_type() == Type::BYTE_ARRAY => cells.push(text),
            _ => cells.push(String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")))),
        }
        Ok(())
    }
}

impl Column {
    fn stored(&self) -> Stored {
        match (self.meaning, self.description.physical_type()) {
            _ if let Some(stored) = self.meaning.stored() => stored,
            (Meaning::Decimal { scale }, _) if self.description.type_precision() > f64::DIGITS as i32 => {
                Stored::Decimal { precision: 38, scale }
            }
            _ if self.description.logical_type_ref() == Some(&LogicalType::Float16) => Stored::Float,
            (Meaning::Decimal { .. }, _) | (_, Type::FLOAT | Type::DOUBLE) => Stored::Float,
            (Meaning::Plain, Type::INT32 | Type::INT64) | (Meaning::Unsigned, Type::INT32) => Stored::Integer,
            (_, Type::BOOLEAN) => Stored::Boolean,
            _ => Stored::Text,
        }
    }

    fn read_batch(&mut self, rows: usize) -> Result<()> {
        let Self { description, meaning, reader: Some(reader), batch, .. } = self else { return Ok(()) };
        let (is_unsigned, job) =
            (matches!(meaning, Meaning::Unsigned), Batch { cells: batch, rows, level: description.max_def_level() });
        match reader {
            ColumnReader::BoolColumnReader(r) => job.read(r, |cells, &x| {
                cells.push_boolean(x);
                Ok(())
            }),
            ColumnReader::FloatColumnReader(r) => job.read(r, |cells, &x| {
                cells.push_number(x);
                Ok(())
            }),
            ColumnReader::DoubleColumnReader(r) => job.read(r, |cells, &x| {
                cells.push_number(x);
                Ok(())
            }),
            ColumnReader::Int32ColumnReader(r) if is_unsigned => {
                job.read(r, |cells, x| meaning.push(cells, x.cast_unsigned().into()))
            }
            ColumnReader::Int64ColumnReader(r) if is_unsigned => {
                job.read(r, |cells, x| meaning.push(cells, x.cast_unsigned().into()))
            }
            ColumnReader::Int32ColumnReader(r) => job.read(r, |cells, &x| meaning.push(cells, x.into())),
            ColumnReader::Int64ColumnReader(r) => job.read(r, |cells, &x| meaning.push(cells, x.into())),
            ColumnReader::Int96ColumnReader(r) => job.read(r, |cells, x| meaning.push(cells, x.to_micros().into())),
            ColumnReader::ByteArrayColumnReader(r) => job.read(r, |cells, x| meaning.push_bytes(cells, description, x)),
            ColumnReader::FixedLenByteArrayColumnReader(r) => {
                job.read(r, |cells, x| meaning.push_bytes(cells, description, x))
            }
        }
    }
}

/// The next cells of one column. A cell has a value if its definition level is `level`.
struct Batch<'a> {
    cells: &'a mut Record,
    rows: usize,
    level: i16,
}

impl Batch<'_> {
    fn read<T: DataType>(
        self,
        reader: &mut ColumnReaderImpl<T>,
        push: impl Fn(&mut Record, &T::T) -> Result<()>,
    ) -> Result<()> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        if reader.read_records(self.rows, Some(&mut levels), None, &mut values)?.0 != self.rows {
            return Err(damaged(KIND, "a column ends early"));
        }
        // A column that allows no gaps stores no levels.
        levels.resize(self.rows, self.level);
        let mut values = values.iter();
        self.cells.clear();
        for level in levels {
            match (level == self.level).then(|| values.next()).flatten() {
                Some(value) => push(self.cells, value)?,
                None => self.cells.push(""),
            }
        }
        Ok(())
    }
}

impl Rows {
    fn read_batch(&mut self) -> Result<bool> {
        while self.left == 0 {
            if self.groups_read == self.file.num_row_groups() {
                return Ok(false);
            }
            let group = self.file.get_row_group(self.groups_read)?;
            for column in &mut self.columns {
                column.reader = Some(group.get_column_reader(column.place)?);
            }
            self.left = group.metadata().num_rows().try_into().map_err(|cause| damaged(KIND, cause))?;
            self.groups_read += 1;
        }
        let rows = self.left.min(BATCH);
        self.columns.iter_mut().try_for_each(|column| column.read_batch(rows))?;
        (self.left, self.next) = (self.left - rows, 0);
        Ok(true)
    }
}

impl Source for Rows {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        if self.next == self.columns[0].batch.len() && !guarded(KIND, || self.read_batch())? {
            return Ok(false);
        }
        row.clear();
        for column in &self.columns {
            row.push_from(&column.batch, self.next);
            if row.bytes() > limits::ROW {
                reject!("a row is longer than the limit of 16 MiB");
            }
        }
        self.next += 1;
        Ok(true)
    }
}
