//! Two axes with marks between them, as SVG. The style sheet gives each class of mark its look.

use std::fmt::Write;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use optrec::grid::Unit;
use optrec_io::{Colours, Ramp, write_png};

use crate::Sheet;
use crate::ticks::ticks;

/// About the width of a character of a label, in pixels.
const CHARACTER: f64 = 6.6;
/// Room for a colour bar with its labels.
const BAR: f64 = 84.0;

/// An axis.
pub struct Scale<'a> {
    pub title: &'a str,
    pub range: [f64; 2],
    pub unit: Unit,
    /// Labels for 0, 1, 2 and so on, in place of round numbers.
    pub labels: &'a [String],
}

impl<'a> Scale<'a> {
    pub fn new(title: &'a str, unit: Unit, range: [f64; 2]) -> Self {
        Self { title, range: opened(range), unit, labels: &[] }
    }

    /// For numbers, with a margin around them.
    pub fn around(title: &'a str, range: [f64; 2]) -> Self {
        Self::new(title, Unit::Number, range).padded(0.04)
    }

    pub fn padded(self, share: f64) -> Self {
        let margin = share * (self.range[1] - self.range[0]);
        Self { range: [self.range[0] - margin, self.range[1] + margin], ..self }
    }

    /// As many ticks as fit in a length, side by side or one above another.
    fn ticks(&self, length: f64, is_level: bool) -> Vec<Label> {
        let needed = |ticks: &[(f64, String)]| {
            let each = if is_level { 14.0 + CHARACTER * longest(ticks.iter().map(|tick| &tick.1)) } else { 20.0 };
            each * ticks.len().saturating_sub(1) as f64
        };
        let mut round = (2..=(length / if is_level { 40.0 } else { 18.0 }) as usize)
            .rev()
            .map(|most| ticks(self.unit, self.range, most));
        let mut found =
            round.find(|ticks| needed(ticks) <= 0.85 * length).unwrap_or_else(|| ticks(self.unit, self.range, 2));
        if !self.labels.is_empty() {
            found = self.labels.iter().enumerate().map(|(k, label)| (k as f64, shortened(label, 16))).collect();
        }
        let at = |x: f64| length * if is_level { share(self.range, x) } else { 1.0 - share(self.range, x) };
        found.into_iter().map(|(x, text)| Label { at: tenth(at(x)), text }).collect()
    }
}

/// A range with room in it, where it has none but for rounding.
fn opened([low, high]: [f64; 2]) -> [f64; 2] {
    let size = high.abs().max(low.abs());
    let margin = if size > 0.0 { 0.01 * size } else { 1.0 };
    if high - low > 1e-13 * size { [low, high] } else { [low - margin, high + margin] }
}

fn share([low, high]: [f64; 2], x: f64) -> f64 {
    (x - low) / (high - low)
}

fn tenth(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0 + 0.0
}

fn longest<'a>(texts: impl Iterator<Item = &'a String>) -> f64 {
    texts.map(|text| text.chars().count()).max().unwrap_or(0) as f64
}

fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() > most { text.chars().take(most - 1).chain(['…']).collect() } else { text.into() }
}

struct Label {
    at: f64,
    text: String,
}

/// A PNG in base 64, and the box that it fills.
struct Image {
    png: String,
    frame: [f64; 4],
}

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    /// Its name for a screen reader, and whether that stands above it too.
    title: String,
    pub has_heading: bool,
    /// The size of the whole; and the left, top, width and height of the frame.
    size: [f64; 2],
    frame: [f64; 4],
    ranges: [[f64; 2]; 2],
    titles: [String; 2],
    ticks: [Vec<Label>; 2],
    /// Whether the labels below are too long to lie level.
    is_slanted: bool,
    image: Option<Image>,
    bar: Option<(String, Vec<Label>)>,
    /// The class and the path of each set of marks.
    marks: Vec<(&'static str, String)>,
    /// Marks that are numbered from 1.
    numbered: Vec<[f64; 2]>,
}

impl Chart {
    /// An empty chart of this width, whose frame has this height over its width.
    pub fn new(title: &str, width: f64, aspect: f64, scales: [Scale; 2]) -> Self {
        Self::leaving(0.0, title, width, aspect, scales)
    }

