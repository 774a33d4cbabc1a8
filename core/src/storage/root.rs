//! The root: all of a table at one tick.

use zerocopy::FromBytes;

use super::Offset;
use super::object::Object;
use super::tree::Tree;
use crate::os::mapping::{Mapping, Word, WordExt};
use crate::protocol::Tick;
use crate::protocol::ring::Place;

#[derive(FromBytes)]
#[repr(C)]
struct StoredRoot {
    object: Object,
    words: [Word; 16],
}
pub(crate) const ROOT_BYTES: u64 = size_of::<StoredRoot>() as u64;
const _: () = assert!(ROOT_BYTES == 160);

/// A private copy of a root. The fields after `tick` are stored in this order.
#[derive(Clone, Copy)]
pub(crate) struct Root {
    pub tick: Tick,
    pub version: u64,
    /// Nanoseconds since the epoch.
    pub committed_at: u64,
    pub rows: u64,
    pub chunks: Tree,
    /// In a sorted table with an index: the chunk of each id, or the next free id.
    pub chunks_by_id: Tree,
    /// The first free id plus one, or zero.
    pub free_id: u64,
    /// The block of key hints.
    pub index: Offset,
    /// Columns, key and order.
    pub definition: Offset,
    /// Settings and tags.
    pub policy: Offset,
    /// The position of each source.
    pub positions: Offset,
    /// The roots of the kept versions before this one, oldest first.
    pub history: Tree,
    /// The tick of the oldest of those, or this one.
    pub kept_from: Tick,
    /// Where the next tick's record goes.
    pub ring_place: Place,
    /// Bounds on the time column, for retention.
    pub oldest_time: i64,
    pub newest_time: i64,
    /// How many rows have ever expired. A rollback does not lower it.
    pub expired_rows: u64,
}

impl Root {
    #[inline]
    pub fn load(memory: &Mapping, offset: Offset) -> Self {
        let stored: &StoredRoot = memory.get(offset);
        let word = |index: usize| stored.words[index].get();
        Self {
            tick: stored.object.born.get(),
            version: word(0),
            committed_at: word(1),
            rows: word(2),
            chunks: Tree(word(3)),
            chunks_by_id: Tree(word(4)),
            free_id: word(5),
            index: word(6),
            definition: word(7),
            policy: word(8),
            positions: word(9),
            history: Tree(word(10)),
            kept_from: word(11),
            ring_place: Place(word(12)),
            oldest_time: word(13) as i64,
            newest_time: word(14) as i64,
            expired_rows: word(15),
        }
    }

    #[inline]
    pub fn store(&self, memory: &Mapping, offset: Offset) {
        let values = [
            self.version,
            self.committed_at,
            self.rows,
            self.chunks.0,
            self.chunks_by_id.0,
            self.free_id,
            self.index,
            self.definition,
            self.policy,
            self.positions,
            self.history.0,
            self.kept_from,
            self.ring_place.0,
            self.oldest_time as u64,
            self.newest_time as u64,
            self.expired_rows,
        ];
        for (word, value) in memory.get::<StoredRoot>(offset).words.iter().zip(values) {
            word.set(value);
        }
    }

    /// The root of `version`, if it is one of the kept versions before this one.
    pub fn kept(&self, memory: &Mapping, version: u64) -> Option<Offset> {
        let age = self.version.checked_sub(version).filter(|&age| age > 0)?;
        let position = self.history.span(memory).checked_sub(age)?;
        Some(self.history.find(memory, position).0.value)
    }
}
