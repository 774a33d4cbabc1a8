//! What every connector shares. A connector moves rows between a table and another system.
//!
//! Each implements [`Connector`]: one attempt, which starts from what is recorded at its two ends.
//! So there is no recovery code but starting again, and a kill is no different from an error.
//! [`run_command`] and [`run_served`] make the attempts, and post their state for
//! [`connectors_table`].
//!
//! This crate is a part of ticktable's commands, and no public API: any release may change it.

#![warn(missing_docs)]

mod attempts;
mod board;
mod connector;
mod inner;
mod progress;
mod secrets;

pub use attempts::{run_command, run_served};
pub use board::connectors_table;
pub use connector::{Connector, Direction, Failure, Route};
pub use inner::InnerTable;
pub use progress::Progress;
pub use secrets::{Secrets, Setting, without_credentials};
