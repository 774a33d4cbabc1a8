//! Each limit can be reached, and what is past it is refused with nothing applied.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use ticktable::arrow_array::{ArrayRef, Int32Array, RecordBatch};
use ticktable::arrow_schema::{DataType, Field, Schema};
use ticktable::limits::*;
use ticktable::{Store, Table, TableSpec};

use crate::model::{Change, Kind, Model, batch, wide_rows};
use crate::process::{Line, alone, fork};
use crate::{assert_refused, is_long, scratch};

fn keyed(store: &Store) -> Table {
    store.create("table", Kind::Keyed.spec()).unwrap()
}

/// An append table with a column of each type.
fn spec_of(types: impl IntoIterator<Item = DataType>) -> TableSpec {
    let field = |(index, data_type)| Field::new(format!("c{index}"), data_type, true);
    TableSpec::new(Schema::new(
        types.into_iter().enumerate().map(field).collect::<Vec<_>>(),
    ))
}

#[test]
fn the_documented_limits_are_those_of_the_source() {
    macro_rules! limits {
        ($($name:ident)*) => { [$((stringify!($name), $name as u64)),*] };
    }
    let limits = limits!(
        NAME_BYTES COLUMNS NESTING VALUE_BYTES BLOCK_BYTES COMMIT_BYTES KEYED_ROWS TABLE_BYTES
        PINS SUBSCRIPTIONS SOURCES TAGS REASON_BYTES MIN_RING_BYTES
    );
    assert_eq!(
        include_str!("../../src/limits.rs")
            .matches("pub const")
            .count(),
        limits.len()
    );
    let (_, table) = include_str!("../../../docs/guarantees.md")
        .split_once("## Limits")
        .unwrap();
    let documented = table.lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
        Some((
            name,
            rest.split_once(' ')?.0.replace(',', "").parse().unwrap(),
        ))
    });
    assert_eq!(documented.collect::<Vec<_>>(), limits);
}

#[test]
fn names_have_a_limit() {
    let (_directory, store) = scratch();
    let (longest, past) = ("n".repeat(NAME_BYTES), "n".repeat(NAME_BYTES + 1));
    let (table, words) = (
        store.create(&longest, Kind::Keyed.spec()).unwrap(),
        format!("limit is {NAME_BYTES}"),
    );
    table.tag(&longest, None).unwrap();
    assert_refused(
        store.create(&past, Kind::Keyed.spec()),
        "InvalidData",
        &words,
    );
    assert_refused(table.tag(&past, None), "InvalidData", &words);
    assert_refused(
        table.transaction().unwrap().set_position(&past, 1),
        "InvalidData",
        &words,
    );
}

#[test]
fn columns_have_a_limit() {
    let (_directory, store) = scratch();
    let (spec, words) = (
        |count| spec_of(vec![DataType::Int8; count]),
        format!("limit of {COLUMNS}"),
    );
    assert_refused(
        store.create("table", spec(COLUMNS + 1)),
        "InvalidData",
        &words,
    );
    let table = store.create("table", spec(COLUMNS)).unwrap();
    table.append_row((1,)).unwrap();
    assert_refused(
        table.add_column("more", DataType::Int8),
        "InvalidData",
        &words,
    );
}

#[test]
fn nesting_has_a_limit() {
    let (_directory, store) = scratch();
    let spec = |depth| {
        spec_of([(0..depth).fold(DataType::Int8, |item, _| DataType::new_list(item, true))])
    };
    assert_refused(
        store.create("table", spec(NESTING + 1)),
        "InvalidData",
        &NESTING.to_string(),
    );
    store.create("table", spec(NESTING)).unwrap();
}

#[test]
fn a_value_has_a_limit() {
    let (_directory, store) = scratch();
    let table = store.create("table", spec_of([DataType::Binary])).unwrap();
    let zeros = vec![0_u8; VALUE_BYTES + 1];
    assert_refused(
        table.append_row((&zeros[..],)),
        "InvalidData",
        &VALUE_BYTES.to_string(),
    );
}

#[test]
fn a_commit_has_a_limit() {
    if is_skipped() {
        return;
    }
    let (_directory, store) = scratch();
    let table = store.create("table", spec_of([DataType::Binary])).unwrap();
    let (mut tx, zeros) = (table.transaction().unwrap(), vec![0_u8; VALUE_BYTES]);
    let refusal = (0..=COMMIT_BYTES / VALUE_BYTES).try_for_each(|_| tx.append_row((&zeros[..],)));
    assert_refused(refusal, "InvalidData", &format!("limit of {COMMIT_BYTES}"));
    assert_eq!(table.version(), 0);
}

#[test]
fn a_ring_has_a_least_size() {
    let (_directory, store) = scratch();
    let table = keyed(&store);
    table
        .configure(|settings| settings.ring_bytes = MIN_RING_BYTES)
        .unwrap();
    let smaller = table.configure(|settings| settings.ring_bytes -= 1);
    assert_refused(
        smaller,
        "InvalidData",
        &format!("at least {MIN_RING_BYTES}"),
    );
}

