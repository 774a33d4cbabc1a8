//! Every limit of the readers.

/// Bytes of text that make one batch: few enough to stay in the processor's cache.
pub const CHUNK_BYTES: usize = 1 << 20;
/// Bytes in one CSV record or JSON row.
pub const RECORD_BYTES: usize = 64 << 20;
/// Columns in a CSV file, or fields at all levels of JSON.
pub const FIELDS: usize = 10_000;
/// Levels of JSON that become structs and lists. What lies deeper stays JSON text.
pub const NESTING: usize = 24;
/// Threads that parse one file.
pub const THREADS: usize = 8;
