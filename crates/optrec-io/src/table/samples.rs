//! A table as samples to learn from.

use std::path::Path;

use optrec::text::quoted;
use optrec::{Cells, Frame, Notation, Parts, Samples, Selection};
use rayon::prelude::*;

use super::reader::overlap;
use super::{Block, Table, TableOptions, limits};
use crate::Result;
use crate::error::reject;

/// The cells of a column so far. Numbers are parsed as they come, so that their text need not be kept.
enum Gathered {
    /// With the rows that are limits, and their sides.
    Numbers(Vec<f64>, Vec<(usize, f64)>),
    Text(Vec<String>),
}

/// Whether a column of numbers may turn out to hold codes, or notes beside the table.
fn may_be_text<'a>(name: &str, column: usize, mut cells: impl Iterator<Item = &'a str>) -> bool {
    column > 0 && name.starts_with("Unnamed: ") || cells.any(Notation::is_code)
}

impl Gathered {
    fn add(&mut self, block: &Block, column: usize, parts: &Parts) -> Result<()> {
        let is_name = parts.group.contains(&column) && !parts.inputs.contains(&column);
        let is_text = is_name || parts.categories.contains(&column) || parts.kinds.first() == Some(&column);
        let is_plain =
            || parts.targets.contains(&column) || !may_be_text(&block.columns[column], column, block.typed(column));
        if block.before == 0 && !is_text && block.has_numbers(column) && is_plain() {
            *self = Self::Numbers(Vec::new(), Vec::new());
        }
        match self {
            Self::Numbers(numbers, limits) if parts.targets.contains(&column) => {
                let more = block.numbers_and_limits(column)?;
                numbers.extend(more.0);
                limits.extend(more.1);
            }
            Self::Numbers(numbers, _) => numbers.extend(block.numbers(column)?),
            Self::Text(cells) => cells.extend(block.column(column).map(String::from)),
        }
        Ok(())
    }
}

/// Reads the rest of a table, and gives the samples of each target.
///
/// # Errors
/// As [`read_frame`] and [`Frame::samples`].
pub fn read_samples(table: &mut Table, selection: &Selection) -> Result<Vec<Samples>> {
    Ok(read_frame(table, selection)?.samples(selection)?)
}

/// Reads the table of functions that a class names, as [`Class::load`](optrec::Class::load) asks for it.
///
/// # Errors
/// As [`Table::open`] and [`read_frame`].
pub fn read_functions(path: &Path, options: &TableOptions) -> Result<Frame> {
    let notation = Notation { kind: None, ..options.notation.clone() };
    read_frame(&mut Table::open(path, &TableOptions { notation, ..TableOptions::default() })?, &Selection::default())
}

/// Reads the rest of a table into memory. Columns that play no part in the selection are not looked at.
///
/// # Errors
/// As [`Selection::parts`], or if a row cannot be read, or a cell among numbers is none.
pub fn read_frame(table: &mut Table, selection: &Selection) -> Result<Frame> {
    table.refuse_zones()?;
    if !table.has_header {
        let remark = format!("no header was found, so the columns are called {}", quoted(table.columns()));
        table.body.remarks.push(remark);
    }
    let parts = selection.parts(table.columns(), table.notation.kind.as_deref())?;
    let mut used =
        Vec::from_iter(parts.inputs.iter().chain(&parts.targets).chain(&parts.levels).chain(&parts.kinds).copied());
    used.extend(parts.group.iter().chain(&parts.forecast));
    used.sort_unstable();
    used.dedup();
    table.body.is_first_free = !used.contains(&0) || parts.categories.contains(&0);
    let mut columns = Vec::from_iter(used.into_iter().map(|column| (column, Gathered::Text(Vec::new()))));
    overlap(
        || table.next_block(),
        |block| {
            if (block.before + block.rows()) * columns.len() > limits::KEPT_CELLS {
                reject!("a fit reads no more than the limit of 200 million cells: fit fewer rows or columns");
            }
            let added = columns.par_iter_mut().map(|(column, cells)| cells.add(block, *column, &parts));
            added.collect::<Vec<_>>().into_iter().collect()
        },
    )?;
    let (columns, limits): (Vec<_>, Vec<_>) = (columns.into_iter().map(|(column, cells)| match cells {
        Gathered::Numbers(numbers, limits) => ((table.columns[column].clone(), Cells::Numbers(numbers.into())), limits),
        Gathered::Text(cells) => ((table.columns[column].clone(), Cells::Text(cells)), Vec::new()),
    }))
    .unzip();
    let frame = Frame::new(columns, table.notation.clone())?;
    Ok(limits.iter().enumerate().fold(frame, |frame, (column, limits)| frame.with_limits(column, limits)))
}
