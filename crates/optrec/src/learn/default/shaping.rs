//! Learns from the rows left out where errors are large, and to which side they lean.
//!
//! The logarithm of their size is a Gaussian process of the site and the fit there. It is fitted by Fisher scoring to the
//! absolute errors, whose variance about their mean does not depend on it, so one factor serves every step. Each row is
//! judged by the size that the others give it, less its nearest neighbours, whose errors its own value had a part in.

use optrec_core::data::{Samples, Sites};
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::{Noise, Settings, Smoothness};
use optrec_core::{Monitor, Result};
use optrec_dense::{Cholesky, Matrix};
use optrec_gp::pooled::Pooled;
use optrec_gp::process::{LeftOut, Process};

use super::likeliest;
use crate::validate::calibration::{Calibration, Scatter, quantile, rows_needed, scores};
use crate::validate::heteroscedastic::Uneven;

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
/// A lean counts by what it has beyond so many of its standard errors.
const DOUBT: f64 = 2.5;

/// The same calibration, with whatever unevenness its rows show. `samples` are on its scale, and `rates` those of
/// the kernel that fits them.
pub fn shaped(
    mut calibration: Calibration,
    samples: &Samples,
    rates: &[f64],
    settings: &Settings,
    monitor: Monitor,
) -> Result<Calibration> {
    let (rows, level) =
        (Vec::from_iter(calibration.left_out().map(|(row, _)| row).filter(|row| row.deviation > 0.0)), settings.level);
    let even = Vec::from_iter(rows.iter().map(|row| crate::validate::calibration::even(*row)));
    let sorted = scores(&even);
    if rows.len() < FEWEST_ROWS.max(2 * rows_needed(level)) || sorted[rows.len() / 2] == 0.0 {
        return Ok(calibration);
    }
    let centres = Vec::from_iter(rows.iter().map(|row| samples.values()[row.sample] - row.error));
    let sites = samples.sites().select(rows.iter().map(|row| row.sample)).with_axis(&centres);
    let sizes = Vec::from_iter(rows.iter().map(|row| row.error.abs() / row.deviation / sorted[rows.len() / 2]));
    let (sizes, logarithms) = learned(&sites, &sizes, rates, settings.seed, monitor)?.unzip();
    let logarithms = logarithms.unwrap_or_else(|| vec![0.0; rows.len()]);
    let deviations = Vec::from_iter(rows.iter().map(|row| row.deviation));
    let range = [share_of(&logarithms, 0.01), share_of(&logarithms, 1.0)];
    let mut uneven = Uneven { sizes, range, scale: 1.0, lean: 0.0, reach: share_of(&deviations, 0.99) };
    let scattered =
        |uneven: &Uneven| Vec::from_iter(rows.iter().copied().zip(uneven.scatters(&logarithms, &deviations)));
    let upright = scattered(&uneven);
    uneven.lean = if settings.noise == Noise::None { 0.0 } else { lean(&upright, level) };
    if uneven.sizes.is_none() && uneven.lean == 0.0 {
        return Ok(calibration);
    }
    // The factor stays, since bounds far from the data rest on it too.
    let size = |sorted: &[f64]| {
        let most = 3.0 * quantile(sorted, level, 0.0);
        (sorted.iter().map(|score| score.min(most).powi(2)).sum::<f64>() / sorted.len() as f64).sqrt()
    };
    let width = quantile(&scores(&scattered(&uneven)), level, size(&scores(&upright)));
    uneven.scale = (1.0 + TUNING / rows.len() as f64) * width / quantile(&sorted, level, size(&sorted));
    uneven.lean /= uneven.scale;
    if !(uneven.scale > 0.0 && uneven.lean.abs() < calibration.half_width(1.0)) {
        return Ok(calibration);
    }
    let rows = scattered(&uneven);
    calibration.uneven = Some(uneven.into());
    Ok(calibration.keeping(&rows))
}

/// The quantile at a share, by the nearest rank.
fn share_of(numbers: &[f64], share: f64) -> f64 {
    let place = (share * (numbers.len() - 1) as f64).round() as usize;
    *numbers.to_vec().select_nth_unstable_by(place, f64::total_cmp).1
}

