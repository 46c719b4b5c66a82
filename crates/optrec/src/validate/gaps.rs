//! Checks the deviations of one dense system inside the gaps of its data.
//!
//! Along survey lines or in clusters, a row left out still has neighbours all around, so it says little of the ground
//! between them. There the deviations are stretched as for many sites: see [`near`](super::near).

use std::borrow::Cow;

use optrec_core::Result;
use optrec_core::data::Samples;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::random;
use optrec_core::spec::Settings;
use optrec_gp::local::Survey;
use optrec_gp::pooled::Pooled;
use optrec_gp::process::{Process, Regression};

use super::near::{Checked, Region};

/// With fewer sites, a hole leaves too few to predict from.
const FEWEST_SITES: usize = 200;
/// The sites, and the places midway between two, whose distances from the data are compared.
const PROBES: usize = 100;

/// The process of a fit in two or three inputs, stretched if its sites leave gaps. Its bounds are `factor` deviations wide.
pub fn stretched(
    Regression { process, left_out, .. }: &Regression,
    factor: Option<f64>,
    data: &Pooled,
    samples: &Samples,
    &Settings { seed, level, .. }: &Settings,
) -> Result<Process> {
    let suits = (2..=3).contains(&data.sites.dimension()) && data.sites.are_points() && data.len() >= FEWEST_SITES;
    let Some(factor) = factor.filter(|&factor| suits && factor > 0.0 && !left_out.is_empty()) else {
        return Ok(process.clone());
    };
    let survey = Survey::new(Cow::Borrowed(data), process.kernel.rates());
    if !has_gaps(&survey, seed) {
        return Ok(process.clone());
    }
    let rows = Vec::from_iter(left_out.iter().map(|row| Checked {
        sample: row.sample,
        bin: data.pools.partition_point(|pool| pool.rows.start <= row.sample) - 1,
        noise: data.row_variance(samples, row.sample),
        error: row.error,
    }));
    let variances = left_out.iter().zip(&rows).map(|(row, checked)| {
        ((row.deviation / process.amplitude).powi(2) - process.ridge * checked.noise).max(f64::MIN_POSITIVE)
    });
    let mut region = Region::new(process.clone(), data, samples);
    region.stretch(&survey, samples, &rows, variances.collect(), [factor, level])?;
    // Holes are predicted from a few sites only, so they are no ground for narrower bounds than all the sites give.
    region.process.stretches.iter_mut().for_each(|[_, stretch]| *stretch = stretch.max(1.0));
    Ok(region.process)
}

/// Whether a quarter of the places among the sites lie further from them than nearly any site does from the others.
fn has_gaps(Survey { data, surround, .. }: &Survey, seed: u64) -> bool {
    let distance = |site: &[f64], rank: usize| {
        let other = data.sites.get(surround.tree.nearest(site, 1 + rank)[rank]);
        norm(site.iter().zip(other).zip(&surround.rates).map(|((a, b), rate)| (a - b) * rate), 2.0)
    };
    let order = random::shuffled(data.len(), seed, "gaps");
    let (mut spacings, mut depths): (Vec<_>, Vec<_>) = (order.as_chunks().0.iter().take(PROBES))
        .map(|pair: &[usize; 2]| {
            let [a, b] = pair.map(|site| data.sites.get(site));
            (distance(a, 1), distance(&Vec::from_iter(a.iter().zip(b).map(|(a, b)| a.midpoint(*b))), 0))
        })
        .unzip();
    [&mut spacings, &mut depths].into_iter().for_each(|list| list.sort_by(f64::total_cmp));
    depths[PROBES * 3 / 4] > spacings[PROBES * 19 / 20]
}
