//! The region of interest: a box, or a polygon in the first two inputs.

use std::fmt;
use std::str::FromStr;

use super::table::dates::{self, DAY};
use super::table::{cycle, place};
use super::{Cells, Functional, Input, Kind, Schema, Sites, Term};
use crate::error::refuse;
use crate::plane::{Outline, Point, plan};
use crate::syntax::{self, stored_as_text};
use crate::text::{Exact, counted};
use crate::{Error, Result};

/// The least and greatest value of each input. Written `LO:HI,LO:HI,…`, with numbers or ISO dates at the ends; `*`
/// stands for what the data span, and for all the labels of a category. A polygon such as `polygon(0/0 4/0 0/4)` takes
/// the place of the first two sides.
#[derive(Debug, Clone, PartialEq)]
pub struct Domain {
    /// With a polygon, the first two are those of the box around it.
    written: Vec<Side>,
    coordinates: Vec<[f64; 2]>,
    polygon: Option<(Outline, Projection)>,
}

/// How a site gives a point of a polygon's plane.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Projection {
    /// By its first two coordinates.
    Plane,
    /// As the degrees of a place about a centre, with the longitude within half a turn of this meridian.
    Globe { centre: [f64; 2], meridian: f64 },
}

impl Projection {
    #[inline]
    pub fn of(self, site: &[f64]) -> Point {
        let Self::Globe { centre, meridian } = self else { return plan(site) };
        let [lon, lat] = place::lonlat(centre, &site[..3]);
        [lon - 360.0 * ((lon - meridian) / 360.0).round(), lat].map(place::tidied)
    }

    /// The coordinates that it reads.
    pub fn axes(self) -> std::ops::Range<usize> {
        0..if self == Self::Plane { 2 } else { 3 }
    }
}

/// A side in the user's terms.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Side {
    Numbers([f64; 2]),
    /// Whole seconds from the start of 1970.
    Dates([f64; 2]),
    Open,
}

impl Side {
    fn parse(text: &str) -> Option<Self> {
        // A time holds colons too, so each one is tried as the middle.
        let mut halves = text.match_indices(':').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let ends = |(low, high): (&str, &str)| match (syntax::number(low), syntax::number(high)) {
            (Some(low), Some(high)) => Some(Self::Numbers([low, high])),
            _ => Some(Self::Dates([dates::seconds(low, None)?.floor(), dates::seconds(high, None)?.ceil()])),
        };
        if text.trim() == "*" { Some(Self::Open) } else { halves.find_map(ends) }
    }

    /// The whole seconds around these days.
    fn around([first, last]: [f64; 2]) -> Self {
        let [low, high] = [first, last].map(|days| (days * DAY).round());
        Self::Dates([low - f64::from(low / DAY > first), high + f64::from(high / DAY < last)])
    }

    fn ends(self) -> [f64; 2] {
        match self {
            Self::Numbers(ends) => ends,
            Self::Dates(seconds) => seconds.map(|seconds| seconds / DAY),
            Self::Open => [-1e100, 1e100],
        }
    }
}

impl Domain {
    /// A box from its sides.
    ///
    /// # Errors
    /// If it has no side, or a side is not finite or runs backwards.
    pub fn new(sides: Vec<[f64; 2]>) -> Result<Self> {
        Self::from_sides(sides.into_iter().map(Side::Numbers).collect())
    }

    /// The union of some polygons in the first two inputs. Each is a list of rings, of which the first is its exterior and the
    /// others are holes. Further inputs range as the data do.
    ///
    /// # Errors
    /// If edges cross, or the corners are past the limit.
    pub fn polygons(polygons: Vec<Vec<Vec<[f64; 2]>>>) -> Result<Self> {
        Self::within(Outline::new(polygons)?, Vec::new())
    }

    fn within(outline: Outline, further: Vec<Side>) -> Result<Self> {
        let sides = outline.sides().map(Side::Numbers).into_iter().chain(further).collect();
        Ok(Self { polygon: Some((outline, Projection::Plane)), ..Self::from_sides(sides)? })
    }

