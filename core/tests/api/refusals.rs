//! Bad input gets a typed error that names the cause, and commits nothing.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, DictionaryArray, Float64Array, Int16Array, Int64Array, RecordBatch,
    RunArray, StringArray,
};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema};
use ticktable::{
    Between, Result, SnapshotOptions, SubscribeOptions, Table, TableSpec, Value, limits,
};

use crate::support::*;

/// Tries `write` on a sorted book of three orders, which must stay as it was.
#[track_caller]
fn assert_refused<T>(write: impl FnOnce(&Table) -> Result<T>, code: &str, words: &[&str]) {
    let (_store, table) = TempStore::with(keyed_orders().order_by(["id"]));
    table.append(&order_batch(101..104, 1 << 40)).unwrap();
    let before = table.snapshot().unwrap().batches().unwrap();
    assert_error(write(&table), code, words);
    assert_eq!(table.version(), 1);
    assert_eq!(table.snapshot().unwrap().batches().unwrap(), before);
    table.check().unwrap();
    assert_eq!(table.upsert_row((1, 1)).unwrap(), 2);
}

fn batch(ids: Vec<Option<i64>>, name: &str, column: ArrayRef) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from(ids));
    RecordBatch::try_from_iter([("id", ids), (name, column)]).unwrap()
}

#[test]
fn a_value_of_the_wrong_type_is_refused() {
    assert_refused(
        |t| t.upsert_row((1, "many")),
        "InvalidData",
        &["size", "int64"],
    );
    let text = batch(
        vec![Some(1)],
        "size",
        Arc::new(StringArray::from(vec!["7"])),
    );
    assert_refused(|t| t.upsert(&text), "InvalidData", &["size", "int64"]);
}

#[test]
fn a_number_converts_only_if_nothing_is_lost() {
    let sizes = |last| {
        batch(
            vec![Some(1), Some(2)],
            "size",
            Arc::new(Float64Array::from(vec![2.0, last])),
        )
    };
    assert_refused(|t| t.upsert(&sizes(3.5)), "InvalidData", &["size", "3.5"]);
    let (_store, table) = TempStore::with(orders());
    table.append(&sizes(3.0)).unwrap();
    assert_eq!(ints(&table.snapshot().unwrap(), "size"), [2, 3]);
}

#[test]
fn an_unknown_column_is_refused_in_writes_and_reads() {
    let row = [("id", Value::Int(1)), ("sise", Value::Int(1))];
    assert_refused(|t| t.upsert_row(row), "InvalidData", &["sise"]);
    let misspelt = batch(vec![Some(1)], "sise", Arc::new(Int64Array::from(vec![1])));
    assert_refused(|t| t.upsert(&misspelt), "InvalidData", &["sise"]);
    let options = SnapshotOptions::default().columns(["sise"]);
    assert_refused(|t| t.snapshot_with(&options), "InvalidData", &["sise"]);
    let options = SubscribeOptions::default().columns(["sise"]);
    assert_refused(|t| t.subscribe_with(&options), "InvalidData", &["sise"]);
    assert_error(
        TempStore::new().create("t", orders().key(["sise"])),
        "InvalidData",
        &["sise"],
    );
}

#[test]
fn a_null_key_is_refused() {
    assert_refused(
        |t| t.upsert_row((None::<i64>, 1)),
        "InvalidData",
        &["id", "null"],
    );
    let last_is_null = batch(
        vec![Some(1), None],
        "size",
        Arc::new(Int64Array::from(vec![1, 2])),
    );
    assert_refused(|t| t.upsert(&last_is_null), "InvalidData", &["id", "null"]);
}

#[test]
fn a_nan_key_is_refused() {
    let (_store, table) = TempStore::with(spec(&[("price", DataType::Float64)]).key(["price"]));
    assert_error(
        table.upsert_row((f64::NAN,)),
        "InvalidData",
        &["price", "NaN"],
    );
    assert_eq!(table.version(), 0);
}

#[test]
fn appending_a_key_that_exists_is_refused() {
    assert_refused(
        |t| t.append(&order_batch(90..102, 1)),
        "InvalidData",
        &["101"],
    );
}

