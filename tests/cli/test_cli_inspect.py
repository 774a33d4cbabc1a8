"""ls, stats, check and drop."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from command_line import refusal, run, run_json
from programs import attempt
from prometheus_client.parser import text_string_to_metric_families

import ticktable as tt

pytestmark = pytest.mark.usefixtures("store")


@pytest.fixture
def bids(store):
    columns = {"id": "int64", "price": "float64", "at": "timestamp[ms, tz=UTC]"}
    table = tt.create("bids", columns, key="id", order_by=[("price", "descending")])
    table.configure(keep_for=timedelta(minutes=5), time_column="at", max_bytes=1 << 30)
    table.upsert({"id": [1, 2], "price": [9.5, 10.0]}, source="feed", sequence=7)
    return table


@pytest.fixture
def slow_reader(bids):
    """This process holds version 1, and has yet to read three commits."""
    with bids.snapshot(), bids.subscribe(since=1):
        for price in (1.0, 2.0, 3.0):
            bids.upsert({"id": 1, "price": price})
        yield


def test_ls_lists_each_table_with_its_kind_and_size(bids):
    tt.create("log", {"n": list(range(1200))})
    tt.create("quotes", {"symbol": "string"}, key="symbol")
    assert [line.split()[:5] for line in run("ls").splitlines()] == [
        ["NAME", "KIND", "ROWS", "COLUMNS", "VERSION"],
        ["bids", "sorted", "2", "3", "1"],
        ["log", "append", "1,200", "1", "0"],
        ["quotes", "keyed", "0", "1", "0"],
    ]
    assert run_json("ls") == run_json("stats") == [run_json("stats", it) for it in tt.tables()]


def test_an_empty_store_lists_nothing():
    assert run("ls") == ""
    assert run_json("ls") == []


def test_store_may_come_before_or_after_the_command(tmp_path):
    tt.create("elsewhere", {"n": "int64"}, store=tmp_path)
    assert run_json("ls") == []
    assert "elsewhere" in run("--store", tmp_path, "ls")
    assert "elsewhere" in run("ls", "--store", tmp_path)


def test_a_store_that_everyone_may_write_to_is_refused(tmp_path):
    tmp_path.chmod(0o777)
    assert "cannot use the store" in refusal("ls", "--store", tmp_path)


def test_stats_describes_the_table(bids):
    bids.tag("approved")
    stats = run_json("stats", "bids")
    assert abs(datetime.fromisoformat(stats.pop("committed_at")) - datetime.now(UTC)).days == 0
    assert 0 < stats.pop("ring_bytes") < stats.pop("bytes")
    assert stats == {
        "name": "bids",
        "id": str(bids.id),
        "kind": "sorted",
        "version": 1,
        "stale": None,
        "rows": 2,
        "columns": [
            {"name": "id", "type": "int64", "nullable": True},
            {"name": "price", "type": "double", "nullable": True},
            {"name": "at", "type": "timestamp[ms, tz=UTC]", "nullable": True},
        ],
        "key": ["id"],
        "order_by": [{"name": "price", "descending": True}],
        "settings": {
            "keep_rows": None,
            "keep_for_seconds": 300,
            "time_column": "at",
            "keep_versions": 1,
            "max_bytes": 1 << 30,
            "ring_bytes": 16 << 20,
        },
        "tags": {"approved": 1},
        "positions": {"feed": 7},
        "readers": [],
    }


def test_stats_names_who_holds_memory_and_who_lags(slow_reader):
    program = Path("/proc/self/comm").read_text().strip()
    assert run_json("stats", "bids")["readers"] == [
        {"pid": os.getpid(), "program": program, "pins": [1], "lags": [3]}
    ]
    last_line = " ".join(run("stats", "bids").splitlines()[-1].split())
    assert last_line == f"{os.getpid()} {program} version 1 (3 behind) 1 (3 commits behind)"


def test_prometheus_reads_the_metrics(slow_reader):
    odd = 'a "b"\\\n'
    tt.create('say "hi"', {"n": "int64"}).append({"n": 1}, source=odd, sequence=5)
    samples = {
        (sample.name, *sorted(sample.labels.items())): sample.value
        for family in text_string_to_metric_families(run("stats", "--prometheus"))
        for sample in family.samples
    }
    table, pid = ("table", "bids"), ("pid", str(os.getpid()))
    assert samples["ticktable_rows", table] == 2
    assert samples["ticktable_version", table] == 4
    assert samples["ticktable_memory_limit_bytes", table] == 1 << 30
    assert samples["ticktable_reader_pins", pid, table] == 1
    assert samples["ticktable_reader_pin_age_versions", pid, table] == 3
    assert samples["ticktable_reader_lag_commits", pid, table] == 3
    assert samples["ticktable_source_position", ("source", odd), ("table", 'say "hi"')] == 5


def test_names_never_reach_the_terminal_as_controls():
    tt.create("t", {"a\x1b[2J\x9b\u202e": "int64"})
    assert r"a\u{1b}[2J\u{9b}\u{202e}" in run("stats", "t")
    assert r"no\u{1b}[2J.csv" in refusal("load", "t", "no\x1b[2J.csv")


def test_check_passes_sound_tables(bids):
    tt.create("log", {"n": [1]})
    assert run("check") == "bids: ok\nlog: ok\n"
    assert run_json("check", "log") == [{"name": "log", "ok": True, "error": None}]


def test_check_finds_damage_inside_the_rows(store):
    tt.create("words", {"word": ["unmistakable"]})
    path = Path(store, "words.tick")
    with path.open("r+b") as file:
        file.seek(path.read_bytes().rindex(b"unmistakable"))
        file.write(b"\xff")
    assert "damaged" in refusal("check", "words")
    result = attempt("check", "--json")
    assert result.returncode == 1
    assert [verdict["ok"] for verdict in json.loads(result.stdout)] == [False]


def test_an_unreadable_table_hides_no_other_and_can_be_dropped(store, bids):
    Path(store, "bad.tick").write_bytes(b"not a table")
    for arguments in (["ls"], ["stats", "--prometheus"], ["check"]):
        result = attempt(*arguments)
        assert result.returncode == 1
        assert "bids" in result.stdout
        assert 'table "bad"' in result.stderr
    run("drop", "bad")
    assert tt.tables() == ["bids"]


def test_drop_removes_all_the_tables_or_none():
    for name in "abc":
        tt.create(name, {"n": "int64"})
    assert "nothing was dropped" in refusal("drop", "a", "typo")
    assert tt.tables() == ["a", "b", "c"]
    run("drop", "a", "b")
    run("drop", "--missing-ok", "typo", "c")
    assert tt.tables() == []


@pytest.mark.parametrize("name", ["stats", "check", "drop", "watch", "dump"])
def test_a_missing_table_is_named(name):
    assert 'table "typo": there is no such table' in refusal(name, "typo")
