//! The cells of an ESRI ASCII grid that have a value, each with its centre.

use std::collections::HashMap;

use super::text::Rows;
use super::{Bytes, Opened, Source, Stored};
use crate::Result;
use crate::error::reject;
use crate::table::record::Record;

const KEYS: [&str; 10] =
    ["ncols", "nrows", "xllcorner", "yllcorner", "xllcenter", "yllcenter", "cellsize", "dx", "dy", "nodata_value"];

pub struct Cells {
    lines: Rows<Bytes>,
    /// The words of the last line that are still to come. A line need not be a row of the grid.
    words: std::vec::IntoIter<String>,
    pub shape: [usize; 2],
    /// The centre of the lowest, leftmost cell.
    pub origin: [f64; 2],
    pub steps: [f64; 2],
    nodata: f64,
    next: usize,
}

fn number(word: &str) -> Option<f64> {
    word.replace(',', ".").parse().ok()
}

fn entry(line: &str) -> Option<(String, f64)> {
    let [key, value] = Vec::from_iter(line.split_whitespace())[..] else { return None };
    Some((key.to_lowercase(), number(value)?)).filter(|(key, _)| KEYS.contains(&key.as_str()))
}

pub fn recognises(start: &str) -> bool {
    start.lines().take(4).map_while(entry).count() == 4
}

pub fn open(text: Bytes) -> Result<Opened> {
    Ok(Opened::declared(cells(text)?, ["x", "y", "z"].map(String::from).into(), vec![Stored::Float; 3]))
}

pub fn cells(text: Bytes) -> Result<Cells> {
    let (mut lines, mut header, mut words) = (Rows::new(text, b' '), HashMap::new(), Vec::new());
    while let Some(line) = lines.next_line()? {
        let Some((key, value)) = entry(line) else {
            words.extend(line.split_whitespace().map(String::from));
            break;
        };
        header.insert(key, value);
    }
    let get = |key: &str| header.get(key).copied();
    let axis = |name: &str, count: &str| {
        let step = get(&format!("d{name}")).or(get("cellsize"))?;
        let origin =
            get(&format!("{name}llcenter")).or(get(&format!("{name}llcorner")).map(|edge| edge + step / 2.0))?;
        Some((get(count).filter(|count| (1.0..1e9).contains(count))? as usize, origin, step))
    };
    let Some((x, y)) = axis("x", "ncols").zip(axis("y", "nrows")) else {
        reject!(
            "the header of this ESRI ASCII grid lacks its numbers of rows and columns, its corner or its cell size"
        );
    };
    // The format gives this mark where a file names none.
    let (nodata, words) = (get("nodata_value").unwrap_or(-9999.0), words.into_iter());
    Ok(Cells { lines, words, shape: [x.0, y.0], origin: [x.1, y.1], steps: [x.2, y.2], nodata, next: 0 })
}

impl Cells {
    /// The value of the next cell, with NaN for an empty one.
    pub fn next_value(&mut self) -> Result<Option<f64>> {
        let [width, height] = self.shape;
        loop {
            let Some(word) = self.words.next() else {
                match self.lines.next_line()? {
                    Some(line) => self.words = Vec::from_iter(line.split_whitespace().map(String::from)).into_iter(),
                    None if self.next == width * height => return Ok(None),
                    None => reject!("the grid ends after {} of its {width} by {height} cells", self.next),
                }
                continue;
            };
            let (cell, line) = (self.next, self.lines.lines_read());
            let Some(value) = number(&word) else { reject!("line {line}: {word:?} is not a number") };
            if cell == width * height {
                reject!("line {line} goes on past the grid's {width} by {height} cells");
            }
            self.next += 1;
            // Writers of single precision give the mark with other digits in the header than in the cells.
            return Ok(Some(
                if value as f32 == self.nodata as f32
                    || self.nodata.abs() > 1e30 && (value / self.nodata - 1.0).abs() < 1e-5
                {
                    f64::NAN
                } else {
                    value
                },
            ));
        }
    }
}

impl Source for Cells {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        while let Some(value) = self.next_value()? {
            if !value.is_nan() {
                let ([width, height], cell) = (self.shape, self.next - 1);
                let places = [cell % width, height - 1 - cell / width];
                row.clear();
                row.line = self.lines.lines_read();
                (0..2).for_each(|axis| row.push_number(self.origin[axis] + places[axis] as f64 * self.steps[axis]));
                row.push_number(value);
                return Ok(true);
            }
        }
        Ok(false)
    }
}
