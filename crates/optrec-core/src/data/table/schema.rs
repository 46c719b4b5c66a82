//! The type of each input, and the coordinates that it stands for.

use std::ops::Range;

use serde::Serialize;

use super::labels::{MOST_ONE_HOT, label_axes, label_coordinate};
use super::{DateOrder, Frame, Layout, Notation, cycle, place};
use crate::Result;
use crate::data::{Array, Sites};

/// One input of a model, in the user's terms.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Input {
    /// A number, which is its own coordinate.
    Number {
        /// Its column.
        name: String,
    },
    /// A date, with or without a time. Its coordinate is days from the start of 1970 in UTC.
    Date {
        /// Its column.
        name: String,
        /// The order in which the data wrote their dates, if they needed one.
        order: Option<DateOrder>,
    },
    /// A time of day or a duration. Its coordinate is hours.
    Clock {
        /// Its column.
        name: String,
    },
    /// One of some labels, which lie at distance 1 from each other: two at 0 and 1, and up to 100 by one-hot coding. The
    /// coordinate of one among more is its place, which only the default can read.
    Category {
        /// Its column.
        name: String,
        /// The labels that were measured, sorted. An empty one stands for a gap.
        labels: Vec<String>,
        /// Labels met only in rows that were left out. In a query they are new.
        unmeasured: Vec<String>,
    },
    /// A number or a time that wraps. Its two coordinates lie on a circle whose length is the period.
    Cycle {
        /// Its column.
        name: String,
        /// In the column's unit, or in hours.
        period: f64,
    },
    /// A place on the globe. Its three coordinates lie on a sphere whose short distances are degrees of arc.
    Place {
        /// The columns of longitude and latitude, in degrees.
        names: [String; 2],
        /// The place where the axes point east, north and up.
        centre: [f64; 2],
    },
}

/// A column that is no input, although nobody said to leave it out.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Unused {
    /// The column.
    pub name: String,
    /// Why, in a few words.
    pub reason: String,
}

/// How a table's columns became sites. A model keeps it, so that a query is read as its data were.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Schema {
    #[doc(hidden)]
    pub inputs: Vec<Input>,
    #[doc(hidden)]
    pub unused: Vec<Unused>,
    #[doc(hidden)]
    pub missing: Vec<String>,
    #[doc(hidden)]
    pub kind: Option<String>,
    /// The numbers among the inputs that were true or false.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub booleans: Vec<String>,
    /// The columns that were durations, be they inputs, targets or noise levels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub durations: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub layout: Option<Layout>,
    /// The least of the target's values that stood for failed runs, whose rows were left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub penalty: Option<f64>,
    /// That of the target, if it wraps. Its samples are then unwrapped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub period: Option<f64>,
    /// The column of exposures or of trials. The samples then hold rates, each with the level 1/√exposure.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub exposure: Option<String>,
}

impl Input {
    /// The columns that it is read from.
    pub fn columns(&self) -> &[String] {
        match self {
            Self::Number { name }
            | Self::Date { name, .. }
            | Self::Clock { name }
            | Self::Category { name, .. }
            | Self::Cycle { name, .. } => std::slice::from_ref(name),
            Self::Place { names, .. } => names,
        }
    }

    /// How many coordinates it has.
    pub fn dimension(&self) -> usize {
        match self {
            Self::Category { labels, .. } => label_axes(labels.len()),
            Self::Cycle { .. } => 2,
            Self::Place { .. } => 3,
            _ => 1,
        }
    }

    fn coordinate_names(&self) -> Vec<String> {
        match self {
            Self::Category { name, labels, .. } if self.dimension() > 1 => {
                labels.iter().map(|label| format!("{name}={label}")).collect()
            }
            Self::Place { names: [lon, lat], .. } => {
                ["east", "north", "up"].map(|way| format!("{lon},{lat} {way}")).into()
            }
            Self::Cycle { name, .. } => ["sine", "cosine"].map(|part| format!("{name} {part}")).into(),
            _ => self.columns().to_vec(),
        }
    }

    /// Its coordinates, row after row.
    pub(super) fn read(&self, frame: &Frame, notation: &Notation, is_duration: bool) -> Result<Array> {
        let column = frame.names.find(&self.columns()[0])?;
        match self {
            Self::Number { .. } => frame.numbers(column, notation),
            Self::Date { order, .. } => frame.days(column, notation, notation.dates.or(*order)),
            Self::Clock { .. } => frame.hours(column, notation, is_duration),
            Self::Category { labels, unmeasured, .. } => {
                let codes = frame.codes(column, labels, unmeasured, notation)?;
                let corner = |code: f64, axis: usize| label_coordinate(labels.len(), code, axis);
                Ok(codes.iter().flat_map(|&code| (0..self.dimension()).map(move |axis| corner(code, axis))).collect())
            }
            Self::Cycle { period, .. } => {
                let values = if frame.holds_times(column) {
                    frame.hours(column, notation, true)
                } else {
                    frame.numbers(column, notation)
                };
                Ok(values?.iter().flat_map(|&value| cycle::point(*period, value)).collect())
            }
            Self::Place { names, centre } => {
                Ok(places(frame, names, notation)?.into_iter().flat_map(|at| place::point(*centre, at)).collect())
            }
        }
    }
}

