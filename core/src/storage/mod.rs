//! The structures in a table's file. They know bytes and rows, but not types or keys.

pub(crate) mod block;
mod boot;
pub(crate) mod chunk;
pub(crate) mod file;
pub(crate) mod heap;
pub(crate) mod index;
pub(crate) mod journal;
pub(crate) mod object;
pub(crate) mod root;
pub(crate) mod seat;
pub(crate) mod space;
pub(crate) mod tree;
pub(crate) mod wait;

/// A position in a table's file. Zero stands for none.
pub(crate) type Offset = u64;
