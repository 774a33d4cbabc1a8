//! Runs the core's own protocol code under loom, which tries the interleavings and the stale reads
//! that the memory model allows.
//!
//! ```text
//! cargo test -p ticktable-loom                           # the models
//! TICKTABLE_LONG=1 cargo test -p ticktable-loom          # with one more preemption each
//! cargo test -p ticktable-loom -- --ignored --nocapture  # weaken each ordering in turn
//! ```
//!
//! loom never lets a load see a store that runs later, and it treats two sequentially consistent
//! fences as a release and an acquire. So a few orderings matter although no model needs them.
//! Each of those has its argument in a comment.

#![cfg(test)]

#[allow(dead_code, reason = "the models need only what is concurrent")]
#[path = "../../src/protocol/mod.rs"]
mod protocol;
#[allow(dead_code, reason = "the models have no clock")]
#[path = "../../src/storage/wait.rs"]
mod wait;

mod atomics;
mod explore;
mod models;
mod os;
mod weaken;
