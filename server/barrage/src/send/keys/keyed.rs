//! The row keys of a keyed table. A row keeps its key for life, wherever a delete moves it.

use super::Rekeying;
use crate::wire::row_set::RowSet;

// Keys are reused from the next update on, so there are at most two for each row.
const _: () = assert!(2 * ticktable::limits::KEYED_ROWS <= u32::MAX as u64);

pub(crate) struct KeyedKeys {
    /// For each position, its key XOR the position. A snapshot's keys are its positions, so this
    /// starts as zeroed pages, which cost no memory until a row moves into one.
    deviations: Vec<u32>,
    free: Vec<u32>,
    next: u32,
}

impl KeyedKeys {
    pub fn new(rows: u64) -> Self {
        Self {
            deviations: vec![0; rows as usize],
            free: Vec::new(),
            next: rows as u32,
        }
    }

    pub fn at(&self, position: u64) -> u64 {
        u64::from(self.deviations[position as usize]) ^ position
    }

    pub fn all(&self) -> RowSet {
        let mut free = self.free.clone();
        free.sort_unstable();
        let starts = [0].into_iter().chain(free.iter().map(|key| key + 1));
        let ends = free.iter().copied().chain([self.next]);
        starts
            .zip(ends)
            .map(|(start, end)| start.into()..u64::from(end))
            .collect()
    }

    pub fn apply(&mut self, removed: &RowSet, added: &RowSet, moves: &[(u64, u64)]) -> Rekeying {
        let mut removed_keys: Vec<u64> = removed.iter().map(|at| self.at(at)).collect();
        let mut added_keys: Vec<u64> = added.iter().map(|_| self.take_key().into()).collect();
        removed_keys.sort_unstable();
        added_keys.sort_unstable();
        self.free
            .extend(removed_keys.iter().rev().map(|&key| key as u32));

        let mut vacated: Vec<u64> = moves.iter().map(|it| it.0).chain(removed.iter()).collect();
        let mut filled: Vec<_> = added.iter().zip(added_keys.iter().copied()).collect();
        filled.extend(moves.iter().map(|&(from, to)| (to, self.at(from))));
        vacated.sort_unstable();
        filled.sort_unstable();
        self.place(&vacated, &filled);
        Rekeying {
            removed: removed_keys.into_iter().collect(),
            shifts: Vec::new(),
            added: added_keys.into_iter().collect(),
        }
    }

    fn take_key(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.next += 1;
            self.next - 1
        })
    }

    fn place(&mut self, vacated: &[u64], filled: &[(u64, u64)]) {
        let old_rows = self.deviations.len();
        let new_rows = old_rows - vacated.len() + filled.len();
        let is_shared = |position: &u64| *position < old_rows.min(new_rows) as u64;
        let refilled = filled.iter().map(|it| it.0).take_while(is_shared);
        if vacated.iter().copied().take_while(is_shared).eq(refilled) {
            self.deviations.resize(new_rows, 0);
            for &(position, key) in filled {
                self.deviations[position as usize] = (key ^ position) as u32;
            }
            return;
        }
        // The other rows have moved too, as they do when the whole table is replaced.
        let (mut vacated, mut filled) = (vacated.iter().peekable(), filled.iter().peekable());
        let mut lasting = (0..old_rows as u64).filter(|at| vacated.next_if_eq(&at).is_none());
        let deviation = |position| {
            let key = filled.next_if(|it| it.0 == position).map(|it| it.1);
            Some((key.or_else(|| Some(self.at(lasting.next()?)))? ^ position) as u32)
        };
        self.deviations = (0..new_rows as u64).filter_map(deviation).collect();
    }
}
