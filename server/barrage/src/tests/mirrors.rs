//! What a receiver makes of a stream.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, BooleanArray, Int32Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use ticktable::{Settings, Store, TableSpec, parse_type};

use super::{
    Mirror, batch, drain, frame, integers, numbers, rows_of, rows_of_batch, sorted, store,
};
use crate::wire::header::Header;
use crate::wire::schema::schema_frame;
use crate::wire::shifts::Shift;
use crate::{Applied, Receiver, ReceiverOptions, Request, RequestKind, Result, RowSet};

pub fn publication(store: &Store, schema: &Schema) -> Receiver {
    let options = ReceiverOptions::publication(&Request::new(RequestKind::Publication, "t"));
    let mut receiver = Receiver::new(store.clone(), "t", options);
    receiver.push(schema_frame(schema)).unwrap();
    receiver
}

pub fn adding(keys: std::ops::Range<u64>) -> Header {
    Header {
        added: keys.into(),
        ..Header::default()
    }
}

#[test]
fn a_snapshot_in_pieces_with_deltas_between_is_one_commit() {
    let (_directory, store) = store();
    let mut receiver = publication(
        &store,
        &Schema::new(vec![Field::new("n", DataType::Int64, true)]),
    );
    let piece = |all, included: std::ops::Range<u64>, viewport: Option<u64>| Header {
        is_snapshot: true,
        included: Some(included.into()),
        viewport: viewport.map(|end| (0..end).into()),
        ..adding(all)
    };
    // The table is 0 to 5. Its first three rows come.
    let first = frame(&piece(10..16, 10..13, Some(3)), &[integers([0, 1, 2])]);
    // Then -1 is put in front and 5 removed. That pushes 2 out of what the client is told about.
    let delta = Header {
        removed: (15..16).into(),
        shifts: vec![Shift {
            first: 10,
            last: 14,
            to: 20,
        }],
        modified: vec![RowSet::from(21..22)],
        ..adding(19..20)
    };
    let mut modify = frame(&Header::default(), &[integers([11])]);
    modify.app_metadata.clear();
    for frame in [first, frame(&delta, &[integers([-1])]), modify] {
        assert_eq!(receiver.push(frame).unwrap(), None);
        assert!(store.tables().unwrap().is_empty());
    }
    let last = frame(&piece(19..25, 22..25, None), &[integers([22, 3, 4])]);
    assert_eq!(receiver.push(last).unwrap().unwrap().table_rows, 6);
    let expected = batch((19..25).zip([-1, 0, 11, 22, 3, 4]));
    assert_eq!(
        rows_of(&store.table("t").unwrap()),
        rows_of_batch(&expected)
    );
}

#[test]
fn a_mirror_follows_changes_of_columns_in_the_commit_of_its_next_snapshot() {
    let (_directory, store) = store();
    let table = store
        .create("source", numbers().key(["id"]).order_by(["value"]))
        .unwrap();
    table.append(&batch([(1, 20), (2, 10)])).unwrap();
    table.add_column("old", DataType::Utf8).unwrap();
    let mirror = Mirror::new(&store, &table).catch_up();
    assert_eq!(mirror.order_by().unwrap(), table.order_by().unwrap());

    table.rename_column("id", "number").unwrap();
    table.cast_column("value", DataType::Float64).unwrap();
    table.drop_column("old").unwrap();
    table.add_column("flag", DataType::Boolean).unwrap();
    table.add_column("text", DataType::Utf8View).unwrap();
    table.upsert_row((3, 15.5, true, "new")).unwrap();
    Mirror::new(&store, &table).catch_up();
    assert_eq!(mirror.version(), 1);
    assert_eq!(mirror.schema().unwrap(), table.schema().unwrap());
    assert_eq!(rows_of(&mirror), rows_of(&table));
}

#[test]
fn a_table_that_no_stream_made_keeps_its_columns() {
    let (_directory, store) = store();
    let table = store.create("source", numbers()).unwrap();
    table.append_row((1, 2)).unwrap();
    let schema = Schema::new(vec![Field::new("precious", DataType::Int64, true)]);
    let other = store.create("mirror", TableSpec::new(schema)).unwrap();
    other.append_row((7,)).unwrap();
    let mut mirror = Mirror::new(&store, &table);
    let pushed = drain(&mut mirror.sender)
        .into_iter()
        .try_for_each(|it| mirror.receiver.push(it).map(drop));
    assert!(pushed.unwrap_err().to_string().contains("\"id\""));
    assert_eq!(rows_of(&other), [[Some("7".to_owned())]]);
}

