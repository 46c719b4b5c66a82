//! The functions k(·, c) for a list of centres c: kernel matrices and sums, in blocked and vectorised loops.
//!
//! Coordinates are subtracted before they are scaled, so an offset in the data costs no accuracy.

use optrec_dense::Matrix;

use super::Kernel;
use super::mapped::Mapped;
use super::nodes::{Fineness, Nodes};
use super::radial::Radial;
use crate::data::Sites;
use crate::numeric::parallel;
use crate::numeric::simd::{VECTOR, bulk, dot, inline_dot, vectorised};

/// Kernel values that are worked on at once: enough to fill the vectors, and few enough for the first-level cache.
const CHUNK: usize = 128;
/// The same for the short runs of several sites.
const RUNS: usize = 4 * CHUNK;

impl Kernel {
    /// The functions k(·, c) for each of the centres c.
    pub fn at(&self, centres: &Sites) -> Translates {
        let nodes = (!centres.are_points()).then(|| Nodes::new(centres, Fineness::Spacing(&self.spacing(centres))));
        let points = nodes.as_ref().map_or(centres, |nodes| &nodes.points);
        let axes = Matrix::from_fn(points.len(), points.dimension(), |i, axis| points.get(i)[axis]);
        let mapped = self.composite.as_ref().map(|composite| Mapped::new(composite, points));
        let sloped = nodes.iter().flat_map(|nodes| &nodes.slopes).zip(mapped.iter().cycle());
        let directions = sloped.map(|(&(node, axis), mapped)| mapped.direction(points.get(node), axis));
        Translates {
            directions: directions.collect(),
            kernel: self.clone(),
            radial: self.radial(),
            rates: self.rates(),
            centres: centres.clone(),
            nodes,
            axes,
            mapped,
        }
    }
}

/// Where the centres are not all values, the methods that take one site work on their nodes.
#[derive(Debug)]
pub struct Translates {
    pub(super) kernel: Kernel,
    pub(super) radial: Radial,
    pub(super) rates: Vec<f64>,
    pub(super) centres: Sites,
    pub(super) nodes: Option<Nodes>,
    axes: Matrix,
    mapped: Option<Mapped>,
    /// For a composite kernel, how its features move at each node that takes a slope.
    pub(super) directions: Vec<Vec<f64>>,
}

impl Translates {
    /// The translates of each factor, if the kernel is composite.
    pub fn mapped(&self) -> Option<&Mapped> {
        self.mapped.as_ref()
    }

    /// The number of centres.
    pub fn count(&self) -> usize {
        self.centres.len()
    }

    pub fn node_count(&self) -> usize {
        self.axes.height()
    }

    /// One coordinate of every centre, and the rate that scales it.
    pub fn axis(&self, axis: usize) -> (&[f64], f64) {
        (self.axes.column(axis), self.rates[axis])
    }

    /// Fills `out` with k(site, c), for the centres from `first` on.
    pub fn values(&self, site: &[f64], first: usize, out: &mut [f64]) {
        if let Some(mapped) = &self.mapped {
            return mapped.values(site, first, out);
        }
        vectorised!(for (index, chunk) in out.chunks_mut(CHUNK).enumerate() {
            self.squares(site, first + index * CHUNK, chunk);
            self.radial.evaluate::<false>(chunk);
        });
    }

    /// The same for each of some points, given by their coordinates, with an equal run of `out` for each. Short runs are
    /// several times as quick together.
    pub fn values_at_each(&self, points: &[f64], first: usize, out: &mut [f64]) {
        let dimension = self.rates.len();
        let run = out.len() / (points.len() / dimension);
        if self.mapped.is_some() || run > 2 * CHUNK {
            return points
                .chunks(dimension)
                .zip(out.chunks_mut(run))
                .for_each(|(site, out)| self.values(site, first, out));
        }
        let together = RUNS / run;
        vectorised!(for (points, out) in points.chunks(together * dimension).zip(out.chunks_mut(together * run)) {
            for (site, out) in points.chunks(dimension).zip(out.chunks_mut(run)) {
                self.squares(site, first, out);
            }
            self.radial.evaluate::<false>(out);
        });
    }

    /// As [`Translates::values`], for the decay h = −2·φ′(r²), taken as 0 where it is undefined. With u an offset over its
    /// length ℓ, ∂k/∂x = −h·u/ℓ and ∂k/∂(ln ℓ) = h·u².
    pub fn decays(&self, site: &[f64], first: usize, out: &mut [f64]) {
        vectorised!(for (index, chunk) in out.chunks_mut(CHUNK).enumerate() {
            self.squares(site, first + index * CHUNK, chunk);
            self.radial.evaluate::<true>(chunk);
        });
    }

    /// Σ weightᵢ·k(site, cᵢ).
    pub fn sum(&self, site: &[f64], weights: &[f64]) -> f64 {
        if let Some(mapped) = &self.mapped {
            let mut values = vec![0.0; weights.len()];
            mapped.values(site, 0, &mut values);
            return dot(&values, weights);
        }
        let (mut buffer, mut sum) = ([0.0; CHUNK], 0.0);
        vectorised!(for (index, weights) in weights.chunks(CHUNK).enumerate() {
            let chunk = &mut buffer[..weights.len()];
            self.squares(site, index * CHUNK, chunk);
            self.radial.evaluate::<false>(chunk);
            sum += inline_dot(chunk, weights);
        });
        sum
    }