pub(super) fn is_period(period: f64) -> bool {
    (1e-100..=1e100).contains(&period)
}

/// Longitudes and latitudes, with a gap in both where there is one in either.
pub(super) fn places(frame: &Frame, names: &[String; 2], notation: &Notation) -> Result<Vec<[f64; 2]>> {
    let degrees = |name: &str, limit: f64, reason: &str| {
        let column = frame.names.find(name)?;
        let values = frame.numbers(column, notation)?;
        let outside = values.iter().position(|value| value.abs() > limit);
        outside.map_or(Ok(values), |row| Err(frame.fault(column, row, reason)))
    };
    let lons = degrees(&names[0], 360.0, "is no longitude, which lies between -360 and 360 degrees")?;
    let lats =
        degrees(&names[1], 90.0, "is no latitude, which lies between -90 and 90: --lonlat names longitude first")?;
    let place = |(&lon, &lat): (&f64, &f64)| if (lon + lat).is_nan() { [f64::NAN; 2] } else { [lon, lat] };
    Ok(lons.iter().zip(&*lats).map(place).collect())
}

impl Schema {
    /// Whether an input is a number that was true or false in the data, so that only 0 and 1 can be measured.
    pub fn is_boolean(&self, input: &Input) -> bool {
        self.booleans.contains(&input.columns()[0])
    }

    /// Whether this column of the data held durations. They count in hours, and so does a plain number in a query.
    pub fn is_duration(&self, column: &str) -> bool {
        self.durations.iter().any(|name| name == column)
    }

    /// The inputs, in the order of their coordinates.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Each input with the places of its coordinates in a site.
    pub fn axes(&self) -> impl Iterator<Item = (&Input, Range<usize>)> {
        self.inputs.iter().scan(0, |end, input| {
            *end += input.dimension();
            Some((input, *end - input.dimension()..*end))
        })
    }

    /// How many coordinates a site has.
    pub fn dimension(&self) -> usize {
        self.inputs.iter().map(Input::dimension).sum()
    }

    /// The columns that a query must have.
    pub fn columns(&self) -> Vec<String> {
        self.inputs.iter().flat_map(Input::columns).cloned().collect()
    }

    /// The columns of the data that were left out unasked.
    pub fn unused(&self) -> &[Unused] {
        &self.unused
    }

    /// The numbers in a column that is no input, such as a target, with NaN for a gap.
    ///
    /// # Errors
    /// If there is no such column, or a cell is no number.
    pub fn numbers(&self, frame: &Frame, name: &str) -> Result<Array> {
        let (column, notation) = (frame.names.find(name)?, self.notation(&frame.notation));
        if self.is_duration(name) { frame.hours(column, &notation, true) } else { frame.numbers(column, &notation) }
    }

    /// The columns that have a slope: all but categories.
    pub fn sloped_columns(&self) -> Vec<String> {
        let sloped = self.inputs.iter().filter(|input| !matches!(input, Input::Category { .. }));
        sloped.flat_map(Input::columns).cloned().collect()
    }
}

#[doc(hidden)]
impl Schema {
    /// Inputs that are all plain numbers.
    pub fn of_numbers(names: &[String]) -> Self {
        let inputs = names.iter().map(|name| Input::Number { name: name.clone() }).collect();
        let (unused, missing, booleans, durations) = Default::default();
        Self {
            inputs,
            unused,
            missing,
            kind: None,
            booleans,
            durations,
            layout: None,
            penalty: None,
            period: None,
            exposure: None,
        }
    }

    /// A query's own notation, with the marks for a gap that the data had.
    pub fn notation(&self, own: &Notation) -> Notation {
        Notation { missing: [&self.missing[..], &own.missing].concat(), ..own.clone() }
    }

    /// The first category, cycle or place. With one, not every point of a box of coordinates is a site, so a norm that
    /// integrates over such a box, or differentiates along it, has no meaning.
    pub fn curved_input(&self) -> Option<&Input> {
        self.inputs.iter().find(|input| !input.is_straight())
    }

