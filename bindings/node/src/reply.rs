//! Writes values for JavaScript to read.

use std::cell::Cell;

use arrow_schema::{DataType, Schema, TimeUnit};
use napi::bindgen_prelude::Buffer;
use ticktable::{Row, Value};

use crate::fit::{entry_types, item_type, logical};
use crate::tag;

/// How far a `Date` reaches on either side of 1970.
const DATE_LIMIT_MS: i128 = 8_640_000_000_000_000;
const DAY_NANOS: i128 = 86_400_000_000_000;

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Where JavaScript wants a reply. `napi` takes a mutable slice only under an alias.
pub type Out<'a> = &'a mut [u8];

pub struct Reply(Vec<u8>);

impl Reply {
    pub fn new() -> Self {
        Self(SPARE.take())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Copies the reply into `out`. One that does not fit there is returned instead.
    pub fn send(mut self, out: Out) -> Option<Buffer> {
        let Some(place) = out.get_mut(..self.0.len()) else {
            return Some(self.0.into());
        };
        place.copy_from_slice(&self.0);
        self.0.clear();
        SPARE.set(self.0);
        None
    }

    pub fn tag(&mut self, tag: u8) {
        self.0.push(tag);
    }

    pub fn names(&mut self, schema: &Schema) {
        self.counted(tag::NAMES, schema.fields().len());
        for field in schema.fields() {
            self.bytes(field.name().as_bytes());
        }
    }

    pub fn row(&mut self, row: &Row) -> ticktable::Result<()> {
        self.tag(tag::ROW);
        for (column, field) in row.schema().fields().iter().enumerate() {
            self.value(&row.value(column)?, field.data_type());
        }
        Ok(())
    }

    /// Inside a union the exact type is unknown, and integers become `bigint`.
    fn value(&mut self, value: &Value, data_type: &DataType) {
        let data_type = logical(data_type);
        match value {
            Value::Null => self.tag(tag::NULL),
            Value::Bool(yes) => self.tag(if *yes { tag::TRUE } else { tag::FALSE }),
            Value::Float(number) => self.tagged(tag::NUMBER, number.to_le_bytes()),
            Value::Int(value) | Value::Time { value, .. } | Value::Duration { value, .. } => {
                self.integer(*value, data_type);
            }
            Value::UInt(value) if is_narrow(data_type) => self.integer(*value as i64, data_type),
            Value::UInt(value) => self.tagged(tag::UINT64, value.to_le_bytes()),
            Value::Str(text) => self.text(text),
            Value::Bytes(bytes) => {
                self.tag(tag::BYTES);
                self.bytes(bytes);
            }
            Value::Date { days } => self.date(*days, DAY_NANOS),
            Value::Timestamp { value, unit, .. } => self.date(*value, nanos_in(*unit)),
            Value::Interval {
                months,
                days,
                nanos,
            } => {
                self.counted(tag::STRUCT, 3);
                for (name, count) in [("months", months), ("days", days)] {
                    self.bytes(name.as_bytes());
                    self.integer((*count).into(), &DataType::Int32);
                }
                self.bytes(b"nanos");
                self.integer(*nanos, &DataType::Int64);
            }
            Value::List(items) => {
                self.counted(tag::LIST, items.len());
                let item_type = item_type(data_type).unwrap_or(data_type);
                items.iter().for_each(|item| self.value(item, item_type));
            }
            Value::Struct(parts) => {
                self.counted(tag::STRUCT, parts.len());
                for (index, (name, part)) in parts.iter().enumerate() {
                    self.bytes(name.as_bytes());
                    match data_type {
                        DataType::Struct(fields) => self.value(part, fields[index].data_type()),
                        _ => self.value(part, data_type),
                    }
                }
            }
            Value::Map(entries) => {
                self.counted(tag::MAP, entries.len());
                let types = entry_types(data_type).unwrap_or((data_type, data_type));
                for (key, item) in entries {
                    self.value(key, types.0);
                    self.value(item, types.1);
                }
            }
            // Decimals: only text holds every digit.
            other => self.text(&other.to_string()),
        }
    }

    fn integer(&mut self, value: i64, data_type: &DataType) {
        if is_narrow(data_type) {
            self.tagged(tag::NUMBER, (value as f64).to_le_bytes());
        } else {
            self.tagged(tag::INT64, value.to_le_bytes());
        }
    }

    /// A moment that no `Date` reaches goes as its count.
    fn date(&mut self, count: i64, unit_nanos: i128) {
        let nanos = i128::from(count) * unit_nanos;
        let millis = nanos.div_euclid(1_000_000);
        if millis.abs() > DATE_LIMIT_MS {
            return self.tagged(tag::INT64, count.to_le_bytes());
        }
        self.tagged(tag::DATE, (millis as i64 as f64).to_le_bytes());
        self.count((nanos - millis * 1_000_000) as usize);
    }

    fn text(&mut self, text: &str) {
        self.tag(tag::TEXT);
        self.bytes(text.as_bytes());
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    fn tagged(&mut self, tag: u8, bytes: [u8; 8]) {
        self.tag(tag);
        self.0.extend_from_slice(&bytes);
    }

    fn counted(&mut self, tag: u8, count: usize) {
        self.tag(tag);
        self.count(count);
    }

    fn count(&mut self, count: usize) {
        self.0.extend_from_slice(&(count as u32).to_le_bytes());
    }
}

/// Whether every integer of the type fits a JavaScript number.
fn is_narrow(data_type: &DataType) -> bool {
    data_type.primitive_width().is_some_and(|bytes| bytes <= 4)
}

fn nanos_in(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}