    /// Adds to a list [`Translates::sum`] at each of some points, given by their coordinates.
    pub(super) fn push_sums(&self, points: &[f64], weights: &[f64], sums: &mut Vec<f64>) {
        let (dimension, run) = (self.rates.len(), weights.len());
        if !(1..=2 * CHUNK).contains(&run) {
            return sums.extend(points.chunks(dimension).map(|site| self.sum(site, weights)));
        }
        let mut buffer = [0.0; RUNS];
        for points in points.chunks(RUNS / run * dimension) {
            let values = &mut buffer[..points.len() / dimension * run];
            self.values_at_each(points, 0, values);
            vectorised!(for values in values.chunks(run) {
                sums.push(inline_dot(values, weights));
            });
        }
    }

    /// [`Translates::sum`] at each site.
    pub fn sums(&self, sites: &Sites, weights: &[f64]) -> Vec<f64> {
        if self.nodes.is_some() || !sites.are_points() {
            return self.sums_of_functionals(sites, weights);
        }
        let sums = |points: &[f64]| {
            let mut sums = Vec::with_capacity(points.len() / sites.dimension());
            self.push_sums(points, weights, &mut sums);
            sums
        };
        match sites.len() > self.sites_per_task() {
            true => parallel::map(sites.coordinates().chunks(self.sites_per_task() * sites.dimension()), sums).concat(),
            false => sums(sites.coordinates()),
        }
    }

    /// How many sites make a task that is worth a thread: some 200,000 kernel values, with 50 for the overhead of a site.
    pub(super) fn sites_per_task(&self) -> usize {
        (200_000 / (self.count() + 50)).max(1)
    }

    /// The lower triangle of the kernel matrix of the centres.
    pub fn gram(&self) -> Matrix {
        if self.nodes.is_some() {
            return self.gram_of_functionals(None);
        }
        let mut gram = Matrix::zeros(self.count(), self.count());
        let mut columns = Vec::from_iter(gram.columns_mut().enumerate());
        parallel::map(columns.chunks_mut(self.sites_per_task()), |columns| {
            columns.iter_mut().for_each(|(j, column)| self.values(self.centres.get(*j), *j, &mut column[*j..]));
        });
        gram
    }

    /// A column of k(site, c) for each site.
    pub fn cross(&self, sites: &Sites) -> Matrix {
        if self.nodes.is_some() || !sites.are_points() {
            return self.cross_of_functionals(sites);
        }
        let mut cross = Matrix::zeros(self.count(), sites.len());
        cross.columns_mut().zip(sites.iter()).for_each(|(column, site)| self.values(site, 0, column));
        cross
    }

    #[inline(always)]
    fn squares(&self, site: &[f64], first: usize, out: &mut [f64]) {
        let (count, body) = (out.len(), bulk(out.len()));
        if body > 0 {
            self.bulk_squares(site, first, &mut out[..body]);
        }
        for start in (body..count).step_by(VECTOR) {
            let (start, mut squares) = (start.min(count - VECTOR), [0.0; VECTOR]);
            for (axis, (&x, &rate)) in site.iter().zip(&self.rates).enumerate() {
                let centres: [f64; VECTOR] = self.axes.column(axis)[first + start..].as_chunks().0[0];
                for lane in 0..VECTOR {
                    let offset = (centres[lane] - x) * rate;
                    squares[lane] = offset.mul_add(offset, squares[lane]);
                }
            }
            out[start..start + VECTOR].copy_from_slice(&squares);
        }
    }

    #[inline(always)]
    fn bulk_squares(&self, site: &[f64], first: usize, out: &mut [f64]) {
        match site.len() {
            1 => self.first_squares::<1>(site, first, out),
            2 => self.first_squares::<2>(site, first, out),
            _ => self.first_squares::<3>(site, first, out),
        }
        for (axis, (&x, &rate)) in site.iter().zip(&self.rates).enumerate().skip(3) {
            for (square, centre) in out.iter_mut().zip(&self.axes.column(axis)[first..]) {
                let offset = (centre - x) * rate;
                *square = offset.mul_add(offset, *square);
            }
        }
    }

    /// The part of each square that the first few axes give, in one pass.
    #[inline(always)]
    fn first_squares<const AXES: usize>(&self, site: &[f64], first: usize, out: &mut [f64]) {
        let mut axes = [(&[][..], 0.0, 0.0); AXES];
        for (axis, slot) in axes.iter_mut().enumerate() {
            *slot = (&self.axes.column(axis)[first..][..out.len()], site[axis], self.rates[axis]);
        }
        for i in 0..out.len() {
            let mut square = 0.0;
            for (axis, (centres, x, rate)) in axes.iter().enumerate() {
                let offset = (centres[i] - x) * rate;
                square = if axis == 0 { offset * offset } else { offset.mul_add(offset, square) };
            }
            out[i] = square;
        }
    }
}
