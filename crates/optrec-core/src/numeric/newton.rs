//! Minimises a costly function of a few bounded parameters, given its gradient and a guess at its curvature.

use optrec_dense::{Cholesky, Matrix};

use super::simd::{dot, largest};
use crate::Result;

/// Steps after which the search gives up and keeps its best point.
const MOST_STEPS: usize = 60;
/// The longest first step in any parameter. The parameters are logarithms, so this is a factor of about 4.5.
const FIRST_REACH: f64 = 1.5;

/// The function near a point.
pub struct Local {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// Symmetric, with no negative eigenvalue.
    pub curvature: Matrix,
}

/// When to stop.
#[derive(Clone, Copy)]
pub struct Goal {
    /// Stop once a step promises less than this.
    pub tolerance: f64,
    /// Stop once the value is unlikely ever to fall below this.
    pub rival: f64,
}

/// Returns the point reached and the value expected there. `function(point, ceiling)` may return `None` where its
/// value is undefined or above the ceiling, and so save the work of the derivatives.
pub fn minimise(
    mut function: impl FnMut(&[f64], f64) -> Result<Option<Local>>,
    start: &[f64],
    limits: &[[f64; 2]],
    goal: Goal,
) -> Result<(Vec<f64>, f64)> {
    let clamp =
        |point: &mut dyn Iterator<Item = f64>| Vec::from_iter(point.zip(limits).map(|(x, l)| x.clamp(l[0], l[1])));
    let mut point = clamp(&mut start.iter().copied());
    let Some(mut local) = function(&point, f64::INFINITY)? else { return Ok((point, f64::INFINITY)) };
    let mut reach = FIRST_REACH;
    for _ in 0..MOST_STEPS {
        let proposed = propose(&local, &point, limits, reach);
        let next = clamp(&mut point.iter().zip(&proposed).map(|(x, step)| x + step));
        let step = Vec::from_iter(next.iter().zip(&point).map(|(next, x)| next - x));
        let bend = times(&local.curvature, &step);
        let (promised, length) = (-dot(&step, &local.gradient) - dot(&step, &bend) / 2.0, largest(&step));
        if promised.is_nan() || (promised <= 0.0 && length < 1e-3) {
            break;
        }
        if promised > 0.0 && promised < goal.tolerance {
            return Ok((next, local.value - promised));
        }
        if promised > 0.0 && length < 0.9 * reach && local.value - 4.0 * promised > goal.rival {
            break;
        }
        let Some(mut found) = function(&next, local.value)?.filter(|found| found.value < local.value) else {
            reach = length / 3.0;
            continue;
        };
        if local.value - found.value > 0.6 * promised {
            reach = reach.max(2.0 * length).min(2.0 * FIRST_REACH);
        }
        correct(&mut found, &local, &step);
        (point, local) = (next, found);
    }
    Ok((point, local.value))
}

fn times(matrix: &Matrix, vector: &[f64]) -> Vec<f64> {
    matrix.columns().map(|column| dot(column, vector)).collect()
}

/// The Newton step among the parameters that no limit holds, damped until none moves further than `reach`.
fn propose(local: &Local, point: &[f64], limits: &[[f64; 2]], reach: f64) -> Vec<f64> {
    let held = |i: usize| if local.gradient[i] > 0.0 { point[i] <= limits[i][0] } else { point[i] >= limits[i][1] };
    let free = Vec::from_iter((0..point.len()).filter(|&i| !held(i)));
    let mut full = vec![0.0; point.len()];
    let mut damping = 1e-6;
    while damping < 1e30 && !free.is_empty() {
        let entry = |i: usize, j: usize| local.curvature[(free[i], free[j])] + if i == j { damping } else { 0.0 };
        if let Some(factor) = Cholesky::new(Matrix::from_fn(free.len(), free.len(), entry)) {
            let mut step = Matrix::from_fn(free.len(), 1, |i, _| -local.gradient[free[i]]);
            factor.solve(&mut step);
            if largest(step.column(0)) <= reach {
                free.iter().zip(step.column(0)).for_each(|(&i, &step)| full[i] = step);
                break;
            }
        }
        damping = (1.5 * damping).max(1e-2);
    }
    full
}

/// Makes the guessed curvature agree with the change of gradient over the last step (one BFGS update).
fn correct(found: &mut Local, before: &Local, step: &[f64]) {
    let change = Vec::from_iter(found.gradient.iter().zip(&before.gradient).map(|(after, before)| after - before));
    let bend = times(&found.curvature, step);
    let (seen, guessed) = (dot(step, &change), dot(step, &bend));
    if largest(step) < 1.0 && seen > 0.05 * guessed && guessed > 0.0 {
        for (j, column) in found.curvature.columns_mut().enumerate() {
            for (i, entry) in column.iter_mut().enumerate() {
                *entry += change[i] * change[j] / seen - bend[i] * bend[j] / guessed;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reaches_a_minimum_on_a_limit_with_a_poor_curvature() {
        let function = |x: &[f64], _| {
            let value = (x[0] - 3.0).powi(2) + 5.0 * (x[1] - x[0]).powi(2);
            let gradient = vec![2.0 * (x[0] - 3.0) - 10.0 * (x[1] - x[0]), 10.0 * (x[1] - x[0])];
            Ok(Some(Local {
                value,
                gradient,
                curvature: Matrix::from_fn(2, 2, |i, j| if i == j { 8.0 } else { -5.0 }),
            }))
        };
        let goal = Goal { tolerance: 1e-10, rival: f64::INFINITY };
        let (point, value) = minimise(function, &[-4.0, 6.0], &[[-9.0, 2.0], [-9.0, 9.0]], goal).unwrap();
        assert!(point[0] == 2.0 && (point[1] - 2.0).abs() < 1e-4 && (value - 1.0).abs() < 1e-8, "{point:?}");
    }
}
