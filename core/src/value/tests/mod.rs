mod arrays;
mod cells;
mod order;
mod types;
mod values;

use arrow_schema::TimeUnit;

use super::*;
use crate::error::{Error, Result};

fn ty(text: &str) -> DataType {
    parse_type(text).unwrap()
}

fn v<'a>(value: impl Into<Value<'a>>) -> Value<'a> {
    value.into()
}

fn decimal(digits: i128, scale: i8) -> Value<'static> {
    Value::Decimal {
        digits: i256::from_i128(digits),
        scale,
    }
}

fn date(days: i64) -> Value<'static> {
    Value::Date { days }
}

fn time(value: i64, unit: TimeUnit) -> Value<'static> {
    Value::Time { value, unit }
}

fn naive(value: i64, unit: TimeUnit) -> Value<'static> {
    Value::Timestamp {
        value,
        unit,
        zone: None,
    }
}

fn zoned(value: i64, unit: TimeUnit, zone: &'static str) -> Value<'static> {
    Value::Timestamp {
        value,
        unit,
        zone: Some(zone.into()),
    }
}

fn duration(value: i64, unit: TimeUnit) -> Value<'static> {
    Value::Duration { value, unit }
}

fn interval(months: i32, days: i32, nanos: i64) -> Value<'static> {
    Value::Interval {
        months,
        days,
        nanos,
    }
}

fn list<T: Into<Value<'static>>>(items: impl IntoIterator<Item = T>) -> Value<'static> {
    Value::List(items.into_iter().map(Into::into).collect())
}

fn record<const N: usize>(fields: [(&'static str, Value<'static>); N]) -> Value<'static> {
    Value::Struct(fields.map(|(name, value)| (name.into(), value)).into())
}

fn map<const N: usize>(entries: [(Value<'static>, Value<'static>); N]) -> Value<'static> {
    Value::Map(entries.into())
}

fn cell(value: &Value, data_type: &DataType) -> Result<Option<Vec<u8>>> {
    let mut out = Vec::new();
    Ok(encode(value, data_type, &mut out)?.then_some(out))
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    match result {
        Err(Error::InvalidData(message)) => message,
        other => panic!("expected InvalidData, got {other:?}"),
    }
}
