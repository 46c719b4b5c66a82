//! The lasso for the outer weights of given hinges, from their Gram matrix, with backward elimination.

use optrec_core::numeric::bounded::BoundedLeastSquares;
use optrec_core::numeric::gram;
use optrec_core::numeric::simd::add_scaled;
use optrec_dense::{Matrix, serially};

/// Minimises ½‖target − Σ cⱼ·columnⱼ‖² + price·Σ|cⱼ|, given the Gram matrix of the columns and then the target. The
/// first column is free of charge. Columns that save less than `least` are left out.
pub fn lasso(products: &Matrix, price: f64, least: f64) -> Option<Vec<f64>> {
    let (short, count) = (gram::compressed(products)?, products.height() - 1);
    let solve = |used: &[usize]| {
        let mut solver = BoundedLeastSquares::new(short.column(count).to_vec(), price);
        solver.offer(0, short.column(0).to_vec(), 0.0, [f64::NEG_INFINITY, f64::INFINITY]);
        for &j in &used[1..] {
            solver.offer(j, short.column(j).to_vec(), 1.0, [0.0, f64::INFINITY]);
            solver.offer(j, short.column(j).to_vec(), -1.0, [f64::NEG_INFINITY, 0.0]);
        }
        solver.solve(1e-7);
        let mut weights = vec![0.0; count];
        solver.variables().for_each(|variable| weights[variable.tag] += variable.value);
        weights
    };
    let weights = solve(&Vec::from_iter(0..count));
    let kept = if least > 0.0 { pruned(products, &weights, least) } else { None };
    Some(kept.map_or(weights, |kept| solve(&kept)))
}

/// The columns that are left once those that save little have gone, the least first; none if all stay.
///
/// While the others keep their signs, a column saves cⱼ²/(2·Hⱼⱼ), with H the inverse Gram matrix of those in use.
fn pruned(products: &Matrix, weights: &[f64], least: f64) -> Option<Vec<usize>> {
    let used = Vec::from_iter((0..weights.len()).filter(|&j| j == 0 || weights[j] != 0.0));
    let among = Matrix::from_fn(used.len(), used.len(), |i, j| products[(used[i.max(j)], used[i.min(j)])]);
    let factor = gram::factor(&among, used.len(), |i| 1e-13 * among[(i, i)])?;
    let lower = serially(|| factor.into_inverse());
    let mut inverse = Matrix::from_fn(used.len(), used.len(), |i, j| lower[(i.max(j), i.min(j))]);
    let (mut weights, mut kept) = (Vec::from_iter(used.iter().map(|&j| weights[j])), Vec::from_iter(0..used.len()));
    loop {
        let saving = |place: usize| weights[kept[place]].powi(2) / (2.0 * inverse[(kept[place], kept[place])]);
        let cheapest = (1..kept.len()).min_by(|&a, &b| saving(a).total_cmp(&saving(b)));
        let Some(place) = cheapest.filter(|&place| saving(place) < least) else {
            return (kept.len() < used.len()).then(|| kept.iter().map(|&j| used[j]).collect());
        };
        let gone = kept.remove(place);
        let (column, weight) = (inverse.column(gone).to_vec(), weights[gone]);
        add_scaled(&mut weights, -weight / column[gone], &column);
        kept.iter().for_each(|&j| add_scaled(inverse.column_mut(j), -column[j] / column[gone], &column));
    }
}
