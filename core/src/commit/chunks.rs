//! Changing chunks: the moves that all three kinds of table are made of.

use std::ops::Range;

use super::draft::Draft;
use crate::catalog::definition::{Definition, TableKind};
use crate::catalog::packed::PackedRow;
use crate::column::{Fit, Lane, Scratch, Sink};
use crate::error::{Error, Result, invalid};
use crate::os::mapping::WordExt;
use crate::read::reader::{Placed, column_of};
use crate::read::search::FREE_ID;
use crate::storage::chunk::{Chunk, ColumnSink, ColumnSource, Node, release_nodes};
use crate::storage::heap::Pace;
use crate::storage::tree::{Edit, Item};
use crate::value::type_name;

const TRICKLE_ROWS: usize = 64;

/// A stretch of a column that is written afresh.
#[derive(Clone)]
pub(super) enum Run<'r> {
    /// Rows of the old column.
    Old(Range<usize>),
    New(PackedRow<'r>),
}

impl Run<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Old(rows) => rows.len(),
            Self::New(_) => 1,
        }
    }
}

impl<'a> Draft<'a, '_> {
    #[inline(always)]
    pub(super) fn locate(&self, definition: &Definition, position: u64) -> Placed<'a> {
        Placed::find(self.space.memory, self.root.chunks, definition, position)
    }

    /// A chunk of the table, ready to be changed and then given to `put`.
    #[inline(always)]
    pub(super) fn open(&mut self, placed: Placed<'a>) -> Result<Placed<'a>> {
        let chunk = placed.chunk.owned(self.space)?;
        self.age(chunk);
        Ok(Placed { chunk, ..placed })
    }

    /// A chunk with no rows, ready to be filled and then given to `insert`.
    pub(super) fn new_chunk(&mut self, definition: &Definition) -> Result<Chunk<'a>> {
        let chunk = Chunk::new(self.space, definition.nodes)?;
        self.age(chunk);
        Ok(chunk)
    }

    /// Says how many rows are about to be added at the end.
    #[inline]
    pub(super) fn expect_rows(&mut self, definition: &Definition, count: usize) {
        let is_partial = (count as u64) < definition.structure.chunk_rows;
        self.space.heap.pace = match count {
            ..=TRICKLE_ROWS => Pace::Trickle,
            _ if is_partial && definition.kind == TableKind::Append => Pace::Batch,
            _ => Pace::Bulk,
        };
    }

    /// Gives the last chunk, which is open and starts at `start`, room for as many rows as the one
    /// before took. If it fills over many commits, none of them then has to copy its blocks.
    pub(super) fn reserve_tail(
        &mut self,
        definition: &Definition,
        tail: Chunk,
        start: u64,
    ) -> Result<()> {
        if self.space.heap.pace == Pace::Bulk || self.space.heap.is_short || start == 0 {
            return Ok(());
        }
        let rows = self.locate(definition, start - 1).index(start);
        for column in &definition.columns {
            let node = &tail.nodes[column.nodes.start];
            // A blank column of a chunk with rows must not seem to have values.
            if let Some(width) = column.plain_width
                && (node.len.get() > 0 || start == self.root.rows)
            {
                self.space
                    .reserve_block(&node.blocks[Lane::Values as usize], (rows * width) as u64)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn age(&self, chunk: Chunk) {
        let oldest = &chunk.header.oldest_time;
        oldest.set(self.written_since.min(oldest.get() as i64) as u64);
    }

    /// Puts `chunk`, now with `rows`, where `old` was.
    #[inline]
    pub(super) fn put(&mut self, old: &Placed, chunk: Chunk, rows: u64) -> Result<()> {
        self.root.rows = self.root.rows - old.rows + rows;
        self.root.chunks.set(
            self.space,
            old.start,
            Item {
                value: chunk.offset,
                span: rows,
            },
            old.rows,
        )?;
        if self.has_chunk_ids() {
            self.set_id(chunk.header.id.get(), chunk.offset)?;
        }
        Ok(())
    }

    pub(super) fn insert(&mut self, position: u64, chunk: Chunk, rows: u64) -> Result<()> {
        self.root.rows += rows;
        self.root.chunks.edit(
            self.space,
            position,
            Edit::Insert(Item {
                value: chunk.offset,
                span: rows,
            }),
        )?;
        if !self.has_chunk_ids() {
            return Ok(());
        }
        let ids = &mut self.root.chunks_by_id;
        let Some(id) = self.root.free_id.checked_sub(1) else {
            let id = ids.span(self.space.memory);
            chunk.header.id.set(id);
            return ids.edit(
                self.space,
                id,
                Edit::Insert(Item {
                    value: chunk.offset,
                    span: 1,
                }),
            );
        };
        self.root.free_id = ids.find(self.space.memory, id).0.value >> 1;
        chunk.header.id.set(id);
        self.set_id(id, chunk.offset)
    }

    /// Takes a chunk out of the table, and retires it.
    pub(super) fn remove(&mut self, placed: &Placed) -> Result<()> {
        self.root.rows -= placed.rows;
        self.root
            .chunks
            .edit(self.space, placed.start, Edit::Remove)?;
        if self.has_chunk_ids() {
            let id = placed.chunk.header.id.get();
            self.set_id(id, self.root.free_id << 1 | FREE_ID)?;
            self.root.free_id = id + 1;
        }
        placed.chunk.release(self.space)
    }

    #[inline]
    fn has_chunk_ids(&self) -> bool {
        self.definition.kind == TableKind::Sorted && self.definition.is_indexed
    }

    fn set_id(&mut self, id: u64, value: u64) -> Result<()> {
        self.root
            .chunks_by_id
            .set(self.space, id, Item { value, span: 1 }, 1)
    }

    #[inline(always)]
    pub(super) fn sink(&mut self, column: ColumnSource<'a>) -> (ColumnSink<'_, 'a>, &mut Scratch) {
        (
            ColumnSink {
                space: self.space,
                column,
            },
            &mut self.buffers.scratch,
        )
    }

    /// A column of `len` rows, ready to be written: if it is blank, it gets its nulls now.
    #[inline(always)]
    pub(super) fn sink_of(
        &mut self,
        definition: &Definition,
        chunk: Chunk<'a>,
        column: usize,
        len: usize,
    ) -> Result<(ColumnSink<'_, 'a>, &mut Scratch)> {
        let (mut sink, scratch) = self.sink(column_of(chunk, definition, column));
        if len > 0 && sink.column.is_blank() {
            definition.columns[column]
                .shape
                .push_nulls(&mut sink, len, scratch)?;
        }
        Ok((sink, scratch))
    }

    /// Appends to a chunk of `len` rows, from column `first` on. Stops at a column that they do not
    /// fit, leaves that as it was, and names it.
    #[inline(always)]
    pub(super) fn push_columns<'r>(
        &mut self,
        definition: &Definition,
        (chunk, first, len): (Chunk<'a>, usize, usize),
        rows: impl ExactSizeIterator<Item = PackedRow<'r>> + Clone,
    ) -> Result<Option<usize>> {
        let only = rows.clone().next().filter(|_| rows.len() == 1);
        for (index, column) in definition.columns.iter().enumerate().skip(first) {
            let node = &chunk.nodes[column.nodes.start];
            if let (Some(row), Some(slot), Some(values)) =
                (only, column.word_slot, node.plain_values())
                && let Some(cell) = slot.word(row.bytes)
                && self.space.push_onto_block(values, 8 * len as u64, cell)
            {
                node.len.set(len as u64 + 1);
            } else if self.push_cells(definition, (chunk, index, len), rows.clone())? == Fit::Full {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn push_cells<'r>(
        &mut self,
        definition: &Definition,
        (chunk, column, len): (Chunk<'a>, usize, usize),
        rows: impl ExactSizeIterator<Item = PackedRow<'r>> + Clone,
    ) -> Result<Fit> {
        let shape = &definition.columns[column].shape;
        let (mut sink, scratch) = self.sink_of(definition, chunk, column, len)?;
        if let (Some(width), 2..) = (shape.plain_width(), rows.len()) {
            sink.reserve(0, Lane::Values, (len + rows.len()) * width)?;
        }
        for row in rows {
            if shape.push(&mut sink, row.cell(column), scratch)? == Fit::Full {
                shape.truncate(&mut sink, len)?;
                return Ok(Fit::Full);
            }
        }
        Ok(Fit::Done)
    }

    /// Appends to a chunk of `len` rows that has to take them.
    #[inline]
    pub(super) fn push_rows<'r>(
        &mut self,
        definition: &Definition,
        chunk: Chunk<'a>,
        len: usize,
        rows: impl ExactSizeIterator<Item = PackedRow<'r>> + Clone,
    ) -> Result<()> {
        let mut first = 0;
        while let Some(full) = self.push_columns(definition, (chunk, first, len), rows.clone())? {
            let runs: Vec<Run> = [Run::Old(0..len)]
                .into_iter()
                .chain(rows.clone().map(Run::New))
                .collect();
            self.rewrite_column(definition, chunk, full, &runs)?;
            first = full + 1;
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn rewrite_column(
        &mut self,
        definition: &Definition,
        chunk: Chunk<'a>,
        column: usize,
        runs: &[Run],
    ) -> Result<()> {
        let target = column_of(chunk, definition, column);
        let old: Vec<Node> = target.nodes.iter().map(Node::take).collect();
        self.write_column(
            definition,
            (chunk, column),
            ColumnSource {
                memory: chunk.memory,
                nodes: &old,
            },
            runs,
        )?;
        release_nodes(self.space, &old)
    }

    /// Fills an empty column.
    pub(super) fn write_column(
        &mut self,
        definition: &Definition,
        (chunk, column): (Chunk<'a>, usize),
        old: ColumnSource,
        runs: &[Run],
    ) -> Result<()> {
        let (shape, target) = (
            &definition.columns[column].shape,
            column_of(chunk, definition, column),
        );
        for compacting in [false, true] {
            let (mut sink, scratch) = self.sink(target);
            if let Some(width) = shape.plain_width() {
                sink.reserve(
                    0,
                    Lane::Values,
                    runs.iter().map(Run::len).sum::<usize>() * width,
                )?;
            }
            scratch.set_compacting(compacting);
            let mut fits = runs
                .iter()
                .filter(|run| run.len() > 0)
                .map(|run| match run {
                    Run::New(row) => shape.push(&mut sink, row.cell(column), scratch),
                    Run::Old(rows) if old.is_blank() => {
                        shape.try_push_nulls(&mut sink, rows.len(), scratch)
                    }
                    Run::Old(rows) => shape.extend(&mut sink, &old, rows.clone(), scratch),
                });
            let failure = fits.find(|fit| !matches!(fit, Ok(Fit::Done)));
            scratch.set_compacting(false);
            if failure.transpose()?.is_none() {
                return Ok(());
            }
            release_nodes(
                self.space,
                &target.nodes.iter().map(Node::take).collect::<Vec<_>>(),
            )?;
        }
        Err(overflow(definition, column))
    }

    /// Drops the rows from `len` on.
    #[inline]
    pub(super) fn truncate(&mut self, definition: &Definition, len: u64) -> Result<()> {
        while self.root.rows > len {
            let last = self.locate(definition, self.root.rows - 1);
            if last.start >= len {
                self.remove(&last)?;
                continue;
            }
            let placed = self.open(last)?;
            self.truncate_chunk(definition, placed.chunk, placed.index(len))?;
            self.put(&placed, placed.chunk, len - placed.start)?;
        }
        Ok(())
    }

    pub(super) fn truncate_chunk(
        &mut self,
        definition: &Definition,
        chunk: Chunk<'a>,
        len: usize,
    ) -> Result<()> {
        for (index, column) in definition.columns.iter().enumerate() {
            let (mut sink, _) = self.sink(column_of(chunk, definition, index));
            if !sink.column.is_blank() {
                column.shape.truncate(&mut sink, len)?;
            }
        }
        Ok(())
    }
}

#[cold]
pub(super) fn overflow(definition: &Definition, column: usize) -> Error {
    let data_type = type_name(definition.field(column).data_type());
    let cause = invalid!(
        "the values of one chunk overflow the indices or offsets of {data_type}; \
         cast the column to a wider type"
    );
    definition.blame(column, cause)
}
