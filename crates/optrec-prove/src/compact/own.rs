//! A class that is known only by its extreme functions.
//!
//! For any weights a, q(f) ≤ a·w + n(a) + the greatest (q − a·λ)(f) over the class, which the user's code gives. Kelley's
//! cutting-plane method seeks a: it takes the best for the functions met so far, and the extreme function at that a joins
//! them.

use optrec_core::Result;
use optrec_core::data::{Domain, Sites};
use optrec_core::function::formula::{Code, Formula};
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Own, OwnFunction, Space};
use optrec_dense::conic::{Affine, Program};

use super::table::{shares, simplex};
use crate::evidence::{Evidence, Law};
use crate::prover::{Metric, Prover, Scope};
use crate::relaxation::{self, ConicSet, Parametrisation, Scale, Scaled, Subspace};
use crate::verify::{self, Band, Miss};
use crate::witness::Witness;

/// Each round calls the user's code once. Stopping early costs width, never validity.
const MOST_ROUNDS: usize = 300;
/// A search ends once its bound is within this share of the size of the data from the best that there can be.
const TOLERANCE: f64 = 1e-6;
/// No weight is larger than this, times the size of the query, which keeps the first programs bounded.
const HEAVIEST: f64 = 1e3;

#[derive(Clone)]
pub struct OwnProver {
    class: Own,
    evidence: Evidence,
    domain: Domain,
    /// Functions of which some mix fits the data.
    met: Vec<OwnFunction>,
}

impl OwnProver {
    /// None if it is proved that no function fits any of the [`Evidence::confidence_sets`].
    pub fn new(class: &Own, domain: &Domain, evidence: &Evidence, level: f64) -> Option<Self> {
        let first = class.0.extreme(&evidence.sites, &vec![1.0; evidence.len()]).1;
        let nothing = evidence.sites.select([]);
        evidence.confidence_sets(level).into_iter().find_map(|evidence| {
            let mut prover = Self { class: class.clone(), evidence, domain: domain.clone(), met: vec![first.clone()] };
            (prover.search(&nothing, &[]) >= 0.0).then_some(prover)
        })
    }

    /// The same, with the functions too that come nearest to the values themselves.
    pub fn nearest(&self) -> Self {
        let mut exact =
            Self { evidence: self.evidence.with_noise(vec![0.0; self.evidence.len()], Law::Each), ..self.clone() };
        exact.search(&self.evidence.sites.select([]), &[]);
        Self { met: exact.met, ..self.clone() }
    }

    /// An upper bound on a weighted sum of the values at some points.
    fn search(&mut self, points: &Sites, pull: &[f64]) -> f64 {
        let (evidence, count) = (&self.evidence, self.evidence.len());
        let sites = evidence.sites.joined(points);
        let unit = evidence.centre_and_unit(true).1;
        let size = pull.iter().map(|x| x.abs()).sum::<f64>();
        let mut program = Program::new(count);
        let (weights, most) = (Vec::from_iter((0..count).map(|row| Affine::term(row, 1.0))), program.variable());
        let heaviest = Affine::constant(if size > 0.0 { HEAVIEST * size } else { 1.0 });
        weights.iter().for_each(|weight| program.length_at_most(&[weight], &heaviest));
        let noises = Vec::from_iter((0..count).map(|row| Affine::term(row, evidence.levels[row] / unit)));
        let p = if evidence.law == Law::Each { 1.0 } else { 2.0 };
        let objective = most.plus(evidence.law.length(), &program.norm_of(noises.chunks(1), p));
        let (mut best, mut known) = (f64::INFINITY, 0);
        for _ in 0..MOST_ROUNDS {
            for function in &self.met[known..] {
                let errors =
                    (0..count).map(|row| (row, (function(sites.get(row)) - evidence.values[row]) / unit)).collect();
                let pulled: f64 = points.iter().zip(pull).map(|(point, pull)| pull * function(point)).sum();
                program.not_negative(&most.plus(1.0, &Affine { terms: errors, constant: -pulled / unit }));
            }
            known = self.met.len();
            let Some(optimum) = program.minimise(&objective) else { break };
            let a = &optimum.point[..count];
            let (support, function) =
                self.class.0.extreme(&sites, &Vec::from_iter(a.iter().map(|a| -a).chain(pull.iter().copied())));
            best = best.min((Enclosure::exact(support) + verify::combination(evidence, a, Miss::NONE)).high);
            self.met.push(function);
            // With no query, the weights 0 give the bound 0.
            let reached = if size > 0.0 { best } else { best.min(0.0) };
            if reached - unit * optimum.floor <= TOLERANCE * unit * size.max(1e-2) {
                break;
            }
        }
        best
    }
}

impl Scaled for OwnProver {
    fn has_constants(&self) -> bool {
        true
    }
}

impl Subspace for OwnProver {
    fn parametrise(&self, sites: &Sites, Scale { centre, unit }: Scale) -> Result<Parametrisation<'_>> {
        let form = |site: &[f64]| Affine {
            terms: self.met.iter().map(|function| (function(site) - centre) / unit).enumerate().collect(),
            constant: 0.0,
        };
        let function = |point: &[f64]| {
            let mix = shares(&point[..self.met.len()]).into_iter().zip(self.met.iter().cloned());
            (Formula::Code(Code(mix.filter(|(share, _)| *share > 0.0).collect())).on(&self.domain), 0.0)
        };
        let forms = sites.iter().map(form).collect();
        let set = ConicSet { program: simplex(self.met.len()), norm: Affine::default(), forms };
        Ok(Parametrisation { set, spec: Space::Class, function: Box::new(function), forms: None, cuts: None })
    }
}

impl Prover for OwnProver {
    fn block_size(&self) -> usize {
        1
    }

    fn effort(&self) -> usize {
        100
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        let bands = sites.functionals().map(|functional| {
            let terms = functional.terms();
            let points = Sites::from_flat(sites.dimension(), terms.iter().flat_map(|term| term.from.clone()).collect());
            let pull = |side: f64| Vec::from_iter(terms.iter().map(|term| side * term.weight));
            let end = |side: f64| side * self.clone().search(&points, &pull(side));
            Band::certain(Enclosure { low: end(-1.0), high: end(1.0) }).with_own(&self.evidence, &functional)
        });
        Ok(bands.collect())
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Sample
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let (probes, mut richer) = (self.scope().probes(metric, 100), self.clone());
        for side in [-1.0, 1.0] {
            richer.search(&probes.select([probes.len() - 1]), &[side]);
            richer.search(&probes, &vec![side; probes.len()]);
        }
        Ok(relaxation::witnesses(&richer, &self.evidence, 0.0, &probes, None, metric)?
            .map(|pair| pair.map(Witness::unchecked)))
    }
}
