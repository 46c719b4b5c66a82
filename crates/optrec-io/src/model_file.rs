//! The model file: a zip archive of `model.json` and the arrays that it refers to. See `docs/model-file.md`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::path::Path;

use npyz::{DType, NpyHeader, WriterBuilder};
use optrec::{Array, Models, format};

use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::{Error, Output, Result};
use serde_json::Value;

/// The version of the format that this optrec writes.
pub const FORMAT_VERSION: u32 = format::VERSION;

const FORMAT: &str = "optrec-model";
const MAIN_ENTRY: &str = "model.json";
/// The type of the arrays, in NumPy's words, and how many of their numbers are copied at a time.
const NUMBER: &str = "<f8";
const PIECE: usize = 1 << 14;

/// The keys that every version has.
#[derive(Deserialize)]
struct Head {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Contents<M> {
    format: String,
    version: u32,
    arrays: usize,
    models: M,
}

fn array_entry(index: usize) -> String {
    format!("arrays/{index}.npy")
}

/// Writes a model to `path`. An earlier file there survives any failure.
///
/// # Errors
/// If the file cannot be written.
pub fn save(models: &Models, path: impl AsRef<Path>) -> Result<()> {
    let mut output = Output::create(path.as_ref())?;
    write_model(models, &mut output)?;
    Ok(output.commit()?)
}

/// Writes the bytes of a model file. The same model always gives the same bytes.
///
/// # Errors
/// If the writer fails.
pub fn write_model(models: &Models, writer: impl Write) -> Result<()> {
    let (text, arrays) = encoded(models)?;
    let mut archive = ZipWriter::new_stream(writer);
    if let Err(error) = write_entries(&mut archive, &text, &arrays) {
        // Dropping it would write on, and print the failure again.
        std::mem::forget(archive);
        return Err(error.into());
    }
    Ok(archive.finish().map(drop).map_err(io::Error::from)?)
}

// It has no type parameter, so that the code of a model's many parts is compiled here and not for each caller.
#[inline(never)]
fn encoded(models: &Models) -> Result<(Vec<u8>, Vec<Array>)> {
    let (models, arrays) = format::write(models)?;
    let contents = Contents { format: FORMAT.into(), version: FORMAT_VERSION, arrays: arrays.len(), models };
    Ok((serde_json::to_vec_pretty(&contents).map_err(io::Error::from)?, arrays))
}

fn write_entries(archive: &mut ZipWriter<impl Write + Seek>, text: &[u8], arrays: &[Array]) -> io::Result<()> {
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file(MAIN_ENTRY, options)?;
    archive.write_all(text)?;
    for (index, array) in arrays.iter().enumerate() {
        // The library writes the header. Its own loop over the numbers is several times slower than a copy.
        let (mut header, shape) = (Vec::new(), [array.len() as u64]);
        drop(npyz::WriteOptions::<f64>::new().dtype(number()).shape(&shape).writer(&mut header).begin_nd()?);
        let is_large = (header.len() + size_of_val(&**array)) as u64 >= u64::from(u32::MAX);
        archive.start_file(array_entry(index), options.large_file(is_large))?;
        archive.write_all(&header)?;
        for piece in array.chunks(PIECE) {
            archive.write_all(Vec::from_iter(piece.iter().map(|number| number.to_le_bytes())).as_flattened())?;
        }
    }
    Ok(())
}

fn number() -> DType {
    DType::Plain(NUMBER.parse().expect("that is a type of NumPy's"))
}

/// Reads the model at `path`, where `-` is standard input.
///
/// # Errors
/// As [`read_model`], or if the file cannot be opened.
pub fn load(path: impl AsRef<Path>) -> Result<Models> {
    let mut bytes = Vec::new();
    match path.as_ref() {
        path if path.is_file() => return read_model(BufReader::new(File::open(path)?)),
        path if path == Path::new("-") => io::stdin().read_to_end(&mut bytes)?,
        path => File::open(path)?.read_to_end(&mut bytes)?,
    };
    read_model(Cursor::new(bytes))
}

/// Reads the bytes of a model file.
///
/// # Errors
/// If they are no model, fail a checksum, or come from a later optrec.
pub fn read_model(mut reader: impl Read + Seek) -> Result<Models> {
    let bytes = reader.seek(SeekFrom::End(0))?;
    let mut archive = ZipArchive::new(reader).map_err(damaged)?;
    let text = entry(&mut archive, MAIN_ENTRY, |file| {
        let mut text = Vec::new();
        file.read_to_end(&mut text).map(|_| text)
    })?;
    let head: Head = serde_json::from_slice(&text).map_err(damaged)?;
    if head.format != FORMAT {
        return Err(damaged(format_args!("its format is {:?}", head.format)));
    }
    if head.version > FORMAT_VERSION {
        return Err(Error::LaterFormat(head.version));
    }
    optrec::memory::check::<u8>(bytes as usize).map_err(optrec::Error::OutOfMemory)?;
    let contents: Contents<Vec<Value>> = serde_json::from_slice(&text).map_err(damaged)?;
    let arrays =
        (0..contents.arrays).map(|index| entry(&mut archive, &array_entry(index), |file| read_array(file, bytes)));
    decoded(contents, arrays.collect::<Result<_>>()?)
}

#[inline(never)]
fn decoded(contents: Contents<Vec<Value>>, arrays: Vec<Array>) -> Result<Models> {
    format::read(contents.models, arrays, contents.version, serde_json::from_value).map_err(damaged)
}

/// Whether the file at `path` is laid out as a model, whole or not.
pub fn is_model_file(path: &Path) -> bool {
    const NAME_OFFSET: usize = 30;
    let mut start = [0; NAME_OFFSET + MAIN_ENTRY.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start.starts_with(b"PK")
        && start.ends_with(MAIN_ENTRY.as_bytes())
}

fn read_array(file: &mut dyn Read, bytes: u64) -> io::Result<Array> {
    let header = NpyHeader::from_reader(&mut *file)?;
    let (&[count], true) = (header.shape(), header.dtype() == number()) else {
        return Err(io::Error::other("it is no list of float64"));
    };
    // A damaged header may ask for more room than the file could fill.
    let count = usize::try_from(count).map_err(io::Error::other)?;
    let mut numbers = Vec::with_capacity(count.min(bytes as usize / size_of::<f64>()));
    let mut piece = vec![[0; 8]; count.min(PIECE)];
    while numbers.len() < count {
        let piece = &mut piece[..PIECE.min(count - numbers.len())];
        file.read_exact(piece.as_flattened_mut())?;
        numbers.extend(piece.iter().map(|&bytes| f64::from_le_bytes(bytes)));
    }
    Ok(numbers.into())
}

/// What `read` makes of an entry. Its checksum is tested only at its end, so nothing is believed before that.
fn entry<T>(
    archive: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> Result<T> {
    let mut file = archive.by_name(name).map_err(|_| damaged(format_args!("{name} is missing")))?;
    if file.compression() != zip::CompressionMethod::Stored {
        return Err(damaged(format_args!("{name} is compressed")));
    }
    let found = read(&mut file);
    io::copy(&mut file, &mut io::sink()).and(found).map_err(|cause| damaged(format_args!("{name}: {cause}")))
}

fn damaged(cause: impl Display) -> Error {
    Error::NotAModel(cause.to_string())
}
