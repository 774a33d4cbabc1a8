//! The values that a client binds. Most text is passed on as it is, for the engine to convert.

use bytes::Buf;
use datafusion::arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::common::ScalarValue;
use pgwire::api::Type;

use super::{DAY_NANOS, EPOCH_DAYS, element_type, numeric};
use crate::error::{Error, Result, state};

const UTC: &str = "UTC";

/// What a type that the client declares means to the engine. `None` leaves it to the statement.
pub fn arrow_type(declared: &Type) -> Option<DataType> {
    Some(match *declared {
        Type::BOOL => DataType::Boolean,
        // Drivers pick the narrowest that fits each value, which is no reason to overflow.
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => DataType::Int64,
        Type::FLOAT4 => DataType::Float32,
        Type::FLOAT8 => DataType::Float64,
        Type::BYTEA => DataType::Binary,
        Type::DATE => DataType::Date32,
        Type::TIME => DataType::Time64(TimeUnit::Microsecond),
        Type::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TIMESTAMPTZ => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        Type::INTERVAL => DataType::Interval(IntervalUnit::MonthDayNano),
        _ => DataType::new_list(arrow_type(&element_type(declared)?)?, true),
    })
}

pub fn parameter(bytes: Option<&[u8]>, kind: &Type, is_binary: bool) -> Result<ScalarValue> {
    let Some(bytes) = bytes else {
        return Ok(ScalarValue::Null);
    };
    let invalid = |state, format| Error::new(state, format!("it is not a {kind} in {format} form"));
    if is_binary {
        return binary(bytes, kind).ok_or_else(|| invalid(state::INVALID_BINARY, "binary"));
    }
    let given =
        str::from_utf8(bytes).map_err(|_| Error::new(state::NOT_UTF8, "it is not UTF-8"))?;
    text(given, kind).ok_or_else(|| invalid(state::INVALID_TEXT, "text"))
}

fn text(given: &str, kind: &Type) -> Option<ScalarValue> {
    if let Some(element) = element_type(kind) {
        let items = array_items(given)?.into_iter();
        return list(
            items.map(|item| item.map_or(Some(ScalarValue::Null), |it| text(&it, &element))),
        );
    }
    Some(match *kind {
        Type::BYTEA => ScalarValue::Binary(Some(match given.strip_prefix("\\x") {
            Some(digits) => hex::decode(digits).ok()?,
            None => Some(given).filter(|it| !it.contains('\\'))?.into(),
        })),
        // The commonest key, which then needs no cast.
        Type::INT8 => given
            .parse::<i64>()
            .map_or_else(|_| given.into(), Into::into),
        // Drivers add their own zone, which Postgres ignores in these types.
        Type::DATE if !given.ends_with("BC") => given.split([' ', 'T']).next()?.into(),
        Type::TIME | Type::TIMESTAMP if !given.ends_with("BC") => {
            let clock = given.find(':').unwrap_or(given.len());
            let zone = given[clock..].find(['+', '-', 'Z']);
            zone.map_or(given, |at| given[..clock + at].trim_end())
                .into()
        }
        _ => given.into(),
    })
}

/// The items of a literal such as `{1,"two",NULL}`, of one dimension.
fn array_items(literal: &str) -> Option<Vec<Option<String>>> {
    let mut rest = literal
        .trim()
        .strip_prefix('{')?
        .strip_suffix('}')?
        .trim_start();
    let mut items = Vec::new();
    while !rest.is_empty() {
        if !items.is_empty() {
            rest = rest.strip_prefix(',')?.trim_start();
        }
        if let Some(quoted) = rest.strip_prefix('"') {
            let (mut item, mut characters) = (String::new(), quoted.chars());
            loop {
                match characters.next()? {
                    '"' => break,
                    '\\' => item.push(characters.next()?),
                    other => item.push(other),
                }
            }
            items.push(Some(item));
            rest = characters.as_str().trim_start();
        } else {
            let item;
            (item, rest) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
            let item = item.trim_end();
            if item.is_empty() || item.contains(['{', '}', '"', '\\']) {
                return None;
            }
            items.push((!item.eq_ignore_ascii_case("NULL")).then(|| item.into()));
        }
    }
    Some(items)
}

fn binary(mut bytes: &[u8], kind: &Type) -> Option<ScalarValue> {
    if let Some(element) = element_type(kind) {
        return binary_array(bytes, &element);
    }
    macro_rules! whole {
        ($type:ty) => {
            <$type>::from_be_bytes(bytes.try_into().ok()?)
        };
    }
    Some(match *kind {
        Type::BOOL => (whole!(u8) != 0).into(),
        Type::INT2 => i64::from(whole!(i16)).into(),
        Type::INT4 => i64::from(whole!(i32)).into(),
        Type::OID => i64::from(whole!(u32)).into(),
        Type::INT8 => whole!(i64).into(),
        Type::FLOAT4 => whole!(f32).into(),
        Type::FLOAT8 => whole!(f64).into(),
        Type::NUMERIC => numeric::read(bytes)?.into(),
        Type::BYTEA => ScalarValue::Binary(Some(bytes.into())),
        Type::DATE => ScalarValue::Date32(Some(whole!(i32).checked_add(EPOCH_DAYS as i32)?)),
        Type::TIME => ScalarValue::Time64Microsecond(Some(whole!(i64))),
        Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            let micros = whole!(i64).checked_add(EPOCH_DAYS * (DAY_NANOS / 1000) as i64)?;
            let zone = (*kind == Type::TIMESTAMPTZ).then(|| UTC.into());
            ScalarValue::TimestampMicrosecond(Some(micros), zone)
        }
        Type::INTERVAL if bytes.len() == 16 => {
            let (micros, days, months) = (bytes.get_i64(), bytes.get_i32(), bytes.get_i32());
            ScalarValue::new_interval_mdn(months, days, micros.checked_mul(1000)?)
        }
        Type::UUID if bytes.len() == 16 => {
            let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
            groups
                .map(|group| hex::encode(&bytes[group]))
                .join("-")
                .into()
        }
        Type::JSONB => str::from_utf8(bytes.strip_prefix(&[1])?).ok()?.into(),
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::JSON | Type::UNKNOWN => {
            str::from_utf8(bytes).ok()?.into()
        }
        _ => return None,
    })
}

fn binary_array(mut bytes: &[u8], element: &Type) -> Option<ScalarValue> {
    let mut next = || bytes.try_get_i32().ok();
    let (dimensions, _has_nulls, _element) = (next()?, next()?, next()?);
    let (len, _first_index) = match dimensions {
        0 => (0, 1),
        1 => (next()?, next()?),
        _ => return None,
    };
    list(
        (0..len).map(|_| match usize::try_from(bytes.try_get_i32().ok()?) {
            Ok(len) => binary(bytes.split_off(..len)?, element),
            Err(_) => Some(ScalarValue::Null),
        }),
    )
}

/// `None` if any item is.
fn list(items: impl Iterator<Item = Option<ScalarValue>>) -> Option<ScalarValue> {
    let mut items: Vec<_> = items.collect::<Option<_>>()?;
    let known = items.iter().find(|item| !item.is_null());
    let data_type = known.map_or(DataType::Null, ScalarValue::data_type);
    for item in items.iter_mut().filter(|item| item.is_null()) {
        *item = ScalarValue::try_new_null(&data_type).ok()?;
    }
    Some(ScalarValue::List(ScalarValue::new_list_nullable(
        &items, &data_type,
    )))
}