/// The middle of the two quantiles that bound the errors, in their deviations.
fn lean(rows: &[(LeftOut, Scatter)], level: f64) -> f64 {
    let signed = Vec::from_iter(rows.iter().map(|(row, scatter)| row.error / scatter.deviation));
    let (tail, count) = ((1.0 - level) / 2.0, rows.len() as f64);
    if tail * count < 2.0 {
        return 0.0;
    }
    // A quantile moves by about this share of the rows from one sample to the next.
    let slack = (tail / count).sqrt();
    let error =
        |share: f64| (share_of(&signed, (share + slack).min(1.0)) - share_of(&signed, (share - slack).max(0.0))) / 2.0;
    let [low, high] = [tail, 1.0 - tail].map(|share| share_of(&signed, share));
    let (middle, error) = (low.midpoint(high), error(tail).hypot(error(1.0 - tail)) / 2.0);
    let doubt = DOUBT * error.max(0.03 * (high - low));
    if middle.abs() > doubt {
        middle.clamp(-0.35 * (high - low), 0.35 * (high - low)) * (1.0 - (doubt / middle).powi(2) / 2.0)
    } else {
        0.0
    }
}

/// The logarithm of the mean size as a function, and at each site without its own row; unless it gains too little.
fn learned(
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
    let mut process = Process::of(&likeliest(&Pooled::new(&first(TUNED)?), &[Smoothness::ThreeHalves], seed, monitor)?);
    process.ridge = process.ridge.max(0.05 / process.amplitude.powi(2)).min(1e6);
    if process.ridge > 50.0 {
        return Ok(None);
    }
    let some = first(FITTED)?;
    let (data, own) = (Pooled::new(&some), |index: usize| order[some.row(index) - 1]);
    let precision = process.system(&data)?.into_precision().0;
    let Some(shares) = error_shares(&precision, &data.sites, rates) else { return Ok(None) };
    let from_others = |working: &[f64]| {
        let coefficients = precision.symmetric_times(&Matrix::from_column(working));
        let error =
            |shares: &[(usize, f64)]| shares.iter().map(|&(site, share)| share * coefficients[(site, 0)]).sum::<f64>();
        Vec::from_iter(working.iter().zip(&shares).map(|(working, shares)| working - error(shares)))
    };
    let mut working = data.means();
    for _ in 0..STEPS {
        let scored = data.pools.iter().zip(from_others(&working)).map(|(pool, logarithm)| {
            let ratios = pool.rows.clone().map(|index| (sizes[own(index)] / logarithm.exp()).min(CLIP));
            logarithm + ratios.sum::<f64>() / pool.rows.len() as f64 - 1.0
        });
        working = scored.collect();
    }
    let sum = process.system(&data)?.fit(&working);
    let mut all = if sizes.len() > FITTED { sum.values(sites) } else { vec![0.0; sizes.len()] };
    for (run, logarithm) in some.sites().runs().zip(from_others(&working)) {
        run.for_each(|index| all[own(index)] = logarithm);
    }
    Ok(damping(sizes, &all).map(|share| (sum.times(share), all.iter().map(|logarithm| logarithm * share).collect())))
}

/// For each site, its error without itself and its neighbours, as shares of their coefficients. With B those sites, the
/// errors without them all are P_BB⁻¹ times their coefficients.
fn error_shares(precision: &Matrix, sites: &Sites, rates: &[f64]) -> Option<Vec<Vec<(usize, f64)>>> {
    let tree = Tree::new(sites, &[rates, &[0.0]].concat(), 16);
    let shares = parallel::map_indices(sites.len(), 128, |site| {
        let mut block = tree.nearest(sites.get(site), (NEIGHBOURS + 1).min(sites.len() / 2));
        block.retain(|&other| other != site);
        block.push(site);
        let mut row = Matrix::from_fn(block.len(), 1, |k, _| f64::from(k + 1 == block.len()));
        let corner = Matrix::from_fn(block.len(), block.len(), |i, j| {
            precision[(block[i].max(block[j]), block[i].min(block[j]))]
        });
        Cholesky::new(corner)?.solve(&mut row);
        Some(Vec::from_iter(block.into_iter().zip(row.column(0).to_vec())))
    });
    shares.into_iter().collect()
}

/// The share of these logarithms that gives the sizes the best log score, unless it gains too little over none.
fn damping(sizes: &[f64], logarithms: &[f64]) -> Option<f64> {
    let count = sizes.len() as f64;
    let cost = |share: f64| {
        let ratios =
            Vec::from_iter(sizes.iter().zip(logarithms).map(|(size, logarithm)| size / (share * logarithm).exp()));
        let most = share_of(&ratios, 0.995);
        let mean = ratios.iter().map(|ratio| ratio.min(most)).sum::<f64>() / count;
        logarithms.iter().map(|logarithm| share * logarithm).sum::<f64>() + count * mean.ln()
    };
    let damped = [1.0, 0.8, 0.6, 0.4].map(|share| (cost(share), share));
    let (least, share) = damped.into_iter().fold(damped[0], |best, other| if other.0 < best.0 { other } else { best });
    (cost(0.0) - least > LEAST_GAIN[0] + LEAST_GAIN[1] * count).then_some(share)
}
