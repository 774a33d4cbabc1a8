//! Live Arrow tables in shared memory.

#[allow(dead_code, unused_imports)]
mod column;
mod error;
pub mod limits;

pub use error::{Error, Result};