    fn from_sides(written: Vec<Side>) -> Result<Self> {
        let is_proper = |[low, high]: [f64; 2]| -1e100 <= low && low <= high && high <= 1e100;
        if let Some(side) = written.iter().find(|side| !is_proper(side.ends())) {
            refuse!("each side of the domain must run upwards and be finite, unlike {side}");
        }
        if written.is_empty() {
            refuse!("the domain needs a side for each input");
        }
        Ok(Self { coordinates: written.iter().map(|side| side.ends()).collect(), written, polygon: None })
    }

    /// The ends of each side. In a model there is one for each coordinate of a site: days for a date, and for a
    /// category or a place a box around all its values.
    #[inline]
    pub fn sides(&self) -> &[[f64; 2]] {
        &self.coordinates
    }

    /// The ends of each side of a model's domain in the user's terms, as [`Schema::site`] takes them: one side for each
    /// column of the schema, where that of a category runs from the place of its first label to that of its last.
    pub fn ranges(&self, schema: &Schema) -> Vec<[f64; 2]> {
        let range = |(input, side): (&Input, &Side)| match input {
            Input::Category { labels, .. } => [0.0, (labels.len() - 1) as f64],
            _ => side.ends(),
        };
        schema.column_inputs().zip(&self.written).map(range).collect()
    }

    /// Whether the site lies in it or on its boundary.
    #[inline]
    pub fn contains(&self, site: &[f64]) -> bool {
        self.coordinates.iter().zip(site).all(|([low, high], x)| low <= x && x <= high) && self.is_in_polygon(site)
    }
}

#[doc(hidden)]
impl Domain {
    /// The domain of a model: what was stated, with a side for each column, and the extent of the sites for the rest.
    pub fn of_model(stated: Option<&Self>, schema: &Schema, sites: &Sites) -> Result<Self> {
        let names = schema.columns();
        let columns = Vec::from_iter(schema.column_inputs().zip(&names));
        let (mut sides, sloped) =
            (stated.map_or(vec![Side::Open], |domain| domain.written.clone()), schema.sloped_columns());
        let polygon = stated.and_then(Self::outline).map(|outline| projected(outline, schema)).transpose()?;
        if polygon.is_some() && sides.len() == 2 {
            sides.resize(columns.len(), Side::Open);
        }
        let mut given = &sides[..];
        let count = given.len();
        let booleans = schema.inputs().iter().filter(|input| schema.is_boolean(input)).count();
        if ![1, sloped.len() - booleans, sloped.len(), columns.len()].contains(&count) {
            let (sides, inputs) = (counted(count, "side"), counted(sloped.len(), "input"));
            refuse!("the domain has {sides} for {inputs} ({})", sloped.join(", "));
        }
        let mut written = Vec::new();
        for (&(input, name), extent) in columns.iter().zip(schema.extent(sites)) {
            let is_skipped = match input {
                Input::Category { .. } => count < columns.len(),
                _ => schema.is_boolean(input) && count < sloped.len(),
            };
            let side = if is_skipped { Side::Open } else { given[0] };
            given = &given[usize::from(count > 1 && !is_skipped)..];
            written.push(match (input, side) {
                (Input::Category { .. }, Side::Open) | (Input::Date { .. }, Side::Dates(_)) => side,
                (Input::Category { .. }, _) => {
                    refuse!("{name:?} is a category, so its side of the domain is *, not {side}")
                }
                (Input::Date { .. }, Side::Open) => Side::around(extent),
                (Input::Date { .. }, _) => {
                    refuse!("{name:?} holds dates, so its side of the domain is like 2024-01-01:2024-12-31, not {side}")
                }
                (_, Side::Dates(_)) => refuse!("{name:?} holds no dates, so its side of the domain cannot be {side}"),
                (_, Side::Open) if schema.is_boolean(input) => Side::Numbers([0.0, 1.0]),
                (_, Side::Open) => Side::Numbers(extent),
                (Input::Place { names, .. }, Side::Numbers([low, high]))
                    if *name == names[1] && high.max(-low) > 90.0 =>
                {
                    refuse!("{name:?} is a latitude, so its side of the domain lies within -90:90, unlike {side}")
                }
                _ => side,
            });
        }
        let domain = Self::from_sides(written)?;
        Ok(Self { coordinates: schema.enclosure(&domain.coordinates), polygon, ..domain })
    }