    pub fn coordinate_names(&self) -> Vec<String> {
        self.inputs.iter().flat_map(Input::coordinate_names).collect()
    }

    pub fn is_sound(&self) -> bool {
        self.period.is_none_or(is_period)
            && self.inputs.iter().all(|input| match input {
                Input::Cycle { period, .. } => is_period(*period),
                Input::Category { labels, .. } => !labels.is_empty() && labels.is_sorted_by(|a, b| a < b),
                Input::Place { centre: [lon, lat], .. } => lon.abs() <= 180.0 && lat.abs() <= 90.0,
                _ => true,
            })
    }

    /// Takes the order of dates from this table, for inputs that have none yet.
    pub fn settle(&mut self, frame: &Frame) {
        for input in &mut self.inputs {
            if let Input::Date { name, order: order @ None } = input {
                *order = frame.names.find(name).ok().and_then(|column| DateOrder::of(frame.texts(column)));
            }
        }
    }

    /// What each row measures, with NaN coordinates for a gap.
    pub fn sites(&self, frame: &Frame) -> Result<Sites> {
        self.measured_at(frame, self.points(frame)?)
    }

    /// The point of each row, whatever it measures.
    pub fn points(&self, frame: &Frame) -> Result<Sites> {
        let (notation, dimension) = (self.notation(&frame.notation), self.dimension());
        crate::memory::claim::<f64>(frame.rows() * dimension);
        let mut coordinates = vec![0.0; frame.rows() * dimension];
        for (input, axes) in self.axes() {
            let own = input.read(frame, &notation, self.is_duration(&input.columns()[0]))?;
            for (site, own) in coordinates.chunks_exact_mut(dimension).zip(own.chunks_exact(axes.len())) {
                site[axes.clone()].iter_mut().zip(own).for_each(|(slot, &x)| *slot = x);
            }
        }
        Sites::new(dimension, coordinates)
    }

    /// Turns gradients along the coordinates into a column of slopes for each of [`Schema::sloped_columns`].
    pub fn slopes(&self, sites: &Sites, gradients: &[f64]) -> Vec<Vec<f64>> {
        let (rows, mut columns) = (gradients.chunks_exact(sites.dimension()), Vec::new());
        for (input, axes) in self.axes() {
            match input {
                Input::Category { .. } => {}
                Input::Cycle { period, .. } => {
                    let along = |(site, row): (&[f64], &[f64])| {
                        row[axes.start] * site[axes.start + 1] - row[axes.start + 1] * site[axes.start]
                    };
                    columns.push(
                        sites.iter().zip(rows.clone()).map(|both| along(both) / cycle::radius(*period)).collect(),
                    );
                }
                Input::Place { centre, .. } => {
                    let both = sites.iter().zip(rows.clone());
                    let both = both.map(|(site, row)| place::slopes(*centre, &site[axes.clone()], &row[axes.clone()]));
                    columns.extend(<[Vec<f64>; 2]>::from(both.map(<(f64, f64)>::from).unzip()));
                }
                _ => columns.push(rows.clone().map(|row| row[axes.start]).collect()),
            }
        }
        columns
    }

    /// The least and greatest value in each column of [`Schema::columns`], in the unit of its coordinate or in degrees.
    pub fn extent(&self, sites: &Sites) -> Vec<[f64; 2]> {
        let coordinates = sites.extent();
        let sides = |(input, axes): (&Input, Range<usize>)| match input {
            Input::Place { centre, .. } => {
                let degrees = sites.iter().flat_map(|site| place::lonlat(*centre, &site[axes.clone()]));
                Sites::from_flat(2, degrees.map(place::tidied).collect()).extent()
            }
            Input::Cycle { period, .. } => vec![[0.0, *period]],
            _ => vec![coordinates[axes.start]],
        };
        self.axes().flat_map(sides).collect()
    }

    /// A box of coordinates that holds every site within these sides, one for each of [`Schema::columns`].
    pub fn enclosure(&self, sides: &[[f64; 2]]) -> Vec<[f64; 2]> {
        let (mut column, mut enclosure) = (0, Vec::new());
        for input in &self.inputs {
            let side = match input {
                Input::Category { labels, .. } => {
                    [0.0, if labels.len() > MOST_ONE_HOT { labels.len() as f64 - 1.0 } else { 1.0 }]
                }
                Input::Place { .. } => [-place::RADIUS * (1.0 + 1e-12), place::RADIUS * (1.0 + 1e-12)],
                Input::Cycle { period, .. } => [-1.0, 1.0].map(|side| side * cycle::radius(*period)),
                _ => sides[column],
            };
            enclosure.extend(vec![side; input.dimension()]);
            column += input.columns().len();
        }
        enclosure
    }
}
