//! Blocked cross-validation (Roberts et al., 2017): leaves out what a query lacks, to measure the terms of an extrapolation.
//!
//! A whole level, station or stretch of a line is left out, or the outer rows along an axis. Each row's error is compared with
//! the one that it has when left out alone, and the excess is taken to grow as a power of its distance from the other rows.
//! The rows of a block err together, so the excess is widened as Student's t is for that many blocks.

use std::collections::HashSet;

use optrec_core::Result;
use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::kernel::Kernel;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::norms::{root_mean_square, spread, square_distance};
use optrec_core::numeric::quantile::two_sided_student;
use optrec_core::numeric::statistics::{extent, mean, median};
use optrec_core::numeric::{parallel, random};
use optrec_core::spec::Settings;
use optrec_gp::dense::{Dense, GroupsLeftOut};
use optrec_gp::tune::is_ignored;
use optrec_gp::{Pooled, Process};
use rand::RngExt;

use super::extrapolation::{Seen, Term};
use super::structure::{MOST_JOINT, Structure, between, continuous_axes, neighbours, structures};

/// The sites of one system, which then takes a few milliseconds, and the fewest that predict a block.
const SITES: usize = 300;
const FEWEST_LEFT: usize = 4;
/// Derived: with a smaller ridge, relative to the kernel, the errors of a block are lost in the rounding of its precision.
const LEAST_RIDGE: f64 = 1e-10;
/// The most blocks of one size in a system.
const BLOCKS: usize = 16;
/// The radius of the larger blocks, in depths. On a lattice they then hold three levels, and the smaller ones one.
const LARGER: f64 = 5.0;
/// The outer rows are left out from these shares of an axis's range, and those up to the first share beyond are predicted.
const CUTS: [f64; 2] = [0.2, 0.4];
/// The sites at which two fits are compared past an end.
const PROBES: usize = 12;
/// Derived: lines lie 2.67 depths apart or more, so rows within this many of each other are on one.
const LINKED: f64 = 1.5;
/// The least and greatest power: of stations that have next to nothing in common, and of cubic interpolation.
const POWERS: [f64; 2] = [0.1, 4.0];

/// What was learned of queries that are unlike the rows.
#[derive(Default)]
pub struct Blocked {
    pub terms: Vec<Term>,
    /// The root mean square of what they add to the error at places among the rows.
    pub between: f64,
    /// Whether every combination of the levels was measured, so that a new site must lie between them.
    pub is_complete: bool,
}

/// A row as predicted without its block.
struct Tested {
    /// The square of its error, less what the kernel allows for in any case, in the squared spread of the target.
    excess: f64,
    /// What its own noise adds to that by chance, up to a sign.
    chance: f64,
    distance: f64,
}

/// The posterior on a few of the sites.
struct Trial {
    sites: Sites,
    mean: KernelSum,
    left_out: GroupsLeftOut,
    /// The share of a row's variance, when it is left out alone, that the kernel claims among the rows. On a lattice it is small.
    claimed: f64,
}

struct Validator<'a> {
    process: Process,
    fit: &'a Function,
    data: &'a Pooled,
    spread: f64,
    /// The conformal factor, which will multiply each term.
    factor: f64,
    settings: &'a Settings,
}

/// The terms of the inputs that a kernel ignores because they never vary. Nothing says what such an input does, so another value
/// of it may move the target by its whole spread.
pub fn constants(kernel: &Kernel, samples: &Samples) -> Vec<Term> {
    let rows = (0..samples.len()).filter(|&row| samples.sites().mass(row) == 1.0);
    let (size, sides) =
        (spread(Vec::from_iter(rows).iter().map(|&row| samples.values()[row])), samples.sites().extent());
    let ignored = (0..sides.len()).filter(|&axis| sides[axis][0] == sides[axis][1] && is_ignored(kernel, axis));
    let term = |axis: usize| Term {
        axes: vec![axis],
        rates: vec![f64::MAX],
        seen: Seen::Range(sides[axis]),
        size,
        power: 1.0,
        checked: 0.0,
        cap: 1.0,
    };
    ignored.map(term).collect()
}

