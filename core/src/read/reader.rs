//! Rows by position, for readers and writers alike.

use std::ops::Range;

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::Buffer;

use crate::catalog::definition::{Column, Definition};
use crate::catalog::packed::Cells;
use crate::column::{Lane, Source};
use crate::error::{Result, corrupt};
use crate::fault::raise;
use crate::os::mapping::{Mapping, WordExt};
use crate::storage::Offset;
use crate::storage::block::Block;
use crate::storage::chunk::{Chunk, ColumnSource};
use crate::storage::root::Root;
use crate::storage::tree::Tree;

/// The rows of one root.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub memory: &'a Mapping,
    pub definition: &'a Definition,
    pub rows: u64,
    chunks: Tree,
}

/// A chunk, and the positions that it spans.
#[derive(Clone, Copy)]
pub(crate) struct Placed<'a> {
    pub chunk: Chunk<'a>,
    pub start: u64,
    pub rows: u64,
}

impl<'a> Placed<'a> {
    #[inline(always)]
    pub fn find(memory: &'a Mapping, chunks: Tree, definition: &Definition, position: u64) -> Self {
        let (item, start) = chunks.find(memory, position);
        Self {
            chunk: Chunk::at(memory, item.value, definition.nodes),
            start,
            rows: item.span,
        }
    }

    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.start + self.rows
    }

    /// Where `position` lies in the chunk's blocks.
    #[inline(always)]
    pub fn index(&self, position: u64) -> usize {
        (position - self.start + self.chunk.header.skip.get()) as usize
    }

    #[inline(always)]
    pub fn row(&self, definition: &'a Definition, position: u64) -> StoredRow<'a> {
        StoredRow {
            chunk: self.chunk,
            definition,
            index: self.index(position),
        }
    }
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn new(memory: &'a Mapping, definition: &'a Definition, root: &Root) -> Self {
        Self {
            memory,
            definition,
            rows: root.rows,
            chunks: root.chunks,
        }
    }

    #[inline(always)]
    pub fn chunk_at(&self, position: u64) -> Placed<'a> {
        let placed = Placed::find(self.memory, self.chunks, self.definition, position);
        // Blank columns have no buffer whose length would give this away.
        if placed.rows > self.definition.structure.chunk_rows {
            raise(corrupt!(
                "its file is damaged: a chunk has {} rows",
                placed.rows
            ));
        }
        placed
    }

    #[inline(always)]
    pub fn row(&self, position: u64) -> StoredRow<'a> {
        self.chunk_at(position).row(self.definition, position)
    }

    /// The chunks that `positions` touch, each with its share of them.
    #[inline]
    pub fn chunks(self, positions: Range<u64>) -> impl Iterator<Item = (Placed<'a>, Range<u64>)> {
        let mut next = positions.start;
        std::iter::from_fn(move || {
            let placed = (next < positions.end).then(|| self.chunk_at(next))?;
            let share = next..placed.end().min(positions.end);
            next = share.end;
            Some((placed, share))
        })
    }

    #[inline]
    pub fn rows(self, positions: Range<u64>) -> impl Iterator<Item = StoredRow<'a>> {
        self.chunks(positions).flat_map(move |(placed, share)| {
            share.map(move |position| placed.row(self.definition, position))
        })
    }

    /// One column of some of a chunk's rows. `buffer` turns a range of the file into a buffer.
    pub fn array(
        &self,
        placed: &Placed,
        positions: &Range<u64>,
        column: usize,
        buffer: &impl Fn(Offset, usize) -> Buffer,
    ) -> Result<ArrayRef> {
        let source = column_of(placed.chunk, self.definition, column);
        let (first, len) = (
            placed.index(positions.start),
            (positions.end - positions.start) as usize,
        );
        if source.is_blank() {
            return Ok(new_null_array(
                self.definition.field(column).data_type(),
                len,
            ));
        }
        let array =
            self.definition.columns[column]
                .shape
                .array(&source, &|node, lane, bytes| {
                    let written = &source.buffer(node, lane)[..bytes];
                    buffer(self.memory.offset_of(written).unwrap_or_default(), bytes)
                })?;
        match first + len {
            end if end > array.len() => Err(corrupt!("its file is damaged: a column lacks rows")),
            _ if len == array.len() => Ok(array),
            _ => Ok(array.slice(first, len)),
        }
    }

    /// As `array`, in private memory.
    pub fn copy_array(
        &self,
        placed: &Placed,
        positions: &Range<u64>,
        column: usize,
    ) -> Result<ArrayRef> {
        let copy = |offset, len| Buffer::from_slice_ref(self.memory.bytes(offset, len));
        self.array(placed, positions, column, &copy)
    }
}

#[inline(always)]
pub(crate) fn column_of<'a>(
    chunk: Chunk<'a>,
    definition: &Definition,
    column: usize,
) -> ColumnSource<'a> {
    ColumnSource {
        memory: chunk.memory,
        nodes: &chunk.nodes[definition.columns[column].nodes.clone()],
    }
}

/// A row in a chunk's blocks.
#[derive(Clone, Copy)]
pub(crate) struct StoredRow<'a> {
    pub chunk: Chunk<'a>,
    pub definition: &'a Definition,
    pub index: usize,
}

impl<'a> StoredRow<'a> {
    /// The cell of a column of fixed width that has had no null.
    #[inline(always)]
    fn plain_bytes(&self, column: &Column, width: usize) -> Option<&'a [u8]> {
        let (memory, node) = (self.chunk.memory, self.chunk.nodes.get(column.nodes.start)?);
        let block: &Block = memory.get(node.plain_values()?.get());
        Some(memory.bytes(block.data() + (self.index * width) as u64, width))
    }

    /// Starts loading the values or views of the row and, for a writer, their places in the twins.
    #[inline(never)]
    pub fn prefetch(&self, twins_too: bool) {
        let memory = self.chunk.memory;
        for column in &self.definition.columns {
            let values = self.chunk.nodes[column.nodes.start].blocks[Lane::Values as usize].get();
            let (Some(stride), 1..) = (column.shape.stride(), values) else {
                continue;
            };
            let (block, at) = (memory.get::<Block>(values), (self.index * stride) as u64);
            memory.prefetch(block.data() + at);
            if twins_too && let Some(twin) = block.first_twin(memory) {
                memory.prefetch(twin.data() + at);
            }
        }
    }
}

impl Cells for StoredRow<'_> {
    #[inline(always)]
    fn words(&self) -> impl Iterator<Item = Option<[u8; 8]>> {
        self.definition.columns.iter().map(
            #[inline(always)]
            |column| {
                self.plain_bytes(column, column.word_slot.and(Some(8))?)?
                    .as_array()
                    .copied()
            },
        )
    }
    #[inline(always)]
    fn with_cell<T>(
        &self,
        column: usize,
        spill: &mut Vec<u8>,
        read: impl FnOnce(Option<&[u8]>) -> T,
    ) -> T {
        let of = &self.definition.columns[column];
        if let Some(width) = of.plain_width
            && let Some(cell) = self.plain_bytes(of, width)
        {
            return read(Some(cell));
        }
        let source = column_of(self.chunk, self.definition, column);
        let shape = &of.shape;
        read(if source.is_blank() {
            None
        } else {
            shape.cell(&source, self.index, spill)
        })
    }
}
