//! Proved bounds for a ball of a Sobolev or Besov space. They are infinite outside its domain.

use optrec_core::data::{Array, Domain, Sites};
use optrec_core::function::{Function, Within};
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::plane::Piece;
use optrec_core::spatial::grid;
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::Class;
use optrec_core::{Error, Result};

use super::exact::ExactGraph;
use super::sobolev::{Flux, morrey};
use super::witness::witnesses;
use super::{Geometry, Graph, OnDomain, Patches, Solution, on_domain};
use crate::bumps;
use crate::evidence::{Evidence, Law};
use crate::field::{Field, Patch, Premises};
use crate::graph::{self, Star};
use crate::lipschitz::least::Least;
use crate::pooled::site_means;
use crate::prover::{LeastNorm, Metric, Prover, Scope};
use crate::verify::Band;
use crate::witness::{Witness, proved_pair};

/// Rows whose weights are free in a query's program, if each error is bounded and otherwise. More narrow the bounds and
/// slow the query. With no more rows than this, the bounds are the best that the field allows.
const NEAR_EACH: usize = 48;
const NEAR_TOGETHER: usize = 128;

/// Measured: with more rows than this, a fit's own multipliers prove more than the field's program does.
const MOST_HINTED: usize = 60;

/// What a model keeps to prove bounds with.
#[derive(Debug, Clone, PartialEq)]
pub struct DomainBall {
    pub class: Class,
    pub domain: Domain,
    /// The field that proves the least norm. Any values keep the bounds valid.
    pub aggregate: Array,
}

struct DomainProver {
    ball: DomainBall,
    class: Box<dyn OnDomain>,
    method: Method,
    flux: Option<Flux>,
    evidence: Evidence,
    tree: Tree,
    radius: f64,
    level: f64,
}

enum Method {
    Exact(ExactGraph),
    /// A graph with noisy data, and the field of its flows.
    Flows(Box<dyn Graph>, Field),
    Field(Box<dyn Patches>),
}

impl DomainBall {
    /// The ball, and lower bounds on the least norm; none if no proof is known for the class. `flattest` is the fit of
    /// least norm in some space, and `scale` about that norm.
    pub fn new(
        class: &Class,
        domain: &Domain,
        evidence: &Evidence,
        flattest: Option<&Solution>,
        scale: f64,
    ) -> Option<(Self, Least)> {
        let (on_domain, bounded, wide) = (on_domain(class, domain)?, evidence.bounded(0.95), evidence.widely_bounded());
        let finish = |aggregate: Vec<f64>, lower: f64, needed: f64| {
            let ball = Self { class: class.clone(), domain: domain.clone(), aggregate: aggregate.into() };
            Some((ball, Least { norm: LeastNorm { lower, upper: None }, needed }))
        };
        let prove = |field: &Field, hint: Option<Vec<f64>>| {
            let proof = |aggregate: Vec<f64>| (field.least_norm(&bounded, &aggregate), aggregate);
            let hinted = hint.map(|hint| proof(field.normalised(&hint)));
            let is_enough = |lower: f64| lower >= (1.0 - 1e-5) * scale || evidence.len() > MOST_HINTED;
            let is_open = !hinted.as_ref().is_some_and(|hinted| is_enough(hinted.0));
            let solved = is_open.then(|| proof(field.aggregate(&bounded, scale)));
            let (lower, aggregate) = hinted.into_iter().chain(solved).max_by(|a, b| a.0.total_cmp(&b.0))?;
            let needed = field.least_norm(&wide, &aggregate);
            finish(aggregate, lower, needed)
        };
        match on_domain.geometry(&evidence.sites)? {
            Geometry::Graph(graph) => {
                let (ball, Least { norm, needed }) = if evidence.is_exact() {
                    let lower = graph::norm_below(graph.edges(), &evidence.values, on_domain.exponent());
                    finish(Vec::new(), lower, lower)
                } else {
                    prove(&graph::field(graph.edges(), evidence.len(), on_domain.exponent()), None)
                }?;
                let flux = (norm.lower > 0.0).then(|| graph.flux(&bounded)).flatten();
                let lower = flux.map_or(norm.lower, |flux| flux.least.max(norm.lower));
                let needed = if evidence.law == Law::Gaussian { needed } else { lower };
                Some((ball, Least { norm: LeastNorm { lower, ..norm }, needed }))
            }
            Geometry::Field(patches) => {
                let weights = flattest.map(|fit| &fit.multipliers).filter(|weights| weights.len() == evidence.len());
                prove(patches.field(), weights.and_then(|weights| patches.variables_for(weights)))
            }
        }
    }

    pub fn prover(&self, rows: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        let (evidence, radius) = (site_means(rows), radius.max(1e-150));
        let damaged = || Error::Damaged("its class cannot prove bounds on its domain".into());
        let is_inside = evidence.sites.iter().all(|site| self.domain.contains(site));
        let class = on_domain(&self.class, &self.domain).filter(|_| is_inside).ok_or_else(damaged)?;
        let geometry = class.geometry(&evidence.sites).ok_or_else(damaged)?;
        // A flux depends on the values, as the weights of a confidence interval must not.
        let varies = evidence.values.windows(2).any(|pair| pair[0] != pair[1]) && evidence.law != Law::Gaussian;
        let flux = if let (Geometry::Graph(graph), true) = (&geometry, varies) { graph.flux(&evidence) } else { None };
        let method = match geometry {
            Geometry::Graph(graph) if evidence.is_exact() => {
                Method::Exact(ExactGraph::new(graph, evidence.values.clone(), class.exponent(), radius))
            }
            Geometry::Graph(graph) => {
                let field = graph::field(graph.edges(), evidence.len(), class.exponent());
                Method::Flows(graph, field)
            }
            Geometry::Field(patches) => Method::Field(patches),
        };
        let rates = Vec::from_iter(self.domain.sides().iter().map(|[low, high]| (high - low).recip()));
        let rates = if let Class::Besov(_) = self.class { rates } else { vec![1.0; rates.len()] };
        let tree = Tree::new(&evidence.sites, &rates, 16);
        Ok(Box::new(DomainProver { ball: self.clone(), class, method, flux, evidence, tree, radius, level }))
    }
}

