//! A function Σ wᵢ·k(x, cᵢ) + polynomial, which is the form of a kriging predictor and of a radial basis interpolant.

use std::cell::RefCell;
use std::sync::Arc;

use super::nodes::{Fineness, Nodes};
use super::trend::Polynomial;
use super::{Kernel, Translates};
use crate::data::{Array, Functional, Sites};
use crate::numeric::parallel;
use crate::numeric::rounding::{self, UNIT, above};
use crate::numeric::simd::dot;

#[derive(Debug, Clone, PartialEq)]
pub struct KernelSum {
    pub kernel: Kernel,
    pub centres: Sites,
    pub weights: Array,
    pub polynomial: Polynomial,
}

/// Upper bounds for a kernel sum.
#[derive(Debug, Clone, Copy)]
pub struct NormAndRounding {
    pub norm: f64,
    /// The rounding of a difference of two of its values near the centres.
    pub rounding: f64,
}

impl NormAndRounding {
    /// A bound on the sum's distance, within a box, from the multilinear interpolant of its values at the corners.
    pub fn interpolation_error(self, kernel: &Kernel, cell: &[[f64; 2]]) -> f64 {
        self.norm * kernel.modulus(cell.iter().map(|[low, high]| high - low)) + self.rounding
    }
}

/// A query of so few sites costs less than the set-up. Those of so many sums are kept, if they have so few coordinates.
const FEW_QUERIES: usize = 8;
const MOST_KEPT: usize = 32;
const MOST_KEPT_COORDINATES: usize = 50_000;

thread_local! {
    /// The translates of the sums that this thread was last asked about a few sites, as an optimiser asks.
    static RECENT: RefCell<Vec<Arc<Translates>>> = const { RefCell::new(Vec::new()) };
}

impl KernelSum {
    fn translates(&self, queries: &Sites) -> Arc<Translates> {
        let Self { kernel, centres, .. } = self;
        if queries.len() > FEW_QUERIES || centres.coordinates().len() > MOST_KEPT_COORDINATES || !centres.are_points() {
            return kernel.at(centres).into();
        }
        RECENT.with_borrow_mut(|recent| {
            let is_own =
                |own: &&Arc<Translates>| own.centres.coordinates.shares(&centres.coordinates) && own.kernel == *kernel;
            recent.iter().rfind(is_own).cloned().unwrap_or_else(|| {
                recent.drain(..(recent.len() + 1).saturating_sub(MOST_KEPT));
                recent.push_mut(kernel.at(centres).into()).clone()
            })
        })
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        let mut values = self.translates(sites).sums(sites, &self.weights);
        for (row, value) in values.iter_mut().enumerate() {
            *value += match sites.are_points() {
                true => self.polynomial.value(sites.get(row)),
                false => self.polynomial.measure(&sites.functional(row)),
            };
        }
        values
    }

