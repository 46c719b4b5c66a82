//! What dual weights prove of the least norm and of the least loss.

use super::Scale;
use super::averages::Around;
use super::hinges::{Hinges, MOST_TURNED};
use super::prover::neighbours;
use crate::Sites;
use crate::bounds::evidence::{Evidence, Law};
use crate::bounds::verify::{self, Miss};
use crate::class::penalty::Dual;
use crate::numeric::parallel;
use crate::numeric::rounding::{self, above};
use crate::numeric::simd::largest;
use crate::numeric::tree::Tree;

/// Rows that are each compared with an average of their neighbours; fewer past 50 inputs, where that is slow.
const COMPARED: usize = 48;

/// Whether the worst hinge can be found exactly on these sites.
pub fn is_exact(sites: &Sites) -> bool {
    sites.dimension() == 1 || (sites.dimension() == 2 && sites.len() <= MOST_TURNED)
}

/// The weights with their sum taken off and the largest made 1, and what they miss in the norm of this scale.
fn balanced(scale: &Scale, hinges: &Hinges, weights: &[f64]) -> (Vec<f64>, Miss) {
    let (mean, unit) = (weights.iter().sum::<f64>() / weights.len() as f64, largest(weights).max(1e-300));
    let weights = Vec::from_iter(weights.iter().map(|weight| (weight - mean) / unit));
    let miss = hinges.miss(&weights);
    (weights, Miss { norm: above(miss.norm * scale.length, 1), ..miss })
}

/// What some weights show of every function, in the norm of this scale.
pub fn dual(scale: &Scale, data: &Evidence, weights: &[f64]) -> Dual {
    let (weights, miss) = balanced(scale, &Hinges::new(scale.sites(&data.sites)), weights);
    let value = rounding::dot(&weights, &data.values).low - miss.repair * data.largest[0];
    Dual { value, per_misfit: data.dual_misfit(&weights), per_norm: miss.norm }
}

/// Proved lower bounds on the norm, in the table's units, of a function that fits each of two bounded noises.
///
/// Where the dual norm is exact, the solver's weights are the best. Elsewhere simpler ones prove more: the values
/// themselves, and a row that the solver found hard against an average of its neighbours.
pub fn lower_bounds(sets: [&Evidence; 2], weights: &[f64]) -> [f64; 2] {
    let (data, scale) = (sets[0], Scale::even(sets[0]));
    let hinges = Hinges::new(scale.sites(&data.sites));
    let values = Vec::from_iter(data.values.iter().map(|&value| scale.value(value)));
    let mut bounds = Vec::from_iter([weights, &values].map(|weights| {
        let (weights, miss) = balanced(&scale, &hinges, weights);
        sets.map(|set| verify::least_norm(set, &weights, miss))
    }));
    if !hinges.is_exact() && data.len() > 1 {
        let (mut rows, dimension) = (Vec::from_iter(0..data.len()), data.sites.dimension());
        rows.sort_by(|&a, &b| weights[b].abs().total_cmp(&weights[a].abs()));
        let tree = Tree::new(&data.sites, &vec![1.0; dimension], 32);
        bounds.extend(parallel::map(
            rows.into_iter().take((COMPARED * 2500 / dimension.pow(2)).clamp(2, COMPARED)),
            |row| {
                let mut near = tree.nearest(data.sites.get(row), neighbours(dimension) + 1);
                near.retain(|&other| other != row);
                let around = Around::new(data.select(&near), data.sites.get(row));
                let (price, rows) =
                    (if let Law::Together(length) = data.law { length } else { 0.0 }, [near, vec![row]].concat());
                let mut best = [0.0; 2];
                // Dinkelbach's iteration: the best weights at the ratio so far give a higher ratio.
                for _ in 0..3 {
                    let radius = f64::max(best[0], 0.05 * scale.norm_unit());
                    let average = around.weights(weights[row].signum(), radius, price);
                    let (miss, weights) = (around.miss(&average), [average, vec![-1.0]].concat());
                    best = [0, 1].map(|k| verify::least_norm(&sets[k].select(&rows), &weights, miss).max(best[k]));
                }
                best
            },
        ));
    }
    [0, 1].map(|k| bounds.iter().fold(0.0, |most, bound| bound[k].max(most)))
}

/// A lower bound on the norm of this scale, from the solver's weights alone.
pub fn floor(scale: &Scale, data: &Evidence, weights: &[f64]) -> f64 {
    let (weights, miss) = balanced(scale, &Hinges::new(scale.sites(&data.sites)), weights);
    verify::least_norm(data, &weights, miss)
}