#[test]
fn a_lossy_cast_is_refused() {
    let words = ["size", "1099511627776", "int32"];
    assert_refused(
        |t| t.cast_column("size", DataType::Int32),
        "InvalidData",
        &words,
    );
}

#[test]
fn dropping_a_key_column_is_refused() {
    assert_refused(|t| t.drop_column("id"), "InvalidData", &["\"id\"", "key"]);
}

#[test]
fn a_shift_that_would_reorder_rows_is_refused() {
    assert_refused(|t| t.shift(101, 101, 5), "InvalidData", &["order"]);
    assert_refused(|t| t.shift(102, 103, -1), "InvalidData", &["order"]);
}

#[test]
fn a_shift_past_the_range_of_the_key_is_refused() {
    assert_refused(
        |t| t.shift(103, 103, i64::MAX.into()),
        "InvalidData",
        &["int64"],
    );
    assert_refused(
        |t| t.shift(i128::MIN, i128::MAX, i128::MAX),
        "InvalidData",
        &[],
    );
}

#[test]
fn a_version_that_is_not_kept_is_not_found() {
    assert_refused(|t| t.rollback(0), "NotFound", &["version 0", "kept"]);
    assert_refused(
        |t| t.tag("old", Some(0)),
        "NotFound",
        &["version 0", "kept"],
    );
    assert_refused(|t| t.rollback(7), "NotFound", &["version 7"]);
    assert_refused(|t| t.rollback("approved"), "NotFound", &["approved"]);
}

#[test]
fn a_transaction_on_a_table_that_has_moved_on_conflicts() {
    let stale = |table: &Table| {
        let mut tx = table.transaction()?;
        tx.if_version(0);
        tx.upsert_row((1, 1))?;
        tx.commit()
    };
    assert_refused(stale, "Conflict", &["version 1"]);
}

#[test]
fn a_read_only_handle_refuses_writes() {
    assert_refused(
        |t| t.clone().read_only().upsert_row((1, 1)),
        "InvalidData",
        &["read"],
    );
    assert_refused(
        |t| t.clone().read_only().tag("x", None),
        "InvalidData",
        &["read"],
    );
}

#[test]
fn a_call_that_needs_another_kind_of_table_says_so() {
    let (_store, table) = TempStore::with(orders());
    assert_error(table.upsert_row((1, 1)), "InvalidData", &["key"]);
    assert_error(table.get(1), "InvalidData", &["key"]);
    assert_error(table.shift(1, 2, 3), "InvalidData", &["sorted"]);
    let options = SnapshotOptions::default().between(Between::new(1, 2));
    assert_error(table.snapshot_with(&options), "InvalidData", &["sorted"]);
    assert_refused(
        |t| t.configure(|s| s.keep_rows = Some(1)),
        "InvalidData",
        &["keep_rows"],
    );
    let no_time = |t: &Table| t.configure(|s| s.keep_for = Some(A_MOMENT));
    assert_refused(no_time, "InvalidData", &["time_column"]);
}

#[test]
fn a_name_that_is_no_plain_file_name_is_refused() {
    let store = TempStore::new();
    assert_error(store.create("a/b", orders()), "InvalidData", &["a/b"]);
    for name in ["", "../up", "nul\0", &"long".repeat(100)] {
        assert_error(store.create(name, orders()), "InvalidData", &["name"]);
        assert_error(store.table(name), "InvalidData", &["name"]);
    }
    assert!(store.tables().unwrap().is_empty());
}

#[test]
fn a_missing_table_is_not_found() {
    let store = TempStore::new();
    assert_error(store.table("trades"), "NotFound", &["trades"]);
    assert_error(
        store.wait_for_table("trades", A_MOMENT),
        "NotFound",
        &["trades"],
    );
    assert_error(store.drop_table("trades"), "NotFound", &["trades"]);
}

#[test]
fn a_file_that_is_no_table_is_corrupt() {
    let (store, table) = TempStore::with(orders());
    let cut_short = std::fs::read(table.path()).unwrap()[..200].to_vec();
    for content in [Vec::new(), b"id,size\n".repeat(300_000), cut_short] {
        std::fs::write(store.path().join("stray.tick"), content).unwrap();
        assert_error(store.table("stray"), "Corrupt", &["stray"]);
    }
}

