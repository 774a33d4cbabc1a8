"""What `dump` writes, as Python's deltalake reads it."""

import os
import shutil
import signal
import subprocess
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from lakes import bag, caught_up, changes, numbers, read, refusal, replayed, run, stop
from programs import LONG, PATIENCE_SECONDS, eventually
from replay import SCHEMA, Replay
from viewing import Views

import ticktable as tt

SMALL_RING = 64 << 10


def quotes():
    table = tt.create(
        "quotes", {"symbol": "string", "bid": "float64", "size": "int32"}, key="symbol"
    )
    table.upsert({"symbol": ["ABC", "XYZ"], "bid": [10.5, 7.0], "size": [100, 200]})
    return table


@pytest.mark.parametrize("feed", ["generated_feed", "bitstamp_feed"])
def test_a_replay_reads_back_equal_with_its_change_feed(feed, request, follow):
    replay = Replay(request.getfixturevalue(feed))
    tables = {"events": replay.events, "book": replay.book, "ladder": replay.ladder}
    sinks = {it: follow("dump", it, it, "--on-lag", "block", interval="1s") for it in tables}
    for event in replay.steps():
        if event in (0, 1_000, 2_000, 3_000):
            for name, table in tables.items():
                caught_up(table, name, sinks[name])
    for sink in sinks.values():
        stop(sink)
    stored = SCHEMA.set(SCHEMA.get_field_index("time"), pa.field("time", pa.int64()))
    expected = replay.expected() | {"events": pa.Table.from_pylist(replay.log, SCHEMA)}
    for name, rows in expected.items():
        assert bag(read(name)) == replayed(name) == bag(rows.cast(stored)), name
    # The real feed starts with a whole book, and so needs its full length to delete an order.
    if LONG or feed == "generated_feed":
        assert "delete" in numbers(changes("book"), "_change_type")


def test_a_commit_has_its_rows_its_kinds_of_change_and_our_version():
    table = quotes()
    run("dump", "quotes", "lake")
    table.upsert({"symbol": ["ABC", "NEW"], "bid": [11.0, 1.0]})
    table.delete(["XYZ"])
    run("dump", "quotes", "lake")
    run("dump", "quotes", "lake")
    lake = DeltaTable("lake")
    assert (lake.version(), lake.transaction_version(f"ticktable:{table.id}")) == (1, 3)
    assert bag(changes("lake", 1).select(["_change_type", "symbol", "bid"])) == {
        ("update_preimage", "ABC", 10.5): 1,
        ("update_postimage", "ABC", 11.0): 1,
        ("insert", "NEW", 1.0): 1,
        ("delete", "XYZ", 7.0): 1,
    }


def test_rows_that_come_and_expire_within_an_interval_stay(follow):
    log = tt.create("log", {"n": "int64"}, keep_rows=3)
    timed = {"time_column": "time", "keep_for": 2}
    seen = tt.create("seen", {"n": "int64", "time": "timestamp[s]"}, key="n", **timed)
    sinks = [follow("dump", name, name, interval="1h") for name in ("log", "seen")]
    caught_up(log, "log", sinks[0])
    caught_up(seen, "seen", sinks[1])
    for n in range(100):
        log.append({"n": n})
        seen.upsert(pa.table({"n": [n], "time": pa.array([n], pa.timestamp("s"))}))
    seen.delete([99])
    for sink in sinks:
        stop(sink)
    assert (len(log), len(seen)) == (3, 2)
    assert sorted(numbers(read("log"))) == list(range(100))
    assert sorted(numbers(read("seen"))) == list(range(99))
    assert replayed("seen") == bag(read("seen"))


@pytest.mark.parametrize("key", [None, "n"])
def test_a_batch_beyond_the_retention_is_kept_whole_also_by_a_restored_table(key):
    retention = {"time_column": "time", "keep_for": 2} if key else {"keep_rows": 3}
    tt.create("log", {"n": "int64", "time": "timestamp[s]"}, key=key, **retention)
    run("dump", "log", "lake")
    for batch in range(20_000), range(20_000, 20_010):
        times = pa.array(batch, pa.timestamp("s"))
        tt.open("log").append(pa.table({"n": batch, "time": times}))
        assert len(tt.open("log")) == 3
        run("dump", "log", "lake")
        tt.drop("log")
        run("load", "log", "lake")
    assert sorted(numbers(read("lake"))) == list(range(20_010))


