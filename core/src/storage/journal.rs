//! The undo journal, which makes the writers' books atomic.
//!
//! A writer notes a word's old value before it changes the word. If its tick is then never
//! published, whoever holds the lock next puts the old values back. A refused commit is undone
//! the same way, so recovery is not a rare path.
//!
//! A dying process loses none of the stores it has executed, so it is enough that the compiler
//! keeps them in order.

use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use zerocopy::FromBytes;

use super::Offset;
use crate::error::corrupt;
use crate::fault::raise;
use crate::os::mapping::{Mapping, Word, WordExt};
use crate::protocol::Tick;

/// An entry whose value is the top of the page before.
const PAGE_LINK: Offset = 1;
/// An entry whose value is not to be restored, but acted on once the tick is published.
const DEFERRED: Offset = 2;
const ENTRY_BYTES: u64 = size_of::<Entry>() as u64;
/// No stretch of code makes more entries than this without asking for room.
const SLACK_ENTRIES: u64 = 64;

#[derive(FromBytes)]
#[repr(C)]
struct Entry {
    offset: Word,
    value: Word,
}

#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct JournalState {
    /// The tick whose publication makes the entries final.
    target: Word,
    /// Where the next entry goes. Zero if there are no entries.
    top: Word,
    /// How far the deferred work has come.
    pub progress: Word,
    first_page: [Entry; 1024],
}

pub(crate) struct Journal<'a> {
    memory: &'a Mapping,
    state: &'a JournalState,
    /// What is left of the current page, and its offset.
    free: &'a [Entry],
    top: Offset,
    first: Offset,
}

impl<'a> Journal<'a> {
    #[inline]
    pub fn new(memory: &'a Mapping, state: &'a JournalState) -> Self {
        let first = memory.offset_of(&state.first_page).unwrap_or_default();
        Self {
            memory,
            state,
            free: &state.first_page,
            top: first,
            first,
        }
    }

    /// The tick that the entries left behind by another writer were meant for, if there are any.
    #[inline]
    pub fn unfinished(&self) -> Option<Tick> {
        (self.state.top.get() != 0).then(|| self.state.target.get())
    }

    /// From here on, entries are undone unless `tick` is published.
    #[inline]
    pub fn aim_at(&mut self, tick: Tick) {
        self.state.progress.set(0);
        self.state.target.set(tick);
    }

    #[inline(always)]
    pub fn set(&mut self, word: &Word, value: u64) {
        self.push(self.memory.offset_of(word).unwrap_or_default(), word.get());
        word.set(value);
    }

    #[inline(always)]
    pub fn add(&mut self, word: &Word, amount: i64) {
        self.set(word, word.get().wrapping_add_signed(amount));
    }

    /// Notes work for after the commit, so that an heir can do it.
    #[inline]
    pub fn defer(&mut self, value: u64) {
        self.push(DEFERRED, value);
    }

    #[inline(always)]
    fn push(&mut self, offset: Offset, value: u64) {
        let (entry, rest) = self
            .free
            .split_first()
            .expect("room was made in the journal");
        entry.offset.set(offset);
        entry.value.set(value);
        (self.free, self.top) = (rest, self.top + ENTRY_BYTES);
        ordered_store(&self.state.top, self.top);
    }

    #[inline(always)]
    pub fn is_nearly_full(&self) -> bool {
        (self.free.len() as u64) < 2 * SLACK_ENTRIES
    }

    /// Goes on in another page, whose own allocation is noted in the current one.
    pub fn continue_in(&mut self, page: Offset, bytes: u64) {
        let previous = self.top;
        (self.free, self.top) = (
            self.memory.slice(page, (bytes / ENTRY_BYTES) as usize),
            page,
        );
        self.push(PAGE_LINK, previous);
    }

    /// Makes the changes so far final.
    #[inline]
    pub fn settle(&mut self) {
        ordered_store(&self.state.top, 0);
        self.state.target.set(Tick::MAX);
        (self.free, self.top) = (&self.state.first_page, self.first);
    }

    /// Puts the old values back. If this is interrupted, it can be run again.
    pub fn undo(&mut self) {
        for (entry, below) in self.entries() {
            if entry.offset.get() > DEFERRED {
                self.memory
                    .get::<Word>(entry.offset.get())
                    .set(entry.value.get());
            }
            ordered_store(&self.state.top, below);
        }
        self.settle();
    }

    /// The deferred values, oldest first.
    pub fn deferred(&self) -> Vec<u64> {
        let deferred = self
            .entries()
            .filter(|(entry, _)| entry.offset.get() == DEFERRED);
        let mut values: Vec<u64> = deferred.map(|(entry, _)| entry.value.get()).collect();
        values.reverse();
        values
    }

    /// The entries, newest first, each with the top of the journal without it.
    fn entries(&self) -> impl Iterator<Item = (&'a Entry, Offset)> + use<'a> {
        let (memory, first, mut top) = (self.memory, self.first, self.state.top.get());
        let mut links = 0;
        std::iter::from_fn(move || {
            if top == 0 || top == first {
                return None;
            }
            top = top.wrapping_sub(ENTRY_BYTES);
            let entry: &Entry = memory.get(top);
            if entry.offset.get() == PAGE_LINK {
                (top, links) = (entry.value.get(), links + 1);
                if links > 1 << 18 {
                    raise(corrupt!("its journal is damaged"));
                }
            }
            Some((entry, top))
        })
    }
}

/// A store that the compiler keeps between the stores before it and those after it.
#[inline(always)]
pub(crate) fn ordered_store(word: &Word, value: u64) {
    compiler_fence(SeqCst);
    word.set(value);
    compiler_fence(SeqCst);
}
