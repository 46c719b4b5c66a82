//! The points at which a table gives its functions.

use crate::data::Sites;

/// Two files may round one coordinate differently, by up to this share of the mesh's extent.
const SHARE_OF_EXTENT: f64 = 1e-9;
/// And by up to this share of the distance to the next row.
const SHARE_OF_GAP: f64 = 1e-3;

#[derive(Debug, Clone, PartialEq)]
pub struct Mesh {
    /// Different points, in order.
    pub sites: Sites,
    pub tolerances: Vec<f64>,
}

impl Mesh {
    pub fn new(sites: Sites) -> Self {
        let tolerance = |[low, high]: [f64; 2]| SHARE_OF_EXTENT * (high - low) + 1e-14 * high.max(-low);
        Self { tolerances: sites.extent().into_iter().map(tolerance).collect(), sites }
    }

    /// The row at a point, or the one that it is a rounding of. On a graded mesh many rows lie within the tolerance of each
    /// other, so that one must also be far nearer than the next.
    pub fn find(&self, site: &[f64]) -> Option<usize> {
        self.sites.find_sorted(site).or_else(|| {
            let distance = |row: &[f64]| {
                let along = row.iter().zip(site).zip(&self.tolerances).filter(|((a, b), _)| a != b);
                along.fold(0.0, |most, ((a, b), room)| ((a - b).abs() / room).max(most))
            };
            let (mut nearest, mut next) = ((f64::INFINITY, 0), f64::INFINITY);
            for found in self.sites.iter().map(distance).zip(0..) {
                next = next.min(found.0.max(nearest.0));
                nearest = if found.0 < nearest.0 { found } else { nearest };
            }
            (nearest.0 <= 1.0 && nearest.0 <= SHARE_OF_GAP * next).then_some(nearest.1)
        })
    }
}
