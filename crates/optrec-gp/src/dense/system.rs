//! The factored system [G + D, T; Tᵀ, 0] of a kernel on some sites, with a diagonal D for the noise.
//!
//! Cost: n³/3 operations and n²/2 numbers to factor; n² operations for each right side.

use optrec_core::data::Sites;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::trend::Monomials;
use optrec_core::kernel::{Kernel, Translates};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::dot;
use optrec_core::numeric::statistics::extent;
use optrec_core::spec::Trend;
use optrec_core::{Error, Result};
use optrec_dense::{Cholesky, Matrix};

use super::projection::{Projection, Reduced};
use crate::Residual;

#[derive(Debug)]
pub struct System {
    pub kernel: Kernel,
    pub sites: Sites,
    pub translates: Translates,
    pub monomials: Monomials,
    pub projection: Projection,
    pub factor: Cholesky,
    /// D.
    pub noise: Vec<f64>,
    /// What was added to each entry of D so that the factor exists.
    pub jitter: f64,
}

impl System {
    /// `diagonal(i)` is the entry of D for site `i`.
    pub fn new(kernel: &Kernel, sites: &Sites, diagonal: impl Fn(usize) -> f64) -> Result<Self> {
        let (size, extent, noise) = (sites.len(), sites.extent(), Vec::from_iter((0..sites.len()).map(diagonal)));
        let (translates, monomials) = (kernel.at(sites), Monomials::new(kernel.trend, &extent));
        let (terms, scale) = (monomials.at(sites), kernel.largest(&extent));
        let sizes = Vec::from_iter(
            sites.functionals().take_while(|_| !sites.are_points()).map(|one| kernel.size(&one).powi(2).max(1e-200)),
        );
        let square = |i: usize| sizes.get(i).copied().unwrap_or(1.0);
        let weight = scale + (0..size).map(|i| noise[i] / square(i)).sum::<f64>() / size as f64;
        for attempt in 0..5 {
            let jitter = (size + 16) as f64 * UNIT * weight * 30f64.powi(attempt);
            let mut matrix = translates.gram();
            (0..size).for_each(|i| matrix[(i, i)] += noise[i] + jitter * square(i));
            let projection = Projection::new(&mut matrix, &terms, weight);
            if let Some(factor) = Cholesky::new(matrix) {
                let (kernel, sites) = (kernel.clone(), sites.clone());
                return Ok(Self { kernel, sites, translates, monomials, projection, factor, noise, jitter });
            }
        }
        Err(Error::Numerical("the kernel matrix has no Cholesky factor"))
    }

    /// Sites beyond those that the trend uses up.
    pub fn freedom(&self) -> usize {
        self.sites.len() - self.projection.basis.width()
    }

    /// The kernel coefficients c of the fit to these values. Its misfits are D·c.
    pub fn coefficients(&self, values: &[f64]) -> Vec<f64> {
        let mut side = Matrix::from_column(&centred_at(self.kernel.trend, &self.sites, values).1);
        self.projection.remove_trend(&mut side);
        self.factor.solve(&mut side);
        self.projection.remove_trend(&mut side);
        side.column(0).to_vec()
    }

    /// The function that minimises ‖f‖² + Σ (f(xᵢ) − valueᵢ)²/Dᵢ.
    pub fn fit(&self, values: &[f64]) -> KernelSum {
        let (weights, (centre, values)) =
            (self.coefficients(values), centred_at(self.kernel.trend, &self.sites, values));
        let trend = Vec::from_iter(self.projection.basis.columns().map(|term| dot(term, &values)));
        let polynomial = self.monomials.polynomial(&self.projection.trend_coefficients(&weights, &trend), centre);
        KernelSum { kernel: self.kernel.clone(), centres: self.sites.clone(), weights: weights.into(), polynomial }
    }

