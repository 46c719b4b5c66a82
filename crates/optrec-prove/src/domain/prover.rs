//! Proved bounds for a ball of a Sobolev or Besov space. They are infinite outside its domain.

use optrec_core::data::{Array, Domain, Sites};
use optrec_core::function::{Function, Within};
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::Class;
use optrec_core::{Error, Result};

use super::share::{self, Line};
use super::witness::witnesses;
use super::{Geometry, OnDomain, Solution, on_domain};
use crate::bumps;
use crate::evidence::{Evidence, Law};
use crate::field::{Field, Known, Patch};
use crate::graph::{self, Star};
use crate::pooled::site_means;
use crate::prover::{Metric, Prover};
use crate::verify::Band;
use crate::witness::{Witness, proved_pair};

/// Rows whose weights are free in a query's program, if each error is bounded and if they are bounded together. With
/// no more rows than this, the bounds are the best that the field allows.
const NEAR_ROWS: [usize; 2] = [48, 128];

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
    spec: Class,
    class: Box<dyn OnDomain>,
    domain: Domain,
    geometry: Geometry,
    /// The field of a network with noise.
    flows: Option<Field>,
    evidence: Evidence,
    tree: Tree,
    aggregate: Array,
    radius: f64,
    level: f64,
    /// For a network with exact data: the share of the radius to the power p that its edges leave.
    spare: f64,
}

impl DomainBall {
    /// The ball, and lower bounds on the least norm under each of some kinds of bounded noise on the same rows; the
    /// first is the one to prove the most about. `flattest` is the fit of least norm under it in some space, and `scale`
    /// about that norm. None if no proof is known for the class.
    pub fn new<const N: usize>(
        class: &Class,
        domain: &Domain,
        noises: [&Evidence; N],
        flattest: Option<&Solution>,
        scale: f64,
    ) -> Option<(Self, [f64; N])> {
        let (on_domain, evidence) = (on_domain(class, domain)?, noises[0]);
        let ball =
            |aggregate: Vec<f64>| Self { class: class.clone(), domain: domain.clone(), aggregate: aggregate.into() };
        let prove = |field: &Field, hint: Option<Vec<f64>>| {
            let proof =
                |aggregate: Vec<f64>| (noises.map(|evidence| field.least_norm(evidence, &aggregate)), aggregate);
            let hinted = hint.map(|hint| proof(field.normalised(&hint)));
            let is_enough = hinted
                .as_ref()
                .is_some_and(|(least, _)| least[0] >= (1.0 - 1e-5) * scale || evidence.len() > MOST_HINTED);
            let solved = (!is_enough).then(|| proof(field.aggregate(evidence, scale)));
            let (least, aggregate) = hinted.into_iter().chain(solved).max_by(|a, b| a.0[0].total_cmp(&b.0[0]))?;
            Some((ball(aggregate), least))
        };
        match on_domain.geometry(&evidence.sites)? {
            Geometry::Network(graph) if evidence.is_exact() => Some((
                ball(Vec::new()),
                [graph::spent(graph.edges().iter(), &evidence.values, on_domain.exponent()); N],
            )),
            Geometry::Network(graph) => prove(&graph::field(graph.edges(), evidence.len(), on_domain.exponent()), None),
            Geometry::Field(patches) => {
                let weights = flattest.map(|fit| &fit.multipliers).filter(|weights| weights.len() == evidence.len());
                prove(patches.field(), weights.and_then(|weights| patches.variables_for(weights)))
            }
        }
    }

    pub fn prover(&self, rows: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        self.prover_on(site_means(rows), radius, level)
    }

    fn prover_on(&self, evidence: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        let damaged = || Error::Damaged("its class cannot prove bounds on its domain".into());
        let class = on_domain(&self.class, &self.domain)
            .filter(|_| evidence.sites.iter().all(|site| self.domain.contains(site)));
        let (class, radius) = (class.ok_or_else(damaged)?, radius.max(1e-150));
        let (geometry, p) = (class.geometry(&evidence.sites).ok_or_else(damaged)?, class.exponent());
        let (flows, spare) = match &geometry {
            Geometry::Network(graph) if evidence.is_exact() => {
                let spent = (graph::spent(graph.edges().iter(), &evidence.values, p) / radius).next_down().max(0.0);
                (None, (1.0 + 1e-15 - spent.powf(p)).max(0.0))
            }
            Geometry::Network(graph) => (Some(graph::field(graph.edges(), evidence.len(), p)), 0.0),
            Geometry::Field(_) => (None, 0.0),
        };
        let rates = Vec::from_iter(self.domain.sides().iter().map(|[low, high]| (high - low).recip()));
        let rates = if let Class::Besov(_) = self.class { rates } else { vec![1.0; rates.len()] };
        let (tree, domain, aggregate) =
            (Tree::new(&evidence.sites, &rates, 16), self.domain.clone(), self.aggregate.clone());
        Ok(Box::new(DomainProver {
            spec: self.class.clone(),
            class,
            domain,
            geometry,
            flows,
            evidence,
            tree,
            aggregate,
            radius,
            level,
            spare,
        }))
    }
}

