//! The real atomics, or those of the models in `core/loom`.

#[cfg(loom)]
pub(super) use crate::atomics::{AtomicU32, AtomicU64, fence};
#[cfg(not(loom))]
pub(super) use std::sync::atomic::{AtomicU32, AtomicU64, fence};

pub(super) use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
