//! Each kind of file as records of cells. The kind is told by the first bytes.

pub mod arrow;
pub mod ascii_grid;
pub mod frame;
mod geo_eas;
pub mod geotiff;
mod las;
mod npy;
mod parquet;
pub mod plain;
mod points;
mod rdb;
mod separator;
mod text;
mod ticks;
mod workbook;

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Take};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use flate2::read::MultiGzDecoder;
use optrec::Cells;
use optrec::grid::Polygon;
use optrec::memory::Shortage;

use super::record::Record;
use super::{TableOptions, limits};
use crate::error::reject;
use crate::{Error, Result};

/// The layout is found from up to this many filled rows, or bytes.
const HEAD: (usize, usize) = (1000, 4 << 20);

/// The first bytes of files that are not read.
const OTHERS: [(&[u8], &str); 22] = [
    (b"CDF\x01", "a NetCDF file"),
    (b"CDF\x02", "a NetCDF file"),
    (b"\x89HDF", "an HDF5 or NetCDF file"),
    (b"GRIB\0", "a GRIB file"),
    (b"\0\0\x27\x0a", "a shapefile"),
    (b"SQLite format 3", "an SQLite database or a GeoPackage"),
    (b"LASF\0", "a lidar point cloud"),
    (b"DSAA\n", "a Surfer grid"),
    (b"DSAA\r", "a Surfer grid"),
    (b"DSRB\x04", "a Surfer grid"),
    (b"north:", "a GRASS grid"),
    (b"##TITLE=", "a JCAMP-DX spectrum"),
    (b"ARROW1\0", "a Feather file"),
    (b"MATLAB 5.0", "a MATLAB file"),
    (b"MATLAB 7.3", "a MATLAB file"),
    (b"%PDF-", "a PDF document"),
    (b"\x89PNG", "a picture"),
    (b"\xff\xd8\xff", "a picture"),
    (b"BZh91AY", "packed by bzip2"),
    (b"\xfd7zXZ", "packed by xz"),
    (b"\x28\xb5\x2f\xfd", "packed by Zstandard"),
    (b"7z\xbc\xaf", "a 7z archive"),
];

type Bytes = Box<dyn Read + Send>;

/// Rows in order.
pub trait Source: Send {
    /// Replaces the record with the next row, and says whether there was one.
    fn read(&mut self, row: &mut Record) -> Result<bool>;

    /// Adds and counts up to `most` rows that are plainly data of this width, where that is quicker than one by one.
    fn read_plain(&mut self, _cells: &mut Record, _width: usize, _most: usize) -> usize {
        0
    }
}

/// The type that a file gives a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stored {
    Text,
    Float,
    Integer,
    Boolean,
    Date,
    Moment {
        is_utc: bool,
    },
    /// Ticks of so many nanoseconds.
    Duration {
        tick: i32,
    },
    /// A decimal with more digits than a double holds.
    Decimal {
        precision: i32,
        scale: i32,
    },
}

impl Stored {
    /// The type that holds the cells of a frame.
    pub fn of(cells: &Cells) -> Self {
        match cells {
            Cells::Numbers(_) => Self::Float,
            Cells::Booleans(_) => Self::Boolean,
            Cells::Times(_) => Self::Moment { is_utc: false },
            Cells::Durations(_) => Self::Duration { tick: 1 },
            Cells::Text(_) | Cells::Labels(_) => Self::Text,
        }
    }
}

/// A file that is ready to be read.
pub struct Opened {
    pub source: Box<dyn Source>,
    /// The names, if it has any, and the types of the columns, where the file declares them.
    pub declared: Option<(Option<Vec<String>>, Vec<Stored>)>,
    /// What separates the cells of a text file.
    pub separator: Option<u8>,
    pub remarks: Vec<String>,
    /// The polygons of each row, if the rows are zones.
    pub zones: Option<Vec<Vec<Polygon>>>,
}

impl Opened {
    fn new(source: impl Source + 'static) -> Self {
        Self { source: Box::new(source), declared: None, separator: None, remarks: Vec::new(), zones: None }
    }

    fn declared(source: impl Source + 'static, names: Vec<String>, types: Vec<Stored>) -> Self {
        Self { declared: Some((Some(names), types)), ..Self::new(source) }
    }
}

/// The first rows of a source, counted from below the line `above`.
pub fn head(source: &mut dyn Source, above: usize) -> Result<Vec<Record>> {
    let (mut rows, mut row, mut filled, mut bytes) = (Vec::new(), Record::default(), 0, 0);
    while filled < HEAD.0 && (bytes < HEAD.1 || rows.len() < 3) && source.read(&mut row)? {
        filled += usize::from(row.extent() > 0 && row.line > above);
        bytes += row.bytes() + size_of::<Record>();
        rows.push(row.clone());
    }
    Ok(rows)
}

/// As [`open`]. Parquet is read from its end, which in a file needs no copy in memory.
pub fn open_file(mut file: File, options: &TableOptions) -> Result<Opened> {
    let (start, found) = (take(&mut file, 4)?, file.metadata()?);
    if start == b"PAR1" && found.is_file() {
        file.rewind()?;
        return parquet::open(file);
    }
    open(Box::new(Cursor::new(start).chain(file)), options)
}

