//! Gaussian processes for `optrec`.

#![allow(missing_docs, reason = "only what `optrec` re-exports is an interface")]

pub mod censored;
pub mod dense;
pub mod local;
pub mod pooled;
pub mod process;
pub mod tune;

/// Measured: up to this many sites, work that grows as their cube is as quick as its approximations.
pub const FEW_SITES: usize = 2000;
/// The most sites in one dense system: at this size it takes 1.6 GB.
pub const MOST_SITES: usize = 20_000;
/// Queries solved for at once: enough for fast matrix products, few enough to stay in the cache.
pub const QUERY_BLOCK: usize = 192;
