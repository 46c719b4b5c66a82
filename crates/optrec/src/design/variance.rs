//! Chooses sites for bounds that go as the deviation of a Gaussian process.
//!
//! Sites are taken one by one to lower the sum over some targets of the variance, for the expected error, or of its eighth
//! power, for the worst. Each is then taken out in turn and placed again, given all the others.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::dot;
use optrec_core::{Error, Result};
use optrec_dense::{Cholesky, Matrix};
use optrec_gp::dense::System;
use optrec_gp::{FEW_SITES, Pooled, Residual};

use super::ground::Ground;
use super::guide::{Guide, Prior, Span};
use super::outlook::Outlook;
use super::points::{Landmarks, apart, joined, no_sites};
use super::posterior::Posterior;

/// The most sites that are placed together. A larger batch is made of such parts.
const PART: usize = 256;
/// The least number of targets, and of options.
const POOL: usize = 1024;
/// How often each site is placed again. Measured: that about halves the largest half-width, but lowers the mean one by
/// little, so for that it takes no more than `PART` steps.
const SWEEPS: usize = 3;
/// Among many data, this many shape the correlations.
const SHAPING: usize = 400;
/// Measured: how far the errors of the nearest rows left out are believed over the process.
const TRUST: f64 = 0.9;
/// Derived: a variance under this share of the kernel's size is lost to rounding.
const FAINTEST: f64 = 1e-12;

pub struct ByVariance<'a> {
    outlook: &'a Outlook<'a>,
    ground: &'a Ground,
    belief: Belief<'a>,
    data: Pooled,
    /// The whole parts chosen so far, which every larger batch starts with.
    settled: Sites,
}

