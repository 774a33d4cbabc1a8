//! Commits that are too large to stage in private memory.

use arrow_schema::DataType;
use ticktable::{Error, Table};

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
