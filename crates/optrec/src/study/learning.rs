//! The learning curve: the error of a fit against the number of samples, by repeated random subsampling of a table.
//!
//! Each repeat shuffles the sites, fits the first m of them for each size, and scores on sites that no size uses. The
//! share of repeats whose error exceeds E estimates Maiorov's accuracy-confidence function. All of it is an estimate.

use std::fmt;
use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use optrec_core::data::{Column, Domain, Samples};
use optrec_core::error::refuse;
use optrec_core::numeric::norms::{norm, spread};
use optrec_core::numeric::statistics::{mean, sorted};
use optrec_core::numeric::{parallel, random};
use optrec_core::spec::{Level, Noise, Settings};
use optrec_core::text::{Digits, Exact, counted, paragraph};
use optrec_core::{Error, Monitor, Result};
use rand::RngExt;
use serde::Serialize;

use super::curve::{Curve, slope};
use super::{checked, table};
use crate::learn::{fit_with, usable};

const STAGE: &str = "fitting parts of the table";
/// Derived: the mean of so many repeats has a quarter of the deviation of one.
const REPEATS: usize = 16;
/// The most sites that a repeat scores on, that the default sizes reach, and that the noise is estimated from. More
/// would make each of the many fits slow.
const MOST_SITES: usize = 2000;
/// The probabilities of the quantiles, and of the forecast's range.
const LEVELS: [f64; 3] = [0.05, 0.5, 0.95];
/// Bootstrap resamples. Derived: ten of them then lie beyond each end of the range.
const RESAMPLES: usize = 200;
/// Measured: beyond the sizes tried, a rate moves by a factor between about these. That of a very smooth function keeps
/// growing.
const DRIFT: [f64; 2] = [0.7, 2.4];
/// A forecast past this many samples is reported as out of reach.
const HOPELESS: f64 = 1e12;

/// What to measure. The default chooses its own sizes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LearningStudy {
    /// The numbers of sites to fit; by default they double up to 80% of the table, or 2,000.
    pub sizes: Vec<usize>,
    /// Fits of each size; 16 by default.
    pub repeats: Option<usize>,
    /// A root mean square error to aim for.
    pub error: Option<f64>,
}

/// How the error falls with the samples. Each list has an entry for each size.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Learning {
    /// The name of the target.
    pub target: String,
    /// The numbers of sites that were fitted, in rising order. The rows at one site stay together.
    pub sizes: Vec<usize>,
    /// The sites that each fit was scored on.
    pub scored: usize,
    /// The root mean square error of each repeat, in rising order: the whole accuracy-confidence function.
    pub errors: Vec<Vec<f64>>,
    /// Their mean.
    pub rmse: Vec<f64>,
    /// Their 5%, 50% and 95% quantiles.
    pub quantiles: Vec<[f64; 3]>,
    /// The exponent of the size in `rmse`; none for a single size.
    pub rate: Option<f64>,
    /// The noise in the table, which no number of samples takes out of the error.
    pub noise: f64,
    /// The exponent in the part of the error that is not noise.
    pub rate_above_noise: Option<f64>,
    /// The error aimed for.
    pub error: Option<f64>,
    /// The share of repeats whose error exceeds it.
    pub failure: Option<Vec<f64>>,
    /// A forecast of the size whose mean error it is; none if it is out of reach, or only one size was tried.
    pub samples_needed: Option<f64>,
    /// The 5% and 95% quantiles of that forecast. An end is infinite if the error may be out of reach.
    pub samples_range: Option<[f64; 2]>,
}

