//! Gaussian processes for [optrec]: kriging, its cross-validation, and the estimation of its kernel. Depend on that crate:
//! this one changes freely.
//!
//! A [`Process`] and some [`Pooled`] rows give a [`Posterior`], which a [`dense`] or a [`local`] solver computes. [`tune`]
//! estimates the process. A [`likelihood`] turns rows that are not Gaussian into pseudo-observations that are.
//! [`paths`] draws the error of kriging as a function.
//!
//! [optrec]: ../optrec/index.html

#![allow(missing_docs, reason = "only what `optrec` re-exports is an interface")]

// Each module uses only those before it.
mod pooled;

mod process;

mod normal;

mod posterior;

pub mod dense;

pub mod local;

pub mod tune;

pub mod likelihood;

pub mod paths;

pub use normal::{Marginal, Normal};
pub use pooled::Pooled;
pub use posterior::{Kriged, LeftOut, Posterior, Residual, Weights};
pub use process::Process;

/// Measured: up to this many sites, work that grows as their cube is as quick as its approximations.
pub const FEW_SITES: usize = 2000;
/// Derived: a dense system of this many sites takes 1.6 GB.
pub const MOST_SITES: usize = 20_000;
/// Queries that are solved for at once: enough for fast matrix products, few enough to stay in the cache.
pub const QUERY_BLOCK: usize = 192;
