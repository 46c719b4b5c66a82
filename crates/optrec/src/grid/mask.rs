//! The part of a grid where results are wanted. Its boundary belongs to it.

use std::ops::Range;

use optrec_core::data::{Domain, Sites};
use optrec_core::error::refuse;
use optrec_core::plane::plan;
use optrec_core::text::Digits;
use optrec_core::{Error, Result};

use super::{Grid, Slice, Unit};
use crate::model::Model;

/// A node this near to a boundary, in steps, lies on it, so that rounding drops no node.
const ON_BOUNDARY: f64 = 1e-6;

/// Rings of points, each closed from its last point to its first. The first is the exterior, and the others are holes.
pub type Polygon = Vec<Vec<[f64; 2]>>;

/// A region of the plane of a grid's first two axes.
#[derive(Debug, Clone, PartialEq)]
pub enum Mask {
    /// The convex hull of the sites of all targets; along a single axis, their range.
    Hull,
    /// The union of some polygons.
    Polygons(Vec<Polygon>),
}

impl Mask {
    /// It as a domain in the first two inputs of a model, such as suggestions keep to.
    ///
    /// # Errors
    /// As [`Domain::polygons`], or if the model has one input.
    pub fn domain(&self, model: &Model) -> Result<Domain> {
        let (slice, sites) = (Slice::typical(model), model.samples().sites());
        Domain::polygons(match self {
            _ if slice.ranges().len() < 2 => refuse!("a mask needs two inputs, east and north"),
            Self::Hull => vec![vec![hull(sites.iter().map(|site| plan(&slice.values_of(site))).collect())]],
            Self::Polygons(polygons) => polygons.clone(),
        })
    }

    pub(super) fn region(&self, grid: &Grid) -> Result<Vec<Polygon>> {
        let region = match self {
            Self::Hull => {
                let places = grid
                    .models
                    .iter()
                    .map(Model::samples)
                    .flat_map(|own| own.sites().iter().map(|site| grid.place_of(&own.schema().values(site))));
                vec![vec![hull(places.map(|place| [place[0], place.get(1).copied().unwrap_or(0.0)]).collect())]]
            }
            Self::Polygons(_) if grid.axes.len() < 2 => refuse!("polygons mask a grid of two axes or more, not of one"),
            Self::Polygons(polygons) => polygons.clone(),
        };
        let rows = grid.axes.get(1).map_or(1, |north| north.count);
        if (0..rows).any(|row| !runs(&region, grid, row).is_empty()) {
            return Ok(region);
        }
        let points = Sites::from_flat(2, region.iter().flatten().flatten().flatten().copied().collect());
        Err(Error::Shape(format!(
            "the mask holds no node: it spans {} and the grid {}. Both must be in the model's own coordinates",
            in_words(points.extent()),
            in_words(grid.axes.iter().take(2).map(|axis| [axis.low, axis.high]))
        )))
    }
}

/// Some sides as a domain is typed.
pub(super) fn in_words(sides: impl IntoIterator<Item = [f64; 2]>) -> String {
    Vec::from_iter(sides.into_iter().map(|[low, high]| format!("{}:{}", Digits::down(low), Digits::up(high)))).join(",")
}

/// Those of these nodes that lie in the region.
pub(super) fn inside(region: &[Polygon], grid: &Grid, nodes: Range<usize>) -> Vec<usize> {
    let (width, height) = (grid.axes[0].count, grid.axes.get(1).map_or(1, |north| north.count));
    let mut is_inside = vec![false; nodes.len()];
    for row in nodes.start / width..nodes.end.div_ceil(width) {
        for run in runs(region, grid, row % height) {
            let [start, end] =
                [run.start, run.end].map(|k| (row * width + k).clamp(nodes.start, nodes.end) - nodes.start);
            is_inside[start..end].fill(true);
        }
    }
    nodes.zip(is_inside).filter_map(|(node, is_inside)| is_inside.then_some(node)).collect()
}

/// The stretches of one row that lie in the region by the even-odd rule, none of them empty. They may overlap.
fn runs(region: &[Polygon], grid: &Grid, row: usize) -> Vec<Range<usize>> {
    let east = &grid.axes[0];
    let (y, near) = grid.axes.get(1).map_or((0.0, 0.0), |north| (grid.coordinate(1, row), ON_BOUNDARY * north.step()));
    let (mut stretches, mut crossings) = (Vec::new(), Vec::new());
    for polygon in region {
        crossings.clear();
        for (a, b) in polygon.iter().flat_map(|ring| ring.iter().zip(ring.iter().cycle().skip(1))) {
            if (a[1] > y) != (b[1] > y) {
                crossings.push(a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0]));
            }
            // Corners and edges that only touch the row cross nothing.
            if (a[1] - y).abs() <= near {
                let end = if (b[1] - y).abs() <= near { b[0] } else { a[0] };
                stretches.push([a[0].min(end), a[0].max(end)]);
            }
        }
        crossings.sort_by(f64::total_cmp);
        stretches.extend(crossings.as_chunks::<2>().0);
    }
    let turns: &[f64] = if east.unit == Unit::Longitude { &[-360.0, 0.0, 360.0] } else { &[0.0] };
    let run = |[start, end]: [f64; 2]| {
        let [start, end] = [start, end].map(|x| (x - east.low) / east.step());
        (start - ON_BOUNDARY).ceil() as usize..(((end + ON_BOUNDARY).floor() + 1.0) as usize).min(east.count)
    };
    let runs = turns.iter().flat_map(|turn| stretches.iter().map(move |ends| run(ends.map(|x| x + turn))));
    runs.filter(|run| !run.is_empty()).collect()
}

/// The corners of the convex hull, by Andrew's monotone chain.
fn hull(mut points: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
    points.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    let chain = |points: &mut dyn Iterator<Item = &[f64; 2]>| {
        let mut chain = Vec::<[f64; 2]>::new();
        for &c in points {
            while let [.., a, b] = chain[..]
                && (b[0] - a[0]) * (c[1] - a[1]) <= (b[1] - a[1]) * (c[0] - a[0])
            {
                chain.pop();
            }
            chain.push(c);
        }
        chain
    };
    [chain(&mut points.iter()), chain(&mut points.iter().rev())].concat()
}
