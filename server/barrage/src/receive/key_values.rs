//! A column of keys as values to look up.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal256Type, Float64Type, Int64Type, UInt64Type};
use arrow_schema::DataType::*;
use ticktable::{Value, type_name};

use crate::error::{Result, invalid};
use crate::wire::types::{cast, plain};

pub(super) fn key_values(keys: &ArrayRef) -> Result<Vec<Value<'static>>> {
    fn each<T>(
        keys: impl IntoIterator<Item = Option<T>>,
        value: impl Fn(T) -> Value<'static>,
    ) -> Result<Vec<Value<'static>>> {
        Ok(keys
            .into_iter()
            .map(|key| key.map_or(Value::Null, &value))
            .collect())
    }
    let counts = |keys: &ArrayRef, value: &dyn Fn(i64) -> Value<'static>| {
        each(cast(keys, &Int64)?.as_primitive::<Int64Type>(), value)
    };
    let decimals = |scale| {
        let digits = cast(keys, &Decimal256(76, scale))?;
        each(digits.as_primitive::<Decimal256Type>(), |digits| {
            Value::Decimal { digits, scale }
        })
    };
    match plain(keys.data_type()) {
        Boolean => each(cast(keys, &Boolean)?.as_boolean(), Value::Bool),
        // Not as decimals: a key of a temporal type may come as its count.
        UInt64 => each(
            cast(keys, &UInt64)?.as_primitive::<UInt64Type>(),
            Value::UInt,
        ),
        integer if integer.is_integer() => counts(keys, &Value::Int),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            decimals(scale)
        }
        float if float.is_floating() => each(
            cast(keys, &Float64)?.as_primitive::<Float64Type>(),
            Value::Float,
        ),
        Utf8 | LargeUtf8 => each(cast(keys, &Utf8)?.as_string::<i32>(), |it| {
            it.to_owned().into()
        }),
        Binary | LargeBinary | FixedSizeBinary(_) => {
            each(cast(keys, &Binary)?.as_binary::<i32>(), |it| {
                Value::Bytes(it.to_vec().into())
            })
        }
        Date32 | Date64 => counts(&cast(keys, &Date32)?, &|days| Value::Date { days }),
        Time32(unit) | Time64(unit) => counts(keys, &|value| Value::Time { value, unit }),
        Duration(unit) => counts(keys, &|value| Value::Duration { value, unit }),
        Timestamp(unit, zone) => counts(keys, &|value| {
            let zone = zone.as_ref().map(|zone| zone.to_string().into());
            Value::Timestamp { value, unit, zone }
        }),
        other => Err(invalid!(
            "a key of type {} cannot be looked up",
            type_name(&other)
        )),
    }
}
