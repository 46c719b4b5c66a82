//! Which rows are left out together, when new rows will not be drawn like the old ones.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::Array;
use crate::text::listed;

/// The most folds that groups are dealt into.
const FOLDS: usize = 10;
/// Forecasts start at so many times in the later half of the rows, and each reaches over this share of all the rows.
const ORIGINS: usize = 8;
const HORIZON: f64 = 0.2;
/// The most splits that can be listed. Each costs a fit.
pub const MOST_SPLITS: usize = 50;

/// What the rows left out should stand for. Each list has a number for each row of the table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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

/// The places of the rows that are fitted, and of those that are predicted from them.
pub type Split = [Vec<usize>; 2];

impl Holdout {
    #[doc(hidden)]
    pub fn lists(&self) -> &[Array] {
        match self {
            Self::Groups { codes: list, .. } | Self::Forecast { times: list, .. } => std::slice::from_ref(list),
            Self::Splits(lists) => lists,
        }
    }

    /// That of the rows in these places.
    #[doc(hidden)]
    pub fn select(&self, places: impl Iterator<Item = usize> + Clone) -> Self {
        let select = |list: &Array| places.clone().map(|place| list[place]).collect();
        match self {
            Self::Groups { columns, codes } => Self::Groups { columns: columns.clone(), codes: select(codes) },
            Self::Forecast { column, times } => Self::Forecast { column: column.clone(), times: select(times) },
            Self::Splits(lists) => Self::Splits(lists.iter().map(select).collect()),
        }
    }

    /// What the rows left out are, to follow "on".
    #[doc(hidden)]
    pub fn in_words(&self) -> String {
        match self {
            Self::Groups { columns, .. } if columns.is_empty() => "new groups".into(),
            Self::Groups { columns, .. } => format!("new groups of {}", listed(columns)),
            Self::Forecast { column, .. } => format!("rows later in {column}, by up to a fifth of the data"),
            Self::Splits(_) => "rows like those that the stated splits leave out".into(),
        }
    }

    /// The splits that have rows on both sides.
    #[doc(hidden)]
    pub fn splits(&self, rng: &mut impl rand::Rng) -> Vec<Split> {
        let list = self.lists().first().map_or(&[][..], |list| list);
        let rows = |test: &dyn Fn(usize) -> bool| Vec::from_iter((0..list.len()).filter(|&row| test(row)));
        let mut sorted = list.to_vec();
        sorted.sort_by(f64::total_cmp);
        let mut splits = match self {
            Self::Groups { .. } => {
                sorted.dedup();
                let mut folds = Vec::from_iter((0..sorted.len()).map(|group| group % FOLDS));
                folds.shuffle(rng);
                let own = Vec::from_iter(list.iter().map(|code| folds[sorted.partition_point(|other| other < code)]));
                Vec::from_iter((0..FOLDS).map(|fold| [rows(&|row| own[row] != fold), rows(&|row| own[row] == fold)]))
            }
            Self::Forecast { .. } => {
                let at = |share: f64| sorted[((share * sorted.len() as f64) as usize).min(sorted.len() - 1)];
                let shares = (0..ORIGINS).map(|origin| 0.5 + 0.5 * origin as f64 / ORIGINS as f64);
                let mut spans = Vec::from_iter(shares.map(|share| [at(share), at(share + HORIZON)]));
                spans.dedup_by_key(|span| span[0]);
                let split = |&[from, to]: &[f64; 2]| {
                    [rows(&|row| list[row] < from), rows(&|row| (from..=to).contains(&list[row]))]
                };
                spans.iter().map(split).collect()
            }
            Self::Splits(lists) => {
                lists.iter().map(|marks| [rows(&|row| marks[row] > 0.0), rows(&|row| marks[row] < 0.0)]).collect()
            }
        };
        splits.retain(|split| split.iter().all(|rows| !rows.is_empty()));
        splits
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random;

    #[test]
    fn a_group_is_left_out_whole_and_a_forecast_sees_only_the_past() {
        let list = Array::from_iter((0..200).map(|row| f64::from(row * 7 % 25)));
        let splits = |holdout: Holdout| holdout.splits(&mut random::stream(0, "splits"));
        let groups = splits(Holdout::Groups { columns: Vec::new(), codes: list.clone() });
        assert_eq!(groups.iter().map(|[_, held]| held.len()).sum::<usize>(), 200);
        assert!(groups.iter().all(|[kept, held]| held.iter().all(|&a| kept.iter().all(|&b| list[a] != list[b]))));
        let forecasts = splits(Holdout::Forecast { column: "t".into(), times: list.clone() });
        assert_eq!(forecasts.len(), ORIGINS);
        assert!(forecasts.iter().all(|[kept, held]| held.iter().all(|&a| kept.iter().all(|&b| list[a] > list[b]))));
    }
}
