//! What live views need of a table.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::DataType;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use ticktable::{SnapshotOptions, Table, Value, snapshot_together};

use crate::support::*;

#[test]
fn null_is_a_key_apart_from_zero_where_the_key_is_nullable() {
    for order in [&[][..], &["id"], &["size"]] {
        let spec = keyed_orders()
            .nullable_key(true)
            .order_by(order.iter().copied());
        let (_store, table) = TempStore::with(spec);
        let size = |id: Option<i64>| {
            let row = table.get(id).unwrap();
            row.map(|row| row.row().get::<i64>("size").unwrap())
        };
        table.upsert_row((0, 1)).unwrap();
        assert_eq!(size(None), None);
        table.upsert_row((None::<i64>, 2)).unwrap();
        let mut updates = table.subscribe().unwrap();
        next(&mut updates);

        table.upsert_row((None::<i64>, 3)).unwrap();
        let update = next(&mut updates);
        assert_eq!(ints(update.previous(), "size"), [2]);
        assert_eq!(ints(update.modified(), "size"), [3]);
        assert_eq!((size(Some(0)), size(None)), (Some(1), Some(3)));
        table.check().unwrap();

        table.delete_key(None::<i64>).unwrap();
        assert_eq!((size(Some(0)), size(None)), (Some(1), None));
    }
}

#[test]
fn all_nans_are_one_nullable_key() {
    let columns = [("price", DataType::Float64), ("size", DataType::Int64)];
    let (_store, table) = TempStore::with(spec(&columns).key(["price"]).nullable_key(true));
    table.upsert_row((f64::NAN, 1)).unwrap();
    table.upsert_row((-f64::NAN, 2)).unwrap();
    table.upsert_row((Value::Null, 3)).unwrap();
    assert_eq!(ints(&table.snapshot().unwrap(), "size"), [2, 3]);
}

#[test]
fn rows_are_removed_by_value_as_from_a_plain_list() {
    type Row = (i64, String);
    let batch = |rows: &[Row]| {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|it| it.0)));
        let texts: ArrayRef = Arc::new(StringArray::from_iter_values(rows.iter().map(|it| &it.1)));
        RecordBatch::try_from_iter([("text", texts), ("id", ids)]).unwrap()
    };
    let columns = [("id", DataType::Int64), ("text", DataType::Utf8)];
    let (_store, table) = TempStore::with(spec(&columns).order_by(["id"]).chunk_rows(8));
    let (mut random, mut model) = (StdRng::seed_from_u64(8), Vec::<Row>::new());
    for _ in 0..300 {
        let mut transaction = table.transaction().unwrap();
        for _ in 0..random.random_range(1..4) {
            let (count, removing) = (random.random_range(0..6), random.random_bool(0.5));
            let row = |_| {
                (
                    random.random_range(0..5),
                    "x".repeat(random.random_range(0..3)),
                )
            };
            let rows: Vec<Row> = (0..count).map(row).collect();
            if removing {
                transaction.remove(&batch(&rows)).unwrap();
                for row in &rows {
                    model
                        .iter()
                        .position(|it| it == row)
                        .map(|at| model.remove(at));
                }
            } else {
                transaction.append(&batch(&rows)).unwrap();
                model.extend(rows);
            }
        }
        transaction.commit().unwrap();
        model.sort_by_key(|row| row.0);
        let snapshot = table.snapshot().unwrap();
        let rows = snapshot.iter().map(Result::unwrap);
        let found = rows.map(|row| (row.get("id").unwrap(), row.get("text").unwrap()));
        assert_eq!(found.collect::<Vec<Row>>(), model);
    }
    table.check().unwrap();

    let mut transaction = table.transaction().unwrap();
    transaction.remove(&batch(&model)).unwrap();
    table.add_column("since", DataType::Int64).unwrap();
    transaction.commit().unwrap();
    assert!(!model.is_empty() && table.is_empty());

    let (_store, keyed) = TempStore::with(keyed_orders());
    let refused = keyed.transaction().unwrap().remove(&order_batch(0..1, 0));
    assert_error(refused, "InvalidData", &["no key"]);
}

/// Does what the keeper of a view does.
fn reflect(view: &Table, source: &Table, suffix: &str, version: u64) {
    let mut transaction = view.transaction().unwrap();
    transaction
        .set_position(&format!("{}{suffix}", source.id()), version)
        .unwrap();
    transaction.commit_positions().unwrap();
}

