//! What a client is told when something fails.

use std::fmt::Display;
use std::io;

use datafusion::arrow::error::ArrowError;
use pgwire::error::PgWireError;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use ticktable_hub::Refusal;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The SQLSTATEs that this crate gives. The engine's errors bring their own.
pub mod state {
    pub const WARNING: &str = "01000";
    pub const CONNECTION_FAILURE: &str = "08006";
    pub const PROTOCOL_VIOLATION: &str = "08P01";
    pub const UNSUPPORTED: &str = "0A000";
    pub const DATETIME_OVERFLOW: &str = "22008";
    pub const NOT_UTF8: &str = "22021";
    pub const INVALID_SETTING: &str = "22023";
    pub const INVALID_TEXT: &str = "22P02";
    pub const INVALID_BINARY: &str = "22P03";
    pub const ACTIVE_TRANSACTION: &str = "25001";
    pub const READ_ONLY: &str = "25006";
    pub const NO_TRANSACTION: &str = "25P01";
    pub const FAILED_TRANSACTION: &str = "25P02";
    pub const UNDEFINED_STATEMENT: &str = "26000";
    pub const UNAUTHORIZED: &str = "28000";
    pub const WRONG_PASSWORD: &str = "28P01";
    pub const UNDEFINED_CURSOR: &str = "34000";
    pub const UNDEFINED_SAVEPOINT: &str = "3B001";
    pub const FORBIDDEN: &str = "42501";
    pub const SYNTAX: &str = "42601";
    pub const UNDEFINED_OBJECT: &str = "42704";
    pub const UNDEFINED_PARAMETER: &str = "42P02";
    pub const DUPLICATE_CURSOR: &str = "42P03";
    pub const DUPLICATE_STATEMENT: &str = "42P05";
    pub const TOO_MANY_CONNECTIONS: &str = "53300";
    pub const LIMIT_EXCEEDED: &str = "54000";
    pub const CANCELLED: &str = "57014";
    pub const INTERNAL: &str = "XX000";
}

#[derive(Debug)]
pub struct Error {
    pub state: &'static str,
    pub message: String,
    /// Whether it ends the connection.
    pub is_fatal: bool,
}

impl Error {
    pub fn new(state: &'static str, message: impl Display) -> Self {
        Self {
            state,
            message: message.to_string(),
            is_fatal: false,
        }
    }

    pub fn unsupported(message: impl Display) -> Self {
        Self::new(state::UNSUPPORTED, message)
    }

    pub fn protocol(message: impl Display) -> Self {
        Self::new(state::PROTOCOL_VIOLATION, message)
    }

    pub fn too_many(what: &'static str, limit: usize) -> Self {
        Self::new(state::LIMIT_EXCEEDED, Refusal::TooMany(what, limit))
    }

    pub fn fatal(self) -> Self {
        Self {
            is_fatal: true,
            ..self
        }
    }

    /// Names the place of the error ahead of its message.
    pub fn within(self, place: impl Display) -> Self {
        let message = format!("{place}: {}", self.message);
        Self { message, ..self }
    }

    pub fn response(&self) -> ErrorResponse {
        ErrorResponse::new(self.fields(if self.is_fatal { "FATAL" } else { "ERROR" }))
    }

    pub fn warning(&self) -> NoticeResponse {
        NoticeResponse::new(self.fields("WARNING"))
    }

    fn fields(&self, severity: &str) -> Vec<(u8, String)> {
        // A message may quote a value, and a zero byte would end its field.
        let message = self.message.replace('\0', "\\0");
        vec![
            (b'S', severity.into()),
            (b'V', severity.into()),
            (b'C', self.state.into()),
            (b'M', message),
        ]
    }
}

impl From<ticktable_sql::Error> for Error {
    fn from(error: ticktable_sql::Error) -> Self {
        Self::new(error.sqlstate(), error)
    }
}

impl From<ticktable::Error> for Error {
    fn from(error: ticktable::Error) -> Self {
        ticktable_sql::Error::from(error).into()
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        ticktable_sql::Error::from(error).into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(state::CONNECTION_FAILURE, error).fatal()
    }
}

impl From<PgWireError> for Error {
    fn from(error: PgWireError) -> Self {
        match error {
            PgWireError::InvalidPassword(_) => Self::new(
                state::WRONG_PASSWORD,
                "password authentication failed: the password is the server's token",
            ),
            other => Self::protocol(other),
        }
        .fatal()
    }
}
