//! Which relaxation and which subspace each class has, and the prover that rests on them.

mod near;

use near::NearProver;
use optrec_core::data::{Domain, Functional, Kind, Sites};
use optrec_core::function::Within;
use optrec_core::function::envelope::Modulus;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::rounding::{self, Enclosure};
use optrec_core::spatial::grid;
use optrec_core::spec::{Besov, Class, ShapeConstraints, Sobolev, Space};
use optrec_core::{Error, Result};

use crate::bumps;
use crate::compact::{Dictionary, HullRepair, NearPolynomial, TableClass};
use crate::domain::{BesovClass, on_domain};
use crate::evidence::{Evidence, Law};
use crate::prover::{Metric, Prover, Scope};
use crate::relaxation::{Chain, Hinges, Holder, Levels, Region, Relaxation, Splines, Subspace, cut, witnesses};
use crate::verify::Band;
use crate::witness::{Fit, Witness, proved_pair};

/// About so many sites stand for the domain while witnesses are pushed apart. Each adds to the size of their programs.
const PROBES: usize = 150;

/// A class with every key known, as the general method takes it.
#[derive(Debug, Clone, PartialEq)]
pub struct RelaxedBall {
    pub class: Class,
    pub domain: Domain,
    /// The shape, of which only a Lipschitz class makes use.
    pub constraints: ShapeConstraints,
    /// The functions of a class that is given by a table.
    pub dictionary: Option<Dictionary>,
}

impl RelaxedBall {
    /// A class with no table, and no shape.
    pub fn plain(class: Class, domain: Domain) -> Self {
        Self {
            constraints: ShapeConstraints::free(domain.sides().len()),
            domain: class.own_domain(&domain),
            class,
            dictionary: None,
        }
    }

    fn holder(&self, exponent: f64, constant: f64) -> Holder {
        let slopes = if let Class::Slopes(slopes) = &self.class { Some(slopes.clone()) } else { None };
        let modulus = Modulus { slopes, ..Modulus::power(exponent) };
        Holder { modulus, constant, constraints: self.constraints.clone(), domain: self.domain.without_polygon() }
    }

    /// A class with none of its own lies within a Hölder ball.
    pub fn relaxation(&self) -> Option<Box<dyn Relaxation>> {
        let sides = Vec::from_iter(self.domain.sides().iter().map(|[low, high]| high - low));
        let d = self.domain.sides().len() as f64;
        let (exponent, constant) = match self.class {
            _ if self.domain.outline().is_some() => return None,
            Class::Near { degree } => return Some(Box::new(NearPolynomial::new(degree, &self.domain))),
            Class::NearSpan(_) => return Some(Box::new(TableClass::span(self.dictionary.as_ref()?, &self.domain)?)),
            Class::Hull(_) => return Some(Box::new(TableClass::hull(self.dictionary.as_ref()?, &self.domain))),
            Class::Lipschitz { exponent } => (exponent, 1.0),
            Class::Variation
            | Class::Slopes(_)
            | Class::Sobolev(Sobolev { order: Some(1), p: Some(f64::INFINITY), .. }) => (1.0, 1.0),
            Class::Sobolev(Sobolev { order: Some(order @ ..=2), p: Some(p), .. }) if d == 1.0 => {
                return Some(Box::new(Chain { order, p, side: self.domain.sides()[0] }));
            }
            // Morrey's inequality. Two points t apart lie in a box of the domain with sides min(t, L). Each differs from
            // the mean over that box by at most its diameter, times its volume to the power −1/p, over 1 − d/p.
            Class::Sobolev(Sobolev { order: Some(1), p: Some(p), .. }) if p > d => {
                let diameter = rounding::length(sides.iter().copied());
                let stretch = sides.iter().map(|side| (diameter / side).powf(p.recip())).product::<f64>();
                (1.0 - d / p, 2.0 * d.sqrt() / (1.0 - d / p) * stretch)
            }
            Class::Besov(Besov { order: Some(order), p: Some(p), q: Some(q) }) if order > d / p && d <= 3.0 => {
                return Some(Box::new(Levels::new(BesovClass { order, p, q, domain: self.domain.clone() })?));
            }
            _ => return None,
        };
        Some(Box::new(self.holder(exponent, constant * (1.0 + 1e-9))))
    }

    /// `wanted` is a space that the user stated.
    pub fn subspace(&self, wanted: Option<&Space>, sites: &Sites) -> Result<Box<dyn Subspace>> {
        let unknown = || Error::Numerical("the class is not defined on this domain");
        let dictionary = || self.dictionary.as_ref().ok_or_else(unknown);
        let splines = |class: &Class| {
            Splines::new(on_domain(class, &self.domain).ok_or_else(unknown)?, wanted.cloned(), &self.domain)
        };
        Ok(match self.class {
            Class::Near { degree } => Box::new(NearPolynomial::new(degree, &self.domain)),
            Class::NearSpan(_) => Box::new(TableClass::part(dictionary()?, sites.runs().count(), &self.domain)),
            Class::Hull(_) | Class::Set(_) => Box::new(TableClass::hull(dictionary()?, &self.domain)),
            Class::Lipschitz { .. } if matches!(wanted, Some(Space::Spline { .. } | Space::Wavelet { .. })) => {
                Box::new(splines(&Class::Sobolev(Sobolev::LIPSCHITZ))?)
            }
            Class::Lipschitz { exponent } => Box::new(self.holder(exponent, 1.0)),
            Class::Slopes(_) => Box::new(self.holder(1.0, 1.0)),
            Class::Sobolev(Sobolev::LIPSCHITZ) if sites.dimension() > 3 => Box::new(self.holder(1.0, 1.0)),
            Class::Variation => Box::new(Hinges::new(&self.domain)),
            Class::Matern(_) | Class::ThinPlate => Box::new(Kernel::of(&self.class, sites).ok_or_else(unknown)?),
            _ => Box::new(splines(&self.class)?),
        })
    }

