//! Creating and dropping tables: under kills, and under readers.

use std::time::Duration;

use ticktable::crash::Point;
use ticktable::{Store, Table};

use crate::model::{Change, KINDS, Kind, Model, batch, read, rows};
use crate::process::{Status, When, alone, dies, fork, moments, raise_at, trace};
use crate::{assert_refused, scratch, sized};

/// The points at which the tests of this file kill.
pub const POINTS: [Point; 5] = [
    Point::Formatted,
    Point::Filled,
    Point::Linked,
    Point::MarkedDropped,
    Point::Unlinking,
];

fn create(store: &Store, kind: Kind) -> Table {
    let first_rows = batch(&rows(0..5, 0));
    store
        .create_with("table", kind.spec(), |tx| tx.append(&first_rows))
        .unwrap()
}

/// The table is there with its rows, or its name is free for another schema.
fn assert_whole_or_gone(store: &Store) {
    match store.table("table") {
        Ok(table) => {
            assert_eq!(store.tables().unwrap(), ["table"]);
            let mut found = read(&table.snapshot().unwrap());
            found.sort();
            assert_eq!(found, rows(0..5, 0));
            table.append_row((9, 9)).unwrap();
            table.check().unwrap();
        }
        missing => {
            assert_refused(missing, "NotFound", "no such table");
            assert!(store.tables().unwrap().is_empty());
            let other = ticktable::TableSpec::new(batch(&[]).project(&[2]).unwrap().schema());
            store.create("table", other).unwrap().check().unwrap();
        }
    }
    store.drop_table("table").unwrap();
    assert_eq!(std::fs::read_dir(store.path()).unwrap().count(), 0);
}

#[test]
fn a_death_in_create_or_drop_leaves_the_whole_table_or_a_free_name() {
    alone(|| {
        let (_directory, store) = scratch();
        for kind in KINDS {
            let life = || {
                create(&store, kind);
                store.drop_table("table").unwrap();
            };
            for when in moments(&trace(life), sized(80, usize::MAX)) {
                dies(when, life);
                assert_whole_or_gone(&store);
            }
            for point in POINTS {
                assert!(dies(When::At(point), life), "nobody died at {point:?}");
                assert_whole_or_gone(&store);
            }
        }
    });
}

#[test]
fn a_paused_drop_holds_up_nobody_who_opens_and_spares_a_newer_table() {
    alone(|| {
        let (_directory, store) = scratch();
        for point in [Point::MarkedDropped, Point::Unlinking] {
            create(&store, Kind::Keyed);
            let mut dropper = fork(|_| {
                raise_at(When::At(point), libc::SIGSTOP);
                store.drop_table("table").unwrap();
            });
            assert_eq!(dropper.wait(), Status::Stopped);
            assert_refused(store.table("table"), "NotFound", "no such table");
            let newer = (point == Point::MarkedDropped).then(|| create(&store, Kind::Append));
            dropper.signal(libc::SIGCONT);
            dropper.join();
            assert_eq!(
                store.table("table").ok().map(|it| it.id()),
                newer.map(|it| it.id())
            );
            assert_whole_or_gone(&store);
        }
    });
}

#[test]
fn a_table_outlives_the_processes_that_made_and_opened_it() {
    alone(|| {
        let (_directory, store) = scratch();
        fork(|_| drop(create(&store, Kind::Keyed))).join();
        fork(|_| drop(store.table("table").unwrap())).join();
        assert_eq!(
            read(&store.table("table").unwrap().snapshot().unwrap()),
            rows(0..5, 0)
        );
    });
}

#[test]
fn a_table_made_anew_under_a_reader_keeps_its_snapshots_and_ends_its_subscriptions() {
    alone(|| {
        let (_directory, store) = scratch();
        let table = store.create("table", Kind::Sorted.spec()).unwrap();
        let mut model = Model::new(Kind::Sorted);
        model.commit(&table, &Change::Put(rows(0..100, 1)));
        let (snapshot, mut updates) = (table.snapshot().unwrap(), table.subscribe().unwrap());
        assert!(updates.next().unwrap().unwrap().is_snapshot());
        let other = fork(|_| {
            std::thread::sleep(Duration::from_millis(20));
            Change::Clear.make(&table);
            store.drop_table("table").unwrap();
            create(&store, Kind::Append);
        });
        assert_eq!(updates.next().unwrap().unwrap().removed().len(), 100);
        assert_refused(updates.next().unwrap(), "Dropped", "dropped");
        other.join();
        assert_refused(table.upsert_row((1, 1)), "Dropped", "dropped");
        model.assert_shown_by(&snapshot);
        assert_ne!(store.table("table").unwrap().id(), table.id());
    });
}
