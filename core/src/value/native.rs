//! Rust's own types to and from values.

use std::borrow::Cow;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow_buffer::i256;
use arrow_schema::TimeUnit;

use super::display::short;
use super::{Value, number};
use crate::error::{Error, Result, invalid};

macro_rules! into_value {
    ($($source:ty),+ => $variant:ident) => {$(
        impl<'a> From<$source> for Value<'a> {
            #[inline]
            fn from(source: $source) -> Self {
                Value::$variant(source.into())
            }
        }
    )+};
}

into_value!(bool => Bool);
into_value!(i8, i16, i32, i64 => Int);
into_value!(u8, u16, u32, u64 => UInt);
into_value!(f32, f64 => Float);
into_value!(&'a str, &'a String, String, Cow<'a, str> => Str);
into_value!(&'a [u8], &'a Vec<u8>, Vec<u8> => Bytes);

impl<'a, const N: usize> From<&'a [u8; N]> for Value<'a> {
    fn from(bytes: &'a [u8; N]) -> Self {
        bytes.as_slice().into()
    }
}

impl From<isize> for Value<'_> {
    fn from(number: isize) -> Self {
        Value::Int(number as i64)
    }
}

impl From<usize> for Value<'_> {
    fn from(number: usize) -> Self {
        Value::UInt(number as u64)
    }
}

impl From<i128> for Value<'_> {
    fn from(number: i128) -> Self {
        let wide = Value::Decimal {
            digits: i256::from_i128(number),
            scale: 0,
        };
        number.try_into().map_or(wide, Value::Int)
    }
}

impl From<u128> for Value<'_> {
    fn from(number: u128) -> Self {
        let wide = Value::Decimal {
            digits: i256::from_parts(number, 0),
            scale: 0,
        };
        number.try_into().map_or(wide, Value::UInt)
    }
}

/// A timestamp in UTC. Nanoseconds reach from 1677 to 2262; beyond, it takes a coarser unit if that
/// is exact, and is otherwise a decimal number of seconds, which no timestamp column accepts.
impl From<SystemTime> for Value<'_> {
    fn from(time: SystemTime) -> Self {
        let nanos = match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        };
        let mut count = nanos;
        for unit in super::temporal::UNITS.into_iter().rev() {
            if let Ok(value) = count.try_into() {
                return Value::Timestamp {
                    value,
                    unit,
                    zone: Some("UTC".into()),
                };
            }
            if unit == TimeUnit::Second || count % 1_000 != 0 {
                break;
            }
            count /= 1_000;
        }
        Value::Decimal {
            digits: i256::from_i128(nanos),
            scale: 9,
        }
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

/// Borrows text and bytes.
impl<'a> From<&'a Value<'_>> for Value<'a> {
    #[inline]
    fn from(value: &'a Value<'_>) -> Self {
        match value {
            Value::Str(text) => Value::Str(Cow::Borrowed(text)),
            Value::Bytes(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
            Value::Timestamp { value, unit, zone } => Value::Timestamp {
                value: *value,
                unit: *unit,
                zone: zone.as_deref().map(Cow::Borrowed),
            },
            other => other.clone(),
        }
    }
}

/// A Rust type that a value can be read as, when nothing is lost.
///
/// An integer type reads a date, time, timestamp or duration as its raw count. Only an `Option` or
/// a [`Value`] reads a null.
pub trait FromValue<'a>: Sized {
    /// Fails with [`Error::InvalidData`] if the value does not fit.
    fn from_value(value: Value<'a>) -> Result<Self>;
}

#[cold]
fn unreadable(value: &Value, rust_type: &str) -> Error {
    match value {
        Value::Null => invalid!("null cannot be read as {rust_type}; read it as an Option"),
        _ => invalid!("{} cannot be read as {rust_type}", short(value)),
    }
}

#[inline]
fn integer_or_count<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    match *value {
        Value::Date { days: value }
        | Value::Time { value, .. }
        | Value::Timestamp { value, .. }
        | Value::Duration { value, .. } => i128::from(value).try_into().ok(),
        _ => number::to_integer(value),
    }
}

macro_rules! number_from_value {
    ($($target:ty $(as $variant:path)?),+ => $read:path) => {$(
        impl FromValue<'_> for $target {
            #[inline(always)]
            fn from_value(value: Value<'_>) -> Result<Self> {
                fn convert(value: Value) -> Result<$target> {
                    $read(&value).ok_or_else(|| unreadable(&value, stringify!($target)))
                }
                $(if let $variant(number) = value {
                    // It owns nothing, but dropping it would cost a call.
                    std::mem::forget(value);
                    return Ok(number);
                })?
                convert(value)
            }
        }
    )+};
}

number_from_value!(i8, i16, i32, i64 as Value::Int, i128, isize => integer_or_count);
number_from_value!(u8, u16, u32, u64, usize => integer_or_count);
number_from_value!(f32 => number::to_f32);
number_from_value!(f64 as Value::Float => number::to_f64);

impl FromValue<'_> for bool {
    #[inline]
    fn from_value(value: Value<'_>) -> Result<Self> {
        match value {
            Value::Bool(flag) => Ok(flag),
            other => Err(unreadable(&other, "bool")),
        }
    }
}

impl<'a> FromValue<'a> for &'a str {
    #[inline]
    fn from_value(value: Value<'a>) -> Result<Self> {
        match value {
            Value::Str(Cow::Borrowed(text)) => Ok(text),
            Value::Bytes(Cow::Borrowed(bytes)) => {
                str::from_utf8(bytes).map_err(|_| unreadable(&value, "&str"))
            }
            Value::Str(Cow::Owned(_)) => Err(unreadable(&value, "&str, since it is not borrowed")),
            other => Err(unreadable(&other, "&str")),
        }
    }
}

impl<'a> FromValue<'a> for &'a [u8] {
    #[inline]
    fn from_value(value: Value<'a>) -> Result<Self> {
        match value {
            Value::Bytes(Cow::Borrowed(bytes)) => Ok(bytes),
            Value::Str(Cow::Borrowed(text)) => Ok(text.as_bytes()),
            Value::Bytes(_) | Value::Str(_) => {
                Err(unreadable(&value, "&[u8], since it is not borrowed"))
            }
            other => Err(unreadable(&other, "&[u8]")),
        }
    }
}

impl FromValue<'_> for String {
    fn from_value(value: Value<'_>) -> Result<Self> {
        match value {
            Value::Str(text) => Ok(text.into_owned()),
            Value::Bytes(bytes) => String::from_utf8(bytes.into_owned())
                .map_err(|error| unreadable(&error.as_bytes().into(), "String")),
            other => Err(unreadable(&other, "String")),
        }
    }
}

impl FromValue<'_> for Vec<u8> {
    fn from_value(value: Value<'_>) -> Result<Self> {
        match value {
            Value::Bytes(bytes) => Ok(bytes.into_owned()),
            Value::Str(text) => Ok(text.into_owned().into_bytes()),
            other => Err(unreadable(&other, "Vec<u8>")),
        }
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    #[inline]
    fn from_value(value: Value<'a>) -> Result<Self> {
        match value {
            Value::Null => Ok(None),
            other => T::from_value(other).map(Some),
        }
    }
}

impl<'a> FromValue<'a> for Value<'a> {
    #[inline]
    fn from_value(value: Value<'a>) -> Result<Self> {
        Ok(value)
    }
}
