//! Joint draws of the function, or of new measurements. See `docs/reference/regions.md`.
//!
//! The model's process says how its errors go together, as [`Paths`]. They are standardised at each site, and then take the scale
//! and the link that its bounds have there, so the two agree whatever else the model is made of.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use optrec_core::data::{Kind, Sites};
use optrec_core::numeric::quantile::{interpolated, two_sided_normal};
use optrec_core::numeric::simd::add_scaled;
use optrec_core::numeric::statistics::sorted;
use optrec_core::numeric::{parallel, random};
use optrec_core::spec::{Family, Noise, Smoothness, ValueRange};
use optrec_core::{Error, Monitor, Result, memory};
use optrec_dense::Matrix;
use optrec_gp::likelihood::count_law::CountLaw;
use optrec_gp::paths::Paths;
use optrec_gp::tune::{pilot, tune_matern};
use optrec_gp::{Pooled, Posterior};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::{Beta, Binomial, Gamma, Poisson, StandardNormal};

use super::{Interval, Model, Query, Ready};
use crate::validate::{Counts, Deviations, Intervals, KrigingDeviation};

/// The most draws. Their coefficients take 160 MB.
pub const MOST_DRAWS: usize = 10_000;
/// Sites that are drawn at once.
const BLOCK: usize = 96;
/// The most sites of a covariance matrix, which then takes 3.2 GB.
const MOST_CORRELATED: usize = 20_000;

/// So many functions that the data leave possible. Each can be asked about any sites, in any order.
pub struct Simulation<'a> {
    model: &'a Model,
    ready: Arc<Ready>,
    /// The errors of each part of the fit, with its weight.
    paths: Vec<(f64, Arc<Paths>)>,
    count: usize,
    /// That of the noise, which is each target's own.
    seed: u64,
    shares_gaps: bool,
}

/// How often each site has been measured so far, so that each measurement there gets noise of its own.
#[derive(Debug, Default)]
pub struct Repeats(HashMap<u64, u64>);

impl std::fmt::Debug for Simulation<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulation").field("count", &self.count).field("seed", &self.seed).finish_non_exhaustive()
    }
}

fn intervals(ready: &Ready) -> Result<&Intervals> {
    let reason = "this model has a radius, so it bounds every function of its class and gives none a chance: it has no joint law to draw \
                  from. Fit it with no radius, or ask for its witnesses";
    if let Ready::Calibrated(intervals) = ready { Ok(intervals) } else { Err(Error::Shape(reason.into())) }
}

