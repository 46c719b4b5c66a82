//! Trains a multilayer perceptron, in cycles that each take twice the steps of the last.
//!
//! The rate falls to 0 in each cycle, so each ends with a finished network, and rows left out can say when to stop. A scale for
//! each input is learned too, which lets the network drop those that do not matter (Holzmüller et al., 2024).

use optrec_core::data::Sites;
use optrec_core::function::formula::Layers;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::random;
use optrec_core::numeric::simd::vectorised;
use optrec_core::numeric::statistics::{extent, mean, sorted};
use optrec_core::{Monitor, Result};
use optrec_dense::single::Factor;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use crate::Rows;
use crate::optimiser::Parameters;

/// Measured: more steps gain more than wider layers do in the same time.
const WIDTH: usize = 64;
const DEPTH: usize = 4;
const BATCH: usize = 256;
const FIRST_STEPS: usize = 125;
/// The highest rates: of the square layers, of the other weights, and of the inputs' scales.
const RATES: [f32; 3] = [0.03, 0.02, 0.04];
/// The decay of the weights over a whole cycle, at those rates.
const DECAY: f32 = 1.0;
/// The share of a cycle in which the rates rise.
const WARM_UP: f32 = 0.05;

/// Sites as a first layer takes them.
pub struct Squashed {
    chart: Layers,
    inputs: Vec<f32>,
}

impl Squashed {
    /// An axis is standardised without its outer fiftieths. If that leaves two values or one, it is taken to span two units.
    pub fn new(sites: &Sites) -> Self {
        let some = sites.select((0..sites.len()).step_by(sites.len().div_ceil(4000)));
        let standard = |axis: usize| {
            let values = sorted(some.axis(axis));
            let ends = [values[values.len() / 50], values[values.len() - 1 - values.len() / 50]];
            let inner = values.iter().map(|x| x.clamp(ends[0], ends[1]));
            let size = if inner.clone().all(|x| ends.contains(&x)) {
                let [low, high] = extent(sites.axis(axis));
                (high - low) / 2.0
            } else {
                spread(inner.clone())
            };
            (mean(inner), if size > 1e-150 { size.recip() } else { 0.0 })
        };
        let (centre, rates) = (0..sites.dimension()).map(standard).unzip();
        let chart = Layers { centre, rates, layers: Vec::new() };
        let inputs = sites.iter().flat_map(|site| (0..site.len()).map(|axis| chart.squashed(site, axis) as f32));
        Self { inputs: optrec_dense::memory::collected(inputs), chart }
    }
}

struct Layer {
    /// A row for each input.
    weights: Parameters,
    biases: Parameters,
    /// For each row of a batch: its inputs, and the slopes of the activation that gave them.
    inputs: Vec<f32>,
    slopes: Vec<f32>,
}

impl Layer {
    /// Its inputs and its outputs.
    fn widths(&self) -> [usize; 2] {
        [self.weights.values.len() / self.biases.values.len(), self.biases.values.len()]
    }
}

pub struct Perceptron<'a> {
    rows: &'a Rows,
    squashed: &'a Squashed,
    layers: Vec<Layer>,
    scales: Parameters,
    /// The loss's derivatives by the outputs of a layer, and by its inputs.
    deltas: [Vec<f32>; 2],
    train: Vec<usize>,
    steps: i32,
    cycles: usize,
    rng: ChaCha8Rng,
}

impl<'a> Perceptron<'a> {
    /// It learns from the rows `train`, and starts as their mean.
    pub fn new(rows: &'a Rows, squashed: &'a Squashed, train: &[usize], seed: u64) -> Self {
        let (dimension, mut rng) = (rows.sites.dimension(), random::stream(seed, "perceptron"));
        let layer = |place: usize| {
            let (inputs, outputs) = (if place == 0 { dimension } else { WIDTH }, if place < DEPTH { WIDTH } else { 1 });
            let mut drawn = |count: usize, width: f32| {
                Parameters::new(
                    (0..count).map(|_| f32::from(place < DEPTH) * width * (rng.random::<f32>() - 0.5)).collect(),
                )
            };
            let (weights, biases) = (drawn(inputs * outputs, (6.0 / inputs as f32).sqrt()), drawn(outputs, 1.0));
            Layer { weights, biases, inputs: vec![0.0; BATCH * inputs], slopes: vec![0.0; BATCH * WIDTH] }
        };
        let (layers, scales) = ((0..=DEPTH).map(layer).collect(), Parameters::new(vec![1.0; dimension]));
        let deltas = [(); 2].map(|()| vec![0.0; BATCH * WIDTH]);
        Self { rows, squashed, layers, scales, deltas, train: train.to_vec(), steps: 0, cycles: 0, rng }
    }

