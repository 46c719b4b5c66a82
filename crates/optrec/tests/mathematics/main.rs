//! The library through its public interface, against closed forms and functions whose norms are known.

mod banach;
mod certificates;
mod design;
mod estimated;
mod kernels;
mod large;
mod networks;
mod refusals;
mod study;
mod support;
