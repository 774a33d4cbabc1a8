//! Staging one row, column by column.

use super::staged::{
    Staged, Write, WriteKind, mask_bytes, null_refused, require_key, require_within_commit,
    value_refused,
};
use crate::catalog::definition::Definition;
use crate::catalog::packed::PackedRow;
use crate::error::{Result, invalid};
use crate::input::ColumnRef;
use crate::limits;
use crate::value::{Value, as_word, encode};

impl Staged {
    /// A packed row with a key and nothing else, to look for.
    #[inline]
    pub fn key<'a>(
        &'a mut self,
        definition: &'a Definition,
        values: &[Value],
    ) -> Result<PackedRow<'a>> {
        let layout = &definition.layout;
        let start = if let (&[column], [value]) = (definition.key(), values)
            && definition.columns[column].takes_any_bytes
            && let Some(cell) = as_word(value, definition.field(column).data_type())
        {
            let start = layout.begin(&mut self.bytes);
            layout.set(&mut self.bytes, start, column, Some(&cell));
            start
        } else {
            let mut row = self.begin_row(definition, WriteKind::Delete)?;
            row.set_key(values)?;
            row.row
        };
        Ok(layout.row(&self.bytes[start..]))
    }

    #[inline]
    pub fn begin_row<'a>(
        &'a mut self,
        definition: &'a Definition,
        kind: WriteKind,
    ) -> Result<RowWriter<'a>> {
        require_key(definition, kind)?;
        self.bytes
            .resize(self.bytes.len() + mask_bytes(definition), 0);
        let row = definition.layout.begin(&mut self.bytes);
        Ok(RowWriter {
            staged: self,
            definition,
            kind,
            row,
            given: 0,
        })
    }
}

/// All NaNs are one key: the quiet one, with no sign or payload.
fn the_nan(width: usize) -> &'static [u8] {
    match width {
        2 => &[0, 0x7E],
        4 => &[0, 0, 0xC0, 0x7F],
        _ => &[0, 0, 0, 0, 0, 0, 0xF8, 0x7F],
    }
}

/// Fills one row of a transaction, column by column.
pub struct RowWriter<'a> {
    staged: &'a mut Staged,
    definition: &'a Definition,
    kind: WriteKind,
    row: usize,
    given: usize,
}

impl RowWriter<'_> {
    /// Gives a column its value, which converts if nothing is lost.
    #[inline]
    pub fn set<'v>(&mut self, column: impl ColumnRef, value: impl Into<Value<'v>>) -> Result<()> {
        self.set_value(column.index_in(&self.definition.schema)?, &value.into())
    }

    #[inline(always)]
    pub(crate) fn set_value(&mut self, column: usize, value: &Value) -> Result<()> {
        let definition = self.definition;
        if self.kind == WriteKind::Delete && !definition.columns[column].is_key {
            return Ok(());
        }
        if let Some(cell) = as_word(value, definition.field(column).data_type()) {
            return self.set_cell(column, Some(&cell));
        }
        self.encode_value(column, value)
    }

    fn encode_value(&mut self, column: usize, value: &Value) -> Result<()> {
        let definition = self.definition;
        let mut cell = std::mem::take(&mut self.staged.cell);
        cell.clear();
        let set = match encode(value, definition.field(column).data_type(), &mut cell) {
            Ok(present) => self.set_cell(column, present.then_some(&cell)),
            Err(error) => Err(definition.blame(column, error)),
        };
        self.staged.cell = cell;
        set
    }

    #[inline(always)]
    pub(super) fn set_cell(&mut self, index: usize, mut cell: Option<&[u8]>) -> Result<()> {
        let (definition, column) = (self.definition, &self.definition.columns[index]);
        match (cell, column.collation) {
            (None, _) if !column.takes_null => return Err(null_refused(definition, index)),
            (Some(bytes), Some(collation)) if column.is_key && collation.is_float() => {
                if collation.is_nan(bytes) {
                    if !definition.structure.nullable_key {
                        return Err(definition.blame(index, invalid!("a key cannot be NaN")));
                    }
                    cell = Some(the_nan(bytes.len()));
                }
                // -0.0 and 0.0 are one key.
                let zero = Some(&[0; 8][..bytes.len()]);
                if collation.compare(cell, zero, false).is_eq() {
                    cell = zero;
                }
            }
            (Some(bytes), _) if bytes.len() > limits::VALUE_BYTES => {
                return Err(value_refused(definition, index));
            }
            _ => {}
        }
        let bytes = &mut self.staged.bytes;
        require_within_commit(bytes.len() + cell.map_or(0, <[u8]>::len))?;
        let (flags, bit) = (
            &mut bytes[self.row - mask_bytes(definition) + index / 8],
            1 << (index % 8),
        );
        self.given += usize::from(*flags & bit == 0);
        *flags |= bit;
        definition.layout.set(bytes, self.row, index, cell);
        Ok(())
    }

    /// Sets the key columns.
    #[inline]
    pub(crate) fn set_key(&mut self, values: &[Value]) -> Result<()> {
        let key = self.definition.key();
        if values.len() != key.len() {
            return Err(invalid!(
                "its key has {} columns, but {} values were given",
                key.len(),
                values.len()
            ));
        }
        key.iter()
            .zip(values)
            .try_for_each(|(&column, value)| self.set_value(column, value))
    }

    /// Sets every column, in order.
    #[inline]
    pub(crate) fn set_all(&mut self, values: &[Value]) -> Result<()> {
        let (given, columns) = (values.len(), self.definition.columns.len());
        // Columns are added at the end, and a writer that does not know of them keeps working.
        if given > columns {
            return Err(invalid!(
                "it has {columns} columns, but {given} values were given"
            ));
        }
        values
            .iter()
            .enumerate()
            .try_for_each(|(column, value)| self.set_value(column, value))
    }

    #[inline(always)]
    pub(crate) fn finish(self) -> Result<()> {
        let Self {
            staged,
            definition,
            kind,
            row,
            given,
        } = self;
        let write = Write {
            kind,
            row,
            is_whole: given == definition.columns.len(),
        };
        if !write.is_whole {
            // An upsert may leave out any other column, as long as the row exists.
            let missing = definition
                .columns
                .iter()
                .enumerate()
                .position(|(index, column)| {
                    (column.is_key || kind == WriteKind::Append && !column.takes_null)
                        && !write.gives(index, definition, &staged.bytes)
                });
            if let Some(column) = missing {
                return Err(null_refused(definition, column));
            }
        }
        staged.writes.push(write);
        Ok(())
    }
}
