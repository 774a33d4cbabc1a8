//! Kills, pauses, forks, full memory, reboots and damaged files, with real processes.
//!
//! `TICKTABLE_LONG=1` runs everything at full size.

mod access;
mod cases;
mod damage;
mod deaths;
mod exercise;
mod files;
mod fixture;
mod lifecycle;
mod limits;
mod memory;
mod model;
mod pauses;
mod process;
mod readers;
mod trial;

use std::fmt::Debug;

use tempfile::TempDir;
use ticktable::{Result, Store};

fn is_long() -> bool {
    std::env::var_os("TICKTABLE_LONG").is_some_and(|value| value == "1")
}

/// Each process then takes half a second to start working.
fn is_under_memcheck() -> bool {
    std::env::var_os("TICKTABLE_MEMCHECK").is_some()
}

fn sized<T>(short: T, long: T) -> T {
    if is_long() { long } else { short }
}

/// A store in memory, which goes with the directory.
fn scratch() -> (TempDir, Store) {
    let directory = tempfile::tempdir_in("/dev/shm").unwrap();
    let store = Store::open(directory.path()).unwrap();
    (directory, store)
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, code: &str, words: &str) {
    let error = result.expect_err("it must be refused");
    assert_eq!(error.code(), code, "{error}");
    assert!(
        error.to_string().contains(words),
        "no {words:?} in: {error}"
    );
}
