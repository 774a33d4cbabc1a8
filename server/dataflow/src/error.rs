use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. Errors that rows raise are part of a view's state instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a live view cannot maintain {0}")]
    Unsupported(String),
    #[error(transparent)]
    DataFusion(#[from] DataFusionError),
    #[error("{input:?} has no column {column:?} of type {expected}")]
    Mismatch {
        input: String,
        column: String,
        expected: DataType,
    },
    #[error("the view {0:?} exists already")]
    Exists(String),
    #[error("there is no view {0:?}")]
    Unknown(String),
    #[error("the view {view:?} is read by the view {by:?}: drop that first")]
    InUse { view: String, by: String },
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::DataFusion(error.into())
    }
}

pub(crate) fn unsupported<T>(what: impl Into<String>) -> Result<T> {
    Err(Error::Unsupported(what.into()))
}
