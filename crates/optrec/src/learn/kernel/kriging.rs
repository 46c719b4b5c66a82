//! The fit of one Gaussian process, and its leave-one-out errors. The rows of a site are left out together.

use optrec_core::Result;
use optrec_core::function::Function;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::{parallel, random};
use optrec_core::spec::{Class, Space};
use optrec_gp::dense::Dense;
use optrec_gp::local::{Indexed, Local, Neighbourhood};
use optrec_gp::tune::Tuned;
use optrec_gp::{FEW_SITES, Kriged, LeftOut, Pooled, Posterior, Process, QUERY_BLOCK};
use optrec_prove::evidence::Evidence;
use optrec_prove::kernel::least::{Least, penalised, sized};
use optrec_prove::prover::LeastNorm;
use rand::seq::index;

use super::size;
use crate::learn::job::Job;
use crate::learn::learner::{Fit, Learner};
use crate::validate::{Deviation, Errors, Fold, Folds, KrigingDeviation, rows_needed};

/// Measured: with fewer sites than this for each parameter, a row that was left out of the fit but not of the tuning
/// flatters the model, so the tuning is redone without it.
const SITES_PER_PARAMETER: usize = 40;
pub const MOST_SITES_TO_RETUNE: usize = 400;
const RETUNED_FOLDS: usize = 10;
/// The most rows of one site that count in a local fit, so that no site of thousands outweighs the others.
pub const ROWS_PER_SITE: usize = 16;

impl Learner for Tuned {
    fn fit(&self, job: &Job) -> Result<Fit> {
        let Some(penalty) = job.penalty() else {
            let fit = krige(job, self.process.clone(), Some(self))?;
            return Ok(Fit { least_norm: least_norm(job, &self.process, Some(&fit.predictor))?, ..fit });
        };
        let (_, ridge, solve) = penalised(&self.process.kernel, &Evidence::rows(job.samples), penalty, job.monitor)?;
        let mut fit = krige(job, Process { ridge, ..self.process.clone() }, None)?;
        // The amplitude was tuned with another ridge, so it is taken from the rows left out.
        let Errors { deviation, left_out, .. } = &mut fit.bounds;
        let ratio = root_mean_square(&Vec::from_iter(left_out.iter().map(|row| row.error / row.deviation)));
        if let Deviation::Kriging(kriging) = deviation
            && ratio.is_normal()
        {
            kriging.process.amplitude *= ratio;
            left_out.iter_mut().for_each(|row| row.deviation *= ratio);
        }
        let (noise, least_norm) = (job.noise(self.process.noise()), least_norm(job, &self.process, None)?);
        Ok(Fit { noise, least_norm, solve: Some(solve), ..fit })
    }
}

/// The least norm of a stated class and noise, where that is cheap. `mean` is the process's own fit.
fn least_norm(job: &Job, process: &Process, mean: Option<&Function>) -> Result<Option<LeastNorm>> {
    let is_wanted = |evidence: &&Evidence| job.settings.class != Class::Auto && evidence.len() <= FEW_SITES;
    let Some(evidence) = job.evidence.as_ref().filter(is_wanted) else { return Ok(None) };
    let evidence = sized(&process.kernel, &evidence.bounded(0.95));
    let least = match mean {
        Some(Function::Kernel(sum)) if evidence.is_exact() && process.ridge == 0.0 && sum.centres == evidence.sites => {
            Least::through(&evidence, sum.clone())
        }
        _ => Least::new(&process.kernel, &evidence, process.ridge, job.monitor)?,
    };
    Ok(Some(least.norm(&evidence)))
}

/// The mean of a process, and what a solver says of its errors.
struct Solved {
    mean: Function,
    left_out: Vec<LeftOut>,
    freedom: usize,
    support: Option<Indexed>,
}

/// `tuned` is the search that gave the process, if it is to be done again where rows are scarce.
pub fn krige(job: &Job, process: Process, tuned: Option<&Tuned>) -> Result<Fit> {
    let Solved { mean, left_out, freedom, support } =
        if size::is_local(job) { local(job, &process)? } else { dense(job, &process, tuned)? };
    let (class, noise) = (process.kernel.class(), job.noise(process.noise()));
    let own = support.as_ref().map(|support| support.data.without_values());
    let deviation = Deviation::Kriging(KrigingDeviation::new(process, own));
    let bounds = Errors { support, ..Errors::new(deviation, left_out, freedom) };
    Ok(Fit { class, noise, space: Space::Kernel, least_norm: None, solve: None, predictor: mean, bounds })
}

