//! The allocator: a free list for each size class, and a frontier.
//!
//! There are eight classes to each doubling. A large free allocation is *warm* while it keeps its
//! memory, and *cold* once all but its first page has gone back to the system. Smaller ones
//! go cold only when memory runs out.

use std::ops::Range;

use zerocopy::FromBytes;

use super::Offset;
use super::file::{HEAP_OFFSET, PAGE_BYTES, TableFile};
use super::journal::{Journal, ordered_store};
use super::object;
use crate::crash::{self, Point};
use crate::error::{Error, Result};
use crate::limits;
use crate::os::files;
use crate::os::mapping::{SEGMENT_BYTES, Word, WordExt};

const CLASSES: usize = 192;
const SMALLEST_BYTES: u64 = 64;
/// From here on an allocation has a spare page wherever it lies.
const COOLABLE_BYTES: u64 = 2 * PAGE_BYTES + SMALLEST_BYTES;
/// From here on allocations are whole pages.
const LARGE_BYTES: u64 = 32 << 10;
const HUGE_PAGE_BYTES: u64 = 2 << 20;
/// Takes about 10 µs to back.
const STEP_BYTES: u64 = 16 << 10;
/// How far a small table is backed ahead: a chunk of four 8-byte columns, and its bookkeeping.
const SMALL_TABLE_AHEAD_BYTES: u64 = (2 << 20) + (64 << 10);

#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct HeapState {
    /// Nothing from here on is allocated.
    end: Word,
    /// The file has memory from `end` up to here. Not journalled.
    backed_end: Word,
    /// How much of that is set aside, so that a full table still takes deletes.
    reserve_bytes: Word,
    /// The most that one trickling commit has taken from the frontier. Not journalled.
    burst_bytes: Word,
    /// Lost to alignment.
    skipped_bytes: Word,
    large_used_bytes: Word,
    large_warm_bytes: Word,
    /// The class from which memory goes back next.
    hand: Word,
    warm: [Word; CLASSES],
    cold: [Word; CLASSES],
}

impl HeapState {
    pub fn backed_end(&self) -> Offset {
        self.backed_end.get()
    }
}

/// The class that holds `bytes`, and its size.
#[inline(always)]
fn class_of(bytes: u64) -> (usize, u64) {
    let last = bytes.max(1) - 1;
    let shift = (last | 512).ilog2() - 3;
    let steps = last >> shift;
    (
        (shift as usize - 6) * 8 + steps as usize,
        (steps + 1) << shift,
    )
}

fn size_of_class(class: usize) -> u64 {
    let shift = (class / 8).max(1) - 1;
    ((class - shift * 8) as u64 + 1) << (shift + 6)
}

/// What an allocation of `bytes` really gets.
#[inline(always)]
pub(crate) fn rounded(bytes: u64) -> u64 {
    class_of(bytes).1
}

/// The pages that a cold allocation gives back: all that are wholly its own, past its header.
fn spare_pages(offset: Offset, size: u64) -> Range<Offset> {
    let start = (offset + SMALLEST_BYTES).next_multiple_of(PAGE_BYTES);
    start..(offset + size) / PAGE_BYTES * PAGE_BYTES
}

/// How fast a commit is filling the table.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// A few rows. It should not stop for a huge page, which takes 0.1 ms to clear, and 5 ms if a
    /// hypervisor has to find it first.
    Trickle,
    /// Less than a chunk of an append table, which has a part of a chunk spare already.
    Batch,
    Bulk,
}

impl Pace {
    /// The size of table at which a part of a huge page is little enough to waste.
    fn huge_from_bytes(self) -> u64 {
        match self {
            Self::Trickle => u64::MAX,
            Self::Batch => 64 << 20,
            Self::Bulk => 8 << 20,
        }
    }
}

pub(crate) struct Heap<'a> {
    table: &'a TableFile,
    state: &'a HeapState,
    pub max_bytes: Option<u64>,
    /// Whether memory was taken that no free list had.
    pub grew: bool,
    pub pace: Pace,
    /// Whether memory has run out, so that nothing is to be taken ahead of need.
    pub is_short: bool,
    /// What the commit has taken from the frontier.
    taken_bytes: u64,
}

impl<'a> Heap<'a> {
    #[inline]
    pub fn new(table: &'a TableFile) -> Self {
        Self {
            table,
            state: &table.ledger().heap,
            max_bytes: None,
            grew: false,
            pace: Pace::Bulk,
            is_short: false,
            taken_bytes: 0,
        }
    }

    pub fn format(&self) {
        self.state.end.set(HEAP_OFFSET);
        self.state.backed_end.set(HEAP_OFFSET);
    }

    /// The contents are unspecified.
    #[inline]
    pub fn allocate(&mut self, journal: &mut Journal, bytes: u64) -> Result<Offset> {
        let (class, size) = class_of(bytes);
        let offset = match self.pop(journal, &self.state.warm[class]) {
            Some(offset) if size < LARGE_BYTES => return Ok(offset),
            Some(offset) => {
                journal.add(&self.state.large_warm_bytes, -(size as i64));
                offset
            }
            None => self.allocate_fresh(journal, class, size)?,
        };
        if size >= LARGE_BYTES {
            journal.add(&self.state.large_used_bytes, size as i64);
        }
        Ok(offset)
    }

