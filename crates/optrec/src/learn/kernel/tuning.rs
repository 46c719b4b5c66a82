//! Estimates what a kernel class and the stated noise leave open.

use optrec_core::Result;
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::numeric::norms::spread;
use optrec_core::spec::{Class, Level, Matern, Noise, Smoothness, Trend};
use optrec_gp::tune::{self, Blocks, Family, NoiseRule, Tuned, multiscale};
use optrec_gp::{Pooled, Process};
use optrec_prove::evidence::Law;

use super::size;
use crate::learn::job::Job;

/// Composite kernels are tried on at least so many sites, and on at most so many coordinates.
const FEWEST_SITES: usize = 24;
pub const MOST_COORDINATES: usize = 48;
/// What the best candidates are tuned on, and so the plain kernel that they will be compared with.
pub const FINAL_BLOCKS: Blocks = Blocks { whole: 1000, size: 800, count: 6 };

/// Whether the settings and the data leave room for other kernels than a plain one.
pub fn has_rivals(job: &Job, data: &Pooled) -> bool {
    job.settings.is_default()
        && job.settings.shape.is_free()
        && job.samples.sites().are_points()
        && job.samples.schema().kind().is_none()
        && (data.len() >= FEWEST_SITES && data.sites.dimension() <= MOST_COORDINATES)
}

/// The kernels that the class leaves open.
pub fn families(job: &Job, class: &Class, noise: NoiseRule) -> Vec<Family> {
    let Matern { nu, lengths, trend } = match class {
        Class::Matern(matern) => matern.clone(),
        Class::ThinPlate => {
            let Kernel { profile, lengths, trend, .. } = Kernel::thin_plate(job.samples.sites());
            return vec![Family { profile, lengths: Some(lengths), trend, noise }];
        }
        _ => Matern::default(),
    };
    // Along so many axes that they share a length, all sites are about equally far apart, and the smoothness hardly shows.
    let nu = nu.or(job.samples.coded.as_ref().and_then(|coded| coded.shared_from).map(|_| Smoothness::ThreeHalves));
    let open = if nu.is_some() { nu.as_slice() } else { &Smoothness::ESTIMATED };
    let (open, trend) =
        (open.iter().copied().filter(|nu| nu.has_slopes() || !job.has_slopes()), trend.unwrap_or(Trend::Constant));
    open.map(|nu| Family { profile: Profile::Matern(nu), lengths: lengths.clone(), trend, noise }).collect()
}

/// The likeliest plain kernel of the job's class.
pub fn tune(job: &Job) -> Result<Tuned> {
    if !size::is_local(job) {
        return on_blocks(job, &job.class, job.pooled());
    }
    job.monitor.report("sorting the sites", 0, None)?;
    let sites = &job.pooled().sites;
    let spreads = || (0..sites.dimension()).map(|axis| spread(sites.axis(axis).step_by(sites.len().div_ceil(5000))));
    let lengths =
        families(job, &job.class, NoiseRule::Exact).swap_remove(0).lengths.unwrap_or_else(|| spreads().collect());
    let rates = lengths.iter().map(|&length| if length > 0.0 { length.max(1e-140).recip() } else { 1.0 }).collect();
    job.with_tree(rates, |indexed| {
        among(job, &job.class, |families| multiscale::tune(families, indexed, job.settings.seed, job.monitor))
    })
}

/// The likeliest process for some of a job's data: of this class if it is a kernel's, and else of any.
pub fn likeliest(job: &Job, class: &Class, data: &Pooled) -> Result<Process> {
    Ok(on_blocks(job, class, data)?.process)
}

pub fn on_blocks(job: &Job, class: &Class, data: &Pooled) -> Result<Tuned> {
    let (seed, monitor) = (job.settings.seed, job.monitor);
    among(job, class, |families| match has_rivals(job, data) {
        true => tune::tune_on_blocks(families, data, FINAL_BLOCKS, seed, monitor),
        false => tune::tune(families, data, seed, monitor),
    })
}

/// What `search` finds among the kernels and noises that the settings leave open.
fn among(job: &Job, class: &Class, mut search: impl FnMut(&[Family]) -> Result<Tuned>) -> Result<Tuned> {
    let Job { settings, evidence, samples, .. } = job;
    let mut under = |rule: NoiseRule| search(&families(job, class, rule));
    let Some(evidence) = evidence else { return under(NoiseRule::Estimated) };
    let level = match settings.noise.level() {
        Some(Level::Number(level)) => *level,
        _ => job.pooled().typical_level.unwrap_or(0.0),
    };
    match evidence.law {
        _ if evidence.is_exact() || samples.limits() > 0 && settings.noise == Noise::None => under(NoiseRule::Exact),
        Law::Gaussian => under(NoiseRule::Known(level)),
        // A bound on the noise may be generous, so it only caps the estimate.
        _ => match under(NoiseRule::Estimated)? {
            tuned if tuned.process.noise() <= level => Ok(tuned),
            _ => under(NoiseRule::Known(level)),
        },
    }
}
