//! A writer's means to allocate objects, retire them, and reuse those that nobody can see.
//!
//! A retired object waits in a queue while a kept version could show it. Then it is freed, unless
//! a pin falls in its lifetime; in that case it waits in the list of that pin, and is looked at
//! again only when that pin goes.

use zerocopy::FromBytes;

use super::Offset;
use super::block::Block;
use super::file::TableFile;
use super::heap::Heap;
use super::journal::Journal;
use super::object::{self, BLOCK, OBJECT_BYTES, Object};
use crate::crash::{self, Point};
use crate::error::Result;
use crate::os::mapping::{Mapping, Word, WordExt};
use crate::protocol::Tick;

const JOURNAL_PAGE_BYTES: u64 = 256 << 10;

#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct RetiredState {
    oldest: Word,
    newest: Word,
    /// The first of the `Held` lists.
    held: Word,
    /// The epoch of the pins when those lists were last looked at.
    swept_epoch: Word,
}

/// The retired objects that one pinned tick keeps.
#[derive(FromBytes)]
#[repr(C)]
struct Held {
    link: Word,
    tick: Word,
    first: Word,
}
const HELD_BYTES: u64 = size_of::<Held>() as u64;

/// The ticks that someone may still look at.
#[derive(Default)]
pub(crate) struct Visible {
    /// Every tick from this one on.
    pub from: Tick,
    /// And these, ascending.
    pub pinned: Vec<Tick>,
    /// The epoch of the pins before they were read.
    pub epoch: Option<u64>,
}

impl Visible {
    /// The oldest pin in the object's lifetime, which is the likeliest to last.
    #[inline]
    fn pin_on(&self, object: &Object) -> Option<Tick> {
        let first = self
            .pinned
            .partition_point(|&tick| tick < object.born.get());
        self.pinned
            .get(first)
            .copied()
            .filter(|&tick| tick < object.died.get())
    }

    #[inline]
    pub fn shows(&self, object: &Object) -> bool {
        object.died.get() > self.from || !self.pinned.is_empty() && self.pin_on(object).is_some()
    }
}

pub(crate) struct Space<'a> {
    pub table: &'a TableFile,
    pub memory: &'a Mapping,
    pub journal: Journal<'a>,
    pub heap: Heap<'a>,
    pub visible: &'a mut Visible,
    /// The tick being built.
    pub tick: Tick,
    retired: &'a RetiredState,
}

impl<'a> Space<'a> {
    #[inline]
    pub fn new(table: &'a TableFile, visible: &'a mut Visible, tick: Tick) -> Self {
        let (memory, ledger) = (&table.write, table.ledger());
        Self {
            table,
            memory,
            journal: Journal::new(memory, &ledger.journal),
            heap: Heap::new(table),
            visible,
            tick,
            retired: &ledger.retired,
        }
    }

    /// Ensures room for a few dozen more entries in the journal.
    #[inline(always)]
    pub fn make_room(&mut self) -> Result<()> {
        if self.journal.is_nearly_full() {
            self.extend_journal()
        } else {
            Ok(())
        }
    }

    #[cold]
    fn extend_journal(&mut self) -> Result<()> {
        let page = self.heap.allocate(&mut self.journal, JOURNAL_PAGE_BYTES)?;
        self.stamp(page, JOURNAL_PAGE_BYTES);
        self.journal
            .continue_in(page + OBJECT_BYTES, JOURNAL_PAGE_BYTES - OBJECT_BYTES);
        crash::reach(Point::JournalExtended);
        self.retire(page)
    }

    /// Bytes with no header.
    #[inline]
    pub fn allocate_raw(&mut self, bytes: u64) -> Result<Offset> {
        self.make_room()?;
        self.heap.allocate(&mut self.journal, bytes)
    }

    /// An object of `bytes`, its header included, that is born in this tick.
    #[inline]
    pub fn allocate(&mut self, bytes: u64) -> Result<Offset> {
        let offset = self.allocate_raw(bytes)?;
        self.stamp(offset, bytes);
        Ok(offset)
    }

    #[inline(always)]
    fn stamp(&self, offset: Offset, bytes: u64) {
        let object: &Object = self.memory.get(offset);
        object.born.set(self.tick);
        object.size.set(bytes);
    }

    /// A new object of `bytes` that `renew` can replace.
    #[inline]
    pub fn allocate_twinned(&mut self, bytes: u64) -> Result<Offset> {
        let offset = self.allocate(bytes)?;
        self.memory.get::<Object>(offset).link.set(0);
        Ok(offset)
    }

    /// An object of the same size to take the place of `old`, with unspecified contents.
    ///
    /// Roots, nodes and chunks are replaced in every commit. So each keeps the one before it as
    /// its twin, and the two alternate with no work for the allocator or the journal: nothing
    /// written here matters unless the tick is published.
    #[inline(always)]
    pub fn renew(&mut self, old: Offset) -> Result<Offset> {
        let current: &Object = self.memory.get(old);
        let mut offset = current.link.get();
        if offset == 0 || self.visible.shows(self.memory.get(offset)) {
            offset = self.replace_twin(current)?;
        }
        let new: &Object = self.memory.get(offset);
        new.born.set(self.tick);
        new.link.set(old);
        current.died.set(self.tick);
        Ok(offset)
    }

    #[cold]
    #[inline(never)]
    fn replace_twin(&mut self, current: &Object) -> Result<Offset> {
        let offset = self.allocate(current.size.get())?;
        if current.link.get() != 0 {
            self.enqueue(current.link.get());
        }
        Ok(offset)
    }

