//! The polygons of a GeoJSON file.

use std::path::Path;

use optrec::Domain;
use optrec::grid::Mask;

use crate::Result;
use crate::error::reject;
use crate::geojson::Object;

/// The mask that a user names: the word `hull`, or a GeoJSON file.
///
/// # Errors
/// If the file cannot be read, or as [`parse_mask`].
pub fn read_mask(path: &Path) -> Result<Mask> {
    if path == Path::new("hull") {
        return Ok(Mask::Hull);
    }
    parse_mask(&encoding_rs::UTF_8.decode(&std::fs::read(path)?).0)
}

/// The union of all the polygons in some GeoJSON. Its points and lines cover nothing.
///
/// # Errors
/// If the text is no GeoJSON, or has no polygon.
pub fn parse_mask(text: &str) -> Result<Mask> {
    let polygons = match serde_json::from_str(text) {
        Ok(object) => Object::polygons(object),
        Err(cause) => reject!("a mask is `hull` or a GeoJSON file, and this is neither ({cause})"),
    };
    if polygons.iter().flatten().all(Vec::is_empty) {
        reject!("this GeoJSON has no polygon to mask with");
    }
    Ok(Mask::Polygons(polygons))
}

/// The domain that a user states: its text, in which a first part that ends in `.geojson` or `.json` names a file of polygons.
/// GeoJSON itself is taken too.
///
/// # Errors
/// If the file cannot be read or holds no valid polygon, or the text is no domain.
pub fn read_domain(text: &str) -> Result<Domain> {
    let lower = text.to_ascii_lowercase();
    let end = |suffix: &str| {
        lower
            .rfind(suffix)
            .map(|at| at + suffix.len())
            .filter(|&end| text[end..].is_empty() || text[end..].starts_with(','))
    };
    let (geojson, further) = match end(".geojson").or(end(".json")) {
        _ if text.trim_start().starts_with('{') => (text.into(), ""),
        Some(end) => (encoding_rs::UTF_8.decode(&std::fs::read(&text[..end])?).0.into_owned(), &text[end..]),
        None => return Ok(text.parse()?),
    };
    let domain = match serde_json::from_str(&geojson).map(Object::polygons) {
        Ok(polygons) if polygons.is_empty() => reject!("this GeoJSON has no polygon"),
        Ok(polygons) => Domain::polygons(polygons)?,
        Err(cause) => reject!("this is no GeoJSON ({cause})"),
    };
    Ok(if further.is_empty() { domain } else { format!("{domain}{further}").parse()? })
}
