//! How each peer is set up.

pub mod iceoryx;
pub mod lmdb;
pub mod redis;