def test_replacing_and_shifting_rows_is_followed():
    log = tt.create("log", {"n": "int64"})
    queue = tt.create("queue", {"n": "int64", "job": "string"}, key="n", order_by=["n"])
    log.append({"n": [1, 2, 2]})
    queue.append({"n": [0, 1], "job": ["build", "test"]})
    for name in "log", "queue":
        run("dump", name, name)
    log.replace({"n": [2, 5]})
    queue.shift(0, 1, 1)
    queue.append({"n": 0, "job": "fetch"})
    for name in "log", "queue":
        run("dump", name, name)
    assert bag(read("log")) == replayed("log") == {(2,): 1, (5,): 1}
    jobs = Counter([(0, "fetch"), (1, "build"), (2, "test")])
    assert bag(read("queue")) == replayed("queue") == jobs


@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_a_change_of_columns_reaches_the_rows_that_have_expired(is_running, follow):
    log = tt.create("log", {"n": "int64", "gone": "int64", "size": "int32"}, keep_rows=4)
    sink = follow("dump", "log", "lake")
    for n in range(8):
        log.append({"n": n, "gone": -n, "size": 10 * n})
    caught_up(log, "lake", sink)
    if not is_running:
        stop(sink)
    with log.transaction() as tx:
        tx.drop_column("gone")
        tx.rename_column("size", "quantity")
        tx.cast_column("quantity", "int64")
        tx.add_column("other", "int64")
    for n in range(8, 20):
        log.append({"n": n, "quantity": 10 * n, "other": 1})
    stop(sink) if is_running else run("dump", "log", "lake")
    assert read("lake").sort_by("n").to_pylist() == [
        {"n": n, "quantity": 10 * n, "other": 1 if n >= 8 else None} for n in range(20)
    ]


def test_a_column_that_takes_the_place_of_a_dropped_one_does_not_get_its_values():
    log = tt.create("log", {"n": "int64", "old": "int64"}, keep_rows=2)
    run("dump", "log", "lake")
    for n in range(4):
        log.append({"n": n, "old": n})
    run("dump", "log", "lake")
    with log.transaction() as tx:
        tx.drop_column("old")
        tx.add_column("new", "int64")
    run("dump", "log", "lake")
    assert read("lake").sort_by("n").to_pylist() == [{"n": n, "new": None} for n in range(4)]


def test_an_added_column_rewrites_no_file_and_shows_in_the_change_feed():
    table = quotes()
    run("dump", "quotes", "lake")
    files = DeltaTable("lake").file_uris()
    table.add_column("seen", "timestamp[us]")
    table.upsert({"symbol": "NEW", "seen": datetime(2024, 5, 2, 9)})
    run("dump", "quotes", "lake")
    assert set(files) < set(DeltaTable("lake").file_uris())
    assert bag(read("lake")) == replayed("lake") == bag(table)


def test_a_sink_that_the_ring_has_passed_goes_on_if_nothing_can_be_missing():
    book = tt.create("book", {"n": "int64", "size": "int64"}, key="n", ring_bytes=SMALL_RING)
    log = tt.create("log", {"n": "int64"}, keep_rows=6_000, ring_bytes=SMALL_RING)
    for turn in range(3):
        for n in range(5_000 * turn, 5_000 * (turn + 1)):
            book.upsert({"n": n % 70, "size": n})
            log.append({"n": n})
        with pytest.raises(tt.Lagged):
            log.subscribe(since=5_000 * turn, on_lag="error").poll(0)
        assert run("dump", "book", "book") + run("dump", "log", "log") == ""
    assert bag(read("book")) == replayed("book") == bag(book)
    assert sorted(numbers(read("log"))) == list(range(15_000))


