"""What `load` makes of other writers' Delta tables, and of our own."""

import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from lakes import bag, caught_up, numbers, opened, read, refusal, replayed, run
from programs import BITSTAMP, PATIENCE_SECONDS, attempt, settles
from viewing import Views

import ticktable as tt

DATA = BITSTAMP.parent.parent


def shared(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not on this machine")
    return DATA / name


def sizes(ids, size, **others):
    return pa.table({"id": ids, "size": [size] * len(ids), **others})


def parts(update):
    rows = update.added, update.modified, update.removed
    return [sorted(numbers(part, "id")) for part in rows]


@pytest.mark.parametrize("name", ["cdf-table", "table-with-dv-small"])
def test_tables_of_spark_and_databricks_load_as_deltalake_reads_them(name):
    path = shared(f"delta/{name}")
    run("load", "loaded", path)
    loaded = tt.open("loaded").snapshot().to_arrow()
    assert loaded.schema == pa.schema(DeltaTable(path).schema().to_arrow())
    assert len(loaded) > 0 and bag(loaded) == bag(read(path))


@pytest.mark.parametrize(("name", "key"), [("cdf-table", "id"), ("table-with-dv-small", "value")])
def test_their_commits_are_followed_one_by_one(name, key, follow):
    path = shared(f"delta/{name}")
    shutil.copytree(
        path, "lake", ignore=shutil.ignore_patterns("*.json"), copy_function=shutil.copy
    )
    Path("lake/_delta_log").chmod(0o700)
    for version, commit in enumerate(sorted(path.glob("_delta_log/*.json"))):
        Path(shutil.copyfile(commit, "commit")).rename(f"lake/_delta_log/{commit.name}")
        if version == 0:
            source = follow("load", "loaded", "lake", "--key", key, stderr=subprocess.PIPE)
        settles(lambda: list(opened("loaded").positions().values()), [version])
        assert bag(opened("loaded")) == bag(read(path, version=version))
    source.kill()
    assert source.stderr.read() == ""


def test_another_writers_commits_come_as_adds_modifies_and_removes(follow):
    write_deltalake("lake", sizes([1, 2, 3], 0, part=["a b", "a b", "c/%"]), partition_by="part")
    follow("load", "book", "lake", "--key", "id")
    with opened("book").subscribe() as updates:
        assert len(updates.poll(PATIENCE_SECONDS).added) == 3
        write_deltalake("lake", sizes([4], 0, part=["a b"]), mode="append")
        DeltaTable("lake").update({"size": "9"}, predicate="id = 2")
        DeltaTable("lake").optimize.compact()
        DeltaTable("lake").delete("id IN (1, 3)")
        found = [parts(updates.poll(PATIENCE_SECONDS)) for _ in range(3)]
    assert found == [[[4], [], []], [[], [2], []], [[], [], [1, 3]]]
    assert bag(opened("book")) == bag(read("lake"))


@pytest.mark.parametrize("options", [[], ["--order-by", "size"], ["--key", "id"]], ids=str)
def test_each_kind_of_table_catches_up_through_deletes_and_new_columns(options):
    write_deltalake("lake", sizes([1, 2, 3], 0))
    run("load", "copy", "lake", *options)
    DeltaTable("lake").delete("id = 2")
    write_deltalake("lake", sizes([4], 1, note=["new"]), mode="append", schema_mode="merge")
    DeltaTable("lake").update({"size": "5"}, predicate="id = 1")
    run("load", "copy", "lake")
    assert bag(tt.open("copy")) == {(1, 5, None): 1, (3, 0, None): 1, (4, 1, "new"): 1}
    write_deltalake(
        "lake", pa.table({"id": [7], "size": [0.5]}), mode="overwrite", schema_mode="overwrite"
    )
    run("load", "copy", "lake")
    assert tt.open("copy").snapshot().to_pylist() == [{"id": 7, "size": 0.5}]


def test_rows_come_in_the_order_of_their_commits():
    for n in range(5):
        write_deltalake("lake", pa.table({"n": [2 * n, 2 * n + 1]}), mode="append")
    run("load", "log", "lake", "--keep-rows", "7")
    assert numbers(tt.open("log").snapshot()) == list(range(3, 10))


def test_a_table_catches_up_although_the_files_between_were_vacuumed():
    write_deltalake("lake", sizes([1, 2], 0))
    run("load", "book", "lake", "--key", "id")
    DeltaTable("lake").update({"size": "9"}, predicate="id = 2")
    assert DeltaTable("lake").vacuum(0, dry_run=False, enforce_retention_duration=False)
    with tt.open("book").subscribe(since=tt.open("book").version) as updates:
        assert "went on from version" in run("load", "book", "lake")
        assert parts(updates.poll(0)) == [[], [2], []]


def test_an_append_table_catches_up_although_a_file_that_a_delete_left_was_vacuumed():
    for n in 1, 2, 3:
        write_deltalake("lake", sizes([n], 0), mode="append")
    run("load", "log", "lake")
    DeltaTable("lake").delete("id = 1")
    files = set(DeltaTable("lake").file_uris())
    DeltaTable("lake").delete("id = 2")
    [vacuumed] = files - set(DeltaTable("lake").file_uris())
    Path(vacuumed).unlink()
    assert "went on from version 4" in run("load", "log", "lake")
    assert numbers(tt.open("log").snapshot(), "id") == [3]


def commit_file(version):
    return Path(f"lake/_delta_log/{version:020}.json")


def behind_a_checkpoint():
    """A table that has version 1 of 3, and the files of that version. Version 2 changes a row."""
    for n in 1, 2:
        write_deltalake("lake", sizes([n], 0), mode="append")
    run("load", "book", "lake", "--key", "id")
    files = DeltaTable("lake").file_uris()
    DeltaTable("lake").update({"size": "9"})
    write_deltalake("lake", sizes([3], 0), mode="append")
    DeltaTable("lake").create_checkpoint()
    return tt.open("book"), files


@pytest.mark.parametrize("cleaned", [[0], [0, 1, 2]], ids=str)
def test_a_table_catches_up_although_the_log_was_cleaned(cleaned):
    book, _ = behind_a_checkpoint()
    for version in cleaned:
        commit_file(version).unlink()
    assert "went on from version 3" in run("load", "book", "lake")
    assert bag(book) == {(1, 9): 1, (2, 9): 1, (3, 0): 1}


@pytest.mark.parametrize("unreadable", ["rows", "log"])
def test_no_commit_is_skipped_for_a_file_that_cannot_be_read_for_now(unreadable):
    book, files = behind_a_checkpoint()
    file = Path(files[0]) if unreadable == "rows" else commit_file(0)
    contents, version = file.read_bytes(), book.version
    file.write_bytes(b"?" * len(contents))
    assert "cannot read" in refusal("load", "book", "lake")
    file.write_bytes(contents)
    with book.subscribe(since=version) as updates:
        assert run("load", "book", "lake") == ""
        assert [parts(updates.poll(0)) for _ in range(2)] == [[[], [1, 2], []], [[3], [], []]]


def test_a_restored_table_has_its_key_order_settings_and_positions_and_its_sink_goes_on():
    columns = {"id": "int64", "price": "int64", "time": "timestamp[s]"}
    shape = {"key": "id", "order_by": [("price", "descending")]}
    bids = tt.create("bids", columns, **shape, time_column="time", keep_for=10, keep_versions=3)
    run("dump", "bids", "lake")

    def bid(table, n):
        row = {"id": [n], "price": [n % 7], "time": pa.array([n], pa.timestamp("s"))}
        table.upsert(pa.table(row), source="feed", sequence=n)

    def facts(table):
        rows = table.snapshot().to_arrow()
        return rows, table.key, table.order_by, table.settings(), table.positions()

    for n in range(30):
        bid(bids, n)
    run("dump", "bids", "lake")
    before = facts(bids)
    tt.drop("bids")
    run("load", "bids", "lake")
    bids = tt.open("bids")
    assert facts(bids) == before and bids.positions() == {"feed": 29}
    for n in range(50):
        bid(bids, n)
    run("dump", "bids", "lake")
    assert sorted(numbers(read("lake"), "id")) == list(range(50))
    assert replayed("lake") == bag(read("lake"))
    assert set(numbers(pa.table(DeltaTable("lake").load_cdf(0)), "_change_type")) == {"insert"}


GOLD = [
    "binary",
    "binary_view",
    "datetime",
    "decimal",
    "decimal32",
    "dictionary",
    "duration",
    "extension",
    "large_binary",
    "list_view",
    "map",
    "nested",
    "nested_dictionary",
    "nested_large_offsets",
    "null",
    "primitive",
    "recursive_nested",
    "run_end_encoded",
]


@pytest.mark.parametrize("name", GOLD)
def test_arrows_types_come_back_exactly(name):
    rows = pa.ipc.open_stream(shared(f"arrow-gold/generated_{name}.stream")).read_all()
    tt.create("gold", rows.schema).append(rows)
    run("dump", "gold", "lake")
    assert len(read("lake")) == len(rows)
    run("load", "back", "lake")
    back, gold = (tt.open(it).snapshot().to_arrow() for it in ("back", "gold"))
    assert back.schema.equals(gold.schema, check_metadata=True)
    assert back.equals(gold) or back.to_pylist() == rows.to_pylist()


def test_a_follower_of_a_sink_has_the_live_rows(follow):
    log = tt.create("log", {"n": "int64"}, keep_rows=5)
    timed = {"time_column": "time", "keep_for": 4}
    seen = tt.create("seen", {"n": "int64", "time": "timestamp[s]"}, key="n", **timed)
    sinks = {}
    for table in log, seen:
        sinks[table.name] = follow("dump", table.name, table.name)
        caught_up(table, table.name, sinks[table.name])
        follow("load", f"{table.name}_copy", table.name)
        opened(f"{table.name}_copy")
    for n in range(36):
        log.append({"n": n})
        seen.upsert(pa.table({"n": [n % 9], "time": pa.array([n], pa.timestamp("s"))}))
        for table in log, seen:
            if n == 20:
                table.rename_column("n", "renamed")
                caught_up(table, table.name, sinks[table.name])
                table.rename_column("renamed", "n")
            if n % 3 == 2:
                caught_up(table, table.name, sinks[table.name])
    settles(lambda: numbers(opened("log_copy").snapshot()), list(range(31, 36)))
    settles(lambda: bag(opened("seen_copy")), bag(seen))
    log.configure(keep_rows=8)
    log.append({"n": [36, 37, 38]})
    settles(lambda: numbers(opened("log_copy").snapshot()), list(range(31, 39)))


def test_a_follower_stops_when_the_delta_table_is_made_anew(follow):
    write_deltalake("lake", sizes([1], 0))
    source = follow("load", "copy", "lake", stderr=subprocess.PIPE)
    opened("copy")
    for n in 2, 3:
        write_deltalake("other", sizes([n], 0), mode="append")
    Path("lake").rename("old")
    Path("other").rename("lake")
    assert "did not come from" in source.communicate(timeout=PATIENCE_SECONDS)[1]
    assert numbers(opened("copy").snapshot(), "id") == [1]


def test_what_cannot_be_loaded_changes_nothing():
    assert "there is no Delta table" in refusal("load", "copy", "nowhere")
    assert "scheme is not" in refusal("load", "copy", "ftp://127.0.0.1/lake")
    assert "delta:PATH" in attempt("load", "copy", "delta:").stderr
    write_deltalake("lake", sizes([1, 1], 0))
    assert "already exists" in refusal("load", "copy", "lake", "--key", "id")
    assert "nope" in refusal("load", "copy", "lake", "--key", "nope")
    assert tt.tables() == [] and not Path("nowhere").exists()
    mine = tt.create("mine", {"id": "int64", "size": "int64"})
    mine.append(sizes([5], 5))
    assert "did not come from" in refusal("load", "mine", "lake")
    assert mine.version == 1


def test_a_server_restores_a_table_and_its_view_goes_on_after_the_store_is_lost(start, store):
    Path("serve.toml").write_text(
        """
        [tables.log]
        columns = { n = "int64" }
        keep_rows = 3
        [views]
        parities = "SELECT n % 2 AS odd, max(n) AS n FROM log GROUP BY 1"
        [sinks]
        log = { to = "delta:log", interval = "50ms" }
        parities = { to = "delta:parities", interval = "50ms" }
        """
    )
    for last in 10, 20:
        server = Views(start).start("--config", "serve.toml")
        log, view = opened("log"), opened("parities")
        caught_up(log, "log", server)
        assert log.positions().get("feed", 0) == last - 10
        for n in range(1, last + 1):
            log.append({"n": n}, source="feed", sequence=n)
        assert view.wait_for(log, timeout=PATIENCE_SECONDS)
        caught_up(log, "log", server)
        caught_up(view, "parities", server)
        server.kill()
        server.wait()
        shutil.rmtree(store)
        Path(store).mkdir(0o700)
    assert bag(read("log")) == replayed("log") == {(n,): 1 for n in range(1, 21)}
    assert bag(read("parities")) == replayed("parities") == {(0, 20): 1, (1, 19): 1}
