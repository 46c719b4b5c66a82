//! The proved bounds of [optrec]: the range of a query over every function of a class that fits the data. Depend on that
//! crate: this one changes freely.
//!
//! Every bound is one inequality, which [`verify`] checks with outward rounding from the [`evidence`] and some weights on
//! it. Solvers only propose the weights. Each class is a [`prover`], which also seeks a [`witness`] that its bounds are
//! tight.
//!
//! From the lowest up, the modules are:
//! - that core, and what several classes share: [`penalty`], [`bumps`], [`pooled`], [`field`] and [`graph`];
//! - classes with a method of their own: [`lipschitz`], [`variation`], and Sobolev and Besov balls on a [`domain`];
//! - the conic [`relaxation`] that serves any measurements, and the [`kernel`] and [`compact`] classes, which draw on it;
//! - [`general`], which gives each class its relaxation; [`taylor`], for bounded derivatives of a higher order; and [`shape`],
//!   which narrows any bounds by a known shape;
//! - [`ball`], which is what a model stores, and makes its prover.
//!
//! [optrec]: ../optrec/index.html

#![allow(missing_docs, reason = "only what `optrec` re-exports is an interface")]

// Each module uses only those before it.
pub mod evidence;

pub mod verify;

pub mod witness;

pub mod prover;

pub mod penalty;

pub mod bumps;

pub mod pooled;

pub mod field;

pub mod graph;

pub mod lipschitz;

pub mod variation;

pub mod domain;

pub mod relaxation;

pub mod kernel;

pub mod compact;

pub mod general;

pub mod taylor;

pub mod shape;

pub mod ball;