#[test]
fn subscriptions_have_a_limit() {
    let (_directory, store) = scratch();
    let table = keyed(&store);
    let mut all: Vec<_> = (0..SUBSCRIPTIONS)
        .map(|_| table.subscribe().unwrap())
        .collect();
    assert_refused(
        table.subscribe(),
        "OutOfSpace",
        &format!("limit of {SUBSCRIPTIONS}"),
    );
    all.pop();
    table.subscribe().unwrap();
}

#[test]
fn pins_have_a_limit() {
    alone(|| {
        let (_directory, store) = scratch();
        let table = keyed(&store);
        let pin = || table.upsert_row((1, 1)).and_then(|_| table.snapshot());
        let _held: Vec<_> = (0..PINS / 32).map(|_| pin().unwrap()).collect();
        // Each child has the same pins again.
        let settled = |_| {
            let child = fork(Line::linger);
            child.line.hear();
            child
        };
        let mut children: Vec<_> = (0..30).map(settled).collect();
        let _rest: Vec<_> = (0..PINS / 32).map(|_| pin().unwrap()).collect();
        assert_refused(pin(), "OutOfSpace", &format!("{PINS} versions are pinned"));
        children.pop();
        table.snapshot().unwrap();
    });
}

#[test]
fn sources_have_a_limit() {
    let (_directory, store) = scratch();
    let table = keyed(&store);
    let mut tx = table.transaction().unwrap();
    (0..SOURCES).for_each(|index| tx.set_position(&index.to_string(), 1).unwrap());
    tx.commit().unwrap();
    tx.set_position("more", 1).unwrap();
    assert_refused(
        tx.commit(),
        "InvalidData",
        &format!("limit of {SOURCES} sources"),
    );
    assert_eq!(table.positions().unwrap().len(), SOURCES);
}

/// The heap's frontier is moved by hand, over a hole.
#[test]
fn a_file_has_a_limit() {
    let (_directory, store) = scratch();
    let table = keyed(&store);
    let bytes = std::fs::read(table.path()).unwrap();
    // The frontier comes just before the length of the file.
    let length_at = bytes
        .chunks(8)
        .position(|word| word == bytes.len().to_le_bytes())
        .unwrap();
    let (file, frontier) = (
        std::fs::File::options()
            .write(true)
            .open(table.path())
            .unwrap(),
        TABLE_BYTES - (4 << 20),
    );
    file.set_len(frontier).unwrap();
    file.write_all_at(
        [frontier.to_le_bytes(); 2].as_flattened(),
        length_at as u64 * 8 - 8,
    )
    .unwrap();

    let mut model = Model::new(Kind::Keyed);
    model.commit(&table, &Change::Put(wide_rows(0..10, 0, 1000)));
    let refusal = table.upsert(&batch(&wide_rows([0], 1, 5 << 20)));
    assert_refused(refusal, "OutOfSpace", &format!("limit of {TABLE_BYTES}"));
    model.assert_read_from(&table);
}

/// Each takes gigabytes or many seconds to reach.
fn is_skipped() -> bool {
    if !is_long() {
        // Not `eprintln`, which the harness hides.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let note = format!("skipped {test}: it needs TICKTABLE_LONG=1\n");
        std::io::stderr().write_all(note.as_bytes()).unwrap();
    }
    !is_long()
}

#[test]
fn tags_have_a_limit() {
    if is_skipped() {
        return;
    }
    let (_directory, store) = scratch();
    let table = keyed(&store);
    (0..TAGS).for_each(|index| table.tag(&index.to_string(), None).unwrap());
    assert_refused(
        table.tag("more", None),
        "InvalidData",
        &format!("limit of {TAGS} tags"),
    );
}

#[test]
fn a_block_has_a_limit() {
    if is_skipped() {
        return;
    }
    let (_directory, store) = scratch();
    let spec = spec_of([DataType::Int32, DataType::LargeBinary]).key(["c0"]);
    let (table, zeros) = (
        store.create("table", spec).unwrap(),
        vec![0_u8; VALUE_BYTES],
    );
    let count = (BLOCK_BYTES / VALUE_BYTES + 1) as i32;
    for id in 0..count {
        table.upsert_row((id,)).unwrap();
    }
    let refusal = (0..count).try_for_each(|id| table.upsert_row((id, &zeros[..])).map(drop));
    assert_refused(refusal, "InvalidData", "one chunk");
    assert_eq!(table.version(), 2 * count as u64 - 1);
}

#[test]
fn a_keyed_table_has_a_limit_on_its_rows() {
    if is_skipped() {
        return;
    }
    let (_directory, store) = scratch();
    let table = store
        .create("table", spec_of([DataType::Int32]).key(["c0"]))
        .unwrap();
    for first in (0..KEYED_ROWS as i32).step_by(1_000_000) {
        let ids: ArrayRef = Arc::new(Int32Array::from_iter_values(first..first + 1_000_000));
        table
            .append(&RecordBatch::try_from_iter([("c0", ids)]).unwrap())
            .unwrap();
    }
    assert_refused(
        table.append_row((-1,)),
        "OutOfSpace",
        &format!("at most {KEYED_ROWS} rows"),
    );
    assert_eq!(table.len(), KEYED_ROWS);
}