impl Model {
    /// Sets up so many joint draws. The first few are the same however many follow.
    ///
    /// # Errors
    /// If the model has a radius, or the draws are none or more than [`MOST_DRAWS`].
    pub fn simulation(&self, count: usize, seed: u64) -> Result<Simulation<'_>> {
        if count == 0 {
            return Err(Error::Setting("the number of draws must be at least 1".into()));
        }
        Error::check_limit("draws", count, MOST_DRAWS, "draw again with another seed")?;
        let ready = self.ready()?;
        // Targets that were fitted apart err apart, and the points of a curve err with its modes.
        let (own, prepared) =
            (random::mixed(self.samples().target().bytes().map(u64::from).chain([seed])), intervals(&ready)?);
        let (weights, posteriors): (Vec<_>, Vec<_>) = self.posteriors(prepared)?.into_iter().unzip();
        let made = |seed: u64| -> Result<Vec<_>> {
            posteriors
                .iter()
                .zip(0..)
                .map(|(own, part)| Paths::new(own.clone(), count, seed.wrapping_add(part)).map(Arc::new))
                .collect()
        };
        let paths = match &prepared.deviations {
            Deviations::Combined(combined, _) if combined.sources.is_empty() => {
                combined.parts.paths((count, seed), || made(random::mixed([seed])))?
            }
            _ => made(own)?,
        };
        Ok(Simulation {
            model: self,
            paths: weights.into_iter().zip(paths).collect(),
            ready,
            count,
            seed: own,
            shares_gaps: false,
        })
    }

    /// The processes whose errors add up to the fit's, each with its weight. A fit that is none gets the likeliest to stand in.
    fn posteriors(&self, intervals: &Intervals) -> Result<Vec<(f64, Arc<dyn Posterior>)>> {
        let (samples, seed) = (self.coded_samples(), self.settings().seed);
        let process = match &intervals.deviations {
            Deviations::Kriging(kriging) => return Ok(vec![(1.0, kriging.posterior.clone())]),
            Deviations::Combined(combined, parts) => {
                return Ok(combined
                    .factors
                    .iter()
                    .copied()
                    .zip(parts.iter().map(|part| part.posterior.clone()))
                    .collect());
            }
            Deviations::Regions { regions, .. } => regions[0].posterior.process().clone(),
            Deviations::Distance(_) => {
                let some = Pooled::new(&pilot(samples, &Vec::from_iter(0..samples.len()), seed));
                let open =
                    if some.sites.are_points() { &Smoothness::ESTIMATED[..] } else { &[Smoothness::ThreeHalves] };
                tune_matern(open, &some, seed, Monitor::default())?
            }
        };
        Ok(vec![(1.0, KrigingDeviation::new(process, None).prepare(samples)?.posterior)])
    }

    /// The correlations of the function's errors at some points, row after row. A site with a gap is correlated with no other.
    ///
    /// # Errors
    /// If the model has a radius, or there are over 20,000 sites; or as [`Model::values`].
    pub fn correlations(&self, sites: &Sites) -> Result<Vec<f64>> {
        Error::check_limit("sites", sites.len(), MOST_CORRELATED, "ask for the covariance of fewer, or for draws")?;
        let (whole, ready, size) = (self.whole_points(sites)?, self.ready()?, sites.len());
        let (posteriors, mut sum) =
            (self.posteriors(intervals(&ready)?)?, Matrix::zeros(whole.rows.len(), whole.rows.len()));
        let unit =
            posteriors.iter().fold(1e-150, |most, (weight, own)| (weight.abs() * own.process().amplitude).max(most));
        for (weight, posterior) in posteriors.iter().filter(|_| !whole.rows.is_empty()) {
            let (own, square) =
                (posterior.covariance(&whole.sites)?, (weight * posterior.process().amplitude / unit).powi(2));
            sum.columns_mut().zip(own.columns()).for_each(|(sum, own)| add_scaled(sum, square, own));
        }
        let mut all = memory::collected((0..size * size).map(|k| f64::from(k / size == k % size)));
        for (j, &column) in whole.rows.iter().enumerate() {
            for (i, &row) in whole.rows[..j].iter().enumerate() {
                let own = sum[(i, j)] / (sum[(i, i)].sqrt() * sum[(j, j)].sqrt());
                let own = if own.is_nan() { 0.0 } else { own.clamp(-1.0, 1.0) };
                (all[row * size + column], all[column * size + row]) = (own, own);
            }
        }
        Ok(all)
    }

    fn whole_points(&self, sites: &Sites) -> Result<super::predict::WholeRows> {
        if let Some(row) =
            (0..sites.len()).take_while(|_| !sites.are_points()).find(|&row| sites.kind(row) != Some(Kind::Value))
        {
            let (column, text) = (self.samples().schema().kind().unwrap_or("kind"), sites.functional(row).to_string());
            return Err(Error::text(row + 1, column, &text, "is no value at a point, which is all that is drawn"));
        }
        self.whole_rows(&sites.points())
    }
}

