//! Arrow's types as Postgres's.
//!
//! A value arrives exactly, or as text. arrow-pg's encoder does not promise that: it cuts
//! nanoseconds, fails on decimals of over 28 digits, and gives a distant date as null.

mod binary;
mod json;
mod numeric;
mod parameter;
mod text;
mod value;

use bytes::BytesMut;
use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use pgwire::api::Type;

pub use binary::put_field;
pub use numeric::decimal_type;
pub use parameter::{arrow_type, parameter};

use crate::error::Result;
use value::Value;

/// Postgres counts days from 2000, and Arrow from 1970.
const EPOCH_DAYS: i64 = 10_957;
const SECOND_NANOS: i128 = 1_000_000_000;
const DAY_NANOS: i128 = 86_400 * SECOND_NANOS;

/// Each type, with its array's.
const ARRAYS: [(Type, Type); 15] = [
    (Type::BOOL, Type::BOOL_ARRAY),
    (Type::INT2, Type::INT2_ARRAY),
    (Type::INT4, Type::INT4_ARRAY),
    (Type::INT8, Type::INT8_ARRAY),
    (Type::FLOAT4, Type::FLOAT4_ARRAY),
    (Type::FLOAT8, Type::FLOAT8_ARRAY),
    (Type::NUMERIC, Type::NUMERIC_ARRAY),
    (Type::TEXT, Type::TEXT_ARRAY),
    (Type::VARCHAR, Type::VARCHAR_ARRAY),
    (Type::BYTEA, Type::BYTEA_ARRAY),
    (Type::DATE, Type::DATE_ARRAY),
    (Type::TIME, Type::TIME_ARRAY),
    (Type::TIMESTAMP, Type::TIMESTAMP_ARRAY),
    (Type::TIMESTAMPTZ, Type::TIMESTAMPTZ_ARRAY),
    (Type::INTERVAL, Type::INTERVAL_ARRAY),
];

/// How a type that counts nanoseconds goes out, since those of Postgres end at microseconds.
#[derive(Clone, Copy, PartialEq)]
pub enum Nanoseconds {
    /// For what a table holds.
    AsText,
    /// For what SQL itself makes, such as `now()`, which has only microseconds in Postgres too.
    Cut,
}

/// A column as a client sees it.
#[derive(Clone, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: Type,
    /// The precision and scale of a `numeric`, and otherwise -1.
    pub modifier: i32,
}

impl Column {
    pub fn new(field: &Field, nanoseconds: Nanoseconds) -> Self {
        let modifier = match *field.data_type() {
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale)
            | DataType::Decimal256(precision, scale)
                if scale >= 0 =>
            {
                (i32::from(precision) << 16 | i32::from(scale)) + 4
            }
            _ => -1,
        };
        Self {
            name: field.name().clone(),
            kind: postgres_type(field.data_type(), nanoseconds),
            modifier,
        }
    }

    /// The size of a value in bytes, or -1 if that varies.
    pub fn size(&self) -> i16 {
        match self.kind {
            Type::BOOL => 1,
            Type::INT2 => 2,
            Type::INT4 | Type::FLOAT4 | Type::DATE => 4,
            Type::INT8 | Type::FLOAT8 | Type::TIME | Type::TIMESTAMP | Type::TIMESTAMPTZ => 8,
            Type::INTERVAL => 16,
            _ => -1,
        }
    }

    /// Writes one value of this column. False, with nothing written, if it is null.
    pub fn write(
        &self,
        array: &dyn Array,
        row: usize,
        is_binary: bool,
        out: &mut BytesMut,
    ) -> Result<bool> {
        let written = match Value::at(array, row) {
            None => return Ok(false),
            Some(value) if is_binary => binary::write(&value, &self.kind, out),
            Some(value) => text::write(&value, &self.kind, out),
        };
        written.map_err(|error| error.within(format_args!("column {:?}", self.name)))?;
        Ok(true)
    }
}

pub fn postgres_type(data_type: &DataType, nanoseconds: Nanoseconds) -> Type {
    use DataType::*;
    match data_type {
        Boolean => Type::BOOL,
        Int8 | Int16 | UInt8 => Type::INT2,
        Int32 | UInt16 => Type::INT4,
        Int64 | UInt32 => Type::INT8,
        Float16 | Float32 => Type::FLOAT4,
        Float64 => Type::FLOAT8,
        UInt64 | Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Type::NUMERIC,
        Null | Utf8 | LargeUtf8 | Utf8View => Type::TEXT,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::BYTEA,
        Date32 | Date64 => Type::DATE,
        Time64(TimeUnit::Nanosecond)
        | Timestamp(TimeUnit::Nanosecond, _)
        | Duration(TimeUnit::Nanosecond)
        | Interval(IntervalUnit::MonthDayNano)
            if nanoseconds == Nanoseconds::AsText =>
        {
            Type::TEXT
        }
        Time32(_) | Time64(_) => Type::TIME,
        Timestamp(_, None) => Type::TIMESTAMP,
        Timestamp(_, Some(_)) => Type::TIMESTAMPTZ,
        Duration(_) | Interval(_) => Type::INTERVAL,
        Dictionary(_, values) => postgres_type(values, nanoseconds),
        RunEndEncoded(_, values) => postgres_type(values.data_type(), nanoseconds),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => {
            // Postgres has no array of arrays: its dimensions must be even.
            let item = postgres_type(item.data_type(), nanoseconds);
            let pair = ARRAYS.into_iter().find(|(element, _)| *element == item);
            pair.map_or(Type::JSON, |(_, array)| array)
        }
        Struct(_) | Map(..) | Union(..) => Type::JSON,
    }
}

/// Whether any part of a type counts nanoseconds.
pub fn has_nanoseconds(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Struct(fields) => fields.iter().any(|it| has_nanoseconds(it.data_type())),
        Union(fields, _) => fields.iter().any(|(_, it)| has_nanoseconds(it.data_type())),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => has_nanoseconds(item.data_type()),
        other => {
            postgres_type(other, Nanoseconds::AsText) != postgres_type(other, Nanoseconds::Cut)
        }
    }
}

/// The type of an array's elements.
fn element_type(array: &Type) -> Option<Type> {
    let pair = ARRAYS.into_iter().find(|(_, it)| it == array);
    pair.map(|(element, _)| element)
}
