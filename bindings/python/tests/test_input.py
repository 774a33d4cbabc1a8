import math
from array import array
from collections import deque, namedtuple
from dataclasses import make_dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from types import MappingProxyType
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ticktable as tt

PARIS = ZoneInfo("Europe/Paris")

# Each makes one row into another form of data.
FORMS = {
    "row": lambda row: row,
    "mapping": MappingProxyType,
    "rows": lambda row: [row],
    "generator": lambda row: (each for each in [row]),
    "named tuples": lambda row: [namedtuple("Row", row)(**row)],
    "columns": lambda row: {name: [value] for name, value in row.items()},
    "numpy columns": lambda row: {name: np.array([value]) for name, value in row.items()},
    "arrow columns": lambda row: {name: pa.array([value]) for name, value in row.items()},
    "batch": lambda row: pa.RecordBatch.from_pylist([row]),
    "table": lambda row: pa.Table.from_pylist([row]),
    "pandas": lambda row: pd.DataFrame([row]),
    "polars": lambda row: pl.DataFrame([row]),
    "duckdb": lambda row: duckdb.from_arrow(pa.Table.from_pylist([row])),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_omitted_column_is_kept_and_none_clears(quotes, form):
    quotes.upsert(form({"size": 11, "symbol": "A"}))
    quotes.upsert(form({"symbol": "B", "size": None}))
    assert quotes.get("A") == {"symbol": "A", "bid": 1.5, "size": 11}
    assert quotes.get("B") == {"symbol": "B", "bid": 2.5, "size": None}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_data_makes_and_fills_a_table(form):
    row = {"id": 1, "price": 2.5, "name": "é", "live": True}
    table = tt.create("t", form(row), key="id")
    assert (table.version, table.snapshot().to_arrow().to_pylist()) == (0, [row])


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_data_with_the_key_columns_deletes(quotes, form):
    quotes.delete(form({"symbol": "A", "size": 99}))
    assert quotes.snapshot().to_pydict()["symbol"] == ["B"]


@pytest.mark.parametrize(
    "form", [list, tuple, set, iter, np.array, pa.array, pd.Series, pd.Index, pl.Series]
)
def test_any_collection_of_keys_deletes(form):
    table = tt.create("t", {"id": range(4)}, key="id")
    table.delete(form([1, 2]))
    table.delete(np.int64(3))
    assert table.snapshot().to_pylist() == [{"id": 0}]


def test_a_key_of_several_columns_is_a_tuple():
    table = tt.create("t", {"a": [1, 1, 2, 2], "b": list("xyxy")}, key=["a", "b"])
    table.delete((1, "x"))
    table.delete([(2, "x"), (2, "y")])
    assert table.snapshot().to_pylist() == [table.get((1, "y"))] == [{"a": 1, "b": "y"}]


VALUES = [
    (pa.bool_(), True),
    (pa.int8(), -128),
    (pa.uint64(), 2**64 - 1),
    (pa.float32(), 0.5),
    (pa.float64(), math.inf),
    (pa.decimal128(10, 3), Decimal("-12.340")),
    (pa.decimal256(60, 0), 10**50),
    (pa.string(), "žluťoučký\0"),
    (pa.string_view(), "longer than twelve bytes"),
    (pa.binary(), b"\xff\0"),
    (pa.date32(), date(1, 1, 1)),
    (pa.date64(), date(1969, 12, 31)),
    (pa.time32("ms"), time(23, 59, 59, 999000)),
    (pa.timestamp("us"), datetime(1969, 12, 31, 23, 59, 59, 1)),
    (pa.timestamp("s", "UTC"), datetime(2026, 7, 1, 12, tzinfo=PARIS)),
    (pa.timestamp("ms", "Europe/Paris"), datetime(2026, 1, 1, tzinfo=UTC)),
    (pa.timestamp("us", "-03:30"), datetime(2026, 1, 1, tzinfo=UTC)),
    (pa.timestamp("ns", "Europe/Paris"), pd.Timestamp("2026-07-01 00:00:00.000000001", tz="UTC")),
    (pa.duration("us"), timedelta(days=-1, microseconds=5)),
    (pa.duration("ns"), pd.Timedelta(1)),
    (pa.month_day_nano_interval(), pa.MonthDayNano([1, -2, 3])),
    (pa.list_(pa.int32()), [1, None, 3]),
    (pa.list_(pa.list_(pa.int32())), [[], [1]]),
    (pa.list_(pa.float32(), 2), [1.0, 2.0]),
    (pa.struct({"a": pa.int8(), "b": pa.string()}), {"a": 1}),
    (pa.map_(pa.string(), pa.int8()), {"a": 1}),
    (pa.map_(pa.int8(), pa.string()), [(1, "a")]),
    (pa.dictionary(pa.int8(), pa.string()), "a"),
]


@pytest.mark.parametrize(("kind", "value"), VALUES, ids=[str(kind) for kind, _ in VALUES])
def test_python_values_mean_what_they_mean_to_pyarrow(kind, value):
    table = tt.create("t", {"v": kind})
    table.append({"v": value})
    table.append({"v": [None, value]})
    table.append(table.snapshot()[0])
    expected = pa.array([value, None, value, value], kind).to_pylist()
    assert table.snapshot().to_arrow()["v"].to_pylist() == expected
    assert table.snapshot().to_pydict()["v"] == expected
    assert str(table.snapshot().value(0, "v")) == str(expected[0]) or pa.types.is_interval(kind)


def test_the_repeated_hour_of_a_clock_change_is_told_apart():
    table = tt.create("t", {"at": "timestamp[s, tz=Europe/Paris]"})
    table.append({"at": [datetime(2026, 10, 25, 2, 30, tzinfo=PARIS, fold=n) for n in (0, 1)]})
    assert [at.astimezone(UTC).hour for at in table.snapshot().to_pydict()["at"]] == [0, 1]


def test_a_new_table_takes_the_zone_of_its_datetimes():
    zones = {"named": PARIS, "fixed": timezone(-timedelta(hours=3, minutes=30)), "naive": None}
    table = tt.create("t", {name: [datetime(2026, 1, 1, tzinfo=tz)] for name, tz in zones.items()})
    assert [kind.tz for kind in table.schema.types] == ["Europe/Paris", "-03:30", None]


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("int64", np.uint8(7), 7),
        ("uint64", np.uint64(2**64 - 1), 2**64 - 1),
        ("float", np.float32(0.1), float(np.float32(0.1))),
        ("bool", np.True_, True),
        ("string", np.str_("a"), "a"),
        ("date32", np.datetime64("2026-02"), date(2026, 2, 1)),
        ("timestamp[us]", np.datetime64("2026-01-02T03:04"), datetime(2026, 1, 2, 3, 4)),
        ("duration[ms]", np.timedelta64(2, "h"), timedelta(hours=2)),
        ("timestamp[us]", np.datetime64("NaT", "s"), None),
        ("list<item: int64>", np.arange(2), [0, 1]),
    ],
)
def test_numpy_scalars_and_arrays_convert(kind, value, expected):
    table = tt.create("t", {"v": kind})
    table.append({"v": value})
    table.append({"v": np.array([value])})
    assert table.snapshot().to_arrow()["v"].to_pylist() == [expected, expected]


