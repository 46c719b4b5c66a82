//! The points at which a table gives its functions.

use serde::{Deserialize, Serialize};

use crate::Sites;

/// Two files may round one coordinate differently, by up to this share of the mesh's extent.
const SAME: f64 = 1e-9;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mesh {
    /// Different points, in order.
    pub sites: Sites,
    tolerances: Vec<f64>,
}

impl Mesh {
    pub fn new(sites: Sites) -> Self {
        let tolerance = |[low, high]: [f64; 2]| SAME * (high - low) + 1e-14 * high.max(-low);
        Self { tolerances: sites.extent().into_iter().map(tolerance).collect(), sites }
    }

    /// The row at a point.
    pub fn find(&self, site: &[f64]) -> Option<usize> {
        let is_same =
            |row: &[f64]| row.iter().zip(site).zip(&self.tolerances).all(|((a, b), room)| (a - b).abs() <= *room);
        self.sites.find_sorted(site).or_else(|| self.sites.iter().position(is_same))
    }

    pub fn is_sound(&self, dimension: usize) -> bool {
        [self.sites.dimension(), self.tolerances.len()] == [dimension; 2] && !self.sites.is_empty()
    }
}
