//! NetCDF's 64-bit offset format, which can be written from front to back once the last axis is its record dimension.
//!
//! A header lists dimensions, attributes and variables. The variables of fixed size follow, and then a record for each
//! node of the last axis: its coordinate, and each band's sheet of values there. All is big-endian and padded to 4 bytes.
//! The crate netcdf3 takes a time that grows as the square of the records: 21 s for a series of 36,000 nodes.

use std::io::Write;

use optrec::grid::{Grid, Unit};

use super::{Attribute, Description, Source, Variable};
use crate::Result;

const DIMENSIONS: usize = 10;
const VARIABLES: usize = 11;
const ATTRIBUTES: usize = 12;
const CHAR: usize = 2;
const DOUBLE: usize = 6;

/// A sheet of every band is held in memory.
const MOST_PER_SHEET: usize = 25_000_000;

pub fn write(mut output: impl Write, grid: &Grid, description: &Description, source: Source) -> Result<()> {
    let (axes, last) = (grid.axes(), grid.axes().len() - 1);
    let sheet = grid.nodes() / axes[last].count;
    if sheet > MOST_PER_SHEET {
        let (what, remedy) = ("nodes before the last axis", "put the longest axis last");
        return Err(optrec::Error::TooLarge { what, count: sheet, limit: MOST_PER_SHEET, remedy }.into());
    }
    // A sheet is held as numbers and as bytes, in vectors that may have grown to twice its size.
    optrec::memory::check::<f64>(4 * sheet * description.bands.len()).map_err(optrec::Error::OutOfMemory)?;
    let coordinate = |axis: usize, index: usize| match (grid.coordinate(axis, index), axes[axis].unit) {
        (days, Unit::Days) => (days * 86_400.0).round(),
        (other, _) => other,
    };
    let mut bytes = header(grid, description, header(grid, description, 0).len());
    bytes.extend(description.crs.iter().flat_map(|_| 0_f64.to_be_bytes()));
    for (axis, along) in axes[..last].iter().enumerate() {
        bytes.extend((0..along.count).flat_map(|index| coordinate(axis, index).to_be_bytes()));
    }
    output.write_all(&bytes)?;
    let (mut waiting, mut records) = (vec![Vec::new(); description.bands.len()], 0);
    for nodes in grid.blocks() {
        waiting.iter_mut().zip(source(nodes)?).for_each(|(band, more)| band.extend(more));
        let whole = waiting[0].len() / sheet;
        bytes.clear();
        for record in 0..whole {
            bytes.extend(coordinate(last, records + record).to_be_bytes());
            bytes
                .extend(waiting.iter().flat_map(|band| &band[record * sheet..][..sheet]).flat_map(|x| x.to_be_bytes()));
        }
        output.write_all(&bytes)?;
        waiting.iter_mut().for_each(|band| drop(band.drain(..whole * sheet)));
        records += whole;
    }
    Ok(())
}

/// The header of a file whose data start at `offset`.
fn header(grid: &Grid, description: &Description, mut offset: usize) -> Vec<u8> {
    let (axes, last) = (grid.axes(), grid.axes().len() - 1);
    let mut header = Header(b"CDF\x02".to_vec());
    header.counts(&[axes[last].count, DIMENSIONS, axes.len()]);
    for (index, variable) in description.axes.iter().enumerate() {
        header.text(&variable.name);
        header.counts(&[if index == last { 0 } else { axes[index].count }]);
    }
    header.attributes(description.attributes.iter());
    header.counts(&[VARIABLES, description.crs.iter().len() + axes.len() + description.bands.len()]);
    let gaps = ("_FillValue", Attribute::Numbers(vec![f64::NAN]));
    let mut variable = |variable: &Variable, dimensions: &[usize], fill: Option<_>| {
        let size = 8 * dimensions.iter().filter(|&&axis| axis != last).map(|&axis| axes[axis].count).product::<usize>();
        header.text(&variable.name);
        header.counts(&[dimensions.len()]);
        header.counts(dimensions);
        header.attributes(variable.attributes.iter().chain(fill));
        header.counts(&[DOUBLE, size]);
        header.0.extend((offset as u64).to_be_bytes());
        offset += size;
    };
    description.crs.iter().for_each(|crs| variable(crs, &[], None));
    description.axes.iter().enumerate().for_each(|(index, axis)| variable(axis, &[index], None));
    description.bands.iter().for_each(|band| variable(band, &Vec::from_iter((0..=last).rev()), Some(&gaps)));
    header.0
}

struct Header(Vec<u8>);

impl Header {
    fn counts(&mut self, counts: &[usize]) {
        self.0.extend(counts.iter().flat_map(|&count| (count as u32).to_be_bytes()));
    }

    fn text(&mut self, text: &str) {
        self.counts(&[text.len()]);
        self.0.extend(text.bytes());
        self.0.resize(self.0.len().next_multiple_of(4), 0);
    }

    fn attributes<'a>(&mut self, all: impl Iterator<Item = &'a (&'static str, Attribute)> + Clone) {
        self.counts(&[ATTRIBUTES, all.clone().count()]);
        for (key, value) in all {
            self.text(key);
            match value {
                Attribute::Text(words) => {
                    self.counts(&[CHAR]);
                    self.text(words);
                }
                Attribute::Numbers(numbers) => {
                    self.counts(&[DOUBLE, numbers.len()]);
                    self.0.extend(numbers.iter().flat_map(|x| x.to_be_bytes()));
                }
            }
        }
    }
}
