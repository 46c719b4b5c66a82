//! A coordinate system as a grid mapping of the CF conventions (appendix F), from the well-known text of its definition.

use super::Attribute;

/// Each projection that CF has: its name in the text, CF's name, and CF's names for the latitude and longitude of its origin
/// and for its scale.
const PROJECTIONS: [(&str, &str, [&str; 3]); 11] = [
    ("Transverse_Mercator", "transverse_mercator", [LATITUDE, MERIDIAN, "scale_factor_at_central_meridian"]),
    ("Lambert_Conformal_Conic_2SP", "lambert_conformal_conic", [LATITUDE, MERIDIAN, ""]),
    ("Albers_Conic_Equal_Area", "albers_conical_equal_area", [LATITUDE, MERIDIAN, ""]),
    ("Cylindrical_Equal_Area", "lambert_cylindrical_equal_area", ["", MERIDIAN, ""]),
    ("Lambert_Azimuthal_Equal_Area", "lambert_azimuthal_equal_area", [LATITUDE, LONGITUDE, ""]),
    ("Azimuthal_Equidistant", "azimuthal_equidistant", [LATITUDE, LONGITUDE, ""]),
    ("Orthographic", "orthographic", [LATITUDE, LONGITUDE, ""]),
    ("Stereographic", "stereographic", [LATITUDE, LONGITUDE, SCALE]),
    ("Mercator_1SP", "mercator", ["", LONGITUDE, SCALE]),
    ("Mercator_2SP", "mercator", ["", LONGITUDE, ""]),
    ("Polar_Stereographic", "polar_stereographic", ["", "straight_vertical_longitude_from_pole", ""]),
];
const LATITUDE: &str = "latitude_of_projection_origin";
const LONGITUDE: &str = "longitude_of_projection_origin";
const MERIDIAN: &str = "longitude_of_central_meridian";
const SCALE: &str = "scale_factor_at_projection_origin";

/// The numbers of the last node that starts so, as in `UNIT["metre",1,…]`.
fn numbers(wkt: &str, start: &str) -> Vec<f64> {
    let after = wkt.rsplit_once(start).and_then(|(_, rest)| rest.split_once("\","));
    after.iter().flat_map(|(_, rest)| rest.split([',', ']']).map_while(|word| word.parse().ok())).collect()
}

/// The unit of a projection's axes, as UDUNITS writes it.
pub fn unit(wkt: &str) -> String {
    numbers(wkt, "UNIT[").first().filter(|&&metres| metres != 1.0).map_or("m".into(), |metres| format!("{metres} m"))
}

/// None if CF cannot state the system: it lacks the projection, or its angles are no degrees, or it takes the ellipsoid for a sphere.
pub fn attributes(wkt: &str, is_projected: bool) -> Option<Vec<(&'static str, Attribute)>> {
    let parameter = |name: &str| numbers(wkt, &format!("PARAMETER[\"{name}")).first().copied();
    let [major, flattening] = numbers(wkt, "SPHEROID[")[..] else { return None };
    let mut found = vec![("semi_major_axis", vec![major]), ("inverse_flattening", vec![flattening])];
    found.push(("longitude_of_prime_meridian", numbers(wkt, "PRIMEM[")));
    let mut name = "latitude_longitude";
    if is_projected {
        let &(_, own, keys) = PROJECTIONS.iter().find(|own| wkt.contains(&format!("PROJECTION[\"{}\"", own.0)))?;
        let latitude = parameter("latitude_of_origin").or(parameter("latitude_of_center")).unwrap_or(0.0);
        let longitude = parameter("central_meridian").or(parameter("longitude_of_center")).unwrap_or(0.0);
        let scale = parameter("scale_factor").unwrap_or(1.0);
        found.extend(
            keys.into_iter().zip([latitude, longitude, scale].map(|x| vec![x])).filter(|own| !own.0.is_empty()),
        );
        found.push((
            "standard_parallel",
            ["standard_parallel_1", "standard_parallel_2"].into_iter().filter_map(parameter).collect(),
        ));
        found.extend(["false_easting", "false_northing"].map(|key| (key, vec![parameter(key).unwrap_or(0.0)])));
        if own == "polar_stereographic" {
            let is_at_pole = latitude.abs() == 90.0;
            found.push((LATITUDE, vec![90f64.copysign(latitude)]));
            found.push(if is_at_pole { (SCALE, vec![scale]) } else { ("standard_parallel", vec![latitude]) });
        }
        name = own;
    }
    let numbers = found.into_iter().filter(|own| !own.1.is_empty()).map(|(key, own)| (key, Attribute::Numbers(own)));
    let is_stated = wkt.contains("UNIT[\"degree") && !wkt.contains("EXTENSION[\"PROJ4\"");
    is_stated.then(|| [("grid_mapping_name", Attribute::Text(name.into()))].into_iter().chain(numbers).collect())
}
