//! Numerical methods that know no class of functions: solvers, interval arithmetic, quantiles, and parallel and
//! vectorised loops.

pub mod band;
pub mod bounded;
pub mod components;
pub mod elementary;
pub mod expansion;
pub mod gram;
pub mod lanczos;
pub mod minimax;
pub mod newton;
pub mod norms;
pub mod parallel;
pub mod periodogram;
pub mod quadrature;
pub mod quantile;
pub mod random;
pub mod rank;
pub mod repair;
pub mod rounding;
pub mod search;
pub mod simd;
pub mod stack;
pub mod statistics;
