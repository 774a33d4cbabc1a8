//! Row keys: how a client knows its rows.
//!
//! A table gives positions, and one insert changes all that follow it. A client that was told so
//! would do work in the size of the table, so each kind of table has keys that mostly stay.

mod keyed;
mod sorted;

pub(crate) use keyed::KeyedKeys;
pub(crate) use sorted::SortedKeys;

use crate::wire::row_set::RowSet;
use crate::wire::shifts::Shift;

/// What becomes of row keys in one update.
#[derive(Default)]
pub(crate) struct Rekeying {
    pub removed: RowSet,
    pub shifts: Vec<Shift>,
    pub added: RowSet,
}

/// The keys of the rows that a client has.
pub(crate) enum Keys {
    /// Positions within the viewport.
    Viewport {
        rows: u64,
    },
    /// The number of each row since the snapshot.
    Append {
        first: u64,
        rows: u64,
    },
    Keyed(KeyedKeys),
    Sorted(SortedKeys),
}

impl Keys {
    /// Removes every row, and adds `rows` others.
    pub fn reset(&mut self, rows: u64) -> Rekeying {
        let removed = self.all();
        *self = match self {
            Self::Viewport { .. } => Self::Viewport { rows },
            Self::Append { .. } => Self::Append { first: 0, rows },
            Self::Keyed(_) => Self::Keyed(KeyedKeys::new(rows)),
            Self::Sorted(_) => Self::Sorted(SortedKeys::new(rows)),
        };
        Rekeying {
            removed,
            shifts: Vec::new(),
            added: self.all(),
        }
    }

    pub fn all(&self) -> RowSet {
        match self {
            Self::Viewport { rows } => (0..*rows).into(),
            Self::Append { first, rows } => (*first..first + rows).into(),
            Self::Keyed(keys) => keys.all(),
            Self::Sorted(keys) => keys.all(),
        }
    }

    pub fn at(&self, position: u64) -> u64 {
        match self {
            Self::Viewport { .. } => position,
            Self::Append { first, .. } => first + position,
            Self::Keyed(keys) => keys.at(position),
            Self::Sorted(keys) => keys.at(position),
        }
    }

    /// Removes the rows at some old positions, and adds rows at some new ones. `moves` are the old
    /// and new positions of modified rows, which matter only where they keep their keys.
    ///
    /// `None` if the keys cannot express it, and the client needs the table afresh.
    pub fn apply(
        &mut self,
        removed: &RowSet,
        added: &RowSet,
        moves: &[(u64, u64)],
    ) -> Option<Rekeying> {
        let offset = |set: &RowSet, by: u64| {
            let ranges = set.ranges().iter();
            ranges
                .map(|range| range.start + by..range.end + by)
                .collect()
        };
        let (old_first, new_first) = match self {
            Self::Keyed(keys) => return Some(keys.apply(removed, added, moves)),
            Self::Sorted(keys) => return keys.apply(removed, added),
            Self::Viewport { rows } => {
                *rows = *rows - removed.len() + added.len();
                (0, 0)
            }
            Self::Append { first, rows } => {
                let front = removed.ranges().first().filter(|range| range.start == 0);
                let (front, kept) = (front.map_or(0, |range| range.end), *rows - removed.len());
                let at_the_ends: RowSet = [0..front, front + kept..*rows].into_iter().collect();
                if *removed != at_the_ends || *added != (kept..kept + added.len()).into() {
                    return None;
                }
                (*first, *rows) = (*first + front, kept + added.len());
                (*first - front, *first)
            }
        };
        Some(Rekeying {
            removed: offset(removed, old_first),
            shifts: Vec::new(),
            added: offset(added, new_first),
        })
    }
}
