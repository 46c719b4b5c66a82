//! From functions that nearly fit the data to a proof that two fit them exactly.
//!
//! A solver's function g misses the data by a little, and even a tiny miss can free it greatly, as between two sites that
//! nearly coincide. So g is sought a margin inside the radius and the noise, and each class bounds the norm and the size
//! of a correction h that takes up the miss. If the margin covers that norm, g + h is of the class and fits.

use optrec_core::Result;
use optrec_core::function::{Function, Within};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{Enclosure, UNIT, above};
use optrec_core::numeric::simd::{dot, largest};

use crate::evidence::{Evidence, Law};

/// The share of the radius, and of the noise, that is left unused at first. A larger one makes the witnesses less
/// extreme.
const FIRST_MARGIN: f64 = 1e-5;
/// Witnesses that gave up more of the radius than this would say little of the bounds.
const LARGEST_MARGIN: f64 = 0.3;
/// Each attempt costs a whole search.
const ATTEMPTS: usize = 3;

/// A function within the radius that fits the data to a solver's tolerance.
#[derive(Debug, Clone, PartialEq)]
pub struct Witness {
    pub function: Function,
    pub fit: Fit,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fit {
    /// A function of the class that fits exactly is no further from it than this, at the sites that the norm sees.
    Proved(f64),
    /// Its miss is too large, for these sites, to prove that.
    Unproved,
    /// No correction is known for this kind of data or shape.
    Unchecked,
}

/// Bounds on the norm and on the values of a correction.
#[derive(Debug, Clone, Copy)]
pub struct Correction {
    pub norm: f64,
    pub size: f64,
}

impl Correction {
    pub const UNBOUNDED: Self = Self { norm: f64::INFINITY, size: f64::INFINITY };
}

impl Witness {
    /// An envelope of the data's ranges, which fits them but for their outward rounding.
    pub fn envelope(function: Function, evidence: &Evidence) -> Self {
        Self { function, fit: Fit::Proved(8.0 * UNIT * (evidence.largest_value + evidence.largest_level)) }
    }

