//! Engines that know no class.

pub mod elementary;
pub mod newton;
pub mod parallel;
pub mod quantile;
pub mod random;
pub mod rounding;
pub mod search;
pub mod simd;
pub mod tree;
