//! The Tobit likelihood: a censored row, such as one under a limit of detection, is known only to lie in a range.
//!
//! Given the measured rows, a Gaussian process makes the hidden values jointly normal. Expectation propagation (Minka,
//! 2001) replaces each range by the normal factor that gives its value the same mean and variance as the range does. The
//! process is estimated from a draw of those values, and the two steps alternate, as in stochastic EM.

use optrec_core::data::Samples;
use optrec_core::function::Function;
use optrec_core::kernel::trend::trend_anchors;
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::numeric::parallel;
use optrec_core::numeric::quantile::cut_normal;
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::{Smoothness, Trend, ValueRange};
use optrec_core::{Monitor, Result};

use super::{Imputed, Likelihood, Observations};
use crate::dense::{Dense, System};
use crate::local::{Indexed, Local};
use crate::{FEW_SITES, Marginal, Normal, Pooled, Posterior, Process};

/// Rounds of estimating the process and drawing the values, and the most sites that it is estimated from.
const ROUNDS: usize = 3;
const MOST_TUNED: usize = 1000;
/// Rows that are taken together, and the most measured ones from everywhere that join them.
const BLOCK: usize = 600;
const DISTANT: usize = 100;
/// The most sweeps, and the move of a mean, in its deviations, below which they stop.
const SWEEPS: usize = 10;
const SETTLED: f64 = 0.02;
/// The draws that show how far the hidden values can move the fit, to about a tenth.
const DRAWS: usize = 64;
/// The ridge of exact rows.
const LEAST_RIDGE: f64 = 1e-10;

pub struct Censored<'a> {
    /// Estimates the process from some rows.
    pub tune: &'a dyn Fn(Pooled) -> Result<Process>,
    /// The range that every hidden value and mean is known to lie in.
    pub range: ValueRange,
    pub seed: u64,
    pub monitor: Monitor<'a>,
}

impl Likelihood for Censored<'_> {
    fn observe(&self, rows: Observations) -> Result<Observations> {
        let (samples, pooled) = (&rows.fitted, Pooled::new(&rows.fitted));
        let round = |round: usize, drawn: Vec<f64>| {
            self.monitor.report("estimating rows under a limit", round, Some(ROUNDS))?;
            let process =
                (self.tune)(Pooled::new(&samples.with_values(drawn)).sample(MOST_TUNED, self.seed, "limits"))?;
            let found =
                Propagation { process: &process, samples, pooled: &pooled, range: self.range }.all(self.seed)?;
            Ok((found, process))
        };
        let each = |found: &[Row], number: fn(&Row) -> f64| Vec::from_iter(found.iter().map(number));
        let (found, process) = (1..ROUNDS).try_fold(round(0, samples.values().to_vec())?, |(found, _), next| {
            round(next, each(&found, |row| row.drawn))
        })?;
        let imputed = Imputed {
            means: samples.with_values(each(&found, |row| row.mean)),
            drawn: samples.with_values(each(&found, |row| row.drawn)),
            deviation: self.interpolant(samples, &each(&found, |row| row.deviation), process.kernel.lengths)?,
        };
        Ok(Observations { imputed: Some(imputed), ..rows })
    }
}

impl Censored<'_> {
    /// A function through a number for each row that is a value or a mean. The roughest kernel overshoots them least.
    fn interpolant(&self, samples: &Samples, numbers: &[f64], lengths: Vec<f64>) -> Result<Option<Function>> {
        let rows = Vec::from_iter((0..samples.len()).filter(|&row| samples.sites().mass(row) == 1.0));
        if rows.is_empty() {
            return Ok(None);
        }
        let points = samples.sites().points().select(rows.iter().copied());
        let data = Pooled::new(&Samples::new(points, Vec::from_iter(rows.iter().map(|&row| numbers[row])))?);
        let process = Process::unit(Kernel::new(Profile::Matern(Smoothness::Half), lengths, Trend::Constant), 0.0);
        let posterior: Box<dyn Posterior> = match data.len() {
            ..=FEW_SITES => Box::new(Dense::new(&process, &data)?),
            _ => Box::new(Local::binned(&process, Indexed::new(data, process.kernel.rates()))),
        };
        posterior.mean(self.seed, self.monitor).map(Some)
    }
}

