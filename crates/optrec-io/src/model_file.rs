//! The model file: a zip archive of `model.json` and the arrays that it refers to. See `docs/model-file.md`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, Write};
use std::path::Path;

use npyz::WriterBuilder;
use optrec::{Array, Models, array};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::{Error, Output, Result};

/// The version of the format that this optrec writes.
pub const FORMAT_VERSION: u32 = 1;

const FORMAT: &str = "optrec-model";
const MAIN_ENTRY: &str = "model.json";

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
pub fn write_model(models: &Models, mut writer: impl Write) -> Result<()> {
    let (models, arrays) = encoded(models);
    let contents = Contents {
        format: FORMAT.into(),
        version: FORMAT_VERSION,
        arrays: arrays.len(),
        models: models.map_err(io::Error::from)?,
    };
    let room = arrays.iter().map(|array| 512 + size_of_val(&**array)).sum::<usize>() + (1 << 14);
    let mut archive = ZipWriter::new(Cursor::new(Vec::with_capacity(room)));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file(MAIN_ENTRY, options).map_err(io::Error::from)?;
    archive.write_all(&serde_json::to_vec_pretty(&contents).map_err(io::Error::from)?)?;
    for (index, array) in arrays.iter().enumerate() {
        let mut bytes = Vec::with_capacity(128 + size_of_val(&**array));
        let mut npy =
            npyz::WriteOptions::new().default_dtype().shape(&[array.len() as u64]).writer(&mut bytes).begin_nd()?;
        npy.extend(array.iter().copied())?;
        npy.finish()?;
        let is_large = bytes.len() as u64 >= u64::from(u32::MAX);
        archive.start_file(array_entry(index), options.large_file(is_large)).map_err(io::Error::from)?;
        archive.write_all(&bytes)?;
    }
    Ok(writer.write_all(archive.finish().map_err(io::Error::from)?.get_ref())?)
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
pub fn read_model(reader: impl Read + Seek) -> Result<Models> {
    let mut archive = ZipArchive::new(reader).map_err(damaged)?;
    let text = entry(&mut archive, MAIN_ENTRY)?;
    let head: Head = serde_json::from_slice(&text).map_err(damaged)?;
    if head.format != FORMAT {
        return Err(damaged(format_args!("its format is {:?}", head.format)));
    }
    if head.version > FORMAT_VERSION {
        return Err(Error::LaterFormat(head.version));
    }
    let count = serde_json::from_slice::<Contents<IgnoredAny>>(&text).map_err(damaged)?.arrays;
    let arrays = (0..count).map(|index| {
        let bytes = entry(&mut archive, &array_entry(index))?;
        npyz::NpyFile::new(&bytes[..]).and_then(npyz::NpyFile::into_vec::<f64>).map(Array::from).map_err(damaged)
    });
    decoded(&text, arrays.collect::<Result<_>>()?)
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

/// An entry's checksum is tested only at its end, so it is read whole before any of it is believed.
fn entry(archive: &mut ZipArchive<impl Read + Seek>, name: &str) -> Result<Vec<u8>> {
    let mut file = archive.by_name(name).map_err(|_| damaged(format_args!("{name} is missing")))?;
    if file.compression() != zip::CompressionMethod::Stored {
        return Err(damaged(format_args!("{name} is compressed")));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(|cause| damaged(format_args!("{name}: {cause}")))?;
    Ok(bytes)
}

// These two have no type parameter, so that the code of a model's many parts is compiled here and not for each caller.
#[inline(never)]
fn encoded(models: &Models) -> (serde_json::Result<serde_json::Value>, Vec<Array>) {
    array::set_aside(|| serde_json::to_value(models))
}

#[inline(never)]
fn decoded(text: &[u8], arrays: Vec<Array>) -> Result<Models> {
    Ok(array::bring_back(arrays, || serde_json::from_slice::<Contents<Models>>(text)).map_err(damaged)?.models)
}

fn damaged(cause: impl Display) -> Error {
    Error::NotAModel(cause.to_string())
}