    pub fn unchecked(function: Function) -> Self {
        Self { function, fit: Fit::Unchecked }
    }
}

/// Two witnesses. `find` seeks a pair for given data and a given radius. `correct` bounds a correction that can take any
/// values within the levels of its argument, at distinct sites, or gives none if the class knows no way. That argument
/// has the data's law if noisy rows must move.
pub fn proved_pair(
    evidence: &Evidence,
    radius: f64,
    find: impl Fn(&Evidence, f64) -> Result<Option<[Function; 2]>>,
    correct: impl Fn(&Evidence) -> Option<Correction>,
) -> Result<Option<[Witness; 2]>> {
    let (mut of_radius, mut of_noise, mut first) = (FIRST_MARGIN, FIRST_MARGIN, None);
    for _ in 0..ATTEMPTS {
        let inner = evidence.narrowed(of_noise);
        let Some(pair) = find(&inner, radius * (1.0 - of_radius))? else { break };
        let Some(Correction { norm, size }) = correction(evidence, &inner, &pair, &correct) else {
            return Ok(Some(pair.map(Witness::unchecked)));
        };
        if norm <= 0.99 * of_radius * radius {
            return Ok(Some(pair.map(|function| Witness { function, fit: Fit::Proved(size) })));
        }
        first.get_or_insert(pair);
        if 2.0 * norm < LARGEST_MARGIN * radius {
            of_radius = 2.0 * norm / radius;
        } else if !evidence.is_exact() {
            of_noise *= 100.0;
        } else {
            break;
        }
    }
    // Data on the very edge of the radius or the noise leave no room for a margin.
    let pair = if first.is_some() { first } else { find(evidence, radius)? };
    Ok(pair.map(|pair| {
        let fit = match correction(evidence, evidence, &pair, &correct) {
            Some(Correction { norm: 0.0, size }) => Fit::Proved(size),
            Some(_) => Fit::Unproved,
            None => Fit::Unchecked,
        };
        pair.map(|function| Witness { function, fit })
    }))
}

/// A correction for the misses of both functions. It is pinned at the rows that are nearer to the edge of the noise than
/// to that of `inner`, and the other rows must have room for its size.
fn correction(
    evidence: &Evidence,
    inner: &Evidence,
    pair: &[Function; 2],
    correct: &impl Fn(&Evidence) -> Option<Correction>,
) -> Option<Correction> {
    let errors = pair.each_ref().map(|function| largest_errors(evidence, function));
    let excesses = errors.each_ref().map(|errors| evidence.excesses(errors));
    let excess = |row: usize| above(excesses[0][row].max(excesses[1][row]), 4);
    let is_broken =
        (0..evidence.len()).any(|row| evidence.levels[row] > 0.0 && excesses.iter().any(|own| own[row] > 0.0));
    let is_pinned = |row: usize| match evidence.law {
        Law::Each => errors.iter().any(|errors| errors[row] >= evidence.levels[row].midpoint(inner.levels[row])),
        _ => is_broken || evidence.levels[row] == 0.0,
    };
    let runs = Vec::from_iter(evidence.sites.runs().filter(|run| run.clone().any(is_pinned)));
    if runs.is_empty() {
        return Some(Correction { norm: 0.0, size: 0.0 });
    }
    let pinned = evidence.select(&Vec::from_iter(runs.iter().map(|run| run.start)));
    let heights = runs.iter().map(|run| run.clone().map(excess).fold(0.0, f64::max)).collect();
    let found = correct(&pinned.with_noise(heights, if is_broken { evidence.law } else { Law::Each }))?;
    let has_room = |errors: &Vec<f64>| {
        let left = errors.iter().enumerate().map(|(row, error)| if is_pinned(row) { 0.0 } else { error + found.size });
        evidence.outside(&Vec::from_iter(left)) == 0.0
    };
    // One correction cannot shrink the errors of several rows at one site.
    let is_split = is_broken && runs.iter().any(|run| run.len() > 1);
    Some(if !is_split && errors.iter().all(has_room) { found } else { Correction::UNBOUNDED })
}

/// A bound on a function's error at each row, whatever the rounding of its values.
fn largest_errors(evidence: &Evidence, function: &Function) -> Vec<f64> {
    let (values, variation) = (function.values(&evidence.sites), function.variation());
    parallel::map_indices(evidence.len(), 256, |row| {
        let value = match variation(&Vec::from_iter(evidence.sites.get(row).iter().map(|&x| [x, x]))) {
            Within::Range(range) if evidence.sites.are_points() => range,
            Within::Range(_) => Enclosure::exact(values[row]),
            Within::Near(rounding) => Enclosure::exact(values[row]).widen(rounding),
        };
        // The factor also covers the rounding of a sum of their squares.
        above((value - Enclosure::exact(evidence.values[row])).magnitude(), evidence.len())
    })
}

/// How far the second of two functions lies above the first, from their values.
fn gaps([low, high]: [Vec<f64>; 2]) -> Vec<f64> {
    high.iter().zip(low).map(|(high, low)| high - low).collect()
}

/// The gradient of the ℓ_q norm of some gaps, scaled so that the widest has a pull of size 1.
fn pulls(gaps: &[f64], q: f64) -> Vec<f64> {
    let widest = largest(gaps).max(f64::MIN_POSITIVE);
    gaps.iter().map(|gap| (gap.abs() / widest).powf(q - 1.0).copysign(*gap)).collect()
}

/// The pair that lies furthest apart in L_q, by successive linearisation of that distance, which is convex.
///
/// From each start, so many `rounds` of pairs are tried. `values` gives a pair's at some probes with these `volumes`, and
/// `push_apart` the pair that a weight for each probe leads to.
pub fn furthest<Pair>(
    starts: impl IntoIterator<Item = Result<Option<Pair>>>,
    rounds: usize,
    q: f64,
    volumes: &[f64],
    values: impl Fn(&Pair) -> [Vec<f64>; 2],
    push_apart: impl Fn(&[f64]) -> Result<Option<Pair>>,
) -> Result<Option<Pair>> {
    let mut best = (-1.0, None);
    for start in starts {
        let mut next = start?;
        for round in 1..=rounds {
            let Some(pair) = next.take() else { break };
            let gaps = gaps(values(&pair));
            let widest = largest(&gaps).max(f64::MIN_POSITIVE);
            let weights = Vec::from_iter(pulls(&gaps, q).iter().zip(volumes).map(|(pull, volume)| volume * pull));
            let distance = widest * (dot(&weights, &gaps) / widest).powf(q.recip());
            if distance > best.0 {
                best = (distance, Some(pair));
            }
            if round < rounds && distance > 0.0 {
                next = push_apart(&weights)?;
            }
        }
    }
    Ok(best.1)
}
