//! What an explicit cast adds to a conversion: text to and from numbers, times and booleans, and
//! booleans to and from integers. Text must be spelled the way that its value prints.

use arrow_array::types::Date32Type;
use arrow_cast::parse::Parser;
use arrow_schema::{DataType, TimeUnit};

use super::Value;
use super::number::{Decimal, to_integer};
use super::temporal::{UNITS, per_day, per_second, rescale};

/// The value as the kind that `to` holds. `None` leaves it for `encode` to take or refuse.
pub(super) fn change_kind(value: &Value, to: &DataType) -> Option<Value<'static>> {
    match value {
        Value::Str(text) => from_text(text, to),
        _ if to.is_string() => to_text(value).map(Value::from),
        Value::Bool(flag) if to.is_integer() => Some(Value::Int((*flag).into())),
        Value::Int(_) | Value::UInt(_) if *to == DataType::Boolean => to_integer::<u8>(value)
            .filter(|bit| *bit <= 1)
            .map(|bit| Value::Bool(bit == 1)),
        _ => None,
    }
}

fn to_text(value: &Value) -> Option<String> {
    let text = || value.to_string();
    match value {
        Value::Bool(_)
        | Value::Int(_)
        | Value::UInt(_)
        | Value::Float(_)
        | Value::Decimal { .. } => Some(text()),
        Value::Duration { value, .. } => Some(value.to_string()),
        Value::Date { .. } | Value::Timestamp { .. } => {
            Some(text()).filter(|text| date_or_timestamp(text).is_some())
        }
        Value::Time { .. } => Some(text()).filter(|text| clock(text).is_some()),
        _ => None,
    }
}

fn from_text(text: &str, to: &DataType) -> Option<Value<'static>> {
    let as_printed = |value: &Value| value.to_string() == text;
    match to {
        DataType::Boolean => text.parse().ok().map(Value::Bool),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => date_or_timestamp(text),
        DataType::Time32(_) | DataType::Time64(_) => {
            clock(text).map(|(value, unit)| Value::Time { value, unit })
        }
        _ if to.is_integer() || matches!(to, DataType::Duration(_)) => text
            .parse::<i128>()
            .ok()
            .map(Value::from)
            .filter(as_printed),
        _ if to.is_decimal() => Decimal::parse(text)?.to_value().filter(as_printed),
        _ if to.is_floating() => {
            let float: f64 = text.parse().ok()?;
            // A whole number may come with or without its ".0".
            Some(Value::Float(float)).filter(|value| as_printed(value) || float.to_string() == text)
        }
        _ => None,
    }
}

/// Reads `2024-02-29`, then perhaps ` 12:00:00.5` or `T12:00:00.5`, then perhaps `Z` or `+00:00`.
fn date_or_timestamp(text: &str) -> Option<Value<'static>> {
    let (day, rest) = text.split_at_checked("YYYY-MM-DD".len())?;
    let days = Date32Type::parse(day)?.into();
    let date = Some(Value::Date { days }).filter(|date| date.to_string() == day)?;
    if rest.is_empty() {
        return Some(date);
    }
    let rest = rest.strip_prefix([' ', 'T'])?;
    let in_utc = rest
        .strip_suffix('Z')
        .or_else(|| rest.strip_suffix("+00:00"));
    let (time, unit) = clock(in_utc.unwrap_or(rest))?;
    // The first day that nanoseconds reach begins before they do, so the sum needs more room.
    let value = (i128::from(days) * i128::from(per_day(unit)) + i128::from(time))
        .try_into()
        .ok()?;
    Some(Value::Timestamp {
        value,
        unit,
        zone: in_utc.map(|_| "UTC".into()),
    })
}

/// Reads `12:00:00` with up to nine more digits, in the coarsest unit that is exact.
fn clock(text: &str) -> Option<(i64, TimeUnit)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let digits = |text: &str, lengths: std::ops::RangeInclusive<usize>| {
        let is_plain =
            lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse::<i64>().ok().filter(|_| is_plain)
    };
    let mut parts = whole.splitn(3, ':');
    let mut seconds = 0;
    for limit in [24, 60, 60] {
        seconds = seconds * 60 + digits(parts.next()?, 2..=2).filter(|part| *part < limit)?;
    }
    let nanos = seconds * per_second(TimeUnit::Nanosecond)
        + digits(fraction, 1..=9)? * 10_i64.pow(9 - fraction.len() as u32);
    UNITS
        .into_iter()
        .find_map(|unit| Some((rescale(nanos, TimeUnit::Nanosecond, unit)?, unit)))
}
