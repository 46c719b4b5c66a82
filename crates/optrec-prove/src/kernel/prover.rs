//! Proved bounds for a ball of a kernel's space: picks a way to propose weights, and has every proposal verified.

use optrec_core::Result;
use optrec_core::data::{Array, Sites};
use optrec_core::function::{Function, Within};
use optrec_core::kernel::{Kernel, Translates};
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_dense::Matrix;
use optrec_gp::dense::centred_at;
use optrec_gp::{FEW_SITES, QUERY_BLOCK};

use super::active_set::Tube;
use super::extreme::Ball;
use super::least::sized;
use super::local::problem::Local;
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
    /// The data as they were given, and with no functional larger than 1.
    given: Evidence,
    evidence: Evidence,
    /// In the kernel's own norm.
    radius: f64,
    method: Method,
}

enum Method {
    Whole { translates: Translates, functionals: Functionals, proposer: Proposer },
    Near(Local),
}

enum Proposer {
    OneRidge(Box<OneRidge>),
    AllRidges(Box<AllRidges>),
    Tube(Box<Tube>),
}

impl KernelBall {
    pub fn prover(&self, given: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        let evidence = sized(&self.kernel, &given);
        let (power, size) = (PowerFunction::new(&self.kernel, &evidence.sites), evidence.len());
        let radius = (radius * self.kernel.norm_factor()).next_up();
        let method =
            match self.aggregate.as_ref().filter(|aggregate| aggregate.len() == size && evidence.law == Law::Each) {
                Some(aggregate) => Method::Near(Local::new(&power, &evidence, aggregate)),
                None => {
                    let (translates, terms) = (self.kernel.at(&evidence.sites), power.monomials.at(&evidence.sites));
                    let budget = Budget { radius, noise: evidence.typical_level(), law: evidence.law, level };
                    let proposer = match evidence.law {
                        Law::Each if !evidence.is_exact() => {
                            let (values, scale) =
                                (centred_at(self.kernel.trend, &evidence.sites, &evidence.values).1, power.scale());
                            let jitter = power.padding(size) * scale;
                            Proposer::Tube(
                                Tube::new(translates.gram(), &terms, &values, &evidence.levels, scale, jitter).into(),
                            )
                        }
                        Law::Together(_) | Law::Gaussian if size <= FEW_SITES => {
                            Proposer::AllRidges(AllRidges::new(&power, &evidence, budget)?.into())
                        }
                        _ => Proposer::OneRidge(OneRidge::new(&power, &evidence, budget, self.ridge)?.into()),
                    };
                    let functionals = Functionals::new(translates.gram(), terms, size);
                    Method::Whole { translates, functionals, proposer }
                }
            };
        Ok(Box::new(KernelProver { power, given, evidence, radius, method }))
    }
}

impl Prover for KernelProver {
    fn block_size(&self) -> usize {
        if self.evidence.law == Law::Each && !self.evidence.is_exact() { 16 } else { QUERY_BLOCK }
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        if sites.are_points() {
            let bands = self.unit_bands(sites).into_iter().zip(sites.iter());
            return Ok(bands.map(|(band, site)| band.with_own_row(&self.given, site)).collect());
        }
        let (kernel, factors) = (&self.power.kernel, self.power.kernel.normalisers(sites));
        let scaled = sites.scaled(&factors).with_spacing(Some(kernel.spacing(&self.evidence.sites)));
        let bands = self.unit_bands(&scaled).into_iter().zip(factors).zip(sites.functionals());
        Ok(bands
            .map(|((band, factor), functional)| band.times(factor.recip()).with_own(&self.given, &functional))
            .collect())
    }

    fn effort(&self) -> usize {
        let size = self.evidence.len();
        match &self.method {
            Method::Whole { translates, .. } if translates.node_count() > size => {
                100_000_000 / (size * size + translates.node_count()).min(100_000)
            }
            Method::Near(_) => 4000,
            Method::Whole { .. } if self.evidence.is_exact() => {
                (200_000_000_000 / (6 * size * size + 5000 * size)).clamp(2000, 300_000)
            }
            Method::Whole { .. } => (10_000_000 / (size + 100)).clamp(2000, 20_000),
        }
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        Within::Near(above(self.radius * self.power.kernel.modulus(cell.iter().map(|[low, high]| high - low)), 1))
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        self.ball().witnesses(metric)
    }

    fn distance_bound(&self, centre: &Function, metric: &Metric) -> Result<Option<f64>> {
        if let Function::Kernel(centre) = centre { self.ball().distance_bound(centre, metric) } else { Ok(None) }
    }
}

impl KernelProver {
    /// The bands of queries that are no larger than 1. Only the whole method takes any but values.
    fn unit_bands(&self, sites: &Sites) -> Vec<Band> {
        let Self { power, evidence, radius, method, .. } = self;
        match method {
            Method::Near(local) => sites.iter().map(|site| local.band(power, evidence, *radius, site)).collect(),
            Method::Whole { translates, functionals, proposer } => {
                let cross = translates.cross(sites);
                let ends = match proposer {
                    Proposer::OneRidge(ridge) => ridge.propose(sites, &cross),
                    Proposer::AllRidges(ridges) => ridges.propose(sites, &cross),
                    Proposer::Tube(tube) => tube.propose(
                        &tube.projection.reduce_kinds(cross.clone(), &power.monomials, translates, sites),
                        *radius,
                    ),
                };
                both_ends(power, functionals, evidence, *radius, sites, &cross, &ends)
            }
        }
    }

    fn ball(&self) -> Ball<'_> {
        Ball { power: &self.power, evidence: &self.evidence, radius: self.radius }
    }
}

/// What all the proposals prove together. Gaussian errors allow only one.
fn both_ends(
    power: &PowerFunction,
    functionals: &Functionals,
    evidence: &Evidence,
    radius: f64,
    queries: &Sites,
    cross: &Matrix,
    proposals: &[Matrix],
) -> Vec<Band> {
    let mut bands = vec![Band::certain(Enclosure::WHOLE); queries.len()];
    for weights in proposals {
        let misses = power.misses(functionals, queries, cross, weights);
        for ((band, weights), miss) in bands.iter_mut().zip(weights.columns()).zip(misses) {
            let proved = verify::band(evidence, weights, miss, radius);
            *band = Band { centre: band.centre.intersect(proved.centre), ..proved };
        }
    }
    bands
}
