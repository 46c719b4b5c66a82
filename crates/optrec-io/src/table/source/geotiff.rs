//! The cells of a GeoTIFF that have a value, each with its centre and its bands.

use std::ops::Range;

use geotiff_reader::GeoTiffFile;
use serde::Deserialize;

use super::{Opened, Source, Stored, damaged, guarded};
use crate::Result;
use crate::error::reject;
use crate::table::limits;
use crate::table::record::Record;

const KIND: &str = "GeoTIFF";
/// The tags of GDAL's own metadata and of the kind of an image, and the bit of that which marks a mask.
const GDAL_METADATA: u16 = 42112;
const SUBFILE_TYPE: u16 = 254;
const MASK: u32 = 4;
/// The values that are unpacked at once.
pub const WINDOW: usize = 4 << 20;

#[derive(Default, Deserialize)]
struct Metadata {
    #[serde(rename = "Item", default)]
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(rename = "@sample")]
    band: Option<usize>,
    #[serde(rename = "@role")]
    role: Option<String>,
    #[serde(rename = "$text", default)]
    text: String,
}

/// A GeoTIFF's bands, which are unpacked as they are asked for.
pub struct Bands {
    pub file: GeoTiffFile,
    pub names: Vec<String>,
    /// The TIFF's sample format, and its bytes.
    sample: (u16, usize),
    nodata: f64,
    /// Each band's scale and offset.
    scalings: Vec<[f64; 2]>,
    /// The last band, if it is alpha: a cell where that is 0 is empty.
    alpha: Option<usize>,
    blocks: Blocks,
}

/// The tiles or strips. A sparse file omits those that are empty, and the reader fills them with zeros.
struct Blocks {
    size: [usize; 2],
    across: usize,
    /// The blocks from one band to the next.
    per_band: usize,
    is_empty: Vec<bool>,
}

struct Cells {
    bands: Bands,
    /// Each band's values in some rows, and the place of the first of those cells in the raster.
    window: Vec<Vec<f64>>,
    first: usize,
    next: usize,
}

pub fn recognises(start: &[u8]) -> bool {
    matches!(start.first_chunk(), Some(b"II*\0" | b"MM\0*" | b"II+\0" | b"MM\0+"))
}

pub fn open(bytes: Vec<u8>) -> Result<Opened> {
    let bands = bands(|| GeoTiffFile::from_bytes(bytes))?;
    let names = [&["x".into(), "y".into()], &bands.names[..]].concat();
    let types = vec![Stored::Float; names.len()];
    Ok(Opened::declared(Cells { bands, window: vec![Vec::new()], first: 0, next: 0 }, names, types))
}

pub fn bands(open: impl FnOnce() -> geotiff_reader::Result<GeoTiffFile>) -> Result<Bands> {
    guarded(KIND, || {
        let file = match open() {
            Ok(file) if file.transform().is_some() => file,
            Ok(_) => reject!("this TIFF does not say where its cells lie: save it as a GeoTIFF on a regular grid"),
            Err(cause) => reject!("this TIFF is no GeoTIFF, or it is damaged ({cause})"),
        };
        let images = file.tiff().ifds();
        if images.iter().filter_map(|image| image.tag(SUBFILE_TYPE)?.value.as_u32()).any(|kind| kind & MASK != 0) {
            reject!("this GeoTIFF marks its empty cells by a mask: save it with a nodata value instead");
        }
        let image = &images[file.base_ifd_index()];
        let layout = image.raster_layout().map_err(|cause| damaged(KIND, cause))?;
        if layout.samples_per_pixel > limits::COLUMNS || layout.width * layout.samples_per_pixel > 8 * WINDOW {
            reject!("a row of this GeoTIFF is past the limit of 16,384 bands or 32 million values");
        }
        let Metadata { items } = match image.tag(GDAL_METADATA).and_then(|tag| tag.value.as_str()) {
            Some(text) => quick_xml::de::from_str(text).map_err(|cause| damaged(KIND, cause))?,
            None => Metadata::default(),
        };
        let item = |band: usize, role: &str| {
            items
                .iter()
                .find(|item| item.band == Some(band) && item.role.as_deref() == Some(role))
                .map(|item| &item.text)
        };
        // Both kinds of alpha have the codes 1 and 2.
        let last = image.extra_samples().map_err(|cause| damaged(KIND, cause))?.last().map(|kind| kind.to_code());
        let alpha = matches!(last, Some(1 | 2)).then(|| layout.samples_per_pixel - 1).filter(|&band| band > 0);
        let bands = 0..alpha.unwrap_or(layout.samples_per_pixel);
        let name = |band: usize| match item(band, "description") {
            Some(name) if !["", "x", "y"].contains(&name.to_lowercase().trim()) => {
                // GDAL escapes its items twice.
                quick_xml::escape::unescape(name).map_or(name.clone(), Into::into)
            }
            _ if bands.len() == 1 => "z".into(),
            _ => format!("band{}", band + 1),
        };
        let names = bands.clone().map(name).collect();
        let number = |band, role, usual| item(band, role).and_then(|text| text.parse().ok()).unwrap_or(usual);
        let scalings = (0..layout.samples_per_pixel)
            .map(|band| [number(band, "scale", 1.0), number(band, "offset", 0.0)])
            .collect();
        let sample = (layout.sample_format, layout.bytes_per_sample);
        let nodata = file.nodata().and_then(|text| text.trim().parse().ok()).unwrap_or(f64::NAN);
        let nodata = if sample == (3, 4) { f64::from(nodata as f32) } else { nodata };
        let size = [image.tile_width().unwrap_or(image.width()), image.tile_height().unwrap_or(image.rows_per_strip())]
            .map(|side| side.max(1) as usize);
        let (across, down) = (layout.width.div_ceil(size[0]), layout.height.div_ceil(size[1]));
        // With no nodata value, GDAL too reads such a block as zeros.
        let lengths = file.nodata().and(image.tile_byte_counts().or(image.strip_byte_counts())).unwrap_or_default();
        let per_band = if layout.planar_configuration == 2 { across * down } else { 0 };
        let blocks = Blocks { size, across, per_band, is_empty: lengths.iter().map(|&length| length == 0).collect() };
        Ok(Bands { file, names, sample, nodata, scalings, alpha, blocks })
    })
}

