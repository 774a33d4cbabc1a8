//! Tables as an earlier build wrote them. They were synced, so they open in any boot.
//!
//! Until a format is released, make them again with
//! `cargo test -p ticktable --test faults -- --ignored write_the_fixtures`.

use std::sync::Arc;

use ticktable::arrow_array::types::{Int8Type, Int32Type};
use ticktable::arrow_array::*;
use ticktable::arrow_schema::Field;
use ticktable::{Settings, SnapshotOptions, Table, TableSpec};

use crate::exercise::{FIXTURES, unpack};
use crate::files::{reboot, store_on_disk};
use crate::model::{Change, Change::*, Follower, KINDS, Kind, Model, rows, wide_rows};

const TAGGED: u64 = 2;

/// The ring gets records of every sort: inline, spilled, held and quiet.
fn history(kind: Kind) -> Vec<Change> {
    let mut changes = vec![Put(rows(0..12, 0)), Put(rows(12..20, 0)), Tag];
    changes.extend([
        Put(wide_rows([20], 0, 9000)),
        PutBatch(wide_rows([21], 0, 140_000)),
    ]);
    changes.extend(match kind {
        Kind::Append => [Put(rows(22..25, 1)), Put(rows([25], 1)), Put(rows([26], 1))],
        _ => [
            Put(rows([3, 12], 1)),
            Delete(vec![5, 21]),
            Put(rows([3, 30], 2)),
        ],
    });
    changes
}

fn model(kind: Kind) -> Model {
    let mut model = Model::new(kind);
    model.keep_rows = (kind == Kind::Append).then_some(24);
    model
}

/// A column of each layout.
fn types() -> RecordBatch {
    let words = [Some("a"), None, Some("longer than twelve bytes"), Some("a")];
    let flags: ArrayRef = Arc::new(BooleanArray::from(vec![
        Some(true),
        Some(false),
        None,
        Some(true),
    ]));
    let field = Arc::new(Field::new("flag", flags.data_type().clone(), true));
    let lists = [
        Some(vec![Some(1), None]),
        None,
        Some(vec![]),
        Some(vec![Some(4)]),
    ];
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>(lists);
    let pairs = (0..4).map(|first| Some([Some(first), None]));
    let variants = [(0, field.clone())].into_iter().collect();
    let union = UnionArray::try_new(
        variants,
        vec![0; 4].into(),
        Some(vec![0, 1, 2, 3].into()),
        vec![flags.clone()],
    );
    let columns: [(&str, ArrayRef); 10] = [
        ("id", Arc::new(Int64Array::from_iter_values(0..4))),
        ("view", Arc::new(StringViewArray::from_iter(words))),
        (
            "dictionary",
            Arc::new(DictionaryArray::<Int8Type>::from_iter(words)),
        ),
        ("runs", Arc::new(RunArray::<Int32Type>::from_iter(words))),
        ("list_view", Arc::new(ListViewArray::from(list.clone()))),
        ("list", Arc::new(list)),
        (
            "pair",
            Arc::new(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(
                pairs, 2,
            )),
        ),
        (
            "struct",
            Arc::new(StructArray::from(vec![(field, flags.clone())])),
        ),
        ("union", Arc::new(union.unwrap())),
        ("flag", flags),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

#[test]
#[ignore = "rewrites the fixtures"]
fn write_the_fixtures() {
    let (_directory, store) = crate::scratch();
    let save = |table: Table| {
        table.sync().unwrap();
        let packed =
            miniz_oxide::deflate::compress_to_vec(&std::fs::read(table.path()).unwrap(), 10);
        let path = format!(
            "{}/tests/faults/format-1/{}.deflate",
            env!("CARGO_MANIFEST_DIR"),
            table.name()
        );
        std::fs::write(path, packed).unwrap();
    };
    for (kind, (name, _)) in KINDS.into_iter().zip(FIXTURES) {
        let mut settings = Settings::default();
        (settings.keep_versions, settings.keep_rows) = (3, model(kind).keep_rows);
        let table = store
            .create(name, kind.spec().chunk_rows(8).settings(settings))
            .unwrap();
        history(kind).iter().for_each(|change| change.make(&table));
        save(table);
    }
    let table = store
        .create("types", TableSpec::new(types().schema()).key(["id"]))
        .unwrap();
    table.upsert(&types().slice(0, 2)).unwrap();
    table.upsert(&types()).unwrap();
    save(table);
}

#[test]
fn tables_of_format_1_are_read_and_written() {
    let (_directory, store) = store_on_disk();
    for (name, packed) in FIXTURES {
        std::fs::write(store.path().join(format!("{name}.tick")), unpack(packed)).unwrap();
        reboot(&store, name);
    }
    for (kind, (name, _)) in KINDS.into_iter().zip(FIXTURES) {
        let (table, mut model) = (store.table(name).unwrap(), model(kind));
        history(kind).iter().for_each(|change| model.apply(change));
        model.assert_read_from(&table);
        for version in [TAGGED, model.version() - 2] {
            let earlier = table.snapshot_with(&SnapshotOptions::default().version(version));
            model.assert_shown_by(&earlier.unwrap());
        }
        Follower::since(&table, &model, 0).assert_follows(&model);
        model.commit(&table, &Rollback(TAGGED));
        model.assert_read_from(&table);
        table.check().unwrap();
    }
    let table = store.table("types").unwrap();
    assert_eq!(table.snapshot().unwrap().batches().unwrap(), [types()]);
    table.check().unwrap();
}