    #[inline(never)]
    fn allocate_fresh(&mut self, journal: &mut Journal, class: usize, size: u64) -> Result<Offset> {
        self.grew = true;
        let cold = &self.state.cold[class];
        let mut refusal = None;
        if cold.get() != 0 {
            match self.back(spare_pages(cold.get(), size)) {
                Ok(()) => {
                    crash::reach(Point::Reused);
                    return Ok(self.pop(journal, cold).unwrap_or_default());
                }
                // The reserve at the frontier may still have room.
                Err(error) => refusal = Some(error),
            }
        }
        let end = self.state.end.get();
        let mut start = if size < LARGE_BYTES {
            end
        } else {
            end.next_multiple_of(PAGE_BYTES)
        };
        if start % SEGMENT_BYTES + size > SEGMENT_BYTES {
            start = start.next_multiple_of(SEGMENT_BYTES);
        }
        if start + size > limits::TABLE_BYTES {
            let limit = limits::TABLE_BYTES;
            return Err(Error::OutOfSpace(format!(
                "its file is at the limit of {limit} bytes"
            )));
        }
        self.back_frontier(start + size)
            .map_err(|error| refusal.unwrap_or(error))?;
        journal.add(&self.state.skipped_bytes, (start - end) as i64);
        journal.set(&self.state.end, start + size);
        self.taken_bytes += start + size - end;
        if self.pace == Pace::Trickle && self.taken_bytes > self.state.burst_bytes.get() {
            self.state.burst_bytes.set(self.taken_bytes);
        }
        Ok(start)
    }

    fn back_frontier(&mut self, needed: Offset) -> Result<()> {
        if needed > self.state.backed_end.get() {
            let exact = needed.next_multiple_of(PAGE_BYTES);
            if exact > self.pace.huge_from_bytes() && self.back_huge(exact).is_ok() {
                return Ok(());
            }
            let backed = self.state.backed_end.get();
            let ample = exact.max(backed + (64 << 10));
            let end = self.back(backed..ample).map(|()| ample);
            let end = end.or_else(|_| self.back(backed..exact).map(|()| exact))?;
            crash::reach(Point::Grown);
            ordered_store(&self.state.backed_end, end);
        }
        Ok(())
    }

    /// Backs one step more of the frontier, so that the next burst finds its memory ready. While a
    /// table's first blocks double, that burst is twice the last.
    pub fn look_ahead(&mut self) {
        let (end, backed) = (self.state.end.get(), self.state.backed_end.get());
        let most = (end / 16).max(end.min(SMALL_TABLE_AHEAD_BYTES));
        let ahead = most.min(2 * self.state.burst_bytes.get());
        if backed + STEP_BYTES <= end + self.state.reserve_bytes.get() + ahead
            && self.back(backed..backed + STEP_BYTES).is_ok()
        {
            ordered_store(&self.state.backed_end, backed + STEP_BYTES);
        }
    }

    fn back_huge(&self, needed: Offset) -> Result<()> {
        while self.state.backed_end.get() < needed {
            let start = self.state.backed_end.get();
            let end = (start + 1).next_multiple_of(HUGE_PAGE_BYTES);
            self.require_within_cap(end - start)?;
            if end - start == HUGE_PAGE_BYTES {
                // Small pages would have to be copied, so there is only the one that it takes.
                self.back(end - PAGE_BYTES..end)?;
                self.table.write.make_huge(start, HUGE_PAGE_BYTES as usize);
            }
            self.back_unchecked(start..end)?;
            ordered_store(&self.state.backed_end, end);
        }
        Ok(())
    }

    fn back(&self, range: Range<Offset>) -> Result<()> {
        self.require_within_cap(range.end - range.start)?;
        self.back_unchecked(range)
    }

    fn back_unchecked(&self, range: Range<Offset>) -> Result<()> {
        let backed = files::back(&self.table.file, range.clone());
        backed.map_err(|error| Error::io("cannot grow its file", error))?;
        self.table.write.prefault(range);
        Ok(())
    }

    /// Asks the file system rather than a counter, so the cap holds whatever a crash left behind.
    pub fn require_within_cap(&self, more_bytes: u64) -> Result<()> {
        let Some(max_bytes) = self.max_bytes else {
            return Ok(());
        };
        let taken = files::backed_bytes(&self.table.file);
        let wanted = taken.map_err(|error| Error::io("cannot stat its file", error))? + more_bytes;
        if wanted > max_bytes {
            return Err(Error::OutOfSpace(format!(
                "it needs {wanted} bytes, and max_bytes is {max_bytes}; \
                 delete rows, close old snapshots or raise max_bytes"
            )));
        }
        Ok(())
    }

