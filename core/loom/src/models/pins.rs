use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use super::versions::{Table, Writer};
use super::{OTHER, READER};
use crate::atomics::AtomicU64;
use crate::explore::{explore, reach, spawn};
use crate::protocol::Owner;
use crate::protocol::ring::Floor;

/// With the table's pins in its cache.
fn warm_writer(table: &Table) -> Writer {
    let mut writer = Writer::default();
    writer.sweep(table);
    writer
}

fn pin_first_tick(table: &Table, owner: Owner) -> usize {
    let cell = table.pins.claim(owner).unwrap();
    assert_eq!(table.pins.pin_current(cell, &table.head).tick, 1);
    cell
}

#[test]
fn a_block_is_freed_only_and_always_once_its_pin_has_gone() {
    explore(2, &["cached", "spared"], || {
        let table = Table::at(1);
        let mut writer = warm_writer(&table);
        let reader = spawn(&table, |table| table.look(READER));
        writer.commit(&table);
        writer.commit(&table);
        reader.join();
        writer.sweep(&table);
        assert!(table.is_freed(1) && table.is_freed(2));
    });
}

#[test]
fn reads_are_over_before_a_cell_is_given_up_or_handed_on() {
    explore(2, &["handed on", "spared"], || {
        let table = Table::at(1);
        let cell = pin_first_tick(&table, READER);
        table.publish();
        let first = spawn(&table, move |table| {
            table.read(1);
            table.pins.unpin(cell);
            table.pins.release(cell, READER);
        });
        let second = spawn(&table, move |table| {
            if table.pins.claim(OTHER) == Some(cell) {
                reach("handed on");
                table.pins.copy(cell, 2);
            }
        });
        Writer::default().sweep(&table);
        first.join();
        second.join();
    });
}

/// As `hold_version`.
#[test]
fn a_kept_version_is_pinned_or_found_to_be_gone() {
    explore(3, &["held", "gone", "spared"], || {
        let table = Table::at(2);
        let mut writer = Writer::default();
        writer.keeps = 1;
        writer.sweep(&table);
        let reader = spawn(&table, |table| {
            let cell = table.pins.claim(READER).unwrap();
            table.pins.announce(cell, 1);
            if table.head.current().tick == 2 {
                reach("held");
                table.read(1);
            } else {
                reach("gone");
            }
            table.pins.unpin(cell);
        });
        writer.commit(&table);
        reader.join();
    });
}

/// As `Feed::pin_held` against `evict_oldest`.
#[test]
fn a_version_that_an_attachment_holds_is_pinned_or_found_to_be_gone() {
    explore(3, &["held", "gone", "spared"], || {
        let table = Table::at(2);
        let mut writer = Writer::default();
        writer.holds = vec![1, 2];
        writer.sweep(&table);
        let reader = spawn(&table, |table| {
            let cell = table.pins.claim(READER).unwrap();
            table.pins.announce(cell, 1);
            if table.attachment_floor.covers(2) {
                reach("held");
                table.read(1);
            } else {
                reach("gone");
            }
            table.pins.unpin(cell);
        });
        table.attachment_floor.raise(3);
        writer.holds.clear();
        table.pins.touch();
        writer.sweep(&table);
        reader.join();
        writer.sweep(&table);
        assert!(table.is_freed(1));
    });
}

/// As `Feed::read_spilled`, which takes no pin.
#[test]
fn spilled_entries_are_whole_or_found_to_be_gone() {
    explore(3, &["whole", "gone"], || {
        let spill = Rc::new((Floor::default(), [7, 7].map(AtomicU64::new)));
        let reader = spawn(&spill, |(floor, words)| {
            let copied = words.each_ref().map(|word| word.load(Relaxed));
            if floor.covers(1) {
                reach("whole");
                assert_eq!(copied, [7, 7]);
            } else {
                reach("gone");
            }
        });
        spill.0.raise(2);
        spill.1.iter().for_each(|word| word.store(0, Relaxed));
        reader.join();
    });
}

/// As `copy_for_child`, into a cell that a scan passes before the parent's and one that it passes
/// after.
#[test]
fn a_forked_child_keeps_a_version_that_its_parent_lets_go() {
    for child_comes_first in [true, false] {
        explore(2, &["spared"], move || {
            let table = Table::at(1);
            let gap = child_comes_first.then(|| table.pins.claim(OTHER).unwrap());
            let parents = pin_first_tick(&table, READER);
            gap.inspect(|&cell| table.pins.release(cell, OTHER));
            table.publish();
            let forker = spawn(&table, move |table| {
                table.pins.copy(table.pins.claim(OTHER).unwrap(), 1);
                table.pins.unpin(parents);
                table.pins.release(parents, READER);
            });
            Writer::default().sweep(&table);
            forker.join();
            table.read(1);
        });
    }
}

/// As `TableFile::reap`, which the writer and a reader run at once.
#[test]
fn reaping_frees_a_dead_readers_pin_and_never_its_successors() {
    fn reap(table: &Table) {
        for (cell, owner, _) in table.pins.claimed().filter(|pin| pin.1 == OTHER) {
            table.pins.release(cell, owner);
        }
    }
    explore(2, &["spared"], || {
        let table = Table::at(1);
        pin_first_tick(&table, OTHER);
        let mut writer = warm_writer(&table);
        let reader = spawn(&table, |table| {
            reap(table);
            table.look(READER);
        });
        reap(&table);
        writer.commit(&table);
        reader.join();
        writer.sweep(&table);
        assert!(table.is_freed(1));
    });
}
