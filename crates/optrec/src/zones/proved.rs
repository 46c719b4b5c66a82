//! Proved bounds on the mean of a function over a polygon, and on the share of it above a threshold.
//!
//! A lattice of cells covers the polygon. In each, the class gives a range, or says how near its functions lie to their bilinear
//! interpolant. That interpolant's integral over the polygon is a weighted sum of the values at the lattice's nodes. A kernel class
//! bounds such a sum as one measurement, so errors that cannot all be extreme at once cancel.

use optrec_core::data::{Functional, Kind, Sites, Term};
use optrec_core::function::Within;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{Enclosure, UNIT};
use optrec_core::plane::{Outline, Point, clipped, distance};
use optrec_core::spec::{Class, Noise, ValueRange};
use optrec_core::{Error, Result};
use optrec_prove::prover::Scope;

use crate::model::{Model, Query};

/// The most cells along each side.
const MOST_CELLS: usize = 64;
const ALL: Enclosure = Enclosure { low: 0.0, high: 1.0 };

struct Lattice {
    /// The ends of the cells along each axis.
    knots: [Vec<f64>; 2],
    /// For each cell that the polygon may meet: its place, and the share of the polygon's area that each corner's hat has there.
    cells: Vec<([usize; 2], [f64; 4])>,
    /// A bound on the sum of the errors of all those shares.
    rounding: f64,
}

impl Lattice {
    fn new(outline: &Outline, count: usize) -> Self {
        let knots = outline.sides().map(|[low, high]| {
            Vec::from_iter(
                (0..=count)
                    .map(|k| if k == count { high } else { (low + (high - low) * k as f64 / count as f64).min(high) }),
            )
        });
        let (mut shares, mut perimeter, mut pieces) = (vec![None::<[f64; 4]>; count * count], 0.0, 0);
        for corners in outline.triangles().iter().map(|own| own.corners) {
            perimeter += (0..3).map(|k| distance(corners[k], corners[(k + 1) % 3])).sum::<f64>();
            let [across, up] = [0, 1].map(|axis| {
                let [low, high] = optrec_core::numeric::statistics::extent(corners.map(|own| own[axis]));
                knots[axis].partition_point(|&knot| knot <= low).saturating_sub(1)
                    ..knots[axis].partition_point(|&knot| knot < high)
            });
            for (i, j) in across.flat_map(|i| up.clone().map(move |j| (i, j))) {
                let cell = [[knots[0][i], knots[0][i + 1]], [knots[1][j], knots[1][j + 1]]];
                let local =
                    |point: &Point| [0, 1].map(|axis| (point[axis] - cell[axis][0]) / (cell[axis][1] - cell[axis][0]));
                let piece = Vec::from_iter(clipped(&corners, cell).iter().map(local));
                let (area, own) =
                    ((cell[0][1] - cell[0][0]) * (cell[1][1] - cell[1][0]) / outline.area(), hats(&piece));
                if !piece.is_empty() {
                    shares[i + count * j]
                        .get_or_insert_default()
                        .iter_mut()
                        .zip(own)
                        .for_each(|(sum, own)| *sum += area * own);
                    pieces += 1;
                }
            }
        }
        // Clipping moves an edge by a few roundings of the largest coordinate, and each piece's sums add a few of their own.
        let size = optrec_core::numeric::simd::largest(outline.sides().as_flattened());
        let rounding = 256.0 * UNIT * (size * perimeter * count as f64 / outline.area() + f64::from(pieces));
        let cells = shares
            .into_iter()
            .enumerate()
            .filter_map(|(k, own)| Some(([k % count, k / count], own?.map(|own| own.max(0.0)))));
        Self { knots, cells: cells.collect(), rounding }
    }

    fn sides(&self, place: [usize; 2]) -> [[f64; 2]; 2] {
        [0, 1].map(|axis| [self.knots[axis][place[axis]], self.knots[axis][place[axis] + 1]])
    }
}

/// The integrals of (1 − x)(1 − y), x(1 − y), (1 − x)y and xy over a convex polygon. The midpoints of a triangle's sides are exact for them.
fn hats(polygon: &[Point]) -> [f64; 4] {
    let mut sums = [0.0; 4];
    for pair in polygon.windows(2).skip(1) {
        let corners = [polygon[0], pair[0], pair[1]];
        let third = optrec_core::plane::turn(corners[0], corners[1], corners[2]) / 6.0;
        for [x, y] in (0..3).map(|k| [0, 1].map(|axis| corners[k][axis].midpoint(corners[(k + 1) % 3][axis]))) {
            sums.iter_mut()
                .zip([(1.0 - x) * (1.0 - y), x * (1.0 - y), (1.0 - x) * y, x * y])
                .for_each(|(sum, hat)| *sum += third * hat);
        }
    }
    sums
}

