//! A max-affine function, the greatest of some planes, which is convex; or its negative, which is concave.

use optrec_dense::Matrix;

use crate::data::{Array, Domain, Sites};
use crate::numeric::parallel;
use crate::numeric::rounding::Enclosure;
use crate::numeric::simd::{add_scaled, dot, largest};
use crate::spatial::grid;
use crate::spec::ShapeConstraints;

/// `curvature` times the greatest of heightⱼ + slopesⱼ·(x − origin).
#[derive(Debug, Clone, PartialEq)]
pub struct Planes {
    pub curvature: f64,
    pub origin: Vec<f64>,
    pub heights: Array,
    /// Those of each plane in turn.
    pub slopes: Array,
}

impl Planes {
    /// A plane at each anchor, with these values and slopes as nearly as the shape allows: slopes of the wrong sign become
    /// 0, a plane that leaves the range is tilted back, and then each is moved until it passes no anchor's value.
    pub fn touching(
        anchors: &Sites,
        values: &[f64],
        slopes: &[f64],
        constraints: &ShapeConstraints,
        domain: &Domain,
    ) -> Self {
        let (ShapeConstraints { range, signs, curvature }, dimension) = (constraints, anchors.dimension());
        let (origin, top) =
            (grid::centre_and_reaches(domain.sides()).0, (curvature * range.0).max(curvature * range.1));
        let values = Vec::from_iter(values.iter().map(|&value| curvature * range.clamp(value)));
        let slopes = anchors.iter().zip(slopes.chunks(dimension)).zip(&values).flat_map(|((anchor, slopes), value)| {
            let slopes = Vec::from_iter(
                slopes.iter().zip(signs).map(|(slope, sign)| if slope * sign < 0.0 { 0.0 } else { curvature * slope }),
            );
            let rises = slopes.iter().zip(anchor).zip(domain.sides());
            let rise: f64 = rises.map(|((slope, x), [low, high])| (slope * (low - x)).max(slope * (high - x))).sum();
            let share = if value + rise > top { (top - value) / rise } else { 1.0 };
            slopes.into_iter().map(move |slope| share * slope)
        });
        let slopes = Array::from_iter(slopes);
        let offsets = Matrix::from_fn(anchors.len(), dimension, |i, axis| anchors.get(i)[axis] - origin[axis]);
        let heights = parallel::map_indices(anchors.len(), 64, |j| {
            let mut room = values.clone();
            offsets
                .columns()
                .zip(&slopes[j * dimension..])
                .for_each(|(offsets, slope)| add_scaled(&mut room, -slope, offsets));
            room.into_iter().fold(f64::INFINITY, f64::min)
        });
        Self { curvature: *curvature, origin, heights: heights.into(), slopes }
    }

    /// With further planes, each given by a point, its height there and its slopes. The origin moves to the steepest,
    /// whose values would otherwise be the small difference of large numbers.
    pub fn with(self, more: Vec<(&[f64], f64, Vec<f64>)>) -> Self {
        let steepest = more.iter().max_by(|a, b| largest(&a.2).total_cmp(&largest(&b.2)));
        let origin = steepest.map_or(&self.origin[..], |plane| plane.0).to_vec();
        let own = self
            .heights
            .iter()
            .zip(self.slopes.chunks(origin.len()))
            .map(|(&height, slopes)| (&self.origin[..], height, slopes));
        let all = own.chain(more.iter().map(|(point, height, slopes)| (*point, *height, &slopes[..])));
        let height = |(point, height, slopes): (&[f64], f64, &[f64])| {
            height + origin.iter().zip(point).zip(slopes).map(|((to, from), slope)| slope * (to - from)).sum::<f64>()
        };
        let (heights, slopes) = (all.clone().map(height).collect(), all.flat_map(|plane| plane.2).copied().collect());
        Self { curvature: self.curvature, origin, heights, slopes }
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        let dimension = self.origin.len();
        let slopes = Matrix::from_fn(self.heights.len(), dimension, |j, axis| self.slopes[j * dimension + axis]);
        parallel::map_indices(sites.len(), 64, |i| {
            let mut heights = self.heights.to_vec();
            for ((slopes, x), origin) in slopes.columns().zip(sites.get(i)).zip(&self.origin) {
                add_scaled(&mut heights, x - origin, slopes);
            }
            self.curvature * heights.into_iter().fold(f64::NEG_INFINITY, f64::max)
        })
    }

    /// The range of the function throughout a box.
    pub fn range(&self, cell: &[[f64; 2]]) -> Enclosure {
        let (centre, reaches) = grid::centre_and_reaches(cell);
        let offsets = Vec::from_iter(centre.iter().zip(&self.origin).map(|(x, origin)| x - origin));
        let (mut ends, mut size) = ([f64::NEG_INFINITY; 2], largest(&self.heights));
        for (height, slopes) in self.heights.iter().zip(self.slopes.chunks(cell.len())) {
            let sizes = |along: &[f64]| slopes.iter().zip(along).map(|(slope, x)| (slope * x).abs()).sum::<f64>();
            let (middle, swing) = (height + dot(slopes, &offsets), sizes(&reaches));
            (ends, size) =
                ([ends[0].max(middle - swing), ends[1].max(middle + swing)], size.max(sizes(&offsets) + swing));
        }
        (Enclosure { low: ends[0], high: ends[1] } * Enclosure::exact(self.curvature)).widen(1e-12 * size)
    }
}
