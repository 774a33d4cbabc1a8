//! Publications of edits: upserts and deletes by key, or appends, with no row keys to remember.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use ticktable::{Table, Transaction, Value, type_name};

use super::key_values::key_values;
use crate::error::{Result, invalid};
use crate::wire::decoder::Update;
use crate::wire::schema::{DELETE, TEXT, is_set};
use crate::wire::types::{cast, plain};

/// Commits an update, and returns the table's version and rows.
///
/// With `only_existing`, an edit does not bring back a row that was deleted while someone typed.
pub(super) fn apply(table: &Table, update: &Update, only_existing: bool) -> Result<(u64, u64)> {
    let header = &update.header;
    let modifies = header.modified.iter().any(|rows| !rows.is_empty());
    if modifies || !header.removed.is_empty() || !header.shifts.is_empty() {
        return Err(invalid!("an update of edits has added rows only"));
    }
    let mut transaction = table.transaction()?;
    for batch in &update.added {
        stage(&mut transaction, batch)?;
    }
    if only_existing {
        for batch in &update.added {
            require_keys(table, batch)?;
        }
    }
    Ok((transaction.commit()?.unwrap_or_default(), table.len()))
}

fn stage(transaction: &mut Transaction, batch: &RecordBatch) -> Result<()> {
    let (mut columns, mut deletes) = (Vec::new(), vec![false; batch.num_rows()]);
    for (field, values) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if is_set(field.metadata(), DELETE) {
            let flags = values.as_boolean_opt();
            let flags =
                flags.ok_or_else(|| invalid!("the column that marks deletes must be bool"))?;
            deletes = flags.iter().map(|flag| flag == Some(true)).collect();
        } else if is_set(field.metadata(), TEXT) {
            columns.push((field.name(), parse(field, values, transaction.schema())?));
        } else {
            columns.push((field.name(), values.clone()));
        }
    }
    let (rows, mut start) = (RecordBatch::try_from_iter(columns)?, 0);
    for alike in deletes.chunk_by(|a, b| a == b) {
        let rows = rows.slice(start, alike.len());
        match alike[0] {
            true => transaction.delete(&rows)?,
            false if transaction.key().is_empty() => transaction.append(&rows)?,
            false => transaction.upsert(&rows)?,
        }
        start += alike.len();
    }
    Ok(())
}

fn require_keys(table: &Table, batch: &RecordBatch) -> Result<()> {
    let schema = table.schema()?;
    let column = |name: &String| {
        let (index, field) = batch
            .schema_ref()
            .fields()
            .find(name)
            .ok_or_else(|| invalid!("an edit lacks the key column {name:?}"))?;
        let values = batch.column(index);
        key_values(&if is_set(field.metadata(), TEXT) {
            parse(field, values, &schema)?
        } else {
            values.clone()
        })
    };
    let columns: Vec<Vec<Value>> = table.key()?.iter().map(column).collect::<Result<_>>()?;
    for row in 0..batch.num_rows() {
        let key: Vec<Value> = columns.iter().map(|values| values[row].clone()).collect();
        if table.get(&key[..])?.is_none() {
            let key: Vec<String> = key.iter().map(Value::to_string).collect();
            let cause = format!("no row has the key {}", key.join(", "));
            return Err(ticktable::Error::NotFound(cause).into());
        }
    }
    Ok(())
}

/// Reads what a person typed. Arrow would round it to fit, so it is read in the finest type of its
/// kind, and the table then refuses it if anything would be lost.
fn parse(field: &Field, texts: &ArrayRef, table: &Schema) -> Result<ArrayRef> {
    let name = field.name();
    let (Ok(column), Some(strings)) = (table.field_with_name(name), texts.as_string_opt::<i32>())
    else {
        return Ok(texts.clone());
    };
    let declared = plain(column.data_type());
    let read = |texts: &dyn Array| match &declared {
        DataType::Timestamp(unit, zone) => {
            let finest = DataType::Timestamp(TimeUnit::Nanosecond, zone.clone());
            // Nanoseconds reach only a few centuries.
            cast(texts, &finest).or_else(|_| cast(texts, &DataType::Timestamp(*unit, zone.clone())))
        }
        DataType::Time32(_) | DataType::Time64(_) => {
            cast(texts, &DataType::Time64(TimeUnit::Nanosecond))
        }
        DataType::Duration(_) => cast(&cast(texts, &DataType::Int64)?, &declared),
        decimal if decimal.is_decimal() => {
            let places = |text: &str| {
                text.split_once('.')
                    .map_or(0, |(_, it)| it.trim_end_matches('0').len())
            };
            let places = texts
                .as_string::<i32>()
                .iter()
                .flatten()
                .map(places)
                .max()
                .unwrap_or(0);
            cast(
                texts,
                &DataType::Decimal256(76, places.try_into().unwrap_or(i8::MAX)),
            )
        }
        other => cast(texts, other),
    };
    read(texts).map_err(|_| {
        let row = (0..texts.len()).find(|&row| read(&texts.slice(row, 1)).is_err());
        let text = row.map_or("", |row| strings.value(row));
        invalid!(
            "column {name:?}: {text:?} is not a value of type {}",
            type_name(&declared)
        )
    })
}
