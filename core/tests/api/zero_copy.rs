//! Readers see the table's own memory.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use ticktable::{Between, SnapshotOptions, Table, Value};

use crate::support::*;

#[track_caller]
fn assert_shared(table: &Table, batches: &[RecordBatch]) {
    let mapped = mappings(table.path());
    let is_mapped = |byte: &u8| {
        mapped
            .iter()
            .any(|m| m.contains(&std::ptr::from_ref(byte).addr()))
    };
    let columns = batches.iter().flat_map(|batch| batch.columns());
    let mut arrays: Vec<ArrayData> = columns.map(|column| column.to_data()).collect();
    assert!(!arrays.is_empty());
    while let Some(array) = arrays.pop() {
        for buffer in array
            .buffers()
            .iter()
            .chain(array.nulls().map(|nulls| nulls.buffer()))
        {
            let mut ends = buffer.first().into_iter().chain(buffer.last());
            assert!(
                ends.all(is_mapped),
                "a private buffer in {}",
                array.data_type()
            );
        }
        arrays.extend_from_slice(array.child_data());
    }
}

fn sum_of_sizes(batches: &[RecordBatch]) -> i64 {
    let sum = |batch: &RecordBatch| {
        batch["size"]
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .sum::<i64>()
    };
    batches.iter().map(sum).sum()
}

#[test]
fn every_buffer_of_a_snapshot_lies_in_the_shared_mapping() {
    let text = || Value::from("longer than twelve bytes");
    let columns = [
        ("id", DataType::Int64),
        ("flag", DataType::Boolean),
        ("text", DataType::Utf8),
        ("view", DataType::Utf8View),
        (
            "category",
            DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into()),
        ),
        ("list", DataType::new_list(DataType::Utf8, true)),
    ];
    let kinds = [
        spec(&columns),
        spec(&columns).key(["id"]),
        spec(&columns).order_by(["id"]),
    ];
    for spec in kinds {
        let (_store, table) = TempStore::with(spec);
        for id in 0..100 {
            table
                .append_row((id, true, text(), text(), text(), Value::List(vec![text()])))
                .unwrap();
            table.append_row([("id", Value::Int(-1 - id))]).unwrap();
        }
        let mut parts = vec![
            SnapshotOptions::default(),
            SnapshotOptions::default()
                .columns(["list", "flag"])
                .rows(-103..-3),
        ];
        if !table.order_by().unwrap().is_empty() {
            parts.push(SnapshotOptions::default().between(Between::new(-5, 5)));
        }
        for options in parts {
            assert_shared(
                &table,
                &table.snapshot_with(&options).unwrap().batches().unwrap(),
            );
        }
    }
}

#[test]
fn a_large_append_reaches_a_subscriber_without_a_copy() {
    let (_store, table) = TempStore::with(orders());
    let mut subscription = table.subscribe().unwrap();
    next(&mut subscription);
    table.append(&order_batch(0..100_000, 2)).unwrap();
    let added = next(&mut subscription).added().batches().unwrap();
    assert_shared(&table, &added);
    assert_eq!(sum_of_sizes(&added), 200_000);
}

#[test]
fn arrays_stay_valid_after_everything_else_is_closed() {
    let (store, table) = TempStore::with(keyed_orders());
    table.upsert(&order_batch(0..1000, 1)).unwrap();
    let batches = table.snapshot().unwrap().batches().unwrap();
    drop(table);
    for size in 2..10 {
        store
            .table("orders")
            .unwrap()
            .upsert(&order_batch(0..1000, size))
            .unwrap();
    }
    store.drop_table("orders").unwrap();
    drop(store);
    assert_eq!(sum_of_sizes(&batches), 1000);
}

#[test]
fn a_snapshot_of_ten_million_rows_adds_under_one_percent_to_private_memory() {
    in_own_process(|| {
        const ROWS: i64 = 10_000_000;
        let (store, table) = TempStore::with(orders());
        // Small batches, so that the heap keeps no freed memory for a copy to hide in.
        let batch = order_batch(0..5000, 3);
        for _ in 0..ROWS / 5000 {
            table.append(&batch).unwrap();
        }
        let before = private_bytes();
        let batches = store
            .table("orders")
            .unwrap()
            .snapshot()
            .unwrap()
            .batches()
            .unwrap();
        assert_eq!(sum_of_sizes(&batches), 3 * ROWS);
        let added = private_bytes().saturating_sub(before);
        assert!(added < ROWS as u64 * 16 / 100, "{added} bytes");
    });
}