#[test]
fn a_mirror_refuses_a_source_with_another_key() {
    for first in [numbers().key(["id"]), numbers().order_by(["id"]), numbers()] {
        let (_directory, store) = store();
        Mirror::new(&store, &store.create("first", first).unwrap()).catch_up();
        let second = store.create("second", numbers().key(["value"])).unwrap();
        let mut mirror = Mirror::new(&store, &second);
        let pushed = drain(&mut mirror.sender)
            .into_iter()
            .try_for_each(|it| mirror.receiver.push(it).map(drop));
        assert!(pushed.unwrap_err().to_string().contains("not [\"value\"]"));
    }
}

#[test]
fn a_mirror_that_someone_else_wrote_to_takes_no_more_deltas() {
    let (_directory, store) = store();
    let table = store.create("source", numbers().key(["id"])).unwrap();
    table.upsert_row((1, 1)).unwrap();
    let mut mirror = Mirror::new(&store, &table);
    mirror.catch_up().delete_key(1).unwrap();
    table.upsert_row((1, 2)).unwrap();
    let error = mirror
        .receiver
        .push(drain(&mut mirror.sender).remove(0))
        .unwrap_err();
    assert_eq!(error.code(), "Conflict");
    assert_eq!(
        rows_of(&Mirror::new(&store, &table).catch_up()),
        rows_of(&table)
    );
}

#[test]
fn an_append_mirror_follows_a_rollback_and_retention_that_began_later() {
    let (_directory, store) = store();
    let table = store.create("source", numbers()).unwrap();
    table.append(&batch((0..5).map(|id| (id, id)))).unwrap();
    table.tag("five", None).unwrap();
    table.append(&batch((5..9).map(|id| (id, id)))).unwrap();
    let mut mirror = Mirror::new(&store, &table);
    mirror.catch_up();
    table.rollback("five").unwrap();
    assert_eq!(rows_of(&mirror.catch_up()), rows_of(&table));
    table
        .configure(|settings: &mut Settings| settings.keep_rows = Some(3))
        .unwrap();
    table.append_row((9, 9)).unwrap();
    assert_eq!(
        rows_of(&mirror.catch_up()),
        rows_of_batch(&batch([(3, 3), (4, 4), (9, 9)]))
    );
}

#[test]
fn a_stream_without_a_snapshot_joins_the_rows_that_are_there() {
    let (_directory, store) = store();
    let table = store.create("t", numbers().key(["id"])).unwrap();
    table.append(&batch([(1, 1), (2, 2)])).unwrap();
    let rows = batch([(2, 20), (3, 30)]);
    let mut receiver = publication(&store, &rows.schema());
    receiver.push(frame(&adding(0..2), rows.columns())).unwrap();
    let removing = Header {
        removed: (1..2).into(),
        ..Header::default()
    };
    receiver
        .push(frame(&removing, batch([]).columns()))
        .unwrap();
    assert_eq!(
        sorted(rows_of(&table)),
        rows_of_batch(&batch([(1, 1), (2, 20)]))
    );
}

/// Publishes edits. A column's name may be followed by a flag of its metadata.
fn edit(store: &Store, columns: Vec<(&str, ArrayRef)>) -> Result<Applied> {
    let flag = |name: &str| (format!("ticktable:{name}"), "true".to_owned());
    let field = |(name, values): &(&str, ArrayRef)| {
        let mut words = name.split(' ');
        Field::new(words.next().unwrap(), values.data_type().clone(), true)
            .with_metadata(words.map(flag).collect())
    };
    let schema = Schema::new_with_metadata(
        columns.iter().map(field).collect::<Vec<_>>(),
        [flag("edits")].into(),
    );
    let rows = RecordBatch::try_from_iter(columns).unwrap();
    let header = Header {
        last_seq: 42,
        ..adding(0..rows.num_rows() as u64)
    };
    let applied = publication(store, &schema)
        .push(frame(&header, rows.columns()))?
        .unwrap();
    Applied::acknowledged_by(&applied.acknowledgement())
}

#[test]
fn edits_upsert_and_delete_by_key_in_one_acknowledged_commit() {
    let (_directory, store) = store();
    let table = store.create("t", numbers().key(["id"])).unwrap();
    table.append(&batch([(1, 1), (2, 2)])).unwrap();
    let deletes = Arc::new(BooleanArray::from(vec![false, true, false, true]));
    let columns = vec![
        ("id", integers([1, 2, 3, 3])),
        ("value", integers([10, 0, 30, 0])),
        ("gone delete", deletes),
    ];
    let expected = Applied {
        sequence: 42,
        version: 2,
        table_rows: 1,
    };
    assert_eq!(edit(&store, columns).unwrap(), expected);
    assert_eq!(rows_of(&table), rows_of_batch(&batch([(1, 10)])));
}

