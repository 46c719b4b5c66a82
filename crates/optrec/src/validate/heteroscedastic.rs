//! Heteroscedastic and skewed errors: those whose size varies with the site or with the value, or that lean to one side.
//!
//! The logarithm of their size is a Gaussian process of the site and the fit there, as in Kersting et al. (2007). It is
//! fitted by Fisher scoring to the absolute errors on rows left out, whose variance about their mean does not depend on it,
//! so one factor serves every step. Each row is scored by the size that the others give it, less its nearest neighbours,
//! whose errors its own value had a part in.
//!
//! It acts only on as much of a deviation as those rows had. What that gains further from the data stays as it is.

use optrec_core::data::{Samples, Sites};
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::quantile::nearest_rank;
use optrec_core::numeric::random;
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::{Noise, Settings, Smoothness};
use optrec_core::{Monitor, Result};
use optrec_gp::dense::{BlocksLeftOut, Dense};
use optrec_gp::tune::tune_matern;
use optrec_gp::{LeftOut, Pooled, Process};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::conformal::{Conformal, Scatter, Scored, quantile, rows_needed, scores, sharpest};

const FEWEST_ROWS: usize = 40;
/// The rows that the process is tuned on, and those that it is fitted to.
const TUNED: usize = 450;
const FITTED: usize = 1200;
/// The neighbours that are left out with a row.
const NEIGHBOURS: usize = 3;
/// An allowance, in rows, for what the tuning hides of the errors.
const TUNING: f64 = 4.0;
/// Steps of Fisher scoring.
const STEPS: usize = 4;
/// No error counts for more than this many times the size that was expected of it.
const CLIP: f64 = 5.0;
/// The gain in Laplace's log score that sizes must bring, in all and for each row.
const LEAST_GAIN: [f64; 2] = [3.0, 0.004];
/// Shares of the logarithm, each with the quantile of it below which sizes do not fall. Where most errors are tiny, the rest
/// may be as large as anywhere.
const TEMPERS: [(f64, f64); 9] =
    [(1.0, 0.01), (0.0, 0.01), (0.4, 0.01), (0.7, 0.01), (1.0, 0.3), (0.7, 0.3), (1.0, 0.55), (0.7, 0.55), (0.4, 0.55)];
/// A skew counts by what it has beyond so many of its standard errors.
const SIGNIFICANCE: f64 = 2.5;

#[derive(Debug, Clone, PartialEq)]
pub struct Heteroscedastic {
    /// The logarithm of the errors' size, as a function of the site and then the fit there. It is kept within `range`.
    pub log_size: Option<KernelSum>,
    pub range: [f64; 2],
    /// What that size is multiplied by.
    pub scale: f64,
    /// The middle of the errors, in their deviations.
    pub skew: f64,
    /// The largest usual deviation of a row left out.
    pub reach: f64,
}

