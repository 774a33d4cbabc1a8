//! Dictionary encoding. Entries are only ever appended, until the column is emptied or rewritten.
//!
//! An empty column adopts an incoming dictionary whole, so that ordered categories keep their
//! order. While one dictionary is a prefix of the other, indices carry over unchanged. Otherwise
//! values are looked up one by one, and added if they are new.

use std::ops::Range;

use super::fixed::Fixed;
use super::int::Int;
use super::storage::Target;
use super::{CHUNK_ROWS, Fit, Lane, Scratch, Shape, Sink, Source, bits};
use crate::Result;

/// Unused entries that are never worth a rewrite.
const SLACK_ENTRIES: usize = 1024;
/// Work on every entry is taken on when there is a row to copy for every so many of them.
const ENTRIES_PER_ROW: usize = 4;

/// The note of a dictionary node: its stamp, above one byte for `adopted`.
#[derive(Clone, Copy)]
struct Note {
    stamp: u64,
    /// The entries that came in wholesale, rounded up to a power of two. They do not count as dead,
    /// since the rows that use them may be still to come.
    adopted: usize,
}

impl Note {
    fn of(source: &impl Source, node: usize) -> Self {
        let note = source.note(node);
        Self {
            stamp: note >> 8,
            adopted: 1 << (note & 0x1F),
        }
    }

    fn store(self, sink: &mut impl Sink, node: usize) {
        let exponent = self.adopted.next_power_of_two().ilog2();
        sink.set_note(node, self.stamp << 8 | u64::from(exponent));
    }
}

/// Whether most of `entries` must be unused in a column of `rows` rows.
fn mostly_dead(entries: usize, rows: usize) -> bool {
    entries > 2 * rows + SLACK_ENTRIES
}

/// A dictionary node and the type of its indices.
#[derive(Clone, Copy)]
pub(super) struct Dictionary<'a>(pub &'a Shape, pub Int);

