from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import ticktable as tt

GOLD = Path(__file__).parents[4] / "shared" / "data" / "arrow-gold"
STREAMS = sorted(GOLD.glob("*.stream"))
needs_gold = pytest.mark.skipif(not STREAMS, reason="Arrow's integration streams are not there")

# Runs in another process. `same` compares with the file, by pyarrow alone.
JUDGE = """
import pyarrow as pa

def same(ours, theirs):
    ours.validate(full=True)
    assert ours.schema.equals(theirs.schema, check_metadata=True), (ours.schema, theirs.schema)
    for name, left, right in zip(ours.column_names, ours.columns, theirs.columns):
        # Equal values may be encoded with different dictionaries.
        loose = "dictionary" in str(left.type) and left.to_pylist() == right.to_pylist()
        assert left.equals(right) or loose, (name, left, right)
"""


def read(path):
    return pa.ipc.open_stream(path).read_all()


def repeats_a_name(table):
    return len(set(table.column_names)) < table.num_columns


@needs_gold
def test_every_integration_stream_survives_an_append_table(run):
    stored = []
    for path in STREAMS:
        gold = read(path)
        if repeats_a_name(gold):
            with pytest.raises(tt.InvalidData):
                tt.create(path.stem, gold.schema)
            continue
        table = tt.create(path.stem, gold.schema)
        for batch in pa.ipc.open_stream(path):
            table.append(batch)
        stored.append(path)
    assert len(stored) >= len(STREAMS) - 1
    script = """
from pathlib import Path
for path in map(Path, sys.argv[1:]):
    same(tt.open(path.stem).snapshot().to_arrow(), pa.ipc.open_stream(path).read_all())
print(len(sys.argv) - 1)
"""
    assert run(JUDGE + script, *stored) == str(len(stored))


@needs_gold
def test_every_integration_stream_survives_upserts_deletes_and_updates(run):
    stored = [path for path in STREAMS if not repeats_a_name(read(path))]
    for path in stored:
        gold = read(path)
        ids = np.arange(len(gold))
        keyed = gold.append_column("row key", pa.array(ids))
        table = tt.create(path.stem, keyed.schema, key="row key")
        table.upsert(keyed)
        # Key k takes the values of the row that is k from the end.
        table.upsert(gold.append_column("row key", pa.array(ids[::-1])))
        table.delete(ids[::3])
    script = """
from pathlib import Path

def by_key(rows):
    arrow = rows.to_arrow()
    return {key: arrow.slice(at, 1) for at, key in enumerate(arrow["row key"].to_pylist())}

def check(rows, keys, source_row):
    assert sorted(rows) == sorted(keys), path
    for key, row in rows.items():
        same(row.drop_columns("row key"), gold.slice(source_row(key), 1))

for path in map(Path, sys.argv[1:]):
    gold, table = pa.ipc.open_stream(path).read_all(), tt.open(path.stem)
    keys, first, second = range(len(gold)), lambda key: key, lambda key: len(gold) - 1 - key
    kept = [key for key in keys if key % 3]
    check(by_key(table.snapshot()), kept, second)
    replica, subscription = {}, table.subscribe(since=0, on_lag="error")
    while update := subscription.poll(0):
        removed, previous = by_key(update.removed), by_key(update.previous)
        check(removed, keys[::3] if update.version == 3 else [], second)
        check(previous, by_key(update.modified), first)
        replica = {key: row for key, row in replica.items() if key not in removed}
        replica |= by_key(update.added) | by_key(update.modified)
        if update.version == 1:
            check(replica, keys, first)
    check(replica, kept, second)
print(len(sys.argv) - 1)
"""
    assert run(JUDGE + script, *stored) == str(len(stored))


def test_metadata_order_and_sorted_keys_survive():
    sorted_map = pa.map_(pa.string(), pa.int8(), keys_sorted=True)
    ordered = pa.dictionary(pa.int8(), pa.string(), ordered=True)
    fields = [
        pa.field("plain", pa.int8(), nullable=False, metadata={"unit": "kg"}),
        pa.field("map", sorted_map),
        pa.field("grade", ordered),
        pa.field("inner", pa.list_(pa.field("element", sorted_map, metadata={"a": "b"}))),
        pa.field("record", pa.struct({"grade": ordered})),
        pa.field("extension", pa.uuid()),
    ]
    schema = pa.schema(fields, metadata={"origin": "test"})
    for name, source in (("declared", schema), ("filled", schema.empty_table())):
        table = tt.create(name, source)
        assert table.schema.equals(schema, check_metadata=True)
        assert table.snapshot().to_arrow().schema.equals(schema, check_metadata=True)


def sometimes(make):
    return [None if n % 4 == 1 else make(n) for n in range(20)]


def sparse_union():
    children = [pa.array(range(20)), pa.array(sometimes(lambda n: {"a": {"b": n}}))]
    return pa.UnionArray.from_sparse(pa.array([0, 1] * 10, pa.int8()), children)


SLICEABLE = {
    "bool": pa.array(sometimes(lambda n: n % 3 == 0)),
    "string": pa.array(sometimes(lambda n: "é" * n)),
    "binary": pa.array(sometimes(bytes), pa.large_binary()),
    "view": pa.array(sometimes(lambda n: "é" * n), pa.string_view()),
    "list": pa.array(sometimes(lambda n: [{"a": {"b": str(n)}}] * (n % 3))),
    "fixed list": pa.array(
        sometimes(lambda n: [{"a": n}] * 2), pa.list_(pa.struct({"a": "i1"}), 2)
    ),
    "list view": pa.array(sometimes(lambda n: [n] * (n % 3)), pa.list_view(pa.int8())),
    "struct": pa.array(sometimes(lambda n: {"a": {"b": {"c": n}}})),
    "map": pa.array(sometimes(lambda n: {n: str(n)}), pa.map_(pa.int8(), pa.string())),
    "dictionary": pa.array(sometimes(str)).dictionary_encode(),
    "runs": pa.RunEndEncodedArray.from_arrays([4, 10, 20], ["a", None, "b"]),
    "union": sparse_union(),
}


@pytest.mark.parametrize("array", SLICEABLE.values(), ids=SLICEABLE)
def test_slices_of_any_length_go_in_right(array):
    table, expected = tt.create("t", {"v": array.type}), []
    for start, length in [(0, 20), (3, 9), (9, 0), (19, 1), (20, 0)]:
        table.append(pa.record_batch({"v": array.slice(start, length)}))
        table.append(pa.StructArray.from_arrays([array], ["v"]).slice(start, length))
        expected += array.to_pylist()[start : start + length] * 2
    stored = table.snapshot().to_arrow()
    stored.validate(full=True)
    assert stored["v"].to_pylist() == expected


def test_unaligned_buffers_go_in_right():
    def unaligned(array):
        buffers = [b and pa.py_buffer(b"\0" + b.to_pybytes()).slice(1) for b in array.buffers()]
        return pa.Array.from_buffers(array.type, len(array), buffers)

    columns = {"n": [1, None], "text": ["a", "bc"], "decimal": pa.array([1, 2], pa.decimal128(9))}
    data = pa.record_batch(columns)
    shifted = pa.record_batch(list(map(unaligned, data.columns)), data.schema)
    shifted = shifted.append_column(
        "coded", pa.DictionaryArray.from_arrays([1, 0], shifted["text"])
    )
    assert tt.create("t", shifted).snapshot().to_arrow() == pa.table(shifted)
