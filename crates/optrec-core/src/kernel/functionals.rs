//! A kernel applied to slopes, means and sums.
//!
//! A mean is replaced by a quadrature rule, so every matrix is exactly that of some functionals and has no negative
//! eigenvalue. What the rule misses of the true mean has a small, known dual norm, which proofs add.

use std::borrow::Cow;

use optrec_dense::Matrix;

use super::mapped::Mapped;
use super::nodes::{Fineness, Nodes, Panels};
use super::{Kernel, Translates};
use crate::data::{Functional, Kind, Sites};
use crate::numeric::parallel;
use crate::numeric::simd::{add_scaled, dot};

/// Measured: nodes per length, for one, two, three and more inputs, at which quadrature adds little to a bound.
const DENSITIES: [f64; 4] = [400.0, 40.0, 12.0, 4.0];

impl Kernel {
    /// The kernel applied to two functionals is at most the product of their sizes times [`Kernel::largest`].
    pub fn size(&self, functional: &Functional) -> f64 {
        let sizes = functional.terms().iter().map(|term| match term.kind {
            Kind::Slope(axis) => term.weight.abs() * self.radial().slope_size() / self.lengths[axis],
            _ => term.weight.abs(),
        });
        sizes.sum()
    }

    /// For each site, the power of two that brings its size into (1/2, 1].
    pub fn normalisers(&self, sites: &Sites) -> Vec<f64> {
        let factor = |size: f64| libm::ldexp(1.0, -(size.log2().ceil().clamp(-500.0, 500.0) as i32));
        sites.functionals().map(|functional| factor(self.size(&functional))).collect()
    }

    /// The spacing of the nodes of means that are asked of a sum on these centres.
    pub fn spacing(&self, centres: &Sites) -> Vec<f64> {
        if let Some(spacing) = centres.spacing() {
            return spacing.to_vec();
        }
        let (dimension, extent) = (centres.dimension(), centres.extent());
        let across = 3.0 * (centres.len() as f64).powf((dimension as f64).recip());
        let step = |(length, [low, high]): (&f64, [f64; 2])| {
            let step = length / DENSITIES[dimension.min(4) - 1];
            if low < high { step.min((high - low) / across) } else { step }
        };
        self.lengths.iter().zip(extent).map(step).collect()
    }

    /// A bound on the dual norm of the difference between a functional and its quadrature rule.
    ///
    /// The error of a product rule is at most the sum of those along its edges.
    pub fn quadrature_error(&self, functional: &Functional, spacing: &[f64]) -> f64 {
        let along = |Panels { edge, count, order }: Panels| {
            let length = edge.iter().zip(&self.lengths).fold(0.0, |sum: f64, (side, length)| sum.hypot(side / length));
            self.radial().quadrature_error(length / count as f64, count, order)
        };
        let terms = functional.terms().iter();
        let each = terms.map(|term| {
            term.weight.abs() * Fineness::Spacing(spacing).panels(term).into_iter().map(along).sum::<f64>()
        });
        each.sum::<f64>() * (1.0 + 1e-9)
    }

    /// How many more roundings than a value's can move an entry of this functional, relative to its size.
    ///
    /// Derived: a node lies within 32ε of the largest coordinate from its exact place, and no kernel changes by more than
    /// 12 times its size over a length. The weights and the formula of a slope err by under 64ε for each edge.
    pub fn roundings(&self, functional: &Functional, spacing: &[f64]) -> usize {
        if functional.kind() == Some(Kind::Value) {
            return 0;
        }
        let each = functional.terms().iter().map(|term| {
            let reaches = term.extent().into_iter().zip(&self.lengths).filter(|([low, high], _)| low < high);
            reaches.map(|([low, high], length)| 64.0 + 384.0 * high.max(-low) / length).sum::<f64>()
        });
        64 + Fineness::Spacing(spacing).count(functional) + each.fold(0.0, f64::max).min(1e18) as usize
    }

    /// The kernel applied twice to each site, whose spacing of nodes is fixed.
    pub fn diagonals(&self, sites: &Sites) -> Vec<f64> {
        let own = |row: usize| match sites.kind(row) {
            Some(Kind::Value) => self.diagonal(),
            _ => self.at(&sites.select([row])).gram()[(0, 0)],
        };
        (0..sites.len()).map(own).collect()
    }
}

/// One end of an entry: a point, and the axis of the slope that is taken there.
type End<'a> = (&'a [f64], Option<usize>);

