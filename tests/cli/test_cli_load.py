"""`load`, without --follow."""

import json
import os
import random
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
from command_line import column, dumped, refusal, rows, run, run_json, size, write
from programs import LONG, attempt, command, eventually

import ticktable as tt

QUOTES = "symbol,bid,size\nA,10.5,1\nB,7.25,2\nA,11.0,3\n"
A, B = {"symbol": "A", "bid": 11.0, "size": 3}, {"symbol": "B", "bid": 7.25, "size": 2}


@pytest.fixture(autouse=True)
def folder(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("quotes.csv", QUOTES)


def state(store):
    """All that a failed load must leave alone."""
    tables = [(it["version"], it["columns"], dumped(it["name"])) for it in run_json("ls")]
    return sorted(os.listdir(store)), tables


def many_rows(count, first=0):
    return "".join(f"{n},{'x' * 40}\n" for n in range(first, first + count))


def test_a_table_without_a_key_is_created_and_appended_to():
    result = attempt("load", "quotes", "quotes.csv")
    assert result.stdout == ""
    assert result.stderr.startswith('loaded 3 rows; table "quotes" has 3 rows')
    assert attempt("load", "quotes", "-", "--quiet", input="SIZE,Symbol\n4,C\n").stderr == ""
    assert column("quotes", "symbol") == ["A", "B", "A", "C"]
    assert rows("quotes")[-1] == {"symbol": "C", "bid": None, "size": 4}


def test_a_table_with_a_key_is_upserted_into():
    run("load", "quotes", "quotes.csv", "--key", "Symbol")
    assert rows("quotes", by="symbol") == [A, B]
    run("load", "quotes", "-", input="symbol,bid\nB,8\n")
    assert rows("quotes", by="symbol") == [A, B | {"bid": 8.0}]


@pytest.mark.parametrize("key", [[], ["--key", "n"], ["--key", "n", "--order-by", "n:desc"]])
def test_a_large_load_is_one_commit(key):
    run("load", "t", "-", *key, input="n,text\n" + many_rows(1))
    table = tt.open("t")
    before = table.version
    run("load", "t", "-", *key, input="n,text\n" + many_rows(100_000, first=1))
    assert table.version == before + 1
    assert sorted(column("t", "n")) == list(range(100_001))
    run("check", "t")


@pytest.mark.parametrize("key", [[], ["--key", "symbol"]])
def test_replace_leaves_only_the_new_rows(key):
    run("load", "quotes", "quotes.csv", *key)
    run("load", "quotes", "-", "--replace", input="symbol,size\nB,9\n")
    assert rows("quotes") == [{"symbol": "B", "bid": None, "size": 9}]
    run("load", "quotes", "-", "--replace", input="[]")
    assert rows("quotes") == []


def test_a_new_table_takes_its_order_and_settings():
    options = "--key symbol,size --order-by bid:desc --order-by size"
    options += " --keep-versions 3 --max-bytes 64MiB --ring-bytes 1MB"
    for _ in range(2):
        run("load", "quotes", "quotes.csv", *options.split())
    assert column("quotes", "bid") == [11.0, 10.5, 7.25]
    stats = run_json("stats", "quotes")
    assert stats["key"] == ["symbol", "size"]
    expected = {"keep_versions": 3, "max_bytes": 64 << 20, "ring_bytes": 1_000_000}
    assert expected.items() <= stats["settings"].items()


def test_retention_applies_to_the_load():
    run("load", "last", "quotes.csv", "--keep-rows", "2")
    assert column("last", "size") == [2, 3]
    times = "at,n\n2024-05-02 09:00:00,1\n2024-05-02 09:06:00,2\n"
    run("load", "recent", "-", "--keep-for", "5m", "--time-column", "at", input=times)
    assert column("recent", "n") == [2]


def test_options_select_drop_and_type_columns():
    write("t.csv", 'id,"a,b",c=d,at\n1,2,3,2024-05-02T09:00:00Z\n')
    types = ["--type", "c=d=string", "--type", "at=timestamp[ms, tz=UTC]"]
    run("load", "typed", "t.csv", "--drop", r"id,a\,b", *types)
    assert rows("typed") == [{"c=d": "3", "at": datetime(2024, 5, 2, 9, tzinfo=UTC)}]
    run("load", "selected", "t.csv", "--select", "id", "--type", "id=int8")
    assert dumped("selected") == pa.table({"id": pa.array([1], pa.int8())})


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (b"a|b\n1|2\n", "--delimiter |", {"a": 1, "b": 2}),
        (b"1\t2\n", "--delimiter tab --no-header --names a,b", {"a": 1, "b": 2}),
        (b"x,y\na,b\n1,2\n", "--header-line 2", {"a": 1, "b": 2}),
        (b'a,b\n"x,2\n', "--no-quotes", {"a": '"x', "b": 2}),
        (b"a,b\n1\n", "--pad-rows", {"a": 1, "b": None}),
        (b"a,b\n x ,-999\n", "--trim --null -999", {"a": "x", "b": None}),
        (b"a;b\n1,234;2\n", "--decimal-mark comma", {"a": 1.234, "b": 2}),
        (b"a\n\xe9\n", "--encoding windows-1252", {"a": "é"}),
        (b"a\n01/02/2024\n", "--date-order dmy", {"a": datetime(2024, 2, 1).date()}),
        (b"a\n2024_32\n", "--date-format %Y_%j", {"a": datetime(2024, 2, 1).date()}),
        (b'{"x": {"y": [{"a": 1}]}}', "--array x.y", {"a": 1}),
        (b'{"a": [1]}', "--format jsonl --type a=json", {"a": "[1]"}),
    ],
)
def test_each_reading_option_reaches_the_reader(content, options, expected):
    run("load", "t", write("data", content, "wb"), *options.split())
    assert rows("t") == [expected]


