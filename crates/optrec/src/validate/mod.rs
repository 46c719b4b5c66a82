//! Cross-validation, and the conformal calibration of bounds on it.
pub mod calibration;
pub mod distance;
pub mod folds;
pub mod gaps;
pub mod heteroscedastic;
pub mod near;
pub mod regress;