/// The bounds on the mean, and on the share above the threshold.
pub(super) fn over(model: &Model, outline: &Outline, threshold: f64) -> Result<[Enclosure; 2]> {
    let (ready, settings, class) = (model.ready()?, model.settings(), &model.fitted().class);
    let is_flat = model.samples().sites().dimension() == 2 && model.samples().schema().curved_input().is_none();
    let Some((prover, domain)) =
        ready.prover().filter(|own| is_flat && matches!(own.scope(), Scope::Cells)).zip(settings.domain.as_ref())
    else {
        return Err(Error::Shape(
            "bounds on a zone are proved for a model of just two inputs in the plane, whose class bounds whole cells of it. This one does not: try lipschitz, or fit with no radius".into(),
        ));
    };
    let (is_kernel, is_confident) =
        (matches!(class, Class::Matern(_) | Class::ThinPlate), matches!(settings.noise, Noise::Sd(_)));
    let is_inside = (0..2).all(|axis| {
        domain.sides()[axis][0] <= outline.sides()[axis][0] && outline.sides()[axis][1] <= domain.sides()[axis][1]
    }) && domain
        .outline()
        .is_none_or(|own| outline.triangles().iter().all(|triangle| own.holds(&triangle.corners)));
    if !is_inside
        && (class.needs_domain()
            || domain.outline().is_some()
            || !settings.shape.is_free()
            || matches!(class, Class::Union(_)))
    {
        return Ok([Enclosure::WHOLE, ALL]);
    }
    let lattice = Lattice::new(outline, prover.effort().isqrt().clamp(8, MOST_CELLS));
    let withins =
        parallel::map_indices(lattice.cells.len(), 64, |cell| prover.within(&lattice.sides(lattice.cells[cell].0)));
    let width = lattice.knots[0].len();
    let corners = |[i, j]: [usize; 2]| [0, 1, width, width + 1].map(|step| i + width * j + step);
    let (mut weights, mut slack) = (std::collections::BTreeMap::<usize, f64>::new(), 0.0);
    for (&(place, shares), within) in lattice.cells.iter().zip(&withins) {
        match within {
            Within::Near(own) => {
                slack += own * shares.iter().sum::<f64>();
                corners(place)
                    .into_iter()
                    .zip(shares)
                    .for_each(|(node, share)| *weights.entry(node).or_default() += share);
            }
            // Such a range is for bounded noise only.
            Within::Range(_) if is_confident => return Ok([Enclosure::WHOLE, ALL]),
            Within::Range(_) => {}
        }
    }
    let point = |node: &usize| [lattice.knots[0][node % width], lattice.knots[1][node / width]];
    let nodes = Vec::from_iter(weights.keys());
    let bands = parallel::try_map(nodes.chunks(prover.block_size()), |nodes| {
        prover.bands(&Sites::from_flat(2, nodes.iter().copied().flat_map(point).collect()))
    })?;
    let ends = std::collections::HashMap::<_, _>::from_iter(
        nodes.into_iter().zip(bands.iter().flatten().map(|band| band.ends(0.0, settings.level))),
    );

    // A confidence interval is convex in its weights, so those at the nodes add up to one for their sum.
    let (mut sum, mut above, mut size) = ([0.0; 2], [0.0; 2], 0.0_f64);
    for (&(place, shares), within) in lattice.cells.iter().zip(&withins) {
        let at_corners = || corners(place).map(|node| ends[&node]);
        let (range, area) = (within.range(|| at_corners().into()), shares.iter().sum::<f64>());
        let each = if let Within::Near(own) = within { at_corners().map(|ends| ends.widen(*own)) } else { [range; 4] };
        for (share, own) in shares.into_iter().zip(each) {
            sum = [sum[0] + share * own.low, sum[1] + share * own.high];
        }
        above =
            [above[0] + area * f64::from(range.low > threshold), above[1] + area * f64::from(range.high > threshold)];
        size = size.max(range.high).max(-range.low);
    }
    let mut mean =
        if size.is_finite() { Enclosure { low: sum[0], high: sum[1] } } else { return Ok([Enclosure::WHOLE, ALL]) };
    let terms = weights.iter().map(|(node, &weight)| {
        let mut term = Term::new(Kind::Value, &point(node), &point(node));
        term.weight = weight;
        term
    });
    let is_whole = is_kernel && settings.shape.is_free() && withins.iter().all(|own| matches!(own, Within::Near(_)));
    if let Some(functional) = Functional::sum(terms.collect()).filter(|_| is_whole) {
        let found = model.predict(Query::of_function(&Sites::of([functional])?))?;
        let own = Enclosure { low: found.lower[0], high: found.upper[0] }.widen(slack * (1.0 + 1e-9));
        mean = if is_confident { own } else { own.intersect(mean) };
    }
    let ValueRange(low, high) = settings.shape.range.unwrap_or(ValueRange::ALL);
    let above = Enclosure { low: above[0], high: above[1] }.widen(lattice.rounding).intersect(ALL);
    Ok([
        mean.widen(2.0 * lattice.rounding * size).intersect(Enclosure { low, high }),
        if is_confident { ALL } else { above },
    ])
}
