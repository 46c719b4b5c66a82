//! The way back from coordinates to a user's cells.
//!
//! Between the two lie a site's *values*, one number for each column: the number itself, days from the start of 1970,
//! hours, the place of a label among the labels, or degrees. The sides of a domain are in the same terms.

use super::dates::DAY;
use super::labels::{label_code, label_coordinate};
use super::{Cells, Frame, Input, Notation, Schema, cycle, durations, place};
use crate::data::Sites;

impl Schema {
    /// The input that each of [`Schema::columns`] belongs to.
    pub fn column_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().flat_map(|input| input.columns().iter().map(move |_| input))
    }

    /// The columns whose names say that they run east and north, but for some, if just one number is named for each.
    #[doc(hidden)]
    pub fn named_plane(&self, but: &[usize]) -> Option<[usize; 2]> {
        let named = |words: &str| {
            let is_named = |name: &str| {
                let lower = name.to_lowercase();
                let parts = Vec::from_iter(lower.split(|c: char| !c.is_alphanumeric()));
                words.split(' ').any(|word| parts.contains(&word) || parts.concat() == word)
            };
            let is_own = |own: &(usize, &Input)| {
                !but.contains(&own.0) && matches!(own.1, Input::Number { name } if is_named(name))
            };
            if let [(column, _)] = Vec::from_iter(self.column_inputs().enumerate().filter(is_own))[..] {
                Some(column)
            } else {
                None
            }
        };
        let east = named("x xcoord xutm utmx utme east easting lon lng long longitude")?;
        let north = named("y ycoord yutm utmy utmn north northing lat latitude")?;
        (east != north).then_some([east, north])
    }

    /// The site with these values, one for each of [`Schema::columns`]: a number, days from the start of 1970, hours,
    /// the place of a label among the labels, or degrees. It is the very site that a table with those cells gives.
    ///
    /// # Panics
    /// If there are fewer values than columns.
    pub fn site(&self, mut values: &[f64]) -> Vec<f64> {
        let mut site = Vec::with_capacity(values.len() + 1);
        for input in &self.inputs {
            match input {
                Input::Category { labels, .. } => {
                    site.extend((0..input.dimension()).map(|axis| label_coordinate(labels.len(), values[0], axis)));
                }
                Input::Place { centre, .. } => site.extend(place::point(*centre, [values[0], values[1]])),
                Input::Cycle { period, .. } => site.extend(cycle::point(*period, values[0])),
                _ => site.push(values[0]),
            }
            values = &values[input.columns().len()..];
        }
        site
    }

    /// The values of a site, as [`Schema::site`] takes them. Coordinates that are no site give the nearest label, and
    /// the place beneath them. A longitude lies between -180 and 180.
    ///
    /// # Panics
    /// If the site has too few coordinates.
    pub fn values(&self, site: &[f64]) -> Vec<f64> {
        let mut values = Vec::with_capacity(site.len());
        for (input, axes) in self.axes() {
            match (input, &site[axes]) {
                (_, own) if own.iter().any(|x| x.is_nan()) => values.extend(input.columns().iter().map(|_| f64::NAN)),
                (Input::Category { labels, .. }, own) => values.push(label_code(labels.len(), own)),
                (Input::Place { centre, .. }, own) => {
                    let [lon, lat] = place::lonlat(*centre, own);
                    let lon = if lon.abs() > 180.0 + 1e-10 { lon - 360f64.copysign(lon) } else { lon };
                    values.extend([lon, lat].map(place::tidied));
                }
                (Input::Cycle { period, .. }, own) => values.push(cycle::value(*period, own)),
                (_, own) => values.push(own[0]),
            }
        }
        values
    }

    /// Sites as a table of the input columns: numbers, moments to the nearest second, times, labels, and degrees.
    ///
    /// # Panics
    /// If the sites have too few coordinates.
    pub fn cells(&self, sites: &Sites) -> Frame {
        self.cells_of(&Vec::from_iter(sites.iter().map(|site| self.values(site))))
    }

    /// The same from the values of each row. NaN becomes a gap.
    ///
    /// # Panics
    /// If a row has fewer values than there are columns.
    pub fn cells_of(&self, rows: &[impl AsRef<[f64]>]) -> Frame {
        let columns = self.column_inputs().enumerate().map(|(column, input)| {
            let values = rows.iter().map(|row| row.as_ref()[column]);
            match input {
                Input::Number { .. } | Input::Cycle { .. } | Input::Place { .. } => Cells::Numbers(values.collect()),
                Input::Date { .. } => Cells::Times(values.map(|days| (days * DAY).round()).collect()),
                Input::Clock { name } if self.is_duration(name) => {
                    Cells::Durations(values.map(|hours| hours * 3600.0).collect())
                }
                Input::Clock { .. } => Cells::Text(values.map(clock).collect()),
                Input::Category { labels, .. } => {
                    let label = |code: f64| labels.get(code as usize).filter(|_| !code.is_nan()).cloned();
                    Cells::Labels(values.map(|code| label(code).unwrap_or_default()).collect())
                }
            }
        });
        let (names, columns) = (super::Names::new(self.columns()), columns.collect());
        Frame { limits: Vec::new(), layout: None, names, columns, notation: Notation::default() }
    }

    /// Such a table with true and false again in the columns that had them, where it holds nothing between the two.
    #[doc(hidden)]
    pub fn with_booleans(&self, mut frame: Frame) -> Frame {
        for (input, cells) in self.column_inputs().zip(&mut frame.columns) {
            if let Cells::Numbers(values) = cells
                && self.is_boolean(input)
                && values.iter().all(|value| [0.0, 1.0].contains(value))
            {
                *cells = Cells::Booleans(values.clone());
            }
        }
        frame
    }
}

