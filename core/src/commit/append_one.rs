//! The shortest commit: one row onto the end of an append table that has nothing else to do.
//!
//! A subscriber waits for every instruction up to the publishing, so this goes without a draft.
//! It makes the same root, chunk and record, and leaves all that is unusual to one.

use super::append::has_room;
use super::finish::INLINE_BYTES;
use super::writer::Writer;
use crate::catalog::definition::{Definition, TableKind};
use crate::catalog::packed::PackedRow;
use crate::column::{Fit, Scratch};
use crate::crash::{self, Point};
use crate::os::cache::prefetch_to_write;
use crate::os::clock::now_nanos;
use crate::os::mapping::{Access, WordExt};
use crate::protocol::head::Current;
use crate::read::reader::column_of;
use crate::record::{self, Header};
use crate::storage::chunk::{Chunk, ColumnSink};
use crate::storage::heap::Pace;
use crate::storage::object::Object;
use crate::storage::space::Space;

impl Writer<'_> {
    /// Whether the table is one that `append_one` takes.
    #[inline(always)]
    pub(super) fn is_plain_log(&self) -> bool {
        let policy = &self.cache.policy.1;
        self.cache
            .definition
            .as_ref()
            .is_some_and(|it| it.kind == TableKind::Append)
            && policy.keep_rows.is_none_or(|keep| self.root.rows < keep)
            && policy.time_column.is_none()
            && policy.keep_versions == 1
            && self.root.history.0 == 0
            && self.root.rows > 0
            && !self.cache.is_tainted
    }

    /// Commits the row at the start of `bytes`, which is packed for the current columns. False if
    /// it has done nothing.
    #[inline(never)]
    pub(super) fn append_one(&mut self, bytes: &[u8]) -> bool {
        self.space.journal.aim_at(self.space.tick);
        self.space.heap.pace = Pace::Trickle;
        let Some(next) = self.draft_append(bytes) else {
            self.abandon();
            return false;
        };
        crash::reach(Point::AppendedOne);
        self.publish(next);
        true
    }

    /// Changes `root` only if it succeeds.
    #[inline(always)]
    fn draft_append(&mut self, bytes: &[u8]) -> Option<Current> {
        let (space, base) = (&mut self.space, &self.root);
        let (definition, buffers) = (self.cache.definition.as_deref()?, &mut self.cache.buffers);
        let (tick, memory, ring) = (space.tick, space.memory, space.table.ring(Access::Write));
        let row = definition.layout.row(bytes);
        let header = Header {
            version: base.version + 1,
            committed_at: now_nanos().max(base.committed_at),
            rows: base.rows + 1,
        };

        let record = record::of_one_append(header, row.bytes, &mut buffers.record);
        if record.len() > INLINE_BYTES || !ring.fits(base.ring_place, record.len()) {
            return None;
        }

        let mut chunks = base.chunks;
        let (last, rows) = chunks.lengthen_last(space).ok()?;
        let chunk = Chunk::at(memory, last.get(), definition.nodes);
        if !has_room(definition, chunk, rows, (1, row.bytes.len() as u64)) {
            return None;
        }
        let chunk = chunk.owned(space).ok()?;
        last.set(chunk.offset);
        chunk
            .header
            .bytes
            .set(chunk.header.bytes.get() + row.bytes.len() as u64);
        let len = chunk.header.skip.get() + rows;
        self.cache.is_tainted = true;
        for (index, column) in definition.columns.iter().enumerate() {
            let node = &chunk.nodes[column.nodes.start];
            if let Some(slot) = column.word_slot
                && let Some(cell) = slot.word(row.bytes)
                && let Some(values) = node.plain_values()
                && space.push_onto_block(values, 8 * len, cell)
            {
                node.len.set(len + 1);
            } else {
                push_cell(space, definition, (chunk, index), row, &mut buffers.scratch)?;
            }
        }

        let offset = space.renew(self.root_offset).ok()?;
        prefetch_to_write(&space.table.control().head);
        let root = &mut self.root;
        let ring_place = ring.write(root.ring_place, tick, record);
        (root.tick, root.kept_from, root.chunks, root.ring_place) =
            (tick, tick, chunks, ring_place);
        (root.version, root.committed_at, root.rows) =
            (header.version, header.committed_at, header.rows);
        root.store(memory, offset);
        Some(Current {
            tick,
            root: offset,
            version: root.version,
            rows: root.rows,
            defined_at: memory.get::<Object>(root.definition).born.get(),
        })
    }
}

#[inline(never)]
fn push_cell<'a>(
    space: &mut Space<'a>,
    definition: &Definition,
    (chunk, index): (Chunk<'a>, usize),
    row: PackedRow,
    scratch: &mut Scratch,
) -> Option<()> {
    let column = Some(column_of(chunk, definition, index)).filter(|it| !it.is_blank())?;
    let shape = &definition.columns[index].shape;
    let fit = shape.push(&mut ColumnSink { space, column }, row.cell(index), scratch);
    matches!(fit, Ok(Fit::Done)).then_some(())
}
