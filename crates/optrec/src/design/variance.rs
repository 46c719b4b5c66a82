//! Chooses sites for bounds that go as the deviation of a Gaussian process.
//!
//! A measurement at c lowers the variance v(t) by C(t, c)²/(v(c) + noise), whatever it shows, where C is the covariance
//! that the earlier ones leave. Sites are taken one by one to lower the sum over some targets t of v, for the expected
//! error, or of v⁸, for the worst. Each is then taken out in turn and placed again, given all the others.
//!
//! Cost: a step for each site, of the targets times the options; and the square of the data for each of those.

use optrec_dense::Matrix;

use super::ground::{Ground, Landmarks, apart, joined};
use super::outlook::{Outlook, Prior};
use crate::class::kernel::FEW_SITES;
use crate::class::kernel::pooled::{Pooled, root_mean_square};
use crate::class::kernel::system::System;
use crate::numeric::parallel;
use crate::numeric::simd::{LANES, add_lanes, add_scaled, largest, vectorised};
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
            Posterior::new(&system, &pool, volumes, self.noise(1.0), is_worst)
        } else {
            let widths = outlook.after(&more)?[0].half_widths(&pool, outlook.monitor)?;
            let system = self.system(&self.shaping(&pool, &widths, &more), &more)?;
            let deviations = Vec::from_iter(widths.iter().map(|width| width / self.prior.unit));
            Posterior::new(&system, &pool, volumes, self.noise(1.0), is_worst).rescaled(&deviations)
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
        Ok(options.select(posterior.picks.iter().map(|pick| pick.option)))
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

/// The covariance of a pool of targets and options, given the data and some of the options.
struct Posterior {
    /// A row for each target and then each option, and a column for each option. Only the targets' rows follow the
    /// picks, once what is `owed` to them has been added.
    covariance: Matrix,
    owed: Vec<(f64, Vec<f64>)>,
    variances: Vec<f64>,
    /// The weight of each target.
    volumes: Vec<f64>,
    picks: Vec<Pick>,
    noise: f64,
    is_worst: bool,
}

/// A step of the Cholesky factor of the measurements picked.
struct Pick {
    option: usize,
    /// Its row of that factor, and its column continued over the pool.
    row: Vec<f64>,
    column: Vec<f64>,
}

impl Posterior {
    fn new((system, noises): &(System, Vec<f64>), pool: &Sites, volumes: Vec<f64>, noise: f64, is_worst: bool) -> Self {
        let covariance = system.covariances(pool, volumes.len(), |i| noises[i]);
        let mut variances = system.variances(&pool.select(0..volumes.len()));
        variances.extend(covariance.columns().zip(volumes.len()..).map(|(column, own)| column[own].max(system.jitter)));
        Self { covariance, owed: Vec::new(), variances, volumes, picks: Vec::new(), noise, is_worst }
    }

    /// The same correlations, with deviations no larger than these.
    fn rescaled(mut self, deviations: &[f64]) -> Self {
        let factors =
            Vec::from_iter(deviations.iter().zip(&self.variances).map(|(wanted, own)| (wanted / own.sqrt()).min(1.0)));
        for (column, own) in self.covariance.columns_mut().zip(&factors[self.volumes.len()..]) {
            column.iter_mut().zip(&factors).for_each(|(entry, factor)| *entry *= own * factor);
        }
        self.variances.iter_mut().zip(factors).for_each(|(variance, factor)| *variance *= factor * factor);
        self
    }

    /// The option not yet picked that gains most. One with a crowd of sites beside it is a last resort.
    fn best(&mut self, crowds: &[usize]) -> usize {
        let Self { covariance, owed, variances, volumes, noise, is_worst, .. } = self;
        let (count, owed) = (volumes.len(), std::mem::take(owed));
        let unit = largest(&variances[..count]).max(f64::MIN_POSITIVE);
        let shares = Vec::from_iter(variances[..count].iter().map(|variance| variance.max(0.0) / unit));
        let mut columns = Vec::from_iter(covariance.columns_mut().zip(count..));
        let gains = parallel::map(columns.chunks_mut(128), |columns| {
            Vec::from_iter(columns.iter_mut().map(|(column, place)| {
                let column = &mut column[..count];
                owed.iter().for_each(|(sign, factor)| add_scaled(column, sign * factor[*place], factor));
                let scale = (unit * (variances[*place].max(0.0) + *noise)).recip();
                if *is_worst {
                    gain::<3>(column, &shares, volumes, scale)
                } else {
                    gain::<0>(column, &shares, volumes, scale)
                }
            }))
        });
        let mut gains = Vec::from_iter(
            gains.concat().into_iter().zip(crowds).map(|(gain, &crowd)| if crowd > 0 { 1e-3 * gain } else { gain }),
        );
        self.picks.iter().for_each(|pick| gains[pick.option] = f64::NEG_INFINITY);
        (0..gains.len()).max_by(|&a, &b| gains[a].total_cmp(&gains[b])).unwrap_or(0)
    }

    /// Nothing may be owed.
    fn measure(&mut self, option: usize) {
        let (count, mut column) = (self.volumes.len(), self.covariance.column(option).to_vec());
        let mut row = Vec::from_iter(self.picks.iter().map(|pick| pick.column[count + option]));
        self.picks
            .iter()
            .zip(&row)
            .for_each(|(pick, share)| add_scaled(&mut column[count..], -share, &pick.column[count..]));
        let pivot = (self.variances[count + option].max(0.0) + self.noise).sqrt();
        // No entry exceeds the deviation there, unless rounding has taken over.
        for (entry, variance) in column.iter_mut().zip(&self.variances) {
            *entry = (*entry / pivot).abs().min(variance.max(0.0).sqrt()).copysign(*entry);
        }
        row.push(pivot);
        self.owe(-1.0, column.clone());
        self.picks.push(Pick { option, row, column });
    }

    /// Rotates the factor until the first pick comes last, where it can be dropped. Returns its option.
    fn forget_first(&mut self) -> usize {
        let Pick { option, column: mut spare, .. } = self.picks.remove(0);
        for k in 0..self.picks.len() {
            let (a, b) = (self.picks[k].row[k], self.picks[k].row[k + 1]);
            let (cos, sin) = (a / a.hypot(b), b / a.hypot(b));
            let turned = |a: f64, b: f64| (cos * a + sin * b, cos * b - sin * a);
            for Pick { row, .. } in &mut self.picks[k..] {
                (row[k], row[k + 1]) = turned(row[k], row[k + 1]);
            }
            self.picks[k].row.pop();
            self.picks[k]
                .column
                .iter_mut()
                .zip(&mut spare)
                .for_each(|(own, spare)| (*own, *spare) = turned(*spare, *own));
        }
        self.owe(1.0, spare);
        option
    }

    fn owe(&mut self, sign: f64, factor: Vec<f64>) {
        self.variances.iter_mut().zip(&factor).for_each(|(variance, entry)| *variance += sign * entry * entry);
        self.owed.push((sign, factor));
    }
}

/// By how much Σ volume·variance^(2^SQUARINGS) falls, if each variance falls by `scale` times its covariance squared.
fn gain<const SQUARINGS: usize>(covariances: &[f64], variances: &[f64], volumes: &[f64], scale: f64) -> f64 {
    #[inline(always)]
    fn term<const SQUARINGS: usize>(covariance: f64, variance: f64, scale: f64) -> f64 {
        let fall = covariance * covariance * scale;
        let (mut before, mut fall) = (variance, if fall < variance { fall } else { variance });
        for _ in 0..SQUARINGS {
            (before, fall) = (before * before, fall * (2.0 * before - fall));
        }
        fall
    }
    vectorised!({
        let [(c, c_rest), (v, v_rest), (w, w_rest)] =
            [covariances, variances, volumes].map(<[f64]>::as_chunks::<LANES>);
        let mut sums = [0.0; LANES];
        for ((c, v), w) in c.iter().zip(v).zip(w) {
            for lane in 0..LANES {
                sums[lane] += w[lane] * term::<SQUARINGS>(c[lane], v[lane], scale);
            }
        }
        let rest = c_rest.iter().zip(v_rest).zip(w_rest).map(|((&c, &v), w)| w * term::<SQUARINGS>(c, v, scale));
        add_lanes(sums) + rest.sum::<f64>()
    })
}
