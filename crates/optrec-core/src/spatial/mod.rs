//! Searches among sites, and sets of sites and boxes that cover a domain.

pub mod cover;
pub mod grid;
pub mod neighbours;
pub mod pairs;
pub mod tree;
pub mod unwrapping;
