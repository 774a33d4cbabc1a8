//! Commits that are not staged in private memory first.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use arrow_array::types::{Float64Type, Int64Type, TimestampSecondType};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use ticktable::{Error, Result, Row, Slab, Table, TableSpec, Version};

use crate::support::*;

fn sorted_ids(table: &Table) -> Vec<i64> {
    let mut ids = ints(&table.snapshot().unwrap(), "id");
    ids.sort_unstable();
    ids
}

#[test]
fn parts_make_one_commit() {
    let (_store, table) = TempStore::with(keyed_orders());
    table.upsert(&order_batch(0..3, 1)).unwrap();
    let mut updates = table.subscribe().unwrap();
    next(&mut updates);

    let version = table.commit_in_parts(3, |part, transaction| {
        transaction.upsert_row((1, 10 + part as i64))?;
        transaction.upsert_row((5 + part as i64, 1))?;
        transaction.delete_key(4 + part as i64)
    });
    assert_eq!(version.unwrap(), Some(2));
    assert_eq!(sorted_ids(&table), [0, 1, 2, 7]);
    let update = next(&mut updates);
    assert_eq!(ints(update.added(), "id"), [7]);
    assert_eq!(ints(update.previous(), "size"), [1]);
    assert_eq!(ints(update.modified(), "size"), [12]);
    assert!(update.removed().is_empty());
}

#[test]
fn a_part_sees_the_columns_that_earlier_ones_added() {
    let (_store, table) = TempStore::with(orders());
    let committed = table.commit_in_parts(2, |part, transaction| match part {
        0 => transaction.add_column("venue", DataType::Int64),
        _ => transaction.append_row((1, 2, 3)),
    });
    committed.unwrap();
    assert_eq!(ints(&table.snapshot().unwrap(), "venue"), [3]);
}

#[test]
fn a_part_that_fails_undoes_those_before_it() {
    let (_store, table) = TempStore::with(keyed_orders());
    table.upsert(&order_batch(0..3, 1)).unwrap();
    let by_caller = table.commit_in_parts(2, |part, transaction| match part {
        0 => transaction.replace(&order_batch(10..5000, 2)),
        _ => Err(Error::Conflict("the source broke".into())),
    });
    assert_error(by_caller, "Conflict", &["the source broke"]);
    let by_table = table.commit_in_parts(2, |_, transaction| transaction.append_row((9, 9)));
    assert_error(by_table, "InvalidData", &["already exists"]);
    let from_within = table.commit_in_parts(1, |_, transaction| transaction.commit().map(drop));
    assert_error(from_within, "InvalidData", &["read-only"]);

    assert_eq!((table.version(), sorted_ids(&table)), (1, vec![0, 1, 2]));
    table.check().unwrap();
}

#[test]
fn parts_that_outgrow_the_ring_reach_subscribers_as_a_snapshot() {
    let (_store, table) = TempStore::with(keyed_orders().settings(small_ring()));
    table.upsert_row((-1, 1)).unwrap();
    let mut updates = table.subscribe().unwrap();
    next(&mut updates);
    let committed = table.commit_in_parts(10, |part, transaction| {
        let first = part as i64 * 1000;
        transaction.upsert(&order_batch(first..first + 1000, 1))
    });
    committed.unwrap();
    let update = next(&mut updates);
    assert!(update.is_snapshot());
    assert_eq!(update.added().len(), 10_001);
    table.check().unwrap();
}

/// Appends rows whose id is ten times their number, and whose size is null unless it is given.
fn fill(table: &Table, rows: usize, size: Option<i64>) -> Result<Version> {
    table.append_in_place(rows, |slab| {
        let ids = slab.column::<Int64Type>("id")?;
        if let Some(size) = size {
            slab.column::<Int64Type>("size")?.fill(size);
        }
        for (id, row) in ids.iter_mut().zip(slab.rows()) {
            *id = 10 * row as i64;
        }
        Ok(())
    })
}

#[test]
fn rows_written_in_place_are_like_any_others() {
    let (_store, table) = TempStore::with(orders());
    table.append_row((-1, 7)).unwrap();
    let mut updates = table.subscribe().unwrap();
    next(&mut updates);
    let mut expected = vec![(-1, Some(7))];
    for (rows, size) in [(70_000, Some(1)), (3, None), (5, Some(2)), (0, None)] {
        fill(&table, rows, size).unwrap();
        let ids = Vec::from_iter((0..rows as i64).map(|row| 10 * row));
        assert_eq!(ints(next(&mut updates).added(), "id"), ids);
        expected.extend(ids.into_iter().map(|id| (id, size)));
    }
    let snapshot = table.snapshot().unwrap();
    let read = |row: Row| (row.get("id").unwrap(), row.get("size").unwrap());
    assert!(snapshot.iter().map(|row| read(row.unwrap())).eq(expected));
    table.check().unwrap();
}

