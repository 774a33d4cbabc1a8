//! Creating, opening, closing and dropping tables.

use std::time::{Duration, SystemTime};

use arrow_schema::{DataType, TimeUnit};
use ticktable::{Error, Store, SubscribeOptions, Value};

use crate::support::*;

#[test]
fn a_table_outlives_its_handles() {
    let (store, table) = TempStore::with(keyed_orders());
    table.upsert_row((1, 5)).unwrap();
    let id = table.id();
    drop(table);
    let table = Store::open(store.path()).unwrap().table("orders").unwrap();
    assert_eq!((table.id(), table.version()), (id, 1));
    assert_eq!(ints(&table.snapshot().unwrap(), "size"), [5]);
}

#[test]
fn exist_ok_opens_a_table_that_matches_and_otherwise_names_the_difference() {
    let (store, table) = TempStore::with(keyed_orders());
    assert_error(
        store.create("orders", keyed_orders()),
        "AlreadyExists",
        &["orders"],
    );
    table.add_column("venue", DataType::Utf8).unwrap();
    let again = store
        .create("orders", keyed_orders().exist_ok(true))
        .unwrap();
    assert_eq!(again.id(), table.id());

    let floats = spec(&[("id", DataType::Int64), ("size", DataType::Float64)]).key(["id"]);
    assert_error(
        store.create("orders", floats.exist_ok(true)),
        "AlreadyExists",
        &["size"],
    );
    assert_error(
        store.create("orders", orders().exist_ok(true)),
        "AlreadyExists",
        &["key"],
    );
}

#[test]
fn a_table_whose_first_rows_are_refused_never_appears() {
    let store = TempStore::new();
    let created = store.create_with::<Error>("orders", keyed_orders(), |tx| {
        tx.append_row((1, 1))?;
        tx.append_row((1, 2))
    });
    assert_error(created, "InvalidData", &["key"]);
    assert_eq!(store.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_writer_that_does_not_know_a_new_column_keeps_working() {
    let (_store, table) = TempStore::with(keyed_orders());
    let mut begun_before = table.transaction().unwrap();
    begun_before.upsert_row((1, 10)).unwrap();
    table.add_column("venue", DataType::Int64).unwrap();
    table.upsert_row((1, 0, 77)).unwrap();

    begun_before.commit().unwrap();
    table.upsert(&order_batch(2..3, 20)).unwrap();
    table.upsert_row((3, 30)).unwrap();
    for (id, size, venue) in [(1, 10, Some(77)), (2, 20, None), (3, 30, None)] {
        let found = table.get(id).unwrap().unwrap();
        assert_eq!(found.row().get::<i64>("size").unwrap(), size);
        assert_eq!(found.row().get::<Option<i64>>("venue").unwrap(), venue);
    }
}

#[test]
fn a_time_far_in_the_future_does_not_empty_the_table() {
    let hour = Duration::from_secs(3600);
    let time = DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into()));
    let retention = settings(|s| (s.time_column, s.keep_for) = (Some("time".into()), Some(hour)));
    let (_store, table) =
        TempStore::with(spec(&[("id", DataType::Int64), ("time", time)]).settings(retention));
    let now = SystemTime::now();
    for (id, time) in [
        (1, now - 2 * hour),
        (2, now - hour / 2),
        (3, now + 1000 * hour),
    ] {
        table.append_row((id, Value::from(time))).unwrap();
    }
    assert_eq!(ints(&table.snapshot().unwrap(), "id"), [2, 3]);
}

#[test]
fn dropping_a_table_tells_its_users_and_leaves_their_snapshots_readable() {
    let (store, table) = TempStore::with(keyed_orders());
    table.upsert_row((1, 5)).unwrap();
    let snapshot = table.snapshot().unwrap();
    let mut subscription = table.subscribe().unwrap();
    next(&mut subscription);
    std::thread::scope(|threads| {
        threads.spawn(|| assert_error(subscription.poll(PATIENCE), "Dropped", &["orders"]));
        threads.spawn(|| assert_error(table.wait(1, PATIENCE), "Dropped", &["orders"]));
        std::thread::sleep(A_MOMENT);
        store.drop_table("orders").unwrap();
    });
    assert_error(table.upsert_row((2, 5)), "Dropped", &["orders"]);
    assert_error(table.snapshot(), "Dropped", &["orders"]);
    assert_eq!(ints(&snapshot, "size"), [5]);
    assert!(store.tables().unwrap().is_empty());
}

#[test]
fn a_version_saved_from_a_dropped_table_does_not_resume_its_namesake() {
    let (store, old) = TempStore::with(keyed_orders());
    store.drop_table("orders").unwrap();
    let new = store.create("orders", keyed_orders()).unwrap();
    assert_ne!(new.id(), old.id());
    new.upsert_row((1, 5)).unwrap();
    let mut options = SubscribeOptions::default();
    (options.since, options.since_table) = (Some(0), Some(old.id()));
    assert!(next(&mut new.subscribe_with(&options).unwrap()).is_snapshot());
}

#[test]
fn opening_and_closing_ten_thousand_times_leaks_nothing() {
    in_own_process(|| {
        let (store, table) = TempStore::with(keyed_orders().settings(small_ring()));
        let path = table.path().to_owned();
        drop(table);
        let use_once = |size: i64| {
            let table = store.table("orders").unwrap();
            table.upsert_row((1, size)).unwrap();
            assert_eq!(ints(&table.snapshot().unwrap(), "size"), [size]);
            assert_eq!(
                ints(next(&mut table.subscribe().unwrap()).added(), "size"),
                [size]
            );
            file_bytes(&table)
        };
        let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        let shared = (0..2000).map(use_once).max().unwrap();
        let (open, private) = (descriptors(), private_bytes());
        assert!((2000..10_000).map(use_once).max().unwrap() <= shared);
        assert_eq!(descriptors(), open);
        // valgrind holds on to what is freed.
        assert!(private_bytes() < private + (256 << 10) || is_under_memcheck());
        assert_eq!(mappings(&path), []);
    });
}

#[test]
fn an_unnamed_table_is_seen_only_once_it_is_published() {
    let store = TempStore::new();
    let [table, rival] = [1, 2].map(|size| {
        let table = store.create_unnamed("orders", keyed_orders()).unwrap();
        table.upsert_row((1, size)).unwrap();
        table
    });
    assert_error(store.table("orders"), "NotFound", &["orders"]);
    assert_eq!(std::fs::read_dir(store.path()).unwrap().count(), 0);
    assert_error(
        TempStore::new().publish(table.clone()),
        "InvalidData",
        &["not created in"],
    );

    let table = store.publish(table).unwrap();
    assert_error(store.publish(rival), "AlreadyExists", &["orders"]);
    let opened = store.table("orders").unwrap();
    assert_eq!(opened.id(), table.id());
    assert_eq!(ints(&opened.snapshot().unwrap(), "size"), [1]);
}
