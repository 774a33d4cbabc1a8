"""Writes `archives-1.tar.xz`: the Delta tables of an append table and a keyed one, with rows that
have expired.

Run it with `PYTHONPATH=tests` and the server on the `PATH`. Once a release has written that archive
it stays as it is, and a new format gets another.
"""

import contextlib
import os
import tarfile
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from lakes import run
from programs import anonymous

import ticktable as tt

ARCHIVE = Path(__file__).resolve().with_name("archives-1.tar.xz")
KINDS = {
    "log": {"keep_rows": 3},
    "book": {"key": "n", "time_column": "at", "keep_for": timedelta(minutes=2)},
}
ROWS = 10


def rows(numbers):
    """A minute apart, so that either kind keeps three."""
    return [{"n": n, "at": datetime(2024, 5, 2, 9, n)} for n in numbers]


def write_archives():
    for name, kind in KINDS.items():
        table = tt.create(name, rows([0]), **kind)
        run("dump", name, name)
        table.append(rows(range(1, ROWS)), source="feed", sequence=7)
        run("dump", name, name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["TICKTABLE_DIR"] = str(Path(folder, "store"))
        write_archives()
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            for name in KINDS:
                archive.add(name, filter=anonymous)
