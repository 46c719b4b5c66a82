//! Which solver a number of sites calls for, and how many are too many.

use optrec_core::spec::{Class, Matern, Smoothness};
use optrec_core::{Error, Result};
use optrec_gp::MOST_SITES;
use optrec_prove::evidence::Law;

use crate::learn::job::Job;

/// The most sites on a line, in two or three dimensions, and in more. Each takes up to about 10 GB.
const LIMITS: [usize; 3] = [50_000_000, 20_000_000, 2_000_000];

fn count(job: &Job) -> usize {
    match &job.evidence {
        _ if job.penalty().is_some() => job.samples.len(),
        Some(evidence) if job.settings.radius.is_some() => evidence.len(),
        _ => job.pooled().len(),
    }
}

/// Whether the sites are past those for which one dense system is the better method.
pub fn is_local(job: &Job) -> bool {
    let is_proved = job.settings.radius.is_some();
    let is_gaussian = matches!(job.class, Class::Matern(Matern { nu: Some(Smoothness::Infinite), .. }));
    let most = match &job.evidence {
        _ if job.penalty().is_some() || !job.samples.sites().are_points() => return false,
        // Near rows hide the others least under these, so bounds from all the rows are worth their cost for longer.
        Some(evidence) if is_proved && evidence.is_exact() && is_gaussian => MOST_SITES,
        Some(evidence) if is_proved && evidence.law != Law::Each => 10_000,
        _ if job.samples.sites().dimension() > 3 => 10_000,
        _ => 5000,
    };
    count(job) > most
}

pub fn check(job: &Job) -> Result<()> {
    let sites = job.samples.sites();
    let (count, limit, remedy) = match is_local(job) {
        true => (job.pooled().len(), LIMITS[(sites.dimension() / 2).min(2)], "fit them region by region"),
        false if sites.are_points() => (count(job), MOST_SITES, "leave the loss to be chosen"),
        false => (count(job), MOST_SITES, "fit a part of them, or only values"),
    };
    Error::check_limit("sites", count, limit, remedy)
}