    /// The slope along each input, site after site.
    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        if !self.centres.are_points() {
            return self.gradients_of_functionals(sites);
        }
        let translates = self.translates(sites);
        let blocks = parallel::map(parallel::ranges(sites.len(), translates.sites_per_task()), |block| {
            if let Some(mapped) = translates.mapped() {
                let slopes = mapped.gradients(&sites.select(block), &self.weights);
                return slopes.iter().zip(self.polynomial.slopes.iter().cycle()).map(|(a, b)| a + b).collect();
            }
            let (mut decays, mut offsets) = (vec![0.0; self.weights.len()], Vec::new());
            let mut slopes = Vec::with_capacity(block.len() * sites.dimension());
            for site in block.map(|i| sites.get(i)) {
                translates.decays(site, 0, &mut decays);
                decays.iter_mut().zip(self.weights.iter()).for_each(|(decay, weight)| *decay *= weight);
                for (axis, x) in site.iter().enumerate() {
                    let (centres, rate) = translates.axis(axis);
                    offsets.clear();
                    offsets.extend(centres.iter().map(|centre| (centre - x) * rate));
                    slopes.push(dot(&decays, &offsets) * rate + self.polynomial.slopes[axis]);
                }
            }
            slopes
        });
        blocks.concat()
    }

    fn gradients_of_functionals(&self, sites: &Sites) -> Vec<f64> {
        if let Some(plain) = self.of_values() {
            return plain.gradients(sites);
        }
        let slopes = sites.iter().flat_map(|site| (0..site.len()).map(|axis| Functional::slope(site, axis)));
        Sites::of(slopes).map_or_else(|_| Vec::new(), |slopes| self.values(&slopes))
    }

    /// The same function with the nodes of its centres as centres, unless some of those take a slope.
    pub fn of_values(&self) -> Option<Self> {
        let nodes = Nodes::new(&self.centres, Fineness::Spacing(&self.kernel.spacing(&self.centres)));
        let weights = nodes.spread(&self.weights).into();
        nodes.slopes.is_empty().then(|| Self { centres: nodes.points, weights, ..self.clone() })
    }

    /// The inner product in the kernel's space, to which the polynomials add nothing.
    pub fn inner(&self, other: &Self) -> f64 {
        dot(&self.weights, &other.kernel.at(&other.centres).sums(&self.centres, &other.weights))
    }

    pub fn norm_and_rounding(&self) -> NormAndRounding {
        let of_constant = 64.0 * UNIT * self.polynomial.constant.abs();
        if self.weights.is_empty() {
            return NormAndRounding { norm: 0.0, rounding: of_constant };
        }
        let (mut sizes, mut summands) = (self.weights.to_vec(), self.weights.len());
        if !self.centres.are_points() {
            let spacing = self.kernel.spacing(&self.centres);
            for (size, centre) in sizes.iter_mut().zip(self.centres.functionals()) {
                *size *= self.kernel.size(&centre);
                summands += Fineness::Spacing(&spacing).count(&centre) + 8;
            }
        }
        let (size, scale) = (rounding::sum_of_sizes(&sizes), self.kernel.largest(&self.centres.extent()));
        // Twice the error of a sum, which also covers weights that annul the trend only to rounding.
        let error = 2.0 * ((summands + 4) as f64 * UNIT + self.kernel.entry_error()) * scale * size;
        let unit = Self { weights: self.weights.iter().map(|weight| weight / size).collect(), ..self.clone() };
        let norm = size * (unit.inner(&unit).max(0.0) + 2.0 * error / size).sqrt();
        NormAndRounding { norm: above(norm, 8), rounding: error + of_constant }
    }

    /// `self + factor·other`, for sums over the same centres.
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        let mix = |a: &[f64], b: &[f64]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a + factor * b));
        let Polynomial { origin, constant, slopes } = &self.polynomial;
        let polynomial = Polynomial {
            constant: constant + factor * other.polynomial.value(origin),
            slopes: mix(slopes, &other.polynomial.slopes),
            origin: origin.clone(),
        };
        Self { weights: mix(&self.weights, &other.weights).into(), polynomial, ..self.clone() }
    }

    /// The same function times a number.
    pub fn times(self, factor: f64) -> Self {
        let scaled = |numbers: &[f64]| Vec::from_iter(numbers.iter().map(|number| factor * number));
        let Polynomial { origin, constant, slopes } = self.polynomial;
        let polynomial = Polynomial { origin, constant: factor * constant, slopes: scaled(&slopes) };
        Self { weights: scaled(&self.weights).into(), polynomial, ..self }
    }

    /// The point nearest to `far`, on the way to it, whose norm is within the radius; for sums over the same centres.
    pub fn toward(&self, far: &Self, radius: f64) -> Self {
        let step = far.plus(-1.0, self);
        let (square, along, room) = (step.inner(&step), step.inner(self), radius.powi(2) - self.inner(self));
        let share =
            if square + 2.0 * along <= room { 1.0 } else { room / (along + (along * along + square * room).sqrt()) };
        self.plus(if share > 0.0 { share.min(1.0) } else { 0.0 }, &step)
    }

    /// The same function, without the centres that have no weight.
    pub fn pruned(&self) -> Self {
        let kept = Vec::from_iter((0..self.weights.len()).filter(|&i| self.weights[i] != 0.0));
        if kept.len() == self.weights.len() {
            return self.clone();
        }
        let weights = kept.iter().map(|&i| self.weights[i]).collect();
        Self { centres: self.centres.select(kept), weights, ..self.clone() }
    }
}
