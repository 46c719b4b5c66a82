//! The learners that compete with Gaussian processes in the default fit of [optrec], and the screening of its inputs. Depend on
//! that crate: this one changes freely.
//!
//! Each learner takes [`Rows`] less some that are left out, so that one copy of the data serves every fold.
//!
//! [optrec]: ../optrec/index.html

#![allow(missing_docs, reason = "only what `optrec` re-exports is an interface")]

// Each module uses only those before it.
mod rows;

mod bins;

mod forest;

mod tree;

mod boosting;

mod additive;

mod optimiser;

mod perceptron;

pub mod effects;

pub mod screening;

pub use additive::Additive;
pub use bins::Binned;
pub use boosting::{Booster, cross_fitted, gains};
pub use forest::Forest;
pub use perceptron::{Perceptron, Squashed};
pub use rows::Rows;
