//! Chooses a weighted mean of processes by their errors on rows left out.

use optrec_core::Result;
use optrec_core::data::Holdout;
use optrec_core::numeric::newton::Goal;
use optrec_core::numeric::simd::{dot, largest};
use optrec_core::numeric::{parallel, random, stack};
use optrec_core::spec::{Kriging, Mix, Trend};
use optrec_core::text::Digits;
use optrec_gp::FEW_SITES;
use optrec_gp::pooled::Pooled;
use optrec_gp::process::{LeftOut, Regression, retuned_rows};
use optrec_gp::tune::candidates::Contest;
use optrec_gp::tune::{Tuned, blocks};

use super::Planner;
use super::mix::{mean_rows, rounded};
use crate::learn::splits;
use crate::model::Fitted;

/// Composite kernels are tried on at least so many sites, and on at most so many coordinates.
const FEWEST_SITES: usize = 24;
const MOST_COORDINATES: usize = 48;
/// The most sites that are one block, and the size and number of blocks past that: for every candidate, and for the best.
const FIRST_BLOCKS: [usize; 3] = [400, 256, 4];
pub const LATER_BLOCKS: [usize; 3] = [1000, 800, 6];
/// A candidate whose logarithm of the posterior is this far behind is not tried on rows left out.
const HOPELESS: f64 = 20.0;
/// Past this many sites, each member costs a large system and gains under a hundredth, so only the likeliest is fitted.
const MOST_AVERAGED: usize = 3000;
/// Up to this many sites, each candidate is tuned again without the rows that judge it. Its folds take so many in all.
const MOST_RETUNED: usize = 300;
const RETUNED_ROWS: usize = 1000;
/// Set by judgement, in rows: what the choice of weights hides of the squared error, and how strongly they are drawn
/// together.
const CHOICE: f64 = 4.0;
const SPREAD: f64 = 15.0;
/// A member with less weight than this is not worth its cost, and nor is a mean of more members.
const LEAST_WEIGHT: f64 = 0.1;
const MOST_MEMBERS: usize = 4;
/// The share of the plain kernel's squared error that a mix must save.
const LEAST_GAIN: f64 = 0.01;
/// The most rows that a candidate is fitted to in each split.
const SPLIT_ROWS: usize = 1000;

/// Each candidate's errors on rows left out, with whatever was made on the way that can be used again.
#[derive(Default)]
struct Comparison {
    errors: Vec<Vec<f64>>,
    /// Their fits to all the data, if the errors are from those.
    fits: Vec<Regression>,
    /// Their rows, if they were tuned again without them.
    retuned: Vec<Vec<LeftOut>>,
}

