//! Many threads on one table, and the ways to wait.

use std::collections::BTreeMap;
use std::thread;

use rand::prelude::*;
use ticktable::{Error, SubscribeOptions, Table, wait_any};

use crate::support::*;

const ACCOUNTS: i64 = 200;
const WRITERS: u64 = 3;

fn size_of(table: &Table, id: i64) -> i64 {
    let row = table
        .get(id)
        .unwrap()
        .expect("a key that is in every version");
    row.row().get("size").unwrap()
}

/// Moves an amount between two rows, so that every version sums to zero.
fn transfer(table: &Table, rng: &mut StdRng) {
    let from = rng.random_range(0..ACCOUNTS);
    let to = (from + rng.random_range(1..ACCOUNTS)) % ACCOUNTS;
    let amount = rng.random_range(1..100);
    loop {
        let mut tx = table.transaction().unwrap();
        tx.if_version(table.version());
        tx.delete_key(from).unwrap();
        tx.upsert_row((to, size_of(table, to) + amount)).unwrap();
        tx.append_row((from, size_of(table, from) - amount))
            .unwrap();
        match tx.commit() {
            Err(Error::Conflict(_)) => {}
            done => return assert!(done.unwrap().is_some()),
        }
    }
}

fn follow(table: &Table, last: u64, spin: bool) {
    let mut subscription = table
        .subscribe_with(&SubscribeOptions::default().spin(spin))
        .unwrap();
    let mut replica = BTreeMap::new();
    loop {
        let update = next(&mut subscription);
        if update.is_snapshot() {
            replica.clear();
        }
        assert!(update.removed().is_empty());
        for rows in [update.added(), update.modified()] {
            replica.extend(ints(rows, "id").into_iter().zip(ints(rows, "size")));
        }
        assert_eq!(replica.values().sum::<i64>(), 0);
        if update.version() == last {
            return assert!(
                replica
                    .iter()
                    .all(|(id, size)| size_of(table, *id) == *size)
            );
        }
    }
}

#[test]
fn threads_that_write_and_read_at_once_lose_and_tear_nothing() {
    let transfers = scaled(3000, 200_000);
    for spec in [keyed_orders(), keyed_orders().order_by(["size"])] {
        let (_store, table) = TempStore::with(spec.chunk_rows(16).settings(small_ring()));
        let last = table.upsert(&order_batch(0..ACCOUNTS, 0)).unwrap() + WRITERS * transfers;
        let table = &table;
        thread::scope(|threads| {
            let write = |seed| {
                let mut rng = StdRng::seed_from_u64(seed);
                threads.spawn(move || (0..transfers).for_each(|_| transfer(table, &mut rng)))
            };
            let writers: Vec<_> = (0..WRITERS).map(write).collect();
            for spin in [false, true] {
                threads.spawn(move || follow(table, last, spin));
            }
            while !writers.iter().all(|writer| writer.is_finished()) {
                let sizes = ints(&table.snapshot().unwrap(), "size");
                assert_eq!(
                    (sizes.len() as i64, sizes.iter().sum::<i64>()),
                    (ACCOUNTS, 0)
                );
            }
        });
        assert_eq!(table.version(), last);
        table.check().unwrap();
    }
}

#[test]
fn threads_that_create_one_table_at_once_all_get_the_same() {
    let store = TempStore::new();
    thread::scope(|threads| {
        for id in 0..8 {
            let create = || store.create("orders", orders().exist_ok(true)).unwrap();
            threads.spawn(move || create().append_row((id, 1)).unwrap());
        }
    });
    assert_eq!(store.table("orders").unwrap().len(), 8);
}

#[test]
fn wait_gives_the_newest_version_or_times_out() {
    let (_store, table) = TempStore::with(orders());
    assert_eq!(table.wait(0, Some(A_MOMENT)).unwrap(), None);
    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| assert_eq!(table.wait(0, PATIENCE).unwrap(), Some(1)));
        }
        thread::sleep(A_MOMENT);
        table.append_row((1, 1)).unwrap();
    });
    table.append_row((2, 1)).unwrap();
    assert_eq!(table.wait(0, AT_ONCE).unwrap(), Some(2));
}

#[test]
fn wait_for_table_returns_once_it_is_created() {
    let store = TempStore::new();
    thread::scope(|threads| {
        let waiting = threads.spawn(|| store.wait_for_table("orders", PATIENCE.unwrap()));
        thread::sleep(A_MOMENT);
        let created = store.create("orders", orders()).unwrap();
        assert_eq!(waiting.join().unwrap().unwrap().id(), created.id());
    });
}

#[test]
fn one_thread_waits_on_many_subscriptions() {
    let store = TempStore::new();
    // More than one `futex_waitv` call takes, but valgrind has address space for few.
    let all = if is_under_memcheck() { 6 } else { 150 };
    let tables: Vec<_> = (0..all)
        .map(|n| store.create(&format!("t{n}"), orders()).unwrap())
        .collect();
    let mut subscriptions: Vec<_> = tables
        .iter()
        .map(|table| table.subscribe().unwrap())
        .collect();
    for subscription in &mut subscriptions {
        while subscription.poll(AT_ONCE).unwrap().is_some() {}
    }
    let waiters: Vec<_> = subscriptions
        .iter()
        .map(|subscription| subscription.waiter())
        .collect();
    for (count, written) in [(3, 1), (all, all - 1), (all, 0)] {
        assert_eq!(wait_any(&waiters[..count], Some(A_MOMENT)), None);
        thread::scope(|threads| {
            let waiting = threads.spawn(|| wait_any(&waiters[..count], PATIENCE));
            thread::sleep(A_MOMENT);
            tables[written].append_row((7, 1)).unwrap();
            assert_eq!(waiting.join().unwrap(), Some(written));
        });
        assert_eq!(ints(next(&mut subscriptions[written]).added(), "id"), [7]);
        assert!(subscriptions[written].poll(AT_ONCE).unwrap().is_none());
    }
}

#[test]
fn another_thread_can_wake_a_waiter() {
    let (_store, table) = TempStore::with(orders());
    let mut subscription = table.subscribe().unwrap();
    while subscription.poll(AT_ONCE).unwrap().is_some() {}
    let waiter = subscription.waiter();
    assert!(!waiter.wait(Some(A_MOMENT)));
    thread::scope(|threads| {
        threads.spawn(|| assert!(waiter.wait(PATIENCE)));
        thread::sleep(A_MOMENT);
        waiter.wake();
    });
}
