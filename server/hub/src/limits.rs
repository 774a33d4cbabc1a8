//! Every limit of the server. A request past one is refused with an error that names it.

use std::time::Duration;

/// Open connections. Further ones wait to be accepted.
pub const CONNECTIONS: usize = 1024;
/// Snapshots, subscriptions and uploads in progress. Each may hold a thread and one version.
pub const STREAMS: usize = 256;
/// Logins of Deephaven clients.
pub const SESSIONS: usize = 1024;
/// Tables that one login has fetched and not released.
pub const EXPORTS: usize = 1024;
/// A login that makes no call for this long is forgotten. Its streams go on.
pub const SESSION_LIFE: Duration = Duration::from_secs(300);
/// WebSockets that have yet to send their token. Further ones wait.
pub const PENDING_LOGINS: usize = 32;
/// Time for a connection to make its first request, and for a WebSocket to send its token.
pub const GREETING_TIME: Duration = Duration::from_secs(10);
/// Bytes in a request that carries no rows.
pub const REQUEST_BYTES: usize = 64 << 10;
/// Bytes in one message of an exchange.
pub const EXCHANGE_MESSAGE_BYTES: usize = ticktable_barrage::limits::MESSAGE_BYTES;
/// Bytes in one batch of a `DoPut`. Flight clients do not split a large batch by themselves.
pub const PUT_MESSAGE_BYTES: usize = 256 << 20;
/// Values in one column of that batch. Nulls and runs take no bytes, so the size does not bound it.
pub const PUT_VALUES: i64 = 1 << 28;
/// Bytes in a statement of Flight SQL with its parameters, which go to the client and back. Some
/// gRPC clients take no message past 4 MiB, and one message holds them twice.
pub const HANDLE_BYTES: usize = 1 << 20;
/// Bytes in a gRPC call of one message, which may hold a statement.
pub const CALL_BYTES: usize = ticktable_sql::limits::STATEMENT_BYTES + REQUEST_BYTES;
/// Rows of parameters for one statement of Flight SQL.
pub const PARAMETER_ROWS: usize = 1 << 20;
/// Postgres clients that have logged in. It is below `CONNECTIONS`, so they can still cancel.
pub const POSTGRES_LOGINS: usize = 512;
/// Bytes in a Postgres message before the client has logged in.
pub const POSTGRES_GREETING_BYTES: usize = 10_000;
/// Bytes in one afterwards.
pub const POSTGRES_MESSAGE_BYTES: usize = 64 << 20;
/// Prepared statements of one Postgres client, and likewise its settings and its savepoints.
pub const POSTGRES_STATEMENTS: usize = 1024;
/// Open cursors of one Postgres client. Each may hold one version of the tables that it reads.
pub const POSTGRES_PORTALS: usize = 64;
