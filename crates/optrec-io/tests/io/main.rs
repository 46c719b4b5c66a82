//! Tests of tables and model files, through the public interface.

mod fields;
mod forms;
mod fuzz;
mod layouts;
mod limits;
mod model_file;
mod typed_files;
mod writing;

use std::io::{Cursor, Write};

use flate2::write::GzEncoder;
use optrec::{Models, Monitor, Selection, Settings};
use optrec_io::{Result, Table, TableOptions, read_samples};
use zip::write::SimpleFileOptions;

const BOOK: &[u8] = include_bytes!("../data/book.xlsx");
const PARQUET: &[u8] = include_bytes!("../data/types.parquet");
const NPY: &[u8] = include_bytes!("../data/columns.npy");

fn open(bytes: impl AsRef<[u8]>) -> Result<Table> {
    open_with(bytes, &TableOptions::default())
}

fn open_with(bytes: impl AsRef<[u8]>, options: &TableOptions) -> Result<Table> {
    Table::from_reader(Cursor::new(bytes.as_ref().to_vec()), options)
}

/// The names, then each row, as text.
fn rows(table: Result<Table>) -> Result<Vec<Vec<String>>> {
    let mut table = table?;
    let mut rows = vec![table.columns().to_vec()];
    while let Some(block) = table.next_block()? {
        let width = rows[0].len();
        rows.extend((0..block.rows()).map(|row| (0..width).map(|column| block.cell(row, column).into()).collect()));
    }
    Ok(rows)
}

/// The same with `|` between cells and ` / ` between rows, or the refusal.
fn shown(table: Result<Table>) -> String {
    match rows(table) {
        Ok(rows) => Vec::from_iter(rows.iter().map(|row| row.join("|"))).join(" / "),
        Err(error) => error.to_string(),
    }
}

fn fitted(text: &str, selection: &Selection, settings: &Settings) -> Models {
    let samples = read_samples(&mut open(text).unwrap(), selection).unwrap();
    optrec::fit_each(samples, settings, Monitor::default()).unwrap()
}

/// A table with every type of input and two targets, and a model of it.
fn survey() -> (String, Models) {
    let row = |k: i32| {
        let (x, soil) = (f64::from(k) / 7.0, ["clay", "sand", "peat"][k as usize % 3]);
        format!("{}/03/2024,{soil},{},{},{x},{},{}\n", k + 1, 170 + k, k * 7 % 30, x.sin(), x * x)
    };
    let text = format!("taken,soil,lon,lat,x,a,b\n{}", String::from_iter((0..24).map(row)));
    let (targets, lonlat) = (vec!["a".into(), "b".into()], Some(["lon".into(), "lat".into()]));
    let models = fitted(&text, &Selection { targets, lonlat, ..Selection::default() }, &Settings::default());
    (text, models)
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn zipped(entries: &[(String, Vec<u8>)], method: zip::CompressionMethod) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        archive.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn unzipped(bytes: &[u8]) -> Vec<(String, Vec<u8>)> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let entry = |index| {
        let (mut file, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        std::io::copy(&mut file, &mut bytes).unwrap();
        (String::from_utf8_lossy(file.name_raw()).into(), bytes)
    };
    (0..zip::ZipArchive::new(Cursor::new(bytes)).unwrap().len()).map(entry).collect()
}

/// A workbook with these rows on its second sheet, as numbers where they are numbers.
fn workbook(rows: &[Vec<String>]) -> Vec<u8> {
    let cell = |text: &String| match text.parse::<f64>() {
        Ok(_) => format!("<c><v>{text}</v></c>"),
        Err(_) => {
            format!(r#"<c t="inlineStr"><is><t>{}</t></is></c>"#, text.replace('&', "&amp;").replace('<', "&lt;"))
        }
    };
    let rows =
        String::from_iter(rows.iter().map(|row| format!("<row>{}</row>", String::from_iter(row.iter().map(cell)))));
    let mut entries = unzipped(BOOK);
    let sheet = entries.iter_mut().find(|(name, _)| name.ends_with("sheet2.xml")).unwrap();
    sheet.1 = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>").into();
    zipped(&entries, zip::CompressionMethod::Stored)
}
