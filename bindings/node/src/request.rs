//! Reads the values that JavaScript wrote.

use std::borrow::Cow;

use arrow_buffer::i256;
use arrow_schema::TimeUnit;
use ticktable::{Error, Result, Value};

use crate::error::refused;
use crate::tag;

/// The bytes that are still to be read. JavaScript has bounded their nesting.
pub struct Request<'a>(pub &'a [u8]);

impl<'a> Request<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Steps over `tag` if it comes next.
    pub fn skip(&mut self, tag: u8) -> bool {
        let found = self.0.first() == Some(&tag);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    pub fn names(&mut self) -> Result<Vec<&'a str>> {
        self.several(Self::text)
    }

    /// The items of a list, such as the parts of a key.
    pub fn list(&mut self) -> Result<Vec<Value<'a>>> {
        match self.value()? {
            Value::List(items) => Ok(items),
            _ => Err(malformed()),
        }
    }

    pub fn value(&mut self) -> Result<Value<'a>> {
        let [tag] = self.fixed()?;
        Ok(match tag {
            tag::NULL | tag::OMITTED => Value::Null,
            tag::FALSE => Value::Bool(false),
            tag::TRUE => Value::Bool(true),
            tag::NUMBER => Value::Float(f64::from_le_bytes(self.fixed()?)),
            tag::INT64 => Value::Int(i64::from_le_bytes(self.fixed()?)),
            tag::UINT64 => Value::UInt(u64::from_le_bytes(self.fixed()?)),
            tag::WIDE_INTEGER => Value::Decimal {
                digits: i256::from_string(self.text()?).ok_or_else(malformed)?,
                scale: 0,
            },
            tag::TEXT => Value::Str(self.text()?.into()),
            tag::BYTES => Value::Bytes(self.bytes()?.into()),
            tag::DATE => self.date()?,
            tag::LIST => Value::List(self.several(Self::value)?),
            tag::STRUCT => Value::Struct(self.several(|it| Ok((it.text()?.into(), it.value()?)))?),
            tag::MAP => Value::Map(self.several(|it| Ok((it.value()?, it.value()?)))?),
            _ => return Err(malformed()),
        })
    }

    /// A timestamp in the coarsest unit that holds it, as that one reaches furthest.
    fn date(&mut self) -> Result<Value<'a>> {
        let millis = f64::from_le_bytes(self.fixed()?) as i128;
        let nanos = millis * 1_000_000 + i128::from(u32::from_le_bytes(self.fixed()?));
        let (count, unit) = match nanos % 1_000_000 {
            0 => (millis, TimeUnit::Millisecond),
            rest if rest % 1000 == 0 => (nanos / 1000, TimeUnit::Microsecond),
            _ => (nanos, TimeUnit::Nanosecond),
        };
        Ok(Value::Timestamp {
            value: count.try_into().map_err(|_| malformed())?,
            unit,
            zone: Some(Cow::Borrowed("UTC")),
        })
    }

    fn several<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = self.count()?;
        let mut items = Vec::with_capacity(count.min(self.0.len()));
        for _ in 0..count {
            items.push(read(self)?);
        }
        Ok(items)
    }

    fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| malformed())
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.count()?;
        self.0.split_off(..len).ok_or_else(malformed)
    }

    fn count(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.fixed()?) as usize)
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        self.0 = rest;
        Ok(*bytes)
    }
}

#[cold]
fn malformed() -> Error {
    refused("the data changed while it was being read")
}
