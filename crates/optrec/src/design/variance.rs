//! Chooses sites for bounds that go as the deviation of a Gaussian process.
//!
//! Sites are taken one by one to lower the sum over some targets of the variance, for the expected error, or of its eighth
//! power, for the worst. Each is then taken out in turn and placed again, given all the others.

use super::ground::{Ground, Landmarks, apart, joined};
use super::outlook::{Outlook, Prior};
use super::posterior::Posterior;
use crate::class::kernel::FEW_SITES;
use crate::class::kernel::pooled::{Pooled, root_mean_square};
use crate::class::kernel::system::System;
use crate::numeric::parallel;
use crate::{Result, Sites};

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
    prior: Prior,
    data: Pooled,
    /// The whole parts chosen so far, which every larger batch starts with.
    settled: Sites,
}

impl<'a> ByVariance<'a> {
    pub fn new(outlook: &'a Outlook, ground: &'a Ground, prior: Prior) -> Self {
        let settled = Sites::from_flat(ground.rates.len(), Vec::new());
        let data = Pooled::new(outlook.model.samples());
        let data = if ground.data.sites.is_empty() { data.select(&[]) } else { data };
        Self { outlook, ground, prior, data, settled }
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
        let ((targets, mut volumes), options) =
            (ground.screened(size, is_worst, draw + 1), ground.options(size, count, earlier, draw + 2));
        let (pool, more) =
            (joined(dimension, [&targets, &options]), joined(dimension, [&ground.counted.sites, earlier]));
        let is_whole = self.data.len() + more.len() <= FEW_SITES;
        let mut posterior = if is_whole {
            let system = self.system(&Vec::from_iter(0..self.data.len() + more.len()), &more)?;
            if !outlook.is_proved() {
                volumes.iter_mut().zip(self.roughness(&targets)?).for_each(|(volume, roughness)| *volume *= roughness);
            }
            self.posterior(&system, &pool, volumes)
        } else {
            let widths = outlook.after(&more)?[0].half_widths(&pool, outlook.monitor)?;
            let system = self.system(&self.shaping(&pool, &widths, &more), &more)?;
            let deviations = Vec::from_iter(widths.iter().map(|width| width / self.prior.unit));
            self.posterior(&system, &pool, volumes).rescaled(&deviations)
        };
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

    fn posterior(&self, (system, noises): &(System, Vec<f64>), pool: &Sites, volumes: Vec<f64>) -> Posterior {
        let covariance = system.covariances(pool, volumes.len(), |i| noises[i]);
        let variances = system.variances(&pool.select(0..volumes.len()));
        Posterior::new(covariance, variances, volumes, self.noise(1.0), self.ground.is_worst)
    }

    /// The variance of a measurement's noise, given its share of the typical one.
    fn noise(&self, relative: f64) -> f64 {
        self.prior.ridge * relative + FAINTEST * self.scale()
    }

    fn scale(&self) -> f64 {
        self.prior.kernel.largest(&self.ground.region.enclosure(&self.ground.region.ranges))
    }

    /// The system on these of the data, which are followed by `more`, and the noise of each site. A few vague measurements determine the trend
    /// where those do not.
    fn system(&self, rows: &[usize], more: &Sites) -> Result<(System, Vec<f64>)> {
        let (region, dimension) = (&self.ground.region, more.dimension());
        let known = joined(dimension, [&self.data.sites, more]).select(rows.iter().copied());
        let vague = region.sites(&region.sample(2 * dimension + 2, false, 0));
        let diagonal = |i: usize| match rows.get(i) {
            Some(&row) => self.noise(self.data.pools.get(row).map_or(1.0, |pool| pool.variance)),
            None => 10.0 * (self.scale() + self.prior.ridge),
        };
        let system = System::new(&self.prior.kernel, &joined(dimension, [&known, &vague]), diagonal)?;
        let noises = (0..system.sites.len()).map(diagonal).collect();
        Ok((system, noises))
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
    fn roughness(&self, targets: &Sites) -> Result<Vec<f64>> {
        let (Self { data, ground, .. }, count) = (self, self.data.len());
        let noise = |site: usize| self.noise(data.pools[site].variance);
        let system = System::new(&self.prior.kernel, &data.sites, noise)?;
        let (coefficients, precisions) = (system.coefficients(&data.means()), system.precisions(count));
        let error =
            |site: usize| if precisions[site] > 0.0 { coefficients[site] / precisions[site].sqrt() } else { 0.0 };
        let errors = Vec::from_iter((0..count).map(error));
        let usual = root_mean_square(&errors).max(f64::MIN_POSITIVE);
        // An error that is mostly noise says little of the function.
        let trust = |site: usize| TRUST * (1.0 - noise(site) * precisions[site]).max(0.0);
        let scores = Vec::from_iter((0..count).map(|site| 1.0 + trust(site) * ((errors[site] / usual).powi(2) - 1.0)));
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
