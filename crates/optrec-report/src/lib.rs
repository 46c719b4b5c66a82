//! Pictures of a model, and its report as one page that needs no network and runs no script.
//!
//! `picture` works out what to draw, as plain numbers that Python's `plot` shares. `figures` lays those out as `chart`s,
//! `trials` does the same for the model's record, and `page` puts them among words. All text reaches the page through its
//! templates, which escape it.

mod chart;
mod command;
mod figures;
mod page;
mod picture;
mod studies;
mod ticks;
mod trials;
mod words;

pub use page::{Sources, Test, page, study_page};
pub use picture::{Curve, Map, Picture, Sheet};
pub use studies::Study;
