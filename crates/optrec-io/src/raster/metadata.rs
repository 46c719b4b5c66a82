//! What a grid says of itself, by the CF conventions. Every form that has room for it, and Python's data set, share it.

use optrec::grid::{Grid, Unit};
use optrec::{Heading, Interval, Quantity, Wanted};
use serde::Serialize;

use super::{Crs, mapping};

/// The value of an attribute.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Attribute {
    /// Words.
    Text(String),
    /// One number or more.
    Numbers(Vec<f64>),
}

type Attributes = Vec<(&'static str, Attribute)>;

fn text(key: &'static str, words: impl ToString) -> (&'static str, Attribute) {
    (key, Attribute::Text(words.to_string()))
}

/// An axis, a result or a coordinate system.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Variable {
    /// A name that NetCDF allows, and that no other variable of the grid has.
    pub name: String,
    /// What is said of it.
    pub attributes: Attributes,
}

/// The variables and attributes of a grid.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Description {
    /// A variable for each axis.
    pub axes: Vec<Variable>,
    /// One for each result.
    pub bands: Vec<Variable>,
    /// One that holds the coordinate system, if that is known.
    pub crs: Option<Variable>,
    /// What is said of the whole.
    pub attributes: Attributes,
}

impl Description {
    /// Describes these results of a grid.
    pub fn new(grid: &Grid, headings: &[Heading], wanted: Wanted, crs: Option<Crs>) -> Self {
        let mut names = Vec::new();
        let mut variable = |name: &str, attributes| {
            let mut name = allowed(name);
            while names.contains(&name) {
                name.push('_');
            }
            names.push(name.clone());
            Variable { name, attributes }
        };
        let system = crs.map(|crs| {
            let stated = mapping::attributes(crs.wkt(), crs.is_projected()).into_iter().flatten();
            variable("crs", stated.chain([text("crs_wkt", crs.wkt()), text("spatial_ref", crs.wkt())]).collect())
        });
        let bands = Vec::from_iter(headings.iter().map(|heading| {
            let mut attributes = of_band(grid, heading, wanted);
            attributes.extend(crs.map(|_| text("grid_mapping", "crs")));
            variable(&heading.name, attributes)
        }));
        let axes = grid.axes().iter().enumerate().map(|(index, axis)| variable(&axis.name, of_axis(grid, index, crs)));
        let mut attributes =
            vec![text("Conventions", "CF-1.8"), text("source", concat!("optrec ", env!("CARGO_PKG_VERSION")))];
        let title = format!("Fitted {}", grid.models().targets().join(", "));
        attributes.extend([text("title", title), text("history", "optrec grid")]);
        let held = Vec::from_iter(grid.held().iter().map(|(name, cell)| format!("{name}={cell}")));
        attributes.extend((!held.is_empty()).then(|| text("slice", held.join(", "))));
        Self { axes: axes.collect(), bands, crs: system, attributes }
    }

    /// What is said of the whole in a form that does not follow the CF conventions.
    pub(super) fn notes(&self) -> impl Iterator<Item = &(&'static str, Attribute)> {
        self.attributes.iter().filter(|(key, _)| !["Conventions", "title", "history"].contains(key))
    }
}

/// NetCDF's names start with a letter, a digit or `_`, hold no slash or control character, and have up to 256 bytes.
fn allowed(name: &str) -> String {
    let name = name[..name.floor_char_boundary(240)].trim().replace(|c: char| c == '/' || c.is_control(), "_");
    if name.starts_with(|c: char| c.is_alphanumeric() || c == '_') { name } else { format!("_{name}") }
}

fn of_axis(grid: &Grid, index: usize, crs: Option<Crs>) -> Attributes {
    let axis = &grid.axes()[index];
    let pairs: &[_] = match (axis.unit, crs.map(Crs::is_projected), index) {
        (Unit::Days, ..) => &[
            ("standard_name", "time"),
            ("units", "seconds since 1970-01-01 00:00:00"),
            ("calendar", "proleptic_gregorian"),
        ],
        (Unit::Hours, ..) => &[("units", "h")],
        (Unit::Longitude, ..) | (_, Some(false), 0) => &[("standard_name", "longitude"), ("units", "degrees_east")],
        (Unit::Latitude, ..) | (_, Some(false), 1) => &[("standard_name", "latitude"), ("units", "degrees_north")],
        (_, Some(true), 0) => &[("standard_name", "projection_x_coordinate"), ("axis", "X")],
        (_, Some(true), 1) => &[("standard_name", "projection_y_coordinate"), ("axis", "Y")],
        (.., 0) => &[("axis", "X")],
        (.., 1) => &[("axis", "Y")],
        _ => &[],
    };
    let unit = crs.filter(|crs| crs.is_projected() && index < 2).map(|crs| text("units", mapping::unit(crs.wkt())));
    [text("long_name", &axis.name)]
        .into_iter()
        .chain(pairs.iter().map(|&(key, words)| text(key, words)))
        .chain(unit)
        .collect()
}

fn of_band(grid: &Grid, heading: &Heading, wanted: Wanted) -> Attributes {
    let model = &grid.models()[heading.target];
    let (target, interval) = (model.samples().target(), wanted.interval.unwrap_or(model.default_interval()));
    let (basis, quantity) = (model.basis(interval), heading.quantity);
    let bounded = if interval == Interval::Function { target.into() } else { format!("a measurement of {target}") };
    let mut attributes = vec![text(
        "long_name",
        match quantity {
            Quantity::Value => format!("fitted {target}"),
            Quantity::Draw if wanted.interval == Some(Interval::Measurement) => {
                format!("draw of a measurement of {target}")
            }
            Quantity::Draw => format!("draw of {target}"),
            Quantity::Slope => format!("slope of the fitted {target}"),
            Quantity::Lower => format!("lower bound on {bounded}"),
            Quantity::Upper => format!("upper bound on {bounded}"),
            Quantity::Verdict => format!("{bounded} against the threshold"),
            Quantity::Chance => format!("chance that {bounded} exceeds the threshold"),
        },
    )];
    if !matches!(quantity, Quantity::Value | Quantity::Slope | Quantity::Draw) {
        attributes.extend([text("basis", basis), text("interval", interval)]);
        attributes.extend(basis.has_level().then(|| ("level", Attribute::Numbers(vec![model.settings().level]))));
    }
    if matches!(quantity, Quantity::Verdict | Quantity::Chance) {
        attributes.push(("threshold", Attribute::Numbers(Vec::from_iter(wanted.threshold))));
    }
    if quantity == Quantity::Verdict {
        attributes.push(("flag_values", Attribute::Numbers(vec![-1.0, 0.0, 1.0])));
        attributes.push(text("flag_meanings", "below undecided above"));
    }
    attributes
}

impl std::fmt::Display for Attribute {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(words) => f.write_str(words),
            Self::Numbers(all) => {
                f.write_str(&Vec::from_iter(all.iter().map(|&x| optrec::text::Exact(x).to_string())).join(" "))
            }
        }
    }
}
