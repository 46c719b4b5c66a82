//! What a model stores of its class, and the prover that each kind of class makes from that and the data.

use optrec_core::data::{Domain, Kind, Sites};
use optrec_core::function::envelope::Modulus;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Class, Own, ShapeConstraints, Sobolev};
use optrec_core::{Error, Result};

use crate::compact::{Dictionary, OwnProver, SetProver, UnionProver};
use crate::domain::DomainBall;
use crate::evidence::{Evidence, Law};
use crate::general::{RelaxedBall, averaged};
use crate::kernel::local::LocalBall;
use crate::kernel::prover::KernelBall;
use crate::kernel::subset;
use crate::lipschitz::LipschitzBall;
use crate::prover::{Measurer, Metric, Prover};
use crate::shape::{ConeProver, Tightened};
use crate::taylor::TaylorBall;
use crate::variation::VariationBall;
use crate::verify::Band;
use crate::witness::Witness;

/// The class that proved bounds range over, with what makes them quick to find.
#[derive(Debug, Clone, PartialEq)]
pub enum Ball {
    Kernel(KernelBall),
    Local(LocalBall),
    Lipschitz(LipschitzBall),
    Domain(DomainBall),
    Variation(VariationBall),
    Taylor(TaylorBall),
    /// Any class, by its conic relaxation.
    Relaxed(RelaxedBall),
    /// A Hölder ball with a shape, by its envelopes.
    Cones {
        modulus: Modulus,
        constraints: ShapeConstraints,
        domain: Domain,
    },
    /// The ball of any other class, which knows nothing of the shape.
    Shaped {
        ball: Box<Ball>,
        class: RelaxedBall,
        constraints: ShapeConstraints,
    },
    Set {
        dictionary: Dictionary,
        domain: Domain,
    },
    /// The members that the data do not refute, and those that they do.
    Union(Vec<Part>, Vec<Refuted>),
    /// Nothing is proved: an earlier release's proof was wrong, and none could take its place.
    Unbounded,
    Own(Own, Domain),
}

impl Ball {
    pub fn prover(&self, evidence: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        Ok(match self {
            Self::Kernel(ball) => ball.prover(evidence, radius, level)?,
            Self::Local(ball) => ball.prover(evidence, radius, level)?,
            Self::Lipschitz(ball) => ball.prover(evidence, radius, level)?,
            Self::Domain(ball) => ball.prover(evidence, radius, level)?,
            Self::Variation(ball) => ball.prover(evidence, radius, level)?,
            Self::Taylor(ball) => ball.prover(evidence, radius, level),
            Self::Relaxed(class) => {
                class.prover(evidence.clone(), radius, level, value_prover(class, &evidence, radius)?)?
            }
            Self::Cones { modulus, constraints, domain } => {
                Box::new(ConeProver::new(evidence, modulus, radius, constraints, domain))
            }
            Self::Shaped { ball, class, constraints } => {
                let inner = ball.prover(evidence.clone(), radius, level)?;
                Box::new(Tightened::new(inner, class.clone(), constraints.clone(), evidence, radius)?)
            }
            Self::Set { dictionary, domain } => {
                Box::new(SetProver::new(dictionary, domain, &evidence, level).ok_or_else(Error::no_function)?)
            }
            Self::Own(class, domain) => {
                Box::new(OwnProver::new(class, domain, &evidence, level).ok_or_else(Error::no_function)?)
            }
            Self::Unbounded => Box::new(Unbounded),
            Self::Union(parts, _) => {
                let members = parts.iter().map(|part| part.ball.prover(evidence.clone(), part.radius, level.sqrt()));
                Box::new(UnionProver { members: members.collect::<Result<_>>()?, level: level.sqrt() })
            }
        })
    }

    /// Whether its prover is that of one smoothness class for values, which takes no other kind of query.
    pub fn is_for_values(&self) -> bool {
        matches!(self, Self::Kernel(_) | Self::Local(_) | Self::Lipschitz(_) | Self::Domain(_) | Self::Variation(_))
    }

