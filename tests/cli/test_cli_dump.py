"""`dump`, with and without --follow."""

import csv
import json
import os
import random
import resource
import signal
import subprocess
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pytest
from command_line import dumped, refusal, rows, run, run_json, write
from programs import command, eventually

import ticktable as tt

DATA = pa.table({"id": [1, 2, 3], "text": ['a "b", c', "é\nf", "=1+1"], "x": [0.1, None, -2.5]})


@pytest.fixture(autouse=True)
def table(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tt.create("t", DATA, key="id", order_by=["id"], keep_versions=3)


@pytest.fixture
def follow(start):
    def follow(*options, table="t"):
        line = command("dump", table, "--follow", *options)
        return start(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    return follow


def next_version(follower):
    """The changes up to the next `_last`."""
    changes = [json.loads(follower.stdout.readline())]
    while not changes[-1]["_last"]:
        changes.append(json.loads(follower.stdout.readline()))
    assert len({change["_version"] for change in changes}) == 1
    return changes


def summary(changes):
    return [(change["_change"], change.get("id")) for change in changes]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("t.csv", pa.csv.read_csv),
        ("t.csv.gz", pa.csv.read_csv),
        (
            "t.tsv",
            lambda name: pa.csv.read_csv(name, parse_options=pa.csv.ParseOptions(delimiter="\t")),
        ),
        ("t.jsonl.zst", pa.json.read_json),
        ("t.json", lambda name: pa.table(duckdb.read_json(name))),
        ("t.parquet", pa.parquet.read_table),
        ("t.arrow", lambda name: pa.ipc.open_file(name).read_all()),
        ("t.arrows", lambda name: pa.ipc.open_stream(name).read_all()),
    ],
)
def test_the_files_name_chooses_the_format(name, read):
    assert run("dump", "t", name) == ""
    assert read(name).to_pylist() == DATA.to_pylist()
    assert os.listdir() == [name]
    run("load", "again", name)
    assert rows("again") == DATA.to_pylist()


def test_standard_output_is_csv_unless_told():
    assert pa.csv.read_csv(pa.py_buffer(run("dump", "t", text=False))) == DATA
    assert dumped("t") == DATA


def test_an_empty_table_still_has_its_columns():
    tt.create("empty", DATA.schema)
    assert run("dump", "empty") == "id,text,x\n"
    assert dumped("empty").schema == DATA.schema


def test_options_choose_columns_rows_and_version(table):
    assert dumped("t", "--select", "x,ID") == DATA.select(["x", "id"])
    assert dumped("t", "--head", "2") == DATA[:2]
    assert dumped("t", "--tail", "1") == DATA[2:]
    assert len(dumped("t", "--tail", "0")) == 0
    table.tag("approved")
    table.drop_column("x")
    assert dumped("t", "--at", "0") == DATA
    assert dumped("t", "--at", "approved", "--select", "x") == DATA.select(["x"])


