//! Waiting without the GIL, in slices, so that signal handlers run in between.

use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::error::Result;

/// The longest that Ctrl-C goes unanswered.
const SLICE: Duration = Duration::from_millis(100);

/// When a wait gives up.
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub fn after(timeout: Option<Duration>) -> Self {
        Self(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    /// How long to sleep next: zero once the deadline has passed.
    pub fn slice(&self) -> Duration {
        let left = |end: Instant| end.saturating_duration_since(Instant::now());
        self.0.map_or(SLICE, |end| left(end).min(SLICE))
    }
}

/// Calls `attempt` with a time limit until it gives something, or `timeout` has passed.
pub fn until_some<T: Send>(
    py: Python<'_>,
    timeout: Option<Duration>,
    mut attempt: impl FnMut(Duration) -> ticktable::Result<Option<T>> + Send,
) -> Result<Option<T>> {
    let deadline = Deadline::after(timeout);
    loop {
        let outcome = py.detach(|| attempt(deadline.slice()))?;
        if outcome.is_some() || deadline.slice().is_zero() {
            return Ok(outcome);
        }
        py.check_signals()?;
    }
}

/// Repeats a write for as long as it is not its turn, up to the table's write timeout.
pub fn for_turn<T: Send>(
    py: Python<'_>,
    table: &ticktable::Table,
    write: impl FnMut(Duration) -> ticktable::Result<T> + Send,
) -> Result<T> {
    retry(py, table.write_timeout(), write)
}

/// Repeats a call for as long as it times out, up to `timeout`.
pub fn retry<T: Send>(
    py: Python<'_>,
    timeout: Option<Duration>,
    mut call: impl FnMut(Duration) -> ticktable::Result<T> + Send,
) -> Result<T> {
    let mut cause = String::new();
    let outcome = until_some(py, timeout, |slice| match call(slice) {
        Err(ticktable::Error::Timeout(text)) => {
            cause = text;
            Ok(None)
        }
        other => other.map(Some),
    })?;
    Ok(outcome.ok_or(ticktable::Error::Timeout(cause))?)
}
