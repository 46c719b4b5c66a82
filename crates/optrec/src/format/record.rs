//! How a type of the file stands for one of the library.

use optrec_core::data::{self, DateOrder, Domain};
use optrec_core::plane::Outline;
use optrec_core::spec::{
    Class, Family, Loss, Noise, Outliers, Radius, Smoothness, Space, Terms, Transform, Trend, ValueRange,
};
use optrec_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::model::Model;

pub trait Record: Sized {
    type Value;

    fn write(value: &Self::Value, writer: &mut Writer) -> Result<Self>;

    fn read(self, reader: &Reader) -> Result<Self::Value>;
}

pub struct Writer {
    /// The arrays that are kept apart. With none, each is written as a list.
    pub arrays: Option<Vec<data::Array>>,
    /// The model that was written before, whose modes the next may share.
    pub earlier: Option<Model>,
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub arrays: &'a [data::Array],
    /// The number of coordinates of a site.
    pub dimension: usize,
    /// The model that was read before.
    pub earlier: Option<&'a Model>,
}

/// Refuses a part of a file, unless it is sound.
pub fn check(is_sound: bool, part: &str) -> Result<()> {
    if is_sound { Ok(()) } else { Err(damaged(part)) }
}

pub fn damaged(part: &str) -> Error {
    Error::Damaged(format!("its part {part} does not agree with the rest"))
}

/// Defines a JSON object: its keys, then the library's value with a variable for each key, which serves both to take that
/// value apart and to build it. After `else` comes what builds it, if it has caches; and after `if`, what must hold of the
/// keys, given the number of coordinates.
macro_rules! object {
    ($name:ident: $value:ty { $($key:ident: $type:ty),+ $(,)? } = ($($parts:tt)+) $(if |$dimension:pat_param| $check:expr)?) => {
        object!($name: $value { $($key: $type),+ } = ($($parts)+) else ($($parts)+) $(if |$dimension| $check)?);
    };
    ($name:ident: $value:ty { $($key:ident: $type:ty),+ $(,)? } = ($parts:pat) else ($built:expr) $(if |$dimension:pat_param| $check:expr)?) => {
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $(pub $key: $type),+
        }

        impl $crate::format::record::Record for $name {
            type Value = $value;

            fn write($parts: &$value, writer: &mut $crate::format::record::Writer) -> optrec_core::Result<Self> {
                Ok(Self { $($key: $crate::format::record::Record::write($key, writer)?),+ })
            }

            fn read(self, reader: &$crate::format::record::Reader) -> optrec_core::Result<$value> {
                $(let $key = $crate::format::record::Record::read(self.$key, reader)?;)+
                $(
                    let $dimension = reader.dimension;
                    $crate::format::record::check($check, stringify!($name))?;
                )?
                Ok($built)
            }
        }
    };
}
pub(super) use object;

/// Defines a choice among kinds, each of which is a word, or a key with one record or with keys of its own. Values that match
/// the pattern after `refusing` have no kind.
macro_rules! choice {
    (
        $(#[$attribute:meta])?
        $name:ident: $value:ty {
            $($kind:ident $(($only:ident: $record:ty))? $({ $($key:ident: $type:ty),+ })? = ($($parts:tt)+) $(if $check:expr)?),+ $(,)?
        } $(refusing $refused:pat)?
    ) => {
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "kebab-case", deny_unknown_fields)]
        #[allow(clippy::large_enum_variant, reason = "it lives only while a file is read or written")]
        $(#[$attribute])?
        pub enum $name {
            $($kind $(($record))? $({ $($key: $type),+ })?),+
        }

        #[allow(unused_variables, reason = "a word needs no reader or writer")]
        impl $crate::format::record::Record for $name {
            type Value = $value;

            fn write(value: &$value, writer: &mut $crate::format::record::Writer) -> optrec_core::Result<Self> {
                Ok(match value {
                    $($($parts)+ => Self::$kind
                        $((<$record as $crate::format::record::Record>::write($only, writer)?))?
                        $({ $($key: $crate::format::record::Record::write($key, writer)?),+ })?,)+
                    $($refused => optrec_core::error::refuse!("a class that is described in code cannot be saved"),)?
                })
            }

            fn read(self, reader: &$crate::format::record::Reader) -> optrec_core::Result<$value> {
                Ok(match self {
                    $(Self::$kind $(($only))? $({ $($key),+ })? => {
                        $(let $only = $crate::format::record::Record::read($only, reader)?;)?
                        $($(let $key = $crate::format::record::Record::read($key, reader)?;)+)?
                        $($crate::format::record::check($check, stringify!($kind))?;)?
                        $($parts)+
                    })+
                })
            }
        }
    };
}
pub(super) use choice;

