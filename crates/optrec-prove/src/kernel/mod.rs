//! Classes whose norm is that of a kernel's native space.
//!
//! With no radius, a kernel is read as the covariance of a Gaussian process: `pooled` prepares the rows, `likelihood`
//! and `tune` estimate its lengths and noise, or the `recipe` of a composite one, and `process` fits it and says how
//! far it may be off, also in the `gaps` of its sites.
//!
//! With a radius, `least` finds the fit and the least norm; `ridge` and `tube` propose weights for each
//! query, on all the rows or on the `local` ones and a `aggregate`; and `audit` bounds what those weights miss. `prover` picks
//! among them, and `extreme` finds witnesses.
//!
//! `large` does both for more sites than one dense system should hold.

pub mod active_set;

mod extreme;

pub mod least;
pub mod local;
pub mod power;
pub mod prover;
mod ridge;
pub mod subset;