impl Dictionary<'_> {
    pub fn indices(self) -> Fixed {
        Fixed(self.0.node, self.1.width)
    }

    fn entries(self, source: &impl Source) -> usize {
        source.len(self.0.values().node)
    }

    /// The entry of `row`, unless its index is null.
    #[inline]
    pub fn entry(self, source: &impl Source, row: usize) -> Option<usize> {
        let node = self.0.node;
        bits::is_valid(source, node, row)
            .then(|| self.1.get(source.buffer(node, Lane::Values), row))
    }

    /// Overwrites `row`, or appends if that is the node's length.
    pub fn set(
        self,
        sink: &mut impl Sink,
        row: usize,
        cell: Option<&[u8]>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let (node, mut index) = (self.0.node, None);
        if cell.is_some() {
            let unexplained = self
                .entries(sink)
                .saturating_sub(Note::of(sink, node).adopted);
            let may_add = !mostly_dead(unexplained, sink.len(node));
            let Some(entry) = self.intern(sink, cell, may_add, scratch)? else {
                return Ok(Fit::Full);
            };
            index = Some(entry.to_le_bytes());
        }
        let index = index.as_ref().map(|index| &index[..self.1.width]);
        if row == sink.len(node) {
            self.indices().push(sink, index)?;
        } else {
            self.indices().overwrite(sink, row, index)?;
        }
        Ok(Fit::Done)
    }

    /// Finds or adds the entry for `cell`. `None`, with nothing changed, if there is no room.
    fn intern(
        self,
        sink: &mut impl Sink,
        cell: Option<&[u8]>,
        may_add: bool,
        scratch: &mut Scratch,
    ) -> Result<Option<usize>> {
        let (values, entries) = (self.0.values(), self.entries(sink));
        if let Some(entry) = scratch.find(Note::of(sink, self.0.node).stamp, values, sink, cell) {
            return Ok(Some(entry).filter(|&entry| entry <= self.1.max));
        }
        if !may_add || entries > self.1.max {
            return Ok(None);
        }
        if values.push(sink, cell, scratch)? == Fit::Full {
            values.truncate(sink, entries)?;
            return Ok(None);
        }
        if entries == 0 {
            Note {
                stamp: sink.fresh_stamp(),
                adopted: 0,
            }
            .store(sink, self.0.node);
        }
        Ok(Some(entries))
    }

    pub fn extend(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let (node, ours, theirs) = (self.0.node, self.entries(sink), self.entries(from));
        let worthwhile = if theirs <= ours {
            theirs <= rows.len() * ENTRIES_PER_ROW
        } else if from.is_foreign() {
            !mostly_dead(theirs, rows.len().max(CHUNK_ROWS as usize))
        } else {
            !mostly_dead(theirs, from.len(node))
        };
        if scratch.compacting || !worthwhile || !self.shares_prefix(sink, from, scratch) {
            return self.translate(sink, from, rows, scratch);
        }
        if theirs > ours {
            let stamp = if ours == 0 {
                sink.fresh_stamp()
            } else {
                Note::of(sink, node).stamp
            };
            Note {
                stamp,
                adopted: theirs,
            }
            .store(sink, node);
            fit!(self.0.values().extend(sink, from, ours..theirs, scratch));
        }
        self.indices().extend(sink, from, rows, scratch)?;
        Ok(Fit::Done)
    }

    fn agree(self, a: &impl Source, b: &impl Source, entry: usize, scratch: &mut Scratch) -> bool {
        let [spill_a, spill_b] = &mut scratch.spills;
        self.0.values().cell(a, entry, spill_a) == self.0.values().cell(b, entry, spill_b)
    }

    fn shares_prefix(self, a: &impl Source, b: &impl Source, scratch: &mut Scratch) -> bool {
        // Dictionaries that grew apart differ at the end, so look there first.
        (0..self.entries(a).min(self.entries(b)))
            .rev()
            .all(|entry| self.agree(a, b, entry, scratch))
    }

    /// Appends `rows`, carrying over only the entries that they use, in their order.
    fn translate(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let used = self.used_entries(from, rows.clone());
        let mut spill = Vec::new();
        let mut translated = Vec::with_capacity(used.len());
        for &entry in &used {
            if entry < self.entries(sink) && self.agree(sink, from, entry, scratch) {
                translated.push(entry);
                continue;
            }
            let cell = self.0.values().cell(from, entry, &mut spill);
            match self.intern(sink, cell, true, scratch)? {
                Some(ours) => translated.push(ours),
                None => return Ok(Fit::Full),
            }
        }
        let (node, len) = (self.0.node, sink.len(self.0.node));
        let target = Target(node, Lane::Values);
        let entries = rows.clone().map(|row| self.entry(from, row));
        if self.entries(from) <= rows.len() * ENTRIES_PER_ROW {
            let mut table = vec![0; self.entries(from)];
            used.iter()
                .zip(translated)
                .for_each(|(&theirs, ours)| table[theirs] = ours);
            let indices = entries.map(|entry| entry.map_or(0, |entry| table[entry]));
            self.1.set_all(sink, target, len, indices, scratch)?;
        } else {
            let search = |entry| translated[used.partition_point(|&other| other < entry)];
            self.1.set_all(
                sink,
                target,
                len,
                entries.map(|entry| entry.map_or(0, search)),
                scratch,
            )?;
        }
        bits::finish_range(sink, node, from, rows, scratch)?;
        Ok(Fit::Done)
    }

    /// The entries that `rows` refer to, ascending.
    fn used_entries(self, source: &impl Source, rows: Range<usize>) -> Vec<usize> {
        let entries = rows.clone().filter_map(|row| self.entry(source, row));
        if self.entries(source) <= rows.len() * ENTRIES_PER_ROW {
            let mut is_used = vec![false; self.entries(source)];
            entries.for_each(|entry| is_used[entry] = true);
            return (0..is_used.len()).filter(|&entry| is_used[entry]).collect();
        }
        let mut used: Vec<_> = entries.collect();
        used.sort_unstable();
        used.dedup();
        used
    }

    /// An emptied column forgets its entries. Any other keeps all that are whole.
    pub fn truncate_children(self, sink: &mut impl Sink, len: usize) -> Result<()> {
        let keep = if len == 0 { 0 } else { self.entries(sink) };
        self.0.values().truncate(sink, keep)
    }
}