def test_a_gap_in_the_history_stops_the_sink_until_it_is_accepted():
    log = tt.create("log", {"n": "int64"}, keep_rows=2, ring_bytes=SMALL_RING)
    log.append({"n": 0})
    run("dump", "log", "lake")
    for n in range(1, 10_000):
        log.append({"n": n})
    assert "may have a gap" in refusal("dump", "log", "lake")
    assert numbers(read("lake")) == [0]
    assert "may have a gap" in run("dump", "log", "lake", "--on-lag", "resync")
    assert sorted(numbers(read("lake"))) == [0, 9_998, 9_999]
    assert "between versions 1 and 10000" in next(DeltaTable("lake").history())["userMetadata"]


def test_a_gap_is_noticed_although_the_table_has_shrunk_since():
    log = tt.create("log", {"n": "int64"}, keep_rows=5, ring_bytes=SMALL_RING)
    log.append({"n": 0})
    run("dump", "log", "lake")
    for n in range(1, 10_000):
        log.append({"n": n})
    log.replace({"n": [-1]})
    assert "may have a gap" in refusal("dump", "log", "lake")


def test_a_gap_is_noticed_although_the_last_row_written_has_come_again():
    log = tt.create("log", {"n": "int64"}, keep_rows=2, ring_bytes=SMALL_RING)
    log.append({"n": 0})
    run("dump", "log", "lake")
    for n in [*range(1, 10_000), 0, 1]:
        log.append({"n": n})
    assert "may have a gap" in refusal("dump", "log", "lake")


def expire_rows_for_a_while():
    log = tt.create("log", {"n": list(range(5))})
    run("dump", "log", "lake")
    log.configure(keep_rows=3)
    log.append({"n": list(range(5, 12))})
    log.configure(keep_rows=None)
    return log


def test_a_retention_that_came_and_went_loses_no_row():
    expire_rows_for_a_while()
    run("dump", "log", "lake")
    assert sorted(numbers(read("lake"))) == list(range(12))


def test_a_gap_is_noticed_although_the_retention_has_gone():
    expire_rows_for_a_while().add_column("s", "string")
    assert "may have a gap" in refusal("dump", "log", "lake")
    assert sorted(numbers(read("lake"))) == list(range(5))


def test_rows_that_expired_before_a_table_was_restored_into_are_no_gap():
    tt.create("log", {"n": [0, 1]}, keep_rows=5)
    run("dump", "log", "lake")
    used = tt.create("used", {"n": list(range(10))}, keep_rows=5)
    used.replace([])
    run("load", "used", "lake")
    used.add_column("s", "string")
    used.append({"n": 2})
    run("dump", "used", "lake")
    assert sorted(numbers(read("lake"))) == [0, 1, 2]


def test_a_late_sink_says_where_the_history_starts(follow):
    log = tt.create("log", {"n": "int64"}, keep_rows=5, ring_bytes=SMALL_RING)
    for n in range(10_000):
        log.append({"n": n})
    assert (
        "starts at version 10000"
        in follow("dump", "log", "lake", stderr=subprocess.PIPE).stderr.readline()
    )


def test_a_sink_that_cannot_write_for_a_while_keeps_what_the_ring_forgets(follow):
    log = tt.create("log", {"n": "int64"}, keep_rows=5, ring_bytes=SMALL_RING)
    sink = follow("dump", "log", "disk/lake", "--on-lag", "block", stderr=subprocess.PIPE)
    for n in range(2):
        log.append({"n": n})
        caught_up(log, "disk/lake", sink)
    sink.send_signal(signal.SIGSTOP)
    os.waitpid(sink.pid, os.WUNTRACED)
    Path("disk").rename("away")
    Path("disk").touch()
    sink.send_signal(signal.SIGCONT)
    for n in range(2, 10_000):
        log.append({"n": n})
    assert "retrying" in sink.stderr.readline()
    Path("disk").unlink()
    Path("away").rename("disk")
    caught_up(log, "disk/lake", sink)
    assert sorted(numbers(read("disk/lake"))) == list(range(10_000))


