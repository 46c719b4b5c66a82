//! The data, settings, kernels and functions that [optrec] is built on. Depend on that crate, which re-exports what is
//! meant for use: the rest changes freely.
//!
//! [optrec]: ../optrec/index.html

#![allow(missing_docs, reason = "only what `optrec` re-exports is an interface")]

// Each module uses only those before it.
pub mod text;

pub mod error;

mod monitor;

pub mod syntax;

pub mod numeric;

pub mod plane;

pub mod data;

pub mod spec;

pub mod spatial;

pub mod kernel;

pub mod function;

pub use error::{Error, Result};
pub use monitor::{Monitor, Progress};
pub use optrec_dense::memory;
