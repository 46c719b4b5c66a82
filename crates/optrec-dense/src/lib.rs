//! Dense linear algebra on `f64`, and one product on `f32`, behind functions with no type parameters.
//!
//! faer's generic code is compiled in whichever crate calls it, which takes minutes. Calling it only from here means
//! that this happens once. A symmetric matrix is held by its lower triangle; nothing reads or writes the rest.

mod cholesky;
pub mod conic;
mod eigen;
mod matrix;
pub mod memory;
pub mod nonnegative;
pub mod single;
mod sparse;
mod threads;

pub use cholesky::Cholesky;
pub use eigen::Eigen;
pub use matrix::Matrix;
pub use sparse::Sparse;
pub use threads::{is_serial, serially};
