//! Chunks: a run of rows, as the blocks of each of its columns.

use zerocopy::FromBytes;

use super::Offset;
use super::block::{self, Block};
use super::object::{OBJECT_BYTES, Object};
use super::space::Space;
use crate::column::{Lane, Sink, Source};
use crate::error::Result;
use crate::os::mapping::{Mapping, Word, WordExt};

/// Followed by a `Node` for each Arrow array of each column.
#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct ChunkHeader {
    pub object: Object,
    /// Expired rows at the front, which the blocks still hold.
    pub skip: Word,
    /// In a sorted table with an index, what its hints call the chunk.
    pub id: Word,
    /// No row has an earlier time than this. Writers keep it for retention, through the journal.
    pub oldest_time: Word,
    /// In an append table, about how much its rows take.
    pub bytes: Word,
}
const HEADER_BYTES: u64 = size_of::<ChunkHeader>() as u64;

#[derive(Default, FromBytes)]
#[repr(C)]
pub(crate) struct Node {
    pub len: Word,
    note: Word,
    pub blocks: [Word; 3],
}
const _: () = assert!(HEADER_BYTES == 64 && size_of::<Node>() == 40);

impl Node {
    /// The block of values, if the node has some and has had no null.
    #[inline(always)]
    pub fn plain_values(&self) -> Option<&Word> {
        let [validity, values, _] = &self.blocks;
        (validity.get() == 0 && values.get() != 0).then_some(values)
    }

    /// Empties the node, and returns what it held.
    pub fn take(&self) -> Node {
        let taken = Node::default();
        taken.copy_from(self);
        self.copy_from(&Node::default());
        taken
    }

    #[inline(always)]
    pub fn copy_from(&self, other: &Node) {
        self.len.set(other.len.get());
        self.note.set(other.note.get());
        for (to, from) in self.blocks.iter().zip(&other.blocks) {
            to.set(from.get());
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub memory: &'a Mapping,
    pub offset: Offset,
    pub header: &'a ChunkHeader,
    pub nodes: &'a [Node],
}

impl<'a> Chunk<'a> {
    #[inline(always)]
    pub fn at(memory: &'a Mapping, offset: Offset, nodes: usize) -> Self {
        let (header, nodes) = (
            memory.get(offset),
            memory.slice(offset + HEADER_BYTES, nodes),
        );
        Self {
            memory,
            offset,
            header,
            nodes,
        }
    }

    /// A chunk with no rows.
    pub fn new(space: &mut Space<'a>, nodes: usize) -> Result<Self> {
        let chunk = Self::at(space.memory, space.allocate_twinned(size(nodes))?, nodes);
        chunk.header.skip.set(0);
        chunk.header.id.set(0);
        chunk.header.oldest_time.set(i64::MAX as u64);
        chunk.header.bytes.set(0);
        chunk
            .nodes
            .iter()
            .for_each(|node| node.copy_from(&Node::default()));
        Ok(chunk)
    }

    /// This chunk as one that the tick may change. It shares its blocks with the original.
    #[inline(always)]
    pub fn owned(self, space: &mut Space<'a>) -> Result<Self> {
        if space.owns(&self.header.object) {
            return Ok(self);
        }
        let (copy, nodes) = (space.renew(self.offset)?, self.nodes.len());
        space.memory.copy(
            self.offset + OBJECT_BYTES,
            copy + OBJECT_BYTES,
            (size(nodes) - OBJECT_BYTES) as usize,
        );
        Ok(Self::at(space.memory, copy, nodes))
    }

    #[inline]
    pub fn inherit(self, from: Chunk) {
        self.header.skip.set(from.header.skip.get());
        self.header.id.set(from.header.id.get());
        self.header.oldest_time.set(from.header.oldest_time.get());
        self.header.bytes.set(from.header.bytes.get());
    }

    /// Retires the chunk with all its blocks.
    pub fn release(self, space: &mut Space) -> Result<()> {
        release_nodes(space, self.nodes)?;
        space.retire_twinned(self.offset)
    }

    /// What its blocks take.
    pub fn block_bytes(self) -> u64 {
        self.block_slots()
            .map(|slot| self.memory.get::<Block>(slot.get()).capacity())
            .sum()
    }

    /// The words that name its blocks.
    pub fn block_slots(self) -> impl Iterator<Item = &'a Word> {
        self.nodes
            .iter()
            .flat_map(|node| &node.blocks)
            .filter(|slot| slot.get() != 0)
    }
}

#[inline(always)]
fn size(nodes: usize) -> u64 {
    HEADER_BYTES + (nodes * size_of::<Node>()) as u64
}

pub(crate) fn release_nodes(space: &mut Space, nodes: &[Node]) -> Result<()> {
    let mut slots = nodes.iter().flat_map(|node| &node.blocks);
    slots.try_for_each(|slot| space.release_block(slot.get()))
}

/// One column of a chunk, to read.
#[derive(Clone, Copy)]
pub(crate) struct ColumnSource<'a> {
    pub memory: &'a Mapping,
    pub nodes: &'a [Node],
}

impl ColumnSource<'_> {
    /// A column added after the chunk was filled holds nothing, and reads as nulls.
    #[inline(always)]
    pub fn is_blank(&self) -> bool {
        self.len(0) == 0
    }
}

impl Source for ColumnSource<'_> {
    #[inline(always)]
    fn len(&self, node: usize) -> usize {
        self.nodes[node].len.get() as usize
    }

    #[inline(always)]
    fn note(&self, node: usize) -> u64 {
        self.nodes[node].note.get()
    }

    #[inline(always)]
    fn buffer(&self, node: usize, lane: Lane) -> &[u8] {
        block::contents(self.memory, self.nodes[node].blocks[lane as usize].get())
    }
}

/// One column of a chunk that the tick owns, to write.
pub(crate) struct ColumnSink<'s, 'a> {
    pub space: &'s mut Space<'a>,
    pub column: ColumnSource<'a>,
}

impl Source for ColumnSink<'_, '_> {
    #[inline(always)]
    fn len(&self, node: usize) -> usize {
        self.column.len(node)
    }

    #[inline(always)]
    fn note(&self, node: usize) -> u64 {
        self.column.note(node)
    }

    #[inline(always)]
    fn buffer(&self, node: usize, lane: Lane) -> &[u8] {
        self.column.buffer(node, lane)
    }
}

impl Sink for ColumnSink<'_, '_> {
    #[inline(always)]
    fn set_len(&mut self, node: usize, len: usize) {
        self.column.nodes[node].len.set(len as u64);
    }

    #[inline(always)]
    fn set_note(&mut self, node: usize, note: u64) {
        self.column.nodes[node].note.set(note);
    }

    #[inline(always)]
    fn reserve(&mut self, node: usize, lane: Lane, bytes: usize) -> Result<()> {
        self.space
            .reserve_block(&self.column.nodes[node].blocks[lane as usize], bytes as u64)
    }

    #[inline(always)]
    fn write(&mut self, node: usize, lane: Lane, at: usize, bytes: &[u8]) -> Result<()> {
        self.space.write_block(
            &self.column.nodes[node].blocks[lane as usize],
            at as u64,
            bytes,
        )
    }

    fn fresh_stamp(&mut self) -> u64 {
        let stamps = &self.space.table.ledger().stamps;
        stamps.set(stamps.get() + 1);
        stamps.get()
    }
}
