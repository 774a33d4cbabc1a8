//! Damages the headers, trees, ring records and catalog of valid tables, and reads them.

#![no_main]

#[path = "../tests/faults/exercise.rs"]
mod exercise;

use ticktable::Store;

libfuzzer_sys::fuzz_target!(
    // The library turns a failed bounds check into an error. A panic that gets out still aborts.
    init: std::panic::set_hook(Box::new(|_| ())),
    |input: &[u8]| {
        let directory = tempfile::tempdir_in("/dev/shm").unwrap();
        exercise::use_damaged(&Store::open(directory.path()).unwrap(), input);
    }
);