def test_many_commits_leave_few_files_and_a_checkpoint_and_only_our_orphans_are_vacuumed(follow):
    log = tt.create("log", {"n": "int64"})
    log.append({"n": list(range(1000))})
    run("dump", "log", "lake")
    [live] = Path("lake").glob("*.parquet")
    orphan = Path(shutil.copy(live, f"lake/part-{7:012}-{7:032}.parquet"))
    theirs = Path(shutil.copy(live, "lake/backup.parquet"))
    for file in live, orphan, theirs:
        os.utime(file, (0, 0))
    sink = follow("dump", "log", "lake", interval="1ms")
    checkpoints, earlier = [], time.time() - 7200
    for n in range(1000, 1032):
        log.append({"n": n})
        caught_up(log, "lake", sink)
        if n < 1004:
            lake = DeltaTable("lake")
            lake.create_checkpoint()
            checkpoints.append(Path(f"lake/_delta_log/{lake.version():020}.checkpoint.parquet"))
            os.utime(checkpoints[-1], (earlier, earlier))
    eventually(lambda: not orphan.exists())
    stop(sink)
    assert [it.exists() for it in checkpoints] == [True, False, False, True]
    assert sorted(numbers(read("lake", version=3))) == list(range(1003))
    assert live.exists() and theirs.exists() and Path("lake/_delta_log/_last_checkpoint").exists()
    assert len(DeltaTable("lake").file_uris()) < 16
    assert replayed("lake") == bag(log)
    run("load", "back", "lake")
    assert numbers(tt.open("back").snapshot()) == list(range(1032))


def test_a_view_that_is_built_again_goes_on_by_difference(start):
    views = Views(start)
    views.start()
    for bids in [10.5, 7.0], [10.5, 8.0]:
        quotes().upsert({"symbol": ["ABC", "XYZ"], "bid": bids})
        view = views.create("best", "SELECT symbol, max(bid) AS bid FROM quotes GROUP BY symbol")
        views.settle(view)
        run("dump", "best", "lake")
        views.drop("best")
        tt.drop("quotes")
    assert bag(changes("lake", 1).select(["_change_type", "symbol", "bid"])) == {
        ("update_preimage", "XYZ", 7.0): 1,
        ("update_postimage", "XYZ", 8.0): 1,
    }


def test_a_delta_table_of_another_table_or_writer_is_left_alone():
    quotes()
    write_deltalake("theirs", pa.table({"n": [1]}))
    assert "ticktable did not write" in refusal("dump", "quotes", "theirs")
    run("dump", "quotes", "lake")
    shutil.copytree("lake", "edited")
    DeltaTable("edited").delete("symbol = 'ABC'")
    assert "another writer has changed" in refusal("dump", "quotes", "edited")
    tt.drop("quotes")
    quotes()
    assert "does not continue" in refusal("dump", "quotes", "lake")
    assert [DeltaTable(it).version() for it in ("theirs", "lake", "edited")] == [0, 0, 1]


def test_a_running_sink_does_not_write_over_another_writers_commit(follow):
    table = quotes()
    sink = follow("dump", "quotes", "lake", stderr=subprocess.PIPE)
    caught_up(table, "lake", sink)
    DeltaTable("lake").delete("symbol = 'ABC'")
    table.upsert({"symbol": "XYZ", "bid": 1.0})
    assert "another writer" in sink.communicate(timeout=PATIENCE_SECONDS)[1]
    assert (sink.returncode, bag(read("lake"))) == (1, {("XYZ", 7.0, 200): 1})


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"wait": pa.month_day_nano_interval()}, '"wait" is month_day_nano_interval'),
        ({"a": "int64", "A": "int64"}, "only in case"),
        ({"_change_type": "string"}, "change feed needs"),
    ],
)
def test_a_column_that_delta_cannot_hold_is_named(columns, cause):
    tt.create("odd", columns)
    assert cause in refusal("dump", "odd", "lake")
    assert not Path("lake").exists()
