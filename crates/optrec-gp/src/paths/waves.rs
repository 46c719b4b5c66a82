//! Random Fourier features (Rahimi and Recht, 2007): waves whose sum, with normal coefficients, has a kernel's covariance.
//!
//! The error of kriging lies in the far tail of the spectrum. So frequencies are drawn from tempered spectra, which reach
//! it, and each wave gets the power that importance sampling asks for.

use std::f64::consts::{PI, TAU};

use optrec_core::data::Sites;
use optrec_core::kernel::Kernel;
use optrec_core::kernel::composite::Composite;
use optrec_core::kernel::nodes::{Fineness, Nodes};
use optrec_core::kernel::radial::Radial;
use optrec_core::numeric::elementary::turned;
use optrec_core::numeric::random;
use optrec_core::numeric::simd::{add_scaled, dot, vectorised};
use optrec_dense::Matrix;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;

/// The powers of the spectrum that frequencies are drawn from, in turn.
const TEMPERS: [f64; 4] = [1.0, 0.5, 0.2, 0.05];
/// The logarithm of a frequency, in units of the kernel's lengths, lies in one of so many cells of this width.
const LOWEST: f64 = -9.0;
const WIDTH: f64 = 0.05;
const CELLS: usize = 520;
/// A thin plate's length is about the size of its data, and slower waves than this are part of its trend.
const LOWEST_OF_PLATE: f64 = -4.0;

pub struct Waves {
    composite: Composite,
    /// A column for each wave, with its turns per unit of each feature.
    frequencies: Matrix,
    /// The variance of each.
    pub powers: Vec<f64>,
    /// The square of its angular frequency.
    pub pitches: Vec<f64>,
}

/// The law of the size of one factor's frequency: the mass of each cell, and for each temper the running share.
struct Shells {
    masses: Vec<f64>,
    tempered: [Vec<f64>; TEMPERS.len()],
}

impl Shells {
    fn new(radial: Radial, dimension: usize) -> Self {
        let half = dimension as f64 / 2.0;
        let constant = (2.0 * WIDTH).ln() + half * PI.ln() - libm::lgamma(half) - 2.0 * half * TAU.ln();
        let mass = |cell: usize| match LOWEST + WIDTH * (cell as f64 + 0.5) {
            size if !radial.is_bounded() && size < LOWEST_OF_PLATE => 0.0,
            size => (constant + 2.0 * half * size + radial.ln_spectrum(dimension, (2.0 * size).exp())).exp(),
        };
        let masses = Vec::from_iter((0..CELLS).map(mass));
        let tempered = TEMPERS.map(|temper| {
            let own = Vec::from_iter(masses.iter().map(|mass| mass.powf(temper)));
            let (total, mut sum) = (own.iter().sum::<f64>(), 0.0);
            own.iter().map(|own| (sum += own / total, sum).1).collect()
        });
        Self { masses, tempered }
    }

    /// Draws a frequency under one temper. Returns its mass, and its chance under each.
    fn draw(&self, temper: usize, rng: &mut ChaCha8Rng, frequency: &mut [f64]) -> (f64, [f64; TEMPERS.len()]) {
        let share: f64 = rng.random();
        let cell = self.tempered[temper].partition_point(|&sum| sum <= share).min(CELLS - 1);
        frequency.fill_with(|| rng.sample(StandardNormal));
        let factor = (LOWEST + WIDTH * (cell as f64 + rng.random::<f64>())).exp() / dot(frequency, frequency).sqrt();
        frequency.iter_mut().for_each(|own| *own *= factor / TAU);
        (
            self.masses[cell],
            self.tempered.each_ref().map(|sums| sums[cell] - if cell > 0 { sums[cell - 1] } else { 0.0 }),
        )
    }
}

impl Waves {
    /// About so many, for sites in a frame.
    pub fn new(kernel: &Kernel, frame: Vec<[f64; 2]>, count: usize, seed: u64) -> Self {
        let composite =
            kernel.composite.as_deref().cloned().unwrap_or(Composite { frame, covariance: kernel.covariance() });
        let (factors, components) = (composite.factors(), &composite.covariance.components);
        let radial = |nu| if kernel.composite.is_some() { Radial::matern(nu) } else { kernel.radial() };
        let shells = Vec::from_iter(factors.iter().map(|own| Shells::new(radial(own.nu), own.features.len())));
        let (each, mut rng) = (count / components.len(), random::stream(seed, "waves"));
        let mut frequencies = Matrix::zeros(factors[factors.len() - 1].features.end, each * components.len());
        let mut powers = Vec::new();
        for (wave, frequency) in frequencies.columns_mut().enumerate() {
            let (component, temper) = (wave / each, wave % TEMPERS.len());
            let (mut mass, mut chances) = (components[component].share, [1.0; TEMPERS.len()]);
            // A factor 1 − part + part·k is constant with the chance 1 − part.
            for (factor, shells) in factors.iter().zip(&shells).filter(|own| own.0.component == component) {
                let varies = TEMPERS.map(|own| (1.0 + (factor.part.recip() - 1.0).powf(own)).recip());
                let (own, others) = if rng.random::<f64>() < varies[temper] {
                    let (own, others) = shells.draw(temper, &mut rng, &mut frequency[factor.features.clone()]);
                    (factor.part * own, std::array::from_fn(|k| varies[k] * others[k]))
                } else {
                    (1.0 - factor.part, varies.map(|own| 1.0 - own))
                };
                mass *= own;
                chances.iter_mut().zip(others).for_each(|(chance, own)| *chance *= own);
            }
            powers.push(mass * TEMPERS.len() as f64 / (each as f64 * chances.iter().sum::<f64>()).max(1e-300));
        }
        let pitches = frequencies.columns().map(|own| TAU * TAU * dot(own, own)).collect();
        Self { composite, frequencies, powers, pitches }
    }

