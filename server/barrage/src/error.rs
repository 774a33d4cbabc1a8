//! The one error type of the crate.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_schema::ArrowError;

/// What a call returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a stream cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The table refused a call.
    #[error(transparent)]
    Table(#[from] ticktable::Error),
    /// A message is malformed, or does not fit the stream or the table.
    #[error("{0}")]
    Invalid(String),
    /// A message is past one of the [`limits`](crate::limits).
    #[error("{0}")]
    TooLarge(String),
    /// The table's columns changed. A new subscription gets the new ones.
    #[error("{0}")]
    SchemaChanged(String),
}

impl Error {
    /// A short name for the cause, such as `"NotFound"`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Table(error) => error.code(),
            Self::Invalid(_) => "InvalidData",
            Self::TooLarge(_) => "TooLarge",
            Self::SchemaChanged(_) => "SchemaChanged",
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// An [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::Error::Invalid(format!($($message)*)) };
}

/// An [`Error::TooLarge`] with a formatted message.
macro_rules! too_large {
    ($($message:tt)*) => { $crate::error::Error::TooLarge(format!($($message)*)) };
}

pub(crate) use {invalid, too_large};

/// Arrow panics on some malformed input.
pub(crate) fn contain<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).map_err(|_| invalid!("an Arrow message is malformed"))?
}
