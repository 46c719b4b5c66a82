//! Designs that minimise the integrated posterior variance (IMSE: Sacks, Welch, Mitchell and Wynn, 1989).
//!
//! Sites are added greedily, and each is then exchanged in turn for the best candidate given the others. A minimax design
//! integrates the variance's eighth power, as a smooth stand-in for its maximum.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::dot;
use optrec_core::numeric::statistics::median;
use optrec_core::{Error, Result};
use optrec_dense::{Cholesky, Matrix};
use optrec_gp::dense::System;
use optrec_gp::{FEW_SITES, Residual};

use super::Designer;
use super::exchange::Exchange;
use super::points::{PointIndex, descending, distance};
use super::prior::{KernelPrior, LinearPrior, Prior};
use super::space::Quadrature;

/// The most sites that are exchanged together, at a cost of their square. A larger batch is made of such blocks.
const BLOCK: usize = 256;
/// The least number of nodes, and of candidates. A step costs their product.
const POOL: usize = 1024;
/// How many times as large that larger sample is.
const SIFTED: usize = 6;
/// How often each site is exchanged. Measured: that about halves the largest half-width, but lowers the mean one by
/// little, so for that it takes no more than `BLOCK` steps.
const SWEEPS: usize = 3;
/// Among many data, the correlations are conditioned on this many, at a cost of their cube. Measured: with one alone,
/// 30 sites among 2,500 in the plane leave the largest half-width of a rough kernel's ball 27% larger.
const CONDITIONING: usize = 400;
/// Measured: the weight of the nearest leave-one-out residuals against the stationary process.
const LOCAL_WEIGHT: f64 = 0.9;
/// Derived: a variance under this share of the kernel's size is lost to rounding.
const JITTER: f64 = 1e-12;

