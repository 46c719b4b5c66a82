//! The rows of each site, pooled into their mean and their scatter about it. A Gaussian process needs no more.

use std::ops::Range;

use optrec_core::data::{QUIETEST, Samples, Sites};
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::parallel;

/// What the rows at one site say. Variances are relative to that of a typical row.
#[derive(Debug, Clone)]
pub struct Pool {
    /// The rows that count as separate measurements.
    pub rows: Range<usize>,
    pub mean: f64,
    /// The variance of the mean.
    pub variance: f64,
    /// The weighted sum of squares about the mean, and its degrees of freedom.
    pub scatter: f64,
    pub freedom: usize,
}

#[derive(Debug, Clone)]
pub struct Pooled {
    pub sites: Sites,
    pub pools: Vec<Pool>,
    /// The root mean square of the column of levels, or 1 if there is none.
    pub typical_level: f64,
}

impl Pooled {
    /// Where most repeated sites repeat their value too, such rows are taken for copies. They add weight to their site,
    /// but do not count as a second opinion on it, which would suggest that there is no noise.
    pub fn new(samples: &Samples) -> Self {
        let (sites, values) = (samples.sites(), samples.values());
        let typical_level = samples.levels().map_or(1.0, |levels| root_mean_square(&levels.values));
        let mut pooled = Self { sites: sites.clone(), pools: Vec::new(), typical_level };
        if sites.rises() || sites.runs().all(|run| run.len() == 1) {
            let alone = |row: usize| {
                let variance = pooled.row_variance(samples, row);
                Pool { rows: row..row + 1, mean: values[row], variance, scatter: 0.0, freedom: 0 }
            };
            return Self { pools: parallel::fill(samples.len(), alone), ..pooled };
        }
        let agrees = |run: &Range<usize>| run.clone().all(|row| values[row] == values[run.start]);
        let repeated = || sites.runs().filter(|run| run.len() > 1);
        let has_copies = 2 * repeated().filter(agrees).count() > repeated().count();
        pooled.pools = Vec::from_iter(sites.runs().map(|run| {
            let (first, weight) = (values[run.start], |row: usize| pooled.row_variance(samples, row).recip());
            let variance = run.clone().map(weight).sum::<f64>().recip();
            let mean = first + variance * run.clone().map(|row| weight(row) * (values[row] - first)).sum::<f64>();
            let scatter = run.clone().map(|row| weight(row) * (values[row] - mean).powi(2)).sum();
            let rows = if has_copies && agrees(&run) { run.start..run.start + 1 } else { run };
            Pool { freedom: rows.len() - 1, rows, mean, variance, scatter }
        }));
        pooled.sites = sites.select(pooled.pools.iter().map(|pool| pool.rows.start));
        pooled
    }

    /// The variance of one row, relative to that of a typical one.
    #[inline]
    pub fn row_variance(&self, samples: &Samples, row: usize) -> f64 {
        match samples.slope_units() {
            Some(units) => samples.sites().functional(row).noise_unit(units).powi(2),
            None => samples.levels().map_or(1.0, |levels| self.variance_at_level(levels.values[row])),
        }
    }

    /// The same for a row whose column gives this level.
    pub fn variance_at_level(&self, level: f64) -> f64 {
        if self.typical_level > 0.0 { (level / self.typical_level).powi(2).max(QUIETEST) } else { 1.0 }
    }

    pub fn len(&self) -> usize {
        self.pools.len()
    }

    pub fn means(&self) -> Vec<f64> {
        parallel::fill(self.len(), |site| self.pools[site].mean)
    }

    pub fn select(&self, sites: &[usize]) -> Self {
        let pools = sites.iter().map(|&i| self.pools[i].clone()).collect();
        Self { sites: self.sites.select(sites.iter().copied()), pools, typical_level: self.typical_level }
    }
}
