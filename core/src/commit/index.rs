//! Keeping the key index in step with a commit.

use super::draft::Draft;
use crate::crash::{self, Point};
use crate::error::Result;
use crate::os::mapping::WordExt;
use crate::protocol::hints::Hint;
use crate::storage::Offset;
use crate::storage::index::{Index, Size};
use crate::storage::journal::ordered_store;
use crate::storage::space::Space;

/// Splitting a segment of this size takes about 0.1 ms.
const SEGMENT_SLOTS: u64 = 1 << 14;

impl<'a> Draft<'a, '_> {
    #[inline(always)]
    pub(super) fn index(&self) -> Index<'a> {
        Index::at(self.space.memory, self.root.index)
    }

    /// Must come before `count` calls of `add_hint`.
    #[inline]
    pub(super) fn reserve_hints(&mut self, count: u64) -> Result<()> {
        self.hints += count;
        // The hints of rows that merely move are few, and soon gone: they may fill it further.
        let size = self.index().size;
        let most = if self.wrote_rows {
            size.capacity()
        } else {
            size.utmost()
        };
        if self.hints > most {
            self.fit_index(size.slots)
        } else {
            Ok(())
        }
    }

    /// The index is as large as the table once was, until this finds it mostly empty.
    #[inline]
    pub(super) fn shrink_index(&mut self) -> Result<()> {
        let Size { segments, slots } = self.index().size;
        if self.wrote_rows && segments * slots > (self.hints * 16).max(4096) {
            self.fit_index(0)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn fit_index(&mut self, fewest_slots: u64) -> Result<()> {
        // Small chunks get small segments too, so that a small table has all the parts of a large.
        let slots = SEGMENT_SLOTS.min(4 * self.definition.structure.chunk_rows);
        self.resize_index(Size::holding(self.hints, slots.max(fewest_slots)))
    }

    /// Readers of earlier versions go on with the old segments, which have all their hints.
    #[cold]
    fn resize_index(&mut self, size: Size) -> Result<()> {
        let (old, old_offset) = (self.index(), self.root.index);
        self.root.index = old.resized(self.space, size)?;
        for (hints, block) in old.left_behind(size) {
            let mut new = self.index();
            for hint in hints.all() {
                if let Some(slot) = new.hints(hint.hash()).vacancy(hint) {
                    slot.set(hint.0);
                } else {
                    self.add_hint(hint)?;
                    new = self.index();
                }
            }
            self.space.release_block(block)?;
        }
        crash::reach(Point::IndexResized);
        if old_offset == 0 {
            Ok(())
        } else {
            self.space.retire(old_offset)
        }
    }

    #[inline]
    pub(super) fn add_hint(&mut self, hint: Hint) -> Result<()> {
        loop {
            let index = self.index();
            let Some(slot) = index.hints(hint.hash()).vacancy(hint) else {
                // One commit can leave any number of hints for one key, if it has as many steps.
                let slots = 2 * index.size.slots;
                self.resize_index(Size {
                    slots,
                    ..index.size
                })?;
                continue;
            };
            if self.space.owns(&index.block(hint.hash()).object) {
                slot.set(hint.0);
            } else {
                self.space.make_room()?;
                self.space.journal.set(slot, hint.0);
            }
            return Ok(());
        }
    }

    /// Removes a hint after the commit: until then, readers of the current version need it.
    #[inline]
    pub(super) fn drop_hint(&mut self, hint: Hint) -> Result<()> {
        self.space.make_room()?;
        self.space.journal.defer(hint.0);
        self.buffers.stale_hints.push(hint);
        Ok(())
    }
}

/// Removes the stale hints of a published commit, or those of them that its dead writer left.
///
/// Two hints can be equal, so none may be removed twice. One word therefore holds both how many
/// are done or begun, and the hole that the last one has left so far, plus one.
#[inline(never)]
pub(super) fn remove_stale(space: &Space, index: Offset, stale: &[Hint]) {
    let index = Index::at(space.memory, index);
    let (progress, epoch) = (
        &space.table.ledger().journal.progress,
        &space.table.control().hint_epoch,
    );
    let vacate = |begun: u64, hole: usize| {
        let note = |hole: usize| ordered_store(progress, begun << 32 | (hole as u64 + 1));
        note(hole);
        let hints = index.hints(stale[begun as usize - 1].hash());
        hints.vacate(hole, epoch, |hole| {
            crash::reach(Point::HintMoved);
            note(hole);
        });
    };
    let (begun, hole) = (progress.get() >> 32, progress.get() as u32);
    if let Some(hole) = hole.checked_sub(1) {
        vacate(begun, hole as usize);
    }
    for (count, &hint) in (1..).zip(stale).skip(begun as usize) {
        if let Some(later) = stale.get(count as usize + Index::LOOK_AHEAD) {
            index.prefetch(later.hash());
        }
        if let Some(slot) = index.hints(hint.hash()).slot_of(hint) {
            vacate(count, slot);
        }
    }
}
