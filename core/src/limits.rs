//! Every limit of a table. Input past one is refused with an error that names it.

/// Bytes in the name of a table, a tag or a source.
pub const NAME_BYTES: usize = 200;
/// Columns in a table.
pub const COLUMNS: usize = 10_000;
/// Levels of nesting in a column's type.
pub const NESTING: usize = 32;
/// Bytes in one value.
pub const VALUE_BYTES: usize = 256 << 20;
/// Bytes in one column of one chunk.
pub const BLOCK_BYTES: usize = i32::MAX as usize;
/// Bytes in the rows of one commit. Arrow batches for an append table do not count.
pub const COMMIT_BYTES: usize = i32::MAX as usize;
/// Rows in a keyed table.
pub const KEYED_ROWS: u64 = 200_000_000;
/// Bytes in a table's file.
pub const TABLE_BYTES: u64 = 1 << 42;
/// Versions of one table that are pinned at once. Each process counts a version once.
pub const PINS: usize = 8192;
/// Subscriptions to one table.
pub const SUBSCRIPTIONS: usize = 1024;
/// Sources whose position one table records.
pub const SOURCES: usize = 10_000;
/// Tags on one table.
pub const TAGS: usize = 10_000;
/// Bytes in the reason why a table is stale. A longer one is cut short.
pub const REASON_BYTES: usize = 4096;
/// The smallest `ring_bytes`.
pub const MIN_RING_BYTES: u64 = 64 << 10;
