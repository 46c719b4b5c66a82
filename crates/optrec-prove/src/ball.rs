//! The bounds of classes with shapes, of those that are no balls, and of any class for queries that are not values.

use optrec_core::data::{Domain, Kind, Sites};
use optrec_core::function::Within;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Class, Contour, Own, Sobolev};
use optrec_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::compact::{Library, OwnProver, SetProver, UnionProver};
use crate::domain::DomainBall;
use crate::evidence::{Evidence, Law};
use crate::kernel::large::NearBall;
use crate::kernel::prover::KernelBall;
use crate::kernel::subset::Subset;
use crate::lipschitz::LipschitzBall;
use crate::prover::{Aim, Measurer, Prover};
use crate::relaxation::{OutlineBall, averaged};
use crate::shape::{ConeProver, Tightened};
use crate::variation::VariationBall;
use crate::verify::Band;
use crate::witness::Witness;

/// The class that proved bounds range over, with what makes them quick to find.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ball {
    Kernel(KernelBall),
    Near(NearBall),
    Lipschitz(LipschitzBall),
    Domain(DomainBall),
    Variation(VariationBall),
    General(Box<General>),
}

impl Ball {
    pub fn prover(&self, evidence: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        match self {
            Self::Kernel(ball) => ball.prover(evidence, radius, level),
            Self::Near(ball) => ball.prover(evidence, radius, level),
            Self::Lipschitz(ball) => ball.prover(evidence, radius, level),
            Self::Domain(ball) => ball.prover(evidence, radius, level),
            Self::Variation(ball) => ball.prover(evidence, radius, level),
            Self::General(ball) => ball.prover(evidence, radius, level),
        }
    }

