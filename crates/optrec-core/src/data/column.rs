//! A named column of numbers, and the checks of its cells.

use super::Array;
use crate::{Error, Result};

/// Derived: squares of numbers up to this size, and their sums, stay finite.
const LARGEST: f64 = 1e100;

/// Refuses a number that is too large to compute with. `row` is counted from 1; a gap passes.
#[inline]
pub fn check_cell(row: usize, column: &str, value: f64) -> Result<()> {
    if value.abs() > LARGEST {
        return Err(Error::Cell { row, column: column.into(), value, reason: "is past the limit of 1e100" });
    }
    Ok(())
}

/// Whether the numbers have no gap, and none is too large.
pub fn is_clean(values: &[f64]) -> bool {
    values.iter().fold(true, |is_clean, value| is_clean & (value.abs() <= LARGEST))
}

/// As [`check_cell`], for a noise level.
pub fn check_level(row: usize, column: &str, value: f64) -> Result<()> {
    if value < 0.0 {
        return Err(Error::Cell { row, column: column.into(), value, reason: "is negative, so it is no noise level" });
    }
    check_cell(row, column, value)
}

/// Named numbers, one for each row. NaN marks a gap.
#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// Its numbers.
    pub values: Array,
}

impl Column {
    /// A column from its name and numbers.
    pub fn new(name: impl Into<String>, values: impl Into<Array>) -> Self {
        Self { name: name.into(), values: values.into() }
    }

    /// These counts as rates, and the relative noise level of each. A row with no exposure says nothing, and gets a gap.
    #[doc(hidden)]
    pub fn per_unit_of(&self, exposure: &Self) -> Result<[Self; 2]> {
        for (row, (&count, &value)) in self.values.iter().zip(exposure.values.iter()).enumerate() {
            if value < 0.0 || value == 0.0 && count.abs() > 0.0 {
                let reason = "is no exposure or number of trials for this count: it must be positive";
                return Err(Error::Cell { row: row + 1, column: exposure.name.clone(), value, reason });
            }
        }
        let rates = self.values.iter().zip(exposure.values.iter()).map(|(count, exposure)| count / exposure);
        let levels = exposure.values.iter().map(|&own| if own > 0.0 { own.sqrt().recip() } else { f64::NAN });
        Ok([Self::new(&self.name, Vec::from_iter(rates)), Self::new(&exposure.name, Vec::from_iter(levels))])
    }
}
