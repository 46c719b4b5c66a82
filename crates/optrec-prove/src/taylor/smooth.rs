//! Functions of the class that fit, sought among sums of a smooth kernel. Their norms are found at a sample of sites, so they
//! are estimates.

use optrec_core::data::{Kind, Sites};
use optrec_core::function::Function;
use optrec_core::function::formula::Chebyshev;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::rounding;
use optrec_core::numeric::search::bisect;
use optrec_core::spatial::grid;
use optrec_core::spec::{Smoothness, Trend};
use optrec_core::{Monitor, Result};

use super::TaylorBall;
use super::derivatives::tensors;
use crate::evidence::Evidence;
use crate::kernel::least::{Least, sized};
use crate::kernel::prover::KernelBall;
use crate::prover::Metric;
use crate::witness::Witness;

/// The most rows, since each attempt factors their kernel matrix.
const MOST_ROWS: usize = 3000;
/// The lengths that are tried, in diameters of the domain.
const LENGTHS: [f64; 4] = [3.0, 0.8, 0.2, 0.05];
/// The derivatives times the rows times the probes, and the fewest and the most probes.
const WORK: f64 = 4e7;
const PROBES: [f64; 2] = [200.0, 3000.0];
/// The share of the radius that a witness takes at the probes. The rest is for the sites between them.
const SHARE: f64 = 0.95;

/// The function of least kernel norm that fits, with about its norm in the class.
pub struct Smooth {
    sum: KernelSum,
    pub norm: f64,
    kernel_norm: f64,
}

fn probes(ball: &TaylorBall, sites: &Sites) -> Sites {
    let derivatives = Chebyshev::count(ball.order, sites.dimension() - 1);
    let count = (WORK / derivatives / sites.len() as f64).clamp(PROBES[0], PROBES[1]) as usize;
    grid::cover(&ball.domain, count)
        .joined(&sites.points().select((0..sites.len()).step_by(sites.len().div_ceil(count / 2))))
}

fn largest(tensors: impl Iterator<Item = Vec<f64>>) -> f64 {
    tensors.map(|tensor| norm(tensor.into_iter(), 2.0)).fold(0.0, f64::max)
}

/// The one of least norm among a few lengths, if any fits data with bounded noise.
pub fn smoothest(ball: &TaylorBall, evidence: &Evidence, monitor: Monitor) -> Result<Option<Smooth>> {
    let is_local = |row: usize| matches!(evidence.sites.kind(row), Some(Kind::Value | Kind::Slope(_)));
    if evidence.len() > MOST_ROWS || !(0..evidence.len()).all(is_local) {
        return Ok(None);
    }
    let (sides, probes, mut best) = (ball.domain.sides(), probes(ball, &evidence.sites), None::<Smooth>);
    for length in LENGTHS.map(|share| share * rounding::length(sides.iter().map(|[low, high]| high - low))) {
        let kernel = Kernel::new(Profile::Matern(Smoothness::SevenHalves), vec![length; sides.len()], Trend::Linear);
        let data = sized(&kernel, evidence);
        let least = match Least::new(&kernel, &data, 1e-6, monitor) {
            Err(optrec_core::Error::Numerical(_)) => continue,
            found => found?,
        };
        let Some(kernel_norm) = least.norm(&data).upper else { continue };
        let norm = largest(tensors(&least.sum, ball.order, &probes).into_iter());
        if best.as_ref().is_some_and(|best| best.norm <= norm) {
            break;
        }
        best = Some(Smooth { sum: least.sum, norm, kernel_norm });
    }
    Ok(best)
}

/// The way from the smoothest function to each witness of a ball of its kernel, as far as the radius allows.
pub fn witnesses(ball: &TaylorBall, evidence: &Evidence, radius: f64, metric: &Metric) -> Result<Option<[Witness; 2]>> {
    let base = smoothest(ball, evidence, Monitor::default())?.filter(|base| base.norm < SHARE * radius);
    let Some(Smooth { sum: base, kernel_norm, .. }) = base else { return Ok(None) };
    let probes = probes(ball, &evidence.sites).joined(&Sites::from_flat(metric.widest.len(), metric.widest.into()));
    let (start, kernel) = (tensors(&base, ball.order, &probes), base.kernel.clone());
    let (mut spare, mut found) = (radius * (kernel.lengths[0] / 7f64.sqrt()).powi(ball.order as i32), None);
    for _ in 0..4 {
        let wider = KernelBall { kernel: kernel.clone(), ridge: 0.0, aggregate: None };
        let Some(pair) = wider.witnesses(evidence, (1.001 * kernel_norm).hypot(spare), metric)? else { break };
        let mut reach = f64::INFINITY;
        let moved = pair.map(|Witness { function, .. }| {
            let Function::Kernel(far) = function else { return Witness::unchecked(function) };
            let end = tensors(&far, ball.order, &probes);
            let between =
                |t: f64, (a, b): (&Vec<f64>, &Vec<f64>)| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a + t * (b - a)));
            let share =
                bisect(|t| largest(start.iter().zip(&end).map(|own| between(t, own))) > SHARE * radius, [0.0, 100.0]);
            reach = reach.min(share);
            Witness::unchecked(Function::Kernel(mixed(
                &base,
                &far,
                if evidence.is_exact() { share } else { share.min(1.0) },
            )))
        });
        found = Some(moved);
        if evidence.is_exact() && reach < 50.0 || (0.7..=1.1).contains(&reach) {
            break;
        }
        spare *= reach.max(0.02);
    }
    Ok(found)
}

/// The point so far along the way from one sum to another.
fn mixed(near: &KernelSum, far: &KernelSum, share: f64) -> KernelSum {
    let centres = near.centres.joined(&far.centres);
    let on_all = |sum: &KernelSum, before: usize, after: usize| {
        let weights = [&vec![0.0; before], &sum.weights[..], &vec![0.0; after]].concat().into();
        KernelSum { centres: centres.clone(), weights, ..sum.clone() }
    };
    on_all(near, 0, far.weights.len()).times(1.0 - share).plus(share, &on_all(far, near.weights.len(), 0))
}