impl Planner<'_> {
    /// Whether the settings and the data leave room for other kernels than a plain one.
    pub fn is_open(&self) -> bool {
        let (settings, samples) = (self.job.settings, self.job.samples);
        settings.is_default()
            && settings.shape.is_free()
            && samples.sites().are_points()
            && samples.schema().kind().is_none()
            && self.data.len() >= FEWEST_SITES
            && self.data.sites.dimension() <= MOST_COORDINATES
    }

    /// The candidates that are worth a fit to all the data. The plain kernel comes first, unless only one is worth it.
    fn finalists(&self, plain: &Tuned) -> Result<Vec<Tuned>> {
        let (job, is_split) = (self.job, self.job.samples.holdout().is_some());
        let grouped = job.samples.with_groups().map(|samples| Pooled::new(&samples));
        let (data, seed) = (grouped.as_ref().unwrap_or(&self.data), job.settings.seed);
        let lengths = Vec::from_iter(plain.kernel.lengths.iter().copied().chain(grouped.as_ref().map(|_| 1e100)));
        let cut = |sizes: [usize; 3]| blocks(data, &lengths, sizes, seed);
        let few = cut(FIRST_BLOCKS);
        let mut found = Contest::new(plain, &self.data, &few, job.monitor).for_dense(&self.data, seed)?;
        let Some(base) = found.first().map(Tuned::merit) else { return Ok(vec![plain.clone()]) };
        found.drain(..usize::from(grouped.is_none()));
        found.sort_by(|a, b| a.merit().total_cmp(&b.merit()));
        // A likelihood cannot tell what will hold for new groups or later times, so those try them all.
        if !is_split {
            let (worst, most) = match found.first() {
                Some(best) if few.len() == 1 => (best.merit().min(base) + HOPELESS, usize::MAX),
                _ => (base - 2.0, if data.len() <= FEW_SITES { 3 } else { 2 }),
            };
            found = found.into_iter().take_while(|tuned| tuned.merit() < worst).take(most).collect();
        }
        if few.len() > 1 && !found.is_empty() {
            let many = cut(LATER_BLOCKS);
            let goal =
                Goal { tolerance: 0.005 * many.iter().map(Pooled::len).sum::<usize>() as f64, rival: f64::INFINITY };
            let is_alone = data.len() > MOST_AVERAGED && !is_split;
            found.extend(is_alone.then(|| plain.clone()));
            found = parallel::map(&found, |tuned| tuned.continued(&many, goal, job.monitor))
                .into_iter()
                .collect::<Result<_>>()?;
            if is_alone {
                let best = found.into_iter().min_by(|a, b| a.merit().total_cmp(&b.merit()));
                return Ok(vec![best.filter(|best| best.kernel.composite.is_some()).unwrap_or_else(|| plain.clone())]);
            }
        }
        found.insert(0, plain.clone());
        Ok(found)
    }

    /// Each member's errors on the rows of the splits.
    fn split_errors(&self, members: &[Kriging]) -> Result<Vec<Vec<f64>>> {
        let (job, mut errors) = (self.job, vec![Vec::new(); members.len()]);
        let splits = splits::thinned(job.samples, SPLIT_ROWS, job.settings.seed);
        for (done, [kept, held]) in splits.iter().enumerate() {
            job.monitor.report("comparing models", done, Some(splits.len()))?;
            let (kept, held) = (job.samples.part(kept.clone()), job.samples.part(held.clone()));
            for (errors, sum) in errors.iter_mut().zip(parallel::map(members, |member| self.solve(member, &kept))) {
                errors.extend(
                    held.values().iter().zip(sum?.values(held.sites())).map(|(measured, value)| measured - value),
                );
            }
        }
        Ok(errors)
    }

    /// Compares the finalists, which `members` state: on the splits if there are any, and else on rows left out.
    fn compared(&self, finalists: &[Tuned], members: &[Kriging]) -> Result<Comparison> {
        let (job, count) = (self.job, self.data.len());
        let weighted = |rows: &[LeftOut]| {
            let error = |row: &LeftOut| row.error / self.data.row_variance(job.samples, row.sample).sqrt().max(0.1);
            Vec::from_iter(rows.iter().map(error))
        };
        let mut found = Comparison::default();
        if job.samples.holdout().is_some() {
            found.errors = self.split_errors(members)?;
        } else if count <= MOST_RETUNED {
            let data = self.data.select(&random::shuffled(count, job.settings.seed, "left out"));
            let folds = (RETUNED_ROWS / count).clamp(4, 10);
            let rows = parallel::map(finalists, |tuned| retuned_rows(tuned, &data, job.samples, folds, job.monitor));
            found.retuned = rows.into_iter().collect::<Result<_>>()?;
            found.errors = found.retuned.iter().map(|rows| weighted(rows)).collect();
        } else {
            found.fits = parallel::map(members, |member| self.regress(member)).into_iter().collect::<Result<_>>()?;
            found.errors = found.fits.iter().map(|fit| weighted(&fit.left_out)).collect();
        }
        Ok(found)
    }

    /// The best mix, unless that is the plain kernel and nothing is saved by fitting it here.
    pub fn chosen(&self, plain: &Tuned) -> Result<Option<Fitted>> {
        let (job, count, finalists) = (self.job, self.data.len(), self.finalists(plain)?);
        let mut members = Vec::from_iter(finalists.iter().map(rounded));
        // Akaike's estimate of the share of a squared error that the tuning hides.
        let mut hidden = Vec::from_iter(finalists.iter().map(|tuned| 2.0 * tuned.settled / count as f64));
        if let Some(Holdout::Forecast { .. }) = job.samples.holdout() {
            members.extend(Vec::from_iter(
                members.iter().map(|member| Kriging { trend: Trend::Linear, ..member.clone() }),
            ));
            hidden.extend(hidden.clone());
        }
        if let [only] = &finalists[..]
            && members.len() == 1
        {
            let mix = Mix { optimism: Digits::near((1.0 + hidden[0]).sqrt()).value(), ..Mix::of(members) };
            return only.kernel.composite.is_some().then(|| self.mixed(mix, Vec::new())).transpose();
        }
        let Comparison { errors, fits, retuned } = self.compared(&finalists, &members)?;
        // Errors of rows that the tuning did not see hide little.
        let price = if retuned.is_empty() { 1.0 } else { 0.3 };
        let weights = weights(errors, &Vec::from_iter(hidden.iter().map(|share| price * share)), job.settings.seed);
        if weights[0] == 1.0 && count <= FEW_SITES {
            return Ok(None);
        }
        let mut order = Vec::from_iter((0..members.len()).filter(|&k| weights[k] > 0.0));
        order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        let members = order.iter().map(|&k| Kriging { weight: Digits::near(weights[k]).value(), ..members[k].clone() });
        let (mut mix, mut all) = (Mix::of(members.collect()), Vec::from_iter(fits.into_iter().map(Some)));
        let mut fits = Vec::from_iter(order.iter().filter_map(|&k| all.get_mut(k)?.take()));
        let mut flattery = 1.0 + dot(&weights, &hidden);
        if !retuned.is_empty() {
            fits = mix.members.iter().map(|member| self.regress(member)).collect::<Result<_>>()?;
            let size = |rows: Vec<&[LeftOut]>| {
                mean_rows(&rows, &mix.shares())
                    .iter()
                    .map(|row| (row.error / row.deviation).powi(2).min(25.0))
                    .sum::<f64>()
            };
            let ratio = size(order.iter().map(|&k| &retuned[k][..]).collect())
                / size(fits.iter().map(|fit| &fit.left_out[..]).collect());
            flattery = flattery.max(ratio * (1.0 + CHOICE / count as f64));
        }
        mix.optimism = Digits::near(flattery.sqrt().min(10.0)).value();
        self.mixed(mix, fits).map(Some)
    }
}

