//! The syntax that classes, spaces and losses share: `name` or `name:key=value,…`.

use std::fmt;
use std::ops::RangeInclusive;

use crate::Result;
use crate::error::refuse;
use crate::text::Exact;

/// A spec taken apart. Its reader takes the keys that it knows, and [`Spec::finish`] refuses the rest.
pub struct Spec<'a> {
    pub name: String,
    text: &'a str,
    pairs: Vec<(String, &'a str)>,
    known: Vec<&'static str>,
}

impl<'a> Spec<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (name, rest) = text.split_once(':').unwrap_or((text, ""));
        let mut pairs: Vec<(String, &str)> = Vec::new();
        for pair in rest.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
            let Some((key, value)) = pair.split_once('=') else {
                refuse!("\"{pair}\" in \"{text}\" is not of the form key=value (a list is written 0.3/0.5)");
            };
            let key = key.trim().to_lowercase();
            if pairs.iter().any(|(seen, _)| *seen == key) {
                refuse!("\"{text}\" gives {key} twice");
            }
            pairs.push((key, value.trim()));
        }
        Ok(Self { name: name.trim().to_lowercase(), text, pairs, known: Vec::new() })
    }

    /// The value of `key`, if it is given. `expected` describes what `read` accepts.
    pub fn take<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key);
        let Some((_, value)) = self.pairs.iter().find(|(given, _)| given == key) else { return Ok(None) };
        match read(value) {
            Some(value) => Ok(Some(value)),
            None => refuse!("{key} must be {expected}, but \"{}\" gives \"{value}\"", self.text),
        }
    }

    /// [`Spec::take`] for a number in a range.
    pub fn number(&mut self, key: &'static str, expected: &str, range: RangeInclusive<f64>) -> Result<Option<f64>> {
        self.take(key, expected, |text| number(text).filter(|value| range.contains(value)))
    }

    pub fn finish<T>(self, value: T) -> Result<T> {
        match self.pairs.iter().find(|(key, _)| !self.known.contains(&key.as_str())) {
            None => Ok(value),
            Some((key, _)) if self.known.is_empty() => refuse!("{} takes no keys, but is given {key}", self.name),
            Some((key, _)) => refuse!("{} has no key {key}: its keys are {}", self.name, self.known.join(", ")),
        }
    }
}

/// Writes a spec, leaving out the keys that have no value.
pub fn write(f: &mut fmt::Formatter<'_>, name: &str, pairs: &[(&str, Option<String>)]) -> fmt::Result {
    f.write_str(name)?;
    let given = pairs.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
    given.enumerate().try_for_each(|(i, (key, value))| write!(f, "{}{key}={value}", if i == 0 { ':' } else { ',' }))
}

/// A key with a value that prints as it is read, for [`write()`].
pub fn word(name: &str, value: Option<impl ToString>) -> (&str, Option<String>) {
    (name, value.map(|value| value.to_string()))
}

/// A key with a number, for [`write()`].
pub fn key(name: &str, value: Option<f64>) -> (&str, Option<String>) {
    word(name, value.map(Exact))
}

/// Reads any number but NaN.
pub fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value: &f64| !value.is_nan())
}

/// Whether a length, level or radius is of a size that can be computed with.
pub fn is_scale(value: f64) -> bool {
    (1e-150..=1e150).contains(&value)
}

/// Makes a type serialise as the text that it prints and parses.
#[macro_export]
#[doc(hidden)]
macro_rules! stored_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub use crate::stored_as_text;

/// Gives an enum without fields one word for each variant, to print, parse and store.
#[macro_export]
#[doc(hidden)]
macro_rules! keywords {
    ($type:ident, $what:literal, { $($variant:ident => $word:literal),+ $(,)? }) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word),+ })
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                match text.trim().to_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => $crate::error::refuse!("{} is one of {}, not \"{text}\"", $what, [$($word),+].join(", ")),
                }
            }
        }

        $crate::syntax::stored_as_text!($type);
    };
}
pub use crate::keywords;
