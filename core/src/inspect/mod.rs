//! Looking inside a live table.

mod check;
mod stats;

pub(crate) use check::check;
pub(crate) use stats::stats;
pub use stats::{ReaderStats, Stats};