    /// Retires an object that came from `allocate_twinned` or `renew`, and its twin.
    pub fn retire_twinned(&mut self, offset: Offset) -> Result<()> {
        let twin = self.memory.get::<Object>(offset).link.get();
        self.retire(offset)?;
        if twin != 0 {
            self.enqueue(twin);
        }
        Ok(())
    }

    /// A new object that holds `bytes`, in place of `old`.
    pub fn replace_payload(&mut self, old: Offset, bytes: &[u8]) -> Result<Offset> {
        let offset = self.allocate(OBJECT_BYTES + bytes.len() as u64)?;
        self.memory.write(offset + OBJECT_BYTES, bytes);
        if old != 0 {
            self.retire(old)?;
        }
        Ok(offset)
    }

    /// Whether the object is new in this tick, and so may be changed in place.
    #[inline(always)]
    pub fn owns(&self, object: &Object) -> bool {
        object.born.get() == self.tick
    }

    /// Ends an object's life with this tick. It stays intact at least until the tick is published.
    #[inline]
    pub fn retire(&mut self, offset: Offset) -> Result<()> {
        self.make_room()?;
        self.journal
            .set(&self.memory.get::<Object>(offset).died, self.tick);
        self.enqueue(offset);
        Ok(())
    }

    /// Retires an object that no reader follows under a pin.
    pub fn discard(&mut self, offset: Offset) -> Result<()> {
        self.make_room()?;
        self.journal.set(&self.memory.get::<Object>(offset).died, 0);
        self.enqueue(offset);
        Ok(())
    }

    /// Retires an object whose life has ended already.
    #[inline]
    pub fn enqueue(&mut self, offset: Offset) {
        let link = match self.retired.oldest.get() {
            0 => &self.retired.oldest,
            _ => self.memory.get(self.retired.newest.get()),
        };
        self.journal.set(self.memory.get(offset), 0);
        self.journal.set(link, offset);
        self.journal.set(&self.retired.newest, offset);
    }

    /// Frees all that nobody can see any more. It runs between commits, settling as it goes.
    #[inline]
    pub fn sweep(&mut self) {
        if self.retired.held.get() != 0
            && self.visible.epoch != Some(self.retired.swept_epoch.get())
        {
            self.sweep_held();
        }
        if self.retired.oldest.get() != 0 {
            self.drain(&self.retired.oldest);
        }
    }

    #[inline(never)]
    fn sweep_held(&mut self) {
        let mut link = &self.retired.held;
        while link.get() != 0 {
            let offset = link.get();
            let held: &Held = self.memory.get(offset);
            if self.visible.pinned.binary_search(&held.tick.get()).is_ok() {
                link = &held.link;
                continue;
            }
            if !self.drain(&held.first) {
                return;
            }
            self.journal.set(link, held.link.get());
            self.heap.free(&mut self.journal, offset, HELD_BYTES);
            self.journal.settle();
        }
        self.retired
            .swept_epoch
            .set(self.visible.epoch.unwrap_or_default());
    }

    /// Frees the objects of a list, or hands them to the pins that keep them. True if it got to
    /// the end.
    #[inline(never)]
    fn drain(&mut self, list: &Word) -> bool {
        while list.get() != 0 {
            let offset = list.get();
            let object: &Object = self.memory.get(offset);
            let in_queue = std::ptr::eq(list, &self.retired.oldest);
            if in_queue && object.died.get() > self.visible.from {
                return false;
            }
            let next = object.link.get();
            if let Some(tick) = self.visible.pin_on(object) {
                let Ok(held) = self.held_by(tick) else {
                    return false;
                };
                self.journal.set(&object.link, held.first.get());
                self.journal.set(&held.first, offset);
                crash::reach(Point::HeldForPin);
            } else {
                for (offset, bytes) in extents(self.memory, offset) {
                    self.heap.free(&mut self.journal, offset, bytes);
                    crash::reach(Point::Freed);
                }
            }
            self.journal.set(list, next);
            self.journal.settle();
        }
        true
    }

    #[inline(never)]
    fn held_by(&mut self, tick: Tick) -> Result<&'a Held> {
        let mut link = &self.retired.held;
        while link.get() != 0 {
            let held: &Held = self.memory.get(link.get());
            if held.tick.get() == tick {
                return Ok(held);
            }
            link = &held.link;
        }
        let offset = self.allocate_raw(HELD_BYTES)?;
        let held: &Held = self.memory.get(offset);
        held.link.set(0);
        held.tick.set(tick);
        held.first.set(0);
        self.journal.set(link, offset);
        Ok(held)
    }

    /// The memory of every retired object, and of the lists that hold them.
    pub fn retired_extents(&self) -> impl Iterator<Item = (Offset, u64)> {
        let memory = self.memory;
        let of_list =
            move |first| object::list(memory, first).flat_map(move |at| extents(memory, at));
        let held = object::list(memory, self.retired.held.get()).flat_map(move |at| {
            of_list(memory.get::<Held>(at).first.get()).chain([(at, HELD_BYTES)])
        });
        of_list(self.retired.oldest.get()).chain(held)
    }
}

/// The allocations that make up an object.
#[inline]
pub(crate) fn extents(memory: &Mapping, at: Offset) -> impl Iterator<Item = (Offset, u64)> + use<> {
    let (bytes, data) = match memory.get::<Object>(at).size.get() {
        BLOCK => (
            size_of::<Block>() as u64,
            Some(memory.get::<Block>(at).extent()),
        ),
        bytes => (bytes, None),
    };
    [(at, bytes)].into_iter().chain(data)
}
