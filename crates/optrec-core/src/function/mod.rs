//! A fitted function of any space, held as data: its values, its gradients, and proved bounds on it within boxes.

pub mod envelope;
pub mod formula;
pub mod multilevel;
pub mod network;
pub mod quartic;
pub mod spline;
pub mod tiled;

use envelope::Envelope;
use formula::{Built, Composed, Formula, Trees};
use multilevel::Multilevel;
use network::NetworkSum;
use spline::Spline;
use tiled::{Blend, Tiled};

use crate::data::Sites;
use crate::kernel::nodes::{Fineness, Nodes};
use crate::kernel::sum::KernelSum;
use crate::numeric::parallel;
use crate::numeric::rounding::Enclosure;
use crate::spatial::grid;

/// Sites that one thread evaluates at a time: enough to hide the cost of a task.
const BLOCK: usize = 1024;
/// A box with more sides than this has too many corners to visit, and its range is left unbounded.
const MOST_SIDES: usize = 12;

#[derive(Debug, Clone, PartialEq)]
pub enum Function {
    Kernel(KernelSum),
    Spline(Spline),
    Wavelet(Multilevel),
    Envelope(Envelope),
    Network(NetworkSum),
    Tiled(Box<Tiled>),
    Blend(Blend),
    Built(Box<Built>),
}

/// What holds throughout a box.
#[derive(Debug, Clone, Copy)]
pub enum Within {
    /// Values lie this close to the multilinear interpolant of those at the corners.
    Near(f64),
    /// Values lie in this range.
    Range(Enclosure),
}

impl Within {
    /// The range throughout a box, given what finds the ranges at its corners.
    pub fn range(self, at_corners: impl FnOnce() -> Vec<Enclosure>) -> Enclosure {
        match self {
            Self::Range(range) => range,
            Self::Near(slack) => {
                at_corners().into_iter().reduce(Enclosure::hull).unwrap_or(Enclosure::WHOLE).widen(slack)
            }
        }
    }

    /// The same, given what finds the function's values.
    fn range_in(self, cell: &[[f64; 2]], values: impl FnOnce(&Sites) -> Vec<f64>) -> Enclosure {
        self.range(|| match cell.iter().filter(|[low, high]| low < high).count() {
            ..=MOST_SIDES => values(&grid::corners(cell)).into_iter().map(Enclosure::exact).collect(),
            _ => vec![Enclosure::WHOLE],
        })
    }
}

/// Says what holds of a function throughout any box.
pub type Variation<'a> = Box<dyn Fn(&[[f64; 2]]) -> Within + Sync + 'a>;

