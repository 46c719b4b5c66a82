//! Stacked regression (Breiman, 1996): the convex weights with which a mean of several predictors has the least squared
//! error.
//!
//! The weights are averaged over a Bayesian bootstrap of the rows (Rubin, 1981), so that no few rows decide them.

use rand::RngExt;
use rand_distr::Exp1;

use super::simd::dot;
use super::{parallel, random};

/// Draws of the bootstrap. More steady the weights, and each costs a pass over the errors.
const DRAWS: usize = 24;
/// The most steps of the search for one draw. Each costs the square of the number of predictors.
const STEPS: usize = 200;

/// Weights that add up to 1, given each predictor's errors on the same rows, and a price on its weight in the units of their
/// mean square. Each one's own mean square counts for the share `spread` more, which draws the weights together.
pub fn weights(errors: &[Vec<f64>], prices: &[f64], spread: f64, seed: u64) -> Vec<f64> {
    let draws = parallel::map(0..DRAWS, |draw| {
        let mut rng = random::stream(seed, &format!("stack {draw}"));
        let rows = Vec::from_iter(errors[0].iter().map(|_| rng.sample::<f64, _>(Exp1) / errors[0].len() as f64));
        let products = errors.iter().enumerate().map(|(place, own)| {
            let weighted = Vec::from_iter(own.iter().zip(&rows).map(|(error, weight)| error * weight));
            let mut row = Vec::from_iter(errors.iter().map(|other| dot(&weighted, other)));
            row[place] *= 1.0 + spread;
            row
        });
        minimise_on_simplex(&Vec::from_iter(products), prices)
    });
    (0..errors.len()).map(|k| draws.iter().map(|weights| weights[k]).sum::<f64>() / DRAWS as f64).collect()
}

/// The least mean square of the errors of a weighted mean, with no bootstrap.
pub fn least_square(errors: &[Vec<f64>]) -> f64 {
    let row = |own: &Vec<f64>| Vec::from_iter(errors.iter().map(|other| dot(own, other) / own.len() as f64));
    let products = Vec::from_iter(errors.iter().map(row));
    let weights = minimise_on_simplex(&products, &vec![0.0; errors.len()]);
    products.iter().zip(&weights).map(|(row, weight)| weight * dot(row, &weights)).sum()
}

/// Minimises wᵀCw + pᵀw on the simplex by pairwise Frank–Wolfe steps, each of which moves weight between two
/// predictors.
fn minimise_on_simplex(products: &[Vec<f64>], prices: &[f64]) -> Vec<f64> {
    let mut weights = vec![(prices.len() as f64).recip(); prices.len()];
    for _ in 0..STEPS {
        let slopes = Vec::from_iter(products.iter().zip(prices).map(|(row, price)| 2.0 * dot(row, &weights) + price));
        let by_slope = |a: &usize, b: &usize| slopes[*a].total_cmp(&slopes[*b]);
        let (to, from) =
            ((0..prices.len()).min_by(by_slope), (0..prices.len()).filter(|&k| weights[k] > 0.0).max_by(by_slope));
        let Some((to, from)) = to.zip(from).filter(|&(to, from)| slopes[to] < slopes[from]) else { break };
        let curvature = 2.0 * (products[to][to] + products[from][from] - 2.0 * products[to][from]);
        let step = ((slopes[from] - slopes[to]) / curvature.max(0.0)).min(weights[from]);
        (weights[to], weights[from]) = (weights[to] + step, weights[from] - step);
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn independent_errors_are_weighted_by_their_precisions() {
        let diagonal = [vec![1.0, 0.0, 1.0], vec![0.0, 3.0, 0.0], vec![1.0, 0.0, 2.0]];
        let weights = minimise_on_simplex(&diagonal, &[0.0; 3]);
        assert!(weights.iter().zip([0.75, 0.25, 0.0]).all(|(a, b)| (a - b).abs() < 1e-6), "{weights:?}");
        assert_eq!(minimise_on_simplex(&diagonal, &[0.0, 2.5, 0.1]), [1.0, 0.0, 0.0]);
    }
}
