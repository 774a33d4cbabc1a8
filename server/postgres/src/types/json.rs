//! Nested values as JSON. What JSON has no form for, such as NaN or a time, is a string.

use bytes::{BufMut, BytesMut};
use pgwire::api::Type;

use super::text;
use super::value::Value;
use crate::error::Result;

pub fn write(value: Option<&Value>, out: &mut BytesMut) -> Result<()> {
    let Some(value) = value else {
        out.put_slice(b"null");
        return Ok(());
    };
    match value {
        Value::Bool(value) => out.put_slice(if *value { b"true" } else { b"false" }),
        Value::Int(_) | Value::Numeric(_) => text::write(value, &Type::TEXT, out)?,
        Value::Float4(number) if number.is_finite() => text::write(value, &Type::TEXT, out)?,
        Value::Float8(number) if number.is_finite() => text::write(value, &Type::TEXT, out)?,
        Value::List(items) => members(*b"[]", Value::all(items).map(|item| (None, item)), out)?,
        Value::Struct(array, row) => {
            let names = array.fields().iter().map(|it| Some(Value::Text(it.name())));
            let values = array.columns().iter().map(|it| Value::at(it, *row));
            members(*b"{}", names.zip(values), out)?;
        }
        Value::Map(entries) => {
            let pairs = Value::all(entries.column(0)).zip(Value::all(entries.column(1)));
            members(*b"{}", pairs, out)?;
        }
        other => string(other, out)?,
    }
    Ok(())
}

/// Values between brackets, each after its name if it has one.
fn members<'a>(
    [open, close]: [u8; 2],
    members: impl Iterator<Item = (Option<Value<'a>>, Option<Value<'a>>)>,
    out: &mut BytesMut,
) -> Result<()> {
    out.put_u8(open);
    for (index, (name, value)) in members.enumerate() {
        if index > 0 {
            out.put_u8(b',');
        }
        if let Some(name) = name {
            string(&name, out)?;
            out.put_u8(b':');
        }
        write(value.as_ref(), out)?;
    }
    out.put_u8(close);
    Ok(())
}

fn string(value: &Value, out: &mut BytesMut) -> Result<()> {
    let mut text = BytesMut::new();
    text::write(value, &Type::TEXT, &mut text)?;
    serde_json::to_writer(out.writer(), &String::from_utf8_lossy(&text)).expect("a buffer grows");
    Ok(())
}