impl Translates {
    /// Queries with the spacing that goes with these centres, unless they have one.
    pub fn settled<'a>(&self, queries: &'a Sites) -> Cow<'a, Sites> {
        match queries.are_points() || queries.spacing().is_some() {
            true => Cow::Borrowed(queries),
            false => Cow::Owned(queries.clone().with_spacing(Some(self.kernel.spacing(&self.centres)))),
        }
    }

    /// The kernel applied twice to each query.
    pub fn diagonals(&self, queries: &Sites) -> Vec<f64> {
        self.kernel.diagonals(&self.settled(queries))
    }

    fn nodes_of(&self, queries: &Sites) -> Nodes {
        Nodes::new(queries, Fineness::Spacing(self.settled(queries).spacing().unwrap_or_default()))
    }

    /// The entry between two ends of which one or both take a slope; or its derivative by the logarithm of a length.
    fn sloped_entry(&self, (x, first): End, (y, second): End, by: Option<usize>) -> f64 {
        let u = |axis: usize| ((x[axis] - y[axis]) * self.rates[axis]).clamp(-1e50, 1e50);
        let [h, g, t] = self.radial.derivatives((0..x.len()).map(|axis| u(axis).powi(2)).sum());
        let is_by = |axis: usize| f64::from(by == Some(axis));
        match (first, second) {
            (Some(b), Some(c)) => {
                let (same, both) = (f64::from(b == c), u(b) * u(c));
                let entry = match by {
                    None => h * same + g * both,
                    Some(a) => {
                        -(is_by(b) + is_by(c)) * (h * same + 2.0 * g * both) - u(a).powi(2) * (g * same + t * both)
                    }
                };
                entry * self.rates[b] * self.rates[c]
            }
            (Some(b), None) | (None, Some(b)) => {
                let decay = by.map_or(h, |a| -2.0 * is_by(b) * h - g * u(a).powi(2));
                decay * u(b) * self.rates[b] * if first.is_some() { -1.0 } else { 1.0 }
            }
            (None, None) => unreachable!("values are worked out together"),
        }
    }

    /// Fills `out` with the entries between one end and the centres' nodes from `first` on.
    fn against_nodes(&self, end @ (site, slope): End, by: Option<usize>, first: usize, out: &mut [f64]) {
        let points = self.nodes.as_ref().map_or(&self.centres, |nodes| &nodes.points);
        if let Some(mapped) = self.mapped() {
            return self.composite_against_nodes(mapped, end, first, out);
        }
        match (slope, by) {
            (None, None) => self.values(site, first, out),
            (None, Some(axis)) => {
                self.decays(site, first, out);
                let (centres, rate) = self.axis(axis);
                out.iter_mut()
                    .zip(&centres[first..])
                    .for_each(|(decay, x)| *decay *= ((x - site[axis]) * rate).powi(2));
            }
            _ => (first..)
                .zip(&mut *out)
                .for_each(|(node, slot)| *slot = self.sloped_entry(end, (points.get(node), None), by)),
        }
        for &(node, axis) in self.nodes.iter().flat_map(|nodes| &nodes.slopes).filter(|slope| slope.0 >= first) {
            out[node - first] = self.sloped_entry(end, (points.get(node), Some(axis)), by);
        }
    }

    fn composite_against_nodes(&self, mapped: &Mapped, (site, slope): End, first: usize, out: &mut [f64]) {
        let (features, own) = (mapped.features_of(site), slope.map(|axis| mapped.direction(site, axis)));
        let mut slopes = self.nodes.iter().flat_map(|nodes| &nodes.slopes).zip(&self.directions).peekable();
        while slopes.next_if(|(slope, _)| slope.0 < first).is_some() {}
        self.values(site, first, out);
        for (node, slot) in (first..).zip(out) {
            let its = slopes.next_if(|(slope, _)| slope.0 == node).map(|(_, direction)| &direction[..]);
            if own.is_some() || its.is_some() {
                *slot = mapped.sloped(&features, own.as_deref(), node, its);
            }
        }
    }

    /// Fills `out` with the entries between one row of `queries` and the centres from `first` on.
    fn column(&self, queries: &Nodes, row: usize, by: Option<usize>, first: usize, out: &mut [f64]) {
        let start = self.nodes.as_ref().map_or(first, |nodes| nodes.of(first).start);
        let [mut sums, mut entries] = [(); 2].map(|()| vec![0.0; self.node_count() - start]);
        for node in queries.of(row) {
            self.against_nodes((queries.points.get(node), queries.slope(node)), by, start, &mut entries);
            add_scaled(&mut sums, queries.weights[node], &entries);
        }
        let Some(nodes) = &self.nodes else { return out.copy_from_slice(&sums) };
        for (centre, slot) in (first..).zip(out) {
            *slot = nodes.of(centre).map(|node| nodes.weights[node] * sums[node - start]).sum();
        }
    }

    /// The lower triangle of the kernel matrix of centres that are not all values, or its derivative by the logarithm
    /// of the length along an axis.
    pub fn gram_of_functionals(&self, by: Option<usize>) -> Matrix {
        let (mut gram, nodes) =
            (Matrix::zeros(self.count(), self.count()), self.nodes.as_ref().expect("the centres are not all values"));
        parallel::map(gram.columns_mut().enumerate(), |(j, column)| self.column(nodes, j, by, j, &mut column[j..]));
        gram
    }

    pub(super) fn cross_of_functionals(&self, queries: &Sites) -> Matrix {
        let (mut cross, queries) = (Matrix::zeros(self.count(), queries.len()), self.settled(queries));
        parallel::map(cross.columns_mut().enumerate().filter(|_| self.count() > 0), |(j, column)| {
            self.column(&self.nodes_of(&queries.select([j])), 0, None, 0, column);
        });
        cross
    }

    pub(super) fn sums_of_functionals(&self, queries: &Sites, weights: &[f64]) -> Vec<f64> {
        let weights = self.nodes.as_ref().map_or_else(|| weights.to_vec(), |nodes| nodes.spread(weights));
        let queries = self.settled(queries);
        let blocks = parallel::map(parallel::ranges(queries.len(), 16), |block| {
            let (nodes, mut entries) = (self.nodes_of(&queries.select(block)), vec![0.0; weights.len()]);
            let each = nodes.points.iter().enumerate().map(|(node, point)| {
                self.against_nodes((point, nodes.slope(node)), None, 0, &mut entries);
                dot(&entries, &weights)
            });
            nodes.sums(&Vec::from_iter(each))
        });
        blocks.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::Profile;
    use crate::spec::{Smoothness, Trend};

    fn kernels(lengths: [f64; 2]) -> impl Iterator<Item = Kernel> {
        let profiles = Smoothness::ALL.map(Profile::Matern).into_iter().chain([Profile::ThinPlate]);
        profiles.map(move |profile| Kernel::new(profile, lengths.into(), Trend::Linear))
    }

    #[test]
    fn slopes_and_their_derivatives_match_differences() {
        let (x, y, step) = ([0.1, 0.7], [0.4, 0.5], 1e-4);
        let difference = |[a, b]: [f64; 2], axis: usize| {
            let at = |by: f64| Functional::value(&if axis == 0 { [a + by, b] } else { [a, b + by] });
            (at(step) - at(-step)) * (0.5 / step)
        };
        let all = |slope: &dyn Fn([f64; 2], usize) -> Functional| {
            let rows =
                [Functional::mean(&x, &y), slope(x, 0), slope(y, 0), slope(y, 1), Functional::value(&[0.0, 0.2])];
            Sites::of(rows).unwrap().with_spacing(Some(vec![0.05; 2]))
        };
        let sites = all(&|at, axis| Functional::slope(&at, axis));
        let moved = kernels([0.5 * (1.0 + step), 0.8]).zip(kernels([0.5 * (1.0 - step), 0.8]));
        for (kernel, (longer, shorter)) in
            kernels([0.5, 0.8]).zip(moved).filter(|(kernel, _)| kernel.radial().has_slopes())
        {
            let [gram, close, by] = [
                kernel.at(&sites).gram(),
                kernel.at(&all(&difference)).gram(),
                kernel.at(&sites).gram_of_functionals(Some(0)),
            ];
            let [up, down] = [longer, shorter].map(|kernel| kernel.at(&sites).gram());
            for entry in (0..5).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                assert!((gram[entry] - close[entry]).abs() < 1e-2, "{kernel:?} {entry:?}");
                assert!((by[entry] - (up[entry] - down[entry]) / (2.0 * step)).abs() < 1e-5, "{kernel:?} {entry:?}");
            }
        }
    }

    /// The distance of a coarse rule from a much finer one is nearly its error.
    #[test]
    fn the_error_of_a_rule_is_bounded_closely() {
        let mean = Functional::line(&[0.0, 0.0], &[0.6, 0.8]);
        let nodes = |step: f64| Nodes::new(&Sites::of([mean.clone()]).unwrap(), Fineness::Spacing(&[step; 2]));
        let (coarse, fine) = (nodes(0.34), nodes(0.001));
        let weights = Vec::from_iter(coarse.weights.iter().copied().chain(fine.weights.iter().map(|weight| -weight)));
        let points = coarse.points.joined(&fine.points);
        for kernel in kernels([1.0, 1.0]) {
            let error = dot(&weights, &kernel.at(&points).sums(&points, &weights)).sqrt();
            assert!((0.99..1.2).contains(&(kernel.quadrature_error(&mean, &[0.34; 2]) / error)), "{kernel:?}");
        }
    }
}
