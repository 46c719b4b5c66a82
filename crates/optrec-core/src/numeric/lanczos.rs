//! Lanczos quadrature: the spectrum of a symmetric matrix, from a few products with it (Golub and Meurant, 2010).

use optrec_dense::{Eigen, Matrix};

use super::norms::norm;
use super::simd::{add_scaled, dot};

/// Eigenvalues and weights of the Gauss rule for vᵀf(A)v/vᵀv, from this many steps of Lanczos's method.
pub fn spectral_rule(start: &[f64], steps: usize, times: impl Fn(&[f64]) -> Vec<f64>) -> Vec<(f64, f64)> {
    let (mut basis, mut projected) = (Vec::<Vec<f64>>::new(), Matrix::zeros(steps, steps));
    let mut next = start.to_vec();
    for step in 0..steps {
        let size = norm(next.iter().copied(), 2.0);
        if step > 0 && size <= 1e-12 * projected[(0, 0)].abs() {
            break;
        }
        basis.push(next.iter().map(|x| x / size).collect());
        next = times(&basis[step]);
        for (earlier, vector) in basis.iter().enumerate().rev() {
            projected[(step, earlier)] = dot(vector, &next);
            add_scaled(&mut next, -projected[(step, earlier)], vector);
        }
    }
    let eigen = Eigen::new(&Matrix::from_fn(basis.len(), basis.len(), |i, j| projected[(i, j)]));
    eigen
        .iter()
        .flat_map(|Eigen { values, vectors }| values.iter().zip(vectors.columns()))
        .map(|(&value, vector)| (value, vector[0].powi(2)))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn three_steps_give_five_moments() {
        let rule = super::spectral_rule(&[1.0; 10], 3, |v| v.iter().zip(0..).map(|(x, k)| x * f64::from(k)).collect());
        for power in 0..6 {
            let moment: f64 = rule.iter().map(|(value, weight)| weight * value.powi(power)).sum();
            assert!((10.0 * moment / (0..10).map(|k| f64::from(k).powi(power)).sum::<f64>() - 1.0).abs() < 1e-12);
        }
    }
}
