//! Stochastic gradient boosting of the squared error (Friedman, 2002).

use optrec_core::data::Sites;
use optrec_core::numeric::{parallel, random};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use crate::tree::{Entry, Grower, Node, Stretch, Sums};
use crate::{Binned, Forest, Rows};
use optrec_core::numeric::simd::{LANES, add_lanes, vectorised};

/// The learning rate. A lower one gains about a hundredth, for as many more trees.
const RATE: f32 = 0.1;
/// The share of the rows that each tree is grown on.
const SHARE: f64 = 0.75;
/// About how many cuts of a tree are moved to their best place. So a shallow tree finds steps, and a deep one stays random,
/// which makes the sum of many smooth.
const EXACT_CUTS: f64 = 10.0;
/// Below so many levels, which let a tree find inputs that matter only together, a split must explain this many times the
/// variance of a residual. That keeps a deep tree small where little is left to learn.
const FREE_LEVELS: usize = 4;
const PRICE: f64 = 1.5;
/// The depth, the rate and the rounds of a quick fit.
const QUICK: (usize, f32, usize) = (4, 0.25, 40);

pub struct Booster<'a> {
    rows: &'a Rows,
    binned: &'a Binned,
    depth: usize,
    rate: f32,
    weights: Vec<f32>,
    residuals: Vec<f32>,
    nodes: Vec<Node>,
    /// How many nodes there were after each round.
    ends: Vec<usize>,
    gains: Vec<f64>,
    rng: ChaCha8Rng,
}

impl<'a> Booster<'a> {
    /// It learns from the rows `train`, and keeps the residuals of all.
    pub fn new(rows: &'a Rows, binned: &'a Binned, train: &[usize], depth: usize, seed: u64) -> Self {
        let (weights, residuals, rng) = (rows.weights_of(train), rows.targets.clone(), random::stream(seed, "trees"));
        Self {
            rows,
            binned,
            depth,
            rate: RATE,
            weights,
            residuals,
            nodes: Vec::new(),
            ends: vec![0],
            gains: vec![0.0; binned.columns.len()],
            rng,
        }
    }

    pub fn add_trees(&mut self, rounds: usize) {
        let count = self.weights.len();
        let ([mut entries, mut room], [mut others, mut spare]) =
            ([(); 2].map(|()| vec![Entry::default(); count]), [(); 2].map(|()| vec![0; count]));

        let mut drawn = vec![0.0; count];
        let exactness = (EXACT_CUTS / (self.depth as f64).exp2()).min(1.0);
        for _ in 0..rounds {
            let (key, mut taken) = (self.rng.random::<u32>(), 0);
            vectorised!(for (row, (own, weight)) in drawn.iter_mut().zip(&self.weights).enumerate() {
                *own = if mixed(row as u32 ^ key) < (SHARE * f64::from(u32::MAX)) as u32 { *weight } else { 0.0 };
            });
            for (row, (&weight, &residual)) in drawn.iter().zip(&self.residuals).enumerate() {
                entries[taken] = Entry { row: row as u32, sums: Sums { residual: weight * residual, weight } };
                others[row - taken] = row as u32;
                taken += usize::from(weight > 0.0);
            }
            let total = moments(&drawn, &self.residuals);
            let Self { binned, rate, rng, nodes, residuals, gains, depth, .. } = self;
            let price = ((PRICE * total[2] / total[1]) as f32, depth.saturating_sub(FREE_LEVELS));
            Grower { binned, exactness, price, rate: *rate, rng, nodes, residuals, gains }.grow(
                Stretch(&mut entries[..taken], &mut room[..taken]),
                Stretch(&mut others[..count - taken], &mut spare[..count - taken]),
                Sums { residual: total[0] as f32, weight: total[1] as f32 },
                *depth,
            );
            self.ends.push(self.nodes.len());
        }
    }

