//! Vectorised sums of hinges over a cloud of sites, and a local search for the hinge with the largest weighted sum.

use optrec_core::data::Sites;
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::{add_scaled, dot, inline_dot, vectorised};
use optrec_dense::Matrix;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::Hinge;

/// Derived: eight of the widest registers hold this many sites, which make a block.
pub const ROWS: usize = 64;
/// Blocks that one thread takes at a time. Fewer balance the threads better, but each share has sums of its own.
pub const SHARE: usize = 128;
/// Measured: further steps of a search rarely gain a hundredth.
const STEPS: usize = 14;

/// One number for each site of a block.
pub type Lane = [f64; ROWS];

/// A lane on cache lines of its own. Measured: loads that straddle two lines take twice as long.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Aligned(pub Lane);

/// The input that a bias multiplies.
pub const ONES: Aligned = Aligned([1.0; ROWS]);

/// Cuts numbers into blocks, and fills the last with zeros.
pub fn lanes(values: &[f64]) -> Vec<Lane> {
    values.chunks(ROWS).map(|part| std::array::from_fn(|i| part.get(i).copied().unwrap_or(0.0))).collect()
}

/// A hinge with its weighted sum over the sites.
#[derive(Clone)]
pub struct Candidate {
    pub sum: f64,
    pub hinge: Hinge,
}

/// Sites in blocks, each held input by input.
#[derive(Clone)]
pub struct Cloud {
    pub dimension: usize,
    pub count: usize,
    /// The length of the longest site.
    reach: f64,
    columns: Vec<Aligned>,
}

