//! Standard output and standard error. Unlike `println!`, nothing here panics on a closed pipe.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Error, Result};
use serde::Serialize;

use crate::text::printable;

pub fn print(text: &str) -> Result<()> {
    Ok(io::stdout().write_all(text.as_bytes())?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Writes one line to standard error.
pub fn note(message: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(message));
}

/// Tells of a failure, and gives the status to exit with.
pub fn conclude(outcome: Result<()>) -> ExitCode {
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            complain(&error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

pub fn complain(error: &Error) {
    note(&format!("error: {}", describe(error)));
}

/// The error and its causes.
pub fn describe(error: &Error) -> String {
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        // Some errors print their cause themselves.
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// Whether whoever read the output has gone, as `head` does. That is no failure.
pub fn is_closed_pipe(error: &Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(ticktable_formats::Error::Io(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
