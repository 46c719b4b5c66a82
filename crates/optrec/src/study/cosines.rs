//! Widths of Sobolev classes from products of cosines, the eigenfunctions of the Laplacian on a box.

use std::f64::consts::{PI, SQRT_2};

use optrec_core::numeric::norms::norm;
use optrec_core::spatial::grid;
use optrec_core::spec::{Class, Sobolev};

/// The order, the exponent, and whether the norm is the full one.
fn keys(class: &Class) -> Option<(usize, f64, bool)> {
    match *class {
        Class::Lipschitz { exponent: 1.0 } => Some((1, f64::INFINITY, false)),
        Class::Sobolev(Sobolev { order, p, is_full }) => Some((order?, p?, is_full)),
        _ => None,
    }
}

/// The products of least frequency, from this many half-waves along each axis up: the square of each one's frequency,
/// and its half-waves.
pub fn lowest(sides: &[f64], fewest: usize, count: usize) -> Vec<(f64, Vec<usize>)> {
    sides.iter().fold(vec![(0.0, Vec::new())], |found, side| {
        // The k-th along this axis with the j-th of the others has k·j products at or below it.
        let with = |k: usize| {
            let waves = fewest + k - 1;
            let square = (PI * waves as f64 / side).powi(2);
            found.iter().take(count / k).map(move |(own, others)| (own + square, [&others[..], &[waves]].concat()))
        };
        let mut found = Vec::from_iter((1..=count).flat_map(with));
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        found.truncate(count);
        found
    })
}

/// A lower bound on the Gelfand width of the unit ball, or 0.
///
/// By Bernstein's inequality a derivative of a sum of cosines is no larger than its frequency times the sum, in any L_p.
/// Any m functionals vanish on a sum of N > m of them. Some such sum is at its largest on N − m points of a grid that
/// is twice as fine as they, and there both its mean square is exact and its size is within √2 along each axis.
pub fn lower(class: &Class, sides: &[f64], q: f64, size: usize) -> f64 {
    let Some((order, p, is_full)) = keys(class) else { return 0.0 };
    let (m, d, volume) = (size as f64, sides.len() as i32, sides.iter().product::<f64>());
    let bound = |shape: Vec<usize>| {
        let count = shape.iter().map(|&count| count as f64).product::<f64>();
        let frequency = norm(shape.iter().zip(sides).map(|(count, side)| PI * (count - 1) as f64 / side), p.min(2.0));
        let cost: f64 = (if is_full { 0 } else { order }..=order).map(|k| frequency.powi(k as i32)).sum();
        let flatness =
            if q >= p { 1.0 } else { (((count - m) / count).sqrt() / SQRT_2.powi(2 * d)).powf((2.0 / q).max(1.0)) };
        if count > m { flatness * volume.powf(q.recip() - p.recip()) / cost } else { 0.0 }
    };
    (0..64).map(|step| bound(grid::shape(sides, (m + 1.0) * 1.04_f64.powi(step)))).fold(0.0, f64::max)
}

/// The error in the unit ball of the first cosine coefficients, and their half-waves, for order 1 and q ≤ 2 ≤ p.
pub fn upper(class: &Class, sides: &[f64], q: f64, size: usize) -> Option<(f64, Vec<Vec<usize>>)> {
    let (_, p, _) = keys(class).filter(|&(order, p, _)| order == 1 && q <= 2.0 && 2.0 <= p)?;
    let mut found = lowest(sides, 0, size + 1);
    let error = sides.iter().product::<f64>().powf(q.recip() - p.recip()) / found.pop()?.0.sqrt();
    Some((error, found.into_iter().map(|(_, waves)| waves).collect()))
}