    /// Reduces queries, given their kernel values, and applies L⁻¹ to what is left of those.
    pub fn whiten(&self, queries: &Sites, cross: Matrix) -> Reduced {
        let mut reduced = self.projection.reduce_kinds(cross, &self.monomials, &self.translates, queries);
        self.factor.solve_lower(&mut reduced.cross);
        reduced
    }

    /// The weights that minimise P² + aᵀDa for each query, given its kernel values. The fit is their sum with the values.
    pub fn weights(&self, queries: &Sites, cross: Matrix) -> Matrix {
        let Reduced { cross: mut weights, trend, .. } = self.whiten(queries, cross);
        self.factor.solve_upper(&mut weights);
        self.projection.restore(&mut weights, &trend);
        weights
    }

    /// The least of P² + aᵀDa over all weights, at each query: the variance of a Gaussian process there. An estimate.
    pub fn variances(&self, queries: &Sites) -> Vec<f64> {
        if queries.are_points() {
            return self.variances_of(&self.whiten(queries, self.translates.cross(queries)));
        }
        let factors = self.kernel.normalisers(queries);
        let scaled = queries.scaled(&factors);
        let variances = self.variances_of(&self.whiten(&scaled, self.translates.cross(&scaled)));
        variances.into_iter().zip(factors).map(|(variance, factor)| variance / factor / factor).collect()
    }

    /// The same from whitened queries. Nothing below the jitter is resolved.
    fn variances_of(&self, whitened: &Reduced) -> Vec<f64> {
        let left = whitened.cross.columns().zip(&whitened.own).map(|(column, own)| own - dot(column, column));
        left.map(|variance| if variance.is_nan() { f64::INFINITY } else { variance.max(self.jitter) }).collect()
    }

    /// The kriging covariance, with a row for each site and a column for each from `first` on.
    ///
    /// With u the whitened kernel values of a site, t its trend and h = Tᵀk − Tᵀ(G + D)T·t/2, the covariance is
    /// k(x, y) − u(x)·u(y) − t(x)·h(y) − h(x)·t(y). The data must determine the trend.
    pub fn covariances(&self, sites: &Sites, first: usize) -> Matrix {
        let (cross, basis) = (self.translates.cross(sites), &self.projection.basis);
        let mut halves = basis.transposed_times(&cross);
        let whitened = self.whiten(sites, cross);
        let (u, t, mut pulled) = (&whitened.cross, &whitened.trend, self.translates.gram().symmetric_times(basis));
        for (pulled, term) in pulled.columns_mut().zip(basis.columns()) {
            (0..term.len()).for_each(|i| pulled[i] += (self.noise[i] + self.jitter) * term[i]);
        }
        halves.add_product(-0.5, &basis.transposed_times(&pulled), t);
        let stacked = |parts: [&Matrix; 3], first: usize| {
            let mut stack = Matrix::zeros(parts.iter().map(|part| part.height()).sum(), sites.len() - first);
            for (j, column) in stack.columns_mut().enumerate() {
                column.copy_from_slice(&parts.map(|part| part.column(first + j)).concat());
            }
            stack
        };
        let mut covariances = stacked([u, t, &halves], 0).transposed_times(&stacked([u, &halves, t], first));
        let (translates, mut columns) =
            (self.kernel.at(sites), Vec::from_iter(covariances.columns_mut().zip(sites.iter().skip(first))));
        parallel::map(columns.chunks_mut(64), |columns| {
            let mut prior = vec![0.0; sites.len()];
            for (column, site) in columns {
                translates.values(site, 0, &mut prior);
                column.iter_mut().zip(&prior).for_each(|(entry, prior)| *entry = prior - *entry);
            }
        });
        covariances
    }

    /// The lower triangle of the matrix that takes values to their coefficients, and the translates.
    pub fn into_precision(self) -> (Matrix, Translates) {
        let mut precision = self.factor.into_inverse();
        precision.add_outer(-self.projection.weight.recip(), &self.projection.basis, &self.projection.basis);
        (precision, self.translates)
    }

