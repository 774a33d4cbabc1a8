//! What a series of shifts does to keys, all told.

use crate::record::Shift;

/// Wider than any key.
const FAR: i128 = 1 << 100;

/// Stretches of old keys that each moved as one, ascending. Stretches that a shift swept over held
/// no row, and are left out, so the map keeps the order of keys. Empty until the first shift.
#[derive(Default)]
pub(super) struct KeyMap(Vec<Shift>);

impl KeyMap {
    #[inline]
    pub fn is_identity(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn then(&mut self, shift: Shift) {
        if self.0.is_empty() {
            self.0.push(Shift {
                first: -FAR,
                last: FAR,
                by: 0,
            });
        }
        let (low, high) = (shift.first + shift.by.min(0), shift.last + shift.by.max(0));
        let zones = [
            (-2 * FAR, low - 1, 0),
            (shift.first, shift.last, shift.by),
            (high + 1, 2 * FAR, 0),
        ];
        let pieces = self.0.iter().flat_map(|piece| {
            zones.map(|(from, to, by)| Shift {
                first: piece.first.max(from - piece.by),
                last: piece.last.min(to - piece.by),
                by: piece.by + by,
            })
        });
        self.0 = pieces.filter(|piece| piece.first <= piece.last).collect();
    }

    /// What an old key has become. `None` if its row cannot have lasted.
    pub fn forward(&self, key: i128) -> Option<i128> {
        let piece = self
            .0
            .get(self.0.partition_point(|piece| piece.last < key))?;
        (piece.first <= key).then_some(key + piece.by)
    }

    /// What a new key was. `None` if its row cannot have been there from the start.
    pub fn backward(&self, key: i128) -> Option<i128> {
        let piece = self
            .0
            .get(self.0.partition_point(|piece| piece.last + piece.by < key))?;
        (piece.first + piece.by <= key).then_some(key - piece.by)
    }

    /// In an order in which applying them one by one moves no key twice.
    pub fn shifts(&self) -> impl Iterator<Item = Shift> {
        let down = self.0.iter().filter(|piece| piece.by < 0);
        down.chain(self.0.iter().rev().filter(|piece| piece.by > 0))
            .copied()
    }
}
