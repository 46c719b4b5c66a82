//! Widths of a kernel's unit ball, from the eigenvalues λ₀ ≥ λ₁ ≥ … of the kernel on the domain.
//!
//! The Gelfand width in L₂ is √λ_m. A trend of r terms uses up r functionals, and is projected out. On a grid, the means
//! of each cell's corners bound the norm of the multilinear interpolant from below and the trapezoid rule from above,
//! and the kernel's modulus bounds the rest. In the sup norm, m functionals leave a variance at some node that is at
//! least the mean one, which is at least the sum of the eigenvalues from the m-th on.

use optrec_core::data::{Domain, Sites};
use optrec_core::kernel::Kernel;
use optrec_core::kernel::trend::Monomials;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::rounding::{Enclosure, UNIT};
use optrec_core::numeric::simd::{dot, largest};
use optrec_core::spatial::grid;
use optrec_core::{Error, Result};
use optrec_dense::{Eigen, Matrix};
use optrec_gp::dense::System;
use optrec_gp::dense::projection::Projection;

use super::{Measurements, cosines};
use crate::design::KernelPrior;

/// Nodes whose kernel matrix is decomposed. More narrow the bracket, at a cost of their cube.
const NODES: f64 = 1000.0;
/// A grid is used in up to this many dimensions. Derived: in more, it would have under six nodes along each side.
const MOST_GRIDDED: usize = 3;

pub struct Spectrum<'a> {
    prior: &'a KernelPrior,
    sides: Vec<f64>,
    q: f64,
    /// Those of the nodes, weighted by their volumes.
    nodes: Eigenvalues,
    /// On a grid, those of the cells.
    cells: Option<Eigenvalues>,
    /// The L₂ distance of a function from its interpolant on that grid; infinite if there is none.
    interpolation_error: f64,
}

/// Enclosures from the largest down, and the rank of the trend.
struct Eigenvalues {
    values: Vec<Enclosure>,
    rank: usize,
    nodes: Sites,
    /// Weights on the nodes: those that measure the trend, and then each eigenfunction.
    weights: Vec<Vec<f64>>,
}

impl<'a> Spectrum<'a> {
    /// `probes` serve as nodes where there are too many dimensions for a grid.
    pub fn new(prior: &'a KernelPrior, domain: &Domain, probes: &Sites, q: f64) -> Result<Self> {
        let sides = Vec::from_iter(domain.sides().iter().map(|[low, high]| high - low));
        let (kernel, volume) = (&prior.kernel, sides.iter().product::<f64>());
        let weighted = |nodes: &Sites, volumes: &[f64]| {
            let roots = Matrix::from_fn(nodes.len(), nodes.len(), |i, j| f64::from(i == j) * volumes[i].sqrt());
            Eigenvalues::new(kernel, nodes, &roots, volume)
        };
        if sides.len() > MOST_GRIDDED {
            let nodes = weighted(probes, &vec![volume / probes.len() as f64; probes.len()])?;
            return Ok(Self { prior, sides, q, nodes, cells: None, interpolation_error: f64::INFINITY });
        }
        let shape =
            grid::shape(&Vec::from_iter(sides.iter().zip(&kernel.lengths).map(|(side, length)| side / length)), NODES);
        let cuts = Vec::from_iter(domain.sides().iter().zip(&shape).map(|(&side, &cells)| grid::cuts(side, cells)));
        let grid::Cubature { sites: nodes, volumes } =
            grid::product(&Vec::from_iter(cuts.iter().map(|cuts| grid::trapezoid(cuts))));
        let count = shape.iter().product();
        let corner_means = Matrix::from_fn(nodes.len(), count, |mut node, mut cell| {
            let shares = shape.iter().map(|&cells| {
                let is_corner = (node % (cells + 1)).wrapping_sub(cell % cells) <= 1;
                (node, cell) = (node / (cells + 1), cell / cells);
                f64::from(is_corner) / 2.0
            });
            shares.product::<f64>() * (volume / count as f64).sqrt()
        });
        let steps = cuts.iter().map(|cuts| cuts.windows(2).fold(0.0, |most, cell| (cell[1] - cell[0]).max(most)));
        let cells = Some(Eigenvalues::new(kernel, &nodes, &corner_means, volume)?);
        let interpolation_error = kernel.modulus(steps) * volume.sqrt();
        Ok(Self { prior, sides, q, nodes: weighted(&nodes, &volumes)?, cells, interpolation_error })
    }

    /// A lower bound on the Gelfand width. The L₂ norm bounds that in L_q from below if q ≥ 2.
    pub fn lower(&self, size: usize) -> f64 {
        let on_grid = self.cells.as_ref().and_then(|cells| cells.from(size).first());
        let on_grid = on_grid.map_or(0.0, |value| value.low.max(0.0).sqrt() - self.interpolation_error);
        let mut low = self.by_sines(size).sqrt().max(on_grid);
        if self.q == f64::INFINITY {
            low = low.max(self.nodes.from(size).iter().map(|value| value.low.max(0.0)).sum::<f64>().sqrt());
        }
        if self.q >= 2.0 { self.scaled(low) } else { 0.0 }
    }

