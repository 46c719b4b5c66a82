//! How many measurements are enough: in the worst case of a class, and on a user's own table. And what a model
//! says as a whole: its variogram, the inputs that matter, and the law of its value.

mod bumps;
mod cosines;
mod curve;
mod law;
mod learning;
mod line;
mod measurements;
mod propagation;
mod sensitivity;
mod spectrum;
mod variogram;
mod widths;

use std::fmt;

pub use learning::{Learning, LearningStudy};
use measurements::LowerBounds;
pub use measurements::Measurements;
use optrec_core::error::refuse;
use optrec_core::{Error, Result};
pub use propagation::Propagation;
pub use sensitivity::Sensitivity;
pub use variogram::{Direction, Variogram};
pub use widths::{Widths, WidthsStudy};

/// The most repeats of each size. Derived: the standard error of their mean is then 1% of their deviation.
const MOST_REPEATS: usize = 10_000;

/// The different sizes in rising order, if they and the repeats are within their limits.
fn checked(sizes: &[usize], repeats: Option<usize>) -> Result<Vec<usize>> {
    let mut sizes = sizes.to_vec();
    sizes.sort_unstable();
    sizes.dedup();
    match repeats {
        _ if sizes.first() == Some(&0) => refuse!("a size is a number of samples, so at least 1"),
        Some(..2) => refuse!("a mean and its error need at least 2 repeats"),
        Some(count) if count > MOST_REPEATS => {
            Err(Error::TooLarge { what: "repeats", count, limit: MOST_REPEATS, remedy: "ask for fewer" })
        }
        _ => Ok(sizes),
    }
}

/// Writes rows of cells in columns.
fn table(f: &mut fmt::Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in rows {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:<0$}", width(column)));
        writeln!(f, "{}", Vec::from_iter(cells).join("   ").trim_end())?;
    }
    Ok(())
}
