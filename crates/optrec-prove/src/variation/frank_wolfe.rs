//! Minimises ½·misfit² + price·norm by the sliding Frank–Wolfe method (Denoyelle, Duval, Peyré and Soubies, 2019): add
//! the hinges that correlate most with the errors, refit the outer weights by the lasso, and move every neuron
//! downhill. The price is lowered along a path, so each solve starts near its end.
//!
//! A gradient costs rows × neurons × inputs. The moves are L-BFGS steps, preconditioned by the Gauss–Newton matrix of a
//! sample of the rows, so there is no learning rate.

use std::collections::VecDeque;

use optrec_core::function::envelope::distance;
use optrec_core::function::network::HEAVIEST;
use optrec_core::numeric::gram::{self, gram};
use optrec_core::numeric::simd::{add_scaled, dot, inline_dot, vectorised};
use optrec_core::numeric::{parallel, random};
use optrec_dense::{Cholesky, Matrix};
use rand::rngs::ChaCha8Rng;

use super::anisotropy::Anisotropy;
use super::cloud::{Aligned, Candidate, Cloud, Lane, ONES, ROWS, SHARE, argument, lanes, normalised, slope};
use super::lasso::lasso;
use super::{Neurons, Scale};
use crate::evidence::Evidence;
use crate::penalty::Penalty;

/// Each step down the path lowers the price by this factor. Nearer 1 gives better starts, and more steps.
pub const STRIDE: f64 = 0.55;
/// Below this price, the errors are those of rounding in the refit.
pub const LOWEST_PRICE: f64 = 1e-10;
/// The most neurons, unless a width is stated. A refit costs rows × neurons².
pub const WIDEST: usize = 400;
/// Measured: dropping neurons that save less than this many rows' share of the loss halves the work, and costs about a
/// hundredth of the accuracy.
const LEAST_SAVING: f64 = 0.5;
/// Starts of each local search. Each costs as much as one more neuron in a gradient.
const STARTS: usize = 24;
/// The most L-BFGS steps in a move, and those that are remembered. Moves are short because the neurons soon change.
const STEPS: usize = 24;
const MEMORY: usize = 12;
/// A move ends once two steps each gain less, for each neuron, than this share of what a neuron must save.
const LEAST_GAIN: f64 = 0.1;
/// The most parameters in a diagonal block of the preconditioner. Larger blocks save steps, at a cubic cost.
const GROUP: usize = 200;
/// Measured: noise calls for neurons at prices under about this times misfit/√rows. So a higher price needs only some of
/// the rows, though never fewer than these blocks.
const NOISE_PRICE: f64 = 0.5;
const FEWEST_BLOCKS: usize = 64;

pub struct FrankWolfe {
    /// The rows in random order, so that the first blocks are a sample, with weights whose mean is 1.
    cloud: Cloud,
    targets: Vec<Lane>,
    all_weights: Vec<f64>,
    /// Those of the rows in use, over their number.
    weights: Vec<Lane>,
    rows: usize,
    widest: usize,
    /// A neuron is dropped if it saves less than this many rows' share of the loss.
    pub least_saving: f64,
    rng: ChaCha8Rng,
    /// The metric that the sites and the neurons are in, with the sites as they were given.
    anisotropy: Option<(Anisotropy, Cloud)>,
    neurons: Neurons,
    pub price: f64,
    /// Each row's weight times its error, and the root of the weighted sum of the squared errors.
    pulls: Vec<Lane>,
    misfit: f64,
}

impl FrankWolfe {
    /// Starts from a constant, at the highest price that calls for a neuron.
    pub fn new(scale: &Scale, data: &Evidence, widest: usize, seed: u64) -> Self {
        let (order, weights) = (random::shuffled(data.len(), seed, "rows"), data.weights());
        let mut descent = Self {
            cloud: Cloud::new(&scale.chart.map(&data.sites.select(order.iter().copied()))),
            targets: lanes(&Vec::from_iter(order.iter().map(|&row| scale.value(data.values[row])))),
            all_weights: order.iter().map(|&row| weights[row].min(HEAVIEST)).collect(),
            weights: Vec::new(),
            rows: 0,
            least_saving: LEAST_SAVING,
            widest,
            rng: random::stream(seed, "neurons"),
            anisotropy: None,
            neurons: Neurons::default(),
            price: 1.0,
            pulls: Vec::new(),
            misfit: 0.0,
        };
        descent.use_blocks(FEWEST_BLOCKS);
        descent.price = descent.search().first().map_or(0.0, |best| best.sum.abs()).max(LOWEST_PRICE);
        descent
    }

