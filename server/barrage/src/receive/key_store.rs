//! The key of each row of a stream. A remove or a modify names only a row key, and a keyed table
//! needs the values of its key columns.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::Schema;

use super::row_map::{RowMap, Run};
use crate::error::{Result, contain, invalid, too_large};
use crate::limits::KEY_BYTES;
use crate::wire::types::fixed_bytes;

pub(super) struct KeyStore {
    /// Indexes into the stream's schema.
    pub columns: Vec<usize>,
    names: Vec<String>,
    converter: RowConverter,
    /// By the numbers in the row map. Those of removed rows stay until they are the majority.
    keys: Rows,
}

impl KeyStore {
    pub fn new(stream: &Schema, names: Vec<String>) -> Result<Self> {
        let index = |name: &String| {
            let missing = |_| invalid!("the stream lacks the key column {name:?}");
            stream.index_of(name).map_err(missing)
        };
        let columns: Vec<usize> = names.iter().map(index).collect::<Result<_>>()?;
        let types = || columns.iter().map(|&it| stream.field(it).data_type());
        // The converter builds a null of each nested type, which no table has checked yet.
        if types().map(fixed_bytes).fold(0, usize::saturating_add) > KEY_BYTES {
            return Err(too_large!(
                "the key {names:?} is past the limit of {KEY_BYTES} bytes"
            ));
        }
        let fields = types().cloned().map(SortField::new).collect();
        let converter = contain(|| Ok(RowConverter::new(fields)?))?;
        Ok(Self {
            columns,
            names,
            keys: converter.empty_rows(0, 0),
            converter,
        })
    }

    pub fn next_number(&self) -> u64 {
        self.keys.num_rows() as u64
    }

    pub fn push(&mut self, rows: &RecordBatch) -> Result<()> {
        let column = |name: &String| {
            let missing = || invalid!("an update lacks the key column {name:?}");
            rows.column_by_name(name).cloned().ok_or_else(missing)
        };
        let columns: Vec<ArrayRef> = self.names.iter().map(column).collect::<Result<_>>()?;
        Ok(self.converter.append(&mut self.keys, &columns)?)
    }

    pub fn get(&self, runs: &[Run]) -> Result<Vec<(String, ArrayRef)>> {
        let keys = runs
            .iter()
            .flat_map(Run::numbers)
            .map(|it| self.keys.row(it as usize));
        Ok(self
            .names
            .iter()
            .cloned()
            .zip(self.converter.convert_rows(keys)?)
            .collect())
    }

    pub fn compact(&mut self, rows: &mut RowMap) {
        if self.next_number() > 2 * rows.len() + 1024 {
            let mut kept = self.converter.empty_rows(rows.len() as usize, 0);
            for number in rows.renumber().iter().flat_map(Run::numbers) {
                kept.push(self.keys.row(number as usize));
            }
            self.keys = kept;
        }
    }
}
