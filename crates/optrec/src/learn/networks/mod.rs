//! Shallow networks: those of the variation class, and those of a given form that are fitted by least squares.

mod fitter;
mod least_squares;
mod maiorov;
mod variation;

pub use maiorov::Maiorov;
pub use variation::Variation;
