//! A metric on the inputs that is learned from a network. Directions that its neurons hardly use are shrunk, so that a
//! neuron along them costs more. Noise favours no direction, so less of it is fitted.

use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_dense::{Eigen, Matrix, serially};

use super::Neurons;
use super::cloud::{normalised, slope};

/// Measured: a direction is scaled by this power of its share of the neurons, but by no less than `LEAST`, so that one
/// that has not been used yet can still be found.
const POWER: f64 = 0.33;
const LEAST: f64 = 0.25;

/// A symmetric map T of the sites, and its inverse.
pub struct Anisotropy {
    pub forward: Matrix,
    backward: Matrix,
}

impl Anisotropy {
    /// From the eigenvalues of Σ|c|·ωωᵀ; none if there are no neurons.
    pub fn new(neurons: &Neurons) -> Option<Self> {
        let dimension = neurons.hinges.first()?.len() - 1;
        let mut shares = Matrix::zeros(dimension, dimension);
        for (hinge, weight) in neurons.hinges.iter().zip(&neurons.outer) {
            shares.columns_mut().zip(hinge).for_each(|(column, entry)| add_scaled(column, weight.abs() * entry, hinge));
        }
        let Eigen { values, vectors } = serially(|| Eigen::new(&shares))?;
        let factors = Vec::from_iter(values.iter().map(|value| (value / values[dimension - 1]).powf(POWER).max(LEAST)));
        let [forward, backward] = [1, -1].map(|sign| {
            let turned =
                |power: i32| Matrix::from_fn(dimension, dimension, |k, i| vectors[(i, k)] * factors[k].powi(power));
            serially(|| turned(0).transposed_times(&turned(sign)))
        });
        Some(Self { forward, backward })
    }

    /// The same function, for sites that have been mapped.
    pub fn apply(&self, neurons: &Neurons) -> Neurons {
        turn(neurons, &self.backward)
    }

    pub fn undo(&self, neurons: &Neurons) -> Neurons {
        turn(neurons, &self.forward)
    }
}

fn turn(neurons: &Neurons, map: &Matrix) -> Neurons {
    let turned = neurons.hinges.iter().zip(&neurons.outer).map(|(hinge, weight)| {
        let neuron = Vec::from_iter(map.columns().map(|column| dot(column, hinge)).chain([hinge[map.width()]]));
        let weight = weight * slope(&neuron);
        (normalised(neuron), weight)
    });
    let (hinges, outer) = turned.unzip();
    Neurons { hinges, outer, constant: neurons.constant }
}