impl Function {
    /// What each site measures of it.
    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        if !sites.are_points() && !matches!(self, Self::Kernel(sum) if sum.kernel.composite.is_none()) {
            return self.values_of_functionals(sites);
        }
        let each =
            |value: &(dyn Fn(&[f64]) -> f64 + Sync)| parallel::map_indices(sites.len(), BLOCK, |i| value(sites.get(i)));
        match self {
            Self::Kernel(sum) => sum.values(sites),
            Self::Network(sum) => sum.values(sites),
            Self::Tiled(tiled) => tiled.values(sites),
            Self::Blend(blend) => blend.values(sites),
            Self::Built(built) => built.values(sites),
            Self::Spline(spline) => each(&|site| spline.derivative(site, None)),
            Self::Wavelet(sum) => each(&|site| sum.derivative(site, None)),
            Self::Envelope(envelope) => envelope.values(sites),
        }
    }

    fn values_of_functionals(&self, sites: &Sites) -> Vec<f64> {
        if let Self::Built(built) = self
            && let Some(sums) = built.of_parts(sites)
        {
            return sums;
        }
        let blocks = parallel::map(parallel::ranges(sites.len(), 64), |block| {
            let nodes = Nodes::new(&sites.select(block), Fineness::USUAL);
            let (mut numbers, sloped) =
                (self.values(&nodes.points), nodes.points.select(nodes.slopes.iter().map(|slope| slope.0)));
            let gradients = if sloped.is_empty() { Vec::new() } else { self.gradients(&sloped) };
            nodes
                .slopes
                .iter()
                .zip(gradients.chunks(sites.dimension()))
                .for_each(|(&(node, axis), slopes)| numbers[node] = slopes[axis]);
            nodes.sums(&numbers)
        });
        blocks.concat()
    }

    /// The slope along each input, site after site.
    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        let each = |slope: &(dyn Fn(&[f64], usize) -> f64 + Sync)| {
            let dimension = sites.dimension();
            parallel::map_indices(sites.len() * dimension, BLOCK, |k| slope(sites.get(k / dimension), k % dimension))
        };
        match self {
            Self::Kernel(sum) => sum.gradients(sites),
            Self::Network(sum) => sum.gradients(sites),
            Self::Tiled(tiled) => tiled.gradients(sites),
            Self::Blend(blend) => blend.gradients(sites),
            Self::Built(built) => built.gradients(sites),
            Self::Spline(spline) => each(&|site, axis| spline.derivative(site, Some(axis))),
            Self::Wavelet(sum) => each(&|site, axis| sum.derivative(site, Some(axis))),
            Self::Envelope(envelope) => {
                parallel::map_indices(sites.len(), BLOCK, |i| envelope.gradient(sites.get(i))).concat()
            }
        }
    }

    /// Bounds on its variation within boxes of its domain. They allow for the rounding of its values.
    pub fn variation(&self) -> Variation<'_> {
        match self {
            Self::Kernel(sum) => {
                let bounds = sum.norm_and_rounding();
                Box::new(move |cell| Within::Near(bounds.interpolation_error(&sum.kernel, cell)))
            }
            Self::Spline(spline) => Box::new(|cell| Within::Near(spline.interpolation_error(cell))),
            Self::Wavelet(sum) => Box::new(|cell| Within::Near(sum.interpolation_error(cell))),
            Self::Envelope(envelope) => Box::new(|cell| Within::Range(envelope.range(cell))),
            Self::Network(sum) => Box::new(|cell| sum.within(cell)),
            Self::Tiled(tiled) => tiled.variation(),
            Self::Blend(blend) => blend.variation(),
            Self::Built(built) => built.variation(),
        }
    }

    /// The same times a number, if it is of a kind that a weighted mean can hold.
    pub fn times(self, factor: f64) -> Option<Self> {
        let scaled = |numbers: &[f64]| numbers.iter().map(|number| factor * number).collect();
        let Built { formula, steps } = match self {
            whole if factor == 1.0 => return Some(whole),
            Self::Kernel(sum) => return Some(Self::Kernel(sum.times(factor))),
            Self::Tiled(tiled) => return Some(Self::Tiled(tiled.times(factor).into())),
            Self::Network(sum @ NetworkSum { cap: None, .. }) => {
                return Some(Self::Network(NetworkSum {
                    outer: scaled(&sum.outer),
                    constant: factor * sum.constant,
                    ..sum
                }));
            }
            Self::Built(built) => *built,
            _ => return None,
        };
        let formula = match formula {
            Formula::Sum(parts) => {
                Formula::Sum(parts.into_iter().map(|part| part.times(factor)).collect::<Option<_>>()?)
            }
            Formula::Trees(Trees { cuts, nodes, leaves, .. }) => {
                Formula::Trees(Trees::new(cuts, nodes, scaled(&leaves), steps.len())?)
            }
            Formula::Layers(mut layers) => {
                layers.layers.last_mut().into_iter().for_each(|last| *last = scaled(last));
                Formula::Layers(layers)
            }
            Formula::Composed(Composed { layers, outer }) => {
                Formula::Composed(Composed { layers, outer: outer.times(factor)? })
            }
            _ => return None,
        };
        Some(Self::Built(Built { formula, steps }.into()))
    }

    /// Its range over any box.
    fn ranges(&self) -> impl Fn(&[[f64; 2]]) -> Enclosure + Sync {
        let variation = self.variation();
        move |cell| variation(cell).range_in(cell, |corners| self.values(corners))
    }

    /// About how many values and variations it can give in a second.
    pub fn effort(&self) -> usize {
        match self {
            Self::Kernel(sum) => 500_000_000 / (2000 + sum.weights.len()),
            Self::Spline(_) | Self::Wavelet(_) => 100_000,
            Self::Envelope(envelope) if envelope.modulus.outline.is_some() => 30_000,
            Self::Envelope(_) => 1_000_000,
            Self::Network(sum) => 100_000_000 / (200 + sum.inner.len()),
            Self::Tiled(_) | Self::Blend(_) | Self::Built(_) => 50_000,
        }
    }
}
