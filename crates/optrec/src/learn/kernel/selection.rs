//! Model selection for the default: candidates are screened by their posterior probability, and the best are stacked by
//! their cross-validated errors.

use optrec_core::Result;
use optrec_core::data::{Holdout, Kind, Samples};
use optrec_core::numeric::newton::Goal;
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::dot;
use optrec_core::spec::{Class, Matern, Mix, MixMember, Smoothness, Trend};
use optrec_core::text::Digits;
use optrec_gp::tune::candidates::Candidates;
use optrec_gp::tune::{Blocks, Tuned, multiscale};
use optrec_gp::{FEW_SITES, LeftOut, Pooled};

use super::kriging::retuned_rows;
use super::mix::{self, rounded};
use super::size;
use super::tuning::{FINAL_BLOCKS, has_rivals, on_blocks, tune};
use crate::learn::job::Job;
use crate::learn::learner::{Fit, Learner};
use crate::learn::stack;
use crate::validate::Folds;

/// What every candidate is tuned on.
const FIRST_BLOCKS: Blocks = Blocks { whole: 400, size: 256, count: 4 };
/// A candidate whose logarithm of the posterior is this far behind is not tried on rows left out.
const HOPELESS: f64 = 20.0;
/// Past this many sites, each member costs a large system and gains under a hundredth, so only the likeliest is fitted.
pub const MOST_AVERAGED: usize = 3000;
/// Up to this many sites, each candidate is tuned again without the rows that judge it. Its folds take so many in all.
const MOST_RETUNED: usize = 300;
const RETUNED_ROWS: usize = 1000;
/// In rows: what the choice of weights hides of the squared error.
const OPTIMISM: f64 = 4.0;
/// The most rows that a candidate is fitted to in each fold of a holdout.
const HOLDOUT_ROWS: usize = 1000;

/// The best mix, unless that is the plain kernel and nothing is saved by fitting it here.
pub fn better_than(plain: &Tuned, job: &Job) -> Result<Option<Fit>> {
    if job.has_slopes()
        && job.settings.is_default()
        && job.settings.shape.is_free()
        && job.pooled().len() <= MOST_AVERAGED
    {
        // Slopes can tell a smoothness between 2.5 and the Gaussian's, which values alone seldom do.
        let between = Class::Matern(Matern { nu: Some(Smoothness::SevenHalves), ..Matern::default() });
        let tuned = vec![plain.clone(), on_blocks(job, &between, job.pooled())?];
        return stacked(job, &[tuned, for_slopes(job)?].concat());
    }
    if !has_rivals(job, job.pooled()) {
        return Ok(None);
    }
    if !size::is_local(job) {
        return stacked(job, &finalists(job, plain)?);
    }
    let better = cyclic(job, plain)?.map_or_else(|| for_tiles(job, plain), |found| Ok(Some(found)))?;
    better.map(|better| Mix::of(vec![rounded(&better.process)]).fit(job)).transpose()
}

fn for_tiles(job: &Job, plain: &Tuned) -> Result<Option<Tuned>> {
    let rates = plain.process.kernel.rates();
    let blocks = job.with_tree(rates, |indexed| multiscale::trial_blocks(plain, indexed, job.settings.seed));
    Candidates::new(plain, job.pooled(), &blocks, job.monitor).for_tiles()
}

/// A kernel with cycles for many sites, if they have any. Small blocks would show no period, and bins would average it away.
fn cyclic(job: &Job, plain: &Tuned) -> Result<Option<Tuned>> {
    let (data, seed, lengths) = (job.pooled(), job.settings.seed, &plain.process.kernel.lengths);
    let Some(start) = Candidates::new(plain, data, &[], job.monitor).cycles(data, seed)? else { return Ok(None) };
    let found = Candidates::new(plain, data, &FIRST_BLOCKS.cut(data, lengths, seed), job.monitor).cyclic(start)?;
    found.map(|found| finished(job, &found, &FINAL_BLOCKS.cut(data, lengths, seed))).transpose()
}

