//! The McShane–Whitney envelopes: the highest function with Hölder constant K under some ceilings, and the lowest over some
//! floors.
//!
//! ```text
//! U(x) = minᵢ (ceilingᵢ + K·ω(x, xᵢ))      V(x) = maxᵢ (floorᵢ − K·ω(x, xᵢ))
//! ```
//!
//! Here ω is their [`Modulus`]. Outside its polygon, distances are straight.

mod cones;
mod modulus;

use std::sync::{Arc, OnceLock};

pub use cones::{Cones, End, PACKET, Search};
pub use modulus::Modulus;

use crate::data::{Array, Sites};
use crate::numeric::rounding::{self, Enclosure, above};
use crate::numeric::simd::add_scaled;
use crate::spatial::tree::outside;

/// The lower envelope, the upper one, or the function midway between them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Low,
    Middle,
    High,
}

impl Side {
    pub fn pick(self, [low, high]: [f64; 2]) -> f64 {
        match self {
            Self::Low => low,
            Self::Middle => low.midpoint(high),
            Self::High => high,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Envelope {
    pub sites: Sites,
    pub floors: Array,
    pub ceilings: Array,
    pub constant: f64,
    pub modulus: Modulus,
    pub side: Side,
    /// A bound on the size of U and V, if they are cut off at one.
    pub cap: Option<f64>,
    pub cones: OnceLock<Arc<Cones>>,
}

impl PartialEq for Envelope {
    fn eq(&self, other: &Self) -> bool {
        let parts = |e: &Self| (e.sites.clone(), e.floors.clone(), e.ceilings.clone(), e.constant, e.side, e.cap);
        parts(self) == parts(other) && self.modulus == other.modulus
    }
}

impl Envelope {
    /// The function midway between U and V.
    pub fn new(sites: Sites, [floors, ceilings]: [Array; 2], constant: f64, modulus: Modulus) -> Self {
        Self { sites, floors, ceilings, constant, modulus, side: Side::Middle, cap: None, cones: OnceLock::new() }
    }

    /// The tree is built outside the lock: that uses the thread pool, whose threads may be waiting for this very tree.
    pub fn cones(&self) -> Search<'_> {
        let built = self.cones.get().cloned().unwrap_or_else(|| {
            Cones::new(Cones::tree(&self.sites, &self.modulus), &self.floors, &self.ceilings).into()
        });
        self.cones.get_or_init(|| built).search(self.constant, &self.modulus)
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        self.cones().all_ends(sites).into_iter().map(|ends| self.value(ends)).collect()
    }

    /// The value where the search found these ends.
    pub fn value(&self, ends: [End; 2]) -> f64 {
        // A part of a polygon that holds no site has no envelopes.
        let is_reached = ends[0].value.is_finite() || self.modulus.outline.is_none();
        self.pick(if is_reached {
            ends.map(|end| end.value)
        } else {
            [self.floors[ends[0].site], self.ceilings[ends[1].site]]
        })
    }

    fn pick(&self, ends: [f64; 2]) -> f64 {
        self.side.pick(ends.map(|end| self.cap.map_or(end, |cap| end.min(cap).max(-cap))))
    }

    /// The slope along each axis; that of a cone is taken as 0 at its tip.
    pub fn gradient(&self, site: &[f64]) -> Vec<f64> {
        let mut gradient = vec![0.0; site.len()];
        let shares = [[-1.0, 0.0], [0.0, 1.0]].map(|signs| self.side.pick(signs));
        for (end, share) in self.cones().ends(site).into_iter().zip(shares) {
            if self.cap.is_none_or(|cap| end.value.abs() < cap) {
                add_scaled(
                    &mut gradient,
                    share * self.constant,
                    &self.modulus.gradient(site, self.sites.get(end.site)),
                );
            }
        }
        gradient
    }

    /// Bounds on V from below and U from above throughout a box, which may be a point. Rounding is allowed for.
    pub fn outer(&self, cell: &[[f64; 2]], ends: [End; 2]) -> Enclosure {
        self.between(ends, ends.map(|end| self.rise_over(cell, end.site)))
    }

    /// From the floor at the first end less `fall` to the ceiling at the second plus `rise`, rounded outward.
    #[inline]
    fn between(&self, ends: [End; 2], [fall, rise]: [f64; 2]) -> Enclosure {
        let low = if fall == 0.0 { self.floors[ends[0].site] } else { (self.floors[ends[0].site] - fall).next_down() };
        let high =
            if rise == 0.0 { self.ceilings[ends[1].site] } else { (self.ceilings[ends[1].site] + rise).next_up() };
        let cap = self.cap.unwrap_or(f64::INFINITY);
        Enclosure { low: low.max(-cap), high: high.min(cap) }
    }

    /// As [`Envelope::outer`], for their means over a box. By Jensen's inequality a cone's mean is at most its height at
    /// the root mean square of the distance.
    pub fn outer_mean(&self, cell: &[[f64; 2]]) -> Enclosure {
        let (centre, reaches) = crate::spatial::grid::centre_and_reaches(cell);
        let ends = self.cones().ends(&centre);
        if !self.modulus.is_euclidean() {
            return self.outer(cell, ends);
        }
        let rises = ends.map(|end| {
            let offsets = cell
                .iter()
                .zip(self.sites.get(end.site))
                .map(|([low, high], x)| ((low - x).abs().max((high - x).abs()), (low - x).midpoint(high - x)));
            let lengths =
                offsets.zip(&reaches).map(|((size, offset), reach)| offset.hypot(reach / 3f64.sqrt()) + 1e-15 * size);
            self.rise(rounding::length(lengths))
        });
        self.between(ends, rises)
    }

    /// An upper bound on the rise of a site's cone over a box, and 0 if the box is that site.
    #[inline]
    fn rise_over(&self, cell: &[[f64; 2]], site: usize) -> f64 {
        let offsets = cell.iter().zip(self.sites.get(site)).map(|([low, high], x)| outside(high - x, x - low));
        match offsets.clone().map(|offset| offset * offset).sum::<f64>() {
            square @ 1e-200..1e200 if self.modulus.is_euclidean() => self.rise(above(square.sqrt(), cell.len() + 3)),
            _ => match self.modulus.reach_over(cell, self.sites.get(site)) {
                0.0 => 0.0,
                reach => above(self.constant * reach, 1),
            },
        }
    }

    /// An upper bound on K·length^α.
    fn rise(&self, length: f64) -> f64 {
        above(self.constant * self.modulus.raised(length), 1)
    }

    /// The hull of a range that holds throughout what a box has of the polygon. `range` gives one from the ends at a point.
    fn over_pieces(&self, cell: &[[f64; 2]], range: impl Fn(&[f64], [End; 2]) -> Enclosure) -> Enclosure {
        let each =
            |(anchor, reach): (Vec<f64>, f64)| range(&anchor, self.cones().ends(&anchor)).widen(self.rise(reach));
        self.modulus.anchors(cell).into_iter().map(each).reduce(Enclosure::hull).unwrap_or(Enclosure::WHOLE)
    }

    /// Bounds on V from below and U from above throughout a box.
    pub fn outer_within(&self, cell: &[[f64; 2]]) -> Enclosure {
        match self.modulus.outline {
            Some(_) => {
                self.over_pieces(cell, |anchor, ends| self.outer(&Vec::from_iter(anchor.iter().map(|&x| [x, x])), ends))
            }
            None => {
                self.outer(cell, self.cones().ends(&Vec::from_iter(cell.iter().map(|[low, high]| low.midpoint(*high)))))
            }
        }
    }

    /// The range of the function over a box.
    pub fn range(&self, cell: &[[f64; 2]]) -> Enclosure {
        if self.modulus.outline.is_some() {
            let rounding = |ends: [End; 2]| {
                1e-10 * (ends[0].value.abs() + ends[1].value.abs() + self.ceilings[ends[1].site].abs())
            };
            return self.over_pieces(cell, |_, ends| Enclosure::exact(self.value(ends)).widen(rounding(ends)));
        }
        let outer = self.outer_within(cell);
        // No point of the box is nearer to a site than the box is.
        let [low, high] = self.cones().ends_from(cell).map(|end| end.value);
        let rounding =
            1e-12 * (outer.magnitude() + self.rise(self.modulus.length(cell.iter().map(|[low, high]| high - low))));
        Enclosure { low: self.pick([outer.low, high]), high: self.pick([low, outer.high]) }.widen(rounding)
    }
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}
