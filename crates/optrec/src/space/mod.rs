//! Where a fit lives.

pub mod composite;
pub mod cover;
pub mod envelope;
pub mod far;
pub mod formula;
pub mod function;
pub mod grid;
pub mod kernel;
mod kernel_kinds;
pub mod kernel_sum;
pub mod multilevel;
pub mod network;
pub mod nodes;
pub mod quartic;
pub mod spline;
pub mod tiled;
pub mod trend;
