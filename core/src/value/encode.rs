//! Values to cells.

use std::borrow::Cow;

use arrow_schema::{DataType, Field, Fields, IntervalUnit, UnionFields};

use super::decode::next_frame;
use super::display::short;
use super::number::{to_decimal, to_f16, to_f32, to_f64, to_integer};
use super::temporal::{self, NANOS_PER_MILLI, is_zoned};
use super::type_name::short_type_name;
use super::{Collation, Value, key_and_value, list_item, logical};
use crate::error::{Error, Result, invalid};
use crate::limits::VALUE_BYTES;

/// The cell, for the two commonest pairs of value and type.
#[inline(always)]
pub(crate) fn as_word(value: &Value, data_type: &DataType) -> Option<[u8; 8]> {
    match (value, data_type) {
        (Value::Int(number), DataType::Int64) => Some(number.to_le_bytes()),
        (Value::Float(number), DataType::Float64) => Some(number.to_le_bytes()),
        _ => None,
    }
}

/// Appends the value's cell to `out`, converting it if nothing is lost. False for a null.
///
/// After an error, `out` is as it was.
#[inline]
pub(crate) fn encode(value: &Value, data_type: &DataType, out: &mut Vec<u8>) -> Result<bool> {
    match (value, data_type) {
        (Value::Null, _) => return Ok(false),
        _ if let Some(word) = as_word(value, data_type) => out.extend_from_slice(&word),
        (Value::Str(text), DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
            if text.len() <= VALUE_BYTES =>
        {
            out.extend_from_slice(text.as_bytes());
        }
        (Value::Bool(flag), DataType::Boolean) => out.push((*flag).into()),
        (Value::Int(number), DataType::Int32) if let Ok(narrow) = i32::try_from(*number) => {
            out.extend_from_slice(&narrow.to_le_bytes());
        }
        (_, DataType::Timestamp(unit, zone))
            if let Some(count) =
                temporal::to_timestamp(value, *unit, is_zoned(zone.as_deref())) =>
        {
            out.extend_from_slice(&count.to_le_bytes());
        }
        _ => encode_any(value, data_type, out)?,
    }
    Ok(true)
}

fn encode_any(value: &Value, data_type: &DataType, out: &mut Vec<u8>) -> Result<()> {
    let to = logical(data_type);
    let start = out.len();
    if scalar(value, to, out).is_some() {
        return Ok(());
    }
    Nested { out, start }
        .put(value, to)
        .inspect_err(|_| out.truncate(start))
}

/// Appends nothing unless the value fits.
#[inline]
fn scalar(value: &Value, to: &DataType, out: &mut Vec<u8>) -> Option<()> {
    use DataType::*;
    macro_rules! put {
        ($($number:expr),+) => {{ $(out.extend_from_slice(&$number.to_le_bytes());)+ }};
    }
    match *to {
        Boolean => match *value {
            Value::Bool(flag) => out.push(flag.into()),
            _ => return None,
        },
        Int8 => put!(to_integer::<i8>(value)?),
        Int16 => put!(to_integer::<i16>(value)?),
        Int32 => put!(to_integer::<i32>(value)?),
        Int64 => put!(to_integer::<i64>(value)?),
        UInt8 => put!(to_integer::<u8>(value)?),
        UInt16 => put!(to_integer::<u16>(value)?),
        UInt32 => put!(to_integer::<u32>(value)?),
        UInt64 => put!(to_integer::<u64>(value)?),
        Float16 => put!(to_f16(value)?),
        Float32 => put!(to_f32(value)?),
        Float64 => put!(to_f64(value)?),
        Decimal32(precision, scale) => {
            put!(i32::try_from(to_decimal(value, precision, scale)?.to_i128()?).ok()?)
        }
        Decimal64(precision, scale) => {
            put!(i64::try_from(to_decimal(value, precision, scale)?.to_i128()?).ok()?)
        }
        Decimal128(precision, scale) => put!(to_decimal(value, precision, scale)?.to_i128()?),
        Decimal256(precision, scale) => put!(to_decimal(value, precision, scale)?),
        Date32 => put!(i32::try_from(temporal::to_days(value)?).ok()?),
        Date64 => put!(temporal::to_date64(value)?),
        Time32(unit) => put!(i32::try_from(temporal::to_time(value, unit)?).ok()?),
        Time64(unit) => put!(temporal::to_time(value, unit)?),
        Timestamp(unit, ref zone) => put!(temporal::to_timestamp(
            value,
            unit,
            is_zoned(zone.as_deref())
        )?),
        Duration(unit) => put!(temporal::to_duration(value, unit)?),
        Interval(unit) => {
            let Value::Interval {
                months,
                days,
                nanos,
            } = *value
            else {
                return None;
            };
            match unit {
                IntervalUnit::MonthDayNano => put!(months, days, nanos),
                IntervalUnit::YearMonth if days == 0 && nanos == 0 => put!(months),
                IntervalUnit::DayTime if months == 0 => {
                    let millis =
                        i32::try_from(temporal::divide_exactly(nanos, NANOS_PER_MILLI)?).ok()?;
                    put!(days, millis);
                }
                _ => return None,
            }
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            let bytes = bytes_of(value).filter(|bytes| bytes.len() <= VALUE_BYTES)?;
            let fits = match (to, value) {
                (FixedSizeBinary(width), _) => bytes.len().try_into() == Ok(*width),
                (Utf8 | LargeUtf8 | Utf8View, Value::Bytes(_)) => str::from_utf8(bytes).is_ok(),
                _ => true,
            };
            fits.then(|| out.extend_from_slice(bytes))?;
        }
        _ => return None,
    }
    Some(())
}

fn bytes_of<'a>(value: &'a Value) -> Option<&'a [u8]> {
    match value {
        Value::Str(text) => Some(text.as_bytes()),
        Value::Bytes(bytes) => Some(bytes),
        _ => None,
    }
}

