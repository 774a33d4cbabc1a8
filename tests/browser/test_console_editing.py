"""What the console shows of each type, and what an edit writes."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
from playwright.sync_api import expect
from programs import PATIENCE_SECONDS

import ticktable as tt

WIDE = {"viewport": {"width": 3400, "height": 500}}

# The type, what is typed, the value by pyarrow, and how it then reads if that differs.
EDITS = [
    (pa.int64(), "-9223372036854775807", -(2**63) + 1),
    (pa.uint64(), "18446744073709551615", 2**64 - 1),
    (pa.float32(), "0.1", 0.1),
    (pa.float64(), "1e-300", 1e-300),
    (pa.decimal128(30, 9), "-123456789012345678901.000000009", None),
    (pa.decimal64(6, 2), "7.5", Decimal("7.50"), "7.50"),
    (
        pa.timestamp("ns", "Asia/Tokyo"),
        "2024-05-02T09:00:00.123456789+09:00",
        1714608000_123456789,
        "2024-05-02 00:00:00.123456789Z",
    ),
    (pa.timestamp("us"), "1969-12-31 23:59:59.999999", -1),
    (pa.date32(), "2024-02-29", date(2024, 2, 29)),
    (pa.time64("ns"), "09:30:00.000000001", 34_200_000_000_001),
    (pa.duration("ms"), "-5", -5),
    (pa.bool_(), "false", False),
    (pa.string_view(), " naïve 🙂 and longer than a view ", " naïve 🙂 and longer than a view "),
    (pa.dictionary(pa.int8(), pa.string()), "null", "null"),
    (pa.binary(), "0x00ff", b"\x00\xff"),
]


def test_an_edit_reaches_a_subscriber_and_changes_only_its_cell(console):
    rows = {"id": [2**62 + 1, 2**62 + 2], "bid": [1.5, 2.5], "size": [10, 20]}
    table = tt.create("quotes", rows, key="id")
    grid = console("quotes")
    grid.cell(0, 0).click()
    with table.subscribe(since=table.version) as subscription:
        for key in ["ArrowDown", "ArrowRight", "7", ".", "2", "5"]:
            grid.page.keyboard.press(key)
        table.upsert({"id": 2**62 + 2, "size": 21})
        grid.page.keyboard.press("Enter")
        _, update = (subscription.poll(PATIENCE_SECONDS) for _ in range(2))
    assert update.modified.to_pylist() == [{"id": 2**62 + 2, "bid": 7.25, "size": 21}]
    grid.shows("bid", ["1.50", "7.25"])
    expect(grid.element).to_be_focused()

    grid.page.keyboard.press("F2")
    grid.page.get_by_role("button", name="Set null").click()
    grid.shows("bid", ["1.50", "null"])


def test_every_type_is_edited_exactly(console):
    key = pa.schema({"at": pa.timestamp("ns"), "name": pa.string(), "lot": pa.decimal128(20, 1)})
    schema = pa.schema([*key, *((f"c{n}", edit[0]) for n, edit in enumerate(EDITS))])
    table = tt.create("types", schema, key=key.names)
    table.upsert({"at": 2**60 + 1, "name": "\ufeffx", "lot": Decimal("0.1")})
    grid = console("types", **WIDE)
    for n, (kind, typed, value, *shown) in enumerate(EDITS):
        grid.edit(0, n + len(key), typed)
        grid.shows(f"c{n}", shown or [typed])
        expected = pa.array([Decimal(typed) if value is None else value], kind)
        assert table.snapshot().to_arrow()[f"c{n}"].to_pylist() == expected.to_pylist()
    assert len(table) == 1


def test_nested_and_encoded_values_are_readable(console):
    moment = pa.struct({"at": pa.timestamp("ns"), "tags": pa.list_(pa.string())})
    choice = pa.UnionArray.from_sparse(pa.array([1], pa.int8()), [pa.array([1]), pa.array(["b"])])
    columns = [
        (
            pa.array([{"at": 1, "tags": ["a", None]}], moment),
            '{at: 1970-01-01 00:00:00.000000001, tags: ["a", null]}',
        ),
        (pa.array([[1, 2]], pa.list_view(pa.int64())), "[1, 2]"),
        (pa.array([[1.5, 2]], pa.list_(pa.float32(), 2)), "[1.5, 2]"),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), '[{key: "k", value: 1}]'),
        (pa.RunEndEncodedArray.from_arrays([1], ["run"]), "run"),
        (
            pa.array([(1, 2, -3)], pa.month_day_nano_interval()),
            "{months: 1, days: 2, nanoseconds: -3}",
        ),
        (pa.array([2**63 - 1], pa.timestamp("s")), "9223372036854775807"),
        (pa.array([Decimal("-0.05")], pa.decimal256(50, 2)), "-0.05"),
        (pa.array([float("nan")]), "NaN"),
        (pa.array([1.5], pa.float16()), "1.5"),
        (pa.nulls(1), "null"),
        (choice, "b"),
    ]
    tt.create("nested", pa.table({f"c{n}": array for n, (array, _) in enumerate(columns)}))
    grid = console("nested", **WIDE)
    grid.shows("c11", ["b"])
    assert [*grid.rows()[0].values()] == ["0", *(text for _, text in columns)]


def test_a_refused_edit_shows_its_reason_and_writes_nothing(console):
    types = {"id": "int64", "n": "int8", "price": "decimal128(6, 2)", "at": "timestamp[ms, tz=UTC]"}
    table = tt.create("t", types, key="id")
    version = table.upsert({"id": 1})
    grid = console("t")
    for column, typed, reason in [
        (1, "128", "128"),
        (1, "1.5", "a whole number"),
        (2, "1.005", "1.005"),
        (3, "2024-02-30 00:00Z", "Expected a time"),
        (3, "2024-02-28 00:00", "with Z or an offset"),
        (3, "2024-02-28 00:00:00.0001Z", "no finer than"),
    ]:
        grid.begin_edit(0, column, typed)
        assert reason in grid.refusal()
    assert table.version == version

    grid.begin_edit(0, 3, "2024-02-28 00:00Z")
    table.cast_column("at", "timestamp[ns, tz=UTC]")
    expect(grid.element).to_contain_text("timestamp[ns]")
    assert "column has changed" in grid.refusal()


def test_an_edit_keeps_to_its_row_when_rows_move_and_does_not_bring_back_a_deleted_one(console):
    table = tt.create("t", {"id": [5, 6], "n": [0, 0]}, key="id", order_by=["id"])
    grid = console("t")
    grid.begin_edit(0, 1, "1")
    table.upsert({"id": 4, "n": 0})
    grid.shows("id", ["4", "5", "6"])
    grid.page.keyboard.press("Enter")
    grid.shows("n", ["0", "1", "0"])

    grid.begin_edit(2, 1, "2")
    table.delete(6)
    grid.until(lambda: grid.column("id") == ["4", "5"])
    assert "row" in grid.refusal()
    assert 6 not in table


def test_no_edit_is_offered_for_a_key_a_table_without_one_or_a_read_only_server(console, server):
    tt.create("keyed", {"id": [1], "n": [1]}, key="id")
    tt.create("plain", {"id": [1], "n": [1]})

    def offers_edit(table, column):
        grid = console(table)
        grid.cell(0, column).dblclick()
        button = grid.page.get_by_role("button", name="Edit", exact=True)
        return grid.editor.is_visible() or (button.is_visible() and button.is_enabled())

    assert offers_edit("keyed", 1)
    assert not offers_edit("keyed", 0)
    assert not offers_edit("plain", 1)
    server.kill()
    server.start("--read-only")
    assert not offers_edit("keyed", 1)
