//! Single values, the names of types, and conversions that lose nothing.
//!
//! The engine knows only cells: values as bytes. This module turns what callers give into cells
//! and arrays of a column's exact type, and cells back into values.

mod array;
mod cast;
mod collation;
mod convert;
mod decode;
mod display;
mod encode;
mod infer;
mod kernels;
mod native;
mod number;
mod parse_type;
mod temporal;
#[cfg(test)]
mod tests;
mod type_name;

use std::borrow::Cow;

use arrow_buffer::i256;
use arrow_schema::{DataType, Field, TimeUnit};

pub use array::array_of_values;
pub(crate) use collation::Collation;
pub(crate) use convert::{cast, convert};
pub(crate) use decode::decode;
pub(crate) use encode::{as_word, encode};
pub use infer::infer_type;
pub use native::FromValue;
pub use parse_type::parse_type;
pub use type_name::type_name;

/// One value of any Arrow type, whatever its width or layout.
///
/// A value goes into a column of any type that holds it without loss, and is refused otherwise.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No value.
    Null,
    /// True or false.
    Bool(bool),
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    UInt(u64),
    /// A floating-point number.
    Float(f64),
    /// The number `digits * 10^-scale`. Also carries integers of more than 64 bits.
    Decimal {
        /// The number without its decimal point.
        digits: i256,
        /// How many of the digits follow the point.
        scale: i8,
    },
    /// Text.
    Str(Cow<'a, str>),
    /// Binary data.
    Bytes(Cow<'a, [u8]>),
    /// A calendar day.
    Date {
        /// Days since 1970-01-01.
        days: i64,
    },
    /// A time of day.
    Time {
        /// Units since midnight.
        value: i64,
        /// What `value` counts.
        unit: TimeUnit,
    },
    /// An instant or, without a zone, the reading of a wall clock.
    Timestamp {
        /// Units since the start of 1970; in UTC if there is a zone.
        value: i64,
        /// What `value` counts.
        unit: TimeUnit,
        /// The zone to show it in, such as `Europe/Paris` or `+01:00`.
        zone: Option<Cow<'a, str>>,
    },
    /// An exact length of time.
    Duration {
        /// The number of units.
        value: i64,
        /// What `value` counts.
        unit: TimeUnit,
    },
    /// A calendar length of time, whose parts are independent.
    Interval {
        /// Whole months.
        months: i32,
        /// Whole days.
        days: i32,
        /// Nanoseconds.
        nanos: i64,
    },
    /// The items of a list.
    List(Vec<Value<'a>>),
    /// Named fields.
    Struct(Vec<(Cow<'a, str>, Value<'a>)>),
    /// Keys and their values, in order.
    Map(Vec<(Value<'a>, Value<'a>)>),
}

impl Value<'_> {
    /// Copies whatever the value borrows.
    pub fn into_owned(self) -> Value<'static> {
        fn own(text: Cow<'_, str>) -> Cow<'static, str> {
            Cow::Owned(text.into_owned())
        }
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(flag),
            Self::Int(number) => Value::Int(number),
            Self::UInt(number) => Value::UInt(number),
            Self::Float(number) => Value::Float(number),
            Self::Decimal { digits, scale } => Value::Decimal { digits, scale },
            Self::Str(text) => Value::Str(own(text)),
            Self::Bytes(bytes) => Value::Bytes(Cow::Owned(bytes.into_owned())),
            Self::Date { days } => Value::Date { days },
            Self::Time { value, unit } => Value::Time { value, unit },
            Self::Timestamp { value, unit, zone } => Value::Timestamp {
                value,
                unit,
                zone: zone.map(own),
            },
            Self::Duration { value, unit } => Value::Duration { value, unit },
            Self::Interval {
                months,
                days,
                nanos,
            } => Value::Interval {
                months,
                days,
                nanos,
            },
            Self::List(items) => Value::List(items.into_iter().map(Value::into_owned).collect()),
            Self::Struct(fields) => Value::Struct(
                fields
                    .into_iter()
                    .map(|(name, value)| (own(name), value.into_owned()))
                    .collect(),
            ),
            Self::Map(entries) => Value::Map(
                entries
                    .into_iter()
                    .map(|(key, value)| (key.into_owned(), value.into_owned()))
                    .collect(),
            ),
        }
    }
}

/// The type of the values, looking through dictionary and run-end encoding.
fn logical(mut data_type: &DataType) -> &DataType {
    loop {
        data_type = match data_type {
            DataType::Dictionary(_, values) => values,
            DataType::RunEndEncoded(_, values) => values.data_type(),
            plain => return plain,
        };
    }
}

/// The item of a list in any layout.
fn list_item(data_type: &DataType) -> Option<&Field> {
    use DataType::*;
    match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// The key and the value of a map's entries; `None` if the type is malformed.
fn key_and_value(entries: &Field) -> Option<(&Field, &Field)> {
    match entries.data_type() {
        DataType::Struct(fields) if fields.len() == 2 => Some((&fields[0], &fields[1])),
        _ => None,
    }
}
