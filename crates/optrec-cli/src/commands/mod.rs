//! One file for each command.

pub mod certify;
pub mod export;
pub mod fit;
pub mod grid;
pub mod manual;
pub mod predict;
pub mod report;
pub mod score;
pub mod show;
pub mod study;
pub mod suggest;
pub mod witness;
