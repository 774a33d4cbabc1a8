import errno
import math
import pickle
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ticktable as tt


def endless_list():
    items = []
    items.append(items)
    return items


def failing_stream():
    batch = pa.record_batch({"symbol": ["C"]})

    def batches():
        yield batch
        raise RuntimeError("the feed broke")

    return pa.RecordBatchReader.from_batches(batch.schema, batches())


def strings(offsets, data):
    buffers = [None, pa.py_buffer(np.array(offsets, "i4")), pa.py_buffer(data)]
    return pa.table({"symbol": pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)})


def stray_index():
    array = pa.DictionaryArray.from_arrays(pa.array([5], pa.int8()), ["C"], safe=False)
    return pa.table({"symbol": array})


BAD_DATA = [
    ({"symbol": "C", "size": "many"}, "size"),
    ({"symbol": "C", "size": 1.5}, "size"),
    ({"symbol": "C", "size": True}, "size"),
    ({"symbol": "C", "size": 2**63}, "size"),
    ({"symbol": "C", "size": 10**5000}, "size.*digits"),
    ({"symbol": "C", "size": Decimal("1E+999999")}, "size.*range"),
    ({"symbol": "C", "size": object()}, "size.*object"),
    ({"symbol": "C", "size": endless_list()}, "size.*nested"),
    ({"symbol": "C", "bid": 2**53 + 1}, "bid"),
    ({"symbol": "\ud800"}, "symbol.*Unicode"),
    ({"symbol": "C", "ask": 1.0}, "ask"),
    ({"symbol": ["C"], "ask": [1.0]}, "ask"),
    ({"symbol": "C", 3: 1.0}, "column name"),
    ({"symbol": None}, "symbol"),
    ({"bid": 1.0}, "symbol"),
    ({"symbol": ["C", "D"], "size": [1]}, "size.*1 values"),
    ({"symbol": ["C", "D"], "size": 1}, "size.*list"),
    ({"symbol": ["C"], "size": np.array([1j])}, "size.*complex"),
    ([{"symbol": "C"}, {"symbol": "D", "size": "many"}], "size"),
    ([{"symbol": "C"}, ("D", 1.0, 1)], "dict.*tuple"),
    (pa.table({"symbol": ["C", None]}), "symbol"),
    (pa.table({"symbol": ["C"], "size": [0.5]}), "size"),
    (pa.schema({"ask": "double"}).empty_table(), "ask"),
    (pa.array([1]), "columns"),
    (pd.DataFrame([["C", 1, 2]], columns=["symbol", "size", "size"]), "size.*twice"),
    (failing_stream, "the feed broke"),
    (lambda: strings([0, 1], b"\xff"), "UTF-8"),
    (lambda: strings([0, 1, 2], "é".encode()), "UTF-8"),
    (lambda: strings([0, 2, 1, 3], b"abc"), "offsets"),
    (stray_index, "out of bounds"),
    (pl.LazyFrame({"symbol": ["C"]}), "collect"),
    (pd.Series(["C", 1, 2], ["symbol", "size", "size"]), "twice"),
    (lambda: {"symbol": pa.Array.from_buffers(pa.null(), 2**40, [None])}, "in parts"),
    ({"symbol": "C", "bid": Decimal("0.10000000000000000001")}, "bid"),
    ("text", "str"),
    (None, "NoneType"),
]


@pytest.mark.parametrize("write", ["append", "upsert", "replace"])
@pytest.mark.parametrize(("data", "cause"), BAD_DATA, ids=range(len(BAD_DATA)))
def test_bad_data_names_its_cause_and_commits_nothing(quotes, write, data, cause):
    before = quotes.snapshot().to_pylist()
    with pytest.raises(tt.InvalidData, match=cause):
        getattr(quotes, write)(data() if callable(data) else data)
    assert (quotes.version, quotes.snapshot().to_pylist()) == (1, before)


