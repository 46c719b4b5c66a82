//! Proved bounds for a ball of a kernel's space, from the rows around each query.
//!
//! Weights on any rows give valid bounds, and they are verified just as weights on all the rows are. So nothing
//! here, and nothing about the fit, bears on whether the bounds hold: only on how narrow they are.

mod aggregate;
pub mod least;
pub(super) mod nearest;
mod pools;
mod problem;

use aggregate::Aggregate;
pub use aggregate::Weighted;
use optrec_core::data::{QUIETEST, Sites};
use optrec_core::function::{Function, Within};
use optrec_core::kernel::Kernel;
use optrec_core::kernel::trend::{trend_anchors, with_anchors};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::numeric::search::minimise;
use optrec_core::spatial::neighbours::Neighbourhoods;
use optrec_core::{Monitor, Result};
use optrec_gp::MOST_SITES;
use optrec_gp::local::bins::groups;
use pools::{MOST_ROWS, Pools};
use problem::Problem;

use super::feasible::FeasibleSet;
use super::power::PowerFunction;
use super::ridge::Budget;
use crate::evidence::{Evidence, Law};
use crate::pooled::site_means;
use crate::prover::{Metric, Prover};
use crate::verify::Band;
use crate::witness::Witness;

/// The numbers of rows that a query may rest on. For exact data, they are tried in turn until the bounds stop narrowing.
pub const NEIGHBOURS: [usize; 7] = [12, 24, 48, 96, 192, 384, 768];
/// Measured: under `max` noise, more rows than this narrow the bounds by little.
pub const ACTIVE_SET_NEIGHBOURS: usize = 96;
/// The pools that a query rests on under `rms` and `sd` noise. More would take over a millisecond.
const POOLED_NEIGHBOURS: usize = 192;
/// The queries on which each choice of hints is tried. More choose more surely, and slow the fit.
const PROBES: usize = 24;

/// What a model keeps to prove bounds with. All but the kernel are hints: any values keep the bounds valid.
#[derive(Debug, Clone, PartialEq)]
pub struct LocalBall {
    pub kernel: Kernel,
    pub neighbours: usize,
    /// For `rms` and `sd` noise: a ridge that suits most queries, and the square of what a pool may miss of its centroid
    /// over that of its noise.
    pub ridge: f64,
    pub pooling: f64,
    /// For exact data and `max` noise: weights that nearly prove the least norm.
    pub aggregate: Weighted,
}

struct LocalProver {
    power: PowerFunction,
    evidence: Evidence,
    /// [`Evidence::tolerance`], which takes a pass over the rows to find.
    tolerance: f64,
    budget: Budget,
    neighbours: usize,
    ridge: f64,
    pools: Option<Pools>,
    aggregate: Option<Aggregate>,
    /// These two are of the pools, if there are any.
    neighbourhoods: Neighbourhoods,
    anchors: Vec<usize>,
}

impl LocalBall {
    /// With no hints, for quick and rough bounds from data whose errors are bounded one by one.
    pub fn plain(kernel: Kernel) -> Self {
        Self { kernel, neighbours: NEIGHBOURS[1], ridge: 0.0, pooling: 0.0, aggregate: Weighted::default() }
    }

    /// With the hints that give narrow bounds at a few sites, and no aggregate. They do not depend on the values, as
    /// bounds under Gaussian noise require.
    pub fn new(kernel: &Kernel, evidence: &Evidence, radius: f64, level: f64, monitor: Monitor) -> Result<Self> {
        let mut ball = Self { neighbours: ACTIVE_SET_NEIGHBOURS, ..Self::plain(kernel.clone()) };
        if evidence.law == Law::Each && !evidence.is_exact() {
            return Ok(ball);
        }
        // With all values 0 the data spend no norm, so widths differ only by how well the weights reproduce a query.
        let evidence = &site_means(evidence.with_values(vec![0.0; evidence.len()]));
        let mut prover = LocalProver::new(&ball, evidence.clone(), radius, level);
        let probes = prover.probes();
        if evidence.is_exact() {
            let mut widths = Vec::<f64>::new();
            for neighbours in NEIGHBOURS {
                monitor.report("choosing neighbours", widths.len(), None)?;
                prover.neighbours = neighbours;
                widths.push(prover.mean_log_width(&probes));
                ball.neighbours = neighbours;
                // Four times the rows must gain more when they cost more.
                if let [.., few, _, many] = widths[..]
                    && few - many < if neighbours <= 192 { 0.008 } else { 0.025 }
                {
                    ball.neighbours = neighbours / 4;
                    break;
                }
            }
            return Ok(ball);
        }
        let mut best = (f64::INFINITY, ball.clone());
        let natural = 2.0 * (prover.budget.noise / prover.budget.radius).ln();
        let spare = 2.0 * evidence.law.length().ln();
        for pooling in [0.0, 1e-4, 1e-3, 1e-2, 1e-1] {
            monitor.report("choosing pools", 0, None)?;
            (ball.neighbours, ball.pooling) = (POOLED_NEIGHBOURS, pooling);
            prover = LocalProver::new(&ball, evidence.clone(), radius, level);
            let mut width = |logarithm: f64| {
                prover.ridge = logarithm.exp().min(1e12);
                (prover.mean_log_width(&probes), prover.ridge)
            };
            let logarithm = minimise(|x| width(x).0, [natural - 1.0, natural + spare + 2.0], 4.0, 0.3);
            let (width, ridge) = width(logarithm);
            if width < best.0 || pooling == 0.0 {
                best = (width, Self { ridge, ..ball.clone() });
            }
        }
        Ok(best.1)
    }