def test_numpy_arrays_may_be_strided_swapped_masked_or_structured():
    table = tt.create("t", {"n": "int64"})
    table.append({"n": np.arange(4)[::-2]})
    table.append({"n": np.array([258], ">i4")})
    table.append({"n": np.ma.array([5, 6], mask=[True, False])})
    table.append(np.array([(7,)], [("n", "i2")]))
    assert table.snapshot().to_numpy("n")[[0, 1, 2, 4, 5]].tolist() == [3, 1, 258, 6, 7]
    assert table.snapshot()[3] == {"n": None}


def test_an_array_may_be_refilled_while_a_transaction_is_open():
    table, buffer = tt.create("t", {"n": "int64"}), np.zeros(10_000, "i8")
    with table.transaction() as tx:
        for n in (1, 2):
            buffer[:] = n
            tx.append({"n": buffer})
    assert table.snapshot().to_numpy("n").sum() == 30_000


def test_columns_of_different_libraries_and_chunks_line_up():
    columns = {
        "a": pa.chunked_array([[0], [], [1, 2, 3]]),
        "b": pa.chunked_array([[0, 1, 2], [3]]),
        "c": np.arange(4),
        "d": pl.Series([0, 1, 2, 3]),
    }
    for name, last in (("arrays", pd.Series([0, 1, 2, 3])), ("list", [0, 1, 2, 3])):
        rows = tt.create(name, columns | {"e": last}).snapshot().to_pylist()
        assert rows == [dict.fromkeys("abcde", n) for n in range(4)]