#[test]
fn a_name_that_other_languages_could_not_read_is_refused_at_any_depth() {
    let nested = DataType::Struct(vec![Field::new("a\0b", DataType::Int8, true)].into());
    for column in [("a\0b", DataType::Int8), ("outer", nested)] {
        let created = TempStore::new().create("orders", spec(&[column]));
        assert_error(created, "InvalidData", &["a\\0b", "NUL"]);
    }
}

#[test]
fn a_null_among_encoded_values_is_refused_where_a_plain_one_is() {
    let (values, counts) = (
        StringArray::from(vec![Some("buy"), None]),
        Int16Array::from(vec![1, 2]),
    );
    let runs: ArrayRef = Arc::new(RunArray::try_new(&counts, &values).unwrap());
    let indices = Int16Array::from(vec![0, 1]);
    let dictionary: ArrayRef = Arc::new(DictionaryArray::new(indices, Arc::new(values)));
    for sides in [runs, dictionary] {
        let schema = Schema::new(vec![
            Field::new("id", DataType::Int64, false),
            Field::new("side", sides.data_type().clone(), false),
        ]);
        let rows = batch(vec![Some(1), Some(2)], "side", sides);
        let (log, keyed) = (
            TableSpec::new(schema.clone()),
            TableSpec::new(schema).key(["id"]),
        );
        for spec in [log, keyed] {
            let (_store, table) = TempStore::with(spec);
            assert_error(
                table.append(&rows),
                "InvalidData",
                &["side", "not nullable"],
            );
            // The null is still among the values, but no row has it.
            assert_eq!(table.append(&rows.slice(0, 1)).unwrap(), 1);
        }
    }
}

#[test]
fn a_value_past_the_limit_is_refused_in_a_batch() {
    let offsets = OffsetBuffer::from_lengths([1, limits::VALUE_BYTES + 1]);
    let bytes = Buffer::from_vec(vec![0_u8; limits::VALUE_BYTES + 2]);
    let blobs = Arc::new(BinaryArray::new(offsets, bytes, None));
    let rows = batch(vec![Some(1), Some(2)], "blob", blobs);
    let log = || spec(&[("id", DataType::Int64), ("blob", DataType::Binary)]);
    for spec in [log(), log().key(["id"])] {
        let (_store, table) = TempStore::with(spec);
        assert_error(table.append(&rows), "InvalidData", &["blob", "268435456"]);
        assert_eq!(table.version(), 0);
        table.check().unwrap();
    }
}

fn short_runs() -> DataType {
    DataType::RunEndEncoded(
        Arc::new(Field::new("run_ends", DataType::Int16, false)),
        Arc::new(Field::new("values", DataType::Utf8, true)),
    )
}

#[test]
fn a_new_column_whose_run_ends_cannot_count_a_chunk_is_refused() {
    let (_store, table) = TempStore::with(orders());
    table.append(&order_batch(0..32_767, 1)).unwrap();
    table.add_column("venue", short_runs()).unwrap();
    assert_eq!(
        table.snapshot().unwrap().batches().unwrap()[0].num_rows(),
        32_767
    );
    table.drop_column("venue").unwrap();

    table.append(&order_batch(0..1, 1)).unwrap();
    let nested = DataType::Struct(vec![Field::new("name", short_runs(), true)].into());
    for data_type in [short_runs(), nested] {
        let words = ["venue", "32768 rows"];
        assert_error(table.add_column("venue", data_type), "InvalidData", &words);
    }
    table.add_column("venue", DataType::Utf8).unwrap();
    let cast = table.cast_column("venue", short_runs());
    assert_error(cast, "InvalidData", &["venue", "32768 rows"]);
    table.check().unwrap();
}

#[test]
fn more_omitted_rows_than_run_ends_can_count_are_not_refused() {
    let (_store, table) = TempStore::with(orders());
    table.add_column("venue", short_runs()).unwrap();
    table.append(&order_batch(0..40_000, 1)).unwrap();
    let batches = table.snapshot().unwrap().batches().unwrap();
    let nulls = batches.iter().map(|it| it.column(2).logical_null_count());
    assert_eq!(nulls.sum::<usize>(), 40_000);
    table.check().unwrap();
}
