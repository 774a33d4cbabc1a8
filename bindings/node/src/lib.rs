//! The native half of the Node package. Only `../lib` calls it.
//!
//! JavaScript hands over numbers, strings and bytes that it has already gathered from the
//! caller's objects. So no getter runs while Rust holds a borrow, and a row costs one call rather
//! than one for each value. Every export catches panics.

pub mod arrays;
mod error;
pub mod event_loop;
mod fit;
pub mod handles;
pub mod jobs;
pub mod layout;
pub mod mapping;
mod pool;
mod reply;
mod request;
mod ring;
pub mod rows;
pub mod schema;
pub mod store;
pub mod subscription;
pub mod table;
mod tag;
pub mod views;
mod watch;
pub mod write;
