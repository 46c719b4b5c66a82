//! A polygon, and functions on its mesh, as C.

use optrec_core::Result;
use optrec_core::data::{Domain, Facets, Projection};

use super::source::{Source, fragment, number};

/// The caller's first two inputs as a point of the polygon's plane.
pub fn point(projection: Projection) -> String {
    match projection {
        Projection::Plane => "x".into(),
        Projection::Globe { meridian, .. } => {
            format!("(double[]){{x[0] - 360 * round((x[0] - ({})) / 360), x[1]}}", number(meridian))
        }
    }
}

/// Adds `in_polygon`, which takes the caller's inputs.
pub fn define(source: &mut Source, domain: &Domain) -> Result<()> {
    let corners = domain.outline().map_or(&[][..], |outline| outline.corners());
    let edges =
        source.doubles("edges", &Vec::from_iter(corners.iter().flat_map(|own| [own.at, own.after]).flatten()))?;
    source.include(&[fragment!("polygon")]);
    let (point, count) = (point(domain.projection()), corners.len());
    source.add(format_args!(
        "static int in_polygon(const double *x) {{ return is_enclosed({point}, {count}, {edges}); }}"
    ));
    Ok(())
}

/// An expression for the function's value at a point.
pub fn facets(source: &mut Source, facets: &Facets, point: &str) -> Result<String> {
    let (nodes, values) = (source.doubles("nodes", &facets.nodes)?, source.doubles("heights", &facets.values)?);
    let triangles = source.doubles("triangles", &facets.triangles)?;
    source.include(&[fragment!("facets")]);
    Ok(format!("facets({point}, {}, {triangles}, {nodes}, {values})", facets.triangles.len() / 3))
}
