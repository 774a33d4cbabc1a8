//! Python objects as values. Built-in types are read here, and `_values.simplify` reduces the rest.

use std::borrow::Cow;

use arrow_buffer::i256;
use arrow_schema::TimeUnit;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDate, PyDateTime, PyDelta, PyDeltaAccess, PyDict, PyFloat, PyInt, PyList,
    PyString, PyTuple,
};
use ticktable::{Value, limits};

use super::{EPOCH_ORDINAL, MICROS_PER_DAY, MICROS_PER_SECOND, UNITS, epoch};
use crate::error::{Result, invalid, type_of};
use crate::helper;

/// A map takes two levels of objects for one of type, and each level may be simplified once.
const DEEPEST: usize = 4 * limits::NESTING;

/// Borrows the text or bytes of `object`.
#[inline]
pub fn from_python<'a>(object: &'a Bound<'_, PyAny>) -> Result<Value<'a>> {
    at_depth(object, 0)
}

/// Calls `action` with the values of a key: a tuple, or the value of its only column.
#[inline]
pub fn with_key<T>(
    key: &Bound<'_, PyAny>,
    action: impl FnOnce(&[Value<'_>]) -> ticktable::Result<T>,
) -> Result<T> {
    if key.is_exact_instance_of::<PyTuple>() {
        Ok(action(&items(key, 0)?)?)
    } else {
        Ok(action(&[from_python(key)?])?)
    }
}

/// The value of a plain int, float, str or `None`. It runs no Python code.
#[inline(always)]
pub fn plain<'a>(object: &'a Bound<'_, PyAny>) -> Option<Value<'a>> {
    if object.is_exact_instance_of::<PyInt>() {
        object.extract().ok().map(Value::Int)
    } else if let Ok(float) = object.cast_exact::<PyFloat>() {
        Some(Value::Float(float.value()))
    } else if let Ok(text) = object.cast_exact::<PyString>() {
        text.to_str().ok().map(|text| Value::Str(text.into()))
    } else {
        object.is_none().then_some(Value::Null)
    }
}

#[inline]
fn at_depth<'a>(object: &'a Bound<'_, PyAny>, depth: usize) -> Result<Value<'a>> {
    plain(object).map_or_else(|| less_common(object, depth), Ok)
}

fn less_common<'a>(object: &'a Bound<'_, PyAny>, depth: usize) -> Result<Value<'a>> {
    let py = object.py();
    if depth > DEEPEST {
        return Err(invalid!(
            "a value is nested more than {} deep",
            limits::NESTING
        ));
    }
    Ok(if let Ok(flag) = object.cast_exact::<PyBool>() {
        Value::Bool(flag.is_true())
    } else if object.is_exact_instance_of::<PyInt>() {
        wide_integer(object)?
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        Value::Bytes(Cow::Borrowed(bytes.as_bytes()))
    } else if let Ok(text) = object.cast::<PyString>() {
        Value::Str(Cow::Borrowed(utf8(text)?))
    } else if let Ok(float) = object.cast::<PyFloat>() {
        Value::Float(float.value())
    } else if object.is_instance_of::<PyList>() || object.is_exact_instance_of::<PyTuple>() {
        Value::List(items(object, depth)?)
    } else if let Ok(dict) = object.cast::<PyDict>() {
        entries(dict, depth)?
    } else if object.is_exact_instance_of::<PyDateTime>() {
        timestamp(object)?
    } else if object.is_exact_instance_of::<PyDate>() {
        let ordinal: i64 = object.call_method0(intern!(py, "toordinal"))?.extract()?;
        Value::Date {
            days: ordinal - EPOCH_ORDINAL,
        }
    } else if let Some(number) = index(object)? {
        Value::Int(number)
    } else {
        let simple = helper!(py, "ticktable._values", "simplify")?.call1((object,))?;
        if simple.is_exact_instance(helper!(py, "ticktable._values", "Encoded")?) {
            encoded(&simple)?
        } else {
            at_depth(&simple, depth + 1)?.into_owned()
        }
    })
}

fn utf8<'a>(text: &'a Bound<'_, PyString>) -> Result<&'a str> {
    text.to_str()
        .map_err(|cause| invalid!("the text is not valid Unicode: {cause}"))
}

#[cold]
fn wide_integer(object: &Bound<'_, PyAny>) -> Result<Value<'static>> {
    if let Ok(number) = object.extract() {
        return Ok(Value::UInt(number));
    }
    let digits = object
        .str()
        .ok()
        .and_then(|text| i256::from_string(text.to_str().ok()?));
    let digits = digits.ok_or_else(|| invalid!("a number has more than 76 digits"))?;
    Ok(Value::Decimal { digits, scale: 0 })
}

/// Spares numpy's integers the call into Python.
fn index(object: &Bound<'_, PyAny>) -> Result<Option<i64>> {
    let is_index = object
        .get_type()
        .hasattr(intern!(object.py(), "__index__"))?;
    Ok(is_index.then(|| object.extract().ok()).flatten())
}

fn items(sequence: &Bound<'_, PyAny>, depth: usize) -> Result<Vec<Value<'static>>> {
    let owned = |item: PyResult<_>| Ok(at_depth(&item?, depth + 1)?.into_owned());
    sequence.try_iter()?.map(owned).collect()
}

/// A struct if every key is text, else a map. The core fits a struct into a map column.
fn entries(dict: &Bound<'_, PyDict>, depth: usize) -> Result<Value<'static>> {
    let (keys, values) = (dict.keys(), dict.values());
    let (keys, values) = (items(&keys, depth)?, items(&values, depth)?);
    let name = |key: &Value<'static>| match key {
        Value::Str(name) => Some(name.clone()),
        _ => None,
    };
    Ok(match keys.iter().map(name).collect::<Option<Vec<_>>>() {
        Some(names) => Value::Struct(names.into_iter().zip(values).collect()),
        None => Value::Map(keys.into_iter().zip(values).collect()),
    })
}

fn timestamp(datetime: &Bound<'_, PyAny>) -> Result<Value<'static>> {
    let py = datetime.py();
    let tzinfo = datetime.getattr(intern!(py, "tzinfo"))?;
    let zone = if tzinfo.is_none() {
        None
    } else if tzinfo.is(helper!(py, "datetime", "UTC")?) {
        Some(Cow::Borrowed("UTC"))
    } else {
        let name = helper!(py, "ticktable._values", "zone_name")?.call1((datetime,))?;
        name.extract::<Option<String>>()?.map(Cow::Owned)
    };
    let since = datetime.sub(epoch(py, zone.is_some())?)?;
    let since = since.cast::<PyDelta>().map_err(PyErr::from)?;
    let value = i64::from(since.get_days()) * MICROS_PER_DAY
        + i64::from(since.get_seconds()) * MICROS_PER_SECOND
        + i64::from(since.get_microseconds());
    Ok(Value::Timestamp {
        value,
        unit: TimeUnit::Microsecond,
        zone,
    })
}

/// Reads a `_values.Encoded`.
fn encoded(object: &Bound<'_, PyAny>) -> Result<Value<'static>> {
    let (kind, number, unit, zone): (String, Bound<'_, PyAny>, Bound<'_, PyAny>, Option<String>) =
        object.extract()?;
    let out_of_range = |_| invalid!("the {kind} is out of range");
    let count = || number.extract::<i64>().map_err(out_of_range);
    let time_unit = || {
        let found = UNITS
            .iter()
            .find(|(_, name)| unit.eq(name).unwrap_or(false));
        found
            .map(|(unit, _)| *unit)
            .ok_or_else(|| invalid!("{unit} is no unit of time"))
    };
    Ok(match kind.as_str() {
        "date" => Value::Date { days: count()? },
        "time" => Value::Time {
            value: count()?,
            unit: time_unit()?,
        },
        "duration" => Value::Duration {
            value: count()?,
            unit: time_unit()?,
        },
        "timestamp" => Value::Timestamp {
            value: count()?,
            unit: time_unit()?,
            zone: zone.map(Cow::Owned),
        },
        "interval" => {
            let (months, days, nanos) = number.extract().map_err(out_of_range)?;
            Value::Interval {
                months,
                days,
                nanos,
            }
        }
        "decimal" => Value::Decimal {
            digits: i256::from_string(number.extract()?)
                .ok_or_else(|| invalid!("a number has more than 76 digits"))?,
            scale: unit.extract().map_err(out_of_range)?,
        },
        _ => return Err(invalid!("a {} cannot be stored", type_of(object))),
    })
}
