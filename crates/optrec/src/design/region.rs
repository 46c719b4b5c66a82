//! The sites that a design ranges over, in the user's terms.

use optrec_core::data::{Domain, Input, Schema, Share, Sites};
use optrec_core::numeric::random;
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::grid::values_near;

const DAY: f64 = 86_400.0;
/// A number is written to about this share of the usual distance between sites: short to read, and no loss to the design.
const FINENESS: f64 = 1e-3;
/// The most corners of the box that a sample holds: all of them in up to six inputs.
const MOST_CORNERS: usize = 64;

/// A range for each column, and how finely its cells are written. Its points are the values of [`Schema::site`].
#[derive(Debug, Clone)]
pub struct Region {
    pub schema: Schema,
    pub ranges: Vec<[f64; 2]>,
    scales: Vec<Scale>,
    /// The domains whose polygons its sites lie in.
    polygons: Vec<Domain>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Scale {
    /// Written to this many decimal places, which may be negative.
    Number(i32),
    Longitude(i32),
    Latitude(i32),
    /// Whole steps of so many seconds, where the value counts units of so many.
    Time {
        step: f64,
        unit: f64,
    },
    Whole,
    Label,
}

impl Region {
    /// Room for `count` sites beside those `measured`. Times are whole days or minutes if those of the data are.
    pub fn new(schema: &Schema, ranges: Vec<[f64; 2]>, measured: &Sites, count: usize) -> Self {
        let open = ranges.iter().filter(|[low, high]| low < high).count().max(1);
        let across = ((measured.len() + count) as f64).powf((open as f64).recip());
        let places = |[low, high]: [f64; 2]| (-((high - low) * FINENESS / across).log10().floor()).min(300.0) as i32;
        let mut scales = Vec::new();
        for (input, axes) in schema.axes() {
            let own = &ranges[scales.len()..];
            let time = |unit: f64, steps: &[f64]| {
                let suits = |step: &f64| {
                    let is_whole = |value: f64| (value * unit).round() % step == 0.0;
                    match measured.is_empty() {
                        true => own[0].into_iter().all(is_whole) && (own[0][1] - own[0][0]) * unit / step >= across,
                        false => measured.axis(axes.start).all(is_whole) && ticks(own[0], *step, unit).is_some(),
                    }
                };
                Scale::Time { step: steps.iter().copied().find(suits).unwrap_or(1.0), unit }
            };
            match input {
                Input::Number { .. } if schema.is_boolean(input) && own[0] == [0.0, 1.0] => scales.push(Scale::Label),
                Input::Number { .. } | Input::Cycle { .. } => scales.push(Scale::Number(places(own[0]))),
                Input::Date { .. } => scales.push(time(DAY, &[DAY, 60.0])),
                Input::Clock { .. } => scales.push(match own[0].map(|hours| hours * 3600.0) {
                    // Whole seconds would leave too few sites.
                    seconds @ [low, high] if low < high && high - low < 10.0 * across => {
                        Scale::Time { step: 10f64.powi(-places(seconds).min(9)), unit: 3600.0 }
                    }
                    _ => time(3600.0, &[60.0]),
                }),
                Input::Category { .. } => scales.push(Scale::Label),
                Input::Place { .. } => {
                    scales.extend([Scale::Longitude(places(own[0]).min(8)), Scale::Latitude(places(own[1]).min(8))]);
                }
            }
        }
        Self { schema: schema.clone(), ranges, scales, polygons: Vec::new() }
    }

    /// The part of it in the polygons of these domains, where they have any.
    pub fn within<'a>(self, domains: impl IntoIterator<Item = &'a Domain>) -> Self {
        Self { polygons: domains.into_iter().filter(|own| own.outline().is_some()).cloned().collect(), ..self }
    }

    /// The same for a search for an optimum, which needs more digits, and where these columns take whole numbers only.
    pub fn for_search(mut self, whole: &[usize]) -> Self {
        for (column, (scale, range)) in self.scales.iter_mut().zip(&mut self.ranges).enumerate() {
            match scale {
                Scale::Number(_) if whole.contains(&column) => {
                    (*scale, *range) = (Scale::Whole, [range[0].ceil(), range[1].floor().max(range[0].ceil())]);
                }
                Scale::Number(places) => *places += 4,
                _ => {}
            }
        }
        self
    }

    /// Whether a column takes labels or whole numbers.
    pub fn is_discrete(&self, column: usize) -> bool {
        matches!(self.scales[column], Scale::Label | Scale::Whole)
    }

    pub fn is_box(&self) -> bool {
        self.polygons.is_empty()
    }

    /// Whether a site of its box lies in it.
    pub fn holds(&self, site: &[f64]) -> bool {
        self.polygons.iter().all(|own| own.is_in_polygon(site))
    }

    /// Whether a box of coordinates is sure to have none of it.
    pub fn misses(&self, cell: &[[f64; 2]]) -> bool {
        self.polygons.iter().any(|own| own.share_of(cell) == Share::None)
    }

