//! Writes that wait in private memory for their commit.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch};

use crate::buffers::recycle;
use crate::catalog::definition::{Alteration, Definition, TableKind, require_distinct};
use crate::column::{Input, Lane, Source};
use crate::error::{Error, Result, invalid};
use crate::input::{ColumnRef, RowValues};
use crate::limits;
use crate::read::pin::VersionRef;
use crate::record::Shift;
use crate::value::{Value, as_word, convert, decode};

/// What a write does with its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WriteKind {
    /// Adds it. A keyed table refuses a key that exists.
    Append,
    /// Adds it, or changes the given columns of the row with its key.
    Upsert,
    /// Removes the row with its key, if there is one.
    Delete,
}

#[derive(Clone, Copy)]
pub(crate) struct Write {
    pub kind: WriteKind,
    /// Where its packed row starts. Unless it is whole, a bit for each column that was given lies
    /// just before that.
    pub row: usize,
    /// Whether every column was given.
    pub is_whole: bool,
}

/// A batch for an append table: an array for each column that was given.
pub(crate) struct Columns {
    pub inputs: Vec<Option<Input>>,
    pub rows: usize,
    /// The batch as it came, in case the table's columns change before the commit.
    pub batch: Option<RecordBatch>,
}

/// What a transaction does besides writing packed rows.
pub(crate) enum Operation {
    Append(Columns),
    Clear,
    /// Ends a step, so that the writes after it see those before.
    Step,
    Shift(Shift),
    /// With the definition that the writes after it are staged for.
    Alter(Alteration, Arc<Definition>),
    Rollback(VersionRef, Arc<Definition>),
    SetPosition {
        source: Range<usize>,
        sequence: u64,
    },
    ClearPositions,
    SetStale(Option<String>),
}

impl Operation {
    /// Whether it is about the table's sources, and has no bearing on its rows.
    pub fn is_position(&self) -> bool {
        matches!(
            self,
            Self::SetPosition { .. } | Self::ClearPositions | Self::SetStale(_)
        )
    }
}

#[derive(Default)]
pub(crate) struct Staged {
    /// Packed rows and names of sources. A commit adds the rows that it works with.
    pub bytes: Vec<u8>,
    pub writes: Vec<Write>,
    /// Each with the number of writes that come before it.
    pub operations: Vec<(usize, Operation)>,
    /// The commit is skipped unless each of these sources is below its sequence.
    pub sequences: Vec<(Range<usize>, u64)>,
    /// Room to encode a value in.
    pub(super) cell: Vec<u8>,
}

/// A point to go back to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark([usize; 4]);