BAD_CALLS = [
    (lambda t: t.append({"symbol": "A"}), '"?A"?'),
    (lambda t: t.upsert({"symbol": "A"}, source="feed"), "together"),
    (lambda t: t.upsert({"symbol": "A"}, source="feed", sequence=-1), "sequence"),
    (lambda t: t.delete([None]), "symbol"),
    (lambda t: t.get(("A", "B")), "key"),
    (lambda t: t.snapshot(columns=["ask"]), "ask"),
    (lambda t: t.snapshot(rows=slice(0, 4, 2)), "step"),
    (lambda t: t.snapshot(rows=3), "slice"),
    (lambda t: t.snapshot(between=("A", "B")), "sort"),
    (lambda t: t.snapshot(between="AB"), "pair"),
    (lambda t: t.snapshot(version=-1), "version"),
    (lambda t: t.subscribe(on_lag="skip"), "on_lag"),
    (lambda t: t.subscribe(min_interval=-1), "min_interval"),
    (lambda t: t.subscribe(since=("nonsense", 1)), "id"),
    (lambda t: t.subscribe().poll(math.nan), "timeout"),
    (lambda t: t.configure(keep=1), "keep_rows"),
    (lambda t: t.add_column("ask", "int46"), "int46"),
    (lambda t: t.add_column("bid", "int64"), "bid"),
    (lambda t: t.cast_column("bid", "int64"), "bid"),
    (lambda t: t.drop_column("symbol"), "symbol"),
    (lambda t: t.shift(1, 2, 3), "sort"),
    (lambda t: tt.open("quotes", read_only=True).delete("A"), "read"),
    (lambda t: tt.open("quotes", timeout=-1), "timeout"),
    (lambda t: tt.wait_any([]), "subscriptions"),
    (lambda t: tt.create("a/b", {"n": "int64"}), "a/b"),
    (lambda t: tt.create("t", {"n": "int46"}), "int46"),
    (lambda t: tt.create("t", {"n": "int64"}, key="id"), "id"),
    (lambda t: tt.create("t", {"n": "int64"}, order_by=[("n", "down")]), "descending"),
    (lambda t: tt.create("t", {"x": [math.nan]}, key="x"), "NaN"),
    (lambda t: tt.create("t", {"n": [1, "one"]}), '"n"'),
    (lambda t: tt.create("t", 3), "schema or data"),
]


@pytest.mark.parametrize(("call", "cause"), BAD_CALLS, ids=range(len(BAD_CALLS)))
def test_a_bad_call_names_its_cause_and_changes_nothing(quotes, call, cause):
    with pytest.raises(tt.InvalidData, match=cause):
        call(quotes)
    assert (quotes.version, tt.tables()) == (1, ["quotes"])


def test_naive_and_zoned_times_never_mix():
    table = tt.create("t", {"naive": "timestamp[us]", "zoned": "timestamp[us, tz=UTC]"})
    for row in ({"naive": datetime.now(UTC)}, {"zoned": datetime.now()}):
        with pytest.raises(tt.InvalidData, match=next(iter(row))):
            table.append(row)


def test_a_missing_table_is_not_found():
    with pytest.raises(tt.NotFound, match="nothing"):
        tt.open("nothing", timeout=0.01)


def test_a_file_that_is_no_table_is_corrupt(quotes):
    quotes.path.with_stem("junk").write_bytes(b"not a table" * 100_000)
    with pytest.raises(tt.Corrupt, match="junk"):
        tt.open("junk")


def test_a_system_error_keeps_its_number_through_pickling(quotes):
    with pytest.raises(tt.Io) as raised:
        tt.tables(store=quotes.path / "below")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.errno) == (tt.Io, errno.ENOTDIR)


def test_use_after_close_raises(quotes):
    with quotes, quotes.snapshot() as rows, quotes.subscribe() as updates:
        transaction = quotes.transaction()
        transaction.abort()
    uses = [
        lambda: quotes.get("A"),
        lambda: quotes.upsert({"symbol": "A"}),
        lambda: len(quotes),
        lambda: rows[0],
        rows.to_arrow,
        rows.to_pylist,
        updates.poll,
        lambda: updates.set_rows(None),
        lambda: transaction.delete("A"),
        transaction.commit,
    ]
    for use in uses:
        with pytest.raises(tt.Closed):
            use()
    for closed in (quotes, rows, updates):
        closed.close()
        assert closed.closed and "closed" in repr(closed)


def test_an_empty_dict_is_not_taken_for_a_row_of_nulls():
    log = tt.create("log", {"n": [1, 2]})
    for write in log.append, log.replace:
        with pytest.raises(tt.InvalidData, match="the dict is empty"):
            write({})
    assert log.snapshot().to_pydict() == {"n": [1, 2]}
