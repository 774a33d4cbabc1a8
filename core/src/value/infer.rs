//! A column's type from its first values.

use std::collections::HashMap;

use arrow_schema::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, IntervalUnit, TimeUnit,
};

use super::Value;
use super::display::short;
use super::number::to_decimal;
use super::temporal::is_zoned;
use crate::error::{Result, invalid};
use crate::limits;

/// The type for a column of these values: `null` if there are only nulls.
///
/// Later rows have to fit it too, so numbers get their full width: `int64`, `double`, or a decimal
/// of 38 digits (76 if need be). Times get the finest unit among them, and the first zone.
pub fn infer_type(values: &[Value]) -> Result<DataType> {
    infer(values.iter(), 0)
}

/// Values that can share a column.
#[derive(PartialEq)]
enum Family {
    Bool,
    Number,
    Bytes,
    WallClock,
    Instant,
    Time,
    Duration,
    Interval,
    List,
    Struct,
    Map,
}

fn family(value: &Value) -> Option<Family> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => Family::Bool,
        Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Decimal { .. } => Family::Number,
        Value::Str(_) | Value::Bytes(_) => Family::Bytes,
        Value::Timestamp { zone, .. } if is_zoned(zone.as_deref()) => Family::Instant,
        Value::Date { .. } | Value::Timestamp { .. } => Family::WallClock,
        Value::Time { .. } => Family::Time,
        Value::Duration { .. } => Family::Duration,
        Value::Interval { .. } => Family::Interval,
        Value::List(_) => Family::List,
        Value::Struct(_) => Family::Struct,
        Value::Map(_) => Family::Map,
    })
}

fn infer<'a>(values: impl IntoIterator<Item = &'a Value<'a>>, depth: usize) -> Result<DataType> {
    if depth > limits::NESTING {
        return Err(invalid!(
            "a value is nested more than {} levels deep",
            limits::NESTING
        ));
    }
    let values: Vec<_> = values
        .into_iter()
        .filter(|value| **value != Value::Null)
        .collect();
    let Some(&first) = values.first() else {
        return Ok(DataType::Null);
    };
    if let Some(other) = values.iter().find(|value| family(value) != family(first)) {
        return Err(invalid!(
            "no type holds both {} and {}",
            short(first),
            short(other)
        ));
    }
    let finest = values.iter().filter_map(|value| unit(value)).max();
    Ok(match (first, finest) {
        (Value::Timestamp { zone, .. }, Some(unit)) => {
            DataType::Timestamp(unit, zone.as_deref().map(Into::into))
        }
        (Value::Date { .. }, Some(unit)) => DataType::Timestamp(unit, None),
        (Value::Date { .. }, None) => DataType::Date32,
        (Value::Time { .. }, Some(unit)) if unit < TimeUnit::Microsecond => DataType::Time32(unit),
        (Value::Time { .. }, Some(unit)) => DataType::Time64(unit),
        (_, Some(unit)) => DataType::Duration(unit),
        (Value::Bool(_), _) => DataType::Boolean,
        (Value::Str(_), _) if values.iter().all(|value| matches!(value, Value::Str(_))) => {
            DataType::Utf8
        }
        (Value::Str(_) | Value::Bytes(_), _) => DataType::Binary,
        (Value::Interval { .. }, _) => DataType::Interval(IntervalUnit::MonthDayNano),
        (Value::List(_), _) => list_type(&values, depth)?,
        (Value::Struct(_), _) => struct_type(&values, depth)?,
        (Value::Map(_), _) => map_type(&values, depth)?,
        _ => number_type(&values)?,
    })
}

fn unit(value: &Value) -> Option<TimeUnit> {
    match *value {
        Value::Time { unit, .. } | Value::Timestamp { unit, .. } | Value::Duration { unit, .. } => {
            Some(unit)
        }
        _ => None,
    }
}

fn number_type(values: &[&Value]) -> Result<DataType> {
    let (mut signed, mut negative, mut past_int64, mut scale) = (false, false, false, None);
    for value in values {
        match **value {
            Value::Int(number) => (signed, negative) = (true, negative || number < 0),
            Value::UInt(number) => past_int64 |= i64::try_from(number).is_err(),
            Value::Decimal { scale: own, .. } => scale = scale.max(Some(own.max(0))),
            _ => return Ok(DataType::Float64),
        }
    }
    let scale = match scale {
        None if signed && !past_int64 => return Ok(DataType::Int64),
        None if !negative => return Ok(DataType::UInt64),
        scale => scale.unwrap_or(0),
    };
    let first_misfit = |precision: u8| {
        values.iter().find(|value| {
            scale.unsigned_abs() > precision || to_decimal(value, precision, scale).is_none()
        })
    };
    if first_misfit(DECIMAL128_MAX_PRECISION).is_none() {
        return Ok(DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale));
    }
    match first_misfit(DECIMAL256_MAX_PRECISION) {
        None => Ok(DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale)),
        Some(value) => Err(invalid!(
            "no decimal type holds {} with {scale} digits after the point",
            short(value)
        )),
    }
}

fn list_type(values: &[&Value], depth: usize) -> Result<DataType> {
    let items = values.iter().flat_map(|value| match value {
        Value::List(items) => items.as_slice(),
        _ => &[],
    });
    Ok(DataType::new_list(
        infer(items.collect::<Vec<_>>(), depth + 1)?,
        true,
    ))
}

/// Every field that any value has, in order of first appearance.
fn struct_type(values: &[&Value], depth: usize) -> Result<DataType> {
    let mut positions = HashMap::new();
    let mut columns: Vec<(&str, Vec<&Value>)> = Vec::new();
    for value in values {
        let Value::Struct(fields) = value else {
            continue;
        };
        for (name, value) in fields {
            let position = *positions.entry(name).or_insert_with(|| {
                columns.push((name, Vec::new()));
                columns.len() - 1
            });
            columns[position].1.push(value);
        }
    }
    let fields = columns
        .into_iter()
        .map(|(name, values)| match infer(values, depth + 1) {
            Ok(data_type) => Ok(Field::new(name, data_type, true)),
            Err(error) => Err(error.within("field", &short(name))),
        });
    Ok(DataType::Struct(fields.collect::<Result<_>>()?))
}

fn map_type(values: &[&Value], depth: usize) -> Result<DataType> {
    let entries = values.iter().flat_map(|value| match value {
        Value::Map(entries) => entries.as_slice(),
        _ => &[],
    });
    let (keys, values): (Vec<_>, Vec<_>) = entries.map(|(key, value)| (key, value)).unzip();
    // Keys cannot be null, so maps that are all empty get the commonest key type.
    let key = match infer(keys, depth + 2)? {
        DataType::Null => DataType::Utf8,
        key => key,
    };
    let fields = vec![
        Field::new("key", key, false),
        Field::new("value", infer(values, depth + 2)?, true),
    ];
    Ok(DataType::Map(
        Field::new_struct("entries", fields, false).into(),
        false,
    ))
}
