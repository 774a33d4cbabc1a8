//! Single values, between Python and the core.

mod from_python;
mod to_python;

use arrow_schema::TimeUnit;
pub use from_python::{from_python, plain, with_key};
use pyo3::prelude::*;
pub use to_python::{datetime_of, nanos_of, to_python};

use crate::helper;

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
/// `date(1970, 1, 1).toordinal()`
const EPOCH_ORDINAL: i64 = 719_163;

/// Each unit with the name that numpy, pandas and pyarrow give it.
const UNITS: [(TimeUnit, &str); 4] = [
    (TimeUnit::Second, "s"),
    (TimeUnit::Millisecond, "ms"),
    (TimeUnit::Microsecond, "us"),
    (TimeUnit::Nanosecond, "ns"),
];

/// The start of 1970 as a datetime, in UTC or naive.
fn epoch(py: Python<'_>, zoned: bool) -> PyResult<&Bound<'_, PyAny>> {
    if zoned {
        helper!(py, "ticktable._values", "UTC_EPOCH")
    } else {
        helper!(py, "ticktable._values", "EPOCH")
    }
}