    /// The errors at some rows, in the target's units.
    pub fn errors(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.rows.unit * f64::from(self.residuals[row])).collect()
    }

    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    /// Adds a share of what it was after so many rounds.
    pub fn write(&self, rounds: usize, share: f64, forest: &mut Forest) {
        forest.leaf(share * self.rows.centre);
        for node in &self.nodes[..self.ends[rounds]] {
            match *node {
                Node::Leaf(value) => forest.leaf(share * self.rows.unit * f64::from(value)),
                Node::Split { axis, cut } => {
                    forest.split(axis.into(), self.binned.columns[usize::from(axis)].cuts[usize::from(cut)]);
                }
            }
        }
    }
}

/// MurmurHash3's finaliser. It draws the rows of a tree, since the random stream would cost more than the tree.
#[inline(always)]
fn mixed(bits: u32) -> u32 {
    let bits = (bits ^ (bits >> 16)).wrapping_mul(0x85EB_CA6B);
    let bits = (bits ^ (bits >> 13)).wrapping_mul(0xC2B2_AE35);
    bits ^ (bits >> 16)
}

/// The sums of the weighted residuals, of the weights, and of the weighted squares.
fn moments(weights: &[f32], residuals: &[f32]) -> [f64; 3] {
    vectorised!({
        let mut sums = [[0.0; LANES]; 3];
        for (weights, residuals) in weights.chunks(LANES).zip(residuals.chunks(LANES)) {
            for (lane, (&weight, &residual)) in weights.iter().zip(residuals).enumerate() {
                sums[0][lane] += f64::from(weight * residual);
                sums[1][lane] += f64::from(weight);
                sums[2][lane] += f64::from(weight * residual * residual);
            }
        }
        sums.map(add_lanes)
    })
}

/// What a few quick trees explain along each axis.
pub fn gains(sites: &Sites, values: &[f64], seed: u64) -> Vec<f64> {
    let (rows, binned, (depth, rate, rounds)) = (Rows::new(sites, values, |_| 1.0), Binned::new(sites), QUICK);
    let mut booster = Booster { rate, ..Booster::new(&rows, &binned, &Vec::from_iter(0..values.len()), depth, seed) };
    booster.add_trees(rounds);
    booster.gains
}

/// The error at each row of a few quick trees that were grown on the other half.
pub fn cross_fitted(sites: &Sites, values: &[f64], weights: Option<&[f64]>, seed: u64) -> Vec<f64> {
    let (rows, binned, order) = (
        Rows::new(sites, values, |row| weights.map_or(1.0, |all| all[row].recip())),
        Binned::new(sites),
        random::shuffled(values.len(), seed, "halves"),
    );
    let ((depth, rate, rounds), (first, second)) = (QUICK, order.split_at(order.len() / 2));
    let halves = parallel::map([(second, first), (first, second)], |(train, test)| {
        let mut booster = Booster { rate, ..Booster::new(&rows, &binned, train, depth, seed) };
        booster.add_trees(rounds);
        booster.errors(test)
    });
    let mut errors = vec![0.0; values.len()];
    order.iter().zip(halves.concat()).for_each(|(&row, error)| errors[row] = error);
    errors
}

#[cfg(test)]
mod tests {
    use optrec_core::spatial::grid;

    use super::*;

    #[test]
    fn the_function_has_the_residuals_and_places_a_step_between_two_rows() {
        let sites = grid::uniform(&"0:1,0:1,0:1".parse().unwrap(), 3000, 0, "sites");
        let values = Vec::from_iter(sites.iter().map(|x| 5.0 + 3.0 * f64::from(x[1] > 0.37)));
        let (rows, binned, all) = (Rows::new(&sites, &values, |_| 1.0), Binned::new(&sites), Vec::from_iter(0..3000));
        let (mut booster, mut forest) = (Booster::new(&rows, &binned, &all, 3, 0), Forest::default());
        booster.add_trees(120);
        booster.write(120, 1.0, &mut forest);
        let (fitted, errors) = (forest.function(&sites).values(&sites), booster.errors(&all));
        assert!((0..3000).all(|row| (values[row] - fitted[row] - errors[row]).abs() < 1e-5));
        // A run of bins holds 16 rows, so a cut between runs would misplace about four.
        assert!(errors.iter().filter(|error| error.abs() > 0.3).count() <= 1);
    }
}