/// Opens a table of any kind, packed or not.
pub fn open(bytes: Bytes, options: &TableOptions) -> Result<Opened> {
    match peek(bytes, 2)? {
        (start, bytes) if start == [0x1f, 0x8b] => {
            open_unpacked(Box::new(Gzip { decoder: MultiGzDecoder::new(bytes.take(u64::MAX)), unpacked: 0 }), options)
        }
        (_, bytes) => open_unpacked(bytes, options),
    }
}

fn open_unpacked(bytes: Bytes, options: &TableOptions) -> Result<Opened> {
    let (start, bytes) = peek(bytes, 16)?;
    if let Some((_, kind)) = OTHERS.iter().find(|(signature, _)| start.starts_with(signature)) {
        reject!("this is {kind}, which optrec does not read: save its table as CSV or Parquet, or its map as GeoTIFF");
    }
    match &start[..start.len().min(4)] {
        start if geotiff::recognises(start) => geotiff::open(whole(bytes)?),
        b"PAR1" => parquet::open(bytes::Bytes::from(whole(bytes)?)),
        b"\x93NUM" => npy::open(bytes),
        b"\xd0\xcf\x11\xe0" => workbook::open(&whole(bytes)?, options),
        b"PK\x03\x04" => {
            let archive = whole(bytes)?;
            match only_entry(&archive)? {
                Some(entry) if !entry.starts_with(b"PK\x03\x04") => {
                    open_unpacked(Box::new(Cursor::new(entry)), options)
                }
                _ => workbook::open(&archive, options),
            }
        }
        _ => text::open(bytes, options),
    }
}

fn take(bytes: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(count.min(1 << 20) as usize);
    bytes.take(count).read_to_end(&mut start).map(|_| start)
}

/// The first bytes, and all of them again.
fn peek(mut bytes: Bytes, count: u64) -> io::Result<(Vec<u8>, Bytes)> {
    let start = take(&mut bytes, count)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}

fn whole(mut bytes: impl Read) -> Result<Vec<u8>> {
    match take(&mut bytes, limits::WHOLE + 1)? {
        all if all.len() as u64 > limits::WHOLE => {
            reject!("it has to be read whole, and is past the limit of 2 GiB for that")
        }
        all => Ok(all),
    }
}

/// Holds a zip archive to the limits, and gives its file if it has just one, as a workbook never has.
fn only_entry(bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let fault = |cause| damaged("zip archive", cause);
    let (mut archive, mut total, mut files) =
        (zip::ZipArchive::new(Cursor::new(bytes)).map_err(fault)?, 0_u64, Vec::new());
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(fault)?;
        let size = entry.size();
        total = total.saturating_add(size);
        limits::check_unpacked(total, bytes.len() as u64)?;
        if total > limits::WHOLE {
            reject!("it unpacks to more than the limit of 2 GiB: save it as CSV or Parquet");
        }
        files.extend((entry.is_file() && !entry.name_raw().starts_with(b"__MACOSX/")).then_some(index));
        // The sizes that an archive states bind nobody, so each is checked before another reader believes it.
        if io::copy(&mut entry.take(size + 1), &mut io::sink()).map_err(|cause| damaged("zip archive", cause))? > size {
            return Err(damaged("zip archive", "an entry is larger than it says"));
        }
    }
    // The cells of a workbook take about as much room as its files.
    optrec::memory::claim::<u8>(total as usize);
    let [index] = files[..] else { return Ok(None) };
    whole(archive.by_index(index).map_err(fault)?).map(Some)
}

struct Gzip {
    /// The reader inside counts down the packed bytes.
    decoder: MultiGzDecoder<Take<Bytes>>,
    unpacked: u64,
}

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count =
            self.decoder.read(buffer).map_err(|cause| io::Error::other(damaged("gzip file", cause).to_string()))?;
        self.unpacked += count as u64;
        limits::check_unpacked(self.unpacked, u64::MAX - self.decoder.get_ref().limit()).map(|()| count)
    }
}

fn damaged(kind: &str, cause: impl std::fmt::Display) -> Error {
    Error::Table(format!("this {kind} is damaged or cut short ({})", cause.to_string().escape_debug()))
}

/// Runs the reader of a binary format. These index by sizes that they take from the file, so damage can make them panic.
/// That is a refusal and no bug of ours, so it is kept from the panic hook.
fn guarded<T>(kind: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |about| {
            if !IS_GUARDED.get() {
                usual(about);
            }
        }));
    });
    IS_GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    result.unwrap_or_else(|cause| match cause.downcast::<Shortage>() {
        Ok(shortage) => Err(optrec::Error::OutOfMemory(*shortage).into()),
        Err(_) => Err(damaged(kind, "its parts do not agree")),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_reader_that_panics_refuses_its_file() {
        let refusal = super::guarded::<()>("workbook", || panic!("out of range")).unwrap_err();
        assert!(refusal.to_string().starts_with("this workbook is damaged"));
    }
}