/// What is found for a row. A measured one keeps its value.
#[derive(Clone, Copy)]
struct Row {
    mean: f64,
    drawn: f64,
    /// The standard deviation that the hidden values leave in the fit at its site.
    deviation: f64,
}

struct Propagation<'a> {
    process: &'a Process,
    samples: &'a Samples,
    pooled: &'a Pooled,
    range: ValueRange,
}

impl Propagation<'_> {
    fn all(&self, seed: u64) -> Result<Vec<Row>> {
        let (samples, is_hidden) = (self.samples, |row: &usize| self.samples.reach(*row) != 0.0);
        let measured = Vec::from_iter((0..samples.len()).filter(|row| !is_hidden(row)));
        let distant = Vec::from_iter(measured.iter().copied().step_by(measured.len().div_ceil(DISTANT).max(1)));
        let tree = Tree::new(samples.sites(), &self.process.kernel.rates(), BLOCK);
        let blocks = parallel::map(tree.leaves().zip(0..), |(leaf, block)| -> Result<_> {
            let (mut rows, others): (Vec<_>, Vec<_>) = leaf.iter().copied().partition(is_hidden);
            let count = rows.len();
            rows.extend(others.iter().chain(distant.iter().filter(|row| !leaf.contains(row))));
            let found = if count > 0 { self.block(&rows, count, seed.wrapping_add(block))? } else { Vec::new() };
            Ok(rows.into_iter().zip(found).take(leaf.len()))
        });
        let mut all = Vec::from_iter((0..samples.len()).map(|row| self.as_measured(row)));
        for block in blocks {
            block?.for_each(|(row, found)| all[row] = found);
        }
        Ok(all)
    }

    fn as_measured(&self, row: usize) -> Row {
        Row { mean: self.samples.values()[row], drawn: self.samples.values()[row], deviation: 0.0 }
    }

    fn range_of(&self, row: usize) -> ValueRange {
        let ValueRange(low, high) = if self.samples.sites().mass(row) == 1.0 { self.range } else { ValueRange::ALL };
        match self.samples.values()[row] {
            limit if self.samples.reach(row) < 0.0 => ValueRange(low.min(limit), limit),
            limit => ValueRange(limit, high.max(limit)),
        }
    }

    fn noise(&self, row: usize) -> f64 {
        (self.process.ridge + LEAST_RIDGE) * self.pooled.row_variance(self.samples, row)
    }

    /// The numbers for these rows, of which the first `count` are the hidden ones.
    fn block(&self, rows: &[usize], count: usize, seed: u64) -> Result<Vec<Row>> {
        let (Process { kernel, amplitude, .. }, limits) = (self.process, self.samples.values());
        let standardised = |&row: &usize| {
            let ValueRange(low, high) = self.range_of(row);
            [low, high].map(|end| (end - limits[row]) / amplitude)
        };
        let mut law = self.given_measured(rows, count)?;
        truncate(&mut law, &Vec::from_iter(rows[..count].iter().map(standardised)));
        let (draws, mut found) =
            (law.centred_draws(DRAWS, seed)?, Vec::from_iter(rows.iter().map(|&row| self.as_measured(row))));
        for (i, &row) in rows[..count].iter().enumerate() {
            let value = |step: f64| self.range_of(row).clamp(limits[row] + amplitude * (law.mean[i] + step));
            (found[i].mean, found[i].drawn) = (value(0.0), value(draws[(i, 0)]));
        }
        let system = System::new(kernel, &self.samples.sites().select(rows.iter().copied()), |i| self.noise(rows[i]))?;
        for draw in draws.columns() {
            let draw = [draw, &vec![0.0; rows.len() - count]].concat();
            for (i, coefficient) in system.coefficients(&draw).into_iter().enumerate() {
                found[i].deviation += (draw[i] - system.noise[i] * coefficient).powi(2) / DRAWS as f64;
            }
        }
        found.iter_mut().for_each(|row| row.deviation = amplitude * row.deviation.sqrt());
        Ok(found)
    }

    /// The law of the first `count` of these rows given the others, less their limits and in units of the amplitude.
    fn given_measured(&self, rows: &[usize], count: usize) -> Result<Normal> {
        let (Process { kernel, amplitude, .. }, values) = (self.process, self.samples.values());
        let sites = self.samples.sites().select(rows.iter().copied());
        // Hidden rows that the trend may need count as measured at their limits, very roughly.
        let (rough, anchors) = (100.0 * kernel.largest(&sites.extent()), trend_anchors(kernel, &sites));
        let known = Vec::from_iter((count..rows.len()).chain(anchors.into_iter().filter(|&place| place < count)));
        let noise = |i: usize| if known[i] < count { rough } else { self.noise(rows[known[i]]) };
        let (system, asked) =
            (System::new(kernel, &sites.select(known.iter().copied()), noise)?, sites.select(0..count));
        let fitted = system.fit(&Vec::from_iter(known.iter().map(|&place| values[rows[place]]))).values(&asked);
        let mut covariance = system.covariances(&asked, 0);
        (0..count).for_each(|i| covariance[(i, i)] += self.noise(rows[i]) + system.jitter);
        let mean = fitted.iter().zip(rows).map(|(fitted, &row)| (fitted - values[row]) / amplitude).collect();
        Ok(Normal { mean, covariance })
    }
}

