//! The site with the greatest score: the best of a wide sample, refined by differential evolution (Storn and Price, 1997).

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::numeric::{parallel, random};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::design::points::descending;
use crate::design::space::DesignSpace;

/// Sites that are tried from everywhere, and as many about the best runs; and those that go on.
const SAMPLE: usize = 500;
const POPULATION: usize = 32;
const GENERATIONS: usize = 40;

pub type Score<'a> = &'a (dyn Fn(&Sites) -> Result<Vec<f64>> + Sync);

/// A box of the columns to search in, and some sites to look about.
pub struct Ground<'a> {
    pub sides: Vec<[f64; 2]>,
    pub leaders: &'a Sites,
    /// The share of each side by which a new site keeps clear of those taken, along some axis.
    pub clearance: f64,
}

/// The best new site that is none of those `taken`, with its score.
pub fn best(space: &DesignSpace, ground: &Ground, taken: &Sites, score: Score) -> Result<Option<(Vec<f64>, f64)>> {
    let (region, seed) = (&space.region, space.seed().wrapping_add(taken.len() as u64));
    let is_open = |site: &[f64]| space.is_new(site) && taken.iter().all(|other| other != site);
    if let Some(listed) = space.listed() {
        let scores =
            parallel::try_map(parallel::ranges(listed.len(), 256), |block| score(&listed.select(block)))?.concat();
        let best = descending(&scores).into_iter().find(|&row| is_open(listed.get(row)));
        return Ok(best.map(|row| (listed.get(row).to_vec(), scores[row])));
    }
    let others = Vec::from_iter(taken.iter().map(|site| region.values(site)));
    let is_clear = |row: &[f64]| {
        let is_apart =
            |((x, other), [low, high]): ((&f64, &f64), &[f64; 2])| (x - other).abs() > ground.clearance * (high - low);
        others.iter().all(|other| row.iter().zip(other).zip(&ground.sides).any(is_apart))
    };
    let judged = |rows: Vec<Vec<f64>>, floors: &[f64]| -> Result<Vec<(Vec<f64>, f64)>> {
        let inside =
            |row: Vec<f64>| Vec::from_iter(row.iter().zip(&ground.sides).map(|(x, side)| x.clamp(side[0], side[1])));
        let rows = Vec::from_iter(rows.into_iter().map(|row| region.written(&inside(row))));
        let sites = region.sites(&rows);
        let kept = |(row, own): (usize, f64)| {
            if own > floors.get(row).copied().unwrap_or(f64::NEG_INFINITY)
                && is_clear(&rows[row])
                && is_open(sites.get(row))
            {
                own
            } else {
                f64::NEG_INFINITY
            }
        };
        let scores = Vec::from_iter(score(&sites)?.into_iter().enumerate().map(kept));
        Ok(rows.into_iter().zip(scores).collect())
    };
    let (mut rng, mut part) = (random::stream(seed, "evolution"), region.clone());
    part.ranges.clone_from(&ground.sides);
    let mut rows = part.sample(SAMPLE, true, seed);
    for (turn, leader) in ground.leaders.iter().cycle().take(SAMPLE.min(rows.len())).enumerate() {
        let (mut row, reach) = (region.values(leader), 0.3 * 1e-4_f64.powf(rng.random::<f64>().powi(2)));
        for (column, (x, [low, high])) in row.iter_mut().zip(&ground.sides).enumerate() {
            *x += reach * (high - low) * rng.sample::<f64, _>(StandardNormal);
            if region.is_discrete(column) && rng.random_range(0..=ground.sides.len()) == 0 {
                *x = rows[turn][column];
            }
        }
        rows.push(row);
    }
    let mut population = judged(rows, &[])?;
    population.sort_by(|a, b| b.1.total_cmp(&a.1));
    population.dedup_by(|a, b| a.0 == b.0);
    population.truncate(POPULATION);
    for _ in 0..GENERATIONS * usize::from(!population.is_empty()) {
        let (count, floors) = (population.len(), Vec::from_iter(population.iter().map(|own| own.1)));
        let trial = |(own, _): &(Vec<f64>, f64)| {
            let [leader, a, b] =
                [count.div_ceil(5), count, count].map(|among| &population[rng.random_range(0..among)].0);
            let factor = rng.random_range(0.4..1.0);
            Vec::from_iter((0..own.len()).map(|k| own[k] + factor * (leader[k] - own[k] + a[k] - b[k])))
        };
        let trials = judged(population.iter().map(trial).collect(), &floors)?;
        population.iter_mut().zip(trials).filter(|(own, trial)| trial.1 > own.1).for_each(|(own, trial)| *own = trial);
        population.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    Ok(population
        .first()
        .filter(|own| own.1 > f64::NEG_INFINITY)
        .map(|(values, own)| (region.schema.site(values), *own)))
}