def test_a_type_that_shows_late_holds_for_the_whole_file():
    write("late.csv", "n,text\n" + many_rows(200_000) + "0.5,x\n")
    run("load", "t", "late.csv")
    assert column("t", "n") == [*range(200_000), 0.5]


def test_the_field_to_delete_on_may_first_appear_late():
    events = "".join(f'{{"id": {n % 2}, "text": "{n:x>99}"}}\n' for n in range(200_000))
    write("events.jsonl", events + '{"id": 0, "gone": true}\n')
    run("load", "t", "events.jsonl", "--key", "id", "--delete-when", "gone=true")
    assert column("t", "id") == [1]


def test_a_declared_type_leaves_the_tables_own_alone():
    tt.create("t", {"n": "int64"})
    run("load", "t", "-", "--type", "n=int8", input="n\n1\n")
    assert dumped("t") == pa.table({"n": [1]})


def test_parquet_converts_to_the_types_of_the_table():
    tt.create("t", {"n": "int8"})
    pa.parquet.write_table(pa.table({"n": [1, 2]}), "fits.parquet")
    pa.parquet.write_table(pa.table({"n": [1, 300]}), "large.parquet")
    run("load", "t", "fits.parquet")
    assert 'large.parquet: row 2: table "t": column "n": 300' in refusal(
        "load", "t", "large.parquet"
    )
    assert dumped("t") == pa.table({"n": pa.array([1, 2], pa.int8())})


def test_json_adds_columns_and_csv_does_so_when_told():
    run("load", "t", "-", input='{"a": 1}')
    run("load", "t", "-", input='{"a": 2, "b": "x"}')
    assert "--widen" in refusal("load", "t", "-", input="a,c\n3,4\n")
    run("load", "t", "-", "--widen", input="a,c\n3,4\n")
    assert dumped("t").to_pydict() == {"a": [1, 2, 3], "b": [None, "x", None], "c": [None, None, 4]}


