//! Balls of a kernel's native space (its reproducing kernel Hilbert space).
//!
//! `least` finds the function of least norm. For each query, `ridge` or `active_set` proposes weights, and `power` bounds
//! what they miss. `prover` does that on all the rows, `local` on those around the query, and `subset` on those that bear
//! on a mean or a slope. `feasible` studies the whole set of functions that fit, for its diameter and its witnesses.

mod active_set;
mod eigenvalues;
mod feasible;
pub mod least;
pub mod local;
pub mod power;
pub mod prover;
pub mod residuals;
mod ridge;
pub mod subset;