/// a·x + b on a block.
#[inline(always)]
pub fn argument(block: &[Aligned], hinge: &[f64]) -> Lane {
    let mut sums = [hinge[block.len()]; ROWS];
    for (Aligned(column), &a) in block.iter().zip(hinge) {
        for i in 0..ROWS {
            sums[i] = column[i].mul_add(a, sums[i]);
        }
    }
    sums
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Parts([f64; 8]);

/// Adds Σ weight·(x, 1) over the sites where the argument is positive to `sums`, in eight parts each.
#[inline(always)]
fn gather(block: &[Aligned], arguments: &Lane, weights: &Lane, sums: &mut [Parts]) {
    let mut active = [0.0; ROWS];
    for i in 0..ROWS {
        active[i] = if arguments[i] > 0.0 { weights[i] } else { 0.0 };
    }
    for (k, Parts(sum)) in sums.iter_mut().enumerate() {
        let Aligned(column) = block.get(k).unwrap_or(&ONES);
        let mut parts = *sum;
        for (x, weight) in column.as_chunks::<8>().0.iter().zip(active.as_chunks::<8>().0) {
            for i in 0..8 {
                parts[i] = x[i].mul_add(weight[i], parts[i]);
            }
        }
        *sum = parts;
    }
}

impl Cloud {
    pub fn new(sites: &Sites) -> Self {
        let (dimension, count) = (sites.dimension(), sites.len());
        let mut columns = vec![Aligned([0.0; ROWS]); count.div_ceil(ROWS) * dimension];
        for (row, site) in sites.iter().enumerate() {
            site.iter().enumerate().for_each(|(axis, &x)| columns[row / ROWS * dimension + axis].0[row % ROWS] = x);
        }
        let reach = sites.iter().map(|site| dot(site, site)).fold(0.0, f64::max).sqrt();
        Self { dimension, count, reach, columns }
    }

    /// The sites under a symmetric map that lengthens none.
    pub fn mapped(&self, map: &Matrix) -> Self {
        let rows = Vec::from_iter(map.columns().map(|column| [column, &[0.0]].concat()));
        let mut columns = Vec::with_capacity(self.columns.len());
        vectorised!(for block in self.columns.chunks_exact(self.dimension) {
            for row in &rows {
                columns.push(Aligned(argument(block, row)));
            }
        });
        Self { columns, ..*self }
    }

    pub fn block(&self, block: usize) -> &[Aligned] {
        &self.columns[block * self.dimension..][..self.dimension]
    }

    /// For the network Σ signⱼ·max(aⱼ·x + bⱼ, 0), `weigh` turns a block's number and values into weights, and adds to
    /// two totals. Returns Σ weight·(x, 1) over the sites where each neuron is active, and then the totals.
    #[inline(always)]
    pub fn sweep(
        &self,
        neurons: &[f64],
        signs: &[f64],
        blocks: usize,
        weigh: impl Fn(usize, &mut Lane, &mut [f64; 2]) + Sync,
    ) -> Vec<f64> {
        let size = self.dimension + 1;
        let parts = parallel::map(parallel::ranges(blocks, SHARE), |blocks| {
            let (mut sums, mut totals) = (vec![Parts([0.0; 8]); neurons.len()], [0.0; 2]);
            let mut arguments = vec![Aligned([0.0; ROWS]); signs.len()];
            vectorised!(for number in blocks {
                let (block, mut values) = (self.block(number), [0.0; ROWS]);
                for ((neuron, sign), Aligned(kept)) in neurons.chunks_exact(size).zip(signs).zip(&mut arguments) {
                    *kept = argument(block, neuron);
                    for i in 0..ROWS {
                        values[i] = sign.mul_add(if kept[i] > 0.0 { kept[i] } else { 0.0 }, values[i]);
                    }
                }
                weigh(number, &mut values, &mut totals);
                for (Aligned(arguments), sums) in arguments.iter().zip(sums.chunks_exact_mut(size)) {
                    gather(block, arguments, &values, sums);
                }
            });
            Vec::from_iter(sums.iter().map(|parts| parts.0.iter().sum()).chain(totals))
        });
        let mut sums = vec![0.0; neurons.len() + 2];
        parts.iter().for_each(|part| add_scaled(&mut sums, 1.0, part));
        sums
    }

    /// a·x + b at each site.
    pub fn arguments(&self, hinge: &[f64]) -> impl Iterator<Item = f64> {
        let blocks = self.columns.chunks_exact(self.dimension);
        blocks.flat_map(|block| vectorised!(argument(block, hinge))).take(self.count)
    }

    /// Adds `sign`·Σⱼ outerⱼ·hingeⱼ to the values of a block.
    pub fn added(&self, block: usize, mut values: Lane, sign: f64, hinges: &[Hinge], outer: &[f64]) -> Lane {
        vectorised!(for (hinge, weight) in hinges.iter().zip(outer) {
            let (arguments, weight) = (argument(self.block(block), hinge), sign * weight);
            for i in 0..ROWS {
                values[i] += weight * if arguments[i] > 0.0 { arguments[i] } else { 0.0 };
            }
        });
        values
    }

    /// Σⱼ outerⱼ·hingeⱼ at each site.
    pub fn values(&self, hinges: &[Hinge], outer: &[f64]) -> Vec<f64> {
        let values = |block: usize| self.added(block, [0.0; ROWS], 1.0, hinges, outer);
        parallel::map_indices(self.count.div_ceil(ROWS), SHARE, values).as_flattened()[..self.count].to_vec()
    }

    /// Σᵢ weightᵢ·hinge(xᵢ) for each hinge.
    pub fn sums(&self, hinges: &[Hinge], weights: &[f64]) -> Vec<f64> {
        let (weights, mut sums) = (lanes(weights), vec![0.0; hinges.len()]);
        vectorised!(for (block, weights) in weights.iter().enumerate() {
            for (sum, hinge) in sums.iter_mut().zip(hinges) {
                let mut heights = argument(self.block(block), hinge);
                for height in &mut heights {
                    *height = if *height > 0.0 { *height } else { 0.0 };
                }
                *sum += inline_dot(&heights, weights);
            }
        });
        sums
    }

    /// Hinges through random sites, and near some of `known`, in turn.
    pub fn starts(&self, known: &[Hinge], count: usize, rng: &mut ChaCha8Rng) -> Vec<Hinge> {
        Vec::from_iter((0..count).map(|k| {
            let near = (k % 2 == 1 && !known.is_empty()).then(|| &known[rng.random_range(0..known.len())]);
            let mut hinge = self.random(if near.is_some() { 0.3 } else { 1.0 }, rng);
            let Some(near) = near else { return self.through(hinge, rng.random_range(0..self.count)) };
            add_scaled(&mut hinge, 1.0, near);
            self.admissible(hinge)
        }))
    }

    /// A hinge through each site.
    pub fn through_each(&self, rng: &mut ChaCha8Rng) -> Vec<Hinge> {
        (0..self.count).map(|row| self.through(self.random(1.0, rng), row)).collect()
    }

    /// A neuron whose direction has about this length.
    fn random(&self, length: f64, rng: &mut ChaCha8Rng) -> Vec<f64> {
        let reach = (3.0 / self.dimension as f64).sqrt() * length;
        (0..=self.dimension).map(|_| reach * rng.random_range(-1.0..1.0)).collect()
    }

    fn through(&self, mut neuron: Vec<f64>, row: usize) -> Hinge {
        let site = self.block(row / ROWS).iter().map(|column| column.0[row % ROWS]);
        neuron[self.dimension] = -site.zip(&neuron).map(|(x, a)| x * a).sum::<f64>();
        self.admissible(neuron)
    }

    /// The nearest hinge with a unit direction that is not beyond all sites, where its sums would be mere rounding.
    fn admissible(&self, mut neuron: Vec<f64>) -> Hinge {
        if slope(&neuron) < 1e-9 {
            neuron[0] = 1e-9;
        }
        let mut hinge = normalised(neuron);
        hinge[self.dimension] = hinge[self.dimension].clamp(-self.reach, self.reach);
        hinge
    }

    /// Maximises |Σ weight·hinge| by projected gradient ascent from `count` starts. The results are local maxima, so
    /// they bound the largest sum from below only.
    pub fn search(&self, weights: &[Lane], known: &[Hinge], count: usize, rng: &mut ChaCha8Rng) -> Vec<Candidate> {
        let (dimension, signs) = (self.dimension, vec![0.0; count]);
        let mut trials = self.starts(known, count, rng);
        let mut best = Vec::from_iter(trials.iter().map(|hinge| Candidate { sum: 0.0, hinge: hinge.clone() }));
        let mut moves = vec![(vec![0.0; dimension + 1], 0.5); count];
        for _ in 0..STEPS {
            let sums = self.sweep(
                &trials.concat(),
                &signs,
                weights.len(),
                #[inline(always)]
                |block, values, _| *values = weights[block],
            );
            let climbs = trials.iter_mut().zip(&mut best).zip(&mut moves);
            for (((trial, Candidate { sum, hinge }), (uphill, step)), gradient) in
                climbs.zip(sums.chunks(dimension + 1))
            {
                let score = dot(trial, gradient);
                if score.abs() > sum.abs() {
                    (*sum, *hinge, *uphill, *step) =
                        (score, trial.clone(), gradient.to_vec(), f64::min(*step * 1.3, 0.8));
                    add_scaled(&mut uphill[..dimension], -score, hinge);
                } else {
                    *step /= 2.5;
                }
                trial.clone_from(hinge);
                add_scaled(trial, sum.signum() * *step / dot(uphill, uphill).sqrt().max(1e-150), uphill);
                *trial = self.admissible(std::mem::take(trial));
            }
        }
        best
    }
}

/// The length of the direction.
pub fn slope(neuron: &[f64]) -> f64 {
    dot(&neuron[..neuron.len() - 1], neuron).sqrt()
}

pub fn normalised(mut neuron: Vec<f64>) -> Hinge {
    let slope = slope(&neuron).max(1e-150);
    neuron.iter_mut().for_each(|entry| *entry /= slope);
    neuron
}