#[test]
fn rows_written_in_place_leave_alone_what_an_older_snapshot_sees() {
    let (_store, table) = TempStore::with(orders().settings(settings(|it| it.keep_versions = 3)));
    table.append(&order_batch(0..2, 1)).unwrap();
    table.append(&order_batch(2..4, 1)).unwrap();
    let before = table.snapshot().unwrap();
    table.rollback(1).unwrap();
    fill(&table, 2, Some(9)).unwrap();
    assert_eq!(ints(&before, "id"), [0, 1, 2, 3]);
    assert_eq!(ints(&table.snapshot().unwrap(), "id"), [0, 1, 0, 10]);
}

#[test]
fn rows_written_in_place_expire_by_their_time() {
    let seconds = DataType::Timestamp(TimeUnit::Second, None);
    let (_store, table) = TempStore::with(spec(&[("at", seconds)]).settings(settings(|it| {
        (it.time_column, it.keep_for) = (Some("at".into()), Some(Duration::from_secs(10)));
    })));
    let filled = table.append_in_place(3, |slab| {
        slab.column::<TimestampSecondType>(0)?
            .copy_from_slice(&[100, 115, 120]);
        Ok(())
    });
    filled.unwrap();
    assert_eq!(ints(&table.snapshot().unwrap(), "at"), [115, 120]);
}

#[test]
fn a_fill_that_is_refused_or_fails_appends_nothing() {
    let id = Field::new("id", DataType::Int64, false);
    let (store, table) = TempStore::with(TableSpec::new(Schema::new(vec![id])));
    let refuse = |fill: fn(&mut Slab) -> Result<()>, words: &[&str]| {
        assert_error(table.append_in_place(100_000, fill), "InvalidData", words);
    };
    refuse(|_| Ok(()), &["\"id\"", "not nullable"]);
    refuse(
        |slab| slab.column::<Float64Type>(0).map(drop),
        &["int64, not double"],
    );
    refuse(
        |slab| (0..2).try_for_each(|_| slab.column::<Int64Type>(0).map(drop)),
        &["taken already"],
    );
    refuse(
        |slab| match slab.rows().start {
            0 => slab.column::<Int64Type>(0).map(drop),
            _ => Err(Error::InvalidData("the feed broke".into())),
        },
        &["the feed broke"],
    );
    assert_eq!((table.version(), table.len()), (0, 0));
    table.check().unwrap();
    let keyed = store.create("keyed", keyed_orders()).unwrap();
    assert_error(fill(&keyed, 1, None), "InvalidData", &["no key"]);
}

#[test]
fn one_commit_may_remove_and_add_a_key_more_often_than_its_part_of_the_index_has_slots() {
    let (_store, table) = TempStore::with(keyed_orders().chunk_rows(8));
    table.upsert(&order_batch(0..5000, 1)).unwrap();
    let committed = table.commit_in_parts(400, |part, transaction| match part % 2 {
        0 => transaction.delete_key(4999),
        _ => transaction.upsert_row((4999, 2)),
    });
    committed.unwrap();
    assert_eq!(sorted_ids(&table), Vec::from_iter(0..5000));
    table.check().unwrap();
}

#[test]
fn parts_that_all_carry_one_sequence_are_no_replay_of_each_other() {
    let (_store, table) = TempStore::with(orders());
    let commit = || {
        table.commit_in_parts(2, |part, transaction| {
            transaction.sequence("feed", 7)?;
            transaction.append_row((part as i64, 1))
        })
    };
    assert_eq!((commit().unwrap(), commit().unwrap()), (Some(1), None));
    assert_eq!(sorted_ids(&table), [0, 1]);
}

#[test]
fn a_panic_of_the_callers_own_stays_one_and_commits_nothing() {
    let (_store, table) = TempStore::with(orders());
    let in_place = || drop(table.append_in_place(1, |_| panic!("mine")));
    let in_parts = || drop(table.commit_in_parts::<Error>(1, |_, _| panic!("mine")));
    let configure = || drop(table.configure(|_| panic!("mine")));
    for write in [&in_place as &dyn Fn(), &in_parts, &configure] {
        let panic = catch_unwind(AssertUnwindSafe(write)).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"mine"));
    }
    assert_eq!(table.append_row((1, 1)).unwrap(), 1);
    table.check().unwrap();
}
