//! Failures that only a damaged file can cause.
//!
//! Every offset read from a table's file is checked. Rather than thread an error through each of
//! those reads, a failed check unwinds to the public call, which returns it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::error::{Error, Result, corrupt};

/// Makes the enclosing `contain` return `error`.
#[cold]
pub(crate) fn raise(error: Error) -> ! {
    resume_unwind(Box::new(error))
}

/// Runs `work`, and lets no fault or panic out.
#[inline]
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        Err(match payload.downcast::<Error>() {
            Ok(error) => *error,
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text
                    .or(panic.downcast_ref::<&str>().copied())
                    .unwrap_or("a panic");
                corrupt!("its file is damaged, or this is a bug in ticktable: {text}")
            }
        })
    })
}
