//! Telling the failures that last from those that may pass.

use std::fmt;

use datafusion::error::DataFusionError;
use deltalake::{DeltaTableError, ObjectStoreError};
use ticktable::Error::{Corrupt, Dropped, InvalidData};
use ticktable_connect::Failure;
use ticktable_sql::ErrorKind;

/// Trying again will not help.
#[derive(Debug)]
pub(crate) struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// Returns a [`Refusal`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::failure::Refusal(format!($($message)*)).into()) };
}
pub(crate) use refuse;

/// For a call whose every error lasts.
pub(crate) fn refusal(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Refusal(format!("{:#}", error.into())).into()
}

/// Whether the object store has answered that a file is not there.
pub(crate) fn is_missing(error: &anyhow::Error) -> bool {
    if error.is::<DataFusionError>() || error.is::<DeltaTableError>() {
        // These may keep only the text of the store's error, or that of the kernel's.
        let text = format!("{error:#}");
        return text.contains("Object at location ") && text.contains(" not found: ")
            || text.contains("File not found: ");
    }
    matches!(
        error.downcast_ref(),
        Some(ObjectStoreError::NotFound { .. })
    )
}

pub(crate) fn classified(error: anyhow::Error) -> Failure {
    let of_table = error.downcast_ref();
    let of_inner_table = error.downcast_ref().map(ticktable_sql::Error::kind);
    match error.is::<Refusal>()
        || matches!(of_table, Some(InvalidData(_) | Dropped(_) | Corrupt(_)))
        || of_inner_table == Some(ErrorKind::Corrupt)
    {
        true => Failure::lasting(error),
        false => error.into(),
    }
}
