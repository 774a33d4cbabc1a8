//! From the ring's records to a subscriber's updates.
//!
//! Records are read (`feed`), merged into one net edit by position (`merge`), cut down to a
//! viewport (`viewport`), and paired by key into an update (`pairing`).

mod edit;
mod feed;
mod key_map;
mod merge;
pub(crate) mod options;
mod pairing;
pub(crate) mod subscription;
pub(crate) mod update;
mod viewport;
pub(crate) mod waiter;
