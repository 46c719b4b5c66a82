//! Estimates of norms over a box of too many dimensions to cut into cells.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::random;
use optrec_core::spatial::grid;
use rand::RngExt;

use super::cells::{Job, Outcome, Task, widest};

/// Rounds of the search for a peak, each in a box of half the size.
const ROUNDS: usize = 8;

/// What [`Job::run`] proves, from random sites instead.
pub fn estimate(job: &Job) -> Result<Outcome> {
    let (sides, count) = (job.domain.sides(), (job.effort / 2).clamp(64, 50_000));
    let figures = |sites: &Sites| -> Result<Vec<[f64; 2]>> {
        Ok(Vec::from_iter(job.ends_at(sites)?.into_iter().map(|[a, b]| {
            if let Task::Above(figures) = job.task { figures([a, b]) } else { [(b - a).magnitude() / 2.0; 2] }
        })))
    };
    let sites = grid::uniform(job.domain, count, 0, "certify");
    let mut found = figures(&sites)?;
    let (mut peak, mut rng) = (sites.get(widest(&found)).to_vec(), random::stream(0, "peak"));
    // Moves that leave the box stop on its faces, where bounds are often widest.
    for round in (0..ROUNDS).filter(|_| job.exponent == f64::INFINITY) {
        job.monitor.report("certifying", round, Some(ROUNDS))?;
        let reach = 2.0 / f64::from(1 << round);
        let moved = peak.iter().zip(sides).cycle().take(count / ROUNDS * sides.len());
        let moved =
            moved.map(|(x, &[low, high])| (x + reach * (high - low) * rng.random_range(-1.0..1.0)).clamp(low, high));
        let near = Sites::from_flat(sides.len(), peak.iter().copied().chain(moved).collect());
        let more = figures(&near)?;
        peak = near.get(widest(&more)).to_vec();
        found.extend(more);
    }
    let share: f64 = sides
        .iter()
        .filter(|[low, high]| low < high)
        .map(|[low, high]| (high - low).powf(job.exponent.recip()))
        .product();
    let share = share / (count as f64).powf(job.exponent.recip());
    Ok(Outcome { bounds: [0, 1].map(|k| share * norm(found.iter().map(|figures| figures[k]), job.exponent)), peak })
}
