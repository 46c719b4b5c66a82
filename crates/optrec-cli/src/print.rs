//! Results go to standard output, and remarks to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

/// Prints a result in words, or as one JSON object.
pub fn result(result: &(impl Display + Serialize), json: bool) -> anyhow::Result<()> {
    let text = if json { serde_json::to_string_pretty(result)? + "\n" } else { result.to_string() };
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    Ok(stdout.flush()?)
}

/// The same for the summaries of some models.
pub fn summary(models: &optrec::Models, json: bool) -> anyhow::Result<()> {
    let summaries = models.summary();
    if json { result(&summaries, true) } else { result(&models.in_words(&summaries), false) }
}

/// A remark that cannot be written is no reason to fail.
pub fn remark(text: impl Display) {
    _ = writeln!(io::stderr(), "note: {text}");
}