    fn leaving(room: f64, title: &str, width: f64, aspect: f64, [x, y]: [Scale; 2]) -> Self {
        let characters = longest(y.ticks(0.7 * width * aspect, false).iter().map(|tick| &tick.text));
        let left = 32.0 + CHARACTER * characters;
        let wide = width - left - room.max(18.0);
        // Charts in a row have one height, whatever their labels; a map keeps its proportions.
        let high = (aspect * if room > 0.0 { wide } else { width - 64.0 }).round();
        let ticks = [x.ticks(wide, true), y.ticks(high, false)];
        let needed = CHARACTER * longest(ticks[0].iter().map(|tick| &tick.text));
        let is_slanted = !x.labels.is_empty() && needed * x.labels.len() as f64 > wide;
        Self {
            title: title.into(),
            has_heading: true,
            size: [width, high + 52.0 + if is_slanted { (0.7 * needed).round() } else { 0.0 }],
            frame: [tenth(left), 8.0, tenth(wide), high],
            ranges: [x.range, y.range],
            titles: [shortened(x.title, (wide / CHARACTER) as usize), shortened(y.title, (high / CHARACTER) as usize)],
            ticks,
            is_slanted,
            image: None,
            bar: None,
            marks: Vec::new(),
            numbered: Vec::new(),
        }
    }

    /// A sheet in colour, beside its colour bar.
    pub fn map(title: &str, width: f64, aspect: f64, sheet: &Sheet, colours: Colours) -> Self {
        let [east, north] = &sheet.axes;
        let scales = sheet.axes.each_ref().map(|axis| Scale::new(&axis.name, axis.unit, [axis.low, axis.high]));
        let mut chart = Self::leaving(BAR, title, width, aspect, scales);
        let ([.., wide, high], ramp) = (chart.frame, Ramp::new(colours, opened(sheet.range)));
        let [cell_x, cell_y] = [wide / (east.count - 1) as f64, high / (north.count - 1) as f64];
        let frame = [-cell_x / 2.0, -cell_y / 2.0, wide + cell_x, high + cell_y].map(tenth);
        chart.image = Some(Image { png: png([east.count, north.count], &ramp, sheet.numbers.clone()), frame });
        let shades = png([1, 128], &Ramp::new(colours, [0.0, 127.0]), (0..128).rev().map(f64::from).collect());
        chart.bar = Some((shades, Scale::new("", Unit::Number, ramp.range).ticks(high, false)));
        chart
    }

    /// Pixels from the frame's top left corner. What lies far outside, as an infinite bound does, is drawn just outside.
    fn at(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let shares = [share(self.ranges[0], x), 1.0 - share(self.ranges[1], y)];
        [0, 1].map(|axis| tenth(self.frame[2 + axis] * shares[axis].clamp(-20.0, 20.0)))
    }

    /// Adds broken lines, each through some points. A closed class fills them.
    pub fn lines<L: IntoIterator<Item = [f64; 2]>>(&mut self, class: &'static str, lines: impl IntoIterator<Item = L>) {
        let mut path = String::new();
        for line in lines {
            let points = line.into_iter().filter(|[x, y]| !x.is_nan() && !y.is_nan()).map(|point| self.at(point));
            points.enumerate().for_each(|(k, [x, y])| _ = write!(path, "{}{x} {y}", if k == 0 { 'M' } else { 'L' }));
        }
        self.marks.push((class, path));
    }

    /// Adds dots, which are the round ends of lines of no length.
    pub fn dots(&mut self, class: &'static str, points: impl IntoIterator<Item = [f64; 2]>) {
        let dot = |[x, y]: [f64; 2]| format!("M{x} {y}h0");
        let whole = points.into_iter().filter(|[x, y]| !x.is_nan() && !y.is_nan());
        self.marks.push((class, whole.map(|point| dot(self.at(point))).collect()));
    }

    /// Adds a short stroke on the lower edge at each of these places.
    pub fn rug(&mut self, places: impl IntoIterator<Item = f64>) {
        let mut places = Vec::from_iter(places.into_iter().map(|x| (2.0 * self.at([x, 0.0])[0]).round() / 2.0));
        places.sort_by(f64::total_cmp);
        places.dedup();
        self.marks.push(("rug", places.iter().map(|x| format!("M{x} {}v-6", self.frame[3])).collect()));
    }

    /// Adds a disc with a number at each point, or above an earlier disc that lies there.
    pub fn number(&mut self, points: impl IntoIterator<Item = [f64; 2]>) {
        for point in points {
            let [x, mut y] = self.at(point);
            while self.numbered.iter().any(|other| (other[0] - x).hypot(other[1] - y) < 12.0) {
                y = tenth(y - 4.0);
            }
            self.numbered.push([x, y]);
        }
    }

    pub fn heading(&self) -> Option<&str> {
        self.has_heading.then_some(&self.title)
    }

    /// The range of each axis.
    pub fn ranges(&self) -> [[f64; 2]; 2] {
        self.ranges
    }
}

fn png(size: [usize; 2], ramp: &Ramp, numbers: Vec<f64>) -> String {
    let mut bytes = Vec::new();
    write_png(&mut bytes, size, ramp, &[], [Ok(numbers)].into_iter()).expect("there is a number for each pixel");
    BASE64_STANDARD.encode(bytes)
}