impl Heteroscedastic {
    /// What the rows show, if anything, and those rows scored by it. Their conformal factor stays as it is, since bounds far
    /// from the data rest on it too. `samples` are on the rows' scale, and `process` is what fits them.
    pub fn learn(
        rows: &[Scored],
        conformal: &Conformal,
        samples: &Samples,
        process: &Process,
        settings: &Settings,
        monitor: Monitor,
    ) -> Result<Option<(Self, Vec<Scored>)>> {
        let even = Vec::from_iter(rows.iter().copied().filter(|scored| scored.row.deviation > 0.0));
        let (rows, sorted, level) =
            (Vec::from_iter(even.iter().map(|scored| scored.row)), scores(&even), settings.level);
        if rows.len() < FEWEST_ROWS.max(2 * rows_needed(level)) || sorted[rows.len() / 2] == 0.0 {
            return Ok(None);
        }
        // A row's left-out value differs from the fit by a multiple of its own error, which could be read from it where the fit
        // is flat. Half the fit's standard error at random hides that, and nothing that the fit has resolved.
        let mut rng = random::stream(settings.seed, "centres");
        let centres = Vec::from_iter(rows.iter().map(|row| {
            let uncertainty =
                (row.deviation - process.noise()).max(0.0).sqrt() * (row.deviation + process.noise()).sqrt();
            let blur = uncertainty.max(row.deviation / (rows.len() as f64).sqrt()) / 2.0;
            samples.values()[row.sample] - row.error + blur * rng.sample::<f64, _>(StandardNormal)
        }));
        // Features that share a length scale are held constant, so that the sizes ignore them.
        let own = samples.coded.as_ref().and_then(|coded| coded.shared_from).unwrap_or(usize::MAX);
        let site = |row: &LeftOut| {
            samples.sites().get(row.sample).iter().enumerate().map(|(axis, &x)| if axis < own { x } else { 0.0 })
        };
        let sites =
            Sites::from_flat(samples.sites().dimension(), rows.iter().flat_map(site).collect()).with_axis(&centres);
        let sizes = Vec::from_iter(rows.iter().map(|row| row.error.abs() / row.deviation / sorted[rows.len() / 2]));
        let found = log_size(&sites, &sizes, &process.kernel.rates(), settings.seed, monitor)?;
        let (share, floor) = found.as_ref().map_or(TEMPERS[0], |own| tempered(&rows, &own.1, level));
        let scaled =
            |(sum, own): (KernelSum, Vec<f64>)| (sum.times(share), own.iter().map(|own| share * own).collect());
        let (log_size, logarithms) = found.filter(|_| share > 0.0).map(scaled).unzip();
        let logarithms = logarithms.unwrap_or_else(|| vec![0.0; rows.len()]);

        let reach = nearest_rank(&Vec::from_iter(rows.iter().map(|row| row.deviation)), 0.99);
        let range = [floor, 1.0].map(|share| nearest_rank(&logarithms, share));
        let mut found = Self { log_size, range, scale: 1.0, skew: 0.0, reach };
        let scored = |found: &Self| {
            let pairs = rows.iter().zip(&logarithms);
            Vec::from_iter(
                pairs.map(|(&row, &logarithm)| Scored { row, scatter: found.scatter(logarithm, row.deviation) }),
            )
        };
        let upright = scored(&found);
        found.skew = if settings.noise == Noise::None { 0.0 } else { skew(&upright, level) };
        if found.log_size.is_none() && found.skew == 0.0 {
            return Ok(None);
        }
        let size = |sorted: &[f64]| {
            let most = 3.0 * quantile(sorted, level, 0.0);
            (sorted.iter().map(|score| score.min(most).powi(2)).sum::<f64>() / sorted.len() as f64).sqrt()
        };
        let leaning = scores(&scored(&found));
        let ratio = quantile(&leaning, level, size(&scores(&upright))) / quantile(&sorted, level, size(&sorted));
        // Whatever the sizes suggest, the bounds hold their share of these rows.
        found.scale =
            (1.0 + TUNING / rows.len() as f64) * ratio.max(quantile(&leaning, level, 0.0) * conformal.per_width());
        found.skew /= found.scale;
        let rows = scored(&found);
        Ok((found.scale > 0.0 && found.skew.abs() < conformal.half_width(1.0)).then_some((found, rows)))
    }

    /// The scatter at some points, given the fit and its own deviation there.
    pub fn scatters(&self, sites: &Sites, centres: &[f64], deviations: &[f64]) -> Vec<Scatter> {
        let logarithms = self.log_size.as_ref().map(|log_size| log_size.values(&sites.with_axis(centres)));
        let scatter =
            |(i, &deviation)| self.scatter(logarithms.as_ref().map_or(0.0, |all: &Vec<f64>| all[i]), deviation);
        deviations.iter().enumerate().map(scatter).collect()
    }

    /// Both ends of the bounds move outward as a deviation grows, if their factor exceeds the skew.
    fn scatter(&self, logarithm: f64, deviation: f64) -> Scatter {
        let near = self.scale * logarithm.max(self.range[0]).min(self.range[1]).exp() * deviation.min(self.reach);
        let far = (deviation - self.reach).max(0.0).sqrt() * (deviation + self.reach).sqrt();
        Scatter { offset: self.skew * near, deviation: near.hypot(far) }
    }
}

/// The one of [`TEMPERS`] with which these logarithms give the rows the sharpest bounds.
fn tempered(rows: &[LeftOut], logarithms: &[f64], level: f64) -> (f64, f64) {
    let deviations = |(share, floor): (f64, f64)| {
        let least = nearest_rank(logarithms, floor);
        rows.iter().zip(logarithms).map(|(row, own)| row.deviation * (share * own.max(least)).exp()).collect()
    };
    TEMPERS[sharpest(&Vec::from_iter(rows.iter().map(|row| row.error)), &TEMPERS.map(deviations), level)]
}