/// A finalist, tuned further on larger blocks.
fn finished(job: &Job, tuned: &Tuned, blocks: &[Pooled]) -> Result<Tuned> {
    let goal = Goal { tolerance: 0.005 * blocks.iter().map(Pooled::len).sum::<usize>() as f64, rival: f64::INFINITY };
    tuned.continued(blocks, goal, job.monitor)
}

/// The finalists for the values alone, less any that have no slopes. They are then conditioned on the slopes too.
fn for_slopes(job: &Job) -> Result<Vec<Tuned>> {
    let rows = Vec::from_iter((0..job.samples.len()).filter(|&row| job.samples.sites().kind(row) == Some(Kind::Value)));
    let (sites, values) =
        (job.samples.sites().points().select(rows.iter().copied()), rows.iter().map(|&row| job.samples.values()[row]));
    let (Ok(samples), None) = (Samples::new(sites, Vec::from_iter(values)), job.samples.levels()) else {
        return Ok(Vec::new());
    };
    let own = Job::new(&samples, job.settings, job.monitor)?;
    let found = if has_rivals(&own, own.pooled()) { finalists(&own, &tune(&own)?)? } else { Vec::new() };
    Ok(found.into_iter().filter(|tuned| tuned.process.kernel.radial().has_slopes()).collect())
}

/// The candidates that are worth a fit to all the data. The plain kernel comes first, unless only one is worth it.
fn finalists(job: &Job, plain: &Tuned) -> Result<Vec<Tuned>> {
    let is_split = job.samples.holdout().is_some();
    let grouped = job.samples.with_groups().map(|samples| Pooled::new(&samples));
    let (data, seed) = (grouped.as_ref().unwrap_or(job.pooled()), job.settings.seed);
    let lengths = Vec::from_iter(plain.process.kernel.lengths.iter().copied().chain(grouped.as_ref().map(|_| 1e100)));
    let few = FIRST_BLOCKS.cut(data, &lengths, seed);
    let mut found = Candidates::new(plain, job.pooled(), &few, job.monitor).for_dense(job.pooled(), seed)?;
    let Some(base) = found.first().map(Tuned::criterion) else { return Ok(vec![plain.clone()]) };
    found.drain(..usize::from(grouped.is_none()));
    found.sort_by(|a, b| a.criterion().total_cmp(&b.criterion()));
    // A likelihood cannot tell what will hold for later times, so those try them all. It knows of groups, but is less sure of them.
    if !is_split || grouped.is_some() {
        let (worst, most) = match found.first() {
            Some(_) if is_split => (f64::INFINITY, if few.len() == 1 { usize::MAX } else { 3 }),
            Some(best) if few.len() == 1 => (best.criterion().min(base) + HOPELESS, usize::MAX),
            _ => (base - 2.0, if data.len() <= FEW_SITES { 3 } else { 2 }),
        };
        found = found.into_iter().take_while(|tuned| tuned.criterion() < worst).take(most).collect();
    }
    if few.len() > 1 && !found.is_empty() {
        let many = FINAL_BLOCKS.cut(data, &lengths, seed);

        let is_alone = data.len() > MOST_AVERAGED && !is_split;
        found.extend(is_alone.then(|| plain.clone()));
        found = parallel::try_map(&found, |tuned| finished(job, tuned, &many))?;
        if is_alone {
            let best = found.into_iter().min_by(|a, b| a.criterion().total_cmp(&b.criterion()));
            return Ok(vec![
                best.filter(|best| best.process.kernel.composite.is_some()).unwrap_or_else(|| plain.clone()),
            ]);
        }
    }
    found.insert(0, plain.clone());
    Ok(found)
}

/// Each candidate's errors on rows left out, with whatever was made on the way that can be used again.
#[derive(Default)]
struct Comparison {
    errors: Vec<Vec<f64>>,
    /// Their fits to all the data, if the errors are from those.
    fits: Vec<Fit>,
    /// Their rows, if they were tuned again without them.
    retuned: Vec<Vec<LeftOut>>,
}

