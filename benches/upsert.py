"""Upserts of random rows into 1M, as the workloads for one row and for batches share them."""

from collections.abc import Callable
from functools import partial

import lmdb
import numpy as np
from numpy.typing import NDArray

import ticktable as tt

from .process import check, in_rust
from .ticks import (
    COLUMNS,
    TICK,
    Ticks,
    first_table,
    first_ticks,
    from_table,
    make_ticks,
    time_each,
    to_batch,
)
from .workload import Figures, Job, Target, Workload, ratio

ROWS = 1_000_000
# Keys that sort as bytes can go in the unnamed database, which spares each commit a second tree.
LMDB_TICK = np.dtype([("id", ">i8"), *TICK.descr[1:]])
KEY_BYTES = TICK["id"].itemsize

Outcome = tuple[NDArray[np.int64], Ticks]
"""The time of each commit, and the rows that the store ended with."""


def into_ticktable(job: Job, rows: int, commits: Ticks) -> Outcome:
    table = tt.create("ticks", first_table(rows), key="id", store=job.directory)
    if commits.shape[1] == 1:
        inputs = [dict(zip(COLUMNS, row, strict=True)) for row in commits.ravel().tolist()]
    else:
        inputs = [to_batch(commit) for commit in commits]
    return time_each(inputs, table.upsert), from_table(table.snapshot().to_arrow())


def lmdb_items(ticks: Ticks) -> list[tuple[bytes, bytes]]:
    """Packed rows in key order, which a B-tree likes. Of two with one key, the last still wins."""
    ordered = ticks[ticks["id"].argsort(kind="stable")]
    packed = ordered.astype(LMDB_TICK).view(f"V{TICK.itemsize}").tolist()
    return [(row[:KEY_BYTES], row[KEY_BYTES:]) for row in packed]


def into_lmdb(job: Job, rows: int, commits: Ticks) -> Outcome:
    flags = {"writemap": True, "sync": False, "metasync": False, "meminit": False}
    environment = lmdb.open(str(job.directory), map_size=1 << 30, **flags)
    begin = environment.begin
    with begin(write=True) as loading:
        loading.cursor().putmulti(lmdb_items(first_ticks(rows)), append=True)

    def put_one(item: tuple[bytes, bytes]) -> None:
        transaction = begin(None, None, True)
        transaction.put(*item)
        transaction.commit()

    def put_many(items: list[tuple[bytes, bytes]]) -> None:
        transaction = begin(None, None, True)
        transaction.cursor().putmulti(items)
        transaction.commit()

    if commits.shape[1] == 1:
        samples_ns = time_each([lmdb_items(commit)[0] for commit in commits], put_one)
    else:
        samples_ns = time_each([lmdb_items(commit) for commit in commits], put_many)
    with begin() as reading:
        stored = b"".join(key + value for key, value in reading.cursor())
    return samples_ns, np.frombuffer(stored, LMDB_TICK).astype(TICK)


def from_python(
    store: Callable[[Job, int, Ticks], Outcome], batch_rows: int, commits: int, job: Job
) -> Figures:
    rows, count = job.scaled(ROWS), job.scaled(commits) * batch_rows
    changes = make_ticks(np.random.default_rng(0).integers(rows, size=count), np.arange(count) + 1)
    samples_ns, stored = store(job, rows, changes.reshape(-1, batch_rows))
    last_change = np.zeros(rows, np.int64)
    np.maximum.at(last_change, changes["id"], changes["ts"])
    check(np.array_equal(stored, make_ticks(np.arange(rows), last_change)), "wrong rows at the end")
    return Figures.of(samples_ns, rows=batch_rows)


def from_rust(store: str, batch_rows: int, commits: int, job: Job) -> Figures:
    samples_ns = in_rust("upsert", store, job, job.scaled(commits), job.scaled(ROWS), batch_rows)
    return Figures.of(samples_ns, rows=batch_rows)


def against_lmdb(name: str, title: str, batch_rows: int, commits: int, factor: int) -> Workload:
    contenders = {
        "ticktable, Rust": partial(from_rust, "ticktable", batch_rows, commits),
        "LMDB, Rust": partial(from_rust, "lmdb", batch_rows, commits),
        "ticktable, Python": partial(from_python, into_ticktable, batch_rows, commits),
        "LMDB, Python": partial(from_python, into_lmdb, batch_rows, commits),
    }
    targets = [
        Target(
            f"rate ÷ LMDB's, {language}",
            ratio("rows_per_second", f"ticktable, {language}", f"LMDB, {language}"),
            at_least=factor,
        )
        for language in ("Rust", "Python")
    ]
    return Workload(name, title, contenders, targets)
