//! Weights for exact data and for `rms` and `sd` noise, from the systems with a ridge τ·D.
//!
//! Let a be the weights that minimise F = P² + τ·aᵀDa, and c the coefficients of the fit with that ridge. If the errors
//! obey eᵀD⁻¹e ≤ B, then ‖f‖² + eᵀD⁻¹e/τ ≤ R² + B/τ, of which the data have spent c·w. With S the rest, the query lies
//! within √(F·S) of a·w, and the weights a ∓ c·√(F/S) prove it. Each end is exact at its own best τ. For Gaussian
//! errors the shortest interval also has weights a, at the τ that minimises its width.

use optrec_core::data::Sites;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::quantile::folded_normal;
use optrec_core::numeric::search::minimise;
use optrec_core::numeric::simd::{LANES, add_lanes, add_scaled, dot, vectorised};
use optrec_core::{Error, Result};
use optrec_dense::{Cholesky, Eigen, Matrix};
use optrec_gp::dense::System;
use optrec_gp::dense::projection::{Projection, Reduced};

use super::power::PowerFunction;
use crate::evidence::{Evidence, Law};

/// The ridge of the one factorisation from which all others are found, relative to the kernel's size. A smaller one would
/// lose digits of the large ridges, and a larger one of the small.
const PIVOT_RIDGE: f64 = 1e-4;

/// What is known besides the data, in the kernel's own norm.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub radius: f64,
    /// The typical noise level, which D is relative to.
    pub noise: f64,
    pub law: Law,
    pub level: f64,
}

impl Budget {
    /// `radius` is in the table's units.
    pub fn new(kernel: &Kernel, evidence: &Evidence, radius: f64, level: f64) -> Self {
        let radius = (radius * kernel.norm_factor()).next_up();
        Self { radius, noise: evidence.typical_level(), law: evidence.law, level }
    }

    pub fn with_radius(self, kernel: &Kernel, radius: f64) -> Self {
        Self { radius: (radius * kernel.norm_factor()).next_up(), ..self }
    }

    /// S, given c·w. It is kept positive, since the radius may be the least norm itself.
    fn spare(&self, ridge: f64, spent: f64) -> f64 {
        let noise = if let Law::Together(length) = self.law { (length * self.noise).powi(2) / ridge } else { 0.0 };
        let whole = self.radius.powi(2) + noise;
        (whole - spent).max(1e-13 * whole.max(spent)).max(f64::MIN_POSITIVE)
    }
}

/// One ridge for all queries: exact for exact data, and near the best otherwise.
pub struct OneRidge {
    pub projection: Projection,
    factor: Cholesky,
    /// No F below this is resolved.
    jitter: f64,
    ridge: f64,
    /// c and c·w, or nothing for Gaussian errors.
    pull: Option<(Vec<f64>, f64)>,
}

impl OneRidge {
    /// From the factored system with this ridge, and the centred values.
    pub fn new(projection: Projection, factor: Cholesky, jitter: f64, values: &[f64], law: Law, ridge: f64) -> Self {
        let pull = (law != Law::Gaussian).then(|| {
            let mut c = Matrix::from_column(values);
            projection.remove_trend(&mut c);
            factor.solve(&mut c);
            projection.remove_trend(&mut c);
            (c.column(0).to_vec(), dot(c.column(0), values))
        });
        Self { projection, factor, jitter, ridge, pull }
    }

    /// A matrix of weights for each end that needs its own, the lower first.
    pub fn propose(&self, Reduced { cross: mut weights, trend, own }: Reduced, budget: Budget) -> Vec<Matrix> {
        self.factor.solve_lower(&mut weights);
        let deviation = |(column, own): (&[f64], f64)| (own - dot(column, column)).max(self.jitter).sqrt();
        let deviations = Vec::from_iter(weights.columns().zip(own).map(deviation));
        self.factor.solve_upper(&mut weights);
        let mut ends = vec![weights; 1 + usize::from(self.pull.is_some())];
        for (end, sign) in ends.iter_mut().zip([1.0, -1.0]) {
            if let Some((pull, spent)) = &self.pull {
                let share = sign / budget.spare(self.ridge, *spent).sqrt();
                end.columns_mut().zip(&deviations).for_each(|(column, size)| add_scaled(column, share * size, pull));
            }
            self.projection.restore(end, &trend);
        }
        ends
    }
}

