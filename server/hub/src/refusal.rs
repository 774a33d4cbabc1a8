//! Why a request was not served.

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// What a client is told. Each transport has its own way to say it.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Table(#[from] ticktable::Error),
    #[error(transparent)]
    Barrage(#[from] ticktable_barrage::Error),
    #[error(transparent)]
    Sql(#[from] ticktable_sql::Error),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("this server is read-only")]
    ReadOnly,
    #[error("the limit of {1} {0} is reached")]
    TooMany(&'static str, usize),
    #[error("the server failed: {0}")]
    Internal(String),
}

impl Refusal {
    /// A name that a program can match on. The core's errors keep theirs.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Table(error) => error.code(),
            Self::Barrage(error) => error.code(),
            Self::Sql(error) => error.code(),
            Self::Invalid(_) => "InvalidData",
            Self::TooLarge(_) => "TooLarge",
            Self::Unauthenticated(_) => "Unauthenticated",
            Self::ReadOnly => "ReadOnly",
            Self::TooMany(..) => "TooMany",
            Self::Internal(_) => "Internal",
        }
    }
}
