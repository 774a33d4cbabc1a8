"""Writes `store-1.tar.xz`: a store with views, indexes and tables that have a history.

Run it with `PYTHONPATH=tests`. Once a release has written that archive it stays as it is, and a new
format gets another.
"""

import os
import subprocess
import tarfile
import tempfile
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path

from programs import anonymous
from viewing import Views

import ticktable as tt

ARCHIVE = Path(__file__).with_name("store-1.tar.xz")
ROWS = 300
OPENING = datetime(2024, 5, 2, 9)
# One table of each kind, as an index leads back to its row in another way for each.
KINDS = {"keyed": {"key": "id"}, "sorted": {"order_by": [("id", "descending")]}, "append": {}}
VIEWS = {
    "totals": "SELECT desk, sum(size) AS total FROM trades GROUP BY desk",
    "best": "SELECT desk, total FROM totals ORDER BY total DESC LIMIT 1",
    "lots": "SELECT id, 100 / size AS lots FROM trades",
}


def write_tables():
    for name, kind in KINDS.items():
        tt.create(name, {"id": range(ROWS), "owner": [n % 100 for n in range(ROWS)]}, **kind)

    rows = {"id": [1, 2, 3], "gone": [0, 0, 0], "team": ["a", "a", None], "size": [10.0, 20.0, 5.0]}
    trades = tt.create("trades", rows, key="id")
    trades.tag("first")
    with trades.transaction(source="feed", sequence=7) as tx:
        tx.drop_column("gone")
        tx.rename_column("team", "desk")
        tx.cast_column("size", "int64")
        tx.add_column("note", "string")

    settings = {"time_column": "at", "keep_for": timedelta(minutes=5), "max_bytes": 1 << 30}
    tt.create("recent", {"at": [OPENING]}, **settings)
    return trades


def write_store(store, start):
    trades, views = write_tables(), Views(start)
    views.start()
    for name in KINDS:
        views.sql(f"CREATE INDEX {name}_owner ON {name} (owner)")
    created = views.create_all(VIEWS)
    trades.upsert({"id": 4, "desk": "b", "size": 0})
    assert [name for name, view in created.items() if views.settle(view)] == ["lots"]
    views.kill()
    for file in store.rglob("*.tick"):
        tt.open(file.stem, store=file.parent).sync()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, ExitStack() as processes:
        os.environ["TICKTABLE_DIR"] = folder

        def start(command, **options):
            process = processes.enter_context(subprocess.Popen(command, text=True, **options))
            processes.callback(process.kill)
            return process

        write_store(Path(folder), start)
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(folder, ".", filter=anonymous)