/// The best ridge for each query and end, from one eigendecomposition.
///
/// With M = L·Lᵀ the system at the pivot ridge τ₀, and L⁻¹·ΠDΠ·L⁻ᵀ = U·diag(ν)·Uᵀ, the system at τ₀ + δ has the inverse
/// L⁻ᵀU·diag(1/(1 + δν))·UᵀL⁻¹. In those coordinates each trial of τ costs n operations.
pub struct AllRidges {
    system: System,
    pivot: f64,
    /// The range of ln τ.
    range: [f64; 2],
    eigen: Eigen,
    /// The coordinates of the data, and of each column of Π·D·T.
    data: Vec<f64>,
    trend_noise: Matrix,
    /// Tᵀ·D·T.
    trend_corner: Matrix,
}

/// Sums over the coordinates at one ridge.
struct Trial {
    /// F, and aᵀDa.
    variance: f64,
    noise: f64,
    /// a·w, less a constant, and c·w.
    centre: f64,
    spent: f64,
}

/// One query's coordinates. At τ₀ + δ its right side is `cross` − δ·`noise`.
struct Query<'a> {
    cross: &'a [f64],
    noise: &'a [f64],
    own: f64,
    own_noise: f64,
}

impl AllRidges {
    /// `values` are those of the evidence, centred.
    pub fn new(power: &PowerFunction, evidence: &Evidence, values: &[f64], budget: Budget) -> Result<Self> {
        let (size, scale, variances) = (evidence.len(), power.scale(), evidence.relative_variances());
        let (pivot, least) = (PIVOT_RIDGE * scale, 2.0 * power.jitter(size));
        let system = power.system(evidence, pivot)?;
        let whiten = |mut columns: Matrix| {
            system.projection.remove_trend(&mut columns);
            system.factor.solve_lower(&mut columns);
            columns
        };
        let root = whiten(Matrix::from_fn(size, size, |i, j| if i == j { variances[i].sqrt() } else { 0.0 }));
        let mut square = Matrix::zeros(size, size);
        square.add_outer(1.0, &root, &root);
        let mut eigen = Eigen::new(&square).ok_or(Error::Numerical("the eigenvalues do not converge"))?;
        eigen.values.iter_mut().for_each(|value| *value = value.clamp(0.0, (1.0 - 1e-13) / pivot));
        let basis = &system.projection.basis;
        let weighted = Matrix::from_fn(size, basis.width(), |i, j| variances[i] * basis[(i, j)]);
        let trend_corner = basis.transposed_times(&weighted);
        let trend_noise = eigen.vectors.transposed_times(&whiten(weighted));
        let data = eigen.vectors.transposed_times(&whiten(Matrix::from_column(values))).column(0).to_vec();
        // Both kinds of noise have their best ridge within a few powers of ten of (noise/radius)², if that is resolved.
        let natural = 2.0 * (budget.noise / budget.radius).ln();
        let low = (natural - 16.0).clamp(least.ln() - 12.0, scale.ln());
        let high = (natural + 16.0).clamp(scale.ln(), (1e7 * scale).ln());
        Ok(Self { system, pivot, range: [low, high], eigen, data, trend_noise, trend_corner })
    }

