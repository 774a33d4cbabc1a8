//! Values as text, in full and shortened for messages.

use std::fmt::{self, Display, Formatter, Write};

use arrow_array::temporal_conversions::as_date;
use arrow_array::types::Date32Type;
use arrow_schema::TimeUnit;

use super::Value;
use super::number::Decimal;
use super::temporal::{is_zoned, per_day, per_second, unit_name};
use crate::limits;

/// The most that a message shows of a value, a name or a type.
const SHORT_BYTES: usize = 120;

/// The start of what `item` prints. Printing stops there.
pub(super) fn short(item: impl Display) -> String {
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fits = text.floor_char_boundary(SHORT_BYTES - self.0.len());
            self.0.push_str(&text[..fits]);
            if fits == text.len() {
                Ok(())
            } else {
                Err(fmt::Error)
            }
        }
    }
    let mut out = Bounded(String::new());
    match write!(out, "{item}") {
        Ok(()) => out.0,
        Err(fmt::Error) => out.0 + "...",
    }
}

/// Text is quoted, and a timestamp with a zone is shown in UTC.
impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_value(f, self, 0)
    }
}

fn write_value(f: &mut Formatter<'_>, value: &Value, depth: usize) -> fmt::Result {
    if depth > limits::NESTING {
        return f.write_str("...");
    }
    match value {
        Value::Null => f.write_str("null"),
        Value::Bool(flag) => write!(f, "{flag}"),
        Value::Int(number) => write!(f, "{number}"),
        Value::UInt(number) => write!(f, "{number}"),
        Value::Float(number) => write!(f, "{number:?}"),
        Value::Decimal { digits, scale } => Decimal::new(*digits, *scale).fmt(f),
        Value::Str(text) => write!(f, "{text:?}"),
        Value::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
        Value::Date { days } => match calendar_day(*days) {
            Some(day) => write!(f, "{day}"),
            None => write!(f, "{days} days from 1970"),
        },
        Value::Time { value, unit } if (0..per_day(*unit)).contains(value) => {
            write_clock(f, *value, *unit)
        }
        Value::Time { value, unit } => write!(f, "{value} {} from midnight", unit_name(*unit)),
        Value::Timestamp { value, unit, zone } => {
            let Some(day) = calendar_day(value.div_euclid(per_day(*unit))) else {
                return write!(f, "{value} {} from 1970", unit_name(*unit));
            };
            write!(f, "{day} ")?;
            write_clock(f, value.rem_euclid(per_day(*unit)), *unit)?;
            f.write_str(if is_zoned(zone.as_deref()) { "Z" } else { "" })
        }
        Value::Duration { value, unit } => write!(f, "{value} {}", unit_name(*unit)),
        Value::Interval {
            months,
            days,
            nanos,
        } => write!(f, "{months} months {days} days {nanos} ns"),
        Value::List(items) => write_joined(f, ["[", "]"], items, |f, item| {
            write_value(f, item, depth + 1)
        }),
        Value::Struct(fields) => write_joined(f, ["{", "}"], fields, |f, (name, value)| {
            write!(f, "{name}: ")?;
            write_value(f, value, depth + 1)
        }),
        Value::Map(entries) => write_joined(f, ["{", "}"], entries, |f, (key, value)| {
            write_value(f, key, depth + 1)?;
            f.write_str(": ")?;
            write_value(f, value, depth + 1)
        }),
    }
}

pub(super) fn write_joined<T>(
    f: &mut Formatter<'_>,
    [open, close]: [&str; 2],
    items: impl IntoIterator<Item = T>,
    write_item: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            f.write_str(", ")?;
        }
        write_item(f, item)?;
    }
    f.write_str(close)
}

fn calendar_day(days: i64) -> Option<impl Display> {
    // `as_date` wraps a count of more than 32 bits.
    as_date::<Date32Type>(i32::try_from(days).ok()?.into())
}

fn write_clock(f: &mut Formatter<'_>, count: i64, unit: TimeUnit) -> fmt::Result {
    let (seconds, fraction) = (count / per_second(unit), count % per_second(unit));
    write!(
        f,
        "{:02}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )?;
    match per_second(unit).ilog10() as usize {
        0 => Ok(()),
        places => write!(f, ".{fraction:0places$}"),
    }
}
