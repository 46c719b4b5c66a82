//! The data that a shape must agree with: rows in the domain whose errors are bounded one by one.

use optrec_core::data::{Array, Kind, Samples, Sites};
use optrec_core::function::envelope::{Modulus, Side};
use optrec_core::function::formula::Directed;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Noise, ShapeConstraints};
use optrec_core::text::Exact;
use optrec_core::{Error, Result};

use crate::evidence::allowed_ranges;

/// The most rows whose pairs are all compared, which takes as long as their square.
pub const MOST_COMPARED: usize = 100_000;

pub struct Rows<'a> {
    samples: &'a Samples,
    /// What each sample allows. A limit of detection is open on one side, so no far end can cause a refusal.
    ranges: Vec<Enclosure>,
    /// The samples in the domain, and those of them that are values.
    inside: Vec<usize>,
    values: Vec<usize>,
    /// The least miss that counts, in the target's units.
    pub tolerance: f64,
}

impl<'a> Rows<'a> {
    pub fn new(samples: &'a Samples, noise: &Noise, inside: Vec<usize>, tolerance: f64) -> Self {
        let values = inside.iter().copied().filter(|&row| samples.sites().kind(row) == Some(Kind::Value)).collect();
        Self { samples, ranges: allowed_ranges(samples, noise), inside, values, tolerance }
    }

    /// The sites of the values, and what each allows.
    pub fn values(&self) -> (Sites, Vec<Enclosure>) {
        let ranges = self.values.iter().map(|&row| self.ranges[row]).collect();
        (self.samples.sites().select(self.values.iter().copied()).points(), ranges)
    }

    /// The same, if there are some and all are exact.
    pub fn exact(&self) -> Option<(Sites, Array)> {
        let (sites, ranges) = self.values();
        let is_exact = !ranges.is_empty() && ranges.iter().all(|range| range.low == range.high);
        is_exact.then(|| (sites, ranges.iter().map(|range| range.low).collect()))
    }

    /// The table's number for the value in this place.
    pub fn number(&self, place: usize) -> usize {
        self.samples.row(self.values[place])
    }

    /// Refuses a row that lies outside the range, or two that are out of order.
    pub fn check_range_and_order(&self, constraints: &ShapeConstraints) -> Result<()> {
        let (Self { samples, ranges, .. }, range) = (self, constraints.range);
        let is_outside = |&&row: &&usize| {
            matches!(samples.sites().kind(row), Some(Kind::Value | Kind::Mean | Kind::Line))
                && (ranges[row].high < range.0 || ranges[row].low > range.1)
        };
        if let Some(&row) = self.inside.iter().filter(is_outside).min_by_key(|&&row| samples.row(row)) {
            return Err(Error::Cell {
                row: samples.row(row),
                column: samples.target().into(),
                value: samples.values()[row],
                reason: "lies outside the range by more than the noise allows: correct it, widen the range, or allow more noise",
            });
        }
        if !constraints.is_monotone() || !(2..=MOST_COMPARED).contains(&self.values.len()) {
            return Ok(());
        }
        let (sites, ranges) = self.values();
        let floors = ranges.iter().map(|range| range.low).collect();
        let ceilings = ranges.iter().map(|range| range.high).collect();
        let cones = Directed {
            sites,
            floors,
            ceilings,
            constant: 0.0,
            modulus: Modulus::power(1.0),
            constraints: constraints.clone(),
            side: Side::Middle,
        };
        let Some(pair) = cones.out_of_order() else { return Ok(()) };
        let [(a, first), (b, second)] =
            pair.map(|place| (self.number(place), Exact(samples.values()[self.values[place]])));
        Err(Error::Contradiction(format!(
            "rows {a} and {b}, with the targets {first} and {second}, go against the shape by more than the noise allows"
        )))
    }
}