def test_nan_stays_nan_except_from_pandas():
    table = tt.create("t", {"x": "double"})
    for data in ({"x": math.nan}, {"x": np.array([np.nan])}, pl.DataFrame({"x": [math.nan]})):
        table.append(data)
    table.append(pd.DataFrame({"x": [math.nan]}))
    table.append({"x": pd.NA})
    assert str(table.snapshot().to_pydict()["x"]) == "[nan, nan, nan, None, None]"


def test_only_a_named_pandas_index_counts_as_columns():
    table = tt.create("t", {"id": "int64", "x": "int64"})
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "x": [5, 6, 7, 8]})
    table.append(frame[frame.x != 6].iloc[[0, 2, 1]])
    table.append(frame[["x"]].rename_axis("id").head(1))
    table.append(frame.set_index("id", drop=False).tail(1))
    table.append(frame.set_index(["id", "x"]).head(1))
    assert table.snapshot().to_pydict() == {"id": [1, 4, 3, 0, 4, 1], "x": [5, 8, 7, 5, 8, 5]}


def test_a_pandas_frame_comes_back_equal():
    frame = pd.DataFrame(
        {
            "n": [1, 2, 3],
            "id": pd.array([2**60 + 1, None, 3], "Int64"),
            "x": [0.5, np.nan, 1.5],
            "text": ["a", None, "c"],
            "grade": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
            "at": pd.to_datetime(["2026-01-01", None, "2026-07-01"]).tz_localize("Europe/Paris"),
            "took": pd.to_timedelta([1, None, 3], unit="ns"),
            "price": [Decimal("1.10"), None, Decimal("22.25")],
        }
    )
    pd.testing.assert_frame_equal(tt.create("t", frame).snapshot().to_pandas(), frame)


def test_categoricals_and_nullable_integers_fit_plain_columns(quotes):
    sizes = pd.array([None, 2**60 + 1], "Int64")
    quotes.upsert(pd.DataFrame({"symbol": pd.Categorical(["A", "B"]), "size": sizes}))
    quotes.upsert(pl.DataFrame({"symbol": ["C"]}, schema={"symbol": pl.Categorical}))
    assert [quotes.get(symbol)["size"] for symbol in "ABC"] == [None, 2**60 + 1, None]


def test_a_table_made_from_a_categorical_takes_many_more_categories():
    table = tt.create("t", pd.DataFrame({"symbol": pd.Categorical(["0"])}))
    symbols = [str(n) for n in range(1000)]
    table.append({"symbol": symbols[1:]})
    assert table.snapshot().to_pandas()["symbol"].tolist() == symbols


def test_a_value_outside_a_polars_enum_does_not_come_back_as_null():
    side = pl.Enum(["bid"])
    first, second = {"side": "bid", "legs": ["bid"]}, {"side": "ask", "legs": ["ask"]}
    table = tt.create("t", pl.DataFrame([first], schema={"side": side, "legs": pl.List(side)}))
    table.append(second)
    assert table.snapshot().to_polars().to_dicts() == [first, second]


def test_long_integers_keep_their_digits_beside_a_null():
    column = tt.create("t", {"id": [2**60 + 1, None]}).snapshot().to_numpy("id")
    assert column.tolist() == [2**60 + 1, None]


