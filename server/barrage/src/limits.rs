//! Every limit of a stream. Input past one is refused with an error that names it.

/// Bytes in one message that a server receives. The transport enforces it.
pub const MESSAGE_BYTES: usize = 64 << 20;
/// Bytes in a request.
pub const REQUEST_BYTES: usize = 64 << 10;
/// Bytes in the row sets of one update that is received.
pub const HEADER_BYTES: usize = 16 << 20;
/// Rows in one row set.
pub const ROWS: u64 = 1 << 40;
/// Values in one array of one batch.
pub const ARRAY_VALUES: usize = i32::MAX as usize;
/// Bytes in the parts of a stream's key that have a fixed size.
pub const KEY_BYTES: usize = 1 << 20;
/// Bytes in one published update, which is held in memory until it is complete.
pub const PUBLISHED_BYTES: u64 = 1 << 30;
/// Bytes of changes that are merged for a slow client. Past them it gets the table afresh.
pub const BACKLOG_BYTES: usize = 64 << 20;
/// Rows in a batch that is sent, unless the request gives `batch_size`.
pub const BATCH_ROWS: usize = 64 << 10;
/// Bytes in a batch that is sent, unless it is one row. gRPC clients take 4 MiB by default.
pub const BATCH_BYTES: usize = 3 << 20;