    /// Continues from a fit to other rows.
    pub fn resume(&mut self, neurons: Neurons, price: f64, learns_metric: bool) {
        (self.neurons, self.price, self.rows) = (neurons, price, 0);
        if learns_metric {
            self.learn_metric();
        }
        self.use_all();
    }

    /// The fit, for the sites as they were given.
    pub fn neurons(&self) -> Neurons {
        self.anisotropy.as_ref().map_or_else(|| self.neurons.clone(), |(anisotropy, _)| anisotropy.undo(&self.neurons))
    }

    pub fn width(&self) -> usize {
        self.neurons.width()
    }

    /// Takes the norm from now on in the metric that the present fit suggests.
    pub fn learn_metric(&mut self) {
        let neurons = self.neurons();
        let Some(anisotropy) = Anisotropy::new(&neurons) else { return };
        let plain = self.anisotropy.take().map_or_else(|| self.cloud.clone(), |(_, plain)| plain);
        (self.cloud, self.neurons) = (plain.mapped(&anisotropy.forward), anisotropy.apply(&neurons));
        self.anisotropy = Some((anisotropy, plain));
    }

    pub fn use_all(&mut self) {
        self.use_blocks(self.targets.len());
    }

    /// Uses at least this many blocks of rows from now on.
    fn use_blocks(&mut self, blocks: usize) {
        let rows = self.cloud.count.min(blocks.saturating_mul(ROWS));
        if rows > self.rows {
            self.rows = rows;
            self.weights = lanes(&Vec::from_iter(self.all_weights[..rows].iter().map(|weight| weight / rows as f64)));
            self.refit(0.0);
        }
    }

    pub fn uses_all(&self) -> bool {
        self.rows == self.cloud.count
    }

    /// ½·misfit² + price·norm, on the rows in use.
    pub fn objective(&self) -> f64 {
        self.misfit.powi(2) / 2.0 + self.price * self.neurons.norm()
    }

    /// The price at which the present fit would be the best for a loss.
    pub fn price_for(&self, scale: &Scale, penalty: Penalty) -> f64 {
        scale.price(penalty, self.misfit, self.neurons.norm())
    }

    /// Whether the network is about as wide as it may be, so that a lower price adds little. Pruning keeps it a few
    /// neurons short.
    pub fn is_full(&self) -> bool {
        10 * self.width() >= 9 * self.widest.min(self.cloud.count)
    }

    /// Takes up to `rounds` rounds at a price, or fewer once one gains less than the share `least` of the loss.
    pub fn solve(&mut self, price: f64, rounds: usize, least: f64) {
        self.price = price;
        let needed = (NOISE_PRICE * self.misfit / price).powi(2) as usize;
        self.use_blocks(needed.max(20 * self.neurons.width() * self.cloud.dimension) / ROWS);
        for _ in 0..rounds {
            let before = self.objective();
            self.add();
            self.refit(0.0);
            self.slide();
            self.merge();
            self.refit(self.least_saving * before / self.rows as f64);
            if self.objective() > before * (1.0 - least) {
                break;
            }
        }
    }

    fn search(&mut self) -> Vec<Candidate> {
        let mut found = self.cloud.search(&self.pulls, &self.neurons.hinges, STARTS, &mut self.rng);
        found.sort_by(|a, b| b.sum.abs().total_cmp(&a.sum.abs()));
        found
    }

    /// Adds distinct hinges whose sums exceed the price, with no weight yet.
    fn add(&mut self) {
        let (old, price) = (self.neurons.width(), self.price);
        let most = self.widest.min(old + 4 + old / 4);
        for Candidate { hinge, .. } in self.search().into_iter().filter(|found| found.sum.abs() > price) {
            let hinges = &self.neurons.hinges;
            if hinges.len() < most && hinges[old..].iter().all(|other| distance(other, &hinge) > 0.1) {
                self.neurons.push(hinge, 0.0);
            }
        }
    }

