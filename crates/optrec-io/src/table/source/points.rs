//! The features of a GeoJSON file: points with their coordinates and their properties, or zones with their properties.

use std::collections::VecDeque;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{Opened, Source, Stored};
use crate::Result;
use crate::error::reject;
use crate::geojson::Object;
use crate::table::limits;
use crate::table::record::Record;

struct Points {
    rows: VecDeque<(Vec<f64>, IndexMap<String, Value>)>,
    axes: usize,
    keys: IndexSet<String>,
    rows_read: usize,
}

pub fn open(text: &[u8]) -> Result<Opened> {
    let features = match serde_json::from_slice(text) {
        Ok(Object::FeatureCollection { features }) => features,
        Ok(feature @ Object::Feature { .. }) => vec![feature],
        Ok(bare @ (Object::Polygon { .. } | Object::MultiPolygon { .. })) => {
            vec![Object::Feature { geometry: Some(bare.into()), properties: None }]
        }
        Ok(_) => reject!("this is JSON with no GeoJSON features, not a table: save it as CSV"),
        Err(cause) => reject!("this is JSON, but no table of GeoJSON points ({cause}): save it as CSV"),
    };
    let (mut rows, mut keys) = (VecDeque::new(), IndexSet::new());
    let mut zones = features.iter().any(Object::has_polygons).then(Vec::new);
    for (feature, number) in features.into_iter().zip(1..) {
        let Object::Feature { geometry, properties } = feature else { reject!("item {number} is no GeoJSON feature") };
        let position = match geometry.map(|geometry| *geometry) {
            geometry if let Some(zones) = &mut zones => {
                if geometry.as_ref().is_some_and(|own| !own.has_polygons()) {
                    reject!(
                        "feature {number} has no polygon, as the others have: keep points and zones in files of their own"
                    );
                }
                zones.push(geometry.map_or(Vec::new(), Object::polygons));
                Vec::new()
            }
            None => Vec::new(),
            Some(Object::Point { coordinates }) => coordinates,
            Some(Object::MultiPoint { mut coordinates }) if coordinates.len() == 1 => coordinates.remove(0),
            Some(_) => {
                reject!("feature {number} is not one point, as a row must be")
            }
        };
        let mut properties = properties.unwrap_or_default();
        // A table has at least one column.
        properties.extend(
            (zones.is_some() && properties.is_empty() && keys.iter().all(|key| key == "zone"))
                .then(|| ("zone".into(), number.into())),
        );
        keys.extend(properties.keys().cloned());
        rows.push_back((position, properties));
    }
    if keys.len() > limits::COLUMNS {
        reject!("the features have more properties than the limit of 16,384");
    }
    // A property keeps its name, and a height that never varies is no column.
    let mut heights = rows.iter().filter_map(|row| row.0.get(2));
    let axes = 2 + usize::from(heights.next().is_some_and(|first| heights.any(|other| other != first)));
    let axes = if zones.is_some() { 0 } else { axes };
    let axis = |name: &&str| {
        if keys.iter().any(|key| key.eq_ignore_ascii_case(name)) { format!("point_{name}") } else { (*name).into() }
    };
    let names = Vec::from_iter(["x", "y", "z"][..axes].iter().map(axis).chain(keys.iter().cloned()));
    let stored = |key: &String| {
        let are_numbers = rows.iter().filter_map(|row| row.1.get(key)).all(|cell| cell.is_number() || cell.is_null());
        if are_numbers { Stored::Float } else { Stored::Text }
    };
    let types = std::iter::repeat_n(Stored::Float, axes).chain(keys.iter().map(stored)).collect();
    Ok(Opened { zones, ..Opened::declared(Points { rows, axes, keys, rows_read: 0 }, names, types) })
}

impl Source for Points {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        let Some((position, properties)) = self.rows.pop_front() else { return Ok(false) };
        self.rows_read += 1;
        row.clear();
        row.line = self.rows_read;
        (0..self.axes).for_each(|axis| row.push_number(position.get(axis).copied().unwrap_or(f64::NAN)));
        for key in &self.keys {
            match properties.get(key) {
                None | Some(Value::Null) => row.push(""),
                Some(Value::Number(number)) => row.push_exact(&number.to_string()),
                Some(Value::Bool(truth)) => row.push_boolean(*truth),
                Some(Value::String(text)) => row.push(text),
                Some(nested) => row.push(nested),
            }
        }
        Ok(true)
    }
}
