//! SQL over snapshots of ticktable's tables, on DataFusion. Its manual is `docs/sql.md`.
//!
//! A statement goes one way: [`parse`] checks its text, `plan` resolves its names, a [`Session`]
//! pins what it reads (`read`), and its rows go to the caller or into one commit (`write`).
//!
//! This crate is a part of ticktable's commands, and no public API: any release may change it.

mod catalog;
mod engine;
mod error;
mod index;
mod kept;
pub mod limits;
mod lookup;
mod output;
mod parse;
mod plan;
mod prepared;
mod read;
mod session;
mod system;
mod tables;
mod values;
mod views;
mod write;

pub use catalog::{CATALOG, SCHEMA};
pub use datafusion::sql::sqlparser::ast::Statement;
pub use engine::{Engine, EngineOptions};
pub use error::{Error, ErrorKind, Result};
pub use limits::STACK_BYTES;
pub use output::{Command, Output, RowStream, with_distinct_names};
pub use parse::parse;
pub use prepared::Prepared;
pub use session::{Extension, Session, SessionOptions};
pub use system::SystemRows;
pub use tables::inner_store;
pub use views::Views;
