//! Names files in errors, and keeps an output from replacing something that would be missed.

use std::path::Path;

use anyhow::{Context, Result};
use optrec::Models;
use optrec_io::{Output, Table};

/// Adds the name of a file to an error.
pub trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.with_context(|| path.display().to_string())
    }
}

pub fn models(path: &Path) -> Result<Models> {
    optrec_io::load(path).in_file(path)
}

pub fn table(path: &Path) -> Result<Table> {
    if optrec_io::is_model_file(path) {
        return Err(wrong_usage(format!("{} is a model, where a table should be", path.display())));
    }
    Table::open(path).in_file(path)
}

/// Starts a model file. It may replace only another model.
pub fn model_output(path: &Path) -> Result<Output> {
    let is_taken = path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    if is_taken && !optrec_io::is_model_file(path) {
        return Err(wrong_usage(format!(
            "{} is not a model, so a model will not replace it: choose another name",
            path.display()
        )));
    }
    Output::create(path).in_file(path)
}

/// Starts a file of results. It may replace neither a model nor one of the command's own inputs.
pub fn results_output(path: &Path, inputs: &[&Path]) -> Result<Output> {
    let is_input = |input: &&Path| match same_file::Handle::stdin() {
        Ok(stdin) if *input == Path::new("-") => same_file::Handle::from_path(path).is_ok_and(|output| output == stdin),
        _ => input.is_file() && same_file::is_same_file(path, input).unwrap_or(false),
    };
    if path.is_file() && (optrec_io::is_model_file(path) || inputs.iter().any(is_input)) {
        return Err(wrong_usage(format!(
            "{} is an input or a model, so results will not replace it: choose another name",
            path.display()
        )));
    }
    Output::create(path).in_file(path)
}

pub fn wrong_usage(message: String) -> anyhow::Error {
    optrec::Error::Setting(message).into()
}
