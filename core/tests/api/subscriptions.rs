//! What a subscriber sees of merging, lag and large commits.

use std::time::Duration;

use ticktable::{Error, OnLag, SubscribeOptions, Subscription, Table};

use crate::support::*;

/// More one-row commits than the smallest ring holds.
const A_LAP: i64 = 10_000;

fn subscribe(table: &Table, options: SubscribeOptions) -> Subscription {
    let mut subscription = table.subscribe_with(&options).unwrap();
    assert!(next(&mut subscription).is_snapshot());
    subscription
}

fn on_lag(policy: OnLag) -> SubscribeOptions {
    SubscribeOptions::default().on_lag(policy)
}

fn write_a_lap(table: &Table) {
    for size in 0..A_LAP {
        table.upsert_row((1, size)).unwrap();
    }
}

#[test]
fn min_interval_merges_commits_into_their_net_change() {
    let (_store, table) = TempStore::with(keyed_orders());
    table.upsert(&order_batch(1..3, 10)).unwrap();
    let options = SubscribeOptions::default().min_interval(Duration::from_millis(1));
    let mut subscription = subscribe(&table, options);
    for row in [(1, 11), (1, 12), (2, 99), (2, 10), (3, 30)] {
        table.upsert_row(row).unwrap();
    }
    let last = table.delete_key(3).unwrap();

    let update = next(&mut subscription);
    assert_eq!(update.version(), last);
    assert!(update.added().is_empty() && update.removed().is_empty());
    assert_eq!(ints(update.previous(), "size"), [10]);
    assert_eq!(ints(update.modified(), "size"), [12]);
}

#[test]
fn min_interval_holds_an_update_back() {
    let (_store, table) = TempStore::with(keyed_orders());
    let options = SubscribeOptions::default().min_interval(Duration::from_secs(3600));
    let mut subscription = subscribe(&table, options);
    table.upsert_row((1, 1)).unwrap();
    assert!(subscription.poll(Some(A_MOMENT)).unwrap().is_none());
}

#[test]
fn a_lapped_subscriber_starts_afresh_or_fails_as_it_chose() {
    let (_store, table) = TempStore::with(keyed_orders().settings(small_ring()));
    let mut resyncs = subscribe(&table, on_lag(OnLag::Resync));
    let mut fails = subscribe(&table, on_lag(OnLag::Error));
    write_a_lap(&table);

    let update = next(&mut resyncs);
    assert!(update.is_snapshot());
    assert_eq!(ints(update.added(), "size"), [A_LAP - 1]);
    assert_error(fails.poll(PATIENCE), "Lagged", &["orders"]);
}

#[test]
fn a_blocking_subscriber_misses_no_commit() {
    let (_store, table) = TempStore::with(keyed_orders().settings(small_ring()));
    let mut subscription = subscribe(&table, on_lag(OnLag::Block));
    std::thread::scope(|threads| {
        threads.spawn(|| write_a_lap(&table.clone().with_write_timeout(PATIENCE)));
        std::thread::sleep(A_MOMENT);
        for version in 1..=A_LAP as u64 {
            let update = next(&mut subscription);
            assert_eq!((update.version(), update.is_snapshot()), (version, false));
        }
    });
}

#[test]
fn writers_wait_for_a_blocking_subscriber_only_while_it_lives() {
    let (_store, table) = TempStore::with(keyed_orders().settings(small_ring()));
    let subscription = subscribe(&table, on_lag(OnLag::Block));
    let hasty = table.clone().with_write_timeout(Some(A_MOMENT));
    let refusal = (0..A_LAP).find_map(|size| hasty.upsert_row((1, size)).err());
    assert!(matches!(refusal, Some(Error::Timeout(_))), "{refusal:?}");
    std::thread::scope(|threads| {
        threads.spawn(|| write_a_lap(&table.clone().with_write_timeout(PATIENCE)));
        std::thread::sleep(A_MOMENT);
        drop(subscription);
    });
}

#[test]
fn a_commit_larger_than_the_ring_arrives_as_one_update() {
    let (_store, table) = TempStore::with(keyed_orders().settings(small_ring()));
    table.upsert(&order_batch(0..50_000, 1)).unwrap();
    let subscriptions =
        [OnLag::Error, OnLag::Block].map(|policy| subscribe(&table, on_lag(policy)));
    let table = table.with_write_timeout(PATIENCE);
    table.upsert(&order_batch(0..80_000, 2)).unwrap();
    for mut subscription in subscriptions {
        let update = next(&mut subscription);
        assert_eq!(ints(update.previous(), "size"), [1].repeat(50_000));
        assert_eq!(ints(update.modified(), "size"), [2].repeat(50_000));
        assert_eq!(update.added().len(), 30_000);
    }
}

#[test]
fn a_subscription_starts_when_subscribe_returns() {
    let (_store, table) = TempStore::with(orders());
    let mut subscription = table.subscribe().unwrap();
    table.append_row((1, 1)).unwrap();
    assert_eq!(next(&mut subscription).version(), 0);
    assert_eq!(ints(next(&mut subscription).added(), "id"), [1]);
}

#[test]
fn stats_show_each_reader_with_its_pins_and_lag() {
    let (_store, table) = TempStore::with(orders());
    let mut subscription = subscribe(&table, SubscribeOptions::default());
    table.append_row((1, 1)).unwrap();
    next(&mut subscription);
    let _snapshot = table.snapshot().unwrap();
    table.append_row((2, 1)).unwrap();
    table.append_row((3, 1)).unwrap();
    let readers = table.stats().unwrap().readers;
    assert_eq!(readers.len(), 1);
    assert_eq!(readers[0].pid, std::process::id());
    assert_eq!(
        (&readers[0].pins[..], &readers[0].lags[..]),
        (&[1][..], &[2][..])
    );
}

#[test]
fn absorbing_keeps_a_subscriber_that_is_not_ready_from_being_lapped() {
    let (_store, table) = TempStore::with(orders().settings(small_ring()));
    let [mut roomy, mut cramped] = [(); 2].map(|()| table.subscribe().unwrap());
    next(&mut roomy);
    next(&mut cramped);
    for id in 0..5000 {
        table.append_row((id, 1)).unwrap();
        roomy.absorb(usize::MAX).unwrap();
        cramped.absorb(1000).unwrap();
    }
    let update = next(&mut roomy);
    assert!(!update.is_snapshot());
    assert_eq!(ints(update.added(), "id"), Vec::from_iter(0..5000));
    assert!(!next(&mut cramped).is_snapshot());
    assert!(next(&mut cramped).is_snapshot());
}

#[test]
fn a_viewport_that_shifts_gives_its_rows_with_their_new_keys() {
    let (_store, table) = TempStore::with(keyed_orders().order_by(["id"]));
    table.append(&order_batch(0..5, 1)).unwrap();
    let options = SubscribeOptions::default().rows(1..4);
    let mut updates = table.subscribe_with(&options).unwrap();
    next(&mut updates);
    table.shift(2, 4, 10).unwrap();
    assert_eq!(
        ints(next(&mut updates).window().unwrap(), "id"),
        [1, 12, 13]
    );
    table.upsert_row((1, 2)).unwrap();
    assert!(next(&mut updates).window().is_none());
}
