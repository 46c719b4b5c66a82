//! A model reads back as it was, or is refused.

use std::io::Cursor;

use optrec::{Models, Monitor, Wanted};
use optrec_io::{Error, Queries, Result, is_model_file, load, read_model, save, write_model};
use serde_json::{Value, json};

use crate::{open, survey, unzipped, zipped};

pub fn bytes_of(models: &Models) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_model(models, &mut bytes).unwrap();
    bytes
}

/// Reads a model after a change to its `model.json` that keeps the checksums right.
pub fn edited(bytes: &[u8], edit: impl FnOnce(&mut Value)) -> Result<Models> {
    let mut entries = unzipped(bytes);
    let mut contents = serde_json::from_slice(&entries[0].1).unwrap();
    edit(&mut contents);
    entries[0].1 = contents.to_string().into();
    read_model(Cursor::new(zipped(&entries, zip::CompressionMethod::Stored)))
}

pub fn results(models: &Models, query: &str) -> Result<Vec<Vec<f64>>> {
    let block = Queries::new(open(query)?, models)?.next_block()?.unwrap();
    Ok(models.results(
        &block.asked,
        Wanted { bounds: true, gradient: true, ..Wanted::default() },
        Monitor::default(),
    )?)
}

#[test]
fn a_saved_model_gives_the_very_same_results_and_bytes() {
    let ((text, models), folder) = (survey(), tempfile::tempdir().unwrap());
    let path = folder.path().join("f.optrec");
    save(&models, &path).unwrap();
    let loaded = load(&path).unwrap();
    assert!(is_model_file(&path));
    assert_eq!(loaded, models);
    assert_eq!(results(&loaded, &text).unwrap(), results(&models, &text).unwrap());
    assert_eq!(bytes_of(&loaded), std::fs::read(&path).unwrap());
}

#[test]
fn the_layout_is_as_documented() {
    let entries = unzipped(&bytes_of(&survey().1));
    let contents: Value = serde_json::from_slice(&entries[0].1).unwrap();
    let keys = |value: &Value| Vec::from_iter(value.as_object().unwrap().keys().cloned());
    assert_eq!((&*entries[0].0, &*entries[1].0), ("model.json", "arrays/0.npy"));
    assert_eq!(keys(&contents), ["arrays", "format", "models", "version"]);
    assert_eq!((&contents["version"], &contents["arrays"]), (&json!(2), &json!(entries.len() - 1)));
    assert_eq!(keys(&contents["models"][1]), ["fitted", "samples", "settings"]);
}

#[test]
fn no_damage_changes_a_model_unnoticed() {
    let models = survey().1;
    let bytes = bytes_of(&models);
    for place in (0..bytes.len()).step_by(7) {
        assert!(read_model(Cursor::new(&bytes[..place])).is_err(), "cut at {place}");
        let mut flipped = bytes.clone();
        flipped[place] ^= 1 << (place % 8);
        // Some bytes of an archive, such as its dates, mean nothing.
        assert!(read_model(Cursor::new(flipped)).ok().is_none_or(|read| read == models), "flipped at {place}");
    }
}

#[test]
fn a_later_version_is_named_whatever_it_holds() {
    let later = edited(&bytes_of(&survey().1), |contents| *contents = json!({"format": "optrec-model", "version": 3}));
    assert!(matches!(later, Err(Error::LaterFormat(3))), "{later:?}");
}

#[test]
fn parts_that_do_not_agree_are_refused() {
    let bytes = bytes_of(&survey().1);
    for (pointer, value) in [
        ("/format", json!("other")),
        ("/arrays", json!(1)),
        ("/models", json!([])),
        ("/models/1/samples/target/name", json!("a")),
        ("/models/0/samples/schema/inputs/1/labels", json!(["clay"])),
        ("/models/0/samples/sites/dimension", json!(4)),
        ("/models/0/settings/domain", json!("0:1,0:1")),
    ] {
        let read = edited(&bytes, |contents| *contents.pointer_mut(pointer).unwrap() = value);
        assert!(matches!(read, Err(Error::NotAModel(_))), "{pointer}: {read:?}");
    }
}