#[test]
fn positions_alone_make_no_version_and_no_update() {
    let (_store, table) = TempStore::with(keyed_orders());
    let mut updates = table.subscribe().unwrap();
    next(&mut updates);
    let before = table.snapshot().unwrap();
    reflect(&table, &table, "", 7);
    assert_eq!(table.version(), 0);
    assert!(updates.poll(AT_ONCE).unwrap().is_none());
    assert!(before.positions().unwrap().is_empty());
    assert!(
        table
            .snapshot()
            .unwrap()
            .positions()
            .unwrap()
            .into_values()
            .eq([7])
    );

    let mut transaction = table.transaction().unwrap();
    transaction.clear_positions();
    transaction.upsert_row((1, 1)).unwrap();
    assert_error(
        transaction.commit_positions(),
        "InvalidData",
        &["more than positions"],
    );
    transaction.commit().unwrap();
    assert!(table.positions().unwrap().is_empty());
    table.check().unwrap();
}

#[test]
fn a_wait_for_a_view_ends_when_it_arrives_or_fails_there() {
    let (store, source) = TempStore::with(orders());
    let view = store.create("view", orders()).unwrap();
    let wait = |version, timeout| view.wait_for(source.id(), version, timeout);
    assert_error(wait(0, AT_ONCE), "InvalidData", &["not a view of"]);
    reflect(&view, &source, "", 1);
    assert!(wait(1, AT_ONCE).unwrap() && !wait(2, Some(A_MOMENT)).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| reflect(&view, &source, "", 2));
        assert!(wait(2, PATIENCE).unwrap());
    });

    reflect(&view, &source, "/tried", 3);
    view.set_stale(Some("division by zero")).unwrap();
    view.configure(|settings| settings.keep_versions = 2)
        .unwrap();
    assert_error(wait(3, PATIENCE), "Stale", &["view", "division by zero"]);
    // A later version may be the one that mends it.
    assert!(wait(2, AT_ONCE).unwrap() && !wait(4, AT_ONCE).unwrap());
    view.set_stale(Some(&"é".repeat(3000))).unwrap();
    assert_eq!(view.stale().unwrap(), Some("é".repeat(2048)));
    view.set_stale(None).unwrap();
    assert_eq!((view.stale().unwrap(), view.version()), (None, 0));
}

#[test]
fn snapshots_taken_together_reflect_one_version_of_their_source() {
    let (store, source) = TempStore::with(orders());
    let views = ["a", "b"].map(|name| store.create(name, keyed_orders()).unwrap());
    let write = |view: &Table, version: u64| {
        let mut transaction = view.transaction().unwrap();
        transaction.upsert_row((1, version)).unwrap();
        transaction
            .set_position(&source.id().to_string(), version)
            .unwrap();
        transaction.commit().unwrap();
    };
    write(&views[0], 1);
    write(&views[1], 0);
    assert_error(
        snapshot_together(&views, Some(Duration::from_millis(1))),
        "Timeout",
        &["\"b\""],
    );
    std::thread::scope(|scope| {
        let keeper = scope.spawn(|| {
            for version in 1..2000 {
                views.iter().for_each(|view| write(view, version));
            }
        });
        while !keeper.is_finished() {
            let both = snapshot_together(&views, PATIENCE).unwrap();
            assert_eq!(ints(&both[0], "size"), ints(&both[1], "size"));
        }
    });
    views[1].set_stale(Some("its source is gone")).unwrap();
    assert_error(
        snapshot_together(&views, PATIENCE),
        "Stale",
        &["its source is gone"],
    );
}

#[test]
fn a_selection_from_a_snapshot_shows_the_same_version() {
    let (_store, table) = TempStore::with(keyed_orders().order_by(["id"]));
    table.upsert(&order_batch(0..5, 1)).unwrap();
    let none = table
        .snapshot_with(&SnapshotOptions::default().rows(0..0))
        .unwrap();
    table.upsert(&order_batch(0..9, 2)).unwrap();
    let some = none.select(&SnapshotOptions::default().rows(3..)).unwrap();
    assert_eq!((some.version(), ints(&some, "size")), (1, vec![1, 1]));
}

#[test]
fn discarding_a_table_spares_another_that_has_its_name() {
    let (store, named) = TempStore::with(orders());
    let unnamed = store.create_unnamed("orders", orders()).unwrap();
    store.discard(&unnamed).unwrap();
    assert_error(unnamed.snapshot(), "Dropped", &[]);
    assert_eq!(store.table("orders").unwrap().id(), named.id());
    store.discard(&named).unwrap();
    assert!(store.tables().unwrap().is_empty());
}
