//! Errors of the core and of Arrow, as the package's exceptions.

use arrow_schema::ArrowError;
use pyo3::prelude::*;

pyo3::import_exception!(ticktable._errors, Closed);
pyo3::import_exception!(ticktable._errors, InvalidData);

pub type Result<T> = std::result::Result<T, Error>;

/// Either side's error. It becomes an exception only on its way out, so it needs no GIL.
pub enum Error {
    Core(ticktable::Error),
    Python(PyErr),
}

/// An `InvalidData` with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => {
        $crate::error::Error::Core(ticktable::Error::InvalidData(format!($($message)*)))
    };
}
pub(crate) use invalid;

impl Error {
    #[cold]
    pub fn closed(what: &str) -> Self {
        Self::Python(Closed::new_err(format!("the {what} is closed")))
    }

    /// Names the column ahead of the message of an `InvalidData`.
    #[cold]
    pub fn in_column(self, py: Python<'_>, name: &str) -> Self {
        match self {
            Self::Core(ticktable::Error::InvalidData(text)) => invalid!("column {name:?}: {text}"),
            Self::Python(error) if error.is_instance_of::<InvalidData>(py) => {
                invalid!("column {name:?}: {}", error.value(py))
            }
            other => other,
        }
    }
}

/// The name of an object's type, for a message.
#[cold]
pub fn type_of(object: &Bound<'_, PyAny>) -> String {
    let name = object.get_type().name();
    name.map_or_else(|_| "object".into(), |name| name.to_string())
}

impl From<ticktable::Error> for Error {
    fn from(error: ticktable::Error) -> Self {
        Self::Core(error)
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::InvalidArgumentError(text) | ArrowError::CDataInterface(text) => {
                invalid!("bad Arrow data: {text}")
            }
            other => invalid!("bad Arrow data: {other}"),
        }
    }
}

impl From<Error> for PyErr {
    #[cold]
    fn from(error: Error) -> Self {
        match error {
            Error::Python(error) => error,
            Error::Core(error) => Python::attach(|py| {
                let errno = match &error {
                    ticktable::Error::Io { source, .. } => source.raw_os_error(),
                    _ => None,
                };
                crate::helper!(py, "ticktable._errors", "from_code")
                    .and_then(|make| make.call1((error.code(), error.to_string(), errno)))
                    .map_or_else(|failure| failure, PyErr::from_value)
            }),
        }
    }
}