    /// About the share of its box that it fills.
    fn filled(&self) -> f64 {
        let area = |[low, high]: [f64; 2]| high - low;
        let shares = self
            .polygons
            .iter()
            .filter_map(Domain::outline)
            .map(|own| own.area() / area(self.ranges[0]) / area(self.ranges[1]));
        shares.fold(1.0, f64::min).max(1e-3)
    }

    /// The columns that vary continuously.
    pub fn open_columns(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.ranges.len()).filter(|&k| self.scales[k] != Scale::Label && self.ranges[k][0] < self.ranges[k][1])
    }

    /// Whether any column is a category or a boolean.
    pub fn has_labels(&self) -> bool {
        self.scales.contains(&Scale::Label)
    }

    /// About the distance from one of so many even sites to the next, as a share of each side.
    pub fn spacing(&self, count: usize) -> f64 {
        (count.max(1) as f64 / self.filled()).powf(-(self.open_columns().count().max(1) as f64).recip())
    }

    /// The values at a point of the unit cube. Equal volumes of the cube have equal areas on the globe.
    pub fn at(&self, shares: &[f64]) -> Vec<f64> {
        let value = |((&share, &[low, high]), scale): ((&f64, &[f64; 2]), &Scale)| match scale {
            _ if share <= 0.0 => low,
            _ if share >= 1.0 => high,
            Scale::Label | Scale::Whole => (low + (high + 1.0 - low) * share).floor().min(high),
            Scale::Latitude(_) => {
                let [south, north] = [low, high].map(|degrees| libm::sin(degrees.to_radians()));
                libm::asin(south + (north - south) * share).to_degrees().clamp(low, high)
            }
            _ => (low + (high - low) * share).min(high),
        };
        shares.iter().zip(&self.ranges).zip(&self.scales).map(value).collect()
    }

    /// Quasi-random values, of which any first few are even too. With `has_edges` they start with corners and reach
    /// the faces, where bounds are often widest.
    pub fn sample(&self, count: usize, has_edges: bool, seed: u64) -> Vec<Vec<f64>> {
        if self.is_box() {
            return self.of_box(count, has_edges, seed);
        }
        let all = self.of_box((1.2 * count as f64 / self.filled()) as usize + 16, has_edges, seed);
        let corners = self
            .polygons
            .iter()
            .filter_map(Domain::outline)
            .flat_map(|own| own.corners().iter().step_by(own.corners().len().div_ceil(count.div_ceil(8).max(1))));
        let corners = corners.zip(&all).filter(|_| has_edges).map(|(corner, own)| [&corner.at, &own[2..]].concat());
        let is_inside = |values: &Vec<f64>| {
            (0..2).all(|k| self.ranges[k][0] <= values[k] && values[k] <= self.ranges[k][1])
                && self.holds(&self.schema.site(values))
        };
        corners.chain(all.iter().cloned()).filter(is_inside).take(count).collect()
    }

    fn of_box(&self, count: usize, has_edges: bool, seed: u64) -> Vec<Vec<f64>> {
        let (columns, mut rng) = (self.ranges.len(), random::stream(seed, "corners"));
        let all = 2_usize.saturating_pow(columns as u32);
        let corners = if has_edges { all.min(MOST_CORNERS).min(count / 4) } else { 0 };
        let corner = |k: usize| {
            let is_far = |column: usize| if corners == all { k >> column & 1 == 1 } else { rng.random() };
            Vec::from_iter((0..columns).map(is_far).map(f64::from))
        };
        let margin = if has_edges { self.spacing(count).min(0.4) / 2.0 } else { 0.0 };
        let stretched = halton(count - corners, columns, seed).into_iter().map(|mut shares| {
            self.open_columns().for_each(|k| shares[k] = (shares[k] - margin) / (1.0 - 2.0 * margin));
            shares
        });
        (0..corners).map(corner).chain(stretched).map(|shares| self.at(&shares)).collect()
    }

    /// The sites with these values.
    pub fn sites(&self, rows: &[Vec<f64>]) -> Sites {
        Sites::from_flat(self.schema.dimension(), rows.iter().flat_map(|values| self.schema.site(values)).collect())
    }

    /// The values of a site, with its longitude as near to the region's as whole turns bring it.
    pub fn values(&self, site: &[f64]) -> Vec<f64> {
        values_near(&self.schema, &self.ranges, site)
    }

    /// The nearest values in the region that cells hold exactly.
    pub fn written(&self, values: &[f64]) -> Vec<f64> {
        let value = |((&value, &[low, high]), &scale): ((&f64, &[f64; 2]), &Scale)| match scale {
            Scale::Label | Scale::Whole => value.round().clamp(low, high),
            Scale::Time { step, unit } => {
                let tick = (value.clamp(low, high) * unit / step).round();
                ticks([low, high], step, unit).map_or(tick, |[first, last]| tick.clamp(first, last)) * step / unit
            }
            Scale::Number(places) | Scale::Latitude(places) => rounded(value, places).clamp(low, high),
            // A table holds no longitude past a whole turn, and one that is written from -180 ends at 180.
            Scale::Longitude(places) => match rounded(value, places).clamp(low, high) {
                value if value < -180.0 || value > if low < 0.0 { 180.0 } else { 360.0 } => {
                    rounded(value - 360.0 * (value / 360.0).round(), 9)
                }
                value => value,
            },
        };
        values.iter().zip(&self.ranges).zip(&self.scales).map(value).collect()
    }

    /// The nearest site of the region that cells hold exactly.
    pub fn nearest(&self, site: &[f64]) -> Vec<f64> {
        self.schema.site(&self.written(&self.values(site)))
    }

    /// A box for each combination of labels, unless they are more than `most`.
    pub fn parts(&self, most: usize) -> Option<Vec<Vec<[f64; 2]>>> {
        let mut parts = vec![self.ranges.clone()];
        for column in (0..self.ranges.len()).filter(|&column| self.scales[column] == Scale::Label) {
            let with = |part: &Vec<[f64; 2]>, label: usize| {
                let mut part = part.clone();
                part[column] = [label as f64; 2];
                part
            };
            let labels = 0..=self.ranges[column][1] as usize;
            parts = parts.iter().flat_map(|part| labels.clone().map(move |label| with(part, label))).collect();
            if parts.len() > most {
                return None;
            }
        }
        Some(parts)
    }

    /// A box of coordinates around the sites whose values lie in a box.
    pub fn enclosure(&self, cell: &[[f64; 2]]) -> Vec<[f64; 2]> {
        let centre = self.schema.site(&Vec::from_iter(cell.iter().map(|[low, high]| low.midpoint(*high))));
        let (mut rest, mut sides) = (cell, Vec::with_capacity(centre.len()));
        for (input, axes) in self.schema.axes() {
            match (input, rest) {
                (Input::Category { .. }, [[low, high], ..]) if low == high => {
                    sides.extend(centre[axes].iter().map(|&x| [x, x]));
                }
                (Input::Category { .. }, _) => sides.extend(axes.map(|_| [0.0, 1.0])),
                // No way from the centre, along a parallel and then a meridian, is longer. The rest is for rounding.
                (Input::Place { .. }, [[west, east], [south, north], ..]) => {
                    let parallel = libm::cos(south.midpoint(*north).to_radians());
                    let reach = (parallel * (east - west) + north - south) / 2.0 + 1e-11;
                    sides.extend(centre[axes].iter().map(|x| [x - reach, x + reach]));
                }
                (Input::Cycle { period, .. }, [[low, high], ..]) => {
                    let reach = (high - low) / 2.0 + 1e-14 * period.max(high.max(-low));
                    sides.extend(centre[axes].iter().map(|x| [x - reach, x + reach]));
                }
                _ => sides.push(rest[0]),
            }
            rest = &rest[input.columns().len()..];
        }
        sides
    }

    /// One over the region's size along each coordinate.
    pub fn rates(&self) -> Vec<f64> {
        let rate = |[low, high]: [f64; 2]| if high - low > 1e-150 { (high - low).recip() } else { 1.0 };
        self.enclosure(&self.ranges).into_iter().map(rate).collect()
    }
}