    /// As [`OneRidge::propose`].
    pub fn propose(&self, queries: &Sites, cross: &Matrix, budget: Budget) -> Vec<Matrix> {
        let Reduced { cross, trend, own } = self.system.whiten(queries, cross.clone());
        let (cross, noise) = (self.eigen.vectors.transposed_times(&cross), self.trend_noise.times(&trend));
        let own_noise = self.trend_corner.times(&trend);
        let signs = if budget.law == Law::Gaussian { &[0.0][..] } else { &[-1.0, 1.0] };
        let ends = signs.iter().map(|&sign| {
            let mut coordinates = Matrix::zeros(cross.height(), cross.width());
            for (j, column) in coordinates.columns_mut().enumerate().filter(|&(j, _)| own[j].is_finite()) {
                let own_noise = dot(trend.column(j), own_noise.column(j));
                let query = Query { cross: cross.column(j), noise: noise.column(j), own: own[j], own_noise };
                self.solve(&query, sign, budget, column);
            }
            let mut weights = self.eigen.vectors.times(&coordinates);
            self.system.factor.solve_upper(&mut weights);
            self.system.projection.restore(&mut weights, &trend);
            weights
        });
        ends.collect()
    }

    /// Finds the coordinates of the best weights for the upper end (`sign` 1), the lower (−1), or Gaussian errors (0).
    fn solve(&self, query: &Query, sign: f64, budget: Budget, coordinates: &mut [f64]) {
        let Budget { radius, noise, level, .. } = budget;
        let end = |logarithm: f64| {
            let (ridge, trial) = (logarithm.exp(), self.trial(query, logarithm.exp()));
            if sign == 0.0 {
                let miss = (trial.variance - ridge * trial.noise).max(self.system.jitter).sqrt();
                folded_normal(radius * miss, noise * trial.noise.sqrt(), level)
            } else {
                sign * trial.centre + trial.variance.sqrt() * budget.spare(ridge, trial.spent).sqrt()
            }
        };
        let ridge = minimise(end, self.range, 3.0, 1e-6).exp();
        let (trial, shift) = (self.trial(query, ridge), ridge - self.pivot);
        let pull = sign * trial.variance.sqrt() / budget.spare(ridge, trial.spent).sqrt();
        for (k, coordinate) in coordinates.iter_mut().enumerate() {
            *coordinate =
                (query.cross[k] - shift * query.noise[k] - pull * self.data[k]) / (1.0 + shift * self.eigen.values[k]);
        }
    }

    fn trial(&self, query: &Query, ridge: f64) -> Trial {
        #[inline(always)]
        fn terms(shift: f64, cross: f64, noise: f64, data: f64, value: f64) -> [f64; 4] {
            let (side, inverse) = (noise.mul_add(-shift, cross), value.mul_add(shift, 1.0).recip());
            let weight = side * inverse;
            [weight * side, weight * value.mul_add(weight, 2.0 * noise), weight * data, data * data * inverse]
        }
        let shift = ridge - self.pivot;
        let [explained, noise, centre, spent] = vectorised!({
            let [cross, noise, data, values] = [query.cross, query.noise, &self.data, &self.eigen.values];
            let chunks = (cross.as_chunks::<LANES>().0.iter().zip(noise.as_chunks::<LANES>().0))
                .zip(data.as_chunks::<LANES>().0.iter().zip(values.as_chunks::<LANES>().0));
            let mut lanes = [[0.0; LANES]; 4];
            for ((cross, noise), (data, values)) in chunks {
                for lane in 0..LANES {
                    let terms = terms(shift, cross[lane], noise[lane], data[lane], values[lane]);
                    (0..4).for_each(|k| lanes[k][lane] += terms[k]);
                }
            }
            let mut sums = lanes.map(add_lanes);
            for i in cross.len() / LANES * LANES..cross.len() {
                let terms = terms(shift, cross[i], noise[i], data[i], values[i]);
                (0..4).for_each(|k| sums[k] += terms[k]);
            }
            sums
        });
        let noise = (query.own_noise + noise).max(0.0);
        let variance = (query.own + shift * query.own_noise - explained).max(ridge * noise + self.system.jitter);
        Trial { variance, noise, centre, spent }
    }
}
