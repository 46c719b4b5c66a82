//! How far a function of norm 1 can change between two sites: a power of their distance.

use crate::data::Domain;
use crate::numeric::rounding::{self, above};
use crate::plane::{Outline, Piece, plan};
use crate::spec::{Class, Sobolev};

/// A modulus of continuity. The distance is Euclidean unless it has slopes or an outline.
#[derive(Debug, Clone, PartialEq)]
pub struct Modulus {
    pub exponent: f64,
    /// The distance is then Σ slope·|offset|.
    pub slopes: Option<Vec<f64>>,
    /// The distance is then that of the shortest path whose first two coordinates stay in it.
    pub outline: Option<Outline>,
}

impl Modulus {
    pub const fn power(exponent: f64) -> Self {
        Self { exponent, slopes: None, outline: None }
    }

    /// That of a class whose norm is the least constant for one.
    pub fn of(class: &Class, domain: &Domain) -> Option<Self> {
        let (exponent, slopes) = match class {
            Class::Lipschitz { exponent } => (*exponent, None),
            Class::Slopes(slopes) => (1.0, Some(slopes.clone())),
            Class::Sobolev(Sobolev { order: Some(1), p: Some(f64::INFINITY), .. }) => (1.0, None),
            _ => return None,
        };
        Some(Self { exponent, slopes, outline: domain.outline().cloned() })
    }

    #[inline]
    pub fn is_euclidean(&self) -> bool {
        self.slopes.is_none() && self.outline.is_none()
    }

    /// What an offset along an axis counts for.
    #[inline]
    pub fn rate(&self, axis: usize) -> f64 {
        self.slopes.as_ref().map_or(1.0, |slopes| slopes[axis])
    }

    /// An upper bound on the length of a straight line with these offsets, each of which was rounded at most once.
    pub fn length(&self, offsets: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
        match &self.slopes {
            Some(slopes) => {
                above(offsets.zip(slopes).map(|(offset, slope)| offset.abs() * slope).sum(), slopes.len() + 2)
            }
            None => rounding::length(offsets),
        }
    }

    /// An upper bound on a length to its power.
    #[inline]
    pub fn raised(&self, length: f64) -> f64 {
        above(if self.exponent == 1.0 { length } else { length.powf(self.exponent) }, 8)
    }

    /// An upper bound on the distance between two sites.
    pub fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        let offsets = a.iter().zip(b).map(|(a, b)| a - b);
        let Some(outline) = &self.outline else { return self.length(offsets) };
        let path = outline.path(plan(a), plan(b)).0;
        self.length(offsets.enumerate().skip(1).map(|(axis, offset)| if axis == 1 { path } else { offset }))
    }

    /// An upper bound on it at two sites, and 0 if they are equal.
    pub fn reach(&self, a: &[f64], b: &[f64]) -> f64 {
        if a == b { 0.0 } else { self.raised(self.distance(a, b)) }
    }

    /// Points of a box, each with a distance, such that all that it has of the domain is that near to one of them.
    pub fn anchors(&self, cell: &[[f64; 2]]) -> Vec<(Vec<f64>, f64)> {
        let (centre, reaches) = crate::spatial::grid::centre_and_reaches(cell);
        let Some(outline) = &self.outline else { return vec![(centre, self.length(reaches.into_iter()))] };
        let anchor = |Piece { anchor, reach, .. }: Piece| {
            ([&anchor, &centre[2..]].concat(), self.length([&[reach], &reaches[2..]].concat().into_iter()))
        };
        outline.pieces([cell[0], cell[1]]).into_iter().map(anchor).collect()
    }

    /// An upper bound on it from a site to any point of the domain in a box, and 0 if the box is that site.
    pub fn reach_over(&self, cell: &[[f64; 2]], site: &[f64]) -> f64 {
        let offsets = cell.iter().zip(site).map(|([low, high], x)| (high - x).max(x - low));
        match &self.outline {
            _ if offsets.clone().all(|offset| offset == 0.0) => 0.0,
            None => self.raised(self.length(offsets)),
            Some(_) if cell.iter().all(|[low, high]| low == high) => {
                self.reach(&Vec::from_iter(cell.iter().map(|side| side[0])), site)
            }
            Some(_) => {
                let each = self.anchors(cell).into_iter().map(|(anchor, reach)| self.distance(&anchor, site) + reach);
                self.raised(each.fold(0.0, f64::max))
            }
        }
    }

    /// Its gradient at a site, as a function of the distance from a tip; 0 at the tip, and where no path leads.
    pub fn gradient(&self, site: &[f64], tip: &[f64]) -> Vec<f64> {
        let mut offsets = Vec::from_iter(site.iter().zip(tip).map(|(x, tip)| x - tip));
        if let Some(slopes) = &self.slopes {
            return offsets
                .iter()
                .zip(slopes)
                .map(|(&offset, slope)| if offset == 0.0 { 0.0 } else { slope.copysign(offset) })
                .collect();
        }
        if let Some(outline) = self.outline.as_ref().filter(|outline| outline.contains(plan(site))) {
            let (length, first) = outline.path(plan(site), plan(tip));
            let stretch = length / crate::plane::distance(plan(site), first).max(1e-300);
            (0..2).for_each(|axis| offsets[axis] = stretch * (site[axis] - first[axis]));
        }
        let length = offsets.iter().map(|offset| offset * offset).sum::<f64>().sqrt();
        let slope = |offset: f64| self.exponent * length.powf(self.exponent - 1.0) * offset / length;
        offsets.into_iter().map(|offset| if length.is_normal() { slope(offset) } else { 0.0 }).collect()
    }
}
