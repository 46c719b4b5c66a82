//! Measurements as weighted sums of values and slopes at nodes: composite Gauss rules along each edge of a mean.

use std::ops::Range;
use std::sync::LazyLock;

use crate::data::{Functional, Kind, Sites, Term};
use crate::numeric::quadrature::gauss_legendre;
use crate::numeric::search::bisect;

/// The most nodes of one panel. Higher orders would gain little, since most kernels have a kink at each centre.
pub(super) const HIGHEST_ORDER: usize = 8;
/// The most nodes of one term, which caps its cost at the price of a larger quadrature error.
const MOST_NODES: f64 = 10_000.0;

/// The nodes and weights of the Gauss–Legendre rule of each order on the unit interval.
pub(super) static GAUSS: LazyLock<[Vec<(f64, f64)>; HIGHEST_ORDER + 1]> =
    LazyLock::new(|| std::array::from_fn(gauss_legendre));

/// How many nodes a mean gets. It has at least two along each edge.
#[derive(Debug, Clone, Copy)]
pub enum Fineness<'a> {
    /// They lie this far apart along each axis.
    Spacing(&'a [f64]),
    /// About this many.
    Count(usize),
}

/// The rule along one edge.
pub(super) struct Panels {
    pub edge: Vec<f64>,
    pub count: usize,
    pub order: usize,
}

impl Fineness<'_> {
    /// For functions with no rule of their own.
    pub const USUAL: Self = Self::Count(1024);

    pub(super) fn panels(self, term: &Term) -> Vec<Panels> {
        let edges = term.edges();
        let root = (edges.len() as f64).recip();
        let wanted = |edge: &Vec<f64>| match self {
            Self::Spacing(steps) => edge.iter().zip(steps).fold(0.0, |sum: f64, (side, step)| sum.hypot(side / step)),
            Self::Count(count) => (count as f64).powf(root),
        };
        let wanted = Vec::from_iter(edges.iter().map(|edge| wanted(edge).clamp(2.0, MOST_NODES)));
        let share = (MOST_NODES / wanted.iter().product::<f64>()).powf(root).min(1.0);
        let panels = |(edge, wanted): (Vec<f64>, f64)| {
            let nodes = ((wanted * share).round() as usize).max(2);
            let count = nodes.div_ceil(HIGHEST_ORDER);
            Panels { edge, count, order: nodes.div_ceil(count) }
        };
        edges.into_iter().zip(wanted).map(panels).collect()
    }

    /// The number of nodes of a functional.
    pub fn count(self, functional: &Functional) -> usize {
        let of = |term| self.panels(term).iter().map(|panels| panels.count * panels.order).product::<usize>();
        functional.terms().iter().map(of).sum()
    }
}

/// The spacing, in proportion to the extent of the sites, at which their means get about as many nodes as `budget`
/// allows for those terms. None if there are no means.
pub fn spacing(sites: &Sites, budget: impl Fn(&[&Term]) -> usize) -> Option<Vec<f64>> {
    let functionals = Vec::from_iter(sites.functionals().take_while(|_| !sites.are_points()));
    let terms = functionals.iter().flat_map(|functional| functional.terms());
    let means = Vec::from_iter(terms.filter(|term| matches!(term.kind, Kind::Mean | Kind::Line)));
    let (extent, each) = (sites.extent(), budget(&means) as f64 / means.len() as f64);
    let at = |x: f64| Vec::from_iter(extent.iter().map(|[low, high]| (x.exp() * (high - low)).max(1e-150)));
    let sample = Vec::from_iter(
        means.iter().step_by(means.len().div_ceil(200).max(1)).map(|&term| Functional::from(term.clone())),
    );
    let is_over = |x: f64| {
        let steps = at(-x);
        sample.iter().map(|mean| Fineness::Spacing(&steps).count(mean)).sum::<usize>() as f64
            > each * sample.len() as f64
    };
    (!means.is_empty()).then(|| at(-bisect(is_over, [-1.0, 25.0])))
}

/// The nodes of some sites, those of each in turn.
#[derive(Debug)]
pub struct Nodes {
    pub points: Sites,
    pub weights: Vec<f64>,
    /// The nodes that take a slope, in order, each with its axis.
    pub slopes: Vec<(usize, usize)>,
    starts: Vec<usize>,
}

impl Nodes {
    pub fn new(sites: &Sites, fineness: Fineness) -> Self {
        let dimension = sites.dimension();
        let (mut coordinates, mut weights, mut slopes, mut starts) = (Vec::new(), Vec::new(), Vec::new(), vec![0]);
        for functional in sites.functionals() {
            for term in functional.terms() {
                if let Kind::Slope(axis) = term.kind {
                    slopes.push((weights.len(), axis));
                }
                let rules = fineness.panels(term);
                for mut index in 0..rules.iter().map(|rule| rule.count * rule.order).product() {
                    let (first, mut weight) = (coordinates.len(), term.weight);
                    coordinates.extend_from_slice(&term.from);
                    for Panels { edge, count, order } in &rules {
                        let (t, share) = GAUSS[*order][index % order];
                        let t = ((index / order % count) as f64 + t) / *count as f64;
                        coordinates[first..].iter_mut().zip(edge).for_each(|(x, side)| *x += t * side);
                        (weight, index) = (weight * share / *count as f64, index / (order * count));
                    }
                    weights.push(weight);
                }
            }
            starts.push(weights.len());
        }
        Self { points: Sites::from_flat(dimension, coordinates), weights, slopes, starts }
    }

    /// The number of sites.
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The nodes of one site.
    pub fn of(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The axis along which a node takes a slope, if it does.
    pub fn slope(&self, node: usize) -> Option<usize> {
        self.slopes.binary_search_by_key(&node, |slope| slope.0).ok().map(|place| self.slopes[place].1)
    }

    /// The weight of each node in a weighted sum of the sites.
    pub fn spread(&self, weights: &[f64]) -> Vec<f64> {
        (0..self.rows()).flat_map(|row| self.of(row).map(move |node| self.weights[node] * weights[row])).collect()
    }

    /// The weighted sum for each site, given a number for each node.
    pub fn sums(&self, numbers: &[f64]) -> Vec<f64> {
        (0..self.rows()).map(|row| self.of(row).map(|node| self.weights[node] * numbers[node]).sum()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn means_of_a_cubic_are_exact() {
        let means = [Functional::mean(&[1.0, 0.0], &[3.0, 1.0]), Functional::line(&[0.0, 1.0], &[1.0, 0.0]) * 2.0];
        for fineness in [Fineness::Count(1), Fineness::USUAL, Fineness::Spacing(&[0.03, 0.2])] {
            let nodes = Nodes::new(&Sites::of(means.clone()).unwrap(), fineness);
            let sums = nodes.sums(&Vec::from_iter(nodes.points.iter().map(|x| x[0] * x[0] * x[1])));
            assert!((sums[0] - 13.0 / 6.0).abs() + (sums[1] - 1.0 / 6.0).abs() < 1e-13, "{fineness:?}: {sums:?}");
        }
    }
}
