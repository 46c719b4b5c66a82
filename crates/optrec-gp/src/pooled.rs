//! The rows at each site, pooled into their mean and their scatter about it: the sufficient statistics of a Gaussian process.

use std::ops::Range;
use std::sync::Arc;

use optrec_core::data::{Array, Samples, Sites, relative_variance};
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::{parallel, random};

/// The rows at one site.
#[derive(Debug, Clone, PartialEq)]
pub struct Replicates {
    /// Those that count as separate measurements.
    pub rows: Range<usize>,
    /// The weighted sum of squares about their mean, and its degrees of freedom.
    pub scatter: f64,
    pub freedom: usize,
}

/// Different sites with what was measured at each. Variances are relative to that of a typical row. A clone shares the numbers.
#[derive(Debug, Clone, PartialEq)]
pub struct Pooled {
    pub sites: Sites,
    /// Empty if only variances will be asked for, which do not depend on them.
    pub means: Array,
    /// The variance of each mean; empty if all are 1.
    pub variances: Array,
    /// Empty if each site has only the row in its own place.
    pub(crate) replicates: Arc<[Replicates]>,
    /// The root mean square of the column of noise levels, if there is one and it is not all zeros.
    pub typical_level: Option<f64>,
    /// The first axis that shares one length scale with all after it, if any do.
    pub shared_from: Option<usize>,
}

impl Pooled {
    /// Where most repeated sites repeat their value too, such rows are taken for copies. They add weight to their site,
    /// but no degree of freedom, which would suggest that there is no noise.
    pub fn new(samples: &Samples) -> Self {
        let (sites, values) = (samples.sites(), &samples.target.values);
        let typical_level = samples.levels().map(|levels| root_mean_square(&levels.values)).filter(|&rms| rms > 0.0);
        let shared_from = samples.coded.as_ref().and_then(|coded| coded.shared_from);
        let single =
            Self { means: values.clone(), shared_from, ..Self::design(sites.clone(), Array::default(), typical_level) };
        if sites.rises() || sites.runs().all(|run| run.len() == 1) {
            let is_diluted = samples.coded.as_ref().is_some_and(|coded| coded.dilutions.is_some());
            let count = if is_diluted || typical_level.is_some() || samples.slope_units().is_some() {
                samples.len()
            } else {
                0
            };
            return Self { variances: parallel::fill(count, |row| single.row_variance(samples, row)).into(), ..single };
        }
        let agrees = |run: &Range<usize>| run.clone().all(|row| values[row] == values[run.start]);
        let repeated = || sites.runs().filter(|run| run.len() > 1);
        let has_copies = 2 * repeated().filter(agrees).count() > repeated().count();
        let pool = |run: Range<usize>| {
            let (first, weight) = (values[run.start], |row: usize| single.row_variance(samples, row).recip());
            let variance = run.clone().map(weight).sum::<f64>().recip();
            let mean = first + variance * run.clone().map(|row| weight(row) * (values[row] - first)).sum::<f64>();
            let scatter = run.clone().map(|row| weight(row) * (values[row] - mean).powi(2)).sum();
            let rows = if has_copies && agrees(&run) { run.start..run.start + 1 } else { run };
            (mean, variance, Replicates { freedom: rows.len() - 1, rows, scatter })
        };
        let (means, variances, replicates): (Vec<_>, Vec<_>, Vec<_>) = sites.runs().map(pool).collect();
        Self {
            sites: sites.select(replicates.iter().map(|replicates| replicates.rows.start)),
            means: means.into(),
            variances: variances.into(),
            replicates: replicates.into(),
            typical_level,
            shared_from,
        }
    }

    /// Sites and their variances, with no values.
    pub fn design(sites: Sites, variances: Array, typical_level: Option<f64>) -> Self {
        Self { sites, means: Array::default(), variances, replicates: Arc::default(), typical_level, shared_from: None }
    }

    /// Its design alone.
    pub fn without_values(&self) -> Self {
        Self::design(self.sites.clone(), self.variances.clone(), self.typical_level)
    }

    /// Its design, with a typical row at each of some more sites. On a line the sites stay in order.
    pub fn with_sites(&self, more: &Sites) -> Self {
        let sites = self.sites.joined(more);
        let mut order = Vec::from_iter(0..sites.len());
        if sites.dimension() == 1 {
            order.sort_by(|&a, &b| sites.get(a)[0].total_cmp(&sites.get(b)[0]));
        }
        let variances = order.iter().map(|&site| self.variance(site)).collect();
        Self::design(sites.select(order), variances, self.typical_level)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.sites.len()
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// The variance of a site's mean. Past the last site it is that of a typical row.
    #[inline]
    pub fn variance(&self, site: usize) -> f64 {
        self.variances.get(site).copied().unwrap_or(1.0)
    }

    #[inline]
    pub fn replicates(&self, site: usize) -> Replicates {
        self.replicates.get(site).cloned().unwrap_or(Replicates { rows: site..site + 1, scatter: 0.0, freedom: 0 })
    }

    /// The degrees of freedom within the sites.
    pub fn freedom(&self) -> usize {
        self.replicates.iter().map(|replicates| replicates.freedom).sum()
    }

    /// The variance of one row of the samples that were pooled.
    #[inline]
    pub fn row_variance(&self, samples: &Samples, row: usize) -> f64 {
        match samples.slope_units() {
            Some(units) => samples.sites().functional(row).noise_unit(units).powi(2),
            None => {
                samples.dilution(row)
                    * samples.levels().map_or(1.0, |levels| relative_variance(levels.values[row], self.typical_level))
            }
        }
    }

    pub fn select(&self, sites: &[usize]) -> Self {
        let part = |numbers: &Array| sites.iter().filter_map(|&site| numbers.get(site).copied()).collect();
        Self {
            sites: self.sites.select(sites.iter().copied()),
            means: part(&self.means),
            variances: part(&self.variances),
            replicates: sites.iter().map(|&site| self.replicates(site)).collect(),
            typical_level: self.typical_level,
            shared_from: self.shared_from,
        }
    }

    /// Up to `count` of the sites, drawn at random.
    pub fn sample(&self, count: usize, seed: u64, task: &str) -> Self {
        self.select(&random::shuffled(self.len(), seed, task)[..count.min(self.len())])
    }
}
