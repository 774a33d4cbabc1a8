//! Values as Python objects: the same ones that pyarrow gives, where they are exact.

use std::time::{SystemTime, UNIX_EPOCH};

use arrow_schema::TimeUnit;
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDelta, PyDict, PyList};
use pyo3::{IntoPyObjectExt, intern};
use ticktable::Value;

use super::{MICROS_PER_DAY, MICROS_PER_SECOND, UNITS, epoch};
use crate::error::{Result, invalid};
use crate::helper;

#[inline(always)]
pub fn to_python<'py>(py: Python<'py>, value: Value<'_>) -> Result<Bound<'py, PyAny>> {
    match value {
        Value::Int(number) => Ok(number.into_bound_py_any(py)?),
        Value::Float(number) => Ok(number.into_bound_py_any(py)?),
        other => less_common(py, other),
    }
}

fn less_common<'py>(py: Python<'py>, value: Value<'_>) -> Result<Bound<'py, PyAny>> {
    let object = match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::UInt(number) => number.into_bound_py_any(py),
        Value::Str(text) => text.into_bound_py_any(py),
        Value::Bytes(bytes) => Ok(PyBytes::new(py, &bytes).into_any()),
        Value::Decimal { digits, scale } => {
            helper!(py, "decimal", "Decimal")?.call1((format!("{digits}E{}", -i32::from(scale)),))
        }
        Value::Timestamp { value, unit, zone } => timestamp(py, value, unit, zone.as_deref()),
        Value::Date { days } => helper!(py, "ticktable._values", "date_of")?.call1((days,)),
        Value::Time { value, unit } => {
            helper!(py, "ticktable._values", "time_of")?.call1((value, unit_name(unit)))
        }
        Value::Duration { value, unit } => {
            helper!(py, "ticktable._values", "duration_of")?.call1((value, unit_name(unit)))
        }
        Value::Interval {
            months,
            days,
            nanos,
        } => helper!(py, "ticktable._values", "Interval")?.call1((months, days, nanos)),
        Value::List(items) => {
            let list = PyList::empty(py);
            for item in items {
                list.append(to_python(py, item)?)?;
            }
            Ok(list.into_any())
        }
        Value::Map(entries) => {
            let list = PyList::empty(py);
            for (key, value) in entries {
                list.append((to_python(py, key)?, to_python(py, value)?))?;
            }
            Ok(list.into_any())
        }
        Value::Struct(fields) => {
            let dict = PyDict::new(py);
            for (name, value) in fields {
                dict.set_item(name, to_python(py, value)?)?;
            }
            Ok(dict.into_any())
        }
        other => return Err(invalid!("{other} has no Python form")),
    };
    Ok(object?)
}

/// Nanoseconds since 1970.
pub fn nanos_of(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_nanos() as u64)
}

/// A datetime in UTC, to the microsecond.
pub fn datetime_of(py: Python<'_>, time: SystemTime) -> PyResult<Bound<'_, PyAny>> {
    datetime(py, (nanos_of(time) / 1000) as i64, Some("UTC"))
}

fn unit_name(unit: TimeUnit) -> &'static str {
    UNITS
        .iter()
        .find(|(known, _)| *known == unit)
        .map_or("", |(_, name)| name)
}

fn timestamp<'py>(
    py: Python<'py>,
    count: i64,
    unit: TimeUnit,
    zone: Option<&str>,
) -> PyResult<Bound<'py, PyAny>> {
    let micros = match unit {
        TimeUnit::Second => count.checked_mul(MICROS_PER_SECOND),
        TimeUnit::Millisecond => count.checked_mul(1000),
        TimeUnit::Microsecond => Some(count),
        TimeUnit::Nanosecond if count % 1000 == 0 => Some(count / 1000),
        TimeUnit::Nanosecond => {
            return helper!(py, "ticktable._values", "fine_timestamp_of")?.call1((count, zone));
        }
    };
    match micros.map(|micros| datetime(py, micros, zone)) {
        Some(Err(error)) if error.is_instance_of::<PyOverflowError>(py) => {
            count.into_bound_py_any(py)
        }
        Some(outcome) => outcome,
        None => count.into_bound_py_any(py),
    }
}

fn datetime<'py>(py: Python<'py>, micros: i64, zone: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
    let (days, rest) = (
        micros.div_euclid(MICROS_PER_DAY),
        micros.rem_euclid(MICROS_PER_DAY),
    );
    let (seconds, micros) = (rest / MICROS_PER_SECOND, rest % MICROS_PER_SECOND);
    let since = PyDelta::new(py, days as i32, seconds as i32, micros as i32, false)?;
    let moment = epoch(py, zone.is_some())?.add(since)?;
    match zone {
        None | Some("UTC") => Ok(moment),
        Some(name) => {
            let zone = helper!(py, "ticktable._values", "zone_named")?.call1((name,))?;
            moment.call_method1(intern!(py, "astimezone"), (zone,))
        }
    }
}