impl Simulation<'_> {
    /// The same for queries whose rows all lack the same values, as the nodes of one zone do.
    pub(crate) fn sharing_gaps(self) -> Self {
        Self { shares_gaps: true, ..self }
    }

    /// The number of draws.
    pub fn count(&self) -> usize {
        self.count
    }

    /// A column for each draw, with an entry for each site: of the function, unless the query asks for measurements. It is NaN
    /// where the bounds are infinite. `repeats` goes with all the blocks of one query.
    ///
    /// # Errors
    /// As [`Model::predict_with`], or if a site is a slope or a mean.
    pub fn draws(&self, query: Query, repeats: &mut Repeats, monitor: Monitor) -> Result<Vec<Vec<f64>>> {
        let (model, is_measured) = (self.model, query.interval == Some(Interval::Measurement));
        let key = |site: &[f64]| {
            let key = random::mixed(site.iter().map(|x| if x.is_nan() { 1 } else { (x + 0.0).to_bits() }));
            let seen = is_measured.then(|| *repeats.0.entry(key).and_modify(|seen| *seen += 1).or_default());
            random::mixed([key].into_iter().chain(seen))
        };
        let keys = Vec::from_iter(query.sites.iter().map(key));
        let (counts, exposures) = (model.counts(), model.exposures(&query)?);
        let latent = if counts.is_some() { Query { levels: None, ..query } } else { query };
        let whole = model.whole_points(query.sites)?;
        let levels = (is_measured && counts.is_none()).then(|| model.fresh_levels(&latent, &whole.rows)).transpose()?;
        let (done, total) = (AtomicUsize::new(0), whole.rows.len());
        let blocks = parallel::try_map(parallel::ranges(total, BLOCK), |block| {
            monitor.report("drawing", done.fetch_add(block.len(), Ordering::Relaxed), Some(total))?;
            let keys = Vec::from_iter(whole.rows[block.clone()].iter().map(|&row| keys[row]));
            self.at(&whole.sites.select(block.clone()), levels.as_ref().map(|own| &own[block]), &keys)
        })?;
        memory::claim::<f64>(self.count * keys.len());
        let mut all = vec![vec![f64::NAN; keys.len()]; self.count];
        let are_outside = model.are_outside(query.sites, &whole.rows);
        for (place, own) in blocks.iter().flat_map(Matrix::columns).enumerate() {
            if are_outside.get(place) != Some(&true) {
                all.iter_mut().zip(own).for_each(|(column, own)| column[whole.rows[place]] = *own);
            }
        }
        if total < keys.len() && model.answers_gaps() {
            self.fill_gaps(latent, levels.is_some(), &whole.rows, &keys, &mut all, monitor)?;
        }
        for (row, &key) in keys.iter().enumerate().filter(|_| counts.is_some()) {
            let (exposure, mut rng) =
                (exposures.map_or(1.0, |all| all[row]), random::substream(self.seed, "counts", key));
            let counts = model.counts_at(query.sites.get(row));
            for draw in all.iter_mut().map(|column| &mut column[row]) {
                *draw = counts
                    .filter(|_| is_measured)
                    .map_or(*draw * exposure, |own| counted(own, *draw, exposure, &mut rng));
            }
        }
        if let Some(period) = model.samples().schema().period {
            all.iter_mut().flatten().for_each(|draw| *draw = optrec_core::data::cycle::wrapped(period, *draw));
        }
        Ok(all)
    }

    /// A column for each of a few sites of the fit's coordinates. With `levels` the draws are of measurements.
    fn at(&self, sites: &Sites, levels: Option<&[f64]>, keys: &[u64]) -> Result<Matrix> {
        let (intervals, fit, settings) =
            (intervals(&self.ready)?, &self.model.fitted().predictor, self.model.settings());
        let (mut draws, mut variances) = (Matrix::zeros(self.count, sites.len()), vec![f64::MIN_POSITIVE; sites.len()]);
        for (weight, paths) in &self.paths {
            let own = paths.at(sites)?;
            draws.columns_mut().zip(own.errors.columns()).for_each(|(sum, own)| add_scaled(sum, *weight, own));
            add_scaled(&mut variances, weight * weight, &own.variances);
        }
        let ((values, centres), deviations) = (fit.values_and_centres(sites), intervals.deviations.at(sites, levels)?);
        let own = if levels.is_some() { intervals.deviations.at(sites, None)? } else { deviations.clone() };
        let (calibrated, scatters) = (&intervals.calibrated, intervals.scatters(sites, &centres, &deviations));
        let (reversion, unit) = (fit.linked().and_then(|own| own.reversion.as_ref()), two_sided_normal(settings.level));
        let range = settings
            .shape
            .range
            .filter(|_| levels.is_none() || settings.noise == Noise::None)
            .unwrap_or(ValueRange::ALL);
        for (row, column) in draws.columns_mut().enumerate() {
            let (scatter, share) =
                (scatters[row], if own[row] < deviations[row] { own[row] / deviations[row] } else { 1.0 });
            let (half, middle) =
                (calibrated.conformal.half_width(scatter.deviation), scatter.middle(centres[row], levels.is_some()));
            let mut rng = (share < 1.0).then(|| random::substream(self.seed, "measurements", keys[row]));
            let (of_function, of_noise) = (share / variances[row].sqrt() / unit, (1.0 - share * share).sqrt() / unit);
            for draw in column {
                let reach = *draw * of_function
                    + rng.as_mut().map_or(0.0, |rng| of_noise * rng.sample::<f64, _>(StandardNormal));
                let near = calibrated.in_units(middle + reach * half, scatter, levels.is_some());
                let drawn = reversion.map_or(near, |own| own.of_bound(sites.get(row), values[row], near, reach));
                *draw = if half.is_finite() { range.clamp(drawn) } else { f64::NAN };
            }
        }
        Ok(draws)
    }

    /// What a gap hides is that row's own, so its draws follow its bounds and nothing else.
    fn fill_gaps(
        &self,
        query: Query,
        is_measured: bool,
        whole: &[usize],
        keys: &[u64],
        all: &mut [Vec<f64>],
        monitor: Monitor,
    ) -> Result<()> {
        let rows = Vec::from_iter((0..keys.len()).filter(|row| whole.binary_search(row).is_err()));
        let (sites, levels) = (
            query.sites.select(rows.iter().copied()),
            query.levels.map(|all| Vec::from_iter(rows.iter().map(|&row| all[row]))),
        );
        let interval = Some(if is_measured { Interval::Measurement } else { Interval::Function });
        let found =
            self.model.unwrapped_predictions(Query { sites: &sites, interval, levels: levels.as_deref() }, monitor)?;
        let (link, unit) = (intervals(&self.ready)?.calibrated.link, two_sided_normal(self.model.settings().level));
        for (place, &row) in rows.iter().enumerate().filter(|own| (found.upper[own.0] - found.lower[own.0]).is_finite())
        {
            let (value, mut rng) = (
                found.value[place],
                random::substream(self.seed, "gaps", if self.shares_gaps { 0 } else { keys[row] }),
            );
            for column in all.iter_mut() {
                let reach = rng.sample::<f64, _>(StandardNormal) / unit;
                let end = if reach > 0.0 { found.upper[place] } else { found.lower[place] };
                column[row] = link.clamp(value + reach.abs() * (end - value));
            }
        }
        Ok(())
    }
}

