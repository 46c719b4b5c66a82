//! Points of the input space.

use serde::{Deserialize, Serialize};

use super::Array;
use crate::{Error, Result};

/// Points with the same number of coordinates, stored one after another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Sites {
    dimension: usize,
    coordinates: Array,
}

#[derive(Deserialize)]
struct Stored {
    dimension: usize,
    coordinates: Array,
}

impl TryFrom<Stored> for Sites {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        Self::new(stored.dimension, stored.coordinates)
    }
}

impl Sites {
    /// Points from their coordinates: those of the first point, then those of the second, and so on.
    ///
    /// # Errors
    /// If there is no dimension, or the coordinates do not make whole points.
    pub fn new(dimension: usize, coordinates: impl Into<Array>) -> Result<Self> {
        let coordinates = coordinates.into();
        if dimension == 0 {
            return Err(Error::Shape("there must be at least one input".into()));
        }
        if !coordinates.len().is_multiple_of(dimension) {
            return Err(Error::Shape(format!("{} numbers do not make sites of {dimension} inputs", coordinates.len())));
        }
        Ok(Self { dimension, coordinates })
    }

    /// As [`Sites::new`], for coordinates that are known to make whole points.
    pub(crate) fn from_flat(dimension: usize, coordinates: Vec<f64>) -> Self {
        debug_assert!(coordinates.len().is_multiple_of(dimension));
        Self { dimension, coordinates: coordinates.into() }
    }

    /// Coordinates per point.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.coordinates.len() / self.dimension
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.coordinates.is_empty()
    }

    /// Point `index`, counted from 0.
    #[inline]
    pub fn get(&self, index: usize) -> &[f64] {
        &self.coordinates[index * self.dimension..][..self.dimension]
    }

    /// The points in order.
    pub fn iter(&self) -> std::slice::ChunksExact<'_, f64> {
        self.coordinates.chunks_exact(self.dimension)
    }

    /// All coordinates, as [`Sites::new`] takes them.
    pub fn coordinates(&self) -> &[f64] {
        &self.coordinates
    }

    /// One coordinate of every point.
    pub fn axis(&self, axis: usize) -> impl ExactSizeIterator<Item = f64> + Clone {
        self.iter().map(move |site| site[axis])
    }

    /// The points at these places, in that order.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let indices = indices.into_iter();
        let mut coordinates = Vec::with_capacity(indices.size_hint().0 * self.dimension);
        indices.for_each(|index| coordinates.extend_from_slice(self.get(index)));
        Self::from_flat(self.dimension, coordinates)
    }

    /// The least and greatest coordinate along each axis.
    pub fn extent(&self) -> Vec<[f64; 2]> {
        let widen = |[low, high]: [f64; 2], x: f64| [if x < low { x } else { low }, if x > high { x } else { high }];
        (0..self.dimension).map(|axis| self.axis(axis).fold([f64::INFINITY, f64::NEG_INFINITY], widen)).collect()
    }

    /// Each run of equal points, as a range of places.
    pub(crate) fn runs(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let first = start;
            start = (first + 1..self.len()).find(|&i| self.get(i) != self.get(first)).unwrap_or(self.len());
            (first < start).then_some(first..start)
        })
    }

    /// The place of a point among points in lexicographic order.
    pub(crate) fn find_sorted(&self, site: &[f64]) -> Option<usize> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle) < site { low = middle + 1 } else { high = middle }
        }
        (low < self.len() && self.get(low) == site).then_some(low)
    }
}

impl<const D: usize> TryFrom<&[[f64; D]]> for Sites {
    type Error = Error;

    fn try_from(points: &[[f64; D]]) -> Result<Self> {
        Self::new(D, points.as_flattened().to_vec())
    }
}
