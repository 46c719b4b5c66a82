//! Names and labels, matched as a reader would match them.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::Notation;
use crate::{Error, Result};

/// The place of the column with this name. Letter case and stray spaces count only where they tell two columns apart.
///
/// # Errors
/// If there is none, or more than one.
pub fn find_column(columns: &[String], name: &str) -> Result<usize> {
    let matching = |key: fn(&str) -> String| {
        let wanted = key(name);
        Vec::from_iter((0..columns.len()).filter(|&place| key(&columns[place]) == wanted))
    };
    let exact = matching(|name| tidy(name).into_owned());
    match if exact.is_empty() { matching(folded) } else { exact }[..] {
        [place] => Ok(place),
        [] => Err(Error::NoColumn { name: name.into(), columns: columns.to_vec() }),
        [a, b, ..] => Err(Error::Shape(format!("columns {} and {} are both named {name:?}", a + 1, b + 1))),
    }
}

/// Text without the differences that cannot be seen: stray spaces, control characters, how accents are composed, and the
/// apostrophe that keeps a spreadsheet from running it.
pub(super) fn tidy(text: &str) -> Cow<'_, str> {
    let text = Notation::unguarded(text);
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.into();
    }
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join(" ").nfc().collect::<String>().into()
}

pub(super) fn folded(text: &str) -> String {
    tidy(text).to_lowercase()
}