    /// Sets memory aside at the frontier.
    pub fn keep_in_reserve(&mut self, journal: &mut Journal, bytes: u64) -> Result<()> {
        journal.set(&self.state.reserve_bytes, bytes);
        self.back_frontier(self.state.end.get() + bytes)
    }

    #[inline(always)]
    fn pop(&self, journal: &mut Journal, list: &Word) -> Option<Offset> {
        let offset = Some(list.get()).filter(|&offset| offset != 0)?;
        let link: &Word = self.table.write.get(offset);
        journal.set(list, link.get());
        // The new owner will overwrite the link.
        journal.set(link, 0);
        Some(offset)
    }

    #[inline(always)]
    fn push(&self, journal: &mut Journal, list: &Word, offset: Offset) {
        journal.set(self.table.write.get(offset), list.get());
        journal.set(list, offset);
    }

    /// The journal must be settled before the next allocation: an undo restores no contents.
    #[inline]
    pub fn free(&mut self, journal: &mut Journal, offset: Offset, bytes: u64) {
        let (class, size) = class_of(bytes);
        self.push(journal, &self.state.warm[class], offset);
        if size >= LARGE_BYTES {
            journal.add(&self.state.large_used_bytes, -(size as i64));
            journal.add(&self.state.large_warm_bytes, size as i64);
        }
    }

    /// Gives memory back until what is free is in proportion to what is used. Fresh memory costs
    /// ten times a copy, so some is kept: more if rows come and go.
    #[inline]
    pub fn cool(&mut self, journal: &mut Journal, only_grows: bool) {
        let used = self.state.large_used_bytes.get();
        let kept = if only_grows {
            used / 64
        } else {
            (used / 32).max(2 << 20)
        };
        if self.state.large_warm_bytes.get() > kept {
            self.cool_to(journal, kept);
        }
    }

    fn cool_to(&mut self, journal: &mut Journal, warm_bytes: u64) {
        let mut empty_classes = 0;
        while self.state.large_warm_bytes.get() > warm_bytes && empty_classes < CLASSES {
            let class = (self.state.hand.get() as usize + 1) % CLASSES;
            self.state.hand.set(class as u64);
            empty_classes += 1;
            let size = size_of_class(class);
            if size >= LARGE_BYTES
                && let Some(offset) = self.pop(journal, &self.state.warm[class])
            {
                self.push(journal, &self.state.cold[class], offset);
                journal.add(&self.state.large_warm_bytes, -(size as i64));
                // Settled first: an undo must never put a hole on a warm list.
                journal.settle();
                crash::reach(Point::Cooled);
                self.punch(spare_pages(offset, size));
                empty_classes = 0;
            }
        }
    }

    /// Gives back what a commit took from the system before it was undone.
    pub fn trim(&mut self) {
        let wanted = self.state.end.get() + self.state.reserve_bytes.get();
        let end = wanted
            .next_multiple_of(PAGE_BYTES)
            .min(self.state.backed_end.get());
        ordered_store(&self.state.backed_end, end);
        self.punch(
            end..self
                .table
                .file
                .metadata()
                .map_or(0, |metadata| metadata.len()),
        );
    }

    /// Gives back all the memory that can be.
    pub fn give_back(&mut self, journal: &mut Journal) {
        self.is_short = true;
        self.cool_to(journal, 0);
        for (class, list) in self.state.cold.iter().enumerate() {
            let size = size_of_class(class);
            // Or the blocks of deleted rows would fill a capped table for good.
            while (COOLABLE_BYTES..LARGE_BYTES).contains(&size)
                && let Some(offset) = self.pop(journal, &self.state.warm[class])
            {
                self.push(journal, list, offset);
                journal.settle();
            }
            for offset in object::list(&self.table.write, list.get()) {
                self.punch(spare_pages(offset, size));
            }
        }
        self.trim();
    }

    fn punch(&self, range: Range<Offset>) {
        // A file system without holes just keeps the memory.
        let _ = files::punch(&self.table.file, range);
    }

    /// Each free allocation, with its size.
    pub fn free_extents(&self) -> impl Iterator<Item = (Offset, u64)> {
        let lists = self
            .state
            .warm
            .iter()
            .enumerate()
            .chain(self.state.cold.iter().enumerate());
        lists.flat_map(|(class, list)| {
            object::list(&self.table.write, list.get()).map(move |at| (at, size_of_class(class)))
        })
    }

    /// What all allocations add up to, in use or free.
    pub fn total_bytes(&self) -> u64 {
        self.state
            .end
            .get()
            .wrapping_sub(HEAP_OFFSET + self.state.skipped_bytes.get())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_is_the_smallest_that_holds_its_sizes() {
        let mut below = 0;
        for class in 0..CLASSES {
            let size = size_of_class(class);
            assert_eq!(class_of(below + 1), (class, size));
            assert_eq!(class_of(size), (class, size));
            assert!(size.is_multiple_of(if size < LARGE_BYTES { 64 } else { PAGE_BYTES }));
            below = size;
        }
        assert_eq!(below, SEGMENT_BYTES);
    }
}
