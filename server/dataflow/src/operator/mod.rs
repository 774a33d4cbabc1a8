//! What operators do with rows, apart from how they are scheduled.

mod accumulate;
mod float_sum;
mod rank;
mod reduce;
mod step;

use std::collections::btree_map::{BTreeMap, Entry};
use std::iter::Sum;

use datafusion::error::Result;

pub(crate) use accumulate::{Aggregate, Function};
pub(crate) use rank::{Numbering, Rank, Ranking};
pub(crate) use reduce::{Reduce, Reduction};
pub(crate) use step::Step;

use crate::Changes;
use crate::failures::Failures;

/// An operator that keeps state for each key.
///
/// Differential's own `reduce` reads a whole group for each change to it, because its times may
/// be only partly ordered. Ours form a line, so state is changed in place.
pub(crate) trait Stateful {
    /// Takes some of a step's changes. They come in any order, so a count may be negative for a
    /// while.
    fn update(&mut self, changes: &Changes, failures: &Failures) -> Result<()>;

    /// Gives the changes to the output, once all of the step's input is in.
    fn settle(&mut self, failures: &Failures) -> Vec<Changes>;

    fn size(&self) -> Size;
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    pub rows: usize,
    pub bytes: usize,
}

impl Size {
    /// Of a B-tree, whose nodes are about two thirds full.
    fn of_tree<K, V>(tree: &BTreeMap<K, V>, heap_bytes: usize) -> Self {
        let rows = tree.len();
        let bytes = rows * size_of::<(K, V)>() * 3 / 2 + heap_bytes;
        Self { rows, bytes }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |a, b| Self {
            rows: a.rows + b.rows,
            bytes: a.bytes + b.bytes,
        })
    }
}

/// Changes a count in a multiset, which holds no zeros. Returns the count before.
pub(crate) fn add_count<K: Ord>(counts: &mut BTreeMap<K, i64>, key: K, diff: i64) -> i64 {
    match counts.entry(key) {
        Entry::Vacant(entry) => {
            if diff != 0 {
                entry.insert(diff);
            }
            0
        }
        Entry::Occupied(entry) if *entry.get() == -diff => entry.remove(),
        Entry::Occupied(mut entry) => entry.insert(entry.get() + diff),
    }
}

/// Keeps `total` right when the count of an entry that owns `bytes` goes from `before` by `diff`.
fn track_heap(total: &mut usize, bytes: usize, before: i64, diff: i64) {
    if before == 0 {
        *total += bytes;
    }
    if before + diff == 0 {
        *total -= bytes;
    }
}
