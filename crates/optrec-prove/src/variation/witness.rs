//! Two networks within a radius that fit the data and lie far apart.
//!
//! Each is an extreme of the convex program where that is affordable. Otherwise it is built from the fit of least norm.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::function::network::NetworkSum;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::numeric::simd::dot;
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::grid;

use super::Neurons;
use super::cloud::{Cloud, normalised};
use super::interior_point::InteriorPoint;
use super::line::broken_line;
use super::program::{Goal, Program};
use super::row_generation::RowGeneration;
use crate::evidence::{Evidence, Law};
use crate::prover::Metric;
use crate::witness::furthest;

/// Witnesses keep this share inside the radius, which is far more than a solve misses it by.
const MARGIN: f64 = 1e-7;
/// Pairs that are tried from each start. Each further one gains less, for the same cost.
const ROUNDS: usize = 3;
/// Shares of the way to a bound that a fit is asked to go, in turn, until one can. Each try costs a solve.
const SHARES: [f64; 3] = [1.0, 0.2, 0.04];
/// Random directions of a ridge. More find a wider gap between the rows, at one pass over them each.
const RIDGES: usize = 64;
/// Measured: past this many rows that must each be met, a program on all of them takes many seconds.
const MOST_PUSHED: usize = 250;
/// A push at many sites is solved only to this share, since its direction is itself a guess.
const ROUGHLY: f64 = 0.01;
/// Sites at which the distance is measured. Each is one more site in the search for hinges.
const PROBES: usize = 256;

type Pair = [NetworkSum; 2];

/// The centres of equal cells with one or two inputs, and random sites with more.
fn probes(metric: &Metric) -> Sites {
    match metric.domain.sides().len() {
        1 => grid::centres(metric.domain, PROBES).sites,
        2 => grid::centres(metric.domain, PROBES.isqrt()).sites,
        _ => grid::uniform(metric.domain, PROBES, 0, "witness"),
    }
}

/// A fit that also comes within `level` of this value at a site.
fn through(problem: &RowGeneration, site: &[f64], value: f64, level: f64) -> Result<Option<Neurons>> {
    let RowGeneration { scale, data, start, monitor, .. } = *problem;
    let place = data.sites.iter().take_while(|other| *other < site).count();
    let skip = usize::from(data.sites.find_sorted(site).is_some());
    let with = |all: &[f64], new: &[f64]| [&all[..place * new.len()], new, &all[(place + skip) * new.len()..]].concat();
    let value = if skip == 1 { value.clamp(data.range(place).low, data.range(place).high) } else { value };
    let more = Evidence {
        sites: Sites::from_flat(site.len(), with(data.sites.coordinates(), site)),
        values: with(&data.values, &[value]).into(),
        levels: with(&data.levels, &[if skip == 1 { 0.0 } else { level }]).into(),
        ..*data
    };
    Ok(match site.len() {
        1 => Some(broken_line(scale, &more)),
        _ => InteriorPoint::new(scale, &more, monitor).rough(start)?,
    })
}

/// The flattest fit, plus `size` times a ridge of norm 1 that is 0 at all rows and as high as can be found at a site: a
/// hinge beyond them all, or a tent in a gap between them.
fn plus_ridge(problem: &RowGeneration, site: &Sites, size: f64) -> Neurons {
    let (cloud, site) = (Cloud::new(&problem.scale.chart.map(&problem.data.sites)), problem.scale.chart.map(site));
    let (site, mut rng) = (site.get(0), random::stream(0, "ridges"));
    let directions = [cloud.starts(&[], RIDGES, &mut rng), vec![normalised([site, &[0.0]].concat())]].concat();
    let ridges = directions.into_iter().map(|hinge| {
        let at = |bias: f64| [&hinge[..site.len()], &[-bias]].concat();
        let here = dot(site, &hinge);
        let (low, high) = cloud.arguments(&at(here)).fold((f64::INFINITY, f64::INFINITY), |(low, high), offset| {
            if offset > 0.0 { (low, high.min(offset)) } else { (low.min(-offset), high) }
        });
        if high == f64::INFINITY {
            return (low, Neurons { hinges: vec![at(here - low)], outer: vec![1.0], constant: 0.0 });
        }
        let low = low.min(1.0);
        let outer = [high, -high - low, low].map(|weight| weight / (2.0 * (low + high)));
        let hinges = vec![at(here - low), at(here), at(here + high)];
        (outer[0] * low, Neurons { hinges, outer: outer.to_vec(), constant: 0.0 })
    });
    problem.start.clone().plus(size, &ridges.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1)
}

