//! Cells to values.

use std::borrow::Cow;

use arrow_buffer::i256;
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use half::f16;

use super::temporal::{NANOS_PER_MILLI, divide_exactly, is_zoned, per_day};
use super::type_name::short_type_name;
use super::{Value, key_and_value, logical};
use crate::error::{Error, Result, corrupt};

/// The value of a cell, borrowing its text and bytes.
#[inline]
pub(crate) fn decode<'a>(cell: Option<&'a [u8]>, data_type: &'a DataType) -> Result<Value<'a>> {
    let Some(cell) = cell else {
        return Ok(Value::Null);
    };
    match (data_type, cell.try_into()) {
        (DataType::Int64, Ok(bytes)) => Ok(Value::Int(i64::from_le_bytes(bytes))),
        (DataType::Float64, Ok(bytes)) => Ok(Value::Float(f64::from_le_bytes(bytes))),
        _ => read(cell, data_type).ok_or_else(|| damaged(cell, data_type)),
    }
}

#[cold]
fn damaged(cell: &[u8], data_type: &DataType) -> Error {
    corrupt!(
        "a stored value of {} bytes is not a valid {}",
        cell.len(),
        short_type_name(data_type)
    )
}

fn read<'a>(mut cell: &'a [u8], data_type: &'a DataType) -> Option<Value<'a>> {
    use DataType::*;
    macro_rules! take {
        ($number:ty) => {{
            let (bytes, rest) = cell.split_first_chunk()?;
            cell = rest;
            <$number>::from_le_bytes(*bytes)
        }};
    }
    let value = match logical(data_type) {
        Null | Dictionary(..) | RunEndEncoded(..) => return None,
        Boolean => match take!(u8) {
            0 => Value::Bool(false),
            1 => Value::Bool(true),
            _ => return None,
        },
        Int8 => take!(i8).into(),
        Int16 => take!(i16).into(),
        Int32 => take!(i32).into(),
        Int64 => take!(i64).into(),
        UInt8 => take!(u8).into(),
        UInt16 => take!(u16).into(),
        UInt32 => take!(u32).into(),
        UInt64 => take!(u64).into(),
        Float16 => take!(f16).to_f64().into(),
        Float32 => take!(f32).into(),
        Float64 => take!(f64).into(),
        &Decimal32(_, scale) => Value::Decimal {
            digits: take!(i32).into(),
            scale,
        },
        &Decimal64(_, scale) => Value::Decimal {
            digits: take!(i64).into(),
            scale,
        },
        &Decimal128(_, scale) => Value::Decimal {
            digits: i256::from_i128(take!(i128)),
            scale,
        },
        &Decimal256(_, scale) => Value::Decimal {
            digits: take!(i256),
            scale,
        },
        Date32 => Value::Date {
            days: take!(i32).into(),
        },
        Date64 => date64(take!(i64)),
        &Time32(unit) => Value::Time {
            value: take!(i32).into(),
            unit,
        },
        &Time64(unit) => Value::Time {
            value: take!(i64),
            unit,
        },
        Timestamp(unit, zone) => Value::Timestamp {
            value: take!(i64),
            unit: *unit,
            zone: zone
                .as_deref()
                .filter(|zone| is_zoned(Some(zone)))
                .map(Cow::Borrowed),
        },
        &Duration(unit) => Value::Duration {
            value: take!(i64),
            unit,
        },
        Interval(unit) => {
            let (months, days, nanos) = match unit {
                IntervalUnit::YearMonth => (take!(i32), 0, 0),
                IntervalUnit::DayTime => (0, take!(i32), i64::from(take!(i32)) * NANOS_PER_MILLI),
                IntervalUnit::MonthDayNano => (take!(i32), take!(i32), take!(i64)),
            };
            Value::Interval {
                months,
                days,
                nanos,
            }
        }
        Utf8 | LargeUtf8 | Utf8View => return str::from_utf8(cell).ok().map(Value::from),
        Binary | LargeBinary | BinaryView => return Some(cell.into()),
        FixedSizeBinary(width) => {
            return (cell.len().try_into() == Ok(*width)).then(|| cell.into());
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            Value::List(until_empty(&mut cell, |rest| child(rest, item))?)
        }
        FixedSizeList(item, size) => Value::List(
            (0..*size)
                .map(|_| child(&mut cell, item))
                .collect::<Option<_>>()?,
        ),
        Struct(fields) => {
            let named = fields
                .iter()
                .map(|field| Some((field.name().into(), child(&mut cell, field)?)));
            Value::Struct(named.collect::<Option<_>>()?)
        }
        Map(entries, _) => {
            let (key, value) = key_and_value(entries)?;
            Value::Map(until_empty(&mut cell, |rest| {
                let mut entry = next_frame(rest)??;
                let pair = (child(&mut entry, key)?, child(&mut entry, value)?);
                entry.is_empty().then_some(pair)
            })?)
        }
        Union(children, _) => {
            let stored = take!(i8);
            let (_, field) = children.iter().find(|(id, _)| *id == stored)?;
            child(&mut cell, field)?
        }
    };
    cell.is_empty().then_some(value)
}

/// Arrow wants whole days, but arrays with a time of day exist, and that must not be dropped.
fn date64(millis: i64) -> Value<'static> {
    let unit = TimeUnit::Millisecond;
    match divide_exactly(millis, per_day(unit)) {
        Some(days) => Value::Date { days },
        None => Value::Timestamp {
            value: millis,
            unit,
            zone: None,
        },
    }
}

/// Takes one framed cell off the front; `None` if there is no whole one.
pub(super) fn next_frame<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let (marker, after) = rest.split_first_chunk()?;
    *rest = after;
    match u32::from_le_bytes(*marker).checked_sub(1) {
        None => Some(None),
        Some(len) => rest.split_off(..len as usize).map(Some),
    }
}

fn child<'a>(rest: &mut &'a [u8], field: &'a Field) -> Option<Value<'a>> {
    match next_frame(rest)? {
        None => Some(Value::Null),
        Some(cell) => read(cell, field.data_type()),
    }
}

fn until_empty<'a, T>(
    rest: &mut &'a [u8],
    next: impl Fn(&mut &'a [u8]) -> Option<T>,
) -> Option<Vec<T>> {
    std::iter::from_fn(|| (!rest.is_empty()).then(|| next(rest))).collect()
}