@pytest.mark.parametrize("key", [[], ["--key", "id"]])
def test_widening_keeps_the_rows_that_were_there(key):
    run("load", "t", "-", *key, input='{"id": 1, "n": 1, "mixed": "x", "s": {"a": 1}}')
    wider = '{"id": 2, "n": 0.5, "mixed": [1], "s": {"b": 2}}'
    assert "--widen" in refusal("load", "t", "-", input=wider)
    run("load", "t", "-", "--widen", input=wider)
    run("load", "t", "-", input='{"id": 3, "mixed": "y"}')
    assert rows("t", by="id") == [
        {"id": 1, "n": 1.0, "mixed": '"x"', "s": {"a": 1, "b": None}},
        {"id": 2, "n": 0.5, "mixed": "[1]", "s": {"a": None, "b": 2}},
        {"id": 3, "n": None, "mixed": '"y"', "s": None},
    ]


@pytest.mark.parametrize("files", [1, 3])
def test_events_become_upserts_and_deletes_in_order(files):
    rng, model = random.Random(files), {}
    for _ in range(files):
        lines = ["id,n,action"]
        for n in range(30_000):
            key, action = rng.randrange(300), rng.choice(["set", "set", "gone", "void"])
            lines.append(f"{key},{n},{action}")
            model[key] = {"id": key, "n": n} if action == "set" else None
        options = "--key id --delete-when action=gone --delete-when Action=void --drop action"
        run("load", "t", "-", *options.split(), input="\n".join(lines))
        assert rows("t", by="id") == [model[key] for key in sorted(model) if model[key]]


@pytest.mark.parametrize(
    ("condition", "kept", "deleted"),
    [
        ("v=0", 0.5, 0.0),
        ("v=true", None, True),
        ("v=", 1, None),
        ("v=", "x", ""),
        ("v=a=b", "a", "a=b"),
    ],
)
def test_the_value_to_delete_on_is_read_in_the_columns_type(condition, kept, deleted):
    events = [{"id": 1, "v": kept}, {"id": 2, "v": kept}, {"id": 1, "v": deleted}]
    run("load", "t", "-", "--key", "id", "--delete-when", condition, input=json.dumps(events))
    assert rows("t") == [{"id": 2, "v": kept}]