/// The terms for a fit to values at points, with a process that stands for it. `is_local` says that holes among all the axes are
/// checked otherwise.
pub fn measure(
    process: &Process,
    fit: &Function,
    samples: &Samples,
    factor: f64,
    is_local: bool,
    settings: &Settings,
) -> Result<Blocked> {
    let (sides, spread) = (samples.sites().extent(), spread(samples.values().iter().copied()));
    let (data, mut found) = (&Pooled::new(samples), Blocked::default());
    if !(factor > 0.0 && spread > 0.0 && data.len() > FEWEST_LEFT) {
        return Ok(found);
    }
    let ridge = process.ridge.max(LEAST_RIDGE * process.kernel.largest(&sides));
    let mut process = Process { ridge, ..process.clone() };
    // A warp was tuned on the rows that are left out, and between three levels it can fit the middle one exactly.
    process.kernel.composite.iter_mut().for_each(|composite| composite.covariance.warps.clear());
    let validator = Validator { process, fit, data, spread, factor, settings };
    let drawn =
        rand::seq::index::sample(&mut random::stream(settings.seed, "blocked"), data.len(), data.len().min(SITES))
            .into_vec();

    let axes = Vec::from_iter(continuous_axes(samples).into_iter().filter(|&axis| sides[axis][0] < sides[axis][1]));
    let structures = structures(&data.sites, &axes, is_local, settings.seed);
    let seen = parallel::map(&structures, |own| distinct(&own.projection.of(&data.sites), &own.rates()));
    let levels = seen.iter().map(|points| points.len() as f64).product::<f64>();
    let covered = structures.iter().map(|own| own.projection.axes.len()).sum::<usize>();
    found.is_complete = covered == axes.len() && structures.len() > 1 && levels <= data.len() as f64;

    let near = if structures.is_empty() {
        Vec::new()
    } else {
        neighbours(&data.sites, &validator.process.kernel.rates(), &drawn)
    };
    let gaps = Vec::from_iter(structures.iter().zip(seen).filter(|(own, _)| own.joins(&data.sites, &near)));
    let shared = validator.trial(&drawn, !gaps.is_empty())?;
    found.terms.extend(parallel::map(&axes, |&axis| validator.beyond(&shared, axis, sides[axis])));
    for (term, between) in
        parallel::try_map(gaps, |(structure, seen)| validator.between(&shared, structure, seen))?.into_iter().flatten()
    {
        found.between = found.between.hypot(between);
        found.terms.push(term);
    }
    Ok(found)
}