    /// The best outer weights and constant for these hinges. Neurons that get none are dropped, as are those that
    /// save less than `least` of the loss.
    fn refit(&mut self, least: f64) {
        let (hinges, count) = (std::mem::take(&mut self.neurons.hinges), self.neurons.width());
        let products = gram(count + 2, self.weights.len().div_ceil(4), |part| {
            let mut design = Matrix::zeros(4 * ROWS, count + 2);
            vectorised!(for block in 4 * part..self.weights.len().min(4 * part + 4) {
                let roots = self.weights[block].map(f64::sqrt);
                for j in 0..count + 2 {
                    let (values, floor) = match j {
                        0 => ([1.0; ROWS], 0.0),
                        _ if j <= count => (argument(self.cloud.block(block), &hinges[j - 1]), 0.0),
                        _ => (self.targets[block], f64::NEG_INFINITY),
                    };
                    let column = &mut design.column_mut(j)[block % 4 * ROWS..][..ROWS];
                    for i in 0..ROWS {
                        column[i] = roots[i] * if values[i] > floor { values[i] } else { floor };
                    }
                }
            });
            design
        });
        let weights = lasso(&products, self.price, least)
            .unwrap_or_else(|| [&[self.neurons.constant], &self.neurons.outer[..]].concat());
        let (hinges, outer) =
            hinges.into_iter().zip(weights[1..].iter().copied()).filter(|neuron| neuron.1 != 0.0).unzip();
        self.neurons = Neurons { hinges, outer, constant: weights[0] };
        let errors = parallel::map_indices(self.weights.len(), SHARE, |block| {
            let targets = self.targets[block].map(|target| target - weights[0]);
            self.cloud.added(block, targets, -1.0, &self.neurons.hinges, &self.neurons.outer)
        });
        self.pulls = errors.iter().zip(&self.weights).map(|(e, w)| std::array::from_fn(|i| e[i] * w[i])).collect();
        self.misfit = dot(self.pulls.as_flattened(), errors.as_flattened()).sqrt();
    }

    /// Joins neurons of one sign that have slid together. Their sum is a neuron of no greater norm.
    fn merge(&mut self) {
        let (mut kept, near) = (Neurons::default(), (0.5 * self.price.sqrt()).min(0.05));
        for (hinge, &weight) in self.neurons.hinges.iter().zip(&self.neurons.outer) {
            let is_twin = |&j: &usize| kept.outer[j] * weight > 0.0 && distance(&kept.hinges[j], hinge) < near;
            if let Some(twin) = (0..kept.outer.len()).find(is_twin) {
                add_scaled(&mut kept.hinges[twin], weight / kept.outer[twin], hinge);
                kept.outer[twin] *= slope(&kept.hinges[twin]);
                kept.hinges[twin] = normalised(std::mem::take(&mut kept.hinges[twin]));
            } else {
                kept.push(hinge.clone(), weight);
            }
        }
        self.neurons = Neurons { constant: self.neurons.constant, ..kept };
    }

    /// The loss and its gradient. A neuron is sign·|u|·max(u·x + β, 0), whose norm |u|² is smooth; a point holds each
    /// u and β, and then the constant.
    fn loss(&self, point: &[f64], signs: &[f64]) -> (f64, Vec<f64>) {
        let (size, constant) = (self.cloud.dimension + 1, point[point.len() - 1]);
        let slopes = Vec::from_iter(point.chunks_exact(size).map(|neuron| slope(neuron).max(1e-100)));
        let outer = Vec::from_iter(slopes.iter().zip(signs).map(|(slope, sign)| slope * sign));
        let mut gradient = self.cloud.sweep(
            &point[..point.len() - 1],
            &outer,
            self.weights.len(),
            #[inline(always)]
            |block, values, totals| {
                let (mut errors, targets, weights) = ([0.0; ROWS], &self.targets[block], &self.weights[block]);
                for i in 0..ROWS {
                    errors[i] = values[i] + constant - targets[i];
                    values[i] = errors[i] * weights[i];
                }
                totals[0] += inline_dot(&errors, weights);
                totals[1] += inline_dot(&errors, values);
            },
        );
        let square = gradient.pop().unwrap_or(0.0);
        let neurons = point.chunks(size).zip(&slopes).zip(signs);
        for (pull, ((neuron, slope), sign)) in gradient.chunks_exact_mut(size).zip(neurons) {
            let along = sign * dot(neuron, pull) / slope + 2.0 * self.price;
            pull.iter_mut().for_each(|entry| *entry *= sign * slope);
            add_scaled(&mut pull[..size - 1], along, neuron);
        }
        (square / 2.0 + self.price * dot(&slopes, &slopes), gradient)
    }