/// The posterior for many sites.
pub fn local_posterior(job: &Job, process: &Process) -> Local {
    Local::binned(process, job.with_tree(process.kernel.rates(), |indexed| indexed.clone()))
}

/// The sites that a fit to points leaves out in turn, in random order.
pub fn checked_sites(job: &Job) -> Vec<usize> {
    let (sites, seed) = (job.pooled().len(), job.settings.seed);
    if !size::is_local(job) {
        return random::shuffled(sites, seed, "left out").split_off(sites.saturating_sub(FEW_SITES));
    }
    let count = FEW_SITES.max(2 * rows_needed(job.settings.level)).min(sites / 2);
    index::sample(&mut random::stream(seed, "left out"), sites, count).into_vec()
}

fn local(job: &Job, process: &Process) -> Result<Solved> {
    let (posterior, drawn, seed) = (local_posterior(job, process), checked_sites(job), job.settings.seed);
    let (Kriged { mean, residuals }, support) = (posterior.krige(&drawn, seed, job.monitor)?, posterior.support());
    let left_out = posterior.rows(&residuals, job.samples, ROWS_PER_SITE);
    Ok(Solved { mean, left_out, freedom: support.data.len(), support: Some(support.clone()) })
}

fn dense(job: &Job, process: &Process, tuned: Option<&Tuned>) -> Result<Solved> {
    job.monitor.report("solving", 0, None)?;
    // The sites to leave out come last, where the factor gives their residuals cheaply.
    let (data, count) = (job.pooled(), job.pooled().len());
    let points = data.sites.points_measured();
    let order = random::shuffled(points.len(), job.settings.seed, "left out").into_iter();
    let order = Vec::from_iter(order.flat_map(|point| points[point].clone()));
    let posterior = Dense::new(process, &data.select(&order))?;
    let (mut sum, mut weights, shuffled) = (posterior.sum(), vec![0.0; count], posterior.data());
    order.iter().zip(sum.weights.iter()).for_each(|(&site, &weight)| weights[site] = weight);
    (sum.centres, sum.weights) = (data.sites.clone(), weights.into());

    job.monitor.report("checking on rows left out", 0, None)?;
    let is_scarce = |tuned: &&Tuned| count < MOST_SITES_TO_RETUNE.min(SITES_PER_PARAMETER * tuned.parameters());
    let left_out = if let Some(tuned) = tuned.filter(is_scarce).filter(|_| posterior.system.freedom() > 2) {
        retuned_rows(job, tuned, shuffled, RETUNED_FOLDS)?
    } else {
        // With nothing else to tune, checking every row would be a third of the work.
        let most = if tuned.is_some_and(|tuned| tuned.parameters() <= 1) { FEW_SITES / 2 } else { FEW_SITES };
        let mut residuals =
            posterior.system.residuals(&shuffled.means, &Vec::from_iter(count.saturating_sub(most)..count));
        if count > FEW_SITES {
            // The variance at a query will rest on its nearest sites, so those of these rows must too.
            let near =
                Local::new(process, Indexed::new(shuffled.clone(), process.kernel.rates()), Neighbourhood::Nearest);
            let variances =
                parallel::map_indices(residuals.len(), QUERY_BLOCK, |k| near.variance_without(residuals[k].site));
            for (residual, variance) in residuals.iter_mut().zip(variances) {
                residual.variance = variance?;
            }
        }
        posterior.rows(&residuals, job.samples, usize::MAX)
    };
    let freedom = posterior.system.freedom() + data.freedom();
    Ok(Solved { mean: Function::Kernel(sum), left_out, freedom, support: None })
}

/// Nested cross-validation: tunes again without each of so many folds, then leaves out that fold's sites one at a time.
pub fn retuned_rows(job: &Job, tuned: &Tuned, data: &Pooled, folds: usize) -> Result<Vec<LeftOut>> {
    let points = data.sites.points_measured();
    let sites = |chosen: &[usize]| Vec::from_iter(chosen.iter().flat_map(|&point| points[point].clone()));
    let rows = Folds::interleaved(points.len(), folds).select(sites).map(job.monitor, |Fold { train, test }| {
        let mut process = tuned.retuned(data.select(train))?.process;
        // A fold can leave nothing but equal values, and then no amplitude.
        process.amplitude = process.amplitude.max(1e-2 * tuned.process.noise().min(tuned.process.amplitude));
        let posterior = Dense::new(&process, &data.select(&[&train[..], test].concat()))?;
        let residuals = posterior.system.residuals(&posterior.data().means, &Vec::from_iter(train.len()..data.len()));
        Ok(posterior.rows(&residuals, job.samples, usize::MAX))
    });
    Ok(rows?.concat())
}
