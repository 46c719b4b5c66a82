//! The variation class: f = c₀ + ∫ max(ω·x + b, 0) dν(ω, b) with |ω| = 1, normed by the total variation of ν (*Optimal
//! Learning*, §8.2). Its functions are the limits of ReLU networks of any width.
//!
//! Fitting it is a convex problem in ν, with a solution of fewer neurons than there are rows. `frank_wolfe` comes near
//! that quickly at any size. `program` solves it, and the problems behind the bounds, by an active set.
//! `interior_point` meets more rows than that can. All add the hinges with the largest sums against their dual weights,
//! which `hinges` finds exactly on a line and in a plane, and by local search elsewhere. Exact data on a line have
//! closed forms, in `line`.

mod anisotropy;
mod branch_and_bound;
mod cloud;
pub mod frank_wolfe;
mod hinges;
pub mod interior_point;
mod jensen;
mod lasso;
pub mod least;
pub mod line;
pub mod program;
mod prover;
pub mod row_generation;
mod witness;

use optrec_core::function::network::{Chart, NetworkSum};
use optrec_core::numeric::norms::{norm, spread};
use optrec_core::numeric::rounding::above;
use optrec_core::spec::Terms;
pub use prover::{Exactness, VariationBall};

use crate::evidence::Evidence;
use crate::penalty::Penalty;
use crate::verify::Miss;

/// A direction ω of length 1, and then a bias b.
pub type Hinge = Vec<f64>;

fn height(hinge: &[f64], site: &[f64]) -> f64 {
    site.iter().zip(hinge).fold(hinge[site.len()], |sum, (x, a)| sum + x * a).max(0.0)
}

/// A ReLU network in the units of a [`Scale`].
#[derive(Debug, Clone, Default)]
pub struct Neurons {
    pub hinges: Vec<Hinge>,
    pub outer: Vec<f64>,
    pub constant: f64,
}

impl Neurons {
    pub fn width(&self) -> usize {
        self.outer.len()
    }

    fn push(&mut self, hinge: Hinge, weight: f64) {
        self.hinges.push(hinge);
        self.outer.push(weight);
    }

    /// This network plus `factor` times another.
    fn plus(mut self, factor: f64, other: &Self) -> Self {
        self.hinges.extend_from_slice(&other.hinges);
        self.outer.extend(other.outer.iter().map(|weight| factor * weight));
        self.constant += factor * other.constant;
        self
    }

    pub fn norm(&self) -> f64 {
        self.outer.iter().map(|weight| weight.abs()).sum()
    }
}

/// A fitted network.
pub struct Trained {
    pub neurons: Neurons,
    /// The loss that it minimises, if it is not the norm.
    pub penalty: Option<Penalty>,
    /// Dual weights, one for each row that it was fitted to.
    pub weights: Vec<f64>,
}

/// The units that solvers work in, where sites and values are of size 1.
#[derive(Debug, Clone)]
pub struct Scale {
    pub chart: Chart,
    /// The length, in the table's units, that counts as 1 in the norm.
    length: f64,
    centre: f64,
    unit: f64,
}

impl Scale {
    /// One scale for all inputs, which keeps the norm that a radius bounds.
    pub fn isotropic(data: &Evidence) -> Self {
        let sides = data.sites.extent();
        let reach = sides.iter().fold(0.0, |reach, [low, high]| ((high - low) / 2.0).max(reach));
        let length = if reach > 1e-150 { reach } else { 1.0 };
        let centres = sides.iter().map(|[low, high]| low.midpoint(*high)).collect();
        let (centre, unit) = data.centre_and_unit(true);
        Self { chart: Chart { centre: centres, scales: vec![length; sides.len()] }, length, centre, unit }
    }

    /// The norm is taken once every input has been given the root mean square of their spreads.
    pub fn standardised(data: &Evidence) -> Self {
        let (mut scale, dimension) = (Self::isotropic(data), data.sites.dimension());
        let spreads = Vec::from_iter((0..dimension).map(|axis| 2.0 * spread(data.sites.axis(axis))));
        let varied = Vec::from_iter(spreads.iter().copied().filter(|&spread| spread > 1e-150));
        if varied.len() > 1 {
            scale.length = norm(varied.iter().copied(), 2.0) / (varied.len() as f64).sqrt();
            scale.chart.scales =
                spreads.iter().map(|&spread| if spread > 1e-150 { spread } else { scale.length }).collect();
            let mean =
                |axis: usize, centre: f64| data.sites.axis(axis).map(|x| x - centre).sum::<f64>() / data.len() as f64;
            scale.chart.centre.iter_mut().enumerate().for_each(|(axis, centre)| *centre += mean(axis, *centre));
        }
        scale
    }

    /// Whether its norm is the one in the table's units.
    pub fn is_isotropic(&self) -> bool {
        self.chart.scales.iter().all(|&scale| scale == self.length)
    }

    fn value(&self, value: f64) -> f64 {
        (value - self.centre) / self.unit
    }

    /// What weights miss in the table's units, given that on scaled sites.
    fn miss(&self, miss: Miss) -> Miss {
        Miss { norm: above(miss.norm * self.length, 1), ..miss }
    }

    /// A norm of 1, in the table's units.
    pub fn norm_unit(&self) -> f64 {
        self.unit / self.length
    }

    pub fn network(&self, neurons: &Neurons) -> NetworkSum {
        NetworkSum {
            terms: Terms::Relu,
            chart: self.chart.clone(),
            inner: neurons.hinges.concat().into(),
            outer: neurons.outer.iter().map(|weight| weight * self.unit).collect(),
            constant: self.centre + neurons.constant * self.unit,
            cap: None,
        }
    }

    /// The values of the data less those of a network.
    pub fn errors(&self, data: &Evidence, neurons: &Neurons) -> Vec<f64> {
        data.errors_of(&self.network(neurons).values(&data.sites))
    }

    /// The loss in the table's units that is least where ½·misfit² + `price`·norm is in these.
    pub fn penalty(&self, price: f64) -> Penalty {
        Penalty { mu: 2.0 * price * self.unit * self.length, alpha: 2.0, beta: 1.0 }
    }

    /// The price at which a fit of this misfit and norm would trade them as a loss does.
    fn price(&self, Penalty { mu, alpha, beta }: Penalty, misfit: f64, norm: f64) -> f64 {
        let (misfit, norm) = (misfit.max(1e-14), norm.max(1e-14));
        let by_norm = (beta * mu).ln() + beta * (norm * self.norm_unit()).ln() - norm.ln();
        (by_norm - alpha.ln() - alpha * (misfit * self.unit).ln() + 2.0 * misfit.ln()).clamp(-100.0, 100.0).exp()
    }
}
