//! The covariance of a Gaussian process between sites, given the data of a system.

use optrec_core::data::Sites;
use optrec_core::numeric::parallel;
use optrec_dense::Matrix;

use super::System;

impl System {
    /// A row for each site, and a column for each from `first` on. `diagonal` is as it was for [`System::new`].
    ///
    /// With u the whitened kernel values of a site, t its trend and h = Tᵀk − Tᵀ(G + D)T·t/2, the covariance is
    /// k(x, y) − u(x)·u(y) − t(x)·h(y) − h(x)·t(y). The data must determine the trend.
    pub fn covariances(&self, sites: &Sites, first: usize, diagonal: impl Fn(usize) -> f64) -> Matrix {
        let (cross, basis) = (self.translates.cross(sites), &self.projection.basis);
        let mut halves = basis.transposed_times(&cross);
        let whitened = self.whiten(sites, cross);
        let (u, t, mut pulled) = (&whitened.cross, &whitened.trend, self.translates.gram().symmetric_times(basis));
        for (pulled, term) in pulled.columns_mut().zip(basis.columns()) {
            (0..term.len()).for_each(|i| pulled[i] += (diagonal(i) + self.jitter) * term[i]);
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
}

#[cfg(test)]
mod tests {
    use optrec_core::kernel::Kernel;

    use super::*;

    /// One more measurement at c lowers the variance at x by C(x, c)²/(C(c, c) + noise).
    #[test]
    fn a_covariance_gives_what_one_more_site_does() {
        let sites = Sites::from_flat(2, (0..24).map(|k| (f64::from(k * k) * 0.37).fract()).collect());
        let (kernel, noise, pair) = (Kernel::thin_plate(&sites), |_| 1e-3, sites.select([11, 10]));
        let [before, after] = [10, 11].map(|count| System::new(&kernel, &sites.select(0..count), noise).unwrap());
        let (c, variances) = (before.covariances(&pair, 1, noise), before.variances(&pair));
        assert!((c[(1, 0)] - variances[1]).abs() < 1e-13);
        assert!((variances[0] - c[(0, 0)].powi(2) / (variances[1] + 1e-3) - after.variances(&pair)[0]).abs() < 1e-13);
    }
}
