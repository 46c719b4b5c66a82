//! Minimises λᵀCλ/2 − λ·d over λ ≥ 0, by the active sets of Lawson and Hanson. The factor of C on the active entries is
//! updated as they come and go, so a step costs the square of their number.

use crate::Matrix;

/// `matrix` holds all of C, which is positive definite. The search starts from `start`, and ends when no entry of
/// d − Cλ exceeds `tolerance`.
pub fn minimise(matrix: &Matrix, demands: &[f64], start: Vec<f64>, tolerance: f64) -> Vec<f64> {
    let (size, mut lambda, mut active) = (demands.len(), start, Active::default());
    // An entry that cannot join or stay, for rounding, is not tried twice.
    let mut barred = vec![false; size];
    for i in 0..size {
        if lambda[i] > 0.0 && !active.add(matrix, demands, i) {
            (lambda[i], barred[i]) = (0.0, true);
        }
    }
    for _ in 0..6 * size + 10 {
        let target = active.optimum();
        let steps = active.entries.iter().zip(&target).enumerate().filter(|(_, (_, to))| **to <= 0.0);
        let blocked = steps
            .map(|(place, (&i, to))| (lambda[i] / (lambda[i] - to).max(1e-300), place))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let share = blocked.map_or(1.0, |(share, _)| share);
        active.entries.iter().zip(&target).for_each(|(&i, to)| lambda[i] += share * (to - lambda[i]));
        if let Some((share, place)) = blocked {
            let i = active.remove(place);
            (lambda[i], barred[i]) = (0.0, share == 0.0);
            continue;
        }
        let mut lacking = demands.to_vec();
        active.entries.iter().for_each(|&i| subtract(&mut lacking, lambda[i], matrix.column(i)));
        let gain = |i: usize| lacking[i] / matrix[(i, i)].sqrt();
        let open = (0..size).filter(|&i| lambda[i] == 0.0 && !barred[i] && lacking[i] > tolerance);
        match open.max_by(|&a, &b| gain(a).total_cmp(&gain(b))) {
            Some(best) => barred[best] = !active.add(matrix, demands, best),
            None => break,
        }
    }
    lambda
}

fn subtract(vector: &mut [f64], share: f64, other: &[f64]) {
    vector.iter_mut().zip(other).for_each(|(entry, other)| *entry -= share * other);
}

/// Over the length of the first. Separate sums let the loop be vectorised.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>(), [0.0; 8]);
    a.iter().zip(b).for_each(|(a, b)| (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]));
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

/// The entries that are free to move, the rows of the Cholesky factor L of C on them, and L⁻¹d.
#[derive(Default)]
struct Active {
    entries: Vec<usize>,
    factor: Vec<Vec<f64>>,
    solved: Vec<f64>,
}

impl Active {
    /// False if rounding leaves the entry no pivot, and it stays out.
    fn add(&mut self, matrix: &Matrix, demands: &[f64], entry: usize) -> bool {
        let (column, mut line) = (matrix.column(entry), Vec::with_capacity(self.entries.len() + 1));
        for (&other, row) in self.entries.iter().zip(&self.factor) {
            line.push((column[other] - dot(&line, row)) / row[line.len()]);
        }
        let pivot = (column[entry] - dot(&line, &line)).sqrt();
        if pivot > 0.0 {
            self.solved.push((demands[entry] - dot(&line, &self.solved)) / pivot);
            line.push(pivot);
            self.factor.push(line);
            self.entries.push(entry);
        }
        pivot > 0.0
    }

    /// Takes out the entry in this place, and makes L triangular again by plane rotations.
    fn remove(&mut self, place: usize) -> usize {
        self.factor.remove(place);
        for k in place..self.factor.len() {
            let (a, b) = (self.factor[k][k], self.factor[k][k + 1]);
            let (cosine, sine) = (a / a.hypot(b), b / a.hypot(b));
            for line in self.factor[k..].iter_mut().chain([&mut self.solved]) {
                (line[k], line[k + 1]) = (cosine * line[k] + sine * line[k + 1], cosine * line[k + 1] - sine * line[k]);
            }
            self.factor[k].pop();
        }
        self.solved.pop();
        self.entries.remove(place)
    }

    /// The best values of the entries, whatever their signs.
    fn optimum(&self) -> Vec<f64> {
        let mut values = self.solved.clone();
        for (k, line) in self.factor.iter().enumerate().rev() {
            values[k] /= line[k];
            let share = values[k];
            subtract(&mut values[..k], share, line);
        }
        values
    }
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

    /// From a start with every entry active, many must leave. At the optimum none lacks anything, and only those at 0 have
    /// more than they need.
    #[test]
    fn it_meets_the_conditions_of_the_optimum() {
        let matrix = Matrix::from_fn(40, 40, |i, j| 0.8_f64.powi(i.abs_diff(j) as i32));
        let demands = Vec::from_iter((0..40).map(|i| f64::from(i * i).sin()));
        let lambda = minimise(&matrix, &demands, vec![1.0; 40], 1e-12);
        for (i, &own) in lambda.iter().enumerate() {
            let lacking = demands[i] - dot(&lambda, matrix.column(i));
            assert!(own >= 0.0 && lacking < 1e-11 && (own * lacking).abs() < 1e-11, "{i}: {own}, {lacking}");
        }
    }
}
