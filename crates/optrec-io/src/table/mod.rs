//! Tables: read a block of rows at a time, so that memory does not grow with a query.

mod block;
mod queries;
mod reader;
mod samples;
mod writer;

pub use block::Block;
pub use queries::{Queries, QueryBlock};
pub use reader::Table;
pub use samples::read_samples;
pub use writer::TableWriter;