impl Validator<'_> {
    fn trial(&self, sites: &[usize], has_gaps: bool) -> Result<Trial> {
        let data = self.data.select(sites);
        let (system, values) =
            (Dense::new(&self.process, &data)?.system, data.means.iter().map(|mean| mean / self.spread));
        let among = has_gaps.then(|| median(&mut system.variances(&between(&data.sites, self.settings.seed))));
        let mean = system.fit(&data.means);
        let left_out = GroupsLeftOut::new(system, &Vec::from_iter(values));
        let alone = median(&mut Vec::from_iter((0..data.len()).map(|site| left_out.variance(site))));
        let claimed = among.map_or(1.0, |among| ((among + self.process.ridge * data.variance(0)) / alone).min(1.0));
        Ok(Trial { mean, left_out, claimed, sites: data.sites })
    }

    /// The size of a term whose errors have this root mean square in so many blocks, in spreads. None is believed to exceed two.
    fn size(&self, errors: f64, blocks: usize) -> f64 {
        self.spread * errors.min(2.0) * two_sided_student(self.settings.level, blocks + 2) / self.factor
    }

    /// The term for queries past either end of an axis. It grows in proportion, up to one range away.
    fn beyond(&self, trial: &Trial, axis: usize, ends: [f64; 2]) -> Term {
        let (rate, mut blocks) = ((CUTS[0] * (ends[1] - ends[0])).recip(), Vec::new());
        for (sign, cut) in [-1.0, 1.0].into_iter().flat_map(|sign| CUTS.map(|cut| (sign, cut))) {
            let along = Vec::from_iter(trial.sites.axis(axis).map(|x| sign * (x - ends[0]) * rate));
            let [low, high] = extent(along.iter().copied());
            let (block, rest): (Vec<_>, Vec<_>) =
                (0..along.len()).partition(|&site| along[site] > high - cut * (high - low));
            let edge = extent(rest.iter().map(|&site| along[site]))[1];
            let reach = extent(block.iter().map(|&site| along[site] - edge))[0].max(1.25);
            let distance = |site: usize| Some(along[site] - edge).filter(|&distance| distance <= reach);
            blocks.extend((rest.len() >= block.len() / 2).then(|| trial.tested(&block, 1.0, distance)).flatten());
        }
        // Errors often grow from one end to the other, so the worst block counts.
        let worst = blocks.chunks(1).map(|block| excess(block, 1.0)).fold(0.0, f64::max);
        let size = self.size(worst + self.disagreement(trial, axis, ends), blocks.len());
        let (checked, cap) = (1.25, CUTS[0].recip());
        Term { axes: vec![axis], rates: vec![rate], seen: Seen::Range(ends), size, power: 1.0, checked, cap }
    }

    /// How far the fit parts from the trial's process at the first distance past the worse end of an axis, in spreads. The
    /// blocks show only that process's errors, and a mean of warped kernels can go another way.
    fn disagreement(&self, trial: &Trial, axis: usize, [low, high]: [f64; 2]) -> f64 {
        let gaps = |x: f64| {
            let moved =
                trial.sites.iter().take(PROBES).flat_map(|site| [&site[..axis], &[x], &site[axis + 1..]].concat());
            let sites = Sites::from_flat(trial.sites.dimension(), moved.collect());
            self.fit
                .values(&sites)
                .into_iter()
                .zip(trial.mean.values(&sites))
                .map(|(own, other)| (own - other) / self.spread)
        };
        let growth = |end: f64, step: f64| {
            root_mean_square(&Vec::from_iter(gaps(end + step).zip(gaps(end)).map(|(far, near)| far - near)))
        };
        growth(low, CUTS[0] * (low - high)).max(growth(high, CUTS[0] * (high - low)))
    }

    /// The term for queries in the gaps of a structure, if they err more than rows do, and its mean size among the rows.
    fn between(&self, shared: &Trial, structure: &Structure, seen: Sites) -> Result<Option<(Term, f64)>> {
        let is_wide = structure.projection.axes.len() == 1 && self.data.sites.dimension() > MOST_JOINT;
        let is_shared = is_wide || self.data.len() <= SITES;
        let own = (0..if is_shared { 0 } else { 2 }).map(|draw| self.trial(&self.neighbourhood(structure, draw), true));
        let own = own.collect::<Result<Vec<_>>>()?;
        let trials = || own.iter().chain(is_shared.then_some(shared));
        let [small, large] = [1.0, LARGER].map(|radius| {
            Vec::from_iter(trials().flat_map(|trial| trial.in_gaps(structure, radius, self.settings.seed)))
        });
        let typical = |blocks: &[Vec<Tested>]| mean(blocks.iter().map(|block| block[0].distance));
        // The power that joins the two sizes of block is believed as far as there are large ones, and a high one less so, since
        // it narrows the bounds. With none it is 1, or less as the errors near the target's spread, where they must level off.
        let prior = (1.0 + excess(&small, 0.0).min(1.0)).recip();
        let slope = (excess(&large, 0.0) / excess(&small, 0.0)).ln() / (typical(&large) / typical(&small)).ln();
        let slope = if slope.is_nan() { prior } else { slope.clamp(POWERS[0], POWERS[1]) };
        let power =
            prior + (slope - prior) * large.len() as f64 / (large.len() + if slope > prior { 2 } else { 1 }) as f64;
        // Akaike's allowance for a length along each axis and an amplitude, which were tuned on these few stations.
        let hidden = 2.0 * (structure.projection.axes.len() + 1) as f64 / seen.len() as f64;
        let errors = excess(&small, power) * (1.0 + hidden.min(0.5)).sqrt();
        if errors == 0.0 {
            return Ok(None);
        }
        let Structure { projection, depths, depth } = structure;

        let checked = extent(small.iter().chain(&large).map(|block| block[0].distance))[1];
        let term = Term {
            axes: projection.axes.clone(),
            seen: Seen::Points(seen),
            rates: structure.rates(),
            size: self.size(errors, small.len()),
            power,
            checked,
            cap: checked,
        };
        let usual = root_mean_square(&Vec::from_iter(depths.iter().map(|own| (own / depth).min(checked).powf(power))));
        Ok(Some((term, self.spread * errors.min(2.0) * usual)))
    }

    /// Sites of the stations or lines around a random one. Along the other axes they are denser near that site, so that
    /// each still has near neighbours.
    fn neighbourhood(&self, Structure { projection, depth, .. }: &Structure, draw: u64) -> Vec<usize> {
        let (sites, mut rng) = (&self.data.sites, random::stream(self.settings.seed.wrapping_add(draw), "stations"));
        let (centre, mut across) = (sites.get(rng.random_range(0..sites.len())), vec![0.0; sites.dimension()]);
        let mut along = sites.select((0..sites.len()).step_by(sites.len().div_ceil(SITES))).standardising_rates();
        for (&axis, rate) in projection.axes.iter().zip(&projection.rates) {
            (across[axis], along[axis]) = (rate / (2.0 * LARGER * depth), 0.0);
        }
        let mut keys = Vec::from_iter(sites.iter().enumerate().map(|(place, site)| {
            let [across, along] = [&across, &along].map(|rates| square_distance(site, centre, rates));
            (across.max(1.0), rng.random::<f64>().powi(2) * (along + 1e-6), place)
        }));
        keys.select_nth_unstable_by(SITES, |a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        keys[..SITES].iter().map(|key| key.2).collect()
    }
}

