//! Norms over the rows of a mesh, for a class whose functions are known only there. Each row counts the same.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::numeric::norms::{norm, norm_above};

use super::cells::{Job, Outcome, Task, half_gap, widest};

/// What [`Job::run`] proves, for the mean over these sites.
pub fn measure(job: &Job, sites: &Sites) -> Result<Outcome> {
    let pairs = job.ends_at(sites)?.into_iter();
    let share = (sites.len() as f64).powf(-job.exponent.recip());
    let Task::Above(figures) = job.task else {
        let gaps = Vec::from_iter(pairs.map(half_gap).map(|gap| gap.low.max(-gap.high).max(0.0)));
        return Ok(Outcome {
            bounds: [norm(gaps.into_iter(), job.exponent) * share * (1.0 - 1e-9); 2],
            peak: Vec::new(),
        });
    };
    let found = Vec::from_iter(pairs.map(figures));
    let bounds =
        [0, 1].map(|k| norm_above(found.iter().map(|figures| figures[k]), job.exponent) * share * (1.0 + 1e-14));
    Ok(Outcome { bounds, peak: sites.get(widest(&found)).to_vec() })
}