/// Numbers, text, and specs in the syntax that users type, are stored as they are.
macro_rules! plain {
    ($($type:ty),+) => {$(
        impl Record for $type {
            type Value = Self;

            fn write(value: &Self, _: &mut Writer) -> Result<Self> {
                Ok(Clone::clone(value))
            }

            fn read(self, _: &Reader) -> Result<Self> {
                Ok(self)
            }
        }
    )+};
}
plain!(bool, u64, usize, f64, [f64; 2], [f64; 3], String, [String; 2]);
plain!(Class, DateOrder, Domain, Loss, Noise, Outliers, Radius, Smoothness, Space, Terms, Transform, Trend, ValueRange);
plain!(Family, Outline);

impl<R: Record> Record for Option<R> {
    type Value = Option<R::Value>;

    fn write(value: &Self::Value, writer: &mut Writer) -> Result<Self> {
        value.as_ref().map(|value| R::write(value, writer)).transpose()
    }

    fn read(self, reader: &Reader) -> Result<Self::Value> {
        self.map(|record| record.read(reader)).transpose()
    }
}

impl<R: Record> Record for Vec<R> {
    type Value = Vec<R::Value>;

    fn write(values: &Self::Value, writer: &mut Writer) -> Result<Self> {
        values.iter().map(|value| R::write(value, writer)).collect()
    }

    fn read(self, reader: &Reader) -> Result<Self::Value> {
        self.into_iter().map(|record| record.read(reader)).collect()
    }
}

impl<R: Record> Record for Box<R> {
    type Value = Box<R::Value>;

    fn write(value: &Self::Value, writer: &mut Writer) -> Result<Self> {
        R::write(value, writer).map(Self::new)
    }

    fn read(self, reader: &Reader) -> Result<Self::Value> {
        (*self).read(reader).map(Box::new)
    }
}

/// A list with an entry for each coordinate.
#[derive(Clone, Serialize, Deserialize)]
pub struct PerAxis<R = f64>(Vec<R>);

impl<R: Record> Record for PerAxis<R> {
    type Value = Vec<R::Value>;

    fn write(values: &Self::Value, writer: &mut Writer) -> Result<Self> {
        Vec::write(values, writer).map(Self)
    }

    fn read(self, reader: &Reader) -> Result<Self::Value> {
        check(self.0.len() == reader.dimension, "with an entry for each coordinate").and_then(|()| self.0.read(reader))
    }
}

/// A box with a side for each coordinate.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sides(Domain);

impl Record for Sides {
    type Value = Domain;

    fn write(domain: &Domain, _: &mut Writer) -> Result<Self> {
        Ok(Self(domain.clone()))
    }

    fn read(self, reader: &Reader) -> Result<Domain> {
        check(self.0.sides().len() == reader.dimension, "domain").map(|()| self.0)
    }
}

/// A long run of numbers.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Array {
    Apart { array: usize },
    List(Vec<f64>),
}

impl Record for Array {
    type Value = data::Array;

    fn write(numbers: &data::Array, writer: &mut Writer) -> Result<Self> {
        let Some(arrays) = &mut writer.arrays else { return Ok(Self::List(numbers.to_vec())) };
        let array = arrays.iter().position(|other| other.shares(numbers)).unwrap_or(arrays.len());
        arrays.extend((array == arrays.len()).then(|| numbers.clone()));
        Ok(Self::Apart { array })
    }

    fn read(self, reader: &Reader) -> Result<data::Array> {
        match self {
            Self::Apart { array } => {
                reader.arrays.get(array).cloned().ok_or_else(|| Error::Damaged(format!("array {array} is missing")))
            }
            Self::List(numbers) => Ok(numbers.into()),
        }
    }
}
