//! Where a fit lives.

pub mod kernel;
pub mod kernel_sum;
pub mod trend;
