//! Types as text, in pyarrow's spelling.

use std::fmt::{self, Display, Formatter};

use arrow_schema::{DataType, Field, IntervalUnit, UnionMode};

use super::display::{short, write_joined};
use super::key_and_value;
use super::temporal::{is_zoned, unit_name};
use crate::limits;

/// The type as pyarrow prints it, such as `timestamp[ns, tz=UTC]`.
///
/// Whatever is nested deeper than [`limits::NESTING`] is shown as `...`.
pub fn type_name(data_type: &DataType) -> String {
    Name::of(data_type).to_string()
}

/// The start of the type's name, for a message.
pub(super) fn short_type_name(data_type: &DataType) -> String {
    short(Name::of(data_type))
}

struct Name<'a> {
    data_type: &'a DataType,
    /// Whether a dictionary is ordered, which only its field knows.
    ordered: bool,
    depth: usize,
}

impl<'a> Name<'a> {
    fn of(data_type: &'a DataType) -> Self {
        Self {
            data_type,
            ordered: false,
            depth: 0,
        }
    }

    fn inner(&self, data_type: &'a DataType) -> Self {
        Self {
            depth: self.depth + 1,
            ..Self::of(data_type)
        }
    }

    fn type_of(&self, field: &'a Field) -> Self {
        Self {
            ordered: field.dict_is_ordered() == Some(true),
            ..self.inner(field.data_type())
        }
    }

    fn field(&self, field: &'a Field) -> impl Display {
        let suffix = if field.is_nullable() { "" } else { " not null" };
        fmt::from_fn(move |f| write!(f, "{}: {}{suffix}", field.name(), self.type_of(field)))
    }

    fn write_map(&self, f: &mut Formatter<'_>, entries: &'a Field, sorted: bool) -> fmt::Result {
        let Some((key, value)) = key_and_value(entries) else {
            return write!(f, "map<{}>", self.field(entries));
        };
        let unusual_name = |field: &'a Field, usual: &'static str| {
            fmt::from_fn(move |f| match field.name() {
                name if name == usual => Ok(()),
                name => write!(f, " ('{name}')"),
            })
        };
        write!(f, "map<{}{}, ", self.type_of(key), unusual_name(key, "key"))?;
        write!(f, "{}{}", self.type_of(value), unusual_name(value, "value"))?;
        let order = if sorted { ", keys_sorted" } else { "" };
        write!(f, "{order}{}>", unusual_name(entries, "entries"))
    }
}

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        use DataType::*;
        if self.depth > limits::NESTING {
            return f.write_str("...");
        }
        match self.data_type {
            Null => f.write_str("null"),
            Boolean => f.write_str("bool"),
            Int8 => f.write_str("int8"),
            Int16 => f.write_str("int16"),
            Int32 => f.write_str("int32"),
            Int64 => f.write_str("int64"),
            UInt8 => f.write_str("uint8"),
            UInt16 => f.write_str("uint16"),
            UInt32 => f.write_str("uint32"),
            UInt64 => f.write_str("uint64"),
            Float16 => f.write_str("halffloat"),
            Float32 => f.write_str("float"),
            Float64 => f.write_str("double"),
            Utf8 => f.write_str("string"),
            LargeUtf8 => f.write_str("large_string"),
            Utf8View => f.write_str("string_view"),
            Binary => f.write_str("binary"),
            LargeBinary => f.write_str("large_binary"),
            BinaryView => f.write_str("binary_view"),
            FixedSizeBinary(width) => write!(f, "fixed_size_binary[{width}]"),
            Decimal32(precision, scale) => write!(f, "decimal32({precision}, {scale})"),
            Decimal64(precision, scale) => write!(f, "decimal64({precision}, {scale})"),
            Decimal128(precision, scale) => write!(f, "decimal128({precision}, {scale})"),
            Decimal256(precision, scale) => write!(f, "decimal256({precision}, {scale})"),
            Date32 => f.write_str("date32[day]"),
            Date64 => f.write_str("date64[ms]"),
            Time32(unit) => write!(f, "time32[{}]", unit_name(*unit)),
            Time64(unit) => write!(f, "time64[{}]", unit_name(*unit)),
            Timestamp(unit, Some(zone)) if is_zoned(Some(zone)) => {
                write!(f, "timestamp[{}, tz={zone}]", unit_name(*unit))
            }
            Timestamp(unit, _) => write!(f, "timestamp[{}]", unit_name(*unit)),
            Duration(unit) => write!(f, "duration[{}]", unit_name(*unit)),
            Interval(IntervalUnit::YearMonth) => f.write_str("month_interval"),
            Interval(IntervalUnit::DayTime) => f.write_str("day_time_interval"),
            Interval(IntervalUnit::MonthDayNano) => f.write_str("month_day_nano_interval"),
            List(item) => write!(f, "list<{}>", self.field(item)),
            LargeList(item) => write!(f, "large_list<{}>", self.field(item)),
            ListView(item) => write!(f, "list_view<{}>", self.field(item)),
            LargeListView(item) => write!(f, "large_list_view<{}>", self.field(item)),
            FixedSizeList(item, size) => write!(f, "fixed_size_list<{}>[{size}]", self.field(item)),
            Struct(fields) => write_joined(f, ["struct<", ">"], fields, |f, field| {
                self.field(field).fmt(f)
            }),
            Map(entries, sorted) => self.write_map(f, entries, *sorted),
            Union(fields, mode) => {
                let open = match mode {
                    UnionMode::Sparse => "sparse_union<",
                    UnionMode::Dense => "dense_union<",
                };
                write_joined(f, [open, ">"], fields.iter(), |f, (id, field)| {
                    write!(f, "{}={id}", self.field(field))
                })
            }
            Dictionary(indices, values) => {
                let (indices, values) = (self.inner(indices), self.inner(values));
                let ordered = u8::from(self.ordered);
                write!(
                    f,
                    "dictionary<values={values}, indices={indices}, ordered={ordered}>"
                )
            }
            RunEndEncoded(ends, values) => {
                let (ends, values) = (self.type_of(ends), self.type_of(values));
                write!(f, "run_end_encoded<run_ends: {ends}, values: {values}>")
            }
        }
    }
}
