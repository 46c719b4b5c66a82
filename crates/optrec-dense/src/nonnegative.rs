//! Minimises λᵀCλ/2 − λ·d over λ ≥ 0, by the active sets of Lawson and Hanson.

use crate::{Cholesky, Matrix};

/// `matrix` holds all of C, which is positive definite. The search starts from `start`, and ends when no entry of
/// d − Cλ exceeds `tolerance`.
pub fn minimise(matrix: &Matrix, demands: &[f64], start: Vec<f64>, tolerance: f64) -> Vec<f64> {
    let (size, mut lambda) = (demands.len(), start);
    let (mut active, mut barred) = (Vec::from_iter((0..size).filter(|&i| lambda[i] > 0.0)), vec![false; size]);
    for _ in 0..6 * size + 10 {
        let mut target = Matrix::from_fn(active.len(), 1, |i, _| demands[active[i]]);
        let block = Matrix::from_fn(active.len(), active.len(), |i, j| matrix[(active[i], active[j])]);
        match Cholesky::new(block) {
            Some(factor) => factor.solve(&mut target),
            None => break,
        }
        let steps = active.iter().zip(target.column(0)).enumerate().filter(|(_, (_, to))| **to <= 0.0);
        let blocked = steps
            .map(|(place, (&i, to))| (lambda[i] / (lambda[i] - to).max(1e-300), place))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let share = blocked.map_or(1.0, |(share, _)| share);
        active.iter().zip(target.column(0)).for_each(|(&i, to)| lambda[i] += share * (to - lambda[i]));
        if let Some((share, place)) = blocked {
            // An entry that cannot stay, for rounding, is not tried twice.
            let i = active.remove(place);
            (lambda[i], barred[i]) = (0.0, share == 0.0);
            continue;
        }
        let mut lacking = demands.to_vec();
        for &i in &active {
            lacking.iter_mut().zip(matrix.column(i)).for_each(|(lack, entry)| *lack -= lambda[i] * entry);
        }
        let gain = |i: usize| lacking[i] / matrix[(i, i)].sqrt();
        let open = (0..size).filter(|&i| lambda[i] == 0.0 && !barred[i] && lacking[i] > tolerance);
        match open.max_by(|&a, &b| gain(a).total_cmp(&gain(b))) {
            Some(best) => active.push(best),
            None => break,
        }
    }
    lambda
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The dual of the nearest rising sequence to 3, 1, 2, 5, 4, which is 2, 2, 2, 4.5, 4.5.
    #[test]
    fn it_pools_adjacent_violators() {
        let matrix = Matrix::from_fn(4, 4, |i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]);
        let lambda = minimise(&matrix, &[2.0, -1.0, -3.0, 1.0], vec![0.0, 0.0, 1.0, 0.0], 1e-12);
        assert!(lambda.iter().zip([1.0, 0.0, 0.0, 0.5]).all(|(a, b)| (a - b).abs() < 1e-12), "{lambda:?}");
    }
}
