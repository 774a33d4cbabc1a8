//! Publications of edits: upserts and deletes by key, or appends, with no row keys to remember.

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema};
use ticktable::{Table, Transaction, Value};

use super::key_values::key_values;
use crate::error::{Result, invalid};
use crate::wire::decoder::Update;
use crate::wire::schema::{DELETE, TEXT, is_set};
use crate::wire::text::read_text;

/// Commits an update, and returns the table's version and rows.
///
/// With `only_existing`, an edit does not bring back a row that was deleted while someone typed.
pub(super) fn apply(table: &Table, update: &Update, only_existing: bool) -> Result<(u64, u64)> {
    let header = &update.header;
    let modifies = header.modified.iter().any(|rows| !rows.is_empty());
    if modifies || !header.removed.is_empty() || !header.shifts.is_empty() {
        return Err(invalid!("an update of edits has added rows only"));
    }
    let mut batches = update.added.iter();
    let version = if only_existing {
        // This holds the writer lock, so no row can go between the look and the write.
        table.commit_in_parts(1, |_, transaction| {
            batches.clone().try_for_each(|batch| {
                stage(transaction, batch)?;
                require_keys(table, batch)
            })
        })?
    } else {
        let mut transaction = table.transaction()?;
        batches.try_for_each(|batch| stage(&mut transaction, batch))?;
        transaction.commit()?
    };
    Ok((version.unwrap_or_default(), table.len()))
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

/// The table refuses a value if anything of it would be lost.
fn parse(field: &Field, texts: &ArrayRef, table: &Schema) -> Result<ArrayRef> {
    match (table.field_with_name(field.name()), texts.as_string_opt()) {
        (Ok(column), Some(texts)) => read_text(column, texts),
        _ => Ok(texts.clone()),
    }
}