impl LearningStudy {
    /// Fits parts of the samples with these settings, whose seed also draws the parts.
    ///
    /// # Errors
    /// If a size leaves too few sites to score on, or as [`fit`](crate::learn::fit).
    pub fn run(&self, samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Learning> {
        settings.check()?;
        if let Some(error) = self.error.filter(|error| !(*error > 0.0 && error.is_finite())) {
            refuse!("the error to aim for must be a positive number, not {}", Exact(error));
        }
        let samples = &usable(samples.clone(), settings)?;
        let runs = Vec::from_iter(samples.sites().runs());
        let (sizes, repeats) = (self.sizes_within(runs.len())?, self.repeats.unwrap_or(REPEATS));
        let scored = (runs.len() - sizes[sizes.len() - 1]).min(MOST_SITES);
        // Every part has the whole table's domain, which the sites to score on lie in.
        let domain = Some(Domain::of_model(settings.domain.as_ref(), samples.schema(), samples.sites())?);
        let settings = &Settings { domain, ..settings.clone() };
        let parts = Parts { samples, runs, settings };
        let by_repeat = parts.errors(&sizes, repeats, scored, monitor)?;
        let errors = Vec::from_iter((0..sizes.len()).map(|k| sorted(by_repeat.iter().map(|errors| errors[k]))));
        let rmse = Vec::from_iter(errors.iter().map(|errors| mean(errors.iter().copied())));
        let reals = Vec::from_iter(sizes.iter().map(|&size| size as f64));
        let mut noise = parts.noise(monitor)?;
        // No fit is better than the noise, so a larger estimate of it is wrong.
        noise.deviation = rmse.iter().fold(noise.deviation, |noise, error| noise.min(0.99 * error));
        let rate = slope(&reals, &rmse);
        let curve = rate.map(|_| Curve::new(&reals, &rmse, noise.deviation));
        let forecast = self.error.zip(curve.as_ref()).map(|(goal, curve)| {
            let needed = curve.size_for(goal, 1.0);
            let [low, _, high] = bootstrap(&reals, &by_repeat, noise, goal, settings.seed);
            [needed, low.min(needed), high.max(needed)]
                .map(|size| if size < HOPELESS { size.ceil() } else { f64::INFINITY })
        });
        let share_above = |errors: &[f64], goal: f64| mean(errors.iter().map(|&error| f64::from(error > goal)));
        Ok(Learning {
            target: samples.target().into(),
            quantiles: errors.iter().map(|errors| quantiles(errors)).collect(),
            rate_above_noise: curve.map(|curve| curve.rate),
            error: self.error,
            failure: self.error.map(|goal| errors.iter().map(|errors| share_above(errors, goal)).collect()),
            samples_needed: forecast.map(|[needed, ..]| needed).filter(|needed| needed.is_finite()),
            samples_range: forecast.map(|[_, range @ ..]| range),
            sizes,
            scored,
            errors,
            rmse,
            rate,
            noise: noise.deviation,
        })
    }

    /// The sizes, which leave some of so many sites to score on.
    fn sizes_within(&self, count: usize) -> Result<Vec<usize>> {
        let (sizes, most) = (checked(&self.sizes, self.repeats)?, count.saturating_sub((count / 20).clamp(3, 100)));
        let halves = std::iter::successors(Some((count * 4 / 5).min(MOST_SITES)), |size| Some(size / 2));
        let usual = Vec::from_iter(halves.take_while(|&size| size >= 6).take(6));
        match sizes.last() {
            None if usual.len() >= 2 => Ok(usual.into_iter().rev().collect()),
            None => Err(Error::Shape(format!(
                "a learning curve needs at least 15 different sites, but the table has {count}"
            ))),
            Some(&size) if size > most => Err(Error::Shape(format!(
                "the table has {}, and some are needed to score on: so no size can be over {most}, as {size} is",
                counted(count, "different site")
            ))),
            _ => Ok(sizes),
        }
    }
}

/// A table to draw random parts from.
struct Parts<'a> {
    samples: &'a Samples,
    /// The rows at each site.
    runs: Vec<Range<usize>>,
    settings: &'a Settings,
}

impl Parts<'_> {
    fn at(&self, sites: &[usize]) -> Samples {
        self.samples.part(sites.iter().flat_map(|&site| self.runs[site].clone()).collect())
    }

    /// For each repeat, the error of a fit of each size on `scored` other sites.
    fn errors(&self, sizes: &[usize], repeats: usize, scored: usize, monitor: Monitor) -> Result<Vec<Vec<f64>>> {
        let (done, total) = (AtomicUsize::new(0), repeats * sizes.len());
        let listener = |_| monitor.report(STAGE, done.load(Ordering::Relaxed), Some(total)).map_or(Break(()), Continue);
        parallel::try_map(0..repeats, |repeat| {
            let order = random::shuffled(self.runs.len(), self.settings.seed, &format!("learning {repeat}"));
            let test = measured(&self.at(&order[order.len() - scored..]))?;
            let error = |&size: &usize| {
                monitor.report(STAGE, done.fetch_add(1, Ordering::Relaxed), Some(total))?;
                let model = fit_with(self.at(&order[..size]), self.settings, Monitor::new(&listener))?;
                let values = model.unwrapped_values(&test.queries(0..test.len()))?;
                Ok(norm(values.iter().zip(test.values().iter()).map(|(a, b)| a - b), 2.0) / (test.len() as f64).sqrt())
            };
            sizes.iter().map(error).collect::<Result<Vec<f64>>>()
        })
    }

    /// The noise as stated, or as a default fit finds it.
    fn noise(&self, monitor: Monitor) -> Result<NoiseEstimate> {
        let Settings { noise, seed, .. } = self.settings;
        let order = random::shuffled(self.runs.len(), *seed, "noise");
        let samples = measured(&self.at(&order[..order.len().min(MOST_SITES)]))?;
        let level = |noise: &Noise| if let Noise::Sd(Level::Number(level)) = noise { *level } else { 0.0 };
        if let Noise::None | Noise::Sd(Level::Number(_)) = noise {
            return Ok(NoiseEstimate { deviation: level(noise), rows: samples.len() });
        }
        let target = Column::new(samples.target(), samples.values().clone());
        let plain = Samples::typed(samples.schema().clone(), samples.queries(0..samples.len()), target, None)?;
        let model = fit_with(plain, &Settings { seed: *seed, ..Settings::default() }, monitor)?;
        Ok(NoiseEstimate { deviation: level(&model.fitted().noise), rows: samples.len() })
    }
}

