//! What a connector has to provide.

use ticktable::Store;

use crate::progress::Progress;

/// One source or sink.
pub trait Connector: Send + Sync {
    /// What it connects.
    fn route(&self) -> Route;

    /// Texts that no message may hold.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether it has work to finish on Ctrl-C or SIGTERM. If so, an attempt must return soon after
    /// [`Progress::is_stopping`] turns true. If not, the signal just ends the process.
    fn finishes_up(&self) -> bool {
        false
    }

    /// Connects and moves rows, until there are no more or, if it follows, until it fails or is
    /// stopped. It is called on a thread of its own, outside any async runtime.
    fn attempt(&self, store: &Store, progress: &Progress) -> Result<(), Failure>;
}

/// Which way the rows go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Into the table.
    Source,
    /// Out of it.
    Sink,
}

/// The two ends of a connector. Of those that follow, one for each route runs in a store.
#[derive(Clone, PartialEq, Eq)]
pub struct Route {
    /// Which way the rows go.
    pub direction: Direction,
    /// The table's name.
    pub table: String,
    /// The URL of the other end, [without credentials](crate::without_credentials).
    pub location: String,
    /// Whether it goes on with every change.
    pub follows: bool,
}

/// Why an attempt ended. Any error converts, by `?`, into one that may pass.
#[derive(Debug)]
pub struct Failure {
    pub(crate) error: anyhow::Error,
    pub(crate) may_pass: bool,
}

impl Failure {
    /// One that will be there until someone mends its cause.
    pub fn lasting(error: impl Into<anyhow::Error>) -> Self {
        Self {
            error: error.into(),
            may_pass: false,
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self {
            error: error.into(),
            may_pass: true,
        }
    }
}

impl Direction {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Sink => "sink",
        }
    }
}
