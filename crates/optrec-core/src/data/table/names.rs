//! Names and labels, matched as a reader would match them.

use std::borrow::Cow;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::Notation;
use crate::{Error, Result};

/// The place of the column with this name. Letter case and stray spaces count only where they tell two columns apart.
///
/// # Errors
/// If there is none, or more than one.
pub fn find_column(columns: &[String], name: &str) -> Result<usize> {
    Names::new(columns.to_vec()).find(name)
}

/// The names of some columns, indexed so that thousands can each be found.
#[derive(Debug, Clone, PartialEq)]
pub struct Names {
    list: Vec<String>,
    /// The places of each name without its case.
    places: HashMap<String, Vec<usize>>,
}

impl Names {
    /// The index of these.
    pub fn new(list: Vec<String>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        list.iter().enumerate().for_each(|(place, name)| places.entry(folded(name)).or_default().push(place));
        Self { list, places }
    }

    /// As [`find_column`].
    ///
    /// # Errors
    /// If there is none, or more than one.
    pub fn find(&self, name: &str) -> Result<usize> {
        match self.matching(name)[..] {
            [place] => Ok(place),
            [] => Err(Error::NoColumn { name: name.into(), columns: self.list.clone() }),
            [a, b, ..] => Err(Error::Shape(format!("columns {} and {} are both named {name:?}", a + 1, b + 1))),
        }
    }

    /// The same where there may well be none.
    pub fn get(&self, name: &str) -> Option<usize> {
        if let [place] = self.matching(name)[..] { Some(place) } else { None }
    }

    fn matching(&self, name: &str) -> Vec<usize> {
        let alike = self.places.get(&folded(name)).cloned().unwrap_or_default();
        let exact = Vec::from_iter(alike.iter().copied().filter(|&place| tidy(&self.list[place]) == tidy(name)));
        if exact.is_empty() { alike } else { exact }
    }
}

impl std::ops::Deref for Names {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.list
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