    /// Leave-one-out residuals of these values at some sites, by Dubrule's (1983) formula: a site's coefficient over its
    /// diagonal entry of the precision matrix. They cost the cube of the number of sites from the first of them on.
    ///
    /// A value and the slopes at its point, if they follow each other, are left out together.
    pub fn residuals(&self, values: &[f64], sites: &[usize]) -> Vec<Residual> {
        let Some(first) = sites.iter().map(|&site| self.sites.at_one_point(site).start).min() else {
            return Vec::new();
        };
        let (coefficients, inverse) = (self.coefficients(values), self.factor.inverse_factor(self.sites.len() - first));
        let leverage = |i: usize, j: usize| self.projection.basis.columns().map(|term| term[i] * term[j]).sum::<f64>();
        let precision = |i: usize, j: usize| {
            let [a, b] = [i, j].map(|site| &inverse.column(site - first)[i.max(j) - first..]);
            dot(a, b) - leverage(i, j) / self.projection.weight
        };
        let residual = |&site: &usize| {
            let group = Vec::from_iter(self.sites.at_one_point(site));
            let is_needed = group.iter().any(|&own| leverage(own, own) >= 1.0 - 1e-9)
                || group.len() > 1 && group.len() == values.len();
            let corner = Matrix::from_fn(group.len(), group.len(), |i, j| precision(group[i], group[j]));
            let mut sides =
                Matrix::from_fn(group.len(), 2, |k, side| [coefficients[group[k]], f64::from(group[k] == site)][side]);
            Cholesky::new(corner).filter(|_| !is_needed)?.solve(&mut sides);
            let size = if self.sites.are_points() { 1.0 } else { self.kernel.size(&self.sites.functional(site)) };
            let variance = (sides[(site - group[0], 1)] - self.noise[site]).max(self.jitter * size * size);
            Some(Residual { site, error: sides[(site - group[0], 0)], variance })
        };
        sites.iter().filter_map(residual).collect()
    }
}

/// Takes the middle of their range off the values, where the trend can put it back. An offset then costs no digits.
pub fn centred(trend: Trend, values: &[f64]) -> (f64, Vec<f64>) {
    let [low, high] = extent(values.iter().copied());
    let centre = if trend == Trend::None { 0.0 } else { low.midpoint(high) };
    (centre, values.iter().map(|value| value - centre).collect())
}

/// The same for any sites, each of which sees its own share of a constant.
pub fn centred_at(trend: Trend, sites: &Sites, values: &[f64]) -> (f64, Vec<f64>) {
    if sites.are_points() {
        return centred(trend, values);
    }
    let levels = Vec::from_iter((0..values.len()).filter(|&row| sites.mass(row) == 1.0).map(|row| values[row]));
    let centre = if levels.is_empty() { 0.0 } else { centred(trend, &levels).0 };
    (centre, values.iter().enumerate().map(|(row, value)| value - centre * sites.mass(row)).collect())
}

#[cfg(test)]
mod tests {
    use optrec_core::kernel::Profile;
    use optrec_core::spec::Smoothness;

    use super::*;

    /// With exact data the kernel e^−r is Markov: only the two ends of a gap matter, and the closed form is known.
    #[test]
    fn exponential_kernel_matches_its_closed_form() {
        let kernel = Kernel::new(Profile::Matern(Smoothness::Half), vec![1.0], Trend::None);
        let system = System::new(&kernel, &Sites::from_flat(1, vec![-2.0, 0.0, 1.0, 4.0]), |_| 0.0).unwrap();
        let (query, a, b) = (Sites::from_flat(1, vec![0.3]), 0.3_f64.sinh(), 0.7_f64.sinh());
        let value = system.fit(&[9.0, 2.0, 5.0, -7.0]).values(&query)[0];
        assert!((value - (2.0 * b + 5.0 * a) / 1f64.sinh()).abs() < 1e-12);
        assert!((system.variances(&query)[0] - 2.0 * a * b / 1f64.sinh()).abs() < 1e-12);
    }
}
