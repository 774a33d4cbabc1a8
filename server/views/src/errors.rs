//! The errors of the layers beneath, as those of SQL.

use ticktable_dataflow as dataflow;
use ticktable_sql::{Error, ErrorKind};

pub(crate) fn refusal(error: dataflow::Error) -> Error {
    match error {
        dataflow::Error::DataFusion(error) => error.into(),
        dataflow::Error::Unsupported(_) => Error::new(ErrorKind::Unsupported, error.to_string()),
        _ => Error::new(ErrorKind::Invalid, error.to_string()),
    }
}

pub(crate) fn no_thread(cause: std::io::Error) -> Error {
    let message = format!("cannot start a thread for views: {cause}");
    Error::new(ErrorKind::Io, message)
}
