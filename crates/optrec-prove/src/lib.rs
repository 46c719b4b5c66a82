//! The proved bounds of `optrec`.

#![allow(missing_docs, reason = "only what `optrec` re-exports is an interface")]

pub mod ball;
pub mod besov;
pub mod bumps;
pub mod compact;
pub mod domain;
pub mod evidence;
pub mod field;
pub mod graph;
pub mod kernel;
pub mod lipschitz;
pub mod penalty;
pub mod pooled;
pub mod prover;
pub mod relaxation;
pub mod shape;
pub mod sobolev;
pub mod variation;
pub mod verify;
pub mod witness;
