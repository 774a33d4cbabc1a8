//! The objects that JavaScript holds, each known to it by a number.
//!
//! Node runs no finalizer inside a synchronous loop, so a wrapped object would leave something
//! behind even once it is closed. A number leaves nothing, and a stale one is only an error.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem::{self, ManuallyDrop};

use napi::Env;
use napi_derive::napi;

use crate::error::{Failure, Result, internal};

/// Never reused, and small enough for a JavaScript number.
pub type Handle = i64;

struct Entry {
    object: Box<dyn Any>,
    /// What V8 was told that the object holds, so that it collects forgotten ones in time.
    weight_bytes: i64,
}

thread_local! {
    static LAST: Cell<Handle> = const { Cell::new(0) };
    // Emptied by the cleanup hook. A thread's destructors run in no set order, so it has none.
    static ENTRIES: ManuallyDrop<RefCell<HashMap<Handle, Entry>>> = ManuallyDrop::default();
}

pub(crate) fn insert(object: impl Any) -> Handle {
    store(Box::new(object), 0)
}

/// Inserts an object that keeps about `weight_bytes` from being reused.
pub(crate) fn insert_weighing(env: &Env, object: impl Any, weight_bytes: i64) -> Handle {
    report_weight(env, weight_bytes);
    store(Box::new(object), weight_bytes)
}

fn store(object: Box<dyn Any>, weight_bytes: i64) -> Handle {
    let handle = LAST.get() + 1;
    LAST.set(handle);
    let entry = Entry {
        object,
        weight_bytes,
    };
    ENTRIES.with(|entries| entries.borrow_mut().insert(handle, entry));
    handle
}

/// Lends out an object. `work` must not reach for another handle.
pub(crate) fn with<T: Any, R>(handle: Handle, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
    ENTRIES.with(|entries| {
        let mut entries = entries.borrow_mut();
        let entry = entries.get_mut(&handle).ok_or_else(closed)?;
        work(entry.object.downcast_mut().ok_or_else(closed)?)
    })
}

/// Takes back an object that has no weight.
pub(crate) fn take<T: Any>(handle: Handle) -> Result<Box<T>> {
    let entry = remove(handle).ok_or_else(closed)?;
    entry.object.downcast().map_err(|_| closed())
}

fn remove(handle: Handle) -> Option<Entry> {
    ENTRIES.with(|entries| entries.borrow_mut().remove(&handle))
}

fn closed() -> Failure {
    Failure::new("Closed", "the object is closed")
}

/// Tells V8 that memory outside its heap has grown, or shrunk.
pub(crate) fn report_weight(env: &Env, bytes: i64) {
    if bytes != 0 {
        // Only a hint to the collector, so a refusal changes nothing.
        let _ = env.adjust_external_memory(bytes);
    }
}

/// Drops an object, if it is still there.
#[napi(catch_unwind)]
pub fn release(env: &Env, handle: Handle) {
    if let Some(entry) = remove(handle) {
        report_weight(env, -entry.weight_bytes);
    }
}

/// Arranges that a worker's pins, subscriptions and waits end with it.
#[napi(catch_unwind)]
pub fn release_all_at_exit(env: &Env) -> Result<()> {
    let release_all = |()| drop(ENTRIES.with(|entries| mem::take(&mut *entries.borrow_mut())));
    env.add_env_cleanup_hook((), release_all)
        .map(drop)
        .map_err(internal)
}
