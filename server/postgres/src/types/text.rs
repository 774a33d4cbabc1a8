//! Postgres's text format, with ISO dates in UTC.

use std::fmt::{Display, LowerExp, Write};

use bytes::{BufMut, BytesMut};
use chrono::{Datelike, NaiveDate};
use pgwire::api::Type;

use super::value::Value;
use super::{DAY_NANOS, SECOND_NANOS, element_type, json};
use crate::error::{Error, Result, state};

/// `write!` to a buffer, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {
        write!($out, $($format)*).expect("a buffer grows")
    };
}

/// Only as `text` does a time keep its nanoseconds.
pub fn write(value: &Value, kind: &Type, out: &mut BytesMut) -> Result<()> {
    if *kind == Type::JSON {
        return json::write(Some(value), out);
    }
    let step = if *kind == Type::TEXT { 1 } else { 1000 };
    match *value {
        Value::Bool(value) => out.put_u8(if value { b't' } else { b'f' }),
        Value::Int(value) => put!(out, "{value}"),
        Value::Float4(value) => float(value, 1e6, out),
        Value::Float8(value) => float(value, 1e15, out),
        Value::Numeric(ref digits) => out.put_slice(digits.as_bytes()),
        Value::Text(text) => out.put_slice(text.as_bytes()),
        Value::Bytes(bytes) => put!(out, "\\x{}", hex::encode(bytes)),
        Value::Date { days } => {
            let era = date(days.into(), out)?;
            put!(out, "{era}");
        }
        Value::Time { nanos } => clock(nanos - nanos % step, out),
        Value::Timestamp { nanos, has_zone } => {
            let era = date(nanos.div_euclid(DAY_NANOS), out)?;
            out.put_u8(b' ');
            clock(nanos.rem_euclid(DAY_NANOS) / step * step, out);
            put!(out, "{}{era}", if has_zone { "+00" } else { "" });
        }
        Value::Interval {
            months,
            days,
            nanos,
        } => interval(months, days, nanos - nanos % step, out),
        Value::List(ref items) => {
            let element = element_type(kind).unwrap_or(Type::TEXT);
            array(Value::all(items), &element, out)?;
        }
        Value::Struct(..) | Value::Map(_) => json::write(Some(value), out)?,
    }
    Ok(())
}

/// The fewest digits that read back the same, with an exponent from `plain_below` on.
fn float<F: Copy + Display + LowerExp + Into<f64>>(value: F, plain_below: f64, out: &mut BytesMut) {
    let wide: f64 = value.into();
    if wide.is_infinite() {
        put!(out, "{}Infinity", if wide < 0.0 { "-" } else { "" });
    } else if wide == 0.0 || wide.is_nan() || (1e-4..plain_below).contains(&wide.abs()) {
        put!(out, "{value}");
    } else {
        let text = format!("{value:e}");
        let (digits, exponent) = text.split_once('e').expect("the format has an exponent");
        let exponent: i32 = exponent.parse().expect("an exponent is an integer");
        put!(out, "{digits}e{exponent:+03}");
    }
}

/// Returns what has to end the value, which is " BC" before the year 1.
fn date(days: i128, out: &mut BytesMut) -> Result<&'static str> {
    let date = i32::try_from(days)
        .ok()
        .and_then(NaiveDate::from_epoch_days);
    let date = date.ok_or_else(out_of_range)?;
    let (is_common_era, year) = date.year_ce();
    put!(out, "{year:04}-{:02}-{:02}", date.month(), date.day());
    Ok(if is_common_era { "" } else { " BC" })
}

pub fn out_of_range() -> Error {
    let cause = "a time lies beyond what Postgres can hold; cast it to bigint";
    Error::new(state::DATETIME_OVERFLOW, cause)
}

fn clock(nanos: i128, out: &mut BytesMut) {
    let seconds = (nanos.abs() / SECOND_NANOS) as u64;
    let sign = if nanos < 0 { "-" } else { "" };
    put!(
        out,
        "{sign}{:02}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    );
    let fraction = (nanos.abs() % SECOND_NANOS) as u32;
    if fraction > 0 {
        put!(out, ".{fraction:09}");
        while out.ends_with(b"0") {
            out.truncate(out.len() - 1);
        }
    }
}

/// A positive part that follows a negative one shows its sign.
fn interval(months: i32, days: i32, nanos: i128, out: &mut BytesMut) {
    let (mut gap, mut plus) = ("", "");
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            let sign = if count > 0 { plus } else { "" };
            put!(
                out,
                "{gap}{sign}{count} {unit}{}",
                if count == 1 { "" } else { "s" }
            );
            (gap, plus) = (" ", if count < 0 { "+" } else { "" });
        }
    }
    if nanos != 0 || gap.is_empty() {
        put!(out, "{gap}{}", if nanos > 0 { plus } else { "" });
        clock(nanos, out);
    }
}

fn array<'a>(
    items: impl Iterator<Item = Option<Value<'a>>>,
    element: &Type,
    out: &mut BytesMut,
) -> Result<()> {
    let mut text = BytesMut::new();
    out.put_u8(b'{');
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.put_u8(b',');
        }
        let Some(item) = item else {
            out.put_slice(b"NULL");
            continue;
        };
        text.clear();
        write(&item, element, &mut text)?;
        let is_special = |byte: &u8| *byte <= b' ' || b"{},\"\\".contains(byte);
        if text.is_empty() || text.eq_ignore_ascii_case(b"NULL") || text.iter().any(is_special) {
            out.put_u8(b'"');
            for &byte in &text[..] {
                if matches!(byte, b'"' | b'\\') {
                    out.put_u8(b'\\');
                }
                out.put_u8(byte);
            }
            out.put_u8(b'"');
        } else {
            out.put_slice(&text);
        }
    }
    out.put_u8(b'}');
    Ok(())
}
