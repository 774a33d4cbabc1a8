//! Keeping the key index in step with a commit.

use super::draft::Draft;
use crate::crash::{self, Point};
use crate::error::{Result, corrupt};
use crate::os::mapping::{Word, WordExt};
use crate::protocol::hints::{Hint, Hints};
use crate::read::search::hints;
use crate::storage::Offset;
use crate::storage::block::Block;
use crate::storage::journal::ordered_store;
use crate::storage::space::Space;

const FEWEST_SLOTS: u64 = 16;

/// At most three quarters full, which comes to 11 to 22 bytes a row.
fn slots_for(hints: u64) -> u64 {
    (hints + hints.div_ceil(3))
        .next_power_of_two()
        .max(FEWEST_SLOTS)
}

impl Draft<'_, '_> {
    #[inline]
    fn slots(&self) -> u64 {
        hints(self.space.memory, self.root.index).map_or(0, |hints| hints.0.len() as u64)
    }

    /// Must come before `count` calls of `add_hint`.
    #[inline]
    pub(super) fn reserve_hints(&mut self, count: u64) -> Result<()> {
        self.hints += count;
        // The hints of rows that merely move are few, and soon gone: they may fill it further.
        let most = if self.wrote_rows {
            self.slots() * 3 / 4
        } else {
            self.slots() * 7 / 8
        };
        if self.hints > most {
            self.resize_index()
        } else {
            Ok(())
        }
    }

    /// The index is as large as the table once was, until this finds it mostly empty.
    #[inline]
    pub(super) fn shrink_index(&mut self) -> Result<()> {
        if self.wrote_rows && self.slots() > (self.hints * 16).max(4096) {
            self.resize_index()
        } else {
            Ok(())
        }
    }

    /// Readers of earlier versions go on with the old block, which has all their hints.
    #[inline(never)]
    fn resize_index(&mut self) -> Result<()> {
        let (memory, old) = (self.space.memory, self.root.index);
        self.root.index = self.space.new_block(slots_for(self.hints) * 8)?;
        let new = hints(memory, self.root.index).unwrap_or(Hints(&[]));
        new.0.iter().for_each(|slot| slot.set(0));
        for slot in hints(memory, old)
            .iter()
            .flat_map(|old| old.0)
            .filter(|slot| slot.get() != 0)
        {
            vacancy(new, Hint(slot.get()))?.set(slot.get());
        }
        crash::reach(Point::IndexResized);
        self.space.release_block(old)
    }

    #[inline]
    pub(super) fn add_hint(&mut self, hint: Hint) -> Result<()> {
        let memory = self.space.memory;
        let slot = vacancy(hints(memory, self.root.index).unwrap_or(Hints(&[])), hint)?;
        if self
            .space
            .owns(&memory.get::<Block>(self.root.index).object)
        {
            slot.set(hint.0);
        } else {
            self.space.make_room()?;
            self.space.journal.set(slot, hint.0);
        }
        Ok(())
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

#[inline]
fn vacancy(hints: Hints<'_>, hint: Hint) -> Result<&Word> {
    hints
        .vacancy(hint)
        .ok_or_else(|| corrupt!("its index is damaged: no slot is free"))
}

/// Removes the stale hints of a published commit, or those of them that its dead writer left.
///
/// Two hints can be equal, so none may be removed twice. One word therefore holds both how many
/// are done or begun, and the hole that the last one has left so far, plus one.
#[inline]
pub(super) fn remove_stale(space: &Space, index: Offset, stale: &[Hint]) {
    if stale.is_empty() {
        return;
    }
    let hints = hints(space.memory, index).unwrap_or(Hints(&[]));
    let (progress, epoch) = (
        &space.table.ledger().journal.progress,
        &space.table.control().hint_epoch,
    );
    let vacate = |begun: u64, hole: usize| {
        let note = |hole: usize| ordered_store(progress, begun << 32 | (hole as u64 + 1));
        note(hole);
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
        if let Some(slot) = hints.slot_of(hint) {
            vacate(count, slot);
        }
    }
}