    pub fn outline(&self) -> Option<&Outline> {
        self.polygon.as_ref().map(|own| &own.0)
    }

    pub fn projection(&self) -> Projection {
        self.polygon.as_ref().map_or(Projection::Plane, |own| own.1)
    }

    /// The box around it.
    pub fn without_polygon(&self) -> Self {
        Self { polygon: None, ..self.clone() }
    }

    /// The same in coordinates, for sites in flat space. A polygon on the globe leaves only its box.
    pub fn in_coordinates(&self) -> Result<Self> {
        let polygon = self.polygon.clone().filter(|own| own.1 == Projection::Plane);
        Ok(Self { polygon, ..Self::new(self.coordinates.clone())? })
    }

    /// Whether the site lies in its polygon, or it has none.
    #[inline]
    pub fn is_in_polygon(&self, site: &[f64]) -> bool {
        self.polygon.as_ref().is_none_or(|(outline, projection)| outline.contains(projection.of(site)))
    }

    /// The same for all that a measurement reaches.
    pub fn polygon_holds(&self, functional: &Functional) -> bool {
        let Some((outline, projection)) = &self.polygon else { return true };
        functional.terms().iter().all(|term| match (term.kind, [&term.from, &term.to].map(|end| projection.of(end))) {
            (Kind::Mean, [from, to]) => outline.holds_box([0, 1].map(|axis| [from[axis], to[axis]])),
            (_, [from, to]) => outline.contains(from) && outline.contains(to) && outline.sees(from, to),
        })
    }

    /// The sites, with each point that only rounding puts outside its polygon moved inside.
    pub fn onto_edges(&self, sites: &Sites) -> Sites {
        let (Some((outline, Projection::Plane)), true) = (&self.polygon, sites.are_points() && sites.dimension() > 1)
        else {
            return sites.clone();
        };
        let mut coordinates = sites.coordinates().to_vec();
        for site in coordinates.chunks_mut(sites.dimension()) {
            outline.beside(plan(site)).into_iter().for_each(|near| site[..2].copy_from_slice(&near));
        }
        Sites::from_flat(sites.dimension(), coordinates)
    }

    /// Whether each site lies in its polygon, and in a part of that which holds some of the data.
    pub fn are_reached(&self, sites: &Sites, data: &Sites) -> Vec<bool> {
        let Some((outline, projection)) = &self.polygon else { return vec![true; sites.len()] };
        let joins = (outline.polygons().len() > 1).then(|| outline.joins(data.iter().map(|site| projection.of(site))));
        let sites = self.onto_edges(sites);
        crate::numeric::parallel::map_indices(sites.len(), 1024, |row| {
            self.polygon_holds(&sites.functional(row))
                && joins.as_ref().is_none_or(|joins| joins(projection.of(sites.get(row))))
        })
    }

    /// How much of a box of coordinates lies in its polygon: all, perhaps some, or none.
    pub fn share_of(&self, cell: &[[f64; 2]]) -> Share {
        match &self.polygon {
            None => Share::All,
            Some((_, Projection::Globe { .. })) => Share::Some,
            Some((outline, _)) if outline.holds_box([cell[0], cell[1]]) => Share::All,
            Some((outline, _)) if outline.pieces([cell[0], cell[1]]).is_empty() => Share::None,
            Some(_) => Share::Some,
        }
    }

    /// Its text, with a polygon in brief.
    pub fn in_words(&self) -> String {
        self.outline().map_or(self.to_string(), |outline| format!("{outline:?} within {}", self.without_polygon()))
    }