    pub fn add_cycle(&mut self, monitor: Monitor) -> Result<()> {
        let (steps, size) = (FIRST_STEPS << self.cycles, BATCH.min(self.train.len()));
        let (mut room, mut taken) = ([(); 2].map(|()| vec![0.0; WIDTH * WIDTH]), self.train.len());
        for step in 0..steps {
            if step % FIRST_STEPS == 0 {
                monitor.report("training a network", step, Some(steps))?;
            }
            if taken + size > self.train.len() {
                self.train.shuffle(&mut self.rng);
                taken = 0;
            }
            let batch = self.train[taken..][..size].to_vec();
            self.forward(&batch);
            self.backward(&batch);
            let along = (step as f32 + 0.5) / steps as f32;
            self.descend((along / WARM_UP).min(1.0 - along), DECAY / steps as f32, &mut room);
            taken += size;
        }
        self.cycles += 1;
        Ok(())
    }

    /// The weights of the first layer, times the scale of their inputs.
    fn scaled(&self) -> Vec<f32> {
        let rows = self.layers[0].weights.values.as_chunks::<WIDTH>().0.iter().zip(&self.scales.values);
        Vec::from_iter(rows.map(|(row, scale)| row.map(|weight| weight * scale))).into_flattened()
    }

    /// Leaves the residuals of a batch, negated, in the first of the deltas.
    fn forward(&mut self, batch: &[usize]) {
        let (dimension, scaled) = (self.scales.values.len(), self.scaled());
        for (inputs, &row) in self.layers[0].inputs.chunks_mut(dimension).zip(batch) {
            inputs.copy_from_slice(&self.squashed.inputs[row * dimension..][..dimension]);
        }
        for place in 0..=DEPTH {
            let (layer, later) = self.layers[place..].split_first_mut().expect("the place is that of a layer");
            let ([inputs, outputs], biases) = (layer.widths(), &layer.biases.values);
            let weights = Factor::new(if place == 0 { &scaled } else { &layer.weights.values }, outputs);
            let units =
                &mut later.first_mut().map_or(&mut self.deltas[0], |next| &mut next.inputs)[..batch.len() * outputs];
            Factor::new(&layer.inputs[..batch.len() * inputs], inputs).times(weights, units);
            match later {
                [Layer { inputs, slopes, .. }, ..] => activate(&mut inputs[..batch.len() * WIDTH], slopes, biases),
                [] => self.deltas[0]
                    .iter_mut()
                    .zip(batch)
                    .for_each(|(own, &row)| *own += biases[0] - self.rows.targets[row]),
            }
        }
    }

    fn backward(&mut self, batch: &[usize]) {
        let count = batch.len();
        self.deltas[0].iter_mut().zip(batch).for_each(|(own, &row)| *own *= self.rows.weights[row] / count as f32);
        for (place, layer) in self.layers.iter_mut().enumerate().rev() {
            let ([inputs, outputs], [later, earlier]) = (layer.widths(), &mut self.deltas);
            let later = &later[..count * outputs];
            let units = Factor::new(&layer.inputs[..count * inputs], inputs);
            units.transposed().times(Factor::new(later, outputs), &mut layer.weights.gradient);
            layer.biases.gradient.fill(0.0);
            vectorised!(for row in later.chunks_exact(outputs) {
                layer.biases.gradient.iter_mut().zip(row).for_each(|(sum, own)| *sum += own);
            });
            if place > 0 {
                let weights = Factor::new(&layer.weights.values, outputs).transposed();
                Factor::new(later, outputs).times(weights, &mut earlier[..count * inputs]);
                vectorised!(
                    earlier[..count * inputs].iter_mut().zip(&layer.slopes).for_each(|(own, slope)| *own *= slope)
                );
                self.deltas.swap(0, 1);
            }
        }
        let Parameters { values, gradient, .. } = &mut self.layers[0].weights;
        let rows = gradient.chunks_mut(WIDTH).zip(values.chunks(WIDTH));
        for ((slopes, weights), (scale, slope)) in rows.zip(self.scales.values.iter().zip(&mut self.scales.gradient)) {
            *slope = slopes.iter().zip(weights).map(|(slope, weight)| slope * weight).sum();
            slopes.iter_mut().for_each(|slope| *slope *= scale);
        }
    }

