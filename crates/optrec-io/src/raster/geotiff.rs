//! GeoTIFF, with a band of doubles for each result, and GDAL's tags for their names and gaps.
//!
//! Nothing is compressed, so the place of every strip is known beforehand, and the file is written from front to back:
//! a header, the list of tags, those of their values that do not fit in the list, and a strip for each row.
//! The crate geotiff-writer cannot write GDAL's metadata, so its bands would have no names.

use std::fmt::Write as _;
use std::io::Write;

use optrec::grid::Grid;

use super::{Crs, Description, Source};
use crate::Result;

/// Classic TIFF counts bytes in 32 bits, and BigTIFF in 64. This leaves room for the tags.
const MOST_CLASSIC_BYTES: usize = 4_000_000_000;

pub fn write(
    mut output: impl Write,
    grid: &Grid,
    description: &Description,
    crs: Option<Crs>,
    source: Source,
) -> Result<()> {
    let word = if 8 * grid.nodes() * description.bands.len() > MOST_CLASSIC_BYTES { 8 } else { 4 };
    let front = |start: usize| front(&tags(grid, description, crs, word, start), word);
    output.write_all(&front(front(0).len()))?;
    for nodes in grid.blocks() {
        let bands = source(nodes.clone())?;
        let pixels = (0..nodes.len()).flat_map(|node| bands.iter().map(move |band| band[node].to_le_bytes()));
        output.write_all(Vec::from_iter(pixels).as_flattened())?;
    }
    Ok(())
}

/// A tag's number, the code of its type, and the count and bytes of its values.
struct Tag(usize, usize, usize, Vec<u8>);

fn whole(number: usize, bytes: usize) -> impl Iterator<Item = u8> {
    (number as u64).to_le_bytes().into_iter().take(bytes)
}

impl Tag {
    /// Whole numbers of 2, 4 or 8 bytes each.
    fn whole(number: usize, bytes: usize, values: &[usize]) -> Self {
        let code = [3, 4, 16][bytes / 4];
        Self(number, code, values.len(), values.iter().flat_map(|&value| whole(value, bytes)).collect())
    }

    fn doubles(number: usize, values: &[f64]) -> Self {
        Self(number, 12, values.len(), values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    fn text(number: usize, text: &str) -> Self {
        Self(number, 2, text.len() + 1, text.bytes().chain([0]).collect())
    }
}

/// The tags, in rising order, of a file whose pixels begin at `start`. An offset takes `word` bytes.
fn tags(grid: &Grid, description: &Description, crs: Option<Crs>, word: usize, start: usize) -> Vec<Tag> {
    let (east, north, bands) = (&grid.axes()[0], &grid.axes()[1], description.bands.len());
    let strip = 8 * bands * east.count;
    // A node is the centre of its cell, and the tie point is the outer corner of the first.
    let corner = [0.0, 0.0, 0.0, east.low - east.step() / 2.0, north.high + north.step() / 2.0, 0.0];
    let mut tags = vec![
        Tag::whole(256, 4, &[east.count]),    // ImageWidth
        Tag::whole(257, 4, &[north.count]),   // ImageLength
        Tag::whole(258, 2, &vec![64; bands]), // BitsPerSample
        Tag::whole(259, 2, &[1]),             // Compression: none
        Tag::whole(262, 2, &[1]),             // PhotometricInterpretation: grey
        Tag::whole(273, word, &Vec::from_iter((0..north.count).map(|row| start + row * strip))), // StripOffsets
        Tag::whole(277, 2, &[bands]),         // SamplesPerPixel
        Tag::whole(278, 4, &[1]),             // RowsPerStrip
        Tag::whole(279, word, &vec![strip; north.count]), // StripByteCounts
        Tag::whole(284, 2, &[1]),             // PlanarConfiguration: a pixel's bands lie together
        Tag::whole(338, 2, &vec![0; bands - 1]), // ExtraSamples: no alpha
        Tag::whole(339, 2, &vec![3; bands]),  // SampleFormat: floating point
        Tag::doubles(33_550, &[east.step(), north.step(), 0.0]), // ModelPixelScale
        Tag::doubles(33_922, &corner),        // ModelTiepoint
        Tag::whole(34_735, 2, &crs.map_or(Vec::new(), |crs| geokeys(crs).concat())), // GeoKeyDirectory
        Tag::text(42_112, &metadata(description)), // GDAL_METADATA
        Tag::text(42_113, "nan"),             // GDAL_NODATA
    ];
    tags.retain(|Tag(_, _, count, _)| *count > 0);
    tags
}

/// All that comes before the pixels.
fn front(tags: &[Tag], word: usize) -> Vec<u8> {
    let (header, counter): (&[u8], _) = if word == 4 { (b"II*\0", 2) } else { (b"II+\0\x08\0\0\0", 8) };
    let mut list =
        Vec::from_iter(header.iter().copied().chain(whole(2 * word, word)).chain(whole(tags.len(), counter)));
    let (end, mut values) = (list.len() + tags.len() * (4 + 2 * word) + word, Vec::new());
    for Tag(number, code, count, bytes) in tags {
        list.extend(whole(*number, 2).chain(whole(*code, 2)).chain(whole(*count, word)));
        if bytes.len() <= word {
            list.extend(bytes.iter().chain(&[0; 8]).take(word));
        } else {
            list.extend(whole(end + values.len(), word));
            values.extend(bytes);
            values.resize(values.len().next_multiple_of(2), 0);
        }
    }
    list.into_iter().chain(whole(0, word)).chain(values).collect()
}

/// The version and the count of keys; then the kind of system, that a pixel is an area, and the system's code.
fn geokeys(crs: Crs) -> [[usize; 4]; 4] {
    let (kind, key) = if crs.is_projected() { (1, 3072) } else { (2, 2048) };
    [[1, 1, 0, 3], [1024, 0, 1, kind], [1025, 0, 1, 1], [key, 0, 1, crs.code().into()]]
}

fn metadata(description: &Description) -> String {
    let mut xml = String::from("<GDALMetadata>");
    // GDAL unescapes an item twice.
    let mut item = |name: &str, place: &str, words: &str| {
        _ = write!(xml, "<Item name=\"{name}\"{place}>{}</Item>", escaped(&escaped(words)));
    };
    description.notes().for_each(|(key, value)| item(key, "", &value.to_string()));
    for (sample, band) in description.bands.iter().enumerate() {
        item("DESCRIPTION", &format!(" sample=\"{sample}\" role=\"description\""), &band.name);
        for (key, value) in band.attributes.iter().filter(|(key, _)| *key != "grid_mapping") {
            item(key, &format!(" sample=\"{sample}\""), &value.to_string());
        }
    }
    xml + "</GDALMetadata>"
}

/// Text as XML in printable ASCII, which is all that a tag may hold.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_control() => " ".into(),
        '&' | '<' | '>' | '"' | '\u{80}'.. => format!("&#{};", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}
