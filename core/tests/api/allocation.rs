//! The hot paths do not touch the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use arrow_schema::DataType;
use ticktable::TableSpec;

use crate::support::*;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got the pointer from the system allocator.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn allocations(work: impl FnOnce()) -> u64 {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

fn quotes() -> TableSpec {
    let columns = [
        ("id", DataType::Int64),
        ("symbol", DataType::Utf8),
        ("bid", DataType::Float64),
    ];
    spec(&columns).settings(small_ring())
}

#[test]
fn the_counter_sees_an_allocation() {
    assert_eq!(allocations(|| drop(std::hint::black_box(Box::new(1)))), 1);
}

#[test]
fn a_warm_write_of_one_row_allocates_nothing() {
    for spec in [quotes().key(["id"]), quotes().key(["id"]).order_by(["bid"])] {
        let (_store, table) = TempStore::with(spec);
        let write = |n: i64| {
            table.upsert_row((n % 100, "ABC", n as f64)).unwrap();
            table.delete_key((n + 50) % 100).unwrap();
            let mut tx = table.transaction().unwrap();
            tx.upsert_row((n % 100, "XYZ", 0.5)).unwrap();
            tx.sequence("feed", n as u64).unwrap();
            tx.commit().unwrap().unwrap();
        };
        (0..2000).for_each(write);
        assert_eq!(allocations(|| (2000..3000).for_each(write)), 0);
    }
}

#[test]
fn a_warm_append_of_one_row_allocates_nothing() {
    let (_store, table) = TempStore::with(quotes());
    let append = |n: i64| assert_eq!(table.append_row((n, "ABC", 0.5)).unwrap(), n as u64);
    (1..5000).for_each(append);
    assert_eq!(allocations(|| (5000..6000).for_each(append)), 0);
}

#[test]
fn reading_a_small_update_allocates_nothing() {
    let (_store, table) = TempStore::with(quotes().key(["id"]));
    table.upsert_row((1, "ABC", -1.0)).unwrap();
    let mut subscription = table.subscribe().unwrap();
    next(&mut subscription);
    let mut write_and_read = |n: i32| {
        table.upsert_row((1, "ABC", f64::from(n))).unwrap();
        allocations(|| {
            let update = subscription.poll(AT_ONCE).unwrap().unwrap();
            let row = update.modified().iter().next().unwrap().unwrap();
            assert_eq!(row.get::<&str>("symbol").unwrap(), "ABC");
            assert_eq!(row.get::<f64>("bid").unwrap(), f64::from(n));
            assert!(update.modified_columns().eq(["bid"]));
        })
    };
    let counts: Vec<_> = (0..3000).map(&mut write_and_read).collect();
    assert_eq!(counts[1000..].iter().sum::<u64>(), 0);
}