/// The middle of the two quantiles that bound the errors, in their deviations.
fn skew(rows: &[Scored], level: f64) -> f64 {
    let signed = Vec::from_iter(rows.iter().map(|Scored { row, scatter }| row.error / scatter.deviation));
    let (tail, count) = ((1.0 - level) / 2.0, rows.len() as f64);
    if tail * count < 2.0 {
        return 0.0;
    }
    // A quantile moves by about this share of the rows from one sample to the next.
    let slack = (tail / count).sqrt();
    let error = |share: f64| {
        (nearest_rank(&signed, (share + slack).min(1.0)) - nearest_rank(&signed, (share - slack).max(0.0))) / 2.0
    };
    let [low, high] = [tail, 1.0 - tail].map(|share| nearest_rank(&signed, share));
    let (middle, error) = (low.midpoint(high), error(tail).hypot(error(1.0 - tail)) / 2.0);
    let chance = SIGNIFICANCE * error.max(0.03 * (high - low));
    if middle.abs() > chance {
        middle.clamp(-0.35 * (high - low), 0.35 * (high - low)) * (1.0 - (chance / middle).powi(2) / 2.0)
    } else {
        0.0
    }
}

/// The logarithm of the mean size as a function, and at each site without its own row; unless it gains too little.
fn log_size(
    sites: &Sites,
    sizes: &[f64],
    rates: &[f64],
    seed: u64,
    monitor: Monitor,
) -> Result<Option<(KernelSum, Vec<f64>)>> {
    let order = random::shuffled(sizes.len(), seed, "sizes");
    let first = |count: usize| {
        let rows = order.iter().copied().take(count);
        Samples::new(sites.select(rows.clone()), Vec::from_iter(rows.map(|row| (sizes[row].min(1e3) + 0.2).ln())))
    };
    let mut process = tune_matern(&[Smoothness::ThreeHalves], &Pooled::new(&first(TUNED)?), seed, monitor)?;
    process.ridge = process.ridge.max(0.05 / process.amplitude.powi(2)).min(1e6);
    if process.ridge > 50.0 {
        return Ok(None);
    }
    let some = first(FITTED)?;
    let (data, own) = (Pooled::new(&some), |index: usize| order[some.row(index) - 1]);
    let tree = Tree::new(&data.sites, &[rates, &[0.0]].concat(), 16);
    let neighbours = |site: usize| tree.nearest(data.sites.get(site), (NEIGHBOURS + 1).min(data.len() / 2));
    let Some(left_out) = BlocksLeftOut::new(Dense::new(&process, &data)?.system, neighbours) else { return Ok(None) };
    let mut working = data.means.to_vec();
    for _ in 0..STEPS {
        let step = |(site, logarithm): (usize, f64)| {
            let rows = data.replicates(site).rows;
            let ratios = rows.clone().map(|index| (sizes[own(index)] / logarithm.exp()).min(CLIP));
            logarithm + ratios.sum::<f64>() / rows.len() as f64 - 1.0
        };
        working = left_out.predict(&working).into_iter().enumerate().map(step).collect();
    }
    let sum = Dense::new(&process, &data)?.system.fit(&working);
    let mut all = if sizes.len() > FITTED { sum.values(sites) } else { vec![0.0; sizes.len()] };
    for (run, logarithm) in some.sites().runs().zip(left_out.predict(&working)) {
        run.for_each(|index| all[own(index)] = logarithm);
    }
    Ok(damping(sizes, &all).map(|share| (sum.times(share), all.iter().map(|logarithm| logarithm * share).collect())))
}

/// The share of these logarithms that gives the sizes the best log score, unless it gains too little over none.
fn damping(sizes: &[f64], logarithms: &[f64]) -> Option<f64> {
    let count = sizes.len() as f64;
    let cost = |share: f64| {
        let ratios =
            Vec::from_iter(sizes.iter().zip(logarithms).map(|(size, logarithm)| size / (share * logarithm).exp()));
        let most = nearest_rank(&ratios, 0.995);
        let mean = ratios.iter().map(|ratio| ratio.min(most)).sum::<f64>() / count;
        logarithms.iter().map(|logarithm| share * logarithm).sum::<f64>() + count * mean.ln()
    };
    let damped = [1.0, 0.8, 0.6, 0.4].map(|share| (cost(share), share));
    let (least, share) = damped.into_iter().fold(damped[0], |best, other| if other.0 < best.0 { other } else { best });
    (cost(0.0) - least > LEAST_GAIN[0] + LEAST_GAIN[1] * count).then_some(share)
}