def test_text_for_a_spreadsheet_is_never_a_formula():
    run("dump", "t", "t.csv", "--spreadsheet")
    with open("t.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[-1] == ["3", "'=1+1", "-2.5"]


def test_a_failed_dump_leaves_the_old_file_and_a_good_one_keeps_its_mode():
    os.chmod(write("t.csv", "old"), 0o600)

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    message = refusal("dump", "t", "t.csv", preexec_fn=limit_file_size, restore_signals=False)
    assert 'cannot write to "t.csv"' in message
    assert (os.listdir(), Path("t.csv").read_text()) == (["t.csv"], "old")
    run("dump", "t", "t.csv")
    assert os.stat("t.csv").st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("t.xlsx", "--format"),
        ("missing/t.csv", 'cannot write to "missing/t.csv": No such file'),
        ("/dev/full", "No space left"),
        ("t.csv --select ask", 'no column "ask"'),
        ("t.csv --at 9", "version 9"),
        ("t.csv --at typo", "typo"),
        ("t.parquet --spreadsheet", "is for csv and tsv"),
        ("t.parquet --follow", "with --follow use"),
        ("--follow --head 1", "cannot be used with"),
        ("--since 1", "--follow"),
        ("--follow --since abc:1", "not a table id"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(arguments, message):
    assert message in refusal("dump", "t", *arguments.split())
    assert os.listdir() == []


@pytest.mark.parametrize("order_by", [None, ["n"]])
def test_the_changes_rebuild_each_version(follow, order_by):
    table = tt.create("book", {"id": [0], "n": [0]}, key="id", order_by=order_by)
    follower, rng, model, replica = follow(table="book"), random.Random(1), {0: 0}, {}
    for version in range(100):
        for change in next_version(follower):
            assert change["_version"] == version
            assert (change["id"] in replica) == (change["_change"] != "add")
            replica[change["id"]] = change["n"]
            if change["_change"] == "remove":
                del replica[change["id"]]
        assert replica == model
        gone, *written = rng.sample(range(10), 4)
        with table.transaction() as tx:
            tx.delete([gone])
            tx.upsert({"id": written, "n": [version + 1] * 3})
        model.pop(gone, None)
        model |= dict.fromkeys(written, version + 1)


def test_since_gives_only_later_changes_or_else_starts_afresh(table, follow):
    table.delete([1])
    table.delete([2])
    assert summary(next_version(follow("--since", f"{table.id}:1"))) == [("remove", 2)]
    other = "0" * 32 + ":1"
    assert summary(next_version(follow("--since", other))) == [("clear", None), ("add", 3)]
    refusal("dump", "t", "--follow", "--since", other, "--on-lag", "error", "--select", "id")


def test_a_shift_starts_afresh(table, follow):
    follower = follow()
    next_version(follower)
    table.shift(2, 3, 10)
    assert summary(next_version(follower)) == [
        ("clear", None),
        ("add", 1),
        ("add", 12),
        ("add", 13),
    ]


def test_an_interval_merges_commits(table, follow):
    for x in (1.0, 2.0, 3.0):
        table.upsert({"id": 1, "x": x})
    [change] = next_version(follow("--since", "0", "--interval", "10ms"))
    assert (change["_version"], change["x"]) == (3, 3.0)


def test_json_lines_go_on_through_a_change_of_columns_and_csv_stops(table, follow):
    lines, comma_separated = follow(), follow("--format", "csv")
    next_version(lines)
    assert comma_separated.stdout.readline() == "_version,_change,_last,id,text,x\n"
    table.rename_column("x", "y")
    changes = next_version(lines)
    assert (changes[0]["_change"], changes[1]["y"]) == ("clear", 0.1)
    assert "changed at version 1" in comma_separated.communicate()[1]
    assert comma_separated.returncode == 1


def test_an_interrupt_finishes_the_file(table, follow):
    follower = follow("changes.arrows")
    eventually(lambda: os.path.exists("changes.arrows") and os.path.getsize("changes.arrows"))
    table.delete([1])
    eventually(lambda: b"remove" in Path("changes.arrows").read_bytes())
    follower.send_signal(signal.SIGINT)
    assert follower.wait() == 0
    changes = pa.ipc.open_stream("changes.arrows").read_all()
    assert summary(changes.to_pylist()) == [("add", 1), ("add", 2), ("add", 3), ("remove", 1)]


def test_it_ends_when_its_reader_does_though_the_table_is_idle(follow):
    follower = follow()
    next_version(follower)
    follower.stdout.close()
    assert (follower.wait(120), follower.stderr.read()) == (0, "")
    assert run_json("stats", "t")["readers"] == []


def test_it_fails_when_the_table_is_dropped_but_writes_all_before(table, follow):
    follower = follow()
    next_version(follower)
    table.delete([1])
    tt.drop("t")
    assert summary(next_version(follower)) == [("remove", 1)]
    assert follower.wait(120) == 1
    assert "dropped" in follower.stderr.read()


def test_a_column_with_a_reserved_name_is_refused(table):
    table.rename_column("x", "_change")
    assert "--select" in refusal("dump", "t", "--follow")


@pytest.mark.parametrize("format", ["csv", "json", "jsonl"])
def test_a_time_beyond_the_calendar_is_refused_and_not_written_as_a_message(format):
    tt.create("far", pa.table({"at": pa.array([2**62], pa.timestamp("s"))}))
    assert str(2**62) in refusal("dump", "far", f"t.{format}")
