//! One column of one chunk, kept as plain Arrow buffers that grow and change.
//!
//! A column is a tree of *nodes*: Arrow's array nodes in pre-order, with a dictionary's values as
//! its child. Each node has a length, one spare word (its *note*) and three buffers. Everything
//! starts at offset 0, so a column exports without a copy. Where the bytes live is up to a
//! [`Source`] or [`Sink`]; what they mean is known to a [`Shape`].
//!
//! A *cell* is one value as bytes, or `None` for null. Equal values of one type have equal cells,
//! whatever their layout. Cells are part of the stored format:
//!
//! | Type | Cell |
//! |---|---|
//! | fixed width | Arrow's little-endian bytes |
//! | bool | one byte, 0 or 1 |
//! | string, binary | the bytes |
//! | dictionary, run-end encoded | the cell of the logical value |
//! | list, map, struct | the framed items, entries or fields in order |
//! | union | the type id, then the framed child; never `None` |
//!
//! A *framed* cell starts with a little-endian `u32`: 0 for null, or else its length plus one.

/// Like `?`, but also leaves on [`Fit::Full`].
macro_rules! fit {
    ($attempt:expr) => {
        if $attempt? == Fit::Full {
            return Ok(Fit::Full);
        }
    };
}

mod bits;
mod bytes;
mod dictionary;
mod dispatch;
mod export;
mod fixed;
mod frame;
mod input;
mod int;
mod list;
mod memory;
mod record;
mod runs;
mod scratch;
mod shape;
mod storage;
#[cfg(test)]
mod tests;
mod union;
mod view;

pub(crate) use input::Input;
pub(crate) use scratch::Scratch;
pub(crate) use shape::Shape;
pub(crate) use storage::{Lane, Sink, Source};

/// The most rows that a chunk holds.
pub(crate) const CHUNK_ROWS: u64 = 1 << 16;

/// Whether a change found room in its column.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    Done,
    /// The column must be rewritten, or another begun. An append may have left part of its rows
    /// behind: [`Shape::truncate`] to the old length before any other use.
    Full,
}
