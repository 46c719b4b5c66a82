//! Proved bounds for a ball of a kernel's space, from all the rows: picks a way to propose weights, and verifies them.

use optrec_core::Result;
use optrec_core::data::{Array, Sites};
use optrec_core::function::{Function, Within};
use optrec_core::kernel::{Kernel, Translates};
use optrec_gp::dense::projection::Projection;
use optrec_gp::dense::{System, centred_at};
use optrec_gp::{FEW_SITES, QUERY_BLOCK};

use super::active_set::ActiveSetSolver;
use super::feasible::FeasibleSet;
use super::least::sized;
use super::local::nearest::NearestRows;
use super::power::{Functionals, PowerFunction};
use super::ridge::{AllRidges, Budget, OneRidge};
use crate::evidence::{Evidence, Law};
use crate::prover::{Metric, Prover};
use crate::verify::{self, Band};
use crate::witness::Witness;

/// Measured: with `max` noise and more sites than this, the exact bounds take over a few milliseconds each.
pub const FEW_ACTIVE_SET_SITES: usize = 300;

/// What a model keeps to prove bounds with. The hints only make the bounds narrow: any values keep them valid.
#[derive(Debug, Clone, PartialEq)]
pub struct KernelBall {
    pub kernel: Kernel,
    /// A ridge that suits most queries, for many rows with `rms` or `sd` noise.
    pub ridge: f64,
    /// Weights that nearly prove the least norm, for many rows with `max` noise.
    pub aggregate: Option<Array>,
}

struct KernelProver {
    power: PowerFunction,
    /// The data as they were given, and scaled so that no functional is larger than 1.
    given: Evidence,
    evidence: Evidence,
    budget: Budget,
    method: Method,
}

enum Method {
    Whole { translates: Translates, functionals: Functionals, proposer: Proposer },
    Nearest(NearestRows),
}

enum Proposer {
    OneRidge(Box<OneRidge>),
    AllRidges(Box<AllRidges>),
    ActiveSet(Box<ActiveSetSolver>),
}

impl KernelBall {
    pub fn prover(&self, given: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        let evidence = sized(&self.kernel, &given);
        let power = PowerFunction::new(&self.kernel, &evidence.sites);
        let budget = Budget::new(&self.kernel, &evidence, radius, level);
        let method = match &self.aggregate {
            Some(weights) if weights.len() == evidence.len() && evidence.law == Law::Each => {
                Method::Nearest(NearestRows::new(&power, &evidence, weights))
            }
            _ => {
                let translates = self.kernel.at(&evidence.sites);
                let proposer = self.proposer(&power, &evidence, &translates, budget)?;
                Method::Whole {
                    functionals: Functionals::at(&power, &translates, &evidence.sites),
                    translates,
                    proposer,
                }
            }
        };
        Ok(Box::new(KernelProver { power, given, evidence, budget, method }))
    }

    /// Those of its prover, with none of that set-up.
    pub fn witnesses(&self, given: &Evidence, radius: f64, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let evidence = &sized(&self.kernel, given);
        let (power, radius) = (&PowerFunction::new(&self.kernel, &evidence.sites), radius * self.kernel.norm_factor());
        FeasibleSet { power, evidence, radius }.witnesses(metric)
    }

    fn proposer(
        &self,
        power: &PowerFunction,
        evidence: &Evidence,
        translates: &Translates,
        budget: Budget,
    ) -> Result<Proposer> {
        let values = centred_at(self.kernel.trend, &evidence.sites, &evidence.values).1;
        Ok(match evidence.law {
            Law::Each if !evidence.is_exact() => {
                let (terms, jitter) = (power.monomials.at(&evidence.sites), power.jitter(evidence.len()));
                let solver =
                    ActiveSetSolver::new(translates.gram(), &terms, &values, &evidence.levels, power.scale(), jitter);
                Proposer::ActiveSet(solver.into())
            }
            Law::Together(_) | Law::Gaussian if evidence.len() <= FEW_SITES => {
                Proposer::AllRidges(AllRidges::new(power, evidence, &values, budget)?.into())
            }
            _ => {
                let System { projection, factor, jitter, .. } = power.system(evidence, self.ridge)?;
                Proposer::OneRidge(OneRidge::new(projection, factor, jitter, &values, budget.law, self.ridge).into())
            }
        })
    }
}

impl Prover for KernelProver {
    fn block_size(&self) -> usize {
        if self.evidence.law == Law::Each && !self.evidence.is_exact() { 16 } else { QUERY_BLOCK }
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        if sites.are_points() {
            return Ok(self.of_values(sites, self.budget));
        }
        let (kernel, factors) = (&self.power.kernel, self.power.kernel.normalisers(sites));
        let scaled = sites.scaled(&factors).with_spacing(Some(kernel.spacing(&self.evidence.sites)));
        let bands = self.unit_bands(&scaled, self.budget).into_iter().zip(factors).zip(sites.functionals());
        Ok(bands.map(|((band, factor), one)| band.times(factor.recip()).with_own(&self.given, &one)).collect())
    }

    fn bands_for(&self, radius: f64, sites: &Sites) -> Option<Vec<Band>> {
        Some(self.of_values(sites, self.budget.with_radius(&self.power.kernel, radius)))
    }

    fn effort(&self) -> usize {
        let size = self.evidence.len();
        match &self.method {
            Method::Whole { translates, .. } if translates.node_count() > size => {
                100_000_000 / (size * size + translates.node_count()).min(100_000)
            }
            Method::Nearest(_) => 4000,
            Method::Whole { .. } if self.evidence.is_exact() => {
                (200_000_000_000 / (6 * size * size + 5000 * size)).clamp(2000, 300_000)
            }
            Method::Whole { .. } => (10_000_000 / (size + 100)).clamp(2000, 20_000),
        }
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        self.feasible().within(cell)
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        self.feasible().witnesses(metric)
    }

    fn distance_bound(&self, centre: &Function, metric: &Metric) -> Result<Option<f64>> {
        self.feasible().distance_bound(centre, metric)
    }
}

impl KernelProver {
    fn of_values(&self, sites: &Sites, budget: Budget) -> Vec<Band> {
        self.unit_bands(sites, budget)
            .into_iter()
            .zip(sites.iter())
            .map(|(band, site)| band.with_own_row(&self.given, site))
            .collect()
    }

    /// The bands of queries that are no larger than 1. Only the whole method takes any but values.
    fn unit_bands(&self, sites: &Sites, budget: Budget) -> Vec<Band> {
        let (Self { power, evidence, method, .. }, radius) = (self, budget.radius);
        match method {
            Method::Nearest(rows) => sites.iter().map(|site| rows.band(power, evidence, radius, site)).collect(),
            Method::Whole { translates, functionals, proposer } => {
                let cross = translates.cross(sites);
                let reduce = |by: &Projection| by.reduce_kinds(cross.clone(), &power.monomials, translates, sites);
                let ends = match proposer {
                    Proposer::OneRidge(ridge) => ridge.propose(reduce(&ridge.projection), budget),
                    Proposer::AllRidges(ridges) => ridges.propose(sites, &cross, budget),
                    Proposer::ActiveSet(solver) => solver.propose(&reduce(&solver.projection), radius),
                };
                let prove = |weights: &[f64], miss| verify::band(evidence, weights, miss, radius);
                power.bands(functionals, sites, &cross, &ends, prove)
            }
        }
    }

    fn feasible(&self) -> FeasibleSet<'_> {
        FeasibleSet { power: &self.power, evidence: &self.evidence, radius: self.budget.radius }
    }
}