/// The weights of the few candidates that earn any, given their errors and the shares of those that may be hidden.
fn weights(mut errors: Vec<Vec<f64>>, hidden: &[f64], seed: u64) -> Vec<f64> {
    let (unit, plain) = (largest(&errors[0]), Vec::from_iter((0..errors.len()).map(|k| f64::from(k == 0))));
    if !(unit > 0.0
        && errors.iter().all(|own| own.len() == errors[0].len() && own.iter().all(|error| error.is_finite())))
    {
        return plain;
    }
    errors.iter_mut().flatten().for_each(|error| *error /= unit);
    let mean_square = |errors: &[f64]| dot(errors, errors) / errors.len() as f64;
    let prices = Vec::from_iter(errors.iter().zip(hidden).map(|(errors, hidden)| hidden * mean_square(errors)));
    let mut weights = stack::weights(&errors, &prices, SPREAD / errors[0].len() as f64, seed);
    let mut sorted = weights.clone();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let least = sorted[MOST_MEMBERS.min(sorted.len()) - 1].max(LEAST_WEIGHT).min(sorted[0]);
    let total: f64 = sorted.iter().filter(|&&weight| weight >= least).sum();
    weights.iter_mut().for_each(|weight| *weight = if *weight >= least { *weight / total } else { 0.0 });
    let cost = |weights: &[f64]| {
        let mean = (0..errors[0].len())
            .map(|row| errors.iter().zip(weights).map(|(errors, weight)| weight * errors[row]).sum());
        mean_square(&Vec::from_iter(mean)) + dot(weights, &prices)
    };
    if cost(&weights) < (1.0 - LEAST_GAIN) * cost(&plain) { weights } else { plain }
}