impl Trial {
    /// Those sites of a block that have a distance, as predicted without the block. `claimed` is the share of their own
    /// squared errors that is taken off.
    fn tested(&self, block: &[usize], claimed: f64, distance: impl Fn(usize) -> Option<f64>) -> Option<Vec<Tested>> {
        let errors = (self.sites.len() - block.len() >= FEWEST_LEFT).then(|| self.left_out.errors(block))??;
        let tested = block.iter().zip(errors).filter_map(|(&site, error)| {
            let alone = self.left_out.alone(site);
            let (excess, chance) = (error.powi(2) - claimed * alone.powi(2), 2.0 * claimed * alone * (error - alone));
            Some(Tested { excess, chance, distance: distance(site)? })
        });
        Some(Vec::from_iter(tested.filter(|row| row.excess.is_finite()))).filter(|rows| !rows.is_empty())
    }

    /// Blocks of this radius about the sites that are nearest to places among them. Radius and distances are in depths.
    fn in_gaps(&self, Structure { projection, depth, .. }: &Structure, radius: f64, seed: u64) -> Vec<Vec<Tested>> {
        let (points, mut centres) = (projection.of(&self.sites), Vec::<Vec<f64>>::new());
        let distances =
            |from: &[f64]| Vec::from_iter(points.iter().map(|point| projection.distance(point, from) / depth));
        for place in between(&points, seed).iter() {
            let own = distances(place);
            let nearest = (0..own.len()).fold(0, |best, site| if own[site] < own[best] { site } else { best });
            if centres.len() < 2 * BLOCKS && centres.iter().all(|centre| centre[nearest] > 0.5) {
                centres.push(distances(points.get(nearest)));
            }
        }
        // Along one axis a query has levels on both sides, so a block must too, unless the levels are only two.
        let ends = [f64::min, f64::max].map(|pick| points.axis(0).reduce(pick).unwrap_or(0.0));
        let is_inner = |centre: &Vec<f64>| {
            points.dimension() > 1 || points.axis(0).zip(centre).all(|(x, &apart)| apart > radius || !ends.contains(&x))
        };
        if radius > 1.0 || centres.iter().any(is_inner) {
            centres.retain(is_inner);
        }
        let block = |centre: &Vec<f64>| {
            // It runs on along a line, whose further rows would give it away, until it holds a third of the sites.
            let (mut block, mut rest): (Vec<_>, Vec<_>) = (0..centre.len()).partition(|&site| centre[site] <= radius);
            let mut next = if points.dimension() > 1 { 0 } else { block.len() };
            while let Some(&member) = block.get(next).filter(|_| 2 * block.len() < rest.len()) {
                let is_linked =
                    |site: &mut usize| projection.distance(points.get(*site), points.get(member)) <= LINKED * depth;
                block.extend(rest.extract_if(.., is_linked));
                next += 1;
            }
            let distance = extent(rest.iter().map(|&site| centre[site]))[0];
            self.tested(&block, self.claimed, |site| (centre[site] <= 0.25).then_some(distance))
        };
        centres.iter().take(BLOCKS).filter_map(block).collect()
    }
}

/// The root mean square excess at the distance 1, if it grows with this power. It is shrunk by its standard error, and is 0
/// within two of those.
fn excess(blocks: &[Vec<Tested>], power: f64) -> f64 {
    let rows = || blocks.iter().flatten();
    let (sum, chance) =
        rows().fold((0.0, 0.0), |(sum, chance), row| (sum + row.excess, chance + 4.0 * row.chance.powi(2)));
    if sum > 0.0 && sum * sum > chance {
        ((sum - chance / sum) / rows().map(|row| row.distance.powf(2.0 * power)).sum::<f64>()).sqrt()
    } else {
        0.0
    }
}

/// One of the points in each cell of a lattice that is too fine to matter to a distance with these rates.
fn distinct(points: &Sites, rates: &[f64]) -> Sites {
    let (origin, mut seen) = (points.get(0), HashSet::new());
    let cell = |point: &[f64]| {
        let steps =
            point.iter().zip(origin).zip(rates).map(|((x, origin), rate)| (256.0 * (x - origin) * rate).round() as i64);
        steps.fold(0_i64, |key, step| key.wrapping_mul(0x09E3_779B_97F4_A7C1).wrapping_add(step))
    };
    points.select(Vec::from_iter((0..points.len()).filter(|&point| seen.insert(cell(points.get(point))))))
}