/// Writes one nested cell, which begins at `start`.
struct Nested<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
}

impl Nested<'_> {
    /// Appends a value that is neither null nor a scalar that fits.
    fn put(&mut self, value: &Value, to: &DataType) -> Result<()> {
        match (value, to) {
            (_, DataType::Union(children, _)) => self.union(value, children, to),
            (_, DataType::Map(entries, sorted)) => self.map(value, entries, *sorted, to),
            (Value::Struct(given), DataType::Struct(fields)) => self.fields(given, fields, to),
            (Value::List(items), DataType::FixedSizeList(_, size))
                if items.len().try_into() != Ok(*size) =>
            {
                Err(misfit_because(
                    value,
                    to,
                    &format!("its length is {}", items.len()),
                ))
            }
            (Value::List(items), _) if let Some(field) = list_item(to) => {
                items.iter().try_for_each(|item| self.child(item, field))
            }
            _ => Err(misfit(value, to)),
        }
    }

    fn frame(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let header = self.out.len();
        self.null()?;
        write(self)?;
        self.check_size()?;
        let marker = (self.out.len() - (header + 4) + 1) as u32;
        self.out[header..header + 4].copy_from_slice(&marker.to_le_bytes());
        Ok(())
    }

    fn null(&mut self) -> Result<()> {
        self.out.extend_from_slice(&[0; 4]);
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        if self.out.len() - self.start > VALUE_BYTES {
            return Err(invalid!("a value may take at most {VALUE_BYTES} bytes"));
        }
        Ok(())
    }

    fn child(&mut self, value: &Value, field: &Field) -> Result<()> {
        let to = logical(field.data_type());
        match value {
            Value::Null if field.is_nullable() || to.is_null() => self.null_of(field.data_type()),
            Value::Null => Err(invalid!(
                "null does not fit {} not null",
                short_type_name(to)
            )),
            _ => self.frame(|cell| match scalar(value, to, cell.out) {
                Some(()) => Ok(()),
                None => cell.put(value, to),
            }),
        }
    }

    fn named_child(&mut self, value: &Value, field: &Field) -> Result<()> {
        self.child(value, field)
            .map_err(|error| error.within("field", &short(field.name())))
    }

    /// A union has no nulls of its own, and holds one of its first child instead.
    fn null_of(&mut self, data_type: &DataType) -> Result<()> {
        match data_type {
            DataType::Union(children, _) if let Some((id, first)) = children.iter().next() => self
                .frame(|cell| {
                    cell.out.push(id as u8);
                    cell.null_of(first.data_type())
                }),
            _ => self.null(),
        }
    }

    fn union(&mut self, value: &Value, children: &UnionFields, to: &DataType) -> Result<()> {
        let start = self.out.len();
        for (id, field) in children.iter() {
            self.out.push(id as u8);
            if self.child(value, field).is_ok() {
                return Ok(());
            }
            self.out.truncate(start);
        }
        Err(misfit(value, to))
    }

    fn fields(
        &mut self,
        given: &[(Cow<'_, str>, Value)],
        fields: &Fields,
        to: &DataType,
    ) -> Result<()> {
        let in_order = given
            .iter()
            .map(|(name, _)| &**name)
            .eq(fields.iter().map(|field| field.name()));
        if in_order {
            return given
                .iter()
                .zip(fields)
                .try_for_each(|((_, value), field)| self.named_child(value, field));
        }
        let mut values = vec![None; fields.len()];
        for (name, value) in given {
            let Some((index, _)) = fields.find(name) else {
                return Err(invalid!(
                    "{} has no field {:?}",
                    short_type_name(to),
                    short(name)
                ));
            };
            if values[index].replace(value).is_some() {
                return Err(invalid!("field {:?} is given twice", short(name)));
            }
        }
        values
            .iter()
            .zip(fields)
            .try_for_each(|(value, field)| self.named_child(value.unwrap_or(&Value::Null), field))
    }

    fn map(&mut self, map: &Value, entries: &Field, sorted: bool, to: &DataType) -> Result<()> {
        let (key_field, value_field) = key_and_value(entries).ok_or_else(|| misfit(map, to))?;
        let entry = |cell: &mut Self, key: &Value, value: &Value| {
            cell.frame(|cell| {
                cell.named_child(key, key_field)?;
                cell.named_child(value, value_field)
            })
        };
        let start = self.out.len();
        match map {
            Value::Map(pairs) => pairs
                .iter()
                .try_for_each(|(key, value)| entry(self, key, value)),
            Value::Struct(fields) => fields
                .iter()
                .try_for_each(|(name, value)| entry(self, &Value::from(&**name), value)),
            Value::List(pairs) => pairs.iter().try_for_each(|pair| match pair {
                Value::List(pair) if let [key, value] = pair.as_slice() => entry(self, key, value),
                Value::Struct(_) => self.child(pair, entries),
                _ => Err(misfit_because(map, to, "an item is not a pair")),
            }),
            _ => Err(misfit(map, to)),
        }?;
        if sorted && !keys_ascend(&self.out[start..], key_field.data_type()) {
            return Err(misfit_because(map, to, "its keys are not in order"));
        }
        Ok(())
    }
}

fn keys_ascend(mut entries: &[u8], key_type: &DataType) -> bool {
    let keys = std::iter::from_fn(|| next_frame(&mut next_frame(&mut entries)??));
    Collation::of(key_type)
        .is_none_or(|collation| keys.is_sorted_by(|a, b| collation.compare(*a, *b, false).is_le()))
}

/// Says that the value does not fit, and why when that is not plain to see.
#[cold]
fn misfit(value: &Value, to: &DataType) -> Error {
    let reason = match (value, to) {
        _ if bytes_of(value).is_some_and(|bytes| bytes.len() > VALUE_BYTES) => {
            &format!("a value may take at most {VALUE_BYTES} bytes")
        }
        (Value::Bytes(_), _) if to.is_string() => "it is not UTF-8",
        (Value::Timestamp { zone, .. }, DataType::Timestamp(_, wanted)) => {
            match (is_zoned(zone.as_deref()), is_zoned(wanted.as_deref())) {
                (true, false) => "it has a time zone",
                (false, true) => "it has no time zone",
                _ => "the unit cannot hold it exactly",
            }
        }
        _ => return invalid!("{} does not fit {}", short(value), short_type_name(to)),
    };
    misfit_because(value, to, reason)
}

#[cold]
fn misfit_because(value: &Value, to: &DataType, reason: &str) -> Error {
    invalid!(
        "{} does not fit {}: {reason}",
        short(value),
        short_type_name(to)
    )
}
