//! Memory is bounded. Sizes come from the kernel, not from the table's own count.

use arrow_schema::DataType;
use ticktable::{Error, Table};

use crate::support::*;

/// Runs `round` many times: after the first quarter the table must hardly grow. Gives its peak.
#[track_caller]
fn assert_levels_off(table: &Table, rounds: i64, mut round: impl FnMut(i64)) -> u64 {
    let mut bytes_after = |n| {
        round(n);
        file_bytes(table)
    };
    let warm = (0..rounds / 4).map(&mut bytes_after).max().unwrap();
    let peak = (rounds / 4..rounds).map(&mut bytes_after).max().unwrap();
    assert!(peak <= warm + warm / 8, "grew from {warm} to {peak} bytes");
    table.check().unwrap();
    peak
}

#[test]
fn a_small_table_is_small() {
    let (_store, table) = TempStore::with(keyed_orders());
    table.upsert(&order_batch(0..100, 1)).unwrap();
    assert!(file_bytes(&table) < 1 << 20, "{} bytes", file_bytes(&table));
}

#[test]
fn an_append_table_with_retention_stays_flat() {
    const BATCH: i64 = 50_000;
    let rows = scaled(10_000_000, 100_000_000);
    let (_store, table) = TempStore::with(orders().settings(small_ring()));
    table
        .configure(|settings| settings.keep_rows = Some(500_000))
        .unwrap();
    let peak = assert_levels_off(&table, rows / BATCH, |n| {
        table
            .append(&order_batch(n * BATCH..(n + 1) * BATCH, 1))
            .unwrap();
    });
    assert!(peak < 2 * 500_000 * 16, "{peak} bytes");
    assert!(
        ints(&table.snapshot().unwrap(), "id")
            .into_iter()
            .eq(rows - 500_000..rows)
    );
}

#[test]
fn a_snapshot_held_for_good_costs_one_copy() {
    const ROWS: i64 = 100_000;
    let (_store, table) = TempStore::with(keyed_orders().settings(small_ring()));
    table.upsert(&order_batch(0..ROWS, -1)).unwrap();
    let (forgotten, one_copy) = (table.snapshot().unwrap(), file_bytes(&table));
    let peak = assert_levels_off(&table, scaled(2000, 100_000), |n| {
        let _passing = table.snapshot().unwrap();
        let first = n * 7919 % (ROWS - 100);
        table.upsert(&order_batch(first..first + 100, n)).unwrap();
    });
    assert!(
        peak <= one_copy + 2 * ROWS as u64 * 16,
        "from {one_copy} to {peak} bytes"
    );
    assert_eq!(ints(&forgotten, "size"), [-1].repeat(ROWS as usize));
}

#[test]
fn strings_that_never_repeat_are_reclaimed() {
    let dictionary = DataType::Dictionary(DataType::Int16.into(), DataType::Utf8.into());
    for text_type in [DataType::Utf8, DataType::Utf8View, dictionary] {
        let spec = spec(&[("id", DataType::Int64), ("note", text_type)]);
        let (_store, table) = TempStore::with(spec.key(["id"]).settings(small_ring()));
        let peak = assert_levels_off(&table, scaled(400, 20_000), |round| {
            for id in 0..100 {
                let width = 100 + (round + id) as usize % 50;
                table
                    .upsert_row((id, format!("{:width$}", round * 100 + id)))
                    .unwrap();
            }
        });
        assert!(peak < 2 << 20, "{peak} bytes");
    }
}

#[test]
fn keys_that_never_repeat_are_reclaimed() {
    for spec in [keyed_orders(), keyed_orders().order_by(["id"])] {
        let (_store, table) = TempStore::with(spec.settings(small_ring()));
        assert_levels_off(&table, scaled(400, 20_000), |n| {
            table
                .upsert(&order_batch(n * 500..(n + 1) * 500, 1))
                .unwrap();
            table
                .delete(&order_batch((n - 20) * 500..(n - 19) * 500, 1))
                .unwrap();
        });
    }
}

