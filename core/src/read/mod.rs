//! Reading a table at one version.

mod gather;
pub(crate) mod open;
pub(crate) mod pin;
pub(crate) mod reader;
pub(crate) mod row;
pub(crate) mod rows;
pub(crate) mod search;
pub(crate) mod selection;
pub(crate) mod snapshot;
