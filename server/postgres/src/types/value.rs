//! One value of any Arrow array, apart from how the array lays it out.

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, StructArray, downcast_dictionary_array, downcast_run_array,
};
use datafusion::arrow::datatypes::*;

use super::{DAY_NANOS, SECOND_NANOS, numeric};

pub enum Value<'a> {
    Bool(bool),
    Int(i64),
    Float4(f32),
    Float8(f64),
    /// In plain decimal digits.
    Numeric(String),
    Text(&'a str),
    Bytes(&'a [u8]),
    Date {
        days: i64,
    },
    Time {
        nanos: i128,
    },
    Timestamp {
        nanos: i128,
        has_zone: bool,
    },
    Interval {
        months: i32,
        days: i32,
        nanos: i128,
    },
    List(ArrayRef),
    /// A row of the array.
    Struct(&'a StructArray, usize),
    /// Its keys and values.
    Map(StructArray),
}

impl<'a> Value<'a> {
    /// `None` for a null.
    pub fn at(array: &'a dyn Array, row: usize) -> Option<Self> {
        use {DataType as T, IntervalUnit::*, TimeUnit::*};
        macro_rules! get {
            ($type:ty) => {
                array.as_primitive::<$type>().value(row)
            };
        }
        macro_rules! nanos {
            ($unit:expr; $($case:pat => $type:ty),*) => {
                unit_nanos($unit) * match $unit { $($case => i128::from(get!($type))),* }
            };
        }
        let interval = |months, days, nanos| Self::Interval {
            months,
            days,
            nanos,
        };
        if array.is_null(row) {
            return None;
        }
        Some(match array.data_type() {
            T::Null => return None,
            T::Boolean => Self::Bool(array.as_boolean().value(row)),
            T::Int8 => Self::Int(get!(Int8Type).into()),
            T::Int16 => Self::Int(get!(Int16Type).into()),
            T::Int32 => Self::Int(get!(Int32Type).into()),
            T::Int64 => Self::Int(get!(Int64Type)),
            T::UInt8 => Self::Int(get!(UInt8Type).into()),
            T::UInt16 => Self::Int(get!(UInt16Type).into()),
            T::UInt32 => Self::Int(get!(UInt32Type).into()),
            T::UInt64 => Self::Numeric(get!(UInt64Type).to_string()),
            T::Float16 => Self::Float4(get!(Float16Type).into()),
            T::Float32 => Self::Float4(get!(Float32Type)),
            T::Float64 => Self::Float8(get!(Float64Type)),
            T::Decimal32(_, scale) => Self::Numeric(numeric::scaled(get!(Decimal32Type), *scale)),
            T::Decimal64(_, scale) => Self::Numeric(numeric::scaled(get!(Decimal64Type), *scale)),
            T::Decimal128(_, scale) => Self::Numeric(numeric::scaled(get!(Decimal128Type), *scale)),
            T::Decimal256(_, scale) => Self::Numeric(numeric::scaled(get!(Decimal256Type), *scale)),
            T::Utf8 => Self::Text(array.as_string::<i32>().value(row)),
            T::LargeUtf8 => Self::Text(array.as_string::<i64>().value(row)),
            T::Utf8View => Self::Text(array.as_string_view().value(row)),
            T::Binary => Self::Bytes(array.as_binary::<i32>().value(row)),
            T::LargeBinary => Self::Bytes(array.as_binary::<i64>().value(row)),
            T::BinaryView => Self::Bytes(array.as_binary_view().value(row)),
            T::FixedSizeBinary(_) => Self::Bytes(array.as_fixed_size_binary().value(row)),
            T::Date32 => Self::Date {
                days: get!(Date32Type).into(),
            },
            T::Date64 => Self::Date {
                days: get!(Date64Type).div_euclid((DAY_NANOS / 1_000_000) as i64),
            },
            T::Time32(unit) | T::Time64(unit) => Self::Time {
                nanos: nanos!(unit; Second => Time32SecondType,
                    Millisecond => Time32MillisecondType, Microsecond => Time64MicrosecondType,
                    Nanosecond => Time64NanosecondType),
            },
            T::Timestamp(unit, zone) => Self::Timestamp {
                nanos: nanos!(unit; Second => TimestampSecondType,
                    Millisecond => TimestampMillisecondType,
                    Microsecond => TimestampMicrosecondType,
                    Nanosecond => TimestampNanosecondType),
                has_zone: zone.is_some(),
            },
            T::Duration(unit) => {
                let nanos = nanos!(unit; Second => DurationSecondType,
                    Millisecond => DurationMillisecondType, Microsecond => DurationMicrosecondType,
                    Nanosecond => DurationNanosecondType);
                interval(0, 0, nanos)
            }
            T::Interval(YearMonth) => interval(get!(IntervalYearMonthType), 0, 0),
            T::Interval(DayTime) => {
                let value = get!(IntervalDayTimeType);
                interval(0, value.days, i128::from(value.milliseconds) * 1_000_000)
            }
            T::Interval(MonthDayNano) => {
                let value = get!(IntervalMonthDayNanoType);
                interval(value.months, value.days, value.nanoseconds.into())
            }
            T::List(_) => Self::List(array.as_list::<i32>().value(row)),
            T::LargeList(_) => Self::List(array.as_list::<i64>().value(row)),
            T::ListView(_) => Self::List(array.as_list_view::<i32>().value(row)),
            T::LargeListView(_) => Self::List(array.as_list_view::<i64>().value(row)),
            T::FixedSizeList(..) => Self::List(array.as_fixed_size_list().value(row)),
            T::Struct(_) => Self::Struct(array.as_struct(), row),
            T::Map(..) => Self::Map(array.as_map().value(row)),
            T::Union(..) => {
                let union = array.as_union();
                Self::at(union.child(union.type_id(row)), union.value_offset(row))?
            }
            T::Dictionary(..) => downcast_dictionary_array! {
                array => Self::at(array.values(), array.key(row)?)?,
                other => unreachable!("{other} is a dictionary"),
            },
            T::RunEndEncoded(..) => downcast_run_array! {
                array => Self::at(array.values(), array.get_physical_index(row))?,
                other => unreachable!("{other} is run-end encoded"),
            },
        })
    }

    pub fn all(array: &'a dyn Array) -> impl Iterator<Item = Option<Self>> {
        (0..array.len()).map(move |row| Self::at(array, row))
    }
}

fn unit_nanos(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => SECOND_NANOS,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}
