//! A writer's housekeeping between commits.

use super::attachments;
use super::writer::{Cache, Writer};
use crate::buffers::recycle;
use crate::catalog::definition::TableKind;
use crate::crash::{self, Point};
use crate::error::Result;
use crate::os::mapping::WordExt;
use crate::read::reader::Reader;
use crate::storage::heap::Pace;
use crate::storage::space::Space;

/// Dead readers are looked for this often, and whenever the table grows.
const REAP_TICKS: u64 = 1024;
/// While rows trickle in, memory is backed ahead of them this often.
const LOOK_AHEAD_TICKS: u64 = 8;

impl Writer<'_> {
    /// Frees what nobody needs any more.
    #[inline]
    pub(super) fn tidy(&mut self) -> Result<()> {
        let table = self.space.table;
        if self.space.heap.grew || self.root.tick.is_multiple_of(REAP_TICKS) {
            table.reap();
        }
        while let Some(oldest) = attachments::oldest(table) {
            // One that is over the budget on its own stays only while a subscriber needs it.
            let is_unneeded = || {
                table.ledger().ring.attachment_bytes.get() > self.cache.policy.1.ring_budget()
                    && table
                        .control()
                        .cursors
                        .claimed()
                        .all(|it| it.unread > oldest.tick())
            };
            if oldest.tick() + 1 >= table.control().ring_floor.get() && !is_unneeded() {
                break;
            }
            self.evict_attachment()?;
        }
        self.catch_up()?;
        self.space.sweep();
        let Space { heap, journal, .. } = &mut self.space;
        heap.cool(journal, self.cache.only_grows());
        if heap.pace == Pace::Trickle && self.root.tick.is_multiple_of(LOOK_AHEAD_TICKS) {
            heap.look_ahead();
        }
        recycle(&mut self.cache.buffers.record);
        Ok(())
    }

    fn evict_attachment(&mut self) -> Result<()> {
        attachments::evict_oldest(&mut self.space)?;
        self.space.journal.settle();
        Ok(())
    }

    /// When memory has run out: gives up every twin, and the ring's attachments.
    #[cold]
    pub(super) fn give_back(&mut self) -> Result<()> {
        let (table, definition) = (self.space.table, self.definition()?.clone());
        // A writer that died within `settle` left the journal aimed at a published tick.
        self.space.journal.settle();
        table.reap();
        while attachments::oldest(table)
            .is_some_and(|it| table.control().cursors.blocker(it.tick() + 1).is_none())
        {
            self.evict_attachment()?;
        }
        let reader = Reader::new(self.space.memory, &definition, &self.root);
        for slot in reader
            .chunks(0..reader.rows)
            .flat_map(|(placed, _)| placed.chunk.block_slots())
        {
            self.space.disband(slot.get())?;
            self.space.journal.settle();
        }
        self.catch_up()?;
        self.space.sweep();
        crash::reach(Point::GivingBack);
        self.space.heap.give_back(&mut self.space.journal);
        Ok(())
    }
}

impl Cache {
    /// Whether it is an append table with no retention.
    #[inline]
    fn only_grows(&self) -> bool {
        let (definition, policy) = (self.definition.as_ref(), &self.policy.1);
        definition.is_some_and(|it| it.kind == TableKind::Append)
            && policy.keep_rows.is_none()
            && policy.keep_for.is_none()
    }
}