/// A count whose mean rate is this.
fn counted(Counts { family, dispersion, stretch, .. }: Counts, rate: f64, exposure: f64, rng: &mut ChaCha8Rng) -> f64 {
    let size = CountLaw::size(family, rate, stretch * dispersion * dispersion);
    match family {
        _ if (rate * exposure).is_nan() => f64::NAN,
        Family::Poisson => {
            let own = Gamma::new(size, rate / size).map_or(rate, |law| rng.sample(law));
            Poisson::new(exposure * own).map_or(0.0, |law| rng.sample(law))
        }
        _ => {
            let own = Beta::new(size * rate, size * (1.0 - rate)).map_or(rate, |law| rng.sample(law));
            Binomial::new(exposure.round() as u64, own).map_or(f64::NAN, |law| rng.sample(law) as f64)
        }
    }
}

/// A value with the bounds that some draws of it give. If any draw is unknown, those are all that it can be.
pub(crate) fn triple(value: f64, draws: impl Iterator<Item = f64>, level: f64, possible: [f64; 2]) -> [f64; 3] {
    let draws = sorted(draws);
    let [low, high] = match draws.iter().any(|own| own.is_nan()) || draws.is_empty() {
        true => possible,
        false => [(1.0 - level) / 2.0, (1.0 + level) / 2.0]
            .map(|share| interpolated(&draws, share).clamp(possible[0], possible[1])),
    };
    if value.is_nan() { [value; 3] } else { [value, low.min(value), high.max(value)] }
}