fn rounded(value: f64, places: i32) -> f64 {
    let power = 10f64.powi(places.abs());
    let rounded = if places >= 0 { (value * power).round() / power } else { (value / power).round() * power };
    if rounded.is_finite() { rounded + 0.0 } else { value }
}

/// The first and last whole step in a range of times, if it holds one.
fn ticks([low, high]: [f64; 2], step: f64, unit: f64) -> Option<[f64; 2]> {
    let slack = 1e-4 * step.min(1.0);
    let ends = [((low * unit - slack) / step).ceil(), ((high * unit + slack) / step).floor()];
    (ends[0] <= ends[1]).then_some(ends)
}

/// A scrambled Halton sequence in the unit cube, with the digits in each place of each axis permuted at random.
pub fn halton(count: usize, dimension: usize, seed: u64) -> Vec<Vec<f64>> {
    let primes = (2_usize..).filter(|n| (2..=n.isqrt()).all(|factor| n % factor != 0));
    let (mut rng, mut points) = (random::stream(seed, "halton"), vec![Vec::with_capacity(dimension); count]);
    for base in primes.take(dimension) {
        let (mut shares, mut size) = (vec![0.0], 1.0);
        while shares.len() < count {
            let mut digits = Vec::from_iter(0..base);
            digits.shuffle(&mut rng);
            size /= base as f64;
            let longer = digits.iter().flat_map(|&digit| shares.iter().map(move |share| share + digit as f64 * size));
            shares = longer.take(count).collect();
        }
        let rest = size * rng.random::<f64>();
        points.iter_mut().zip(shares).for_each(|(point, share)| point.push(share + rest));
    }
    points
}
