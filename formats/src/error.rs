//! Errors, and the places in a file that they name.

use std::{fmt, io};

use arrow_schema::ArrowError;
use parquet::errors::ParquetError;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused a read or a write.
    #[error(transparent)]
    Io(io::Error),
    /// The data or an option is wrong or ambiguous.
    #[error("{}{message}", place.map(|place| format!("{place}: ")).unwrap_or_default())]
    Invalid {
        /// Where, if one place is to blame.
        place: Option<Place>,
        /// The cause, and the option that settles it.
        message: String,
    },
    /// A followed file no longer holds what was read from it.
    #[error("{0}; to load what it holds now, pass --from-start")]
    Replaced(String),
}

/// Where a row came from, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The first line of a CSV record, or a line of JSON Lines.
    Line(u64),
    /// An element of a JSON array, or one of several documents.
    Record(u64),
    /// A row of Parquet or Arrow.
    Row(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "line {number}"),
            Self::Record(number) => write!(f, "record {number}"),
            Self::Row(number) => write!(f, "row {number}"),
        }
    }
}

impl Error {
    /// Blames `place`, unless the error names one already.
    pub(crate) fn at(mut self, place: Place) -> Self {
        if let Self::Invalid { place: blamed, .. } = &mut self {
            blamed.get_or_insert(place);
        }
        self
    }

    pub(crate) fn at_line(self, line: u64) -> Self {
        self.at(Place::Line(line))
    }
}

impl From<io::Error> for Error {
    /// Unwraps an error of ours that had to pass through a `Read`.
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                invalid!("the data ends too soon: it is cut short or damaged")
            }
            ArrowError::IoError(_, error) => error.into(),
            other => invalid!("{other}"),
        }
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        invalid!("{error}")
    }
}

macro_rules! invalid {
    ($($message:tt)*) => {
        $crate::Error::Invalid { place: None, message: format!($($message)*) }
    };
}
pub(crate) use invalid;

/// A user's text for a message: in quotes, short, and with no control characters.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A user's text as an argument that is safe to paste into a shell.
pub(crate) fn argument(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-=./".contains(c);
    if text.chars().all(is_plain) {
        return text.into();
    }
    let printable = text.replace(char::is_control, "?");
    format!("'{}'", printable.replace('\'', r"'\''"))
}

/// The option that gives a column a type.
pub(crate) fn type_option(column: &str, type_name: &str) -> String {
    format!("--type {}", argument(&format!("{column}={type_name}")))
}
