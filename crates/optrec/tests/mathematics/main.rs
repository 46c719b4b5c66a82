//! The library through its public interface, against closed forms and functions whose norms are known.

mod banach;
mod certificates;
mod compact;
mod coverage;
mod default;
mod design;
mod estimated;
mod kernels;
mod kinds;
mod large;
mod least_squares;
mod limits;
mod members;
mod networks;
mod outliers;
mod refusals;
mod repeats;
mod saved;
mod shapes;
mod spans;
mod study;
mod support;
mod supported;
mod tables;
mod variation;