/// Hours as 14:30 or 14:30:05.
fn clock(hours: f64) -> String {
    match durations::nanoseconds(hours * 3600.0) {
        _ if hours.is_nan() => String::new(),
        ticks if ticks % 60_000_000_000 == 0 => {
            durations::clock_text(ticks).rsplit_once(':').unwrap_or_default().0.into()
        }
        ticks => durations::clock_text(ticks),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Selection;

    #[test]
    fn cells_come_back_as_they_were_read() {
        let columns = [
            ("x", ["0.1", "-3", "7e20"]),
            ("day", ["2024-02-29", "1969-12-31T23:59:59", "2031-07-01T06:30:00"]),
            ("time", ["00:00", "14:30:05", "36:10"]),
            ("soil", ["clay", "sand", "=loam"]),
            ("wet", ["no", "yes", "no"]),
            ("lon", ["179.25", "-178.123456", "170"]),
            ("lat", ["-12.5", "0", "89.9"]),
            ("y", ["1", "2", "3"]),
        ];
        let text = columns.map(|(name, cells)| (name.into(), Cells::Text(cells.map(String::from).into())));
        let frame = Frame::new(text, Notation::default()).unwrap();
        let (lonlat, categories) = (Some(["lon".into(), "lat".into()]), vec!["soil".into(), "wet".into()]);
        let samples = frame.samples(&Selection { lonlat, categories, ..Selection::default() }).unwrap().remove(0);
        let (schema, sites) = (samples.schema(), samples.schema().sites(&frame).unwrap());
        let cells = schema.cells(&sites);
        for (column, (name, typed)) in columns[..7].iter().enumerate() {
            assert_eq!(
                (cells.names()[column].as_str(), [0, 1, 2].map(|row| cells.text(column, row))),
                (*name, typed.map(Into::into))
            );
        }
        assert_eq!(schema.sites(&cells).unwrap(), sites);
        sites.iter().for_each(|site| assert_eq!(schema.site(&schema.values(site)), site));
    }
}