impl Designer<'_> {
    /// So many sites, or all that are free. The whole blocks of a batch `tried` before are kept.
    pub(super) fn by_variance(&self, prior: &Prior, count: usize, tried: &Sites) -> Result<Sites> {
        let mut chosen = tried.select(0..tried.len().min(count) / BLOCK * BLOCK);
        while chosen.len() < count {
            let block = self.block(prior, &chosen, count)?;
            chosen = chosen.joined(&block);
            if block.len() < BLOCK {
                break;
            }
        }
        Ok(chosen)
    }

    /// The block that follows `earlier` in a batch of `total`.
    fn block(&self, prior: &Prior, earlier: &Sites, total: usize) -> Result<Sites> {
        let (space, count) = (&self.space, BLOCK.min(total - earlier.len()));
        let (size, draw) = (POOL.max(POOL / 2 + 4 * count), 2 * (earlier.len() / BLOCK) as u64);
        let more = space.assumed.sites.joined(earlier);
        let is_dense = self.data.len() + more.len() <= FEW_SITES;
        // Many data leave more holes than a pool has sites. So the widest of a larger sample are both its nodes and its candidates.
        let is_sifted = !is_dense
            && !self.preposterior.is_proved()
            && space.listed().is_none()
            && matches!(prior, Prior::Kernel(_));
        let mut candidates = space.candidates(if is_sifted { SIFTED * size } else { size }, count, earlier, draw + 2);
        if candidates.is_empty() {
            return Ok(candidates);
        }
        let Quadrature { nodes, mut weights } = if is_sifted {
            let widths = self.preposterior.after(&more)?[0].half_widths(&candidates, self.preposterior.monitor)?;
            candidates = candidates.select(descending(&widths).into_iter().take(size));
            Quadrature { nodes: candidates.clone(), weights: vec![1.0; candidates.len()] }
        } else {
            space.quadrature(size, space.is_minimax, draw + 1)
        };
        let pool = nodes.points().joined(&candidates);
        let mut exchange = match prior {
            Prior::Linear(prior) => self.of_linear(prior, &more, &pool, weights)?,
            Prior::Kernel(prior) if is_dense => {
                if !self.preposterior.is_proved() {
                    let factors = self.roughness(prior, &nodes)?.into_iter().zip(self.emphasis(prior, &nodes)?);
                    weights.iter_mut().zip(factors).for_each(|(weight, (own, other))| *weight *= own * other);
                }
                self.of_kernel(prior, &Vec::from_iter(0..self.data.len() + more.len()), &more, &pool, weights)?
            }
            // The deviations are the model's own, and only the correlations come from a subset of the data.
            Prior::Kernel(prior) => {
                let widths = self.preposterior.after(&more)?[0].half_widths(&pool, self.preposterior.monitor)?;
                let deviations = Vec::from_iter(widths.iter().map(|width| width / prior.unit));
                let rows = self.conditioning_set(&pool, &widths, &more);
                self.of_kernel(prior, &rows, &more, &pool, weights)?.rescaled(&deviations)
            }
        };
        let count = count.min(candidates.len());
        let sweeps = if space.is_minimax { SWEEPS } else { SWEEPS.min(BLOCK / count) };
        let steps = if is_dense && count > 1 { count * (1 + sweeps) } else { count };
        // Under noise a replicate can gain as much as any site. One nearby gains hardly less, and guards against a wrong kernel.
        let near = space.replicates(&candidates, total);
        let mut replicates =
            Vec::from_iter(space.are_replicates(&candidates, earlier, total).into_iter().map(usize::from));
        for step in 0..steps {
            self.preposterior.monitor.report("choosing sites", earlier.len() + step * count / steps, Some(total))?;
            if step >= count {
                near[exchange.remove_oldest()].iter().for_each(|&other| replicates[other] -= 1);
            }
            let best = exchange.best(&replicates);
            near[best].iter().for_each(|&other| replicates[other] += 1);
            exchange.add(best);
        }
        Ok(candidates.select(exchange.picked()))
    }

    /// The size of the kernel over the region.
    fn scale(&self, prior: &KernelPrior) -> f64 {
        prior.kernel.largest(&self.space.region.enclosure(&self.space.region.ranges))
    }

    /// The covariance of a pool, given these `rows` of the data and then `more`. A few very noisy measurements determine
    /// the trend where those do not.
    fn of_kernel(
        &self,
        prior: &KernelPrior,
        rows: &[usize],
        more: &Sites,
        pool: &Sites,
        weights: Vec<f64>,
    ) -> Result<Exchange> {
        let (region, scale) = (&self.space.region, self.scale(prior));
        let known = self.data.sites.joined(more).select(rows.iter().copied());
        let vague = region.sites(&region.sample(2 * more.dimension() + 2, false, 0));
        let noise = |row: usize| prior.ridge * self.data.variance(row) + JITTER * scale;
        let diagonal = |i: usize| rows.get(i).map_or(10.0 * (scale + prior.ridge), |&row| noise(row));
        let system = System::new(&prior.kernel, &known.joined(&vague), diagonal)?;
        let (covariance, variances) =
            (system.covariances(pool, weights.len()), system.variances(&pool.select(0..weights.len())));
        Ok(Exchange::new(covariance, variances, weights, noise(usize::MAX), self.space.is_minimax))
    }

    /// The same given all the data and `more`. With Φ their features, the coefficients have the covariance
    /// (I + ΦᵀΦ/ridge)⁻¹.
    fn of_linear(&self, prior: &LinearPrior, more: &Sites, pool: &Sites, weights: Vec<f64>) -> Result<Exchange> {
        let features = |sites: &Sites| {
            let columns = Vec::from_iter(sites.iter().map(&prior.features));
            Matrix::from_fn(columns.first().map_or(0, Vec::len), columns.len(), |k, site| columns[site][k])
        };
        let (known, mut whitened) = (features(&self.data.sites.joined(more)), features(pool));
        let (size, nodes) = (whitened.height(), weights.len());
        let mut precision = Matrix::from_fn(size, size, |i, j| f64::from(i == j));
        if known.width() > 0 {
            precision.add_outer(prior.ridge.recip(), &known, &known);
        }
        let factor = Cholesky::new(precision).ok_or(Error::Numerical("the class's functions have no covariance"))?;
        factor.solve_lower(&mut whitened);
        let candidates = Matrix::from_fn(size, pool.len() - nodes, |k, candidate| whitened[(k, nodes + candidate)]);
        let variances = whitened.columns().take(nodes).map(|column| dot(column, column)).collect();
        Ok(Exchange::new(
            whitened.transposed_times(&candidates),
            variances,
            weights,
            prior.ridge,
            self.space.is_minimax,
        ))
    }

    /// The sites, among the data and `more`, that lie nearest to the pool where it is least certain. They are the rim of
    /// any gap, within which the pool is strongly correlated.
    fn conditioning_set(&self, pool: &Sites, widths: &[f64], more: &Sites) -> Vec<usize> {
        let (more, mut rows) = (PointIndex::new(more.clone(), &self.space.rates), Vec::new());
        for site in descending(widths).into_iter().map(|k| pool.get(k)) {
            let added = more.nearest(site).map(|(row, distance)| (self.data.len() + row, distance));
            let nearest = self.space.data.nearest(site).into_iter().chain(added).min_by(|a, b| a.1.total_cmp(&b.1));
            rows.extend(nearest.map(|(row, _)| row).filter(|row| !rows.contains(row)));
            if rows.len() == CONDITIONING {
                break;
            }
        }
        rows
    }

    /// The square of the model's own half-width at each node over that of the prior. A transform, uneven errors and ground that
    /// no row checked all set the two apart, and a map shows the first.
    fn emphasis(&self, prior: &KernelPrior, nodes: &Sites) -> Result<Vec<f64>> {
        let least = JITTER * self.scale(prior);
        let system =
            System::new(&prior.kernel, &self.data.sites, |site| prior.ridge * self.data.variance(site) + least)?;
        let widths = self.preposterior.model.half_widths(nodes, self.preposterior.monitor)?;
        let ratios = Vec::from_iter(
            widths.iter().zip(system.variances(nodes)).map(|(width, own)| (width / prior.unit).powi(2) / own),
        );
        let usual = median(&mut ratios.clone());
        Ok(ratios.iter().map(|own| if (own / usual).is_nan() { 1.0 } else { (own / usual).clamp(1e-3, 1e3) }).collect())
    }

    /// The squared error near each node over what the process expects, by inverse-distance weighting of leave-one-out
    /// residuals. The kernel is stationary, but a real function is rougher in some places.
    fn roughness(&self, prior: &KernelPrior, nodes: &Sites) -> Result<Vec<f64>> {
        let (Self { data, space, .. }, count) = (self, self.data.len());
        let least = JITTER * self.scale(prior);
        let noise = |site: usize| prior.ridge * data.variance(site) + least;
        let system = System::new(&prior.kernel, &data.sites, noise)?;
        // The studentised residuals, and the share of each one's variance that is not noise.
        let (mut errors, mut signals) = (vec![0.0; count], vec![1.0; count]);
        for Residual { site, error, variance } in system.residuals(&data.means, &Vec::from_iter(0..count)) {
            (errors[site], signals[site]) =
                (error / (variance + noise(site)).sqrt(), variance / (variance + noise(site)));
        }
        let usual = root_mean_square(&errors).max(f64::MIN_POSITIVE);
        let scores = Vec::from_iter(
            (0..count).map(|site| 1.0 + LOCAL_WEIGHT * signals[site] * ((errors[site] / usual).powi(2) - 1.0)),
        );
        Ok(parallel::map_indices(nodes.len(), 256, |k| {
            let (node, mut sum, mut total) = (nodes.get(k), 0.0, f64::MIN_POSITIVE);
            for site in space.data.tree.nearest(node, 4) {
                let weight = (1e-30 + distance(data.sites.get(site), node, &space.rates)).powi(-2);
                (sum, total) = (sum + weight * scores[site], total + weight);
            }
            sum / total
        }))
    }
}
