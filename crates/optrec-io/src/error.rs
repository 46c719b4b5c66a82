//! Why a file cannot be used.

/// The result of reading or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault in a file. The message does not name the file, which the caller knows.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system could not read or write.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The table is damaged, ambiguous, or past a limit.
    #[error("{0}")]
    Table(String),
    /// The file is no model, or no longer a whole one.
    #[error("this is not an optrec model, or it is damaged ({0})")]
    NotAModel(String),
    /// The model file comes from a later optrec.
    #[error("this model has format version {0}, which needs a later optrec")]
    LaterFormat(u32),
    /// The cells were read, and refused.
    #[error(transparent)]
    Refused(#[from] optrec::Error),
}

/// Returns an [`Error::Table`] with a formatted message.
macro_rules! reject {
    ($($message:tt)*) => {
        return Err($crate::Error::Table(format!($($message)*)))
    };
}
pub(crate) use reject;
