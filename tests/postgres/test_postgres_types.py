"""A value of every Arrow type arrives exactly, or as text, in both formats."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from sql_clients import refused

import ticktable as tt

SAME = object()
NANOS = 1_714_640_400_000_000_789
MOMENT = datetime(2024, 5, 2, 9, tzinfo=UTC)
TEXTS = ["", 'é\t"quoted" \\ and longer than twelve\n', "NULL"]
BYTES = [b"", b"\0\xff\\ and longer than twelve"]
POINT = pa.struct({"x": pa.float64(), "at": pa.timestamp("ns"), "tags": pa.list_(pa.string())})

# The Arrow type, its values, the Postgres type, and what Python gets if that is not the same.
CASES = [
    (pa.bool_(), [True, False], "bool", SAME),
    (pa.int8(), [-128, 127], "int2", SAME),
    (pa.uint8(), [255], "int2", SAME),
    (pa.int16(), [-(2**15)], "int2", SAME),
    (pa.uint16(), [2**16 - 1], "int4", SAME),
    (pa.int32(), [-(2**31)], "int4", SAME),
    (pa.uint32(), [2**32 - 1], "int8", SAME),
    (pa.int64(), [-(2**63), 2**63 - 1], "int8", SAME),
    (pa.uint64(), [0, 10_000, 2**64 - 1], "numeric", SAME),
    (pa.float16(), [np.float16(1.5)], "float4", [1.5]),
    (pa.float32(), [0.25, float("inf")], "float4", SAME),
    (pa.float64(), [0.1, 1e300, -5e-324, -float("inf")], "float8", SAME),
    (pa.decimal32(5, 2), [Decimal("-0.05"), Decimal("0.00")], "numeric", SAME),
    (pa.decimal64(15, 9), [Decimal("0.000000001"), Decimal("100000.000000000")], "numeric", SAME),
    (pa.decimal128(38, 10), [Decimal("9" * 28 + "." + "9" * 10)], "numeric", SAME),
    (pa.decimal128(5, -3), [Decimal("-12E3"), Decimal(0)], "numeric", SAME),
    (pa.decimal256(76, 40), [Decimal("-" + "12" * 18 + "." + "34" * 20)], "numeric", SAME),
    *[(it, TEXTS, "text", SAME) for it in (pa.string(), pa.large_string(), pa.string_view())],
    *[(it, BYTES, "bytea", SAME) for it in (pa.binary(), pa.large_binary(), pa.binary_view())],
    (pa.binary(2), [b"\0a"], "bytea", SAME),
    (pa.date32(), [date(1, 1, 1), date(9999, 12, 31)], "date", SAME),
    (pa.date64(), [date(1969, 12, 31)], "date", SAME),
    (pa.time32("s"), [time(23, 59, 59)], "time", SAME),
    (pa.time32("ms"), [time(0, 0, 0, 1000)], "time", SAME),
    (pa.time64("us"), [time(1, 2, 3, 40)], "time", SAME),
    (pa.time64("ns"), [1_000_000_001], "text", ["00:00:01.000000001"]),
    (pa.timestamp("s"), [datetime(1, 1, 1)], "timestamp", SAME),
    (pa.timestamp("us"), [datetime(1969, 12, 31, 23, 59, 59, 999_999)], "timestamp", SAME),
    (pa.timestamp("ms", "Asia/Kolkata"), [MOMENT], "timestamptz", SAME),
    (pa.timestamp("us", "-03:30"), [MOMENT], "timestamptz", SAME),
    (pa.timestamp("ns"), [-1], "text", ["1969-12-31 23:59:59.999999999"]),
    (pa.timestamp("ns", "Asia/Tokyo"), [NANOS], "text", ["2024-05-02 09:00:00.000000789+00"]),
    (pa.duration("s"), [timedelta(days=400, seconds=1), timedelta(0)], "interval", SAME),
    (pa.duration("us"), [timedelta(microseconds=-1)], "interval", SAME),
    (pa.duration("ns"), [-1], "text", ["-00:00:00.000000001"]),
    (
        pa.month_day_nano_interval(),
        [(-14, 1, 1)],
        "text",
        ["-1 years -2 mons +1 day 00:00:00.000000001"],
    ),
    (pa.dictionary(pa.int8(), pa.string()), ["b", "a", "b"], "text", SAME),
    (pa.list_(pa.int8()), [[1, None], []], "int2[]", SAME),
    (pa.large_list(pa.string()), [[*TEXTS, None, "{a,b}"]], "text[]", SAME),
    (pa.list_(pa.uint64(), 2), [[2**64 - 1, None]], "numeric[]", SAME),
    (pa.list_(pa.binary()), [BYTES], "bytea[]", SAME),
    (pa.list_(pa.timestamp("us", "UTC")), [[MOMENT]], "timestamptz[]", SAME),
    (pa.list_(pa.timestamp("ns")), [[1]], "text[]", [["1970-01-01 00:00:00.000000001"]]),
    (pa.list_(pa.list_(pa.int64())), [[[2**63 - 1], [], None]], "json", SAME),
    (pa.map_(pa.int32(), pa.bool_()), [[(1, True), (2, None)]], "json", [{"1": True, "2": None}]),
    (
        POINT,
        [{"x": float("nan"), "at": 1, "tags": TEXTS}],
        "json",
        [{"x": "NaN", "at": "1970-01-01 00:00:00.000000001", "tags": TEXTS}],
    ),
    (pa.null(), [], "text", SAME),
]


@pytest.fixture
def everything(store):
    """A table with a column for each case. Each has nulls after its values."""
    rows = 1 + max(len(values) for _, values, *_ in CASES)
    columns = {
        f"c{index}": pa.array(values + [None] * (rows - len(values)), kind)
        for index, (kind, values, *_) in enumerate(CASES)
    }
    tt.create("everything", pa.table(columns))


def check(rows):
    for (kind, values, _, expected), found in zip(CASES, zip(*rows, strict=True), strict=True):
        expected = values if expected is SAME else expected
        assert list(found) == expected + [None] * (len(found) - len(expected)), kind


@pytest.mark.parametrize("binary", [False, True])
def test_every_type_arrives(db, everything, binary):
    cursor = db.execute("SELECT * FROM everything", binary=binary)
    check(cursor.fetchall())
    types = [db.adapters.types[name] for _, _, name, _ in CASES]
    oids = [
        it.array_oid if "[]" in case[2] else it.oid for it, case in zip(types, CASES, strict=True)
    ]
    assert [column.type_code for column in cursor.description] == oids
    listed = db.execute("SELECT atttypid FROM pg_attribute ORDER BY attnum").fetchall()
    assert [oid for (oid,) in listed] == oids


@pytest.mark.parametrize("format", ["text", "binary"])
def test_every_type_is_copied(db, everything, format):
    with db.cursor().copy(f"COPY everything TO STDOUT (FORMAT {format})") as copy:
        copy.set_types([name for _, _, name, _ in CASES])
        check(list(copy.rows()))


def test_the_text_is_that_of_postgres(server):
    columns = {
        "float": [1e15, 1e14, 1e-5, -0.0, float("nan")],
        "day": pa.array([-719_163, 2_932_897, 0, 0, 0], pa.date32()),
    }
    tt.create("t", pa.table(columns))
    assert server.psql("COPY t TO STDOUT").splitlines() == [
        "1e+15\t0001-12-31 BC",
        "100000000000000\t10000-01-01",
        "1e-05\t1970-01-01",
        "-0\t1970-01-01",
        "NaN\t1970-01-01",
    ]


@pytest.mark.parametrize("binary", [False, True])
def test_a_time_out_of_range_is_an_error_and_never_null(db, binary):
    tt.create("t", pa.table({"at": pa.array([2**62], pa.timestamp("s"))}))
    with refused("22008", 'column "at"'):
        db.execute("SELECT * FROM t", binary=binary)
    assert db.execute("SELECT at::bigint FROM t").fetchone() == (2**62,)


def test_times_that_sql_makes_are_timestamps(db, everything):
    tt.create("t", pa.table({"at": pa.array([NANOS], pa.timestamp("ns", "UTC"))}))
    assert db.execute("SELECT at::timestamptz(6) FROM t").fetchone() == (MOMENT,)
    now, day, span = db.execute(
        "SELECT now(), TIMESTAMP '2024-05-02', INTERVAL '2 days'"
    ).fetchone()
    assert abs(now - datetime.now(UTC)) < timedelta(minutes=10)
    assert (day, span) == (datetime(2024, 5, 2), timedelta(days=2))
    db.execute("CREATE TABLE made (a timestamp, b timestamptz, c time)")
    db.execute("INSERT INTO made VALUES ('2024-05-02', '2024-05-02 18:00:00+09', '01:02:03')")
    assert db.execute("SELECT * FROM made").fetchone() == (day, MOMENT, time(1, 2, 3))
