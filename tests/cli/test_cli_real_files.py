"""Public data loads with one command, and dumps as pyarrow or DuckDB reads it."""

import gzip
import json
from itertools import islice

import pyarrow as pa
import pyarrow.csv
import pytest
from command_line import dumped, run
from programs import BITSTAMP
from reference_book import ReferenceBook, as_tuples

pytestmark = pytest.mark.usefixtures("store")

EMPTY_IS_NULL = pa.csv.ConvertOptions(null_values=[""], strings_can_be_null=True)


def data(name):
    path = BITSTAMP.parents[1] / name
    if not path.exists():
        pytest.skip(f"{name} is not on this machine")
    return path


@pytest.mark.parametrize("name", ["orders-2026-05-02.csv.gz", "trades-2026-05-02.csv"])
def test_bitstamp(name):
    path = data(f"bitstamp/{name}")
    run("load", "t", path)
    assert dumped("t") == pa.csv.read_csv(path)


def test_bitstamp_events_give_duckdbs_order_book(bitstamp_feed):
    options = ["--key", "id", "--delete-when", "action=deleted"]
    with gzip.open(bitstamp_feed, "rt") as feed:
        run("load", "book", "-", *options, input="".join(islice(feed, 1 + 200_000)))
    book = as_tuples(dumped("book", "--select", "id,price,volume,direction"))
    assert sorted(book) == ReferenceBook(bitstamp_feed).query(200_000, "FROM book ORDER BY id")
    run("load", "book", bitstamp_feed, *options)
    assert len(dumped("book")) == 0


def test_nasdaq():
    path = data("nasdaq/nasdaq-listed-symbols.csv")
    run("load", "t", path)
    expected = pa.csv.read_csv(path, convert_options=EMPTY_IS_NULL).to_pylist()
    assert dumped("t").to_pylist() == [row for row in expected if any(row.values())]


def test_gdelt():
    path = data("gdelt/events-sample.tsv")
    run("load", "t", path, "--no-header")
    loaded = dumped("t")
    # Event codes such as 043 are text, where pyarrow would read 43.
    codes = {f"column_{n}": pa.string() for n in (27, 28, 29)}
    expected = pa.csv.read_csv(
        path,
        pa.csv.ReadOptions(column_names=[f"column_{n}" for n in range(1, 62)]),
        pa.csv.ParseOptions(delimiter="\t"),
        pa.csv.ConvertOptions(column_types=codes, null_values=[""], strings_can_be_null=True),
    )
    assert loaded.to_pylist() == expected.to_pylist()


def test_usgs():
    path = data("usgs/earthquakes.json")
    run("load", "t", path, "--array", "features")
    features = json.loads(path.read_text())["features"]
    assert dumped("t").to_pylist() == pa.Table.from_pylist(features).to_pylist()
    assert json.loads(run("dump", "t", "--format", "json")) == features