    /// Proves bounds for every kind of query that `class`, which is the ball's own, defines.
    pub fn measurer(
        &self,
        class: &Class,
        domain: &Domain,
        evidence: Evidence,
        radius: f64,
        level: f64,
    ) -> Result<Box<Measurer>> {
        Ok(match self {
            Self::Shaped { ball, .. } => ball.measurer(class, domain, evidence, radius, level)?,
            Self::Union(parts, _) => {
                let level = level.sqrt();
                let member =
                    |part: &Part| part.ball.measurer(&part.class, domain, evidence.clone(), part.radius, level);
                let members = parts.iter().map(member).collect::<Result<Vec<_>>>()?;
                Box::new(move |sites| {
                    Ok(UnionProver::hull(members.iter().map(|member| member(sites)).collect::<Result<_>>()?, level))
                })
            }
            _ if self.measures_by_cells(class, domain, evidence.law) => {
                let (prover, class, domain) =
                    (self.prover(evidence.bounded(level.sqrt()), radius, level)?, class.clone(), domain.clone());
                let range = move |one: &_| {
                    if class.reaches(&domain, one) { averaged(&*prover, one) } else { Ok(Enclosure::WHOLE) }
                };
                Box::new(move |sites| sites.functionals().map(|one| range(&one).map(Band::certain)).collect())
            }
            Self::Kernel(ball) if ball.aggregate.is_none() => self.direct_measurer(evidence, radius, level)?,
            _ if !self.is_for_values() => self.direct_measurer(evidence, radius, level)?,
            _ => match Kernel::of(class, &evidence.sites) {
                Some(kernel) => subset::measurer(kernel, evidence, radius, level),
                None => Self::Relaxed(RelaxedBall::plain(class.clone(), domain.clone()))
                    .direct_measurer(evidence, radius, level)?,
            },
        })
    }

    /// Whether means are best bounded from what its prover knows of small cells. No relaxation knows a polygon.
    fn measures_by_cells(&self, class: &Class, domain: &Domain, law: Law) -> bool {
        matches!(self, Self::Lipschitz(_) | Self::Cones { .. }) && law == Law::Each
            || self.is_for_values() && class.is_intrinsic() && domain.outline().is_some()
    }

    /// The bands of its own prover, which must take the queries as they are.
    pub fn direct_measurer(&self, evidence: Evidence, radius: f64, level: f64) -> Result<Box<Measurer>> {
        let prover = self.prover(evidence, radius, level)?;
        Ok(Box::new(move |sites| prover.bands(sites)))
    }

    /// The model's copy of the table that its class was given by.
    pub fn dictionary(&self) -> Option<&Dictionary> {
        match self {
            Self::Relaxed(class) => class.dictionary.as_ref(),
            Self::Set { dictionary, .. } => Some(dictionary),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    pub class: Class,
    pub radius: f64,
    pub ball: Ball,
}

/// A member of a union of which no function fits. It can come back if the data are allowed larger errors.
#[derive(Debug, Clone, PartialEq)]
pub struct Refuted {
    pub class: Class,
    pub radius: Option<f64>,
    pub dictionary: Option<Dictionary>,
}

/// What a Besov class, or a Sobolev class in several inputs, proves from the values among the data. The general method
/// knows such a class only by a Hölder ball around it.
fn value_prover(class: &RelaxedBall, evidence: &Evidence, radius: f64) -> Result<Option<Box<dyn Prover>>> {
    let is_loose = match class.class {
        Class::Sobolev(Sobolev { p, .. }) => p != Some(f64::INFINITY) && class.domain.sides().len() > 1,
        _ => matches!(class.class, Class::Besov(_)),
    };
    let values =
        Vec::from_iter((0..evidence.len()).filter(|&row| is_loose && evidence.sites.kind(row) == Some(Kind::Value)));
    let ball = DomainBall { class: class.class.clone(), domain: class.domain.clone(), aggregate: Vec::new().into() };
    (!values.is_empty()).then(|| ball.prover(evidence.widely_bounded().select(&values), radius, 0.5)).transpose()
}

struct Unbounded;

impl Prover for Unbounded {
    fn block_size(&self) -> usize {
        4096
    }

    fn effort(&self) -> usize {
        1000
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(vec![Band::certain(Enclosure::WHOLE); sites.len()])
    }

    fn witnesses(&self, _: &Metric) -> Result<Option<[Witness; 2]>> {
        Ok(None)
    }
}
