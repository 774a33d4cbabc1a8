//! Reading what a person typed.

use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::{DataType, Field, TimeUnit};
use ticktable::type_name;

use super::types::{cast, plain};
use crate::error::{Result, invalid};

/// Reads texts as values for a column. Arrow would round them to fit, so they come in the finest
/// type of the column's kind, and the caller refuses those that would lose something.
pub fn read_text(column: &Field, texts: &StringArray) -> Result<ArrayRef> {
    let declared = plain(column.data_type());
    let read = |texts: &StringArray| match &declared {
        DataType::Timestamp(unit, zone) => {
            let read = |unit| cast(texts, &DataType::Timestamp(unit, zone.clone()));
            // Nanoseconds reach only a few centuries.
            read(TimeUnit::Nanosecond).or_else(|_| read(TimeUnit::Microsecond.max(*unit)))
        }
        // Only `date64` keeps a time of day, and only `date32` reads years past 9999.
        DataType::Date32 => cast(texts, &DataType::Date64).or_else(|_| cast(texts, &declared)),
        DataType::Time32(_) | DataType::Time64(_) => {
            cast(texts, &DataType::Time64(TimeUnit::Nanosecond))
        }
        DataType::Duration(_) => cast(&cast(texts, &DataType::Int64)?, &declared),
        decimal if decimal.is_decimal() => {
            let places = |text: &str| {
                text.split_once('.')
                    .map_or(0, |(_, it)| it.trim_end_matches('0').len())
            };
            let places = texts.iter().flatten().map(places).max().unwrap_or(0);
            cast(
                texts,
                &DataType::Decimal256(76, places.try_into().unwrap_or(i8::MAX)),
            )
        }
        other => cast(texts, other),
    };
    read(texts).map_err(|_| {
        let row = (0..texts.len()).find(|&row| read(&texts.slice(row, 1)).is_err());
        let (name, text) = (column.name(), row.map_or("", |row| texts.value(row)));
        invalid!(
            "column {name:?}: {text:?} is not a value of type {}",
            type_name(&declared)
        )
    })
}
