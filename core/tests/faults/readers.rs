//! Readers that are killed, stopped or forked, or that live in another PID namespace.

use std::time::Duration;

use ticktable::crash::Point;
use ticktable::{OnLag, Settings, Store, SubscribeOptions, Table, limits};

use crate::model::{Change, Follower, KINDS, Kind, Model, rows, wide_rows};
use crate::process::{Child, Line, Status, When, alone, die_with_parent, fork, unshare};
use crate::{assert_refused, scratch, sized};

fn filled(store: &Store, kind: Kind) -> (Table, Model) {
    let mut settings = Settings::default();
    settings.ring_bytes = limits::MIN_RING_BYTES;
    let table = store.create("table", kind.spec().chunk_rows(16).settings(settings));
    let (table, mut model) = (table.unwrap(), Model::new(kind));
    model.commit(&table, &Change::Put(rows(0..50, 0)));
    (table, model)
}

/// Reuses all the memory that no pin protects.
fn churn(table: &Table, model: &mut Model) {
    for round in 1..20 {
        if model.kind == Kind::Append || round % 5 == 0 {
            model.commit(table, &Change::Clear);
        }
        model.commit(table, &Change::Put(rows(0..50, round)));
    }
}

fn pins(table: &Table) -> Vec<u64> {
    let readers = table.stats().unwrap().readers;
    readers.into_iter().flat_map(|reader| reader.pins).collect()
}

#[test]
fn a_stopped_reader_finds_its_snapshot_intact() {
    alone(|| {
        for kind in KINDS {
            let (_directory, store) = scratch();
            let (table, mut model) = filled(&store, kind);
            let mut reader = fork(|line| {
                let snapshot = table.snapshot().unwrap();
                line.linger();
                model.assert_shown_by(&snapshot);
            });
            reader.line.hear();
            reader.signal(libc::SIGSTOP);
            assert_eq!(reader.wait(), Status::Stopped);
            churn(&table, &mut model);
            assert_eq!(pins(&table), [1]);
            churn(&table, &mut model);
            reader.signal(libc::SIGCONT);
            reader.line.say();
            reader.join();
        }
    });
}

#[test]
fn ten_times_more_readers_are_killed_than_there_are_cells() {
    alone(|| {
        let (_directory, store) = scratch();
        let (table, mut model) = filled(&store, Kind::Keyed);
        // In the short form each process stands for many readers. Nothing else frees their cells.
        let each = sized(256, 1);
        let mut snapshots = Vec::new();
        for round in 0..each as i64 {
            model.commit(&table, &Change::Put(rows([0], round)));
            snapshots.push(table.snapshot().unwrap());
        }
        for _ in 0..10 * limits::PINS / each {
            let reader = fork(|line| {
                let _updates: Vec<_> = (0..each.div_ceil(8))
                    .map(|_| table.subscribe().unwrap())
                    .collect();
                // A child gets cells of its own for the snapshots that it inherits.
                model.assert_shown_by(&table.snapshot().unwrap());
                line.linger();
            });
            reader.line.hear();
            reader.kill();
        }
        drop(snapshots);
        assert_eq!(table.stats().unwrap().readers, []);
        churn(&table, &mut model);
        table.check().unwrap();
    });
}

#[test]
fn a_writer_that_waits_for_a_subscriber_goes_on_when_that_is_killed() {
    alone(|| {
        let (_directory, store) = scratch();
        let (table, _) = filled(&store, Kind::Keyed);
        let subscriber = fork(|line| {
            let options = SubscribeOptions::default().on_lag(OnLag::Block);
            let _updates = table.subscribe_with(&options).unwrap();
            line.linger();
        });
        subscriber.line.hear();
        let impatient = table
            .clone()
            .with_write_timeout(Some(Duration::from_millis(5)));
        let write =
            |table: &Table| (0..5000).try_for_each(|rank| table.upsert_row((1, rank)).map(drop));
        assert_refused(
            write(&impatient),
            "Timeout",
            &format!("subscriber in process {}", subscriber.pid),
        );

        let (writer, stuck_at) = (fork(|_| write(&table).unwrap()), table.version());
        assert_eq!(
            table
                .wait(stuck_at, Some(Duration::from_millis(50)))
                .unwrap(),
            None
        );
        subscriber.kill();
        writer.join();
        assert_eq!(table.version(), stuck_at + 5000);
    });
}