impl DomainProver {
    fn is_closed_form(&self) -> bool {
        matches!(self.geometry, Geometry::Network(_)) && self.flows.is_none()
    }

    fn solve(&self, field: &Field, patch: Option<Patch>, cell: &[[f64; 2]]) -> Band {
        let Some(patch) = patch else { return Band::certain(Enclosure::WHOLE) };
        let centre = Vec::from_iter(cell.iter().map(|[low, high]| low.midpoint(*high)));
        let near = self.tree.nearest(&centre, NEAR_ROWS[usize::from(self.evidence.law != Law::Each)]);
        let has_credit = self.aggregate.len() == field.variables && self.evidence.law != Law::Gaussian;
        let aggregate = if has_credit { &self.aggregate[..] } else { &[] };
        field.band(
            &patch,
            &near,
            &Known { evidence: &self.evidence, aggregate, radius: self.radius, level: self.level },
        )
    }

    /// The band of a star that holds for some points of a box.
    fn star_band(&self, graph: &dyn super::Graph, star: &Star, cell: &[[f64; 2]]) -> Band {
        let (values, p) = (&self.evidence.values, self.class.exponent());
        match &self.flows {
            Some(field) => self.solve(field, star.patch(field.variables), cell),
            None => Band::certain(star.range(values, share::limit(graph, star, values, p, self.radius, self.spare), p)),
        }
    }

    fn band(&self, site: &[f64]) -> Band {
        let cell = Vec::from_iter(site.iter().map(|&x| [x, x]));
        match &self.geometry {
            _ if !self.domain.contains(site) => Band::certain(Enclosure::WHOLE),
            Geometry::Network(graph) => self.star_band(&**graph, &graph.stars(&cell)[0], &cell),
            Geometry::Field(patches) => self.solve(patches.field(), patches.patch(site), &cell),
        }
    }
}

impl Prover for DomainProver {
    fn block_size(&self) -> usize {
        if self.is_closed_form() { 256 } else { 2 }
    }

    fn effort(&self) -> usize {
        match self.domain.sides().len() {
            _ if !self.is_closed_form() => (120_000 / self.evidence.len()).clamp(600, 3000),
            1 => 400_000,
            2 => 20_000_000 / (200 + self.evidence.len()),
            _ => 5000,
        }
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(sites.iter().map(|site| self.band(site).with_own_row(&self.evidence, site)).collect())
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        match &self.geometry {
            Geometry::Field(patches) => Within::Near(above(self.radius * patches.modulus(cell), 1)),
            Geometry::Network(graph) => {
                let stars = graph.stars(cell);
                let ranges = stars.iter().map(|star| self.star_band(&**graph, star, cell).centre);
                Within::Range(ranges.reduce(Enclosure::hull).unwrap_or(Enclosure::WHOLE))
            }
        }
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let find = |evidence: &Evidence, radius: f64| witnesses(&*self.class, evidence, radius, metric);
        proved_pair(&self.evidence, self.radius, find, |misses| bumps::correction(&self.spec, &self.domain, misses))
    }

    fn distance_bound(&self, centre: &Function, metric: &Metric) -> Result<Option<f64>> {
        let Self { evidence: Evidence { sites, values, .. }, radius, spare, .. } = self;
        Ok(match &self.geometry {
            Geometry::Network(graph) if self.is_closed_form() && sites.dimension() == 1 => {
                let (sites, p) = (sites.coordinates(), self.class.exponent());
                Some(
                    Line { graph: &**graph, sites, values, p, radius: *radius, spare: *spare }
                        .distance_bound(centre, metric),
                )
            }
            _ => None,
        })
    }
}
