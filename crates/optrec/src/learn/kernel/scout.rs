//! A cheap stand-in for processes that would be costly: it says whether they are worth a fit, and scales the bounds if not.

use optrec_core::Result;
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::dot;
use optrec_core::spec::{MixMember, Smoothness};
use optrec_gp::local::{Indexed, Local, Neighbourhood};
use optrec_gp::tune::{self, tune_matern};
use optrec_gp::{LeftOut, Pooled, Posterior, QUERY_BLOCK, Residual};

use super::kriging::{ROWS_PER_SITE, checked_sites};
use super::mix::{process, rounded};
use super::selection::MOST_AVERAGED;
use crate::learn::job::Job;
use crate::validate::{Deviation, Errors, KrigingDeviation};

/// Whether they take seconds: the sites are many, and in too many dimensions for small tiles.
pub fn is_costly(job: &Job) -> bool {
    job.pooled().len() > MOST_AVERAGED && job.samples.sites().dimension() > 3
}

/// The share of the sites at which they would just not be costly.
pub fn cheapness(job: &Job) -> f64 {
    MOST_AVERAGED as f64 / job.pooled().len() as f64
}

/// A plain process, tuned on a few hundred rows.
pub fn pilot(job: &Job) -> Result<MixMember> {
    let (samples, seed) = (job.samples, job.settings.seed);
    let some = Pooled::new(&tune::pilot(samples, &Vec::from_iter(0..samples.len()), seed));
    Ok(rounded(&tune_matern(&[Smoothness::ThreeHalves], &some, seed, job.monitor)?))
}

/// The same `rows` of a pilot, as its best mean with its roughest form predicts them. The pilot's few rows lie too far apart to tell
/// fine detail from noise, and the rough form, which has no noise, shows what a kernel of two scales could make of it.
pub fn with_detail(job: &Job, pilot: &MixMember, mut rows: Vec<LeftOut>) -> Result<Vec<LeftOut>> {
    let mut rough = MixMember { noise: 1e-3 * pilot.noise, ..pilot.clone() };
    rough.covariance.components.iter_mut().for_each(|own| own.nu = Smoothness::Half);
    let others = errors(job, &rough)?;
    let changes = Vec::from_iter(rows.iter().zip(others).map(|(row, other)| other.error - row.error));
    let gain: f64 = rows.iter().zip(&changes).map(|(row, change)| -row.error * change).sum();
    let share = (gain / dot(&changes, &changes).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
    rows.iter_mut().zip(changes).for_each(|(row, change)| row.error += share * change);
    Ok(rows)
}

/// Some rows as a process predicts them from their nearest neighbours.
pub fn errors(job: &Job, member: &MixMember) -> Result<Vec<LeftOut>> {
    let (process, data, sites) = (process(job, member, false), job.pooled(), checked_sites(job));
    let near =
        Local::new(&process, job.with_tree(process.kernel.rates(), |indexed| indexed.clone()), Neighbourhood::Nearest);
    let residuals = parallel::try_map_indices(sites.len(), 32, |k| {
        job.monitor.report("trying a process", k, Some(sites.len()))?;
        near.given_others(sites[k]).map(|law| Residual {
            site: sites[k],
            error: data.means[sites[k]] - law.mean,
            variance: law.variance,
        })
    })?;
    Ok(near.rows(&residuals, job.samples, ROWS_PER_SITE))
}

/// The deviation of a process that rests on the checked sites alone, and their rows with it. Their errors are yet to be set.
pub fn scale(job: &Job, member: &MixMember) -> Result<Errors> {
    let (process, support) = (process(job, member, false), job.pooled().select(&checked_sites(job)));
    let near = Local::new(&process, Indexed::new(support.clone(), process.kernel.rates()), Neighbourhood::Surrounding);
    let residuals = parallel::try_map_indices(support.len(), QUERY_BLOCK, |site| {
        near.variance_without(site).map(|variance| Residual { site, error: 0.0, variance })
    })?;
    let deviation = Deviation::Kriging(KrigingDeviation::new(process, Some(support.without_values())));
    Ok(Errors::new(deviation, near.rows(&residuals, job.samples, ROWS_PER_SITE), support.len()))
}
