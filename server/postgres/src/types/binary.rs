//! Postgres's binary format.

use bytes::{BufMut, BytesMut};
use pgwire::api::Type;

use super::text::{self, out_of_range};
use super::value::Value;
use super::{DAY_NANOS, EPOCH_DAYS, element_type, numeric};
use crate::error::{Error, Result, state};

pub fn write(value: &Value, kind: &Type, out: &mut BytesMut) -> Result<()> {
    if matches!(*kind, Type::TEXT | Type::JSON) {
        return text::write(value, kind, out);
    }
    match *value {
        Value::Bool(value) => out.put_u8(value.into()),
        Value::Int(value) if *kind == Type::INT2 => out.put_i16(value as i16),
        Value::Int(value) if *kind == Type::INT4 => out.put_i32(value as i32),
        Value::Int(value) => out.put_i64(value),
        Value::Float4(value) => out.put_f32(value),
        Value::Float8(value) => out.put_f64(value),
        Value::Numeric(ref digits) => numeric::write(digits, out),
        Value::Bytes(bytes) => out.put_slice(bytes),
        Value::Date { days } => {
            let days = i32::try_from(days - EPOCH_DAYS).ok();
            // The least and the greatest stand for infinity.
            let days = days.filter(|days| ![i32::MIN, i32::MAX].contains(days));
            out.put_i32(days.ok_or_else(out_of_range)?);
        }
        Value::Time { nanos } => out.put_i64(micros(nanos / 1000)?),
        Value::Timestamp { nanos, .. } => {
            let since_epoch = nanos - i128::from(EPOCH_DAYS) * DAY_NANOS;
            out.put_i64(micros(since_epoch.div_euclid(1000))?);
        }
        Value::Interval {
            months,
            days,
            nanos,
        } => {
            out.put_i64(micros(nanos / 1000)?);
            out.put_i32(days);
            out.put_i32(months);
        }
        Value::List(ref items) => {
            let element = element_type(kind).unwrap_or(Type::TEXT);
            out.put_i32((!items.is_empty()).into()); // Dimensions.
            out.put_i32((items.logical_null_count() > 0).into());
            out.put_u32(element.oid());
            if !items.is_empty() {
                out.put_i32(items.len() as i32);
                out.put_i32(1); // The first index.
            }
            for item in Value::all(items) {
                put_field(out, |out| match item {
                    Some(item) => write(&item, &element, out).map(|()| true),
                    None => Ok(false),
                })?;
            }
        }
        Value::Text(_) | Value::Struct(..) | Value::Map(_) => text::write(value, kind, out)?,
    }
    Ok(())
}

fn micros(count: i128) -> Result<i64> {
    let count = i64::try_from(count).ok();
    let count = count.filter(|count| ![i64::MIN, i64::MAX].contains(count));
    count.ok_or_else(out_of_range)
}

/// Puts a length ahead of what `write` writes, or -1 if it returns false for a null.
pub fn put_field(
    out: &mut BytesMut,
    write: impl FnOnce(&mut BytesMut) -> Result<bool>,
) -> Result<()> {
    let start = out.len();
    out.put_i32(-1);
    if write(out)? {
        let len = i32::try_from(out.len() - start - 4)
            .map_err(|_| Error::new(state::LIMIT_EXCEEDED, "a value is larger than 2 GiB"))?;
        out[start..start + 4].copy_from_slice(&len.to_be_bytes());
    }
    Ok(())
}
