//! Why a statement failed.

use std::any::Any;
use std::panic::AssertUnwindSafe;

use datafusion::arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use futures::FutureExt;

use crate::limits;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A statement that fails commits nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident: $code:literal, $sqlstate:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ErrorKind { $($(#[$doc])* $kind,)* }

        impl Error {
            /// A name that a program can match on. The core's errors keep theirs.
            pub fn code(&self) -> &'static str {
                match self.kind { $(ErrorKind::$kind => $code,)* }
            }

            /// What PostgreSQL would call it.
            pub fn sqlstate(&self) -> &'static str {
                match self.kind { $(ErrorKind::$kind => $sqlstate,)* }
            }
        }
    };
}

kinds! {
    Syntax: "InvalidData", "42601";
    UndefinedTable: "NotFound", "42P01";
    UndefinedColumn: "InvalidData", "42703";
    UndefinedFunction: "InvalidData", "42883";
    UndefinedObject: "NotFound", "42704";
    AlreadyExists: "AlreadyExists", "42P07";
    /// The statement parses, but makes no sense.
    Invalid: "InvalidData", "42000";
    InvalidData: "InvalidData", "22000";
    DivisionByZero: "InvalidData", "22012";
    DuplicateKey: "InvalidData", "23505";
    NullValue: "InvalidData", "23502";
    Unsupported: "InvalidData", "0A000";
    ReadOnly: "ReadOnly", "25006";
    Forbidden: "InvalidData", "42501";
    /// Views depend on it.
    InUse: "InvalidData", "2BP01";
    /// The statement cannot be part of the open transaction.
    InTransaction: "InvalidData", "25001";
    ViewFailed: "Stale", "55000";
    Conflict: "Conflict", "40001";
    Timeout: "Timeout", "55P03";
    Cancelled: "Cancelled", "57014";
    OutOfMemory: "OutOfSpace", "53200";
    OutOfSpace: "OutOfSpace", "53100";
    TooLarge: "TooLarge", "54001";
    Corrupt: "Corrupt", "XX001";
    Io: "Io", "58030";
    Internal: "Internal", "XX000";
}

/// An [`Error`] of some kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)*))
    };
}

/// Returns such an error.
macro_rules! refuse {
    ($($error:tt)*) => { return Err($crate::error::error!($($error)*).into()) };
}

pub(crate) use {error, refuse};

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Names the place of the error ahead of its message.
    pub(crate) fn within(self, place: impl std::fmt::Display) -> Self {
        Self::new(self.kind, format!("{place}: {self}"))
    }

    pub(crate) fn of_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        error!(Internal, "the engine failed: {}", text.unwrap_or("a panic"))
    }
}

/// Makes an error of a panic.
pub(crate) async fn contain<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|panic| Err(Error::of_panic(panic)))
}

/// Runs work that may sleep, or take long, on a thread of its own.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|error| Err(error!(Internal, "the engine failed: {error}")))
}

impl From<ticktable::Error> for Error {
    fn from(error: ticktable::Error) -> Self {
        let message = error.to_string();
        let kind = match error.code() {
            "NotFound" | "Dropped" => ErrorKind::UndefinedTable,
            "AlreadyExists" => ErrorKind::AlreadyExists,
            "InvalidData" if message.contains("already exists; use") => ErrorKind::DuplicateKey,
            "InvalidData" if message.contains("cannot be null") => ErrorKind::NullValue,
            "InvalidData" => ErrorKind::InvalidData,
            "Conflict" | "Lagged" => ErrorKind::Conflict,
            "OutOfSpace" => ErrorKind::OutOfSpace,
            "Corrupt" => ErrorKind::Corrupt,
            "Timeout" => ErrorKind::Timeout,
            "Stale" => ErrorKind::ViewFailed,
            _ => ErrorKind::Io,
        };
        Self { kind, message }
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::RecursionLimitExceeded => error!(
                TooLarge,
                "the statement nests deeper than the limit of {} levels",
                limits::NESTING
            ),
            ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => {
                error!(Syntax, "syntax error: {cause}")
            }
        }
    }
}

fn of_arrow(error: &ArrowError) -> Error {
    match error {
        ArrowError::DivideByZero => error!(DivisionByZero, "division by zero"),
        ArrowError::NotYetImplemented(cause) => error!(Unsupported, "{cause}"),
        ArrowError::CastError(cause) | ArrowError::ParseError(cause) => {
            error!(InvalidData, "{cause}")
        }
        other => error!(InvalidData, "{other}"),
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        of_arrow(&error)
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let root = error.find_root();
        let message = root.message();
        let kind = match root {
            DataFusionError::External(cause) => match cause.downcast_ref::<Self>() {
                Some(ours) => return ours.clone(),
                None => ErrorKind::InvalidData,
            },
            DataFusionError::ArrowError(cause, _) => return of_arrow(cause),
            DataFusionError::SQL(cause, _) => return ParserError::clone(cause).into(),
            DataFusionError::SchemaError(cause, _) => match **cause {
                SchemaError::FieldNotFound { .. } => ErrorKind::UndefinedColumn,
                _ => ErrorKind::Invalid,
            },
            DataFusionError::ResourcesExhausted(_) => {
                let cause = message.lines().next().unwrap_or_default();
                return error!(
                    OutOfMemory,
                    "the memory limit of queries is reached: {cause}"
                );
            }
            DataFusionError::NotImplemented(_) => {
                return error!(Unsupported, "not supported: {message}");
            }
            DataFusionError::Plan(_) if message.starts_with("Invalid function") => {
                ErrorKind::UndefinedFunction
            }
            DataFusionError::Plan(_) | DataFusionError::Configuration(_) => ErrorKind::Invalid,
            DataFusionError::Execution(_) => ErrorKind::InvalidData,
            DataFusionError::IoError(_) => ErrorKind::Io,
            _ => ErrorKind::Internal,
        };
        Self::new(kind, message)
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}