    /// Some of them, each of which stands for as many as its chance of being taken asks.
    pub fn thinned(self, taken: &[(usize, f64)]) -> Self {
        Self {
            frequencies: Matrix::from_fn(self.frequencies.height(), taken.len(), |i, j| {
                self.frequencies[(i, taken[j].0)]
            }),
            powers: taken.iter().map(|&(wave, chance)| self.powers[wave] / chance).collect(),
            pitches: taken.iter().map(|&(wave, _)| self.pitches[wave]).collect(),
            ..self
        }
    }

    /// A column for each site, with what it measures of each cosine and then of each sine.
    pub fn at(&self, sites: &Sites) -> Matrix {
        if !sites.are_points() {
            return self.of_functionals(sites);
        }
        let (features, count) = (self.composite.features(sites), self.powers.len());
        let features = Matrix::from_fn(features.width(), features.height(), |i, j| features[(j, i)]);
        let (phases, mut all) = (self.frequencies.transposed_times(&features), Matrix::zeros(2 * count, sites.len()));
        for (column, phases) in all.columns_mut().zip(phases.columns()) {
            let (cosines, sines) = column.split_at_mut(count);
            vectorised!(for ((cosine, sine), phase) in cosines.iter_mut().zip(sines).zip(phases) {
                (*cosine, *sine) = turned(*phase);
            });
        }
        all
    }

    /// Means are sums over nodes, and slopes are differences.
    fn of_functionals(&self, sites: &Sites) -> Matrix {
        let mut all = Matrix::zeros(2 * self.powers.len(), sites.len());
        for (row, column) in all.columns_mut().enumerate() {
            let nodes = Nodes::new(&sites.select([row]), Fineness::Count(64));
            for (node, (point, weight)) in nodes.points.iter().zip(&nodes.weights).enumerate() {
                let moves = nodes.slope(node).map_or(vec![(0, 0.0, 1.0)], |axis| {
                    let step = 1e-5 * self.composite.covariance.components[0].lengths[axis];
                    vec![(axis, step, 0.5 / step), (axis, -step, -0.5 / step)]
                });
                for (axis, step, factor) in moves {
                    let mut moved = point.to_vec();
                    moved[axis] += step;
                    add_scaled(column, weight * factor, self.at(&Sites::from_flat(point.len(), moved)).column(0));
                }
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use optrec_core::kernel::Profile;
    use optrec_core::spec::{Component, Covariance, Form, Smoothness, Trend};

    use super::*;

    #[test]
    fn waves_have_the_covariance_of_their_kernel() {
        let (frame, sites) = (vec![[0.0, 1.0]; 2], Sites::from_flat(2, vec![0.1, 0.2, 0.15, 0.3, 0.7, 0.2, 0.9, 0.9]));
        let product = Component {
            form: Form::Product { parts: vec![0.2, 0.7] },
            ..Component::radial(0.6, Smoothness::FiveHalves, vec![0.5, 0.3])
        };
        let covariance = Covariance {
            warps: vec![1.0, 0.0],
            components: vec![product, Component::radial(0.4, Smoothness::Half, vec![0.2, 0.9])],
        };
        let plain = Smoothness::ESTIMATED.map(|nu| Kernel::new(Profile::Matern(nu), vec![0.4, 0.7], Trend::None));
        for kernel in plain.into_iter().chain([Composite { frame: frame.clone(), covariance }.kernel(Trend::None)]) {
            let waves = Waves::new(&kernel, frame.clone(), 200_000, 1);
            let (found, exact) = (waves.at(&sites), kernel.at(&sites).cross(&sites));
            for site in 0..sites.len() {
                let terms = found.column(0).iter().zip(found.column(site)).zip(waves.powers.iter().cycle());
                let sum: f64 = terms.map(|((a, b), power)| a * b * power).sum();
                assert!((sum - exact[(0, site)]).abs() < 0.015, "{sum} for {}", exact[(0, site)]);
            }
        }
    }
}
