//! Cross-validation, and the conformal calibration of bounds on it.
//!
//! A learner leaves out the rows that some [`Folds`] name, and gives its [`Errors`] on them with the [`Deviation`] that it
//! expects of each. [`calibrate`] learns how that scale must be corrected, and the factor that makes bounds of it.

mod blocked;
mod calibrated;
mod combined;
mod conformal;
mod deviation;
pub mod distance;
mod excess;
mod extrapolation;
mod folds;
mod heteroscedastic;
mod inflation;
mod kriging;
mod refit;
mod structure;

pub use calibrated::{Aims, Bounded, Calibrated, Calibration, Counts, Intervals, Scale, calibrate};
pub use combined::{Combined, Parts};
pub use conformal::{Conformal, STEADY, Scatter, Scored, Validation, rank, rows_needed, thinned};
pub use deviation::{Deviation, Deviations, Errors};
pub use excess::Excess;
pub use extrapolation::{Extrapolation, Seen, Term};
pub use folds::{Fold, Folds};
pub use heteroscedastic::Heteroscedastic;
pub use inflation::{Inflation, Knot};
pub use kriging::KrigingDeviation;
pub use refit::{Refits, Residuals};