/// The normal factor that stands for a range, by its natural parameters.
#[derive(Clone, Copy, Default)]
struct Factor {
    precision: f64,
    /// The precision times the mean.
    shift: f64,
}

/// Makes a law nearly the one given that each number lies in its range.
fn truncate(law: &mut Normal, ranges: &[[f64; 2]]) {
    let mut factors = vec![Factor::default(); ranges.len()];
    for _ in 0..SWEEPS {
        let mut is_settled = true;
        for (i, (factor, range)) in factors.iter_mut().zip(ranges).enumerate() {
            let old = law.marginal(i);
            let variance = (old.variance.recip() - factor.precision).recip();
            let cavity = Marginal { mean: variance * (old.mean / old.variance - factor.shift), variance };
            let (shift, share) = cut_normal(range.map(|end| (end - cavity.mean) / variance.sqrt()));
            let new = Marginal { mean: cavity.mean + shift * variance.sqrt(), variance: share.max(1e-8) * variance };
            if old.variance > 0.0 && new.variance > 0.0 && new.mean.is_finite() {
                is_settled &= (new.mean - old.mean).abs() <= SETTLED * new.variance.sqrt();
                factor.precision = new.variance.recip() - variance.recip();
                factor.shift = new.mean / new.variance - cavity.mean / variance;
                law.set_marginal(i, new);
            }
        }
        if is_settled {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use optrec_dense::Matrix;

    use super::*;

    /// Cutting one of two normals with correlation ½ to positive values gives the half-normal law, and its regression.
    #[test]
    fn one_range_is_taken_exactly() {
        let mut law =
            Normal { mean: vec![0.0; 2], covariance: Matrix::from_fn(2, 2, |i, j| [0.5, 1.0][usize::from(i == j)]) };
        truncate(&mut law, &[[0.0, f64::INFINITY], [f64::NEG_INFINITY, f64::INFINITY]]);
        let found = [law.mean[0], law.mean[1], law.covariance[(0, 0)], law.covariance[(1, 1)]];
        let exact = [(2.0 / PI).sqrt(), (0.5 / PI).sqrt(), 1.0 - 2.0 / PI, 1.0 - 0.5 / PI];
        assert!(found.iter().zip(exact).all(|(found, exact)| (found - exact).abs() < 1e-12), "{found:?}");
    }
}