impl Bands {
    /// A band's values in some rows and columns, with NaN for the empty ones.
    pub fn window(&self, band: usize, rows: Range<usize>, columns: Range<usize>) -> Result<Vec<f64>> {
        let mut values = self.stored(band, rows.clone(), columns.clone())?;
        let opacities = self.alpha.map(|alpha| self.stored(alpha, rows.clone(), columns.clone())).transpose()?;
        let Blocks { size, across, per_band, is_empty } = &self.blocks;
        if opacities.is_some() || is_empty.contains(&true) {
            for (cell, value) in values.iter_mut().enumerate() {
                let (row, column) = (rows.start + cell / columns.len(), columns.start + cell % columns.len());
                let block = band * per_band + row / size[1] * across + column / size[0];
                if is_empty.get(block) == Some(&true) || opacities.as_ref().is_some_and(|all| all[cell] == 0.0) {
                    *value = f64::NAN;
                }
            }
        }
        Ok(values)
    }

    fn stored(&self, band: usize, rows: Range<usize>, columns: Range<usize>) -> Result<Vec<f64>> {
        let [scale, offset] = self.scalings[band];
        let value = |held: f64| if held == self.nodata { f64::NAN } else { held * scale + offset };
        macro_rules! read {
            ($($sample:pat => $type:ty),+) => {
                match self.sample {
                    $($sample => self.file.read_band_window::<$type>(band, rows.start, columns.start, rows.len(), columns.len())
                        .map(|held| held.iter().map(|&held| value(held as f64)).collect()),)+
                    _ => reject!("this GeoTIFF holds neither whole numbers nor floats of 32 or 64 bits"),
                }
            };
        }
        guarded(KIND, || {
            let found = read!(
                (1, 1) => u8, (1, 2) => u16, (1, 4) => u32, (1, 8) => u64,
                (2, 1) => i8, (2, 2) => i16, (2, 4) => i32, (2, 8) => i64,
                (3, 4) => f32, (3, 8) => f64
            );
            found.map_err(|cause| damaged(KIND, cause))
        })
    }
}

impl Source for Cells {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        let (width, height, bands) =
            (self.bands.file.width() as usize, self.bands.file.height() as usize, self.bands.names.len());
        while self.next < width * height {
            if self.next == self.first + self.window[0].len() {
                let rows = self.next / width..height.min(self.next / width + (WINDOW / width / bands).max(1));
                self.window =
                    (0..bands).map(|band| self.bands.window(band, rows.clone(), 0..width)).collect::<Result<_>>()?;
                self.first = self.next;
            }
            let (cell, values) = (self.next, self.window.iter().map(|band| band[self.next - self.first]));
            let is_filled = values.clone().any(|value| !value.is_nan());
            if is_filled {
                let centre = self.bands.file.pixel_to_geo((cell % width) as f64 + 0.5, (cell / width) as f64 + 0.5);
                row.clear();
                row.line = cell / width + 1;
                centre.into_iter().flat_map(<[f64; 2]>::from).chain(values).for_each(|number| row.push_number(number));
            }
            self.next += 1;
            if is_filled {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
