//! A C file that is being put together from numbers, fragments and small functions.

use std::fmt::{Display, Write};

use optrec_core::{Error, Result};

/// The most numbers in one file, which is then some 60 MB and takes a compiler under a minute.
const MOST_NUMBERS: usize = 4_000_000;

/// The text of a file in `c/`.
macro_rules! fragment {
    ($name:literal) => {
        include_str!(concat!("c/", $name, ".c"))
    };
}
pub(super) use fragment;

/// Definitions, each after those that it uses.
#[derive(Default)]
pub struct Source {
    pub text: String,
    fragments: Vec<String>,
    /// The arrays of doubles so far, with their names. A model holds some, such as its sites, in several parts.
    arrays: Vec<(String, Vec<f64>)>,
    names: usize,
    numbers: usize,
}

/// A constant that reads back as this very number.
pub fn number(x: f64) -> String {
    match x {
        f64::INFINITY => "HUGE_VAL".into(),
        f64::NEG_INFINITY => "-HUGE_VAL".into(),
        _ if x.is_nan() => "NAN".into(),
        _ => format!("{x:?}"),
    }
}

impl Source {
    /// Adds those of these fragments that are not there yet.
    pub fn include(&mut self, fragments: &[&str]) {
        for &fragment in fragments {
            if !self.fragments.iter().any(|known| known == fragment) {
                self.fragments.push(fragment.into());
                self.add(fragment.trim_end());
            }
        }
    }

    /// One for sites of so many coordinates.
    pub fn new(dimension: usize) -> Self {
        let mut source = Self::default();
        source.add(format_args!("enum {{ DIMENSION = {dimension} }};"));
        source
    }

    /// Adds definitions for sites of another dimension, under a prefix. `define` returns a name, which gets that prefix too.
    pub fn nested(&mut self, dimension: usize, define: impl FnOnce(&mut Self) -> Result<String>) -> Result<String> {
        let (mut inner, prefix) = (Self { numbers: self.numbers, ..Self::new(dimension) }, self.fresh("part"));
        let name = define(&mut inner)?;
        self.text += &super::names::prefixed(&inner.text, &prefix, &[]);
        self.numbers = inner.numbers;
        Ok(super::names::prefixed(&name, &prefix, &[]))
    }

    /// Adds a definition.
    pub fn add(&mut self, definition: impl Display) {
        _ = write!(self.text, "\n{definition}\n");
    }

    /// A name that starts so and that nothing else has.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}_{}", self.names)
    }

    /// The name of an array of these numbers.
    pub fn doubles(&mut self, stem: &str, numbers: &[f64]) -> Result<String> {
        if let Some((name, _)) = self.arrays.iter().find(|(_, known)| known == numbers) {
            return Ok(name.clone());
        }
        let name = self.array("double", stem, numbers.iter().map(|&x| number(x)))?;
        self.arrays.push((name.clone(), numbers.to_vec()));
        Ok(name)
    }

    /// The same for counts and places.
    pub fn longs(&mut self, stem: &str, numbers: impl ExactSizeIterator<Item: Display>) -> Result<String> {
        self.array("long", stem, numbers.map(|x| x.to_string()))
    }

    /// Adds arrays under the very names that a fragment knows them by.
    pub fn named(&mut self, arrays: &[(&str, &[f64])]) -> Result<()> {
        for (name, numbers) in arrays {
            let array = self.doubles(name, numbers)?;
            self.add(format_args!("static const double *const {name} = {array};"));
        }
        Ok(())
    }

    /// Adds constants that a fragment knows by these names.
    pub fn constants(&mut self, constants: &[(&str, f64)]) {
        let each = constants.iter().map(|(name, value)| format!("static const double {name} = {};", number(*value)));
        self.add(Vec::from_iter(each).join("\n"));
    }

    fn array(&mut self, kind: &str, stem: &str, items: impl ExactSizeIterator<Item = String>) -> Result<String> {
        self.numbers += items.len();
        Error::check_limit(
            "or more numbers to export",
            self.numbers,
            MOST_NUMBERS,
            "fit fewer rows, or a smaller space",
        )?;
        // C has no empty arrays.
        let (name, filler) = (self.fresh(stem), (items.len() == 0).then(|| "0".into()));
        _ = write!(self.text, "\nstatic const {kind} {name}[] = {{");
        for (index, item) in items.chain(filler).enumerate() {
            _ = write!(self.text, "{}{item},", if index % 5 == 0 { "\n    " } else { " " });
        }
        self.text += "\n};\n";
        Ok(name)
    }
}
