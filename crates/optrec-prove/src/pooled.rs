//! One row for each site, where errors are Gaussian or bounded together.
//!
//! The squared errors of a site's rows are their scatter about their weighted mean, plus the squared error of that mean,
//! so the means are sufficient. They also prevent a selection bias: the rows of a site are sorted by value, so the errors
//! of only some of them are not a random sample.

use optrec_core::numeric::rounding::{self, UNIT, above};

use crate::evidence::{Evidence, Law};

/// The means with their levels and what the law leaves for them, and how far rounding can have moved each mean.
pub fn pooled(data: Evidence) -> (Evidence, Vec<f64>) {
    let runs = Vec::from_iter(data.sites.runs());
    if runs.len() == data.len() {
        return (data, Vec::new());
    }
    let (mut means, mut levels, mut scatter, mut roundings) = (Vec::new(), Vec::new(), 0.0, Vec::new());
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
        roundings.push(if range == 0.0 { 0.0 } else { error });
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
    let [largest_value, largest_level] = [data.largest_value, data.largest_level].map(|x| above(x, data.len() + 8));
    let sites = data.sites.select(runs.iter().map(|run| run.start));
    let (values, levels) = (means.into(), levels.into());
    (Evidence { sites, values, levels, law, largest_value, largest_level, ..data }, roundings)
}

/// Evidence of which any part can be chosen by its sites: under Gaussian errors, the mean of each site. A bounded law
/// holds for any rows, however they are chosen.
pub fn site_means(rows: Evidence) -> Evidence {
    let (means, roundings) = if rows.law == Law::Gaussian { pooled(rows) } else { return rows };
    let share = |(&rounding, level): (&f64, &f64)| if rounding == 0.0 { 0.0 } else { (rounding / level).next_up() };
    match roundings.iter().any(|&rounding| rounding > 0.0) {
        true => Evidence { rounding: rounding::length(roundings.iter().zip(means.levels.iter()).map(share)), ..means },
        false => means,
    }
}

#[cfg(test)]
mod tests {
    use optrec_core::data::Sites;
    use optrec_core::numeric::rounding::Enclosure;

    use super::*;
    use crate::verify::{self, Miss};

    /// The mean of two neighbouring doubles is no double, and its rounding is far larger than this noise.
    #[test]
    fn a_band_holds_the_exact_mean_of_a_site() {
        let values = [1.0, 1.0_f64.next_up()];
        let rows = Evidence::between(Sites::from_flat(1, vec![0.0; 2]), values.into_iter().map(Enclosure::exact));
        let means = site_means(rows.with_noise(vec![1e-30; 2], Law::Gaussian)).select(&[0]).scaled(&[1.0]);
        let Enclosure { low, high } = verify::band(&means, &[1.0], Miss::NONE, 0.0).centre;
        assert!(means.rounding > 0.0 && low <= values[0] && values[1] <= high && high - low < 1e-14);
    }
}
