//! A damped, projected Newton method, for a costly function of a few bounded parameters with a gradient and an
//! approximate Hessian.

use optrec_dense::{Cholesky, Matrix};

use super::simd::{dot, largest};
use crate::Result;

/// Steps after which the search keeps its best point. This only limits the time of one that does not converge.
const MOST_STEPS: usize = 60;
/// The first trust radius, in the largest parameter. They are logarithms, so this is a factor of about 4.5. A longer
/// step crosses a plateau sooner, and is more often refused.
const FIRST_RADIUS: f64 = 1.5;

/// The quadratic model of the function at a point.
pub struct Quadratic {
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

pub struct Minimum {
    pub point: Vec<f64>,
    /// The value that the model predicts there: the last step is not evaluated.
    pub value: f64,
}

/// `function(point, ceiling)` may return `None` where its value is undefined or above the ceiling, and so save the work
/// of the derivatives.
pub fn minimise(
    mut function: impl FnMut(&[f64], f64) -> Result<Option<Quadratic>>,
    start: &[f64],
    limits: &[[f64; 2]],
    goal: Goal,
) -> Result<Minimum> {
    let clamp =
        |point: &mut dyn Iterator<Item = f64>| Vec::from_iter(point.zip(limits).map(|(x, l)| x.clamp(l[0], l[1])));
    let mut point = clamp(&mut start.iter().copied());
    let Some(mut local) = function(&point, f64::INFINITY)? else { return Ok(Minimum { point, value: f64::INFINITY }) };
    let mut radius = FIRST_RADIUS;
    for _ in 0..MOST_STEPS {
        let proposed = propose(&local, &point, limits, radius);
        let next = clamp(&mut point.iter().zip(&proposed).map(|(x, step)| x + step));
        let step = Vec::from_iter(next.iter().zip(&point).map(|(next, x)| next - x));
        let image = times(&local.curvature, &step);
        let (promised, length) = (-dot(&step, &local.gradient) - dot(&step, &image) / 2.0, largest(&step));
        if promised.is_nan() || (promised <= 0.0 && length < 1e-3) {
            break;
        }
        if promised > 0.0 && promised < goal.tolerance {
            return Ok(Minimum { point: next, value: local.value - promised });
        }
        if promised > 0.0 && length < 0.9 * radius && local.value - 4.0 * promised > goal.rival {
            break;
        }
        let Some(mut found) = function(&next, local.value)?.filter(|found| found.value < local.value) else {
            radius = length / 3.0;
            continue;
        };
        if local.value - found.value > 0.6 * promised {
            radius = radius.max(2.0 * length).min(2.0 * FIRST_RADIUS);
        }
        update_bfgs(&mut found, &local, &step);
        (point, local) = (next, found);
    }
    Ok(Minimum { point, value: local.value })
}

fn times(matrix: &Matrix, vector: &[f64]) -> Vec<f64> {
    matrix.columns().map(|column| dot(column, vector)).collect()
}

/// The Newton step among the parameters that no limit holds, damped until none moves further than `radius`.
fn propose(local: &Quadratic, point: &[f64], limits: &[[f64; 2]], radius: f64) -> Vec<f64> {
    let held = |i: usize| if local.gradient[i] > 0.0 { point[i] <= limits[i][0] } else { point[i] >= limits[i][1] };
    let free = Vec::from_iter((0..point.len()).filter(|&i| !held(i)));
    let mut full = vec![0.0; point.len()];
    let mut damping = 1e-6;
    while damping < 1e30 && !free.is_empty() {
        let entry = |i: usize, j: usize| local.curvature[(free[i], free[j])] + if i == j { damping } else { 0.0 };
        if let Some(factor) = Cholesky::new(Matrix::from_fn(free.len(), free.len(), entry)) {
            let mut step = Matrix::from_fn(free.len(), 1, |i, _| -local.gradient[free[i]]);
            factor.solve(&mut step);
            if largest(step.column(0)) <= radius {
                free.iter().zip(step.column(0)).for_each(|(&i, &step)| full[i] = step);
                break;
            }
        }
        damping = (1.5 * damping).max(1e-2);
    }
    full
}

/// Makes the guessed curvature agree with the change of gradient over the last step (one BFGS update).
fn update_bfgs(found: &mut Quadratic, before: &Quadratic, step: &[f64]) {
    let change = Vec::from_iter(found.gradient.iter().zip(&before.gradient).map(|(after, before)| after - before));
    let image = times(&found.curvature, step);
    let (seen, guessed) = (dot(step, &change), dot(step, &image));
    if largest(step) < 1.0 && seen > 0.05 * guessed && guessed > 0.0 {
        for (j, column) in found.curvature.columns_mut().enumerate() {
            for (i, entry) in column.iter_mut().enumerate() {
                *entry += change[i] * change[j] / seen - image[i] * image[j] / guessed;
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
            let curvature = Matrix::from_fn(2, 2, |i, j| if i == j { 8.0 } else { -5.0 });
            Ok(Some(Quadratic { value, gradient, curvature }))
        };
        let goal = Goal { tolerance: 1e-10, rival: f64::INFINITY };
        let Minimum { point, value } = minimise(function, &[-4.0, 6.0], &[[-9.0, 2.0], [-9.0, 9.0]], goal).unwrap();
        assert!(point[0] == 2.0 && (point[1] - 2.0).abs() < 1e-4 && (value - 1.0).abs() < 1e-8, "{point:?}");
    }
}