    pub fn is_sound(&self, dimension: usize) -> bool {
        match self {
            Self::Kernel(ball) => ball.ridge >= 0.0 && ball.kernel.is_sound(dimension),
            Self::Near(ball) => ball.is_sound(dimension),
            Self::Lipschitz(ball) => ball.exponent > 0.0 && ball.exponent <= 1.0,
            Self::Domain(ball) => ball.domain.sides().len() == dimension,
            Self::Variation(ball) => ball.is_sound(dimension),
            Self::General(ball) => ball.is_sound(dimension),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum General {
    Outline(OutlineBall),
    /// A Hölder ball with a shape, by its envelopes.
    Cones {
        exponent: f64,
        contour: Contour,
        domain: Domain,
    },
    /// The ball of any other class, which knows nothing of the shape.
    Shaped {
        ball: Ball,
        class: OutlineBall,
        contour: Contour,
    },
    Set {
        library: Library,
        domain: Domain,
    },
    /// The members that the data do not refute, and those that they do.
    Union(Vec<Part>, Vec<Refuted>),
    /// Nothing is proved: an earlier release's proof was wrong, and none could take its place.
    Unbounded,
    #[serde(skip)]
    Own(Own, Domain),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub class: Class,
    pub radius: f64,
    pub ball: Ball,
}

/// A member of a union that no function of fits. It can come back if the data are allowed larger errors.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refuted {
    pub class: Class,
    pub radius: Option<f64>,
    pub library: Option<Library>,
}

impl From<General> for Ball {
    fn from(general: General) -> Self {
        Self::General(general.into())
    }
}

/// What a Besov class, or a Sobolev class in several inputs, proves from the values among the data. The general method
/// knows such a class only by a Hölder ball around it.
fn beside(class: &OutlineBall, evidence: &Evidence, radius: f64) -> Result<Option<Box<dyn Prover>>> {
    let is_loose = match class.class {
        Class::Sobolev(Sobolev { p, .. }) => p != Some(f64::INFINITY) && class.domain.sides().len() > 1,
        _ => matches!(class.class, Class::Besov(_)),
    };
    let values =
        Vec::from_iter((0..evidence.len()).filter(|&row| is_loose && evidence.sites.kind(row) == Some(Kind::Value)));
    let ball = DomainBall { class: class.class.clone(), domain: class.domain.clone(), credit: Vec::new().into() };
    (!values.is_empty()).then(|| ball.prover(evidence.beyond_doubt().select(&values), radius, 0.5)).transpose()
}

impl General {
    pub fn prover(&self, evidence: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        Ok(match self {
            Self::Outline(class) => class.prover(evidence.clone(), radius, level, beside(class, &evidence, radius)?)?,
            Self::Cones { exponent, contour, domain } => {
                Box::new(ConeProver::new(evidence, *exponent, radius, contour, domain))
            }
            Self::Shaped { ball, class, contour } => {
                let inner = ball.prover(evidence.clone(), radius, level)?;
                Box::new(Tightened::new(inner, class.clone(), contour.clone(), evidence, radius)?)
            }
            Self::Set { library, domain } => {
                Box::new(SetProver::new(library, domain, &evidence, level).ok_or_else(Error::no_function)?)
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

    pub fn is_sound(&self, dimension: usize) -> bool {
        let fits = |contour: &Contour| contour.signs.len() == dimension;
        match self {
            Self::Outline(class) => class.is_sound(dimension),
            Self::Cones { exponent, contour, domain } => {
                *exponent > 0.0 && fits(contour) && domain.sides().len() == dimension
            }
            Self::Shaped { ball, class, contour } => {
                ball.is_sound(dimension) && class.is_sound(dimension) && fits(contour)
            }
            Self::Set { library, domain } => library.is_sound(dimension) && domain.sides().len() == dimension,
            Self::Union(parts, refuted) => {
                refuted.iter().flat_map(|member| &member.library).all(|library| library.is_sound(dimension))
                    && !parts.is_empty()
                    && parts.iter().all(|part| part.radius >= 0.0 && part.ball.is_sound(dimension))
            }
            Self::Unbounded | Self::Own(..) => true,
        }
    }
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

    fn within(&self, _: &[[f64; 2]]) -> Within {
        Within::Range(Enclosure::WHOLE)
    }

    fn witnesses(&self, _: &Aim) -> Result<Option<[Witness; 2]>> {
        Ok(None)
    }
}

/// A prover that takes any site as it is.
pub struct Direct(pub Box<dyn Prover>);
/// One of values only, whose bounds are averaged.
struct Averaged(Box<dyn Prover>, Class, Domain);
/// The hull of several, each at a level.
struct Either(Vec<Box<dyn Measurer>>, f64);

impl Measurer for Direct {
    fn measure(&self, sites: &Sites) -> Result<Vec<Band>> {
        self.0.bands(sites)
    }
}

impl Measurer for Averaged {
    fn measure(&self, sites: &Sites) -> Result<Vec<Band>> {
        let range = |one: &_| if self.1.reaches(&self.2, one) { averaged(&*self.0, one) } else { Ok(Enclosure::WHOLE) };
        sites.functionals().map(|one| range(&one).map(Band::certain)).collect()
    }
}

impl Measurer for Either {
    fn measure(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(UnionProver::hull(self.0.iter().map(|member| member.measure(sites)).collect::<Result<_>>()?, self.1))
    }
}

impl Ball {
    /// What proves bounds for queries of any kind that `class`, the ball's own, has.
    pub fn measurer(
        &self,
        class: &Class,
        domain: &Domain,
        evidence: Evidence,
        radius: f64,
        level: f64,
    ) -> Result<Box<dyn Measurer>> {
        let general = if let Self::General(general) = self { Some(&**general) } else { None };
        Ok(match (self, general) {
            (_, Some(General::Shaped { ball, .. })) => ball.measurer(class, domain, evidence, radius, level)?,
            (_, Some(General::Union(parts, _))) => {
                let each = parts
                    .iter()
                    .map(|part| part.ball.measurer(&part.class, domain, evidence.clone(), part.radius, level.sqrt()));
                Box::new(Either(each.collect::<Result<_>>()?, level.sqrt()))
            }
            (Self::Lipschitz(_), _) | (_, Some(General::Cones { .. })) if evidence.law == Law::Each => {
                Box::new(Averaged(self.prover(evidence, radius, level)?, class.clone(), domain.clone()))
            }
            (Self::Kernel(ball), _) if ball.credit.is_none() => Box::new(Direct(self.prover(evidence, radius, level)?)),
            (_, Some(_)) => Box::new(Direct(self.prover(evidence, radius, level)?)),
            _ => match Kernel::of(class, &evidence.sites) {
                Some(kernel) => Box::new(Subset::new(kernel, evidence, radius, level)),
                None => {
                    let outline = General::Outline(OutlineBall::plain(class.clone(), domain.clone()));
                    Box::new(Direct(outline.prover(evidence, radius, level)?))
                }
            },
        })
    }
}

impl Ball {
    /// The model's copy of the table that its class was given by.
    pub fn library(&self) -> Option<&Library> {
        let Self::General(general) = self else { return None };
        match &**general {
            General::Outline(outline) => outline.library.as_ref(),
            General::Set { library, .. } => Some(library),
            _ => None,
        }
    }
}
