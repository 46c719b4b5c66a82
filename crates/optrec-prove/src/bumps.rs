//! Corrections that are sums of bumps, each at one site and 0 at the others. They grow as the sites draw together.

use optrec_core::data::{Domain, Sites};
use optrec_core::numeric::norms::{norm, norm_above};
use optrec_core::numeric::random;
use optrec_core::numeric::rounding::{self, UNIT};
use optrec_core::numeric::simd::dot;
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::{Besov, Class, Sobolev};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::evidence::{Evidence, Law};
use crate::witness::Correction;

/// Far more than the few powers behind a norm can lose to rounding.
const MARGIN: f64 = 1.001;
/// The random directions that are tried for ridge functions. Each costs a sort, and only the best counts.
const DIRECTIONS: usize = 8;

/// Bounds a function of the class that takes any values within the levels at some points. None if the class has no bumps.
pub fn correction(class: &Class, domain: &Domain, misses: &Evidence) -> Option<Correction> {
    let (Evidence { sites, levels: heights, .. }, size) = (misses, misses.largest_level);
    let (d, sides) = (sites.dimension() as f64, Vec::from_iter(domain.sides().iter().map(|[low, high]| high - low)));
    let of_balls = |order: usize, p: f64, is_full: bool| {
        // The bump (1 − r²/ρ²)² and its two derivatives are at most these sizes over powers of ρ.
        let (sizes, first) = ([1.0, 2.0, 8.0 * d.sqrt()], if is_full { 0 } else { order });
        let reaches = separations(sites, &vec![1.0; sides.len()], rounding::length(sides.iter().copied()));
        let each = heights.iter().zip(reaches).map(|(height, apart)| {
            height * apart.powf(d / p) * (first..=order).map(|k| sizes[k] / (apart / 2.0).powi(k as i32)).sum::<f64>()
        });
        Correction { norm: MARGIN * (1 + order - first) as f64 * norm_above(Vec::from_iter(each).into_iter(), p), size }
    };
    Some(match *class {
        _ if !sites.are_points() => return None,
        // Clipping between the cones of the data costs no norm, and keeps a range and an order too. Errors that are
        // bounded together have no such cones.
        Class::Lipschitz { .. } | Class::Slopes(_) if misses.law == Law::Each => Correction { norm: 0.0, size },
        Class::Lipschitz { .. } | Class::Slopes(_) => Correction::UNBOUNDED,
        Class::Near { .. } => Correction { norm: size, size },
        Class::NearSpan(_) => Correction { norm: rounding::length(heights.iter().copied()), size },
        Class::ThinPlate => of_balls(2, 2.0, false),
        Class::Sobolev(Sobolev { order: Some(order @ ..=2), p: Some(p), is_full }) => of_balls(order, p, is_full),
        // A site has a B-spline of at least 0.47 along each axis, at a level whose cells are a fifth to a tenth of its gap.
        Class::Besov(Besov { order: Some(order), p: Some(p), .. }) => {
            let gaps = separations(sites, &Vec::from_iter(sides.iter().map(|side| side.recip())), 1.0);
            let each =
                heights.iter().zip(gaps).map(|(height, gap)| height * (10.0 * d.sqrt() / gap).powf(order - d / p));
            let factor = MARGIN * 2.2_f64.powf(d);
            Correction { norm: factor * each.sum::<f64>(), size: factor * rounding::sum_of_sizes(heights) }
        }
        Class::Variation => Correction { norm: MARGIN * of_ridges(sites, heights), size },
        _ => return None,
    })
}

/// The distance from each of some different points to the nearest other, or `most` if that is less but positive.
fn separations(sites: &Sites, rates: &[f64], most: f64) -> Vec<f64> {
    let (tree, most) = (Tree::new(sites, rates, 16), if most > 0.0 { most } else { 1.0 });
    let separation = |(row, site): (usize, &[f64])| {
        let others = tree.nearest(site, 2).into_iter().filter(|&other| other != row);
        let offsets = |other: usize| sites.get(other).iter().zip(site).zip(rates).map(|((a, b), rate)| (a - b) * rate);
        others.map(|other| norm(offsets(other), 2.0)).fold(most, f64::min)
    };
    sites.iter().enumerate().map(separation).collect()
}

/// A unit vector that is uniform on the sphere.
pub fn random_direction(rng: &mut impl Rng, dimension: usize) -> Vec<f64> {
    let drawn = Vec::from_iter((0..dimension).map(|_| rng.sample::<f64, _>(StandardNormal)));
    let length = rounding::length(drawn.iter().copied());
    drawn.into_iter().map(|x| x / length).collect()
}

/// The variation norm of tents along one direction, each of three hinges, that reach halfway to the next site.
fn of_ridges(sites: &Sites, heights: &[f64]) -> f64 {
    let (mut rng, origin) = (random::stream(0, "tents"), sites.get(0));
    let offsets = Vec::from_iter(sites.iter().map(|site| Vec::from_iter(site.iter().zip(origin).map(|(x, y)| x - y))));
    let furthest = offsets.iter().map(|offset| rounding::length(offset.iter().copied())).fold(0.0, f64::max);
    let error = 2.0 * (origin.len() + 4) as f64 * UNIT * furthest;
    let along = |_| {
        let direction = random_direction(&mut rng, origin.len());
        let mut places = Vec::from_iter(offsets.iter().map(|offset| dot(&direction, offset)).zip(heights));
        places.sort_by(|a, b| a.0.total_cmp(&b.0));
        let across =
            |pair: &[(f64, &f64)]| 8.0 * (pair[0].1 + pair[1].1) / (pair[1].0 - pair[0].0 - 2.0 * error).max(0.0);
        places.windows(2).map(across).sum::<f64>()
    };
    (0..DIRECTIONS).map(along).fold(f64::INFINITY, f64::min)
}
