//! Numbers as colours, and a band as a PNG with one pixel for each node.

use std::io::{self, Write};

use optrec::grid::Grid;
use optrec::text::Digits;

use super::{Description, Source};
use crate::Result;

/// The scale of a grid's picture is set beforehand, from no more than this many nodes along each axis.
pub const PREVIEW: usize = 128;

/// The last entries of the palette: for a gap, which is transparent, and for an infinite number.
const GAP: u8 = 255;
const INFINITE: u8 = 254;
const LAST_SHADE: f64 = 253.0;

/// A sequence of colours that can be told apart with any colour vision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Colours {
    /// Viridis, from dark violet to yellow.
    Value,
    /// From pale yellow to dark brown.
    Width,
    /// From blue through white to red.
    Diverging,
}

impl Colours {
    /// The red, green and blue at a share of the way along.
    pub fn at(self, share: f64) -> [u8; 3] {
        match self {
            Self::Value => colorous::VIRIDIS.eval_continuous(share),
            Self::Width => colorous::YELLOW_ORANGE_BROWN.eval_continuous(share),
            Self::Diverging => colorous::RED_BLUE.eval_continuous(0.9 - 0.8 * share),
        }
        .as_array()
    }
}

/// Colours for a range of numbers. Those beyond it get the colour of its nearer end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ramp {
    /// The colours.
    pub colours: Colours,
    /// The numbers at their two ends.
    pub range: [f64; 2],
    is_verdicts: bool,
}

impl Ramp {
    /// Colours for this range.
    pub fn new(colours: Colours, range: [f64; 2]) -> Self {
        Self { colours, range, is_verdicts: false }
    }

    /// Colours for the range of the finite numbers among these.
    pub(super) fn over(colours: Colours, numbers: &[f64]) -> Self {
        let finite = || numbers.iter().copied().filter(|x| x.is_finite());
        Self::new(colours, [finite().reduce(f64::min).unwrap_or(0.0), finite().reduce(f64::max).unwrap_or(0.0)])
    }

    pub(super) fn verdicts() -> Self {
        Self { is_verdicts: true, ..Self::new(Colours::Diverging, [-1.0, 1.0]) }
    }

    fn index(&self, number: f64) -> u8 {
        let [low, high] = self.range;
        match number {
            _ if number.is_nan() => GAP,
            _ if number.is_infinite() => INFINITE,
            _ if low == high => (LAST_SHADE / 2.0) as u8,
            _ => (((number - low) / (high - low)).clamp(0.0, 1.0) * LAST_SHADE).round() as u8,
        }
    }

    fn in_words(&self) -> String {
        let [low, high] = self.range.map(Digits::near);
        match self.colours {
            _ if self.is_verdicts => "blue is below, white undecided and red above".into(),
            Colours::Diverging => format!("colours run from {low} (blue) to {high} (red)"),
            Colours::Value => format!("colours run from {low} (dark violet) to {high} (yellow)"),
            Colours::Width => format!("colours run from {low} (pale) to {high} (brown)"),
        }
    }
}

/// Writes a PNG of this width and height, with these notes, from blocks of whole rows in reading order. A gap is
/// transparent, and an infinite number grey.
///
/// # Errors
/// If a block or the output fails.
pub fn write_png(
    output: impl Write,
    [width, height]: [usize; 2],
    ramp: &Ramp,
    notes: &[(&str, String)],
    blocks: impl Iterator<Item = Result<Vec<f64>>>,
) -> Result<()> {
    let mut encoder = png::Encoder::new(output, width as u32, height as u32);
    let shades = (0..INFINITE).map(|shade| ramp.colours.at(f64::from(shade) / LAST_SHADE));
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_filter(png::Filter::NoFilter);
    encoder.set_palette(Vec::from_iter(shades.chain([[150; 3], [255; 3]]).flatten()));
    encoder.set_trns(Vec::from_iter((0..=GAP).map(|index| if index == GAP { 0 } else { 255 })));
    for (key, words) in notes {
        encoder.add_itxt_chunk((*key).into(), words.replace('\0', " ")).map_err(io::Error::from)?;
    }
    let mut writer = encoder.write_header().map_err(io::Error::from)?;
    let mut pixels = writer.stream_writer().map_err(io::Error::from)?;
    for block in blocks {
        pixels.write_all(&Vec::from_iter(block?.into_iter().map(|number| ramp.index(number))))?;
    }
    Ok(pixels.finish().and_then(|()| writer.finish()).map_err(io::Error::from)?)
}

/// Returns what the colours mean, which the file holds too.
pub fn write(
    output: impl Write,
    grid: &Grid,
    description: &Description,
    ramp: &Ramp,
    source: Source,
) -> Result<String> {
    let attributes = description.bands[0].attributes.iter().chain(description.notes());
    let mut notes = Vec::from_iter(attributes.map(|(key, value)| (*key, value.to_string())));
    notes.push(("Description", ramp.in_words()));
    let blocks = grid.blocks().map(|nodes| Ok(source(nodes)?.swap_remove(0)));
    write_png(output, [grid.axes()[0].count, grid.axes()[1].count], ramp, &notes, blocks)?;
    Ok(ramp.in_words())
}
