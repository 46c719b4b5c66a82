//! Grouped, forward and listed cross-validation: which rows are left out together, when new rows will not be drawn like
//! the old.

use super::Array;
use crate::text::listed;

/// The most splits that can be listed. Each costs a fit.
pub const MOST_SPLITS: usize = 50;

/// What the rows left out should stand for. Each list has a number for each row of the table.
#[derive(Debug, Clone, PartialEq)]
pub enum Holdout {
    /// Rows of groups that have not been seen.
    Groups {
        /// The columns that name the groups, if any do.
        columns: Vec<String>,
        /// A whole number for each row's group. NaN is a gap.
        codes: Array,
    },
    /// Rows of later times.
    Forecast {
        /// The column of times.
        column: String,
        /// Each row's time. NaN is a gap.
        times: Array,
    },
    /// For each split, 1 where a row is fitted, −1 where it is left out, and 0 where it has no part.
    Splits(Vec<Array>),
}

#[doc(hidden)]
impl Holdout {
    pub fn lists(&self) -> &[Array] {
        match self {
            Self::Groups { codes: list, .. } | Self::Forecast { times: list, .. } => std::slice::from_ref(list),
            Self::Splits(lists) => lists,
        }
    }

    /// The same for only the rows in these places.
    pub fn select(&self, places: impl Iterator<Item = usize> + Clone) -> Self {
        let select = |list: &Array| places.clone().map(|place| list[place]).collect();
        match self {
            Self::Groups { columns, codes } => Self::Groups { columns: columns.clone(), codes: select(codes) },
            Self::Forecast { column, times } => Self::Forecast { column: column.clone(), times: select(times) },
            Self::Splits(lists) => Self::Splits(lists.iter().map(select).collect()),
        }
    }

    /// What the rows left out are, to follow "on".
    pub fn in_words(&self) -> String {
        match self {
            Self::Groups { columns, .. } if columns.is_empty() => "new groups".into(),
            Self::Groups { columns, .. } => format!("new groups of {}", listed(columns)),
            Self::Forecast { column, .. } => format!("rows later in {column}, by up to a fifth of the data"),
            Self::Splits(_) => "rows like those that the stated splits leave out".into(),
        }
    }
}
