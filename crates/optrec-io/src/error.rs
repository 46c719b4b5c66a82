//! Why a file cannot be used.

/// The result of reading or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault in a file. The message does not name the file, which the caller knows.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    /// The system could not read or write.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The table as a whole cannot be used.
    #[error("{0}")]
    Table(String),
    /// No column has the name that is needed.
    #[error("there is no column {name:?}: the columns are {}", quoted(columns))]
    NoColumn { name: String, columns: Vec<String> },
    /// One cell cannot be read. Rows are counted from 1, below the header.
    #[error("row {row}, column {column:?}: {text:?} {reason}")]
    Cell { row: usize, column: String, text: String, reason: String },
    /// The file is no model, or no longer a whole one.
    #[error("this is not an optrec model, or it is damaged ({0})")]
    NotAModel(String),
    /// The model file comes from a later optrec.
    #[error("this model has format version {0}, which needs a later optrec")]
    LaterFormat(u32),
    /// The numbers were read, and refused.
    #[error(transparent)]
    Refused(#[from] optrec::Error),
}

fn quoted(columns: &[String]) -> String {
    const MOST: usize = 30;
    let names = Vec::from_iter(columns.iter().take(MOST).map(|name| format!("{name:?}"))).join(", ");
    if columns.len() > MOST { format!("{names} and {} more", columns.len() - MOST) } else { names }
}
