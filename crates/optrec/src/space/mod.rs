//! Where a fit lives.

pub mod cover;
pub mod envelope;
pub mod function;
pub mod grid;
pub mod kernel;
pub mod kernel_sum;
pub mod multilevel;
pub mod network;
pub mod spline;
pub mod tiled;
pub mod trend;
