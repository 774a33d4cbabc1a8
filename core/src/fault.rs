//! Failures that only a damaged file can cause.
//!
//! Every offset read from a table's file is checked. Rather than thread an error through each of
//! those reads, a failed check unwinds to the public call, which returns it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::error::{Error, Result, corrupt, invalid};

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

/// Takes a panic of the caller's own code past `contain`, which would call the table damaged.
#[derive(Default)]
pub(crate) struct CallersPanic(Option<Box<dyn Any + Send>>);

impl CallersPanic {
    /// A panic becomes an error, so that the commit is undone.
    pub fn catch<T>(&mut self, callers: impl FnOnce() -> T) -> Result<T> {
        catch_unwind(AssertUnwindSafe(callers)).map_err(|panic| {
            self.0 = Some(panic);
            invalid!("the caller's function panicked")
        })
    }

    /// Lets it go on, if there was one.
    pub fn resume(self) {
        if let Some(panic) = self.0 {
            resume_unwind(panic);
        }
    }
}