def test_a_row_may_be_a_dataclass_or_a_row_of_a_frame(quotes):
    quote = make_dataclass("Quote", ["symbol", "bid"])
    frame = pd.DataFrame({"symbol": ["A", "E"], "bid": [math.nan, 5.0]})
    quotes.upsert(quote("C", 3.0))
    quotes.upsert([quote("D", 4.0)])
    quotes.upsert(frame.iloc[0])
    quotes.upsert(row for _, row in frame.tail(1).iterrows())
    assert [quotes.get(symbol)["bid"] for symbol in "ABCDE"] == [None, 2.5, 3.0, 4.0, 5.0]
    assert tt.create("t", quote("C", 3.0)).snapshot()[0] == {"symbol": "C", "bid": 3.0}


def test_columns_may_be_standard_containers_and_types_numpy_classes():
    table = tt.create("t", {"n": np.int32, "x": np.float32, "flag": np.bool_})
    table.append({"n": deque([1]), "x": array("d", [0.5]), "flag": (True,)})
    expected = {"n": pa.array([1], pa.int32()), "x": pa.array([0.5], pa.float32()), "flag": [True]}
    assert table.snapshot().to_arrow() == pa.table(expected)


def test_a_decimal_that_prints_back_the_same_fits_a_double(quotes):
    quotes.upsert({"symbol": "A", "bid": Decimal("0.1")})
    quotes.upsert(duckdb.sql("select 'B' as symbol, 78318.57 as bid"))
    assert [quotes.get(symbol)["bid"] for symbol in "AB"] == [0.1, 78318.57]


def test_duckdb_and_polars_read_a_snapshot_and_write_back(quotes):
    snapshot = quotes.snapshot()
    quotes.upsert(duckdb.sql("select symbol, size * 2 as size from snapshot"))
    quotes.upsert(snapshot.to_polars().select("symbol", pl.col("bid") + 1))
    assert quotes.get("B") == {"symbol": "B", "bid": 3.5, "size": 40}


def test_the_package_works_without_pyarrow_pandas_or_polars(run):
    run("""
        sys.modules.update(dict.fromkeys(["pyarrow", "pandas", "polars", "numpy"]))
        table = tt.create("t", {"id": "int64", "at": "timestamp[ns]"}, key="id")
        table.upsert({"id": [1], "at": [1001]})
        assert table.schema.names == ["id", "at"]
        assert table.schema.types == ["int64", "timestamp[ns]"]
        assert tt.create("copy", table.snapshot()).snapshot()[0] == {"id": 1, "at": 1001}
        assert "1001" in repr(table)
        try:
            table.snapshot().to_arrow()
            sys.exit("no error")
        except ImportError as error:
            assert "pip install pyarrow" in str(error)
    """)


def test_writes_go_on_while_another_thread_is_importing_a_library(run):
    run("""
        from decimal import Decimal
        from types import ModuleType
        for half_imported in ("pyarrow", "pandas", "polars", "numpy"):
            sys.modules[half_imported] = ModuleType(half_imported)
        table = tt.create("t", {"price": float, "id": int}, key="id")
        table.upsert({"price": Decimal("0.5"), "id": 1})
        table.upsert({"price": [1.5], "id": range(2, 3)})
        table.delete({1})
        assert table.snapshot().to_pylist() == [{"price": 1.5, "id": 2}]
    """)


def test_numpy_pandas_and_polars_go_in_without_pyarrow(run):
    run("""
        sys.modules["pyarrow"] = None
        import numpy as np, pandas as pd, polars as pl
        table = tt.create("t", {"n": np.arange(1), "text": np.array(["a"])})
        table.append(pd.DataFrame({"n": pd.array([None], "Int64"), "text": ["b"]}))
        table.append(pl.DataFrame({"n": [2], "text": ["c"]}))
        assert table.snapshot().to_polars().rows() == [(0, "a"), (None, "b"), (2, "c")]
    """)
