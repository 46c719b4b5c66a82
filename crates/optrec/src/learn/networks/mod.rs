//! Shallow networks: those of the variation class, and those of a given form that are fitted by least squares.

mod fitter;
mod least_squares;

mod variation;

pub use fitter::Fitter;
pub use least_squares::Maiorov;
pub use variation::Variation;
