//! Why a problem, a query or a model is refused.

use crate::memory::Shortage;
use crate::text::{Digits, Exact, quoted};

/// The result of anything that optrec can refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal. Rows are counted from 1.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    /// A setting is misspelt, out of range, or does not go with the others.
    #[error("{0}")]
    Setting(String),
    /// Arrays or names do not have the sizes that they must.
    #[error("{0}")]
    Shape(String),
    /// One number cannot be used.
    #[error("row {row}, column \"{column}\": {} {reason}", Exact(*value))]
    Cell { row: usize, column: String, value: f64, reason: &'static str },
    /// The text of one cell cannot be read.
    #[error("row {row}, column {column:?}: {text:?} {reason}")]
    Text { row: usize, column: String, text: String, reason: String },
    /// No column has the name that is needed.
    #[error("there is no column {name:?}: the columns are {}", quoted(columns))]
    NoColumn { name: String, columns: Vec<String> },
    /// One of several targets is refused.
    #[error("target {name:?}: {cause}")]
    Target { name: String, cause: Box<Error> },
    /// Nothing is left to learn from.
    #[error("there are no rows to learn from{}", gaps(*left_out, column))]
    NoRows { left_out: usize, column: String },
    /// The problem is past a stated limit.
    #[error("{count} {what} are more than the limit of {limit}: {remedy}")]
    TooLarge { what: &'static str, count: usize, limit: usize, remedy: &'static str },
    /// The work does not fit in memory. See [`memory::catching`](crate::memory::catching).
    #[error("{0}")]
    OutOfMemory(Shortage),
    /// Two rows at one site lie further apart than the noise allows.
    #[error(
        "rows {} and {} are at the same site, but their targets {} and {} differ by more than the noise allows: \
         correct one of them, or allow noise of at least max:{}",
        rows[0], rows[1], Exact(values[0]), Exact(values[1]), Digits::up(*needed)
    )]
    Clash { rows: [usize; 2], values: [f64; 2], needed: f64 },
    /// Rows that share sites scatter more than the noise allows, whatever the function.
    #[error(
        "rows that share a site (such as row {row}) scatter more than the noise allows: its level must be at least {} \
         times as large{}",
        Digits::up(*factor), needed.map_or(String::new(), |level| format!(", that is {}", Digits::up(level)))
    )]
    NoiseTooSmall { row: usize, factor: f64, needed: Option<f64> },
    /// The data are proved to contradict the class. `least` is a proved lower bound on the radius that they need,
    /// and `enough` a radius that was found to fit.
    #[error(
        "the data contradict the class: no function within the radius {} fits them. {}; or allow more noise",
        Exact(*radius), remedy(*least, *enough)
    )]
    RadiusTooSmall { radius: f64, least: f64, enough: Option<f64> },
    /// The data are proved to contradict the class or the shape, in a way that no radius would mend.
    #[error("the data contradict what is stated of the function: {0}. Correct them, state less, or allow more noise")]
    Contradiction(String),
    /// The proved bounds at a query exclude each other.
    #[error("the data contradict the class: its bounds cross at a query. Fit again with a larger radius or more noise")]
    BoundsCross,
    /// Floating point was not enough.
    #[error("the equations cannot be solved in floating point: {0}")]
    Numerical(&'static str),
    /// A stored model does not hold together.
    #[error("the model is damaged: {0}")]
    Damaged(String),
    /// The monitor asked to stop.
    #[error("stopped before the end")]
    Cancelled,
}

impl Error {
    /// An [`Error::Text`] that quotes no more than the start of a long cell.
    pub fn text(row: usize, column: &str, text: &str, reason: impl Into<String>) -> Self {
        Self::Text { row, column: column.into(), text: text.trim().chars().take(60).collect(), reason: reason.into() }
    }

    /// An [`Error::TooLarge`], if `count` is past `limit`.
    #[doc(hidden)]
    pub fn check_limit(what: &'static str, count: usize, limit: usize, remedy: &'static str) -> Result<()> {
        if count > limit { Err(Self::TooLarge { what, count, limit, remedy }) } else { Ok(()) }
    }

    /// The refusal of data by a class that has no radius to raise.
    #[doc(hidden)]
    pub fn no_function() -> Self {
        Self::Contradiction("none of its functions fits them within the noise".into())
    }
}

fn gaps(left_out: usize, column: &str) -> String {
    if left_out == 0 { String::new() } else { format!(": all {left_out} have a gap, most often in \"{column}\"") }
}

fn remedy(least: f64, enough: Option<f64>) -> String {
    match enough {
        Some(enough) if enough <= 1.01 * least => {
            format!("The least radius that fits, rounded up, is {}", Digits::up(enough))
        }
        Some(enough) => {
            format!("The least radius that fits is between {} and {}", Digits::down(least), Digits::up(enough))
        }
        None => format!("The radius must be at least {}", Digits::down(least)),
    }
}

/// Returns a [`Error::Setting`] with a formatted message.
#[macro_export]
#[doc(hidden)]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Setting(format!($($message)*)))
    };
}
pub use crate::refuse;