    /// The factored diagonal blocks of the Gauss–Newton matrix with their sizes, each for a group of neurons and the
    /// last with the constant. The penalty's curvature is doubled, as damping.
    fn curvature(&self, point: &[f64], signs: &[f64]) -> Option<Vec<(usize, Cholesky)>> {
        let size = self.cloud.dimension + 1;
        let each = signs.len().div_ceil((signs.len() * size).div_ceil(GROUP));
        let factor = |group: std::ops::Range<usize>| {
            let count = group.len() * size + usize::from(group.end == signs.len());
            let blocks = self.weights.len().min((4 * count).max(512).div_ceil(4 * ROWS) * 4);
            let share = self.rows as f64 / self.rows.min(blocks * ROWS) as f64;
            let products = gram(count, blocks.div_ceil(4), |part| {
                let mut jacobian = Matrix::zeros(4 * ROWS, count);
                vectorised!(for block in 4 * part..blocks.min(4 * part + 4) {
                    let (sites, first) = (self.cloud.block(block), block % 4 * ROWS);
                    let roots = self.weights[block].map(|weight| (share * weight).sqrt());
                    jacobian.column_mut(count - 1)[first..][..ROWS].copy_from_slice(&roots);
                    for j in group.clone() {
                        let neuron = &point[j * size..][..size];
                        let (arguments, slope) = (argument(sites, neuron), slope(neuron).max(1e-100));
                        for (k, Aligned(x)) in sites.iter().chain([&ONES]).enumerate() {
                            let (turn, sign) = (if k < size - 1 { neuron[k] / slope } else { 0.0 }, signs[j]);
                            let column = &mut jacobian.column_mut((j - group.start) * size + k)[first..][..ROWS];
                            for i in 0..ROWS {
                                let entry = sign * roots[i] * (slope * x[i] + turn * arguments[i]);
                                column[i] = if arguments[i] > 0.0 { entry } else { 0.0 };
                            }
                        }
                    }
                });
                jacobian
            });
            Some((count, gram::factor(&products, count, |_| 4.0 * self.price)?))
        };
        parallel::map(parallel::ranges(signs.len(), each), factor).into_iter().collect()
    }

    /// Moves all neurons downhill by L-BFGS.
    fn slide(&mut self) {
        let Neurons { hinges, outer, constant } = &self.neurons;
        let signs = Vec::from_iter(outer.iter().map(|weight| weight.signum()));
        let parts = hinges.iter().zip(outer).flat_map(|(hinge, weight)| hinge.iter().map(|x| x * weight.abs().sqrt()));
        let mut point = Vec::from_iter(parts.chain([*constant]));
        let Some(factors) = (!signs.is_empty()).then(|| self.curvature(&point, &signs)).flatten() else { return };
        let divide = |mut rest: &[f64]| {
            let solved =
                factors.iter().flat_map(|(count, factor)| gram::solve(factor, rest.split_off(..*count).unwrap_or(&[])));
            Vec::from_iter(solved)
        };
        let (mut loss, mut gradient) = self.loss(&point, &signs);
        // Each pair is a step and its change of gradient, with that change divided by the curvature.
        let (mut divided, mut pairs) = (divide(&gradient), VecDeque::<[Vec<f64>; 3]>::new());
        let less = |a: &[f64], b: &[f64]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b));
        let (mut idle, least_gain) = (0, LEAST_GAIN * self.least_saving * signs.len() as f64 * loss / self.rows as f64);
        for _ in 0..STEPS {
            let (mut rest, mut direction, mut shares) = (gradient.clone(), divided.clone(), Vec::new());
            for [step, change, divided] in pairs.iter().rev() {
                let share = dot(step, &rest) / dot(step, change);
                add_scaled(&mut rest, -share, change);
                add_scaled(&mut direction, -share, divided);
                shares.push(share);
            }
            let scaling = pairs.back().map_or(1.0, |[step, change, divided]| dot(step, change) / dot(change, divided));
            direction.iter_mut().for_each(|entry| *entry *= scaling);
            for ([step, change, _], share) in pairs.iter().zip(shares.iter().rev()) {
                let back = dot(change, &direction) / dot(step, change);
                add_scaled(&mut direction, share - back, step);
            }
            let promised = dot(&direction, &gradient);
            let trial = (0..6).map(|cuts| 0.3_f64.powi(cuts)).find_map(|length| {
                let mut moved = point.clone();
                add_scaled(&mut moved, -length, &direction);
                let (lower, slopes) = self.loss(&moved, &signs);
                (lower < loss - 1e-4 * length * promised.max(0.0)).then_some((moved, lower, slopes))
            });
            let Some((moved, lower, slopes)) = trial else { break };
            idle = if loss - lower < least_gain { idle + 1 } else { 0 };
            if idle == 2 {
                point = moved;
                break;
            }
            let next = divide(&slopes);
            let pair = [less(&moved, &point), less(&slopes, &gradient), less(&next, &divided)];
            if dot(&pair[0], &pair[1]) > 1e-12 * (loss - lower) && dot(&pair[1], &pair[2]) > 0.0 {
                pairs.push_back(pair);
                pairs.drain(..pairs.len().saturating_sub(MEMORY));
            }
            (point, loss, gradient, divided) = (moved, lower, slopes, next);
        }
        let neurons = point.chunks_exact(self.cloud.dimension + 1).zip(&signs).filter(|neuron| slope(neuron.0) > 1e-50);
        let (hinges, outer) =
            neurons.map(|(neuron, sign)| (normalised(neuron.to_vec()), sign * slope(neuron).powi(2))).unzip();
        self.neurons = Neurons { hinges, outer, constant: point[point.len() - 1] };
    }
}
