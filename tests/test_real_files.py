"""Files that other programs wrote load with one command, and dump as those programs read them."""

import csv
import io
import json

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet
import pytest
from programs import ROOT, command, output_of

DATA = ROOT.parent / "shared" / "data"

pytestmark = pytest.mark.usefixtures("store")


def data(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public file {name} is not on this machine")
    return DATA / name


def ticktable(*arguments, stdin=None):
    return output_of(command(*arguments), text=False, input=stdin)


def dump():
    return pa.ipc.open_stream(ticktable("dump", "t", "--format", "arrow")).read_all()


def load(*arguments, stdin=None):
    ticktable("load", "t", *arguments, stdin=stdin)
    return dump()


def read_csv(source):
    convert = pyarrow.csv.ConvertOptions(null_values=[""], strings_can_be_null=True)
    return pyarrow.csv.read_csv(source, convert_options=convert)


@pytest.mark.parametrize("name", ["orders-2026-05-02.csv.gz", "trades-2026-05-02.csv"])
def test_bitstamp_loads_as_pyarrow_reads_it(name):
    path = data(f"bitstamp/{name}")
    expected = read_csv(path)
    assert load(path).equals(expected)
    assert read_csv(io.BytesIO(ticktable("dump", "t", "--format", "csv"))).equals(expected)


def test_nasdaq_loads_as_pyarrow_reads_it_but_for_its_empty_row():
    path = data("nasdaq/nasdaq-listed-symbols.csv")
    expected = read_csv(path)
    assert set(expected.to_pylist()[-1].values()) == {None}
    loaded = load(path)
    assert loaded.equals(expected[:-1])
    assert "NA" in loaded["Symbol"].to_pylist()


def test_gdelt_loads_as_duckdb_reads_it_with_the_zeros_of_its_codes():
    path = data("gdelt/events-sample.tsv")
    expected = duckdb.read_csv(str(path), header=False, sep="\t").to_arrow_table()
    loaded = load(path, "--no-header")
    assert loaded.shape == (100, 61)
    assert loaded.columns == expected.columns
    with path.open(newline="") as file:
        codes = [row[26] for row in csv.reader(file, delimiter="\t")]
    assert loaded["column_27"].to_pylist() == codes and codes[0] == "043"


def test_usgs_loads_as_pyarrow_reads_its_features():
    path = data("usgs/earthquakes.json")
    features = json.loads(path.read_text())["features"]
    assert load(path, "--array", "features").equals(pa.Table.from_pylist(features))
    lines = ticktable("dump", "t", "--format", "jsonl").splitlines()
    assert [json.loads(line) for line in lines] == features


TYPED = pa.table(
    {
        "id": pa.array([1, None, 3], pa.int32()),
        "price": pa.array([100, 250, None], pa.int32()).cast(pa.decimal128(12, 2)),
        "at": pa.array([0, 1_777_689_383_201, None], pa.timestamp("ms", "Europe/Oslo")),
        "tags": [["a", None], [], None],
        "quote": [{"bid": 1.5}, None, {"bid": None}],
        "raw": [b"\x00\xff", b"a", None],
    }
)


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_parquet_from_pyarrow_goes_in_and_comes_out_the_same(codec, tmp_path):
    pyarrow.parquet.write_table(TYPED, tmp_path / "in", compression=codec, row_group_size=2)
    assert load("-", stdin=(tmp_path / "in").read_bytes()).equals(TYPED)
    ticktable("dump", "t", tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").equals(TYPED)


@pytest.mark.parametrize("codec", ["uncompressed", "lz4", "zstd"])
def test_feather_from_pyarrow_goes_in_and_comes_out_the_same(codec, tmp_path):
    pyarrow.feather.write_feather(TYPED, tmp_path / "in", compression=codec)
    assert load(tmp_path / "in").equals(TYPED)
    ticktable("dump", "t", tmp_path / "out.arrow")
    assert pyarrow.feather.read_table(tmp_path / "out.arrow").equals(TYPED)


@pytest.mark.parametrize("text", ["csv", "tsv", "json", "jsonl"])
def test_a_table_dumped_as_text_loads_back_into_its_types(text, tmp_path):
    pyarrow.feather.write_feather(TYPED, tmp_path / "in")
    load(tmp_path / "in")
    ticktable("dump", "t", tmp_path / f"out.{text}.gz")
    assert load(tmp_path / f"out.{text}.gz").equals(pa.concat_tables([TYPED, TYPED]))
