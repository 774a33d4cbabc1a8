//! What the command lines of `ticktable` and `ticktable-server` share: messages, the options that
//! read files, and the places that rows are written to.

pub mod destination;
pub mod names;
pub mod output;
pub mod reading;
pub mod sql;
pub mod text;
