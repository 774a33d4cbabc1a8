//! Live Arrow tables in shared memory.

#[allow(dead_code, unused_imports)]
mod column;
mod error;
pub mod limits;
#[allow(dead_code, unused_imports)]
mod value;

pub use error::{Error, Result};
pub use value::{FromValue, Value, infer_type, parse_type, type_name};
