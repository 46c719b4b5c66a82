//! From a user's columns to the coordinates that the mathematics sees. See `docs/reference/tables.md`.

mod cells;
mod choose;
#[doc(hidden)]
pub mod cycle;
pub(super) mod dates;
mod durations;
mod frame;
mod holdout;
mod kinds;
mod labels;
mod layout;
mod marks;
mod names;
mod notation;
pub(super) mod place;
mod schema;
mod selection;

pub use choose::is_identifier;
pub use dates::DateOrder;
pub use durations::{duration_text, parse_duration};
pub use frame::{Cells, Frame};
pub use kinds::far_end;
pub use labels::{MOST_ONE_HOT, label_axes, label_code, label_coordinate};
pub use layout::{Layout, Naming};
pub use marks::least_penalty;
pub use names::{Names, find_column};
pub use notation::{Decimal, Notation};
pub use schema::{Input, Schema, Unused};
pub use selection::{Parts, Selection};