impl Staged {
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark([
            self.bytes.len(),
            self.writes.len(),
            self.operations.len(),
            self.sequences.len(),
        ])
    }

    #[inline]
    pub fn rewind(&mut self, Mark([bytes, writes, operations, sequences]): Mark) {
        self.bytes.truncate(bytes);
        self.writes.truncate(writes);
        self.operations.truncate(operations);
        self.sequences.truncate(sequences);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.rewind(Mark::default());
        recycle(&mut self.bytes);
        recycle(&mut self.writes);
        recycle(&mut self.cell);
    }

    #[inline]
    pub fn is_one_row(&self) -> bool {
        self.writes.len() == 1 && self.operations.is_empty() && self.sequences.is_empty()
    }

    pub fn push(&mut self, operation: Operation) {
        self.operations.push((self.writes.len(), operation));
    }

    pub fn batch(
        &mut self,
        definition: &Definition,
        kind: WriteKind,
        batch: &RecordBatch,
    ) -> Result<()> {
        require_key(definition, kind)?;
        if definition.kind == TableKind::Append {
            self.push(Operation::Append(Columns::of(definition, batch)?));
            return Ok(());
        }
        let row_bytes = mask_bytes(definition) + definition.layout.fixed_bytes;
        require_within_commit(
            self.bytes
                .len()
                .saturating_add(batch.num_rows().saturating_mul(row_bytes)),
        )?;
        let arrays = match_columns(definition, batch, kind)?;
        let inputs: Vec<_> = arrays
            .iter()
            .map(|(column, array)| (*column, Input::new(array)))
            .collect();
        self.bytes.reserve(batch.num_rows() * row_bytes);
        self.writes.reserve(batch.num_rows());
        let is_plain = |(column, array): &(usize, ArrayRef)| {
            array.null_count() == 0 && definition.columns[*column].takes_any_bytes
        };
        let (mut spill, plain) = (Vec::new(), arrays.iter().all(is_plain));
        for index in 0..batch.num_rows() {
            if plain && index == 1 {
                self.repeat_plain(definition, &inputs, row_bytes, batch.num_rows());
                break;
            }
            let mut row = self.begin_row(definition, kind)?;
            for (column, input) in &inputs {
                row.set_cell(
                    *column,
                    input.cell(&definition.columns[*column].shape, index, &mut spill),
                )?;
            }
            row.finish()?;
        }
        Ok(())
    }

    /// Stages whole rows to take out of a sorted table that has no key.
    pub fn removals(&mut self, definition: &Definition, batch: &RecordBatch) -> Result<()> {
        if definition.kind != TableKind::Sorted || !definition.key().is_empty() {
            return Err(invalid!("remove is for sorted tables that have no key"));
        }
        if !self.writes.is_empty() {
            self.push(Operation::Step);
        }
        let first = self.writes.len();
        self.batch(definition, WriteKind::Append, batch)?;
        for write in &mut self.writes[first..] {
            write.kind = WriteKind::Delete;
        }
        Ok(())
    }

    pub fn has_only_positions(&self) -> bool {
        self.writes.is_empty() && self.operations.iter().all(|(_, it)| it.is_position())
    }

    /// After an error, a part of the row may be left.
    #[inline]
    pub fn row(
        &mut self,
        definition: &Definition,
        kind: WriteKind,
        values: RowValues,
    ) -> Result<()> {
        if let RowValues::InOrder(values) = values
            && self.row_of_words(definition, kind, values)
        {
            return Ok(());
        }
        self.row_of_any(definition, kind, values)
    }

    fn row_of_any(
        &mut self,
        definition: &Definition,
        kind: WriteKind,
        values: RowValues,
    ) -> Result<()> {
        let mut row = self.begin_row(definition, kind)?;
        match values {
            RowValues::InOrder(values) => row.set_all(values)?,
            RowValues::ByName(values) => {
                for (name, value) in values {
                    row.set_value(name.index_in(&definition.schema)?, value)?;
                }
            }
        }
        row.finish()
    }

    /// Stages a whole row of the commonest kind in one go. False if it is not of that kind.
    #[inline(always)]
    fn row_of_words(&mut self, definition: &Definition, kind: WriteKind, values: &[Value]) -> bool {
        let is_keyless = definition.key().is_empty();
        if values.len() != definition.columns.len()
            || is_keyless && kind != WriteKind::Append
            || self.bytes.len() >= limits::COMMIT_BYTES
        {
            return false;
        }
        let words = (values
            .iter()
            .zip(definition.schema.fields.iter())
            .zip(&definition.columns))
        .map(|((value, field), column)| {
            as_word(value, field.data_type()).filter(|_| column.takes_any_bytes)
        });
        let row = definition.layout.pack_words(words, &mut self.bytes);
        row.map(|row| {
            self.writes.push(Write {
                kind,
                row,
                is_whole: true,
            })
        })
        .is_some()
    }

    /// Stages the rest of a batch whose rows differ only in their slots, after its first row.
    #[inline(never)]
    fn repeat_plain(
        &mut self,
        definition: &Definition,
        inputs: &[(usize, Input)],
        row_bytes: usize,
        rows: usize,
    ) {
        let (first, start) = (
            self.writes[self.writes.len() - 1],
            self.bytes.len() - row_bytes,
        );
        self.writes.extend((1..rows).map(|index| Write {
            row: first.row + index * row_bytes,
            ..first
        }));
        while let Some(missing @ 1..) = (start + rows * row_bytes).checked_sub(self.bytes.len()) {
            self.bytes
                .extend_from_within(start..self.bytes.len().min(start + missing));
        }
        for (column, input) in inputs {
            let Some(slot) = definition.layout.fixed_slot(*column) else {
                unreachable!("a column that takes any bytes has a fixed slot");
            };
            let rows = self.bytes[start..].chunks_exact_mut(row_bytes);
            slot.by_width(
                #[inline(always)]
                |slot| {
                    for (row, cell) in
                        rows.zip(input.buffer(0, Lane::Values).chunks_exact(slot.width))
                    {
                        slot.set(&mut row[first.row - start..], cell);
                    }
                },
            );
        }
    }

    /// Stages a write again for other columns, by name. The new write is the last.
    pub fn restage(&mut self, write: Write, from: &Definition, to: &Definition) -> Result<()> {
        let given: Vec<usize> = (0..from.columns.len())
            .filter(|&column| write.gives(column, from, &self.bytes))
            .collect();
        let bytes = from.layout.row(&self.bytes[write.row..]).bytes.to_vec();
        // A removal by value has a whole row, as an append has.
        let is_by_value = write.kind == WriteKind::Delete && from.key().is_empty();
        let mut row = self.begin_row(
            to,
            if is_by_value {
                WriteKind::Append
            } else {
                write.kind
            },
        )?;
        for column in given {
            let field = from.field(column);
            row.set(
                field.name(),
                decode(from.layout.row(&bytes).cell(column), field.data_type())?,
            )?;
        }
        row.finish()?;
        let last = self.writes.len() - 1;
        self.writes[last].kind = write.kind;
        Ok(())
    }
}

