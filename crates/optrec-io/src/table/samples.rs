//! A table as samples to learn from.

use optrec::{Column, Samples, Sites};

use super::Table;
use crate::{Error, Result};

/// Which columns play which part.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The column to predict; by default the last one that has no other part.
    pub target: Option<String>,
    /// The columns to predict it from; by default all that have no other part.
    pub inputs: Option<Vec<String>>,
    /// The column of noise levels, if there is one.
    pub levels: Option<String>,
}

/// Reads the rest of a table.
///
/// # Errors
/// If a column is missing or has two parts, if a cell is no number, or as [`Samples::named`].
pub fn read_samples(mut table: Table, selection: &Selection) -> Result<Samples> {
    let find = |name: &Option<String>| name.as_ref().map(|name| table.find(name)).transpose();
    let (target, levels) = (find(&selection.target)?, find(&selection.levels)?);
    let inputs: Option<Vec<_>> =
        selection.inputs.as_ref().map(|names| names.iter().map(|name| table.find(name)).collect()).transpose()?;
    let taken = Vec::from_iter(inputs.iter().flatten().chain(&target).chain(&levels).copied());
    if let Some((_, &twice)) = taken.iter().enumerate().find(|&(k, place)| taken[..k].contains(place)) {
        let name = &table.columns()[twice];
        return Err(Error::Table(format!(
            "the column {name:?} is named twice among the target, the inputs and the noise"
        )));
    }
    let mut free = Vec::from_iter((0..table.columns().len()).filter(|place| !taken.contains(place)));
    let target = target.or_else(|| free.pop());
    let inputs = inputs.unwrap_or(free);
    let Some(target) = target.filter(|_| !inputs.is_empty()) else {
        return Err(Error::Table(format!(
            "a fit needs an input and a target, but the columns are only {:?}",
            table.columns()
        )));
    };
    // A query finds its inputs by name, so each name must be that of one column.
    inputs.iter().chain([&target]).try_for_each(|&place| table.find(&table.columns()[place]).map(drop))?;

    let (mut coordinates, mut values, mut noise) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(block) = table.next_block()? {
        coordinates.extend(block.numbers(&inputs)?);
        values.extend(block.numbers(&[target])?);
        noise.extend(block.numbers(levels.as_slice())?);
    }
    let name = |place: usize| table.columns()[place].clone();
    let (names, sites) = (inputs.iter().map(|&place| name(place)).collect(), Sites::new(inputs.len(), coordinates)?);
    Ok(Samples::named(
        names,
        sites,
        Column::new(name(target), values),
        levels.map(|place| Column::new(name(place), noise)),
    )?)
}
