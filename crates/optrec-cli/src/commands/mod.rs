//! One file for each command.

pub mod certify;
pub mod export;
pub mod fit;
pub mod grid;
pub mod manual;
pub mod predict;
pub mod report;
pub mod score;
pub mod show;
pub mod simulate;
pub mod study;
pub mod suggest;
pub mod witness;

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};

/// Parses the name of a file that has one of these endings or none, so that a slip cannot replace a table.
fn ending(endings: &'static [&str]) -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path.extension() {
        Some(own) if !endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)) => {
            Err(format!("its name must end in .{}", endings[0]))
        }
        _ => Ok(path),
    })
}
