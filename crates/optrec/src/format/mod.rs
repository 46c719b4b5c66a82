//! The JSON of a model file, in types of its own. `docs/model-file.md` gives it key by key.
//!
//! Nothing else decides a key, so the library's types can be renamed and reshaped freely: only the right-hand sides of these
//! records then change. Reading converts and checks once, so that no model that is read can panic. A change to a key needs a
//! new [`VERSION`], and a migration like `version1`.

mod bounds;
mod function;
mod model;
mod record;
mod samples;
mod version1;

use optrec_core::data::Array;
use optrec_core::{Error, Result};
use record::{Reader, Record, Writer};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;

use crate::model::{Model, Models};

/// The version that is written.
pub const VERSION: u32 = 2;

/// The JSON of some models, and the long arrays that it refers to by their places. A shared array is listed once.
///
/// # Errors
/// If a model has a part that was written in code.
pub fn write(models: &Models) -> Result<(impl Serialize, Vec<Array>)> {
    let mut writer = Writer { arrays: Some(Vec::new()), earlier: None };
    let records = models.iter().map(|model| model::Model::write(model, &mut writer)).collect::<Result<Vec<_>>>()?;
    Ok((records, writer.arrays.unwrap_or_default()))
}

/// The models in a file of this version or an earlier one. `parse` is `serde_json::from_value`, which is left for the
/// caller to compile so that this crate builds sooner.
///
/// # Errors
/// If they are damaged.
pub fn read(
    models: Vec<Value>,
    mut arrays: Vec<Array>,
    version: u32,
    parse: fn(Value) -> serde_json::Result<model::Model>,
) -> Result<Models> {
    let mut read = |mut model: Value, earlier: Option<&Model>| {
        if version == 1 {
            version1::upgrade(&mut model, &mut arrays);
        }
        let record = parse(model).map_err(|cause| Error::Damaged(cause.to_string()))?;
        let reader = Reader { arrays: &arrays, dimension: 0, earlier };
        if version == 1 { version1::mended(record, &reader) } else { record.read(&reader) }
    };
    let mut all = Vec::new();
    for model in models {
        all.push(read(model, all.last())?);
    }
    all.try_into()
}

/// As in a model file, but with each array as a list.
impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        model::Model::write(self, &mut Writer { arrays: None, earlier: None })
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        model::Model::deserialize(deserializer)?
            .read(&Reader { arrays: &[], dimension: 0, earlier: None })
            .map_err(de::Error::custom)
    }
}

impl Serialize for Models {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self[..].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Models {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<Model>::deserialize(deserializer)?.try_into().map_err(de::Error::custom)
    }
}
