//! Decodes any bytes as a row set and as shifts. What is accepted must be in order, must take no
//! more memory than its bytes justify, and must survive being encoded again.
//!
//! The decoders are included by path, which spares building Arrow with instrumentation.

#![no_main]
#![allow(dead_code)]

#[path = "../src/limits.rs"]
mod limits;
#[path = "../src/wire/row_set.rs"]
mod row_set;
#[path = "../src/wire/shifts.rs"]
mod shifts;

mod error {
    pub type Result<T> = std::result::Result<T, String>;
    pub use std::{format as invalid, format as too_large};
}

use row_set::RowSet;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(set) = RowSet::decode(&mut &input[..]) {
        let (ranges, mut bytes) = (set.ranges(), Vec::new());
        assert!(ranges.len() <= input.len() && set.len() <= limits::ROWS);
        assert!(ranges.is_sorted_by(|a, b| a.end < b.start));
        assert_eq!(set.len(), ranges.iter().map(|it| it.end - it.start).sum());
        set.encode(&mut bytes);
        assert_eq!(RowSet::decode(&mut &bytes[..]), Ok(set));
    }
    if let Ok(decoded) = shifts::decode(input) {
        assert!(decoded.len() <= input.len());
        assert!(decoded.is_sorted_by(|a, b| a.last < b.first && a.moved(a.last) < b.to));
        let mut bytes = Vec::new();
        shifts::encode(&decoded, &mut bytes);
        // The count of shifts is bounded by the bytes, and these may be fewer than before.
        bytes.resize(bytes.len().max(input.len()), 0);
        assert_eq!(shifts::decode(&bytes), Ok(decoded));
    }
});
