//! Reads a JavaScript value in the light of its column.
//!
//! JavaScript has one kind of number, one kind of date and no decimal, so what a value means
//! depends on where it goes. Whether it then converts without loss is for the core to say.

use arrow_buffer::i256;
use arrow_schema::{DataType, Field, TimeUnit};
use ticktable::{Result, Value};

use crate::error::refused;

/// Every whole number up to this size has an exact `f64`.
const SAFE_INTEGER: f64 = (1u64 << 53) as f64;

/// The type of a column's values, whatever their encoding.
pub fn logical(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => logical(values),
        DataType::RunEndEncoded(_, values) => logical(values.data_type()),
        other => other,
    }
}

/// The type of the items of any kind of list.
pub fn item_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => Some(item.data_type()),
        _ => None,
    }
}

/// The types of a map's keys and values.
pub fn entry_types(data_type: &DataType) -> Option<(&DataType, &DataType)> {
    let DataType::Map(entries, _) = data_type else {
        return None;
    };
    let DataType::Struct(fields) = entries.data_type() else {
        return None;
    };
    Some((fields.first()?.data_type(), fields.get(1)?.data_type()))
}

/// Fits the parts of a key or of a bound to their columns.
pub fn fit_all<'f>(values: &mut [Value], fields: impl Iterator<Item = &'f Field>) -> Result<()> {
    values
        .iter_mut()
        .zip(fields)
        .try_for_each(|(value, field)| fit_column(value, field))
}

pub fn fit_column(value: &mut Value, field: &Field) -> Result<()> {
    fit(value, field.data_type())
        .map_err(|error| refused(format_args!("column {:?}: {error}", field.name())))
}

fn fit(value: &mut Value, data_type: &DataType) -> Result<()> {
    let data_type = logical(data_type);
    match (&mut *value, data_type) {
        // `Date.now()` would otherwise pass for a moment in 1970.
        (Value::Float(number), DataType::Timestamp(unit, _)) if *unit != TimeUnit::Millisecond => {
            return Err(refused(format_args!(
                "the unit of the number {number} is unclear; give a Date, or a bigint that counts \
                 the column's own unit"
            )));
        }
        (Value::Float(number), _)
            if (data_type.is_integer() || data_type.is_temporal()) && is_whole(*number) =>
        {
            *value = Value::Int(*number as i64);
        }
        (Value::Timestamp { zone, .. }, _) if !takes_zones(data_type) => *zone = None,
        (Value::Str(text), _) if data_type.is_decimal() => {
            if let Some(decimal) = decimal(text) {
                *value = decimal;
            }
        }
        (Value::Bytes(bytes), _) if item_type(data_type).is_some() => {
            *value = Value::List(bytes.iter().map(|&byte| Value::Int(byte.into())).collect());
        }
        (Value::Struct(parts), DataType::Interval(_)) => {
            let mut counts = [0; 3];
            for (name, part) in parts {
                let place = ["months", "days", "nanos"].iter().position(|it| it == name);
                fit(part, &DataType::Int64)?;
                let (Some(place), Value::Int(count)) = (place, part) else {
                    return Err(refused("an interval has whole months, days and nanos"));
                };
                counts[place] = *count;
            }
            let narrow = |count| i32::try_from(count).map_err(|_| refused("too long an interval"));
            *value = Value::Interval {
                months: narrow(counts[0])?,
                days: narrow(counts[1])?,
                nanos: counts[2],
            };
        }
        (Value::List(_) | Value::Struct(_) | Value::Map(_), _) => fit_parts(value, data_type)?,
        _ => {}
    }
    Ok(())
}

fn fit_parts(value: &mut Value, data_type: &DataType) -> Result<()> {
    match (value, data_type, entry_types(data_type)) {
        (Value::Struct(parts), DataType::Struct(fields), _) => {
            for (name, part) in parts {
                if let Some((_, field)) = fields.find(name) {
                    fit(part, field.data_type())?;
                }
            }
        }
        (Value::Struct(parts), _, Some((_, item))) => {
            parts.iter_mut().try_for_each(|(_, part)| fit(part, item))?;
        }
        (Value::Map(entries), _, Some((key, item))) => {
            for entry in entries {
                fit(&mut entry.0, key)?;
                fit(&mut entry.1, item)?;
            }
        }
        (Value::List(pairs), _, Some((key, item))) => {
            for pair in pairs {
                if let Value::List(pair) = pair {
                    let mut typed = pair.iter_mut().zip([key, item]);
                    typed.try_for_each(|(part, data_type)| fit(part, data_type))?;
                }
            }
        }
        (Value::List(items), _, None) => {
            if let Some(item) = item_type(data_type) {
                items.iter_mut().try_for_each(|part| fit(part, item))?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn is_whole(number: f64) -> bool {
    number.abs() <= SAFE_INTEGER && number as i64 as f64 == number
}

/// Elsewhere a `Date` stands for its reading in UTC.
fn takes_zones(data_type: &DataType) -> bool {
    match data_type {
        DataType::Timestamp(_, zone) => zone.is_some(),
        DataType::Union(fields, _) => fields.iter().any(|(_, it)| takes_zones(it.data_type())),
        _ => false,
    }
}

/// Parses text such as `-12.50`.
fn decimal(text: &str) -> Option<Value<'static>> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let unsigned = whole.strip_prefix('-').unwrap_or(whole);
    let mut figures = unsigned.bytes().chain(fraction.bytes());
    if unsigned.is_empty() || !figures.all(|figure| figure.is_ascii_digit()) {
        return None;
    }
    Some(Value::Decimal {
        digits: i256::from_string(&[whole, fraction].concat())?,
        scale: fraction.len().try_into().ok()?,
    })
}
