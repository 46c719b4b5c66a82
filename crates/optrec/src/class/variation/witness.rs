//! Two networks within a radius that fit the data and lie far apart.
//!
//! Their L_q distance is convex, so it is raised by pushing them apart along its gradient, again and again.

use super::program::{Goal, Program};
use super::{Neurons, Scale};
use crate::bounds::evidence::Evidence;
use crate::class::Aim;
use crate::numeric::norms::norm;
use crate::numeric::simd::largest;
use crate::numeric::{parallel, random};
use crate::space::function::Function;
use crate::space::network::NetworkSum;
use crate::{Monitor, Result, Sites};

/// Witnesses keep this far inside the radius, which is far more than a solve misses it by.
const MARGIN: f64 = 1e-7;
const ROUNDS: usize = 3;
/// A push at many sites is solved to this share, since its direction is itself a guess.
const ROUGHLY: f64 = 0.01;
/// Sites at which a distance is measured while they are pushed apart.
const PROBES: usize = 256;

/// The centres of equal cells with one or two inputs, and random sites with more.
fn probes(aim: &Aim) -> Sites {
    let sides = aim.domain.sides();
    if sides.len() > 2 {
        return random::sites(aim.domain, PROBES, 0, "witness");
    }
    let ticks = if sides.len() == 1 { PROBES } else { PROBES.isqrt() };
    let site = |place: usize| {
        let share = move |axis: usize| ((place / ticks.pow(axis as u32) % ticks) as f64 + 0.5) / ticks as f64;
        sides.iter().enumerate().map(move |(axis, [low, high])| low + (high - low) * share(axis))
    };
    Sites::from_flat(sides.len(), (0..PROBES).flat_map(site).collect())
}

pub fn witnesses(
    scale: &Scale,
    data: &Evidence,
    flattest: &Neurons,
    radius: f64,
    aim: &Aim,
) -> Result<Option<[Function; 2]>> {
    let is_witness = |network: &NetworkSum| {
        network.variation_norm() <= radius && data.is_fitted(&data.errors_of(&network.values(&data.sites)))
    };
    let base = Some(scale.network(flattest)).filter(is_witness);
    let start = Program::new(scale, data, Goal::Extreme(radius * (1.0 - MARGIN)), flattest).warmed();
    let push_apart = |sites: &Sites, pulls: &[f64]| -> Result<Option<[NetworkSum; 2]>> {
        let (sites, size) = (scale.sites(sites), norm(pulls.iter().copied(), 1.0).max(1e-300));
        let hinges = start.hinges().with(&sites);
        let pair = parallel::map([-1.0, 1.0], |side| {
            let mut program = start.clone();
            program.tolerance = if pulls.len() > 1 { ROUGHLY } else { program.tolerance };
            program.aim(&sites, &Vec::from_iter(pulls.iter().map(|pull| side * pull / size)));
            program.solve(&mut hinges.clone(), Monitor::default())?;
            Ok(Some(scale.network(&program.neurons())).filter(is_witness).or_else(|| base.clone()))
        });
        Ok(pair.into_iter().collect::<Result<Option<Vec<_>>>>()?.and_then(|pair| pair.try_into().ok()))
    };
    let widest = Sites::from_flat(aim.widest.len(), aim.widest.to_vec());
    let mut best = push_apart(&widest, &[1.0])?;
    if aim.exponent < f64::INFINITY {
        let (probes, mut furthest) = (probes(aim), -1.0);
        for mut pair in [best.clone(), push_apart(&probes, &[1.0; PROBES])?] {
            for round in 1..=ROUNDS {
                let Some([low, high]) = &pair else { break };
                let gaps =
                    Vec::from_iter(high.values(&probes).iter().zip(low.values(&probes)).map(|(high, low)| high - low));
                let (distance, widest) = (norm(gaps.iter().copied(), aim.exponent), largest(&gaps));
                if distance > furthest {
                    (furthest, best) = (distance, pair.clone());
                }
                if round < ROUNDS && widest > 0.0 {
                    let pull = |gap: &f64| (gap.abs() / widest).powf(aim.exponent - 1.0).copysign(*gap);
                    pair = push_apart(&probes, &Vec::from_iter(gaps.iter().map(pull)))?;
                }
            }
        }
    }
    best.iter_mut().for_each(|pair| pair.sort_by(|a, b| a.values(&widest)[0].total_cmp(&b.values(&widest)[0])));
    Ok(best.map(|pair| pair.map(Function::Network)))
}
