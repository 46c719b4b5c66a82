//! Classes that are no ball of a smoothness norm: those given by a table of functions, by code, or as a union.

use std::fmt;
use std::sync::Arc;

use super::{Class, Radius, Settings};
use crate::Result;
use crate::data::{Frame, Sites};
use crate::error::refuse;

/// A table of functions: the input columns, then a column for each function, with a row for each point of their mesh.
#[derive(Debug, Clone)]
pub struct Snapshots {
    /// The name that a spec gives it, which for the command is the path of a file.
    pub name: String,
    /// The table. A spec that was read from text has none until [`Class::load`].
    pub table: Option<Arc<Frame>>,
}

impl Snapshots {
    /// A table that is in memory.
    pub fn new(name: impl Into<String>, table: Frame) -> Self {
        Self { name: name.into(), table: Some(table.into()) }
    }
}

/// A model keeps its own copy of the functions, so specs are told apart by name.
impl PartialEq for Snapshots {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// One class of a union, with its own radius if it takes one.
#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    /// The class, which is no union itself.
    pub class: Class,
    /// Its radius; by default that of the settings.
    pub radius: Option<f64>,
}

/// A function of an [`OwnClass`].
pub type OwnFunction = Arc<dyn Fn(&[f64]) -> f64 + Send + Sync>;

/// A bounded, convex set of functions that a user describes in code. The example `own_class` shows one.
///
/// A model of such a class cannot be saved. If the set is not convex the bounds still hold, but the fit and the witnesses
/// are mixes of its functions.
pub trait OwnClass: Send + Sync {
    /// A number that Σ weightᵢ·f(siteᵢ) exceeds for no f of the class, and a function that comes as near to it as any.
    ///
    /// The bounds are as sure as that number is, so round it up. The function only guides the search.
    fn extreme(&self, sites: &Sites, weights: &[f64]) -> (f64, OwnFunction);
}

/// An [`OwnClass`], shared.
#[derive(Clone)]
pub struct Own(pub Arc<dyn OwnClass>);

impl fmt::Debug for Own {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Own")
    }
}

impl PartialEq for Own {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Class {
    /// A class that is described in code.
    pub fn own(class: impl OwnClass + 'static) -> Self {
        Self::Own(Own(Arc::new(class)))
    }

    /// The functions that lie in any of these classes. A lone class with no radius of its own stays as it is.
    ///
    /// # Errors
    /// If there is none.
    pub fn union(classes: impl IntoIterator<Item = Self>) -> Result<Self> {
        let members = classes.into_iter().flat_map(|class| match class {
            Self::Union(members) => members,
            class => vec![Member { class, radius: None }],
        });
        match &Vec::from_iter(members)[..] {
            [] => refuse!("a union needs at least one class"),
            [Member { class, radius: None }] => Ok(class.clone()),
            members => Ok(Self::Union(members.to_vec())),
        }
    }

    /// Loads each table that it names and does not have yet, by calling `read` with the name.
    ///
    /// # Errors
    /// The first failure of `read`.
    pub fn load<E>(&mut self, read: &mut impl FnMut(&str) -> Result<Frame, E>) -> Result<(), E> {
        match self {
            Self::NearSpan(own) | Self::Set(own) | Self::Hull(own) if own.table.is_none() => {
                own.table = Some(read(&own.name)?.into());
                Ok(())
            }
            Self::Union(members) => members.iter_mut().try_for_each(|member| member.class.load(read)),
            _ => Ok(()),
        }
    }

    fn has_part(&self, test: fn(&Self) -> bool) -> bool {
        if let Self::Union(members) = self {
            members.iter().any(|member| member.class.has_part(test))
        } else {
            test(self)
        }
    }
}

#[doc(hidden)]
impl Class {
    /// Its table of functions, if it has one. A union has none of its own.
    pub fn snapshots(&self) -> Option<&Snapshots> {
        if let Self::NearSpan(own) | Self::Set(own) | Self::Hull(own) = self { Some(own) } else { None }
    }

    /// Whether any part of it is given by a table.
    pub fn has_table(&self) -> bool {
        self.has_part(|class| class.snapshots().is_some())
    }

    /// Whether it is a bounded set as it stands, with no radius in the settings.
    pub fn is_bounded(&self) -> bool {
        matches!(self, Self::Set(_) | Self::Hull(_) | Self::Union(_) | Self::Own(_))
    }

    /// Whether any part of it is code.
    pub fn is_code(&self) -> bool {
        self.has_part(|class| matches!(class, Self::Own(_)))
    }
}

impl Member {
    /// The settings of a union, for this member alone.
    #[doc(hidden)]
    pub fn settings(&self, union: &Settings) -> Settings {
        let shared = union.radius.filter(|_| !self.class.is_bounded());
        Settings { class: self.class.clone(), radius: self.radius.map(Radius::Number).or(shared), ..union.clone() }
    }
}
