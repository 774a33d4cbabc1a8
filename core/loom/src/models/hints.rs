//! Every key has the same hash, whose home is the last slot, so the hints form one cluster that
//! wraps around.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use super::current;
use crate::atomics::AtomicU64;
use crate::explore::{explore, explore_deaths, mortal, reach, spawn};
use crate::protocol::head::Head;
use crate::protocol::hints::{Hint, HintEpoch, Hints};

const HASH: u32 = u32::MAX;

struct Index {
    head: Head,
    epoch: HintEpoch,
    slots: [AtomicU64; 4],
    /// The keys by position, at each tick from 1 on.
    rows: &'static [&'static str],
}

impl Index {
    fn new(rows: &'static [&'static str]) -> Rc<Self> {
        let index = Self {
            head: Head::default(),
            epoch: HintEpoch::default(),
            slots: Default::default(),
            rows,
        };
        (0..rows[0].len() as u64).for_each(|position| _ = index.add(position));
        index.head.publish(current(1, 0));
        Rc::new(index)
    }

    fn hints(&self) -> Hints<'_> {
        Hints(&self.slots)
    }

    fn add(&self, position: u64) -> &AtomicU64 {
        let hint = Hint::new(HASH, position);
        let slot = self.hints().vacancy(hint).unwrap();
        slot.store(hint.0, Relaxed);
        slot
    }

    fn slot_of(&self, position: u64) -> usize {
        self.hints().slot_of(Hint::new(HASH, position)).unwrap()
    }

    fn remove(&self, position: u64) {
        self.hints()
            .vacate(self.slot_of(position), &self.epoch, drop);
    }

    /// One round of `Table::get`, for a key that every version has.
    fn get(&self, key: u8) {
        let epoch = self.epoch.get();
        let rows = self.rows[self.head.tick() as usize - 1].as_bytes();
        let mut candidates = self.hints().candidates(HASH);
        if candidates.any(|position| rows.get(position as usize) == Some(&key)) {
            reach("found");
        } else {
            assert!(!self.epoch.stood_still(epoch), "a live key was missed");
            reach("retried");
        }
    }
}

#[test]
fn a_key_is_found_while_its_hint_moves_back() {
    explore(2, &["found", "retried"], || {
        let index = Index::new(&["abc", "-bc"]);
        let reader = spawn(&index, |index| index.get(b'c'));
        index.head.publish(current(2, 0));
        index.remove(0);
        reader.join();
    });
}

#[test]
fn a_key_is_found_while_its_row_moves_into_a_hole() {
    explore(2, &["found", "retried"], || {
        let index = Index::new(&["ab", "b"]);
        let reader = spawn(&index, |index| index.get(b'b'));
        index.add(0);
        index.head.publish(current(2, 0));
        index.remove(0);
        index.remove(1);
        reader.join();
    });
}

#[test]
fn a_key_is_found_while_a_draft_is_undone_and_another_takes_its_slots() {
    explore(2, &["found"], || {
        let index = Index::new(&["a", "-a"]);
        let reader = spawn(&index, |index| index.get(b'a'));
        let added = [index.add(2), index.add(3)];
        added.iter().rev().for_each(|slot| slot.store(0, Relaxed));
        index.add(1);
        index.head.publish(current(2, 0));
        reader.join();
    });
}

/// As `remove_stale`.
#[test]
fn a_removal_that_dies_at_any_step_hides_no_key_and_can_be_finished() {
    explore_deaths(1, &["found", "retried"], |steps| {
        let index = Index::new(&["abc", "-bc"]);
        index.head.publish(current(2, 0));
        let hole = Cell::new(index.slot_of(0));
        let vacate = || {
            index
                .hints()
                .vacate(hole.get(), &index.epoch, |at| hole.set(at))
        };
        let reader = spawn(&index, |index| index.get(b'c'));
        mortal(steps, vacate);
        vacate();
        reader.join();
        assert_eq!(Vec::from_iter(index.hints().candidates(HASH)), [1, 2]);
    });
}
