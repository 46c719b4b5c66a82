//! What optrec reads of GeoJSON (RFC 7946): polygons, and points with their properties.
//!
//! The crate geojson sorts the properties by name, which would change the default target.

use indexmap::IndexMap;
use optrec::grid::Polygon;
use serde::Deserialize;
use serde_json::Value;

/// Rings of positions, which may have a height after their two coordinates.
type Rings = Vec<Vec<Vec<f64>>>;

#[derive(Deserialize)]
#[serde(tag = "type")]
pub enum Object {
    FeatureCollection {
        features: Vec<Object>,
    },
    Feature {
        geometry: Option<Box<Object>>,
        /// In the file's order, since the last column is the usual target.
        properties: Option<IndexMap<String, Value>>,
    },
    GeometryCollection {
        geometries: Vec<Object>,
    },
    MultiPolygon {
        coordinates: Vec<Rings>,
    },
    Polygon {
        coordinates: Rings,
    },
    MultiPoint {
        coordinates: Vec<Vec<f64>>,
    },
    Point {
        coordinates: Vec<f64>,
    },
    #[serde(other)]
    Other,
}

impl Object {
    pub fn has_polygons(&self) -> bool {
        match self {
            Self::FeatureCollection { features: all } | Self::GeometryCollection { geometries: all } => {
                all.iter().any(Self::has_polygons)
            }
            Self::Feature { geometry, .. } => geometry.as_deref().is_some_and(Self::has_polygons),
            own => matches!(own, Self::MultiPolygon { .. } | Self::Polygon { .. }),
        }
    }

    pub fn polygons(self) -> Vec<Polygon> {
        let polygon = |rings: Rings| {
            rings
                .iter()
                .map(|ring| ring.iter().filter_map(|position| position.first_chunk().copied()).collect())
                .collect()
        };
        match self {
            Self::FeatureCollection { features: all } | Self::GeometryCollection { geometries: all } => {
                all.into_iter().flat_map(Self::polygons).collect()
            }
            Self::Feature { geometry, .. } => geometry.map_or(Vec::new(), |geometry| geometry.polygons()),
            Self::MultiPolygon { coordinates } => coordinates.into_iter().map(polygon).collect(),
            Self::Polygon { coordinates } => vec![polygon(coordinates)],
            Self::MultiPoint { .. } | Self::Point { .. } | Self::Other => Vec::new(),
        }
    }
}