impl Write {
    #[inline]
    pub fn gives(self, column: usize, definition: &Definition, bytes: &[u8]) -> bool {
        self.is_whole
            || bytes[self.row - mask_bytes(definition) + column / 8] & (1 << (column % 8)) != 0
    }
}

#[inline]
pub(super) fn mask_bytes(definition: &Definition) -> usize {
    definition.columns.len().div_ceil(8)
}

#[inline]
pub(super) fn require_key(definition: &Definition, kind: WriteKind) -> Result<()> {
    match kind {
        WriteKind::Upsert if definition.key().is_empty() => {
            Err(invalid!("it has no key to upsert by; use append"))
        }
        WriteKind::Delete if definition.key().is_empty() => {
            Err(invalid!("it has no key to find rows by"))
        }
        _ => Ok(()),
    }
}

#[inline]
pub(super) fn require_within_commit(bytes: usize) -> Result<()> {
    if bytes > limits::COMMIT_BYTES {
        return Err(invalid!(
            "the commit is past the limit of {} bytes",
            limits::COMMIT_BYTES
        ));
    }
    Ok(())
}

/// Why a column cannot be left null.
#[cold]
pub(crate) fn null_refused(definition: &Definition, column: usize) -> Error {
    let cause = match definition.columns[column].is_key {
        true => invalid!("a key cannot be null or missing"),
        false => invalid!("it is not nullable, so it cannot be null or missing"),
    };
    definition.blame(column, cause)
}

#[cold]
pub(super) fn value_refused(definition: &Definition, column: usize) -> Error {
    let cause = invalid!("a value is past the limit of {} bytes", limits::VALUE_BYTES);
    definition.blame(column, cause)
}

/// The batch's arrays in the types of the columns that they name.
fn match_columns(
    definition: &Definition,
    batch: &RecordBatch,
    kind: WriteKind,
) -> Result<Vec<(usize, ArrayRef)>> {
    let (given, own) = (batch.schema_ref().fields(), definition.schema.fields());
    let in_order =
        given.len() <= own.len() && given.iter().zip(own).all(|(a, b)| a.name() == b.name());
    if !in_order {
        require_distinct(given.iter().map(|field| field.name().as_str()), "the data")?;
    }
    let mut arrays = Vec::with_capacity(given.len());
    for (index, (field, array)) in given.iter().zip(batch.columns()).enumerate() {
        let column = if in_order {
            index
        } else {
            definition.index_of(field.name())?
        };
        if kind != WriteKind::Delete || definition.columns[column].is_key {
            let array = convert(array, own[column].data_type());
            arrays.push((
                column,
                array.map_err(|error| definition.blame(column, error))?,
            ));
        }
    }
    Ok(arrays)
}

impl Columns {
    pub fn of(definition: &Definition, batch: &RecordBatch) -> Result<Self> {
        let mut inputs: Vec<_> = definition.columns.iter().map(|_| None).collect();
        for (column, array) in match_columns(definition, batch, WriteKind::Append)? {
            let (own, input) = (&definition.columns[column], Input::new(&array));
            // Dictionaries and runs have nulls that no bitmap counts, and perhaps no row uses.
            let is_null = |row| input.cell(&own.shape, row, &mut Vec::new()).is_none();
            if !own.takes_null && array.is_nullable() && (0..array.len()).any(is_null) {
                return Err(null_refused(definition, column));
            }
            inputs[column] = Some(input);
        }
        let lacks =
            |&column: &usize| inputs[column].is_none() && !definition.columns[column].takes_null;
        match (0..inputs.len()).find(lacks) {
            Some(column) if batch.num_rows() > 0 => Err(null_refused(definition, column)),
            _ => Ok(Self {
                inputs,
                rows: batch.num_rows(),
                batch: Some(batch.clone()),
            }),
        }
    }
}