    pub fn prover(&self, rows: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        Ok(Box::new(LocalProver::new(self, site_means(rows), radius, level)))
    }
}

impl LocalProver {
    fn new(ball: &LocalBall, evidence: Evidence, radius: f64, level: f64) -> Self {
        let (kernel, power) = (&ball.kernel, PowerFunction::new(&ball.kernel, &evidence.sites));
        let budget = Budget::new(kernel, &evidence, radius, level);
        let mut neighbourhoods = Neighbourhoods::new(&evidence.sites, kernel.rates());
        let pools = (ball.pooling > 0.0 && evidence.law != Law::Each).then(|| {
            let reach = evidence.law.length() / budget.radius;
            let allowed = |i: usize| {
                ball.pooling * ((reach * evidence.levels[i]).powi(2)).max(QUIETEST * (reach * budget.noise).powi(2))
            };
            // A pool tolerates the harmonic sum of what its rows do.
            let totals = neighbourhoods.tree.totals(|i| allowed(i).recip());
            Pools::new(&evidence, &groups(&neighbourhoods, kernel, |node| totals[node].recip(), MOST_ROWS))
        });
        let data = pools.as_ref().map_or(&evidence, |pools| &pools.means);
        if pools.is_some() {
            neighbourhoods = Neighbourhoods::new(&data.sites, kernel.rates());
        }
        let anchors = trend_anchors(kernel, &data.sites);
        let aggregate =
            (evidence.law == Law::Each).then(|| Aggregate::new(&power, &evidence, &ball.aggregate)).flatten();
        Self {
            power,
            tolerance: evidence.tolerance(),
            evidence,
            budget,
            neighbours: ball.neighbours,
            ridge: ball.ridge,
            pools,
            aggregate,
            neighbourhoods,
            anchors,
        }
    }

    /// Sites among the data, each within the box of a leaf.
    fn probes(&self) -> Vec<Vec<f64>> {
        let tree = &self.neighbourhoods.tree;
        let probe = |probe: usize| {
            let leaf = tree.leaf_of(tree.sites().get((2 * probe + 1) * tree.order().len() / (2 * PROBES)));
            tree.sides(leaf).iter().map(|[low, high]| low + 0.382 * (high - low)).collect()
        };
        (0..PROBES).map(probe).collect()
    }

    fn mean_log_width(&self, probes: &[Vec<f64>]) -> f64 {
        let widths = parallel::map(probes, |probe| {
            let ends = self.band(probe, self.budget).ends(0.0, self.budget.level);
            (ends.high - ends.low).abs().clamp(f64::MIN_POSITIVE, f64::MAX).ln()
        });
        widths.iter().sum::<f64>() / widths.len() as f64
    }

    fn band(&self, site: &[f64], budget: Budget) -> Band {
        let (Self { power, evidence, neighbourhoods, .. }, radius) = (self, budget.radius);
        let rows = match evidence.is_exact() {
            true => neighbourhoods.with_distant(site, neighbourhoods.tree.nearest(site, self.neighbours)),
            false => neighbourhoods.around(site, self.neighbours),
        };
        let rows = with_anchors(rows, &self.anchors);
        let data = self.pools.as_ref().map_or(evidence, |pools| &pools.means);
        let problem = Problem::new(power, data, &rows, self.aggregate.as_ref(), site);
        let proposals = match evidence.law == Law::Each && !evidence.is_exact() {
            true => problem.by_active_set(radius),
            false => problem.by_ridge(budget, self.ridge),
        };
        problem.band(&proposals, radius, |weights, miss| {
            self.pools.as_ref().map_or(miss, |pools| pools.widen(power, &rows, weights, miss))
        })
    }

    fn feasible(&self) -> FeasibleSet<'_> {
        FeasibleSet { power: &self.power, evidence: &self.evidence, radius: self.budget.radius }
    }
}

impl Prover for LocalProver {
    fn block_size(&self) -> usize {
        32
    }

    fn effort(&self) -> usize {
        let aggregate = self.aggregate.as_ref().map_or(0, Aggregate::count);
        (3_000_000_000 / (self.neighbours * (20 * self.neighbours + aggregate + 5000))).max(500)
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(sites.iter().map(|site| self.band(site, self.budget).with_own_row(&self.evidence, site)).collect())
    }

    fn bands_for(&self, radius: f64, sites: &Sites) -> Option<Vec<Band>> {
        let budget = self.budget.with_radius(&self.power.kernel, radius);
        Some(sites.iter().map(|site| self.band(site, budget).with_own_row(&self.evidence, site)).collect())
    }

    /// A fit that is blended from tiles is not a function of the class, so a band is widened if need be to hold its
    /// value.
    fn bands_beside(&self, sites: &Sites, function: &Function) -> Result<(Vec<Band>, Vec<f64>)> {
        let (mut bands, values) = (self.bands(sites)?, function.values(sites));
        for (Band { centre, .. }, &value) in bands.iter_mut().zip(&values) {
            let is_outside = (centre.low - value).max(value - centre.high) > self.tolerance;
            if self.evidence.law != Law::Gaussian && centre.low <= centre.high && is_outside {
                *centre = centre.hull(Enclosure::exact(value));
            }
        }
        Ok((bands, values))
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        self.feasible().within(cell)
    }

    /// These two need one dense system of all the rows.
    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        if self.evidence.len() <= MOST_SITES { self.feasible().witnesses(metric) } else { Ok(None) }
    }

    fn distance_bound(&self, centre: &Function, metric: &Metric) -> Result<Option<f64>> {
        if self.evidence.len() <= MOST_SITES { self.feasible().distance_bound(centre, metric) } else { Ok(None) }
    }
}
