//! One file for each command.

pub mod certify;
pub mod fit;
pub mod predict;
mod results;
pub mod score;
pub mod show;
pub mod witness;