/// `problem` starts from the flattest fit, and `bounds` are those at the widest site.
pub fn witnesses(
    problem: &RowGeneration,
    radius: f64,
    metric: &Metric,
    bounds: Enclosure,
) -> Result<Option<[Function; 2]>> {
    let RowGeneration { scale, data, start: flattest, monitor, .. } = *problem;
    let witness = |neurons: &Neurons| {
        Some(scale.network(neurons)).filter(|network| {
            network.variation_norm() <= radius && data.is_fitted(&data.errors_of(&network.values(&data.sites)))
        })
    };
    let (base, inside) = (witness(flattest), radius * (1.0 - MARGIN));
    let is_small = data.law != Law::Each || data.len() <= problem.most.max(MOST_PUSHED);
    let start = is_small.then(|| Program::new(scale, data, Goal::Extreme(inside), flattest).warmed());
    let binding_rows = problem.binding_rows();
    let push = |sites: &Sites, pulls: &[f64]| -> Result<Option<Neurons>> {
        if pulls.len() == 1 && sites.dimension() == 1 && data.is_exact() {
            return Ok(None);
        }
        if let Some(start) = &start {
            let mut program = start.clone().aimed(sites, pulls);
            program.tolerance = if pulls.len() > 1 { ROUGHLY } else { program.tolerance };
            program.solve(monitor)?;
            return Ok(Some(program.neurons()));
        }
        let Some(binding_rows) = &binding_rows else { return Ok(None) };
        let found = problem
            .solve(Goal::Extreme(inside), [&binding_rows[..], &[0]].concat(), |start| start.aimed(sites, pulls))?;
        Ok(Some(found.program.neurons()))
    };
    let widest = Sites::from_flat(metric.widest.len(), metric.widest.to_vec());
    // Where no program fits the data, or a broken line is the answer, a witness is built towards a value at the widest site.
    let build = |side: f64, end: f64| -> Result<Option<NetworkSum>> {
        let Some(middle) = base.as_ref().map(|base| base.values(&widest)[0]) else { return Ok(None) };
        let norm = inside / scale.norm_unit();
        for share in SHARES.into_iter().filter(|_| data.law == Law::Each && end.is_finite()) {
            let rise = share * (end - middle);
            let level = if data.is_exact() { 0.0 } else { 1e-3 * rise.abs() };
            if let Some(far) = through(problem, metric.widest, middle + rise, level)? {
                // The norm is convex, so this much of the far fit stays within the radius.
                let share = ((norm - flattest.norm()) / (far.norm() - flattest.norm()).max(1e-300)).clamp(0.0, 1.0);
                return Ok(witness(&Neurons::default().plus(share, &far).plus(1.0 - share, flattest)));
            }
        }
        Ok(witness(&plus_ridge(problem, &widest, side * (norm - flattest.norm()).max(0.0))))
    };
    let push_apart = |sites: &Sites, pulls: &[f64]| -> Result<Option<Pair>> {
        let size = norm(pulls.iter().copied(), 1.0).max(1e-300);
        let pair = parallel::map([(-1.0, bounds.low), (1.0, bounds.high)], |(side, end)| {
            let pushed = push(sites, &Vec::from_iter(pulls.iter().map(|pull| side * pull / size)))?;
            let found = match pushed.as_ref().and_then(witness) {
                None if pulls.len() == 1 => build(side, end)?,
                found => found,
            };
            Ok(found.or_else(|| base.clone()))
        });
        Ok(pair.into_iter().collect::<Result<Option<Vec<_>>>>()?.and_then(|pair| pair.try_into().ok()))
    };
    let mut best = push_apart(&widest, &[1.0])?;
    if metric.exponent < f64::INFINITY {
        let (probes, even) = (probes(metric), [1.0; PROBES]);
        let along = |pulls: &[f64]| push_apart(&probes, pulls);
        let values = |pair: &Pair| pair.each_ref().map(|network| network.values(&probes));
        best = furthest([Ok(best), along(&even)], ROUNDS, metric.exponent, &even, values, along)?;
    }
    best.iter_mut().for_each(|pair| pair.sort_by(|a, b| a.values(&widest)[0].total_cmp(&b.values(&widest)[0])));
    Ok(best.map(|pair| pair.map(Function::Network)))
}
