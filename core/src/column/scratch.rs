//! A writer's private working memory, kept from one commit to the next.

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use super::{Shape, Source};

/// The most that the staging buffer keeps between uses.
const STAGE_BYTES: usize = 2 << 20;
/// A dictionary of up to so many entries is searched without an index.
const SCAN_ENTRIES: usize = 4;
/// Past either bound, all indexes are dropped and built again as they are needed.
const INDEXED_DICTIONARIES: usize = 1 << 14;
const INDEXED_ENTRIES: usize = 1 << 22;

/// Reusable buffers, and indexes from values to dictionary entries.
#[derive(Default)]
pub(crate) struct Scratch {
    staged: Vec<u8>,
    /// Room for two nested cells, to compare them.
    pub(super) spills: [Vec<u8>; 2],
    pub(super) compacting: bool,
    indexes: HashTable<Index>,
    indexed_entries: usize,
}

/// Hints for one dictionary. Each is checked against the entry itself, so a stale index can cause
/// a duplicate entry but never a wrong value.
struct Index {
    stamp: u64,
    /// The hash and position of the dictionary's first `entries.len()` entries.
    entries: HashTable<(u32, u32)>,
}

fn hash(cell: Option<&[u8]>) -> u32 {
    cell.map_or(0, xxh3_64) as u32
}

/// Spreads a number over the high bits as well, which the hash table relies on.
fn spread(number: impl Into<u64>) -> u64 {
    number.into().wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Scratch {
    /// Forgets everything, as after an aborted commit.
    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }

    /// While on, [`Shape::extend`] carries over only the dictionary entries that are in use.
    pub(crate) fn set_compacting(&mut self, on: bool) {
        self.compacting = on;
    }

    /// An empty buffer in which to gather one write.
    pub(super) fn stage(&mut self) -> &mut Vec<u8> {
        self.staged.clear();
        self.staged.shrink_to(STAGE_BYTES);
        &mut self.staged
    }

    /// The position of `cell` among the `values` of the dictionary with this stamp.
    pub(super) fn find(
        &mut self,
        stamp: u64,
        values: &Shape,
        source: &impl Source,
        cell: Option<&[u8]>,
    ) -> Option<usize> {
        let (count, spill) = (source.len(values.node), &mut self.spills[0]);
        if count <= SCAN_ENTRIES {
            return (0..count).find(|&entry| values.cell(source, entry, spill) == cell);
        }
        if self.indexes.len() > INDEXED_DICTIONARIES
            || self.indexed_entries > INDEXED_ENTRIES.max(2 * count)
        {
            self.indexes.clear();
            self.indexed_entries = 0;
        }
        let index = self
            .indexes
            .entry(
                spread(stamp),
                |index| index.stamp == stamp,
                |index| spread(index.stamp),
            )
            .or_insert_with(|| Index {
                stamp,
                entries: HashTable::new(),
            });
        let entries = &mut index.into_mut().entries;
        if entries.len() > count {
            self.indexed_entries -= entries.len();
            entries.clear();
        }
        // Catch up with what this or another process has added since the last search.
        self.indexed_entries += count - entries.len();
        for entry in entries.len()..count {
            let hash = hash(values.cell(source, entry, spill));
            entries.insert_unique(spread(hash), (hash, entry as u32), |&(hash, _)| {
                spread(hash)
            });
        }
        let wanted = hash(cell);
        let found = entries.find(spread(wanted), |&(hash, entry)| {
            hash == wanted && values.cell(source, entry as usize, spill) == cell
        });
        found.map(|&(_, entry)| entry as usize)
    }
}
