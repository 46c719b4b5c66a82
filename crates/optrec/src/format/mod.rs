//! The model file.

pub mod migrate;

pub use migrate::Version1;
