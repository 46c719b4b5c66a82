//! Classes whose norm is that of a kernel's native space.
//!
//! With no radius, a kernel is read as the covariance of a Gaussian process: `pooled` prepares the rows, `likelihood`
//! and `tune` estimate its lengths and noise, or the `recipe` of a composite one, and `process` fits it and says how
//! far it may be off, also in the `gaps` of its sites.
//!
//! With a radius, `least` finds the fit and the least norm; `ridge` and `tube` propose weights for each
//! query, on all the rows or on the `local` ones and a `credit`; and `audit` bounds what those weights miss. `prover` picks
//! among them, and `extreme` finds witnesses.
//!
//! `large` does both for more sites than one dense system should hold.

pub mod audit;
pub mod censored;
pub mod contest;
mod covariance;
mod credit;
mod extreme;
pub mod gaps;
pub mod large;
pub mod least;
mod likelihood;
pub mod local;
pub mod pooled;
mod prior;
pub mod process;
pub mod projection;
pub mod prover;
pub mod recipe;
mod ridge;
pub mod subset;
pub mod system;
mod tube;
pub mod tune;

/// Measured: up to this many sites, work that grows as their cube is as quick as its approximations.
pub const FEW_SITES: usize = 2000;
/// The most sites in one dense system: at this size it takes 1.6 GB.
pub const MOST_SITES: usize = 20_000;
/// Queries solved for at once: enough for fast matrix products, few enough to stay in the cache.
pub const QUERY_BLOCK: usize = 192;
