//! Tables: read a block of rows at a time, so that memory does not grow with a query. See `docs/reference/tables.md`.
//!
//! A `source` turns any kind of file into records of text. `layout` finds the header among the first records, `body`
//! drops what is no data from the rest, and a [`Table`] hands those out in blocks.

mod block;
mod body;
mod held;
mod layout;
mod limits;
mod options;
mod queries;
mod reader;
mod record;
mod samples;
pub(crate) mod source;
mod words;
mod writer;

pub use block::Block;
pub use held::Held;
pub use options::{Encoding, Header, Separator, TableOptions};
pub use queries::{Queries, QueryBlock};
pub use reader::Table;
pub use samples::{read_frame, read_functions, read_samples};
pub use writer::{Format, ResultColumn, TableWriter};
