//! Rows by key, as of a pinned version.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use ticktable::{Value, Version};

use super::provider::StoreTable;
use super::{Pinned, changes};
use crate::error::Result;
use crate::values::{batch_of_rows, identities, nullable, value_of, values_at};

/// Reading more changes than this is taken to cost more than a scan.
const CHANGED_ROWS: usize = 1 << 16;

/// Some columns of a row, or `None` where there is no row.
type Found = Option<Vec<Value<'static>>>;

/// The values of one row of a batch, if each has an order.
pub(crate) fn row_values(batch: &RecordBatch, row: usize) -> Option<Vec<Value<'static>>> {
    let value = |array| value_of(&ScalarValue::try_from_array(array, row).ok()?);
    batch
        .columns()
        .iter()
        .map(|array| value(array.as_ref()))
        .collect()
}

/// For each key that was written after a version, what its row was at that version.
pub(crate) fn overwritten(
    table: &StoreTable,
    version: Version,
    columns: &[usize],
) -> Result<Option<HashMap<Box<[u8]>, Found>>> {
    let (mut keys, mut before) = (Vec::new(), Vec::new());
    let is_known = changes::replay(table, (version, table.table.version()), |update| {
        let (removed, previous, added) = (update.removed(), update.previous(), update.added());
        if keys.len() + removed.len() + previous.len() + added.len() > CHANGED_ROWS {
            return Ok(false);
        }
        for (rows, existed) in [(removed, true), (previous, true), (added, false)] {
            for row in rows.iter() {
                let row = row?;
                keys.push(values_at(row, &table.key)?);
                before.push(existed.then(|| values_at(row, columns)).transpose()?);
            }
        }
        Ok(true)
    })?;
    if !is_known || keys.is_empty() {
        return Ok(is_known.then(HashMap::new));
    }
    let keys = batch_of_rows(&nullable(&table.schema.project(&table.key)?), keys)?;
    let keys = identities(&keys, &Vec::from_iter(0..table.key.len()))?;
    // The first change to a key is the one that tells.
    let newest_first = keys.iter().map(|key| key.data().into()).zip(before).rev();
    Ok(Some(newest_first.collect()))
}

impl Pinned {
    /// The rows with these distinct keys, or `None` if that takes a scan.
    ///
    /// The key index knows only the current version. What was committed since the pin is undone
    /// from the ring.
    pub fn get(&self, keys: &RecordBatch, columns: &[usize]) -> Result<Option<RecordBatch>> {
        let table = &*self.table;
        let mut found: Vec<Found> = Vec::with_capacity(keys.num_rows());
        for row in 0..keys.num_rows() {
            match row_values(keys, row).map(|key| table.table.get(&key[..])) {
                Some(Ok(None)) => found.push(None),
                Some(Ok(Some(row))) if *row.row().schema() == table.schema => {
                    found.push(Some(values_at(row.row(), columns)?));
                }
                _ => return Ok(None),
            }
        }
        let Some(mut before) = overwritten(table, self.snapshot.version(), columns)? else {
            return Ok(None);
        };
        if !before.is_empty() {
            let keys = identities(keys, &Vec::from_iter(0..table.key.len()))?;
            for (key, row) in keys.iter().zip(&mut found) {
                if let Some(then) = before.remove(key.data()) {
                    *row = then;
                }
            }
        }
        let schema = Arc::new(table.schema.project(columns)?);
        batch_of_rows(&schema, found.into_iter().flatten().collect()).map(Some)
    }
}