enum Belief<'a> {
    Kernel(&'a Prior),
    Span(&'a Span),
}

impl<'a> ByVariance<'a> {
    /// None for a guide that gives no variance.
    pub fn new(outlook: &'a Outlook, ground: &'a Ground, guide: &'a Guide) -> Option<Self> {
        let belief = match guide {
            Guide::Kernel(prior) => Belief::Kernel(prior),
            Guide::Span(span) => Belief::Span(span),
            Guide::Distance(_) | Guide::Unknown => return None,
        };
        let data = Pooled::new(outlook.model.samples());
        let data = if ground.data.sites.is_empty() { data.select(&[]) } else { data };
        Some(Self { outlook, ground, belief, data, settled: no_sites(ground.rates.len()) })
    }

    /// So many sites, or all that are free.
    pub fn choose(&mut self, count: usize) -> Result<Sites> {
        let mut chosen = self.settled.select(0..self.settled.len().min(count / PART * PART));
        while chosen.len() < count {
            let part = self.part(&chosen, PART.min(count - chosen.len()), count)?;
            chosen = joined(part.dimension(), [&chosen, &part]);
            if part.len() < PART {
                break;
            }
            self.settled = chosen.clone();
        }
        Ok(chosen)
    }

    fn part(&self, earlier: &Sites, count: usize, total: usize) -> Result<Sites> {
        let (Self { outlook, ground, .. }, dimension) = (self, earlier.dimension());
        let (is_worst, draw) = (ground.is_worst, 2 * (earlier.len() / PART) as u64);
        let size = POOL.max(POOL / 2 + 4 * count);
        let ((targets, volumes), options) =
            (ground.screened(size, is_worst, draw + 1), ground.options(size, count, earlier, draw + 2));
        if options.is_empty() {
            return Ok(options);
        }
        let more = joined(dimension, [&ground.counted.sites, earlier]);
        let (is_whole, mut posterior) = (self.is_whole(&more), self.posterior(&more, &targets, volumes, &options)?);
        let count = count.min(options.len());
        let again =
            if is_whole && count > 1 { count * if is_worst { SWEEPS } else { SWEEPS.min(PART / count) } } else { 0 };
        // Under noise a repeat can gain as much as any site. One nearby gains hardly less, and guards against a wrong kernel.
        let crowding = ground.crowding(&options, earlier, total);
        let mut crowds = Vec::from_iter(crowding.iter().map(|&(_, is_crowded)| usize::from(is_crowded)));
        for step in 0..count + again {
            outlook.monitor.report("choosing sites", earlier.len() + step * count / (count + again), Some(total))?;
            if step >= count {
                crowding[posterior.forget_first()].0.iter().for_each(|&near| crowds[near] -= 1);
            }
            let best = posterior.best(&crowds);
            crowding[best].0.iter().for_each(|&near| crowds[near] += 1);
            posterior.measure(best);
        }
        Ok(options.select(posterior.picked()))
    }

    /// Whether the data and `more` are few enough for one system.
    fn is_whole(&self, more: &Sites) -> bool {
        self.data.len() + more.len() <= FEW_SITES
    }

    /// The belief about the targets and the options, given the data and `more`.
    fn posterior(&self, more: &Sites, targets: &Sites, mut volumes: Vec<f64>, options: &Sites) -> Result<Posterior> {
        let (outlook, pool) = (self.outlook, joined(more.dimension(), [targets, options]));
        match self.belief {
            Belief::Span(span) => self.of_span(span, more, &pool, volumes),
            Belief::Kernel(prior) if self.is_whole(more) => {
                if !outlook.is_proved() {
                    let roughness = self.roughness(prior, targets)?;
                    volumes.iter_mut().zip(roughness).for_each(|(volume, roughness)| *volume *= roughness);
                }
                self.of_kernel(prior, &Vec::from_iter(0..self.data.len() + more.len()), more, &pool, volumes)
            }
            Belief::Kernel(prior) => {
                let widths = outlook.after(more)?[0].half_widths(&pool, outlook.monitor)?;
                let deviations = Vec::from_iter(widths.iter().map(|width| width / prior.unit));
                let rows = self.shaping(&pool, &widths, more);
                Ok(self.of_kernel(prior, &rows, more, &pool, volumes)?.rescaled(&deviations))
            }
        }
    }

    /// The size of the kernel over the region.
    fn scale(&self, prior: &Prior) -> f64 {
        prior.kernel.largest(&self.ground.region.enclosure(&self.ground.region.ranges))
    }

    /// The belief about a pool, given these of the data, which are followed by `more`. A few vague measurements determine
    /// the trend where those do not.
    fn of_kernel(
        &self,
        prior: &Prior,
        rows: &[usize],
        more: &Sites,
        pool: &Sites,
        volumes: Vec<f64>,
    ) -> Result<Posterior> {
        let (Ground { region, is_worst, .. }, scale) = (self.ground, self.scale(prior));
        let known = self.data.sites.joined(more).select(rows.iter().copied());
        let vague = region.sites(&region.sample(2 * more.dimension() + 2, false, 0));
        let noise = |row: usize| prior.ridge * self.data.variance(row) + FAINTEST * scale;
        let diagonal = |i: usize| rows.get(i).map_or(10.0 * (scale + prior.ridge), |&row| noise(row));
        let system = System::new(&prior.kernel, &known.joined(&vague), diagonal)?;
        let (covariance, variances) =
            (system.covariances(pool, volumes.len()), system.variances(&pool.select(0..volumes.len())));
        Ok(Posterior::new(covariance, variances, volumes, noise(usize::MAX), *is_worst))
    }

    /// The belief about a pool, given the data and `more`. With Φ their features, the weights are left with the covariance
    /// (I + ΦᵀΦ/ridge)⁻¹.
    fn of_span(&self, span: &Span, more: &Sites, pool: &Sites, volumes: Vec<f64>) -> Result<Posterior> {
        let features = |sites: &Sites| {
            let columns = Vec::from_iter(sites.iter().map(&span.features));
            Matrix::from_fn(columns.first().map_or(0, Vec::len), columns.len(), |k, site| columns[site][k])
        };
        let (known, mut whitened) = (features(&joined(more.dimension(), [&self.data.sites, more])), features(pool));
        let mut precision = Matrix::from_fn(whitened.height(), whitened.height(), |i, j| f64::from(i == j));
        if known.width() > 0 {
            precision.add_outer(span.ridge.recip(), &known, &known);
        }
        Cholesky::new(precision)
            .ok_or(Error::Numerical("the class's functions have no covariance"))?
            .solve_lower(&mut whitened);
        let options = Matrix::from_fn(whitened.height(), pool.len() - volumes.len(), |k, option| {
            whitened[(k, volumes.len() + option)]
        });
        let variances = whitened.columns().take(volumes.len()).map(|column| dot(column, column)).collect();
        Ok(Posterior::new(whitened.transposed_times(&options), variances, volumes, span.ridge, self.ground.is_worst))
    }

    /// The sites, among the data and `more`, that lie nearest to the pool where it is least certain. They are the rim of
    /// any gap, within which the pool is strongly correlated.
    fn shaping(&self, pool: &Sites, widths: &[f64], more: &Sites) -> Vec<usize> {
        let (mut order, mut rows) = (Vec::from_iter(0..pool.len()), Vec::new());
        order.sort_by(|&a, &b| widths[b].total_cmp(&widths[a]));
        let more = Landmarks::new(more.clone(), &self.ground.rates);
        for site in order.into_iter().map(|k| pool.get(k)) {
            let added = more.nearest(site).map(|(row, distance)| (self.data.len() + row, distance));
            let nearest = self.ground.data.nearest(site).into_iter().chain(added).min_by(|a, b| a.1.total_cmp(&b.1));
            rows.extend(nearest.map(|(row, _)| row).filter(|row| !rows.contains(row)));
            if rows.len() == SHAPING {
                break;
            }
        }
        rows
    }

    /// How large the errors near each target are beside what the process expects. One kernel serves the whole domain,
    /// but a real function is rougher in some places, as rows left out there show.
    fn roughness(&self, prior: &Prior, targets: &Sites) -> Result<Vec<f64>> {
        let (Self { data, ground, .. }, count) = (self, self.data.len());
        let least = FAINTEST * self.scale(prior);
        let noise = |site: usize| prior.ridge * data.variance(site) + least;
        let system = System::new(&prior.kernel, &data.sites, noise)?;
        // The studentised residuals, and the share of each one's variance that is not noise.
        let (mut errors, mut signals) = (vec![0.0; count], vec![1.0; count]);
        for Residual { site, error, variance } in system.residuals(&data.means, &Vec::from_iter(0..count)) {
            (errors[site], signals[site]) =
                (error / (variance + noise(site)).sqrt(), variance / (variance + noise(site)));
        }
        let usual = root_mean_square(&errors).max(f64::MIN_POSITIVE);
        let scores =
            Vec::from_iter((0..count).map(|site| 1.0 + TRUST * signals[site] * ((errors[site] / usual).powi(2) - 1.0)));
        Ok(parallel::map_indices(targets.len(), 256, |k| {
            let (target, mut sum, mut total) = (targets.get(k), 0.0, f64::MIN_POSITIVE);
            for site in ground.data.tree.nearest(target, 4) {
                let weight = (1e-30 + apart(data.sites.get(site), target, &ground.rates)).powi(-2);
                (sum, total) = (sum + weight * scores[site], total + weight);
            }
            sum / total
        }))
    }
}