#[test]
fn an_edit_of_existing_rows_does_not_bring_back_a_deleted_one() {
    for name in [
        "string",
        "uint64",
        "double",
        "decimal128(9, 2)",
        "date32[day]",
        "timestamp[ms, tz=UTC]",
    ] {
        let (_directory, store) = store();
        let keys = arrow_cast::cast(
            &(Arc::new(Int32Array::from(vec![1, 2])) as ArrayRef),
            &parse_type(name).unwrap(),
        );
        let rows = RecordBatch::try_from_iter([("id", keys.unwrap())]).unwrap();
        let table = store
            .create("t", TableSpec::new(rows.schema()).key(["id"]))
            .unwrap();
        table.append(&rows.slice(0, 1)).unwrap();
        let flags = ["ticktable:edits", "ticktable:existing"].map(|it| (it.into(), "true".into()));
        let mut receiver = publication(
            &store,
            &rows.schema().as_ref().clone().with_metadata(flags.into()),
        );
        let mut save = |row| receiver.push(frame(&adding(0..1), rows.slice(row, 1).columns()));
        save(0).unwrap();
        assert_eq!(save(1).unwrap_err().code(), "NotFound", "{name}");
        assert_eq!(table.len(), 1);
    }
}

#[test]
fn an_edit_of_existing_rows_cannot_slip_in_behind_a_delete() {
    let (_directory, store) = store();
    let table = store.create("t", numbers().key(["id"])).unwrap();
    let rows = batch([(1, -1)]);
    let flags = ["ticktable:edits", "ticktable:existing"].map(|it| (it.into(), "true".into()));
    let schema = rows.schema().as_ref().clone().with_metadata(flags.into());
    std::thread::scope(|scope| {
        let owner = scope.spawn(|| {
            for _ in 0..2000 {
                table.append_row((1, 1)).expect("the row stayed deleted");
                std::thread::sleep(Duration::from_micros(50));
                table.delete_key(1).unwrap();
                std::thread::sleep(Duration::from_micros(50));
            }
        });
        let mut receiver = publication(&store, &schema);
        while !owner.is_finished() {
            if let Err(error) = receiver.push(frame(&adding(0..1), rows.columns())) {
                assert_eq!(error.code(), "NotFound");
                receiver = publication(&store, &schema);
            }
        }
    });
}

#[test]
fn typed_text_is_read_as_the_type_of_its_column_unless_that_loses_something() {
    let (_directory, store) = store();
    let table = store.create("t", numbers().key(["id"])).unwrap();
    table.upsert_row((1, 1)).unwrap();
    table
        .add_column("price", DataType::Decimal128(9, 2))
        .unwrap();
    table
        .add_column("time", parse_type("timestamp[s, tz=UTC]").unwrap())
        .unwrap();
    table.add_column("day", DataType::Date32).unwrap();
    let enter = |column: &str, text: &str| {
        let text = Arc::new(StringArray::from(vec![text]));
        edit(
            &store,
            vec![("id", integers([1])), (&format!("{column} text"), text)],
        )
    };
    for (column, text) in [
        ("value", "-5"),
        ("price", "1.5"),
        ("time", "9999-12-31 23:59:59"),
        ("time", "2024-05-02 09:00:00"),
        ("day", "2024-05-02"),
    ] {
        enter(column, text).unwrap();
    }
    for (column, text) in [
        ("value", "1.5"),
        ("price", "1.234"),
        ("price", "1e-30"),
        ("time", "2024-05-02 09:00:00.5"),
        ("time", "9999-12-31 23:59:59.5"),
        ("day", "2024-05-02T23:30:00-05:00"),
    ] {
        assert!(
            enter(column, text)
                .unwrap_err()
                .to_string()
                .contains(column),
            "{text}"
        );
    }
    let error = enter("value", "many").unwrap_err().to_string();
    assert_eq!(
        error,
        r#"column "value": "many" is not a value of type int64"#
    );
    let expected =
        ["1", "-5", "1.50", "2024-05-02T09:00:00Z", "2024-05-02"].map(|it| Some(it.to_owned()));
    assert_eq!(rows_of(&table), [expected]);
}
