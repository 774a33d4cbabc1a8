//! Live Arrow tables in shared memory.

mod error;
pub mod limits;

pub use error::{Error, Result};
