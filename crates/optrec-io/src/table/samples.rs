//! A table as samples to learn from.

use optrec::{Cells, Frame, Notation, Samples, Selection};

use super::Table;
use crate::Result;

/// Reads the rest of a table, and gives the samples of each target.
///
/// # Errors
/// If a row cannot be read, or as [`Frame::samples`].
pub fn read_samples(mut table: Table, selection: &Selection) -> Result<Vec<Samples>> {
    let mut columns = vec![Vec::new(); table.columns().len()];
    while let Some(block) = table.next_block()? {
        columns.iter_mut().enumerate().for_each(|(place, cells)| cells.extend(block.texts(place)));
    }
    let columns = table.columns().iter().cloned().zip(columns.into_iter().map(Cells::Text));
    Ok(Frame::new(columns, Notation::default())?.samples(selection)?)
}