/// The rows that have a value to compare with, and not only a limit.
fn measured(samples: &Samples) -> Result<Samples> {
    match Vec::from_iter((0..samples.len()).filter(|&row| samples.reach(row) == 0.0)) {
        rows if rows.is_empty() => {
            Err(Error::Shape("the rows left to score on are all limits of detection: state smaller sizes".into()))
        }
        rows => Ok(samples.part(rows)),
    }
}

/// Those of sorted values at `LEVELS`, by linear interpolation.
fn quantiles(values: &[f64]) -> [f64; 3] {
    LEVELS.map(|level| {
        let place = level * (values.len() - 1) as f64;
        let (low, high) = (values[place.floor() as usize], values[place.ceil() as usize]);
        if low == high { low } else { low + (high - low) * place.fract() }
    })
}

#[derive(Clone, Copy)]
struct NoiseEstimate {
    deviation: f64,
    /// The rows that it rests on.
    rows: usize,
}

/// Quantiles of the size that reaches a goal. Each resample draws the repeats again, and perturbs the level of the curve,
/// the noise and the later rate.
fn bootstrap(sizes: &[f64], by_repeat: &[Vec<f64>], noise: NoiseEstimate, goal: f64, seed: u64) -> [f64; 3] {
    let (last, rows) = (sizes.len() - 1, noise.rows as f64);
    // All repeats share one table, so more of them do not make up for its own sampling error.
    let errors = by_repeat.iter().map(|errors| errors[last]);
    let relative_error = (spread(errors.clone()) / mean(errors)).min(1.0) * (sizes[last] / rows).min(1.0).sqrt();
    let forecasts = parallel::map_indices(RESAMPLES, 16, |resample| {
        let mut rng = random::stream(seed, &format!("forecast {resample}"));
        let drawn = Vec::from_iter(by_repeat.iter().map(|_| &by_repeat[rng.random_range(0..by_repeat.len())]));
        let drift = rng.random_range(DRIFT[0].ln()..DRIFT[1].ln()).exp();
        let mut log_uniform = |reach: f64| (reach * rng.random_range(-1.0..1.0)).exp();
        let (factor, noise) = (log_uniform(2.0 * relative_error), noise.deviation * log_uniform(2.0 / rows.sqrt()));
        let errors = Vec::from_iter((0..=last).map(|k| factor * mean(drawn.iter().map(|errors| errors[k]))));
        let noise = errors.iter().fold(noise, |noise, error| noise.min(0.995 * error));
        if errors.contains(&0.0) { sizes[0] } else { Curve::new(sizes, &errors, noise).size_for(goal, drift) }
    });
    quantiles(&sorted(forecasts))
}

impl fmt::Display for Learning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (fits, scored) = (counted(self.errors[0].len(), "fit"), counted(self.scored, "other site"));
        let (target, noise) = (&self.target, Digits::near(self.noise));
        let study =
            format!("{fits} of {target:?} for each size, on random sites of the table, each scored on {scored}.");
        paragraph(f, "Study", &study)?;
        let mut rows = vec![Vec::from(["size", "rmse", "5%", "median", "95%"].map(String::from))];
        rows[0].extend(self.error.map(|error| format!("over {}", Exact(error))));
        for (k, size) in self.sizes.iter().enumerate() {
            let figures =
                [self.rmse[k]].into_iter().chain(self.quantiles[k]).map(|figure| Digits::near(figure).to_string());
            let failure = self.failure.as_ref().map(|shares| format!("{:.0}%", 100.0 * shares[k]));
            rows.push([size.to_string()].into_iter().chain(figures).chain(failure).collect());
        }
        table(f, &rows)?;
        if let Some((rate, above)) = self.rate.zip(self.rate_above_noise) {
            let mut text = format!("The error goes as size^{rate:.2}.");
            if self.noise > 0.1 * self.rmse[self.rmse.len() - 1] {
                text +=
                    &format!(" Noise of about {noise} stays in it at any size, and the rest goes as size^{above:.2}.");
            }
            paragraph(f, "Rate", &text)?;
        }
        self.error.map_or(Ok(()), |error| paragraph(f, "Forecast", &self.forecast(Exact(error))))
    }
}

impl Learning {
    /// How many samples this error needs, in words.
    fn forecast(&self, error: Exact) -> String {
        let (samples, noise) = (|size: f64| counted(size as usize, "sample"), Digits::near(self.noise));
        match (self.samples_needed, self.samples_range) {
            (Some(needed), Some([low, high])) => {
                let high =
                    if high.is_finite() { format!("to {high}") } else { "upwards, if it can be had at all".into() };
                format!(
                    "A mean error of {error} needs about {}, with a likely range from {low} {high}. This is an estimate.",
                    samples(needed)
                )
            }
            (_, Some(_)) if error.0 <= self.noise => {
                format!("An error of {error} seems out of reach: the noise alone is about {noise}.")
            }
            (_, Some(_)) => format!("An error of {error} seems out of reach: the error falls too slowly."),
            _ => "None: it needs errors above 0 at two sizes or more.".into(),
        }
    }
}