    /// An upper bound on it for q ≤ 2, and the measurements that attain that.
    pub fn upper(&self, size: usize) -> Option<(f64, Measurements)> {
        let Eigenvalues { rank, nodes, weights, .. } = &self.nodes;
        let value = self.nodes.from(size).first().filter(|_| self.q <= 2.0 && self.cells.is_some() && size >= *rank)?;
        let sums = Measurements::Sums {
            nodes: nodes.iter().map(<[f64]>::to_vec).collect(),
            weights: weights[..size].to_vec(),
        };
        Some((self.scaled(value.high.sqrt() + self.interpolation_error), sums))
    }

    /// A width of the unit ball in L₂, for the class's radius and in L_q, by Hölder's inequality.
    fn scaled(&self, width: f64) -> f64 {
        self.prior.unit * (width * self.sides.iter().product::<f64>().powf(self.q.recip() - 0.5))
    }

    /// A lower bound on λ_m in any dimension, which is the better one for a rough kernel. The first m + 1 products of
    /// sines on the box have a mean squared frequency of at most some μ. The kernel's spectral density S is convex in
    /// that square, so by Jensen's inequality the kernel's quadratic form on them is at least S(μ).
    fn by_sines(&self, size: usize) -> f64 {
        let lengths = &self.prior.kernel.lengths;
        let sides = Vec::from_iter(self.sides.iter().zip(lengths).map(|(side, length)| side / length));
        let square = cosines::lowest(&sides, 1, size + 1)[size].0;
        let logarithm = self.prior.kernel.radial().ln_spectrum(lengths.len(), square);
        (logarithm + lengths.iter().map(|length| length.ln()).sum::<f64>()).exp()
    }
}

impl Eigenvalues {
    /// Those of the kernel on some mixes of nodes, one in each column, whose matrix has a squared norm of at most the
    /// volume over each node.
    fn new(kernel: &Kernel, nodes: &Sites, mixes: &Matrix, volume: f64) -> Result<Self> {
        let mut matrix = mixes.transposed_times(&kernel.at(nodes).gram().symmetric_times(mixes));
        let terms = mixes.transposed_times(&Monomials::new(kernel.trend, &nodes.extent()).at(nodes));
        let trend = Projection::new(&mut matrix, &terms, 0.0).basis;
        let Eigen { values, vectors } =
            Eigen::new(&matrix).ok_or(Error::Numerical("the kernel's eigenvalues were not found"))?;
        // For A·V − V·Λ = R and VᵀV = I + E with ‖E‖ < 1/2, no eigenvalue is off by more than 2·‖R‖ (Kahan, 1967).
        let (image, square, size) =
            (matrix.symmetric_times(&vectors), vectors.transposed_times(&vectors), values.len());
        let entries = (0..size).flat_map(|j| (0..size).map(move |i| (i, j)));
        let residual = norm(entries.clone().map(|(i, j)| image[(i, j)] - vectors[(i, j)] * values[j]), 2.0);
        let is_basis = norm(entries.map(|(i, j)| square[(i, j)] - f64::from(i == j)), 2.0) < 0.25;
        let rounding =
            (kernel.entry_error() + 16.0 * UNIT * nodes.len() as f64) * kernel.largest(&nodes.extent()) * volume;
        let margin = if is_basis { 2.0 * residual + rounding } else { f64::INFINITY };
        let (of_trend, of_vectors) = (mixes.times(&trend), mixes.times(&vectors));
        let weights =
            of_trend.columns().chain((0..size).rev().map(|k| of_vectors.column(k))).map(<[f64]>::to_vec).collect();
        let values = values.iter().rev().map(|&value| Enclosure::exact(value).widen(margin)).collect();
        Ok(Self { values, rank: trend.width(), nodes: nodes.clone(), weights })
    }

    /// Those that so many functionals leave.
    fn from(&self, size: usize) -> &[Enclosure] {
        self.values.get(size.saturating_sub(self.rank)..).unwrap_or_default()
    }
}

/// The values at the probes of the function of norm 1 that vanishes at some sites and is largest in L₂: an estimate, by
/// the power method. None if the sites do not determine the trend.
pub fn leading_eigenfunction(kernel: &Kernel, sites: &Sites, probes: &Sites) -> Result<Option<Vec<f64>>> {
    let system = System::new(kernel, sites, |_| 0.0)?;
    let variances = system.variances(probes);
    if largest(&variances) == f64::INFINITY {
        return Ok(None);
    }
    let (covariance, mut vector, mut value) = (system.covariances(probes, 0), Matrix::from_column(&variances), 0.0);
    for _ in 0..40 {
        vector = covariance.times(&vector);
        value = dot(vector.column(0), vector.column(0)).sqrt().max(f64::MIN_POSITIVE);
        vector.column_mut(0).iter_mut().for_each(|entry| *entry /= value);
    }
    Ok(Some(vector.column(0).iter().map(|entry| entry * value.sqrt()).collect()))
}
