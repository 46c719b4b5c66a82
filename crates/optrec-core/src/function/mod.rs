//! A function of any space, as data.

pub mod envelope;
pub mod formula;
pub mod multilevel;
pub mod network;
pub mod quartic;
pub mod spline;
pub mod tiled;

use envelope::Envelope;
use formula::Built;
use multilevel::Multilevel;
use network::NetworkSum;
use spline::Spline;
use tiled::{Blend, Tiled};

use crate::data::Sites;
use crate::kernel::nodes::{Fineness, Nodes};
use crate::kernel::sum::KernelSum;
use crate::numeric::parallel;
use crate::numeric::rounding::Enclosure;

/// Sites that one thread evaluates at a time.
const BLOCK: usize = 1024;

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

/// Says what holds of a function throughout any box.
pub type Variation<'a> = Box<dyn Fn(&[[f64; 2]]) -> Within + Sync + 'a>;

impl Function {
    /// What each site measures of it.
    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        if !sites.are_points() && !matches!(self, Self::Kernel(sum) if sum.kernel.composite.is_none()) {
            return self.values_of_kinds(sites);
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

    fn values_of_kinds(&self, sites: &Sites) -> Vec<f64> {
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
                let (norm, rounding) = sum.norm_and_rounding();
                Box::new(move |cell| {
                    Within::Near(norm * sum.kernel.modulus(cell.iter().map(|[low, high]| high - low)) + rounding)
                })
            }
            Self::Spline(spline) => Box::new(|cell| Within::Near(spline.wiggle(cell))),
            Self::Wavelet(sum) => Box::new(|cell| Within::Near(sum.wiggle(cell))),
            Self::Envelope(envelope) => Box::new(|cell| Within::Range(envelope.range(cell))),
            Self::Network(sum) => Box::new(|cell| sum.within(cell)),
            Self::Tiled(tiled) => tiled.variation(),
            Self::Blend(blend) => blend.variation(),
            Self::Built(built) => built.variation(),
        }
    }

    /// About how many values and variations it can give in a second.
    pub fn effort(&self) -> usize {
        match self {
            Self::Kernel(sum) => 500_000_000 / (2000 + sum.weights.len()),
            Self::Spline(_) | Self::Wavelet(_) => 100_000,
            Self::Envelope(_) => 1_000_000,
            Self::Network(sum) => sum.effort(),
            Self::Tiled(_) | Self::Blend(_) | Self::Built(_) => 50_000,
        }
    }
}