    fn witnesses(
        &self,
        evidence: &Evidence,
        radius: f64,
        scope: Scope,
        metric: &Metric,
    ) -> Result<Option<[Witness; 2]>> {
        let probes = scope.probes(metric, PROBES);
        let repair = self.dictionary.as_ref().filter(|_| matches!(self.class, Class::Hull(_)));
        let repair = repair.map(|dictionary| HullRepair::new(dictionary, evidence));
        let space = match &repair {
            Some(repair) => Box::new(TableClass::hull(&repair.dictionary, &self.domain)),
            None => self.subspace(None, &evidence.sites)?,
        };
        let find = |evidence: &Evidence, radius: f64| witnesses(&*space, evidence, radius, &probes, None, metric);
        let mut pair = proved_pair(evidence, radius, find, |misses| match &repair {
            Some(repair) => repair.correction(misses),
            None => bumps::correction(&self.class, &self.domain, misses).filter(|_| self.constraints.curvature == 0.0),
        })?;
        // A mean of a witness is known only by quadrature.
        for witness in pair.iter_mut().flatten().filter(|_| !evidence.sites.are_points()) {
            witness.fit = Fit::Unchecked;
        }
        Ok(pair)
    }

    /// `beside` is what the class's own method proves from the values among the data, with bounded noise.
    pub fn prover(
        &self,
        evidence: Evidence,
        radius: f64,
        level: f64,
        beside: Option<Box<dyn Prover>>,
    ) -> Result<Box<dyn Prover>> {
        if let Class::Near { degree } = self.class {
            return Ok(Box::new(NearProver::new(self.clone(), degree, evidence, radius, level)));
        }
        let region = |evidence: &Evidence| match self.relaxation() {
            Some(class) => Ok(Region::new(class, evidence.clone(), radius)),
            None => Err(Error::Damaged("no proof is known for its class".into())),
        };
        let ([usual, wide], is_gaussian) = (evidence.confidence_sets(level), evidence.law == Law::Gaussian);
        let (region, evidence) = match region(&usual)? {
            found if is_gaussian && found.is_empty() => (region(&wide)?, wide),
            found => (found, usual),
        };
        Ok(Box::new(RelaxedProver { ball: self.clone(), region, evidence, radius, beside }))
    }
}

struct RelaxedProver {
    ball: RelaxedBall,
    region: Region,
    evidence: Evidence,
    radius: f64,
    beside: Option<Box<dyn Prover>>,
}

/// The range of a sum of values and means, from what a prover of values knows of small cells. It lets a function be
/// extreme in every cell at once.
pub fn averaged(prover: &dyn Prover, functional: &Functional) -> Result<Enclosure> {
    let mut sum = Enclosure::exact(0.0);
    for term in functional.terms() {
        let parts = (prover.effort() as f64 / 250.0).clamp(2.0, 4096.0).powf((term.edges().len() as f64).recip());
        for (piece, share) in cut(term, &[], if term.edges().is_empty() { 1 } else { parts as usize }) {
            let cell = piece.extent();
            let range = match term.kind {
                Kind::Slope(_) => Enclosure::WHOLE,
                Kind::Value => prover.bands(&grid::corners(&cell))?[0].centre,
                Kind::Mean => prover.mean_within(&cell)?,
                // The ends of a piece were rounded, but the segment's own extent was not.
                Kind::Line => {
                    let wider = |([low, high], [least, most]): ([f64; 2], [f64; 2])| {
                        let room = 1e-15 * most.max(-least);
                        [(low - room).max(least), (high + room).min(most)]
                    };
                    prover.range_within(&Vec::from_iter(cell.into_iter().zip(term.extent()).map(wider)))?
                }
            };
            sum = sum + range * Enclosure::exact(term.weight * share).widen(1e-14 * (term.weight * share).abs());
        }
    }
    Ok(sum)
}

impl RelaxedProver {
    fn range(&self, functional: &Functional) -> Result<Enclosure> {
        if !self.ball.class.reaches(&self.ball.domain, functional) {
            return Ok(Enclosure::WHOLE);
        }
        let beside = self.beside.as_ref().map(|beside| averaged(&**beside, functional)).transpose()?;
        Ok(self.region.range(functional).intersect(beside.unwrap_or(Enclosure::WHOLE)))
    }
}

impl Prover for RelaxedProver {
    fn block_size(&self) -> usize {
        2
    }

    fn effort(&self) -> usize {
        (20_000 / (10 + self.evidence.len())).clamp(200, 800)
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        sites.functionals().map(|one| Ok(Band::certain(self.range(&one)?).with_own(&self.evidence, &one))).collect()
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        Within::Range(self.region.range_within(cell))
    }

    fn scope(&self) -> Scope<'_> {
        self.ball.dictionary.as_ref().map_or(Scope::Cells, |dictionary| Scope::Mesh(&dictionary.mesh.sites))
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        self.ball.witnesses(&self.evidence, self.radius, self.scope(), metric)
    }
}