    /// The two ends of each side, as a column of a table.
    pub fn ends_as_cells(&self) -> Result<Vec<Cells>> {
        let cells = |side: &Side| match side {
            Side::Numbers(ends) => Ok(Cells::Numbers(ends.to_vec().into())),
            Side::Dates(ends) => Ok(Cells::Times(ends.to_vec().into())),
            Side::Open => refuse!("a side * is what the data span, but there are none: state its ends"),
        };
        self.written.iter().map(cells).collect()
    }

    /// The point of the box that is nearest to a site.
    pub fn nearest(&self, site: &[f64]) -> Vec<f64> {
        self.coordinates.iter().zip(site).map(|(&[low, high], x)| x.clamp(low, high)).collect()
    }

    /// Whether all that a measurement reaches lies in it.
    pub fn encloses(&self, functional: &Functional) -> bool {
        functional.terms().iter().all(|term| self.contains(&term.from) && self.contains(&term.to))
            && self.polygon_holds(functional)
    }

    /// The same for the domain of a model, whose box holds the whole globe where it states only a part.
    pub fn holds(&self, schema: &Schema, functional: &Functional) -> bool {
        let ranges = std::cell::LazyCell::new(|| self.ranges(schema));
        let is_on_the_part = |term: &Term| {
            let (mut column, mut is_inside) = (0, true);
            for (input, axes) in schema.axes() {
                let first = axes.start;
                if let Input::Place { centre, .. } = input {
                    let [lon, lat] = place::lonlat(*centre, &term.from[axes]).map(place::tidied);
                    let [[west, east], [south, north]] = [ranges[column], ranges[column + 1]];
                    is_inside &= place::tidied(lon - west).rem_euclid(360.0) <= place::tidied(east - west)
                        && (south..=north).contains(&lat);
                }
                if let Input::Cycle { period, .. } = *input {
                    let [low, high] = ranges[column];
                    is_inside &= cycle::wrapped(period, cycle::value(period, &term.from[first..]) - low) <= high - low;
                }
                column += input.columns().len();
            }
            is_inside
        };
        self.encloses(functional) && functional.terms().iter().all(is_on_the_part)
    }
}

/// How much of a box lies in a domain.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Share {
    All,
    Some,
    None,
}

/// A polygon with the way from a model's sites to its plane.
fn projected(outline: &Outline, schema: &Schema) -> Result<(Outline, Projection)> {
    let [west, east] = outline.sides()[0];
    Ok((
        outline.clone(),
        match schema.inputs() {
            [Input::Place { centre, .. }, ..] => Projection::Globe { centre: *centre, meridian: west.midpoint(east) },
            _ if let Some(plane) = schema.named_plane(&[]).filter(|&plane| plane != [0, 1]) => {
                let [east, north] = plane.map(|column| schema.columns().swap_remove(column));
                refuse!(
                    "a polygon lies in the first two inputs, east and then north: put {east:?} and {north:?} first with --inputs"
                )
            }
            [Input::Number { .. }, Input::Number { .. }, ..] => Projection::Plane,
            _ => refuse!(
                "a polygon lies in the first two inputs, east and then north, which must be numbers. The inputs are {}: put those two first",
                schema.columns().join(", ")
            ),
        },
    ))
}

impl FromStr for Domain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(',').peekable();
        let outline = parts.next_if(|first| first.trim_start().starts_with("polygon")).map(str::parse).transpose()?;
        match (parts.map(Side::parse).collect(), outline) {
            (Some(sides), None) => Self::from_sides(sides),
            (Some(sides), Some(outline)) => Self::within(outline, sides),
            (None, _) => refuse!(
                "a domain is written LO:HI for each input, as in 0:1,-5:5, or is a .geojson file, not \"{text}\""
            ),
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Numbers([low, high]) => write!(f, "{}:{}", Exact(low), Exact(high)),
            Self::Dates(ends) => f.write_str(&ends.map(|end| dates::written(end).unwrap_or_default()).join(":")),
            Self::Open => f.write_str("*"),
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides = self.written.iter().skip(2 * self.polygon.iter().len()).map(Side::to_string);
        f.write_str(&Vec::from_iter(self.outline().map(Outline::to_string).into_iter().chain(sides)).join(","))
    }
}
stored_as_text!(Domain);