    /// A step at this share of the highest rates.
    fn descend(&mut self, pace: f32, decay: f32, room: &mut [Vec<f32>; 2]) {
        let [square, other, scales] = RATES.map(|rate| rate * pace);
        self.steps += 1;
        self.scales.adam(scales, 0.0, self.steps);
        for (place, Layer { weights, biases, .. }) in self.layers.iter_mut().enumerate() {
            biases.adam(other, 0.0, self.steps);
            match place {
                1..DEPTH => weights.muon(square, pace * decay, room),
                _ => weights.adam(other, pace * decay, self.steps),
            }
        }
    }

    /// The errors at some rows, in the target's units.
    pub fn errors(&mut self, rows: &[usize]) -> Vec<f64> {
        let of_batch = |batch: &[usize]| {
            self.forward(batch);
            Vec::from_iter(self.deltas[0][..batch.len()].iter().map(|&own| -self.rows.unit * f64::from(own)))
        };
        rows.chunks(BATCH).flat_map(of_batch).collect()
    }

    /// The network as it is now.
    pub fn layers(&self) -> Layers {
        let numbers = |(place, Layer { weights, biases, .. }): (usize, &Layer)| {
            let (unit, centre) = if place == DEPTH { (self.rows.unit, self.rows.centre) } else { (1.0, 0.0) };
            let weights = if place == 0 { self.scaled() } else { weights.values.clone() };
            let biases = biases.values.iter().map(|&bias| centre + unit * f64::from(bias));
            weights.into_iter().map(|weight| unit * f64::from(weight)).chain(biases).collect()
        };
        Layers { layers: self.layers.iter().enumerate().map(numbers).collect(), ..self.squashed.chart.clone() }
    }
}

/// Adds the biases and applies the activation of [`Layers`], keeping its slopes.
fn activate(units: &mut [f32], slopes: &mut [f32], biases: &[f32]) {
    vectorised!(
        for (units, slopes) in units.chunks_exact_mut(biases.len()).zip(slopes.chunks_exact_mut(biases.len())) {
            for ((unit, slope), bias) in units.iter_mut().zip(slopes).zip(biases) {
                let x = *unit + bias;
                let root = x.mul_add(x, 1.0).sqrt().recip();
                let gate = (0.5 * x).mul_add(root, 0.5);
                (*unit, *slope) = (x * gate, (0.5 * x * root).mul_add(root * root, gate));
            }
        }
    );
}

#[cfg(test)]
mod tests {
    use optrec_core::numeric::norms::root_mean_square;
    use optrec_core::spatial::grid;

    use super::*;

    #[test]
    fn it_learns_a_product_and_its_layers_give_its_own_errors() {
        let sites = grid::uniform(&"0:1,-5:5,100:101".parse().unwrap(), 1200, 0, "sites");
        let values = Vec::from_iter(sites.iter().map(|x| 7.0 + (3.0 * x[0]).cos() * x[1]));
        let (rows, squashed, all) =
            (Rows::new(&sites, &values, |_| 1.0), Squashed::new(&sites), Vec::from_iter(0..1200));
        let mut network = Perceptron::new(&rows, &squashed, &all[200..], 0);
        (0..3).for_each(|_| network.add_cycle(Monitor::default()).unwrap());
        let (errors, outputs) = (network.errors(&all[..200]), network.layers().outputs(&sites));
        assert!(root_mean_square(&errors) < 0.03, "{}", root_mean_square(&errors));
        assert!(errors.iter().enumerate().all(|(row, error)| (values[row] - outputs[row] - error).abs() < 1e-4));
    }
}
