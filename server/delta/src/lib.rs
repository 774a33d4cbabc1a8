//! The connectors for `delta:PATH`, and SQL's `history`. Their manual is `docs/delta.md`.
//!
//! A Delta table that a [`Sink`] writes is an *archive*: the live rows of a table at one version,
//! and all that had expired by then. It has the table's columns and no others. Which rows are live
//! is told by the names of its files, and all else by its properties and its last commit.
//!
//! The code blocks: `lake` waits for the `deltalake` crate, which does not.

#![warn(missing_docs)]

mod archive;
mod failure;
mod history;
mod lake;
mod multiset;
mod registry;
mod sink;
mod source;

pub use history::History;
pub use sink::Sink;
pub use source::Source;
