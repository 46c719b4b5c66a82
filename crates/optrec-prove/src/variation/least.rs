//! Lower bounds on the least norm and on the least loss, by weak duality.

use optrec_core::Monitor;
use optrec_core::data::Sites;
use optrec_core::numeric::simd::largest;
use optrec_core::numeric::{parallel, random, rounding};
use optrec_core::spatial::tree::Tree;

use super::hinges::{Hinges, MOST_IN_PLANE};
use super::interior_point::InteriorPoint;
use super::jensen::Neighbourhood;
use super::line::{Line, kink_weights};
use super::prover::neighbours;
use super::{Neurons, Scale, branch_and_bound};
use crate::evidence::{Evidence, Law};
use crate::field::DualWeights;
use crate::penalty::Dual;
use crate::verify::{self, Miss};

/// Rows that are each compared with an average of their neighbours. Each costs three small solves, so there are fewer
/// past 50 inputs, where those are slow.
const COMPARED: usize = 48;
/// The further noise that regularised weights are found under, as shares of the size of the data. The best is not known
/// beforehand, and each costs a solve on up to `MOST_REGULARISED` rows.
const FURTHER_NOISE: [f64; 4] = [0.003, 0.01, 0.03, 0.1];
const MOST_REGULARISED: usize = 500;

/// Whether the dual norm can be found exactly on these sites.
pub fn is_exact(sites: &Sites) -> bool {
    sites.dimension() == 1 || (sites.dimension() == 2 && sites.len() <= MOST_IN_PLANE)
}

/// The weights with their sum taken off and the largest made 1, and what they miss in the norm of this scale. Those
/// that are next to nothing are left out, which can leave few enough sites for an exact dual norm.
fn balanced(scale: &Scale, sites: &Sites, weights: &[f64], miss: fn(&Hinges, &[f64]) -> Miss) -> DualWeights {
    let (unit, mut all) = (largest(weights).max(1e-300), vec![0.0; weights.len()]);
    let rows = Vec::from_iter((0..weights.len()).filter(|&row| weights[row].abs() > 1e-12 * unit));
    if rows.is_empty() {
        return DualWeights { weights: all, miss: Miss::UNBOUNDED };
    }
    let mean = rows.iter().map(|&row| weights[row]).sum::<f64>() / rows.len() as f64;
    let kept = Vec::from_iter(rows.iter().map(|&row| (weights[row] - mean) / unit));
    rows.iter().zip(&kept).for_each(|(&row, &weight)| all[row] = weight);
    let miss = miss(&Hinges::new(scale.chart.map(&sites.select(rows))), &kept);
    DualWeights { weights: all, miss: scale.miss(miss) }
}

/// Dual weights for some of the rows under more noise than they have. They are fewer and smaller than the best ones,
/// which makes their dual norm far easier to bound.
fn regularised(scale: &Scale, data: &Evidence, share: f64) -> Vec<f64> {
    let mut rows = random::shuffled(data.len(), 0, "blunted");
    rows.truncate(MOST_REGULARISED);
    let (mut part, mut weights) = (data.select(&rows), vec![0.0; data.len()]);
    part.levels = part.levels.iter().map(|level| level + share * scale.unit).collect();
    if let Ok(Some(found)) = InteriorPoint::new(scale, &part, Monitor::default()).least(&Neurons::default()) {
        let least = 1e-4 * largest(&found.weights);
        rows.into_iter().zip(found.weights).filter(|row| row.1.abs() > least).for_each(|(row, y)| weights[row] = y);
    }
    weights
}

/// What some weights show of every function, in the norm of this scale.
pub fn dual(scale: &Scale, data: &Evidence, weights: &[f64]) -> Dual {
    let DualWeights { weights, miss } = balanced(scale, &data.sites, weights, Hinges::miss);
    let value = rounding::dot(&weights, &data.values).low - miss.repair * data.largest_value;
    Dual { value, per_misfit: data.dual_misfit(&weights), per_norm: miss.norm }
}

/// Proved lower bounds on the norm, in the table's units, of a function that fits each of two bounded noises. `found`
/// is the norm of a fit to the first, which no bound can pass.
///
/// Where the dual norm is exact, the solver's weights are the best. Elsewhere simpler ones can prove more: the
/// values themselves, those for more noise, and a row that the solver found hard against an average of its neighbours.
pub fn lower_bounds(sets: [&Evidence; 2], weights: &[f64], found: f64) -> [f64; 2] {
    let (data, scale) = (sets[0], Scale::isotropic(sets[0]));
    if let Some(line) = Line::new(data) {
        return [line.least_norm(); 2];
    }
    let proved = |weights: &[f64]| {
        let DualWeights { weights, miss } = balanced(&scale, &data.sites, weights, Hinges::closer_miss);
        sets.map(|set| verify::least_norm(set, &weights, miss))
    };
    let values = Vec::from_iter(data.values.iter().map(|&value| scale.value(value)));
    let simple = if data.sites.dimension() == 1 && data.law == Law::Each { kink_weights(data) } else { values };
    let mut bounds = parallel::map([weights, &simple], proved);
    let is_loose = bounds.iter().all(|bound| bound[0] < 0.98 * found);
    if is_loose && data.law == Law::Each && (2..=branch_and_bound::MOST_INPUTS).contains(&data.sites.dimension()) {
        bounds.extend(parallel::map(FURTHER_NOISE, |share| proved(&regularised(&scale, data, share))));
    }
    if !is_exact(&data.sites) && data.len() > 1 {
        let (mut rows, dimension) = (Vec::from_iter(0..data.len()), data.sites.dimension());
        rows.sort_by(|&a, &b| weights[b].abs().total_cmp(&weights[a].abs()));
        let tree = Tree::new(&data.sites, &vec![1.0; dimension], 32);
        rows.truncate((COMPARED * 2500 / dimension.pow(2)).clamp(2, COMPARED));
        bounds.extend(parallel::map(rows, |row| against_neighbours(sets, &scale, &tree, row, weights[row].signum())));
    }
    [0, 1].map(|k| bounds.iter().fold(0.0, |most, bound| bound[k].max(most)))
}

/// What the difference between one row and an average of its neighbours proves. `side` is the sign expected of it.
fn against_neighbours(sets: [&Evidence; 2], scale: &Scale, tree: &Tree, row: usize, side: f64) -> [f64; 2] {
    let (data, site) = (sets[0], sets[0].sites.get(row));
    let mut near = tree.nearest(site, neighbours(site.len()) + 1);
    near.retain(|&other| other != row);
    let nearby = Neighbourhood::new(data.select(&near), site);
    let price = if let Law::Together(length) = data.law { length } else { 0.0 };
    let (rows, mut best) = ([near, vec![row]].concat(), [0.0; 2]);
    // Dinkelbach's iteration: the best weights at the ratio so far give a higher ratio.
    for _ in 0..3 {
        let radius = f64::max(best[0], 0.05 * scale.norm_unit());
        let average = nearby.weights(side, radius, price);
        let (miss, weights) = (nearby.miss(&average), [average, vec![-1.0]].concat());
        best = [0, 1].map(|k| verify::least_norm(&sets[k].select(&rows), &weights, miss).max(best[k]));
    }
    best
}

/// A lower bound on the norm of this scale, from the solver's weights alone.
pub fn floor(scale: &Scale, data: &Evidence, weights: &[f64]) -> f64 {
    let DualWeights { weights, miss } = balanced(scale, &data.sites, weights, Hinges::miss);
    verify::least_norm(data, &weights, miss)
}
