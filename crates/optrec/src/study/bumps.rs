//! Lower bounds on widths from N bumps that do not overlap.
//!
//! Their sums have norms that are ℓ_p and ℓ_q norms of their heights. Any m sites miss N − m of the bumps. Any m
//! functionals vanish on a sum as large as those if p ≥ q (Pietsch and Stesin). In any case they vanish on some
//! sum of m + 1, and on the projection of some one bump, which keeps a share 1 − m/N of its height.

use std::f64::consts::PI;

use optrec_core::numeric::norms::norm;
use optrec_core::spatial::grid;
use optrec_core::spec::{Besov, Class, Sobolev};

use super::LowerBounds;

/// A family of equal bumps of height 1.
struct Bumps {
    count: f64,
    /// A lower bound on the L_q norm of one.
    size: f64,
    /// A sum has a norm in the class of at most `cost` times the ℓ_p norm of its heights.
    cost: f64,
    p: f64,
}

/// Those of the unit ball, from the best of many numbers of bumps. They are 0 where none is known.
pub fn lower(class: &Class, sides: &[f64], q: f64, size: usize) -> LowerBounds {
    if let Class::Slopes(slopes) = class {
        // In units that make every slope 1, it holds the Lipschitz ball.
        let stretched = Vec::from_iter(sides.iter().zip(slopes.iter()).map(|(side, slope)| side * slope));
        let LowerBounds { gelfand, sampling } = lower(&Class::Lipschitz { exponent: 1.0 }, &stretched, q, size);
        let unit = slopes.iter().product::<f64>().powf(-q.recip());
        return LowerBounds { gelfand: unit * gelfand, sampling: unit * sampling };
    }
    let m = size as f64;
    let counts = (0..64).map(|step| ((m + 1.0) * 1.07_f64.powi(step)).floor());
    let of_family = |Bumps { count, size, cost, p }: Bumps| match q.recip() - p.recip() {
        excess if excess >= 0.0 => LowerBounds::both(size / cost * (count - m).powf(excess)),
        excess => {
            let others = (m / (count - m)).sqrt() * count.powf(p.recip() - 0.5).max(1.0);
            let share = norm([1.0, others].into_iter(), p).recip().max((m + 1.0).powf(excess));
            LowerBounds { gelfand: size / cost * share, sampling: size / cost }
        }
    };
    let families = counts.clone().filter_map(|count| bumps(class, sides, q, count)).filter(|bumps| bumps.count > m);
    let levels = counts.clone().filter_map(|count| level(class, sides, q, count)).filter(|splines| splines.count > m);
    let levels = levels.map(|splines| LowerBounds::both(of_family(splines).gelfand));
    let bounds =
        families.map(of_family).chain(levels).chain(counts.filter_map(|count| holder(class, sides, q, m, count)));
    bounds.fold(LowerBounds::both(0.0), LowerBounds::or)
}

/// The volume of the unit ball in d dimensions.
fn unit_ball(d: f64) -> f64 {
    (d / 2.0 * PI.ln() - libm::lgamma(d / 2.0 + 1.0)).exp()
}

/// The L_q norm of a cone of height 1 on a ball of this volume.
fn cone(volume: f64, d: f64, q: f64) -> f64 {
    let share = libm::lgamma(d + 1.0) + libm::lgamma(q + 1.0) - libm::lgamma(d + q + 1.0);
    if q == f64::INFINITY { 1.0 } else { ((volume.ln() + share) / q).exp() }
}