/// Compares the finalists, which `members` state: on the folds of a holdout if there is one, and else on rows left out.
fn compare(job: &Job, finalists: &[Tuned], members: &[MixMember]) -> Result<Comparison> {
    let (samples, data, mut found) = (job.samples, job.pooled(), Comparison::default());
    let weighted = |rows: &[LeftOut]| {
        let weight = |row: usize| samples.sites().mass(row) / data.row_variance(samples, row).sqrt().max(0.1);
        Vec::from_iter(rows.iter().filter(|row| weight(row.sample) != 0.0).map(|row| row.error * weight(row.sample)))
    };
    if let Some(holdout) = samples.holdout() {
        let folds = Folds::of_holdout(holdout, HOLDOUT_ROWS, job.settings.seed);
        let errors = |member: &MixMember| mix::errors_on(job, &Mix::of(vec![member.clone()]), &folds);
        found.errors = members.iter().map(errors).collect::<Result<_>>()?;
    } else if data.len() <= MOST_RETUNED && data.sites.are_points() {
        let shuffled = data.sample(data.len(), job.settings.seed, "left out");
        let folds = (RETUNED_ROWS / data.len()).clamp(4, 10);
        found.retuned = parallel::try_map(finalists, |tuned| retuned_rows(job, tuned, &shuffled, folds))?;
        found.errors = found.retuned.iter().map(|rows| weighted(rows)).collect();
    } else {
        found.fits = parallel::try_map(members, |member| member.fit(job))?;
        found.errors = found.fits.iter().map(|fit| weighted(&fit.bounds.left_out)).collect();
    }
    Ok(found)
}

fn stacked(job: &Job, finalists: &[Tuned]) -> Result<Option<Fit>> {
    let (count, mut members) =
        (job.pooled().sites.points_measured().len(), Vec::from_iter(finalists.iter().map(|own| rounded(&own.process))));
    // Akaike's estimate of the share of a squared error that the tuning hides.
    let mut hidden = Vec::from_iter(finalists.iter().map(|tuned| 2.0 * tuned.settled / count as f64));
    if let Some(Holdout::Forecast { .. }) = job.samples.holdout() {
        members
            .extend(Vec::from_iter(members.iter().map(|member| MixMember { trend: Trend::Linear, ..member.clone() })));
        hidden.extend(hidden.clone());
    }
    if members.len() == 1 {
        let mix = Mix { optimism: Digits::near((1.0 + hidden[0]).sqrt()).value(), ..Mix::of(members) };
        return finalists[0].process.kernel.composite.is_some().then(|| mix.fit(job)).transpose();
    }
    let Comparison { errors, fits, retuned } = compare(job, finalists, &members)?;
    // Errors of rows that the tuning did not see hide little.
    let price = if retuned.is_empty() { 1.0 } else { 0.3 };
    let weights = stack::weights(errors, &Vec::from_iter(hidden.iter().map(|share| price * share)), job.settings.seed);
    if weights[0] == 1.0 && count <= FEW_SITES {
        return Ok(None);
    }

    let mut order = Vec::from_iter((0..members.len()).filter(|&k| weights[k] > 0.0));
    order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    let weighted = |&k: &usize| MixMember { weight: Digits::near(weights[k]).value(), ..members[k].clone() };
    let mut mix = Mix::of(order.iter().map(weighted).collect());
    let fits = order.iter().map(|&k| fits.get(k).cloned().map_or_else(|| members[k].fit(job), Ok));
    let (fits, mut optimism) = (fits.collect::<Result<Vec<_>>>()?, 1.0 + dot(&weights, &hidden));
    if !retuned.is_empty() {
        let size = |members: Vec<&[LeftOut]>| -> f64 {
            let rows = stack::mean_rows(&members, &mix.shares());
            rows.iter().map(|row| (row.error / row.deviation).powi(2).min(25.0)).sum()
        };
        let ratio = size(order.iter().map(|&k| &retuned[k][..]).collect())
            / size(fits.iter().map(|fit| &fit.bounds.left_out[..]).collect());
        optimism = optimism.max(ratio * (1.0 + OPTIMISM / count as f64));
    }
    mix.optimism = Digits::near(optimism.sqrt().min(10.0)).value();
    mix::of_members(job, mix, fits).map(Some)
}