#[test]
fn a_forked_child_keeps_its_rows_when_its_parent_exits_first() {
    alone(|| {
        let (_directory, store) = scratch();
        let (table, mut model) = filled(&store, Kind::Keyed);
        let mut parent = fork(|line| {
            let snapshot = table.snapshot().unwrap();
            let child = fork(|parent| {
                die_with_parent(false);
                parent.say();
                line.hear();
                model.assert_shown_by(&snapshot);
                line.say();
            });
            child.line.hear();
            std::mem::forget(child);
        });
        assert_eq!(parent.wait(), Status::Finished);
        assert_eq!(pins(&table), [1]);
        churn(&table, &mut model);
        parent.line.linger();
        // The orphan is not ours to wait for.
        let is_freed = |_| {
            std::thread::sleep(Duration::from_millis(2));
            pins(&table).is_empty()
        };
        assert!((0..10_000).any(is_freed));
    });
}

#[test]
fn a_parent_keeps_its_rows_and_its_subscription_when_its_child_exits_first() {
    alone(|| {
        let (_directory, store) = scratch();
        let (table, mut model) = filled(&store, Kind::Keyed);
        let mut held = Some((
            table.snapshot().unwrap(),
            Follower::since(&table, &model, 1),
        ));
        fork(|_| drop(held.take())).join();
        fork(|_| ()).join();
        let (snapshot, mut follower) = held.unwrap();
        assert_eq!(table.stats().unwrap().readers[0].lags, [0]);
        model.commit(&table, &Change::Put(rows(0..50, 9)));
        follower.assert_follows(&model);
        churn(&table, &mut model);
        model.assert_shown_by(&snapshot);
        drop((snapshot, follower));
        assert_eq!(table.stats().unwrap().readers, []);
    });
}

#[test]
fn a_child_does_not_keep_the_lock_of_its_dead_parent() {
    alone(|| {
        let (_directory, store) = scratch();
        let (table, mut model) = filled(&store, Kind::Keyed);
        let mut parent = fork(|line| {
            let child = fork(|parent| {
                die_with_parent(false);
                parent.say();
                line.hear();
                line.say();
            });
            child.line.hear();
            crate::process::raise_at(When::At(Point::Drafted), libc::SIGKILL);
            Change::Clear.make(&table);
        });
        assert_eq!(parent.wait(), Status::Killed);
        let table = table.with_write_timeout(Some(Duration::ZERO));
        model.commit(&table, &Change::Put(rows([7], 7)));
        model.assert_read_from(&table);
        parent.line.linger();
    });
}

/// `work` dies with the returned child.
fn as_pid_one(work: impl FnOnce(&Line)) -> Child {
    fork(|line| {
        unshare(libc::CLONE_NEWPID);
        let first = fork(|_| {
            assert_eq!(std::process::id(), 1);
            work(line);
        });
        first.join();
    })
}

#[test]
fn two_processes_that_are_both_pid_one_are_told_apart() {
    alone(|| {
        let (_directory, store) = scratch();
        let (_, mut model) = filled(&store, Kind::Sorted);
        let survivor = as_pid_one(|line| {
            let table = store.table("table").unwrap();
            let snapshot = table.snapshot().unwrap();
            line.linger();
            let impatient = table
                .clone()
                .with_write_timeout(Some(Duration::from_millis(20)));
            assert_refused(impatient.delete_key(1), "Timeout", "process 1 holds");
            line.say();
            churn(&table, &mut model);
            model.assert_read_from(&table);
            model.assert_shown_by(&snapshot);
            assert_eq!(pins(&table), [1]);
            table.check().unwrap();
        });
        survivor.line.hear();
        let victim = as_pid_one(|line| {
            let table = store.table("table").unwrap();
            let _snapshot = table.snapshot().unwrap();
            table.configure(|_| line.linger()).unwrap();
        });
        victim.line.hear();
        survivor.line.linger();
        victim.kill();
        survivor.join();
    });
}

#[test]
fn closing_one_of_two_handles_leaves_the_other_whole() {
    let (_directory, store) = scratch();
    let (first, mut model) = filled(&store, Kind::Keyed);
    // Under another name it is mapped again, as it is by a second copy of the library.
    std::fs::hard_link(first.path(), store.path().join("alias.tick")).unwrap();
    let snapshot = first.snapshot().unwrap();
    for name in ["table", "alias"] {
        let second = store.table(name).unwrap();
        drop(second.snapshot().unwrap());
        churn(&second, &mut model);
        drop(second);
        assert_eq!(pins(&first), [1]);
    }
    model.assert_shown_by(&snapshot);
}

#[test]
fn one_column_outlives_its_snapshot_and_its_table() {
    let (_directory, store) = scratch();
    let (table, mut model) = filled(&store, Kind::Keyed);
    let column = table.snapshot().unwrap().batches().unwrap()[0]
        .column(2)
        .clone();
    drop(table);
    let table = store.table("table").unwrap();
    churn(&table, &mut model);
    model.commit(&table, &Change::Put(wide_rows(0..50, 1, 100_000)));
    model.commit(&table, &Change::Clear);
    drop(table);
    store.drop_table("table").unwrap();
    assert_eq!(&column, crate::model::batch(&rows(0..16, 0)).column(2));
}