/// About so many bumps.
fn bumps(class: &Class, sides: &[f64], q: f64, count: f64) -> Option<Bumps> {
    let (shape, d, whole) = (grid::shape(sides, count), sides.len() as f64, sides.iter().product::<f64>());
    let r = sides.iter().zip(&shape).fold(f64::INFINITY, |least, (side, &cells)| least.min(side / cells as f64 / 2.0));
    let volume = unit_ball(d) * r.powf(d);
    let on_balls =
        |cost: f64, p: f64| Bumps { count: shape.iter().product::<usize>() as f64, size: cone(volume, d, q), cost, p };
    Some(match *class {
        // The distance to the edge of a cell, to the power α. Two of opposite signs differ by a little more than one does.
        Class::Lipschitz { exponent } => {
            let bumps = on_balls(2.0 * (2.0 * r).powf(-exponent), f64::INFINITY);
            Bumps { size: cone(whole / bumps.count, d, exponent * q).powf(exponent), ..bumps }
        }
        Class::Sobolev(Sobolev { order: Some(1), p: Some(p), is_full }) => {
            on_balls(volume.powf(p.recip()) * (r.recip() + f64::from(is_full)), p)
        }
        // Parabolas with |f″| = 4/r², whose L_q norm is no less than the cone's.
        Class::Sobolev(Sobolev { order: Some(2), p: Some(p), is_full }) if d == 1.0 => {
            on_balls(volume.powf(p.recip()) * (4.0 / (r * r) + f64::from(is_full) * (2.0 / r + 1.0)), p)
        }
        // Every fourth B-spline of one level. Along each axis it lies above a hat of height 2/3 on two cells.
        Class::Besov(Besov { order: Some(order), p: Some(p), .. }) => {
            let cells = (4.0 * count.powf(d.recip())).log2().round().exp2();
            let size = (2.0_f64 / 3.0).powf(d) * cone(2.0 / cells, 1.0, q).powf(d) * whole.powf(q.recip());
            Bumps { count: (cells / 4.0).powf(d), size, cost: cells.powf(order - d / p), p }
        }
        // Any function of height 1 is that near to the polynomial 0, so each bump fills its part of the box.
        Class::Near { .. } => Bumps { count, size: (whole / count).powf(q.recip()), cost: 1.0, p: f64::INFINITY },
        // Ridges across the longest side, each of three hinges.
        Class::Variation => {
            let r = sides.iter().fold(0.0, |most, side| side.max(most)) / count / 2.0;
            Bumps { count, size: cone(whole / count, 1.0, q), cost: 4.0 / r, p: 1.0 }
        }
        _ => return None,
    })
}

/// The inner B-splines of one level. They overlap, so they bound the Gelfand width alone. Their sums are no smaller than the
/// coefficients times the least value of a symbol: that of their values at the knots, or of their Gram matrix.
fn level(class: &Class, sides: &[f64], q: f64, count: f64) -> Option<Bumps> {
    let Class::Besov(Besov { order: Some(order), p: Some(p), .. }) = *class else { return None };
    let (d, whole) = (sides.len() as f64, sides.iter().product::<f64>());
    let stability =
        [(f64::INFINITY, 1.0 / 3.0), (2.0, (17.0_f64 / 315.0).sqrt())].into_iter().find(|own| own.0 == q)?.1;
    let cells = (count.powf(d.recip()) + 3.0).log2().ceil().exp2();
    let size = stability.powf(d) * (whole / cells.powf(d)).powf(q.recip());
    Some(Bumps { count: (cells - 3.0).powf(d), size, cost: cells.powf(order - d / p), p })
}

/// Sharper bounds for a Hölder class. Its values may be ±δ^α/2 at any points that lie δ apart. And the distance to the
/// sites, to the power α, is of the class, while m balls of radius t hold no more than their volume.
fn holder(class: &Class, sides: &[f64], q: f64, m: f64, count: f64) -> Option<LowerBounds> {
    let alpha = match *class {
        Class::Lipschitz { exponent } => exponent,
        Class::Sobolev(Sobolev::LIPSCHITZ) => 1.0,
        _ => return None,
    };
    let (shape, d, whole) = (grid::shape(sides, count), sides.len() as f64, sides.iter().product::<f64>());
    let apart =
        sides.iter().zip(&shape).fold(f64::INFINITY, |least, (side, &points)| least.min(side / (points - 1) as f64));
    let gelfand =
        if q == f64::INFINITY && shape.iter().product::<usize>() as f64 > m { apart.powf(alpha) / 2.0 } else { 0.0 };
    let reach = (whole / (m * unit_ball(d))).powf(d.recip());
    Some(LowerBounds { gelfand, sampling: reach.powf(alpha) * (whole * d / (d + alpha * q)).powf(q.recip()) })
}