impl DomainProver {
    fn solve(&self, field: &Field, patch: Option<Patch>, cell: &[[f64; 2]], radius: f64) -> Band {
        let Some(patch) = patch else { return Band::certain(Enclosure::WHOLE) };
        let Self { ref ball, ref evidence, level, .. } = *self;
        let count = if evidence.law == Law::Each { NEAR_EACH } else { NEAR_TOGETHER };
        let near = self.tree.nearest(&grid::centre_and_reaches(cell).0, count);
        // The aggregate depends on the values, as the weights of a confidence interval must not.
        let is_usable = ball.aggregate.len() == field.variables && evidence.law != Law::Gaussian;
        let aggregate = if is_usable { &ball.aggregate[..] } else { &[] };
        field.band(&patch, &near, &Premises { evidence, aggregate, radius, level })
    }

    /// The flows of the graph, and those of the star alone with the norm that a flux leaves it.
    fn by_flows(&self, field: &Field, star: &Star, cell: &[[f64; 2]], radius: f64) -> Band {
        let band = self.solve(field, star.patch(field.variables), cell, radius);
        let (Some(flux), Some(region), Some(patch)) = (&self.flux, &star.region, star.patch(field.variables)) else {
            return band;
        };
        let Self { ref evidence, level, .. } = *self;
        let local = Premises { evidence, aggregate: &[], radius: flux.norm_within(region, radius), level };
        Band::certain(band.centre.intersect(field.band(&patch, &[], &local).centre))
    }

    fn band(&self, site: &[f64], radius: f64) -> Band {
        let cell = Vec::from_iter(site.iter().map(|&x| [x, x]));
        match &self.method {
            _ if !self.ball.domain.contains(site) => Band::certain(Enclosure::WHOLE),
            Method::Exact(exact) => Band::certain(
                exact.with_radius(radius).ranges(&cell, self.flux.as_ref()).next().unwrap_or(Enclosure::WHOLE),
            ),
            Method::Flows(graph, field) => self.by_flows(field, &graph.stars(&cell)[0], &cell, radius),
            Method::Field(patches) => self.solve(patches.field(), patches.patch(site), &cell, radius),
        }
    }
}

impl Prover for DomainProver {
    fn block_size(&self) -> usize {
        if let Method::Exact(_) = self.method { 256 } else { 2 }
    }

    fn effort(&self) -> usize {
        match self.evidence.sites.dimension() {
            _ if !matches!(self.method, Method::Exact(_)) => (120_000 / self.evidence.len()).clamp(600, 3000),
            1 => 400_000,
            2 => 20_000_000 / (200 + self.evidence.len()),
            _ => 5000,
        }
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(self.bands_for(self.radius, sites).unwrap_or_default())
    }

    fn bands_for(&self, radius: f64, sites: &Sites) -> Option<Vec<Band>> {
        Some(sites.iter().map(|site| self.band(site, radius).with_own_row(&self.evidence, site)).collect())
    }

    /// On a polygon, what holds of a box is too wide to be of use in a norm.
    fn scope(&self) -> Scope<'_> {
        if self.ball.domain.outline().is_some() { Scope::Sample } else { Scope::Cells }
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        if let Some(outline) = self.ball.domain.outline() {
            let range = |Piece { anchor, reach, area }: Piece| {
                self.band(&anchor, self.radius)
                    .centre
                    .widen(above(self.radius * morrey(2.0 * reach, area, self.class.exponent()), 1))
            };
            return Within::Range(
                outline
                    .pieces([cell[0], cell[1]])
                    .into_iter()
                    .map(range)
                    .reduce(Enclosure::hull)
                    .unwrap_or(Enclosure::WHOLE),
            );
        }
        let range = match &self.method {
            Method::Field(patches) => return Within::Near(above(self.radius * patches.modulus(cell), 1)),
            Method::Exact(exact) => exact.ranges(cell, self.flux.as_ref()).reduce(Enclosure::hull),
            Method::Flows(graph, field) => {
                let range = |star: &Star| self.by_flows(field, star, cell, self.radius).centre;
                graph.stars(cell).iter().map(range).reduce(Enclosure::hull)
            }
        };
        Within::Range(range.unwrap_or(Enclosure::WHOLE))
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let find = |evidence: &Evidence, radius: f64| witnesses(&*self.class, evidence, radius, metric);
        let DomainBall { class, domain, .. } = &self.ball;
        proved_pair(&self.evidence, self.radius, find, |misses| bumps::correction(class, domain, misses))
    }

    fn distance_bound(&self, centre: &Function, metric: &Metric) -> Result<Option<f64>> {
        let (Method::Exact(exact), 1) = (&self.method, self.evidence.sites.dimension()) else { return Ok(None) };
        Ok(metric.measure.is_none().then(|| exact.distance_bound(self.evidence.sites.coordinates(), centre, metric)))
    }
}