#[test]
fn appends_of_one_row_fill_whole_chunks() {
    let rows = scaled(300_000, 10_000_000);
    let (_store, table) = TempStore::with(orders().settings(small_ring()));
    for id in 0..rows {
        table.append_row((id, 1)).unwrap();
    }
    let chunks = table.snapshot().unwrap().batches().unwrap().len();
    assert!(chunks <= rows as usize / 65_536 + 1, "{chunks} chunks");
    let bytes = file_bytes(&table);
    assert!(bytes < rows as u64 * 17 + (3 << 20), "{bytes} bytes");
}

#[test]
fn adding_renaming_and_dropping_a_column_cost_nothing_per_row() {
    let (_store, table) = TempStore::with(orders());
    table.append(&order_batch(0..2_000_000, 1)).unwrap();
    let (_held, before) = (table.snapshot().unwrap(), file_bytes(&table));
    table.add_column("venue", DataType::Int64).unwrap();
    table.rename_column("size", "quantity").unwrap();
    table.drop_column("id").unwrap();
    assert!(file_bytes(&table) < before + (1 << 20));
}

#[test]
fn max_bytes_is_a_hard_cap_at_which_the_table_still_reads_and_takes_deletes() {
    const CAP: u64 = 8 << 20;
    for spec in [keyed_orders(), keyed_orders().order_by(["id"])] {
        let (_store, table) = TempStore::with(spec.settings(settings(|s| s.max_bytes = Some(CAP))));
        let mut rows = 0;
        let refusal = loop {
            let written = table.upsert(&order_batch(rows..rows + 500, 1));
            assert!(file_bytes(&table) <= CAP, "{} bytes", file_bytes(&table));
            match written {
                Ok(_) => rows += 500,
                Err(error) => break error,
            }
        };
        assert!(
            matches!(&refusal, Error::OutOfSpace(text) if text.contains("max_bytes")),
            "{refusal}"
        );
        assert!(rows as u64 * 16 > CAP / 10, "full at {rows} rows");
        assert_eq!(
            ints(&table.snapshot().unwrap(), "size"),
            [1].repeat(rows as usize)
        );
        table.check().unwrap();

        for first in (0..rows / 2).step_by(500) {
            table.delete(&order_batch(first..first + 500, 1)).unwrap();
        }
        table.upsert(&order_batch(rows..rows + 500, 1)).unwrap();
        assert!(file_bytes(&table) <= CAP);
    }
}

#[test]
fn an_append_table_that_grows_by_batches_takes_little_more_than_its_rows() {
    let int = |name| (name, DataType::Int64);
    let (_store, table) = TempStore::with(spec(&["id", "size", "ts", "price"].map(int)));
    let ids = order_batch(0..2000, 0).column(0).clone();
    let columns = ["id", "size", "ts", "price"].map(|name| (name, ids.clone()));
    let batch = arrow_array::RecordBatch::try_from_iter(columns).unwrap();
    while table.len() < 1_300_000 {
        table.append(&batch).unwrap();
        let (rows, bytes) = (
            table.len(),
            file_bytes(&table) - table.stats().unwrap().ring_bytes,
        );
        assert!(
            rows < 1_000_000 || bytes <= rows * 32 * 11 / 10,
            "{bytes} bytes for {rows} rows"
        );
    }
}

#[test]
fn a_row_that_starts_a_chunk_is_taken_although_a_whole_chunk_would_pass_max_bytes() {
    let (_store, table) = TempStore::with(orders());
    table.append(&order_batch(0..65_536, 1)).unwrap();
    let cap = file_bytes(&table) + (200 << 10);
    table.configure(|it| it.max_bytes = Some(cap)).unwrap();
    table.append_row((65_536, 1)).unwrap();
    assert!(file_bytes(&table) <= cap);
}
