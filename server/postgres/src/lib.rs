//! The Postgres protocol of ticktable-server.
