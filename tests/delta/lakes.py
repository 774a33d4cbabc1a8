"""Running the Delta connectors, and reading what they wrote with Python's deltalake."""

from collections import Counter
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from programs import PATIENCE_SECONDS, attempt, eventually

import ticktable as tt


def run(verb, table, path, *options):
    """What a command that must succeed says on standard error."""
    result = attempt(verb, table, f"delta:{path}", *options)
    assert result.returncode == 0, result.stderr
    return result.stderr


def refusal(verb, table, path, *options):
    result = attempt(verb, table, f"delta:{path}", *options)
    assert result.returncode == 1, result
    return result.stderr


def stop(process):
    process.terminate()
    assert process.wait(PATIENCE_SECONDS) == 0


def read(path, **options):
    """By deltalake's own engine, which applies deletion vectors."""
    query = QueryBuilder().register("lake", DeltaTable(path, **options))
    return pa.table(query.execute("SELECT * FROM lake").read_all())


def bag(rows):
    """The rows of a table of ours or of pyarrow, in no order."""
    if isinstance(rows, tt.Table):
        rows = rows.snapshot()
    return Counter(tuple(row.values()) for row in rows.to_pylist())


def changes(path, since=0):
    """The change feed."""
    return pa.table(DeltaTable(path).load_cdf(starting_version=since).read_all())


def replayed(path):
    """The rows that the change feed leads to. No commit may take a row that is not there."""
    feed, commits, rows = changes(path).drop_columns("_commit_timestamp"), {}, Counter()
    for row in feed.to_pylist():
        kind, commit = row.pop("_change_type"), row.pop("_commit_version")
        went, came = commits.setdefault(commit, (Counter(), Counter()))
        (came if kind in ("insert", "update_postimage") else went)[tuple(row.values())] += 1
    for _, (went, came) in sorted(commits.items()):
        assert all(rows[row] >= count for row, count in went.items())
        rows.subtract(went)
        rows.update(came)
    return +rows


def written_version(table, path):
    if next(Path(path).glob("_delta_log/*.json"), None):
        return DeltaTable(path).transaction_version(f"ticktable:{table.id}")
    return None


def caught_up(table, path, sink):
    """Waits until the Delta table has the table's version."""

    def is_there():
        assert sink.poll() is None, "the sink has ended"
        return written_version(table, path) == table.version

    eventually(is_there)


def opened(name):
    return tt.open(name, timeout=PATIENCE_SECONDS)


def history(table, columns="*"):
    return tt.sql(f"SELECT {columns} FROM history('{table}')").to_arrow()


def numbers(rows, column="n"):
    return [row[column] for row in rows.to_pylist()]
