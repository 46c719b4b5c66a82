//! Which measurements and shapes have a meaning for each class.

use super::{Besov, Class, Matern, Smoothness, Sobolev};
use crate::data::{Domain, Functional, Kind};

#[doc(hidden)]
impl Class {
    /// Why its functions of so many inputs cannot be measured in this way, if they cannot.
    pub fn lacks(&self, kind: Kind, dimension: usize) -> Option<&'static str> {
        let d = dimension as f64;
        Some(match (self, kind) {
            (Self::Union(members), _) => return members.iter().find_map(|member| member.class.lacks(kind, dimension)),
            (_, Kind::Value) => return None,
            (Self::NearSpan(_) | Self::Set(_) | Self::Hull(_), _) => {
                "its functions are known only at the rows of its table"
            }
            (Self::Own(_), _) => "its functions are known only by their values",
            (_, Kind::Mean | Kind::Line) | (Self::Auto, _) => return None,
            (Self::Matern(Matern { nu, .. }), _) if nu.is_none_or(Smoothness::has_slopes) => return None,
            (Self::Mix(mix), _) if mix.has_features || !mix.rivals.is_empty() => "it has no bounds on slopes",
            (Self::Mix(mix), _) if mix.components().all(|one| one.nu.has_slopes()) => return None,
            (Self::ThinPlate, _) if dimension == 1 => return None,
            _ if self.bounded_order().is_some() => return None,
            (&Self::Sobolev(Sobolev { order: Some(2), p: Some(p), .. }), _) if dimension == 1 || p > d => return None,
            (&Self::Besov(Besov { order: Some(order), p: Some(p), .. }), _) if order > 1.0 + d / p => return None,
            _ => "its functions need have no slope at a point",
        })
    }

    /// Whether bounds can be proved for the balls of its norm, given all its keys.
    pub fn has_proof(&self, dimension: usize) -> bool {
        match self {
            Self::Sobolev(Sobolev { order: Some(2), p, is_full }) => {
                dimension == 1 || *p == Some(f64::INFINITY) && !is_full
            }
            _ => !matches!(self, Self::Auto | Self::Mix(_) | Self::Union(_)) && !self.is_bounded(),
        }
    }

    /// Why it takes no shape, if it takes none.
    pub fn lacks_shapes(&self) -> Option<&'static str> {
        match self {
            Self::Union(members) => members.iter().find_map(|member| member.class.lacks_shapes()),
            Self::Near { .. } | Self::NearSpan(_) => {
                Some("its functions need not be continuous, so no fit keeps a shape between the sites")
            }
            Self::Set(_) | Self::Hull(_) | Self::Own(_) => {
                Some("its functions are given, so leave out those that lack the shape")
            }
            _ => None,
        }
    }

    /// Whether its functions live wherever a functional reaches.
    pub fn reaches(&self, domain: &Domain, functional: &Functional) -> bool {
        if self.needs_domain() { domain.encloses(functional) } else { domain.polygon_holds(functional) }
    }

    /// What its norm knows of a domain.
    pub fn own_domain(&self, domain: &Domain) -> Domain {
        if self.is_intrinsic() { domain.clone() } else { domain.without_polygon() }
    }
}
