//! Seeded mutations of good files. A reader may refuse them, but must not panic. `OPTREC_FUZZ` sets the rounds.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};

use optrec::{Selection, Settings};
use optrec_io::{Format, Queries, Result, TableWriter, read_model, read_samples};
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedMutRandom, IndexedRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::model_file::{bytes_of, edited, results};
use crate::{BOOK, NPY, PARQUET, fitted, gzipped, open, survey, unzipped, zipped};

const PIECES: [&str; 24] = [
    ",",
    ";",
    "\t",
    " ",
    "\"",
    "\n",
    "\r",
    "#",
    "-",
    ".",
    ":",
    "/",
    "%",
    "e999",
    "é",
    "\u{feff}",
    "９",
    "\0",
    "Total",
    "NA",
    "\n\n",
    "4294967295",
    "PM",
    "```",
];

fn mutated(bytes: &[u8], random: &mut ChaCha8Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.random_range(1..=4) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes.len().min(start + random.random_range(0..24));
        match random.random_range(0..12) {
            0 => bytes.truncate(start),
            1 | 2 => drop(bytes.drain(start..end)),
            3 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
            4..=7 => drop(bytes.splice(start..start, PIECES.choose(random).unwrap().bytes())),
            _ => bytes[start..end].iter_mut().take(1).for_each(|byte| *byte = random.random()),
        }
    }
    bytes
}

/// Runs the rounds, some of which must get through to the end and some be refused.
fn fuzz(round: impl Fn(&mut ChaCha8Rng) -> Result<()>) {
    let rounds = std::env::var("OPTREC_FUZZ").map_or(1500, |count| count.parse().unwrap());
    let run = |seed| catch_unwind(AssertUnwindSafe(|| round(&mut ChaCha8Rng::seed_from_u64(seed)).is_ok()));
    let passed = (0..rounds).filter(|&seed| run(seed).unwrap_or_else(|_| panic!("seed {seed} panics"))).count() as u64;
    assert!(0 < passed && passed < rounds, "{passed} of {rounds} passed");
}

fn copy(bytes: &[u8], format: Format) -> Result<()> {
    let mut table = open(bytes)?;
    let mut writer = TableWriter::new(Vec::new(), format, &table, &[])?;
    while let Some(block) = table.next_block()? {
        writer.write(&block, &[])?;
    }
    writer.finish().map(drop)
}

#[test]
fn text_as_data_and_as_a_query() {
    let (survey, models) = survey();
    let others =
        ["Title\n\nx;at;y\nm;;kg\n1,5;9:30 PM;\"2\"\n2,5;10:00;(3)\nTotal;;5\n", "# x y\n1 2\n 3 4e1\n", "x\n1\n"];
    fuzz(|random| {
        let bytes = mutated([&survey[..], others.choose(random).unwrap()].choose(random).unwrap().as_bytes(), random);
        let asked = open(&bytes).and_then(|table| Queries::new(table, &models)?.next_block()).map(drop);
        let read = open(&bytes).and_then(|mut table| read_samples(&mut table, &Selection::default())).map(drop);
        copy(&bytes, Format::Csv).and(asked.or(read))
    });
}

#[test]
fn binary_tables() {
    let (packed, sheets) = (gzipped(survey().0.as_bytes()), unzipped(BOOK));
    fuzz(|random| {
        let bytes = match [BOOK, PARQUET, PARQUET, NPY, &packed, &[]].choose(random).unwrap() {
            // A checksum would stop most changes to a workbook before its reader saw them.
            [] => {
                let mut entries = sheets.clone();
                let entry = &mut entries.choose_mut(random).unwrap().1;
                *entry = mutated(entry, random);
                zipped(&entries, zip::CompressionMethod::Stored)
            }
            // Parquet finds its parts by their offsets, so its bytes are changed in place.
            bytes if bytes.starts_with(b"PAR1") => {
                let mut bytes = bytes.to_vec();
                (0..3).for_each(|_| *bytes.choose_mut(random).unwrap() = random.random());
                bytes
            }
            bytes => mutated(bytes, random),
        };
        copy(&bytes, Format::Parquet)
    });
}

fn mutate_value(value: &mut Value, random: &mut ChaCha8Rng) {
    let odd =
        [json!(0), json!(1), json!(2), json!(-1), json!(1e308), json!(u64::MAX), json!(null), json!(""), json!([])];
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            mutate_value(Vec::from_iter(fields.values_mut()).choose_mut(random).unwrap(), random)
        }
        Value::Array(items) if !items.is_empty() && random.random_bool(0.8) => {
            mutate_value(items.choose_mut(random).unwrap(), random)
        }
        Value::Array(items) => drop(items.pop()),
        Value::String(text) => *text = String::from_utf8_lossy(&mutated(text.as_bytes(), random)).into(),
        Value::Number(_) if random.random_bool(0.5) => *value = json!(random.random_range(0..12)),
        _ => *value = odd.choose(random).unwrap().clone(),
    }
}

#[test]
fn model_files() {
    let curve = "x,y\n0,0\n1,1\n2,4\n3,9\n2.5,6\n";
    let (radius, noise) = (Some("2x".parse().unwrap()), "max:0.1".parse().unwrap());
    let proved = fitted(curve, &Selection::default(), &Settings { radius, noise, ..Settings::default() });
    let files = [survey(), (curve.into(), proved)].map(|(query, models)| (query, bytes_of(&models)));
    fuzz(|random| {
        let (query, bytes) = files.choose(random).unwrap();
        let models = match random.random_range(0..4) {
            0 => read_model(Cursor::new(mutated(bytes, random))),
            1 => {
                let mut entries = unzipped(bytes);
                let entry = &mut entries[1..].choose_mut(random).unwrap().1;
                *entry = mutated(entry, random);
                read_model(Cursor::new(zipped(&entries, zip::CompressionMethod::Stored)))
            }
            _ => edited(bytes, |contents| mutate_value(&mut contents["models"], random)),
        }?;
        assert!(!models.summary().to_string().is_empty());
        results(&models, query).map(drop)
    });
}
