//! One row for each site, where errors are Gaussian or bounded together.
//!
//! The squared errors of a site's rows are their scatter about their weighted mean, plus the squared error of that
//! mean. So the means say all that the rows do. They also leave no choice among the rows of a site: those are sorted by
//! value, so that some of them are no fair sample of the noise.

use crate::bounds::evidence::{Evidence, Law};
use crate::numeric::rounding::{UNIT, above};

/// The means with their levels and what the law leaves for them, and how far rounding can have moved any mean.
pub fn pooled(data: Evidence) -> (Evidence, f64) {
    let runs = Vec::from_iter(data.sites.runs());
    if runs.len() == data.len() {
        return (data, 0.0);
    }
    let (mut means, mut levels, mut scatter, mut doubt) = (Vec::new(), Vec::new(), 0.0, 0.0_f64);
    for run in &runs {
        let best = run.clone().min_by(|&a, &b| data.levels[a].total_cmp(&data.levels[b])).unwrap_or(run.start);
        let (first, finest) = (data.values[best], data.levels[best]);
        let noisy = || run.clone().filter(|&row| data.levels[row] > 0.0);
        let weight = |row: usize| (finest / data.levels[row]).powi(2);
        let total = noisy().map(weight).sum::<f64>().max(1.0);
        let mean = first + noisy().map(|row| weight(row) * (data.values[row] - first)).sum::<f64>() / total;
        let range = noisy().fold(0.0, |range: f64, row| range.max((data.values[row] - first).abs()));
        let error = above(UNIT * (mean.abs() + 2.0 * (run.len() + 8) as f64 * range), 4);
        let apart = |row: usize| ((data.values[row] - mean).abs() * (1.0 - 4.0 * UNIT) - error).max(0.0);
        scatter += noisy().map(|row| (apart(row) / data.levels[row]).powi(2)).sum::<f64>();
        doubt = doubt.max(error);
        means.push(mean);
        levels.push(if finest == 0.0 { finest } else { above(finest / total.sqrt(), run.len() + 8) });
    }
    let law = match data.law {
        Law::Together(length) => {
            let spent = scatter * (1.0 - 2.0 * UNIT * (data.len() + 8) as f64);
            Law::Together(above((above(length * length, 1) - spent).max(0.0).sqrt(), 2))
        }
        law => law,
    };
    let largest = data.largest.map(|largest| above(largest, data.len() + 8));
    let sites = data.sites.select(runs.iter().map(|run| run.start));
    (Evidence { sites, values: means.into(), levels: levels.into(), law, largest }, doubt)
}
