//! One file for each command.

pub mod fit;
pub mod predict;
pub mod score;
pub mod show;