def test_the_column_to_delete_on_need_not_be_stored():
    events = "id,n,op\n1,1,put\n2,2,put\n1,,del\n"
    run(
        "load", "t", "-", "--key", "id", "--select", "id,n", "--delete-when", "op=del", input=events
    )
    run("load", "t", "-", "--delete-when", "op=del", input="id,op\n2,del\n2,put\n")
    assert rows("t") == [{"id": 2, "n": None}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("new missing.csv", "missing.csv: No such file"),
        ("new .", "directory"),
        ("a/b quotes.csv", "slash"),
        ("new quotes.csv --key id", '--key: there is no column "id" among "symbol", "bid"'),
        ("new quotes.csv --order-by bid:down", '--order-by: there is no column "bid:down"'),
        ("new quotes.csv --select ask", "ask"),
        ("new quotes.csv --type bid", "COLUMN=TYPE"),
        ("new quotes.csv --type bid=money", "money"),
        ("new quotes.csv --type bid=int8", "line 2"),
        ("new quotes.csv --format xml", "possible values"),
        ("new quotes.csv --delimiter ab", "one ASCII character"),
        ("new quotes.csv --keep-for 5m", "--time-column"),
        ("new quotes.csv --keep-for 5m --time-column bid", "timestamp"),
        ("new quotes.csv --key symbol --keep-rows 5", "keep_rows"),
        ("new quotes.csv --max-bytes 1KiB", "max_bytes"),
        ("new quotes.csv --from-start", "--follow"),
        ("new quotes.csv --delete-when size=0", "needs a table with a key"),
        ("quotes quotes.csv --delete-when size", "COLUMN=VALUE"),
        ("quotes quotes.csv --delete-when op=del", 'there is no column "op"'),
        ("quotes quotes.csv --delete-when size=none", 'is int64, so it is never "none"'),
        ("quotes quotes.csv --key size", "exists with --key symbol, not size"),
        ("quotes quotes.csv --order-by bid:desc", "exists with no --order-by, not bid:desc"),
        ("quotes quotes.csv --keep-versions 2", "exists with --keep-versions 1, not 2"),
        ("quotes quotes.csv --drop symbol", "a key cannot be null or missing"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(store, arguments, message):
    run("load", "quotes", "quotes.csv", "--key", "symbol")
    before = state(store)
    assert message in refusal("load", *arguments.split())
    assert state(store) == before


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("bad_line", ["1,x,extra", ",no key"])
def test_a_bad_last_line_is_named_and_changes_nothing(store, exists, bad_line):
    if exists:
        run("load", "t", "-", "--key", "n", input="n\n1\n")
    before = state(store)
    write("bad.csv", f"n,text\n{many_rows(150_000)}{bad_line}\n")
    message = refusal("load", "t", "bad.csv", "--key", "n", "--replace", "--widen")
    assert "bad.csv: line 150002" in message
    assert state(store) == before


def test_a_load_that_does_not_fit_changes_nothing(store):
    run("load", "t", "-", "--max-bytes", "2MiB", input="n,text\n" + many_rows(10))
    before = state(store)
    assert "max_bytes" in refusal("load", "t", "-", input="n,text\n" + many_rows(150_000))
    assert state(store) == before
    run("check", "t")


def unnamed_bytes(process, store):
    """The memory of the tables that a process has made and not yet named."""
    try:
        files = list(Path(f"/proc/{process.pid}/fd").iterdir())
        return sum(it.stat().st_blocks * 512 for it in files if f"{store}/#" in os.readlink(it))
    except FileNotFoundError:
        return 0


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_load_leaves_no_trace(store, start, exists):
    if exists:
        run("load", "t", "-", "--key", "n", input="n,text\n1,x\n")
    before = state(store)
    write("large.csv", "n,text\n" + many_rows(1_500_000))
    loader = start(command("load", "t", "large.csv", "--key", "n"))
    eventually(lambda: unnamed_bytes(loader, store) > 2 << 20)
    loader.kill()
    assert loader.wait() < 0
    assert state(store) == before


def test_a_load_killed_in_its_commit_changes_nothing(store, start):
    run("load", "t", "-", "--key", "n", input="n,text\n1,x\n")
    before, file = state(store), Path(store, "t.tick")
    write("large.csv", "n,text\n" + many_rows(1_000_000))
    loader = start(command("load", "t", "large.csv"))
    eventually(lambda: file.stat().st_blocks * 512 > 8 << 20)
    loader.kill()
    assert loader.wait() < 0
    assert state(store) == before
    run("check", "t")


def test_a_slow_source_holds_up_no_other_writer(start):
    table = tt.create("t", {"n": "int64", "text": "string"})
    loader = start(command("load", "t", "-"), stdin=subprocess.PIPE)
    loader.stdin.write("n,text\n" + many_rows(100_000))
    loader.stdin.flush()
    tt.open("t", write_timeout=60).append({"n": -1})
    assert len(table) == 1
    loader.stdin.close()
    assert loader.wait() == 0
    assert size("t") == 100_001


def peak_private_bytes(start, *arguments):
    process, peak = start(command(*arguments)), 0
    status = Path(f"/proc/{process.pid}/status")

    def has_ended():
        nonlocal peak
        _, found, rest = status.read_text().partition("RssAnon:")
        peak = max(peak, int(rest.split()[0]) * 1024) if found else peak
        return not found

    eventually(has_ended)
    assert process.wait() == 0
    return peak


@pytest.mark.parametrize("key", [[], ["--key", "n"]])
def test_private_memory_stays_far_below_the_files_size(start, key):
    with open("large.csv", "w") as file:
        file.write("n,text\n")
        file.writelines(f"{n},{n:x>990}\n" for n in range(1_000_000 if LONG else 300_000))
    for _creating_then_adding in range(2):
        peak = peak_private_bytes(start, "load", "t", "large.csv", *key)
        assert 0 < peak < 150 << 20
    os.remove("large.csv")


def test_a_json_document_that_is_not_in_the_named_encoding_is_refused(tmp_path):
    file = tmp_path / "names.json"
    file.write_bytes(b'[{"name": "Bo"}, {"name": "Zo\xeb "}]')
    assert "not Shift_JIS text" in refusal("load", "t", file, "--encoding", "shift_jis")
    assert tt.tables() == []
