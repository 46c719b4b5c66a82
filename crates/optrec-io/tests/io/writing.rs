//! Results beside a query's own cells.

use std::fs;
use std::io::Write;

use optrec_io::{Format, Output, TableWriter};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::{PARQUET, open, rows};

fn written(query: impl AsRef<[u8]>, format: Format, results: &[f64]) -> Vec<u8> {
    let mut table = open(query).unwrap();
    let mut writer = TableWriter::new(Vec::new(), format, &table, &["value".into()]).unwrap();
    writer.write(&table.next_block().unwrap().unwrap(), &[results.to_vec()]).unwrap();
    writer.finish().unwrap()
}

#[test]
fn text_stays_text_and_numbers_stay_numbers() {
    for (cell, expected) in [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-1-1", "'-1-1"),
        ("+cmd|\"a\"", "\"'+cmd|\"\"a\"\"\""),
        ("\t=A1", "\"'\t=A1\""),
        ("a;=1", "\"a;=1\""),
        ("-1.5e-3", "-1.5e-3"),
        ("-1,5", "\"-1,5\""),
        ("007", "007"),
        ("-", "-"),
    ] {
        let text = written(format!("x,=note\n1,\"{}\"\n", cell.replace('"', "\"\"")), Format::Csv, &[0.5]);
        assert_eq!(String::from_utf8(text).unwrap(), format!("x,'=note,value\n1,{expected},0.5\n"));
    }
}

#[test]
fn results_read_back_exactly() {
    let results = [0.1 + 0.2, -1e-300, 5e-324, f64::MAX, f64::NEG_INFINITY, f64::NAN];
    for format in [Format::Csv, Format::Tsv, Format::Parquet] {
        let rows = rows(open(written("value\n1\n2\n3\n4\n5\n6\n", format, &results))).unwrap();
        assert_eq!(rows[0], ["value_query", "value"]);
        let found = Vec::from_iter(rows[1..].iter().map(|row| row[1].parse::<f64>().ok()));
        assert_eq!(found, results.map(|number| Some(number).filter(|number| !number.is_nan())));
    }
}

#[test]
fn parquet_keeps_the_types_of_a_parquet_query() {
    let bytes = written(PARQUET, Format::Parquet, &[1.0, 2.0, 3.0]);
    let mut found = rows(open(&bytes)).unwrap();
    found.iter_mut().for_each(|row| drop(row.pop()));
    assert_eq!(found, rows(open(PARQUET)).unwrap());
    let file = SerializedFileReader::new(bytes::Bytes::from(bytes)).unwrap();
    let columns = file.metadata().file_metadata().schema_descr().columns();
    let types = [0, 1, 3, 6, 7, 11, 12].map(|place| columns[place].physical_type().to_string());
    assert_eq!(types, ["BYTE_ARRAY", "DOUBLE", "INT64", "INT32", "INT64", "BOOLEAN", "DOUBLE"]);
}

#[test]
fn parquet_takes_no_name_twice() {
    let table = open("x,note,note\n1,a,b\n").unwrap();
    let refusal = TableWriter::new(Vec::new(), Format::Parquet, &table, &[]).err().unwrap().to_string();
    assert!(refusal.starts_with(r#"columns 2 and 3 are both named "note""#), "{refusal}");
}

#[test]
fn an_output_replaces_a_file_only_when_it_is_committed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    fs::write(&path, "old").unwrap();
    let long = "new\n".repeat(3 << 20);
    for (commits, expected) in [(false, "old"), (true, &*long)] {
        let mut output = Output::create(&path).unwrap();
        long.as_bytes()
            .chunks(1 << 20)
            .try_for_each(|part| output.write_all(part))
            .and_then(|()| output.flush())
            .unwrap();
        if commits {
            output.commit().unwrap()
        } else {
            drop(output)
        }
        assert!(fs::read_to_string(&path).unwrap() == expected);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
